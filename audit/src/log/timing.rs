//! A host chooses its records' times, and the chain bounds them on both sides.

use std::collections::BTreeSet;

use qkernel_charter::{Limits, Time};
use qkernel_hive::Client;

use super::state::State;
use crate::finding::{At, Findings};
use crate::{Anchored, Kind};

pub(super) struct Timing {
    /// The latest time that an earlier record gave itself.
    latest_claim: Time,
    /// The latest time that the chain shows to have passed: the block of a state already named.
    latest_block: Time,
    /// The oldest record that waits for the next anchor, and the interval that then held.
    oldest_waiting: Option<(At, u64)>,
    pub(super) undated_blocks: BTreeSet<u32>,
}

impl Timing {
    pub(super) fn new() -> Self {
        let (latest_claim, latest_block) = (Time::from_unix(0), Time::from_unix(0));
        Self { latest_claim, latest_block, oldest_waiting: None, undated_blocks: BTreeSet::new() }
    }

    /// `passed` is the last anchor that does not cover the record, and `covering` the first that does.
    /// It gives the time by which to judge the record.
    pub(super) fn check_date(
        &mut self,
        (at, is_permit): (At, bool),
        state: &State,
        (passed, covering): (Option<&Anchored<'_>>, Option<&Anchored<'_>>),
        findings: &mut Findings,
    ) -> Time {
        let (mut time, drift) = (at.time, drift_seconds(state.limits));
        self.latest_block = self.latest_block.max(state.made.earliest);

        let mut backdated = |what: &str, then: Time| {
            findings.add(
                Kind::Backdated,
                at,
                format_args!("it is dated {time}, but {what} {then}"),
            );
        };
        let in_flight = in_flight_seconds(state.limits);
        if time.plus(SKEW_SECONDS) < self.latest_block {
            backdated(
                "the host had by then folded a block made no earlier than",
                self.latest_block,
            );
        } else if time.plus(drift) < self.latest_claim {
            backdated("it follows a record of", self.latest_claim);
        } else if let Some(anchor) = passed.filter(|anchor| time.plus(in_flight) < anchor.time()) {
            backdated("it is not in the anchor of", anchor.time());
        }
        match covering.map(Anchored::time).filter(|anchored| time > anchored.plus(drift)) {
            Some(anchored) if is_permit => {
                let message = format_args!("it is dated {time}, but was anchored at {anchored}");
                findings.add(Kind::Postdated, at, message);
            }
            // An honest host whose clock is wrong finds every state stale, and records its refusals.
            Some(_) => {
                let message = "the host's clock ran ahead, so these are dated after their anchor; none is a permit";
                findings.stretch(Kind::ClockAhead, at, message);
                // The date shows nothing, so it must excuse nothing that a true one would not.
                let left_out = passed.map_or(0, |anchor| anchor.time().unix());
                let earliest = Time::from_unix(left_out.saturating_sub_unsigned(in_flight));
                time = earliest.max(self.latest_claim).max(self.latest_block);
            }
            None if is_permit || covering.is_some() => {
                self.latest_claim = self.latest_claim.max(time)
            }
            None => {}
        }
        self.oldest_waiting
            .get_or_insert((At { time, ..at }, state.limits.anchor_interval_seconds));
        time
    }

    pub(super) fn check_freshness(&mut self, at: At, state: &State, findings: &mut Findings) {
        let (block, limit) = (state.block, state.limits.max_staleness_seconds);
        let least_age = at.time.seconds_since(state.made.latest);
        if least_age > limit {
            let message = format_args!(
                "it was permitted under block {block}, which was at least {least_age} s old, and the limit is {limit} s"
            );
            findings.add(Kind::StaleState, at, message);
        } else if at.time.seconds_since(state.made.earliest) > limit {
            if self.undated_blocks.len() < MAX_UNDATED_BLOCKS {
                self.undated_blocks.insert(block);
            }
            let message = "the history does not date the blocks named closely enough to rule out stale state; a node does";
            findings.stretch(Kind::AgeUnknown, at, message);
        }
    }

    pub(super) fn check_anchor(&mut self, anchor: &Anchored<'_>, findings: &mut Findings) {
        let Some((oldest, interval)) = self.oldest_waiting.take() else { return };
        let (waited, block) = (anchor.time().seconds_since(oldest.time), anchor.block());
        if waited > interval + ANCHOR_GRACE_SECONDS {
            let message = format_args!(
                "anchored in block {block} after up to {waited} s, where the rule is {interval} s; until then the host could change this"
            );
            let records = oldest.index..=anchor.head.size.saturating_sub(1);
            findings.add_range(Kind::LateAnchor, records, Some(oldest.time), message);
        }
    }
}

/// How long after its anchor a record may be dated. A host whose clock runs further ahead finds every state stale.
pub(crate) fn drift_seconds(limits: Limits) -> u64 {
    limits.max_staleness_seconds + SKEW_SECONDS
}

/// How long before an anchor that lacks it a record may be dated.
pub(crate) fn in_flight_seconds(limits: Limits) -> u64 {
    u64::from(Client::DEFAULT_LIFETIME_SECONDS) + drift_seconds(limits)
}

/// How long a host may take between reading its clock, learning of something and writing a record.
pub(super) const SKEW_SECONDS: u64 = 10;
/// How long an anchor may take to reach a block.
pub(crate) const ANCHOR_GRACE_SECONDS: u64 = 60;
const MAX_UNDATED_BLOCKS: usize = 1000;
