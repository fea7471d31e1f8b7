//! `qk check`.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::UNIX_EPOCH;

use anstyle::AnsiColor;
use clap::Parser;
use qkernel_charter::{Question, Realm, Time, Verdict};
use qkernel_council_cli::plain_account;
use qkernel_history::HistoryReader;
use serde_json::json;

use crate::Cli;
use crate::config::{Config, Overrides};
use crate::output::{Output, note};

/// Ask whether an agent may do something, and why
#[derive(clap::Args)]
#[command(
    disable_help_flag = true,
    after_help = "Exits with 0 for allow, 1 for deny, 3 for escalate and 2 if it cannot answer.
In a script, put -- before an agent and a request that come from outside.

Examples:
  qk check tenant-a/clerk fs.read:/data/ledger/q1.csv
  qk check --history realm.jsonl --realm acme --at 2031-01-31T09:30:00Z tenant-a/clerk pay.send --cost 30"
)]
pub(crate) struct Args {
    /// The agent, as principal/name
    #[arg(required = true, allow_hyphen_values = true, value_parser = name)]
    agent: Option<String>,

    /// What it wants, as action or action:resource
    #[arg(required = true, allow_hyphen_values = true)]
    request: Option<String>,

    /// Decide from this history file, and not from the chain
    #[arg(long, value_name = "FILE", requires = "at")]
    history: Option<PathBuf>,

    /// Decide at this time, from the file's entries up to and at it
    #[arg(long, value_name = "TIME", value_parser = Time::typed, requires = "history")]
    at: Option<Time>,

    /// The host that the agent runs on
    #[arg(long, value_name = "ACCOUNT", allow_hyphen_values = true, value_parser = name)]
    host: Option<String>,

    /// The run that the call belongs to
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    run: Option<String>,

    /// What the call costs, in the unit of the agent's budget
    #[arg(long, value_name = "N", default_value_t = 0)]
    cost: u64,

    /// Print help
    // The usual flag exits with 0 wherever it stands, so a request of `-h` would read as allowed.
    #[arg(short, long, conflicts_with_all = ["agent", "request"])]
    help: bool,
}

pub(super) async fn run(
    args: Args,
    overrides: &Overrides,
    output: Output,
) -> anyhow::Result<ExitCode> {
    if args.help
        && let Err(help) = Cli::try_parse_from(["qk", "help", "check"])
    {
        help.print()?;
        return Ok(ExitCode::SUCCESS);
    }
    let config = Config::load(overrides)?;
    if let Some((history, at)) = args.history.as_deref().zip(args.at) {
        return args.decide(&fold_until(at, history, config.empty_realm()?)?, at, output);
    }
    let synced = config.synced().await?;
    let now = Time::from_unix(UNIX_EPOCH.elapsed()?.as_secs().try_into()?).max(synced.head.time);
    let (realm, last) = (&synced.realm, synced.through);
    let (age, limit) = (now.seconds_since(last.time), realm.limits().max_staleness_seconds);
    if age > limit {
        let why = format!(
            "the final block, {}, is {age} s old and the realm allows {limit} s; try another node",
            last.block
        );
        return answer(Verdict::Deny, "stale", &why, output);
    }
    args.decide(&realm.narrowed(&realm.narrowings(synced.tail_entries())), now, output)
}

impl Args {
    fn decide(&self, realm: &Realm, time: Time, output: Output) -> anyhow::Result<ExitCode> {
        if realm.genesis().is_none() {
            let pin = realm.pinned_genesis().map(|id| format!(" with the id {id}"));
            note(format_args!(
                "no genesis of {}{} was found up to {time}\n  \
                 check the realm's name, its pin and the time",
                realm.name(),
                pin.unwrap_or_default()
            ));
        }
        let [agent, request] = [&self.agent, &self.request].map(|it| it.as_deref().unwrap_or(""));
        let question = Question::new(agent, request, time).costing(self.cost);
        let decision =
            realm.decide(&question.on_host(self.host.as_deref()).in_run(self.run.as_deref()));
        answer(decision.verdict(), decision.code(), &decision.to_string(), output)
    }
}

/// Only what starts with `@` is respelt, since a script's name must get the answer that a host would give.
fn name(text: &str) -> Result<String, Infallible> {
    Ok(if text.starts_with('@') { plain_account(text) } else { text.to_owned() })
}

/// Reads the whole file, so that a flaw after `time` is found too.
fn fold_until(time: Time, history: &Path, mut realm: Realm) -> anyhow::Result<Realm> {
    for placed in HistoryReader::open(history)? {
        let entry = placed?.entry;
        if entry.time <= time {
            // A rejected entry changes nothing.
            let _ = realm.apply(&entry);
        }
    }
    Ok(realm)
}

fn answer(verdict: Verdict, code: &str, why: &str, output: Output) -> anyhow::Result<ExitCode> {
    let (colour, exit) = match verdict {
        Verdict::Allow => (AnsiColor::Green, 0),
        Verdict::Deny => (AnsiColor::Red, 1),
        Verdict::Escalate => (AnsiColor::Yellow, 3),
    };
    let style = colour.on_default().bold();
    output.result(
        &json!({"decision": verdict, "reason": code, "explanation": why}),
        format_args!("{style}{verdict}{style:#}: {why}"),
    )?;
    Ok(ExitCode::from(exit))
}
