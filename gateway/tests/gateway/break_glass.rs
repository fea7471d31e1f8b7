//! Break-glass that is handed straight to a host.

use qkernel_charter::EntryId;
use qkernel_gateway::{BreakGlass, BreakGlassError, Error, Event, Gateway};
use qkernel_hive::{CustomJson, Pack, Role, Transaction};
use qkernel_record::StopEnd;
use qkernel_scenario::{AUDITOR, EXEC, HOST, OPS, Proxy, TENANT, VENDOR, account_key};
use serde_json::{Value, json};

use crate::rig::*;

const TARGET: &str = "agent:tenant-a/clerk";

fn hand(gateway: &Gateway, transaction: &Transaction) -> Result<BreakGlass, BreakGlassError> {
    gateway.break_glass(transaction.clone()).wait().map_err(|error| match error {
        Error::BreakGlass(error) => error,
        other => panic!("{other}"),
    })
}

fn approve(proposal: EntryId) -> Value {
    json!({"type": "approve", "proposal": proposal})
}

/// A host that has the seats' keys, and can then reach no node to ask or to relay to.
fn cut_off(rig: &Rig) -> (Gateway, Proxy) {
    let proxy = rig.proxy();
    let gateway = rig.start_with(rig.options_sending_through(&proxy));
    until(|| rig.path(HOST).join("seats.json").exists());
    proxy.go_down();
    (gateway, proxy)
}

#[test]
fn a_cosigned_transaction_stops_at_once_outlasts_a_restart_and_is_relayed() {
    let rig = Rig::new();
    let (gateway, proxy) = cut_off(&rig);
    let running = gateway.agent(CLERK).begin(&payment(1)).unwrap();
    let taken = hand(&gateway, &rig.signed(&[EXEC, OPS], break_glass(TARGET))).unwrap();
    assert_eq!((taken.stopped, taken.weight, taken.threshold), (true, 5, 4));
    assert_eq!(reason(&gateway, "fs.read:/a"), "provisional_stop");
    assert_eq!(running.signal().cause().unwrap().decision.entry, Some(taken.proposal));

    drop((running, gateway));
    let gateway = rig.start_with(rig.options_sending_through(&proxy));
    assert_eq!(reason(&gateway, "fs.read:/a"), "provisional_stop");
    let other = hand(&gateway, &rig.signed(&[EXEC, OPS], break_glass("run:other")));
    assert!(other.unwrap().stopped, "the seats' keys outlast a restart too");

    proxy.mend();
    until(|| reason(&gateway, "fs.read:/a") == "stopped");
    until(|| gateway.status().provisional_stops.is_empty());
    let mut story = story(&log_of(&gateway, HOST).1);
    story.retain(|line| !line.contains("run:other"));
    let began = "stop agent:tenant-a/clerk Direct";
    assert_eq!(
        story,
        ["start", began, "HostStop", "start", began, "end agent:tenant-a/clerk Final"]
    );
}

#[test]
fn a_stop_that_is_in_force_outlasts_a_host_that_is_dropped_before_its_task_ends() {
    let rig = Rig::new();
    let (gateway, proxy) = cut_off(&rig);
    let _task = gateway.break_glass(rig.signed(&[EXEC, OPS], break_glass(TARGET)));
    until(|| reason(&gateway, "fs.read:/a") == "provisional_stop");
    drop(gateway);
    let gateway = rig.start_with(rig.options_sending_through(&proxy));
    assert_eq!(reason(&gateway, "fs.read:/a"), "provisional_stop");
}

#[test]
fn two_seats_separate_transactions_add_up_and_one_seat_twice_does_not() {
    let rig = Rig::new();
    let (gateway, proxy) = cut_off(&rig);
    let first = rig.signed(&[OPS], break_glass(TARGET));
    let proposal = hand(&gateway, &first).unwrap().proposal;
    for again in [first, rig.signed(&[OPS], approve(proposal))] {
        let taken = hand(&gateway, &again).unwrap();
        assert_eq!((taken.stopped, taken.weight), (false, 2));
    }
    assert_eq!(reason(&gateway, "fs.read:/a"), "granted");
    assert!(hand(&gateway, &rig.signed(&[VENDOR], approve(proposal))).unwrap().stopped);

    assert!(!hand(&gateway, &rig.signed(&[OPS], break_glass("realm"))).unwrap().stopped);
    assert!(hand(&gateway, &rig.signed(&[AUDITOR], break_glass("realm"))).unwrap().stopped);
    proxy.mend();
    until(|| gateway.realm().stops().iter().filter(|stop| !stop.provisional).count() == 2);
}

