//! `qk audit replay`.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use qkernel_scenario::{Proxy, REALM, Story, TENANT, TestChain, mandate};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use serde_json::json;

use super::{history, json_lines};
use crate::harness::{Home, config_of};

#[test]
fn each_entry_of_a_file_gets_the_verdict_of_the_fold() {
    let (home, story) = (Home::new(), Story::random(1, 200));
    home.write("h.jsonl", history(&story.entries));
    let ran = home.qk(&format!("audit replay --history h.jsonl --realm {REALM} --verdicts --json"));

    let mut realm = Story::unfounded(story.time).realm;
    let verdicts = story.entries.iter().map(|entry| realm.apply(entry).err().map(|it| it.code()));
    let expected: Vec<_> =
        verdicts.map(|reason| json!({"accepted": reason.is_none(), "reason": reason})).collect();
    assert_eq!(json_lines(&ran.exits(0).stdout), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_from_a_node_reaches_the_digest_of_the_fold() {
    let (home, chain) = (Home::new(), TestChain::manual().await);
    let mut realm = chain.founded_realm();
    let entry = chain.send(&[TENANT], mandate("tenant-a/clerk", "md-1", &["fs.read"])).await;
    realm.apply(&entry).unwrap();

    let node = format!("--realm {REALM} --chain-id testnet --node {}", chain.url());
    let summary = home.qk(&format!("audit replay {node} --json")).exits(0).json();
    assert_eq!(summary["digest"], json!(realm.digest()));
    assert_eq!((&summary["block"], &summary["accepted"]), (&json!(chain.head()), &json!(2)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_stops_at_a_block_or_time_exports_a_file_and_goes_on_where_it_stopped() {
    let (home, chain) = (Home::new(), TestChain::manual().await);
    let first = chain.send(&[TENANT], mandate("tenant-a/clerk", "md-1", &["fs.read"])).await;
    let proxy = Proxy::start(&chain).await;
    home.write("qk.toml", config_of(&chain).replace(&chain.url(), &proxy.url()));
    let replay = |line: &str| home.qk(&format!("audit replay {line} --json")).exits(0).json();
    let then = replay("");

    chain.wait(600);
    chain.send(&[TENANT], mandate("tenant-a/clerk", "md-2", &["fs.read"])).await;
    let asked_before = proxy.calls("get_block_range").len();
    let now = replay("--export h.jsonl");
    let asked = proxy.calls("get_block_range").split_off(asked_before);
    assert_eq!(asked[0].params["starting_block_num"], first.block + 1);
    assert_ne!(now["digest"], then["digest"]);
    assert_eq!(replay("--history h.jsonl"), now);

    for source in ["", "--fresh", "--history h.jsonl"] {
        assert_eq!(replay(&format!("{source} --to-block {}", first.block)), then);
        assert_eq!(replay(&format!("{source} --to-time {}", first.time.plus(60))), then);
    }
    home.qk("audit replay --to-block 9999").fails_saying(&["not final yet"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_long_replay_draws_its_progress_on_a_terminal_and_nowhere_else() {
    let (home, chain) = (Home::new(), TestChain::manual().await);
    for _ in 0..3 {
        chain.wait(3);
    }
    let (proxy, goal) = (Proxy::start(&chain).await, chain.head());
    // A slow node, which gives two blocks at a time.
    proxy.tamper(|_, reply| {
        if let Some(serde_json::Value::Array(blocks)) = reply.pointer_mut("/result/blocks") {
            blocks.truncate(2);
            std::thread::sleep(Duration::from_millis(350));
        }
    });
    home.write("qk.toml", config_of(&chain).replace(&chain.url(), &proxy.url()));

    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let terminal = pty::openpt(flags).unwrap();
    pty::grantpt(&terminal).and_then(|()| pty::unlockpt(&terminal)).unwrap();
    let name = pty::ptsname(&terminal, Vec::new()).unwrap();
    let device = rustix::fs::open(name, OFlags::from(flags), Mode::empty()).unwrap();
    let mut replay = home.command(["audit", "replay", "--json"]);
    let child = replay.env("TERM", "xterm").stdout(Stdio::piped()).stderr(device).spawn().unwrap();
    drop(replay);
    let mut drawn = Vec::new();
    // A terminal ends with an error once its last user has gone.
    let _ = File::from(terminal).read_to_end(&mut drawn);
    let drawn = String::from_utf8(drawn).unwrap();
    assert!(
        drawn.contains("reading block ") && drawn.contains(&format!(" of {goal} ")),
        "{drawn:?}"
    );
    assert!(drawn.contains(" left") && drawn.ends_with("\x1b[2K"), "{drawn:?}");

    let piped = home.qk("audit replay --fresh --json").exits(0);
    assert_eq!(piped.stderr, "");
    assert_eq!(child.wait_with_output().unwrap().stdout, piped.stdout.as_bytes());
}
