//! `qk audit bundle` and `qk audit verify`.

use std::path::PathBuf;

use qkernel_audit::{Bundled, Disclose, Outcome, verify_bundle, write_bundle};
use qkernel_charter::Hash;

use super::evidence::{Asked, Extras};
use super::replay::Limit;
use super::report::{self, Files};
use super::source::Source;
use crate::config::Config;
use crate::output::Output;

/// Pack the history, logs and findings into one file that verifies offline
#[derive(clap::Args)]
#[command(
    after_help = "It exits as `qk audit record` does. With --to-block, the same logs always give the same bytes.

Example:
  qk audit bundle from-the-host --to-block 90001000 --out evidence.tar"
)]
pub(crate) struct WriteArgs {
    /// A log's folder, or a folder of logs
    #[arg(value_name = "DIR", required_unless_present = "unsealed")]
    dirs: Vec<PathBuf>,

    /// The new bundle
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    /// Include keys to the resources that you can read, so that whoever gets the bundle can too
    #[arg(long, conflicts_with = "skeleton_only")]
    disclose_resources: bool,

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

/// Audit an evidence bundle again, offline
#[derive(clap::Args)]
#[command(
    after_help = "It exits as `qk audit record` does, and with 1 if the bundle does not bear out its claims.

Example:
  qk audit verify evidence.tar --html report.html"
)]
pub(crate) struct VerifyArgs {
    /// The bundle
    file: PathBuf,

    /// The hash that it must have, such as the one that a finding pins
    #[arg(long, value_name = "HASH")]
    sha256: Option<Hash>,

    #[command(flatten)]
    files: Files,
}

pub(super) async fn write(
    args: WriteArgs,
    config: &Config,
    output: Output,
) -> anyhow::Result<Outcome> {
    anyhow::ensure!(
        !args.out.exists(),
        "{} exists, and may be somebody's evidence\n  choose another name",
        args.out.display()
    );
    let history = (&args.source, args.limit.until());
    let (mut evidence, mut replay) = args.extras.gather(&args.dirs, history, config).await?;
    args.asked.narrow(&mut evidence);
    let own = args.source.audit(config, &mut replay, &evidence).await?;
    let disclose = if args.disclose_resources { Disclose::Resources } else { Disclose::Nothing };
    let bundled = write_bundle(&replay, &evidence, disclose, &args.out)?;
    if own.headline() != bundled.report.headline() {
        crate::output::note(format_args!(
            "warning: with the keys that the bundle lacks, the result is: {}; see --disclose-resources",
            own.headline()
        ));
    }
    conclude(&bundled, &args.files, output)
}

pub(super) fn verify(args: VerifyArgs, config: &Config, output: Output) -> anyhow::Result<Outcome> {
    let mut bundled = verify_bundle(&args.file)?;
    if let Some(wanted) = args.sha256.filter(|wanted| *wanted != bundled.sha256) {
        bundled.discrepancies.push(format!("its hash is not {wanted}"));
    }
    let history = &bundled.report.history;
    if let Some(pinned) = config.genesis.filter(|it| {
        config.realm.as_ref().is_none_or(|it| *it == history.realm) && history.genesis != Some(*it)
    }) {
        bundled.discrepancies.push(format!("its genesis is not the pinned one, {pinned}"));
    }
    conclude(&bundled, &args.files, output)
}

fn conclude(bundled: &Bundled, files: &Files, output: Output) -> anyhow::Result<Outcome> {
    files.write(&bundled.report)?;
    let mut text = format!("{}\nbundle sha256 {}", report::text(&bundled.report)?, bundled.sha256);
    text.extend(bundled.discrepancies.iter().map(|it| format!("\nthe bundle is not sound: {it}")));
    output.result(bundled, text)?;
    Ok(if bundled.discrepancies.is_empty() { bundled.report.outcome } else { Outcome::FaultsFound })
}
