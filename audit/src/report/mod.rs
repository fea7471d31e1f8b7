//! The result of an audit, for programs, spreadsheets and people.

mod chart;
mod html;
mod table;
mod timeline;

use qkernel_charter::LogId;
use serde::Serialize;
pub use timeline::Milestone;

use crate::log::audit_logs;
use crate::{Error, Evidence, LogReport, Outcome, Replay, Scope, Summary};

/// All that an audit found. The same history and evidence always give the same report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of its JSON form.
    pub format: &'static str,
    /// The worst that was found in any log. It is never clean while a log is not given.
    pub outcome: Outcome,
    /// The history that the logs were held against.
    pub history: Summary,
    /// Each log.
    pub logs: Vec<LogReport>,
    /// The logs that were asked for. If it is empty, those are all that the same hosts have anchored.
    pub scope: Vec<Scope>,
    /// The anchored logs in that scope that were not handed over.
    pub logs_not_given: Vec<LogId>,
    /// What the council, the principals and the hosts did, oldest first. Anchors are left out.
    pub timeline: Vec<Milestone>,
}

/// Verifies each log against its anchors, and decides each of its records again.
pub fn audit(replay: &Replay, evidence: &Evidence) -> Result<Report, Error> {
    let logs_not_given = evidence.missing_logs(replay.realm())?;
    let mut logs = audit_logs(replay, evidence, |_| Ok(()))?;
    let mut timeline = timeline::of_chain(replay);
    logs.iter_mut().for_each(|log| timeline.append(&mut log.milestones));
    timeline.sort_by_key(|milestone| milestone.time);

    Ok(Report {
        format: "qkernel-audit-report/1",
        outcome: outcome_of(&logs, &logs_not_given),
        history: replay.summary(),
        logs,
        scope: evidence.scope.iter().cloned().collect(),
        logs_not_given,
        timeline,
    })
}

pub(crate) fn outcome_of(logs: &[LogReport], not_given: &[LogId]) -> Outcome {
    let at_best = if not_given.is_empty() { Outcome::Clean } else { Outcome::CouldNotCheck };
    logs.iter().map(LogReport::outcome).fold(at_best, Outcome::max)
}

impl Report {
    /// Its outcome in a sentence.
    pub fn headline(&self) -> String {
        let count = |outcome| {
            let totals = self.logs.iter().flat_map(|log| &log.totals);
            totals
                .filter(|(kind, _)| Outcome::from(kind.severity()) == outcome)
                .map(|(_, total)| total)
                .sum()
        };
        let result = match (self.outcome, count(self.outcome)) {
            (Outcome::FaultsFound, faults) => format!("{} found", counted(faults, "fault")),
            (Outcome::CouldNotCheck, _) => {
                "no fault found, but not everything could be checked".into()
            }
            (Outcome::Clean, 0) => "clean".into(),
            (Outcome::Clean, notices) => format!("clean, with {}", counted(notices, "notice")),
        };
        let scope: Vec<String> = self.scope.iter().map(Scope::to_string).collect();
        if scope.is_empty() { result } else { format!("{result} (scope: {})", scope.join(", ")) }
    }
}

impl LogReport {
    /// What it holds and how much of that was checked, in a few sentences.
    pub fn overview(&self) -> Vec<String> {
        let counts = &self.counts;
        let mut lines = vec![
            format!(
                "{} read, {} verified against {}",
                counted(self.records, "record"),
                self.verified,
                counted(self.anchors, "anchor")
            ),
            format!(
                "{}, {}, {}",
                counted(counts.permits, "permit"),
                counted(counts.refusals, "refusal"),
                counted(counts.escalations, "escalation")
            ),
        ];
        if let Some((first, last)) = self.range {
            lines.push(format!(
                "records {first} to {last} only: spending and missing outcomes were not checked"
            ));
        }
        if counts.permits_with_unread_resource > 0 {
            let permits = counted(counts.permits_with_unread_resource, "permit");
            lines.push(format!("skeleton only: all but the resource was checked for {permits}"));
        }
        lines
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
