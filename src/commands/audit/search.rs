//! `qk audit search`.

use std::path::PathBuf;

use qkernel_audit::{Answer, Outcome, Query, Subject, search};
use qkernel_charter::{AgentId, InvalidValue, Name, Time};
use qkernel_history::Until;

use super::evidence::Extras;
use super::source::Source;
use crate::config::Config;
use crate::output::Output;

/// Ask whether an agent or a visit touched a resource between two dates
#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 for no, 1 for yes and 3 for unknown. With no DIR it says which records to ask for.

Example:
  qk audit search from-the-host --agent tenant-a/clerk --resource /data/payroll --from-time 2031-01-01 --to-time 2031-01-31"
)]
pub(crate) struct Args {
    /// A log's folder, or a folder of logs
    #[arg(value_name = "DIR")]
    dirs: Vec<PathBuf>,

    /// The agent, as principal/name
    #[arg(long, required_unless_present = "visit")]
    agent: Option<AgentId>,

    /// The visit's id
    #[arg(long, conflicts_with = "agent")]
    visit: Option<Name>,

    /// This resource and all below it; a segment * stands for any one [default: any, or none]
    #[arg(long)]
    resource: Option<String>,

    /// Only this action, such as fs.write or fs.*
    #[arg(long, default_value = "*")]
    action: String,

    /// The first instant
    #[arg(long, value_name = "TIME", value_parser = Time::typed)]
    from_time: Time,

    /// The last instant; a date alone means the end of that day
    #[arg(long, value_name = "TIME", value_parser = last_instant)]
    to_time: Time,

    #[command(flatten)]
    extras: Extras,

    #[command(flatten)]
    source: Source,
}

pub(super) async fn run(args: Args, config: &Config, output: Output) -> anyhow::Result<Outcome> {
    anyhow::ensure!(
        args.from_time <= args.to_time,
        "--from-time {} comes after --to-time {}",
        args.from_time,
        args.to_time
    );
    let subject = args.agent.map(Subject::Agent).or(args.visit.map(Subject::Visit));
    let subject = subject.ok_or_else(|| anyhow::anyhow!("pass --agent AGENT or --visit ID"))?;
    let touching =
        args.resource.map_or(args.action.clone(), |it| format!("{}:{it}", args.action)).parse()?;
    let (evidence, replay) =
        args.extras.gather(&args.dirs, (&args.source, Until::Final), config).await?;
    let it =
        search(&replay, &evidence, &Query::new(subject, touching, args.from_time..=args.to_time))?;

    let (mut text, outcome) = match it.answer {
        Answer::Yes => (format!("yes; permits that match: {}", it.total), Outcome::FaultsFound),
        Answer::No => ("no; the anchored record has no such permit".to_owned(), Outcome::Clean),
        Answer::Unknown => {
            ("unknown; no permit that could be read matches".to_owned(), Outcome::CouldNotCheck)
        }
    };
    text.extend(it.matches.iter().map(|action| format!("\n  {action}")));
    text.extend(it.gaps.iter().map(|gap| format!("\n  not seen: {}", gap.message)));
    output.result(&it, text)?;
    Ok(outcome)
}

fn last_instant(text: &str) -> Result<Time, InvalidValue> {
    let is_a_date = text.trim().len() <= "2031-01-31".len();
    Ok(Time::typed(text)?.plus(if is_a_date { 86_399 } else { 0 }))
}
