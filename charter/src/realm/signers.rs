//! Whose signature counts for what.

use smallvec::SmallVec;

use super::{Realm, Step};
use crate::council::Seat;
use crate::entry::Entry;
use crate::rejection::Rejection;
use crate::value::Account;

impl Realm {
    /// Whether any signer of `entry` could count. If none could, it is rejected whatever it says, and may be dropped unread.
    pub fn knows_a_signer(&self, entry: &Entry) -> bool {
        let mut active = entry.required_auths.iter().map(String::as_str);
        let Some(charter) = self.charter() else {
            return active.any(|signer| signer == self.name.as_str());
        };
        active.any(|signer| charter.seat(signer).is_some() || self.principals.contains_key(signer))
            || signers_in_any_role(entry).any(|signer| self.hosts.contains_key(signer))
    }

    /// The accounts that could sign the next accepted entry, sorted. Their histories hold every entry that matters.
    pub fn signers(&self) -> Vec<Account> {
        let Some(charter) = self.charter() else { return vec![self.name.clone()] };
        let seats = charter.seats().iter().map(|seat| &seat.account);
        let mut accounts: Vec<Account> =
            seats.chain(self.principals.keys()).chain(self.hosts.keys()).cloned().collect();
        accounts.sort();
        accounts.dedup();
        accounts
    }

    /// The present seats that signed; an error if none did.
    pub(super) fn signing_seats(&self, step: &Step<'_>) -> Result<SmallVec<[&Seat; 8]>, Rejection> {
        let seats = self.founded()?.charter.seats().iter();
        let signing: SmallVec<_> =
            seats.filter(|seat| step.is_signed_by(seat.account.as_str())).collect();
        if signing.is_empty() { Err(Rejection::NoSeatSigned) } else { Ok(signing) }
    }

    /// Demands the signature of a registered principal that is not stopped.
    pub(super) fn require_principal(
        &self,
        account: &Account,
        step: &Step<'_>,
    ) -> Result<(), Rejection> {
        self.registered_principal(account.as_str())?;
        step.require_signature(account)?;
        self.stops
            .on_principal(account.as_str())
            .map_or(Ok(()), |stop| Err(Rejection::SignerStopped(stop.target.clone())))
    }

    /// Demands the signature of a registered host, stopped or not.
    pub(super) fn require_host(&self, account: &str, step: &Step<'_>) -> Result<(), Rejection> {
        self.registered_host(account)?;
        if signers_in_any_role(step.entry).any(|signer| signer == account) {
            Ok(())
        } else {
            Err(Rejection::MissingHostSignature(account.to_owned()))
        }
    }

    /// Demands the signature of a registered host that is not stopped.
    pub(super) fn require_running_host(
        &self,
        account: &str,
        step: &Step<'_>,
    ) -> Result<(), Rejection> {
        self.require_host(account, step)?;
        self.stops
            .on_host(account)
            .map_or(Ok(()), |stop| Err(Rejection::SignerStopped(stop.target.clone())))
    }

    /// Whether some registered host that is not stopped signed.
    pub(super) fn a_running_host_signed(&self, step: &Step<'_>) -> bool {
        signers_in_any_role(step.entry)
            .any(|signer| self.hosts.contains_key(signer) && self.stops.on_host(signer).is_none())
    }
}

impl Step<'_> {
    /// Posting authority never counts here, since Hive users lend it to apps.
    pub(super) fn is_signed_by(&self, account: &str) -> bool {
        self.entry.required_auths.iter().any(|signer| signer == account)
    }

    pub(super) fn require_signature(&self, account: &Account) -> Result<(), Rejection> {
        if self.is_signed_by(account.as_str()) {
            Ok(())
        } else {
            Err(Rejection::MissingSignature(account.clone()))
        }
    }
}

fn signers_in_any_role(entry: &Entry) -> impl Iterator<Item = &str> {
    entry.required_auths.iter().chain(&entry.required_posting_auths).map(String::as_str)
}
