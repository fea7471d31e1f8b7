//! Proposals as the realm keeps them.

use std::sync::Arc;

use super::{Change, Map, Realm, Set, Step};
use crate::council::Charter;
use crate::entry::{Act, PatchVerdict, Stamp, Subject};
use crate::rejection::Rejection;
use crate::value::{Account, EntryId, Text, Time};

/// A proposal, at any point in its life or after it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Proposal {
    /// The entry that proposed it, whose id is the proposal's.
    pub proposed: Stamp,
    /// That entry's exact text, which is what an approval binds.
    pub json: Arc<str>,
    /// What it would do.
    pub act: Arc<Act>,
    /// Why.
    pub reason: Text,
    /// The seats, or the host, that proposed it.
    pub proposers: Vec<Account>,
    /// The approvals that stand, oldest first.
    pub approvals: Vec<Approval>,
    /// Where its last entry left it. This is never `Expired`: see [`Proposal::stage_at`].
    pub stage: Stage,
    /// When it expires, if it is still unfinished then.
    pub expires: Time,
    /// For a patch, the enclave's verdict. One with no quote is unattested.
    pub verdict: Option<(Arc<PatchVerdict>, Stamp)>,
    /// For an erasure or an unsealing, the host's receipt.
    pub receipt: Option<Stamp>,
    pub(super) subjects: Arc<[Subject]>,
}

/// A seat's approval.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Approval {
    /// The seat.
    pub seat: Account,
    /// The entry that gave it.
    pub given: Stamp,
}

/// Where a proposal stands.
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// A patch that waits for an enclave's verdict.
    Staged,
    /// It waits for approvals.
    Open,
    /// It has its quorum, and any voting seat can still veto it.
    Timelocked {
        /// When it can be committed.
        ready: Time,
        /// Whether that commit makes it take effect, rather than start a second timelock.
        is_last: bool,
    },
    /// It took effect.
    Effective(Stamp),
    /// A seat ended it.
    Vetoed {
        /// The voting seats that signed the veto.
        by: Vec<Account>,
        /// Why.
        reason: Text,
        /// The veto.
        at: Stamp,
    },
    /// An enclave failed the patch.
    Failed(Stamp),
    /// Another proposal on the same subject took effect first.
    Void {
        /// That proposal.
        by: EntryId,
        /// The entry by which it took effect.
        at: Stamp,
    },
    /// Its time ran out.
    Expired,
}

impl Proposal {
    /// Its id.
    pub fn id(&self) -> EntryId {
        self.proposed.entry
    }

    /// Where it stands at `time`.
    pub fn stage_at(&self, time: Time) -> &Stage {
        if self.stage.is_unfinished() && time >= self.expires {
            &Stage::Expired
        } else {
            &self.stage
        }
    }

    /// Whether `seat` has approved it.
    pub fn is_approved_by(&self, seat: &str) -> bool {
        self.approvals.iter().any(|approval| approval.seat.as_str() == seat)
    }

    /// The weight of the seats of `charter` that have approved it.
    pub fn weight(&self, charter: &Charter) -> u64 {
        self.approvals
            .iter()
            .filter_map(|approval| charter.seat(approval.seat.as_str()))
            .map(|seat| seat.weight)
            .sum()
    }

    /// The rejection of an entry that needed this proposal to be at another stage.
    pub(super) fn wrong_stage(&self, time: Time, needed: &'static str) -> Rejection {
        let stage = self.stage_at(time);
        let advice = match stage {
            Stage::Staged => "it waits for an enclave's verdict",
            Stage::Open => "it still lacks its quorum, and expires if it gets none",
            Stage::Timelocked { .. } => {
                "it has its quorum, so no more approvals are needed and only a veto ends it"
            }
            Stage::Effective(_) => "it has taken effect, and only a new proposal can undo that",
            Stage::Void { .. } => {
                "a change to what it touches took effect first, so propose it again if it is still wanted"
            }
            Stage::Vetoed { .. } | Stage::Failed(_) | Stage::Expired => {
                "propose it again if it is still wanted"
            }
        };
        Rejection::WrongStage { proposal: self.id(), stage: stage.name(), needed, advice }
    }
}

