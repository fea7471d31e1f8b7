//! A host that lies, starting from logs that the real gateway wrote and anchored.

use std::fs;

use qkernel_charter::{Realm, Time};
use qkernel_gateway::{Answer, Call, Completion, Exchange, Outcome};
use qkernel_hive::Role;
use qkernel_record::{self as record, Event, Log, Parts, StateRef};
use qkernel_scenario::{AUDITOR, EXEC, HOST, OPS, TENANT, account_key, host_key, mandate};
use serde_json::json;

use super::frames::{self, Frame};
use super::rig::*;
use super::scribe::{allowed, anchor, dated};

/// Three reads in records 0 to 5 and an anchor, then two payments in records 6 to 9 and another.
fn worked() -> (Rig, Realm) {
    let rig = Rig::new();
    let gateway = rig.start();
    for file in ["q1", "q2", "q3"] {
        act(&gateway, CLERK, Call::new(format!("fs.read:/data/{file}.csv")));
    }
    gateway.anchor().wait().unwrap();
    [10, 20].into_iter().for_each(|cost| act(&gateway, CLERK, payment(cost)));
    gateway.anchor().wait().unwrap();
    let realm = Realm::clone(&gateway.realm());
    gateway.shutdown().wait().unwrap();
    (rig, realm)
}

/// The audit of a copy of the clerk's log with this change in it, which must find a fault.
#[track_caller]
fn audit_changed(rig: &Rig, name: &str, change: impl FnOnce(&mut Vec<Frame>)) -> Vec<String> {
    copy_folder(&rig.dir(LOG), &rig.home.path(name));
    frames::rewrite(&rig.home.path(name), change);
    rig.audit(name, 1)
}

/// Adds a permit and its outcome to the clerk's log, behind the gateway's back.
pub(super) fn slip_in(rig: &Rig, time: Time, call: record::Call<'_>, resource: &str) -> Log {
    let replay = rig.home.qk("audit replay --json").exits(0).json();
    let digest: qkernel_charter::Hash = replay["digest"].as_str().unwrap().parse().unwrap();
    let state = StateRef { block: replay["block"].as_u64().unwrap(), digest: digest.0 };
    let log = Log::open(rig.dir(LOG), LOG, record::Options::default()).unwrap();
    let parts = Parts { resource: Some(resource.as_bytes()), detail: None };
    let intent = log.append(&dated(time, state, Event::Intent(call)), parts).unwrap();
    let outcome = Event::Outcome { intent, result: Completion::Succeeded, cost: call.cost };
    log.append(&dated(rig.chain.time(), state, outcome), Parts::NONE).unwrap();
    log
}

/// Has the real gateway anchor what is in its folder.
pub(super) fn let_the_host_anchor(rig: &Rig, log: Log) {
    log.close().unwrap();
    fs::remove_file(rig.dir(LOG).join("settled.json")).unwrap();
    rig.start().shutdown().wait().unwrap();
}

#[test]
fn an_edited_a_dropped_and_a_moved_record_a_cut_tail_and_a_swapped_part_are_each_named() {
    let (rig, _) = worked();
    frames::rewrite(&rig.dir(LOG), |_| {});
    assert_eq!(rig.audit("host", 0), [""; 0]);

    let edit = |log: &mut Vec<Frame>| log[6].replace("pay.send", "pay.view");
    assert!(audit_changed(&rig, "edited", edit).contains(&"edited 6".into()));
    assert!(
        audit_changed(&rig, "dropped", |log| drop(log.remove(2))).contains(&"dropped 2".into())
    );
    assert!(audit_changed(&rig, "moved", |log| log.swap(2, 4)).contains(&"reordered 2".into()));
    assert_eq!(audit_changed(&rig, "cut", |log| log.truncate(8)), ["cut_tail 8-9"]);
    let swap = |log: &mut Vec<Frame>| log[4].resource = log[0].resource.clone();
    assert_eq!(audit_changed(&rig, "swapped", swap), ["sealed_part_mismatch 4"]);

    // Without the host's leaf hashes, the anchors still place the edit.
    fs::remove_file(rig.home.path("edited/tree")).unwrap();
    assert!(rig.audit("edited", 1).contains(&"rewritten 6-9".into()));
}

