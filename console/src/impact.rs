//! Whom a proposal reaches. That looks at every agent, so it is worked out apart from any request, one at a time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use qkernel_charter::{Enacted, EntryId, Hash, Impact, Realm, Time};
use qkernel_wording::Reached;
use tokio::sync::Semaphore;
use tokio::time::timeout;

pub(crate) struct Impacts {
    known: Mutex<HashMap<EntryId, Arc<Worked>>>,
    worker: Arc<Semaphore>,
}

pub(crate) struct Worked {
    pub(crate) reached: Reached,
    /// The time that it holds for.
    pub(crate) time: Time,
    digest: Hash,
    finished: Instant,
    took: Duration,
}

impl Default for Impacts {
    fn default() -> Self {
        Self { known: Mutex::default(), worker: Arc::new(Semaphore::new(1)) }
    }
}

impl Impacts {
    /// The present impact if that is quick to find, and otherwise the last one that was found, if any.
    pub(crate) async fn of(
        self: &Arc<Self>,
        proposal: EntryId,
        realm: Realm,
        enacted: Enacted,
        time: Time,
    ) -> Option<Arc<Worked>> {
        let known = || self.known.lock().get(&proposal).cloned();
        if known().is_none_or(|worked| worked.is_due(&realm, time)) {
            let work = async {
                let turn = Arc::clone(&self.worker).acquire_owned().await;
                if known().is_none_or(|worked| worked.is_due(&realm, time)) {
                    let impacts = Arc::clone(self);
                    // A thread of its own, since a runtime waits for its blocking tasks before it ends.
                    let (done, finished) = tokio::sync::oneshot::channel::<()>();
                    std::thread::spawn(move || {
                        impacts.keep(proposal, Worked::out(&realm, &enacted, time));
                        drop((turn, done));
                    });
                    let _ = finished.await;
                }
            };
            let _ = timeout(PATIENCE, work).await;
        }
        known()
    }

    fn keep(&self, proposal: EntryId, worked: Worked) {
        let mut known = self.known.lock();
        let oldest = known.iter().min_by_key(|(_, it)| it.finished).map(|(id, _)| *id);
        if let Some(oldest) = oldest.filter(|_| known.len() >= MAX_KEPT) {
            known.remove(&oldest);
        }
        known.insert(proposal, Arc::new(worked));
    }
}

impl Worked {
    fn out(realm: &Realm, enacted: &Enacted, time: Time) -> Self {
        let started = Instant::now();
        let reached = Reached::of(Impact::each(realm, &enacted.realm, &enacted.changes, time));
        let (digest, took) = (realm.digest(), started.elapsed());
        Self { reached, time, digest, finished: Instant::now(), took }
    }

    /// Mandates expire with no entry, so time alone outdates it. A page left open costs a tenth of a core at most.
    fn is_due(&self, realm: &Realm, time: Time) -> bool {
        let has_rested = self.took < PATIENCE / 10 || self.finished.elapsed() > self.took * 10;
        has_rested && (self.digest != realm.digest() || self.time < time)
    }
}

const PATIENCE: Duration = Duration::from_millis(500);
const MAX_KEPT: usize = 256;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_of_over_256_impacts_is_forgotten() {
        let (impacts, start) = (Impacts::default(), Instant::now());
        let proposal = |number: u64| EntryId::of(&number.to_string());
        for number in 0..=256 {
            let worked = Worked {
                reached: Reached::default(),
                time: Time::from_unix(0),
                digest: Hash([0; 32]),
                finished: start + Duration::from_secs(number),
                took: Duration::ZERO,
            };
            impacts.keep(proposal(number), worked);
        }
        let known = impacts.known.lock();
        let forgotten = (0..=256).filter(|number| !known.contains_key(&proposal(*number)));
        assert_eq!(forgotten.collect::<Vec<u64>>(), [0]);
    }
}