impl Stage {
    /// Its name in lower case, such as `timelocked`.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Whether it is staged, open or timelocked.
    pub fn is_unfinished(&self) -> bool {
        matches!(self, Self::Staged | Self::Open | Self::Timelocked { .. })
    }
}

impl Realm {
    /// The proposal with that id.
    pub fn proposal(&self, id: EntryId) -> Option<&Proposal> {
        self.proposals.all.get(&id)
    }

    /// Every proposal there ever was, in no order.
    pub fn proposals(&self) -> impl Iterator<Item = &Proposal> {
        self.proposals.all.values()
    }

    /// The proposals that are staged, open or timelocked at `time`, oldest first.
    pub fn unfinished_proposals(&self, time: Time) -> Vec<&Proposal> {
        let pending = self.proposals.pending.iter().filter_map(|id| self.proposal(*id));
        let mut unfinished: Vec<&Proposal> =
            pending.filter(|proposal| proposal.stage_at(time).is_unfinished()).collect();
        unfinished.sort_by_key(|proposal| (proposal.proposed.block, proposal.id()));
        unfinished
    }

    pub(super) fn known_proposal(&self, id: EntryId) -> Result<&Proposal, Rejection> {
        self.proposal(id).ok_or(Rejection::UnknownProposal(id))
    }
}

/// All proposals, with indexes of those that may be unfinished, so that voiding never scans the rest.
#[derive(Clone, Debug, Default)]
pub(super) struct Proposals {
    all: Map<EntryId, Proposal>,
    /// Expired proposals stay here until something would have voided them.
    pending: Set<EntryId>,
    by_subject: Map<Subject, Set<EntryId>>,
    /// The patches of each host that were unfinished when it last relayed one; at most 16.
    pub(super) by_host: Map<Account, Vec<EntryId>>,
}

impl Proposals {
    /// Adds or replaces a proposal.
    pub(super) fn put(&mut self, proposal: Proposal, step: &mut Step<'_>) {
        let id = proposal.id();
        if !proposal.stage.is_unfinished() {
            self.unindex(id, &proposal.subjects);
        } else if !self.pending.contains(&id) {
            self.pending.insert_mut(id);
            for subject in proposal.subjects.iter() {
                match self.by_subject.get_mut(subject) {
                    Some(ids) => ids.insert_mut(id),
                    None => self.by_subject.insert_mut(subject.clone(), Set::from_iter([id])),
                }
            }
        }
        self.all.insert_mut(id, proposal);
        step.changes.push(Change::Proposal(id));
    }

    /// For a change that leaves a proposal unfinished, and so in its indexes.
    pub(super) fn get_mut(&mut self, id: EntryId) -> Option<&mut Proposal> {
        self.all.get_mut(&id)
    }

    /// Voids what `effective` overtook: those approvals were given against a state that is gone.
    pub(super) fn void_rivals_of(&mut self, effective: &Proposal, step: &mut Step<'_>) {
        let mut rivals: Vec<EntryId> = if effective.act.is_constitutional() {
            self.pending.iter().copied().collect()
        } else {
            effective
                .subjects
                .iter()
                .filter_map(|subject| self.by_subject.get(subject))
                .flatten()
                .copied()
                .collect()
        };
        // So that every run of the fold reports its changes in one order.
        rivals.sort();
        for id in rivals {
            let Some(rival) = self.all.get(&id).cloned() else { continue };
            if !rival.stage_at(step.stamp.time).is_unfinished() {
                self.unindex(id, &rival.subjects);
            } else if !matches!(*rival.act, Act::BreakGlass(_)) {
                self.put(
                    Proposal { stage: Stage::Void { by: effective.id(), at: step.stamp }, ..rival },
                    step,
                );
            }
        }
    }

    fn unindex(&mut self, id: EntryId, subjects: &[Subject]) {
        self.pending.remove_mut(&id);
        for subject in subjects {
            let Some(ids) = self.by_subject.get_mut(subject) else { continue };
            ids.remove_mut(&id);
            if ids.is_empty() {
                self.by_subject.remove_mut(subject);
            }
        }
    }
}
