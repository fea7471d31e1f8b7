//! The permits that one caller holds. No other caller can name them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use parking_lot::Mutex;
use qkernel_gateway::Signal;

use super::admission::Granted;
use super::failure::Failure;

#[derive(Default)]
pub(super) struct Permits(Mutex<HashMap<Key, Held>>);

/// The agent, and the permit's name.
type Key = (String, String);

struct Held {
    granted: Granted,
    told_to_stop: Option<Instant>,
}

impl Permits {
    pub(super) fn check_room(&self) -> Result<(), Failure> {
        if self.0.lock().len() >= MAX_OPEN {
            return Err(Failure::shed(format_args!(
                "this caller holds {MAX_OPEN} permits; finish some"
            )));
        }
        Ok(())
    }

    pub(super) fn put(&self, agent: &str, name: &str, granted: Granted) {
        let held = Held { granted, told_to_stop: None };
        let replaced = self.0.lock().insert((agent.into(), name.into()), held);
        // Outside the lock, since this writes to the record.
        drop(replaced);
    }

    pub(super) fn take(&self, agent: &str, name: &str) -> Result<Granted, Failure> {
        Ok(self.0.lock().remove(&(agent.into(), name.into())).ok_or_else(unknown)?.granted)
    }

    pub(super) fn signals(&self, agent: &str, name: &str) -> Result<Vec<Signal>, Failure> {
        let open = self.0.lock();
        let held = open.get(&(agent.into(), name.into())).ok_or_else(unknown)?;
        Ok(held.granted.iter().map(|permit| permit.signal().clone()).collect())
    }

    /// Ends the calls that were told to stop at least `grace` ago, and never said that they had.
    pub(super) fn sweep(&self, grace: Duration) {
        let is_over = |_: &Key, held: &mut Held| {
            held.granted.iter().any(|permit| permit.signal().cause().is_some())
                && held.told_to_stop.get_or_insert_with(Instant::now).elapsed() >= grace
        };
        let over: Vec<_> = self.0.lock().extract_if(is_over).collect();
        drop(over);
    }
}

fn unknown() -> Failure {
    let why = "this caller has no such permit; it was finished, stopped or timed out";
    Failure::new(StatusCode::NOT_FOUND, "unknown_permit", why)
}

const MAX_OPEN: usize = 4096;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_holds_4096_permits_and_no_more() {
        let permits = Permits::default();
        for name in 0..4096 {
            assert!(permits.check_room().is_ok());
            permits.put("tenant-a/clerk", &name.to_string(), Vec::new());
        }
        assert_eq!(permits.check_room().unwrap_err().problem.reason, "overloaded");
    }
}
