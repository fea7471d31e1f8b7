//! Following an honest chain.

use std::time::Duration;

use fastrand::Rng;
use qkernel_charter::{Entry, Narrowing};
use qkernel_devnet::{Options, Orphans, Production};
use qkernel_history::{Batch, Feed, FeedError, NodeFeed, NodeFeedOptions};
use qkernel_hive::{ChainId, Client, CustomJson, Role};
use qkernel_scenario::*;
use serde_json::json;

use crate::reader::{Reader, commission, grow_to, revoke};

fn tail(batch: &Batch) -> Vec<Entry> {
    batch.tail.iter().map(|placed| placed.entry.clone()).collect()
}

fn first_blocks_asked(proxy: &Proxy) -> Vec<u64> {
    let calls = proxy.calls("get_block_range");
    calls.iter().map(|call| call.params["starting_block_num"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn a_random_history_is_read_with_every_known_signers_entry_and_no_other() {
    for seed in 0..3 {
        let (chain, mut rng) = (TestChain::manual().await, Rng::with_seed(seed));
        let mut reader = Reader::with(&chain, &[chain.url()], |it| it.batch_blocks = 7);
        let (mut realm, mut expected) = (chain.founded_realm(), vec![chain.genesis().clone()]);
        for _ in 0..100 {
            let before = realm.clone();
            let entry = chain.improvise(&mut rng, &mut realm).await;
            expected.extend(before.knows_a_signer(&entry).then_some(entry));
            if rng.u8(..20) == 0 {
                reader.read().await.unwrap();
            }
        }
        let last = reader.catch_up().await;
        assert_eq!(reader.entries, expected, "seed {seed}");
        assert_eq!(reader.realm.digest(), realm.digest());
        assert_eq!((last.through.block, last.through.time), (chain.head(), chain.time()));
        assert_eq!(last.head, last.through);
    }
}

#[tokio::test]
async fn reading_starts_at_the_genesis_block_and_goes_in_bounded_batches() {
    let chain = TestChain::manual().await;
    let (proxy, genesis) = (Proxy::start(&chain).await, chain.genesis().block);
    grow_to(&chain, genesis + 34);
    let mut reader = Reader::with(&chain, &[proxy.url()], |options| {
        (options.genesis_block, options.batch_blocks) = (Some(genesis), 10);
    });
    for through in [9, 19, 29, 34] {
        assert_eq!(reader.read().await.unwrap().through.block, genesis + through);
    }
    let mut asked = first_blocks_asked(&proxy);
    asked.sort();
    assert_eq!(asked, [0, 10, 20, 30].map(|offset| u64::from(genesis) + offset));
    assert_eq!(reader.entries, [chain.genesis().clone()]);
}

#[tokio::test]
async fn the_next_batch_downloads_while_the_reader_is_busy() {
    let chain = TestChain::manual().await;
    let proxy = Proxy::start(&chain).await;
    grow_to(&chain, 100);
    let mut reader = Reader::with(&chain, &[proxy.url()], |it| it.batch_blocks = 10);
    assert_eq!(reader.read().await.unwrap().through.block, 10);
    let ahead = async {
        while !first_blocks_asked(&proxy).contains(&31) {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), ahead).await.unwrap();
}

#[tokio::test]
async fn an_account_that_joins_within_a_block_counts_from_that_entry_on() {
    let chain = TestChain::manual().await;
    let join = json!({"type": "principal", "account": STRANGER, "kind": "tenant", "reason": "new"});
    let proposal = chain.send(&SEATS, join).await;
    chain.wait(TIMELOCK);
    let by_newcomer = |id| Draft::new(&[STRANGER], mandate("stranger/clerk", id, &["fs.read"]));
    chain.submit(&by_newcomer("early"));
    chain.submit(&Draft::new(&[OPS], json!({"type": "commit", "proposal": proposal.id()})));
    let late = chain.send_draft(by_newcomer("late")).await;

    let mut reader = Reader::of(&chain, &[chain.url()]);
    let batch = reader.read().await.unwrap();
    assert_eq!(batch.entries.iter().filter(|it| it.entry.block == late.block).count(), 2);
    assert_eq!(reader.entries.last(), Some(&late));
    assert!(reader.realm.mandate("stranger/late").is_some());
}

#[tokio::test]
async fn an_entry_names_its_transaction() {
    let chain = TestChain::manual().await;
    let id = chain.submit(&commission("md-1"));
    chain.devnet.make_blocks(1).unwrap();
    let batch = Reader::of(&chain, &[chain.url()]).catch_up().await;
    assert_eq!(batch.entries[1].transaction, Some(id.to_string()));
}

#[tokio::test]
async fn a_strangers_operation_that_is_not_utf8_stops_nobody() {
    let chain = TestChain::manual().await;
    let proxy = Proxy::start(&chain).await;
    proxy.garble("GARBLED");
    let junk = CustomJson::posting([STRANGER], "GARBLED", "{}");
    chain.devnet.send([junk.into()], &[&account_key(STRANGER, Role::Posting)]).unwrap();
    let beside_it = chain.send_draft(commission("md-1")).await;
    let after_it = chain.send_draft(revoke("md-1")).await;

    let mut reader = Reader::of(&chain, &[proxy.url()]);
    reader.catch_up().await;
    assert_eq!(reader.entries[1..], [beside_it, after_it]);
}

#[tokio::test]
async fn entries_wait_in_the_tail_while_finality_is_held_back() {
    let chain = TestChain::manual().await;
    let proxy = Proxy::start(&chain).await;
    let mut reader = Reader::of(&chain, &[proxy.url()]);
    let held_at = chain.devnet.hold_finality().unwrap().final_block;
    let given = chain.send_draft(commission("md-1")).await;
    chain.send(&[STRANGER], json!({"type": "noise"})).await;
    let revoked = chain.send_draft(revoke("md-1")).await;

    let batch = reader.catch_up().await;
    assert_eq!((batch.through.block, batch.head.block), (held_at, chain.head()));
    assert_eq!(tail(&batch), [given.clone(), revoked.clone()]);
    assert_eq!(reader.entries.len(), 1);

    let asked = proxy.calls("get_block_range").len();
    assert_eq!(reader.read().await.unwrap().tail, batch.tail);
    assert_eq!(proxy.calls("get_block_range").len(), asked, "an unchanged tail costs no download");

    chain.devnet.finalize(given.block).unwrap();
    assert_eq!(tail(&reader.catch_up().await), std::slice::from_ref(&revoked));
    chain.devnet.release_finality().unwrap();
    assert_eq!(reader.catch_up().await.tail, []);
    assert_eq!(reader.entries[1..], [given, revoked]);
}

#[tokio::test]
async fn the_tail_ends_10000_blocks_after_the_final_one() {
    let chain = TestChain::manual().await;
    let held_at = chain.devnet.hold_finality().unwrap().final_block;
    grow_to(&chain, held_at + 9_999);
    let last_within = chain.send_draft(commission("md-1")).await;
    chain.send_draft(revoke("md-1")).await;
    let mut reader = Reader::with(&chain, &[chain.url()], |it| it.batch_blocks = 500);
    assert_eq!(tail(&reader.catch_up().await), [last_within]);
}

#[tokio::test]
async fn a_fork_drops_the_tail_and_leaves_final_state_alone() {
    for finalized in [0, 1, 2] {
        let chain = TestChain::manual().await;
        let mut reader = Reader::of(&chain, &[chain.url()]);
        let held_at = chain.devnet.hold_finality().unwrap().final_block;
        chain.devnet.make_blocks(1).unwrap();
        let stop = json!({"type": "break_glass", "target": "realm", "reason": "fire"});
        chain.send(&[OPS, VENDOR], stop).await;
        let before = tail(&reader.catch_up().await);
        assert!(matches!(reader.realm.narrowings(&before)[..], [Narrowing::Stop(_)]));

        chain.devnet.fork(2, Orphans::Drop).unwrap();
        chain.devnet.finalize(held_at + finalized).unwrap();
        assert_eq!(reader.catch_up().await.tail, []);
        assert_eq!(reader.realm.digest(), chain.founded_realm().digest());
    }
}

#[tokio::test]
async fn through_random_forks_a_running_feed_gives_what_a_fresh_one_gives() {
    let (chain, mut rng) = (TestChain::manual().await, Rng::with_seed(11));
    let mut reader = Reader::with(&chain, &[chain.url()], |it| it.batch_blocks = 3);
    let (mut guess, mut tails_with_entries) = (chain.founded_realm(), 0);
    chain.devnet.hold_finality().unwrap();
    for step in 0..120 {
        let status = chain.devnet.status().unwrap();
        let reversible = status.head_block - status.final_block;
        match rng.u8(..8) {
            0 if reversible > 0 => {
                let orphans = if rng.bool() { Orphans::Drop } else { Orphans::Requeue };
                chain.devnet.fork(rng.u32(1..=reversible), orphans).unwrap();
            }
            1 => drop(chain.devnet.finalize(status.final_block + rng.u32(..=reversible)).unwrap()),
            _ => drop(chain.improvise(&mut rng, &mut guess).await),
        }
        if rng.u8(..3) == 0 {
            let mut fresh = Reader::of(&chain, &[chain.url()]);
            let (running, afresh) = (reader.catch_up().await, fresh.catch_up().await);
            assert_eq!(running.tail, afresh.tail, "step {step}");
            assert_eq!(reader.entries, fresh.entries, "step {step}");
            tails_with_entries += usize::from(!running.tail.is_empty());
        }
    }
    assert!(tails_with_entries > 10);
}

#[tokio::test]
async fn a_reader_may_ask_again_from_an_earlier_block_or_give_up_on_a_read() {
    let chain = TestChain::manual().await;
    chain.send_draft(commission("md-1")).await;
    grow_to(&chain, 60);
    let mut reader = Reader::with(&chain, &[chain.url()], |it| it.batch_blocks = 20);
    let first = reader.feed.read(0, &reader.realm).await.unwrap();
    for polls in 0..40 {
        let patience = async {
            for _ in 0..polls {
                tokio::task::yield_now().await;
            }
        };
        tokio::select! {
            again = reader.feed.read(0, &reader.realm) => assert_eq!(again.unwrap(), first),
            () = patience => {}
        }
    }
    assert_eq!(reader.read().await.unwrap(), first);
}

#[tokio::test]
async fn a_realm_that_is_founded_later_is_picked_up() {
    let mut chain = TestChain::unfounded(Options::new(Production::Manual)).await;
    let mut reader = Reader::of(&chain, &[chain.url()]);
    assert_eq!(reader.catch_up().await.entries, []);
    chain.found(genesis(TIMELOCK, &founding_acts())).await;
    reader.catch_up().await;
    assert_eq!(reader.realm.digest(), chain.founded_realm().digest());
}

#[tokio::test]
async fn a_dead_node_may_come_back_and_a_node_of_another_chain_will_not() {
    let chain = TestChain::manual().await;
    let proxy = Proxy::start(&chain).await;
    let mut reader = Reader::of(&chain, &[proxy.url()]);
    proxy.go_down();
    let Err(FeedError::Unavailable(error)) = reader.read().await else { panic!() };
    assert!(error.to_string().contains(&proxy.url()) && error.to_string().contains("add another"));
    proxy.mend();
    reader.catch_up().await;
    assert_eq!(reader.entries.len(), 1);

    let client = Client::new([chain.url()], ChainId::MAINNET).unwrap();
    let read = NodeFeed::new(client, NodeFeedOptions::default()).read(0, &reader.realm).await;
    let Err(FeedError::Unusable(error)) = read else { panic!() };
    assert!(error.to_string().contains("it is on testnet, not on mainnet"), "{error}");
}
