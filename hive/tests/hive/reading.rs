//! Reading blocks, accounts and histories, against scripted nodes.

use qkernel_hive::*;
use serde_json::{Value, json};

use crate::{mock::*, samples::*};

/// Serves the blocks of `chain(20)` that `keep` lets through.
async fn serving(keep: fn(u32) -> bool) -> Mock {
    let blocks = chain(20);
    Mock::start(move |_, params| {
        let number = |name: &str| params[name].as_u64().unwrap() as usize;
        let range = blocks.iter().skip(number("starting_block_num") - 1).take(number("count"));
        Answer::Result(json!({"blocks": range.filter(|it| keep(it.number())).collect::<Vec<_>>()}))
    })
    .await
}

fn numbers(blocks: Result<Vec<ScannedBlock>, ClientError>) -> Vec<u32> {
    blocks.unwrap().iter().map(ScannedBlock::number).collect()
}

#[tokio::test]
async fn a_range_ends_before_a_gap_and_the_next_node_is_asked_for_the_rest() {
    let (gappy, whole) = (serving(|number| number != 4).await, serving(|_| true).await);
    let client = client_of(&[&gappy, &whole]);
    assert_eq!(numbers(client.scan_blocks(1, 6, APP).await), [1, 2, 3]);
    assert_eq!(client.node(), whole.url);
    assert_eq!(client.blocks(4, 3).await.unwrap(), chain(6)[3..]);

    let error = client_of(&[&gappy]).scan_blocks(4, 3, APP).await.unwrap_err();
    assert!(error.to_string().contains("it gave block 5 for block 4"), "{error}");
}

#[tokio::test]
async fn a_range_ends_before_a_block_from_another_fork() {
    let mut blocks = chain(3);
    blocks[1] = block_after(blocks[0].block_id, vec![]);
    let node = Mock::start(move |_, _| Answer::Result(json!({"blocks": blocks}))).await;
    assert_eq!(numbers(client_of(&[&node]).scan_blocks(1, 3, APP).await), [1, 2]);
}

#[tokio::test]
async fn a_range_that_is_too_large_is_asked_for_again_in_a_smaller_piece() {
    let node = serving(|_| true).await;
    let mut options = brisk();
    options.max_reply_bytes = 6_000;
    let client = client_with(&[&node], options);
    assert_eq!(numbers(client.scan_blocks(1, 20, APP).await), [1, 2, 3, 4, 5]);
    assert_eq!(numbers(client.scan_blocks(21, 20, APP).await), [0; 0]);
}

#[tokio::test]
async fn no_call_asks_for_more_than_1000_blocks_or_accounts() {
    let node = Mock::start(|_, _| Answer::Result(json!({"blocks": [], "accounts": []}))).await;
    let client = client_of(&[&node]);
    let names: Vec<String> = (0..1001).map(|number| format!("seat-{number}")).collect();
    client.scan_blocks(1, 1001, APP).await.unwrap();
    client.accounts(&names).await.unwrap();
    let params = |body: &Vec<u8>| serde_json::from_slice::<Value>(body).unwrap()["params"].clone();
    assert_eq!(params(&node.requests("get_block_range")[0])["count"], 1000);
    let asked = |body: &Vec<u8>| params(body)["accounts"].as_array().unwrap().len();
    assert_eq!(node.requests("find_accounts").iter().map(asked).collect::<Vec<_>>(), [1000, 1]);
}

#[tokio::test]
async fn a_strangers_id_that_is_not_utf8_hides_no_other_entry() {
    let stranger = CustomJson::posting(["mallory"], "PLACEHOLDER", "{}").into();
    let ours = signed(vec![stranger, entry("alice", "{}")]);
    let block = block_after(BlockId::ZERO, vec![(ours.clone(), Pack::Hf26)]);
    let reply = json!({"result": {"blocks": [block]}}).to_string();
    let (before, after) = reply.split_once("PLACEHOLDER").unwrap();

    for id in [b"\xff\xfe".as_slice(), b"app/1\xe2\x82", br"\ud83d"] {
        let body = [before.as_bytes(), id, after.as_bytes()].concat();
        let node = Mock::start(move |_, _| Answer::Body(body.clone())).await;
        let client = client_of(&[&node]);
        let found = client.scan_blocks(1, 1, APP).await.unwrap().remove(0).found;
        assert_eq!(found.len(), 1);
        assert_eq!(Operation::from(found[0].operation.clone()), entry("alice", "{}"));
        assert_eq!((found[0].transaction_id, found[0].op_in_trx), (block.transaction_ids[0], 1));

        let whole = client.blocks(1, 1).await.unwrap().remove(0);
        assert_eq!(whole.transactions[0].operations[1], ours.operations[1]);
        assert!(!whole.verify().unwrap_err().is_mismatch());
    }
}

