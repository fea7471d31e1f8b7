//! What the handles and the background tasks share, and how a new snapshot is published.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use qkernel_charter::{Account, Realm, Time};
use qkernel_history::Mark;
use qkernel_hive::Client;
use qkernel_record::Parts;
use tokio::sync::{Notify, broadcast, oneshot, watch};

use crate::anchor::Anchoring;
use crate::break_glass::{Held, SeatKeys};
use crate::budget::{Budgets, Leasing};
use crate::clock::Clock;
use crate::erasure::closing_logs;
use crate::escalation::Desk;
use crate::file::OwnFiles;
use crate::follow::{Agreement, Provisional};
use crate::journal::{Journal, names};
use crate::permit::Running;
use crate::snapshot::{Fault, Snapshot, anchored_by};
use crate::submission::Submissions;
use crate::threads::Spawner;
use crate::{Error, Event, HostKey, Mode, Notifier, Options, Task, UnknownOutcome};

pub(crate) struct Host {
    pub(crate) account: Account,
    pub(crate) key: HostKey,
    /// With its links resolved.
    pub(crate) dir: PathBuf,
    pub(crate) own_files: OwnFiles,
    pub(crate) chain: Option<Client>,
    pub(crate) patience: Duration,
    pub(crate) clock: Clock,
    pub(crate) snapshot: ArcSwap<Snapshot>,
    pub(crate) sources: Mutex<Sources>,
    pub(crate) journal: Journal,
    pub(crate) budgets: Budgets,
    pub(crate) leasing: Option<Leasing>,
    pub(crate) running: Running,
    pub(crate) anchoring: Anchoring,
    pub(crate) submissions: Submissions,
    pub(crate) seat_keys: SeatKeys,
    pub(crate) to_relay: Notify,
    pub(crate) desk: Mutex<Desk>,
    pub(crate) notifiers: Vec<Notifier>,
    pub(crate) events: broadcast::Sender<Event>,
    pub(crate) threads: Spawner,
    published: watch::Sender<()>,
}

/// All that a snapshot is made from. No call waits on its lock.
pub(crate) struct Sources {
    pub(crate) agreement: Agreement,
    pub(crate) held: Held,
    /// The stops in force.
    pub(crate) provisional: Vec<Provisional>,
    /// Each change to those that the record has yet to hear of: the stops before it, and after.
    unrecorded: Vec<[Vec<Provisional>; 2]>,
    pub(crate) phase: Phase,
    pub(crate) mode: Mode,
    pub(crate) unknown_outcomes: Vec<UnknownOutcome>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The record waits to be checked against its anchors. This holds why the last try failed.
    Recovering(Option<String>),
    Serving,
    /// It takes no more calls, but still follows, so that it sees its last anchors.
    Draining,
    Closed,
}

impl Host {
    pub(crate) fn new(options: &Options, dir: PathBuf, threads: Spawner) -> Result<Self, Error> {
        let realm = Realm::new(options.realm.clone(), options.genesis);
        let mark = Mark::ORIGIN;
        let agreement =
            Agreement::new(realm.clone(), mark, options.feeds.iter().map(|it| it.name()));
        let snapshot = Snapshot {
            narrowed: realm.narrowed([]),
            mark,
            limits: realm.limits(),
            mode: options.mode,
            fault: agreement.fault(),
            has_state: false,
            anchored_here: Arc::default(),
            closing: Arc::default(),
            erased_here: 0,
            realm,
        };
        let sources = Sources {
            agreement,
            held: Held::load(dir.join("break-glass.json"))?,
            provisional: Vec::new(),
            unrecorded: Vec::new(),
            phase: Phase::Recovering(None),
            mode: options.mode,
            unknown_outcomes: Vec::new(),
        };
        let leasing = options.leases.clone().map(|it| Leasing::new(it, &options.account, &dir));
        Ok(Self {
            account: options.account.clone(),
            key: HostKey::load_or_create(&dir)?,
            own_files: OwnFiles::new(options.own_files.iter().chain([&dir])),
            chain: options.chain.clone(),
            patience: options.patience,
            clock: Clock::new(),
            snapshot: ArcSwap::from_pointee(snapshot),
            sources: Mutex::new(sources),
            journal: Journal::new(dir.join("logs")),
            budgets: Budgets::default(),
            leasing: leasing.transpose()?,
            running: Running::default(),
            anchoring: Anchoring::new(options.posting_key.clone()),
            submissions: Submissions::new(options.disputant.clone()),
            seat_keys: SeatKeys::load(dir.join("seats.json")),
            to_relay: Notify::new(),
            desk: Mutex::new(Desk::load(dir.join("escalations"))?),
            notifiers: options.notifiers.clone(),
            events: broadcast::Sender::new(crate::event::BACKLOG),
            threads,
            published: watch::Sender::new(()),
            dir,
        })
    }

    /// Makes `sources` the state that calls are decided by, and signals the calls that it overtakes.
    pub(crate) fn publish(&self, sources: &mut Sources) {
        self.put_in_force(sources);
        for [before, after] in std::mem::take(&mut sources.unrecorded) {
            self.record_stops(&before, &after, &sources.agreement.realm);
        }
        self.wake_waiters();
    }

