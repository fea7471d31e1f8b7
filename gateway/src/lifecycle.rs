//! From a host's start to its stop.

use std::sync::Arc;
use std::time::Duration;

use qkernel_record::Event;
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

use crate::host::{Host, Phase, Sources};
use crate::journal::end_open_intents;
use crate::snapshot::Snapshot;
use crate::{Error, Mode};

/// Recovers the record once its anchors are known, then does the chores that time alone calls for.
pub(crate) async fn keep(host: Arc<Host>) {
    loop {
        host.until(|_| host.sources.lock().agreement.fault().is_none()).await;
        if block_in_place(|| host.try_to_serve()) {
            break;
        }
        sleep(RECOVERY_PAUSE).await;
    }
    host.threads.spawn(crate::anchor::keep_anchoring(Arc::clone(&host)));
    host.threads.spawn(crate::budget::keep_leases(Arc::clone(&host)));
    host.threads.spawn(crate::erasure::keep_erasing(Arc::clone(&host)));
    // Apart from the flushes, so that a slow disk delays no signal.
    host.threads.spawn(every_tick(Arc::clone(&host), |host| host.signal_overtaken()));
    host.threads.spawn(every_tick(Arc::clone(&host), Host::tend_escalations));
    every_tick(host, |host| host.tend_journal()).await;
}

async fn every_tick(host: Arc<Host>, chore: fn(&Arc<Host>)) {
    loop {
        sleep(TICK).await;
        block_in_place(|| chore(&host));
    }
}

impl Host {
    pub(crate) fn tend_journal(&self) {
        self.journal.tend(&self.snapshot.load_full().realm, self.clock.now().time());
    }

    /// Says whether there is no need to try again.
    fn try_to_serve(&self) -> bool {
        let mut sources = self.sources.lock();
        if !matches!(sources.phase, Phase::Recovering(_)) {
            return true;
        }
        // These records do name a state, though calls are still denied.
        let snapshot = Snapshot { fault: None, ..Snapshot::clone(&self.snapshot.load()) };
        let (now, unknown) = (self.clock.now(), &mut sources.unknown_outcomes);
        let recovered =
            self.journal.recover(&snapshot, &self.account, now, unknown).and_then(|spent| {
                self.note_under(&snapshot, Event::HostStart { software: SOFTWARE }).map(|()| spent)
            });
        sources.phase = match recovered {
            Ok(unanchored) => {
                for (mandate, spent) in unanchored {
                    self.budgets.charge(&snapshot, &mandate, spent);
                }
                self.restate_direct_stops(&snapshot, &mut sources);
                Phase::Serving
            }
            Err(error) => {
                tracing::error!(%error, "the record cannot be used, so every call is denied");
                Phase::Recovering(Some(error.to_string()))
            }
        };
        self.publish(&mut sources);
        sources.phase == Phase::Serving
    }

    /// Each start records the stops that it inherits, so that one which ran out meanwhile still
    /// ends with its alarm.
    fn restate_direct_stops(&self, snapshot: &Snapshot, sources: &mut Sources) {
        sources.provisional = sources.held.stops(&snapshot.realm).collect();
        self.record_stops(&[], &sources.provisional, &snapshot.realm);
    }

    pub(crate) fn set_mode(&self, mode: Mode) -> Result<(), Error> {
        let mut sources = self.sources.lock();
        if sources.mode == mode {
            return Ok(());
        }
        // Record before effect. A host that is still starting names its mode in its start record.
        if !matches!(sources.phase, Phase::Recovering(_)) {
            let snapshot = Snapshot { mode, ..Snapshot::clone(&self.snapshot.load()) };
            self.note_under(&snapshot, Event::ModeChange)?;
        }
        sources.mode = mode;
        self.publish(&mut sources);
        self.announce(crate::Event::ModeChanged(mode));
        Ok(())
    }

    /// Stops in good order. The record is closed even if it cannot be anchored.
    pub(crate) async fn shut_down(&self, grace: Duration) -> Result<(), Error> {
        if !block_in_place(|| self.stop_taking_calls()) {
            return block_in_place(|| self.close());
        }
        let _ = timeout(grace, self.running.none_left()).await;
        let mut result = block_in_place(|| self.record_stop());
        if let Err(error) = self.tend_leases(Duration::ZERO).await {
            tracing::warn!(%error, "its leases count as spent until this host starts again");
        }
        if self.anchoring.is_on() {
            result = result.and(self.anchor_all().await);
        }
        result.and(block_in_place(|| self.close()))
    }

    /// Stops at once. The next start anchors what is left.
    pub(crate) fn halt(&self) -> Result<(), Error> {
        let recorded = if self.stop_taking_calls() { self.record_stop() } else { Ok(()) };
        recorded.and(self.close())
    }

    /// Says whether the host was serving until now.
    fn stop_taking_calls(&self) -> bool {
        let mut sources = self.sources.lock();
        let was_serving = sources.phase == Phase::Serving;
        sources.phase = if was_serving { Phase::Draining } else { Phase::Closed };
        self.publish(&mut sources);
        // The task that would save a stop which was taken just now may never run.
        sources.held.save_or_warn();
        was_serving
    }

    fn record_stop(&self) -> Result<(), Error> {
        let (snapshot, now) = (self.snapshot.load_full(), self.clock.now());
        let ended = self.journal.status(&snapshot.realm, now.time()).into_iter().map(|status| {
            let end = |log: &_| end_open_intents(log, &status.log, &snapshot, now);
            self.journal.with(&snapshot.realm, &status.log, end).map(drop)
        });
        ended.fold(Ok(()), Result::and).and(self.note(Event::HostStop))
    }

    fn close(&self) -> Result<(), Error> {
        self.sources.lock().phase = Phase::Closed;
        self.journal.close(&self.snapshot.load().realm)
    }
}

const SOFTWARE: &str = concat!("qkernel-gateway ", env!("CARGO_PKG_VERSION"));
/// The longest that an outcome waits for a flush, or an overdue call for its signal.
pub(crate) const TICK: Duration = Duration::from_millis(200);
const RECOVERY_PAUSE: Duration = Duration::from_secs(2);
