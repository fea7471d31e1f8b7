//! `qk mirror`, as an operator runs it.

mod crashes;
mod dump;
mod haf;
mod surface;

use qkernel_scenario::{TENANT, TestChain, mandate};
use qkernel_sql::PrivatePostgres;
use rustix::process::Signal;
use serde_json::Value;

use crate::console::rig::Site;
use crate::harness::{Home, config_of, eventually};

/// The status once the mirror that `options` name has all that is final.
fn caught_up(home: &Home, chain: &TestChain, options: &str) -> Value {
    let final_block = chain.devnet.status().unwrap().final_block;
    eventually("the mirror catches up", || {
        let status = home.qk(&format!("mirror status --json {options}")).stdout;
        serde_json::from_str::<Value>(&status).ok().filter(|it| it["block"] == final_block)
    })
}

/// Waits until the whole reply to `GET path` holds each of `words`.
#[track_caller]
fn serves(site: &Site, path: &str, words: &[&str]) {
    eventually(&format!("{path} says {words:?}"), || {
        let reply = site.get(path);
        let whole = reply.head + &reply.body;
        words.iter().all(|word| whole.contains(word)).then_some(())
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn an_operator_runs_watches_fails_over_rebuilds_and_uninstalls_the_mirror() {
    let (home, chain) = (Home::new(), TestChain::manual().await);
    let mut postgres = PrivatePostgres::temporary().unwrap();
    home.write("qk.toml", config_of(&chain));
    home.qk("mirror run").fails_saying(&["mirror.database", "--database"]);
    let database = postgres.url();
    home.write("qk.toml", format!("{}[mirror]\ndatabase = '{database}'\n", config_of(&chain)));
    home.qk("mirror status").fails_saying(&["no mirror is installed", "qk mirror run"]);
    assert!(
        home.qk("mirror install --reader analyst").exits(0).stdout.contains("analyst may read")
    );
    assert!(home.qk("mirror status").exits(1).stdout.contains("STALE"));

    let (first, site) = Site::start(&home, "mirror run");
    serves(&site, "/health", &[" 200 ", r#""role":"writing""#]);
    let block = format!("\nqk_mirror_block {}\n", chain.head());
    serves(&site, "/metrics", &[&block, "\nqk_mirror_accepted_entries_total 1\n"]);

    postgres.stop();
    serves(&site, "/health", &[" 503 ", "cannot reach"]);
    serves(&site, "/metrics", &["\nqk_mirror_database_up 0\n"]);
    postgres.restart().unwrap();
    serves(&site, "/health", &[" 200 ", r#""role":"writing""#]);

    let (second, site) = Site::start(&home, "mirror run");
    serves(&site, "/health", &[" 200 ", r#""role":"standby""#]);
    let log = first.stop(Signal::TERM).exits(0).stderr;
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(events.last().unwrap()["message"], "the mirror has stopped");
    assert!(!log.contains(database.split_once('@').unwrap().0), "the password is in the log");

    chain.send(&[TENANT], mandate("tenant-a/clerk", "md-1", &["fs.read"])).await;
    assert_eq!(caught_up(&home, &chain, "")["accepted_entries"], 2);
    assert!(home.qk("mirror status").exits(0).stdout.contains("fresh"));
    assert!(home.qk("mirror rebuild").exits(0).stdout.contains("every row was right"));

    home.qk("mirror uninstall --yes").fails_saying(&["stop it"]);
    second.stop(Signal::INT).exits(0);
    home.qk("mirror uninstall").fails_saying(&["--yes"]);
    assert_eq!(home.qk("mirror uninstall --yes --json").exits(0).json()["dropped"], true);
}
