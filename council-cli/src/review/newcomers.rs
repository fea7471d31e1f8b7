//! The accounts that entries would give a part in the realm.
//!
//! The fold does not know which accounts exist, and on Hive anyone may take a free name. So a misspelt principal is
//! accepted, and belongs to whoever creates it first.

use qkernel_charter::{Account, Act, Body, Realm};
use qkernel_hive::{Accounts, Operation};

use super::messages;

pub(crate) fn newcomers(operations: &[Operation], realm: &Realm) -> Vec<Account> {
    messages(operations).flat_map(|message| named_by(&message.body, realm)).collect()
}

/// With no `accounts` at all the chain was not asked, and nothing is known.
pub(super) fn missing(body: &Body, realm: &Realm, accounts: &Accounts) -> Vec<String> {
    let is_missing = |name: &Account| !accounts.is_empty() && !accounts.contains_key(name.as_str());
    let warning = |name| {
        format!(
            "{name} is no account on this chain, and whoever creates it gets this authority; check the name"
        )
    };
    named_by(body, realm).into_iter().filter(is_missing).map(warning).collect()
}

fn named_by(body: &Body, realm: &Realm) -> Vec<Account> {
    let of = |act: &Act| match act {
        Act::Principal(it) => vec![it.account.clone()],
        Act::Host(it) => vec![it.account.clone()],
        Act::Mandate(terms) => terms.approvers.clone(),
        other => realm.charter().map(|charter| other.incoming_seats(charter)).unwrap_or_default(),
    };
    match body {
        Body::Genesis { acts, .. } => acts.iter().flat_map(of).collect(),
        Body::Proposal { act, .. } => of(act),
        Body::Mandate(terms) => terms.approvers.clone(),
        Body::Approve(id) | Body::Commit(id) => {
            realm.proposal(*id).map(|it| of(&it.act)).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}
