//! The hot path, narrower handles, observe mode and events.

use qkernel_charter::Change;
use qkernel_gateway::{Call, Completion, Event, Mode, Narrowing, Outcome, Verdict};
use qkernel_scenario::{HOST, SEATS, TENANT, mandate};
use serde_json::json;

use crate::rig::*;

fn allowing(capability: &str) -> Narrowing {
    Narrowing::new().allowing([capability.parse().unwrap()])
}

fn share(credits: u64) -> Narrowing {
    Narrowing::new().spending(credits, "credits".parse().unwrap())
}

#[test]
fn a_decision_allocates_nothing_whatever_its_verdict() {
    let rig = Rig::with_terms(json!({"escalate": ["fs.write:/etc"]}));
    rig.stop("run:bad");
    let gateway = rig.start();
    let clerk = gateway.agent(CLERK);
    let _running = clerk.begin(&payment(60)).unwrap();
    let narrow = clerk.narrowed(allowing("fs.read:/a")).narrowed(share(1));
    let decide = || {
        [
            gateway.decide(CLERK, &Call::new("fs.read:/a/b")),
            gateway.decide("nobody", &Call::new("fs.read")),
            clerk.decide(&Call::new("fs.read:/a/.ENV")),
            clerk.decide(&Call::new("fs.write:/etc/x")),
            clerk.decide(&Call::new("net.get:x")),
            clerk.decide(&Call::new("//")),
            clerk.decide(&payment(41)),
            clerk.decide(&payment(1).in_run("bad")),
            narrow.decide(&Call::new("fs.read:/a")),
            narrow.decide(&Call::new("fs.read:/b")),
        ]
    };
    // A thread's first read registers it with the snapshot.
    let expected = decide();
    let mut found = None;
    assert_eq!(allocation_counter::measure(|| found = Some(decide())).count_total, 0);
    assert_eq!(found, Some(expected));
    let codes = [
        "granted",
        "no_mandate",
        "denied_by_filter",
        "escalated_by_mandate",
        "outside_platform_grant",
        "malformed_request",
        "over_budget_here",
        "stopped",
        "granted",
        "outside_handle",
    ];
    assert_eq!(expected.map(|decision| decision.code), codes);
}

#[test]
fn a_handle_can_be_narrowed_and_never_widened() {
    let rig = Rig::new();
    let gateway = rig.start();
    let reader = gateway.agent(CLERK).narrowed(allowing("fs.read:/data"));
    let again = reader.narrowed(allowing("*").denying(["fs.*:**/*.pem".parse().unwrap()]));
    let code = |request| again.decide(&Call::new(request)).code;
    assert_eq!(code("fs.read:/data/a"), "granted");
    for request in ["fs.read:/etc", "fs.write:/data/a", "fs.read:/data/k.pem"] {
        assert_eq!(code(request), "outside_handle");
    }
    assert_eq!(code("fs.read:/data/.env"), "denied_by_filter");
    assert_eq!(again.effective_grant(), ["fs.read:/data".parse().unwrap()]);

    let in_run = |run: &str| Narrowing::new().in_run(run.parse().unwrap());
    let task = reader.narrowed(in_run("task"));
    assert_eq!(task.decide(&Call::new("fs.read:/data").in_run("other")).code, "outside_run");
    assert_eq!(
        task.narrowed(in_run("other")).decide(&Call::new("fs.read:/data")).code,
        "outside_run"
    );
    rig.stop("run:task");
    rig.catch_up(&gateway);
    assert_eq!(task.decide(&Call::new("fs.read:/data")).code, "stopped");
}

