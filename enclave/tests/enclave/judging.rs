//! Verdicts on staged patches.

use qkernel_airlock::{Reply, Report, Request};
use qkernel_charter::{EntryId, Hash};
use qkernel_relay::admission::recall_harness;
use qkernel_scenario::OPS;
use serde_json::{Value, json};

use crate::rig::*;

fn with_harness(harness: Vec<u8>) -> (Rig, Vec<u8>) {
    let mut rig = Rig::new(&[]);
    rig.story.enact(json!({"type": "rule", "name": "admission_harness", "value": Hash::of(&harness), "digest": true}));
    rig.story
        .enact(json!({"type": "rule", "name": "memory_decay", "value": 100, "range": [0, 10000]}));
    rig.story
        .enact(json!({"type": "rule", "name": "recall_floor", "value": 350, "range": [0, 1000]}));
    (rig, harness)
}

fn stage(rig: &mut Rig, set: Value) -> EntryId {
    let proposal = rig.story.propose(&[OPS], json!({"type": "rule_patch", "set": set})).unwrap();
    rig.sync();
    proposal
}

fn judge(rig: &mut Rig, harness: &[u8], set: Value) -> (String, Report) {
    let proposal = stage(rig, set);
    let reply = rig.work(Request::Judge { proposal, harness: harness.into() });
    let Reply::Verdict { entry, report } = reply else { panic!("{reply:?}") };
    assert!(entry.contains(&Hash::of(report.as_bytes()).to_string()));
    (entry, serde_json::from_str(&report).unwrap())
}

/// The scores are also those of the harness's method written apart from it, in Python.
#[test]
fn a_patch_passes_unless_recall_falls_below_the_present_floor() {
    let (mut rig, harness) = with_harness(recall_harness().unwrap());
    for (set, pass, why) in [
        (json!({"memory_decay": 200}), true, "the score rises from 466 to 485"),
        (
            json!({"memory_decay": 50}),
            true,
            "the score falls from 466 to 397, but not below the floor of 350",
        ),
        (
            json!({"memory_decay": 0, "recall_floor": 0}),
            false,
            "the score falls from 466 to 134, below the floor of 350",
        ),
        (
            json!({"admission_harness": Hash::of(b"kind")}),
            false,
            "a patch may not choose its judge",
        ),
    ] {
        let (entry, report) = judge(&mut rig, &harness, set);
        assert!(report.pass == pass && report.why.starts_with(why), "{report:?}");
        rig.post(&entry).unwrap();
        let stage = rig.story.realm.proposal(report.proposal).unwrap().stage.name();
        assert_eq!(stage, if pass { "open" } else { "failed" });
    }
}

#[test]
fn a_gateway_can_choose_neither_the_harness_nor_the_verdict() {
    let (mut rig, harness) = with_harness(recall_harness().unwrap());
    let proposal = stage(&mut rig, json!({"memory_decay": 1}));
    let other = guest("");
    assert_refused(
        rig.ask(Request::Judge { proposal, harness: other }),
        "not the one that the realm pins",
    );
    let unknown = Request::Judge { proposal: EntryId::of("none"), harness: harness.clone() };
    assert_refused(rig.ask(unknown), "knows no staged patch");

    let (failed, _) = judge(&mut rig, &harness, json!({"memory_decay": 0}));
    let forged = failed.replace(r#""pass":false"#, r#""pass":true"#);
    assert!(rig.post(&forged).unwrap_err().contains("made for another statement"));
    let (passed, report) = judge(&mut rig, &harness, json!({"memory_decay": 200}));
    let replayed = passed.replace(&report.proposal.to_string(), &proposal.to_string());
    assert!(rig.post(&replayed).unwrap_err().contains("made for another statement"));
}

#[test]
fn a_harness_that_makes_a_call_fails_the_patch() {
    let call = "(drop (call $dispatch (i32.const 0) (i32.const 10) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)))";
    let (mut rig, harness) = with_harness(guest(call));
    let (_, report) = judge(&mut rig, &harness, json!({"memory_decay": 200}));
    assert!(!report.pass && report.why.contains("a harness has no grant"), "{report:?}");
}
