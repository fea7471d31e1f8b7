//! `qk council verify`.

use anyhow::Result;
use qkernel_hive::ChainId;
use serde_json::{Value, json};

use crate::error::Error;
use crate::output::{Page, Tone};
use crate::session::Session;
use crate::verify::{Seats, low_credits, root_drift};

/// Read the seats' real Hive authorities, and report what weakens the quorum
#[derive(Debug, clap::Args)]
#[command(after_help = "It exits with 1 if it finds anything.\n\nExample:\n  qk council verify")]
pub(super) struct Args {
    /// The resource credits that a seat should have [default: 5000000000 on mainnet, else 20]
    #[arg(long, value_name = "AMOUNT")]
    min_credits: Option<u64>,
}

pub(super) async fn run(args: Args, session: &mut Session<'_>) -> Result<Value> {
    let (view, client) = (session.view().await?, session.client()?);
    let (root, seats) = (view.realm.name(), view.seats());
    let usual = if client.chain().id == ChainId::MAINNET { 5_000_000_000 } else { 20 };
    let mut found = Seats::read(&client, &seats).await?.weaknesses(root);
    found.extend(low_credits(&client, &seats, args.min_credits.unwrap_or(usual)).await?);
    found.extend(root_drift(&client, root, view.charter()?).await?);

    let mut page = Page::default();
    for weakness in &found {
        page.line(Tone::Warning, &weakness.message).plain(format_args!("  {}", weakness.fix));
    }
    if found.is_empty() {
        page.plain(format_args!(
            "The {} seats share no key, delegate or recovery account, and each can pay for a veto. The root account matches the charter.",
            seats.len()
        ));
    }
    let json = session.answer(json!({"seats": seats, "weaknesses": found}), &page)?;
    match found.len() {
        0 => Ok(json),
        count => Err(Error::refused("weak_quorum", format!("weaknesses found: {count}")).into()),
    }
}
