//! What an agent can have a host send to the chain.

use qkernel_charter::Stage;
use qkernel_gateway::{Error, Submission, SubmissionError};
use qkernel_hive::Role;
use qkernel_scenario::{HOST, STRANGER, TENANT, account_key};
use serde_json::{Value, json};

use crate::rig::*;

fn patch(seconds: Value) -> Submission {
    let set = json!({"call_timeout_seconds": seconds});
    serde_json::from_value(json!({"type": "rule_patch", "set": set, "reason": "slow"})).unwrap()
}

fn refusal<T: std::fmt::Debug>(result: Result<T, Error>) -> SubmissionError {
    let Err(Error::Submission(error)) = result else { panic!("{result:?}") };
    error
}

#[test]
fn a_rule_patch_is_checked_recorded_and_staged_under_the_hosts_account_at_a_limited_rate() {
    let rig = Rig::new();
    let gateway = rig.start();
    let submit = |seconds| gateway.agent(CLERK).submit(patch(seconds)).wait();
    for unfit in [json!(0), json!(1.5), json!({"type": "revoke"})] {
        assert!(matches!(refusal(submit(unfit)), SubmissionError::Rejected(_)));
    }
    let submitted = submit(json!(600)).unwrap();
    gateway.reached(submitted.block).wait().unwrap();
    assert!(matches!(gateway.realm().proposal(submitted.entry).unwrap().stage, Stage::Staged));
    let mut recorded = Vec::new();
    visit(&log_of(&gateway, TENANT).1, |record, agent, text| {
        let is_refused =
            record.event == qkernel_record::Event::Marker { label: "submission_refused" };
        recorded.push((agent, is_refused, qkernel_charter::EntryId::of(&text) == submitted.entry));
    });
    let line = |is_refused: bool| (CLERK.to_owned(), is_refused, !is_refused);
    assert_eq!(recorded, [true, true, true, false].map(line));

    (601..606).for_each(|seconds| drop(submit(json!(seconds)).unwrap()));
    let seventh = refusal(submit(json!(606)));
    assert!(matches!(seventh, SubmissionError::TooMany { seconds: 3001.., .. }));
    rig.chain.wait(3600);
    rig.stop("agent:tenant-a/clerk");
    rig.catch_up(&gateway);
    assert_eq!(refusal(submit(json!(606))), SubmissionError::NoStanding);
    rig.resume("agent:tenant-a/clerk");
    rig.catch_up(&gateway);
    submit(json!(606)).unwrap();
}

#[test]
fn an_agent_chooses_neither_another_type_nor_who_signs() {
    let mut text = json!(patch(json!(600)));
    text["host"] = json!("spare-host");
    for text in [text, break_glass("realm")] {
        assert!(serde_json::from_value::<Submission>(text).is_err());
    }
}

#[test]
fn a_dispute_is_sent_only_by_a_host_that_has_a_disputant() {
    let rig = Rig::new();
    rig.enact(json!({"type": "principal", "account": STRANGER, "kind": "tenant", "ceiling": []}));
    let dispute = Submission::Dispute {
        log: format!("{HOST}/tenant-a.2037-01").parse().unwrap(),
        claim: qkernel_charter::Hash::of(b"the claim"),
        reason: "a call is missing".into(),
    };
    let gateway = rig.start();
    let unsigned = gateway.agent(CLERK).submit(dispute.clone()).wait();
    assert_eq!(refusal(unsigned), SubmissionError::NoDisputant);
    drop(gateway);

    let mut options = rig.options();
    options.disputant = Some((STRANGER.parse().unwrap(), account_key(STRANGER, Role::Active)));
    let gateway = rig.start_with(options);
    let submitted = gateway.agent(CLERK).submit(dispute).wait().unwrap();
    gateway.reached(submitted.block).wait().unwrap();
    assert!(gateway.realm().review(submitted.entry).is_some());
}
