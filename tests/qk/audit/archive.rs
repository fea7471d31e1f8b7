//! `qk archive`: deliveries and alarms.

use std::fs;
use std::time::SystemTime;

use qkernel_charter::Time;
use qkernel_devnet::Production;
use qkernel_scenario::{AUDITOR, OPS, SEATS, STRANGER, TIMELOCK, TestChain};
use serde_json::{Value, json};

use super::custody::*;
use super::frames;
use super::rig::*;
use crate::fronts::wire;
use crate::harness::{Home, Running, config_of, eventually};

/// A running archive, and its URL.
pub(super) fn serve(rig: &Rig, arguments: &str) -> (Running, String) {
    let mut archive =
        rig.home.start(&format!("archive run --listen 127.0.0.1:0 --json {arguments}"));
    let ready: Value = serde_json::from_str(&archive.line()).unwrap();
    (archive, ready["url"].as_str().unwrap().to_owned())
}

#[test]
fn an_archive_takes_each_log_as_it_grows_still_sealed_and_only_what_is_anchored() {
    let rig = Rig::with_custody();
    let (_archive, url) = serve(&rig, "");
    eventually("it has checked itself, and has no alarm", || {
        let health = wire::send(&url, "GET /health", &[], "");
        (health.status == 200).then(|| assert_eq!(health.is(200), json!({"alarms": 0})))
    });
    let _sender = rig.home.start(&format!("archive send --to {url} --follow"));
    let gateway = rig.work();
    let held = || {
        qkernel_record::Reader::open(rig.home.path("archive").join(LOG))
            .and_then(|it| it.size())
            .ok()
    };
    eventually("the first records arrive", || held().filter(|it| *it == 2));
    act(&gateway, CLERK, payment(5));
    gateway.shutdown().wait().unwrap();
    let mut options = rig.options();
    options.posting_key = None;
    act(&rig.start_with(options), CLERK, payment(1));

    eventually("all that is anchored arrives", || {
        let status = rig.home.qk("archive status --json").json();
        (status["held"] == status["anchored"]).then_some(())
    });
    assert_eq!(held(), Some(4));
    assert_eq!(rig.audit("archive", 0), [""; 0]);
    let key = fs::read_to_string(rig.dir(LOG).join("key")).unwrap();
    for secret in ["vendors/17", FILES[1], key.trim().split_once(' ').unwrap().1] {
        assert!(!holds(&rig.home.path("archive"), secret.as_bytes()), "{secret}");
    }
}

