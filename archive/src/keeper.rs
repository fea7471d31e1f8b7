//! An archive at work: it follows the chain, takes deliveries over HTTP, erases and raises alarms.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use qkernel_charter::LogId;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit, watch};
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

use crate::delivery::{Holding, MAX_DELIVERY_BYTES};
use crate::{Alarm, Archive, Error, View};

/// Keeps an [`Archive`] in step with the chain.
#[derive(Debug)]
pub struct Keeper {
    shared: Arc<Shared>,
    second_opinions: Vec<View>,
}

#[derive(Debug)]
struct Shared {
    archive: Archive,
    view: Mutex<View>,
    /// How many alarms stand, once that is known.
    alarms: watch::Sender<Option<usize>>,
    uploads: Semaphore,
}

impl Keeper {
    /// Erasure cannot be undone, so each of `second_opinions` must show an order too. They are read only then.
    pub fn new(archive: Archive, view: View, second_opinions: Vec<View>) -> Self {
        let (alarms, uploads) = (watch::Sender::default(), Semaphore::new(MAX_UPLOADS));
        Self {
            shared: Arc::new(Shared { archive, view: view.into(), alarms, uploads }),
            second_opinions,
        }
    }

    /// Catches up, carries out the erasures that have taken effect, and gives their logs.
    pub async fn erase(&mut self) -> Result<Vec<LogId>, Error> {
        let archive = &self.shared.archive;
        let mut view = self.shared.view.lock().await;
        view.sync().await?;
        let due = archive.erasures_due(&view);
        drop(view);
        for other in self.second_opinions.iter_mut().filter(|_| !due.is_empty()) {
            other.sync().await?;
        }
        // One that fails does not hold the others up.
        let erased = due.into_iter().map(|log| {
            if let Some(other) = self.second_opinions.iter().find(|it| !it.is_erased(&log)) {
                let source = other.source();
                return Err(Error::NoOrder(format!("{source} shows no erasure of {log}, so it is kept; try again, or run `qk audit compare`")));
            }
            block_in_place(|| archive.erase(&log))?;
            tracing::info!(%log, "erased by order of the council");
            Ok(log)
        });
        erased.collect::<Vec<_>>().into_iter().collect()
    }

    /// Serves until it is dropped, and tells `raise` of each alarm when it begins.
    pub async fn serve(
        self,
        listener: TcpListener,
        raise: impl FnMut(&Alarm),
    ) -> std::io::Result<()> {
        let routes = Router::new()
            .route("/health", get(health))
            .route("/v1/logs/{host}/{name}", get(holding))
            .route("/v1/deliveries", post(deliver))
            .with_state(Arc::clone(&self.shared));
        tokio::select! {
            result = axum::serve(listener, routes) => result,
            never = self.watch(raise) => match never {},
        }
    }

    async fn watch(mut self, mut raise: impl FnMut(&Alarm)) -> Infallible {
        let (mut standing, mut next_check, mut failure) =
            (Vec::<Alarm>::new(), Instant::now(), None);
        loop {
            let latest = self.erase().await.err().map(|error| error.to_string());
            if let Some(error) = latest.as_ref().filter(|_| latest != failure) {
                tracing::warn!("{error}");
            }
            failure = latest;
            if Instant::now() >= next_check {
                let view = self.shared.view.lock().await;
                let alarms = block_in_place(|| self.shared.archive.status(&view, false)).alarms;
                self.shared.alarms.send_replace(Some(alarms.len()));
                let is_new = |new: &&Alarm| {
                    standing.iter().all(|it| (it.kind, &it.log) != (new.kind, &new.log))
                };
                alarms.iter().filter(is_new).for_each(&mut raise);
                (standing, next_check) = (alarms, Instant::now() + CHECK_INTERVAL);
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}

async fn health(State(shared): State<Arc<Shared>>) -> Response {
    let alarms = *shared.alarms.borrow();
    let code = if alarms == Some(0) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (code, Json(json!({"alarms": alarms}))).into_response()
}

async fn holding(
    State(shared): State<Arc<Shared>>,
    Path((host, name)): Path<(String, String)>,
) -> Response {
    let log = format!("{host}/{name}")
        .parse()
        .map_err(|_| Error::Refused("that is no log's name".into()));
    let _turn = shared.view.lock().await;
    answer(log.and_then(|log| block_in_place(|| shared.archive.holding(&log))))
}

async fn deliver(State(shared): State<Arc<Shared>>, body: Body) -> Response {
    let Some((_place, bytes)) = upload(&shared.uploads, body, UPLOAD_TIMEOUT).await else {
        return answer(Err(Error::Refused("it is over 9 MiB, or took over a minute".into())));
    };
    let view = shared.view.lock().await;
    answer(block_in_place(|| shared.archive.take(&view, &bytes)))
}

/// The body, and the place that it takes up until it has been dealt with.
async fn upload(
    places: &Semaphore,
    body: Body,
    patience: Duration,
) -> Option<(SemaphorePermit<'_>, Bytes)> {
    let read = async {
        let place = places.acquire().await.ok()?;
        Some((place, to_bytes(body, MAX_DELIVERY_BYTES).await.ok()?))
    };
    timeout(patience, read).await.ok()?
}

fn answer(result: Result<Holding, Error>) -> Response {
    let (code, reason, message) = match result {
        Ok(holding) => return Json(holding).into_response(),
        Err(error @ (Error::Behind | Error::NotFounded)) => {
            (StatusCode::TOO_EARLY, "behind", error.to_string())
        }
        Err(Error::Refused(cause)) => (StatusCode::UNPROCESSABLE_ENTITY, "refused", cause),
        Err(error) => {
            tracing::error!("{error}");
            (
                StatusCode::INTERNAL_SERVER_ERROR,
                "failed",
                "its own files failed; see its log".into(),
            )
        }
    };
    (code, Json(json!({"reason": reason, "message": message}))).into_response()
}

const MAX_UPLOADS: usize = 16;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const CHECK_INTERVAL: Duration = Duration::from_secs(30);

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_upload_is_refused_past_its_size_or_when_no_place_comes_free_in_time() {
        let (places, mut held) = (Semaphore::new(MAX_UPLOADS), Vec::new());
        let of_size = |size: usize| Body::from(vec![0u8; size]);
        assert!(upload(&places, of_size(9 << 20), UPLOAD_TIMEOUT).await.is_some());
        assert!(upload(&places, of_size((9 << 20) + 1), UPLOAD_TIMEOUT).await.is_none());
        for _ in 0..16 {
            held.push(upload(&places, of_size(1), UPLOAD_TIMEOUT).await.unwrap());
        }
        assert!(upload(&places, of_size(1), Duration::from_millis(10)).await.is_none());
        drop(held);
    }
}
