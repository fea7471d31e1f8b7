//! The airlock: all that crosses the serial line between a gateway and its enclave.
//!
//! The gateway asks through a [`Link`], and the enclave answers through a [`Door`]. The enclave never
//! speaks first. `docs/airlock.md` gives the format.
//!
//! This crate is internal to `qk` and `qk-enclave`, and its API may change in any release.

mod door;
mod enrolment;
mod frame;
mod link;
mod message;
mod notary;
mod report;
mod serial;
mod session;
mod version;

pub use door::{Door, Heard};
pub use enrolment::{Challenge, Enrolment, Launch, Manifest, sized};
pub use frame::{Dropped, MAX_FRAME_BYTES};
pub use link::{Line, Link, LinkError, Traffic};
pub use message::{
    Answer, Domain, Ending, Finished, Grant, Job, Program, Quote, Reply, Request, Status,
};
pub use notary::{Notarized, Sighting};
pub use report::{Report, Trial};
pub use serial::Serial;
pub use version::Version1;

/// The most bytes in one request or reply, which may take many frames.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// The most bytes in a guest program.
pub const MAX_PROGRAM_BYTES: usize = 512 * 1024;
/// The most bytes in a job's input or output, and in a call's payload or result.
pub const MAX_PAYLOAD_BYTES: usize = 64 * 1024;
/// The unit that the budget of an agent in an enclave must have.
pub const FUEL_UNIT: &str = "fuel";
/// The `digest` rule that pins the program which judges patches.
pub const HARNESS_RULE: &str = "admission_harness";
/// The line's usual speed.
pub const DEFAULT_BAUD: u32 = 115_200;
