//! Picking the record up after a stop or a crash.

use std::collections::BTreeMap;

use qkernel_charter::{Account, LogId, Realm};
use qkernel_record::{Completion, Event, Log, OpenIntent, Parts};

use super::{Journal, RecordRef, anchor_of};
use crate::clock::Moment;
use crate::snapshot::{Snapshot, Totals};
use crate::{Error, UnknownOutcome, folder};

impl Journal {
    /// Checks each log against its anchor, and gives each call that a crash cut off an unknown
    /// outcome at its full cost. Returns the spending that is not anchored yet.
    pub(crate) fn recover(
        &self,
        snapshot: &Snapshot,
        host: &Account,
        now: Moment,
        unknown: &mut Vec<UnknownOutcome>,
    ) -> Result<Totals, Error> {
        let realm = &snapshot.realm;
        let mut unanchored = Totals::default();
        for id in self.unsettled(realm, host)? {
            let recovered = self.with(realm, &id, |log| {
                check_against_anchor(realm, &id, log)?;
                unknown.extend(end_open_intents(log, &id, snapshot, now)?);
                Ok(log.spending().into_iter().map(|(mandate, it)| (mandate, it.settled)).collect())
            });
            let spending: BTreeMap<String, u64> = match recovered {
                Err(Error::Record { cause: qkernel_record::Error::Erased { .. }, .. }) => {
                    folder::load(&self.last_spending(&id))?.unwrap_or_default()
                }
                other => other?,
            };
            for (mandate, settled) in spending {
                let anchored = realm.log(id.as_str()).map_or(0, |log| log.spent(&mandate));
                let Ok(mandate) = mandate.parse() else { continue };
                let sum = unanchored.entry(mandate).or_default();
                *sum = sum.saturating_add(settled.saturating_sub(anchored));
            }
        }
        Ok(unanchored)
    }

    /// Every log in the folder.
    pub(crate) fn on_disk(&self, host: &Account) -> Result<Vec<LogId>, Error> {
        let names = folder::list(&self.dir)?.into_iter();
        let logs = names.filter_map(|name| Some(LogId::new(host, &name.parse().ok()?)));
        Ok(logs.filter(|id| self.folder_of(id).is_dir()).collect())
    }

    fn unsettled(&self, realm: &Realm, host: &Account) -> Result<Vec<LogId>, Error> {
        let mut logs = self.on_disk(host)?;
        logs.retain(|id| {
            // The marker only saves work, so one that cannot be read is no error.
            let settled = folder::load::<u64>(&self.settled_marker(id)).ok().flatten();
            settled.is_none() || settled != anchor_of(realm, id).map(|head| head.size)
        });
        Ok(logs)
    }
}

/// Opening checks this too, but a refusal may have opened the host's log before any anchor was known.
fn check_against_anchor(realm: &Realm, id: &LogId, log: &Log) -> Result<(), qkernel_record::Error> {
    let Some(anchor) = anchor_of(realm, id) else { return Ok(()) };
    let (size, anchored) = (log.stats().size, anchor.size);
    if size < anchored {
        Err(qkernel_record::Error::BehindAnchor { size, anchored })
    } else if log.head_at(anchored)? != anchor {
        Err(qkernel_record::Error::DiffersFromAnchor { anchored, first: 0, last: anchored - 1 })
    } else {
        Ok(())
    }
}

/// Gives every open intent an unknown outcome, charged in full.
pub(crate) fn end_open_intents(
    log: &Log,
    id: &LogId,
    snapshot: &Snapshot,
    now: Moment,
) -> Result<Vec<UnknownOutcome>, qkernel_record::Error> {
    let mut unknown = Vec::new();
    for OpenIntent { index, time_micros, agent, cost, .. } in log.open_intents() {
        let outcome = Event::Outcome { intent: index, result: Completion::Unknown, cost };
        log.append_deferred(&snapshot.record(now, outcome), Parts::NONE)?;
        tracing::warn!(log = %id, index, "a call was cut off, so its outcome is unknown");
        let (intent, began) = (RecordRef { log: id.clone(), index }, Moment(time_micros).time());
        unknown.push(UnknownOutcome { intent, agent, began, cost });
    }
    log.flush().map(|_| unknown)
}
