//! What an audit reports.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use qkernel_charter::{Time, Visible};
use serde::{Deserialize, Serialize};

/// One thing that an audit found in a log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What it is.
    pub kind: Kind,
    /// How much it weighs.
    pub severity: Severity,
    /// The record that it is about, or the first of several.
    pub first: u64,
    /// The last of them.
    pub last: u64,
    /// When, by the record or the anchor in question.
    pub time: Option<Time>,
    /// The same in words, which are safe to print.
    pub message: String,
}

/// What a finding is.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A record is not what was written or anchored.
    Edited,
    /// A record is gone, and later ones are not.
    Dropped,
    /// Records have changed places.
    Reordered,
    /// Some of these records are not the anchored ones, and nothing shows how.
    Rewritten,
    /// The log ends before records that the host has vouched for.
    CutTail,
    /// The host signed or handed over another version of this log.
    SecondHistory,
    /// A sealed part is not the one that its skeleton names.
    SealedPartMismatch,
    /// Sealed parts are gone, and the council ordered no erasure.
    ErasedWithoutOrder,
    /// A record is dated before something that came before it.
    Backdated,
    /// A permit is dated after the anchor that covers it.
    Postdated,
    /// A record names a state that the chain never had.
    FalseState,
    /// A permit rests on a state older than the realm allows.
    StaleState,
    /// A permit should have been refused.
    OutsideGrant,
    /// A permit came under a stop or a revocation that the host knew of.
    AfterStop,
    /// A permit needed an approval that it does not have.
    Unapproved,
    /// A permit is not charged to the mandate that covers it.
    WrongMandate,
    /// A permit took the log past its mandate's budget.
    OverBudget,
    /// The log goes on past a call's time limit with no outcome of it.
    NoOutcome,
    /// An outcome or an answer belongs to no open call.
    StrayRecord,
    /// An anchor reports less than the log has spent.
    SpendingUnderReported,
    /// An anchor reports more than the log has spent.
    SpendingOverReported,
    /// The host has not confirmed an unseal or an erasure in time.
    ReceiptOverdue,

    /// The chain has no anchor of this log.
    NeverAnchored,
    /// Records name states from after the history that was read.
    BeyondHistory,
    /// A later release wrote these records.
    UnknownKind,
    /// The keys at hand do not open what they should.
    BadKeys,
    /// A checkpoint has no valid signature of the host.
    BadCheckpoint,
    /// More is open at once than an audit keeps track of.
    TooMuchOpen,

    /// Records that no anchor covers yet.
    UnanchoredTail,
    /// Records waited longer for their anchor than the realm's rule allows.
    LateAnchor,
    /// The host only observed, and let denied calls through.
    ObserveMode,
    /// The log ends while a call is open.
    OpenIntent,
    /// A call cost more than it reserved.
    OverReservation,
    /// The host has spending that it could not report yet.
    SpendingPending,
    /// A stop was on chain when a permit was given, but not in the host's state.
    StopNotSeen,
    /// A call that began before a stop succeeded after it.
    FinishedAfterStop,
    /// The history does not say enough about a block's time to rule out stale state.
    AgeUnknown,
    /// Records that permit nothing are dated after the anchor that covers them.
    ClockAhead,
    /// The council ordered this log erased.
    Erased,
    /// It did, and this copy still holds sealed parts.
    NotErased,
}

/// How much a finding weighs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// An honest host can cause it, and an auditor should know.
    Notice,
    /// Something could not be checked.
    Unchecked,
    /// The host broke the protocol, or the record was changed.
    Fault,
}

/// The result of a whole audit, best first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    /// Every check held.
    Clean,
    /// No check failed, but some could not be made.
    CouldNotCheck,
    /// A check failed.
    FaultsFound,
}

impl Kind {
    /// How much such a finding weighs.
    pub fn severity(self) -> Severity {
        if self >= Self::UnanchoredTail {
            Severity::Notice
        } else if self >= Self::NeverAnchored {
            Severity::Unchecked
        } else {
            Severity::Fault
        }
    }

    /// Whether it leaves in doubt which records the log holds, or when they were written.
    pub(crate) fn taints_the_record(self) -> bool {
        self <= Self::Postdated || matches!(self, Self::NeverAnchored | Self::UnknownKind)
    }
}

impl From<Severity> for Outcome {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Notice => Self::Clean,
            Severity::Unchecked => Self::CouldNotCheck,
            Severity::Fault => Self::FaultsFound,
        }
    }
}

impl Finding {
    /// Its records in words, such as `records 3 to 9`.
    pub fn records(&self) -> String {
        match (self.first, self.last) {
            (first, last) if first == last => format!("record {first}"),
            (first, last) => format!("records {first} to {last}"),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.records(), self.message)
    }
}

/// The record that a finding is about.
#[derive(Clone, Copy, Debug)]
pub(crate) struct At {
    pub(crate) index: u64,
    pub(crate) time: Time,
}

/// Collects one log's findings. It counts them all, and keeps the first of each kind.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub(crate) listed: Vec<Finding>,
    pub(crate) totals: BTreeMap<Kind, u64>,
}

impl Findings {
    #[cold]
    pub(crate) fn add(&mut self, kind: Kind, at: At, message: impl fmt::Display) {
        self.add_range(kind, at.index..=at.index, Some(at.time), message);
    }

    #[cold]
    pub(crate) fn add_range(
        &mut self,
        kind: Kind,
        records: RangeInclusive<u64>,
        time: Option<Time>,
        message: impl fmt::Display,
    ) {
        let total = self.totals.entry(kind).or_default();
        *total += 1;
        if *total <= LISTED_OF_A_KIND {
            let (first, last) = records.into_inner();
            let message = Visible(&message.to_string()).to_string();
            self.listed.push(Finding {
                kind,
                severity: kind.severity(),
                first,
                last,
                time,
                message,
            });
        }
    }

    /// Stretches the one finding of this kind over another record.
    #[cold]
    pub(crate) fn stretch(&mut self, kind: Kind, at: At, message: impl fmt::Display) {
        match self.listed.iter_mut().rfind(|finding| finding.kind == kind) {
            Some(finding) => finding.last = at.index,
            None => self.add(kind, at, message),
        }
    }
}

const LISTED_OF_A_KIND: u64 = 1000;
