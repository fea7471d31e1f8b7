//! Leases: a host spends in memory only what the database has set aside for it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use qkernel_charter::{Account, Mandate, MandateRef, Realm};
use qkernel_sql::{Database, Leases, Refill};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::task::block_in_place;
use tokio::time::timeout;

use super::purse::{Chore, Purse};
use crate::error::During;
use crate::host::Host;
use crate::lifecycle::TICK;
use crate::{Error, folder};

pub(crate) struct Leasing {
    /// One call at a time, so that the database hears of changes in the order that they were made.
    line: tokio::sync::Mutex<Leases>,
    pub(super) runs_low: Notify,
    error: Mutex<Option<String>>,
}

/// `leases.json`: tells this folder from another under the same account, and this start from the last.
#[derive(Serialize, Deserialize)]
struct Holder {
    folder: String,
    starts: u32,
}

impl Leasing {
    pub(crate) fn new(database: Database, account: &Account, dir: &Path) -> Result<Self, Error> {
        let (path, mut id) = (dir.join("leases.json"), [0; 16]);
        getrandom::fill(&mut id).map_err(std::io::Error::other).during("create", &path)?;
        let holder = folder::load(&path)?.unwrap_or(Holder { folder: hex::encode(id), starts: 0 });
        let holder = Holder { starts: holder.starts.saturating_add(1), ..holder };
        folder::save(&path, &holder)?;
        let line = Leases::new(database, account.clone(), holder.folder, holder.starts);
        Ok(Self { line: line.into(), runs_low: Notify::new(), error: Mutex::default() })
    }

    pub(crate) fn error(&self) -> Option<String> {
        self.error.lock().clone()
    }

    /// Runs `work` on the line within a time limit, and keeps its error for the host's status.
    async fn on_line<T>(
        &self,
        work: impl AsyncFnOnce(&mut Leases) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let done = timeout(PATIENCE, async { work(&mut *self.line.lock().await).await }).await;
        let done = done.unwrap_or_else(|_| {
            Err(Error::TimedOut { what: "the database".into(), cause: "check its load".into() })
        });
        let (error, mut last) = (done.as_ref().err().map(Error::to_string), self.error.lock());
        if let Some(error) = error.as_ref().filter(|_| last.is_none()) {
            tracing::error!(error, "no lease can be refilled");
        }
        *last = error;
        done
    }
}

/// Refills ahead of need, gives idle leases back, and notices a restore even while no call comes.
pub(crate) async fn keep_leases(host: Arc<Host>) {
    let Some(leasing) = &host.leasing else { return };
    let mut checked: Option<Instant> = None;
    loop {
        if checked.is_none_or(|checked| checked.elapsed() >= HEARTBEAT) {
            checked = Some(Instant::now());
            let _ = host.check_leases(leasing).await;
        }
        if leasing.error().is_none() {
            let _ = host.tend_leases(IDLE).await;
        }
        let _ = timeout(TICK, leasing.runs_low.notified()).await;
    }
}

impl Host {
    /// Says whether the lease now has room for a call of this cost.
    pub(super) async fn lease_for(
        self: Arc<Self>,
        mandate: MandateRef,
        purse: Arc<Purse>,
        cost: u64,
    ) -> Result<bool, Error> {
        let Some(leasing) = &self.leasing else { return Ok(true) };
        let refill = async |line: &mut Leases| {
            // A caller that was ahead in the queue may have got enough for this one too.
            let needs = purse.held().saturating_add(cost);
            Ok(purse.has_room_for(cost) || self.refill(line, &mandate, &purse, needs, cost).await?)
        };
        leasing.on_line(refill).await
    }

