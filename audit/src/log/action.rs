//! Single calls, picked out of a pass for a search or a lineage.

use std::collections::HashMap;
use std::fmt;

use qkernel_charter::{Time, Visible};
use qkernel_record::{Answer, Call, Event, Stored, Trace, Verdict};
use serde::Serialize;

use super::Resource;
use super::pass::time_of;

/// A call or an exchange with a model, and how it ended. Its texts are the agent's own, and `Display` makes them safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Action {
    /// Its log.
    pub log: String,
    /// Its record.
    pub index: u64,
    /// When.
    pub time: Time,
    /// `permit`, `refusal`, `escalation` or `exchange`; in a transcript also `outcome`, where its call is not at hand.
    pub kind: &'static str,
    /// Who.
    pub agent: String,
    /// In which run.
    pub run: Option<String>,
    /// The action, or the model of an exchange.
    pub action: String,
    /// What it was on.
    pub resource: Resource,
    /// What it cost, or else what it reserved.
    pub cost: u64,
    /// A permit's outcome, an escalation's answer or a refusal's cause.
    pub result: Option<String>,
    /// In a transcript, its own detail and then its outcome's. Bytes that are not UTF-8 are replaced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    #[serde(skip)]
    pub(crate) trace: Option<Trace>,
    #[serde(skip)]
    pub(crate) micros: i64,
}

/// A record on its way through a pass.
pub(crate) struct Seen<'a> {
    pub(crate) log: &'a str,
    pub(crate) stored: &'a Stored<'a>,
    pub(crate) resource: Resource,
    pub(crate) detail: Option<Vec<u8>>,
}

/// Collects actions, and completes each when its outcome passes.
#[derive(Default)]
pub(crate) struct Actions {
    pub(crate) list: Vec<Action>,
    /// The place in `list` of each open record of the present log.
    open: HashMap<u64, usize>,
    /// The index that the present log would go on with.
    next: (String, u64),
    keeps_details: bool,
}

impl<'a> Seen<'a> {
    pub(crate) fn time(&self) -> Time {
        time_of(self.stored.record.time_micros)
    }

    /// Its kind and its call, if it is an action.
    pub(crate) fn call(&self) -> Option<(&'static str, Call<'a>)> {
        match self.stored.record.event {
            Event::Intent(call) => Some(("permit", call)),
            Event::Refusal(call) => Some(("refusal", call)),
            Event::Escalation(call) => Some(("escalation", call)),
            Event::Exchange { agent, mandate, run, trace, model } => Some((
                "exchange",
                Call { mandate, run, trace, ..Call::new(agent, model, Verdict::Allow) },
            )),
            _ => None,
        }
    }
}

impl Actions {
    pub(crate) fn with_details() -> Self {
        Self { keeps_details: true, ..Self::default() }
    }

    /// Must see every record, so that outcomes are found.
    pub(crate) fn see(&mut self, seen: &Seen<'_>, is_wanted: bool) {
        if (self.next.0.as_str(), self.next.1) != (seen.log, seen.stored.index) {
            self.open.clear();
            self.next.0 = seen.log.to_owned();
        }
        self.next.1 = seen.stored.index + 1;
        let detail = seen.detail.as_deref().filter(|_| self.keeps_details);
        let detail = detail.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        match (seen.stored.record.event, seen.call()) {
            // A range can start between a call and its outcome.
            (Event::Outcome { intent, result, cost }, _)
                if detail.is_some() && !self.open.contains_key(&intent) =>
            {
                let of = format!("of record {intent}");
                self.begin(seen, "outcome", &Call::new("", &of, Verdict::Allow), None);
                self.end(seen.stored.index, result.name(), Some(cost), detail);
            }
            (Event::Outcome { intent, result, cost }, _) => {
                self.end(intent, result.name(), Some(cost), detail)
            }
            (Event::Approval { escalation, answer, .. }, _) => {
                self.end(escalation, answered(answer), None, detail)
            }
            (_, Some((kind, call))) if is_wanted => self.begin(seen, kind, &call, detail),
            _ => {}
        }
    }

    /// The actions in the order of their times, each once even if its log came in two copies.
    pub(crate) fn into_sorted(mut self) -> Vec<Action> {
        self.list.sort_by(|a, b| (a.micros, &a.log, a.index).cmp(&(b.micros, &b.log, b.index)));
        self.list.dedup();
        self.list
    }

    fn begin(
        &mut self,
        seen: &Seen<'_>,
        kind: &'static str,
        call: &Call<'_>,
        detail: Option<String>,
    ) {
        self.open.insert(seen.stored.index, self.list.len());
        self.list.push(Action {
            log: seen.log.to_owned(),
            index: seen.stored.index,
            time: seen.time(),
            kind,
            agent: call.agent.to_owned(),
            run: call.run.map(str::to_owned),
            action: call.action.to_owned(),
            resource: seen.resource.clone(),
            cost: call.cost,
            result: call.cause.filter(|_| kind == "refusal").map(str::to_owned),
            details: detail.into_iter().collect(),
            trace: call.trace,
            micros: seen.stored.record.time_micros,
        });
    }

    fn end(&mut self, index: u64, result: &str, cost: Option<u64>, detail: Option<String>) {
        if let Some(action) = self.open.remove(&index).and_then(|place| self.list.get_mut(place)) {
            (action.result, action.cost) = (Some(result.to_owned()), cost.unwrap_or(action.cost));
            action.details.extend(detail);
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}  {}  {} {}",
            self.time,
            Visible(&self.agent),
            self.kind,
            Visible(&self.action)
        )?;
        match &self.resource {
            Resource::None => {}
            Resource::Open(resource) => write!(f, ":{}", Visible(resource))?,
            Resource::Sealed => f.write_str(" (resource sealed)")?,
            Resource::Erased => f.write_str(" (resource erased)")?,
        }
        if let Some(result) = &self.result {
            write!(f, ", {}", Visible(result))?;
        }
        if self.cost > 0 {
            write!(f, ", cost {}", self.cost)?;
        }
        write!(f, "  [{} #{}]", self.log, self.index)?;
        self.details.iter().try_for_each(|detail| write!(f, "\n    {}", Visible(detail)))
    }
}

fn answered(answer: Answer) -> &'static str {
    match answer {
        Answer::Approved => "approved",
        Answer::Rejected => "rejected",
        _ => "expired",
    }
}
