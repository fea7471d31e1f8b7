//! The answer to a question, with what lies behind it. It borrows from the realm, so it costs no allocation.

use std::fmt;

use strum::IntoStaticStr;

use crate::capability::Filter;
use crate::entry::Part;
use crate::realm::{Ending, Mandate, Stop};
use crate::value::{InvalidValue, Visible};

/// The answer and its cause. `Display` gives the cause in words that are safe to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Decision<'r> {
    /// The agent may, under this mandate.
    Allow(&'r Mandate),
    /// It may if a person approves.
    Escalate(&'r Mandate, Escalation<'r>),
    /// It may not.
    Deny(Denial<'r>),
}

/// The bare answer.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    strum::Display,
    strum::EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", parse_err_ty = InvalidValue, parse_err_fn = Self::unknown)]
pub enum Verdict {
    /// The agent may.
    Allow,
    /// It may if a person approves.
    Escalate,
    /// It may not.
    Deny,
}

impl Verdict {
    fn unknown(text: &str) -> InvalidValue {
        InvalidValue::new(text, "a decision", "use allow, escalate or deny")
    }
}

/// The first condition that a request failed, in the order in which they are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Denial<'r> {
    #[error(
        "the realm has moved to protocol version {0}, which this software does not know; upgrade it"
    )]
    UnknownProtocol(u64),
    #[error("the realm is not founded")]
    NotFounded,
    #[error("the agent has no mandate; its principal can give it one")]
    NoMandate,
    #[error("mandate {} was revoked in block {}", .0.reference, ending_block(.0))]
    MandateRevoked(&'r Mandate),
    #[error("mandate {} is revoked in block {}, which is not final yet", .0.reference, ending_block(.0))]
    ProvisionalRevocation(&'r Mandate),
    #[error("mandate {} ended when its principal was removed", .0.reference)]
    PrincipalRemoved(&'r Mandate),
    #[error("mandate {} expired at {}", .0.reference, .0.terms.expiry)]
    MandateExpired(&'r Mandate),
    #[error("mandate {} has spent all its {} {}", .0.reference, .0.terms.budget.amount, .0.terms.budget.unit)]
    BudgetSpent(&'r Mandate),
    #[error("mandate {} allows at most {} {} for one call", .0.reference, .1, .0.terms.budget.unit)]
    OverPerCall(&'r Mandate, u64),
    #[error("the call costs more than is left of mandate {}, which has spent {} of {} {}", .0.reference, .0.spent, .0.terms.budget.amount, .0.terms.budget.unit)]
    OverBudget(&'r Mandate),
    #[error("{} is stopped by break-glass {:.8}, since block {}", .0.target, .0.proposal, .0.since.block)]
    Stopped(&'r Stop),
    #[error("{} is stopped by break-glass {:.8}, which is not final yet", .0.target, .0.proposal)]
    ProvisionalStop(&'r Stop),
    #[error("the run's id is not a name; use 1 to 64 of a-z, 0-9, ., _ and -")]
    MalformedRun,
    #[error("the council has not registered this host")]
    UnknownHost,
    #[error("mandate {} does not list this host", .0.reference)]
    HostNotListed(&'r Mandate),
    #[error("the request is malformed: {0}")]
    MalformedRequest(&'static str),
    #[error("mandate {} does not cover it", .0.reference)]
    OutsideMandate(&'r Mandate),
    #[error("the ceiling that the council set for {} does not cover it", .0.terms.principal)]
    OutsideCeiling(&'r Mandate),
    #[error("the platform grant does not cover it")]
    OutsidePlatformGrant,
    #[error("part {} of the platform grant denies {}", .0.name, Visible(.1.as_str()))]
    DeniedByFilter(&'r Part, &'r Filter),
}

/// Why a request needs a person's approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Escalation<'r> {
    #[error("a call that costs more than {0} needs approval")]
    CostAboveLimit(u64),
    #[error("the mandate asks for approval of {}", Visible(.0.as_str()))]
    EscalatedByMandate(&'r Filter),
    #[error("part {} of the platform grant asks for approval of {}", .0.name, Visible(.1.as_str()))]
    EscalatedByPlatform(&'r Part, &'r Filter),
}

impl Decision<'_> {
    /// The bare answer.
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Allow(_) => Verdict::Allow,
            Self::Escalate(..) => Verdict::Escalate,
            Self::Deny(_) => Verdict::Deny,
        }
    }

    /// A short, stable name for the cause: `granted`, or one such as `outside_mandate`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Allow(_) => "granted",
            Self::Escalate(_, escalation) => escalation.into(),
            Self::Deny(denial) => denial.into(),
        }
    }
}

impl fmt::Display for Decision<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allow(mandate) => {
                write!(f, "mandate {} and the platform grant both cover it", mandate.reference)
            }
            Self::Escalate(_, escalation) => escalation.fmt(f),
            Self::Deny(denial) => denial.fmt(f),
        }
    }
}

impl<'r> Denial<'r> {
    pub(super) fn by_stop(stop: &'r Stop) -> Self {
        if stop.provisional { Self::ProvisionalStop(stop) } else { Self::Stopped(stop) }
    }
}

fn ending_block(mandate: &Mandate) -> u32 {
    match mandate.ended {
        Some(Ending::Replaced(by) | Ending::Revoked(by) | Ending::RevokedProvisionally(by)) => {
            by.block
        }
        None => mandate.granted.block,
    }
}
