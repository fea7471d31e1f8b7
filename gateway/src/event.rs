//! What a host tells its listeners.

use qkernel_charter::{Change, EntryId, Hash};
use qkernel_record::StopEnd;

use crate::{Mode, Standing};

/// Something that happened since the host became ready.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A final entry changed the realm. Look the new value up in [`Gateway::realm`](crate::Gateway::realm).
    #[non_exhaustive]
    Changed {
        /// The entry's block.
        block: u32,
        /// What it changed.
        change: Change,
    },
    /// A provisional stop began.
    #[non_exhaustive]
    StopBegan {
        /// A break-glass target, or `mandate:<ref>` for a revocation.
        target: String,
        /// The break-glass or revocation.
        entry: EntryId,
    },
    /// A provisional stop ended.
    #[non_exhaustive]
    StopEnded {
        /// Its target.
        target: String,
        /// Its entry.
        entry: EntryId,
        /// Why. `Expired` is an alarm: a signed break-glass never reached the chain.
        cause: StopEnd,
    },
    /// A call was held for approval, passed to its next approver, or answered.
    #[non_exhaustive]
    Escalation {
        /// Its id, to look up in [`Gateway::escalations`](crate::Gateway::escalations).
        id: Hash,
        /// Whose call it is.
        agent: String,
        /// Where it stands now.
        standing: Standing,
    },
    /// The host changed mode.
    ModeChanged(Mode),
}
