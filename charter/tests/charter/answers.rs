//! Decisions in words, and under stops and revocations that are not final.

use qkernel_charter::{Narrowing, Question, Realm};
use qkernel_scenario::*;
use serde_json::json;

use crate::shorthand::*;

fn answer(realm: &Realm, question: Question<'_>) -> String {
    let decision = realm.decide(&question);
    format!("{} {}: {decision}", decision.verdict(), decision.code())
}

#[test]
fn each_answer_has_its_verdict_its_code_and_its_cause_in_words() {
    let mut story = Story::founded();
    story.enact(with(part("care", &[]), json!({"escalate": ["fs.write"]})));
    let budget = json!({"unit": "usd", "amount": 100, "per_call": 50, "escalate_above": 10});
    let terms = mandate(CLERK, "md-1", &["fs.*"]);
    story
        .send(&[TENANT], with(terms, json!({"budget": budget, "escalate": ["fs.*:/hr"]})))
        .unwrap();
    story.apply(anchor(&story.realm, LOG, 1, &[("tenant-a/md-1", 60)])).unwrap();
    let ask = |request| Question::new(CLERK, request, story.time);
    let read = ask("fs.read:/a");
    for (question, expected) in [
        (read, "allow granted: mandate tenant-a/md-1 and the platform grant both cover it"),
        (
            read.costing(11),
            "escalate cost_above_limit: a call that costs more than 10 needs approval",
        ),
        (
            ask("fs.write:/hr"),
            "escalate escalated_by_mandate: the mandate asks for approval of fs.*:/hr",
        ),
        (
            ask("fs.write:/a"),
            "escalate escalated_by_platform: part care of the platform grant asks for approval of fs.write",
        ),
        (
            ask("fs.write:/.env"),
            "deny denied_by_filter: part base of the platform grant denies fs.*:**/.env",
        ),
        (ask("net.get"), "deny outside_mandate: mandate tenant-a/md-1 does not cover it"),
        (
            ask("fs.read:/a//b"),
            "deny malformed_request: the request is malformed: its resource has two slashes in a row",
        ),
        (
            read.costing(51),
            "deny over_per_call: mandate tenant-a/md-1 allows at most 50 usd for one call",
        ),
        (
            read.costing(41),
            "deny over_budget: the call costs more than is left of mandate tenant-a/md-1, which has spent 60 of 100 usd",
        ),
        (
            read.in_run(Some("Nightly")),
            "deny malformed_run: the run's id is not a name; use 1 to 64 of a-z, 0-9, ., _ and -",
        ),
    ] {
        assert_eq!(answer(&story.realm, question), expected);
    }
}

#[test]
fn a_revocation_names_its_block_and_whether_that_is_final() {
    let mut story = with_clerk();
    let settled = story.realm.clone();
    story.send(&[TENANT], revoke("md-1")).unwrap();
    let (narrowings, question) =
        (settled.narrowings(story.entries.last()), Question::new(CLERK, "fs.read:/a", story.time));
    assert_eq!(
        answer(&settled.narrowed(&narrowings), question),
        "deny provisional_revocation: mandate tenant-a/md-1 is revoked in block 3, which is not final yet"
    );
    assert_eq!(
        answer(&story.realm.narrowed(&narrowings), question),
        "deny mandate_revoked: mandate tenant-a/md-1 was revoked in block 3"
    );
}

#[test]
fn a_request_is_stopped_only_with_every_part_that_allows_it_and_provisionally_if_any_stop_is() {
    for (first, second) in [("grant:base", "grant:more"), ("grant:more", "grant:base")] {
        let mut story = with_clerk();
        story.enact(part("more", &["fs.read"]));
        let id = story.enact(break_glass(first));
        assert_eq!(story.reason(CLERK, "fs.read:/a"), "granted");
        let ahead =
            story.realm.narrowed([&Narrowing::stop(second.parse().unwrap(), id, story.time)]);
        assert_eq!(
            answer(&ahead, Question::new(CLERK, "fs.read:/a", story.time)),
            format!(
                "deny provisional_stop: {second} is stopped by break-glass {id:.8}, which is not final yet"
            )
        );
        story.enact(break_glass(second));
        assert_eq!(story.reason(CLERK, "fs.read:/a"), "stopped");
    }
}

#[test]
fn a_tail_narrows_once_and_only_by_what_is_new_in_it() {
    let mut story = with_clerk();
    story.send(&[TENANT], revoke("md-1")).unwrap();
    story.enact(break_glass("run:old"));
    let (settled, length) = (story.realm.clone(), story.entries.len());
    story.enact(break_glass("run:old"));
    story.apply(anchor(&story.realm, LOG, 1, &[("tenant-a/md-1", 1)])).unwrap();
    let first = story.enact(break_glass("run:new"));
    story.enact(break_glass("run:new"));
    story.enact(json!({"type": "resume", "target": "run:new"}));

    let narrowings = settled.narrowings(&story.entries[length..]);
    let [Narrowing::Stop(stop)] = narrowings.as_slice() else { panic!("{narrowings:?}") };
    assert_eq!((stop.target.name(), stop.proposal, stop.provisional), ("new", first, true));
}
