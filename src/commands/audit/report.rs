//! A report on the screen and in files.

use std::fmt::{self, Write};
use std::fs::{self, File};
use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use qkernel_audit::{Finding, LogReport, Outcome, Report, Severity};

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub(super) struct Files {
    /// Also write the report as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Also write it as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

impl Files {
    pub(super) fn write(&self, report: &Report) -> anyhow::Result<()> {
        let cannot = |path: &PathBuf| format!("cannot write {}", path.display());
        if let Some(path) = &self.html {
            fs::write(path, report.to_html()).with_context(|| cannot(path))?;
        }
        if let Some(path) = &self.csv {
            File::create(path)
                .and_then(|file| report.write_csv(file))
                .with_context(|| cannot(path))?;
        }
        Ok(())
    }
}

pub(super) fn text(report: &Report) -> Result<String, fmt::Error> {
    let mut text = String::new();
    for log in &report.logs {
        describe(log, &mut text)?;
    }
    let (missing, unchecked) = (&report.logs_not_given, style(Outcome::CouldNotCheck));
    for log in missing.iter().take(SHOWN_OF_A_KIND) {
        writeln!(
            text,
            "{unchecked}unchecked{unchecked:#} {log} is anchored, and was not handed over"
        )?;
    }
    if let more @ 1.. = missing.len().saturating_sub(SHOWN_OF_A_KIND) {
        writeln!(text, "and {more} more such logs; see --json, --html or --csv")?;
    }
    if !missing.is_empty() {
        writeln!(
            text,
            "  ask the host or an archive for them, or name what you asked for with --scope\n"
        )?;
    }
    let (style, history) = (style(report.outcome), &report.history);
    write!(
        text,
        "{style}{}{style:#}, against block {} and digest {:.16}",
        report.headline(),
        history.block,
        history.digest
    )?;
    Ok(text)
}

fn describe(log: &LogReport, text: &mut String) -> fmt::Result {
    writeln!(text, "{}", log.log)?;
    log.overview().iter().try_for_each(|line| writeln!(text, "  {line}"))?;
    log.latest_refusals.iter().try_for_each(|refusal| writeln!(text, "  {refusal}"))?;
    for (kind, total) in &log.totals {
        let severity = kind.severity();
        let style =
            if severity == Severity::Notice { Style::new() } else { style(severity.into()) };
        let is_ours = |finding: &&Finding| finding.kind == *kind;
        for finding in log.findings.iter().filter(is_ours).take(SHOWN_OF_A_KIND) {
            writeln!(text, "  {style}{severity}{style:#} {kind}, {finding}")?;
        }
        if let more @ 1.. = total.saturating_sub(SHOWN_OF_A_KIND as u64) {
            writeln!(text, "  and {more} more of the kind {kind}; see --json, --html or --csv")?;
        }
    }
    writeln!(text)
}

fn style(outcome: Outcome) -> Style {
    let colour = match outcome {
        Outcome::Clean => AnsiColor::Green,
        Outcome::CouldNotCheck => AnsiColor::Yellow,
        Outcome::FaultsFound => AnsiColor::Red,
    };
    colour.on_default().bold()
}

const SHOWN_OF_A_KIND: usize = 10;
