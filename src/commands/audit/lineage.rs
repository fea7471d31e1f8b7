//! `qk audit lineage`.

use std::path::PathBuf;

use qkernel_audit::{Outcome, Root, lineage};
use qkernel_history::Until;

use super::evidence::{Asked, Extras};
use super::source::Source;
use crate::config::Config;
use crate::output::{Output, note};

/// Show all that one run or correlation id did, across agents and logs
#[derive(clap::Args)]
#[command(after_help = "It exits as `qk audit record` does on the same logs.

Example:
  qk audit lineage from-the-host --run month-end")]
pub(crate) struct Args {
    /// A log's folder, or a folder of logs
    #[arg(value_name = "DIR", required_unless_present = "unsealed")]
    dirs: Vec<PathBuf>,

    /// The run
    #[arg(long, value_name = "NAME", required_unless_present = "correlation")]
    run: Option<String>,

    /// The W3C trace id, in 32 hex digits, or a whole traceparent
    #[arg(long, value_name = "ID", conflicts_with = "run", value_parser = trace_id)]
    correlation: Option<[u8; 16]>,

    #[command(flatten)]
    extras: Extras,

    #[command(flatten)]
    asked: Asked,

    #[command(flatten)]
    source: Source,
}

pub(super) async fn run(args: Args, config: &Config, output: Output) -> anyhow::Result<Outcome> {
    let root = args.run.map(Root::Run).or(args.correlation.map(Root::Correlation));
    let root = root.ok_or_else(|| anyhow::anyhow!("pass --run NAME or --correlation ID"))?;
    let (mut evidence, replay) =
        args.extras.gather(&args.dirs, (&args.source, Until::Final), config).await?;
    args.asked.narrow(&mut evidence);
    let it = lineage(&replay, &evidence, &root)?;

    let line = |it: &qkernel_audit::Descendant| match it.depth.min(MAX_INDENT) {
        0 => it.call.to_string(),
        depth => format!("{}└─ {}", "   ".repeat(depth - 1), it.call),
    };
    let lines: Vec<String> = it.calls.iter().map(line).collect();
    output.result(
        &it,
        if lines.is_empty() { "no call in these logs matches".into() } else { lines.join("\n") },
    )?;
    if it.audit != Outcome::Clean {
        note("warning: these logs do not audit clean, or are not all; `qk audit record` says why");
    }
    Ok(it.audit)
}

fn trace_id(text: &str) -> Result<[u8; 16], &'static str> {
    let digits = text.trim().split('-').find(|piece| piece.len() == 32);
    let id = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok());
    id.map(u128::to_be_bytes).ok_or("a trace id is 32 hex digits")
}

const MAX_INDENT: usize = 32;
