//! A whole deployment in one process and one folder: a chain, a realm, a mirror and a host.

mod accounts;
mod config_file;
mod founding;
mod front;
mod mirror;

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Parser;
use config_file::ConfigFile;
pub(crate) use mirror::{LocalMirror, Storage};
use qkernel_council_cli::{Command, KeyFile, Output};
use qkernel_devnet::{Devnet, Options, Production};
use qkernel_fronts::server::Server;
use qkernel_gateway::Gateway;
use qkernel_hive::{ChainId, Role, Until};
use serde_json::Value;

use crate::commands::council::settings;
use crate::config::Config;
use crate::output::note;

/// The running parts. End it with [`Stack::stop`].
pub(crate) struct Stack {
    pub(crate) gateway: Arc<Gateway>,
    pub(crate) server: Server,
    /// Absent where no Postgres is installed.
    pub(crate) mirror: Option<LocalMirror>,
    pub(crate) devnet: Devnet,
    pub(crate) config: Config,
    pub(crate) dir: PathBuf,
    _lock: File,
}

/// What to set up. The realm's terms count only in a folder that has no realm yet.
pub(crate) struct Plan {
    pub(crate) production: Production,
    /// By default a testnet's.
    pub(crate) chain_id: Option<ChainId>,
    /// By default, where it listened last time, or else a free port on loopback.
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) storage: Storage,
    pub(crate) timelock: String,
    pub(crate) principals: &'static [&'static str],
    pub(crate) allow: Vec<String>,
}

impl Stack {
    /// Starts every part, and returns once the host can decide. Each step first looks at what is
    /// there, so a start that was cut short is finished by the next.
    pub(crate) async fn start(dir: &Path, plan: Plan) -> Result<Self> {
        let (dir, mut file, lock) = claim(dir, &plan)?;
        let devnet = start_chain(&dir, &plan, &file).await?;
        let keys = join_chain(&devnet.url(), Some(&devnet), &dir, &plan, &mut file).await?;

        let (storage, folder) = (plan.storage, dir.join("postgres"));
        let postgres = tokio::task::spawn_blocking(move || storage.start(&folder));
        let founded = founding::ensure(&dir, &plan, &mut file).await;
        let postgres = postgres.await??;
        founded?;

        file.set_database(postgres.as_ref().map(|it| it.url()));
        front::admit_host(&dir, &mut file)?;
        let config = file.save()?;
        let mirror = match postgres {
            Some(postgres) => Some(LocalMirror::start(postgres, &config).await?),
            None => None,
        };
        let gateway = Arc::new(config.start_gateway(keys.key(HOST, Role::Posting).cloned())?);
        gateway.reached(devnet.status()?.head_block).await?;
        let server = front::start(&gateway, &config, &mut file).await?;
        let config = file.save()?;
        Ok(Self { gateway, server, mirror, devnet, config, dir, _lock: lock })
    }

    /// Stops each part before those that it relies on, so that the host can still anchor.
    pub(crate) async fn stop(self) -> Result<()> {
        let host = self.server.shutdown().await;
        // It follows the mirror for as long as it lives.
        drop(self.gateway);
        let mirror = match self.mirror {
            Some(mirror) => mirror.stop().await,
            None => Ok(()),
        };
        self.devnet.shutdown().await;
        host?;
        mirror
    }
}

/// Founds the same realm on a devnet that runs elsewhere, and leaves in `dir` all that its host needs.
pub(crate) async fn found_on(devnet: &str, dir: &Path, plan: &Plan) -> Result<PathBuf> {
    let (dir, mut file, _lock) = claim(dir, plan)?;
    join_chain(devnet, None, &dir, plan, &mut file).await?;
    founding::ensure(&dir, plan, &mut file).await?;
    front::admit_host(&dir, &mut file)?;
    file.save()?;
    Ok(dir)
}

/// Runs a command of the council's CLI, as `qk` would with these arguments, and gives its result.
pub(crate) async fn council(
    config: &Config,
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
) -> Result<Value> {
    let words = ["qk".into()].into_iter().chain(arguments.into_iter().map(Into::into));
    let command = Command::try_parse_from::<_, OsString>(words)?;
    Ok(qkernel_council_cli::run(command, &settings(config), &mut Output::buffer()).await?)
}

/// Takes a folder that is empty or ours, so that nobody's real config or keys are written over.
fn claim(dir: &Path, plan: &Plan) -> Result<(PathBuf, ConfigFile, File)> {
    let unusable = || format!("cannot use the folder {}; choose another", dir.display());
    fs::create_dir_all(dir).with_context(unusable)?;
    let dir = dir.canonicalize().with_context(unusable)?;
    let lock_path = dir.join("dev.lock");
    if !lock_path.exists() {
        let taken = OWN_FILES.into_iter().find(|name| dir.join(name).exists());
        if let Some(name) = taken {
            bail!(
                "{} holds a {name} that `qk dev up` did not make\n  choose an empty folder",
                dir.display()
            );
        }
    }
    let lock = File::create(&lock_path).with_context(unusable)?;
    if lock.try_lock().is_err() {
        bail!("`qk dev up` already runs in {}\n  stop it, or choose another folder", dir.display());
    }
    let file = ConfigFile::open(&dir, plan.chain_id)?;
    Ok((dir, file, lock))
}

/// Points the config at the chain at `url`, and returns once every account is on it. A chain of our `own` is not waited for.
async fn join_chain(
    url: &str,
    own: Option<&Devnet>,
    dir: &Path,
    plan: &Plan,
    file: &mut ConfigFile,
) -> Result<KeyFile> {
    file.set_node(url);
    let client = file.save()?.client()?;
    let (keys, sent) = accounts::ensure(&dir.join(KEYS_FILE), plan.principals, &client).await?;
    if let Some(sent) = sent {
        if let Some(devnet) = own {
            devnet.make_blocks(1)?;
        } else {
            client.wait(&sent, Until::Included, Duration::from_secs(120)).await?;
        }
    }
    Ok(keys)
}

async fn start_chain(dir: &Path, plan: &Plan, file: &ConfigFile) -> Result<Devnet> {
    let mut options = Options::new(plan.production);
    (options.dir, options.chain_id) = (Some(dir.join("chain")), file.chain_id());
    if let (None, Some(earlier)) = (plan.listen, file.node_address()) {
        let mut same_port = options.clone();
        same_port.listen.set_port(earlier.port());
        match Devnet::start(same_port).await {
            Err(qkernel_devnet::Error::Listen { address, .. }) => {
                note(format_args!("{address} is taken now, so the chain moves to a free port"));
            }
            started => return Ok(started?),
        }
    }
    options.listen = plan.listen.unwrap_or(options.listen);
    Ok(Devnet::start(options).await?)
}

pub(crate) const REALM: &str = "acme-council";
pub(crate) const HOST: &str = "acme-host";
pub(crate) const KEYS_FILE: &str = "keys.json";
pub(crate) const DENIED: &str = "fs.*:**/.env";

/// Each seat, after the flag of `qk init` that names it.
const SEATS: [(&str, &str); 5] = [
    ("--exec", "acme-exec"),
    ("--ops", "acme-ops"),
    ("--vendor", "acme-vendor"),
    ("--counterparty", "acme-partner"),
    ("--auditor", "acme-auditor"),
];
const OWN_FILES: [&str; 6] =
    [crate::config::FILE_NAME, KEYS_FILE, "genesis.toml", "chain", "postgres", "host"];
