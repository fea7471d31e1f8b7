//! The host's own handle.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use qkernel_charter::{Ed25519Key, LogId, Narrowed};
use qkernel_history::CachedFeed;
use qkernel_hive::Transaction;
use qkernel_record::Checkpoint;

use crate::decision::Asked;
use crate::error::During;
use crate::folder::{self, FolderLock};
use crate::host::Host;
use crate::threads::Threads;
use crate::{
    Agent, Answer, BreakGlass, Call, Decision, Error, Escalation, Explanation, Listener, Mode,
    Options, RunningStatus, Status, Task, break_glass, follow, lifecycle,
};

/// A running host. It follows, flushes and anchors on threads of its own, so it needs no runtime
/// and works inside any.
///
/// End it with [`Gateway::shutdown`]. Dropping it closes the record, but anchors nothing.
pub struct Gateway {
    pub(crate) host: Arc<Host>,
    shutdown_grace: Duration,
    _threads: Threads,
    _lock: FolderLock,
}

impl Gateway {
    /// Starts to follow, and returns at once. Every call is denied until the host is [ready](Self::ready).
    pub fn start(options: Options) -> Result<Self, Error> {
        if options.feeds.is_empty() {
            return Err(Error::NoFeed);
        }
        if options.posting_key.is_some() && options.chain.is_none() {
            return Err(Error::NoChain("anchor through"));
        }
        let dir = folder::create(&options.dir)?;
        let lock = FolderLock::take(&dir)?;
        let threads = Threads::start().during("start threads for", &dir)?;
        let host = Arc::new(Host::new(&options, dir, threads.spawner.clone())?);
        for (place, feed) in options.feeds.into_iter().enumerate() {
            let feed = CachedFeed::new(feed, host.dir.join("cache"));
            host.threads.spawn(follow::follow(Arc::clone(&host), place, feed));
        }
        host.threads.spawn(lifecycle::keep(Arc::clone(&host)));
        if host.chain.is_some() {
            host.threads.spawn(break_glass::keep_fresh(Arc::clone(&host)));
            host.threads.spawn(break_glass::keep_relaying(Arc::clone(&host)));
        }
        Ok(Self { host, shutdown_grace: options.shutdown_grace, _threads: threads, _lock: lock })
    }

    /// Waits until every feed has caught up and the record has passed its check.
    pub fn ready(&self) -> Task<()> {
        self.host.spawn(|host| async move {
            host.wait_for("the host to be ready", |it| it.has_state).await
        })
    }

    /// Waits until the host is ready and has folded the final block with this number.
    pub fn reached(&self, block: u32) -> Task<()> {
        self.host.spawn(|host| async move {
            let what = format!("block {block}");
            host.wait_for(what, |it| it.has_state && it.mark.block >= block).await
        })
    }

    /// The handle through which an agent's calls get permits. The host vouches for the name.
    pub fn agent(&self, agent: &str) -> Agent {
        Agent::new(Arc::clone(&self.host), agent)
    }

    /// Decides a call with no lock and no allocation. It records and reserves nothing, so it is
    /// no leave to act.
    pub fn decide(&self, agent: &str, call: &Call<'_>) -> Decision {
        self.host.decide(Asked { agent, fence: None, call })
    }

    /// The same, with the cause in words.
    pub fn explain(&self, agent: &str, call: &Call<'_>) -> Explanation {
        self.host.explain(Asked { agent, fence: None, call })
    }

    /// The state that calls are decided by: the final fold, under any provisional stops.
    pub fn realm(&self) -> Narrowed {
        self.host.snapshot.load().narrowed.clone()
    }

    /// How the host is doing.
    pub fn status(&self) -> Status {
        self.host.status()
    }

    /// Hears of what happens from now on.
    pub fn listen(&self) -> Listener {
        Listener(self.host.events.subscribe())
    }

    /// The calls that have a permit, oldest first.
    pub fn running(&self) -> Vec<RunningStatus> {
        self.host.running.status()
    }