    /// The part of that which waits for no disk. The next [`publish`](Self::publish) does the rest.
    pub(crate) fn put_in_force(&self, sources: &mut Sources) {
        let feed_fault = sources.agreement.fault();
        if feed_fault.is_none() && sources.phase == Phase::Serving {
            let now = sources.provisional_now();
            let before = std::mem::replace(&mut sources.provisional, now.clone());
            sources.unrecorded.push([before, now]);
        }

        let (previous, Agreement { realm, mark, .. }) = (self.snapshot.load(), &sources.agreement);
        let (anchored_here, closing, erased_here) = if previous.realm.digest() == realm.digest() {
            (
                Arc::clone(&previous.anchored_here),
                Arc::clone(&previous.closing),
                previous.erased_here,
            )
        } else {
            let erased = realm.logs_of(&self.account).into_iter().filter(|it| it.erased.is_some());
            let closing = closing_logs(realm, &self.account, mark.time);
            (Arc::new(anchored_by(realm, &self.account)), Arc::new(closing), erased.count())
        };
        let fault = match &sources.phase {
            Phase::Draining | Phase::Closed => Some(Fault::ShutDown),
            _ if feed_fault.is_some() => feed_fault,
            Phase::Recovering(None) => Some(Fault::NoState("it is checking its record".into())),
            Phase::Recovering(Some(cause)) => Some(Fault::RecordFailed(cause.clone())),
            Phase::Serving => self.key_fault(realm),
        };
        self.snapshot.store(Arc::new(Snapshot {
            realm: realm.clone(),
            narrowed: realm.narrowed(sources.provisional.iter().map(|it| &it.narrowing)),
            mark: *mark,
            limits: realm.limits(),
            mode: sources.mode,
            fault,
            has_state: match sources.phase {
                Phase::Recovering(_) => false,
                Phase::Closed => previous.has_state,
                Phase::Serving | Phase::Draining => true,
            },
            anchored_here,
            closing,
            erased_here,
        }));
        self.signal_overtaken();
    }

    /// The time for timers that outlast a wrong clock. It differs from the time that calls are
    /// decided by only while the host is stale, so it never lets one through.
    pub(crate) fn steady_time(&self, snapshot: &Snapshot) -> Time {
        if snapshot.has_state {
            self.clock.steadily_now(snapshot.limits.max_staleness_seconds)
        } else {
            self.clock.now().time()
        }
    }

    /// Has every [`until`](Self::until) look again.
    pub(crate) fn wake_waiters(&self) {
        self.published.send_replace(());
    }

    /// Appends to the host's own log, and returns once that is on disk.
    pub(crate) fn note(&self, event: qkernel_record::Event<'_>) -> Result<(), Error> {
        self.note_under(&self.snapshot.load(), event)
    }

    pub(crate) fn note_under(
        &self,
        snapshot: &Snapshot,
        event: qkernel_record::Event<'_>,
    ) -> Result<(), Error> {
        let now = self.clock.now();
        let id = names::of_host(snapshot, &self.account, now.time());
        self.journal
            .append(&snapshot.realm, id, &snapshot.record(now, event), Parts::NONE)
            .map(drop)
    }

    pub(crate) fn announce(&self, event: Event) {
        // It fails only when nobody listens.
        let _ = self.events.send(event);
    }

    pub(crate) fn spawn<T: Send + 'static, F>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Task<T>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let ((done, result), work) = (oneshot::channel(), work(Arc::clone(self)));
        self.threads.spawn(async move { drop(done.send(work.await)) });
        Task(result)
    }

    /// Returns once `holds` is true of the latest snapshot.
    pub(crate) async fn until(&self, holds: impl Fn(&Snapshot) -> bool) {
        let mut published = self.published.subscribe();
        while !holds(&self.snapshot.load()) {
            // The sender lives as long as the host.
            let _ = published.changed().await;
        }
    }

    /// The same within the host's patience. `what` names the wait in the error.
    pub(crate) async fn wait_for(
        &self,
        what: impl Into<String>,
        holds: impl Fn(&Snapshot) -> bool,
    ) -> Result<(), Error> {
        tokio::time::timeout(self.patience, self.until(holds)).await.map_err(|_| {
            let status = self.status();
            let failed = status.feeds.iter().find_map(|feed| feed.error.clone());
            let cause = status.denying.map(|why| why.message).or(failed);
            let cause = cause.unwrap_or_else(|| format!("the host is at block {}", status.block));
            Error::TimedOut { what: what.into(), cause }
        })
    }

    pub(crate) async fn within_patience<T>(
        &self,
        what: &str,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let late = || Error::TimedOut { what: what.into(), cause: "check the host's nodes".into() };
        tokio::time::timeout(self.patience, work).await.map_err(|_| late())?
    }

    /// Records that it could not anchor would be nobody's evidence.
    fn key_fault(&self, realm: &Realm) -> Option<Fault> {
        let (registered, held) = (realm.host(self.account.as_str())?.key, self.key.public());
        (registered != held).then_some(Fault::WrongHostKey { registered, held })
    }
}
