//! The mirror's schema in Postgres, and typed queries over it.
//!
//! A [`Database`] names a server and one realm's schema in it. Hosts follow it as a [`MirrorFeed`], and [`Status`]
//! says how far it has got. Everything else is for SQL: `docs/sql.md` in the repository describes the views.

mod database;
mod error;
mod feed;
mod install;
mod lease;
mod log;
#[cfg(feature = "private-postgres")]
mod private;
mod rows;
mod schema;
mod status;
mod verdict;

pub use database::Database;
pub use error::SqlError;
pub use feed::MirrorFeed;
pub use schema::Schema;
pub use status::Status;

// What only qkernel's own crates need. It may change in any release.
#[cfg(feature = "private-postgres")]
#[doc(hidden)]
pub use private::{PrivatePostgres, PrivatePostgresError};
#[doc(hidden)]
pub use {
    install::ensure_role,
    lease::{Leases, Refill},
    log::{read_log, read_tail},
    rows::{Difference, Fault, Rows},
    verdict::Verdict,
};
