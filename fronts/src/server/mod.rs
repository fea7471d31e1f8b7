//! The HTTP gateway. `docs/gateway.md` is the manual.

mod admission;
mod authzen;
mod callers;
mod calls;
mod envelope;
mod events;
mod failure;
mod firewall;
mod guard;
mod limits;
mod listener;
mod metrics;
mod oversight;
mod permits;
mod replay;
mod routes;
mod settings;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use callers::proof;
use callers::{Caller, Door, Envelopes};
pub(crate) use limits::Room;
pub(crate) use listener::Listener;
use qkernel_charter::Hash;
use qkernel_gateway::Gateway;
pub use routes::openapi;
pub use settings::{CallerSettings, Price, Role, Settings};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::error::During;
use crate::{Address, Error};

/// The HTTP gateway over a running host. It serves until it is shut down or dropped.
pub struct Server {
    shared: Arc<Shared>,
    addresses: Vec<Address>,
    tasks: JoinSet<()>,
}

struct Shared {
    gateway: Arc<Gateway>,
    settings: Settings,
    callers: Vec<Arc<Caller>>,
    tokens: HashMap<Hash, Arc<Caller>>,
    envelopes: Option<Envelopes>,
    guard: guard::Guard,
    backlog: events::Backlog,
    metrics: metrics::Metrics,
    /// Apart from every caller's, so that no load on theirs sheds a stop.
    break_glass_room: Room,
    /// Reads that take much time or memory go one at a time.
    slow_reads: Arc<tokio::sync::Mutex<()>>,
    closing: CancellationToken,
}

impl Server {
    /// Listens, and returns at once. Calls are denied until the host is ready.
    ///
    /// Start the host with [`Settings::own_files`] among its own files, and this in a
    /// multi-threaded runtime.
    pub async fn start(gateway: Arc<Gateway>, settings: Settings) -> Result<Self, Error> {
        settings.check().map_err(Error::Settings)?;
        let shared = Arc::new(Shared::new(gateway, settings)?);
        let mut doors = Vec::new();
        for address in &shared.settings.listen {
            doors.push((Listener::open(address).await?, None));
        }
        for (settings, caller) in shared.settings.callers.iter().zip(&shared.callers) {
            if let Some(path) = &settings.socket {
                doors
                    .push((Listener::private(path, settings.uid).await?, Some(Arc::clone(caller))));
            }
        }
        let addresses = doors.iter().map(|(listener, _)| listener.address.clone()).collect();
        let mut tasks = JoinSet::new();
        tasks.spawn(events::keep_backlog(Arc::clone(&shared), shared.gateway.listen()));
        tasks.spawn(keep_sweeping(Arc::clone(&shared)));
        for (listener, owner) in doors {
            tasks
                .spawn(listener.serve(routes::routes(Door { shared: Arc::clone(&shared), owner })));
        }
        Ok(Self { shared, addresses, tasks })
    }

    /// Where it listens: the shared addresses in their order, then the callers' own sockets.
    pub fn addresses(&self) -> &[Address] {
        &self.addresses
    }

    /// Denies new calls, tells running ones to stop, then anchors and closes the record.
    pub async fn shutdown(mut self) -> Result<(), Error> {
        self.shared.closing.cancel();
        let result = self.shared.gateway.close().await;
        self.tasks.shutdown().await;
        Ok(result?)
    }
}

impl Shared {
    fn new(gateway: Arc<Gateway>, settings: Settings) -> Result<Self, Error> {
        let listed = settings.callers.iter();
        let callers: Vec<_> =
            listed.clone().map(|it| Caller::new(it, settings.calls_per_second)).collect();
        let token = |(it, caller): (&CallerSettings, &Arc<Caller>)| {
            Some((it.token_sha256?, Arc::clone(caller)))
        };
        let tokens = listed.clone().zip(&callers).filter_map(token).collect();
        let envelopes = settings.audience.clone().map(|audience| {
            let path = gateway.dir().join("envelopes");
            let used = replay::UsedEnvelopes::load(path.clone()).during("read", &path)?;
            Ok::<_, Error>(Envelopes { audience, used: used.into(), callers: Default::default() })
        });
        Ok(Self {
            guard: guard::Guard::new(),
            envelopes: envelopes.transpose()?,
            gateway,
            settings,
            callers,
            tokens,
            backlog: events::Backlog::new(),
            metrics: Default::default(),
            break_glass_room: Room::for_break_glasses(),
            slow_reads: Arc::default(),
            closing: CancellationToken::new(),
        })
    }
}

async fn keep_sweeping(shared: Arc<Shared>) {
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        // The host waits only a few seconds for running calls when it shuts down.
        let grace = Duration::from_secs(if shared.closing.is_cancelled() { 1 } else { 10 });
        let signed = shared.envelopes.iter().flat_map(|it| it.callers.lock().clone().into_values());
        shared.callers.iter().cloned().chain(signed).for_each(|it| it.permits.sweep(grace));
    }
}
