//! Mandates as the realm keeps them.

use std::sync::Arc;

use prefetch_index::prefetch_index;

use super::{Change, Lookup, Realm, Step};
use crate::entry::{PrincipalKind, Stamp, Terms};
use crate::rejection::Rejection;
use crate::value::{MandateRef, Time};

/// A mandate that was given, live or not.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mandate {
    /// Its name across the realm.
    pub reference: MandateRef,
    /// What it says.
    pub terms: Terms,
    /// The entry by which it took effect.
    pub granted: Stamp,
    /// Its principal's [`registration`](Realm::registration) at that time. Under any other it is over.
    pub registration: u64,
    /// The entry that ended it, if one did.
    pub ended: Option<Ending>,
    /// The sum of what every log has anchored for it.
    pub spent: u128,
}

/// How an entry ended a mandate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// Its agent got another.
    Replaced(Stamp),
    /// It was revoked.
    Revoked(Stamp),
    /// A revocation is on its way, in a block that is not final. Only a [`Narrowed`](crate::Narrowed) realm has these.
    RevokedProvisionally(Stamp),
}

/// Where a mandate stands at some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// It is current, and has budget left.
    Live,
    /// It is current, but its budget is used up.
    Spent,
    /// Its agent got another.
    Replaced,
    /// It was revoked.
    Revoked,
    /// Its principal was removed.
    PrincipalRemoved,
    /// Its time is up.
    Expired,
}

impl Mandate {
    /// Asks the processor for all that a decision will read, so that its cache misses overlap.
    fn prefetch(&self) {
        fn line_of<T>(field: &T) {
            prefetch_index(std::slice::from_ref(field), 0);
        }
        let Self { granted, registration, ended, spent, terms, .. } = self;
        line_of(&terms.agent);
        line_of(granted);
        line_of(registration);
        line_of(ended);
        line_of(spent);
        line_of(&terms.expiry);
        line_of(&terms.budget.amount);
        line_of(&terms.budget.per_call);
        line_of(&terms.hosts);
        line_of(&terms.escalate);
        line_of(&terms.budget.escalate_above);
        line_of(&terms.capabilities);
        prefetch_index(std::slice::from_ref(&terms.capabilities), 1);
    }

    /// Where it stands at `time`, given its principal's present registration.
    pub(crate) fn standing(&self, registration: Option<u64>, time: Time) -> Standing {
        match self.ended {
            Some(Ending::Replaced(_)) => Standing::Replaced,
            Some(Ending::Revoked(_) | Ending::RevokedProvisionally(_)) => Standing::Revoked,
            None if registration != Some(self.registration) => Standing::PrincipalRemoved,
            None if time >= self.terms.expiry => Standing::Expired,
            None if self.spent >= u128::from(self.terms.budget.amount) => Standing::Spent,
            None => Standing::Live,
        }
    }
}

impl Standing {
    /// Its name in lower case, such as `principal_removed`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether nothing has ended the mandate for good.
    pub fn is_current(self) -> bool {
        matches!(self, Self::Live | Self::Spent)
    }
}

impl Realm {
    /// The mandate with that ref.
    pub fn mandate(&self, reference: &str) -> Option<&Mandate> {
        self.mandates.get(reference)
    }

    /// Every mandate there ever was, in no order.
    pub fn mandates(&self) -> impl Iterator<Item = &Mandate> {
        self.mandates.iter()
    }

    /// The last mandate that `agent` was given, live or not.
    pub fn latest_mandate(&self, agent: &str) -> Option<&Mandate> {
        self.latest_mandates.get(agent)
    }