#[tokio::test]
async fn authorities_are_fetched_as_deep_as_a_node_looks() {
    let node = Mock::start(|_, params| {
        let listing_the_next = |name: &Value| {
            let mut account = account_json(name.as_str().unwrap());
            let next = format!("{}x", name.as_str().unwrap());
            account["active"] = json!(authority(1, &[], &[(&next, 1)]));
            account
        };
        let accounts = params["accounts"].as_array().unwrap().iter().map(listing_the_next);
        Answer::Result(json!({"accounts": accounts.collect::<Value>()}))
    })
    .await;
    let required = RequiredAuthorities::of("a", Role::Active);
    let accounts = client_of(&[&node]).authorities(&required).await.unwrap();
    assert_eq!(accounts.keys().collect::<Vec<_>>(), ["a", "ax", "axx"]);
}

#[tokio::test]
async fn resource_credits_refill_evenly_over_five_days() {
    let manabar = json!({"current_mana": "5000000000", "last_update_time": start().unix()});
    let reply = json!({"rc_accounts": [{"rc_manabar": manabar, "max_rc": "50000000000"}]});
    let node = Mock::start(move |_, _| Answer::Result(reply.clone())).await;
    let credits = client_of(&[&node]).resource_credits("alice").await.unwrap().unwrap();
    let after_days = |days: u32| credits.available(start().plus(days * 86_400));
    assert_eq!([0, 1, 9].map(after_days), [5_000_000_000, 15_000_000_000, credits.max()]);
}

/// Entries with long runs of votes between them. Row n is in block n.
const ENTRIES: [i64; 5] = [0, 1, 4_600, 4_601, 9_000];
const NEWEST: i64 = 11_500;

fn row(sequence: i64) -> Value {
    let op = match ENTRIES.contains(&sequence) {
        true => json!(entry("alice", "{}")),
        false => json!({"type": "effective_comment_vote_operation", "value": {}}),
    };
    let trx_id = "0".repeat(40);
    json!([sequence, {"trx_id": trx_id, "block": sequence, "trx_in_block": 0, "op_in_trx": 0, "op": op}])
}

/// Pages as hived does. An older node looks only `limit` rows back, and has no error for no match.
fn history_page(params: &Value, older: bool) -> Answer {
    let (start, limit) = (params["start"].as_i64().unwrap(), params["limit"].as_i64().unwrap());
    let start = if start < 0 { NEWEST } else { start };
    if start < limit - 1 || limit > 1000 {
        return Answer::refusal("start must be greater than or equal to limit-1");
    }
    let filtered = params["operation_filter_low"] == 1 << 18;
    let scanned = (0..=start).rev().take(if older { limit as usize } else { 2000 });
    let matching = scanned.filter(|sequence| !filtered || ENTRIES.contains(sequence));
    let mut rows: Vec<_> = matching.take(limit as usize).map(row).collect();
    if rows.is_empty() && start >= 2000 && !older {
        let resume = start - 2000;
        return Answer::refusal(&format!(
            "Could not find ... to continue searching, set start={resume}."
        ));
    }
    rows.reverse();
    Answer::Result(json!({"history": rows}))
}

async fn blocks_in(client: &Client, query: &HistoryQuery) -> Vec<i64> {
    client.account_history(query).await.unwrap().iter().map(|row| row.block.into()).collect()
}

#[tokio::test]
async fn a_filtered_history_is_read_past_short_pages_empty_pages_and_errors() {
    for older in [false, true] {
        let node = Mock::start(move |_, params| history_page(params, older)).await;
        let client = client_of(&[&node]);
        let since = |block| HistoryQuery::custom_json("alice", APP, block);
        assert_eq!(blocks_in(&client, &since(0)).await, ENTRIES);
        assert_eq!(blocks_in(&client, &since(4_601)).await, [4_601, 9_000]);
        let another_app = HistoryQuery::custom_json("alice", "other", 0);
        assert_eq!(blocks_in(&client, &another_app).await, [0; 0]);
    }
}

#[tokio::test]
async fn a_history_is_never_pieced_together_from_two_nodes() {
    let failing_midway = Mock::start(|_, params| match params["start"].as_i64().unwrap() {
        -1 => Answer::Result(json!({"history": [row(20)]})),
        _ => Answer::HangUp,
    })
    .await;
    let sound = Mock::start(|_, params| history_page(params, false)).await;
    let client = client_of(&[&failing_midway, &sound]);
    assert_eq!(blocks_in(&client, &HistoryQuery::custom_json("alice", APP, 0)).await, ENTRIES);
    assert_eq!(client.node(), sound.url);
}

#[tokio::test]
async fn a_history_that_repeats_itself_or_passes_the_limit_is_an_error() {
    let repeating = Mock::start(|_, _| Answer::Result(json!({"history": [row(20)]}))).await;
    let mut query = HistoryQuery::all("alice");
    let error = client_of(&[&repeating]).account_history(&query).await.unwrap_err();
    assert!(error.to_string().contains("out of order"), "{error}");

    let long = Mock::start(|_, params| history_page(params, false)).await;
    query.max_rows = 1_500;
    let error = client_of(&[&long]).account_history(&query).await.unwrap_err();
    assert!(error.to_string().contains("over the limit of 1500 rows"), "{error}");
}
