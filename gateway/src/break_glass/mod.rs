//! Direct break-glass: a signed transaction that stops a host before it is in a block.

mod held;
mod relay;
mod seats;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub(crate) use held::Held;
use held::Signed;
use qkernel_charter::{Account, CUSTOM_JSON_ID, EntryId, Realm, Target, Time};
use qkernel_hive::{AuthorityError, Client, Operation, Pack, PublicKey, Transaction};
pub(crate) use relay::keep_relaying;
pub(crate) use seats::{SeatKeys, keep_fresh};
use serde::Serialize;
use tokio::task::block_in_place;

use crate::host::{Host, Phase, Sources};
use crate::{Error, Task};

/// What a host made of a break-glass that it was handed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct BreakGlass {
    /// The proposal. Another seat joins it by signing the same text, or an `approve` of this id.
    pub proposal: EntryId,
    /// What it stops.
    pub target: Target,
    /// Whether this host is now stopped by it. If not, it waits for more seats.
    pub stopped: bool,
    /// The weight of the seats that this host knows to have signed.
    pub weight: u64,
    /// The weight that it needs.
    pub threshold: u64,
}

/// Why a host did nothing with a transaction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum BreakGlassError {
    #[error("the transaction is not a break-glass: {0}")]
    Malformed(String),
    #[error("the transaction expired at {0}; sign a new one")]
    Expired(Time),
    #[error("no seat of this realm is among the transaction's signers")]
    NoSeat,
    #[error(transparent)]
    Unsigned(AuthorityError),
    #[error("this host knows of no break-glass {0:.8}; hand it the proposal first")]
    UnknownProposal(EntryId),
    #[error("break-glass {0:.8} is over; to stop its target again, sign one with a new nonce")]
    Over(EntryId),
    #[error("the realm would reject it: {0}")]
    Rejected(String),
    #[error("this host already holds {0} transactions of these seats; send it to the chain")]
    #[non_exhaustive]
    TooMany(usize),
}

impl Host {
    /// A stop usually holds by the time that this returns: under load, the wait for another thread
    /// would be longer than all the work.
    pub(crate) fn break_glass(self: &Arc<Self>, transaction: Transaction) -> Task<BreakGlass> {
        let taken = self.take_at_once(&transaction);
        self.spawn(|host| async move {
            let outcome = match taken {
                Some(outcome) => outcome,
                None => host.take_in_turn(transaction).await?,
            };
            block_in_place(|| {
                let sources = &mut *host.sources.lock();
                // The folder may be another host's by now.
                if sources.phase == Phase::Closed {
                    return Err(Error::ShutDown);
                }
                host.publish(sources);
                host.to_relay.notify_one();
                sources.held.save().map(|()| outcome)
            })
        })
    }

    /// Nothing if it would have to wait or to work for long, or if the transaction is at fault.
    fn take_at_once(&self, transaction: &Transaction) -> Option<BreakGlass> {
        if transaction.signatures.len() > MAX_SIGNATURES_AT_ONCE {
            return None;
        }
        let (signed, keys) = self.read_signed(transaction.clone()).ok()?;
        self.seat_keys.check(&signed.seats, &keys).ok()?;
        self.take(signed, &mut *self.sources.try_lock()?).ok()
    }

    async fn take_in_turn(&self, transaction: Transaction) -> Result<BreakGlass, Error> {
        self.chain_of_seats()?;
        self.wait_for("the realm's seats", |it| it.realm.charter().is_some()).await?;
        let (signed, keys) = self.read_signed(transaction)?;
        self.check_seats(&signed.seats, &keys).await?;
        block_in_place(|| self.take(signed, &mut self.sources.lock()))
    }

    /// Also gives the keys that signed it.
    fn read_signed(&self, transaction: Transaction) -> Result<(Signed, Vec<PublicKey>), Error> {
        let chain = self.chain_of_seats()?.chain().id;
        let snapshot = self.snapshot.load();
        let (earliest, latest) = (self.steady_time(&snapshot), self.clock.now().time());
        let signed = read(transaction, &snapshot.realm, earliest..=latest)?;
        let keys = signed.transaction.signers(chain, Pack::Hf26);
        Ok((signed, keys.map_err(|error| BreakGlassError::Malformed(error.to_string()))?))
    }

