//! `qk audit blocks`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish};
use qkernel_audit::{
    BlockStatus, CheckedBlock, Outcome, VerifiedFeed, check_block_file, check_node_blocks,
};
use serde_json::json;

use crate::config::Config;
use crate::output::{Output, note};

/// Check each block's id, link, witness signature and transaction root
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if a block is forged, else 3 if one is unverifiable, else 0.

Examples:
  qk audit blocks saved-range.json
  qk audit blocks --node https://hive.example --from-block 90000000 --to-block 90001000")]
pub(crate) struct Args {
    /// A saved get_block_range result, which may have gaps [default: ask the configured nodes]
    #[arg(conflicts_with_all = ["from_block", "to_block"])]
    file: Option<PathBuf>,

    #[command(flatten)]
    range: Range,
}

#[derive(clap::Args)]
pub(super) struct Range {
    /// The first block [default: the one that holds the realm's genesis]
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u32).range(1..))]
    from_block: Option<u32>,

    /// The last block [default: the last final one]
    #[arg(long, value_name = "NUMBER")]
    pub(super) to_block: Option<u32>,
}

impl Range {
    pub(super) async fn first(&self, config: &Config) -> anyhow::Result<u32> {
        if let Some(block) = self.from_block.or(config.genesis_block) {
            return Ok(block.max(1));
        }
        let mut feed = VerifiedFeed::new(config.client()?, None);
        let realm =
            config.empty_realm().map_err(|_| config.missing("realm", "--from-block NUMBER"))?;
        Ok(feed.first_block(&realm).await?)
    }
}

pub(super) async fn run(args: Args, config: &Config, output: Output) -> anyhow::Result<Outcome> {
    let mut counts = BTreeMap::<BlockStatus, u64>::new();
    let mut print = |checked: CheckedBlock| {
        *counts.entry(checked.status).or_default() += 1;
        let CheckedBlock { block, status, message, .. } = checked;
        let flaw = message.map(|cause| format!("block {block} is {status}: {cause}"));
        if output.json || flaw.is_some() {
            output.result(
                &json!({"block": block, "status": status}),
                flaw.as_deref().unwrap_or_default(),
            )?;
        }
        if let Some(flaw) = flaw.filter(|_| output.json) {
            note(flaw);
        }
        anyhow::Ok(())
    };
    if let Some(path) = &args.file {
        check_block_file(path)?.into_iter().try_for_each(print)?;
    } else {
        let (client, first) = (config.client()?, args.range.first(config).await?);
        let last = match args.range.to_block {
            Some(block) => block,
            None => client.properties().await?.last_irreversible_block_num,
        };
        anyhow::ensure!(
            first <= last,
            "there is nothing to check: the range starts at block {first} and ends at {last}"
        );
        let bar =
            ProgressBar::new(u64::from(last - first) + 1).with_finish(ProgressFinish::AndClear);
        let take = |checked: CheckedBlock| {
            bar.inc(1);
            if output.json || checked.message.is_some() {
                bar.suspend(|| print(checked))
            } else {
                print(checked)
            }
        };
        check_node_blocks(&client, first..=last, take).await?;
    }

    if !output.json {
        let parts: Vec<String> =
            counts.iter().map(|(status, count)| format!("{count} {status}")).collect();
        output.result(&(), format_args!("blocks: {}", parts.join(", ")))?;
    }
    Ok(match counts.keys().next_back() {
        Some(BlockStatus::Forged) => Outcome::FaultsFound,
        Some(BlockStatus::Unverifiable) | None => Outcome::CouldNotCheck,
        Some(BlockStatus::Verified) => Outcome::Clean,
    })
}
