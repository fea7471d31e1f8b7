//! Calls that wait for a person.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use qkernel_charter::Hash;
use qkernel_gateway::{
    Answer, Call, Completion, Detail, Escalation, Gateway, Notifier, Standing, Verdict,
};
use qkernel_hive::Role;
use qkernel_record::Event;
use qkernel_scenario::{AUDITOR, EXEC, OPS, SEATS, TENANT, TIMELOCK, account_key};
use serde_json::{Value, json};

use crate::rig::*;

fn rig(approvers: &[&str]) -> Rig {
    let budget = json!({"unit": "credits", "amount": 100, "escalate_above": 10});
    Rig::with_terms(json!({"budget": budget, "approvers": approvers}))
}

fn large() -> Call<'static> {
    payment(30).with_detail(&b"invoice 7"[..])
}

fn hold(gateway: &Gateway, call: &Call<'_>) -> Escalation {
    find(gateway, gateway.agent(CLERK).begin(call).unwrap_err().pending().unwrap())
}

fn find(gateway: &Gateway, id: Hash) -> Escalation {
    gateway.escalations().into_iter().find(|escalation| escalation.id == id).unwrap()
}

fn answer(escalation: &Escalation, approver: &str, approve: bool) -> Answer {
    let answer = Answer::new(&escalation.call, approver.parse().unwrap(), approve);
    answer.signed_by(&account_key(approver, Role::Active))
}

#[test]
fn an_approval_outlasts_restarts_covers_the_exact_call_once_and_is_recorded() {
    let rig = rig(&[]);
    let held = hold(&rig.start(), &large());
    assert_eq!(held.call.detail, Some(Detail::Text("invoice 7".into())));

    let gateway = rig.start();
    assert_eq!(hold(&gateway, &large()), held);
    let yes = answer(&held, TENANT, true);
    assert_eq!(gateway.answer(yes.clone()).wait().unwrap().standing, Standing::Approved);
    drop(gateway);

    let gateway = rig.start();
    let others = [
        payment(31).with_detail(&b"invoice 7"[..]),
        payment(30).with_detail(&b"invoice 8"[..]),
        payment(30),
        large().in_run("run-1"),
    ];
    others.iter().for_each(|other| assert_ne!(hold(&gateway, other).id, held.id));
    let permits: Vec<_> = std::thread::scope(|scope| {
        let callers = [(); 8].map(|()| scope.spawn(|| gateway.agent(CLERK).begin(&large())));
        callers.into_iter().filter_map(|caller| caller.join().unwrap().ok()).collect()
    });
    assert_eq!(permits.len(), 1);
    let replayed = gateway.answer(yes.clone()).wait().unwrap_err().to_string();
    assert!(replayed.starts_with("this host has no escalation"), "{replayed}");

    let (mut index, mut approval, mut intents) = (0, None, 0);
    visit(&log_of(&gateway, TENANT).1, |record, _, detail| {
        match record.event {
            Event::Approval { escalation, approver, .. } => {
                assert_eq!((escalation, approver), (held.call.record.index, Some(TENANT)));
                assert_eq!(serde_json::from_str::<Answer>(&detail).unwrap(), yes);
                approval = Some(index);
            }
            Event::Intent(call) => intents += u32::from(call.approval == Some(approval.unwrap())),
            _ => {}
        }
        index += 1;
    });
    assert_eq!(intents, 1);
}

#[test]
fn an_answer_needs_a_listed_approvers_present_active_key() {
    let rig = rig(&[OPS]);
    let gateway = rig.start();
    let held = hold(&gateway, &large());
    let refused = |answer| gateway.answer(answer).wait().unwrap_err().to_string();
    let unsigned = || Answer::new(&held.call, OPS.parse().unwrap(), true);
    let unmet = "the active authority of acme-ops has weight 0";

    assert!(refused(answer(&held, TENANT, true)).contains("not among the approvers"));
    assert!(refused(unsigned()).starts_with(unmet));
    assert!(refused(unsigned().signed_by(&account_key(OPS, Role::Posting))).starts_with(unmet));
    let mut turned = answer(&held, OPS, false);
    turned.approve = true;
    assert!(refused(turned).starts_with(unmet));
    let mut shown = held.clone();
    shown.call.cost = 11;
    assert!(refused(answer(&shown, OPS, true)).starts_with("this host has no escalation"));

    let strangers_key = account_key(TENANT, Role::Active);
    let signed = |count: u32| (0..count).fold(unsigned(), |it, _| it.signed_by(&strangers_key));
    assert!(!refused(signed(40)).contains("than an authority has keys"));
    assert!(refused(signed(41)).contains("than an authority has keys"));

    let key = rig.rotate(OPS);
    assert!(refused(answer(&held, OPS, true)).starts_with(unmet));
    gateway.answer(unsigned().signed_by(&key)).wait().unwrap();
    gateway.agent(CLERK).begin(&large()).unwrap().finish(Completion::Succeeded).unwrap();
}

