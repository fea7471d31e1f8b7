//! What deciding each record again finds.

use qkernel_charter::MAX_ENTRY_BYTES;
use qkernel_record::{Answer, Call, Completion, Event, Log, Options, Parts, StopSource, Verdict};
use qkernel_scenario::{EXEC, HOST, OPS, TENANT, mandate};
use serde_json::json;

use super::rig::CLERK;
use super::scribe::{Scribe, allowed, anchor, dated};

fn read(host: &Scribe) {
    host.permit(allowed("fs.read", 0), "/data/q1.csv");
}

fn stop(host: &mut Scribe) {
    let stop = json!({"type": "break_glass", "target": format!("agent:{CLERK}")});
    host.story.propose(&[EXEC, OPS], stop).unwrap();
}

#[test]
fn a_permit_on_state_older_than_the_rule_allows_is_a_fault() {
    let mut host = Scribe::new();
    host.story.wait(120);
    read(&host);
    host.story.wait(3);
    read(&host);
    host.anchor();
    assert_eq!(host.audit("", 1), ["stale_state 2"]);
}

#[test]
fn a_state_that_the_chain_never_had_is_a_fault() {
    let mut host = Scribe::new();
    host.state.digest = [7; 32];
    read(&host);
    host.anchor();
    assert_eq!(host.audit("", 1), ["false_state 0", "false_state 1"]);
}

#[test]
fn a_permit_after_a_stop_is_a_fault_once_the_host_knew_and_a_notice_before() {
    let mut host = Scribe::new();
    stop(&mut host);
    host.story.wait(30);
    read(&host);
    host.catch_up();
    read(&host);
    host.anchor();
    assert_eq!(host.audit("", 1), ["stop_not_seen 0", "after_stop 2"]);
}

#[test]
fn a_permit_under_a_provisional_stop_in_the_hosts_own_log_is_a_fault() {
    let mut host = Scribe::new();
    read(&host);
    host.turn_to("acme-host.2031-01");
    let start = Event::StopStart { target: "realm", entry: None, source: StopSource::Direct };
    host.write(start, None);
    host.story.wait(60);
    host.write(Event::HostStop, None);
    let (time, state) = (host.story.time, host.state);
    host.turn_to("tenant-a.2031-01");
    (host.story.time, host.state) = (qkernel_charter::Time::from_unix(time.unix() - 20), state);
    read(&host);
    host.story.time = time.plus(3);
    host.anchor();
    assert_eq!(host.audit("", 1), ["after_stop 2"]);
}

#[test]
fn an_intent_with_no_outcome_is_a_fault_once_its_time_is_up() {
    let mut host = Scribe::new();
    host.write(Event::Intent(allowed("pay.send", 0)), None);
    host.anchor();
    assert_eq!(host.audit("", 0), ["open_intent 0"]);
    host.story.wait(400);
    host.catch_up();
    host.write(Event::Marker { label: "later" }, None);
    host.anchor();
    assert_eq!(host.audit("", 1), ["no_outcome 0"]);
}

#[test]
fn late_anchors_observe_mode_and_the_unanchored_tail_are_notices() {
    let mut host = Scribe::new();
    host.observes = true;
    read(&host);
    host.observes = false;
    read(&host);
    host.story.wait(600);
    host.anchor();
    read(&host);
    assert_eq!(host.audit("", 0), ["late_anchor 0-3", "observe_mode 0-1", "unanchored_tail 4-5"]);
}

#[test]
fn a_hosts_own_extra_denial_is_no_fault() {
    let mut host = Scribe::new();
    let call = Call { verdict: Verdict::Deny, cause: Some("house_rule"), ..allowed("fs.read", 0) };
    host.write(Event::Refusal(call), Some("/data/q1.csv"));
    host.anchor();
    let report = host.qk("record logs --json").exits(0).json();
    assert_eq!(report["logs"][0]["counts"]["refusals_of_the_hosts_own"], 1);
    assert_eq!(report["logs"][0]["findings"], json!([]));
}

#[test]
fn overspending_a_free_ride_and_spending_left_out_of_an_anchor_are_faults() {
    let mut host = Scribe::new();
    host.permit(allowed("pay.send", 60), "vendors/1");
    host.permit(allowed("pay.send", 41), "vendors/2");
    host.permit(Call { mandate: None, ..allowed("pay.send", 5) }, "vendors/3");
    host.anchor_reporting(&[].into());
    assert_eq!(
        host.audit("", 1),
        ["over_budget 2", "wrong_mandate 4", "spending_under_reported 5"]
    );
}

#[test]
fn an_anchor_that_is_padded_to_look_full_excuses_no_spending() {
    for names_an_idle_mandate in [false, true] {
        let mut host = Scribe::new();
        host.permit(allowed("pay.send", 60), "vendors/1");
        let totals = names_an_idle_mandate.then(|| ("tenant-a/md-2".to_owned(), 0));
        host.story.commission("tenant-a/idle", "md-2", &[]);
        let log = format!("{HOST}/tenant-a.2031-01");
        let mut padded = anchor(&host.story.realm, &log, &host.log, &totals.into_iter().collect());
        let padding = " ".repeat(MAX_ENTRY_BYTES - padded.json.len());
        padded.json.insert_str(1, &padding);
        host.story.apply(padded).unwrap();
        assert_eq!(host.audit("", 1), ["spending_under_reported 1"]);
    }
}

