//! The report as CSV.

use std::io;

use qkernel_charter::Time;
use serde::Serialize;

use super::Report;

#[derive(Default, Serialize)]
struct Row {
    row: &'static str,
    time: Option<Time>,
    result: String,
    kind: String,
    log: String,
    first: Option<u64>,
    last: Option<u64>,
    block: Option<u32>,
    by: String,
    text: String,
}

impl Report {
    /// Writes one table, with a row for the audit and for each log, finding and milestone.
    pub fn write_csv(&self, output: impl io::Write) -> io::Result<()> {
        let mut table = csv::Writer::from_writer(output);
        for row in self.rows() {
            table.serialize(Row {
                log: inert(&row.log),
                by: inert(&row.by),
                text: inert(&row.text),
                ..row
            })?;
        }
        table.flush()
    }

    fn rows(&self) -> Vec<Row> {
        let history = &self.history;
        let mut rows = vec![Row {
            row: "audit",
            time: Some(history.time),
            result: self.outcome.to_string(),
            block: Some(history.block),
            text: format!("{} at digest {}: {}", history.realm, history.digest, self.headline()),
            ..Row::default()
        }];
        for log in &self.logs {
            let (result, text) = (log.outcome().to_string(), log.overview().join(". "));
            rows.push(Row { row: "log", result, log: log.log.clone(), text, ..Row::default() });
            rows.extend(log.findings.iter().map(|finding| Row {
                row: "finding",
                time: finding.time,
                result: finding.severity.to_string(),
                kind: finding.kind.to_string(),
                log: log.log.clone(),
                first: Some(finding.first),
                last: Some(finding.last),
                text: finding.message.clone(),
                ..Row::default()
            }));
        }
        rows.extend(self.logs_not_given.iter().map(|log| Row {
            row: "log",
            result: "not_given".into(),
            log: log.to_string(),
            text: "its host anchored it, and it was not handed over".into(),
            ..Row::default()
        }));
        rows.extend(self.timeline.iter().map(|milestone| Row {
            row: "milestone",
            time: Some(milestone.time),
            kind: milestone.kind.into(),
            log: milestone.log.clone().unwrap_or_default(),
            first: milestone.record,
            last: milestone.record,
            block: milestone.block,
            by: milestone.by.join(" "),
            text: milestone.text.clone(),
            ..Row::default()
        }));
        rows
    }
}

/// Keeps a spreadsheet from running a cell as a formula. Where semicolons part columns, a cell also starts after each.
fn inert(cell: &str) -> String {
    let guard = |piece: &str| {
        let is_formula = piece.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        if is_formula { format!("'{piece}") } else { piece.to_owned() }
    };
    cell.split(';').map(guard).collect::<Vec<_>>().join(";")
}