    /// Takes a signed `break_glass`, or an `approve` of one, checks it against the seats' Hive
    /// authorities and relays it to the chain. With a quorum the host stops at once, and the task
    /// ends when that stop would outlast a restart. Up to five signatures are checked on the calling
    /// thread, which waits for no disk or node.
    pub fn break_glass(&self, transaction: Transaction) -> Task<BreakGlass> {
        self.host.break_glass(transaction)
    }

    /// The escalations that the host remembers, oldest first.
    pub fn escalations(&self) -> Vec<Escalation> {
        self.host.desk.lock().list()
    }

    /// Checks an answer against its approver's Hive active authority, and records it.
    pub fn answer(&self, answer: Answer) -> Task<Escalation> {
        self.host.spawn(|host| host.answer(answer))
    }

    /// Its account.
    pub fn account(&self) -> &qkernel_charter::Account {
        &self.host.account
    }

    /// Its folder.
    #[doc(hidden)]
    pub fn dir(&self) -> &std::path::Path {
        &self.host.dir
    }

    /// The time by which it decides.
    #[doc(hidden)]
    pub fn now(&self) -> qkernel_charter::Time {
        self.host.clock.now().time()
    }

    /// Whether it acts on its decisions.
    pub fn mode(&self) -> Mode {
        self.host.snapshot.load().mode
    }

    /// Changes the mode, and records that.
    pub fn set_mode(&self, mode: Mode) -> Result<(), Error> {
        self.host.set_mode(mode)
    }

    /// The resolved paths that every agent is denied, so that a front which walks a folder can
    /// tell whether it holds one.
    #[doc(hidden)]
    pub fn own_files(&self) -> &[String] {
        self.host.own_files.paths()
    }

    /// The public half of the host's key.
    pub fn key(&self) -> Ed25519Key {
        self.host.key.public()
    }

    /// The name and folder of every log in the host's folder, by name.
    pub fn logs(&self) -> Result<Vec<(LogId, PathBuf)>, Error> {
        let journal = &self.host.journal;
        let logs = journal.on_disk(&self.host.account)?.into_iter();
        Ok(logs.map(|id| (id.clone(), journal.folder_of(&id))).collect())
    }

    /// A log's present head as a signed note, whose origin is `qkernel/<realm>/<log>`.
    pub fn checkpoint(&self, log: &LogId) -> Result<Checkpoint, Error> {
        let (host, snapshot) = (&self.host, self.host.snapshot.load_full());
        let dir = host.journal.folder_of(log);
        if log.host() != host.account.as_str() || !dir.is_dir() {
            return Err(Error::Record {
                log: log.clone(),
                cause: qkernel_record::Error::NoLog { dir },
            });
        }
        let origin = format!("qkernel/{}/{log}", snapshot.realm.name());
        host.journal.with(&snapshot.realm, log, |log| log.checkpoint(&origin, &host.key.0))
    }

    /// Anchors all records so far, and waits until this host has folded those anchors as final.
    pub fn anchor(&self) -> Task<()> {
        self.host.spawn(|host| async move { host.anchor_all().await })
    }

    /// Denies new calls, signals running ones and gives them a moment, then anchors and closes the
    /// record. After an error the record is still closed, and the next start anchors it.
    pub fn shutdown(self) -> Task<()> {
        Arc::clone(&self.host).spawn(|host| async move {
            let result = host.shut_down(self.shutdown_grace).await;
            // The folder is free by the time that the caller hears.
            drop(self);
            result
        })
    }

    /// The same for a gateway that is shared. Its folder is free once it is dropped.
    pub fn close(&self) -> Task<()> {
        let grace = self.shutdown_grace;
        self.host.spawn(|host| async move { host.shut_down(grace).await })
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if let Err(error) = self.host.halt() {
            tracing::error!(%error, "the record did not close cleanly");
        }
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").field("account", &self.host.account).finish_non_exhaustive()
    }
}
