//! The logs that an audit should have been given.

use std::fmt;
use std::str::FromStr;

use qkernel_charter::{Account, InvalidValue, LogId, Realm};
use qkernel_record::owner_of;
use serde::{Deserialize, Serialize};

use crate::{Error, Evidence};

/// Logs that were asked for. It is written as the principal's account, or as the log's id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Scope {
    /// Every log of this principal's agents and visits, on any host.
    Principal(Account),
    /// One log.
    Log(LogId),
}

impl Scope {
    fn holds(&self, log: &LogId) -> bool {
        match self {
            Self::Principal(account) => account.as_str() == owner_of(log.as_str()),
            Self::Log(id) => id == log,
        }
    }
}

impl FromStr for Scope {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text.contains('/') {
            true => text.parse().map(Self::Log),
            false => text.parse().map(Self::Principal),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Principal(account) => account.fmt(f),
            Self::Log(log) => log.fmt(f),
        }
    }
}

impl Evidence {
    /// The anchored logs in its scope that it lacks. An unsealed range does not stand in for its log.
    pub(crate) fn missing_logs(&self, realm: &Realm) -> Result<Vec<LogId>, Error> {
        let anchored = || realm.logs().map(|log| &log.id);
        let given: foldhash::HashSet<&str> = self.logs.iter().map(|it| it.name.as_str()).collect();
        let known = || anchored().cloned().chain(given.iter().filter_map(|it| it.parse().ok()));
        // A mistyped name would otherwise ask for nothing, and so find nothing missing.
        if let Some(empty) = self.scope.iter().find(|it| !known().any(|log| it.holds(&log))) {
            return Err(Error::EmptyScope(empty.clone()));
        }
        let hosts: foldhash::HashSet<&str> =
            given.iter().filter_map(|log| Some(log.split_once('/')?.0)).collect();
        // An empty log under a made-up name has no finding, and would otherwise narrow the audit to nothing.
        let names_no_host = !given.is_empty() && !anchored().any(|log| hosts.contains(log.host()));
        let is_owed = |log: &&LogId| match self.scope.is_empty() {
            true => names_no_host || hosts.contains(log.host()),
            false => self.scope.iter().any(|it| it.holds(log)),
        };
        let missing = anchored().filter(is_owed).filter(|log| !given.contains(log.as_str()));
        let mut missing: Vec<LogId> = missing.cloned().collect();
        missing.sort();
        Ok(missing)
    }
}
