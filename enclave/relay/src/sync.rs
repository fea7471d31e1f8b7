//! Keeping the enclave in step with the chain: the entries that it lacks, and the notaries' word for them.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use qkernel_airlock::{LinkError, Reply, Request};
use qkernel_charter::{Entry, Visible};

use crate::worker::{Confirmed, TICK, Worker, registrations};

impl Worker {
    /// Syncs until `is_enough`, for at most `patience`.
    pub(crate) fn sync_until(
        &mut self,
        patience: Duration,
        is_enough: impl Fn(Confirmed) -> bool,
    ) -> Result<()> {
        let started = Instant::now();
        while !self.confirmed.is_some_and(&is_enough) {
            if self.session.is_none() {
                self.connect()?;
            }
            let synced = self.sync();
            if self.confirmed.is_some_and(&is_enough) {
                return synced;
            } else if started.elapsed() >= patience || self.is_stopping() {
                return synced
                    .context("the enclave is behind")
                    .and_then(|()| bail!("the notaries are behind"));
            }
            std::thread::sleep(TICK);
        }
        Ok(())
    }

    pub(crate) fn reach(&mut self, block: u32) -> Result<()> {
        self.sync_until(REACHING, |it| it.block >= block)
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        self.next_sync = Instant::now() + RESYNC;
        let Reply::Status(status) = self.ask(&Request::Status)? else { return self.reject() };
        self.status.send_modify(|it| {
            (it.model, it.dropped_inside) = (status.model.clone(), status.dropped)
        });
        // With no confirmed state it always has a fault, which this sync is about to mend.
        let fault = status.fault.filter(|_| status.confirmed.is_some());
        self.note("enclave", fault.map_or(Ok(()), |why| bail!("{}", Visible(&why))));

        let sight = self.sight()?;
        if self
            .session
            .as_ref()
            .is_none_or(|it| !registrations(&sight.realm, it.name.as_str()).contains(it))
        {
            self.session = None;
            return self.seen(Err(LinkError::NoSession));
        }
        let genesis = sight.realm.genesis().context("the realm is not founded")?.entry;
        let signed = self.runtime.block_on(self.notaries.agree(
            genesis,
            status.nonce,
            status.threshold as usize,
        ))?;
        let blocks = signed.iter().map(|it| it.sighting.block).collect();
        let block = vouched_block(blocks, status.threshold as usize);
        let Some((news, entries)) = self.entries_through(block, status.entries)? else {
            return Ok(());
        };
        for batch in news.chunks(ENTRIES_AT_ONCE) {
            self.ask(&Request::Fold(batch.to_vec()))?;
        }
        let confirmed = self.ask(&Request::Confirm(signed));
        // The enclave may confirm a state, and then fail to act on it.
        if confirmed.is_ok() || status.confirmed.is_some_and(|(held, _)| held >= block) {
            self.confirmed = Some(Confirmed { block, entries });
            self.status.send_modify(|it| it.block = Some(block));
        }
        let pause = Duration::from_secs(sight.realm.limits().max_staleness_seconds) / 4;
        self.next_sync = Instant::now() + pause.min(SYNC);
        confirmed.map(drop)
    }

    /// The entries that an enclave with `folded` lacks, and how many it then has. Nothing if it is ahead of `block`.
    fn entries_through(&self, block: u32, folded: u64) -> Result<Option<(Vec<Entry>, u64)>> {
        let mut sights = self.sights.clone();
        let has_block =
            sights.wait_for(|it| it.as_ref().is_some_and(|it| it.through.block >= block));
        let waited =
            self.runtime.block_on(async { tokio::time::timeout(SYNC, has_block).await.map(drop) });
        waited.ok().context("the gateway's feed is behind the notaries")?;
        let (sight, folded) = (self.sight()?, folded as usize);
        let accepted = sight.accepted.lock();
        let count = accepted.partition_point(|entry| entry.block <= block);
        // One with more entries than there are is sent the notaries' word, and so forgets them.
        let is_ahead = (count + 1..=accepted.len()).contains(&folded);
        Ok((!is_ahead)
            .then(|| (accepted.get(folded..count).unwrap_or_default().to_vec(), count as u64)))
    }
}

/// The highest block that `needed` notaries have reached, as the enclave takes it. The lowest would let one
/// liar hold every sync up. They signed one digest, so no entry lies between the honest ones' blocks.
fn vouched_block(mut blocks: Vec<u32>, needed: usize) -> u32 {
    blocks.sort_unstable();
    blocks.get(blocks.len().saturating_sub(needed)).copied().unwrap_or(0)
}

const SYNC: Duration = Duration::from_secs(3);
/// After a sync that failed, as when the notaries were a block apart.
const RESYNC: Duration = Duration::from_millis(700);
const REACHING: Duration = Duration::from_secs(120);
/// So many of the largest fit a message.
const ENTRIES_AT_ONCE: usize = 64;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notary_that_lies_about_its_block_does_not_hold_up_enough_honest_ones() {
        assert_eq!(vouched_block(vec![70, 0, 71], 2), 70);
        assert_eq!(vouched_block(vec![70, u32::MAX, 71], 2), 71);
    }
}
