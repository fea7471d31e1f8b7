//! Rules, and the patches that move their values.

use qkernel_charter::{Realm, Time};
use qkernel_scenario::*;
use serde_json::{Value, json};

use crate::shorthand::*;

fn patch(rule: &str, value: Value) -> Value {
    json!({"type": "rule_patch", "set": {rule: value}})
}

fn limits(realm: &Realm) -> [u64; 4] {
    let limits = realm.limits();
    [
        limits.max_staleness_seconds,
        limits.anchor_interval_seconds,
        limits.call_timeout_seconds,
        limits.escalation_timeout_seconds,
    ]
}

#[test]
fn a_built_in_rule_takes_both_ends_of_its_range_and_nothing_beyond() {
    let mut story = Story::founded();
    assert_eq!(limits(&story.realm), [120, 60, 300, 900]);
    assert_eq!(limits(&Story::unfounded(Time::from_unix(0)).realm), [120, 60, 300, 900]);
    assert_eq!(story.realm.rules().count(), 4);
    for (rule, least, most) in [
        ("max_staleness_seconds", 3, 86_400),
        ("anchor_interval_seconds", 3, 86_400),
        ("call_timeout_seconds", 1, 86_400),
        ("escalation_timeout_seconds", 1, 604_800),
    ] {
        for value in [least, most] {
            story.propose(&[OPS], patch(rule, json!(value))).unwrap();
        }
        for value in [least - 1, most + 1] {
            let expected = format!(
                "value_does_not_fit: {value} does not fit the rule {rule}; use a number from {least} to {most}"
            );
            assert_rejected(story.propose(&[OPS], patch(rule, json!(value))), &expected);
        }
    }
    story.enact(
        json!({"type": "rule", "name": "anchor_interval_seconds", "value": 1, "range": [1, 2]}),
    );
    assert_eq!(limits(&story.realm), [120, 1, 300, 900]);
}

#[test]
fn a_patch_must_name_a_rule_and_fit_its_domain() {
    let mut story = Story::founded();
    story
        .enact(json!({"type": "rule", "name": "tone", "value": "dry", "choices": ["dry", "warm"]}));
    story.enact(json!({"type": "rule", "name": "prompt", "value": ZEROS, "digest": true}));
    story.propose(&[OPS], patch("tone", json!("warm"))).unwrap();
    story.propose(&[OPS], patch("prompt", json!("f".repeat(64)))).unwrap();
    assert_rejected(
        story.propose(&[OPS], patch("pace", json!(1))),
        "unknown_rule: there is no rule pace",
    );
    for (rule, value, words) in [
        ("tone", json!("loud"), "loud does not fit the rule tone; use one of [dry, warm]"),
        ("tone", json!(1), "1 does not fit the rule tone"),
        ("prompt", json!("abc"), "abc does not fit the rule prompt; use a hash of 64"),
        ("call_timeout_seconds", json!("dry"), "dry does not fit"),
    ] {
        let expected = format!("value_does_not_fit: {words}");
        assert_rejected(story.propose(&[OPS], patch(rule, value)), &expected);
    }
}

#[test]
fn attestations_are_due_hourly_unless_a_rule_gives_a_number_of_3_or_more() {
    let mut story = Story::founded();
    assert_eq!(story.realm.attestation_interval_seconds(), 3600);
    for (value, interval) in [(2, 3), (4, 4)] {
        let name = "attestation_interval_seconds";
        story.enact(json!({"type": "rule", "name": name, "value": value, "range": [0, 9]}));
        assert_eq!(story.realm.attestation_interval_seconds(), interval);
    }
}

#[test]
fn only_a_running_host_relays_a_patch_and_only_for_a_live_agent() {
    let mut story = with_clerk();
    let from = |agent| {
        with(patch("call_timeout_seconds", json!(30)), json!({"host": HOST, "agent": agent}))
    };
    let id = story.propose(&[HOST, EXEC], from(CLERK)).unwrap();
    let staged = story.realm.proposal(id).unwrap();
    assert_eq!((staged.stage.name(), staged.approvals.len()), ("staged", 0));
    assert_eq!(texts(&staged.proposers), [HOST]);

    assert_rejected(story.propose(&[SECOND_HOST], from(CLERK)), "missing_host_signature");
    assert_rejected(story.propose(&[HOST], from("tenant-a/other")), "no_live_mandate");
    story.apply(anchor(&story.realm, LOG, 1, &[("tenant-a/md-1", 100)])).unwrap();
    assert_rejected(story.propose(&[HOST], from(CLERK)), "no_live_mandate: tenant-a/clerk has no");
    story.enact(break_glass("host:acme-host"));
    assert_rejected(
        story.propose(&[HOST], from(CLERK)),
        "signer_stopped: host:acme-host is stopped",
    );
}

#[test]
fn a_seat_or_a_running_host_brings_one_verdict_and_commits_the_patch() {
    let mut story = Story::founded();
    story.enact(break_glass("host:spare-host"));
    let id = story.propose(&[OPS], patch("call_timeout_seconds", json!(30))).unwrap();
    let verdict = patch_verdict(&story.realm, id, true);
    for signer in [TENANT, SECOND_HOST] {
        assert_rejected(story.send(&[signer], verdict.clone()), "no_host_signed");
    }
    let unknown = with(verdict.clone(), json!({"enclave": "other"}));
    assert_rejected(story.send(&[OPS], unknown), "unknown_enclave");
    let reversed = with(verdict.clone(), json!({"pass": false}));
    assert_rejected(story.send(&[OPS], reversed), "not_vouched");
    story.send(&[OPS], verdict.clone()).unwrap();
    assert!(story.realm.proposal(id).unwrap().verdict.as_ref().unwrap().0.pass);
    assert_rejected(story.send(&[OPS], verdict), "wrong_stage");

    story.send(&SEATS, about("approve", id)).unwrap();
    story.wait(TIMELOCK);
    assert_rejected(story.send(&[SECOND_HOST], about("commit", id)), "no_seat_signed");
    story.send(&[OPS], about("commit", id)).unwrap();
    assert_eq!(
        json!(story.realm.rule("call_timeout_seconds")),
        json!({"name": "call_timeout_seconds", "value": 30, "domain": {"range": [1, 86_400]}})
    );
}
