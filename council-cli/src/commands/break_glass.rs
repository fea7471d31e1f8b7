//! `qk break-glass`.

use anyhow::{Context, Result, bail};
use qkernel_charter::{Account, Act, Proposal, Realm, Stage, Target};
use serde_json::{Value, json};

use super::Unsent;
use crate::drafting::{Draft, plain_target};
use crate::output::Page;
use crate::session::Session;
use crate::signing::Signing;
use crate::view::View;
use crate::when::moment;
use qkernel_wording::{all_of, joined};

/// Stop an agent, a host or the whole realm, with no timelock
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Each of two seats runs the same command. The second is offered the first's proposal, \
    so they need not agree on the words.\n\nExamples:\n  qk break-glass tenant-a/clerk --reason \"it is leaking data\"\n  \
    qk break-glass realm\n  qk break-glass    # join the one that is open"
)]
pub(super) struct Args {
    /// realm, an agent, principal:ACCOUNT, host:ACCOUNT, run:NAME or grant:PART
    target: Option<String>,

    /// Why; it is public for ever [default: emergency]
    #[arg(long, short)]
    reason: Option<String>,

    #[command(flatten)]
    signing: Signing,
}

pub(super) async fn run(args: Args, session: &mut Session<'_>) -> Result<Value> {
    let mut view = session.view().await?;
    let target = match &args.target {
        Some(text) => target(text, &view.realm)?,
        None => sole_open_target(&view)?,
    };
    if let Some(stop) = view.realm.stop(&target) {
        let mut page = Page::default();
        let since = moment(stop.since.time, view.now());
        page.plain(format_args!(
            "{target} is stopped already, since {since}. Your signature is not needed."
        ));
        return session.answer(json!({"status": "stopped_already", "target": target, "proposal": {"id": stop.proposal}}), &page);
    }

    let mut signing = args.signing;
    if signing.acting_as.is_empty() {
        signing.acting_as.push(session.identify(&view.seats(), "seat").await?);
    }
    let signers: Vec<&Account> = signing.acting_as.iter().chain(&signing.with).collect();
    let (same, others): (Vec<_>, Vec<_>) = open_stops(&view).partition(|(it, _)| **it == target);
    for (other, proposal) in others {
        session.output.note(format_args!(
            "{} asked to stop {other}, which is another target; to join that too, run: qk break-glass {other}",
            all_of(&proposal.proposers)
        ));
    }
    // One that these seats have approved comes last: the fold will then say that it needs another seat.
    let charter = view.charter()?;
    let rank = |it: &&Proposal| {
        (signers.iter().any(|seat| !it.is_approved_by(seat.as_str())), it.weight(charter))
    };
    let mut draft = Draft::default();
    if let Some(open) = same.into_iter().map(|(_, it)| it).max_by_key(rank) {
        session.output.note(format_args!(
            "{} already asked for this stop, so you approve that proposal, with its reason",
            all_of(&open.proposers)
        ));
        draft.set("type", "approve");
        draft.set("proposal", open.id().to_string());
    } else {
        draft.set("type", "break_glass");
        draft.set("target", target.to_string());
        draft.set("reason", args.reason.as_deref().unwrap_or("emergency"));
    }
    Unsent { draft, signing }.send_in(&mut view, session).await
}

/// A target with or without its kind, where the realm leaves no doubt.
pub(super) fn target(text: &str, realm: &Realm) -> Result<Target> {
    let name = plain_target(text);
    if name.contains(':') || name == "realm" {
        return Ok(name.parse()?);
    }
    let known = [
        ("agent", name.contains('/')),
        ("principal", realm.principal(&name).is_some()),
        ("host", realm.host(&name).is_some()),
        ("grant", realm.part(&name).is_some()),
    ];
    let meant: Vec<String> =
        known.iter().filter(|(_, is)| *is).map(|(kind, _)| format!("{kind}:{name}")).collect();
    match meant.as_slice() {
        [only] => Ok(only.parse()?),
        [] => Ok(name.parse()?),
        several => bail!("{name} could mean {}; say which", joined(several, "or")),
    }
}

fn sole_open_target(view: &View) -> Result<Target> {
    let mut targets: Vec<&Target> = open_stops(view).map(|(target, _)| target).collect();
    targets.sort();
    targets.dedup();
    if targets.len() > 1 {
        bail!("several stops wait for a signature; name {}", joined(targets, "or"));
    }
    targets.pop().cloned().context(
        "no break-glass is open, so name what to stop; for everything: qk break-glass realm",
    )
}

fn open_stops(view: &View) -> impl Iterator<Item = (&Target, &Proposal)> {
    let unfinished = view.realm.unfinished_proposals(view.next_block_time()).into_iter();
    unfinished.filter_map(|proposal| match (&*proposal.act, &proposal.stage) {
        (Act::BreakGlass(target), Stage::Open) if view.realm.stop(target).is_none() => {
            Some((target, proposal))
        }
        _ => None,
    })
}
