//! Starting a relay, and asking things of it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use qkernel_airlock::{DEFAULT_BAUD, Dropped, Finished, Traffic};
use qkernel_charter::{Account, Hash, Name};
use qkernel_gateway::Gateway;
use qkernel_history::Follower;
use qkernel_hive::{Client, PrivateKey};
use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::post::Post;
use crate::worker::{Errand, Worker};
use crate::{Order, admission, sight, socket};

/// How to reach one enclave.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// Its name in the realm.
    pub name: Name,
    /// The host account that its logs are named after. It is not the gateway's own.
    pub account: Account,
    /// The serial device.
    pub line: PathBuf,
    /// Its speed.
    #[serde(default = "default_baud")]
    pub baud: u32,
    /// The notaries' URLs.
    pub notaries: Vec<String>,
    /// Harnesses beside the one that is built in.
    #[serde(default)]
    pub harnesses: Vec<PathBuf>,
    /// Where reports go. By default, `reports` in the gateway's folder.
    pub reports: Option<PathBuf>,
    /// For each action, the program and arguments that carry it out.
    #[serde(default)]
    pub tools: BTreeMap<String, Vec<String>>,
}

/// The gateway's end of the line. End it with [`Relay::shutdown`], before the gateway.
pub struct Relay {
    handle: Handle,
    is_stopping: Arc<AtomicBool>,
    _tasks: JoinSet<()>,
}

/// Asks things of a relay, which does one at a time.
#[derive(Clone)]
pub struct Handle {
    errands: SyncSender<Errand>,
    status: watch::Receiver<RelayStatus>,
}

/// How a relay and its enclave are doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RelayStatus {
    /// The measurement that the present session's quote showed. Without one it is unattested, and is sent nothing.
    pub attested: Option<Hash>,
    /// The block that notaries last confirmed to it.
    pub block: Option<u32>,
    /// The name of its model.
    pub model: Option<Name>,
    /// What is wrong, by the part that has the trouble.
    pub troubles: BTreeMap<String, String>,
    /// What has crossed the line, and what the gateway dropped.
    pub traffic: Traffic,
    /// What the enclave dropped.
    pub dropped_inside: Dropped,
}

impl Options {
    /// With every default.
    pub fn new(name: Name, account: Account, line: PathBuf, notaries: Vec<String>) -> Self {
        let (harnesses, reports, tools) = Default::default();
        Self { name, account, line, baud: DEFAULT_BAUD, notaries, harnesses, reports, tools }
    }
}

impl Relay {
    /// Opens the line, and returns at once. `key` is the posting key of [`Options::account`].
    pub fn start(
        gateway: Arc<Gateway>,
        follower: Follower,
        chain: Client,
        key: PrivateKey,
        options: Options,
    ) -> Result<Self> {
        if options.account == *gateway.account() {
            bail!(
                "the enclave needs a host account of its own, since its anchors have a key of their own"
            );
        }
        let post = Arc::new(Post { chain, account: options.account.clone(), key });
        let ((sights, following), is_stopping) = (sight::follow(follower), Arc::default());
        let (dir, (errands, inbox)) = (gateway.dir().to_owned(), mpsc::sync_channel(MAX_WAITING));
        let (worker, status) = Worker::new(
            gateway,
            Arc::clone(&post),
            sights.clone(),
            options,
            Arc::clone(&is_stopping),
        )?;
        let (handle, mut tasks) = (Handle { errands, status }, JoinSet::new());
        tasks.spawn(socket::listen(&dir, handle.clone())?);
        tasks.spawn(following);
        tasks.spawn(admission::keep_committing(post, sights));
        std::thread::Builder::new().name("relay".into()).spawn(move || worker.run(&inbox))?;
        Ok(Self { handle, is_stopping, _tasks: tasks })
    }

    /// Its handle.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Has the enclave anchor if it is there and idle soon enough, then lets go of the line.
    pub async fn shutdown(self) -> Result<()> {
        let mut status = self.handle.status.clone();
        let anchored = match self.handle.status().attested {
            Some(_) => timeout(LAST_ANCHOR, self.handle.anchor())
                .await
                .unwrap_or_else(|_| Err(anyhow!("it took too long"))),
            None => Ok(()),
        };
        self.is_stopping.store(true, Relaxed);
        // The worker drops its sender last of all.
        while status.changed().await.is_ok() {}
        anchored
            .context("the enclave's newest records are not anchored, and will be at the next start")
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.is_stopping.store(true, Relaxed);
    }
}

impl Handle {
    /// How things stand.
    pub fn status(&self) -> RelayStatus {
        self.status.borrow().clone()
    }

    /// Runs a job, if both the gateway and the enclave allow it. Dropping the future cancels it.
    pub async fn run(&self, order: Order) -> Result<Finished> {
        self.send(|reply| Errand::Run(order.into(), reply)).await
    }

    /// Waits until notaries have confirmed this block to the enclave.
    pub async fn reached(&self, block: u32) -> Result<()> {
        self.send(|reply| Errand::Reach(block, reply)).await
    }

    /// Anchors all the enclave's records so far, and waits until that is final.
    pub async fn anchor(&self) -> Result<()> {
        self.send(Errand::Anchor).await
    }

    async fn send<T>(
        &self,
        errand: impl FnOnce(oneshot::Sender<Result<T>>) -> Errand,
    ) -> Result<T> {
        let mut status = self.status.clone();
        if timeout(ATTESTING, status.wait_for(|it| it.attested.is_some())).await.is_err() {
            let why = self.status().troubles.remove("line");
            bail!(
                "the enclave is unattested, so it is sent nothing: {}",
                why.as_deref().unwrap_or("it has not answered yet")
            );
        }
        let (reply, answer) = oneshot::channel();
        self.errands.try_send(errand(reply)).map_err(|_| {
            anyhow!("{MAX_WAITING} jobs already wait for the enclave; try again later")
        })?;
        answer.await.context("the gateway is shutting down")?
    }
}

fn default_baud() -> u32 {
    DEFAULT_BAUD
}

const MAX_WAITING: usize = 64;
const ATTESTING: Duration = Duration::from_secs(30);
const LAST_ANCHOR: Duration = Duration::from_secs(60);

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn no_more_than_64_jobs_wait() {
        let (errands, _inbox) = mpsc::sync_channel(MAX_WAITING);
        let (_worker, status) =
            watch::channel(RelayStatus { attested: Some(Hash([0; 32])), ..Default::default() });
        for _ in 0..64 {
            assert!(errands.try_send(Errand::Anchor(oneshot::channel().0)).is_ok());
        }
        let handle = Handle { errands, status };
        let error = handle.anchor().await.unwrap_err();
        assert!(error.to_string().starts_with("64 jobs already wait"), "{error}");
    }
}
