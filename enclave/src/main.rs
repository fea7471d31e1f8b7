//! `qk-enclave`: runs agents behind a serial line, under keys that a TPM releases to this software alone.

#[cfg(test)]
mod in_memory;
mod kernel;
mod linux;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use linux::{Config, commands};
use qkernel_charter::Hash;

/// Runs agents behind a serial line, under keys that a TPM releases to this software alone.
#[derive(Parser)]
#[command(name = "qk-enclave", version = VERSION, max_term_width = 100)]
#[command(after_help = "docs/enclave-setup.md goes through a first start and an upgrade.")]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// The enclave's settings
    #[arg(long, global = true, value_name = "FILE", default_value = "enclave.toml")]
    config: PathBuf,

    /// Print results as JSON, as is always done
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Measure, unseal, give up the network and other files, and answer the line until stopped
    Run,
    /// Make and seal the keys, and print the enrolment for `qk enclave challenge`
    Enrol,
    /// Have the TPM open a seat's challenge, and print the answer for `qk enclave verify`
    Answer {
        /// What `qk enclave challenge` wrote
        challenge: PathBuf,
    },
    /// Stage this program and these settings as the next launch, and print it for `qk enclave verify`
    Upgrade {
        /// The value that a boot PCR will have, if not that of the last start
        #[arg(long, value_name = "N=HEX", value_parser = pcr_value)]
        pcr: Vec<(u8, Hash)>,
    },
}

const VERSION: &str = if cfg!(feature = "model") {
    concat!(env!("CARGO_PKG_VERSION"), ", with the model feature")
} else {
    env!("CARGO_PKG_VERSION")
};

fn main() -> ExitCode {
    let cli = Cli::parse();
    let result = Config::read(&cli.config).and_then(|config| match cli.command {
        Command::Run => commands::run(&config),
        Command::Enrol => commands::enrol(&config),
        Command::Answer { challenge } => commands::answer(&config, &challenge),
        Command::Upgrade { pcr } => commands::upgrade(&config, pcr),
    });
    let Err(error) = result else { return ExitCode::SUCCESS };
    let _ = writeln!(std::io::stderr(), "error: {error:#}");
    ExitCode::from(2)
}

fn pcr_value(text: &str) -> anyhow::Result<(u8, Hash)> {
    let (pcr, value) = anyhow::Context::context(text.split_once('='), "write it as N=HEX")?;
    Ok((pcr.parse()?, value.to_lowercase().trim_start_matches("0x").parse()?))
}
