//! What a log holds, in figures whose size does not grow with it.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;

use qkernel_charter::{Time, Visible};
use qkernel_record::{Completion, Event, Record};
use serde::Serialize;

use crate::finding::{At, Findings};
use crate::{Kind, Milestone};

/// How many records of each sort a log has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// Calls that went ahead.
    pub permits: u64,
    /// Those of them whose resource could not be read, so that all but the resource was checked.
    pub permits_with_unread_resource: u64,
    /// Calls that were refused.
    pub refusals: u64,
    /// Those of them that the realm is shown to have allowed. A host may add reasons to deny.
    pub refusals_of_the_hosts_own: u64,
    /// Calls that were held for approval.
    pub escalations: u64,
    /// Calls that a crash cut off.
    pub unknown_outcomes: u64,
    /// Exchanges with a model.
    pub exchanges: u64,
}

/// Permits and refusals over time, in at most 120 periods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Activity {
    /// The length of a period, a power of two.
    pub seconds: u64,
    /// The permits and the refusals of each period that has any, by its start.
    pub periods: BTreeMap<Time, [u64; 2]>,
}

/// A call that was refused. Its texts are the agent's own, and `Display` makes them safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Refused {
    /// Its record.
    pub index: u64,
    /// Who asked.
    pub agent: String,
    /// For what.
    pub action: String,
    /// The code of the cause.
    pub reason: String,
    /// Whether it is shown to lie under an anchored root.
    pub is_anchored: bool,
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [agent, action, reason] =
            [&self.agent, &self.action, &self.reason].map(|it| Visible(it));
        let place =
            if self.is_anchored { "under an anchored root" } else { "under no anchored root" };
        write!(f, "record {}, {place}: {agent} was refused {action} ({reason})", self.index)
    }
}

#[derive(Default)]
pub(super) struct Tally {
    pub(super) refusals: VecDeque<Refused>,
    pub(super) counts: Counts,
    pub(super) milestones: Vec<Milestone>,
    periods: BTreeMap<i64, [u64; 2]>,
    /// A period has two to the power of this many seconds.
    shift: u32,
    /// The first and the last record of the present run in observe mode.
    observed: Option<(At, At)>,
}

impl Tally {
    pub(super) fn count(
        &mut self,
        log: &str,
        at: At,
        record: &Record<'_>,
        findings: &mut Findings,
    ) {
        if record.observe {
            self.observed.get_or_insert((at, at)).1 = at;
        } else if self.observed.is_some() {
            self.end_observing(findings);
        }
        let mut milestone = |kind, text: std::fmt::Arguments<'_>| {
            if self.milestones.len() < MAX_MILESTONES {
                self.milestones.push(Milestone::in_log(log, at, kind, text));
            }
        };
        match record.event {
            Event::Intent(_) => {
                self.counts.permits += 1;
                self.add_call(at.time, [1, 0]);
            }
            Event::Refusal(call) => {
                if self.refusals.len() == LATEST_REFUSALS {
                    self.refusals.pop_front();
                }
                let [agent, action, reason] =
                    [call.agent, call.action, call.cause.unwrap_or_default()].map(str::to_owned);
                self.refusals.push_back(Refused {
                    index: at.index,
                    agent,
                    action,
                    reason,
                    is_anchored: false,
                });
                self.counts.refusals += 1;
                self.add_call(at.time, [0, 1]);
            }
            Event::Escalation(_) => self.counts.escalations += 1,
            Event::Exchange { .. } => self.counts.exchanges += 1,
            Event::Outcome { result: Completion::Unknown, .. } => self.counts.unknown_outcomes += 1,
            Event::HostStart { software } => {
                milestone("host_start", format_args!("{software} started"))
            }
            Event::HostStop => milestone("host_stop", format_args!("the host stopped")),
            Event::StopStart { target, .. } => {
                milestone("stop_start", format_args!("a provisional stop of {target} began"))
            }
            Event::StopEnd { target, .. } => {
                milestone("stop_end", format_args!("a provisional stop of {target} ended"))
            }
            _ => {}
        }
    }

    pub(super) fn end_observing(&mut self, findings: &mut Findings) {
        if let Some((first, last)) = self.observed.take() {
            let message =
                format_args!("the host only observed, from {} to {}", first.time, last.time);
            findings.add_range(
                Kind::ObserveMode,
                first.index..=last.index,
                Some(first.time),
                message,
            );
        }
    }

    pub(super) fn activity(&self) -> Activity {
        let periods =
            self.periods.iter().map(|(at, calls)| (Time::from_unix(at << self.shift), *calls));
        Activity { seconds: 1 << self.shift, periods: periods.collect() }
    }

    fn add_call(&mut self, time: Time, calls: [u64; 2]) {
        let period = time.unix() >> self.shift;
        if let Some(mut last) = self.periods.last_entry().filter(|last| *last.key() == period) {
            return add(last.get_mut(), calls);
        }
        add(self.periods.entry(period).or_default(), calls);
        while self.periods.len() > MAX_PERIODS {
            self.shift += 1;
            for (period, calls) in std::mem::take(&mut self.periods) {
                add(self.periods.entry(period >> 1).or_default(), calls);
            }
        }
    }
}

fn add([permits, refusals]: &mut [u64; 2], [more_permits, more_refusals]: [u64; 2]) {
    *permits += more_permits;
    *refusals += more_refusals;
}

const LATEST_REFUSALS: usize = 5;
const MAX_PERIODS: usize = 120;
const MAX_MILESTONES: usize = 1000;
