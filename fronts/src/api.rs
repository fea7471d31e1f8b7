//! What the HTTP gateway and its clients say to each other.

use std::collections::BTreeMap;
use std::fmt;

use qkernel_charter::Verdict;
use qkernel_record::Completion;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::json::excerpt;

/// One call that an agent wants to make.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Ask {
    /// Whose call it is. An agent may leave it out, and may name only itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// `action` or `action:resource`.
    pub request: String,
    /// Up to 255 more requests that the same effect needs. All get a permit, or none does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
    /// The call's arguments. They are sealed in the record, and an approval covers exactly these.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub arguments: Option<Box<RawValue>>,
    /// The most that it can cost. Only the host may say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<u64>,
    /// The unit of `cost`, which must be that of the agent's budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// The run that it belongs to. Only the host may say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// A name for its permit, in place of a random one. An open permit of that name is abandoned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permit: Option<String>,
    /// Has `request` escalate where it would be allowed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_approval: bool,
    /// Digests of what the call relies on, by rule. It is refused if such a rule has another value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pins: BTreeMap<String, String>,
    /// Why the caller itself turns the call down. The gateway records that, and refuses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objection: Option<String>,
}

impl Ask {
    /// A call with nothing but its request.
    pub fn new(request: impl Into<String>) -> Self {
        Self { request: request.into(), ..Self::default() }
    }
}

/// A decision. Act only on one that holds a `permit`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Ruling {
    /// `allow`, `deny` or `escalate`.
    #[schema(value_type = String)]
    pub decision: Verdict,
    /// A stable name for the cause, such as `granted` or `outside_mandate`.
    pub reason: String,
    /// The cause in words.
    pub explanation: String,
    /// The request that decided it, in its one spelling.
    pub request: String,
    /// Whether the gateway only observes, so that what it would refuse gets a permit too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub observing: bool,
    /// The permit to finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permit: Option<String>,
    /// The id of the escalation. Once that is approved, the same call gets a permit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalation: Option<String>,
    /// Where the intent or the refusal is recorded, as `log#index`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
    /// The `traceparent` to send with the calls that this one causes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
}

/// A refusal, in words that a model can act on.
impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (request, why) = (excerpt(&self.request), &self.explanation);
        match (self.decision, &self.escalation) {
            (Verdict::Escalate, Some(id)) => write!(
                f,
                "{request} needs a person's approval: {why}. It waits as escalation {id:.12}; \
                 make exactly the same call again once that is approved"
            ),
            _ => write!(f, "{request} is not allowed: {why}"),
        }
    }
}

/// How a call ended.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Finish {
    /// The permit.
    pub permit: String,
    /// Whose it is. An agent may leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// What became of the call.
    pub result: Ending,
    /// What it really cost. Only the host may say; otherwise all that was reserved is charged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<u64>,
    /// What it returned, to be sealed in the record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

impl Finish {
    /// An ending that charges all that was reserved.
    pub fn new(permit: impl Into<String>, result: Ending) -> Self {
        Self { permit: permit.into(), agent: None, result, cost: None, output: None }
    }

    /// The same with the start of what the call returned.
    pub(crate) fn with_output(self, output: &str) -> Self {
        let start = output.get(..output.floor_char_boundary(64 << 10));
        Self { output: start.map(str::to_owned), ..self }
    }
}

/// What became of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// It did what was asked.
    Succeeded,
    /// It reported an error.
    Failed,
    /// It was cut short.
    Cancelled,
    /// The caller will not learn its result.
    Abandoned,
}

impl From<Ending> for Completion {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Succeeded => Self::Succeeded,
            Ending::Failed => Self::Failed,
            Ending::Cancelled => Self::Cancelled,
            Ending::Abandoned => Self::Abandoned,
        }
    }
}

/// A wait for a running call to be told to stop.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Watch {
    pub(crate) permit: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) agent: Option<String>,
    /// How long to wait, up to 25.
    #[serde(default)]
    pub(crate) seconds: u64,
}

/// Whether a running call must stop.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Watched {
    /// Why it must, or null if it may go on.
    pub(crate) stop: Option<Problem>,
}

/// What an agent may do on this host now.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Grant {
    /// The agent.
    pub agent: String,
    /// What its mandate, its principal's ceiling and the platform grant all cover.
    pub capabilities: Vec<String>,
    /// The filters that take away from that.
    pub deny: Vec<String>,
    /// The filters that need approval.
    pub escalate: Vec<String>,
    /// The gateway's own filters, which hold in any mode.
    pub guard: Vec<String>,
    /// The realm's rules.
    #[schema(value_type = Object)]
    pub rules: BTreeMap<String, serde_json::Value>,
    /// Whether the gateway only observes.
    pub observing: bool,
}

/// What an agent is doing on one host.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Activity {
    /// The agent.
    pub agent: String,
    /// Whether the gateway only observes.
    pub observing: bool,
    /// Its latest mandate.
    pub mandate: Option<Spending>,
    /// The target of a stop that holds it, if one does.
    pub stopped_by: Option<String>,
    /// Its calls that have a permit, oldest first.
    pub running: Vec<CallSeen>,
    /// Its last calls in the record, oldest first.
    pub recent: Vec<CallSeen>,
}

/// A mandate's budget.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Spending {
    /// The mandate.
    pub mandate: String,
    /// `live`, `spent`, `revoked`, `expired` and so on.
    pub standing: String,
    /// When it ends.
    pub expiry: String,
    /// What the numbers count.
    pub unit: String,
    /// The most in all.
    pub amount: u64,
    /// What all hosts have anchored.
    pub anchored: u64,
    /// What this host's record has charged or reserved, anchored or not.
    pub here: u64,
}

/// One request in the record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct CallSeen {
    /// When it was made.
    pub time: String,
    /// What was asked. It is the agent's text.
    pub request: String,
    /// `running`, `succeeded`, `failed`, `cancelled`, `timed_out`, `abandoned`, `unknown`, `refused` or `held`.
    pub state: String,
    /// Why it was not simply allowed.
    pub reason: Option<String>,
    /// What it cost, or reserved.
    pub cost: u64,
    /// Its run.
    pub run: Option<String>,
}

/// Why a message got no answer, or a call must stop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Problem {
    /// A stable name for the cause.
    pub reason: String,
    /// The cause, and what to do.
    pub message: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_64_kib_of_an_output_are_kept() {
        let output = "x".repeat(65_535) + "\u{e9}";
        let finish = Finish::new("a", Ending::Succeeded).with_output(&output);
        assert_eq!(finish.output.unwrap().len(), 65_535);
    }
}
