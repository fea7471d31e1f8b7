//! What can be wrong with a history file.

use std::{fmt, io};

use qkernel_charter::Visible;

use super::MAX_LINE_BYTES;
use crate::{FeedError, Mark};

/// Why a history file cannot be read or written. Its text names the file, the line, the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub struct HistoryError {
    pub(super) file: String,
    pub(super) line: Option<u64>,
    pub(super) flaw: Flaw,
}

impl HistoryError {
    /// The line at fault, counted from 1 with blank lines included.
    pub fn line(&self) -> Option<u64> {
        self.line
    }
}

impl fmt::Display for HistoryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Visible(&self.file))?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        write!(f, ": {}\n  {}", self.flaw, self.flaw.next_step())
    }
}

impl From<HistoryError> for FeedError {
    fn from(error: HistoryError) -> Self {
        Self::Unusable(error.into())
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Flaw {
    #[error("cannot read the history file: {0}")]
    Unreadable(io::Error),
    #[error("cannot write the history file: {0}")]
    Unwritable(io::Error),
    #[error("the line has more than {MAX_LINE_BYTES} bytes")]
    TooLong,
    #[error("the line is not UTF-8 text")]
    NotUtf8,
    #[error("the line ends in the middle of an entry")]
    CutShort,
    #[error("the line is not an entry: {}", Visible(.0))]
    NotAnEntry(String),
    #[error("the file is a history of version {0}, and this release reads version 1")]
    LaterVersion(u64),
    #[error("the signer \"{}\" is not spelt as the chain spells accounts", Visible(.0))]
    Signer(String),
    #[error("the entry is in block 0, and a chain starts at block 1")]
    BlockZero,
    #[error(
        "the entry is out of order: block {} at {} follows block {} at {}",
        next.block, next.time, before.block, before.time
    )]
    OutOfOrder { before: Mark, next: Mark },
}

impl Flaw {
    pub(super) fn from_json(error: &serde_json::Error) -> Self {
        if error.is_eof() {
            return Self::CutShort;
        }
        // The parser saw one line, so its own line number would mislead. It may also quote the input at any length.
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        Self::NotAnEntry(format!("{cause:.200} (column {})", error.column()))
    }

    fn next_step(&self) -> &'static str {
        match self {
            Self::Unreadable(_) => "check the path, and that you may read the file",
            Self::Unwritable(_) => "check the path, that you may write there, and the free space",
            Self::NotUtf8 => "save the file as UTF-8, or export the history again",
            Self::LaterVersion(_) => "upgrade qk, or export the history again with this release",
            Self::Signer(_) => "write it in lower case, with no @ and no space",
            Self::CutShort => {
                "put each entry on one line; if the file was cut short, copy or export it again"
            }
            Self::TooLong | Self::NotAnEntry(_) | Self::BlockZero => {
                "each line is one JSON object with block, time, required_auths, required_posting_auths and json; \
                 correct the line, or export the history again"
            }
            Self::OutOfOrder { .. } => {
                "entries go oldest first, as on the chain; restore that order, or export the history again"
            }
        }
    }
}
