//! Only final blocks widen authority, but narrowing may run ahead of them.

use std::ops::Deref;

use super::{Change, Ending, Realm, Stop};
use crate::entry::{Entry, Stamp, Target};
use crate::value::{AgentId, EntryId, Time};

/// A stop or a revocation that is not final yet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Narrowing {
    /// A break-glass.
    Stop(Stop),
    /// A revocation. It names the agent, since the mandate that it ends may itself not be final, and then the one before is over too.
    Revocation {
        /// The agent.
        agent: AgentId,
        /// The entry that revokes.
        by: Stamp,
    },
}

impl Narrowing {
    /// The stop of a break-glass that reached its quorum at `time`, in transactions that are in no block yet.
    #[doc(hidden)]
    pub fn stop(target: Target, proposal: EntryId, time: Time) -> Self {
        let since = Stamp { entry: proposal, block: 0, time };
        Self::Stop(Stop { target, proposal, since, provisional: true })
    }
}

/// A realm with narrowings laid over it. It decides as a realm does, and takes no entries.
#[derive(Clone, Debug)]
pub struct Narrowed(Realm);

impl Realm {
    /// Folds `tail` on a snapshot, and keeps only its stops and revocations. A resume in the tail lifts nothing.
    pub fn narrowings<'a>(&self, tail: impl IntoIterator<Item = &'a Entry>) -> Vec<Narrowing> {
        let mut ahead = self.clone();
        let mut narrowings = Vec::new();
        for entry in tail {
            let Ok(accepted) = ahead.apply(entry) else { continue };
            for narrowing in
                accepted.changes.iter().filter_map(|change| ahead.narrowing_in(change, entry))
            {
                let is_final = matches!(&narrowing, Narrowing::Stop(stop) if self.stop(&stop.target).is_some());
                if !is_final && !narrowings.contains(&narrowing) {
                    narrowings.push(narrowing);
                }
            }
        }
        narrowings
    }

    /// This realm with `narrowings` in force. Its digest stays that of the final entries.
    pub fn narrowed<'a>(&self, narrowings: impl IntoIterator<Item = &'a Narrowing>) -> Narrowed {
        let mut realm = self.clone();
        for narrowing in narrowings {
            match narrowing {
                Narrowing::Stop(stop) => {
                    realm.stops.add(Stop { provisional: true, ..stop.clone() })
                }
                Narrowing::Revocation { agent, by } => {
                    let Some(mandate) = self.latest_mandate(agent.as_str()) else { continue };
                    realm.edit_mandate(&mandate.reference, |mandate| {
                        mandate.ended.get_or_insert(Ending::RevokedProvisionally(*by));
                    });
                }
            }
        }
        Narrowed(realm)
    }

    fn narrowing_in(&self, change: &Change, entry: &Entry) -> Option<Narrowing> {
        match change {
            Change::Stop(target) => self
                .stop(target)
                .map(|stop| Narrowing::Stop(Stop { provisional: true, ..stop.clone() })),
            Change::Mandate(reference) => {
                let mandate = self.mandate(reference.as_str())?;
                // An anchor also changes a mandate that was revoked long ago.
                let Ending::Revoked(by) = mandate.ended? else { return None };
                (by.entry == entry.id())
                    .then(|| Narrowing::Revocation { agent: mandate.terms.agent.clone(), by })
            }
            _ => None,
        }
    }
}

impl Deref for Narrowed {
    type Target = Realm;

    fn deref(&self) -> &Realm {
        &self.0
    }
}