#[test]
fn an_approval_overrides_no_later_stop_no_deny_and_no_budget() {
    let rig = rig(&[]);
    let gateway = rig.start();
    let code = || gateway.agent(CLERK).begin(&large()).unwrap_err().code();
    gateway.answer(answer(&hold(&gateway, &large()), TENANT, true)).wait().unwrap();

    rig.stop("principal:tenant-a");
    rig.catch_up(&gateway);
    assert_eq!(code(), "stopped");
    rig.resume("principal:tenant-a");
    rig.catch_up(&gateway);
    let _running: Vec<_> =
        (0..8).map(|_| gateway.agent(CLERK).begin(&payment(10)).unwrap()).collect();
    assert_eq!(code(), "over_budget_here");

    let denied = Call::new("fs.read:/.env").needing_approval();
    assert_eq!(gateway.agent(CLERK).begin(&denied).unwrap_err().escalation, None);
    assert_eq!(gateway.decide(CLERK, &payment(0).needing_approval()).verdict, Verdict::Escalate);
}

#[test]
fn approvers_are_told_in_turn_by_command_and_silence_denies() {
    let rig = rig(&[EXEC, AUDITOR]);
    let (mut options, inbox) = (rig.options(), rig.path("inbox"));
    let command = ["sh", "-c", "cat >> \"$0\"", inbox.to_str().unwrap()];
    options.notifiers.push(Notifier::command(command).unwrap());
    let gateway = rig.start_with(options);
    let told = || -> Vec<Value> {
        let text = fs::read_to_string(&inbox).unwrap_or_default();
        let notices = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        notices.map(|notice| notice["approver"].clone()).collect()
    };

    let id = hold(&gateway, &large()).id;
    until(|| told() == [EXEC]);
    rig.chain.wait(900);
    until(|| told() == [EXEC, AUDITOR]);
    assert_eq!(find(&gateway, id).standing, Standing::Pending);
    rig.chain.wait(900);
    until(|| find(&gateway, id).standing == Standing::Expired);
    rig.catch_up(&gateway);

    assert_eq!(gateway.agent(CLERK).begin(&large()).unwrap_err().code(), "approval_expired");
    let late = gateway.answer(answer(&find(&gateway, id), EXEC, true)).wait().unwrap_err();
    assert_eq!(late.to_string(), "the escalation is expired already, and takes no answer");
    assert_eq!(story(&log_of(&gateway, TENANT).1)[1], "Expired by nobody");
    rig.chain.wait(900);
    until(|| gateway.escalations().is_empty());
    assert_eq!(fs::read_dir(rig.path("acme-host/escalations")).unwrap().count(), 0);
}

