//! Why Postgres could not be used, and what to do about it.

use std::error::Error;

use qkernel_charter::Visible;
use qkernel_history::FeedError;
use tokio_postgres::error::SqlState;

/// A failure to use the database. Its text never holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum SqlError {
    #[error(
        "the database URL is not usable: {0}\n  write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE"
    )]
    BadUrl(String),
    #[error(
        "\"{}\" cannot be a realm's schema\n  use 1 to 40 of a-z, 0-9 and _, starting with a letter and not ending in _leases, and none of Postgres's own names",
        Visible(.0)
    )]
    BadSchema(String),
    #[error(
        "cannot reach {database}: {cause}\n  check that Postgres runs there and that the host and port are right"
    )]
    #[non_exhaustive]
    Unreachable { database: String, cause: String },
    #[error(
        "no TLS connection to {database}: {cause}\n  check the URL's sslmode and sslrootcert, and the server's certificate"
    )]
    #[non_exhaustive]
    Tls { database: String, cause: String },
    #[error(
        "{0} names a database that does not exist\n  make it with createdb, or correct the URL"
    )]
    NoDatabase(String),
    #[error(
        "{database} refused the login: {cause}\n  check the URL's user and password, and the server's pg_hba.conf"
    )]
    #[non_exhaustive]
    Login { database: String, cause: String },
    #[error("the connection to Postgres was lost: {0}")]
    Interrupted(String),
    #[error("no mirror is installed there: {0}\n  check the schema's name, or run `qk mirror run`")]
    NotInstalled(String),
    #[error(
        "Postgres refused: {0}\n  the mirror needs the schema's owner, on the primary; `qk mirror install --reader ROLE` lets another role read"
    )]
    Forbidden(String),
    #[error("{0}")]
    Unsuitable(String),
    #[error(
        "the mirror holds a value that it cannot have written: {0}\n  run `qk mirror rebuild`, and find out who edited it"
    )]
    Damaged(String),
    #[error("Postgres failed: {0}")]
    Failed(String),
}

impl SqlError {
    /// Whether trying again may work with no change to the settings.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Interrupted(_) | Self::Failed(_))
    }

    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }

    pub(crate) fn of_connecting(database: String, error: &tokio_postgres::Error) -> Self {
        let cause = describe(error);
        match error.code() {
            Some(&SqlState::INVALID_CATALOG_NAME) => Self::NoDatabase(database),
            Some(code) if code.code().starts_with("28") => Self::Login { database, cause },
            // tokio-postgres tells its kinds of error apart only in words.
            None if error.to_string().contains("TLS") && !is_network_failure(error) => {
                Self::Tls { database, cause }
            }
            None if cause == "password missing" => Self::Login { database, cause },
            _ => Self::Unreachable { database, cause },
        }
    }

    pub(crate) fn of_query(error: &tokio_postgres::Error) -> Self {
        let cause = describe(error);
        match error.code() {
            Some(&SqlState::UNDEFINED_TABLE | &SqlState::INVALID_SCHEMA_NAME) => {
                Self::NotInstalled(cause)
            }
            Some(&SqlState::INSUFFICIENT_PRIVILEGE | &SqlState::READ_ONLY_SQL_TRANSACTION) => {
                Self::Forbidden(cause)
            }
            Some(code) if code.code().starts_with("57P") => Self::Interrupted(cause),
            None if error.is_closed() || is_network_failure(error) => Self::Interrupted(cause),
            _ => Self::Failed(cause),
        }
    }
}

impl From<tokio_postgres::Error> for SqlError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::of_query(&error)
    }
}

impl From<SqlError> for FeedError {
    fn from(error: SqlError) -> Self {
        // A host may well start before its mirror has installed itself.
        if error.is_transient() || matches!(error, SqlError::NotInstalled(_)) {
            Self::Unavailable(error.into())
        } else {
            Self::Unusable(error.into())
        }
    }
}

/// The server's own words, or else the underlying cause.
pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    let text = match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => cause.to_string(),
        (None, None) => error.to_string(),
    };
    Visible(&text).to_string()
}

/// rustls reports its own refusals as invalid data.
fn is_network_failure(error: &tokio_postgres::Error) -> bool {
    use std::io::ErrorKind::{InvalidData, InvalidInput};
    let cause = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
    cause.is_some_and(|cause| !matches!(cause.kind(), InvalidData | InvalidInput))
}
