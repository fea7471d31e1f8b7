//! What makes a charter valid, and what each act needs under one.

use qkernel_charter::{
    Account, Body, Charter, CharterFlaw, Hash, Message, Quorum, Role, Seat, Stage, Template,
    Thresholds, Windows,
};
use qkernel_scenario::*;
use serde_json::json;

use crate::shorthand::*;

const WINDOWS: Windows =
    Windows { emergency: 10, ordinary: 20, charter: 30, erasure: 40, proposal: 50 };

fn account(place: usize) -> Account {
    format!("seat-{place}").parse().unwrap()
}

/// The first is the auditor.
fn seats(weights: &[u64]) -> Vec<Seat> {
    let role = |place| if place == 0 { Role::Auditor } else { Role::Member };
    let seat = |place| Seat { account: account(place), role: role(place), weight: weights[place] };
    (0..weights.len()).map(seat).collect()
}

fn flaw(seats: Vec<Seat>, thresholds: [u64; 3], windows: Windows) -> Option<CharterFlaw> {
    let [emergency, ordinary, charter] = thresholds;
    Charter::new(Hash([0; 32]), seats, Thresholds { emergency, ordinary, charter }, windows).err()
}

#[test]
fn a_charter_is_valid_at_each_bound_on_seats_and_thresholds_and_not_one_past() {
    let five = || seats(&[3, 2, 2, 2, 3]);
    let recast = |places: &[usize], role| {
        let mut seats = seats(&[1; 5]);
        for place in places {
            seats[*place].role = role;
        }
        seats
    };
    let mut repeated = five();
    repeated[2].account = account(1);
    for (seats, thresholds, words) in [
        (seats(&[1; 3]), [2, 2, 2], "valid"),
        (seats(&[1; 2]), [2, 2, 2], "it has 2 seats"),
        (seats(&[1; 20]), [2, 11, 19], "valid"),
        (seats(&[1; 21]), [2, 11, 19], "it has 21 seats"),
        (seats(&[100; 3]), [101, 151, 200], "valid"),
        (seats(&[100, 101, 100]), [102, 151, 200], "seat-1 has weight 101"),
        (seats(&[1, 1, 1, 0]), [2, 2, 2], "seat-3 has weight 0"),
        (repeated, [4, 7, 9], "seat-1 holds two seats"),
        (recast(&[0], Role::Member), [2, 3, 4], "it has 0 auditors"),
        (recast(&[1], Role::Auditor), [2, 3, 4], "it has 2 auditors"),
        (five(), [4, 7, 9], "valid"),
        (five(), [3, 7, 9], "a seat of weight 3 could act alone"),
        (five(), [7, 7, 7], "valid"),
        (five(), [8, 7, 9], "thresholds are out of order"),
        (five(), [4, 8, 7], "thresholds are out of order"),
        (five(), [4, 6, 9], "half of the total weight, 12"),
        (five(), [4, 7, 10], "the charter threshold at 9 or less"),
        (recast(&[3, 4], Role::Counterparty), [2, 3, 4], "valid"),
        (recast(&[3, 4], Role::Counterparty), [2, 4, 4], "the ordinary threshold at 3 or less"),
    ] {
        let said = flaw(seats, thresholds, WINDOWS)
            .map_or_else(|| "valid".to_owned(), |it| it.to_string());
        assert!(said.contains(words), "{thresholds:?}: expected {words}, but got {said}");
    }
}

#[test]
fn a_window_lasts_from_3_seconds_to_365_days_and_longer_acts_wait_longer() {
    const YEAR: u64 = 365 * 86_400;
    let flaw_of = |[emergency, ordinary, charter, erasure, proposal]: [u64; 5]| {
        flaw(seats(&[1; 3]), [2; 3], Windows { emergency, ordinary, charter, erasure, proposal })
    };
    for (at, past) in [(3, 2), (YEAR, YEAR + 1)] {
        assert_eq!(flaw_of([at; 5]), None);
        for place in 0..5 {
            let mut windows = [at; 5];
            windows[place] = past;
            assert_eq!(flaw_of(windows), Some(CharterFlaw::WindowLength(past)));
        }
    }
    assert_eq!(flaw_of([9, 3, 4, 5, 3]), None);
    assert_eq!(flaw_of([3, 4, 3, 4, 3]), Some(CharterFlaw::WindowOrder));
    assert_eq!(flaw_of([3, 3, 4, 3, 3]), Some(CharterFlaw::WindowOrder));
}

