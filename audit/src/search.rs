//! Did this agent or visit touch this resource between these dates?

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use qkernel_charter::{AgentId, Capability, Log, Mandate, Name, Realm, Request, Time};
use qkernel_record::{Call, Event, owner_of};
use serde::Serialize;

use crate::log::{ANCHOR_GRACE_SECONDS, Actions, audit_logs};
use crate::{Action, Error, Evidence, Kind, LogReport, Replay, Resource};

/// What to look for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Query {
    /// Whose permits.
    pub subject: Subject,
    /// The requests that count. `*:/data` means any action on `/data` or below it.
    pub touching: Capability,
    /// The first and the last second.
    pub between: RangeInclusive<Time>,
}

/// Whom a search is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// One agent.
    Agent(AgentId),
    /// Every mandate with this visit id.
    Visit(Name),
}

/// What a search found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Searched {
    /// The answer.
    pub answer: Answer,
    /// How many permits match.
    pub total: u64,
    /// The first 1,000 of them.
    pub matches: Vec<Action>,
    /// Where else a match could lie.
    pub gaps: Vec<Gap>,
}

/// The answer to a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Answer {
    /// A permit matches.
    Yes,
    /// None does, and nothing that could hold one is missing.
    No,
    /// None that could be read does.
    Unknown,
}

/// Something that a search could not see into.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// `sealed`, `erased`, `malformed`, `log_missing`, `log_in_doubt`, `unanchored` or `history_too_short`.
    pub reason: &'static str,
    /// The log.
    pub log: Option<String>,
    /// Its first and last record in question, as an `unseal` names them.
    pub records: Option<(u64, u64)>,
    /// The same in words, which are safe to print.
    pub message: String,
}

impl Query {
    /// A query over all of `between`.
    pub fn new(subject: Subject, touching: Capability, between: RangeInclusive<Time>) -> Self {
        Self { subject, touching, between }
    }
}

/// Audits the logs, and looks for permits in them. With no logs it says which records to ask for.
pub fn search(replay: &Replay, evidence: &Evidence, query: &Query) -> Result<Searched, Error> {
    let scope = Scope::new(replay.realm(), &query.subject);
    let (mut matches, mut total) = (Actions::default(), 0);
    let mut unread = BTreeMap::<(String, &'static str), (u64, u64)>::new();
    let mut latest = BTreeMap::<String, u64>::new();
    let reports = audit_logs(replay, evidence, |seen| {
        let (index, mut is_match) = (seen.stored.index, false);
        if query.between.contains(&seen.time()) {
            match latest.get_mut(seen.log) {
                Some(latest) => *latest = index,
                None => drop(latest.insert(seen.log.to_owned(), index)),
            }
            if let Event::Intent(call) = &seen.stored.record.event
                && scope.includes(call)
            {
                match touches(&query.touching, call.action, &seen.resource) {
                    Ok(touches) => is_match = touches,
                    Err(reason) => {
                        unread.entry((seen.log.to_owned(), reason)).or_insert((index, index)).1 =
                            index
                    }
                }
            }
        }
        total += u64::from(is_match);
        matches.see(seen, is_match && total <= MAX_MATCHES);
        Ok(())
    })?;

    let mut gaps: Vec<Gap> = unread
        .into_iter()
        .map(|((log, reason), records)| unread_gap(reason, &log, records))
        .collect();
    let relevant = reports.iter().filter(|report| scope.may_be_in(&report.log));
    gaps.extend(relevant.filter_map(|report| doubt(report, latest.get(&report.log).copied())));
    let is_missing = |log: &&Log| {
        let needed = replay.indexes(log.id.as_str(), *query.between.start(), *query.between.end());
        let covers = |(first, last)| {
            needed.as_ref().is_none_or(|it| first <= *it.start() && *it.end() <= last)
        };
        !reports.iter().any(|it| it.log == log.id.as_str() && it.range.is_none_or(covers))
    };
    let missing =
        replay.realm().logs().filter(is_missing).filter(|log| scope.may_be_in(log.id.as_str()));
    gaps.extend(missing.filter_map(|log| missing_gap(replay, log, query)));
    gaps.extend(history_gap(replay, *query.between.end()));

    let answer = match (total, gaps.is_empty()) {
        (1.., _) => Answer::Yes,
        (0, true) => Answer::No,
        (0, false) => Answer::Unknown,
    };
    Ok(Searched { answer, total, matches: matches.into_sorted(), gaps })
}

/// The subject, as records and the names of logs show it.
struct Scope<'r> {
    realm: &'r Realm,
    subject: &'r Subject,
    mandates: Vec<&'r Mandate>,
    /// How the names of logs begin that hosts keep for others.
    owners: BTreeSet<&'r str>,
}

