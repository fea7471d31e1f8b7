//! The pages that draft a stop, a veto or a revocation. They sign and send nothing.

use maud::{Markup, html};
use qkernel_charter::{AgentId, Target};
use serde::Deserialize;

use super::frame::{Page, framed};
use super::parts::{field, sentence, subject};
use super::remedy::Remedy;
use super::{overview, proposals};
use crate::failure::{Failure, Result};
use crate::model::{Host, Mandate, Part, Principal, Proposal, Stop};
use crate::params::Params;
use crate::visit::Visit;

#[derive(Deserialize)]
pub(super) struct Wish {
    target: Option<String>,
    proposal: Option<String>,
    agent: Option<String>,
    reason: Option<String>,
}

pub(super) async fn break_glass(Params(wish): Params<Wish>, visit: Visit) -> Result<Page> {
    let draft = match wish.target.as_deref() {
        Some(typed) => or_complaint(draft_stop(&visit, typed, wish.reason.as_deref()).await)?,
        None => {
            html! { p { a.button href="/break-glass?target=realm" { "Draft a stop of the whole realm" } } }
        }
    };
    let main = html! {
        h1 { "Break glass" }
        p.lead { "A stop has no timelock, and holds until the council lifts it. This page only drafts it." }
        form.filters {
            (field("What to stop", "target", wish.target.as_deref(), "tenant-a/clerk"))
            (reason_field(&wish))
            button { "Draft it" }
        }
        p.faint {
            "Name " code { "realm" } ", an agent, " code { "principal:ACCOUNT" } ", " code { "host:ACCOUNT" } ", "
            code { "run:NAME" } " or " code { "grant:PART" } "."
        }
        (draft)
    };
    Ok(framed(&visit, "Break glass", &main))
}

pub(super) async fn veto(Params(wish): Params<Wish>, visit: Visit) -> Result<Page> {
    let digits =
        wish.proposal.as_deref().ok_or_else(|| Failure::bad_request("name a proposal to veto"))?;
    let proposal = Proposal::named(&visit.db, digits).await?;
    let main = html! {
        h1 { "Veto" }
        ul.cards { (proposals::card(&proposal, visit.now())) }
        @if proposal.stage == "timelocked" {
            (reason_form("proposal", &proposal.id.to_string(), &wish))
            (or_complaint(Remedy::veto(&visit, &proposal, wish.reason.as_deref()).map(|it| it.whole()))?)
        } @else {
            p.warning { "Only a timelocked proposal can be vetoed, and this one is " (proposal.stage) "." }
        }
    };
    Ok(framed(&visit, "Veto", &main))
}

pub(super) async fn revoke(Params(wish): Params<Wish>, visit: Visit) -> Result<Page> {
    let agent: AgentId = wish.agent.as_deref().unwrap_or_default().trim().parse()?;
    let mandate = Mandate::of(&visit.db, &agent).await?;
    let main = html! {
        h1 { "Revoke the mandate of " (subject(&format!("agent:{agent}"))) }
        @if mandate.is_current() {
            (reason_form("agent", agent.as_str(), &wish))
            (or_complaint(Remedy::revoke(&visit, &mandate, wish.reason.as_deref()).await.map(|it| it.whole()))?)
        } @else {
            p.warning { "Mandate " (mandate.mandate) " is over already: " (mandate.standing.replace('_', " ")) "." }
        }
    };
    Ok(framed(&visit, "Revoke", &main))
}

async fn draft_stop(visit: &Visit, typed: &str, reason: Option<&str>) -> Result<Markup> {
    let typed = typed.trim().to_lowercase().replace('@', "");
    let is_bare_agent = typed.contains('/') && !typed.contains(':');
    let target: Target = if is_bare_agent { format!("agent:{typed}") } else { typed }.parse()?;
    if let Some(stop) = Stop::on(&visit.db, &[&target.to_string()]).await?.first() {
        return Ok(
            html! { p { "It is stopped already, so your signature is not needed." } ul.cards { (overview::stop(stop, visit.now())) } },
        );
    }
    Ok(html! {
        @if !exists(visit, &target).await? {
            p.warning { "The realm has no " (target) ", so this stops nothing today. Check the name." }
        }
        (Remedy::break_glass(visit, &target, reason).await?.whole())
    })
}

/// A stop on a misspelt name is accepted, and stops nothing.
async fn exists(visit: &Visit, target: &Target) -> Result<bool> {
    let (db, name) = (&visit.db, target.name());
    Ok(match target {
        Target::Principal(account) => {
            *account == visit.status.realm || Principal::of(db, name).await?.is_some()
        }
        Target::Agent(agent) => Mandate::find(db, agent).await?.is_some(),
        Target::Host(_) => Host::exists(db, name).await?,
        Target::Grant(_) => Part::all(db).await?.iter().any(|part| part.part == name),
        _ => true,
    })
}

/// A slip is shown under the form, which keeps what was typed.
fn or_complaint(draft: Result<Markup>) -> Result<Markup> {
    draft.or_else(|failure| match failure.status.is_client_error() {
        true => Ok(html! { p.warning role="alert" { (sentence(&failure.message)) "." } }),
        false => Err(failure),
    })
}

fn reason_form(name: &str, value: &str, wish: &Wish) -> Markup {
    html! { form.filters { input type="hidden" name=(name) value=(value); (reason_field(wish)) button { "Use this reason" } } }
}

fn reason_field(wish: &Wish) -> Markup {
    field("Reason, public for ever", "reason", wish.reason.as_deref(), "")
}
