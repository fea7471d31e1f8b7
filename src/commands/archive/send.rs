//! `qk archive send`.

use std::convert::Infallible;
use std::process::ExitCode;
use std::time::Duration;

use qkernel_archive::{Destination, Sender, Sent, View};
use qkernel_charter::Account;
use qkernel_gateway::HostKey;

use crate::config::Config;
use crate::output::{Output, start_logging};
use crate::shutdown;

/// Deliver this host's anchored records to an archive, still sealed, with shares of their keys
#[derive(clap::Args)]
#[command(
    after_help = "It runs beside the gateway, as the same user. Exits with 1 if a log was not delivered whole.

Examples:
  qk archive send --to https://archive.example --follow
  qk archive send --to for-visitor-c --only visitor-c --no-shares"
)]
pub(crate) struct Args {
    /// The archive's URL, or a folder
    #[arg(long, value_name = "URL|DIR")]
    to: String,

    /// Only this principal's logs; repeat it for more
    #[arg(long, value_name = "PRINCIPAL")]
    only: Vec<Account>,

    /// Leave out the seats' shares, so that nobody can open this copy without the host
    #[arg(long)]
    no_shares: bool,

    /// Go on, and deliver after each anchor
    #[arg(long)]
    follow: bool,
}

pub(super) async fn run(args: Args, config: &Config, output: Output) -> anyhow::Result<ExitCode> {
    let seat_keys = &config.archive.seat_keys;
    if seat_keys.is_empty() && !args.no_shares {
        return Err(config.missing("archive.seat_keys", "--no-shares"));
    }
    let (host, key) = (config.host_account()?.clone(), HostKey::load(config.host_dir()?)?);
    let sign = move |statement: &str| key.sign(statement);
    let mut sender = Sender::new(host, config.host_logs()?, sign, Destination::new(&args.to)?);
    sender.seat_keys = (!args.no_shares).then(|| seat_keys.clone());
    let view = config.archive_view().await?;
    for principal in &args.only {
        let realm = view.realm();
        let is_known = realm.principal(principal.as_str()).is_some()
            || realm.mandates().any(|it| it.terms.principal == *principal);
        anyhow::ensure!(
            is_known,
            "{principal} is no principal of this realm\n  `qk status` lists them"
        );
    }
    sender.only = args.only;
    if args.follow {
        start_logging(tracing::Level::INFO);
        shutdown::on_signal()?
            .run_until_cancelled(follow(sender, view, output))
            .await
            .transpose()?;
        return Ok(ExitCode::SUCCESS);
    }
    let sent = sender.send(&view).await?;
    print(&sent, output)?;
    Ok(u8::from(!sent.failures.is_empty()).into())
}

async fn follow(mut sender: Sender, mut view: View, output: Output) -> anyhow::Result<Infallible> {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let round = async {
            view.sync().await?;
            sender.send(&view).await
        };
        let round = round.await.inspect_err(|error| tracing::warn!("{error}"));
        round
            .iter()
            .filter(|sent| **sent != Sent::default())
            .try_for_each(|it| print(it, output))?;
        let is_whole = round.is_ok_and(|sent| sent.failures.is_empty());
        pause = if is_whole { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
        tokio::time::sleep(pause).await;
    }
}

fn print(sent: &Sent, output: Output) -> std::io::Result<()> {
    let mut text = format!("delivered {} records, and shares of {} keys", sent.records, sent.keys);
    text.extend(
        sent.failures.iter().map(|(log, cause)| format!("\nnot delivered: {log}: {cause}")),
    );
    output.result(sent, text)
}

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