#[test]
fn a_backdated_record_is_named_though_it_is_anchored() {
    let (rig, _) = worked();
    let yesterday = Time::from_unix(rig.chain.time().unix() - 86_400);
    let_the_host_anchor(&rig, slip_in(&rig, yesterday, allowed("fs.read", 0), "/data/q4.csv"));
    assert_eq!(rig.audit("host", 1), ["backdated 10", "late_anchor 10-11"]);
}

#[test]
fn a_permit_outside_the_grant_is_named_and_the_skeleton_alone_says_what_it_could_not_see() {
    let (rig, _) = worked();
    let_the_host_anchor(
        &rig,
        slip_in(&rig, rig.chain.time(), allowed("fs.read", 0), "/etc/shadow"),
    );
    assert_eq!(rig.audit("host", 1), ["outside_grant 10"]);
    let skeleton = rig.home.qk("audit record host --skeleton-only").exits(0).stdout;
    assert!(skeleton.contains("all but the resource was checked for 6 permits"), "{skeleton}");

    let_the_host_anchor(&rig, slip_in(&rig, rig.chain.time(), allowed("fs.write", 0), "/data/q1"));
    assert_eq!(rig.audit("host --skeleton-only", 1), ["outside_grant 12"]);
}

#[test]
fn spending_that_an_anchor_understates_is_named() {
    let (rig, realm) = worked();
    let log = slip_in(&rig, rig.chain.time(), allowed("pay.send", 50), "vendors/9");
    rig.send_draft(anchor(&realm, LOG, &log, &[(MANDATE.to_owned(), 35)].into()));
    assert_eq!(rig.audit("host", 1), ["spending_under_reported 11"]);
    let text = rig.home.qk("audit record host").stdout;
    assert!(text.contains("reports 35 spent under tenant-a/md-1, where the log has 80"), "{text}");
}

#[test]
fn a_second_history_is_named_from_the_other_auditors_copy_or_checkpoint() {
    let (rig, _) = worked();
    let (origin, now) = (format!("qkernel/acme-council/{LOG}"), rig.chain.time());
    copy_folder(&rig.dir(LOG), &rig.home.path("before"));
    let shown = slip_in(&rig, now, allowed("fs.read", 0), "/data/harmless.csv");
    rig.home.write("theirs.note", shown.checkpoint(&origin, &host_key(HOST)).unwrap().as_bytes());
    drop(shown);
    fs::rename(rig.dir(LOG), rig.home.path("theirs")).unwrap();
    fs::rename(rig.home.path("before"), rig.dir(LOG)).unwrap();
    drop(slip_in(&rig, now, allowed("fs.read", 0), "/data/payroll.csv"));

    // Each auditor alone sees only a tail that is not anchored yet.
    let theirs = "theirs --scope tenant-a --checkpoint theirs.note";
    assert_eq!(rig.audit(theirs, 0), ["unanchored_tail 10-11"]);
    assert_eq!(rig.audit("host", 0), ["unanchored_tail 10-11"]);
    assert!(rig.audit("host theirs", 1).contains(&"second_history 10".into()));
    assert!(rig.audit("host --checkpoint theirs.note", 1).contains(&"second_history 0-11".into()));
}