#[test]
fn each_act_has_the_threshold_timelock_and_voters_of_the_protocols_table() {
    let (ordinary, weighty) = ((Quorum::Ordinary, Some(20)), (Quorum::Charter, Some(30)));
    let principal = |kind| json!({"type": "principal", "account": STRANGER, "kind": kind});
    let outsider = Seat { account: account(9), role: Role::Counterparty, weight: 1 };
    let insider = Seat { role: Role::Vendor, ..outsider.clone() };
    for (body, needs, outsider_votes) in [
        (part("net", &["net.get"]), weighty, true),
        (principal("tenant"), ordinary, false),
        (principal("counterparty"), ordinary, true),
        (json!({"type": "host", "account": STRANGER, "key": ZEROS}), ordinary, true),
        (json!({"type": "enclave", "name": "e", "key": enclave_key()}), weighty, true),
        (json!({"type": "remove", "principal": TENANT}), ordinary, false),
        (json!({"type": "remove", "host": HOST}), ordinary, true),
        (mandate("acme-council/native", "md-1", &[]), ordinary, false),
        (with(revoke("md-1"), json!({"principal": REALM})), ordinary, false),
        (json!({"type": "rule", "name": "r", "value": 1, "range": [1, 1]}), weighty, true),
        (json!({"type": "rule_patch", "set": {"r": 1}}), ordinary, true),
        (break_glass("realm"), (Quorum::Emergency, None), true),
        (json!({"type": "resume", "target": "realm"}), (Quorum::Ordinary, None), true),
        (
            json!({"type": "unseal", "dispute": ZEROS, "first": 4, "last": 4, "recipient": "age1"}),
            weighty,
            true,
        ),
        (json!({"type": "erase", "log": LOG}), (Quorum::Charter, Some(40)), true),
        (json!({"type": "charter", "charter": charter(60)}), weighty, true),
        (json!({"type": "seat", "replace": [{"from": OPS, "to": STRANGER}]}), weighty, true),
        (json!({"type": "upgrade", "protocol": 2, "document": ZEROS}), weighty, true),
    ] {
        let draft = Draft::new(&[], with(body.clone(), json!({"reason": "why not"})));
        let parsed = Message::parse(&draft.json).unwrap().body;
        let kind = parsed.kind();
        let Body::Proposal { act, .. } = parsed else { panic!("{body} is no proposal") };
        assert_eq!(body["type"], kind);
        assert_eq!((act.quorum(), act.timelock(WINDOWS)), needs, "{body}");
        assert_eq!(
            [act.may_vote(&outsider), act.may_vote(&insider)],
            [outsider_votes, true],
            "{body}"
        );
        assert_eq!(act.is_constitutional(), ["charter", "seat", "upgrade"].contains(&kind));
    }
}

#[test]
fn each_threshold_is_met_by_exactly_its_weight() {
    for (act, one_short, enough, reached) in [
        (break_glass("realm"), vec![EXEC], vec![OPS, VENDOR], "effective"),
        (
            json!({"type": "remove", "host": HOST}),
            vec![EXEC, AUDITOR],
            vec![EXEC, OPS, VENDOR],
            "timelocked",
        ),
        (
            part("net", &["a"]),
            vec![EXEC, AUDITOR, OPS],
            vec![EXEC, OPS, VENDOR, PARTNER],
            "timelocked",
        ),
    ] {
        let stages = [one_short, enough].map(|signers| {
            let mut story = Story::founded();
            let id = story.propose(&signers, act.clone()).unwrap();
            story.realm.proposal(id).unwrap().stage.name()
        });
        assert_eq!(stages, ["open", reached]);
    }
}

#[test]
fn a_new_charter_waits_twice_and_its_new_seats_sign_the_last_commit() {
    let (mut story, mut next) = (Story::founded(), charter(60));
    next["seats"][1]["account"] = json!(STRANGER);
    let id = story.propose(&SEATS, json!({"type": "charter", "charter": next})).unwrap();
    for is_last in [false, true] {
        let ready = story.time.plus(TIMELOCK);
        assert_eq!(story.realm.proposal(id).unwrap().stage, Stage::Timelocked { ready, is_last });
        story.wait(TIMELOCK - 3);
        assert_eq!(story.send(&[EXEC], about("commit", id)).is_ok(), !is_last);
    }
    assert_rejected(story.send(&[EXEC], about("commit", id)), "incoming_seat_missing");
    story.send(&[EXEC, STRANGER], about("commit", id)).unwrap();
    assert_eq!(json!(story.realm.charter()), next);
}

#[test]
fn each_template_makes_a_valid_charter_with_the_default_prose_and_windows() {
    let accounts: Vec<_> = (0..5).map(account).collect();
    for (template, weights, thresholds) in [
        (Template::FiveSeats, vec![3, 2, 2, 2, 3], [4, 7, 9]),
        (Template::ThreeSeats, vec![1, 1, 1], [2, 2, 2]),
    ] {
        let made = template.charter(&accounts).unwrap();
        assert_eq!(Vec::from_iter(made.seats().iter().map(|seat| seat.weight)), weights);
        let quorums = [Quorum::Emergency, Quorum::Ordinary, Quorum::Charter];
        assert_eq!(quorums.map(|quorum| made.threshold(quorum)), thresholds);
        assert_eq!(made.thresholds(), template.thresholds());
        assert_eq!(made.document(), Hash::of(Template::PROSE.as_bytes()));
        assert_eq!(made.seat("seat-1").unwrap().role, Role::TenantOps);
        assert_eq!(
            json!(made.windows()),
            json!({"emergency": 3600, "ordinary": 172_800, "charter": 172_800, "erasure": 2_592_000, "proposal": 1_209_600})
        );
    }
}