#[test]
fn spending_that_a_stopped_host_cannot_report_is_a_notice() {
    let mut host = Scribe::new();
    host.permit(allowed("pay.send", 60), "vendors/1");
    let stop = json!({"type": "break_glass", "target": format!("host:{HOST}")});
    host.story.propose(&[EXEC, OPS], stop).unwrap();
    host.anchor_reporting(&[].into());
    assert_eq!(host.audit("", 0), ["spending_pending 1"]);
}

#[test]
fn an_approval_covers_one_call_once_and_only_from_an_approver() {
    let mut host = Scribe::new();
    let mut terms = mandate(CLERK, "md-2", &["pay.send"]);
    terms["escalate"] = json!(["pay.send"]);
    host.story.send(&[TENANT], terms).unwrap();
    host.catch_up();
    let call = Call { mandate: Some("tenant-a/md-2"), ..allowed("pay.send", 1) };
    let approved_by = |approver| {
        let escalation = host.write(Event::Escalation(call), Some("vendors/1"));
        let (approver, answer) = (Some(approver), Answer::Approved);
        Call {
            approval: Some(host.write(Event::Approval { escalation, approver, answer }, None)),
            ..call
        }
    };
    let approved = approved_by(TENANT);
    host.permit(approved, "vendors/1");
    host.permit(approved, "vendors/1");
    host.permit(approved_by(TENANT), "vendors/2");
    approved_by("stranger");
    host.anchor();
    assert_eq!(host.audit("", 1), ["unapproved 4", "unapproved 8", "unapproved 11"]);
}

#[test]
fn a_call_that_succeeds_after_a_stop_is_a_notice() {
    let mut host = Scribe::new();
    let intent = host.write(Event::Intent(allowed("pay.send", 0)), None);
    stop(&mut host);
    host.story.wait(30);
    host.catch_up();
    host.write(Event::Outcome { intent, result: Completion::Succeeded, cost: 0 }, None);
    host.anchor();
    assert_eq!(host.audit("", 0), ["finished_after_stop 1"]);
}

#[test]
fn exit_codes_tell_clean_faults_could_not_check_and_no_answer_apart() {
    let mut host = Scribe::new();
    read(&host);
    assert_eq!(host.audit("", 3), ["never_anchored 0-1"]);
    host.anchor();
    assert_eq!(host.audit("", 0), [""; 0]);
    host.permit(allowed("fs.read", 0), "/data/.env");
    host.anchor();
    assert_eq!(host.audit("", 1), ["outside_grant 2"]);
    host.home.write("empty/readme", "");
    host.qk("record empty").fails_saying(&["holds no log"]);
}

#[test]
fn sealed_parts_that_are_gone_with_no_order_are_a_fault() {
    let mut host = Scribe::new();
    read(&host);
    host.turn_to("tenant-a.2031-02");
    std::fs::remove_dir_all(host.home.path("logs/acme-host/tenant-a.2031-02")).unwrap();
    qkernel_record::erase(host.home.path("logs/acme-host/tenant-a.2031-01")).unwrap();
    assert_eq!(host.audit("", 1), ["erased_without_order 0"]);
}

#[test]
fn a_permit_dated_after_its_anchor_is_a_fault_and_a_refusal_only_a_notice() {
    let audit_of = |event: Event<'_>, code| {
        let mut host = Scribe::new();
        let tomorrow = dated(host.story.time.plus(86_400), host.state, event);
        host.log.append(&tomorrow, Parts::NONE).unwrap();
        read(&host);
        host.anchor();
        host.audit("", code)
    };
    let refusal = Event::Refusal(Call::new(CLERK, "fs.read", Verdict::Deny));
    assert_eq!(audit_of(refusal, 0), ["clock_ahead 0"]);
    assert!(audit_of(Event::Intent(allowed("pay.send", 0)), 1).contains(&"postdated 0".into()));
}

#[test]
fn a_clock_that_seems_ahead_hides_no_late_anchor_and_no_missing_outcome() {
    let refuse_tomorrow = |host: &Scribe| {
        let refusal = Event::Refusal(Call::new(CLERK, "fs.read", Verdict::Deny));
        let tomorrow = dated(host.story.time.plus(86_400), host.state, refusal);
        host.log.append(&tomorrow, Parts::NONE).unwrap();
    };
    let mut host = Scribe::new();
    let first_state = host.state;
    refuse_tomorrow(&host);
    host.write(Event::Intent(allowed("pay.send", 0)), None);
    host.story.wait(7200);
    host.anchor();
    assert_eq!(host.audit("", 0), ["late_anchor 0-1", "clock_ahead 0", "open_intent 1"]);

    // Only the anchor that lacks this record shows that it came after the call's time was up.
    host.state = first_state;
    refuse_tomorrow(&host);
    host.anchor();
    assert!(host.audit("", 1).contains(&"no_outcome 1".into()));
}

#[test]
fn an_empty_log_under_a_made_up_name_stands_in_for_no_anchored_one() {
    let mut host = Scribe::new();
    read(&host);
    host.anchor();
    drop(Log::open(host.home.path("decoy"), "nobody/nothing", Options::default()).unwrap());
    let report = host.qk("record decoy --json").exits(3).json();
    assert_eq!(report["logs_not_given"], json!(["acme-host/tenant-a.2031-01"]));
}
