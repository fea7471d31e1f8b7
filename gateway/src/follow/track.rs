//! What one feed has said beyond the agreed block.

use std::collections::VecDeque;

use qkernel_charter::{Change, Entry, Hash, Realm, Time};
use qkernel_history::{Batch, Mark};

pub(super) struct Track {
    pub(super) name: String,
    /// The fold of all its final entries, which tells the feed whose entries matter next.
    pub(super) realm: Realm,
    pub(super) through: Mark,
    /// Its accepted final entries that some other feed has yet to reach.
    pub(super) ahead: VecDeque<Folded>,
    tail: Vec<Entry>,
    pub(super) has_caught_up: bool,
    pub(super) error: Option<String>,
}

pub(super) struct Folded {
    pub(super) entry: Entry,
    pub(super) changes: Vec<Change>,
    pub(super) digest: Hash,
}

impl Track {
    pub(super) fn new(name: String, realm: Realm, through: Mark) -> Self {
        let (ahead, tail) = Default::default();
        Self { name, realm, through, ahead, tail, has_caught_up: false, error: None }
    }

    pub(super) fn take(&mut self, read: Result<Batch, String>) {
        let batch = match read.and_then(|batch| self.check_order(batch)) {
            Ok(batch) => batch,
            Err(error) => {
                if self.error.as_ref() != Some(&error) {
                    tracing::warn!(feed = self.name, error, "a feed failed");
                }
                self.error = Some(error);
                return;
            }
        };
        self.error = None;
        if batch.is_caught_up() {
            self.has_caught_up = true;
            self.tail = batch.tail.into_iter().map(|placed| placed.entry).collect();
        }
        for entry in batch.entries.into_iter().map(|placed| placed.entry) {
            if let Ok(accepted) = self.realm.apply(&entry) {
                let (changes, digest) = (accepted.changes, self.realm.digest());
                self.ahead.push_back(Folded { entry, changes, digest });
            }
        }
        self.through = self.through.max(batch.through);
        self.tail.retain(|entry| entry.block > self.through.block);
    }

    pub(super) fn beyond(&self) -> impl Iterator<Item = &Entry> {
        self.ahead.iter().map(|folded| &folded.entry).chain(&self.tail)
    }

    /// The first block, up to `block`, in which two feeds accept different entries.
    pub(super) fn first_difference(&self, other: &Self, block: u32) -> Option<u32> {
        let (mut ours, mut theirs) = (self.up_to(block), other.up_to(block));
        loop {
            match (ours.next(), theirs.next()) {
                (Some(one), Some(other)) if one.digest == other.digest => {}
                (one, other) => return one.into_iter().chain(other).map(|it| it.entry.block).min(),
            }
        }
    }

    /// Gives up its entries up to `block`, on which all agree.
    pub(super) fn release(&mut self, block: u32) -> Vec<Folded> {
        self.ahead.drain(..self.up_to(block).count()).collect()
    }

    /// The latest time that a released `block` can have, going by this feed alone.
    pub(super) fn latest_time_of(&self, block: u32) -> Time {
        let slots = i64::from(self.through.block.saturating_sub(block));
        let by_slots =
            Time::from_unix(self.through.time.unix().saturating_sub(SLOT_SECONDS * slots));
        self.ahead.front().map_or(by_slots, |next| by_slots.min(next.entry.time))
    }

    fn up_to(&self, block: u32) -> impl Iterator<Item = &Folded> {
        self.ahead.iter().take_while(move |folded| folded.entry.block <= block)
    }

    fn check_order(&self, batch: Batch) -> Result<Batch, String> {
        let blocks = || batch.entries.iter().map(|placed| placed.entry.block);
        let is_asked_for = |block| block > self.through.block && block <= batch.through.block;
        if blocks().is_sorted() && blocks().all(is_asked_for) {
            Ok(batch)
        } else {
            Err("it gave entries out of order or outside the blocks asked for; repair it".into())
        }
    }
}

const SLOT_SECONDS: i64 = 3;
