//! `qk check`.

use qkernel_scenario::{REALM, Story, TENANT, TestChain, mandate};
use serde_json::json;

use crate::harness::{Home, config_of};

/// A history in which a clerk may read `/data`, and needs approval to pay more than 10.
fn history() -> (String, String) {
    let mut story = Story::founded();
    let mut terms = mandate("tenant-a/clerk", "md-1", &["fs.read:/data", "pay.send"]);
    terms["budget"]["escalate_above"] = json!(10);
    story.send(&[TENANT], terms).unwrap();
    let lines = story.entries.iter().map(|entry| json!(entry).to_string() + "\n");
    (lines.collect(), format!("check --history h.jsonl --realm {REALM} --at {}", story.time))
}

#[test]
fn each_decision_has_its_exit_code_and_its_reason() {
    let (home, (lines, check)) = (Home::new(), history());
    home.write("h.jsonl", lines);
    for (question, code, decision, reason) in [
        ("tenant-a/clerk fs.read:/data/q1.csv", 0, "allow", "granted"),
        ("@Tenant-A/clerk fs.read:/data/q1.csv", 0, "allow", "granted"),
        ("tenant-a/clerk fs.read:/data/.env", 1, "deny", "denied_by_filter"),
        ("tenant-a/clerk fs.read:/data/../etc", 1, "deny", "malformed_request"),
        ("'not an agent' fs.read:/data", 1, "deny", "no_mandate"),
        ("tenant-a/clerk pay.send --cost 11", 3, "escalate", "cost_above_limit"),
    ] {
        let answer = home.qk(&format!("{check} --json {question}")).exits(code).json();
        assert_eq!((&answer["decision"], &answer["reason"]), (&json!(decision), &json!(reason)));
    }
    let said = home.qk(&format!("{check} tenant-a/clerk fs.write:/data")).exits(1).stdout;
    assert_eq!(said, "deny: mandate tenant-a/md-1 does not cover it\n");
}

#[test]
fn an_agent_or_a_request_that_looks_like_a_flag_is_never_allowed() {
    let (home, (lines, check)) = (Home::new(), history());
    home.write("h.jsonl", lines);
    for (question, code) in [
        ("tenant-a/clerk -h", 2),
        ("--help fs.read:/data", 2),
        ("-- tenant-a/clerk -h", 1),
        ("-tenant/clerk fs.read:/data", 1),
        ("tenant-a/clerk -fs.read", 1),
    ] {
        home.qk(&format!("{check} {question}")).exits(code);
    }
    home.write("qk.toml", "broken");
    assert!(home.qk("check --help").exits(0).stdout.contains("<AGENT> <REQUEST>"));
}

#[test]
fn a_misspelt_realm_is_named() {
    let (home, (lines, check)) = (Home::new(), history());
    home.write("h.jsonl", lines);
    let check = check.replace(REALM, "acmee");
    let said = home.qk(&format!("{check} tenant-a/clerk fs.read:/data")).exits(1).stderr;
    assert!(said.contains("no genesis of acmee") && said.contains("check the realm's name"));
}

#[test]
fn a_history_saved_on_windows_gives_the_same_answer() {
    let (home, (lines, check)) = (Home::new(), history());
    home.write("h.jsonl", format!("\u{feff}{}\r\n", lines.replace('\n', "\r\n\r\n")));
    home.qk(&format!("{check} tenant-a/clerk fs.read:/data")).exits(0);
}

#[test]
fn a_broken_history_line_is_named_and_nothing_is_decided() {
    let (home, (lines, check)) = (Home::new(), history());
    let ask = || home.qk(&format!("{check} tenant-a/clerk fs.read:/data"));
    ask().fails_saying(&["h.jsonl"]);
    home.write("h.jsonl", lines + "{\"block\": 9, \"time\"\n");
    assert_eq!(ask().fails_saying(&["h.jsonl", "3"]).stdout, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_live_check_heeds_a_revocation_before_it_is_final_and_denies_on_stale_state() {
    let (home, chain) = (Home::new(), TestChain::manual().await);
    home.write("qk.toml", config_of(&chain));
    let reason = |code| {
        home.qk("check --json tenant-a/clerk fs.read:/data").exits(code).json()["reason"].clone()
    };
    assert_eq!(reason(1), "no_mandate");
    chain.send(&[TENANT], mandate("tenant-a/clerk", "md-1", &["fs.read"])).await;
    assert_eq!(reason(0), "granted");

    chain.devnet.hold_finality().unwrap();
    chain
        .send(&[TENANT], json!({"type": "revoke", "principal": TENANT, "mandate_id": "md-1"}))
        .await;
    assert_eq!(reason(1), "provisional_revocation");
    chain.wait(600);
    assert_eq!(reason(1), "stale");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_node_is_named_and_nothing_is_decided() {
    let (home, chain) = (Home::new(), TestChain::manual().await);
    home.write("qk.toml", config_of(&chain));
    let address = chain.devnet.address().to_string();
    chain.devnet.shutdown().await;
    let ran = home.qk("check tenant-a/clerk fs.read:/data").fails_saying(&[
        &address,
        "refused",
        "another node",
    ]);
    assert_eq!(ran.stdout, "");
}
