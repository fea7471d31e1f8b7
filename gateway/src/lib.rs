//! The enforcement library that agent hosts embed.
//!
//! A [`Gateway`] follows a realm in the background and decides each call locally. An effect needs a
//! [`Permit`], which exists only once the call's intent is on disk. `docs/hosts.md` is the manual.
//!
//! ```no_run
//! use qkernel_gateway::{Call, Completion, Gateway, Options};
//!
//! # fn pay(_: u64) {}
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let options = Options::new("acme".parse()?, "acme-host".parse()?, "/var/lib/qkernel");
//! let gateway = Gateway::start(options)?;
//! gateway.ready().wait()?;
//!
//! let clerk = gateway.agent("tenant-a/clerk");
//! let permit = clerk.begin(&Call::new("pay.send:vendors/17").costing(30, "usd"))?;
//! pay(30);
//! permit.finish(Completion::Succeeded)?;
//!
//! gateway.shutdown().wait()?;
//! # Ok(()) }
//! ```

mod admission;
mod agent;
mod anchor;
mod authorities;
mod batch;
mod break_glass;
mod budget;
mod call;
mod clock;
mod decision;
mod erasure;
mod error;
mod escalation;
mod event;
mod file;
mod folder;
mod follow;
mod gateway;
mod host;
mod journal;
mod key;
mod lifecycle;
mod narrowing;
mod options;
mod permit;
mod scope;
mod snapshot;
mod status;
mod submission;
mod task;
mod threads;

pub use agent::Agent;
pub use break_glass::{BreakGlass, BreakGlassError};
pub use call::{Call, Exchange};
pub use decision::{Decision, Explanation, Refusal};
pub use error::Error;
pub use escalation::{Answer, AnswerError, Detail, Escalation, HeldCall, Notifier, Standing};
pub use event::{Event, Listener};
pub use file::{Access, FileError, GuardedFile, file_resource};
pub use gateway::Gateway;
pub use journal::RecordRef;
pub use key::HostKey;
pub use narrowing::Narrowing;
pub use options::{Mode, Options};
pub use permit::{Outcome, Permit, Signal};
pub use qkernel_charter::Verdict;
pub use qkernel_record::{Completion, Trace};
pub use scope::Scope;
pub use status::{FeedStatus, LogStatus, RunningStatus, Status, UnknownOutcome};
pub use submission::{Submission, SubmissionError, Submitted};
pub use task::Task;
// Every crate whose types this API names, so that a host needs one dependency.
pub use {
    qkernel_charter as charter, qkernel_history as history, qkernel_hive as hive,
    qkernel_record as record, qkernel_sql as sql,
};
