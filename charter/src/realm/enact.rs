//! For each act: what it touches, what must hold for it, and what it does.

use std::sync::Arc;

use super::{Change, Ending, Proposal, Realm, ReviewOf, Stage, Step};
use crate::council::Charter;
use crate::entry::{Act, Body, Entry, Message, Removal, Replacement, Stamp, Subject};
use crate::rejection::Rejection;
use crate::value::Time;

/// The realm as it would be if a proposal took effect.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Enacted {
    /// That state. It is for looking at: its digest is the present one.
    pub realm: Realm,
    /// What would change, the proposals that would be void included.
    pub changes: Vec<Change>,
}

impl Realm {
    /// What the proposal whose text is `json` would do if it took effect at `time`, with no regard to votes or
    /// timelocks. It need not have been proposed. `None` if the text is another type of entry.
    pub fn preview(&self, json: &str, time: Time) -> Result<Option<Enacted>, Rejection> {
        let Body::Proposal { act, reason } = Message::parse(json)?.body else { return Ok(None) };
        self.check_conditions(&act, time)?;
        let (required_auths, required_posting_auths) = Default::default();
        let entry =
            Entry { block: 0, time, required_auths, required_posting_auths, json: json.to_owned() };
        let mut step = Step {
            entry: &entry,
            stamp: Stamp { entry: entry.id(), block: 0, time },
            changes: Vec::new(),
        };
        let mut realm = self.clone();
        realm.take_effect(self.draft(act, reason, Vec::new(), &step)?, &mut step)?;
        Ok(Some(Enacted { realm, changes: step.changes }))
    }

    pub(super) fn take_effect(
        &mut self,
        proposal: Proposal,
        step: &mut Step<'_>,
    ) -> Result<(), Rejection> {
        let brought_in = proposal.act.incoming_seats(&self.founded()?.charter);
        let proposal = Proposal { stage: Stage::Effective(step.stamp), ..proposal };
        self.proposals.put(proposal.clone(), step);
        self.proposals.void_rivals_of(&proposal, step);
        self.carry_out(&proposal.act, step);
        if let Act::BreakGlass(target) = &*proposal.act {
            self.stop_by(target, proposal.id(), step);
            self.reviews.open(proposal.id(), ReviewOf::BreakGlass(target.clone()), step);
        } else if proposal.act.is_constitutional() {
            self.reviews.open(proposal.id(), ReviewOf::Constitution { brought_in }, step);
        }
        Ok(())
    }

    pub(super) fn subjects(&self, act: &Act) -> Vec<Subject> {
        let subject = match act {
            Act::PlatformGrant(part) => Subject::Part(part.name.clone()),
            Act::Principal(principal) => Subject::Account(principal.account.clone()),
            Act::Host(host) => Subject::Account(host.account.clone()),
            Act::Enclave(enclave) => Subject::Enclave(enclave.name.clone()),
            Act::Remove(Removal::Principal(account) | Removal::Host { account, .. }) => {
                Subject::Account(account.clone())
            }
            Act::Remove(Removal::Enclave(name)) => Subject::Enclave(name.clone()),
            Act::Mandate(terms) => Subject::Agent(terms.agent.clone()),
            Act::Rule(rule) => Subject::Rule(rule.name.clone()),
            Act::BreakGlass(target) | Act::Resume(target) => Subject::Target(target.clone()),
            Act::Erase(log) => Subject::Log(log.clone()),
            Act::Revoke(revoke) => {
                let mandate = self.mandate(revoke.mandate.as_str());
                return mandate
                    .map(|mandate| Subject::Agent(mandate.terms.agent.clone()))
                    .into_iter()
                    .collect();
            }
            Act::RulePatch(patch) => return patch.set.keys().cloned().map(Subject::Rule).collect(),
            Act::Charter(_) | Act::Seat(_) | Act::Upgrade { .. } | Act::Unseal { .. } => {
                return Vec::new();
            }
        };
        vec![subject]
    }

