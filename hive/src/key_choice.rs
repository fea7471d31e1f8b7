//! Which of the keys at hand should sign, or why none will do.

use std::collections::BTreeSet;

use crate::{
    Account, Accounts, Authorities, Authority, AuthorityError, PublicKey, RequiredAuthorities,
    Role, text::printable,
};

/// Picks from `at_hand` keys that meet every need, with none to spare.
///
/// `accounts` comes from [`Client::authorities`](crate::Client::authorities).
pub fn choose_keys(
    required: &RequiredAuthorities,
    accounts: &Accounts,
    at_hand: &[PublicKey],
) -> Result<Vec<PublicKey>, KeyError> {
    let mut chosen = useful_keys(required, accounts, at_hand);
    required.check(&chosen, accounts).map_err(|error| explain(error, accounts, at_hand))?;
    for key in chosen.clone() {
        let without: Vec<_> = chosen.iter().copied().filter(|other| *other != key).collect();
        if required.check(&without, accounts).is_ok() {
            chosen = without;
        }
    }
    Ok(chosen)
}

/// Those of `at_hand` that carry weight towards some need, for a signer who is one of several.
pub fn useful_keys(
    required: &RequiredAuthorities,
    accounts: &(impl Authorities + ?Sized),
    at_hand: &[PublicKey],
) -> Vec<PublicKey> {
    let mut seen: BTreeSet<_> = required.accounts().collect();
    let named = |(name, role)| Some((accounts.authority(name, role)?, role));
    let mut level: Vec<_> = required.accounts().filter_map(named).collect();
    level.extend(required.other.iter().map(|authority| (authority, Role::Active)));

    let mut useful = BTreeSet::new();
    for _ in 0..=Authority::MAX_DEPTH {
        for (authority, role) in std::mem::take(&mut level) {
            let counts = |key: &&PublicKey| authority.key_auths.get(key).is_some_and(|it| *it > 0);
            useful.extend(at_hand.iter().filter(counts));
            let listed = authority.account_auths.keys();
            let listed = listed.map(|name| (name.as_str(), role.of_listed_accounts()));
            level.extend(listed.filter(|account| seen.insert(*account)).filter_map(named));
        }
    }
    useful.into_iter().collect()
}

/// Why the keys at hand cannot authorize a transaction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// There are no keys at hand.
    #[error("no key was given; the {needed} key of {} is needed", name(account))]
    #[non_exhaustive]
    NoKey {
        /// Who must sign.
        account: String,
        /// With which authority.
        needed: Role,
    },
    /// A key is the account's, but for another role.
    #[error("this is the {held} key of {}; the {needed} key is needed", name(account))]
    #[non_exhaustive]
    WrongRole {
        /// Who must sign.
        account: String,
        /// `owner`, `active`, `posting` or `memo`.
        held: &'static str,
        /// With which authority it must sign.
        needed: Role,
    },
    /// No key is the account's.
    #[error(
        "{key} is not a key of {0}, whose {needed} key is needed; \
         check the account's name, and whether its keys were changed",
        name(account)
    )]
    #[non_exhaustive]
    NotItsKey {
        /// Who must sign.
        account: String,
        /// The first key at hand.
        key: PublicKey,
        /// With which authority it must sign.
        needed: Role,
    },
    /// The keys are right, but more must sign.
    #[error(
        "these keys have weight {weight} of the {threshold} that the {needed} authority of {} \
         needs; its other members must sign too",
        name(account)
    )]
    #[non_exhaustive]
    TooLittleWeight {
        /// Who must sign.
        account: String,
        /// With which authority.
        needed: Role,
        /// What the keys at hand carry.
        weight: u32,
        /// What is needed.
        threshold: u32,
    },
    /// Something other than an account's keys is amiss.
    #[error(transparent)]
    Authority(#[from] AuthorityError),
}

fn explain(error: AuthorityError, accounts: &Accounts, at_hand: &[PublicKey]) -> KeyError {
    let AuthorityError::Missing { account, role: needed, weight, threshold } = error else {
        return error.into();
    };
    if !useful_keys(&RequiredAuthorities::of(&account, needed), accounts, at_hand).is_empty() {
        return KeyError::TooLittleWeight { account, needed, weight, threshold };
    }
    let held =
        accounts.get(&account).and_then(|it| at_hand.iter().find_map(|key| role_of(key, it)));
    match (held, at_hand.first()) {
        (Some(held), _) => KeyError::WrongRole { account, held, needed },
        (None, Some(&key)) => KeyError::NotItsKey { account, key, needed },
        (None, None) => KeyError::NoKey { account, needed },
    }
}

fn role_of(key: &PublicKey, account: &Account) -> Option<&'static str> {
    let role =
        Role::ALL.into_iter().find(|role| account.authority(*role).key_auths.contains_key(key));
    role.map(Role::name).or((account.memo_key == *key).then_some("memo"))
}

fn name(account: &str) -> String {
    printable(account, 32)
}
