//! The mirror: folds a realm's final entries into Postgres.
//!
//! This crate is internal to `qk`: its Rust API may change in any release.
//!
//! ```no_run
//! use qkernel_haf_app::{FeedSource, Mirror, Origin};
//! use qkernel_sql::{Database, Schema};
//! # async fn example(nodes: qkernel_history::NodeFeed, chain_id: &str) -> Result<(), Box<dyn std::error::Error>> {
//! # let stop = tokio_util::sync::CancellationToken::new();
//!
//! let database = Database::new("postgres://qk@localhost/qk", Schema::default())?;
//! let origin = Origin::new("acme".parse()?, None, chain_id);
//! Mirror::new(database, origin, FeedSource(nodes)).run(stop).await?;
//! # Ok(())
//! # }
//! ```

mod commit;
mod error;
mod fold;
mod haf;
mod lock;
mod log;
mod mirror;
mod monitor;
mod origin;
mod progress;
mod rebuild;
mod source;
mod tail;

pub use error::MirrorError;
pub use haf::{HafContext, HafSource, HafStatus};
pub use lock::uninstall;
pub use mirror::Mirror;
pub use monitor::{Monitor, Role};
pub use origin::Origin;
pub use rebuild::{Rebuilt, rebuild};
pub use source::{FeedSource, Source};