#[test]
fn an_honest_log_with_crashes_restarts_stops_and_approvals_in_it_raises_nothing() {
    let rig = Rig::new();
    let image = rig.home.path("image");
    for cost in [3, 4] {
        let mut options = rig.options();
        options.posting_key = None;
        let gateway = rig.start_with(options);
        act(&gateway, CLERK, Call::new("fs.read:/data/q1.csv"));
        let cut_off = gateway.agent(CLERK).begin(&payment(cost)).unwrap();
        // The folder as it is now is what a kill would leave.
        copy_folder(&rig.home.path("host"), &image);
        drop((cut_off, gateway));
        fs::remove_dir_all(rig.home.path("host")).unwrap();
        fs::rename(&image, rig.home.path("host")).unwrap();
    }

    let gateway = rig.start();
    let clerk = gateway.agent(CLERK);
    clerk.begin(&Call::new("fs.read:/data/.env")).unwrap_err();
    clerk.begin(&Call::new("not a request")).unwrap_err();
    gateway.agent("nobody/else").begin(&payment(1)).unwrap_err();
    clerk.record_exchange(&Exchange::new("a-model", b"hello")).unwrap();
    let cheaper = Outcome::from(Completion::Failed).costing(5);
    clerk.begin(&payment(20)).unwrap().finish(cheaper).unwrap();

    let large = payment(30).needing_approval();
    clerk.begin(&large).unwrap_err();
    let answer = Answer::new(&gateway.escalations()[0].call, TENANT.parse().unwrap(), true);
    gateway.answer(answer.signed_by(&account_key(TENANT, Role::Active))).wait().unwrap();
    act(&gateway, CLERK, large);

    for (kind, seats) in [("break_glass", &[EXEC, OPS][..]), ("resume", &[EXEC, OPS, AUDITOR])] {
        let entry = rig.send(seats, json!({"type": kind, "target": "realm", "reason": "a drill"}));
        gateway.reached(entry.block).wait().unwrap();
        assert_eq!(clerk.begin(&payment(1)).is_ok(), kind == "resume");
    }
    gateway.shutdown().wait().unwrap();

    let report = rig.home.qk("audit record host --json").exits(0).json();
    assert_eq!(super::findings(&report), [""; 0]);
    let log = report["logs"].as_array().unwrap().iter().find(|it| it["log"] == LOG).unwrap();
    assert_eq!(log["verified"], log["records"]);
    assert_eq!(
        log["counts"],
        json!({"permits": 7, "permits_with_unread_resource": 0, "refusals": 3, "escalations": 1,
               "refusals_of_the_hosts_own": 0, "unknown_outcomes": 2, "exchanges": 1})
    );
}

#[test]
fn an_honest_log_whose_spending_outgrows_one_anchor_raises_nothing() {
    let (rig, count) = (Rig::new(), 110);
    let agents: Vec<String> = (0..count).map(|it| format!("{TENANT}/payer-{it}")).collect();
    for (number, agent) in agents.iter().enumerate() {
        rig.send(&[TENANT], mandate(agent, &format!("{number:m>64}"), &["pay.send"]));
    }
    let gateway = rig.start();
    agents.iter().for_each(|agent| act(&gateway, agent, payment(10)));
    gateway.shutdown().wait().unwrap();

    rig.home.qk("audit replay --export h.jsonl").exits(0);
    let history = super::json_lines(&fs::read_to_string(rig.home.path("h.jsonl")).unwrap());
    let totals_in = |entry: &serde_json::Value| {
        let body: serde_json::Value = entry["json"].as_str()?.parse().ok()?;
        Some((entry["block"].as_u64()?, body["spent"].as_object()?.len()))
    };
    let anchors: Vec<_> = history.iter().filter_map(totals_in).collect();
    let [(block, first), (_, rest)] = anchors[..] else { panic!("{anchors:?}") };
    assert_eq!(first + rest, count);
    assert_eq!(rig.audit("host", 0), [""; 0]);

    // Between the two anchors, the totals that did not fit are pending, and no fault.
    let between = rig.home.qk(&format!("audit record host --to-block {block} --json")).json();
    let log = between["logs"].as_array().unwrap().iter().find(|it| it["log"] == LOG).unwrap();
    assert_eq!(log["totals"]["spending_pending"], rest);
    assert_ne!(between["outcome"], "faults_found", "{between}");
}

#[test]
fn a_log_of_a_later_version_is_not_checked_and_no_fault() {
    let (rig, _) = worked();
    fs::write(rig.dir(LOG).join("0000000000000000.seg"), b"qkrecord\x02anything").unwrap();
    assert_eq!(rig.audit("host", 3), ["unknown_kind 0"]);
}