#[test]
fn a_host_that_withholds_records_or_shares_raises_an_alarm_after_the_grace() {
    let rig = Rig::with_custody();
    rig.work().shutdown().wait().unwrap();
    rig.home.qk("archive send --to archive --only visitor-c --no-shares").exits(0);
    assert_eq!(rig.alarms(""), [""; 0]);

    rig.chain.wait(601);
    let alarms = rig.alarms("");
    assert!(
        alarms.contains(&format!("withheld {LOG}"))
            && alarms.contains(&format!("no_shares {VISIT}"))
    );
    assert!(!alarms.contains(&format!("withheld {VISIT}")));
    let (mut archive, url) = serve(&rig, "");
    assert!(archive.line().contains("withheld"));
    assert_eq!(wire::send(&url, "GET /health", &[], "").is(503), json!({"alarms": alarms.len()}));

    rig.home.qk(&format!("archive send --to {url}")).exits(0);
    assert_eq!(rig.alarms("--rehash"), [""; 0]);
    frames::rewrite(&rig.home.path("archive").join(LOG), |log| {
        log[0].replace("pay.send", "pay.view")
    });
    assert_eq!(rig.alarms("--rehash"), [format!("damaged {LOG}")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chain_that_has_stood_still_raises_an_alarm_until_it_moves() {
    let an_hour_ago = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 3 * 3 - 3600;
    let start = Time::from_unix(0).plus(an_hour_ago).to_string();
    let mut options = qkernel_devnet::Options::new(Production::Instant);
    options.start_time = Some(start.trim_end_matches('Z').parse().unwrap());
    let (home, chain) = (Home::new(), TestChain::founded_on(options).await);
    home.write("qk.toml", config_of(&chain));
    fs::create_dir(home.path("archive")).unwrap();

    let stale = home.qk("archive status --dir archive").exits(1).stdout;
    assert!(stale.starts_with("alarm chain_stale: the last final block seen is of "), "{stale}");
    chain.wait(3600);
    home.qk("archive status --dir archive").exits(0);
}

#[test]
fn an_archive_refuses_a_wrong_signature_wrong_seats_and_records_that_are_not_the_anchored_ones() {
    let rig = Rig::with_custody();
    rig.work().shutdown().wait().unwrap();
    let (_archive, url) = serve(&rig, "");
    let refusal = |arguments: &str, log: &str| {
        let sent =
            rig.home.qk(&format!("archive send --to {url} --json {arguments}")).exits(1).json();
        sent["failures"][log].as_str().unwrap().to_owned()
    };
    let own_key = fs::read(rig.home.path("host/host.key")).unwrap();
    rig.home.write("host/host.key", format!("qkernel-host-key/1 {}", "11".repeat(32)));
    assert!(refusal("", LOG).contains("not signed by the key that the council registered"));
    rig.home.write("host/host.key", own_key);

    frames::rewrite(&rig.dir(LOG), |log| log[0].replace("pay.send", "pay.view"));
    assert!(refusal("--only tenant-a", LOG).contains("differs from its anchor"));
    assert!(!rig.home.path("archive").join(LOG).exists());

    let config = fs::read_to_string(rig.home.path("qk.toml")).unwrap();
    rig.home.write("greedy.toml", config.replace(&rig.public_key(AUDITOR), &rig.public_key(OPS)));
    assert!(
        refusal("--only visitor-c --config greedy.toml", VISIT)
            .contains("not for the present seats")
    );

    fs::remove_dir_all(rig.home.path("archive")).unwrap();
    qkernel_record::erase(rig.dir(VISIT)).unwrap();
    assert!(refusal("--only visitor-c", VISIT).contains("record 0 lacks a sealed part"));
}

#[test]
fn a_new_council_gets_new_shares_and_a_seat_with_no_key_is_named() {
    let rig = Rig::with_custody();
    rig.work().shutdown().wait().unwrap();
    let send = || rig.home.qk("archive send --to archive --json");
    assert_eq!((send().json()["keys"].take(), send().json()["keys"].take()), (json!(3), json!(0)));

    let seat = json!({"type": "seat", "replace": [{"from": OPS, "to": STRANGER}], "reason": "a new officer"});
    let commit = json!({"type": "commit", "proposal": rig.send(&SEATS, seat).id()});
    for _ in ["the first timelock", "the second"] {
        rig.chain.wait(TIMELOCK);
        rig.send(&[AUDITOR, STRANGER], commit.clone());
    }
    assert!(rig.alarms("").contains(&format!("no_shares {VISIT}")));
    assert!(send().exits(1).stdout.contains("the seat stranger has no key"));

    let key = rig.home.qk("archive keygen --out stranger.key").exits(0).stdout;
    let config = fs::read_to_string(rig.home.path("qk.toml")).unwrap();
    rig.home.write("qk.toml", format!("{config}stranger = '{}'", key.trim()));
    assert_eq!(send().exits(0).json()["keys"], 3);
    assert_eq!(rig.alarms(""), [""; 0]);
    rig.home.qk("archive keygen --out stranger.key").fails_saying(&["exists"]);
}

#[test]
fn a_counterparty_verifies_its_own_visit_and_gets_nothing_of_others() {
    let rig = Rig::with_custody();
    rig.work().shutdown().wait().unwrap();
    rig.home.qk("archive send --to theirs --only visitor-c --no-shares").exits(0);
    rig.home.qk("archive send --to theirs --only visitor-d").fails_saying(&["no principal"]);

    let report = rig.home.qk("audit record theirs --scope visitor-c --json").exits(0).json();
    assert_eq!(report["logs"].as_array().unwrap().len(), 1);
    assert_eq!(
        (&report["logs"][0]["log"], &report["logs"][0]["verified"]),
        (&json!(VISIT), &json!(6))
    );
    assert!(holds(&rig.home.path("theirs"), GUEST.as_bytes()));
    assert!(
        !holds(&rig.home.path("theirs"), b"tenant-a")
            && !holds(&rig.home.path("theirs"), b"pay.send")
    );
}

#[test]
fn an_audit_that_lacks_an_anchored_log_in_its_scope_could_not_check() {
    let rig = Rig::with_custody();
    rig.work().shutdown().wait().unwrap();
    rig.home.qk("archive send --to theirs --only visitor-c --no-shares").exits(0);
    let missing = |arguments: &str, code| {
        let report = rig.home.qk(&format!("audit record {arguments} --json")).exits(code).json();
        report["logs_not_given"].as_array().unwrap().clone()
    };
    assert_eq!(missing("host", 0), [""; 0]);
    assert_eq!(missing("theirs", 3), ["acme-host/acme-host.2037-01", LOG]);
    assert_eq!(missing("theirs --scope visitor-c --scope tenant-a", 3), [LOG]);
    assert_eq!(missing(&format!("theirs --scope {VISIT}"), 0), [""; 0]);
    rig.home.qk("audit record theirs --scope visitor-d").fails_saying(&["names no log"]);
    let text = rig.home.qk("audit record theirs").exits(3).stdout;
    assert!(text.contains(&format!("{LOG} is anchored, and was not handed over")), "{text}");
    rig.home.qk("audit lineage theirs --run any").exits(3);

    for (name, scope, code) in [("all.tar", "", 3), ("own.tar", "--scope visitor-c", 0)] {
        rig.home.qk(&format!("audit bundle theirs {scope} --out {name}")).exits(code);
        let text = rig.home.qk(&format!("audit verify {name}")).exits(code).stdout;
        assert_eq!(text.contains("clean (scope: visitor-c)"), code == 0, "{text}");
    }
    frames::rewrite(&rig.home.path("theirs").join(VISIT), |log| {
        log[0].replace("fs.read", "fs.list")
    });
    assert_eq!(missing("theirs", 1).len(), 2);
}
