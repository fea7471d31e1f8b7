//! From what a caller sent to the calls that the library decides: spelt, priced and guarded.

use std::borrow::Cow;
use std::collections::HashMap;

use qkernel_charter::{Hash, Request, Verdict};
use qkernel_gateway::{Call, Explanation, Mode, Permit, RecordRef, Refusal, Trace};
use serde_json::value::RawValue;

use super::callers::Caller;
use super::failure::Failure;
use super::{Price, Role, Shared};
use crate::json::excerpt;
use crate::{Ask, Ruling, resource};

/// An [`Ask`] that its caller was entitled to make.
pub(super) struct Admission<'a> {
    shared: &'a Shared,
    ask: &'a Ask,
    agent: &'a str,
    run: Option<&'a str>,
    items: Vec<Item<'a>>,
    /// The first of the gateway's own reasons to deny.
    veto: Option<Veto>,
    is_observing: bool,
}

struct Item<'a> {
    request: Cow<'a, str>,
    cost: Option<(u64, &'a str)>,
}

struct Veto {
    place: usize,
    reason: &'static str,
    message: String,
}

/// A call's permits. The one that holds its cost comes first.
pub(super) type Granted = Vec<Permit>;

impl<'a> Admission<'a> {
    pub(super) fn new(
        shared: &'a Shared,
        caller: &'a Caller,
        ask: &'a Ask,
    ) -> Result<Self, Failure> {
        let agent = caller.asking_about(ask.agent.as_deref())?;
        if caller.role == Role::Agent && (ask.cost.is_some() || ask.run.is_some()) {
            return Err(Failure::forbidden(
                "only the host sets `cost` and `run`; use its token, or set them in the gateway's config",
            ));
        }
        if ask.cost.is_some() != ask.unit.is_some() {
            return Err(Failure::malformed("`cost` and `unit` come together"));
        }
        if ask.also.len() >= MAX_REQUESTS {
            return Err(Failure::malformed(format_args!("it has over {MAX_REQUESTS} requests")));
        }
        let run = caller.run.as_ref().map(|run| run.as_str()).or(ask.run.as_deref());
        let is_observing = shared.gateway.mode() == Mode::Observe;
        let items = Vec::with_capacity(1 + ask.also.len());
        let mut admission = Self { shared, ask, agent, run, items, veto: None, is_observing };
        if let Some(objection) = &ask.objection {
            admission.object("refused_by_front", excerpt(objection));
        }
        admission.check_pins();
        let mut stated = ask.cost.zip(ask.unit.as_deref());
        for request in std::iter::once(&ask.request).chain(&ask.also) {
            admission.add(request, &mut stated);
        }
        if let Some((first, cost)) = admission.items.first_mut().zip(stated) {
            first.cost = Some(cost);
        }
        Ok(admission)
    }

    /// The worst of the answers to its requests.
    pub(super) fn decide(&self) -> Ruling {
        if let Some(Veto { place, reason, message }) = &self.veto {
            return self.ruling(*place, Verdict::Deny, reason, message.clone());
        }
        let mut worst: Option<(usize, Explanation)> = None;
        for place in 0..self.items.len() {
            let why = self.shared.gateway.explain(self.agent, &self.call(place));
            let rank = |it: &Explanation| severity(it.decision.verdict);
            if worst.as_ref().is_none_or(|(_, worst)| rank(&why) > rank(worst)) {
                worst = Some((place, why));
            }
        }
        match worst {
            Some((place, why)) => self.explained(place, why),
            None => self.ruling(0, Verdict::Deny, "malformed_request", "it asks nothing".into()),
        }
    }

