//! May this agent do this, now?

mod answer;
mod effective;

pub use answer::{Decision, Denial, Escalation, Verdict};

use crate::capability::Request;
use crate::entry::Principal;
use crate::realm::{Ending, Lookup, Mandate, PROTOCOL_VERSION, Realm, Standing};
use crate::value::{Time, is_name};

/// What a host asks. Nothing in it needs to be well formed: what is not is denied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Question<'a> {
    /// The agent.
    pub agent: &'a str,
    /// What it wants: `action` or `action:resource`.
    pub request: &'a str,
    /// When.
    pub time: Time,
    /// What the call costs, in the unit of the agent's budget.
    pub cost: u64,
    /// The host that it runs on, where known.
    pub host: Option<&'a str>,
    /// The run that it belongs to, where known.
    pub run: Option<&'a str>,
}

impl<'a> Question<'a> {
    /// A question with no cost, host or run.
    pub fn new(agent: &'a str, request: &'a str, time: Time) -> Self {
        Self { agent, request, time, cost: 0, host: None, run: None }
    }

    /// The same, at a cost.
    #[must_use]
    pub fn costing(self, cost: u64) -> Self {
        Self { cost, ..self }
    }

    /// The same, on a host.
    #[must_use]
    pub fn on_host(self, host: Option<&'a str>) -> Self {
        Self { host, ..self }
    }

    /// The same, in a run.
    #[must_use]
    pub fn in_run(self, run: Option<&'a str>) -> Self {
        Self { run, ..self }
    }
}

impl Realm {
    /// Decides from this state alone, and allocates nothing. A host adds its own reasons to deny, never to allow.
    pub fn decide(&self, question: &Question<'_>) -> Decision<'_> {
        self.admit(question).unwrap_or_else(Decision::Deny)
    }

    fn admit(&self, question: &Question<'_>) -> Result<Decision<'_>, Denial<'_>> {
        let lookup = self.seek_latest_mandate(question.agent);
        let request = Request::check(question.request);
        let (mandate, principal) = self.check_live(lookup, question.time)?;
        check_cost(mandate, question.cost)?;
        self.check_place(mandate, question)?;
        let request = request.as_ref().map_err(|rule| Denial::MalformedRequest(rule))?;
        self.check_cover(mandate, principal, request)?;
        Ok(match self.escalation(mandate, request, question.cost) {
            Some(escalation) => Decision::Escalate(mandate, escalation),
            None => Decision::Allow(mandate),
        })
    }

    /// The agent's mandate if it is live, and its principal unless it is native.
    fn check_live<'r>(
        &'r self,
        agent: Lookup<'r, '_>,
        time: Time,
    ) -> Result<(&'r Mandate, Option<&'r Principal>), Denial<'r>> {
        if self.protocol() != PROTOCOL_VERSION {
            return Err(Denial::UnknownProtocol(self.protocol()));
        }
        let no_mandate =
            || if self.genesis().is_some() { Denial::NoMandate } else { Denial::NotFounded };
        let mandate = agent.finish().ok_or_else(no_mandate)?;
        mandate.terms.capabilities.prefetch();
        // The question's own text names the principal, and is in the processor's cache already.
        let principal = agent
            .name
            .split_once('/')
            .and_then(|(principal, _)| self.standing_of_principal(principal));
        let (registration, principal) = principal.unzip();
        match mandate.standing(registration, time) {
            Standing::Live => Ok((mandate, principal.flatten())),
            Standing::Spent => Err(Denial::BudgetSpent(mandate)),
            Standing::Expired => Err(Denial::MandateExpired(mandate)),
            Standing::PrincipalRemoved => Err(Denial::PrincipalRemoved(mandate)),
            Standing::Revoked | Standing::Replaced => Err(match mandate.ended {
                Some(Ending::RevokedProvisionally(_)) => Denial::ProvisionalRevocation(mandate),
                _ => Denial::MandateRevoked(mandate),
            }),
        }
    }

    fn check_place<'r>(
        &'r self,
        mandate: &'r Mandate,
        question: &Question<'_>,
    ) -> Result<(), Denial<'r>> {
        if let Some(stop) = self.stop_on(question.agent, question.host, question.run) {
            return Err(Denial::by_stop(stop));
        }
        if question.run.is_some_and(|run| !is_name(run)) {
            return Err(Denial::MalformedRun);
        }
        match question.host {
            Some(host) if self.host(host).is_none() => Err(Denial::UnknownHost),
            Some(host) if !mandate.terms.may_run_on(host) => Err(Denial::HostNotListed(mandate)),
            _ => Ok(()),
        }
    }

    fn check_cover<'r>(
        &'r self,
        mandate: &'r Mandate,
        principal: Option<&Principal>,
        request: &Request<'_>,
    ) -> Result<(), Denial<'r>> {
        if mandate.terms.capabilities.covering(request).is_none() {
            return Err(Denial::OutsideMandate(mandate));
        }
        let ceiling = principal.and_then(|principal| principal.ceiling.as_ref());
        if ceiling.is_some_and(|ceiling| ceiling.covering(request).is_none()) {
            return Err(Denial::OutsideCeiling(mandate));
        }
        self.check_platform_allows(request)?;
        match self.parts().find_map(|part| Some((part, part.deny.covering(request)?))) {
            Some((part, filter)) => Err(Denial::DeniedByFilter(part, filter)),
            None => Ok(()),
        }
    }

    fn check_platform_allows(&self, request: &Request<'_>) -> Result<(), Denial<'_>> {
        let mut denial = Denial::OutsidePlatformGrant;
        for part in self.parts().filter(|part| part.allow.covering(request).is_some()) {
            match self.stop_on_part(part.name.as_str()) {
                None => return Ok(()),
                // If any of the stops is provisional, final state alone would have allowed this.
                Some(_) if matches!(denial, Denial::ProvisionalStop(_)) => {}
                Some(stop) => denial = Denial::by_stop(stop),
            }
        }
        Err(denial)
    }

    fn escalation<'r>(
        &'r self,
        mandate: &'r Mandate,
        request: &Request<'_>,
        cost: u64,
    ) -> Option<Escalation<'r>> {
        let limit = mandate.terms.budget.escalate_above.filter(|limit| cost > *limit);
        limit
            .map(Escalation::CostAboveLimit)
            .or_else(|| {
                mandate.terms.escalate.covering(request).map(Escalation::EscalatedByMandate)
            })
            .or_else(|| {
                self.parts().find_map(|part| {
                    Some(Escalation::EscalatedByPlatform(part, part.escalate.covering(request)?))
                })
            })
    }
}

fn check_cost(mandate: &Mandate, cost: u64) -> Result<(), Denial<'_>> {
    let budget = &mandate.terms.budget;
    if let Some(limit) = budget.per_call.filter(|limit| cost > *limit) {
        return Err(Denial::OverPerCall(mandate, limit));
    }
    if mandate.spent + u128::from(cost) > u128::from(budget.amount) {
        return Err(Denial::OverBudget(mandate));
    }
    Ok(())
}
