//! The host's logs: opened when first written, and closed once they are idle and anchored.

pub(crate) mod names;
mod recovery;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use qkernel_charter::{LogId, Realm, Time};
use qkernel_record::{Log, Parts, Record, TreeHead};
pub(crate) use recovery::end_open_intents;
use serde::{Deserialize, Serialize};

use crate::{Error, LogStatus, folder};

/// Names one record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecordRef {
    /// Its log.
    pub log: LogId,
    /// Its index there.
    pub index: u64,
}

pub(crate) struct Journal {
    dir: PathBuf,
    books: Mutex<BTreeMap<LogId, Arc<Book>>>,
    is_closed: AtomicBool,
}

/// One log's place. Writers share the lock, and opening or closing takes it alone.
#[derive(Default)]
struct Book {
    log: RwLock<Option<Log>>,
    watch: Mutex<Watch>,
}

/// What the last look at a log found.
#[derive(Default)]
struct Watch {
    size: u64,
    anchored: u64,
    behind_since: Option<Time>,
    idle_since: Option<Instant>,
}

impl Journal {
    pub(crate) fn new(dir: PathBuf) -> Self {
        Self { dir, books: Mutex::default(), is_closed: false.into() }
    }

    pub(crate) fn folder_of(&self, id: &LogId) -> PathBuf {
        self.dir.join(id.name())
    }

    /// Appends a record, and returns once it is on disk.
    pub(crate) fn append(
        &self,
        realm: &Realm,
        log: LogId,
        record: &Record<'_>,
        parts: Parts<'_>,
    ) -> Result<RecordRef, Error> {
        let index = self.with(realm, &log, |log| log.append(record, parts))?;
        Ok(RecordRef { log, index })
    }

    /// Works on a log, which is first opened and checked against its anchor if need be.
    pub(crate) fn with<T>(
        &self,
        realm: &Realm,
        id: &LogId,
        work: impl FnOnce(&Log) -> Result<T, qkernel_record::Error>,
    ) -> Result<T, Error> {
        let book = Arc::clone(self.books.lock().entry(id.clone()).or_default());
        let mut log = book.log.read();
        if log.is_none() {
            drop(log);
            let mut place = book.log.write();
            if place.is_none() {
                *place = Some(self.open(realm, id)?);
            }
            log = RwLockWriteGuard::downgrade(place);
        }
        work(log.as_ref().ok_or(Error::ShutDown)?).map_err(|cause| failed(id, cause))
    }

    /// Flushes the records that wait, notes how far anchoring is behind, and closes idle logs.
    pub(crate) fn tend(&self, realm: &Realm, now: Time) {
        for (id, book) in self.open_books() {
            let guard = book.log.read();
            let Some(log) = guard.as_ref().filter(|log| !log.stats().poisoned) else { continue };
            if let Err(cause) = log.flush() {
                tracing::error!(log = %id, %cause, "a log failed, so its calls are denied");
            }
            let anchored = realm.log(id.as_str()).map_or(0, |log| log.size);
            let is_idle = book.watch.lock().update(log.stats().size, anchored, now);
            drop(guard);
            if is_idle {
                self.retire(realm, &id);
            }
        }
    }

    /// The logs that are open, by name.
    pub(crate) fn status(&self, realm: &Realm, now: Time) -> Vec<LogStatus> {
        let status = |(id, book): (LogId, Arc<Book>)| {
            let stats = book.log.read().as_ref()?.stats();
            let anchored = realm.log(id.as_str()).map_or(0, |log| log.size);
            let mut watch = book.watch.lock();
            watch.update(stats.size, anchored, now);
            Some(LogStatus {
                dir: self.folder_of(&id),
                log: id,
                size: stats.size,
                anchored,
                seconds_behind: watch.behind_since.map_or(0, |since| now.seconds_since(since)),
                flushes: stats.flushes,
                failed: stats.poisoned,
            })
        };
        self.open_books().into_iter().filter_map(status).collect()
    }

    /// Closes a log and destroys its key and sealed parts, unless that is done.
    pub(crate) fn erase(&self, realm: &Realm, id: &LogId) -> Result<(), Error> {
        let (dir, done) = (self.folder_of(id), self.folder_of(id).join("erasure-done.json"));
        if !dir.is_dir() || done.exists() {
            return Ok(());
        }
        let book = Arc::clone(self.books.lock().entry(id.clone()).or_default());
        let mut place = book.log.write();
        // No writer opens it again, so this is the last chance to learn what the chain missed.
        if let Some(log) = place.take().or_else(|| self.open(realm, id).ok()) {
            let spent = log.spending().into_iter().map(|(mandate, it)| (mandate, it.total()));
            folder::save(&self.last_spending(id), &spent.collect::<BTreeMap<_, _>>())?;
        }
        qkernel_record::erase(&dir).map_err(|cause| failed(id, cause))?;
        folder::remove(&self.settled_marker(id))?;
        folder::save(&done, &())
    }

