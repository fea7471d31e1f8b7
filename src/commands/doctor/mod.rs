//! `qk doctor`. Each check uses the thing that it checks.

mod guard;
mod hooks;
mod host;
mod sources;
mod user;

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::Result;
use qkernel_charter::Visible;
use serde::Serialize;
pub(super) use user::User;

use crate::config::{Config, Connection};
use crate::output::Output;

/// Check all that this machine's config relies on, and say how to fix what fails
#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if nothing failed, and with 1 if something did.

Example:
  sudo qk doctor --config /etc/qkernel/qk.toml --agent-user ann")]
pub(crate) struct Args {
    /// A system user that agents run as; it can be repeated [default: those of the callers' sockets]
    #[arg(long = "agent-user", value_name = "USER")]
    users: Vec<String>,

    /// Also try the hooks in this project's settings
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,

    /// Look for managed settings under this folder
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Default, Serialize)]
struct Report {
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    #[serde(rename = "message")]
    found: String,
    fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Warning,
    Failed,
}

pub(super) async fn run(args: Args, config: &Config, output: Output) -> Result<ExitCode> {
    let mut report = Report::default();
    let users = guard::agent_users(&args.users, config)?;
    let synced = sources::check(config, &mut report).await;
    if config.host.account.is_some() {
        host::check(config, synced.as_ref(), &mut report).await;
    }
    host::check_gateway(config, &args.connection, &mut report).await;
    let settings = hooks::check(&args, &users, &mut report).await;
    if config.host.account.is_some() || !settings.is_empty() {
        guard::check(config, &users, &settings, &mut report);
    }
    let lines: Vec<_> = report.checks.iter().map(Check::to_text).collect();
    output.result(&report, lines.join("\n"))?;
    Ok(u8::from(report.checks.iter().any(|check| check.status == Status::Failed)).into())
}

impl Report {
    fn ok(&mut self, name: &'static str, found: impl Display) {
        self.checks.push(Check { name, status: Status::Ok, found: found.to_string(), fix: None });
    }

    fn warn(&mut self, name: &'static str, found: impl Display, fix: impl Display) {
        let (found, fix) = (found.to_string(), Some(fix.to_string()));
        self.checks.push(Check { name, status: Status::Warning, found, fix });
    }

    /// Runs a check within a time limit. It gives what it found, or fails with that.
    async fn attempt(
        &mut self,
        name: &'static str,
        fix: &str,
        check: impl Future<Output = Result<String>>,
    ) {
        match tokio::time::timeout(PATIENCE, check).await {
            Ok(Ok(found)) => self.ok(name, found),
            Ok(Err(error)) => self.fail(name, format_args!("{error:#}"), fix),
            Err(_) => self.fail(name, format_args!("no answer in {PATIENCE:?}"), fix),
        }
    }

    fn fail(&mut self, name: &'static str, found: impl Display, fix: impl Display) {
        let (found, fix) = (found.to_string().replace("\n  ", "; "), Some(fix.to_string()));
        self.checks.push(Check { name, status: Status::Failed, found, fix });
    }
}

impl Check {
    fn to_text(&self) -> String {
        let (word, colour) = match self.status {
            Status::Ok => ("ok", AnsiColor::Green),
            Status::Warning => ("warn", AnsiColor::Yellow),
            Status::Failed => ("FAIL", AnsiColor::Red),
        };
        let style = colour.on_default().bold();
        let fix = self.fix.as_deref().map(|fix| format!("\n{:15}fix: {}", "", Visible(fix)));
        format!(
            "{style}{word:5}{style:#} {:8} {}{}",
            self.name,
            Visible(&self.found),
            fix.unwrap_or_default()
        )
    }
}

const PATIENCE: Duration = Duration::from_secs(60);
