//! The one interface through which mirrors, hosts, the CLI and auditors read a realm.

use async_trait::async_trait;
use qkernel_charter::{Entry, Realm, Time};
use serde::{Deserialize, Serialize};

/// A source of raw entries: Hive nodes, a mirror, HAF or a file. It keeps no cursor; its reader does.
///
/// A feed judges nothing. It may leave out entries with no known signer, and no others that the fold would accept.
#[async_trait]
pub trait Feed: Send {
    /// What it is, for messages: no password, and safe to print.
    fn name(&self) -> String;

    /// All that sets its answers apart from another feed's, with no password. A cache is kept for each.
    fn identity(&self) -> String {
        self.name()
    }

    /// The next bounded run of final blocks after the block `after`, or an empty batch if there is none yet.
    ///
    /// `realm` is the fold of everything up to `after`, and tells the feed whose entries can matter.
    async fn read(&mut self, after: u32, realm: &Realm) -> Result<Batch, FeedError>;

    /// Returns when there may be something new to read, and within a few seconds in any case.
    async fn wait(&mut self);

    /// Whether this block, saved on an earlier run, is on the feed's chain. A test chain can start over under
    /// the same id, and what was saved from it is then worthless. A feed that cannot tell says yes.
    async fn holds(&mut self, _saved: Mark) -> Result<bool, FeedError> {
        Ok(true)
    }
}

#[async_trait]
impl<F: Feed + ?Sized> Feed for Box<F> {
    fn name(&self) -> String {
        (**self).name()
    }

    fn identity(&self) -> String {
        (**self).identity()
    }

    async fn read(&mut self, after: u32, realm: &Realm) -> Result<Batch, FeedError> {
        (**self).read(after, realm).await
    }

    async fn wait(&mut self) {
        (**self).wait().await;
    }

    async fn holds(&mut self, saved: Mark) -> Result<bool, FeedError> {
        (**self).holds(saved).await
    }
}

/// What a feed gives in one read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    /// The final entries after the reader's block, up to and in `through`, in order.
    pub entries: Vec<Placed>,
    /// The last final block that this batch covers. With nothing new it is the feed's final block, which may lie behind the reader.
    pub through: Mark,
    /// The number of the feed's final block. The reader has caught up when `through` reaches it.
    pub final_block: u32,
    /// The newest block that the feed has seen, final or not.
    pub head: Mark,
    /// The entries beyond `through`, which a fork may still drop. Empty until the reader has caught up.
    pub tail: Vec<Placed>,
}

impl Batch {
    /// Whether this batch reaches the feed's final block.
    pub fn is_caught_up(&self) -> bool {
        self.through.block >= self.final_block
    }

    /// Whether its entries are in order, and all between the block `after` and `through`.
    #[doc(hidden)]
    pub fn is_in_order(&self, after: u32) -> bool {
        let blocks = || self.entries.iter().map(|placed| placed.entry.block);
        blocks().is_sorted() && blocks().all(|block| block > after && block <= self.through.block)
    }
}

/// A block, by number and timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    /// Its number.
    pub block: u32,
    /// Its timestamp.
    pub time: Time,
}

impl Mark {
    /// Before the first block.
    pub const ORIGIN: Self = Self { block: 0, time: Time::from_unix(0) };
}

/// An entry, and the transaction that carried it. Its serde form is a line of a history file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placed {
    /// The entry.
    #[serde(flatten)]
    pub entry: Entry,
    /// The transaction's id in hex, where the source says. It is for people: the fold never reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transaction: Option<String>,
}

impl Placed {
    /// Its block.
    pub fn mark(&self) -> Mark {
        Mark { block: self.entry.block, time: self.entry.time }
    }
}

/// Why a feed could not answer. Its text names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FeedError {
    /// The source is away, behind or gave a bad reply. Reading again may work.
    #[error(transparent)]
    Unavailable(Box<dyn std::error::Error + Send + Sync>),
    /// The source is the wrong one or is damaged, and stays so until a person acts.
    #[error(transparent)]
    Unusable(Box<dyn std::error::Error + Send + Sync>),
}
