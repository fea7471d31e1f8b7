//! `qk devnet`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use qkernel_devnet::{Devnet, Options, Production};
use qkernel_hive::ChainId;
use serde_json::json;

use crate::config::Overrides;
use crate::output::{Output, note};
use crate::shutdown;

/// Run a local Hive chain, as a fresh hived testnet is
#[derive(clap::Args)]
#[command(after_help = "Example:\n  qk devnet --listen 127.0.0.1:8090 --dir chain")]
pub(crate) struct Args {
    /// The address of its JSON-RPC
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8090")]
    listen: SocketAddr,

    /// Keep the chain in this folder, and carry on from it [default: keep it in memory]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// Also make a block at once for each transaction, which puts the chain's time ahead of the clock
    #[arg(long)]
    instant: bool,

    /// Give account recovery mainnet's periods, for a drill; a testnet's last seconds
    #[arg(long)]
    mainnet_recovery: bool,
}

pub(super) async fn run(
    args: Args,
    overrides: &Overrides,
    output: Output,
) -> anyhow::Result<ExitCode> {
    let stop = shutdown::on_signal()?;
    let mut options =
        Options::new(if args.instant { Production::Instant } else { Production::Timed });
    (options.listen, options.dir) = (args.listen, args.dir);
    options.mainnet_recovery_periods = args.mainnet_recovery;
    // A config file is not read here, lest it give a toy chain mainnet's id.
    options.chain_id = overrides.chain_id.unwrap_or(ChainId::TESTNET);
    let devnet = Devnet::start(options).await?;
    warn_if_exposed(args.listen);

    let (rpc, chain_id, key) = (devnet.url(), devnet.chain().id, devnet.initminer_key().to_wif());
    output.result(
        &json!({"rpc": rpc, "chain_id": chain_id, "account": Devnet::INITMINER, "key": *key}),
        format_args!(
            "rpc       {rpc}\nchain id  {chain_id}\naccount   {}, with the well-known key {}\nStop it with Ctrl-C.",
            Devnet::INITMINER,
            *key
        ),
    )?;
    stop.cancelled().await;
    devnet.shutdown().await;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn warn_if_exposed(address: SocketAddr) {
    if !address.ip().is_loopback() {
        note(
            "warning: anyone who can reach this address can spend its funds, skip its time and fork it",
        );
    }
}
