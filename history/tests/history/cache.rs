//! The cache on disk.

use std::fs;
use std::path::{Path, PathBuf};

use qkernel_charter::Realm;
use qkernel_devnet::{Options, Production};
use qkernel_history::{CachedFeed, Feed, FileFeed, Follower, Synced};
use qkernel_scenario::*;
use serde_json::json;
use tempfile::TempDir;

use crate::reader::{Reader, commission, grow_to};

/// A chain with a mandate and some empty blocks after it, and a folder for caches.
struct Rig {
    chain: TestChain,
    proxy: Proxy,
    folder: TempDir,
}

impl Rig {
    async fn new() -> Self {
        let chain = TestChain::manual().await;
        chain.send_draft(commission("md-1")).await;
        grow_to(&chain, 30);
        Self { proxy: Proxy::start(&chain).await, chain, folder: TempDir::new().unwrap() }
    }

    fn feed(&self) -> impl Feed + use<> {
        CachedFeed::new(Reader::of(&self.chain, &[self.proxy.url()]).feed, self.folder.path())
    }

    fn follower(&self) -> Follower {
        Follower::new(self.feed(), self.chain.empty_realm())
    }

    /// Runs as a command does. Gives the first block that it downloaded, and what it ended with.
    async fn run(&self) -> (Option<u64>, Synced) {
        let before = self.proxy.calls("get_block_range").len();
        let synced = self.follower().sync().await.unwrap().clone();
        let calls = self.proxy.calls("get_block_range").into_iter().skip(before);
        (calls.filter_map(|call| call.params["starting_block_num"].as_u64()).min(), synced)
    }

    fn file(&self, name: &str) -> PathBuf {
        only_cache(self.folder.path()).join(name)
    }
}

fn only_cache(folder: &Path) -> PathBuf {
    let caches: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    assert_eq!(caches.len(), 1);
    caches[0].clone()
}

#[tokio::test]
async fn a_later_run_reads_only_what_is_new_and_has_the_whole_log() {
    let rig = Rig::new().await;
    let (from, first) = rig.run().await;
    assert_eq!(from, Some(1));
    let (from, second) = rig.run().await;
    assert_eq!((from, second.through), (None, first.through));
    assert_eq!(second.log[1].placed, first.log[1].placed);

    rig.chain.send_draft(commission("md-2")).await;
    let (from, third) = rig.run().await;
    assert_eq!((from, third.realm.accepted_entries()), (Some(31), 3));
    let (from, fourth) = rig.run().await;
    assert_eq!((from, fourth.realm.digest()), (None, third.realm.digest()));
}

#[tokio::test]
async fn a_cache_never_answers_for_a_node_that_is_away_and_outlasts_the_outage() {
    let rig = Rig::new().await;
    rig.run().await;
    rig.proxy.go_down();
    assert!(rig.follower().sync().await.is_err());
    rig.proxy.mend();
    assert_eq!(rig.run().await.0, None);
}

