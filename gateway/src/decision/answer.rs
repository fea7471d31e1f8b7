//! The forms in which a caller gets a decision.

use std::fmt;

use qkernel_charter::{EntryId, Hash, Verdict};
use serde::Serialize;

use super::{Cause, Ruling};
use crate::RecordRef;
use crate::snapshot::Snapshot;

/// The answer to a question, with no text, so that it costs no allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Decision {
    /// Allow, deny or escalate.
    #[serde(rename = "decision")]
    pub verdict: Verdict,
    /// A stable name for the condition that decided it: `granted`, or one such as `stale`.
    #[serde(rename = "reason")]
    pub code: &'static str,
    /// The entry behind it: a break-glass, a revocation or the mandate.
    pub entry: Option<EntryId>,
}

/// A decision with its cause in words, which are safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The decision.
    #[serde(flatten)]
    pub decision: Decision,
    /// The cause, naming the mandate, stop or filter.
    #[serde(rename = "explanation")]
    pub message: String,
    /// The final block that it was decided under.
    pub block: u32,
    /// The state digest at that block.
    pub digest: Hash,
}

/// A call that got no permit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Refusal {
    /// Why.
    #[serde(flatten)]
    pub why: Box<Explanation>,
    /// Where it is recorded, unless the record failed.
    pub record: Option<RecordRef>,
    /// The id of its escalation. While the verdict is `escalate` that is pending, and the same
    /// call gets a permit once it is approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalation: Option<Hash>,
}

impl Decision {
    pub(crate) fn of(ruling: &Ruling<'_>) -> Self {
        let (verdict, code, entry) = match *ruling {
            Ok((mandate, None)) => (Verdict::Allow, "granted", Some(mandate.granted.entry)),
            Ok((mandate, Some(why))) => {
                (Verdict::Escalate, why.code(), Some(mandate.granted.entry))
            }
            Err(cause) => (Verdict::Deny, cause.code(), cause.entry()),
        };
        Self { verdict, code, entry }
    }
}

impl Explanation {
    pub(crate) fn of(ruling: &Ruling<'_>, snapshot: &Snapshot) -> Self {
        let message = match *ruling {
            Ok((mandate, None)) => qkernel_charter::Decision::Allow(mandate).to_string(),
            Ok((_, Some(why))) => why.to_string(),
            Err(cause) => cause.to_string(),
        };
        let (block, digest) = (snapshot.mark.block, snapshot.realm.digest());
        Self { decision: Decision::of(ruling), message, block, digest }
    }

    pub(crate) fn denial(cause: Cause<'_>, snapshot: &Snapshot) -> Self {
        Self::of(&Err(cause), snapshot)
    }
}

impl Refusal {
    /// A stable name for the cause, such as `outside_mandate`.
    pub fn code(&self) -> &'static str {
        self.why.decision.code
    }

    /// The id of its escalation, if that still waits for an answer.
    pub fn pending(&self) -> Option<Hash> {
        self.escalation.filter(|_| self.why.decision.verdict == Verdict::Escalate)
    }

    pub(crate) fn new(why: Explanation, record: Option<RecordRef>) -> Self {
        Self { why: Box::new(why), record, escalation: None }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.why.fmt(f)?;
        self.pending().map_or(Ok(()), |id| write!(f, "; it waits as escalation {id:.8}"))
    }
}

impl std::error::Error for Refusal {}