impl<'r> Scope<'r> {
    fn new(realm: &'r Realm, subject: &'r Subject) -> Self {
        let is_ours = |mandate: &&Mandate| match subject {
            Subject::Agent(agent) => mandate.terms.agent == *agent,
            Subject::Visit(visit) => mandate.terms.visit.as_ref() == Some(visit),
        };
        let mandates: Vec<_> = realm.mandates().filter(is_ours).collect();
        let principals = realm.principals().into_iter().map(|it| it.account.as_str());
        let mut owners: BTreeSet<_> =
            principals.chain(realm.logs().map(|log| log.id.host())).collect();
        owners.extend(realm.mandates().map(|mandate| mandate.terms.principal.as_str()));
        mandates.iter().for_each(|mandate| _ = owners.remove(mandate.terms.principal.as_str()));
        if let Subject::Agent(agent) = subject {
            owners.remove(agent.principal());
        }
        Self { realm, subject, mandates, owners }
    }

    fn includes(&self, call: &Call<'_>) -> bool {
        match (self.subject, call.mandate) {
            (Subject::Agent(agent), _) => agent.as_str() == call.agent,
            (_, Some(charged)) => self.mandates.iter().any(|it| it.reference.as_str() == charged),
            // A call that was only observed is charged to no mandate.
            (_, None) => self.mandates.iter().any(|it| it.terms.agent.as_str() == call.agent),
        }
    }

    /// Any log may hold the subject's records, unless it is named for another owner or visit and reports none of its spending.
    fn may_be_in(&self, log: &str) -> bool {
        let name = log.split_once('/').map_or(log, |(_, name)| name);
        let is_anothers = match name.split_once('_') {
            Some((_, visit)) => {
                let is_named =
                    |it: &Mandate| it.terms.visit.as_ref().is_some_and(|it| it.as_str() == visit);
                self.owners.contains(owner_of(log))
                    || self.realm.mandates().any(is_named)
                        && !self.mandates.iter().any(|it| is_named(it))
            }
            None => self.owners.contains(owner_of(log)),
        };
        let has_spending =
            |log: &Log| self.mandates.iter().any(|it| log.spent(it.reference.as_str()) > 0);
        !is_anothers || self.realm.log(log).is_some_and(has_spending)
    }
}

/// Whether a permit falls under `wanted`, or why that cannot be said.
fn touches(wanted: &Capability, action: &str, resource: &Resource) -> Result<bool, &'static str> {
    // A malformed request could have reached anything.
    let Some(overlap) =
        Request::parse(action).ok().filter(|it| it.action() == action).and(action.parse().ok())
    else {
        return Err("malformed");
    };
    let Some(overlap) = wanted.intersect(&overlap) else { return Ok(false) };
    match resource {
        _ if overlap.segments().next().is_none() => Ok(true),
        Resource::None => Ok(false),
        Resource::Open(resource) => Request::parse(&format!("{action}:{resource}"))
            .map(|it| wanted.covers(&it))
            .map_err(|_| "malformed"),
        Resource::Erased => Err("erased"),
        Resource::Sealed => Err("sealed"),
    }
}

fn unread_gap(reason: &'static str, log: &str, (first, last): (u64, u64)) -> Gap {
    let why = match reason {
        "sealed" => "have sealed resources; an unseal of that range would tell",
        "erased" => "have lost their resources, so nothing can tell any more",
        _ => "were let through with malformed requests",
    };
    let message = format!("permits among records {first} to {last} of {log} {why}");
    Gap { reason, log: Some(log.to_owned()), records: Some((first, last)), message }
}

/// `latest` is the log's last record within the dates.
fn doubt(report: &LogReport, latest: Option<u64>) -> Option<Gap> {
    let log = &report.log;
    let taints = |kind: Kind| {
        kind.taints_the_record() && kind != Kind::ErasedWithoutOrder || kind == Kind::BeyondHistory
    };
    let (reason, records, message) = match report.findings.iter().find(|it| taints(it.kind)) {
        Some(finding) => (
            "log_in_doubt",
            (finding.first, finding.last),
            format!("{log} cannot be relied on: {finding}"),
        ),
        None if report.range.is_some() => return None,
        None => {
            let (first, last) = (report.verified, latest.filter(|last| *last >= report.verified)?);
            let message = format!(
                "records {first} to {last} of {log} are not anchored, so the host could have left some out"
            );
            ("unanchored", (first, last), message)
        }
    };
    Some(Gap { reason, log: Some(log.clone()), records: Some(records), message })
}

fn missing_gap(replay: &Replay, log: &Log, query: &Query) -> Option<Gap> {
    let (from, to) = query.between.clone().into_inner();
    let (first, last) = replay.indexes(log.id.as_str(), from, to)?.into_inner();
    let advice = if log.erased.is_some() {
        "it is erased, but its skeleton may rule them out"
    } else {
        "ask its host for it"
    };
    let message = format!(
        "by its anchors, records {first} to {last} of {} may lie within the dates; {advice}",
        log.id
    );
    Some(Gap {
        reason: "log_missing",
        log: Some(log.id.to_string()),
        records: Some((first, last)),
        message,
    })
}

fn history_gap(replay: &Replay, to: Time) -> Option<Gap> {
    let due = to.plus(replay.realm().limits().anchor_interval_seconds + ANCHOR_GRACE_SECONDS);
    let end = replay.through().time;
    let message =
        format!("the history ends at {end}, and anchors of these dates may come until {due}");
    (end < due).then_some(Gap { reason: "history_too_short", log: None, records: None, message })
}

const MAX_MATCHES: u64 = 1000;
