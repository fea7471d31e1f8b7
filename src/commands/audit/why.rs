//! `qk audit why` and `qk audit who`.

use std::fmt::Write;

use qkernel_audit::{Authority, Link, Outcome, Replay, who_could};
use qkernel_charter::{Question, Request, Time, Visible};
use qkernel_history::Until;
use serde_json::json;

use super::source::Source;
use crate::config::Config;
use crate::output::{Output, note};

/// Show the chain of authority behind a decision, and who signed each link
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  qk audit why tenant-a/clerk fs.read:/data/q1.csv --at 2031-01-31T09:30:00Z"
)]
pub(crate) struct WhyArgs {
    /// The agent, as principal/name
    #[arg(value_parser = super::typed::<String>)]
    agent: String,

    #[command(flatten)]
    asked: Asked,
}

/// List the agents that could have made a request, and on whose authority
#[derive(clap::Args)]
#[command(after_help = "Example:\n  qk audit who fs.write:/data/q1.csv --at 2031-01-31T09:30:00Z")]
pub(crate) struct WhoArgs {
    #[command(flatten)]
    asked: Asked,
}

#[derive(clap::Args)]
struct Asked {
    /// The request, as action or action:resource
    request: String,

    /// When [default: the end of the history]
    #[arg(long, value_name = "TIME", value_parser = Time::typed)]
    at: Option<Time>,

    /// The host that the call ran on
    #[arg(long, value_name = "ACCOUNT", value_parser = super::typed::<String>)]
    host: Option<String>,

    /// The run that it belonged to
    #[arg(long, value_name = "NAME")]
    run: Option<String>,

    /// What it cost
    #[arg(long, value_name = "N", default_value_t = 0)]
    cost: u64,

    #[command(flatten)]
    source: Source,
}

impl Asked {
    async fn replay(&self, config: &Config) -> anyhow::Result<(Replay, Time)> {
        let replay = self.source.founded(config, Until::Final).await?;
        let end = replay.through().time;
        let time = self.at.unwrap_or(end);
        if time > end {
            note(format_args!(
                "warning: the history ends at {end}, so it may lack entries from before {time}"
            ));
        }
        Ok((replay, time))
    }

    fn question<'a>(&'a self, agent: &'a str, time: Time) -> Question<'a> {
        let question = Question::new(agent, &self.request, time).costing(self.cost);
        question.on_host(self.host.as_deref()).in_run(self.run.as_deref())
    }
}

pub(super) async fn why(args: WhyArgs, config: &Config, output: Output) -> anyhow::Result<Outcome> {
    let (replay, time) = args.asked.replay(config).await?;
    let it = qkernel_audit::why(&replay, &args.asked.question(&args.agent, time));
    let mut text = format!("{} at {time}: {}", it.decision, it.explanation);
    for link in &it.links {
        write!(text, "\n\n{}", describe(link)?)?;
    }
    output.result(&it, text)?;
    Ok(Outcome::Clean)
}

pub(super) async fn who(args: WhoArgs, config: &Config, output: Output) -> anyhow::Result<Outcome> {
    // A malformed request is denied to all, which would read as "nobody could".
    Request::parse(&args.asked.request)?;
    let (replay, time) = args.asked.replay(config).await?;
    let agents = who_could(&replay, &args.asked.question("", time));
    let (request, count) = (Visible(&args.asked.request), agents.len());
    let mut text = format!("agents that could {request} at {time}: {count}");
    for Authority { agent, decision, links, .. } in &agents {
        let through: Vec<String> =
            links.iter().map(|link| format!("{} {}", link.role, link.name)).collect();
        write!(text, "\n  {agent}  {decision}, through {}", through.join(", "))?;
    }
    output.result(&json!({"time": time, "agents": agents}), text)?;
    Ok(Outcome::Clean)
}

fn describe(link: &Link) -> Result<String, std::fmt::Error> {
    let mut text = format!("{} {}", link.role, link.name);
    match (&link.covers, link.role) {
        (Some(covers), _) => write!(text, " covers it with {covers}")?,
        (None, "mandate" | "ceiling") => text += " does not cover it",
        (None, "principal") => text += " is registered with no ceiling",
        (None, "host") => text += " is registered",
        (None, _) => {}
    }
    if let Some(reason) = &link.reason {
        write!(text, "\n  reason     {reason}")?;
    }
    for deed in &link.deeds {
        write!(
            text,
            "\n  {:<10} by {}\n{:13}{}, block {}",
            deed.deed,
            deed.by.join(", "),
            "",
            deed.time,
            deed.block
        )?;
        if let Some(transaction) = &deed.transaction {
            write!(text, ", transaction {transaction}")?;
        }
    }
    Ok(text)
}