    /// Closes every log, and opens none again. It gives the first failure.
    pub(crate) fn close(&self, realm: &Realm) -> Result<(), Error> {
        self.is_closed.store(true, SeqCst);
        let closed = self.open_books().into_iter().map(|(id, book)| {
            let mut place = book.log.write();
            place.take().map_or(Ok(()), |log| self.put_away(realm, &id, log))
        });
        closed.fold(Ok(()), Result::and)
    }

    fn open(&self, realm: &Realm, id: &LogId) -> Result<Log, Error> {
        if self.is_closed.load(SeqCst) {
            return Err(Error::ShutDown);
        }
        folder::remove(&self.settled_marker(id))?;
        let mut options = qkernel_record::Options::default();
        options.anchor = anchor_of(realm, id);
        Log::open(self.folder_of(id), id.as_str(), options).map_err(|cause| failed(id, cause))
    }

    /// Closes a log that the chain knows all about, so that visits do not use up descriptors.
    fn retire(&self, realm: &Realm, id: &LogId) {
        let Some(book) = self.books.lock().get(id).cloned() else { return };
        let mut place = book.log.write();
        if let Some(log) = place.take_if(|log| is_settled(realm, id, log))
            && let Err(cause) = self.put_away(realm, id, log)
        {
            tracing::warn!(%cause, "an idle log did not close cleanly");
        }
        let mut books = self.books.lock();
        // The map and this call hold it, and nobody else can get at it now.
        if place.is_none() && Arc::strong_count(&book) == 2 {
            books.remove(id);
        }
    }

    fn put_away(&self, realm: &Realm, id: &LogId, log: Log) -> Result<(), Error> {
        let is_settled = is_settled(realm, id, &log);
        let head = log.close().map_err(|cause| failed(id, cause))?;
        if is_settled {
            folder::save(&self.settled_marker(id), &head.size)?;
        }
        Ok(())
    }

    /// A file that holds the size at which a closed log was settled, so that a start can skip it.
    fn settled_marker(&self, id: &LogId) -> PathBuf {
        self.folder_of(id).join("settled.json")
    }

    /// A file that holds an erased log's totals.
    fn last_spending(&self, id: &LogId) -> PathBuf {
        self.folder_of(id).join("spending.json")
    }

    fn open_books(&self) -> Vec<(LogId, Arc<Book>)> {
        self.books.lock().iter().map(|(id, book)| (id.clone(), Arc::clone(book))).collect()
    }
}

impl Watch {
    /// Takes in a new look, and says whether the log has long been unchanged.
    fn update(&mut self, size: u64, anchored: u64, now: Time) -> bool {
        if anchored != self.anchored || size <= anchored {
            self.behind_since = None;
        }
        if size > anchored {
            // A clock that is put back must not hide the lag.
            self.behind_since = Some(self.behind_since.map_or(now, |since| since.min(now)));
        }
        if size != self.size {
            self.idle_since = None;
        }
        (self.size, self.anchored) = (size, anchored);
        self.idle_since.get_or_insert_with(Instant::now).elapsed() >= IDLE
    }
}

/// Whether the chain has all of this log's records and spending.
fn is_settled(realm: &Realm, id: &LogId, log: &Log) -> bool {
    let Some(anchored) = realm.log(id.as_str()) else { return false };
    let is_reported = |(mandate, spending): (String, qkernel_record::Spending)| {
        spending.settled <= anchored.spent(&mandate)
    };
    log.open_intents().is_empty()
        && log.stats().size == anchored.size
        && log.spending().into_iter().all(is_reported)
}

fn anchor_of(realm: &Realm, id: &LogId) -> Option<TreeHead> {
    realm.log(id.as_str()).map(|log| TreeHead { size: log.size, root: log.root.0 })
}

fn failed(id: &LogId, cause: qkernel_record::Error) -> Error {
    Error::Record { log: id.clone(), cause }
}

const IDLE: Duration = Duration::from_secs(60);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::folder::golden;

    #[test]
    fn a_lag_that_began_under_a_fast_clock_counts_from_when_the_clock_is_put_back() {
        let mut watch = Watch::default();
        for now in [9_000_000, 100, 160] {
            watch.update(1, 0, Time::from_unix(now));
        }
        assert_eq!(watch.behind_since, Some(Time::from_unix(100)));
    }

    #[test]
    fn the_golden_markers_open_whole() {
        assert!(golden::open::<u64>("logs/acme-host.2026-12/settled.json") > 0);
        golden::open::<()>("logs/tenant-a.2026-12/erasure-done.json");
        let spent: BTreeMap<String, u64> = golden::open("logs/tenant-a.2026-12/spending.json");
        assert_eq!(spent, BTreeMap::from([("tenant-a/clerk-1".to_owned(), 7)]));
    }
}
