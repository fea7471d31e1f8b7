//! What a change does to the agents that are live.

use std::collections::BTreeSet;

use serde::Serialize;

use super::mandates_in;
use crate::capability::{Capability, Filter, Filters, Request};
use crate::entry::{Part, Target};
use crate::realm::{Change, Realm};
use crate::value::{Account, AgentId, Time};

/// How what one agent may do differs between two states.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Impact {
    /// The agent.
    pub agent: AgentId,
    /// What its effective grant comes to hold, and did not wholly hold before.
    pub gains: Vec<Capability>,
    /// What its effective grant no longer wholly holds.
    pub loses: Vec<Capability>,
    /// The pieces of `loses` that it still holds.
    pub keeps: Vec<Capability>,
    /// The `deny` filters that cut into its grant.
    pub deny: Shift<Filter>,
    /// The `escalate` filters that cut into its grant.
    pub escalate: Shift<Filter>,
    /// The hosts that it can run on.
    pub hosts: Shift<Account>,
}

/// What joins a list, and what leaves it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Shift<T> {
    /// What is new.
    pub added: Vec<T>,
    /// What is gone.
    pub removed: Vec<T>,
}

impl Impact {
    /// Every agent whose authority at `time` differs between two states, by name. Each is worked out as it is taken.
    #[doc(hidden)]
    pub fn each<'a>(
        before: &'a Realm,
        after: &'a Realm,
        changes: &[Change],
        time: Time,
    ) -> impl Iterator<Item = Self> + use<'a> {
        let mut agents = BTreeSet::new();
        let touches_many = |change: &Change| {
            matches!(
                change,
                Change::Part(_)
                    | Change::Principal(_)
                    | Change::Host(_)
                    | Change::Stop(_)
                    | Change::Protocol
            )
        };
        if changes.iter().any(touches_many) {
            agents.extend(after.latest_mandates().map(|mandate| &mandate.terms.agent));
        }
        agents.extend(mandates_in(after, changes).map(|mandate| &mandate.terms.agent));
        let named = changes.iter().filter_map(|change| match change {
            Change::Host(host) | Change::Stop(Target::Host(host)) => Some(host.clone()),
            _ => None,
        });
        let changed: BTreeSet<Account> = named.collect();
        let mut all = changed.clone();
        all.extend(after.hosts().iter().map(|host| host.account.clone()));
        agents.into_iter().filter_map(move |agent| {
            // Under one mandate only the hosts that changed can differ, and a realm may have thousands of others.
            let held = |realm: &'a Realm| Some(&realm.latest_mandate(agent.as_str())?.reference);
            let hosts = if held(before) == held(after) { &changed } else { &all };
            let reach = |realm| Reach::of(agent, realm, hosts, time);
            Self::on(agent, &reach(before), &reach(after))
        })
    }

    fn on(agent: &AgentId, was: &Reach, is: &Reach) -> Option<Self> {
        let loses = beyond(&was.grant, &is.grant);
        let pieces =
            loses.iter().flat_map(|lost| is.grant.iter().filter_map(|it| it.intersect(lost)));
        let impact = Self {
            agent: agent.clone(),
            gains: beyond(&is.grant, &was.grant),
            keeps: Capability::minimal(pieces.collect()),
            loses,
            deny: is.filter_shift(was, |reach| &reach.deny),
            escalate: is.filter_shift(was, |reach| &reach.escalate),
            hosts: if was.grant.is_empty() || is.grant.is_empty() {
                Shift::of(&[], &[])
            } else {
                Shift::of(&was.hosts, &is.hosts)
            },
        };
        let is_same = impact.gains.is_empty()
            && impact.loses.is_empty()
            && impact.deny.is_empty()
            && impact.escalate.is_empty()
            && impact.hosts.is_empty();
        (!is_same).then_some(impact)
    }
}

impl<T: Clone + PartialEq> Shift<T> {
    /// Whether nothing joins or leaves.
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    fn of(was: &[T], is: &[T]) -> Self {
        let only =
            |these: &[T], not: &[T]| these.iter().filter(|it| !not.contains(it)).cloned().collect();
        Self { added: only(is, was), removed: only(was, is) }
    }
}

