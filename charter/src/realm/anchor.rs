//! Logs as the chain knows them: anchors, spending, erasure and receipts.

use std::ops::Bound;

use super::{Change, Proposal, Realm, Review, ReviewOf, SortedMap, Stage, Step};
use crate::entry::{Act, Anchor, Stamp};
use crate::rejection::Rejection;
use crate::value::{Account, EntryId, Hash, LogId, MandateRef, Time};

/// A log that has been anchored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Log {
    /// Its name.
    pub id: LogId,
    /// How many records its last anchor covers.
    pub size: u64,
    /// Their root.
    pub root: Hash,
    /// That anchor.
    pub anchored: Stamp,
    /// The entry by which its erasure took effect.
    pub erased: Option<Stamp>,
    totals: SortedMap<MandateRef, u64>,
}

impl Log {
    /// Its running total for `mandate`.
    pub fn spent(&self, mandate: &str) -> u64 {
        self.totals.get(mandate).copied().unwrap_or(0)
    }

    /// All its running totals, by mandate.
    pub fn totals(&self) -> impl Iterator<Item = (&MandateRef, u64)> {
        self.totals.iter().map(|(mandate, total)| (mandate, *total))
    }
}

impl Realm {
    /// The anchored log with that name.
    pub fn log(&self, id: &str) -> Option<&Log> {
        self.logs.get(id)
    }

    /// Every anchored log, by name.
    pub fn logs(&self) -> impl Iterator<Item = &Log> {
        self.logs.values()
    }

