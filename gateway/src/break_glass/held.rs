//! The break-glass transactions that a host holds, and the stops that they add up to.

use std::path::PathBuf;

use qkernel_charter::{
    Account, Act, Body, Entry, EntryId, Message, Narrowing, Proposal, Realm, Target, Time,
};
use qkernel_hive::Transaction;
use qkernel_record::StopSource;
use serde::{Deserialize, Serialize};

use super::{BreakGlass, BreakGlassError};
use crate::follow::{Agreement, Provisional, has_taken_effect};
use crate::{Error, folder};

pub(crate) struct Held {
    path: PathBuf,
    kept: Kept,
    is_saved: bool,
}

/// `break-glass.json`.
#[derive(Default, Serialize, Deserialize)]
struct Kept {
    /// In the order in which they came, so a proposal is before its approvals.
    transactions: Vec<Signed>,
    /// Kept apart from their transactions, so that nothing in a reversible block can undo one.
    stops: Vec<DirectStop>,
}

/// A transaction whose seats' signatures were checked.
#[derive(Serialize, Deserialize)]
pub(super) struct Signed {
    pub(super) transaction: Transaction,
    pub(super) seats: Vec<Account>,
    json: String,
    proposal: EntryId,
    received: Time,
}

#[derive(Serialize, Deserialize)]
struct DirectStop {
    proposal: EntryId,
    target: Target,
    began: Time,
    expiry: Time,
}

impl Held {
    pub(crate) fn load(path: PathBuf) -> Result<Self, Error> {
        Ok(Self { kept: folder::load(&path)?.unwrap_or_default(), path, is_saved: true })
    }

    pub(crate) fn save(&mut self) -> Result<(), Error> {
        if !self.is_saved {
            folder::save(&self.path, &self.kept)?;
            self.is_saved = true;
        }
        Ok(())
    }

    pub(crate) fn save_or_warn(&mut self) {
        if let Err(error) = self.save() {
            tracing::error!(%error, "a direct stop may not outlast a restart");
        }
    }

    pub(crate) fn stops<'a>(&'a self, realm: &'a Realm) -> impl Iterator<Item = Provisional> {
        self.kept.stops.iter().filter_map(|stop| {
            let narrowing = Narrowing::stop(stop.target.clone(), stop.proposal, stop.began);
            Provisional::new(narrowing, StopSource::Direct, realm)
        })
    }

    /// An `approve` waits until its proposal is in a block, since one that gets there first is wasted.
    pub(super) fn to_relay(&self, agreement: &Agreement) -> Vec<Transaction> {
        let can_count = |signed: &&Signed| {
            EntryId::of(&signed.json) == signed.proposal
                || agreement.realm.proposal(signed.proposal).is_some()
                || agreement.beyond().flatten().any(|entry| entry.id() == signed.proposal)
        };
        let ready = self.kept.transactions.iter().filter(can_count);
        ready.map(|signed| signed.transaction.clone()).collect()
    }

    /// Lets go of what the final blocks have taken over, or have passed the expiry of.
    pub(crate) fn prune(&mut self, agreement: &Agreement) {
        let Kept { transactions, stops } = &mut self.kept;
        let count = transactions.len() + stops.len();
        let matters = |proposal, expiry| {
            agreement.mark.time <= expiry && !has_taken_effect(&agreement.realm, proposal)
        };
        transactions.retain(|signed| matters(signed.proposal, signed.expiry()));
        stops.retain(|stop| matters(stop.proposal, stop.expiry));
        self.is_saved &= count == transactions.len() + stops.len();
    }

    /// Starts a stop for each proposal that has its quorum, counting seats that signed on chain.
    pub(crate) fn add_up(&mut self, agreement: &Agreement) {
        if self.kept.transactions.iter().all(|signed| self.has_stop(signed.proposal)) {
            return;
        }
        for outlook in self.outlooks(agreement) {
            for signed in &self.kept.transactions {
                let id = signed.proposal;
                let Some((_, target)) = break_glass_in(&outlook, id) else { continue };
                if has_taken_effect(&outlook, id) && !self.has_stop(id) {
                    let own = self.kept.transactions.iter().filter(|other| other.proposal == id);
                    let (began, expiry) = own
                        .fold((signed.received, signed.expiry()), |last, it| {
                            (last.0.max(it.received), last.1.max(it.expiry()))
                        });
                    let stop = DirectStop { proposal: id, target: target.clone(), began, expiry };
                    self.kept.stops.push(stop);
                    self.is_saved = false;
                }
            }
        }
    }

    pub(super) fn take(
        &mut self,
        signed: Signed,
        agreement: &Agreement,
    ) -> Result<BreakGlass, BreakGlassError> {
        let (realm, id) = (&agreement.realm, signed.proposal);
        if has_taken_effect(realm, id) {
            let known = standing(realm, id).ok_or(BreakGlassError::UnknownProposal(id))?;
            let is_in_force = realm.stop(&known.target).is_some();
            return if is_in_force { Ok(known) } else { Err(BreakGlassError::Over(id)) };
        }

        let mut best: Result<BreakGlass, _> = Err(BreakGlassError::UnknownProposal(id));
        for mut outlook in self.outlooks(agreement) {
            let applied = outlook.apply(&signed.entry(agreement));
            let Some((proposal, _)) = break_glass_in(&outlook, id) else { continue };
            // One that is counted already, here or in a block, is no fault.
            let is_counted = has_taken_effect(&outlook, id)
                || signed.received < proposal.expires
                    && signed.seats.iter().all(|seat| proposal.is_approved_by(seat.as_str()));
            match (applied, standing(&outlook, id)) {
                (_, Some(it)) if is_counted => {
                    best = Ok(best.ok().filter(|best| best.weight >= it.weight).unwrap_or(it));
                }
                (Err(why), _) if best.is_err() => {
                    best = Err(BreakGlassError::Rejected(why.to_string()));
                }
                _ => {}
            }
        }
        let best = best?;
        self.keep(signed)?;
        self.add_up(agreement);
        Ok(BreakGlass { stopped: self.has_stop(id), ..best })
    }

    fn keep(&mut self, signed: Signed) -> Result<(), BreakGlassError> {
        let held = &mut self.kept.transactions;
        if held.iter().any(|other| other.is_same(&signed)) {
            return Ok(());
        }
        // Each seat has room of its own, so one stolen seat cannot crowd the others out.
        let count = |seat| held.iter().filter(|other| other.seats.contains(seat)).count();
        if signed.seats.iter().all(|seat| count(seat) >= MAX_FOR_A_SEAT) {
            return Err(BreakGlassError::TooMany(MAX_FOR_A_SEAT));
        }
        for stop in self.kept.stops.iter_mut().filter(|stop| stop.proposal == signed.proposal) {
            stop.expiry = stop.expiry.max(signed.expiry());
        }
        held.push(signed);
        self.is_saved = false;
        Ok(())
    }

    fn has_stop(&self, proposal: EntryId) -> bool {
        self.kept.stops.iter().any(|stop| stop.proposal == proposal)
    }

    /// The realm as it would be with all that is held: after the final blocks alone, and after
    /// each feed's newer ones.
    fn outlooks(&self, agreement: &Agreement) -> Vec<Realm> {
        let beyond = agreement.beyond().map(Iterator::collect::<Vec<_>>);
        let tails = beyond.filter(|tail| !tail.is_empty()).chain([Vec::new()]);
        let held: Vec<_> = self.kept.transactions.iter().map(|it| it.entry(agreement)).collect();
        let fold = |tail: Vec<&Entry>| {
            let mut outlook = agreement.realm.clone();
            tail.into_iter().chain(&held).for_each(|entry| drop(outlook.apply(entry)));
            outlook
        };
        tails.map(fold).collect()
    }
}

