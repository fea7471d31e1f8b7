//! One pass over one log, which hands each record to each check.

use qkernel_charter::{Decision, Denial, Hash, Mandate, Time, Verdict};
use qkernel_record::{Call, Event, Excerpt, Part, Reader, Stored, TreeHead, Verified};

use super::approvals::Approvals;
use super::copies::Checkpoints;
use super::ledger::Ledger;
use super::permit::Judge;
use super::sealed::Keys;
use super::spending::Spending;
use super::state::{Current, State};
use super::stops::{Permitted, Stops};
use super::tally::Tally;
use super::timing::{ANCHOR_GRACE_SECONDS, Timing};
use super::{LogReport, Resource, Seen, integrity, orders};
use crate::evidence::Range;
use crate::finding::{At, Findings};
use crate::replay::States;
use crate::{Anchored, Error, Evidence, Kind, Replay};

pub(super) struct Pass<'a> {
    replay: &'a Replay,
    log: &'a str,
    host: &'a str,
    findings: &'a mut Findings,
    anchors: Vec<Anchored<'a>>,
    /// How many anchors have held.
    passed: usize,
    checkpoints: Checkpoints,
    keys: Keys<'a>,
    /// The first record at hand.
    first: u64,
    /// Whether any record still has a sealed part.
    is_sealed: bool,
    may_lack_parts: bool,
    /// The first and last record that has lost a sealed part.
    lacking: Option<(u64, u64)>,
    /// The latest time of a record that names a state.
    end: Time,
    timing: Timing,
    judge: Judge<'a>,
    approvals: Approvals,
    ledger: Ledger<'a>,
    spending: Spending,
    tally: Tally,
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        replay: &'a Replay,
        evidence: &'a Evidence,
        log: &'a str,
        keys: Keys<'a>,
        findings: &'a mut Findings,
    ) -> Self {
        let host = host_of(log);
        Self {
            anchors: replay.anchors(log),
            passed: 0,
            checkpoints: Checkpoints::new(replay, evidence, log, findings),
            keys,
            first: 0,
            is_sealed: false,
            may_lack_parts: evidence.is_skeleton_only,
            lacking: None,
            end: Time::from_unix(0),
            timing: Timing::new(),
            judge: Judge::new(host),
            approvals: Approvals::default(),
            ledger: Ledger::new(replay.realm()),
            spending: Spending::default(),
            tally: Tally::default(),
            replay,
            log,
            host,
            findings,
        }
    }

    pub(super) fn run(
        mut self,
        reader: &Reader,
        states: &mut States<'_>,
        stops: &mut Stops,
        see: &mut impl FnMut(&Seen<'_>) -> Result<(), Error>,
    ) -> Result<LogReport, Error> {
        let heads: Vec<TreeHead> = self.anchors.iter().map(|anchor| anchor.head).collect();
        let (mut records, mut current, mut size) =
            (reader.records_ahead(&heads)?, Current::default(), 0);
        let damage = loop {
            self.checkpoints.pass(size, || records.head(), self.findings);
            if heads
                .get(self.passed)
                .is_some_and(|head| head.size == size && *head == records.head())
            {
                self.pass_anchor(stops);
            }
            match records.next_record() {
                Ok(Some(stored)) => {
                    if stored.is_erased() {
                        self.lacking.get_or_insert((size, size)).1 = size;
                    }
                    see(&self.check(&stored, &mut current, states, stops))?;
                    size += 1;
                }
                Ok(None) => break None,
                Err(error) if integrity::is_damage(&error) => break Some(error),
                Err(error) => return Err(error.into()),
            }
        };
        stops.end_all(self.end);
        let root = Some(Hash(records.head().root));
        match damage {
            Some(error) => {
                integrity::report_damage(&error, reader.diagnose(&error, &heads), self.findings)
            }
            None => self.close(&records.finish()?),
        }
        let verified = self.last_passed().map_or(0, |anchor| anchor.head.size);
        Ok(LogReport { records: size, root, verified, ..self.report() })
    }

    /// Checks an unsealed range, which says nothing of spending or of calls that stay open.
    pub(super) fn run_range(
        mut self,
        range: &Range,
        states: &mut States<'_>,
        stops: &mut Stops,
        see: &mut impl FnMut(&Seen<'_>) -> Result<(), Error>,
    ) -> Result<LogReport, Error> {
        let excerpts = integrity::proven(range, &self.anchors, self.findings);
        self.first = range.excerpts.first().map_or(0, |it| it.indexes().start);
        self.approvals = Approvals::starting_at(self.first);
        self.passed = self.anchors.partition_point(|it| it.head.size <= self.first);
        let (mut current, mut end) = (Current::default(), self.first);
        for stored in excerpts.iter().flat_map(Excerpt::records) {
            if stored.has(Part::Resource) && stored.sealed(Part::Resource).is_none() {
                self.lacking.get_or_insert((end, end)).1 = end;
            }
            see(&self.check(&stored, &mut current, states, stops))?;
            end += 1;
            if let Some(anchor) = self.anchors.get(self.passed).filter(|it| it.head.size == end) {
                self.timing.check_anchor(anchor, self.findings);
                self.passed += 1;
            }
        }
        stops.end_all(self.end);
        let (records, range) = (end - self.first, Some((self.first, end.saturating_sub(1))));
        Ok(LogReport { records, verified: records, range, ..self.report() })
    }

    fn report(mut self) -> LogReport {
        let lacking = self.lacking.filter(|_| !self.may_lack_parts);
        orders::report_erasure(self.replay, self.log, (lacking, self.is_sealed), self.findings);
        orders::report_receipts(self.replay, self.log, self.findings);
        self.tally.end_observing(self.findings);
        LogReport {
            log: self.log.to_owned(),
            anchors: self.anchors.len() as u64,
            counts: self.tally.counts,
            activity: self.tally.activity(),
            undated_blocks: self.timing.undated_blocks.into_iter().collect(),
            milestones: self.tally.milestones,
            latest_refusals: self.tally.refusals.into(),
            ..LogReport::default()
        }
    }

    fn check<'s>(
        &mut self,
        stored: &'s Stored<'s>,
        current: &mut Current,
        states: &mut States<'_>,
        stops: &mut Stops,
    ) -> Seen<'s>
    where
        'a: 's,
    {
        let record = &stored.record;
        let mut at = At { index: stored.index, time: time_of(record.time_micros) };
        let (passed, covering) = (self.last_passed(), self.anchors.get(self.passed));
        let history = (self.replay, states);
        let state = record
            .state
            .and_then(|named| current.resolve(named, at, covering, history, self.findings));
        // A host with no state has only its own clock, and permits nothing.
        if let Some(state) = state {
            let dated = (at, matches!(record.event, Event::Intent(_)));
            at.time =
                self.timing.check_date(dated, state, (passed.as_ref(), covering), self.findings);
            self.end = self.end.max(at.time);
        }
        self.is_sealed |= stored.sealed(Part::Resource).or(stored.sealed(Part::Detail)).is_some();
        let (resource, detail) = self.keys.open(stored, at, self.findings);
        self.tally.count(self.log, at, record, self.findings);

        match record.event {
            Event::Intent(ref call) => {
                let committed = self.ledger.begin(at, call, state, self.findings);
                if let Some(state) = state {
                    self.timing.check_freshness(at, state, self.findings);
                    let permit = Permit {
                        at,
                        call,
                        resource: &resource,
                        is_observed: record.observe,
                        committed,
                    };
                    self.check_permit(&permit, state, stops);
                } else if record.state.is_none() {
                    self.findings.add(Kind::FalseState, at, "it is a permit, and names no state");
                }
            }
            Event::Outcome { intent, .. } if intent < self.first => {}
            Event::Outcome { intent, result, cost } => {
                self.ledger.end(at, (intent, result, cost), (state, self.host), self.findings);
            }
            Event::Refusal(ref call) => {
                let decision =
                    state.and_then(|it| self.judge.decide(&it.realm, call, &resource, at.time));
                let is_own = decision.is_some_and(|it| it.verdict() == Verdict::Allow);
                self.tally.counts.refusals_of_the_hosts_own += u64::from(is_own);
            }
            Event::Escalation(ref call) => {
                self.approvals.escalate(at, call, &resource, self.findings)
            }
            Event::Approval { escalation, approver, answer } => {
                self.approvals.answer(
                    at,
                    (escalation, approver, answer),
                    self.replay.realm(),
                    self.findings,
                );
            }
            Event::Unknown { .. } => {
                let message =
                    "a later release wrote records that this one cannot judge; upgrade it";
                self.findings.stretch(Kind::UnknownKind, at, message);
            }
            ref event => stops.note(self.host, event, at.time),
        }
        Seen { log: self.log, stored, resource, detail }
    }

    fn check_permit(&mut self, permit: &Permit<'_>, state: &State, stops: &Stops) {
        let Permit { at, call, resource, .. } = *permit;
        let exact = self.judge.decide(&state.realm, call, resource, at.time);
        self.tally.counts.permits_with_unread_resource += u64::from(exact.is_none());
        let decision =
            exact.unwrap_or_else(|| self.judge.decide_at_best(&state.realm, call, at.time));
        let approval = self.approvals.redeem(call, resource);
        let mandate = match (decision, approval) {
            (Decision::Allow(mandate), _) | (Decision::Escalate(mandate, _), Ok(())) => mandate,
            (Decision::Escalate(_, why), Err(lack)) => {
                return self.findings.add(
                    Kind::Unapproved,
                    at,
                    format_args!("{permit}: {why}, and {lack}"),
                );
            }
            (Decision::Deny(Denial::UnknownProtocol(version)), _) => {
                let message = format_args!(
                    "the realm had moved to protocol version {version}, which this release cannot judge; upgrade it"
                );
                return self.findings.stretch(Kind::UnknownKind, at, message);
            }
            (Decision::Deny(denial), _) => {
                let kind = match denial {
                    Denial::Stopped(_) | Denial::MandateRevoked(_) => Kind::AfterStop,
                    Denial::BudgetSpent(_) | Denial::OverBudget(_) => Kind::OverBudget,
                    _ => Kind::OutsideGrant,
                };
                return self.findings.add(kind, at, format_args!("{permit}, but {denial}"));
            }
        };
        self.check_charge(permit, mandate, state);
        let request = exact.map(|_| self.judge.request());
        stops.check(at, &Permitted { host: self.host, call, request, state }, self.findings);
    }

    /// The chain knows only anchored spending, and the host also knew what this log holds.
    fn check_charge(&mut self, permit: &Permit<'_>, mandate: &Mandate, state: &State) {
        let (reference, budget) = (&mandate.reference, &mandate.terms.budget);
        if permit.call.mandate != Some(reference.as_str()) {
            let charged = permit.call.mandate.unwrap_or("no mandate");
            let message = format_args!("{permit} under {reference}, and charged to {charged}");
            self.findings.add(Kind::WrongMandate, permit.at, message);
        } else if permit.call.cost > 0 && mandate.spent + permit.committed > budget.amount.into() {
            let anchored_here =
                state.realm.log(self.log).map_or(0, |log| log.spent(reference.as_str()));
            let total = mandate.spent.saturating_sub(anchored_here.into()) + permit.committed;
            if total > budget.amount.into() {
                let message = format_args!(
                    "{permit}, which took {reference} to {total} of its {} {}",
                    budget.amount, budget.unit
                );
                self.findings.add(Kind::OverBudget, permit.at, message);
            }
        }
    }

    fn pass_anchor(&mut self, stops: &Stops) {
        let Some(anchor) = self.anchors.get(self.passed) else { return };
        self.passed += 1;
        self.timing.check_anchor(anchor, self.findings);
        if !self.findings.totals.contains_key(&Kind::TooMuchOpen)
            && !self.findings.totals.contains_key(&Kind::UnknownKind)
        {
            let lag = self.replay.realm().limits().max_staleness_seconds + ANCHOR_GRACE_SECONDS;
            let is_host_stopped = || stops.excuse(self.host, anchor, lag);
            self.spending.check_anchor(anchor, &mut self.ledger, is_host_stopped, self.findings);
        }
    }

    /// The checks that need the whole log.
    fn close(&mut self, log: &Verified) {
        self.checkpoints.end(log.head.size, self.findings);
        self.ledger.close(self.end, self.findings);
        self.spending.close(self.findings);
        integrity::report_tail(log, self.findings);
    }

    fn last_passed(&self) -> Option<Anchored<'a>> {
        self.anchors.get(self.passed.checked_sub(1)?).copied()
    }
}

/// An intent. It displays as who was permitted what.
struct Permit<'a> {
    at: At,
    call: &'a Call<'a>,
    resource: &'a Resource,
    is_observed: bool,
    /// What its mandate has committed in this log, this call included.
    committed: u128,
}

impl std::fmt::Display for Permit<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mode = if self.is_observed { "let through in observe mode to" } else { "permitted" };
        write!(f, "{} was {mode} {:.200}", self.call.agent, self.call.action)?;
        // A report may be published, so it never quotes a sealed part.
        match self.resource {
            Resource::None => Ok(()),
            Resource::Open(_) => f.write_str(" on its resource"),
            _ => f.write_str(" on some resource"),
        }
    }
}

/// The account that a log is named after.
pub(super) fn host_of(log: &str) -> &str {
    log.split_once('/').map_or(log, |(host, _)| host)
}

/// A record's time, kept to the years that can be written.
pub(super) fn time_of(micros: i64) -> Time {
    Time::from_unix(micros.div_euclid(1_000_000).clamp(0, 253_402_300_799))
}
