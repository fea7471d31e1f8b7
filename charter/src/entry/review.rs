//! Disputes and findings on the wire.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

use super::fields::{Fields, Malformed};
use crate::value::{Account, EntryId, Hash, InvalidValue, LogId, Text};

/// A claim against a log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Dispute {
    /// The seat or principal that raises it.
    pub by: Account,
    /// The log.
    pub log: LogId,
    /// The hash of the claim's full text.
    pub claim: Hash,
    /// The claim in short.
    pub reason: Text,
}

/// The end of a review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The id of the proposal or dispute under review.
    pub review: EntryId,
    /// What was found.
    pub outcome: Outcome,
    /// Why.
    pub reason: Text,
    /// The hash of a full report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<Hash>,
}

/// What a review found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", parse_err_ty = InvalidValue, parse_err_fn = Self::unknown)]
#[non_exhaustive]
pub enum Outcome {
    /// The act or claim was right.
    Upheld,
    /// It was not.
    Rejected,
    /// No judgement.
    Noted,
}

impl Outcome {
    fn unknown(text: &str) -> InvalidValue {
        InvalidValue::new(text, "an outcome", "use upheld, rejected or noted")
    }
}

impl Dispute {
    pub(super) fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            by: fields.required("by")?,
            log: fields.required("log")?,
            claim: fields.required("claim")?,
            reason: fields.required("reason")?,
        })
    }
}

impl Finding {
    pub(super) fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            review: fields.required("review")?,
            outcome: fields.word("outcome", "upheld, rejected and noted")?,
            reason: fields.required("reason")?,
            report: fields.optional("report")?,
        })
    }
}
