//! The `qk` command: argument parsing, config and wiring.

mod commands;
mod config;
mod listing;
mod output;
mod shutdown;
mod stack;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::Command;
use crate::config::{Overrides, respell_flags};
use crate::output::Output;

/// Authority over AI agents that no agent, officer or vendor can rewrite alone.
#[derive(Parser)]
#[command(name = "qk", version, max_term_width = 100)]
#[command(after_help = "See it work with `qk demo`, then try commands on `qk dev up --dir try`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print results as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,

    #[command(flatten)]
    overrides: Overrides,
}

#[tokio::main]
async fn main() -> ExitCode {
    let matches = respell_flags(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match cli.command.run(&cli.overrides, Output::new(cli.json)).await {
        Ok(code) => code,
        Err(error) => output::report(&error),
    }
}
