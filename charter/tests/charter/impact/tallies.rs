//! Who has approved, and who could complete a quorum.

use std::collections::BTreeSet;

use fastrand::Rng;
use qkernel_charter::{Account, Coalitions, EntryId, Role, Seat, Tally};
use qkernel_scenario::*;
use serde_json::{Value, json};

use crate::shorthand::*;

fn tally(story: &Story, id: EntryId) -> Value {
    json!(Tally::of(story.realm.proposal(id).unwrap(), story.realm.charter().unwrap()))
}

fn seats(weights: impl IntoIterator<Item = u64>) -> Vec<Seat> {
    let seat = |(place, weight)| Seat {
        account: format!("seat-{place}").parse().unwrap(),
        role: Role::Member,
        weight,
    };
    weights.into_iter().enumerate().map(seat).collect()
}

#[test]
fn a_tally_counts_approvals_and_names_who_could_complete_them() {
    let mut story = Story::founded();
    let id = story.propose(&[VENDOR], part("net", &["net.get"])).unwrap();
    story.send(&[OPS], about("approve", id)).unwrap();
    assert_eq!(
        tally(&story, id),
        json!({
            "quorum": "charter", "threshold": 9, "weight": 4, "approved": [VENDOR, OPS],
            "could_complete": {"among": [EXEC, PARTNER, AUDITOR], "any": 2, "smaller": [], "has_more": false},
        })
    );
    story.send(&[EXEC, PARTNER], about("approve", id)).unwrap();
    let complete = tally(&story, id);
    assert_eq!((&complete["weight"], &complete["could_complete"]), (&json!(9), &Value::Null));
}

#[test]
fn a_seat_with_no_vote_completes_nothing() {
    let mut story = Story::founded();
    let id =
        story.propose(&[OPS, PARTNER], json!({"type": "remove", "principal": TENANT})).unwrap();
    let tally = tally(&story, id);
    assert_eq!(tally["approved"], json!([OPS]));
    assert_eq!(tally["could_complete"]["among"], json!([EXEC, VENDOR, AUDITOR]));
}

#[test]
fn at_most_twelve_coalitions_are_listed() {
    for (light, listed, has_more) in [(11, 11, false), (12, 12, false), (13, 12, true)] {
        let found = Coalitions::reaching(11, &seats([vec![1; light], vec![10]].concat()));
        assert_eq!((found.any, found.smaller.len(), found.has_more), (Some(11), listed, has_more));
    }
}

#[test]
fn coalitions_are_those_that_trying_every_group_finds() {
    let (mut rng, mut listed) = (Rng::with_seed(1), 0);
    for _ in 0..200 {
        let seats = seats((0..rng.u8(1..8)).map(|_| rng.u64(1..6)));
        let needed = rng.u64(1..18);
        let group = |mask: u32| -> Vec<&Seat> {
            (0..seats.len()).filter(|at| mask & (1_u32 << *at) != 0).map(|at| &seats[at]).collect()
        };
        let groups: Vec<_> = (1..1_u32 << seats.len()).map(group).collect();
        let weight = |group: &[&Seat]| group.iter().map(|seat| seat.weight).sum::<u64>();
        let any = (1..=seats.len())
            .find(|size| groups.iter().all(|it| it.len() != *size || weight(it) >= needed));
        let smaller: BTreeSet<BTreeSet<&Account>> = groups
            .iter()
            .filter(|it| it.len() < any.unwrap_or(0) && weight(it) >= needed)
            .filter(|it| it.iter().all(|seat| weight(it) - seat.weight < needed))
            .map(|it| it.iter().map(|seat| &seat.account).collect())
            .collect();

        let found = Coalitions::reaching(needed, &seats);
        let distinct: BTreeSet<BTreeSet<&Account>> =
            found.smaller.iter().map(|group| group.iter().collect()).collect();
        assert_eq!((found.any, found.has_more), (any, smaller.len() > 12), "{needed} of {seats:?}");
        assert_eq!([found.smaller.len(), distinct.len()], [smaller.len().min(12); 2]);
        assert!(distinct.is_subset(&smaller) && found.smaller.is_sorted_by_key(Vec::len));
        listed += distinct.len();
    }
    assert!(listed > 50, "only {listed} groups were listed");
}
