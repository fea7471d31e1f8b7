//! Intents, their outcomes, and what each mandate has spent in one log.

use foldhash::HashMap;
use qkernel_charter::{Mandate, Realm, Time};
use qkernel_record::{Call, Completion};
use smol_str::SmolStr;

use super::state::State;
use super::timing::SKEW_SECONDS;
use crate::Kind;
use crate::finding::{At, Findings};

pub(super) struct Ledger<'r> {
    /// The last state, which has every mandate that the history ever had.
    realm: &'r Realm,
    pub(super) accounts: Vec<Account<'r>>,
    places: HashMap<&'r str, usize>,
    open: HashMap<u64, Open>,
}

/// One mandate's figures.
pub(super) struct Account<'r> {
    pub(super) mandate: &'r Mandate,
    /// The sum of its outcomes' costs.
    pub(super) settled: u128,
    /// What the host held against the budget when it decided: no call counts for more than it reserved.
    committed: u128,
}

struct Open {
    time: Time,
    deadline: Time,
    account: Option<usize>,
    cost: u64,
    run: Option<SmolStr>,
    /// The block of the state that it was decided under.
    block: u32,
}

impl<'r> Ledger<'r> {
    pub(super) fn new(realm: &'r Realm) -> Self {
        Self { realm, accounts: Vec::new(), places: HashMap::default(), open: HashMap::default() }
    }

    /// Opens a call, and gives all that its mandate has now committed in this log.
    pub(super) fn begin(
        &mut self,
        at: At,
        call: &Call<'_>,
        state: Option<&State>,
        findings: &mut Findings,
    ) -> u128 {
        if self.open.len() >= MAX_OPEN {
            findings.stretch(
                Kind::TooMuchOpen,
                at,
                "too many calls are open to follow these, or their spending",
            );
            return 0;
        }
        let account = call.mandate.and_then(|mandate| self.place_of(mandate));
        let limits = state.map_or_else(|| self.realm.limits(), |state| state.limits);
        let deadline = at.time.plus(limits.call_timeout_seconds);
        let (run, block) = (call.run.map(SmolStr::new), state.map_or(0, |state| state.block));
        self.open.insert(
            at.index,
            Open { time: at.time, deadline, account, cost: call.cost, run, block },
        );
        let Some(account) = account.and_then(|place| self.accounts.get_mut(place)) else {
            return 0;
        };
        account.committed += u128::from(call.cost);
        account.committed
    }

    pub(super) fn end(
        &mut self,
        at: At,
        (intent, result, cost): (u64, Completion, u64),
        (state, host): (Option<&State>, &str),
        findings: &mut Findings,
    ) {
        let Some(open) = self.open.remove(&intent) else {
            if !findings.totals.contains_key(&Kind::TooMuchOpen) {
                let message =
                    format_args!("it is an outcome of record {intent}, which is no open intent");
                findings.add(Kind::StrayRecord, at, message);
            }
            return;
        };
        if cost > open.cost {
            let message = format_args!(
                "the call of record {intent} cost {cost}, and had reserved {}",
                open.cost
            );
            findings.add(Kind::OverReservation, at, message);
        }
        let Some(account) = open.account.and_then(|place| self.accounts.get_mut(place)) else {
            return;
        };
        account.settled += u128::from(cost);
        account.committed = account.committed.saturating_sub(open.cost.saturating_sub(cost).into());

        if let Some(state) =
            state.filter(|state| result == Completion::Succeeded && state.block > open.block)
            && let Some(stop) = state.realm.stop_on(
                account.mandate.terms.agent.as_str(),
                Some(host),
                open.run.as_deref(),
            )
            && stop.since.block > open.block
            && at.time > stop.since.time.plus(SKEW_SECONDS)
        {
            let (target, since) = (&stop.target, stop.since.time);
            let message = format_args!(
                "the call of record {intent} succeeded though {target} was stopped at {since}"
            );
            findings.add(Kind::FinishedAfterStop, at, message);
        }
    }

    /// Reports the calls that are open in a log whose records reach to `end`.
    pub(super) fn close(&self, end: Time, findings: &mut Findings) {
        let mut open = Vec::from_iter(&self.open);
        open.sort_by_key(|(index, _)| **index);
        for (&index, open) in open {
            let at = At { index, time: open.time };
            if end > open.deadline.plus(SKEW_SECONDS) {
                let message = format_args!(
                    "the call had to end by {}, and the log goes on to {end} with no outcome",
                    open.deadline
                );
                findings.add(Kind::NoOutcome, at, message);
            } else {
                findings.add(Kind::OpenIntent, at, "the log ends before this call's outcome");
            }
        }
    }

    /// Made-up mandates get no account, so they take no memory.
    pub(super) fn place_of(&mut self, reference: &str) -> Option<usize> {
        if let Some(place) = self.places.get(reference) {
            return Some(*place);
        }
        let (mandate, place) = (self.realm.mandate(reference)?, self.accounts.len());
        self.accounts.push(Account { mandate, settled: 0, committed: 0 });
        self.places.insert(mandate.reference.as_str(), place);
        Some(place)
    }
}

/// The most calls, or escalations, that may be open at once.
pub(super) const MAX_OPEN: usize = 250_000;

#[cfg(test)]
mod tests {
    use qkernel_record::Verdict;

    use super::*;
    use crate::log::Resource;
    use crate::log::approvals::Approvals;

    #[test]
    fn one_call_or_escalation_too_many_is_reported_as_unchecked() {
        let realm = Realm::new("acme".parse().unwrap(), None);
        let (mut ledger, mut approvals) = (Ledger::new(&realm), Approvals::default());
        let (mut calls, mut escalations) = (Findings::default(), Findings::default());
        let call = Call::new("", "", Verdict::Allow);
        for index in 0..=250_000 {
            let at = At { index, time: Time::from_unix(0) };
            ledger.begin(at, &call, None, &mut calls);
            approvals.escalate(at, &call, &Resource::None, &mut escalations);
        }
        for findings in [calls, escalations] {
            let found = findings.listed.iter().map(|it| (it.kind, it.first));
            assert_eq!(found.collect::<Vec<_>>(), [(Kind::TooMuchOpen, 250_000)]);
        }
    }
}
