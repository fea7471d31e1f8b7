//! The thread that owns the line, and its sessions.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use qkernel_airlock::{Finished, Line, Link, LinkError, Reply, Request, Serial};
use qkernel_charter::{Act, Enclave, Hash, Realm, Stage, Visible};
use qkernel_gateway::{Gateway, HostKey};
use tokio::runtime;
use tokio::sync::{oneshot, watch};

use crate::chores::{Chore, Posting};
use crate::notaries::Notaries;
use crate::post::Post;
use crate::sight::{Sight, Sights};
use crate::{Options, Order, RelayStatus, admission};

pub(crate) struct Worker {
    link: Option<Link>,
    pub(crate) gateway: Arc<Gateway>,
    pub(crate) post: Arc<Post>,
    pub(crate) options: Options,
    pub(crate) runtime: runtime::Handle,
    pub(crate) harnesses: BTreeMap<Hash, Vec<u8>>,
    pub(crate) postings: HashMap<Chore, Posting>,
    pub(crate) last_anchored: Instant,
    /// The registration that the session's quote fits.
    pub(crate) session: Option<Enclave>,
    pub(crate) confirmed: Option<Confirmed>,
    pub(crate) next_sync: Instant,
    pub(crate) notaries: Notaries,
    pub(crate) sights: Sights,
    is_stopping: Arc<AtomicBool>,
    /// Last, so that it is dropped when the line and the gateway are free.
    pub(crate) status: watch::Sender<RelayStatus>,
}

#[derive(Clone, Copy)]
pub(crate) struct Confirmed {
    pub(crate) block: u32,
    pub(crate) entries: u64,
}

pub(crate) enum Errand {
    Run(Box<Order>, oneshot::Sender<Result<Finished>>),
    Reach(u32, oneshot::Sender<Result<()>>),
    Anchor(oneshot::Sender<Result<()>>),
}

/// Ends a wait for the enclave when the relay stops.
struct StoppableLine(Serial, Arc<AtomicBool>);

impl Worker {
    pub(crate) fn new(
        gateway: Arc<Gateway>,
        post: Arc<Post>,
        sights: Sights,
        options: Options,
        is_stopping: Arc<AtomicBool>,
    ) -> Result<(Self, watch::Receiver<RelayStatus>)> {
        let harnesses = options.harnesses.iter().map(|path| crate::read_guest(path));
        let harnesses = harnesses.chain([admission::recall_harness()]);
        if let Some((action, _)) = options.tools.iter().find(|(_, words)| words.is_empty()) {
            bail!("the tool {action} names no program");
        }
        let (status, watcher) = watch::channel(RelayStatus::default());
        let mut worker = Self {
            harnesses: harnesses
                .map(|it| it.map(|module| (Hash::of(&module), module)))
                .collect::<Result<_>>()?,
            notaries: Notaries::new(&options.notaries)?,
            runtime: runtime::Handle::try_current()?,
            postings: HashMap::new(),
            last_anchored: Instant::now(),
            next_sync: Instant::now(),
            link: None,
            session: None,
            confirmed: None,
            gateway,
            post,
            options,
            sights,
            is_stopping,
            status,
        };
        worker.link()?;
        Ok((worker, watcher))
    }

    pub(crate) fn run(mut self, errands: &Receiver<Errand>) {
        while !self.is_stopping() {
            if self.session.is_none() {
                let connected = self.connect();
                self.note("line", connected);
            }
            self.keep_up();
            self.judge_a_patch();
            match errands.recv_timeout(if self.session.is_some() { TICK } else { RECONNECT }) {
                Ok(Errand::Run(order, reply)) => {
                    let finished = self.run_job(*order, &|| reply.is_closed());
                    drop(reply.send(finished));
                }
                Ok(Errand::Reach(block, reply)) => drop(reply.send(self.reach(block))),
                Ok(Errand::Anchor(reply)) => drop(reply.send(self.anchor_now())),
                Err(_) => {}
            }
        }
    }

    /// All that is due, also between the slices of a job.
    pub(crate) fn keep_up(&mut self) {
        if self.session.is_some() && Instant::now() >= self.next_sync {
            let synced = self.sync();
            self.note("state", synced);
        }
        // Not only after that sync, which a stream of jobs can put off for ever with syncs of its own.
        self.anchor_and_attest();
    }

    /// A refusal is an error, in the enclave's words.
    pub(crate) fn ask(&mut self, request: &Request) -> Result<Reply> {
        let reply = self.link()?.ask(request);
        match self.seen(reply)? {
            Reply::Refused(why) => bail!("the enclave refuses: {}", Visible(&why)),
            reply => Ok(reply),
        }
    }

