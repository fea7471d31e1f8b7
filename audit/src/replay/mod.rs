//! A realm's history, folded, with every verdict kept.

mod anchors;
mod calendar;
mod states;

use std::collections::BTreeMap;
use std::path::Path;

pub use anchors::Anchored;
pub(crate) use calendar::{Calendar, Made};
use qkernel_charter::{Account, Change, EntryId, Hash, LogId, Realm, Stamp, Time};
use qkernel_history::{
    Feed, Follower, HistoryReader, HistoryWriter, Judged, Mark, Placed, Progress, Until,
};
use qkernel_record::TreeHead;
use serde::{Deserialize, Serialize};
pub(crate) use states::States;

use crate::Error;

/// Every entry of a realm up to some block, each with its verdict.
#[derive(Clone, Debug)]
pub struct Replay {
    origin: Realm,
    realm: Realm,
    entries: Vec<Judged>,
    /// Each log's anchors, with their places in `entries`.
    anchors: BTreeMap<LogId, Vec<(TreeHead, usize)>>,
    calendar: Calendar,
    through: Mark,
}

/// What two parties compare to see that they have one state. Bundles store it, so it gains no field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The realm account.
    pub realm: Account,
    /// The id of its genesis, if it is founded.
    pub genesis: Option<EntryId>,
    /// The last block that was read.
    pub block: u32,
    /// That block's time.
    pub time: Time,
    /// How many entries were accepted.
    pub accepted: u64,
    /// How many were rejected. Sources differ in whether they keep the entries of strangers.
    pub rejected: u64,
    /// The state digest.
    pub digest: Hash,
}

impl Replay {
    /// Starts from `realm`, which has had no entry yet.
    pub fn new(realm: Realm) -> Self {
        let (entries, anchors, calendar) = Default::default();
        Self { origin: realm.clone(), realm, entries, anchors, calendar, through: Mark::ORIGIN }
    }

    /// Replays a history file. It reads to the end, so that a flaw after `until` is found too.
    pub fn of_file(realm: Realm, path: impl AsRef<Path>, until: Until) -> Result<Self, Error> {
        let mut replay = Self::new(realm);
        for placed in HistoryReader::open(path)? {
            let placed = placed?;
            if until.allows(placed.mark()) {
                replay.push(placed);
            }
        }
        Ok(replay)
    }

    /// Replays a feed as far as `until`, or to its final block if that comes first.
    pub async fn of_feed(
        realm: Realm,
        feed: impl Feed + 'static,
        until: Until,
        progress: impl FnMut(Progress) + Send,
    ) -> Result<Self, Error> {
        let mut follower = Follower::new(feed, realm.clone());
        follower.sync_until(until, progress).await?;
        let synced = follower.into_synced();
        let mut replay = Self { realm: synced.realm, ..Self::new(realm) };
        synced.log.into_iter().for_each(|judged| replay.keep(judged));
        replay.reach(synced.through);
        Ok(replay)
    }

    /// Judges the next entry.
    pub fn push(&mut self, placed: Placed) {
        let judged = Judged::by(&mut self.realm, placed);
        self.keep(judged);
    }

    /// Notes a block's time, and that no entry is missing up to that block.
    pub fn reach(&mut self, mark: Mark) {
        if mark.block > 0 {
            self.calendar.note(mark);
        }
        self.through = self.through.max(mark);
    }

    /// The state after every entry.
    pub fn realm(&self) -> &Realm {
        &self.realm
    }

    /// The state after the entries up to and at `time`.
    pub fn realm_at(&self, time: Time) -> Realm {
        States::new(self).after(self.count_at(time))
    }

    /// The entries, in order. An anchor lists the change to its log, and none to spending.
    pub fn entries(&self) -> &[Judged] {
        &self.entries
    }

    /// The last block that was read.
    pub fn through(&self) -> Mark {
        self.through
    }

    /// Its block, counts and state digest.
    pub fn summary(&self) -> Summary {
        let accepted = self.realm.accepted_entries();
        Summary {
            realm: self.realm.name().clone(),
            genesis: self.realm.genesis().map(|stamp| stamp.entry),
            block: self.through.block,
            time: self.through.time,
            accepted,
            rejected: (self.entries.len() as u64).saturating_sub(accepted),
            digest: self.realm.digest(),
        }
    }

    /// Writes the entries to a new history file.
    pub fn export(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let mut file = HistoryWriter::create(path)?;
        self.entries.iter().try_for_each(|judged| file.write(&judged.placed))?;
        Ok(file.finish().map(drop)?)
    }

    fn keep(&mut self, mut judged: Judged) {
        self.reach(judged.placed.mark());
        if let Some(anchor) = anchors::anchor_in(&judged) {
            let head = TreeHead { size: anchor.size, root: anchor.root.0 };
            self.anchors.entry(anchor.log).or_default().push((head, self.entries.len()));
            // They come every minute, and two changes for each mandate would be most of a replay's memory.
            if let Ok(accepted) = &mut judged.verdict {
                accepted.changes.retain(|change| matches!(change, Change::Log(_)));
                accepted.changes.shrink_to_fit();
            }
        }
        self.entries.push(judged);
    }

    /// The state before any entry.
    pub(crate) fn origin(&self) -> &Realm {
        &self.origin
    }

    pub(crate) fn calendar(&self) -> &Calendar {
        &self.calendar
    }

    /// How many entries there are up to and in `block`.
    pub(crate) fn count_through(&self, block: u32) -> usize {
        self.entries.partition_point(|judged| judged.placed.entry.block <= block)
    }

    /// How many entries there are up to and at `time`.
    pub(crate) fn count_at(&self, time: Time) -> usize {
        self.entries.partition_point(|judged| judged.placed.entry.time <= time)
    }

    /// The accepted entries behind a stamp. Seats that approve in one block send the same text.
    pub(crate) fn stamped(&self, stamp: Stamp) -> impl Iterator<Item = &Judged> {
        let block =
            self.count_through(stamp.block.saturating_sub(1))..self.count_through(stamp.block);
        let entries = self.entries.get(block).unwrap_or_default().iter();
        entries.filter(move |it| it.verdict.as_ref().is_ok_and(|it| it.id == stamp.entry))
    }
}
