//! What an entry or a proposal would change, as data for whoever shows it to a signer.

mod agent;
mod diff;
mod tally;

pub use agent::{Impact, Shift};
pub use diff::{Difference, Edit, Line};
use serde::Serialize;
pub use tally::{Coalitions, Tally};

use crate::capability::{Capability, Request};
use crate::entry::Terms;
use crate::realm::{Change, Mandate, Realm, Stage};
use crate::rejection::Rejection;
use crate::value::{EntryId, Time};

/// All that differs between two states of a realm. Its texts come from the chain: escape them for display.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Outlook {
    /// What changes.
    pub diff: Vec<Difference>,
    /// Which live agents gain or lose what.
    pub impact: Vec<Impact>,
    /// The proposals that become void.
    pub voids: Vec<EntryId>,
    /// What a new mandate names and does not wholly get.
    pub excess: Vec<Excess>,
}

/// A capability of a mandate that goes beyond the platform grant or the principal's ceiling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Excess {
    /// What the mandate names.
    pub asked: Capability,
    /// The pieces of it that are granted; often none.
    pub granted: Vec<Capability>,
}

impl Outlook {
    /// What the proposal whose text is `json` would change if it took effect at `time`. Empty for any other entry.
    pub fn of_proposal(realm: &Realm, json: &str, time: Time) -> Result<Self, Rejection> {
        let enacted = realm.preview(json, time)?;
        Ok(enacted.map(|it| Self::between(realm, &it.realm, &it.changes, time)).unwrap_or_default())
    }

    /// What `changes` did in leading from one state to the other.
    pub fn between(before: &Realm, after: &Realm, changes: &[Change], time: Time) -> Self {
        let impact = Impact::each(before, after, changes, time).collect();
        Self { impact, ..Self::without_impact(before, after, changes, time) }
    }

    /// The same with `impact` left empty, which is quick however many agents there are.
    #[doc(hidden)]
    pub fn without_impact(before: &Realm, after: &Realm, changes: &[Change], time: Time) -> Self {
        let voided = |change: &Change| match change {
            Change::Proposal(id) => {
                matches!(after.proposal(*id)?.stage, Stage::Void { .. }).then_some(*id)
            }
            _ => None,
        };
        let new = mandates_in(after, changes)
            .find(|mandate| before.mandate(mandate.reference.as_str()).is_none());
        Self {
            diff: Difference::between(before, after, changes, time),
            impact: Vec::new(),
            voids: changes.iter().filter_map(voided).collect(),
            excess: new.map(|mandate| Excess::of(&mandate.terms, after)).unwrap_or_default(),
        }
    }
}

impl Excess {
    /// Stopped parts count here, since a stop can be lifted.
    fn of(terms: &Terms, realm: &Realm) -> Vec<Self> {
        let ceiling = realm.principal(terms.principal.as_str()).and_then(|it| it.ceiling.as_ref());
        let is_denied = |piece: &Capability| {
            piece.segments().next().is_some()
                && Request::parse(piece.as_str())
                    .is_ok_and(|it| realm.parts().any(|part| part.deny.covering(&it).is_some()))
        };
        let excess = |asked: Capability| {
            let allowed = realm.parts().flat_map(|part| part.allow.iter());
            let mut granted: Vec<_> = allowed.filter_map(|it| it.intersect(&asked)).collect();
            if let Some(ceiling) = ceiling {
                let under = |piece| ceiling.iter().filter_map(move |top| top.intersect(piece));
                granted = granted.iter().flat_map(under).collect();
            }
            granted.retain(|piece| !is_denied(piece));
            let is_whole = granted.iter().any(|piece| piece.includes(&asked));
            (!is_whole).then(|| Self { asked, granted: Capability::minimal(granted) })
        };
        terms.capabilities.iter().filter_map(excess).collect()
    }
}

fn mandates_in<'a>(realm: &'a Realm, changes: &[Change]) -> impl Iterator<Item = &'a Mandate> {
    changes.iter().filter_map(|change| match change {
        Change::Mandate(reference) => realm.mandate(reference.as_str()),
        _ => None,
    })
}
