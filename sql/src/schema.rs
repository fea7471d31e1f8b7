//! The name of a realm's schema.

use std::fmt;
use std::str::FromStr;

use crate::SqlError;

/// The schema that holds one realm, `qk` by default. It displays quoted, ready to stand in a statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema(String);

impl Schema {
    /// The bare name. It is also the channel that is notified when an entry arrives or the tail changes.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The channel that is notified whenever the mirror writes, if only a new block number.
    pub fn progress_channel(&self) -> String {
        format!("{}_progress", self.0)
    }
}

impl Default for Schema {
    fn default() -> Self {
        Self("qk".to_owned())
    }
}

impl FromStr for Schema {
    type Err = SqlError;

    fn from_str(name: &str) -> Result<Self, SqlError> {
        // Postgres allows 63 bytes, and other names are made from this one.
        let is_plain = name.len() <= 40
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        // A schema of leases has a table of migrations too, so uninstalling would take it for a mirror and drop it.
        let is_taken = name.starts_with("pg_")
            || name.ends_with("_leases")
            || ["public", "information_schema"].contains(&name);
        if is_plain && !is_taken {
            Ok(Self(name.to_owned()))
        } else {
            Err(SqlError::BadSchema(name.to_owned()))
        }
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0)
    }
}
