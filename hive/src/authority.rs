//! Who may sign for an account, by the rules in force since hard fork 28.
//!
//! A role is met only by its own authority, so an owner key does not stand in for an active one.
//! Roles may be mixed in one transaction, and a signature that is not needed does no harm.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use crate::{PublicKey, text::printable, wire::pairs};

/// Weighted keys and accounts, and the weight that must sign.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Authority {
    /// The weight needed. Zero lets anyone act, with no signature.
    pub weight_threshold: u32,
    /// Accounts that count when their own authority is met.
    #[serde(with = "pairs")]
    pub account_auths: BTreeMap<String, u16>,
    /// Keys that count when they sign.
    #[serde(with = "pairs")]
    pub key_auths: BTreeMap<PublicKey, u16>,
}

impl Authority {
    /// The most keys and accounts that one authority may list.
    pub const MAX_MEMBERS: usize = 40;
    /// How many levels of listed accounts a node follows.
    pub const MAX_DEPTH: usize = 2;
    /// How many accounts a node visits for one authority.
    pub const MAX_ACCOUNTS_VISITED: usize = 125;

    /// The authority of one key alone.
    pub fn from_key(key: PublicKey) -> Self {
        Self { weight_threshold: 1, account_auths: BTreeMap::new(), key_auths: [(key, 1)].into() }
    }

    /// Whether all its members together fall short of the threshold.
    pub fn is_impossible(&self) -> bool {
        let weights = self.account_auths.values().chain(self.key_auths.values());
        weights.copied().map(u64::from).sum::<u64>() < self.weight_threshold.into()
    }

    /// The weight that `signers` carry here, when this is an account's authority for `role`.
    /// Like a node, it stops counting at the threshold.
    pub fn signed_weight(
        &self,
        role: Role,
        signers: &[PublicKey],
        accounts: &(impl Authorities + ?Sized),
    ) -> Result<u32, AuthorityError> {
        Tally::new(role, signers, accounts).weigh(self)
    }
}

/// One of an account's three authorities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Changes the owner authority.
    Owner,
    /// Moves funds, and changes the other authorities.
    Active,
    /// Posts and votes.
    Posting,
}

impl Role {
    /// Every role, strongest first.
    #[doc(hidden)]
    pub const ALL: [Self; 3] = [Self::Owner, Self::Active, Self::Posting];

    /// The role by which an account is judged when an authority of this role lists it.
    #[doc(hidden)]
    pub fn of_listed_accounts(self) -> Self {
        if self == Self::Posting { Self::Posting } else { Self::Active }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Active => "active",
            Self::Posting => "posting",
        }
    }
}

impl AsRef<str> for Role {
    fn as_ref(&self) -> &str {
        self.name()
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Where accounts' authorities are looked up.
pub trait Authorities {
    /// The authority of `account` for `role`, or `None` if there is no such account.
    fn authority(&self, account: &str, role: Role) -> Option<&Authority>;
}

/// Whose signatures an operation or a transaction needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RequiredAuthorities {
    /// Accounts whose owner authority is needed.
    pub owner: BTreeSet<String>,
    /// Accounts whose active authority is needed.
    pub active: BTreeSet<String>,
    /// Accounts whose posting authority is needed.
    pub posting: BTreeSet<String>,
    /// Authorities that the operation itself spells out, as a recovery does.
    pub other: Vec<Authority>,
}

impl RequiredAuthorities {
    /// The need for one role of one account.
    pub fn of(account: &str, role: Role) -> Self {
        let mut required = Self::default();
        let accounts = match role {
            Role::Owner => &mut required.owner,
            Role::Active => &mut required.active,
            Role::Posting => &mut required.posting,
        };
        accounts.insert(account.to_owned());
        required
    }

    /// Each account with the role that is needed of it: active, then owner, then posting.
    pub fn accounts(&self) -> impl Iterator<Item = (&str, Role)> {
        [(&self.active, Role::Active), (&self.owner, Role::Owner), (&self.posting, Role::Posting)]
            .into_iter()
            .flat_map(|(names, role)| names.iter().map(move |name| (name.as_str(), role)))
    }

