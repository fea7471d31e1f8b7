//! Following the feeds in the background.

mod agreement;
mod provisional;
mod track;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use agreement::Agreement;
pub(crate) use provisional::{Provisional, has_taken_effect};
use qkernel_charter::Visible;
use qkernel_history::{Batch, Feed};
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

use crate::Event;
use crate::host::Host;
use crate::snapshot::Fault;

/// Reads the feed with that place in the host's list, for as long as the host runs.
pub(crate) async fn follow(host: Arc<Host>, place: usize, mut feed: impl Feed) {
    let mut pause = FIRST_PAUSE;
    loop {
        let Some(cursor) = host.sources.lock().agreement.cursor(place) else {
            sleep(FIRST_PAUSE).await;
            continue;
        };
        let read = match timeout(READ_LIMIT, feed.read(cursor.after, &cursor.realm)).await {
            Ok(read) => read.map_err(|error| one_line(&error.to_string())),
            Err(_) => Err(format!("it gave no answer within {READ_LIMIT:?}")),
        };
        let is_caught_up = read.as_ref().is_ok_and(Batch::is_caught_up);
        let is_moving = read.as_ref().is_ok_and(|batch| batch.through.block > cursor.after);
        let is_sound = block_in_place(|| host.take_in(place, &cursor, read));
        if is_sound && (is_caught_up || is_moving) {
            pause = FIRST_PAUSE;
        } else {
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            continue;
        }
        if is_caught_up {
            let _ = timeout(LONGEST_PAUSE, feed.wait()).await;
        }
    }
}

impl Host {
    /// Folds a read and publishes the result. Says whether to read on without a pause.
    fn take_in(
        &self,
        place: usize,
        cursor: &agreement::Cursor,
        read: Result<Batch, String>,
    ) -> bool {
        if let Ok(batch) = &read {
            self.clock.saw_block(batch.head.time.max(batch.through.time));
        }
        let mut sources = self.sources.lock();
        let was_ready = self.snapshot.load().has_state;
        let agreed = sources.agreement.take(place, cursor, read);
        self.publish(&mut sources);
        for (entry, changes) in agreed.into_iter().filter(|_| was_ready) {
            for change in changes {
                self.announce(Event::Changed { block: entry.block, change });
            }
        }
        sources.held.save_or_warn();
        let has_failed = sources.agreement.status().get(place).is_some_and(|it| it.error.is_some());
        !has_failed && !matches!(sources.agreement.fault(), Some(Fault::FeedsDisagree(_)))
    }
}

/// A feed's message goes into denials, which agents and terminals see.
fn one_line(message: &str) -> String {
    Visible(&message.split_whitespace().collect::<Vec<_>>().join(" ")).to_string()
}

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A feed bounds its own calls. This catches one that does not.
const READ_LIMIT: Duration = Duration::from_secs(300);
