//! `qk dev`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use qkernel_devnet::Production;
use serde_json::{Map, Value, json};
use tracing::Level;

use crate::config::{FILE_NAME, Overrides};
use crate::output::{Output, note, start_logging};
use crate::shutdown;
use crate::stack::{KEYS_FILE, LocalMirror, Plan, REALM, Stack, Storage, found_on};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a chain, a realm, a mirror and a host until stopped; on the same folder it carries on
    #[command(after_help = "Example:\n  qk dev up --dir try")]
    Up(Args),
    /// Only found that realm, on a devnet that runs already, and write its keys and config
    #[command(after_help = "Example:\n  qk dev found --dir try --devnet http://127.0.0.1:8090")]
    Found {
        /// The folder for its keys and config
        #[arg(long)]
        dir: PathBuf,
        /// The devnet's URL
        #[arg(long, value_name = "URL")]
        devnet: String,
    },
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder for its chain, database, keys and config
    #[arg(long)]
    dir: PathBuf,

    /// How long acts wait, in a new realm
    #[arg(long, value_name = "PERIOD", default_value = TIMELOCK)]
    timelock: String,

    /// The address of the chain's JSON-RPC [default: as last time, else a free port on loopback]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
}

pub(super) async fn run(
    command: Command,
    overrides: &Overrides,
    output: Output,
) -> anyhow::Result<ExitCode> {
    start_logging(Level::WARN);
    let plan = Plan {
        production: Production::Timed,
        chain_id: overrides.chain_id,
        listen: None,
        storage: Storage::Kept,
        timelock: TIMELOCK.to_owned(),
        principals: &["tenant-a"],
        allow: vec!["fs.*".to_owned(), "mcp.call".to_owned()],
    };
    match command {
        Command::Up(Args { dir, timelock, listen }) => {
            listen.into_iter().for_each(super::devnet::warn_if_exposed);
            up(&dir, Plan { listen, timelock, ..plan }, output).await
        }
        Command::Found { dir, devnet } => {
            let config = found_on(&devnet, &dir, &plan).await?.join(FILE_NAME);
            let text = format_args!("{REALM} is founded, and its config is {}", config.display());
            output.result(&json!({"realm": REALM, "config": config}), text)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

async fn up(dir: &Path, plan: Plan, output: Output) -> anyhow::Result<ExitCode> {
    let stop = shutdown::on_signal()?;
    let stack = Stack::start(dir, plan).await?;
    let announced = announce(&stack, output);
    if announced.is_ok() {
        stop.cancelled().await;
    }
    stack.stop().await?;
    announced?;
    Ok(ExitCode::SUCCESS)
}

fn announce(stack: &Stack, output: Output) -> std::io::Result<()> {
    let path = |name| stack.dir.join(name).display().to_string();
    let parts = [
        ("realm", Some(REALM.to_owned())),
        ("rpc", Some(stack.devnet.url())),
        ("database", stack.mirror.as_ref().map(LocalMirror::url)),
        ("gateway", stack.server.addresses().first().map(ToString::to_string)),
        ("console", stack.mirror.as_ref().map(LocalMirror::console_url)),
        ("config", Some(path(FILE_NAME))),
        ("keys", Some(path(KEYS_FILE))),
    ];
    let parts = parts.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?)));
    let json: Map<_, _> = parts.clone().map(|(name, it)| (name.into(), Value::from(it))).collect();
    let text: Vec<_> = parts.map(|(name, value)| format!("{name:9} {value}")).collect();
    output.result(&json, text.join("\n"))?;
    if !output.json {
        note(format_args!("\nIn another terminal, in {}, try:\n{TRY}", stack.dir.display()));
    }
    Ok(())
}

const TIMELOCK: &str = "15s";
const TRY: &str = "  qk status
  qk mandate give tenant-a/clerk --allow fs.read:/data --budget 100 --expires 30d
  qk check tenant-a/clerk fs.read:/data/q1.csv
Stop it with Ctrl-C.";