    /// Refills the leases that run low, and gives back those that have lain unused for `idle`.
    pub(crate) async fn tend_leases(&self, idle: Duration) -> Result<(), Error> {
        let Some(leasing) = &self.leasing else { return Ok(()) };
        let purses = self.budgets.purses.load_full();
        let due = purses.iter().filter(|(_, purse)| purse.chore(idle).is_some());
        let due: Vec<_> =
            due.map(|(mandate, purse)| (mandate.clone(), Arc::clone(purse))).collect();
        for (mandate, purse) in due {
            let tend = async |line: &mut Leases| match purse.chore(idle) {
                None => Ok(true),
                Some(Chore::Refill(cost)) => self.refill(line, &mandate, &purse, 0, cost).await,
                Some(Chore::GiveBack) => {
                    purse.shrink();
                    // A crash charges in full a call whose outcome is not on disk.
                    block_in_place(|| self.tend_journal());
                    self.refill(line, &mandate, &purse, 0, 0).await
                }
            };
            leasing.on_line(tend).await?;
        }
        Ok(())
    }

    async fn check_leases(&self, leasing: &Leasing) -> Result<(), Error> {
        let check = async |line: &mut Leases| {
            if line.is_in_step().await? { Ok(()) } else { self.report(line).await }
        };
        leasing.on_line(check).await
    }

    /// Asks for `needs` in all and a slice more for calls of this cost, and says whether it got `needs`.
    async fn refill(
        &self,
        line: &mut Leases,
        mandate: &MandateRef,
        purse: &Purse,
        needs: u64,
        cost: u64,
    ) -> Result<bool, Error> {
        let realm = self.snapshot.load().realm.clone();
        let Some(mandate) = realm.mandate(mandate.as_str()) else { return Ok(false) };
        let amount = mandate.terms.budget.amount;
        let slice =
            if cost == 0 { 0 } else { cost.saturating_mul(CALLS_IN_A_SLICE).max(amount / 1000) };
        let anchored = anchored_by_host(&realm, mandate);
        for _ in 0..2 {
            let holds = purse.declare();
            let needs = needs.max(holds);
            let (mandate, anchored) = (mandate.reference.clone(), anchored.clone());
            let wants = needs.saturating_add(slice);
            match line.refill(&Refill { mandate, amount, anchored, holds, needs, wants }).await? {
                Some(granted) => {
                    purse.book(granted, needs);
                    return Ok(granted >= needs);
                }
                None => self.report(line).await?,
            }
        }
        Err(Error::LeasesAwaited("this host".into()))
    }

    /// Tells the database all that this host holds. After a crash that settles its old leases.
    async fn report(&self, line: &mut Leases) -> Result<(), Error> {
        let (snapshot, purses) = (self.snapshot.load_full(), self.budgets.purses.load_full());
        let declare = |(mandate, purse): (&MandateRef, &Arc<Purse>)| {
            (mandate.clone(), Arc::clone(purse), purse.declare())
        };
        let declared: Vec<_> = purses.iter().map(declare).collect();
        // Another host's fold may not have this one's anchors yet.
        let mut holdings: BTreeMap<_, _> = (*snapshot.anchored_here).clone().into_iter().collect();
        holdings.extend(declared.iter().map(|(mandate, _, holds)| (mandate.clone(), *holds)));
        let hosts = snapshot.realm.hosts().into_iter().map(|host| host.account.as_str());
        let awaited = line.report(&holdings, &hosts.collect::<Vec<_>>()).await?;
        declared.iter().for_each(|(_, purse, holds)| purse.book(*holds, *holds));
        if awaited.is_empty() { Ok(()) } else { Err(Error::LeasesAwaited(awaited.join(", "))) }
    }
}

fn anchored_by_host(realm: &Realm, mandate: &Mandate) -> BTreeMap<String, u64> {
    let mut totals = BTreeMap::<String, u64>::new();
    for log in realm.logs().take_while(|_| mandate.spent > 0) {
        let spent = log.spent(mandate.reference.as_str());
        if spent > 0 {
            let total = totals.entry(log.id.host().to_owned()).or_default();
            *total = total.saturating_add(spent);
        }
    }
    totals
}

const CALLS_IN_A_SLICE: u64 = 256;
const IDLE: Duration = Duration::from_secs(3);
const HEARTBEAT: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_golden_lease_holder_opens_whole() {
        let holder: Holder = folder::golden::open("leases.json");
        assert_eq!((holder.folder.len(), holder.starts), (32, 1));
    }
}