impl Signed {
    pub(super) fn new(
        json: String,
        seats: Vec<Account>,
        transaction: Transaction,
        received: Time,
    ) -> Result<Self, BreakGlassError> {
        let message = Message::parse(&json);
        let proposal = match message.map_err(|it| BreakGlassError::Malformed(it.to_string()))?.body
        {
            Body::Proposal { act: Act::BreakGlass(_), .. } => EntryId::of(&json),
            Body::Approve(proposal) => proposal,
            other => return Err(BreakGlassError::Malformed(format!("it is a {}", other.kind()))),
        };
        Ok(Self { transaction, seats, json, proposal, received })
    }

    fn expiry(&self) -> Time {
        Time::from_unix(self.transaction.expiration.unix().into())
    }

    fn is_same(&self, other: &Self) -> bool {
        (&self.json, &self.seats, self.expiry()) == (&other.json, &other.seats, other.expiry())
    }

    fn entry(&self, agreement: &Agreement) -> Entry {
        Entry {
            block: agreement.mark.block.saturating_add(1),
            time: self.received,
            required_auths: self.seats.iter().map(Account::to_string).collect(),
            required_posting_auths: Vec::new(),
            json: self.json.clone(),
        }
    }
}

fn break_glass_in(realm: &Realm, id: EntryId) -> Option<(&Proposal, &Target)> {
    let proposal = realm.proposal(id)?;
    let Act::BreakGlass(target) = &*proposal.act else { return None };
    Some((proposal, target))
}

fn standing(realm: &Realm, id: EntryId) -> Option<BreakGlass> {
    let ((proposal, target), charter) = (break_glass_in(realm, id)?, realm.charter()?);
    Some(BreakGlass {
        proposal: id,
        target: target.clone(),
        stopped: has_taken_effect(realm, id),
        weight: proposal.weight(charter),
        threshold: charter.thresholds().emergency,
    })
}

const MAX_FOR_A_SEAT: usize = 32;

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::folder::golden;

    pub(in crate::break_glass) fn golden_transaction() -> Transaction {
        golden::open::<Kept>("break-glass.json").transactions.remove(0).transaction
    }

    #[test]
    fn the_golden_break_glass_opens_whole_and_stops_its_target() {
        let kept: Kept = golden::open("break-glass.json");
        let entry = EntryId::of(&kept.transactions[0].json);
        let held = Held::load(golden::path("break-glass.json")).unwrap();
        let realm = Realm::new("acme-council".parse().unwrap(), None);
        let stops: Vec<_> = held.stops(&realm).map(|stop| (stop.target, stop.entry)).collect();
        assert_eq!(stops, [("run:nightly".to_owned(), entry)]);
    }
}
