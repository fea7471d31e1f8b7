//! Which log a host puts a record in. The fold accepts any name; this is what our hosts choose.
//!
//! | records of | log |
//! |---|---|
//! | a principal's agents in one month | `<principal>.<yyyy-mm>` |
//! | a counterparty's visit | `<principal>_<visit>` |
//! | the host, and callers under no principal | `<host>.<yyyy-mm>` |
//!
//! No account holds `_` or a label that starts with a digit, so no two of these share a name.

use super::Realm;
use crate::value::{Account, Hash, LogId, Name, Time};

impl Realm {
    /// The log of `agent`'s records at `time`, or with no agent of the host's own.
    ///
    /// A log that is erased, or that the host `is_closing`, takes no more calls, so `<owner>.2`, then
    /// `<owner>.3`, carries on after it.
    #[doc(hidden)]
    pub fn log_for(
        &self,
        host: &Account,
        agent: Option<&str>,
        time: Time,
        is_closing: impl Fn(&LogId) -> bool,
    ) -> LogId {
        let terms = agent.and_then(|agent| self.latest_mandate(agent)).map(|it| &it.terms);
        // Made-up names must not make logs.
        let registered = || {
            let (principal, _) = agent?.split_once('/')?;
            self.registration(principal).map(|_| principal)
        };
        let owner = terms.map(|it| it.principal.as_str()).or_else(registered);
        let owner = owner.unwrap_or(host.as_str());
        let name = |owner: &str| match terms.and_then(|it| it.visit.as_ref()) {
            Some(visit) => of_visit(owner, visit),
            None => format!("{owner}.{:.7}", time.to_string()),
        };
        let (mut candidate, mut generation) = (name(owner), 1_u64);
        loop {
            if let Ok(id) = candidate.parse().map(|name| LogId::new(host, &name))
                && self.log(id.as_str()).is_none_or(|log| log.erased.is_none())
                && !is_closing(&id)
            {
                return id;
            }
            generation += 1;
            candidate = name(&format!("{owner}.{generation}"));
        }
    }
}

/// A visit's id may be too long to follow an account in a name, and never starts with `_`.
fn of_visit(owner: &str, visit: &Name) -> String {
    let name = format!("{owner}_{visit}");
    if name.len() <= 64 {
        name
    } else {
        format!("{owner}__{:.32}", Hash::of(visit.as_str().as_bytes()))
    }
}