#[test]
fn a_webhook_is_tried_again_and_its_notice_is_enough_to_answer_a_waiting_caller() {
    let rig = rig(&[]);
    let (mut options, hook) = (rig.options(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/secret", hook.local_addr().unwrap());
    options.notifiers.push(Notifier::webhook(&url).unwrap());
    assert!(!format!("{:?}", options.notifiers).contains("secret"));
    let gateway = rig.start_with(options);
    let receive = |status: &str| -> Value {
        let mut stream = BufReader::new(hook.accept().unwrap().0);
        let headers = (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let length =
            headers.filter_map(|line| line.strip_prefix("content-length: ")?.parse::<usize>().ok());
        let mut body = vec![0; length.sum()];
        stream.read_exact(&mut body).unwrap();
        write!(stream.get_mut(), "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n").unwrap();
        serde_json::from_slice(&body).unwrap()
    };

    let clerk = gateway.agent(CLERK);
    let waiting = std::thread::spawn(move || clerk.begin_waiting(&large()));
    let notice = receive("503 Busy");
    assert_eq!(receive("204 OK"), notice);
    let escalation = serde_json::from_value(notice["escalation"].clone()).unwrap();
    gateway.answer(answer(&escalation, TENANT, true)).wait().unwrap();
    assert_eq!(waiting.join().unwrap().unwrap().decision().code, "cost_above_limit");
}

#[test]
fn a_rejection_or_a_stop_ends_the_wait() {
    let rig = rig(&[]);
    let gateway = rig.start();
    let wait = |call: Call<'static>| {
        let (clerk, before) = (gateway.agent(CLERK), gateway.escalations().len());
        let waiting = rig.runtime.spawn(async move { clerk.begin_waiting_async(call).await });
        until(|| gateway.escalations().len() > before);
        || rig.runtime.block_on(waiting).unwrap().unwrap_err().code()
    };
    let rejected = wait(large());
    gateway.answer(answer(&gateway.escalations()[0], TENANT, false)).wait().unwrap();
    assert_eq!(rejected(), "approval_rejected");

    let stopped = wait(payment(40));
    rig.stop("realm");
    assert!(stopped().contains("stop"));
}

#[test]
fn an_approval_that_was_dated_far_ahead_does_not_last_until_then() {
    let rig = rig(&[]);
    let gateway = rig.start();
    let held = hold(&gateway, &large());
    gateway.answer(answer(&held, TENANT, true)).wait().unwrap();
    drop(gateway);
    let path = rig.path(&format!("acme-host/escalations/{}.json", held.id));
    let mut file: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    file["value"]["escalation"]["until"] = json!(held.until.plus(40 * 86_400));
    fs::write(&path, file.to_string()).unwrap();

    let gateway = rig.start();
    until(|| gateway.escalations().is_empty());
    assert_ne!(hold(&gateway, &large()).id, held.id);
}

#[test]
fn an_agent_cannot_bury_its_approvers() {
    let rig = rig(&[]);
    let gateway = rig.start();
    let ask = |cost| gateway.agent(CLERK).begin(&payment(cost)).unwrap_err().code();
    assert!((11..43).map(ask).all(|code| code == "cost_above_limit"));
    assert_eq!((ask(43), ask(11)), ("too_many_escalations", "cost_above_limit"));
}

#[test]
fn an_approver_who_is_shown_another_call_approves_nothing() {
    let rig = rig(&[]);
    let gateway = rig.start();
    let held = hold(&gateway, &large());
    let edits = [
        ("agent", json!("tenant-a/other")),
        ("mandate", json!("tenant-a/md-2")),
        ("request", json!("pay.send:vendors/18")),
        ("cost", json!(3)),
        ("unit", json!("cents")),
        ("run", json!("a-test")),
        ("detail", json!({"text": "invoice 8"})),
    ];
    for (field, value) in edits {
        let mut shown = json!(held);
        shown["call"][field] = value;
        let mut yes = answer(&serde_json::from_value(shown).unwrap(), TENANT, true);
        assert!(gateway.answer(yes.clone()).wait().is_err(), "{field}");
        yes.escalation = held.id;
        assert!(gateway.answer(yes).wait().is_err(), "{field}");
    }
    assert_eq!(find(&gateway, held.id).standing, Standing::Pending);
}

#[test]
fn a_deny_that_takes_effect_after_an_approval_wins() {
    let rig = rig(&[]);
    let grant = json!({
        "type": "platform_grant", "part": "late", "allow": ["net.get"], "deny": ["pay.send"], "reason": "r",
    });
    let proposal = rig.send(&SEATS, grant).id();
    rig.chain.wait(TIMELOCK);
    let gateway = rig.start();
    let held = hold(&gateway, &large());
    gateway.answer(answer(&held, TENANT, true)).wait().unwrap();

    rig.send(&[EXEC], json!({"type": "commit", "proposal": proposal}));
    rig.catch_up(&gateway);
    assert_eq!(gateway.agent(CLERK).begin(&large()).unwrap_err().code(), "denied_by_filter");
    assert_eq!(find(&gateway, held.id).standing, Standing::Approved);
}

#[test]
fn calls_that_go_together_use_no_approval_until_all_can_go_ahead() {
    let rig = rig(&[]);
    let gateway = rig.start();
    let (clerk, calls) = (gateway.agent(CLERK), [large(), payment(1), payment(1), payment(20)]);
    let refused = |calls: &[Call<'_>]| {
        let (place, refusal) = clerk.begin_all(calls).unwrap_err();
        (place, refusal.code())
    };
    assert_eq!(refused(&calls), (0, "cost_above_limit"));
    let [first, second] = &gateway.escalations()[..] else { panic!() };
    gateway.answer(answer(first, TENANT, true)).wait().unwrap();

    assert_eq!(refused(&calls), (3, "cost_above_limit"));
    assert_eq!(refused(&[large(), Call::new("fs.read:/.env")]), (1, "denied_by_filter"));
    assert_eq!(refused(&[large(), large()]), (1, "repeated_call"));
    gateway.answer(answer(second, TENANT, true)).wait().unwrap();
    assert_eq!(clerk.begin_all(&calls).unwrap().len(), 4);
}