#[test]
fn a_share_caps_a_handle_and_all_made_from_it_and_counts_against_the_budget() {
    let rig = Rig::new();
    let gateway = rig.start();
    let parent = gateway.agent(CLERK).narrowed(share(40));
    let (child, greedy) = (parent.narrowed(share(30)), parent.narrowed(share(1000)));
    let permit = child.begin(&payment(30)).unwrap();
    assert_eq!(child.clone().begin(&payment(1)).unwrap_err().code(), "over_share");
    assert_eq!(greedy.begin(&payment(11)).unwrap_err().code(), "over_share");

    permit.finish(Outcome::from(Completion::Succeeded).costing(25)).unwrap();
    greedy.begin(&payment(15)).unwrap().finish(Completion::Succeeded).unwrap();
    assert_eq!(child.begin(&payment(1)).unwrap_err().code(), "over_share");
    let verdicts = [60, 61].map(|cost| gateway.decide(CLERK, &payment(cost)).verdict);
    assert_eq!(verdicts, [Verdict::Allow, Verdict::Deny]);
}

#[test]
fn observe_mode_refuses_nothing_but_stops_and_every_record_says_so() {
    let rig = Rig::with_terms(json!({"escalate": ["pay.send"]}));
    let gateway = rig.start();
    gateway.set_mode(Mode::Observe).unwrap();
    let begin = |agent, request| gateway.agent(agent).begin(&Call::new(request));
    let observed = begin(CLERK, "fs.read:/.env").unwrap();
    assert_eq!(observed.decision().code, "denied_by_filter");
    assert_eq!(begin(CLERK, "pay.send:x").unwrap().decision().verdict, Verdict::Escalate);
    assert_eq!(begin("tenant-a/new", "net.get:x").unwrap().decision().code, "no_mandate");
    rig.stop("agent:tenant-a/new");
    rig.catch_up(&gateway);
    assert_eq!(begin("tenant-a/new", "net.get:x").unwrap_err().code(), "stopped");
    visit(&log_of(&gateway, TENANT).1, |record, _, _| assert!(record.observe));

    assert!(observed.signal().cause().is_none());
    gateway.set_mode(Mode::Enforce).unwrap();
    assert_eq!(observed.signal().cause().unwrap().decision.code, "denied_by_filter");
    assert_eq!(story(&log_of(&gateway, HOST).1), ["start", "observe true", "observe false"]);
}

#[test]
fn listeners_hear_of_final_changes_and_running_calls_can_be_listed() {
    let rig = Rig::new();
    let gateway = rig.start();
    let mut events = gateway.listen();
    let block = rig.send(&[TENANT], mandate("tenant-a/new", "md-2", &["fs.read"])).block;
    let change = Change::Mandate("tenant-a/md-2".parse().unwrap());
    let Some(Event::Changed { block: at, change: told, .. }) = events.wait() else { panic!() };
    assert_eq!((at, told), (block, change));

    let permit = gateway.agent(CLERK).begin(&payment(3)).unwrap();
    let [running] = &gateway.running()[..] else { panic!() };
    assert_eq!((&running.intent, &*running.agent, running.cost), (permit.record(), CLERK, 3));
    drop(permit);
    assert_eq!(gateway.running(), []);
}

#[test]
fn a_grant_whose_deny_filter_is_malformed_never_takes_effect_without_it() {
    let rig = Rig::new();
    let gateway = rig.start();
    let mut grant = json!({
        "type": "platform_grant", "part": "net", "allow": ["net.get"], "deny": ["fs.read:/srv/**.pem"],
    });
    rig.enact(grant.clone());
    rig.catch_up(&gateway);
    assert_eq!(reason(&gateway, "net.get:x"), "outside_platform_grant");
    grant["reason"] = json!("r");
    let rejection =
        qkernel_charter::Realm::clone(&gateway.realm()).apply(&rig.send(&SEATS, grant.clone()));
    assert!(rejection.unwrap_err().to_string().contains("fs.read:/srv/**.pem"));

    grant["deny"] = json!(["fs.read:/srv/**/*.pem"]);
    rig.enact(grant);
    rig.catch_up(&gateway);
    assert_eq!(reason(&gateway, "net.get:x"), "granted");
}
