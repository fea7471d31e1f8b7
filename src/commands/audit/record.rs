//! `qk audit record`.

use std::path::PathBuf;

use qkernel_audit::Outcome;

use super::evidence::{Asked, Extras};
use super::replay::Limit;
use super::report::{self, Files};
use super::source::Source;
use crate::config::Config;
use crate::output::Output;

/// Verify logs against every anchor, and decide each record again
#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if it is clean, 1 if it finds a fault, and 3 if it finds none but could not check everything, as when an anchored log was not handed over.

Example:
  qk audit record from-the-host --html report.html"
)]
pub(crate) struct Args {
    /// A log's folder, or a folder of logs
    #[arg(value_name = "DIR", required_unless_present = "unsealed")]
    dirs: Vec<PathBuf>,

    #[command(flatten)]
    extras: Extras,

    #[command(flatten)]
    asked: Asked,

    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    limit: Limit,

    #[command(flatten)]
    source: Source,
}

pub(super) async fn run(args: Args, config: &Config, output: Output) -> anyhow::Result<Outcome> {
    let history = (&args.source, args.limit.until());
    let (mut evidence, mut replay) = args.extras.gather(&args.dirs, history, config).await?;
    args.asked.narrow(&mut evidence);
    let report = args.source.audit(config, &mut replay, &evidence).await?;
    args.files.write(&report)?;
    output.result(&report, report::text(&report)?)?;
    Ok(report.outcome)
}
