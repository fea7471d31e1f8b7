//! Keeping the chain in a folder.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use qkernel_devnet::{Devnet, Options, Orphans, Production};
use qkernel_hive::{BlockId, ChainId, JsonForm, Time};
use serde_json::json;
use tempfile::tempdir;

use crate::{
    admission::pay,
    framing::broadcast_id_that_is_not_utf8,
    rig::{Rig, assert_fails, assert_refused, key, note, seeded},
};

#[tokio::test]
async fn started_again_on_its_folder_it_carries_on() {
    let dir = tempdir().unwrap();
    let rig = Rig::with(stored_in(&dir.path().join("new/chain"))).await;
    broadcast_id_that_is_not_utf8(&rig).await;
    let (mut legacy, chain) = (rig.prepare(pay("alice", "bob", 1000), 60), rig.chain());
    legacy.sign(chain.id, chain.legacy_pack(), &key("alice")).unwrap();
    let legacy = json!([legacy.to_json(JsonForm::Condenser, &chain).unwrap()]);
    rig.call("condenser_api.broadcast_transaction", legacy.clone()).await;
    rig.hold_finality().unwrap();
    rig.make_blocks(3).unwrap();
    rig.finalize(5).unwrap();
    let (status, blocks) = (rig.fork(2, Orphans::Drop).unwrap(), rig.blocks().await);
    drop(rig);

    let rig = reopen(&dir.path().join("new/chain")).await;
    assert_eq!((rig.status().unwrap(), rig.blocks().await), (status, blocks));
    assert_eq!(rig.account("bob").await["balance"], "1001.000 TESTS");
    let again = rig.reply("condenser_api.broadcast_transaction", legacy).await;
    assert_refused(&again, "assert_exception", "Duplicate");
    assert_eq!(rig.fork(3, Orphans::Drop).unwrap().head_block, 9);
}

#[tokio::test]
async fn a_chain_that_was_stopped_for_years_catches_up_with_the_wall_clock_at_start() {
    let dir = tempdir().unwrap();
    let mut long_ago = stored_in(dir.path());
    long_ago.start_time = Some(Time::from_unix(1_500_000_000));
    drop(Rig::with(long_ago).await);

    let mut today = Options::new(Production::Manual);
    today.dir = Some(dir.path().into());
    let stale = Rig(Devnet::start(today.clone()).await.unwrap());
    let params = json!({"trx": stale.prepare(note(&["alice"], 1), 60), "max_block_age": 60});
    let reply = stale.reply("network_broadcast_api.broadcast_transaction", params).await;
    assert_refused(&reply, "assert_exception", "max_block_age");
    drop(stale);

    today.production = Production::Timed;
    let before = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let status = Devnet::start(today).await.unwrap().status().unwrap();
    assert!(u64::from(status.time.unix()) >= before);
}

#[tokio::test]
async fn a_file_cut_anywhere_gives_the_blocks_that_are_whole() {
    let dir = tempdir().unwrap();
    let blocks = Rig::with(stored_in(dir.path())).await.blocks().await;
    let file = dir.path().join("blocks.jsonl");
    let (whole, mut random) = (fs::read(&file).unwrap(), fastrand::Rng::with_seed(4));
    for length in (0..40).map(|_| random.usize(..whole.len())).chain([0, 5, whole.len() - 1]) {
        fs::write(&file, &whole[..length]).unwrap();
        let lines = whole[..length].iter().filter(|byte| **byte == b'\n').count();
        let kept = lines.saturating_sub(1).max(1);
        let rig = reopen(dir.path()).await;
        assert_eq!(rig.status().unwrap().head_id, blocks[kept - 1].block_id);
        let next = rig.make_blocks(1).unwrap();
        drop(rig);
        assert_eq!(reopen(dir.path()).await.status().unwrap(), next);
    }
}

/// The test starts itself as the process to kill.
#[tokio::test]
async fn no_block_that_was_announced_is_lost_to_sigkill() {
    if let Some(dir) = env::var_os(VICTIM_DIR) {
        let rig = reopen(dir.as_ref()).await;
        for number in 0..10_000 {
            rig.post("alice", number);
            println!("\nmade {}", rig.make_blocks(1).unwrap().head_id);
        }
        return;
    }
    let (dir, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(5));
    drop(Rig::with(stored_in(dir.path())).await);
    for _ in 0..5 {
        let mut victim = Command::new(env::current_exe().unwrap())
            .args(["--nocapture", "no_block_that_was_announced_is_lost_to_sigkill"])
            .env(VICTIM_DIR, dir.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(victim.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut made = lines.filter_map(|line| line.strip_prefix("made ")?.parse::<BlockId>().ok());
        let seen = made.nth(random.usize(..20)).unwrap();
        victim.kill().unwrap();
        assert!(!victim.wait().unwrap().success());
        let last = made.last().unwrap_or(seen);
        let block = reopen(dir.path()).await.client().block(last.number()).await.unwrap();
        assert_eq!(block.unwrap().block_id, last);
    }
}

#[tokio::test]
async fn a_folder_that_cannot_be_carried_on_is_refused_and_left_as_it_is() {
    let dir = tempdir().unwrap();
    let rig = Rig::with(stored_in(dir.path())).await;
    assert_fails(Devnet::start(stored_in(dir.path())).await, "another devnet is using");
    drop(rig);
    let mut other_chain = stored_in(dir.path());
    other_chain.chain_id = ChainId::MIRRORNET;
    assert_fails(Devnet::start(other_chain).await, "made with chain id 18dcf0a2");

    let file = dir.path().join("blocks.jsonl");
    let whole = fs::read_to_string(&file).unwrap();
    for (content, words) in [
        (whole.replacen(r#""1000000""#, r#""1000001""#, 1), "line 3 is damaged"),
        (whole.replacen("{\"block\"", "junk", 1), "line 2 is damaged"),
        (whole.replace(r#""devnet_format":1"#, r#""devnet_format":2"#), "it has format 2"),
        ("somebody's notes".into(), "not a devnet's file"),
    ] {
        fs::write(&file, &content).unwrap();
        assert_fails(Devnet::start(stored_in(dir.path())).await, words);
        assert_eq!(fs::read_to_string(&file).unwrap(), content);
    }
    assert_fails(Devnet::start(stored_in(&file)).await, "cannot use");
}

#[tokio::test]
async fn a_file_in_format_1_is_still_read_and_written() {
    let golden = include_str!("golden/format-1.jsonl");
    let (written, read) = (tempdir().unwrap(), tempdir().unwrap());
    let rig = Rig(Devnet::start(stored_in(written.path())).await.unwrap());
    rig.hold_finality().unwrap();
    let status = rig.create_account("alice", key("alice").public_key()).unwrap();
    assert_eq!(fs::read_to_string(written.path().join("blocks.jsonl")).unwrap(), golden);
    fs::write(read.path().join("blocks.jsonl"), golden).unwrap();
    assert_eq!(reopen(read.path()).await.status().unwrap(), status);
}

fn stored_in(dir: &Path) -> Options {
    let mut options = seeded();
    options.dir = Some(dir.into());
    options
}

async fn reopen(dir: &Path) -> Rig {
    Rig(Devnet::start(stored_in(dir)).await.unwrap())
}

const VICTIM_DIR: &str = "QK_DEVNET_TEST_VICTIM_DIR";
