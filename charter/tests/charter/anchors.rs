//! Anchors, spending, disputes and erasure.

use qkernel_scenario::*;
use serde_json::json;

use crate::shorthand::{CLERK, LOG, with_clerk};

const MANDATE: &str = "tenant-a/md-1";

fn with_an_anchor() -> Story {
    let mut story = with_clerk();
    story.apply(anchor(&story.realm, LOG, 3, &[(MANDATE, 60)])).unwrap();
    story
}

#[test]
fn an_anchor_must_prove_that_the_log_only_grew() {
    let mut story = with_an_anchor();
    let unproven = anchor(&Story::founded().realm, LOG, 7, &[]);
    assert_eq!(story.apply(unproven).unwrap_err().code(), "bad_proof");
    let proven = anchor(&story.realm, LOG, 4, &[]);
    story.apply(proven.clone()).unwrap();
    assert_eq!(story.apply(proven).unwrap_err().code(), "log_did_not_grow");
}

#[test]
fn a_posting_key_alone_cannot_change_what_an_anchor_reports() {
    let mut story = with_an_anchor();
    let mut inflated = anchor(&story.realm, LOG, 1, &[(MANDATE, 61)]);
    inflated.json = inflated.json.replace(":61", ":99");
    assert_eq!(story.apply(inflated).unwrap_err().code(), "bad_anchor_signature");
}

#[test]
fn spending_sums_over_logs_never_falls_and_is_forgotten_only_by_disowning() {
    let mut story = with_an_anchor();
    assert_eq!(
        story.apply(anchor(&story.realm, LOG, 1, &[(MANDATE, 59)])).unwrap_err().code(),
        "spending_fell"
    );
    story.apply(anchor(&story.realm, "spare-host/main", 1, &[(MANDATE, 40)])).unwrap();
    assert_eq!(story.reason(CLERK, "fs.read:/a"), "budget_spent");
    story.enact(json!({"type": "remove", "host": HOST, "disown": true}));
    assert_eq!(story.realm.mandate(MANDATE).unwrap().spent, 40);
    assert_eq!(story.reason(CLERK, "fs.read:/a"), "granted");
}

#[test]
fn a_stopped_host_can_pin_its_record_but_report_no_spending() {
    let mut story = with_an_anchor();
    story.enact(json!({"type": "break_glass", "target": "host:acme-host"}));
    assert_eq!(
        story.apply(anchor(&story.realm, LOG, 1, &[(MANDATE, 100)])).unwrap_err().code(),
        "signer_stopped"
    );
    story.apply(anchor(&story.realm, LOG, 1, &[])).unwrap();
}

#[test]
fn a_disputed_log_cannot_be_erased_until_the_finding() {
    let mut story = with_an_anchor();
    let dispute = json!({"type": "dispute", "by": VISITOR, "log": LOG, "claim": "0".repeat(64), "reason": "it read our files"});
    let dispute = story.send(&[VISITOR], dispute).unwrap().id;
    let erasure = story.propose(&SEATS, json!({"type": "erase", "log": LOG})).unwrap();
    story.wait(TIMELOCK);
    let (commit, receipt) = (
        json!({"type": "commit", "proposal": erasure}),
        json!({"type": "receipt", "proposal": erasure}),
    );
    assert_eq!(story.send(&[EXEC], commit.clone()).unwrap_err().code(), "log_disputed");
    assert_eq!(story.send(&[HOST], receipt.clone()).unwrap_err().code(), "no_receipt_due");

    story.send(&[AUDITOR], json!({"type": "finding", "review": dispute, "outcome": "rejected", "reason": "it did not"})).unwrap();
    story.send(&[EXEC], commit).unwrap();
    assert_eq!(story.apply(anchor(&story.realm, LOG, 1, &[])).unwrap_err().code(), "log_erased");
    assert_eq!(
        story.send(&[SECOND_HOST], receipt.clone()).unwrap_err().code(),
        "missing_host_signature"
    );
    story.send(&[HOST], receipt).unwrap();
}
