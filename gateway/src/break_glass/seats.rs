//! The seats' Hive authorities, looked up ahead so that a stop waits for no node.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use qkernel_charter::{Account, Realm};
use qkernel_hive::{AuthorityError, PublicKey};
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

use super::BreakGlassError;
use crate::authorities::ActiveAuthorities;
use crate::host::Host;
use crate::{Error, folder};

pub(crate) struct SeatKeys {
    path: PathBuf,
    known: Mutex<ActiveAuthorities>,
    /// When the latest look-up began. One runs at a time.
    asked: tokio::sync::Mutex<Option<Instant>>,
}

impl SeatKeys {
    /// The file is a cache, so one that cannot be read is no error.
    pub(crate) fn load(path: PathBuf) -> Self {
        let known = folder::load(&path).ok().flatten().unwrap_or_default();
        Self { path, known: Mutex::new(known), asked: None.into() }
    }

    /// Whether these keys sign for all these seats, as they were last looked up.
    pub(super) fn check(
        &self,
        seats: &[Account],
        keys: &[PublicKey],
    ) -> Result<(), AuthorityError> {
        let known = self.known.lock();
        seats.iter().try_for_each(|seat| known.check(seat, keys))
    }
}

/// Looks the seats up whenever they change, and once a minute.
pub(crate) async fn keep_fresh(host: Arc<Host>) {
    // A look-up of no seats would empty the cache that the last run left.
    host.until(|it| it.realm.charter().is_some()).await;
    let mut seats = Vec::new();
    loop {
        let _ = timeout(REFRESH, host.until(|it| seats_of(&it.realm) != seats)).await;
        match host.look_up_seats().await {
            Ok(found) => seats = found,
            Err(error) => {
                tracing::warn!(%error, "the seats' keys could not be looked up");
                sleep(RETRY).await;
            }
        }
    }
}

impl Host {
    /// A key that the cache does not know may be a new one, so the chain has the last word.
    pub(super) async fn check_seats(
        &self,
        seats: &[Account],
        keys: &[PublicKey],
    ) -> Result<(), Error> {
        let check = || self.seat_keys.check(seats, keys);
        if check().is_err() {
            self.look_up_seats().await?;
        }
        Ok(check().map_err(BreakGlassError::Unsigned)?)
    }

    /// Callers that wait together share a look-up, so bad signatures cannot flood the nodes.
    async fn look_up_seats(&self) -> Result<Vec<Account>, Error> {
        let chain = self.chain.as_ref().ok_or(Error::NoChain("look the seats up at"))?;
        let (cache, wanted) = (&self.seat_keys, Instant::now());
        let seats = seats_of(&self.snapshot.load().realm);
        let look_up = async {
            let mut asked = cache.asked.lock().await;
            if asked.is_some_and(|asked| asked >= wanted) {
                return Ok(());
            }
            sleep(asked.map_or(Duration::ZERO, |asked| SPACING.saturating_sub(asked.elapsed())))
                .await;
            let began = Instant::now();
            let found = ActiveAuthorities::look_up(chain, &seats).await?;
            *asked = Some(began);
            let before = std::mem::replace(&mut *cache.known.lock(), found.clone());
            if before != found
                && let Err(error) = block_in_place(|| folder::save(&cache.path, &found))
            {
                tracing::warn!(%error, "the seats' keys could not be saved");
            }
            Ok(())
        };
        self.within_patience("the seats' keys", look_up).await?;
        Ok(seats)
    }
}

fn seats_of(realm: &Realm) -> Vec<Account> {
    let seats = realm.charter().into_iter().flat_map(|charter| charter.seats());
    seats.map(|seat| seat.account.clone()).collect()
}

const REFRESH: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(3);
const SPACING: Duration = Duration::from_millis(250);

#[cfg(test)]
mod tests {
    use qkernel_hive::{ChainId, Pack};

    use super::*;
    use crate::break_glass::held::tests::golden_transaction;
    use crate::folder::golden;

    #[test]
    fn the_golden_seats_open_whole_and_know_who_signed_the_golden_break_glass() {
        golden::open::<ActiveAuthorities>("seats.json");
        let known = SeatKeys::load(golden::path("seats.json"));
        let keys = golden_transaction().signers(ChainId::TESTNET, Pack::Hf26).unwrap();
        let signed = |seat: &str| known.check(&[seat.parse().unwrap()], &keys).is_ok();
        assert_eq!(["acme-exec", "acme-ops", "acme-vendor"].map(signed), [true, true, false]);
    }
}
