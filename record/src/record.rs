//! What a record says in public.
//!
//! The order of fields and variants here is the stored format. A later kind goes after
//! [`Event::Marker`], and nothing else ever changes. So the structs here never gain a field, and
//! may be written as literals.

use serde::Serialize;

use crate::Hash;

/// The public facts of one record. They outlive erasure, so private text belongs in
/// [`Parts`](crate::Parts).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// The host's time, in microseconds since the Unix epoch.
    pub time_micros: i64,
    /// The state that the host decided under, if it had one.
    pub state: Option<StateRef>,
    /// Whether the host was in observe mode, where it lets denied calls through.
    pub observe: bool,
    /// What happened.
    pub event: Event<'a>,
}

/// Names a folded state, so that an auditor can rebuild it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct StateRef {
    /// The last final block that was folded, whether or not it held an entry.
    pub block: u64,
    /// The state digest at that block.
    pub digest: Hash,
}

/// The kind of a record, with the fields of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[non_exhaustive]
pub enum Event<'a> {
    /// A call is about to take effect. Its cost is reserved until its outcome.
    Intent(#[serde(borrow)] Call<'a>),
    /// A call has ended.
    Outcome {
        /// The index of its intent, in the same log.
        intent: u64,
        /// How it ended.
        result: Completion,
        /// What it really cost, which replaces the cost that the intent reserved.
        cost: u64,
    },
    /// A call was refused.
    Refusal(#[serde(borrow)] Call<'a>),
    /// A call is held for approval.
    Escalation(#[serde(borrow)] Call<'a>),
    /// An escalation was answered. The approver's signed message belongs in the detail.
    Approval {
        /// The index of the escalation, in the same log.
        escalation: u64,
        /// The account that answered, if any did.
        approver: Option<&'a str>,
        /// The answer.
        answer: Answer,
    },
    /// The host started.
    HostStart {
        /// The program and its version.
        software: &'a str,
    },
    /// The host stopped in good order.
    HostStop,
    /// The host changed mode. [`Record::observe`] holds the new one.
    ModeChange,
    /// A provisional stop began.
    StopStart {
        /// What it stops: a break-glass target, or `mandate:<ref>` for a revocation.
        target: &'a str,
        /// The id of the chain entry behind it, if there is a single one.
        entry: Option<Hash>,
        /// How the host learned of it.
        source: StopSource,
    },
    /// A provisional stop ended.
    StopEnd {
        /// The target that its start named.
        target: &'a str,
        /// The entry that its start named.
        entry: Option<Hash>,
        /// Why it ended.
        cause: StopEnd,
    },
    /// An exchange with a model. Its text belongs in the detail.
    Exchange {
        /// The agent that the model serves.
        agent: &'a str,
        /// That agent's mandate ref.
        mandate: Option<&'a str>,
        /// The run.
        run: Option<&'a str>,
        /// Its place among related calls.
        trace: Option<Trace>,
        /// The model's name.
        model: &'a str,
    },
    /// Grows the log with no other meaning, for example so that it can be anchored again.
    Marker {
        /// Why it was written.
        label: &'a str,
    },
    /// A kind from a later release. It can be read and verified, but not written.
    #[serde(skip)]
    Unknown {
        /// The kind's number.
        kind: u8,
        /// Its fields, still encoded.
        body: &'a [u8],
    },
}

impl<'a> Event<'a> {
    /// The call, if this is an intent, a refusal or an escalation.
    pub fn call(&self) -> Option<&Call<'a>> {
        match self {
            Self::Intent(call) | Self::Refusal(call) | Self::Escalation(call) => Some(call),
            _ => None,
        }
    }
}

/// A request and the decision on it. The request's resource is a sealed part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Call<'a> {
    /// Who asked: `<principal>/<name>`.
    pub agent: &'a str,
    /// The mandate ref that the cost is charged to, if the agent had one.
    pub mandate: Option<&'a str>,
    /// The run.
    pub run: Option<&'a str>,
    /// Its place among related calls.
    pub trace: Option<Trace>,
    /// The request up to its first colon. Empty for a malformed request, which is sealed whole.
    pub action: &'a str,
    /// The decision.
    pub verdict: Verdict,
    /// A short code for why it was denied or escalated.
    pub cause: Option<&'a str>,
    /// The cost that it was decided with, in the mandate's unit.
    pub cost: u64,
    /// The index of the approval that lets an escalated call go ahead.
    pub approval: Option<u64>,
}

impl<'a> Call<'a> {
    /// A call that costs nothing and has no optional field.
    pub fn new(agent: &'a str, action: &'a str, verdict: Verdict) -> Self {
        Self {
            agent,
            mandate: None,
            run: None,
            trace: None,
            action,
            verdict,
            cause: None,
            cost: 0,
            approval: None,
        }
    }
}

/// Links calls into a tree across agents and logs, with the ids of W3C Trace Context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Trace {
    /// The correlation id: the trace id that all related calls share.
    pub correlation: [u8; 16],
    /// This call's own span id.
    pub call: [u8; 8],
    /// The span id of the call that caused it.
    pub parent: Option<[u8; 8]>,
}

/// The decision on a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[non_exhaustive]
pub enum Verdict {
    /// It may go ahead.
    Allow,
    /// It may not.
    Deny,
    /// It needs an approval.
    Escalate,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[non_exhaustive]
pub enum Completion {
    /// It did what was asked.
    Succeeded,
    /// It reported an error.
    Failed,
    /// A stop, a revocation, expiry or its caller cut it short.
    Cancelled,
    /// It passed its deadline.
    TimedOut,
    /// Its permit was dropped with no result.
    Abandoned,
    /// The host crashed before it learned the result.
    Unknown,
}

impl Completion {
    /// Its name in reports and in JSON, such as `timed_out`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed_out",
            Self::Abandoned => "abandoned",
            Self::Unknown => "unknown",
        }
    }
}

/// The answer to an escalation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[non_exhaustive]
pub enum Answer {
    /// The call may go ahead, once.
    Approved,
    /// An approver refused it.
    Rejected,
    /// Nobody answered in time.
    Expired,
}

/// How a host learned of a provisional stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[non_exhaustive]
pub enum StopSource {
    /// From blocks that are not yet final on all its feeds.
    Tail,
    /// From a signed break-glass transaction that was handed to it.
    Direct,
}

/// Why a provisional stop ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[non_exhaustive]
pub enum StopEnd {
    /// The final state took it over.
    Final,
    /// A fork dropped it.
    Dropped,
    /// Its transaction expired without becoming final.
    Expired,
}