#[tokio::test]
async fn a_damaged_cache_or_one_of_another_version_is_thrown_away_and_made_again() {
    type Damage = fn(String) -> String;
    let rig = Rig::new().await;
    let digest = rig.run().await.1.realm.digest();
    let damages: [(&str, Damage); 8] = [
        ("entries.jsonl", |text| text.replace("md-1", "md-9")),
        ("entries.jsonl", |text| text[..text.len() - 9].into()),
        ("entries.jsonl", |text| format!("{}\n", text.lines().next().unwrap())),
        ("state.json", |text| text.replace(r#""version":1"#, r#""version":2"#)),
        ("state.json", |text| text.replace(r#""block":30"#, r#""block":29"#)),
        ("state.json", |text| text.replace(REALM, "another-realm")),
        ("state.json", |_| String::new()),
        ("state.json", |text| format!("{}{text}", " ".repeat((1 << 16) + 1 - text.len()))),
    ];
    for (number, (file, damage)) in damages.into_iter().enumerate() {
        fs::write(rig.file(file), damage(fs::read_to_string(rig.file(file)).unwrap())).unwrap();
        let (from, synced) = rig.run().await;
        assert_eq!((from, synced.realm.digest()), (Some(1), digest), "damage {number}");
        assert_eq!(rig.run().await.0, None);
    }
}

#[tokio::test]
async fn half_a_line_that_a_crash_left_is_written_over() {
    let rig = Rig::new().await;
    rig.run().await;
    let file = rig.file("entries.jsonl");
    fs::write(&file, fs::read_to_string(&file).unwrap() + r#"{"block":31,"ti"#).unwrap();
    rig.chain.send_draft(commission("md-2")).await;
    assert_eq!(rig.run().await.0, Some(31));
    let (from, synced) = rig.run().await;
    assert_eq!((from, synced.log.len()), (None, 3));
}

#[tokio::test]
async fn a_chain_that_started_over_is_read_afresh() {
    let (folder, mut options) = (TempDir::new().unwrap(), Options::new(Production::Manual));
    for (year, blocks) in [(2031, 30), (2032, 40), (2033, 20)] {
        options.start_time = Some(format!("{year}-01-01T00:00:00").parse().unwrap());
        let chain = TestChain::founded_on(options.clone()).await;
        grow_to(&chain, blocks);
        let feed = CachedFeed::new(Reader::of(&chain, &[chain.url()]).feed, folder.path());
        let mut follower = Follower::new(feed, chain.empty_realm());
        assert_eq!(follower.sync().await.unwrap().realm.digest(), chain.founded_realm().digest());
        options.listen = chain.devnet.address();
        drop(follower);
        chain.devnet.shutdown().await;
    }
    only_cache(folder.path());
}

#[tokio::test]
async fn another_node_or_another_genesis_has_a_cache_of_its_own() {
    let rig = Rig::new().await;
    rig.proxy.tamper_with_block(rig.chain.genesis().block + 1, 1, |blocks, index| {
        blocks[index]["transactions"] = json!([]);
    });
    assert_eq!(rig.run().await.1.realm.accepted_entries(), 1);

    let honest =
        CachedFeed::new(Reader::of(&rig.chain, &[rig.chain.url()]).feed, rig.folder.path());
    let unpinned = Realm::new(REALM.parse().unwrap(), None);
    for mut other in
        [Follower::new(honest, rig.chain.empty_realm()), Follower::new(rig.feed(), unpinned)]
    {
        assert_eq!(other.sync().await.unwrap().realm.accepted_entries(), 2);
    }
}

#[tokio::test]
async fn a_reader_that_goes_back_gets_the_feeds_word_afresh_and_the_cache_is_mended() {
    let rig = Rig::new().await;
    let (genesis, founded) = (rig.chain.genesis().block, rig.chain.founded_realm());
    rig.proxy.tamper_with_block(genesis + 1, 1, |blocks, index| {
        blocks[index]["transactions"] = json!([]);
    });
    rig.run().await;
    let mut feed = rig.feed();
    assert_eq!(feed.read(0, &rig.chain.empty_realm()).await.unwrap().entries.len(), 1);
    assert_eq!(feed.read(genesis, &founded).await.unwrap().entries.len(), 1);
    drop(feed);
    let (from, synced) = rig.run().await;
    assert_eq!((from, synced.realm.accepted_entries()), (None, 2));
}

#[tokio::test(flavor = "multi_thread")]
async fn many_runs_at_once_agree_and_leave_a_sound_cache() {
    let rig = Rig::new().await;
    let mut realm = rig.run().await.1.realm;
    for round in 2..6 {
        realm.apply(&rig.chain.send_draft(commission(&format!("md-{round}"))).await).unwrap();
        let runs = (0..8).map(|_| rig.follower()).map(|mut follower| {
            tokio::spawn(async move { follower.sync().await.unwrap().realm.digest() })
        });
        for run in runs.collect::<Vec<_>>() {
            assert_eq!(run.await.unwrap(), realm.digest());
        }
    }
    let (from, synced) = rig.run().await;
    assert_eq!((from, synced.realm.digest()), (None, realm.digest()));
}

#[tokio::test]
async fn a_folder_that_cannot_be_made_only_costs_time() {
    let rig = Rig::new().await;
    let file = rig.folder.path().join("a file");
    fs::write(&file, "").unwrap();
    let feed = CachedFeed::new(Reader::of(&rig.chain, &[rig.chain.url()]).feed, file);
    let mut follower = Follower::new(feed, rig.chain.empty_realm());
    assert_eq!(follower.sync().await.unwrap().realm.accepted_entries(), 2);
}

#[tokio::test]
async fn the_golden_cache_opens() {
    // The feed behind it is an empty file, so the entries can only come from the cache.
    let (golden, folder) = (Path::new("tests/history/golden"), TempDir::new().unwrap());
    let cache = only_cache(&golden.join("cache"));
    let copy = folder.path().join(cache.file_name().unwrap());
    fs::create_dir(&copy).unwrap();
    for name in ["entries.jsonl", "state.json"] {
        fs::copy(cache.join(name), copy.join(name)).unwrap();
    }
    let feed = CachedFeed::new(FileFeed::open(golden.join("empty.jsonl")).unwrap(), folder.path());
    let mut follower = Follower::new(feed, Realm::new(REALM.parse().unwrap(), None));
    assert_eq!(follower.sync().await.unwrap().log.len(), 2);
}
