//! `qk audit`.

mod blocks;
mod bundle;
mod compare;
mod enclaves;
mod evidence;
mod lineage;
mod mirror;
mod record;
mod replay;
mod report;
mod search;
mod source;
mod unsealed;
mod why;

use std::process::ExitCode;
use std::str::FromStr;

use qkernel_audit::{BlockStatus, Error, Outcome};

use crate::config::Config;
use crate::output::{self, Output};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Replay(replay::Args),
    Compare(compare::Args),
    Blocks(blocks::Args),
    Why(why::WhyArgs),
    Who(why::WhoArgs),
    Record(record::Args),
    Enclaves(enclaves::Args),
    Search(search::Args),
    Lineage(lineage::Args),
    Unsealed(unsealed::Args),
    Mirror(mirror::Args),
    Bundle(bundle::WriteArgs),
    Verify(bundle::VerifyArgs),
}

pub(super) async fn run(
    command: Command,
    config: &Config,
    output: Output,
) -> anyhow::Result<ExitCode> {
    output::start_logging(tracing::Level::WARN);
    let judges_blocks = matches!(command, Command::Replay(_));
    let outcome = match command {
        Command::Replay(args) => replay::run(args, config, output).await,
        Command::Compare(args) => compare::run(args, config, output).await,
        Command::Blocks(args) => blocks::run(args, config, output).await,
        Command::Why(args) => why::why(args, config, output).await,
        Command::Who(args) => why::who(args, config, output).await,
        Command::Record(args) => record::run(args, config, output).await,
        Command::Enclaves(args) => enclaves::run(args, config, output).await,
        Command::Search(args) => search::run(args, config, output).await,
        Command::Lineage(args) => lineage::run(args, config, output).await,
        Command::Unsealed(args) => unsealed::run(args, config, output).await,
        Command::Mirror(args) => mirror::run(args, config, output).await,
        Command::Bundle(args) => bundle::write(args, config, output).await,
        Command::Verify(args) => bundle::verify(args, config, output),
    };
    let outcome = outcome.or_else(|error| stopped_by_a_block(error, judges_blocks))?;
    Ok(ExitCode::from(match outcome {
        Outcome::Clean => 0,
        Outcome::FaultsFound => 1,
        Outcome::CouldNotCheck => 3,
    }))
}

/// A node's forgery is no fault of a host, so to most commands it only means that they could not check.
fn stopped_by_a_block(error: anyhow::Error, judges_blocks: bool) -> anyhow::Result<Outcome> {
    let Some(Error::Block(block)) = error.downcast_ref() else { return Err(error) };
    let is_forged = block.checked.status == BlockStatus::Forged;
    let advice = if is_forged {
        "use another node; `qk audit compare` shows where nodes differ"
    } else {
        "hold it against other nodes with `qk audit compare`, then pass --allow-unverifiable"
    };
    output::report(&anyhow::anyhow!("{block}\n  {advice}"));
    Ok(if is_forged && judges_blocks { Outcome::FaultsFound } else { Outcome::CouldNotCheck })
}

/// An account, or a name that starts with one, as people write it: `@Tenant-A/clerk` is `tenant-a/clerk`.
pub(super) fn typed<T: FromStr>(text: &str) -> Result<T, T::Err> {
    qkernel_council_cli::plain_account(text).parse()
}