#[test]
fn a_seat_on_chain_and_a_seat_direct_add_up_and_a_fork_does_not_undo_it() {
    let rig = Rig::new();
    let (gateway, _proxy) = cut_off(&rig);
    rig.chain.devnet.hold_finality().unwrap();
    let first = rig.send(&[OPS], break_glass(TARGET));
    let second = rig.signed(&[VENDOR], approve(first.id()));
    until(|| hand(&gateway, &second).is_ok_and(|taken| taken.stopped));

    rig.fork_away_all_that_is_reversible();
    rig.catch_up(&gateway);
    assert!(gateway.realm().proposal(first.id()).is_none());
    assert_eq!(reason(&gateway, "fs.read:/a"), "provisional_stop");
}

#[test]
fn a_stop_that_never_reaches_the_chain_ends_with_an_alarm_when_final_time_passes_its_expiry() {
    let rig = Rig::new();
    let (gateway, _proxy) = cut_off(&rig);
    let mut events = gateway.listen();
    let transaction = rig.signed(&[EXEC, OPS], break_glass(TARGET));
    let entry = hand(&gateway, &transaction).unwrap().proposal;

    rig.chain.devnet.hold_finality().unwrap();
    rig.chain.wait(700);
    until(|| reason(&gateway, "fs.read:/a") == "stale");
    assert_eq!(gateway.status().provisional_stops, [TARGET]);
    rig.chain.devnet.release_finality().unwrap();
    until(|| reason(&gateway, "fs.read:/a") == "granted");

    until(|| match events.try_recv() {
        Some(Event::StopEnded { target, entry: ended, cause, .. }) => {
            (&*target, ended, cause) == (TARGET, entry, StopEnd::Expired)
        }
        _ => false,
    });
    assert_eq!(story(&log_of(&gateway, HOST).1)[2], "end agent:tenant-a/clerk Expired");
    assert!(matches!(hand(&gateway, &transaction), Err(BreakGlassError::Expired(_))));
    assert_eq!(reason(&gateway, "fs.read:/a"), "granted");
}

#[test]
fn an_old_transaction_replayed_after_a_resume_does_nothing() {
    let rig = Rig::new();
    let gateway = rig.start();
    let transaction = rig.signed(&[EXEC, OPS], break_glass(TARGET));
    let proposal = hand(&gateway, &transaction).unwrap().proposal;
    until(|| reason(&gateway, "fs.read:/a") == "stopped");
    assert!(hand(&gateway, &transaction).unwrap().stopped);

    rig.resume(TARGET);
    rig.catch_up(&gateway);
    assert_eq!(hand(&gateway, &transaction), Err(BreakGlassError::Over(proposal)));
    assert_eq!(reason(&gateway, "fs.read:/a"), "granted");
}

#[test]
fn only_a_break_glass_under_the_seats_present_active_keys_is_taken() {
    let rig = Rig::new();
    let gateway = rig.start();
    let chain = rig.chain.devnet.chain().id;
    let refused = |transaction: &Transaction| hand(&gateway, transaction).unwrap_err().to_string();

    let mut half_signed = rig.signed(&[EXEC, OPS], break_glass(TARGET));
    half_signed.signatures.pop();
    half_signed.sign(chain, Pack::Hf26, &account_key(OPS, Role::Posting)).unwrap();
    assert!(refused(&half_signed).starts_with("the active authority of acme-ops has weight 0"));
    assert!(refused(&rig.signed(&[TENANT], break_glass(TARGET))).starts_with("no seat"));
    let resume = json!({"type": "resume", "target": "realm", "reason": "r"});
    assert!(refused(&rig.signed(&[EXEC, OPS], resume)).contains("not a break-glass"));
    let mut two = rig.signed(&[EXEC, OPS], break_glass(TARGET));
    two.operations.push(CustomJson::active([EXEC], "other", "{}").into());
    assert!(refused(&two).ends_with("it must hold one custom_json and nothing else"));
    let grant = json!({"type": "platform_grant", "part": "all", "allow": ["*"], "reason": "r"});
    let grant = rig.send(&[EXEC], grant).id();
    rig.catch_up(&gateway);
    assert!(refused(&rig.signed(&[OPS], approve(grant))).contains("knows of no break-glass"));
    assert_eq!(reason(&gateway, "fs.read:/a"), "granted");

    half_signed.sign(chain, Pack::Hf26, &rig.rotate(OPS)).unwrap();
    assert!(hand(&gateway, &half_signed).unwrap().stopped);
}

#[test]
fn one_seat_that_floods_a_host_does_not_keep_the_others_from_stopping_it() {
    let rig = Rig::new();
    let (gateway, _proxy) = cut_off(&rig);
    let flood = (0..40).map(|run| rig.signed(&[VENDOR], break_glass(&format!("run:{run}"))));
    assert_eq!(flood.filter(|transaction| hand(&gateway, transaction).is_ok()).count(), 32);
    assert!(hand(&gateway, &rig.signed(&[OPS, VENDOR], break_glass(TARGET))).unwrap().stopped);
}
