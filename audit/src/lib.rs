//! Replay and verification for auditors. This crate is internal to `qk`, and may change in any release.
//!
//! A [`Replay`] folds a realm's history and remembers every verdict. [`audit`] holds the
//! [`Evidence`] that hosts handed over against it, and gives a [`Report`]. `docs/auditing.md` is the
//! manual.
//!
//! ```no_run
//! use qkernel_audit::{Evidence, Replay, audit};
//! use qkernel_charter::Realm;
//! use qkernel_history::Until;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let replay = Replay::of_file(Realm::new("acme".parse()?, None), "acme.jsonl", Until::Final)?;
//! let mut evidence = Evidence::new();
//! evidence.add_logs("from-the-host")?;
//! for log in audit(&replay, &evidence)?.logs {
//!     log.faults().for_each(|fault| println!("{}, {fault}", log.log));
//! }
//! # Ok(()) }
//! ```

mod authority;
mod blocks;
mod bundle;
mod enclaves;
mod error;
mod evidence;
mod file;
mod finding;
mod lineage;
mod log;
mod mirror;
mod replay;
mod report;
mod scope;
mod search;

pub use authority::{Authority, Deed, Link, who_could, why};
pub use blocks::{
    BlockError, BlockStatus, CheckedBlock, Comparison, Difference, NodeView, VerifiedFeed,
    block_at, check_block_file, check_node_blocks, compare_nodes, mark_of,
};
pub use bundle::{Bundled, Disclose, verify_bundle, write_bundle};
pub use enclaves::{Attested, EnclaveReport, audit_enclaves};
pub use error::Error;
pub use evidence::Evidence;
pub use finding::{Finding, Kind, Outcome, Severity};
pub use lineage::{Descendant, Lineage, Root, lineage};
pub use log::{Action, Activity, Counts, LogReport, Refused, Resource, audit_log, transcript};
pub use mirror::{MirrorReport, WrongRow, audit_mirror};
pub use replay::{Anchored, Replay, Summary};
pub use report::{Milestone, Report, audit};
pub use scope::Scope;
pub use search::{Answer, Gap, Query, Searched, Subject, search};