impl Filter {
    /// Whether some request falls under both this filter and `capability`.
    fn overlaps(&self, capability: &Capability) -> bool {
        // Builds the one request that is likeliest to, and asks both. A `*` in a request is an ordinary character.
        let action = [self.action(), capability.action()]
            .into_iter()
            .max_by_key(|action| action.trim_end_matches('*').len())
            .unwrap_or_default()
            .replace('*', "x");
        let mut patterns = self.segments().peekable();
        let mut segments = Vec::new();
        for segment in capability.segments() {
            let pattern = patterns.next_if(|pattern| *pattern != "**");
            segments.push(pattern.filter(|_| segment == "*").unwrap_or(segment));
        }
        segments.extend(patterns);
        let witness = format!("{action}:{}/", segments.join("/"));
        Request::parse(&witness).is_ok_and(|it| self.covers(&it) && capability.covers(&it))
    }
}

/// All that bounds one agent in one state.
struct Reach {
    grant: Vec<Capability>,
    deny: Vec<Filter>,
    escalate: Vec<Filter>,
    hosts: Vec<Account>,
}

impl Reach {
    fn of(agent: &AgentId, realm: &Realm, hosts: &BTreeSet<Account>, time: Time) -> Self {
        let terms = realm.latest_mandate(agent.as_str()).map(|mandate| &mandate.terms);
        let filters = |list: fn(&Part) -> &Filters, own: Option<&Filters>| {
            let all = realm.parts().map(list).chain(own).flat_map(Filters::iter);
            let mut all: Vec<Filter> = all.cloned().collect();
            all.sort_by(|one, other| one.as_str().cmp(other.as_str()));
            all.dedup();
            all
        };
        let runs_on = |host: &&Account| {
            terms.is_some_and(|terms| terms.may_run_on(host.as_str()))
                && realm.host(host.as_str()).is_some()
                && realm.stop(&Target::Host((*host).clone())).is_none()
        };
        Self {
            grant: realm.effective_grant(agent.as_str(), time),
            deny: filters(|part| &part.deny, None),
            escalate: filters(|part| &part.escalate, terms.map(|terms| &terms.escalate)),
            hosts: hosts.iter().filter(runs_on).cloned().collect(),
        }
    }

    /// A filter counts as added when it is new, or newly cuts into the grant; as removed when it frees a part of it.
    fn filter_shift(&self, was: &Self, list: fn(&Self) -> &Vec<Filter>) -> Shift<Filter> {
        let mut shift = Shift::of(&was.biting(list(was)), &self.biting(list(self)));
        shift.removed = self.biting(&shift.removed);
        shift
    }

    fn biting(&self, filters: &[Filter]) -> Vec<Filter> {
        let bites = |filter: &&Filter| self.grant.iter().any(|held| filter.overlaps(held));
        filters.iter().filter(bites).cloned().collect()
    }
}

fn beyond(these: &[Capability], those: &[Capability]) -> Vec<Capability> {
    these.iter().filter(|it| !those.iter().any(|other| other.includes(it))).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_overlaps_a_capability_only_if_some_request_falls_under_both() {
        for (filter, capability, overlaps) in [
            ("fs.*:**/.env", "fs.read:/data", true),
            ("fs.*:**/.env", "http.call:vendor", false),
            ("fs.write:/srv/**/*.pem", "fs.*:/srv/www", true),
            ("fs.write:/srv/**/*.pem", "fs.*:/data", false),
            ("fs.read:/DATA/secret", "fs.read:/data", true),
            ("fs.read:/data", "fs.read:/data/ledger/q1", true),
            ("fs.read:/data/a*", "fs.read:/data/b", false),
            ("fs.read:/data/a*/x", "fs.read:/*/*", true),
            ("fs.read:/data", "*", true),
            ("*", "fs.read:/", true),
            ("fs.*", "fs", false),
            ("fs.meta.*", "fs.*:/data", true),
        ] {
            let found = filter.parse::<Filter>().unwrap().overlaps(&capability.parse().unwrap());
            assert_eq!(found, overlaps, "{filter} and {capability}");
        }
    }
}
