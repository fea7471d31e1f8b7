//! Who has approved, and which seats together carry enough weight.

use std::cmp::Reverse;

use serde::Serialize;

use crate::council::{Charter, Quorum, Seat};
use crate::realm::Proposal;
use crate::value::Account;

/// A proposal's approvals against its threshold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// Which threshold it needs.
    pub quorum: Quorum,
    /// That threshold.
    pub threshold: u64,
    /// The weight that it has.
    pub weight: u64,
    /// Who has approved, oldest first.
    pub approved: Vec<Account>,
    /// Who could bring it to the threshold; `None` once it is there.
    pub could_complete: Option<Coalitions>,
}

/// The ways in which some seats can reach a weight.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Coalitions {
    /// The seats in question.
    pub among: Vec<Account>,
    /// Any this many of them reach it; `None` if not even all of them do.
    pub any: Option<usize>,
    /// Smaller groups that reach it with no seat to spare, smallest first.
    pub smaller: Vec<Vec<Account>>,
    /// Whether there are more such groups than are listed.
    pub has_more: bool,
}

impl Tally {
    /// Counts `proposal` under `charter`.
    pub fn of(proposal: &Proposal, charter: &Charter) -> Self {
        let quorum = proposal.act.quorum();
        let (threshold, weight) = (charter.threshold(quorum), proposal.weight(charter));
        let undecided = charter.seats().iter().filter(|seat| {
            proposal.act.may_vote(seat) && !proposal.is_approved_by(seat.account.as_str())
        });
        Self {
            quorum,
            threshold,
            weight,
            approved: proposal.approvals.iter().map(|approval| approval.seat.clone()).collect(),
            could_complete: (weight < threshold)
                .then(|| Coalitions::reaching(threshold - weight, undecided)),
        }
    }
}

impl Coalitions {
    const MAX_LISTED: usize = 12;

    /// The groups among `seats` that weigh at least `weight`.
    #[doc(hidden)]
    pub fn reaching<'a>(weight: u64, seats: impl IntoIterator<Item = &'a Seat>) -> Self {
        let mut seats: Vec<&Seat> = seats.into_iter().collect();
        let among = seats.iter().map(|seat| seat.account.clone()).collect();
        seats.sort_by_key(|seat| Reverse(seat.weight));
        let lightest = |count| seats.iter().rev().take(count).map(|it| it.weight).sum::<u64>();
        let any = (1..=seats.len()).find(|count| lightest(*count) >= weight);
        let mut smaller = Vec::new();
        for size in 1..any.unwrap_or(0) {
            Self::collect(&seats, size, weight, &mut Vec::new(), &mut smaller);
        }
        let has_more = smaller.len() > Self::MAX_LISTED;
        smaller.truncate(Self::MAX_LISTED);
        Self { among, any, smaller, has_more }
    }

    /// Seats join heaviest first, so a group that gets there only with its last one has none to spare.
    fn collect(
        seats: &[&Seat],
        places: usize,
        lacking: u64,
        group: &mut Vec<Account>,
        found: &mut Vec<Vec<Account>>,
    ) {
        let best: u64 = seats.iter().take(places).map(|seat| seat.weight).sum();
        let Some((seat, rest)) = seats.split_first() else { return };
        if best < lacking || found.len() > Self::MAX_LISTED {
            return;
        }
        group.push(seat.account.clone());
        if seat.weight < lacking {
            Self::collect(rest, places - 1, lacking - seat.weight, group, found);
        } else if places == 1 {
            found.push(group.clone());
        }
        group.pop();
        Self::collect(rest, places, lacking, group, found);
    }
}