    /// The anchored logs of one host, by name.
    pub fn logs_of<'a>(&'a self, host: &Account) -> Vec<&'a Log> {
        let prefix = format!("{host}/");
        let from_prefix =
            self.logs.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        from_prefix.map(|(_, log)| log).take_while(|log| log.id.host() == host.as_str()).collect()
    }

    /// The log that an `erase` or `unseal` is about.
    #[doc(hidden)]
    pub fn log_of<'a>(&'a self, act: &'a Act) -> Option<&'a LogId> {
        match act {
            Act::Erase(log) => Some(log),
            Act::Unseal { dispute, .. } => match self.review(*dispute)? {
                Review { of: ReviewOf::Dispute(dispute), .. } => Some(&dispute.log),
                _ => None,
            },
            _ => None,
        }
    }

    /// The unseals and erasures that have waited longer than the charter's `proposal` window for their
    /// receipt at `time`, oldest first, each with its log.
    #[doc(hidden)]
    pub fn overdue_receipts(&self, time: Time) -> Vec<(&Proposal, &LogId)> {
        let window = self.charter().map_or(0, |charter| charter.windows().proposal);
        let is_late = |it: &&Proposal| match it.stage {
            Stage::Effective(by) => it.receipt.is_none() && time.seconds_since(by.time) > window,
            _ => false,
        };
        let late = self.proposals().filter(is_late);
        let mut late: Vec<_> = late.filter_map(|it| Some((it, self.log_of(&it.act)?))).collect();
        late.sort_by_key(|(proposal, _)| (proposal.proposed.block, proposal.id()));
        late
    }

    pub(super) fn accept_anchor(
        &mut self,
        anchor: Anchor,
        step: &mut Step<'_>,
    ) -> Result<(), Rejection> {
        self.check_anchor(&anchor, step)?;
        let Anchor { log: id, size, root, spent, .. } = anchor;
        let mut totals = self.logs.get(&id).map(|log| log.totals.clone()).unwrap_or_default();
        for (mandate, total) in spent.into_iter().flatten() {
            let before = totals.get(&mandate).copied().unwrap_or(0);
            if total != before {
                self.move_total(&id, &mandate, before, total, step);
                totals.insert_mut(mandate, total);
            }
        }
        self.put_log(Log { id, size, root, anchored: step.stamp, erased: None, totals }, step);
        Ok(())
    }

    fn check_anchor(&self, anchor: &Anchor, step: &Step<'_>) -> Result<(), Rejection> {
        let host = anchor.log.host();
        // A stopped host may still pin its record, but not use up anybody's budget.
        match anchor.spent {
            Some(_) => self.require_running_host(host, step)?,
            None => self.require_host(host, step)?,
        }
        let last = self.logs.get(&anchor.log);
        if last.is_some_and(|log| log.erased.is_some()) {
            return Err(Rejection::LogErased(anchor.log.clone()));
        }
        let last_size = last.map_or(0, |log| log.size);
        if anchor.size <= last_size {
            return Err(Rejection::LogDidNotGrow(last_size));
        }
        if !last.map_or(anchor.proof.is_empty(), |log| anchor.extends(log.size, log.root)) {
            return Err(Rejection::BadProof(last_size));
        }
        for (mandate, total) in anchor.spent.iter().flatten() {
            if !self.known_mandate(mandate)?.terms.may_run_on(host) {
                return Err(Rejection::HostNotListed(mandate.clone()));
            }
            let reported = last.map_or(0, |log| log.spent(mandate.as_str()));
            if *total < reported {
                return Err(Rejection::SpendingFell { mandate: mandate.clone(), reported });
            }
        }
        if anchor.is_signed_by(self.registered_host(host)?.key, self.founded()?.genesis.entry) {
            Ok(())
        } else {
            Err(Rejection::BadAnchorSignature)
        }
    }

    pub(super) fn disown(&mut self, host: &Account, step: &mut Step<'_>) {
        let logs: Vec<Log> =
            self.logs_of(host).into_iter().filter(|log| !log.totals.is_empty()).cloned().collect();
        for log in logs {
            log.totals()
                .for_each(|(mandate, total)| self.move_total(&log.id, mandate, total, 0, step));
            self.put_log(Log { totals: SortedMap::default(), ..log }, step);
        }
    }

    pub(super) fn check_erasable(&self, id: &LogId) -> Result<(), Rejection> {
        match self.logs.get(id) {
            None => Err(Rejection::UnknownLog(id.clone())),
            Some(Log { erased: Some(_), .. }) => Err(Rejection::LogErased(id.clone())),
            Some(_) => Ok(()),
        }
    }

    pub(super) fn erase(&mut self, id: &LogId, step: &mut Step<'_>) {
        if let Some(log) = self.logs.get(id) {
            self.put_log(Log { erased: Some(step.stamp), ..log.clone() }, step);
        }
    }

    pub(super) fn accept_receipt(
        &mut self,
        id: EntryId,
        step: &mut Step<'_>,
    ) -> Result<(), Rejection> {
        let proposal = self.known_proposal(id)?;
        let is_due = matches!(proposal.stage, Stage::Effective(_)) && proposal.receipt.is_none();
        let log =
            self.log_of(&proposal.act).filter(|_| is_due).ok_or(Rejection::NoReceiptDue(id))?;
        self.require_host(log.host(), step)?;
        self.proposals.put(Proposal { receipt: Some(step.stamp), ..proposal.clone() }, step);
        Ok(())
    }

    /// Keeps a mandate's spending equal to the sum of its logs' totals when one of them moves.
    fn move_total(
        &mut self,
        log: &LogId,
        mandate: &MandateRef,
        from: u64,
        to: u64,
        step: &mut Step<'_>,
    ) {
        self.edit_mandate(mandate, |mandate| {
            mandate.spent = (mandate.spent + u128::from(to)).saturating_sub(from.into())
        });
        step.changes.extend([
            Change::Spending(log.clone(), mandate.clone()),
            Change::Mandate(mandate.clone()),
        ]);
    }

    fn put_log(&mut self, log: Log, step: &mut Step<'_>) {
        step.changes.push(Change::Log(log.id.clone()));
        self.logs.insert_mut(log.id.clone(), log);
    }
}
