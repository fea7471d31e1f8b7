//! A Merkle write-ahead log of what agents were allowed to do, and did.
//!
//! A host writes through [`Log`], and an auditor reads through [`Reader`]. Each record has a
//! public skeleton, which is an RFC 6962 leaf, and up to two sealed [`Parts`] that can be handed
//! over or erased without touching the tree. `docs/record.md` gives the stored format.
//!
//! ```
//! use qkernel_record::{Call, Completion, Event, Log, Options, Parts, Reader, Record, Verdict};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let dir = tempfile::tempdir()?;
//! let log = Log::open(dir.path(), "acme-host/tenant-a.2031-01", Options::default())?;
//! let record = |event| Record { time_micros: 0, state: None, observe: false, event };
//!
//! let call = Call {
//!     mandate: Some("tenant-a/m1"),
//!     cost: 30,
//!     ..Call::new("tenant-a/clerk", "fs.read", Verdict::Allow)
//! };
//! let parts = Parts { resource: Some(b"/data/q1.csv"), detail: None };
//! let intent = log.append_intent(&record(Event::Intent(call)), parts)?;
//! // The intent is on disk, so the effect may happen now.
//! let outcome = Event::Outcome { intent: intent.index(), result: Completion::Succeeded, cost: 12 };
//! log.append_deferred(&record(outcome), Parts::NONE)?;
//!
//! let point = log.anchor_point(0)?;
//! assert_eq!(point.spending["tenant-a/m1"].settled, 12);
//! assert_eq!(Reader::open(dir.path())?.verify(&[point.head])?.anchored, 2);
//! # Ok(()) }
//! ```

mod ahead;
mod checkpoint;
mod decode;
mod disk;
mod erase;
mod error;
mod excerpt;
#[cfg(test)]
mod fault_tests;
mod frame;
mod key;
mod ledger;
mod log;
mod reader;
mod record;
mod recovery;
mod scan;
mod seal;
mod segment;
mod skeleton;
mod store;
mod stored;
mod summary;
mod tampering;
mod tree;
mod tree_file;
mod version;

pub use checkpoint::Checkpoint;
pub use erase::erase;
pub use error::{Damage, Error, ProofError};
pub use excerpt::Excerpt;
pub use key::{Keyring, LogKey};
pub use ledger::{OpenIntent, Spending};
pub use log::{AnchorPoint, DurableIntent, Log, Stats};
pub use reader::{Reader, Records, Verified};
pub use record::{
    Answer, Call, Completion, Event, Record, StateRef, StopEnd, StopSource, Trace, Verdict,
};
pub use recovery::Options;
pub use seal::{Part, Parts};
pub use segment::owner_of;
pub use stored::Stored;
pub use tampering::Tampering;
pub use tree::{Hash, TreeHead};

/// The most bytes in a log's name, and in each text of a skeleton other than the action.
pub const MAX_NAME_BYTES: usize = 128;
/// The most bytes in an action.
pub const MAX_ACTION_BYTES: usize = 4096;
/// The most bytes in a resource.
pub const MAX_RESOURCE_BYTES: usize = 16 * 1024;
/// The most bytes in a detail.
pub const MAX_DETAIL_BYTES: usize = 4 * 1024 * 1024;
/// The most records that one [`Keyring::export`] covers.
pub const MAX_EXPORTED_RECORDS: u64 = 1 << 20;

/// The largest size that an anchor can state. It also keeps index arithmetic from overflowing.
const MAX_RECORDS: u64 = (1 << 53) - 1;
