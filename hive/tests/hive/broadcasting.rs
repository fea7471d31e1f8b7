//! Sending transactions and waiting for them, against scripted nodes.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use qkernel_hive::*;
use serde_json::json;

use crate::{mock::*, samples::*};

const BROADCAST: &str = "broadcast_transaction";
const PATIENCE: Duration = Duration::from_secs(60);

fn status(status: &str) -> Answer {
    Answer::Result(json!({"status": status, "block_num": 7}))
}

fn transaction() -> (Transaction, Sent) {
    let transaction = signed(vec![entry("alice", "{}")]);
    let sent = Sent::new(transaction.id(Pack::Hf26).unwrap(), transaction.expiration);
    (transaction, sent)
}

/// A node that knows of no transaction, and gives these answers to broadcasts in turn.
async fn forgetful(answer: fn(usize) -> Answer) -> Mock {
    let (broadcasts, block) = (AtomicUsize::new(0), chain(1).remove(0));
    Mock::start(move |method, _| match method {
        BROADCAST => answer(broadcasts.fetch_add(1, SeqCst)),
        "find_transaction" => status("unknown"),
        "find_accounts" => Answer::Result(json!({"accounts": [account_json("alice")]})),
        _ => head(&block),
    })
    .await
}

#[tokio::test]
async fn a_broadcast_whose_reply_was_lost_is_looked_up_and_not_sent_again() {
    let node = Mock::start(|method, _| match method {
        BROADCAST => Answer::HangUp,
        _ => status("within_mempool"),
    })
    .await;
    let (transaction, sent) = transaction();
    assert_eq!(client_of(&[&node]).broadcast(&transaction).await, Ok(sent));
    assert_eq!(node.requests(BROADCAST).len(), 1);
}

#[tokio::test]
async fn a_lost_broadcast_that_no_node_knows_goes_again_as_the_same_bytes() {
    let losing = forgetful(|_| Answer::HangUp).await;
    let other = forgetful(|_| Answer::refusal("Duplicate transaction check failed")).await;
    let client = client_of(&[&losing, &other]);
    client.send(vec![entry("alice", "{}")], &[key("alice/active")]).await.unwrap();
    assert_eq!(other.requests(BROADCAST).len(), 1);
    assert_eq!(losing.requests(BROADCAST), other.requests(BROADCAST));
}

