//! What keeps the gateway's memory flat under any load.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::http::StatusCode;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::failure::Failure;

/// Lets `burst` events through at once, and one more after each `interval`.
pub(super) struct Rate {
    interval: Duration,
    burst: u32,
    /// When all that was let through is paid off.
    clear_at: Mutex<Instant>,
}

impl Rate {
    pub(super) fn new(burst: u32, period: Duration) -> Self {
        Self { interval: period / burst.max(1), burst, clear_at: Mutex::new(Instant::now()) }
    }

    /// A batch may overdraw, and later ones then wait for longer.
    pub(super) fn allows(&self, events: u32) -> bool {
        let (mut clear_at, now) = (self.clear_at.lock(), Instant::now());
        let owed = clear_at.saturating_duration_since(now);
        let has_room = owed + self.interval <= self.interval * self.burst;
        if has_room {
            *clear_at = now + owed + self.interval * events;
        }
        has_room
    }
}

/// The bytes that one caller's requests may hold between them.
pub(crate) struct Room {
    free: Arc<Semaphore>,
    largest_body: usize,
}

/// A request's share of a [`Room`], until it is dropped.
pub(crate) type Share = OwnedSemaphorePermit;

impl Room {
    pub(crate) fn new(bytes: usize, largest_body: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(bytes)), largest_body }
    }

    /// One for all addresses together.
    pub(super) fn for_break_glasses() -> Self {
        Self::new(64 << 20, 64 << 10)
    }

    /// Reads a body that fits, and that arrives in time.
    pub(crate) async fn read(&self, body: Body) -> Result<(Bytes, Share), Failure> {
        let (limit, stated) = (self.largest_body, body.size_hint().exact());
        let too_large = || {
            let why = format_args!("the body is broken or has over {limit} bytes; send less");
            Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", why)
        };
        let size = stated.map_or(limit, |size| usize::try_from(size).unwrap_or(usize::MAX));
        if size > limit {
            return Err(too_large());
        }
        let charge = u32::try_from(size.max(LEAST_SHARE)).map_err(|_| too_large())?;
        let share = Arc::clone(&self.free).try_acquire_many_owned(charge).map_err(|_| {
            Failure::shed("this caller has too many requests under way; wait for some to end")
        })?;
        let mut reading = std::pin::pin!(to_bytes(body, limit));
        // Most bodies come with their headers, and need no timer.
        let read = match reading.as_mut().now_or_never() {
            Some(read) => read,
            None => tokio::time::timeout(READ_PATIENCE, reading).await.map_err(|_| {
                let why = format_args!("the body took over {READ_PATIENCE:?} to arrive");
                Failure::new(StatusCode::REQUEST_TIMEOUT, "too_slow", why)
            })?,
        };
        Ok((read.map_err(|_| too_large())?, share))
    }
}

/// What a request is charged for its connection, so that a caller's room also bounds their number.
const LEAST_SHARE: usize = 64 << 10;
/// For a request's headers and, again, for its body. An idle connection is closed after as long.
pub(crate) const READ_PATIENCE: Duration = Duration::from_secs(5);

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;

    use super::*;

    #[test]
    fn a_rate_lets_its_burst_through_and_no_more() {
        let rate = Rate::new(3, Duration::from_secs(3600));
        assert_eq!([1, 1, 1, 1].map(|events| rate.allows(events)), [true, true, true, false]);
    }

    #[tokio::test]
    async fn break_glass_bodies_share_64_mib() {
        let (room, largest) = (Room::for_break_glasses(), Bytes::from(vec![b' '; 64 << 10]));
        let mut held = Vec::new();
        for _ in 0..1024 {
            held.push(room.read(Body::from(largest.clone())).await.ok().unwrap());
        }
        let shed = room.read(Body::from("{}")).await.err().unwrap();
        assert_eq!(shed.into_response().status(), StatusCode::TOO_MANY_REQUESTS);
        held.pop();
        assert!(room.read(Body::from(largest)).await.is_ok());
    }
}
