//! Disputes, findings, unsealing, erasure and receipts.

use qkernel_charter::{EntryId, ReviewOf};
use qkernel_scenario::*;
use serde_json::{Value, json};

use crate::shorthand::*;

fn dispute(by: &str, reason: &str) -> Value {
    json!({"type": "dispute", "by": by, "log": LOG, "claim": ZEROS, "reason": reason})
}

fn finding(review: EntryId) -> Value {
    json!({"type": "finding", "review": review, "outcome": "noted", "reason": "seen"})
}

fn unseal(dispute: EntryId) -> Value {
    json!({"type": "unseal", "dispute": dispute, "first": 0, "last": 2, "recipient": "age1example"})
}

fn with_a_log() -> Story {
    let mut story = Story::founded();
    story.apply(anchor(&story.realm, LOG, 3, &[])).unwrap();
    story
}

#[test]
fn a_dispute_comes_from_a_seat_or_a_running_principal_that_has_none_open_on_that_log() {
    let mut story = Story::founded();
    story.enact(break_glass("principal:tenant-b"));
    let first = story.send(&[TENANT], dispute(TENANT, "first")).unwrap().id;
    for (signer, body, expected) in [
        (TENANT, dispute(TENANT, "first"), "repeated_entry"),
        (
            TENANT,
            dispute(TENANT, "second"),
            "already_disputed: tenant-a already has an open dispute on acme-host/main",
        ),
        (OPS, dispute(EXEC, "first"), "missing_signature: acme-exec"),
        (OPS, dispute(VISITOR, "first"), "missing_signature: visitor-c"),
        (HOST, dispute(HOST, "first"), "unknown_principal"),
        (CAPPED_TENANT, dispute(CAPPED_TENANT, "first"), "signer_stopped"),
        (TENANT, finding(first), "missing_signature: acme-auditor"),
        (AUDITOR, finding(EntryId([0; 32])), "no_open_review"),
    ] {
        assert_rejected(story.send(&[signer], body), expected);
    }
    story
        .send(&[TENANT], with(dispute(TENANT, "first"), json!({"log": "acme-host/other"})))
        .unwrap();
    story.send(&[AUDITOR], finding(first)).unwrap();
    assert_rejected(story.send(&[TENANT], dispute(TENANT, "first")), "repeated_entry");
    story.send(&[TENANT], dispute(TENANT, "second")).unwrap();
}

#[test]
fn an_erasure_waits_for_the_last_open_dispute_and_happens_once() {
    let mut story = with_a_log();
    let erase = json!({"type": "erase", "log": LOG});
    let erasure = story.propose(&SEATS, erase.clone()).unwrap();
    let disputes = [EXEC, AUDITOR].map(|by| story.send(&[by], dispute(by, "why")).unwrap().id);
    assert_eq!(Vec::from_iter(story.realm.reviews().iter().map(|it| it.id)), disputes);
    story.wait(TIMELOCK);
    for (id, is_own) in disputes.into_iter().zip([false, true]) {
        assert_rejected(story.send(&[EXEC], about("commit", erasure)), "log_disputed");
        story.send(&[AUDITOR], finding(id)).unwrap();
        assert_eq!(story.realm.review(id).unwrap().is_self_reviewed, is_own);
    }
    story.send(&[EXEC], about("commit", erasure)).unwrap();
    let log = story.realm.log(LOG).unwrap();
    assert_eq!((log.size, log.erased.unwrap().block), (3, story.block));
    assert_rejected(story.propose(&SEATS, erase), "log_erased");
}

#[test]
fn only_an_open_dispute_can_be_unsealed() {
    let mut story = with_a_log();
    let stop = story.enact(break_glass("run:nightly"));
    assert_rejected(story.propose(&SEATS, unseal(stop)), "no_open_dispute");
    let id = story.send(&[VISITOR], dispute(VISITOR, "why")).unwrap().id;
    let late = story.propose(&SEATS, unseal(id)).unwrap();
    story.enact(unseal(id));
    story.send(&[AUDITOR], finding(id)).unwrap();
    assert_rejected(story.send(&[EXEC], about("commit", late)), "no_open_dispute");
}

#[test]
fn a_receipt_is_due_once_and_overdue_one_second_after_the_proposal_window() {
    let mut story = with_a_log();
    let unrelated = story.enact(break_glass("host:acme-host"));
    let erasure = story.enact(json!({"type": "erase", "log": LOG}));
    let id = story.send(&[VISITOR], dispute(VISITOR, "why")).unwrap().id;
    let unsealing = story.enact(unseal(id));
    let deadline = story.time.plus(7 * TIMELOCK);
    let overdue = |story: &Story, seconds| -> Vec<EntryId> {
        let late = story.realm.overdue_receipts(deadline.plus(seconds));
        assert!(late.iter().all(|(_, log)| log.as_str() == LOG));
        late.iter().map(|(proposal, _)| proposal.id()).collect()
    };
    assert_eq!(overdue(&story, 0), [erasure]);
    assert_eq!(overdue(&story, 1), [erasure, unsealing]);

    assert_rejected(story.send(&[HOST], about("receipt", unrelated)), "no_receipt_due");
    story.send(&[HOST], about("receipt", unsealing)).unwrap();
    assert_eq!(story.realm.proposal(unsealing).unwrap().receipt.unwrap().block, story.block);
    assert_eq!(overdue(&story, 1), [erasure]);
    assert_rejected(story.send(&[HOST], about("receipt", unsealing)), "no_receipt_due");
}

#[test]
fn a_review_is_overdue_one_second_after_the_proposal_window_until_it_is_closed() {
    let mut story = Story::founded();
    let id = story.enact(break_glass("realm"));
    let deadline = story.time.plus(7 * TIMELOCK);
    let overdue = |story: &Story| {
        let review = story.realm.review(id).unwrap();
        [0, 1].map(|seconds| story.realm.is_overdue(review, deadline.plus(seconds)))
    };
    assert_eq!(overdue(&story), [false, true]);
    story.send(&[AUDITOR], with(finding(id), json!({"report": ZEROS}))).unwrap();
    assert_eq!(overdue(&story), [false, false]);
    let (found, _) = story.realm.review(id).unwrap().finding.as_ref().unwrap();
    assert_eq!(
        json!(found),
        json!({"review": id, "outcome": "noted", "reason": "seen", "report": ZEROS})
    );
}

#[test]
fn a_change_of_council_is_reviewed_and_an_everyday_act_is_not() {
    let mut story = Story::founded();
    let everyday = story.enact(part("net", &["net.get"]));
    assert_eq!(story.realm.review(everyday), None);
    let id = story.enact(json!({"type": "seat", "replace": [{"from": VENDOR, "to": STRANGER}]}));
    assert_rejected(story.send(&[TENANT], finding(id)), "no_seat_signed");
    story.send(&[STRANGER, OPS], finding(id)).unwrap();
    let review = story.realm.review(id).unwrap();
    assert_eq!(review.of, ReviewOf::Constitution { brought_in: vec![STRANGER.parse().unwrap()] });
    assert!(!review.is_self_reviewed);
}