#[tokio::test]
async fn after_a_lost_reply_neither_silence_nor_a_refusal_is_reported_as_failure() {
    let refusing_later = |turn| match turn {
        0 => Answer::HangUp,
        _ => Answer::refusal("transaction expiration exception"),
    };
    let (transaction, sent) = transaction();
    for node in [forgetful(|_| Answer::HangUp).await, forgetful(refusing_later).await] {
        let error = client_of(&[&node]).broadcast(&transaction).await.unwrap_err();
        assert!(
            matches!(error, ClientError::OutcomeUnknown { id, .. } if id == sent.id),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_plain_refusal_is_final_and_no_other_node_is_tried() {
    let refusing = forgetful(|_| Answer::refusal("Duplicate transaction check failed")).await;
    let other = forgetful(|_| Answer::Result(json!({}))).await;
    let error = client_of(&[&refusing, &other]).broadcast(&transaction().0).await.unwrap_err();
    assert_eq!(error.refusal(), Some(RefusalKind::Duplicate));
    assert!(other.requests(BROADCAST).is_empty());
}

#[tokio::test]
async fn a_sixth_entry_in_a_block_is_offered_again_unchanged() {
    let node = forgetful(|turn| match turn {
        0 | 1 => Answer::refusal(
            "Account alice already submitted 5 custom json operation(s) this block.",
        ),
        _ => Answer::Result(json!({})),
    })
    .await;
    client_of(&[&node]).send(vec![entry("alice", "{}")], &[key("alice/active")]).await.unwrap();
    let requests = node.requests(BROADCAST);
    assert_eq!(requests, vec![requests[0].clone(); 3]);
}

#[tokio::test]
async fn what_a_node_would_refuse_for_its_size_or_life_is_never_built() {
    let node = forgetful(|_| Answer::HangUp).await;
    let client = client_of(&[&node]);
    let sized = |bytes| vec![entry("alice", &"1".repeat(bytes))];
    assert_eq!(client.prepare(sized(8192)).await.unwrap().expiration, start().plus(600));
    assert_eq!(
        client.prepare(sized(8193)).await.unwrap_err().to_string(),
        "Hive allows 1 to 8192 bytes in a custom_json, and this has 8193"
    );
    for (seconds, allowed) in [(5, false), (6, true), (86_400, true), (86_401, false)] {
        assert_eq!(client.prepare_lasting(sized(1), seconds).await.is_ok(), allowed);
    }
    for (signers, id_bytes, allowed) in
        [(40, 32, true), (41, 32, false), (0, 32, false), (1, 33, false)]
    {
        let accounts = (0..signers).map(|number: u32| format!("seat-{number}"));
        let operation = CustomJson::active(accounts, "i".repeat(id_bytes), "{}");
        assert_eq!(client.prepare(vec![operation.into()]).await.is_ok(), allowed);
    }
}

#[tokio::test]
async fn waiting_for_finality_outlasts_a_fork_and_a_failing_node() {
    let (looks, block) = (AtomicUsize::new(0), chain(1).remove(0));
    let node = Mock::start(move |method, _| match method {
        "find_transaction" => match looks.fetch_add(1, SeqCst) {
            0 | 1 => status("within_reversible_block"),
            2 => status("unknown"),
            3..8 => Answer::HangUp,
            _ => Answer::Result(json!({"status": "within_irreversible_block", "block_num": 9})),
        },
        _ => head(&block),
    })
    .await;
    let (client, sent) = (client_of(&[&node]), transaction().1);
    assert_eq!(client.wait(&sent, Until::Included, PATIENCE).await, Ok(7));
    assert_eq!(client.wait(&sent, Until::Final, PATIENCE).await, Ok(9));
}

#[tokio::test]
async fn waiting_leaves_a_stuck_node_and_gives_up_in_the_end() {
    let stuck = forgetful(|_| Answer::HangUp).await;
    let live = Mock::start(|_, _| status("within_irreversible_block")).await;
    let mut options = brisk();
    options.stall_timeout = Duration::from_millis(20);
    let sent = transaction().1;
    let client = client_with(&[&stuck, &live], options);
    assert_eq!(client.wait(&sent, Until::Final, PATIENCE).await, Ok(7));

    let outcome = client_of(&[&stuck]).wait(&sent, Until::Final, Duration::from_millis(50)).await;
    assert!(matches!(outcome, Err(ClientError::OutcomeUnknown { .. })));
}

#[tokio::test]
async fn a_transaction_has_expired_only_once_final_time_has_passed_it() {
    let blocks = chain(30);
    let sent = transaction().1;
    for (last_final, expired) in [(30, true), (10, false)] {
        let blocks = blocks.clone();
        let node = Mock::start(move |method, _| match method {
            "find_transaction" => status("unknown"),
            "get_block_header" => {
                Answer::Result(json!({"header": blocks[last_final - 1].header()}))
            }
            _ => Answer::Result(json!({
                "head_block_number": 30,
                "head_block_id": blocks[29].block_id,
                "time": blocks[29].timestamp,
                "last_irreversible_block_num": last_final,
            })),
        })
        .await;
        let patience = if expired { PATIENCE } else { Duration::from_millis(300) };
        let error = client_of(&[&node]).wait(&sent, Until::Final, patience).await.unwrap_err();
        assert_eq!(error == ClientError::Expired(sent.id), expired, "{error}");
    }
}

#[tokio::test]
async fn every_call_can_run_on_another_task() {
    let node = forgetful(|_| Answer::Result(json!({}))).await;
    let client = client_of(&[&node]);
    let task = tokio::spawn(async move {
        let sent = client.send(vec![entry("alice", "{}")], &[key("alice/active")]).await?;
        let _ = client.wait(&sent, Until::Final, Duration::ZERO).await;
        let _ = (client.blocks(1, 1).await, client.scan_blocks(1, 1, APP).await);
        let _ = (client.block(1).await, client.account_history(&HistoryQuery::all("alice")).await);
        client.account("alice").await
    });
    assert_eq!(task.await.unwrap().unwrap().unwrap().name, "alice");
}