    fn chain_of_seats(&self) -> Result<&Client, Error> {
        self.chain.as_ref().ok_or(Error::NoChain("check a break-glass with"))
    }

    fn take(&self, signed: Signed, sources: &mut Sources) -> Result<BreakGlass, Error> {
        if matches!(sources.phase, Phase::Draining | Phase::Closed) {
            return Err(Error::ShutDown);
        }
        let outcome = sources.held.take(signed, &sources.agreement)?;
        self.put_in_force(sources);
        Ok(outcome)
    }
}

/// The host relays what it takes, so it takes nothing but one entry. A stop gets the benefit of any
/// doubt about `now`: one that a fast clock refused would be missing once the clock is put right.
fn read(
    transaction: Transaction,
    realm: &Realm,
    now: RangeInclusive<Time>,
) -> Result<Signed, BreakGlassError> {
    let (earliest, latest) = now.into_inner();
    let malformed = |why: &str| Err(BreakGlassError::Malformed(why.into()));
    let [Operation::CustomJson(operation)] = &*transaction.operations else {
        return malformed("it must hold one custom_json and nothing else");
    };
    if operation.id != CUSTOM_JSON_ID {
        return malformed("its custom_json's id is not qkernel/1");
    }
    let signers = operation.required_auths.len() + operation.required_posting_auths.len();
    if transaction.signatures.len().max(signers) > MAX_SIGNATURES {
        return malformed("it has over 100 signers or signatures");
    }
    let expiry = Time::from_unix(transaction.expiration.unix().into());
    if expiry <= earliest {
        return Err(BreakGlassError::Expired(expiry));
    }
    if expiry.seconds_since(latest) > u64::from(Transaction::MAX_LIFETIME_SECONDS) + CLOCK_SLACK {
        return malformed("it expires over a day from now, which Hive refuses");
    }
    let seat = |name: &String| Some(realm.charter()?.seat(name)?.account.clone());
    let seats: Vec<Account> = operation.required_auths.iter().filter_map(seat).collect();
    if seats.is_empty() {
        return Err(BreakGlassError::NoSeat);
    }
    Signed::new(operation.json.clone(), seats, transaction, earliest)
}

const MAX_SIGNATURES: usize = 100;
const MAX_SIGNATURES_AT_ONCE: usize = 5;
const CLOCK_SLACK: u64 = 60;

#[cfg(test)]
mod tests {
    use super::*;

    /// With no charter, a transaction that passes every other check has no seat.
    fn fault(transaction: &Transaction, seconds_left: i64, clock_lead: u64) -> String {
        let now = Time::from_unix(i64::from(transaction.expiration.unix()) - seconds_left);
        let realm = Realm::new("acme-council".parse().unwrap(), None);
        read(transaction.clone(), &realm, now..=now.plus(clock_lead)).err().unwrap().to_string()
    }

    #[test]
    fn a_transaction_is_refused_just_past_its_limits_but_not_for_a_fast_clock() {
        let mut transaction = held::tests::golden_transaction();
        for (seconds_left, clock_lead, expected) in [
            (0, 0, "expired at"),
            (1, 0, "no seat"),
            (1, 40 * 86_400, "no seat"),
            (86_460, 0, "no seat"),
            (86_461, 0, "over a day"),
        ] {
            let fault = fault(&transaction, seconds_left, clock_lead);
            assert!(fault.contains(expected), "{seconds_left}: {fault}");
        }
        for (count, expected) in [(100, "no seat"), (101, "over 100")] {
            let first = transaction.signatures.iter().take(1);
            transaction.signatures = first.cycle().take(count).cloned().collect();
            assert!(fault(&transaction, 1, 0).contains(expected));
        }
    }
}
