//! The JSON API, and its OpenAPI description.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use utoipa::OpenApi;

use crate::Console;
use crate::failure::{Failure, Result};
use crate::model::{
    Agent, AgentFilter, Answer, Council, Enclave, Entry, EntryFilter, Host, HostFilter, Mandate,
    Part, Principal, Proposal, ProposalDetail, ProposalFilter, Question, Review, ReviewFilter,
    Rule, Status, Stop,
};
use crate::params::Params;
use crate::select::{Paged, Paging};
use crate::visit::Visit;

pub(crate) fn routes() -> Router<Console> {
    Router::new()
        .route("/v1/openapi.json", get(async || Json(Description::openapi())))
        .route("/v1/status", get(status))
        .route("/v1/stops", get(stops))
        .route("/v1/proposals", get(proposals))
        .route("/v1/proposals/{id}", get(proposal))
        .route("/v1/reviews", get(reviews))
        .route("/v1/agents", get(agents))
        .route("/v1/agents/{principal}/{name}", get(agent))
        .route("/v1/check", get(check))
        .route("/v1/entries", get(entries))
        .route("/v1/council", get(council))
        .route("/v1/grant", get(grant))
        .route("/v1/principals", get(principals))
        .route("/v1/hosts", get(hosts))
        .route("/v1/enclaves", get(enclaves))
        .route("/v1/rules", get(rules))
        .fallback(async || Failure::not_found("no such route; /api/v1/openapi.json lists them"))
}

/// For a console on its own. Beside a mirror, that answers.
pub(crate) async fn health(visit: Result<Visit>) -> impl IntoResponse {
    let status = visit.map(|visit| visit.status);
    let healthy = status.as_ref().is_ok_and(|status| !status.is_stale);
    let code = if healthy { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    let error = status.as_ref().err().map(|failure| failure.message.clone());
    (code, Json(json!({"healthy": healthy, "error": error, "status": status.ok()})))
}

#[derive(OpenApi)]
#[openapi(
    info(title = "qkernel console", description = "One realm, as a mirror has it. Texts from the chain are untrusted."),
    servers((url = "/api/v1")),
    paths(status, stops, proposals, proposal, reviews, agents, agent, check, entries, council, grant, principals, hosts, enclaves, rules)
)]
struct Description;

/// How far the mirror has got, and its digest.
#[utoipa::path(get, path = "/status",
    responses((status = OK, body = Status), (status = "default", body = Failure)))]
async fn status(visit: Visit) -> Result<Json<Status>> {
    Ok(Json(visit.status))
}

/// The stops in force, by target.
#[utoipa::path(get, path = "/stops", params(Paging),
    responses((status = OK, body = Paged<Stop>), (status = "default", body = Failure)))]
async fn stops(Params(paging): Params<Paging>, visit: Visit) -> Result<Json<Paged<Stop>>> {
    Stop::list(&visit.db, &paging).await.map(Json)
}

/// Proposals, newest first.
#[utoipa::path(get, path = "/proposals", params(ProposalFilter, Paging),
    responses((status = OK, body = Paged<Proposal>), (status = "default", body = Failure)))]
async fn proposals(
    Params(filter): Params<ProposalFilter>,
    Params(paging): Params<Paging>,
    visit: Visit,
) -> Result<Json<Paged<Proposal>>> {
    Proposal::list(&visit.db, &filter, &paging).await.map(Json)
}

/// One proposal, with its diff and impact.
#[utoipa::path(get, path = "/proposals/{id}", params(("id" = String, Path, description = "Its id, or the first digits")),
    responses((status = OK, body = ProposalDetail), (status = "default", body = Failure)))]
async fn proposal(Path(id): Path<String>, visit: Visit) -> Result<Json<ProposalDetail>> {
    ProposalDetail::named(&visit, &id).await.map(Json)
}

/// Reviews, newest first.
#[utoipa::path(get, path = "/reviews", params(ReviewFilter, Paging),
    responses((status = OK, body = Paged<Review>), (status = "default", body = Failure)))]
