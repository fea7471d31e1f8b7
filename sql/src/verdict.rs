//! What the fold adds to a row of the entry log.

use std::collections::BTreeSet;

use qkernel_charter::{Change, Entry, EntryId, Hash, Message, Realm, Visible};
use serde::Serialize;

/// The columns that the fold adds, which the mirror writes and an auditor compares.
#[doc(hidden)]
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    pub id: EntryId,
    pub signer: String,
    pub r#type: Option<&'static str>,
    pub subjects: BTreeSet<String>,
    pub digest: Option<Hash>,
    pub rejection: Option<&'static str>,
    pub explanation: Option<String>,
}

impl Verdict {
    /// Applies `entry` to `realm`, and also gives what it changed.
    pub fn of(entry: &Entry, realm: &mut Realm) -> (Self, Vec<Change>) {
        let mut verdict = Self {
            id: entry.id(),
            signer: known_signer(entry, realm).to_owned(),
            r#type: None,
            subjects: BTreeSet::new(),
            digest: None,
            rejection: None,
            explanation: None,
        };
        match realm.apply(entry) {
            Ok(accepted) => {
                verdict.r#type = Some(accepted.kind);
                verdict.digest = Some(realm.digest());
                verdict.subjects =
                    accepted.changes.iter().filter_map(|change| subject(change, realm)).collect();
                (verdict, accepted.changes)
            }
            Err(rejection) => {
                verdict.r#type = Message::parse(&entry.json).ok().map(|it| it.body.kind());
                verdict.rejection = Some(rejection.code());
                verdict.explanation = Some(Visible(&rejection.to_string()).to_string());
                (verdict, Vec::new())
            }
        }
    }

    pub fn is_accepted(&self) -> bool {
        self.rejection.is_none()
    }
}

/// The first signer who counts, or the realm account before there is any.
fn known_signer<'a>(entry: &'a Entry, realm: &'a Realm) -> &'a str {
    let is_host = |account: &&String| realm.host(account).is_some();
    let has_a_part = |account: &&String| {
        is_host(account)
            || realm.principal(account).is_some()
            || realm.charter().is_some_and(|charter| charter.seat(account).is_some())
    };
    let signer = entry.required_auths.iter().find(has_a_part);
    let signer = signer.or_else(|| entry.required_posting_auths.iter().find(is_host));
    signer.map_or(realm.name().as_str(), String::as_str)
}

/// What an entry can be looked up by. Where a stop could name the same thing, it is spelt as that target.
fn subject(change: &Change, realm: &Realm) -> Option<String> {
    Some(match change {
        Change::Charter | Change::Protocol => "realm".to_owned(),
        Change::Part(name) => format!("grant:{name}"),
        Change::Principal(account) => format!("principal:{account}"),
        Change::Host(account) => format!("host:{account}"),
        Change::Enclave(name) => format!("enclave:{name}"),
        Change::Rule(name) => format!("rule:{name}"),
        Change::Mandate(mandate) => {
            format!("agent:{}", realm.mandate(mandate.as_str())?.terms.agent)
        }
        Change::Proposal(id) => format!("proposal:{id}"),
        Change::Stop(target) => target.to_string(),
        Change::Review(id) => format!("review:{id}"),
        Change::Log(id) => format!("log:{id}"),
        _ => return None,
    })
}
