//! `qk audit mirror`.

use qkernel_audit::{Outcome, audit_mirror};
use qkernel_history::Until;

use super::source::Source;
use crate::config::Config;
use crate::output::Output;

/// Compare a mirror's tables with a replay, and name each row that differs
#[derive(clap::Args)]
#[command(
    after_help = "It only reads. Exits with 0 if every row is right, 1 if one is not, and 3 if the history is too short to say, or only the reasons for rejections differ.

Example:
  qk audit mirror --database postgres://auditor@mirror.example/qk"
)]
pub(crate) struct Args {
    #[command(flatten)]
    source: Source,
}

pub(super) async fn run(args: Args, config: &Config, output: Output) -> anyhow::Result<Outcome> {
    let database = config.database()?;
    // This fills the cache, so that the mirror's snapshot is not held through the long read.
    args.source.founded(config, Until::Final).await?;
    let source = args.source.resumed();
    let it = audit_mirror(&database, async |block| source.reaching(config, block).await).await?;
    let mut text: String = it.rows.iter().map(|row| format!("{row}\n")).collect();
    text += &match it.outcome {
        Outcome::Clean => format!("every row is right at block {}, digest {}", it.block, it.digest),
        Outcome::FaultsFound => {
            format!("rows that are wrong at block {}: {}", it.block, it.rows.len())
        }
        Outcome::CouldNotCheck if !it.rows.is_empty() => {
            "could not check: either those reasons were edited, or another release wrote them\n  audit with the mirror's release, or have `qk mirror rebuild` write them again".into()
        }
        Outcome::CouldNotCheck => format!(
            "could not check: the mirror has entries after block {}, where the history ends",
            it.history_block
        ),
    };
    output.result(&it, text)?;
    Ok(it.outcome)
}
