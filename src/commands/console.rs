//! `qk console`, and the console that a mirror serves.

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Context;
use qkernel_console::Console;
use qkernel_haf_app::Mirror;
use qkernel_sql::Database;
use serde_json::json;
use tokio::net::TcpListener;
use tracing::Level;

use crate::config::Config;
use crate::output::Output;
use crate::shutdown;

/// Serve the web console and its JSON API from a mirror's database, or from a replica of it
#[derive(clap::Args)]
#[command(
    after_help = "It writes nothing and needs no key or node. `qk mirror run --listen ADDR` serves the same.

Example:
  qk console --database postgres://reader@replica/qk"
)]
pub(crate) struct Args {
    /// Where to listen
    #[arg(long, value_name = "ADDR", env = "QK_CONSOLE_LISTEN", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
}

pub(super) async fn run(args: Args, config: &Config, output: Output) -> anyhow::Result<ExitCode> {
    let stop = shutdown::on_signal()?;
    output.start_logging(Level::INFO);
    let database = config.database()?;
    // A wrong URL or password should end it here, and not on each page.
    database.connect().await?;
    let listener = listen(args.listen, output).await?;
    stop.run_until_cancelled(Console::serve(database, listener)).await.transpose()?;
    Ok(ExitCode::SUCCESS)
}

/// Binds `address`, and prints the URL.
pub(super) async fn listen(address: SocketAddr, output: Output) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
    let url = format!("http://{}", listener.local_addr()?);
    output.result(&json!({"url": url}), format_args!("the console is at {url}"))?;
    Ok(listener)
}

/// The console of a mirror in this process, with that mirror's health and metrics.
pub(crate) fn beside(
    mirror: &Mirror,
    database: Database,
    listener: TcpListener,
) -> impl Future<Output = std::io::Result<()>> + use<> {
    let monitor = mirror.monitor();
    Console::serve_beside(database, monitor.folded(), monitor.routes(), listener)
}
