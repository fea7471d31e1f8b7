//! The routes that an agent's calls go through.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use futures_util::future::select_all;
use qkernel_charter::{Filters, Name};
use qkernel_gateway::{Completion, Mode, Outcome};
use serde_json::{Value, json};

use super::Role;
use super::admission::Admission;
use super::callers::Proved;
use super::failure::Failure;
use super::listener::blocking;
use crate::api::{Watch, Watched};
use crate::{Ask, Finish, Grant, Problem, Ruling, traceparent};

/// Decide a call
///
/// It records and reserves nothing, so it is no leave to act.
#[utoipa::path(post, path = "/v1/decide", request_body = Ask, responses(
    (status = 200, description = "The decision, which may be a denial", body = Ruling),
    (status = "4XX", description = "No decision", body = Problem),
))]
pub(super) async fn decide(request: Proved) -> Result<Json<Ruling>, Failure> {
    let ruling = Admission::new(&request.shared, &request.caller, &request.json()?)?.decide();
    request.shared.metrics.count_decision(ruling.decision);
    Ok(Json(ruling))
}

/// Begin a call
///
/// The intent is on disk before the permit is handed out. Refusals are recorded too.
#[utoipa::path(post, path = "/v1/begin", request_body = Ask,
    params(("traceparent" = Option<String>, Header, description = "The call that causes this one")),
    responses(
        (status = 200, description = "A permit", body = Ruling),
        (status = 403, description = "Denied, or held for approval", body = Ruling),
        (status = "4XX", description = "No decision", body = Problem),
    ),
)]
pub(super) async fn begin(request: Proved) -> Result<(StatusCode, Json<Ruling>), Failure> {
    let (ask, caller): (Ask, _) = (request.json()?, &request.caller);
    let agent = caller.acting_as(ask.agent.as_deref())?;
    let name = match &ask.permit {
        Some(name) => name.parse::<Name>().map_err(Failure::malformed)?.to_string(),
        None => format!("{:032x}", fastrand::u128(..)),
    };
    caller.count(1 + ask.also.len())?;
    caller.permits.check_room()?;
    let trace = traceparent::child_of(request.header("traceparent"));
    let admission = Admission::new(&request.shared, caller, &ask)?;
    let (mut ruling, granted) = blocking(|| admission.begin(trace));
    request.shared.metrics.count_call(ruling.decision);
    ruling.traceparent = Some(traceparent::of(trace));
    let Some(granted) = granted else { return Ok((StatusCode::FORBIDDEN, Json(ruling))) };
    caller.permits.put(agent, &name, granted);
    Ok((StatusCode::OK, Json(Ruling { permit: Some(name), ..ruling })))
}

/// Finish a call
#[utoipa::path(post, path = "/v1/finish", request_body = Finish, responses(
    (status = 200, description = "The outcome is in the record", body = Object),
    (status = "4XX", description = "The permit is not this caller's, or is over", body = Problem),
))]
pub(super) async fn finish(request: Proved) -> Result<Json<Value>, Failure> {
    let (finish, caller): (Finish, _) = (request.json()?, &request.caller);
    let agent = caller.acting_as(finish.agent.as_deref())?;
    if finish.cost.is_some() && caller.role != Role::Host {
        return Err(Failure::forbidden("only the host sets `cost`; use its token"));
    }
    let plain = Outcome::from(Completion::from(finish.result));
    let mut outcome = finish.cost.map_or(plain, |cost| plain.costing(cost));
    if let Some(output) = &finish.output {
        outcome = outcome.with_detail(output.as_bytes());
    }
    let mut result = Ok(());
    for permit in caller.permits.take(agent, &finish.permit)? {
        result = result.and(permit.finish(std::mem::replace(&mut outcome, plain)));
    }
    Ok(result.map(|()| Json(json!({})))?)
}

/// Wait until a running call must stop
///
/// A stop, a revocation, expiry, stale state, the deadline or a shutdown ends the wait at once.
/// Take any failure of this request for a stop too.
#[utoipa::path(post, path = "/v1/watch", request_body = Watch, responses(
    (status = 200, description = "Whether it must stop", body = Watched),
    (status = "4XX", description = "The permit is not this caller's, or is over", body = Problem),
))]
pub(super) async fn watch(request: Proved) -> Result<Json<Watched>, Failure> {
    let (watch, caller): (Watch, _) = (request.json()?, &request.caller);
    let signals =
        caller.permits.signals(caller.acting_as(watch.agent.as_deref())?, &watch.permit)?;
    let first = select_all(signals.iter().map(|signal| Box::pin(signal.fired())));
    let fired = tokio::time::timeout(Duration::from_secs(watch.seconds.min(25)), first).await;
    let stop = fired.ok().map(|(why, ..)| Problem {
        reason: why.decision.code.into(),
        message: why.message.clone(),
    });
    Ok(Json(Watched { stop }))
}

/// List an agent's effective grant
#[utoipa::path(get, path = "/v1/grant",
    params(("agent" = Option<String>, Query, description = "An agent may leave it out")),
    responses(
        (status = 200, description = "The grant", body = Grant),
        (status = "4XX", description = "No answer", body = Problem),
    ),
)]
pub(super) async fn grant(request: Proved) -> Result<Json<Grant>, Failure> {
    let named = request.query("agent");
    let (agent, gateway) =
        (request.caller.asking_about(named.as_deref())?, &request.shared.gateway);
    let realm = gateway.realm();
    let own = gateway.own_files().iter().map(|path| format!("fs.*:{path}"));
    let of_mandate = realm.latest_mandate(agent).map(|mandate| &mandate.terms.escalate);
    Ok(Json(Grant {
        agent: agent.into(),
        capabilities: gateway
            .agent(agent)
            .effective_grant()
            .iter()
            .map(ToString::to_string)
            .collect(),
        deny: texts(realm.parts().map(|part| &part.deny)),
        escalate: texts(realm.parts().map(|part| &part.escalate).chain(of_mandate)),
        guard: own.chain(texts([&request.shared.guard.filters].into_iter())).collect(),
        rules: realm.rules().map(|rule| (rule.name.to_string(), json!(rule.value))).collect(),
        observing: gateway.mode() == Mode::Observe,
    }))
}

fn texts<'a>(lists: impl Iterator<Item = &'a Filters>) -> Vec<String> {
    lists.flat_map(Filters::iter).map(ToString::to_string).collect()
}
