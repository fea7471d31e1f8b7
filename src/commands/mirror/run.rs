//! `qk mirror run`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::ExitCode;

use qkernel_haf_app::Mirror;
use tracing::Level;

use crate::commands::console;
use crate::config::Config;
use crate::output::Output;
use crate::shutdown;

/// Follow the chain into Postgres until stopped; a second one waits as a standby
#[derive(clap::Args)]
#[command(after_help = "With --json the log is JSON too, one event a line.

Example:
  qk mirror run --realm acme --node https://api.hive.blog --database postgres://qk@localhost/qk")]
pub(crate) struct Args {
    /// Serve the web console, /health and /metrics at this address
    #[arg(long, value_name = "ADDR", env = "QK_MIRROR_LISTEN")]
    listen: Option<SocketAddr>,
}

pub(super) async fn run(
    args: Args,
    mut mirror: Mirror,
    config: &Config,
    output: Output,
) -> anyhow::Result<ExitCode> {
    let stop = shutdown::on_signal()?;
    output.start_logging(Level::INFO);
    if !output.json && std::io::stderr().is_terminal() {
        mirror = mirror.reporting_to(config.bar_while_behind());
    }
    if let Some(address) = args.listen.or(config.mirror.listen) {
        let listener = console::listen(address, output).await?;
        tokio::spawn(console::beside(&mirror, config.database()?, listener));
    }
    mirror.run(stop).await?;
    tracing::info!("the mirror has stopped");
    Ok(ExitCode::SUCCESS)
}
