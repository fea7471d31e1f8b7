//! The life of a proposal: propose, approve, retract, veto, commit.

use std::sync::Arc;

use super::{Approval, Change, Proposal, Realm, Stage, Step};
use crate::council::Charter;
use crate::entry::{Act, RulePatch, Stamp};
use crate::rejection::Rejection;
use crate::value::{Account, EntryId, Text, Time};

impl Realm {
    pub(super) fn propose(
        &mut self,
        act: Act,
        reason: Text,
        step: &mut Step<'_>,
    ) -> Result<(), Rejection> {
        let (id, time) = (step.stamp.entry, step.stamp.time);
        if let Some(known) = self.proposal(id) {
            // So nobody can spoil a co-signed entry by sending its text first.
            let is_open = *known.stage_at(time) == Stage::Open;
            return if is_open { self.approve(id, step) } else { Err(Rejection::RepeatedEntry) };
        }
        let proposers = match &act {
            Act::RulePatch(RulePatch { origin: Some((host, agent)), .. }) => {
                self.check_relayed_patch(host, agent, step)?;
                vec![host.clone()]
            }
            _ => self.voters(&act, step)?,
        };
        self.check_conditions(&act, time)?;

        let mut proposal = self.draft(act, reason, proposers.clone(), step)?;
        if let Act::RulePatch(patch) = &*proposal.act {
            if let Some((host, _)) = &patch.origin {
                self.note_relayed_patch(host, step);
            }
            proposal.stage = Stage::Staged;
        } else if proposal.add_approvals(proposers, &self.founded()?.charter, step.stamp) {
            return self.take_effect(proposal, step);
        }
        self.proposals.put(proposal, step);
        Ok(())
    }

    pub(super) fn approve(&mut self, id: EntryId, step: &mut Step<'_>) -> Result<(), Rejection> {
        let proposal = self.open_proposal(id, step)?;
        let mut voters = self.voters(&proposal.act, step)?;
        voters.retain(|voter| !proposal.is_approved_by(voter.as_str()));
        if voters.is_empty() {
            return Err(Rejection::AlreadyApproved(id));
        }
        // Changed in place, since most of a council's entries are approvals.
        let charter = &self.founding.as_ref().ok_or(Rejection::NotFounded)?.charter;
        let proposal = self.proposals.get_mut(id).ok_or(Rejection::UnknownProposal(id))?;
        if proposal.add_approvals(voters, charter, step.stamp) {
            let proposal = proposal.clone();
            return self.take_effect(proposal, step);
        }
        step.changes.push(Change::Proposal(id));
        Ok(())
    }

    pub(super) fn retract(&mut self, id: EntryId, step: &mut Step<'_>) -> Result<(), Rejection> {
        let mut proposal = self.open_proposal(id, step)?.clone();
        let before = proposal.approvals.len();
        for seat in self.signing_seats(step)? {
            proposal.approvals.retain(|approval| approval.seat != seat.account);
        }
        if proposal.approvals.len() == before {
            return Err(Rejection::NotApproved(id));
        }
        self.proposals.put(proposal, step);
        Ok(())
    }

    pub(super) fn veto(
        &mut self,
        id: EntryId,
        reason: Text,
        step: &mut Step<'_>,
    ) -> Result<(), Rejection> {
        let proposal = self.known_proposal(id)?;
        let Stage::Timelocked { .. } = proposal.stage_at(step.stamp.time) else {
            return Err(proposal.wrong_stage(step.stamp.time, "timelocked"));
        };
        let stage = Stage::Vetoed { by: self.voters(&proposal.act, step)?, reason, at: step.stamp };
        self.proposals.put(Proposal { stage, ..proposal.clone() }, step);
        Ok(())
    }

    pub(super) fn commit(&mut self, id: EntryId, step: &mut Step<'_>) -> Result<(), Rejection> {
        let (proposal, time) = (self.known_proposal(id)?, step.stamp.time);
        let &Stage::Timelocked { ready, is_last } = proposal.stage_at(time) else {
            return Err(proposal.wrong_stage(time, "timelocked"));
        };
        if !(matches!(*proposal.act, Act::RulePatch(_)) && self.a_running_host_signed(step)) {
            self.signing_seats(step)?;
        }
        if time < ready {
            return Err(Rejection::Timelocked { proposal: id, ready });
        }
        self.check_conditions(&proposal.act, time)?;
        if let Act::Erase(log) = &*proposal.act
            && self.reviews.is_disputed(log)
        {
            return Err(Rejection::LogDisputed(log.clone()));
        }

        let charter = &self.founded()?.charter;
        if !is_last {
            let mut proposal = proposal.clone();
            proposal.start_timelock(time.plus(charter.windows().charter), true, charter);
            self.proposals.put(proposal, step);
            return Ok(());
        }
        let incoming = proposal.act.incoming_seats(charter);
        if let Some(absent) =
            incoming.into_iter().find(|account| !step.is_signed_by(account.as_str()))
        {
            return Err(Rejection::IncomingSeatMissing(absent));
        }
        self.take_effect(proposal.clone(), step)
    }

    /// A new proposal, open and with no approvals.
    pub(super) fn draft(
        &self,
        act: Act,
        reason: Text,
        proposers: Vec<Account>,
        step: &Step<'_>,
    ) -> Result<Proposal, Rejection> {
        let windows = self.founded()?.charter.windows();
        let window =
            if matches!(act, Act::BreakGlass(_)) { windows.emergency } else { windows.proposal };
        Ok(Proposal {
            proposed: step.stamp,
            json: step.entry.json.as_str().into(),
            subjects: self.subjects(&act).into(),
            act: Arc::new(act),
            reason,
            proposers,
            approvals: Vec::new(),
            stage: Stage::Open,
            expires: step.stamp.time.plus(window),
            verdict: None,
            receipt: None,
        })
    }

    fn open_proposal(&self, id: EntryId, step: &Step<'_>) -> Result<&Proposal, Rejection> {
        let proposal = self.known_proposal(id)?;
        match proposal.stage_at(step.stamp.time) {
            Stage::Open => Ok(proposal),
            _ => Err(proposal.wrong_stage(step.stamp.time, "open")),
        }
    }

    /// The signing seats that may vote on `act`; an error if there is none.
    fn voters(&self, act: &Act, step: &Step<'_>) -> Result<Vec<Account>, Rejection> {
        let seats = self.signing_seats(step)?.into_iter();
        let voters: Vec<Account> =
            seats.filter(|seat| act.may_vote(seat)).map(|seat| seat.account.clone()).collect();
        if voters.is_empty() { Err(Rejection::NoVote) } else { Ok(voters) }
    }
}

impl Proposal {
    /// Adds approvals, and at its quorum starts its timelock. True if it has none, and must take effect now.
    fn add_approvals(&mut self, seats: Vec<Account>, charter: &Charter, given: Stamp) -> bool {
        self.approvals.extend(seats.into_iter().map(|seat| Approval { seat, given }));
        if self.weight(charter) < charter.threshold(self.act.quorum()) {
            return false;
        }
        let Some(seconds) = self.act.timelock(charter.windows()) else { return true };
        self.start_timelock(given.time.plus(seconds), !self.act.is_constitutional(), charter);
        false
    }

    fn start_timelock(&mut self, ready: Time, is_last: bool, charter: &Charter) {
        self.stage = Stage::Timelocked { ready, is_last };
        self.expires = ready.plus(charter.windows().proposal);
    }
}
