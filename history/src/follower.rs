//! Folding a feed into a realm.

use qkernel_charter::{Accepted, Change, Entry, Realm, Rejection, Time};

use crate::{Batch, Feed, FeedError, Mark, Placed};

/// Reads a [`Feed`] and folds its final entries, keeping each with its verdict.
///
/// After an error or a cancelled call it holds a whole number of blocks, and the next call goes on from there. To go on
/// in another process, give it a [`CachedFeed`](crate::CachedFeed).
pub struct Follower {
    feed: Box<dyn Feed>,
    synced: Synced,
    /// What the feed gave beyond the last limit.
    held: Option<Batch>,
}

/// A realm as far as it was read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Synced {
    /// The fold of `log`.
    pub realm: Realm,
    /// Every final entry that the feed gave, in order.
    pub log: Vec<Judged>,
    /// The last block folded. At a limit it may be an earlier one, with no entry between the two.
    pub through: Mark,
    /// The newest block that the feed has seen, final or not.
    pub head: Mark,
    /// The entries that are not final yet. Empty unless `through` is the final block.
    pub tail: Vec<Placed>,
}

/// An entry, and what the fold made of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judged {
    /// The entry, with its block and transaction.
    pub placed: Placed,
    /// What it changed, or why it was rejected.
    pub verdict: Result<Accepted, Rejection>,
}

impl Judged {
    /// Folds `placed` into `realm`.
    #[doc(hidden)]
    pub fn by(realm: &mut Realm, placed: Placed) -> Self {
        Self { verdict: realm.apply(&placed.entry), placed }
    }

    /// What it changed; nothing if it was rejected.
    pub fn changes(&self) -> &[Change] {
        self.verdict.as_ref().map_or(&[], |accepted| &accepted.changes)
    }
}

/// How far to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Until {
    /// To the feed's final block.
    Final,
    /// Up to and in this block.
    Block(u32),
    /// Up to and at this time.
    Time(Time),
}

/// How far a sync has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The last block folded.
    pub block: u32,
    /// The block at which it will stop, as far as is known.
    pub goal: u32,
    /// How many entries have been folded in all.
    pub entries: usize,
}

impl Progress {
    /// A report from a reader that is no [`Follower`].
    #[doc(hidden)]
    pub fn new(block: u32, goal: u32, entries: usize) -> Self {
        Self { block, goal, entries }
    }
}

impl Follower {
    /// A follower that starts with `realm`, which has no entries yet.
    pub fn new(feed: impl Feed + 'static, realm: Realm) -> Self {
        let (log, tail) = Default::default();
        let synced = Synced { realm, log, through: Mark::ORIGIN, head: Mark::ORIGIN, tail };
        Self { feed: Box::new(feed), synced, held: None }
    }

    /// Reads to the feed's final block.
    pub async fn sync(&mut self) -> Result<&Synced, FeedError> {
        self.sync_until(Until::Final, |_| {}).await?;
        Ok(&self.synced)
    }

    /// Reads to `until`, reporting after each batch. It gives false if the final block comes first.
    pub async fn sync_until(
        &mut self,
        until: Until,
        mut report: impl FnMut(Progress) + Send,
    ) -> Result<bool, FeedError> {
        loop {
            let batch = match self.held.take() {
                Some(batch) => batch,
                None => self.read().await?,
            };
            let goal = match until {
                Until::Block(block) => block.min(batch.final_block),
                _ => batch.final_block,
            };
            let is_caught_up = batch.is_caught_up();
            self.held = self.synced.fold(batch, until);
            let Synced { through, log, .. } = &self.synced;
            report(Progress { block: through.block, goal, entries: log.len() });
            if self.held.is_some() || until.is_at(*through) {
                return Ok(true);
            }
            if is_caught_up {
                return Ok(until == Until::Final);
            }
        }
    }

    /// Returns when there may be something new, and within a few seconds in any case.
    pub async fn wait(&mut self) {
        self.feed.wait().await;
    }

    /// What has been read so far.
    pub fn synced(&self) -> &Synced {
        &self.synced
    }

    /// The same, for a caller who reads no more.
    pub fn into_synced(self) -> Synced {
        self.synced
    }

    async fn read(&mut self) -> Result<Batch, FeedError> {
        let after = self.synced.through.block;
        let batch = self.feed.read(after, &self.synced.realm).await?;
        let flaw = if !batch.is_in_order(after) {
            "gave entries out of order, or outside the blocks asked for"
        } else if !batch.is_caught_up() && batch.through.block <= after {
            "has final blocks that it does not give"
        } else {
            return Ok(batch);
        };
        let message = format!("{} {flaw}; try again, or use another source", self.feed.name());
        Err(FeedError::Unavailable(message.into()))
    }
}

impl Synced {
    /// The realm as it will be if the tail becomes final. It is for previews: only `realm` may widen authority.
    pub fn with_tail(&self) -> Realm {
        let mut realm = self.realm.clone();
        self.tail_entries().for_each(|entry| drop(realm.apply(entry)));
        realm
    }

    /// The tail's entries, as [`Realm::narrowings`] takes them.
    pub fn tail_entries(&self) -> impl Iterator<Item = &Entry> {
        self.tail.iter().map(|placed| &placed.entry)
    }

    /// Folds as much of `batch` as `until` allows, and gives back the rest.
    fn fold(&mut self, mut batch: Batch, until: Until) -> Option<Batch> {
        let allowed = batch.entries.partition_point(|placed| until.allows(placed.mark()));
        for placed in batch.entries.drain(..allowed) {
            self.through = placed.mark();
            self.log.push(Judged::by(&mut self.realm, placed));
        }
        self.head = self.head.max(batch.head);
        self.tail.clear();
        if !until.allows(batch.through) {
            // By the time the rest is folded, the feed must be asked again where the chain stands.
            let final_block = batch.final_block.max(batch.through.block.saturating_add(1));
            return Some(Batch { final_block, tail: Vec::new(), ..batch });
        }
        self.through = self.through.max(batch.through);
        self.tail.extend(batch.tail.into_iter().filter(|it| it.entry.block > self.through.block));
        None
    }
}

impl Until {
    /// Whether this block is within the limit.
    #[doc(hidden)]
    pub fn allows(self, mark: Mark) -> bool {
        match self {
            Self::Final => true,
            Self::Block(block) => mark.block <= block,
            Self::Time(time) => mark.time <= time,
        }
    }

    fn is_at(self, mark: Mark) -> bool {
        self == Self::Block(mark.block) || self == Self::Time(mark.time)
    }
}

impl std::fmt::Debug for Follower {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Follower of {} at block {}", self.feed.name(), self.synced.through.block)
    }
}
