//! The routes of approvers, seats and operators.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use qkernel_gateway::{BreakGlass, Escalation, Mode, Status};
use serde_json::{Value, json};

use super::Shared;
use super::callers::{Door, Proved};
use super::failure::Failure;
use crate::{Activity, CallSeen, Error, Problem, Spending, calls, json};

/// List escalations
///
/// An agent sees only its own.
#[utoipa::path(get, path = "/v1/escalations", responses(
    (status = 200, description = "Oldest first", body = Vec<Object>),
    (status = "4XX", description = "No answer", body = Problem),
))]
pub(super) async fn escalations(request: Proved) -> Result<Json<Vec<Escalation>>, Failure> {
    let _turn = request.shared.slow_reads.lock().await;
    let mut all = request.shared.gateway.escalations();
    all.retain(|escalation| request.caller.may_see(&escalation.call.agent));
    Ok(Json(all))
}

/// Answer an escalation
///
/// The body has `escalation`, `approver`, `approve` and `signatures`, which must meet the
/// approver's Hive active authority. No token can stand in for them.
#[utoipa::path(post, path = "/v1/answer", request_body = Object, responses(
    (status = 200, description = "The escalation, answered", body = Object),
    (status = "4XX", description = "The answer does not count", body = Problem),
))]
pub(super) async fn answer(request: Proved) -> Result<Json<Escalation>, Failure> {
    request.caller.check_oversees()?;
    request.caller.count(1)?;
    Ok(Json(request.shared.gateway.answer(request.json()?).await?))
}

/// Take a direct break-glass
///
/// The body is a signed Hive transaction in the appbase form. The seats' signatures are its proof.
#[utoipa::path(post, path = "/v1/break-glass", security(()), request_body = Object, responses(
    (status = 200, description = "Whether the host is `stopped`, with the `weight` so far", body = Object),
    (status = "4XX", description = "It does not count", body = Problem),
))]
pub(super) async fn break_glass(
    State(door): State<Door>,
    body: Body,
) -> Result<Json<BreakGlass>, Failure> {
    let (body, _share) = door.shared.break_glass_room.read(body).await?;
    let transaction = json::read_object(&body).map_err(Failure::malformed)?;
    Ok(Json(door.shared.gateway.break_glass(transaction).await?))
}

/// Whether the gateway is deciding
#[utoipa::path(get, path = "/health", security(()), responses(
    (status = 200, description = "It is", body = Object),
    (status = 503, description = "It denies every call; `status` names the cause", body = Object),
))]
pub(super) async fn health(State(door): State<Door>) -> (StatusCode, Json<Value>) {
    let Status { denying, mode, logs, .. } = door.shared.gateway.status();
    let failed = logs.iter().any(|log| log.failed).then_some("record_failed");
    let cause = denying.map(|why| why.decision.code).or(failed);
    let code = if cause.is_some() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
    (code, Json(json!({"status": cause.unwrap_or("ok"), "mode": mode})))
}

/// How the host is doing
#[utoipa::path(get, path = "/v1/status", responses(
    (status = 200, description = "Its feeds, stops, logs and anchors", body = Object),
    (status = "4XX", description = "The caller is an agent", body = Problem),
))]
pub(super) async fn status(request: Proved) -> Result<Json<Status>, Failure> {
    request.caller.check_oversees()?;
    Ok(Json(request.shared.gateway.status()))
}

/// What an agent is doing
#[utoipa::path(get, path = "/v1/activity",
    params(
        ("agent" = Option<String>, Query, description = "An agent may leave it out"),
        ("last" = Option<usize>, Query, description = "How many recent calls: 20, and up to 1,000"),
    ),
    responses(
        (status = 200, description = "Its calls and spending", body = Activity),
        (status = "4XX", description = "No answer", body = Problem),
    ),
)]
pub(super) async fn activity(request: Proved) -> Result<Json<Activity>, Failure> {
    let agent = request.caller.asking_about(request.query("agent").as_deref())?.to_owned();
    let last = request.query("last").map_or(Ok(20), |last| last.parse::<usize>());
    let last = last.map_err(|_| Failure::malformed("`last` is not a number"))?.min(1000);
    let turn = request.shared.slow_reads.clone().lock_owned().await;
    let read = move || {
        let _turn = turn;
        request.shared.activity(agent, last)
    };
    tokio::task::spawn_blocking(read).await?.map(Json).map_err(Failure::unavailable)
}

impl Shared {
    fn activity(&self, agent: String, last: usize) -> Result<Activity, Error> {
        let (gateway, realm) = (&self.gateway, self.gateway.realm());
        let mandate = realm.latest_mandate(&agent);
        let (mut recent, mut here, mut order) = (BTreeMap::new(), 0_u64, 0_u64);
        let principal = agent.split('/').next().unwrap_or_default();
        for (_, dir) in gateway.logs()?.iter().filter(|(log, _)| log.name().starts_with(principal))
        {
            calls::visit(dir, &agent, |call| {
                if mandate.is_some_and(|it| call.mandate.as_deref() == Some(it.reference.as_str()))
                {
                    here = here.saturating_add(call.seen.cost);
                }
                order += 1;
                recent.insert((call.time_micros, order), call.seen);
                if recent.len() > last {
                    recent.pop_first();
                }
            })?;
        }
        let running = gateway.running().into_iter().filter(|call| call.agent == agent);
        let running = running.map(|call| CallSeen {
            time: call.began.to_string(),
            request: call.request,
            state: "running".into(),
            reason: call.signal.map(|why| why.decision.code.into()),
            cost: call.cost,
            run: call.run,
        });
        let stop = realm.stop_on(&agent, Some(gateway.account().as_str()), None);
        Ok(Activity {
            observing: gateway.mode() == Mode::Observe,
            mandate: mandate.map(|it| Spending {
                mandate: it.reference.to_string(),
                standing: realm.standing(it, gateway.now()).name().into(),
                expiry: it.terms.expiry.to_string(),
                unit: it.terms.budget.unit.to_string(),
                amount: it.terms.budget.amount,
                anchored: u64::try_from(it.spent).unwrap_or(u64::MAX),
                here,
            }),
            stopped_by: stop.map(|stop| stop.target.to_string()),
            running: running.collect(),
            recent: recent.into_values().collect(),
            agent,
        })
    }
}
