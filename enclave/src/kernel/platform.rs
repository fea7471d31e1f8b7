//! All that the kernel needs of a machine, beside its [`Line`](qkernel_airlock::Line).

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use qkernel_airlock::Quote;
use qkernel_charter::{Entry, Hash, LogId, Name};
use qkernel_record::{LogKey, Parts, Record, Spending, TreeHead};

pub(crate) trait Platform: Clock + RootOfTrust + Storage {}

impl<T: Clock + RootOfTrust + Storage> Platform for T {}

pub(crate) trait Clock {
    /// It never stands still or goes back. The kernel takes the date from notaries alone.
    fn uptime(&self) -> Duration;
}

pub(crate) trait RootOfTrust {
    fn random(&mut self) -> Result<[u8; 32]>;

    /// Has the TPM quote the SHA-256 of `statement`.
    fn quote(&mut self, statement: &str) -> Result<Quote>;

    /// Seals the keys to the launch with this measurement.
    fn hand_over(&mut self, measurement: Hash) -> Result<()>;
}

/// What outlives a start.
pub(crate) trait Storage {
    /// Adds to the entries that the next start gets. They are only a cache, so this cannot fail.
    fn keep_entries(&mut self, entries: &[Entry]);

    fn forget_entries(&mut self);

    /// The name of every log.
    fn logs(&self) -> Result<Vec<Name>>;

    /// A random value that is stored for each log. It goes into the log's key, so erasing it destroys that key.
    fn salt(&mut self, log: &LogId) -> Result<[u8; 32]>;

    /// Makes the log if need be. Fails if it is behind `anchor`, or differs from it.
    fn open_log(
        &mut self,
        log: &LogId,
        key: LogKey,
        anchor: Option<TreeHead>,
    ) -> Result<Box<dyn Log>>;
}

/// One Merkle log. Once a write has failed, it takes no more.
pub(crate) trait Log {
    /// Gives the record's index once it, and all before it, would outlive a crash.
    fn append(&self, record: &Record, parts: Parts) -> Result<u64>;

    /// Appends a record that rides the next flush.
    fn append_deferred(&self, record: &Record, parts: Parts) -> Result<()>;

    fn flush(&self) -> Result<()>;

    fn size(&self) -> u64;

    /// The index and reserved cost of each intent that has no outcome.
    fn open_intents(&self) -> Vec<(u64, u64)>;

    /// By mandate.
    fn spending(&self) -> BTreeMap<String, Spending>;

    /// Flushes, and gives the head, with the proof that it extends the first `earlier_size` records.
    fn head_since(&self, earlier_size: u64) -> Result<(TreeHead, Vec<[u8; 32]>)>;
}

/// A language model.
pub(crate) trait Model {
    /// Starts afresh, with nothing of any other conversation.
    fn converse(&self, system: &str) -> Result<Box<dyn Conversation>>;
}

pub(crate) trait Conversation {
    /// Adds an earlier turn of the user, and the answer that the model is taken to have given.
    fn recall(&mut self, user: &str, answer: &str) -> Result<()>;

    /// Ends any answer, adds a turn of the user, and starts the next answer.
    fn say(&mut self, user: &str) -> Result<()>;

    /// Reads at most `limit` tokens of what is unread, or else writes one.
    fn next(&mut self, limit: u64) -> Result<Token>;
}

#[cfg_attr(not(any(test, feature = "model")), expect(dead_code, reason = "only a model makes one"))]
pub(crate) enum Token {
    /// It read this many.
    Read(u64),
    /// It wrote one, and this is its whole answer so far.
    Wrote(String),
    /// Its answer is over.
    End,
}
