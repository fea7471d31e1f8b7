//! Results go to standard output, as text or JSON, and all else to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anstyle::AnsiColor;
use serde::Serialize;

/// Prints results in the form that was asked for.
#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        Self { json }
    }

    /// Prints one result: a line of JSON, or its text.
    pub(crate) fn result(self, json: &impl Serialize, text: impl Display) -> io::Result<()> {
        let line = if self.json { serde_json::to_string(json)? } else { text.to_string() };
        writeln!(anstream::stdout(), "{line}")
    }

    /// Sends the libraries' logs to standard error: as text, or as one JSON event a line.
    pub(crate) fn start_logging(self, level: tracing::Level) {
        let logger = tracing_subscriber::fmt()
            .with_writer(io::stderr)
            // Its report of a failed write panics, and on a full disk every write fails.
            .log_internal_errors(false)
            .with_max_level(level);
        if self.json {
            logger.json().flatten_event(true).init();
        } else {
            let has_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            logger.with_ansi(has_colour).with_target(false).init();
        }
    }
}

/// Says something to the person that is not a result.
pub(crate) fn note(text: impl Display) {
    // If standard error is closed there is nobody to tell.
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// Sends the libraries' logs to standard error, as text. Commands that keep running call this first.
pub(crate) fn start_logging(level: tracing::Level) {
    Output::new(false).start_logging(level);
}

/// Prints an error with its causes, and gives the exit code for a failure to answer.
pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    let reader_left = error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    if !reader_left {
        let style = AnsiColor::Red.on_default().bold();
        note(format_args!("{style}error:{style:#} {}", explain(error)));
    }
    ExitCode::from(2)
}

/// An error, then each cause that it does not already quote on a line of its own.
fn explain(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text.extend(["\n  ", &cause]);
        }
    }
    text
}
