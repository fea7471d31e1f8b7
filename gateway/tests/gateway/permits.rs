//! Record before effect.

use std::sync::Barrier;

use qkernel_gateway::{
    Call, Completion, Error, Exchange, Gateway, HostKey, Outcome, Trace, Verdict,
};
use qkernel_record::{Event, MAX_DETAIL_BYTES};
use qkernel_scenario::{HOST, STRANGER, TENANT, VISITOR, mandate};
use serde_json::json;

use crate::rig::*;

#[test]
fn the_intent_is_on_disk_before_the_permit_and_names_its_state_and_trace() {
    let rig = Rig::new();
    let gateway = rig.start();
    let trace = Trace { correlation: [1; 16], call: [2; 8], parent: Some([3; 8]) };
    let call = payment(30).in_run("run-1").traced(trace).with_detail(&b"invoice 7"[..]);
    let permit = gateway.agent(CLERK).begin(&call).unwrap();

    let (log, dir) = log_of(&gateway, TENANT);
    assert_eq!((log.as_str(), &permit.record().log), ("acme-host/tenant-a.2037-01", &log));
    let mut seen = 0;
    visit(&dir, |record, resource, detail| {
        let Event::Intent(call) = record.event else { panic!("{record:?}") };
        assert_eq!((call.agent, call.mandate), (CLERK, Some(CLERKS_MANDATE)));
        assert_eq!((call.run, call.trace, call.cost), (Some("run-1"), Some(trace), 30));
        assert_eq!((&*resource, &*detail), ("vendors/17", "invoice 7"));
        assert_eq!(record.state.unwrap().digest, gateway.realm().digest().0);
        seen += 1;
    });
    assert_eq!(seen, 1);

    permit.finish(Outcome::from(Completion::Succeeded).costing(12)).unwrap();
    until(|| story(&dir).last().unwrap() == "outcome Succeeded 12");
}

#[test]
fn a_refusal_is_recorded_and_names_the_condition_and_the_entry() {
    let rig = Rig::new();
    let gateway = rig.start();
    let clerk = gateway.agent(CLERK);
    let refuse = |request| clerk.begin(&Call::new(request)).unwrap_err();

    assert_eq!(refuse("net.get:example.org").code(), "outside_platform_grant");
    assert_eq!(refuse("mcp.call:git/log").code(), "outside_mandate");
    let denied = refuse("fs.read:/app/.env").to_string();
    assert_eq!(denied, "part base of the platform grant denies fs.*:**/.env");
    assert_eq!(refuse("fs.read:/a/../b").code(), "malformed_request");
    let stop = rig.stop("agent:tenant-a/clerk");
    rig.catch_up(&gateway);
    assert_eq!(refuse("fs.read:/a").why.decision.entry, Some(stop.id()));
    rig.resume("agent:tenant-a/clerk");
    rig.catch_up(&gateway);
    assert_eq!(reason(&gateway, "fs.read:/a"), "granted");

    let expected = [
        "refusal net.get:example.org outside_platform_grant",
        "refusal mcp.call:git/log outside_mandate",
        "refusal fs.read:/app/.env denied_by_filter",
        "refusal :fs.read:/a/../b malformed_request",
        "refusal fs.read:/a stopped",
    ];
    assert_eq!(story(&log_of(&gateway, TENANT).1), expected);
}

#[test]
fn over_long_input_is_refused_and_still_recorded() {
    let rig = Rig::new();
    let gateway = rig.start();
    let long = "é".repeat(20_000);
    let refusals = [
        gateway.agent(&long).begin(&Call::new("fs.read:/a")),
        gateway.agent(CLERK).begin(&Call::new(format!("fs.read:/{long}"))),
        gateway.agent(CLERK).begin(&Call::new("fs.read:/a").in_run(&long)),
        gateway.agent(CLERK).begin(&payment(1).with_detail(vec![0; MAX_DETAIL_BYTES + 1])),
    ];
    let refusals = refusals.map(Result::unwrap_err);
    assert!(refusals.iter().all(|refusal| refusal.record.is_some()));
    let expected = ["no_mandate", "malformed_request", "malformed_run", "detail_too_large"];
    assert_eq!(refusals.map(|refusal| refusal.code()), expected);
}

#[test]
fn a_dropped_permit_is_abandoned_and_charged_in_full() {
    let rig = Rig::new();
    let gateway = rig.start();
    drop(gateway.agent(CLERK).begin(&payment(60)).unwrap());
    assert_eq!(gateway.decide(CLERK, &payment(41)).code, "over_budget_here");
    let (_, dir) = log_of(&gateway, TENANT);
    until(|| story(&dir) == ["intent pay.send:vendors/17", "outcome Abandoned 60"]);
}

#[test]
fn fifty_callers_at_once_with_cost_30_get_exactly_three_permits_from_100() {
    let rig = Rig::new();
    let gateway = rig.start();
    let (clerk, line) = (gateway.agent(CLERK), Barrier::new(50));
    let permits: Vec<_> = std::thread::scope(|scope| {
        let call = || {
            line.wait();
            clerk.begin(&payment(30))
        };
        let callers: Vec<_> = (0..50).map(|_| scope.spawn(call)).collect();
        callers.into_iter().filter_map(|caller| caller.join().unwrap().ok()).collect()
    });
    assert_eq!(permits.len(), 3);
    assert_eq!(story(&log_of(&gateway, TENANT).1).len(), 50);
}