    /// What must hold when an act is proposed, and again at each commit.
    pub(super) fn check_conditions(&self, act: &Act, time: Time) -> Result<(), Rejection> {
        match act {
            Act::PlatformGrant(part) => self.check_part(part),
            Act::Principal(principal) => self.check_principal(principal),
            Act::Host(host) => self.check_host(&host.account),
            Act::Remove(Removal::Principal(account)) => {
                self.registered_principal(account.as_str()).map(drop)
            }
            Act::Remove(Removal::Host { account, .. }) => {
                self.registered_host(account.as_str()).map(drop)
            }
            Act::Remove(Removal::Enclave(name)) => self.registered_enclave(name).map(drop),
            Act::Mandate(terms) => self.check_terms(terms, time).map(drop),
            Act::Revoke(revoke) => self.current_mandate(&revoke.mandate, time).map(drop),
            Act::RulePatch(patch) => self.check_patch(patch),
            Act::Resume(target) if self.stop(target).is_none() => {
                Err(Rejection::NotStopped(target.clone()))
            }
            Act::Charter(charter) => self.check_seats(charter),
            Act::Seat(replacements) => self.check_seats(&self.reseated(replacements)?),
            Act::Upgrade { protocol, .. } if *protocol != self.protocol + 1 => {
                Err(Rejection::WrongVersion(self.protocol + 1))
            }
            Act::Unseal { dispute, .. } => self.open_dispute(*dispute).map(drop),
            Act::Erase(log) => self.check_erasable(log),
            Act::Enclave(_)
            | Act::Rule(_)
            | Act::BreakGlass(_)
            | Act::Resume(_)
            | Act::Upgrade { .. } => Ok(()),
        }
    }

    /// Does what an act says, once its conditions are known to hold.
    pub(super) fn carry_out(&mut self, act: &Act, step: &mut Step<'_>) {
        match act {
            Act::PlatformGrant(part) => self.set_part(part, step),
            Act::Principal(principal) => self.set_principal(principal, step),
            Act::Host(host) => self.set_host(host, step),
            Act::Enclave(enclave) => self.set_enclave(enclave, step),
            Act::Remove(removal) => self.remove(removal, step),
            Act::Mandate(terms) => self.grant(terms.reference(), (**terms).clone(), step),
            Act::Revoke(revoke) => {
                self.end_mandate(&revoke.mandate, Ending::Revoked(step.stamp), step)
            }
            Act::Rule(rule) => self.set_rule(rule.clone(), step),
            Act::RulePatch(patch) => self.patch_rules(patch, step),
            Act::Resume(target) => self.resume(target, step),
            Act::Charter(charter) => self.set_charter(charter.clone(), step),
            Act::Seat(replacements) => {
                if let Ok(charter) = self.reseated(replacements) {
                    self.set_charter(charter, step);
                }
            }
            Act::Upgrade { protocol, .. } => {
                self.protocol = *protocol;
                step.changes.push(Change::Protocol);
            }
            Act::Erase(log) => self.erase(log, step),
            // A stop names its proposal, so `take_effect` sets it. An unsealing is carried out by the host.
            Act::BreakGlass(_) | Act::Unseal { .. } => {}
        }
    }

    /// The present charter with these seats in other hands.
    fn reseated(&self, replacements: &[Replacement]) -> Result<Charter, Rejection> {
        let charter = &self.founded()?.charter;
        let mut seats = charter.seats().to_vec();
        for Replacement { from, to } in replacements {
            if charter.seat(to.as_str()).is_some() {
                return Err(Rejection::RoleConflict {
                    account: to.clone(),
                    is: "a seat",
                    wanted: "an incoming one",
                });
            }
            let seat = seats
                .iter_mut()
                .find(|seat| seat.account == *from && charter.seat(from.as_str()).is_some());
            seat.ok_or_else(|| Rejection::NotASeat(from.clone()))?.account = to.clone();
        }
        Ok(Charter::new(charter.document(), seats, charter.thresholds(), charter.windows())?)
    }

    fn set_charter(&mut self, charter: Charter, step: &mut Step<'_>) {
        if let Some(founding) = &mut self.founding {
            founding.charter = Arc::new(charter);
            step.changes.push(Change::Charter);
        }
    }
}
