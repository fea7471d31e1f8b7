//! The one way to an effect: check, intent, execute, completion. A refusal is recorded too.

use anyhow::Result;
use qkernel_airlock::{Answer, Domain, FUEL_UNIT, Grant};
use qkernel_charter::{
    AgentId, Capabilities, Decision, Filters, LogId, MandateRef, Name, Question, Request,
};
use qkernel_record::{Call, Completion, Event, MAX_RESOURCE_BYTES, Parts, Trace, Verdict};

use super::{Cause, Kernel, Log, View};

/// On whose behalf calls are made. No guest can reach it.
pub(super) struct Caller {
    pub(super) agent: AgentId,
    pub(super) run: Option<Name>,
    pub(super) domain: Domain,
    pub(super) grant: Granted,
    /// The mandate that pays for the job, under which alone its calls run.
    pub(super) mandate: Option<MandateRef>,
}

/// The gateway's intersection.
pub(super) struct Granted(Option<(Capabilities, Filters)>);

pub(super) struct Asked<'a> {
    pub(super) request: &'a str,
    pub(super) payload: &'a [u8],
    pub(super) cost: u64,
    pub(super) trace: Trace,
}

/// Shows that a call passed both checks, and that its intent is stored. Only [`Kernel::admit`] makes one.
#[must_use]
pub(super) struct Permit {
    log: LogId,
    intent: u64,
}

pub(super) struct Refusal {
    pub(super) cause: Cause,
    pub(super) record: Option<(LogId, u64)>,
}

pub(super) enum Dispatched {
    Answered(Answer),
    /// It is the gateway's to carry out, if the gateway allows it too.
    Outbound(Permit),
}

impl Kernel {
    pub(super) fn dispatch(&mut self, caller: &Caller, asked: &Asked<'_>) -> Dispatched {
        let permit = match self.admit(caller, asked) {
            Ok(permit) => permit,
            Err(refusal) => {
                return Dispatched::Answered(Answer::Refused(refusal.cause.code.into()));
            }
        };
        let (action, resource) = asked.request.split_once(':').unwrap_or((asked.request, ""));
        let result = match action {
            "mem.read" => self.regions.read(resource),
            "mem.write" => self.regions.write(resource, asked.payload, caller.agent.principal()),
            "rule.read" => self.read_rule(resource),
            _ => return Dispatched::Outbound(permit),
        };
        let answer = result.map_or_else(|why| Answer::Failed(why.into()), Answer::Done);
        self.complete_call(permit, &answer);
        Dispatched::Answered(answer)
    }

    /// Checks a call, and records its intent or its refusal.
    pub(super) fn admit(&mut self, caller: &Caller, asked: &Asked<'_>) -> Result<Permit, Refusal> {
        let view = self.view().map_err(|cause| Refusal { cause, record: None })?;
        let cause = self.check(&view, caller, asked.request, asked.cost).err();
        let (action, resource) = match Request::parse(asked.request) {
            Ok(request) => (request.action(), asked.request.split_once(':').map(|(_, rest)| rest)),
            Err(_) => {
                ("", asked.request.get(..asked.request.floor_char_boundary(MAX_RESOURCE_BYTES)))
            }
        };
        let (agent, verdict) =
            (caller.agent.as_str(), cause.as_ref().map_or(Verdict::Allow, |_| Verdict::Deny));
        let call = Call {
            mandate: view.realm.latest_mandate(agent).map(|it| it.reference.as_str()),
            run: caller.run.as_ref().map(Name::as_str),
            trace: Some(asked.trace),
            cause: cause.as_ref().map(|it| it.code),
            cost: asked.cost,
            ..Call::new(agent, action, verdict)
        };
        // Keys that the council has not registered may be planted, so no input is written under them.
        let host = view.realm.host(self.identity.manifest.host.as_str());
        let has_own_keys = host.is_some_and(|it| it.key == self.identity.keys.host_key());
        let detail = Some(asked.payload).filter(|it| has_own_keys && !it.is_empty());
        let parts = Parts { resource: resource.map(str::as_bytes), detail };
        let id = view.log_for(&self.identity, Some(agent));
        let log = self.journal.open(&id, &view, &self.identity, &mut *self.platform);
        if let Some(cause) = cause.clone() {
            let record = view.record(Event::Refusal(call));
            let index = log.ok().and_then(|log| log.append(&record, parts).ok());
            return Err(Refusal { cause, record: index.map(|index| (id, index)) });
        }
        match log.and_then(|log| log.append(&view.record(Event::Intent(call)), parts)) {
            Ok(intent) => Ok(Permit { log: id, intent }),
            Err(error) => Err(Refusal {
                cause: Cause::new("record_failed", format!("{error:#}")),
                record: None,
            }),
        }
    }

