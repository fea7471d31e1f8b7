//! The record as a host keeps it: after a crash, when it fails, and when it is erased.

use std::fs;
use std::path::Path;
use std::process::Command;

use qkernel_gateway::{Call, Completion, Gateway};
use qkernel_record::{Checkpoint, Reader, TreeHead};
use qkernel_scenario::{EXEC, HOST, SEATS, TENANT, TIMELOCK, host_key};
use serde_json::json;

use crate::rig::*;

fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-a").args([from, to]).status().unwrap().success());
}

fn put_back(copy: &Path, dir: &Path) {
    fs::remove_dir_all(dir).unwrap();
    fs::rename(copy, dir).unwrap();
}

fn pay(gateway: &Gateway, cost: u64) {
    gateway.agent(CLERK).begin(&payment(cost)).unwrap().finish(Completion::Succeeded).unwrap();
}

#[test]
fn after_a_crash_a_call_with_no_outcome_is_reported_as_unknown_and_charged_in_full() {
    let rig = Rig::new();
    let gateway = rig.start();
    let running = gateway.agent(CLERK).begin(&payment(60)).unwrap();
    let (intent, dir) = (running.record().clone(), log_of(&gateway, TENANT).1);
    copy(&dir, &rig.path("at the crash"));
    drop((running, gateway));
    put_back(&rig.path("at the crash"), &dir);

    let gateway = rig.start();
    let [unknown] = &gateway.status().unknown_outcomes[..] else { panic!() };
    assert_eq!((&unknown.intent, &*unknown.agent, unknown.cost), (&intent, CLERK, 60));
    assert_eq!(story(&dir)[1], "outcome Unknown 60");
    let codes = [40, 41].map(|cost| gateway.decide(CLERK, &payment(cost)).code);
    assert_eq!(codes, ["granted", "over_budget_here"]);
}

#[test]
fn a_host_whose_log_is_behind_its_anchor_denies_everything_until_it_is_put_right() {
    let rig = Rig::new();
    let gateway = rig.start();
    pay(&gateway, 1);
    let dir = log_of(&gateway, TENANT).1;
    copy(&dir, &rig.path("old"));
    pay(&gateway, 90);
    gateway.shutdown().wait().unwrap();
    copy(&dir, &rig.path("whole"));
    put_back(&rig.path("old"), &dir);

    let gateway = Gateway::start(rig.options()).unwrap();
    until(|| reason(&gateway, "fs.read:/a") == "record_failed");
    assert!(gateway.status().denying.unwrap().message.contains("anchor"));
    put_back(&rig.path("whole"), &dir);
    until(|| reason(&gateway, "fs.read:/a") == "granted");
}

#[test]
fn a_call_that_cannot_be_recorded_gets_no_permit_and_costs_nothing() {
    let rig = Rig::new();
    let gateway = rig.start();
    let in_the_way = rig.path(HOST).join("logs/tenant-a.2037-01");
    fs::write(&in_the_way, "").unwrap();
    let refusal = gateway.agent(CLERK).begin(&payment(100)).unwrap_err();
    assert_eq!((refusal.code(), refusal.record), ("record_failed", None));
    fs::remove_file(in_the_way).unwrap();
    pay(&gateway, 100);
}

#[test]
fn a_checkpoint_verifies_under_the_key_that_the_council_registered() {
    let rig = Rig::new();
    let gateway = rig.start();
    pay(&gateway, 1);
    let (log, dir) = log_of(&gateway, TENANT);
    let (note, origin) = (gateway.checkpoint(&log).unwrap(), format!("qkernel/acme-council/{log}"));
    let checked = Checkpoint::verify(note.as_bytes(), &origin, &host_key(HOST).verifying_key());
    let verified = Reader::open(dir).unwrap().verify(&[checked.unwrap().head()]).unwrap();
    assert_eq!(verified.anchored, 2);
}

#[test]
fn an_erasure_is_anchored_first_carried_out_and_receipted_and_the_agent_goes_on_in_a_new_log() {
    let rig = Rig::new();
    let gateway = rig.start();
    pay(&gateway, 10);
    gateway.anchor().wait().unwrap();
    pay(&gateway, 20);
    let (log, dir) = log_of(&gateway, TENANT);
    let proposal = rig.send(&SEATS, json!({"type": "erase", "log": log, "reason": "asked"})).id();
    rig.catch_up(&gateway);
    let permit = gateway.agent(CLERK).begin(&Call::new("fs.read:/a")).unwrap();
    assert_eq!(permit.record().log.name(), "tenant-a.2.2037-01");
    drop(permit);

    rig.chain.wait(TIMELOCK);
    until(|| gateway.realm().log(log.as_str()).unwrap().size == 4);
    assert!(dir.join("key").exists());
    rig.send(&[EXEC], json!({"type": "commit", "proposal": proposal}));
    until(|| gateway.realm().proposal(proposal).unwrap().receipt.is_some());
    assert!(!dir.join("key").exists());
    let realm = gateway.realm();
    let anchor = realm.log(log.as_str()).unwrap();
    let head = TreeHead { size: anchor.size, root: anchor.root.0 };
    let verified = Reader::open(&dir).unwrap().verify(&[head]).unwrap();
    assert_eq!((verified.anchored, verified.erased), (4, 2));

    drop(gateway);
    let gateway = rig.start();
    assert!(gateway.agent(CLERK).begin(&payment(71)).is_err());
    pay(&gateway, 70);
}

#[test]
fn a_host_does_not_start_on_a_later_or_damaged_file_unless_that_is_a_cache() {
    let rig = Rig::new();
    drop(rig.start());
    let later = r#"{"version": 2, "value": "anything"}"#;
    for name in ["break-glass.json", "escalations/one.json"] {
        let path = rig.path(HOST).join(name);
        for (text, problem) in [(later, "has format version 2"), ("{", "is damaged")] {
            fs::write(&path, text).unwrap();
            let error = Gateway::start(rig.options()).unwrap_err().to_string();
            assert!(error.contains(&format!("{name} {problem}")), "{error}");
        }
        fs::remove_file(path).unwrap();
    }
    fs::write(rig.path(HOST).join("seats.json"), later).unwrap();
    assert_eq!(reason(&rig.start(), "fs.read:/a"), "granted");
}
