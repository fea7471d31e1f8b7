//! The report as one page, which loads nothing and runs nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Report, chart};
use crate::{Finding, LogReport, Milestone};

impl Report {
    /// A self-contained HTML page.
    pub fn to_html(&self) -> String {
        let history = &self.history;
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { "Audit of " (history.realm) ": " (self.headline()) }
                    style { (PreEscaped(include_str!("report.css"))) }
                }
                body {
                    h1 { "Audit of " (history.realm) }
                    p class={ "outcome " (self.outcome) } { (self.headline()) }
                    dl {
                        dt { "History" }
                        dd { "to block " (history.block) " at " (history.time) ", " (history.accepted) " entries accepted" }
                        dt { "Genesis" }
                        dd { @if let Some(id) = history.genesis { code { (id) } } @else { "none" } }
                        dt { "State digest" }
                        dd { code { (history.digest) } }
                    }
                    p.aside {
                        "To check this history, run " code { "qk audit replay --to-block " (history.block) }
                        " against a node of your own choice, and compare the digest."
                    }
                    h2 { "Logs" }
                    @for log in &self.logs { (section(log)) }
                    @if !self.logs_not_given.is_empty() {
                        p.aside {
                            "These logs are anchored and were not handed over, so they could not be checked:"
                            @for log in &self.logs_not_given { " " code { (log) } }
                        }
                    }
                    h2 { "Timeline" }
                    (chart::draw(self))
                    (self.events())
                }
            }
        };
        page.into_string()
    }

    /// Milestones and dated findings, together.
    fn events(&self) -> Markup {
        let mut rows: Vec<_> = self.timeline.iter().map(|it| (it.time, milestone(it))).collect();
        for log in &self.logs {
            rows.extend(log.findings.iter().filter_map(|it| Some((it.time?, dated(&log.log, it)))));
        }
        rows.sort_by_key(|(time, _)| *time);
        html! {
            table {
                thead { tr { th { "Time" } th { "Kind" } th { "What" } th { "Where" } } }
                tbody { @for (time, cells) in rows { tr { td.short { (time) } (cells) } } }
            }
        }
    }
}

fn section(log: &LogReport) -> Markup {
    let listed = |kind| log.findings.iter().filter(|it| it.kind == kind).count() as u64;
    let mut findings: Vec<&Finding> = log.findings.iter().collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    html! {
        section {
            h3 { (log.log) " " span class={ "badge " (log.outcome()) } { (log.outcome().to_string().replace('_', " ")) } }
            ul { @for line in log.overview() { li { (line) } } }
            @if !findings.is_empty() {
                table {
                    thead { tr { th { "Weight" } th { "Kind" } th { "Records" } th { "Finding" } } }
                    tbody {
                        @for it in findings {
                            tr {
                                td.short { span class={ "badge " (it.severity) } { (it.severity) } }
                                td.short { code { (it.kind) } }
                                td.short { (it.records()) }
                                td { (it.message) }
                            }
                        }
                    }
                }
            }
            @for (kind, total) in log.totals.iter().filter(|(kind, total)| **total > listed(**kind)) {
                p.aside { (total - listed(*kind)) " more of the kind " code { (kind) } " are not listed." }
            }
        }
    }
}

fn milestone(it: &Milestone) -> Markup {
    html! {
        td.short { code { (it.kind) } }
        td { (it.text) @if !it.by.is_empty() { .aside { "signed by " (it.by.join(", ")) } } }
        td.short {
            @if let Some(block) = it.block { "block " (block) }
            @if let Some(id) = &it.transaction { .aside title=(id) { "transaction " (format!("{id:.8}")) } }
            @if let Some((log, record)) = it.log.as_ref().zip(it.record) { "record " (record) .aside { (log) } }
        }
    }
}

fn dated(log: &str, it: &Finding) -> Markup {
    html! {
        td.short { span class={ "badge " (it.severity) } { (it.kind) } }
        td { (it.message) }
        td.short { (it.records()) .aside { (log) } }
    }
}