    /// The enclave's own intersection, then the gateway's.
    pub(super) fn check(
        &self,
        view: &View,
        caller: &Caller,
        request: &str,
        cost: u64,
    ) -> Result<(), Cause> {
        self.check_standing(view)?;
        let question = Question::new(caller.agent.as_str(), request, view.now())
            .costing(cost)
            .on_host(Some(self.identity.manifest.host.as_str()))
            .in_run(caller.run.as_ref().map(Name::as_str));
        let mandate = match view.realm.decide(&question) {
            Decision::Allow(mandate) => mandate,
            Decision::Escalate(_, why) => {
                let why = format!("{why}, and the enclave cannot check an approver's signature");
                return Err(Cause::new("needs_approval", why));
            }
            denial => return Err(Cause::new(denial.code(), denial)),
        };
        let (reference, budget) = (&mandate.reference, &mandate.terms.budget);
        if caller.mandate.as_ref() != Some(reference) {
            return Err(Cause::new("mandate_replaced", "the job's mandate has been replaced"));
        }
        if budget.unit.as_str() != FUEL_UNIT {
            let why = format!(
                "mandate {reference} counts {}, and the enclave charges {FUEL_UNIT}",
                budget.unit
            );
            return Err(Cause::new("wrong_unit", why));
        }
        if cost > 0 {
            let spent = mandate.spent + self.journal.unanchored(view, reference.as_str());
            let left = u128::from(budget.amount).saturating_sub(spent);
            if u128::from(cost) > left {
                let why = format!(
                    "the job may cost {cost} fuel, and mandate {reference} has {left} left"
                );
                return Err(Cause::new("over_budget_here", why));
            }
        }
        let request =
            Request::parse(request).map_err(|why| Cause::new("malformed_request", why))?;
        if caller.domain == Domain::B && request.action().starts_with("mem.") {
            return Err(Cause::new("wrong_domain", "a guest in domain B has no shared memory"));
        }
        let outside =
            || Cause::new("outside_gateway_grant", "the gateway's grant does not cover it");
        caller.grant.covers(&request).then_some(()).ok_or_else(outside)
    }

    pub(super) fn complete_call(&mut self, permit: Permit, answer: &Answer) {
        let (result, detail) = match answer {
            Answer::Done(bytes) => (Completion::Succeeded, bytes.as_slice()),
            Answer::Failed(why) => (Completion::Failed, why.as_bytes()),
            Answer::Refused(code) => (Completion::Cancelled, code.as_bytes()),
        };
        // A log that fails here is poisoned, so it refuses the job's next call, and the job's result.
        let _ = self.complete(&permit, result, 0, detail);
    }

    /// Records an outcome, which rides the next flush.
    pub(super) fn complete(
        &mut self,
        permit: &Permit,
        result: Completion,
        cost: u64,
        detail: &[u8],
    ) -> Result<&dyn Log> {
        let view = self.view()?;
        let log = self.journal.open(&permit.log, &view, &self.identity, &mut *self.platform)?;
        let outcome = Event::Outcome { intent: permit.intent, result, cost };
        let parts = Parts { resource: None, detail: Some(detail).filter(|it| !it.is_empty()) };
        log.append_deferred(&view.record(outcome), parts)?;
        Ok(log)
    }

    fn read_rule(&self, name: &str) -> Result<Vec<u8>, &'static str> {
        let value =
            self.view().ok().and_then(|view| Some(view.realm.rule(name)?.value.to_string()));
        value.map(String::into_bytes).ok_or("the realm has no such rule")
    }
}

impl Permit {
    pub(super) fn record(&self) -> (LogId, u64) {
        (self.log.clone(), self.intent)
    }
}

impl Granted {
    /// A grant with any malformed item allows nothing.
    pub(super) fn parse(grant: &Grant) -> Self {
        let allow = grant.allow.iter().map(|it| it.parse().ok()).collect::<Option<_>>();
        Self(allow.zip(grant.deny.iter().map(|it| it.parse().ok()).collect::<Option<_>>()))
    }

    fn covers(&self, request: &Request<'_>) -> bool {
        self.0.as_ref().is_some_and(|(allow, deny)| {
            allow.covering(request).is_some() && deny.covering(request).is_none()
        })
    }
}
