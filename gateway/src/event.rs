//! What a host tells its listeners.

use qkernel_charter::{Change, EntryId, Hash};
use qkernel_record::StopEnd;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};

use crate::{Mode, Standing};

/// Something that happened since the host became ready.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A final entry changed the realm. Look the new value up in [`Gateway::realm`](crate::Gateway::realm).
    #[non_exhaustive]
    Changed {
        /// The entry's block.
        block: u32,
        /// What it changed.
        change: Change,
    },
    /// A provisional stop began.
    #[non_exhaustive]
    StopBegan {
        /// A break-glass target, or `mandate:<ref>` for a revocation.
        target: String,
        /// The break-glass or revocation.
        entry: EntryId,
    },
    /// A provisional stop ended.
    #[non_exhaustive]
    StopEnded {
        /// Its target.
        target: String,
        /// Its entry.
        entry: EntryId,
        /// Why. `Expired` is an alarm: a signed break-glass never reached the chain.
        cause: StopEnd,
    },
    /// A call was held for approval, passed to its next approver, or answered.
    #[non_exhaustive]
    Escalation {
        /// Its id, to look up in [`Gateway::escalations`](crate::Gateway::escalations).
        id: Hash,
        /// Whose call it is.
        agent: String,
        /// Where it stands now.
        standing: Standing,
    },
    /// The host changed mode.
    ModeChanged(Mode),
    /// This listener fell behind and lost events, so read the present state afresh.
    #[non_exhaustive]
    Missed {
        /// How many.
        count: u64,
    },
}

/// Hears of each [`Event`] in order. One that falls 1,024 behind gets [`Event::Missed`].
#[derive(Debug)]
pub struct Listener(pub(crate) Receiver<Event>);

impl Listener {
    /// Waits for the next event, under any executor. There is none once the gateway and all its
    /// handles are gone. Dropping the future loses no event.
    pub async fn recv(&mut self) -> Option<Event> {
        match self.0.recv().await {
            Ok(event) => Some(event),
            Err(RecvError::Lagged(count)) => Some(Event::Missed { count }),
            Err(RecvError::Closed) => None,
        }
    }

    /// The same, blocking this thread.
    pub fn wait(&mut self) -> Option<Event> {
        pollster::block_on(tokio::task::unconstrained(self.recv()))
    }

    /// The next event, if it has happened already.
    pub fn try_recv(&mut self) -> Option<Event> {
        match self.0.try_recv() {
            Ok(event) => Some(event),
            Err(TryRecvError::Lagged(count)) => Some(Event::Missed { count }),
            Err(TryRecvError::Empty | TryRecvError::Closed) => None,
        }
    }
}

pub(crate) const BACKLOG: usize = 1024;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_that_falls_over_1024_events_behind_is_told_how_many_it_missed() {
        let (sender, receiver) = tokio::sync::broadcast::channel(BACKLOG);
        let (mut listener, event) = (Listener(receiver), Event::ModeChanged(Mode::Observe));
        for _ in 0..1025 {
            sender.send(event.clone()).unwrap();
        }
        drop(sender);
        assert_eq!(listener.wait(), Some(Event::Missed { count: 1 }));
        assert_eq!(std::iter::from_fn(|| listener.try_recv()).count(), 1024);
        assert_eq!(listener.wait(), None);
    }
}