    /// Records the intents or the refusal. It blocks for the flush.
    pub(super) fn begin(&self, trace: Trace) -> (Ruling, Option<Granted>) {
        let agent = self.shared.gateway.agent(self.agent);
        let arguments = self.ask.arguments.as_deref().map(|raw| raw.get().as_bytes());
        // Large arguments are written once, and an approval of another request is bound by their hash.
        let large = arguments.filter(|it| it.len() > 4096 && self.items.len() > 1);
        let digest = large.map(|it| format!(r#"{{"sha256":"{}"}}"#, Hash::of(it)));
        let detailed = |place| {
            let call = self.call(place).traced(trace);
            match digest.as_ref().filter(|_| place > 0).map(String::as_bytes).or(arguments) {
                Some(detail) => call.with_detail(detail),
                None => call,
            }
        };
        let begun = match &self.veto {
            Some(it) => Err((it.place, agent.refuse(&detailed(it.place), it.reason, &it.message))),
            None => agent.begin_all(&(0..self.items.len()).map(detailed).collect::<Vec<_>>()),
        };
        match begun {
            Ok(permits) => self.granted(permits),
            Err((place, Refusal { why, record, escalation, .. })) => {
                let (record, escalation) =
                    (record.as_ref().map(cite), escalation.map(|id| id.to_string()));
                (Ruling { record, escalation, ..self.explained(place, *why) }, None)
            }
        }
    }

    fn granted(&self, mut permits: Granted) -> (Ruling, Option<Granted>) {
        let unusual =
            permits.iter().enumerate().find(|(_, it)| it.decision().verdict != Verdict::Allow);
        let mut ruling = match unusual {
            None => self.ruling(0, Verdict::Allow, "granted", "the grant covers it".into()),
            Some((place, permit)) if self.is_observing => {
                let why = self.shared.gateway.explain(self.agent, &self.call(place));
                let message = format!("OBSERVE MODE lets it through, but {why}");
                self.ruling(place, Verdict::Allow, permit.decision().code, message)
            }
            Some((place, _)) => {
                self.ruling(place, Verdict::Allow, "approved", "it was approved".into())
            }
        };
        ruling.record = permits.first().map(|permit| cite(permit.record()));
        permits.swap(0, self.items.iter().position(|item| item.cost.is_some()).unwrap_or(0));
        (ruling, Some(permits))
    }

    fn add(&mut self, request: &'a str, stated: &mut Option<(u64, &'a str)>) {
        let request = resource::spell(request).unwrap_or_else(|why| {
            self.object("ambiguous_resource", why.to_string());
            request.into()
        });
        if self.shared.guard.covers(&request) {
            let message = "it is part of the agent's guard, which no grant opens".into();
            self.veto = Some(Veto { place: self.items.len(), reason: "guarded", message });
        }
        let cost = self.shared.price_of(&request).and_then(|price| {
            let listed =
                || Some((price.cost.or_else(|| self.argument(price))?, price.unit.as_str()));
            let cost = stated.take().or_else(listed);
            if cost.is_none() {
                let message = match &price.argument {
                    Some(name) => format!("it has a price; give its `{name}` as a whole number"),
                    None => "it has a price, and the host did not state its cost".into(),
                };
                self.object("no_cost", message);
            }
            cost
        });
        self.items.push(Item { request, cost });
    }

    fn argument(&self, price: &Price) -> Option<u64> {
        let arguments = self.ask.arguments.as_deref()?.get();
        let arguments: HashMap<Cow<'_, str>, &RawValue> = serde_json::from_str(arguments).ok()?;
        arguments.get(price.argument.as_deref()?)?.get().parse().ok()
    }

    fn check_pins(&mut self) {
        for (name, digest) in &self.ask.pins {
            let pinned = self.shared.gateway.realm().rule(name).map(|rule| rule.value.to_string());
            if let Some(pinned) = pinned.filter(|pinned| pinned != digest) {
                let digest = excerpt(digest);
                let message =
                    format!("the rule {name} pins {pinned}, but what is here is {digest}");
                self.object("not_as_pinned", message);
            }
        }
    }

    /// Objects to the request that is added next, unless the gateway only observes.
    fn object(&mut self, reason: &'static str, message: String) {
        if !self.is_observing {
            self.veto.get_or_insert(Veto { place: self.items.len(), reason, message });
        }
    }

    fn call(&self, place: usize) -> Call<'_> {
        let item = self.items.get(place);
        let mut call = Call::new(item.map_or("", |item| &item.request));
        if let Some((cost, unit)) = item.and_then(|item| item.cost) {
            call = call.costing(cost, unit);
        }
        if let Some(run) = self.run {
            call = call.in_run(run);
        }
        if self.ask.needs_approval && place == 0 { call.needing_approval() } else { call }
    }

    fn explained(&self, place: usize, why: Explanation) -> Ruling {
        self.ruling(place, why.decision.verdict, why.decision.code, why.message)
    }

    fn ruling(&self, place: usize, decision: Verdict, reason: &str, message: String) -> Ruling {
        Ruling {
            decision,
            reason: reason.into(),
            explanation: message,
            request: self.items.get(place).map(|it| it.request.to_string()).unwrap_or_default(),
            observing: self.is_observing,
            permit: None,
            escalation: None,
            record: None,
            traceparent: None,
        }
    }
}

impl Shared {
    fn price_of(&self, request: &str) -> Option<&Price> {
        self.settings.prices.first()?;
        let request = Request::parse(request).ok()?;
        self.settings.prices.iter().find(|price| price.request.covers(&request))
    }
}

fn severity(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Allow => 0,
        Verdict::Escalate => 1,
        Verdict::Deny => 2,
    }
}

fn cite(record: &RecordRef) -> String {
    format!("{}#{}", record.log, record.index)
}

pub(crate) const MAX_REQUESTS: usize = 256;