    /// Drops and counts a reply that is not what was asked for, and with it the session.
    pub(crate) fn reject<T>(&mut self) -> Result<T> {
        let error = self.link()?.reject();
        self.seen(Err(error))
    }

    pub(crate) fn sight(&self) -> Result<Arc<Sight>> {
        self.sights.borrow().clone().context("the gateway is still reading the realm")
    }

    /// Whether the session is of the measurement that is registered now, and not of the one before.
    pub(crate) fn is_registered(&self) -> bool {
        let registered = self.gateway.realm().enclave(self.options.name.as_str()).cloned();
        self.session.is_some() && self.session == registered
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    /// Keeps a trouble in the status until that part next works, and logs it when it is new.
    pub(crate) fn note(&self, part: &str, result: Result<()>) {
        let trouble = result.err().map(|error| format!("{error:#}"));
        self.status.send_if_modified(|status| match trouble {
            None => status.troubles.remove(part).is_some(),
            Some(trouble) if status.troubles.get(part) == Some(&trouble) => false,
            Some(trouble) => {
                tracing::warn!(enclave = %self.options.name, part, "{trouble}");
                status.troubles.insert(part.into(), trouble);
                true
            }
        });
    }

    pub(crate) fn connect(&mut self) -> Result<()> {
        let mut sights = self.sights.clone();
        let first = async {
            tokio::time::timeout(RECONNECT, sights.wait_for(Option::is_some)).await.map(drop)
        };
        let _ = self.runtime.block_on(first);
        let accepted = registrations(&self.sight()?.realm, self.options.name.as_str());
        ensure!(
            !accepted.is_empty(),
            "the council has not registered {} with a measurement",
            self.options.name
        );
        let key = HostKey::load(self.gateway.dir())?;
        let connected = self.link()?.connect(&accepted, |text| key.sign(text)).cloned();
        self.session = connected.as_ref().ok().cloned();
        self.next_sync = Instant::now();
        self.seen(connected).map(drop)
    }

    fn link(&mut self) -> Result<&mut Link> {
        let link = match self.link.take() {
            Some(link) => link,
            None => {
                let line = Serial::open(&self.options.line, self.options.baud)?;
                Link::new(StoppableLine(line, Arc::clone(&self.is_stopping)), SILENCE)
            }
        };
        Ok(self.link.insert(link))
    }

    /// Brings the status up to date after a use of the line.
    pub(crate) fn seen<T>(&mut self, result: Result<T, LinkError>) -> Result<T> {
        let traffic = self.link.as_ref().map(Link::traffic).unwrap_or_default();
        if let Err(error) = &result {
            (self.session, self.confirmed) = (None, None);
            // A device that was unplugged must be opened again.
            self.link.take_if(|_| matches!(error, LinkError::Io(_)));
        }
        let attested = self.session.as_ref().and_then(|it| it.measurement);
        self.status.send_modify(|it| (it.traffic, it.attested) = (traffic, attested));
        Ok(result?)
    }
}

/// The present registration, then those before it under the same key, which may yet have to hand over.
pub(crate) fn registrations(realm: &Realm, name: &str) -> Vec<Enclave> {
    let Some(present) = realm.enclave(name).filter(|it| it.measurement.is_some()) else {
        return Vec::new();
    };
    let earlier =
        realm.proposals().filter_map(|proposal| match (&*proposal.act, &proposal.stage) {
            (Act::Enclave(it), Stage::Effective(since))
                if it.name == present.name && it != present =>
            {
                Some((since.block, it))
            }
            _ => None,
        });
    // Several may have been approved while it was switched off, and it can be any of them.
    let mut earlier: Vec<_> =
        earlier.filter(|(_, it)| it.key == present.key && it.measurement.is_some()).collect();
    earlier.sort_by_key(|(block, _)| std::cmp::Reverse(*block));
    [present].into_iter().chain(earlier.into_iter().map(|(_, it)| it)).cloned().collect()
}

impl Line for StoppableLine {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.send(bytes)
    }

    fn receive(&mut self, into: &mut [u8], patience: Duration) -> io::Result<usize> {
        if self.1.load(Relaxed) {
            return Err(io::Error::other("the gateway is shutting down"));
        }
        self.0.receive(into, patience.min(TICK))
    }

    fn byte_time(&self) -> Duration {
        self.0.byte_time()
    }
}

pub(crate) const TICK: Duration = Duration::from_millis(100);
const RECONNECT: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(60);