    /// Starts to fetch it from memory. That wait is half of a decision's time, so do other work before finishing.
    pub(crate) fn seek_latest_mandate<'n>(&self, agent: &'n str) -> Lookup<'_, 'n> {
        let lookup = self.latest_mandates.seek(agent);
        lookup.candidate.inspect(|mandate| mandate.prefetch());
        lookup
    }

    /// Each agent's last mandate, in no order.
    pub fn latest_mandates(&self) -> impl Iterator<Item = &Mandate> {
        self.latest_mandates.iter()
    }

    /// Where `mandate` stands at `time`.
    pub fn standing(&self, mandate: &Mandate, time: Time) -> Standing {
        mandate.standing(self.registration(mandate.terms.principal.as_str()), time)
    }

    pub(super) fn accept_mandate(
        &mut self,
        terms: Terms,
        step: &mut Step<'_>,
    ) -> Result<(), Rejection> {
        self.require_principal(&terms.principal, step)?;
        let reference = self.check_terms(&terms, step.stamp.time)?;
        self.grant(reference, terms, step);
        Ok(())
    }

    /// A stopped principal may still revoke, since that only narrows.
    pub(super) fn accept_revoke(
        &mut self,
        reference: &MandateRef,
        step: &mut Step<'_>,
    ) -> Result<(), Rejection> {
        step.require_signature(&self.registered_principal(reference.principal())?.account)?;
        self.current_mandate(reference, step.stamp.time)?;
        self.end_mandate(reference, Ending::Revoked(step.stamp), step);
        Ok(())
    }

    /// Checks a mandate's conditions, and gives its ref.
    pub(super) fn check_terms(&self, terms: &Terms, time: Time) -> Result<MandateRef, Rejection> {
        let reference = terms.reference();
        if self.mandate(reference.as_str()).is_some() {
            return Err(Rejection::MandateIdUsed(reference));
        }
        if terms.expiry <= time {
            return Err(Rejection::ExpiryPassed(terms.expiry));
        }
        if let Some(prev) = &terms.prev {
            let latest =
                self.latest_mandate(terms.agent.as_str()).map(|mandate| &mandate.terms.mandate_id);
            if latest != Some(prev) {
                return Err(Rejection::StalePrev {
                    agent: terms.agent.clone(),
                    latest: latest.cloned(),
                });
            }
        }
        let kind = self.principal(terms.principal.as_str()).map(|principal| principal.kind);
        match (kind == Some(PrincipalKind::Counterparty), &terms.visit) {
            (true, None) => Err(Rejection::VisitMissing),
            (false, Some(_)) => Err(Rejection::VisitNotAllowed),
            _ => Ok(reference),
        }
    }

    pub(super) fn known_mandate(&self, reference: &MandateRef) -> Result<&Mandate, Rejection> {
        self.mandate(reference.as_str()).ok_or_else(|| Rejection::UnknownMandate(reference.clone()))
    }

    pub(super) fn current_mandate(
        &self,
        reference: &MandateRef,
        time: Time,
    ) -> Result<&Mandate, Rejection> {
        let mandate = self.known_mandate(reference)?;
        match self.standing(mandate, time) {
            standing if standing.is_current() => Ok(mandate),
            standing => Err(Rejection::MandateOver {
                mandate: reference.clone(),
                standing: standing.name(),
            }),
        }
    }

    pub(super) fn grant(&mut self, reference: MandateRef, terms: Terms, step: &mut Step<'_>) {
        let registration = self.registration(terms.principal.as_str());
        if let Some(earlier) = self.latest_mandate(terms.agent.as_str())
            && earlier.standing(registration, step.stamp.time).is_current()
        {
            let earlier = earlier.reference.clone();
            self.end_mandate(&earlier, Ending::Replaced(step.stamp), step);
        }
        let registration = registration.unwrap_or_default();
        let mandate = Arc::new(Mandate {
            reference,
            terms,
            granted: step.stamp,
            registration,
            ended: None,
            spent: 0,
        });
        step.changes.push(Change::Mandate(mandate.reference.clone()));
        self.latest_mandates.put(&mandate);
        self.mandates.put(&mandate);
    }

    pub(super) fn end_mandate(
        &mut self,
        reference: &MandateRef,
        ending: Ending,
        step: &mut Step<'_>,
    ) {
        self.edit_mandate(reference, |mandate| mandate.ended = Some(ending));
        step.changes.push(Change::Mandate(reference.clone()));
    }

    /// Changes a mandate in both indexes. It leaves them meanwhile, so that it is copied only if a snapshot shares it.
    pub(super) fn edit_mandate(&mut self, reference: &MandateRef, edit: impl FnOnce(&mut Mandate)) {
        let Some(mut mandate) = self.mandates.take(reference.as_str(), reference) else { return };
        let is_latest =
            self.latest_mandates.take(mandate.terms.agent.as_str(), reference).is_some();
        edit(Arc::make_mut(&mut mandate));
        if is_latest {
            self.latest_mandates.put(&mandate);
        }
        self.mandates.put(&mandate);
    }
}
