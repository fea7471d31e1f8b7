//! Each size, count and deadline: exactly at it, and one past.

use std::str::FromStr;

use qkernel_charter::{
    Account, AgentId, Capability, Filter, Message, Name, Question, Request, Text, Time,
};
use qkernel_scenario::*;
use serde_json::{Map, Value, json};

use crate::shorthand::*;

#[test]
fn a_value_is_taken_at_its_limit_and_refused_one_past_it() {
    type Check = fn(&str) -> bool;
    fn parses<T: FromStr>(text: &str) -> bool {
        text.parse::<T>().is_ok()
    }
    // The text's start, what is repeated after it, and how often at the limit and past it.
    let cases: [(Check, &str, &str, usize, usize); 11] = [
        (parses::<Account>, "", "a", 16, 17),
        (parses::<Account>, "", "a", 3, 2),
        (parses::<Name>, "", "a", 64, 65),
        (parses::<Name>, "", "a", 1, 0),
        (parses::<AgentId>, "tenant-a/", "a", 64, 65),
        (parses::<Text>, "", "é", 500, 501),
        (parses::<Text>, "", "é", 1, 0),
        (parses::<Capability>, "a:", "x", 510, 511),
        (parses::<Filter>, "a:", "x", 510, 511),
        (parses::<Filter>, "a:", "**/x/", 2, 3),
        (|text| Request::parse(text).is_ok(), "a:", "x", 4094, 4095),
    ];
    for (place, (check, start, piece, at, past)) in cases.into_iter().enumerate() {
        let outcomes = [at, past].map(|count| check(&format!("{start}{}", piece.repeat(count))));
        assert_eq!(outcomes, [true, false], "case {place}");
    }
}

#[test]
fn a_message_quotes_at_most_80_characters() {
    for (length, end) in [(80, "\" is not"), (81, "...\" is not")] {
        let message = "É".repeat(length).parse::<Name>().unwrap_err().to_string();
        assert!(message.starts_with(&format!("\"{}{end}", "É".repeat(80))), "{message}");
    }
}

#[test]
fn an_entry_has_at_most_8192_bytes_and_cannot_nest_without_end() {
    let json = Draft::new(&[], revoke("md-1")).json;
    Message::parse(&format!("{json:8192}")).unwrap();
    assert_rejected(Message::parse(&format!("{json:8193}")), "too_large: the entry has 8193 bytes");
    let nested = |depth| Message::parse(&["[".repeat(depth), "]".repeat(depth)].concat());
    assert_rejected(nested(127), "malformed");
    assert_rejected(nested(128), "bad_json");
}

#[test]
fn a_mandate_has_at_most_8_approvers_and_16_labels() {
    let parse = |approvers: usize, labels: usize| {
        let approvers = vec![OPS; approvers];
        let labels: Map<String, Value> =
            (0..labels).map(|it| (it.to_string(), json!("x"))).collect();
        let more = json!({"approvers": approvers, "labels": labels});
        Message::parse(&Draft::new(&[], with(mandate(CLERK, "md-1", &[]), more)).json)
    };
    parse(8, 16).unwrap();
    assert_rejected(parse(9, 16), "malformed: in approvers, list at most 8");
    assert_rejected(parse(8, 17), "malformed: in labels, give at most 16");
}

#[test]
fn the_platform_grant_has_at_most_64_parts() {
    let parts: Vec<_> = (0..65).map(|number| part(&format!("p{number}"), &["a"])).collect();
    let mut story = Story::unfounded(Time::from_unix(0));
    assert_rejected(story.apply(genesis(TIMELOCK, &parts)), "bad_founding_act: act 65 of");
    story.apply(genesis(TIMELOCK, &parts[..64])).unwrap();
    assert_rejected(story.propose(&SEATS, part("more", &["a"])), "too_many_parts");
    story.enact(part("more", &[]));
    story.enact(part("p0", &["b"]));
    story.enact(part("p1", &[]));
    story.enact(part("more", &["a"]));
    assert_eq!(story.realm.parts().count(), 64);
}

#[test]
fn a_host_relays_at_most_16_unfinished_patches() {
    let mut story = with_clerk();
    let relay = |story: &mut Story, host: &str| {
        let set = json!({"call_timeout_seconds": 30});
        story.propose(
            &[host],
            json!({"type": "rule_patch", "set": set, "host": host, "agent": CLERK}),
        )
    };
    let patches: Vec<_> = (0..16).map(|_| relay(&mut story, HOST).unwrap()).collect();
    assert_rejected(relay(&mut story, HOST), "too_many_patches");
    relay(&mut story, SECOND_HOST).unwrap();

    story.send(&[HOST], patch_verdict(&story.realm, patches[0], false)).unwrap();
    relay(&mut story, HOST).unwrap();
    assert_rejected(relay(&mut story, HOST), "too_many_patches");
    story.wait(7 * TIMELOCK);
    relay(&mut story, HOST).unwrap();
}

#[test]
fn a_call_may_cost_exactly_each_limit_of_its_budget() {
    for (budget, past) in [
        (json!({"unit": "usd", "amount": 50}), "over_budget"),
        (json!({"unit": "usd", "amount": 99, "per_call": 50}), "over_per_call"),
        (json!({"unit": "usd", "amount": 99, "escalate_above": 50}), "cost_above_limit"),
    ] {
        let mut story = Story::founded();
        let terms = with(mandate(CLERK, "md-1", &["pay.send"]), json!({"budget": budget}));
        story.send(&[TENANT], terms).unwrap();
        let question = Question::new(CLERK, "pay.send", story.time);
        let codes = [50, 51].map(|cost| story.realm.decide(&question.costing(cost)).code());
        assert_eq!(codes, ["granted", past]);
    }
}

#[test]
fn a_mandate_is_spent_by_its_last_credit() {
    let mut story = with_clerk();
    for (total, reason) in [(99, "granted"), (99, "granted"), (100, "budget_spent")] {
        story.apply(anchor(&story.realm, LOG, 1, &[("tenant-a/md-1", total)])).unwrap();
        assert_eq!(story.reason(CLERK, "fs.read:/a"), reason);
    }
    story.send(&[TENANT], revoke("md-1")).unwrap();
}

#[test]
fn a_mandate_must_expire_after_its_own_block() {
    let story = Story::founded();
    let expiring_in = |seconds| {
        let expiry = json!({"expiry": story.time.plus(seconds)});
        story.clone().send(&[TENANT], with(mandate(CLERK, "md-1", &[]), expiry))
    };
    assert_rejected(expiring_in(3), "expiry_passed: the expiry, 2031-01-01T00:00:06Z, has passed");
    expiring_in(4).unwrap();
}

#[test]
fn a_proposal_expires_at_the_end_of_its_window_to_the_second() {
    for (signers, act, seconds, before) in [
        (&SEATS[..1], break_glass("realm"), TIMELOCK, "open"),
        (&SEATS[..1], part("net", &["net.get"]), 7 * TIMELOCK, "open"),
        (&SEATS[..], part("net", &["net.get"]), 8 * TIMELOCK, "timelocked"),
    ] {
        let mut story = Story::founded();
        let id = story.propose(signers, act).unwrap();
        let at = |seconds| {
            let time = story.time.plus(seconds);
            let stage = story.realm.proposal(id).unwrap().stage_at(time).name();
            (stage, story.realm.unfinished_proposals(time).len())
        };
        assert_eq!([at(seconds - 1), at(seconds)], [(before, 1), ("expired", 0)]);
    }
}
