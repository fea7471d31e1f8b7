//! `qk hook`.

mod install;
mod service;

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use qkernel_charter::AgentId;
use qkernel_fronts::Delegate;
use qkernel_fronts::hook::{Event, STARTER_PLATFORM_GRANT, starter_mandate};
use serde_json::json;

use crate::config::{Config, Connection};
use crate::output::{Output, note};

/// Decide a coding agent's tool call, from its hook event on standard input
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(after_help = "Exits with 0 to allow, and with 2 for all else. A hook is not a sandbox.

Example:
  sudo qk hook install --config /etc/qkernel/qk.toml --agent tenant-a/coder")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    /// The agent, as principal/name
    #[arg(long, required = true)]
    agent: Option<String>,

    /// The run that its calls belong to; this needs the host's token
    #[arg(long, value_name = "NAME")]
    run: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add the hook to coding agents' settings, and set the gateway up as a service
    Install(install::Args),
    /// Take the hook out of their settings
    Uninstall(install::Place),
    /// Print a mandate to start a coding agent with or, with no agent, a platform grant
    Starter {
        /// The agent, as principal/name
        agent: Option<AgentId>,

        /// The project that it works in
        #[arg(long, value_name = "DIR", default_value = ".")]
        project: PathBuf,
    },
}

pub(super) async fn run(
    args: Args,
    config: impl FnOnce() -> Result<Config>,
    output: Output,
) -> Result<ExitCode> {
    match args.command {
        Some(Command::Install(args)) => install::install(args, &config()?, output)?,
        Some(Command::Uninstall(place)) => install::uninstall(&place, output)?,
        Some(Command::Starter { agent, project }) => {
            let mandate = agent.map(|agent| starter_mandate(&agent, &project)).transpose()?;
            let text = mandate.as_deref().unwrap_or(STARTER_PLATFORM_GRANT);
            output.result(&text.parse::<toml::Table>()?, text.trim_end())?;
        }
        None => {
            // Coding agents run the tool if its hook crashes or is slow, so neither may happen.
            std::panic::set_hook(Box::new(|panic| refuse(&format!("qk hook failed: {panic}"))));
            tokio::spawn(async {
                tokio::time::sleep(DEADLINE).await;
                refuse(
                    "The call is refused because it could not be checked in time; run qk doctor.",
                )
            });
            if let Err(error) = decide(args, config).await {
                refuse(&format!("{error:#}"));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn decide(args: Args, config: impl FnOnce() -> Result<Config>) -> Result<()> {
    let mut input = Vec::new();
    io::stdin().take(MOST_BYTES + 1).read_to_end(&mut input)?;
    ensure!(input.len() as u64 <= MOST_BYTES, "the hook's input has over 32 MiB");
    let event = Event::read(&input).map_err(|why| anyhow!(why))?;
    IS_CURSOR.store(event.is_cursors(), Relaxed);

    let agent = args.agent.unwrap_or_default();
    let mut delegate = Delegate::new(args.connection.front_client(config, &agent)?, agent);
    delegate.run = args.run;
    let warning = event.handle(&delegate).await.map_err(|why| anyhow!(why))?;
    warning.iter().for_each(note);
    // An explicit "allow" would make Claude Code skip its user's own prompt.
    let reply = match warning {
        _ if event.is_cursors() => json!({"permission": "allow"}),
        Some(warning) => json!({"systemMessage": format!("qk: {warning}")}),
        None => return Ok(()),
    };
    Ok(Output::new(true).result(&reply, "")?)
}

fn refuse(why: &str) -> ! {
    note(why);
    if IS_CURSOR.load(Relaxed) {
        let reply = json!({"permission": "deny", "user_message": why, "agent_message": why});
        // The exit code refuses it too.
        let _ = Output::new(true).result(&reply, "");
    }
    std::process::exit(2)
}

static IS_CURSOR: AtomicBool = AtomicBool::new(false);
const DEADLINE: Duration = Duration::from_secs(10);
const MOST_BYTES: u64 = 32 << 20;
