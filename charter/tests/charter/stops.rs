//! Break-glass, its review, and narrowing ahead of finality.

use qkernel_charter::{Narrowing, Question};
use qkernel_scenario::*;
use serde_json::json;

use crate::shorthand::{CLERK, with_clerk};

#[test]
fn two_seats_stop_any_target_at_once_and_only_a_resume_lifts_it() {
    for target in [
        "realm",
        "principal:tenant-a",
        "agent:tenant-a/clerk",
        "host:acme-host",
        "run:nightly",
        "grant:base",
    ] {
        let mut story = with_clerk();
        let reason = |story: &Story| {
            let question = Question::new(CLERK, "fs.read:/a", story.time)
                .on_host(Some(HOST))
                .in_run(Some("nightly"));
            story.realm.decide(&question).code()
        };
        let id = story.propose(&[OPS], json!({"type": "break_glass", "target": target})).unwrap();
        assert_eq!(reason(&story), "granted");
        story.send(&[VENDOR], json!({"type": "approve", "proposal": id})).unwrap();
        assert_eq!(reason(&story), "stopped", "{target}");
        story.propose(&[OPS, VENDOR], json!({"type": "resume", "target": target})).unwrap();
        assert_eq!(reason(&story), "stopped", "{target}");
        story.enact(json!({"type": "resume", "target": target}));
        assert_eq!(reason(&story), "granted", "{target}");
    }
}

#[test]
fn a_stop_does_not_reach_another_kind_of_target_with_the_same_name() {
    let mut story = with_clerk();
    story.enact(json!({"type": "break_glass", "target": "run:base"}));
    story.enact(json!({"type": "break_glass", "target": "host:tenant-a"}));
    assert_eq!(story.reason(CLERK, "fs.read:/a"), "granted");
}

#[test]
fn a_stopped_principal_can_only_revoke() {
    let mut story = with_clerk();
    story.enact(json!({"type": "break_glass", "target": "principal:tenant-a"}));
    assert_eq!(
        story.send(&[TENANT], mandate(CLERK, "md-2", &[])).unwrap_err().code(),
        "signer_stopped"
    );
    story
        .send(&[TENANT], json!({"type": "revoke", "principal": TENANT, "mandate_id": "md-1"}))
        .unwrap();
}

#[test]
fn only_the_auditor_closes_the_review_of_a_stop_and_it_shows_when_that_was_its_own() {
    let mut story = Story::founded();
    for (seats, is_own) in [([OPS, VENDOR], false), ([OPS, AUDITOR], true)] {
        let id = story.propose(&seats, json!({"type": "break_glass", "target": "realm"})).unwrap();
        story.wait(7 * TIMELOCK + 1);
        assert!(story.realm.is_overdue(story.realm.review(id).unwrap(), story.time));
        let finding =
            json!({"type": "finding", "review": id, "outcome": "upheld", "reason": "right call"});
        assert_eq!(story.send(&[EXEC], finding.clone()).unwrap_err().code(), "missing_signature");
        story.send(&[AUDITOR], finding.clone()).unwrap();
        assert_eq!(story.realm.review(id).unwrap().is_self_reviewed, is_own);
        assert_eq!(story.send(&[AUDITOR], finding).unwrap_err().code(), "no_open_review");
    }
}

#[test]
fn revoking_a_mandate_that_is_not_final_yet_stops_the_final_one_too() {
    let mut story = with_clerk();
    let (settled, length) = (story.realm.clone(), story.entries.len());
    story.commission(CLERK, "md-2", &["fs.*"]);
    story
        .send(&[TENANT], json!({"type": "revoke", "principal": TENANT, "mandate_id": "md-2"}))
        .unwrap();

    let narrowed = settled.narrowed(&settled.narrowings(&story.entries[length..]));
    assert_eq!(
        narrowed.decide(&Question::new(CLERK, "fs.read:/a", story.time)).code(),
        "provisional_revocation"
    );
    assert_eq!(narrowed.digest(), settled.digest());
}

#[test]
fn a_stop_that_is_laid_over_a_realm_is_never_taken_for_final() {
    let mut story = with_clerk();
    let settled = story.realm.clone();
    story.enact(json!({"type": "break_glass", "target": "realm"}));
    let stop = story.realm.stop(&"realm".parse().unwrap()).unwrap();

    let narrowed = settled.narrowed(&[Narrowing::Stop(stop.clone())]);
    assert_eq!(
        narrowed.decide(&Question::new(CLERK, "fs.read:/a", story.time)).code(),
        "provisional_stop"
    );
}