#[test]
fn what_a_call_does_not_use_is_free_again_and_a_wrong_unit_is_refused() {
    let rig = Rig::new();
    let gateway = rig.start();
    let clerk = gateway.agent(CLERK);
    let wrong = clerk.begin(&Call::new("pay.send:x").costing(1, "usd")).unwrap_err();
    assert_eq!(
        wrong.to_string(),
        "mandate tenant-a/md-1 counts in credits; state the cost in that unit"
    );

    let permit = clerk.begin(&payment(90)).unwrap();
    assert_eq!(clerk.decide(&payment(11)).verdict, Verdict::Deny);
    permit.finish(Outcome::from(Completion::Succeeded).costing(10)).unwrap();
    assert_eq!(clerk.decide(&payment(90)).verdict, Verdict::Allow);

    let overrun =
        clerk.begin(&payment(5)).unwrap().finish(Outcome::from(Completion::Failed).costing(20));
    assert!(matches!(overrun, Err(Error::OverReservation { cost: 20, reserved: 5, .. })));
    assert_eq!(clerk.decide(&payment(71)).verdict, Verdict::Deny);
}

#[test]
fn a_stop_a_revocation_expiry_and_the_deadline_each_signal_a_running_call() {
    let rig = Rig::new();
    let gateway = rig.start();
    let begin = |call: Call<'_>| gateway.agent(CLERK).begin(&call).unwrap();

    let (stopped, spared) = (begin(payment(0).in_run("bad")), begin(payment(0).in_run("good")));
    rig.stop("run:bad");
    assert!(stopped.signal().wait().decision.code.contains("stop"));
    assert!(spared.signal().cause().is_none());
    assert!(spared.deadline() > std::time::Instant::now());

    // In steps, so that the state is never stale.
    for _ in 0..5 {
        rig.chain.wait(62);
        rig.catch_up(&gateway);
    }
    assert_eq!(spared.signal().wait().decision.code, "deadline_passed");

    let revoked = begin(payment(0));
    rig.send(&[TENANT], json!({"type": "revoke", "principal": TENANT, "mandate_id": "md-1"}));
    assert!(revoked.signal().wait().decision.code.contains("revo"));

    let mut brief = mandate(CLERK, "md-2", &["pay.send"]);
    brief["expiry"] = json!(rig.chain.time().plus(90));
    rig.send(&[TENANT], brief);
    rig.catch_up(&gateway);
    let expired = begin(payment(0));
    rig.chain.wait(90);
    assert_eq!(expired.signal().wait().decision.code, "mandate_expired");

    drop((stopped, spared));
    let (_, dir) = log_of(&gateway, TENANT);
    until(|| story(&dir).ends_with(&["outcome Cancelled 0".into(), "outcome TimedOut 0".into()]));
}

#[test]
fn async_callers_get_permits_on_a_single_threaded_runtime() {
    let rig = Rig::new();
    let options = rig.options();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        let gateway = Gateway::start(options).unwrap();
        gateway.ready().await.unwrap();
        let permit = gateway.agent(CLERK).begin_async(payment(7)).await.unwrap();
        permit.finish(Completion::Succeeded).unwrap();
        gateway.shutdown().await.unwrap();
    });
    assert_eq!(rig.start().realm().mandate(CLERKS_MANDATE).unwrap().spent, 7);
}

#[test]
fn a_visit_has_its_own_log_and_a_models_exchange_goes_in_it() {
    let rig = Rig::new();
    rig.send(&[VISITOR], mandate("visitor-c/buyer", "md-1", &["fs.read"]));
    let gateway = rig.start();
    let record = gateway.agent("visitor-c/buyer").record_exchange(&Exchange::new("m-1", b"hello"));
    assert_eq!(record.unwrap().log.as_str(), "acme-host/visitor-c_visit-1");
    visit(&log_of(&gateway, VISITOR).1, |_, _, detail| assert_eq!(detail, "hello"));
    assert_eq!(story(&log_of(&gateway, VISITOR).1), ["exchange m-1"]);
}

#[test]
fn a_new_host_has_its_key_before_the_council_registers_it() {
    let rig = Rig::new();
    let key = HostKey::load_or_create(rig.path(STRANGER)).unwrap().public();
    let gateway = rig.start_with(rig.options_of(STRANGER));
    assert_eq!((gateway.key(), reason(&gateway, "fs.read:/a")), (key, "unknown_host"));

    rig.enact(json!({"type": "host", "account": STRANGER, "key": key}));
    rig.catch_up(&gateway);
    assert_eq!(reason(&gateway, "fs.read:/a"), "granted");

    rig.enact(json!({"type": "host", "account": STRANGER, "key": "7".repeat(64)}));
    rig.catch_up(&gateway);
    assert_eq!(reason(&gateway, "fs.read:/a"), "wrong_host_key");
}

#[test]
fn a_second_host_in_one_folder_is_refused() {
    let rig = Rig::new();
    let _first = rig.start();
    let error = Gateway::start(rig.options()).unwrap_err().to_string();
    assert!(error.starts_with("another host is running in") && error.contains(HOST), "{error}");
}

#[test]
fn only_the_first_4_mib_of_a_result_are_recorded() {
    let rig = Rig::new();
    let gateway = rig.start();
    let result = vec![b'a'; MAX_DETAIL_BYTES + 1];
    let permit = gateway.agent(CLERK).begin(&payment(1)).unwrap();
    permit.finish(Outcome::from(Completion::Succeeded).with_detail(&result)).unwrap();
    let dir = log_of(&gateway, TENANT).1;
    drop(gateway);
    let mut lengths = Vec::new();
    visit(&dir, |_, _, detail| lengths.push(detail.len()));
    assert_eq!(lengths, [0, MAX_DETAIL_BYTES]);
}
