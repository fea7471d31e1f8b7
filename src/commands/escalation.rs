//! `qk escalation`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use qkernel_charter::{Account, Visible};
use qkernel_gateway::{Answer, Escalation, HeldCall, Standing};
use qkernel_hive::Role;

use crate::config::{Config, Connection};
use crate::output::{Output, note};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the calls that wait
    List {
        /// Show those that are answered or expired too
        #[arg(long)]
        all: bool,

        #[command(flatten)]
        connection: Connection,
    },
    /// Let one call go ahead, once
    #[command(after_help = "Example:\n  qk escalation approve 3fa9c2e1 --as tenant-a")]
    Approve(AnswerArgs),
    /// Refuse one call
    Reject(AnswerArgs),
}

#[derive(clap::Args)]
pub(crate) struct AnswerArgs {
    /// The escalation's id, or the start of it
    id: String,

    /// The approver, whose active key signs [default: keys.account, else the one whose turn it is]
    #[arg(long = "as", value_name = "ACCOUNT")]
    approver: Option<Account>,

    /// Sign without asking
    #[arg(long, short)]
    yes: bool,

    #[command(flatten)]
    connection: Connection,
}

pub(super) async fn run(command: Command, config: &Config, output: Output) -> Result<ExitCode> {
    match command {
        Command::List { all, connection } => {
            let mut listed = connection.client(config, None)?.escalations().await?;
            listed.retain(|it| all || it.standing == Standing::Pending);
            let text: Vec<_> = listed.iter().map(|it| describe(it, 200)).collect();
            let text = if text.is_empty() { "no call waits".into() } else { text.join("\n\n") };
            output.result(&listed, text)?;
        }
        Command::Approve(args) => answer(args, true, config, output).await?,
        Command::Reject(args) => answer(args, false, config, output).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn answer(args: AnswerArgs, approve: bool, config: &Config, output: Output) -> Result<()> {
    let (client, start) = (args.connection.client(config, None)?, args.id.trim().to_lowercase());
    let mut found = client.escalations().await?;
    found.retain(|it| it.call.id().to_string().starts_with(&start));
    let escalation = match found.as_slice() {
        [one] if !start.is_empty() => one,
        [] => bail!("no escalation starts with {}; see `qk escalation list`", Visible(&start)),
        _ => bail!("{:?} could be several escalations; give more of the id", start),
    };
    ensure!(
        config.genesis.is_none_or(|genesis| genesis == escalation.call.genesis),
        "that call is in another realm than the one that your config pins; nothing was signed"
    );
    let (source, turn) = (config.key_source(), escalation.approvers.get(escalation.turn).cloned());
    let approver =
        args.approver.or(source.account.clone()).or(turn).context("pass --as ACCOUNT")?;
    note(describe(escalation, usize::MAX));
    if !args.yes {
        confirm(&format!("{} it as {approver}?", if approve { "Approve" } else { "Reject" }))?;
    }
    let keys = source.keys_for(approver.as_str(), Role::Active)?;
    let answer =
        keys.iter().fold(Answer::new(&escalation.call, approver, approve), Answer::signed_by);
    let answered = client.answer(&answer).await?;
    let next = if approve { "; the agent can make the same call once" } else { "" };
    Ok(output
        .result(&answered, format_args!("{:.12} is {}{next}", answered.id, answered.standing))?)
}

/// The id and the call are shown from the fields that are signed.
fn describe(escalation: &Escalation, most_bytes: usize) -> String {
    let Escalation { call, standing, until, explanation, approvers, .. } = escalation;
    let HeldCall { agent, request, cost, unit, .. } = call;
    let mut text = format!("{:.12}  {} asks for {}", call.id(), Visible(agent), Visible(request));
    text += &format!("\n  cost       {cost} {unit}");
    if let Some(run) = &call.run {
        text += &format!("\n  run        {}", Visible(run));
    }
    if let Some(bytes) = call.detail.as_ref().map(|detail| detail.as_bytes()) {
        let (shown, rest) = bytes.split_at(bytes.len().min(most_bytes));
        text += &format!("\n  arguments  {}", Visible(&String::from_utf8_lossy(shown)));
        if !rest.is_empty() {
            text += &format!(" and {} more bytes", rest.len());
        }
    }
    let approvers: Vec<_> = approvers.iter().map(Account::as_str).collect();
    text + &format!(
        "\n  because    {}\n  approvers  {}\n  {standing} until {until}",
        Visible(explanation),
        approvers.join(", ")
    )
}

fn confirm(question: &str) -> Result<()> {
    ensure!(io::stdin().is_terminal(), "there is no terminal to ask; pass --yes to sign this");
    note(format_args!("{question} [y/N]"));
    let reply = io::stdin().lines().next().transpose()?.unwrap_or_default().to_lowercase();
    ensure!(matches!(reply.trim(), "y" | "yes"), "nothing was signed");
    Ok(())
}