    /// Checks that `signers` meet every need, and names the one that a node would miss first.
    pub fn check(
        &self,
        signers: &[PublicKey],
        accounts: &(impl Authorities + ?Sized),
    ) -> Result<(), AuthorityError> {
        let mut posting = Tally::new(Role::Posting, signers, accounts);
        self.posting.iter().try_for_each(|name| posting.require(name, Role::Posting))?;

        let mut active = Tally::new(Role::Active, signers, accounts);
        for authority in &self.other {
            if active.weigh(authority)? < authority.weight_threshold {
                return Err(AuthorityError::MissingOther);
            }
        }
        self.active.iter().try_for_each(|name| active.require(name, Role::Active))?;
        self.owner.iter().try_for_each(|name| active.require(name, Role::Owner))
    }

    pub(crate) fn merge(&mut self, more: Self) {
        self.owner.extend(more.owner);
        self.active.extend(more.active);
        self.posting.extend(more.posting);
        self.other.extend(more.other);
    }
}

/// Why signatures do not authorize a transaction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AuthorityError {
    /// Too little of an account's authority signed.
    #[error(
        "the {role} authority of {} has weight {weight} of the {threshold} needed; \
         sign with its {role} key",
        printable(account, 32)
    )]
    #[non_exhaustive]
    Missing {
        /// Whose authority.
        account: String,
        /// Which of its authorities.
        role: Role,
        /// The weight that signed.
        weight: u32,
        /// The weight needed.
        threshold: u32,
    },
    /// Too little signed of an authority that the operation spells out.
    #[error("an authority that the operation names has not signed; sign with its keys too")]
    MissingOther,
    /// An account is not on the chain.
    #[error("there is no account {} on this chain; check the name", printable(.0, 32))]
    UnknownAccount(String),
    /// The needs of this kind of operation are not known here.
    #[error("cannot tell who must sign a {} operation; use a general wallet", printable(.0, 64))]
    UnknownOperation(String),
}

/// Counts weight in a node's order and within its limits, since both can change the outcome.
struct Tally<'a, A: ?Sized> {
    listed_role: Role,
    signers: &'a [PublicKey],
    accounts: &'a A,
    approved: BTreeSet<String>,
    visited: usize,
}

impl<'a, A: Authorities + ?Sized> Tally<'a, A> {
    fn new(role: Role, signers: &'a [PublicKey], accounts: &'a A) -> Self {
        let listed_role = role.of_listed_accounts();
        Self { listed_role, signers, accounts, approved: BTreeSet::new(), visited: 0 }
    }

    fn require(&mut self, account: &str, role: Role) -> Result<(), AuthorityError> {
        let authority = self.look_up(account, role)?;
        let (weight, threshold) = (self.weigh(authority)?, authority.weight_threshold);
        if weight < threshold {
            return Err(AuthorityError::Missing {
                account: account.into(),
                role,
                weight,
                threshold,
            });
        }
        Ok(())
    }

    fn weigh(&mut self, authority: &Authority) -> Result<u32, AuthorityError> {
        self.visited = 1;
        self.weigh_at(authority, 0)
    }

    fn weigh_at(&mut self, authority: &Authority, depth: usize) -> Result<u32, AuthorityError> {
        let keys = authority.key_auths.iter().take(Authority::MAX_MEMBERS);
        let room = Authority::MAX_MEMBERS - keys.len();
        let signed = keys.filter(|(key, _)| self.signers.contains(key));
        let mut total: u32 = signed.map(|(_, weight)| u32::from(*weight)).sum();

        for (name, weight) in authority.account_auths.iter().take(room) {
            if total >= authority.weight_threshold {
                break;
            }
            if !self.approved.contains(name) {
                if depth == Authority::MAX_DEPTH {
                    continue;
                }
                if self.visited >= Authority::MAX_ACCOUNTS_VISITED {
                    break;
                }
                self.visited += 1;
                let listed = self.look_up(name, self.listed_role)?;
                if self.weigh_at(listed, depth + 1)? < listed.weight_threshold {
                    continue;
                }
                self.approved.insert(name.clone());
            }
            total += u32::from(*weight);
        }
        Ok(total)
    }

    fn look_up(&self, account: &str, role: Role) -> Result<&'a Authority, AuthorityError> {
        let unknown = || AuthorityError::UnknownAccount(account.to_owned());
        self.accounts.authority(account, role).ok_or_else(unknown)
    }
}
