//! The mirror's schema in Postgres, and typed queries over it.
//!
//! A [`Database`] names a server and one realm's schema in it. Hosts follow it as a [`MirrorFeed`], and [`Status`]
//! says how far it has got. [`Rows`] is the projection of a realm that the mirror writes and an auditor compares.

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
pub use lease::{Leases, Refill};
pub use log::{read_log, read_tail};
#[cfg(feature = "private-postgres")]
pub use private::{PrivatePostgres, PrivatePostgresError};
pub use rows::{Difference, Fault, Rows};
pub use schema::Schema;
pub use status::Status;
pub use verdict::Verdict;