async fn reviews(
    Params(filter): Params<ReviewFilter>,
    Params(paging): Params<Paging>,
    visit: Visit,
) -> Result<Json<Paged<Review>>> {
    Review::list(&visit.db, &filter, &paging).await.map(Json)
}

/// Each agent's latest mandate, by agent.
#[utoipa::path(get, path = "/agents", params(AgentFilter, Paging),
    responses((status = OK, body = Paged<Mandate>), (status = "default", body = Failure)))]
async fn agents(
    Params(filter): Params<AgentFilter>,
    Params(paging): Params<Paging>,
    visit: Visit,
) -> Result<Json<Paged<Mandate>>> {
    Mandate::list(&visit.db, &filter, &paging).await.map(Json)
}

/// One agent, with all that bounds it.
#[utoipa::path(get, path = "/agents/{principal}/{name}", params(("principal" = String, Path), ("name" = String, Path)),
    responses((status = OK, body = Agent), (status = "default", body = Failure)))]
async fn agent(
    Path((principal, name)): Path<(String, String)>,
    visit: Visit,
) -> Result<Json<Agent>> {
    Agent::read(&visit.db, &format!("{principal}/{name}").parse()?).await.map(Json)
}

/// May this agent do this, and why? A malformed agent or request is denied.
#[utoipa::path(get, path = "/check", params(Question),
    responses((status = OK, body = Answer), (status = "default", body = Failure)))]
async fn check(Params(question): Params<Question>, visit: Visit) -> Result<Json<Answer>> {
    Answer::to(&question, &visit).await.map(Json)
}

/// Final entries, newest first. Rejected ones are among them.
#[utoipa::path(get, path = "/entries", params(EntryFilter, Paging),
    responses((status = OK, body = Paged<Entry>), (status = "default", body = Failure)))]
async fn entries(
    Params(filter): Params<EntryFilter>,
    Params(paging): Params<Paging>,
    visit: Visit,
) -> Result<Json<Paged<Entry>>> {
    Entry::list(&visit.db, &filter, &paging).await.map(Json)
}

/// The seats, thresholds and windows.
#[utoipa::path(get, path = "/council",
    responses((status = OK, body = Council), (status = "default", body = Failure)))]
async fn council(visit: Visit) -> Result<Json<Council>> {
    Council::read(&visit.db).await.map(Json)
}

/// The parts of the platform grant, of which there are at most 64.
#[utoipa::path(get, path = "/grant",
    responses((status = OK, body = Paged<Part>), (status = "default", body = Failure)))]
async fn grant(visit: Visit) -> Result<Json<Paged<Part>>> {
    Ok(Json(Paged { items: Part::all(&visit.db).await?, next: None }))
}

/// Principals, by account.
#[utoipa::path(get, path = "/principals", params(Paging),
    responses((status = OK, body = Paged<Principal>), (status = "default", body = Failure)))]
async fn principals(
    Params(paging): Params<Paging>,
    visit: Visit,
) -> Result<Json<Paged<Principal>>> {
    Principal::list(&visit.db, &paging).await.map(Json)
}

/// Hosts, by account.
#[utoipa::path(get, path = "/hosts", params(HostFilter, Paging),
    responses((status = OK, body = Paged<Host>), (status = "default", body = Failure)))]
async fn hosts(
    Params(filter): Params<HostFilter>,
    Params(paging): Params<Paging>,
    visit: Visit,
) -> Result<Json<Paged<Host>>> {
    Host::list(&visit.db, &filter, &paging).await.map(Json)
}

/// Enclaves, by name.
#[utoipa::path(get, path = "/enclaves", params(Paging),
    responses((status = OK, body = Paged<Enclave>), (status = "default", body = Failure)))]
async fn enclaves(Params(paging): Params<Paging>, visit: Visit) -> Result<Json<Paged<Enclave>>> {
    Enclave::list(&visit.db, &paging).await.map(Json)
}

/// Rules, by name.
#[utoipa::path(get, path = "/rules", params(Paging),
    responses((status = OK, body = Paged<Rule>), (status = "default", body = Failure)))]
async fn rules(Params(paging): Params<Paging>, visit: Visit) -> Result<Json<Paged<Rule>>> {
    Rule::list(&visit.db, &paging).await.map(Json)
}
