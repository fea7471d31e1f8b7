//! Why an audit gave no answer. What it finds wrong with the evidence is a finding, never an error.

use std::io;
use std::path::{Path, PathBuf};

use qkernel_charter::Visible;
use qkernel_history::{FeedError, HistoryError};
use qkernel_hive::ClientError;

use crate::{BlockError, Scope};

/// A failure to answer. Its text names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Error {
    #[error(transparent)]
    History(#[from] HistoryError),
    #[error(transparent)]
    Feed(FeedError),
    #[error(transparent)]
    Block(#[from] BlockError),
    #[error(transparent)]
    Node(#[from] ClientError),
    #[error(transparent)]
    Record(#[from] qkernel_record::Error),
    #[error(transparent)]
    Mirror(#[from] qkernel_sql::SqlError),
    #[error("{node} does not have block {block}; try again later, or use another node")]
    NoBlock { node: String, block: u32 },
    #[error("cannot {action} {}: {}", shown(path), Visible(&cause.to_string()))]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} is not {what}: {}\n  {advice}", shown(path), Visible(cause))]
    BadFile { path: PathBuf, what: &'static str, cause: String, advice: &'static str },
    #[error(
        "{} has the format {}, which this release does not know; upgrade to read it",
        shown(path),
        Visible(format)
    )]
    OtherFormat { path: PathBuf, format: String },
    #[error(
        "{} claims a finding of the kind {}, which this release does not know; upgrade to check it",
        shown(path),
        Visible(kind)
    )]
    OtherKind { path: PathBuf, kind: String },
    #[error("{} has over {limit} bytes; check that it is the right file", shown(path))]
    TooLarge { path: PathBuf, limit: u64 },
    #[error(
        "{what} is for the log {}, which is not among those given; add its folder",
        Visible(log)
    )]
    NoSuchLog { what: &'static str, log: String },
    #[error("the scope {0} names no log that is anchored or given; check its spelling")]
    EmptyScope(Scope),
    #[error("more than {0} calls match; name fewer logs")]
    TooManyCalls(usize),
}

impl From<FeedError> for Error {
    fn from(error: FeedError) -> Self {
        match error {
            FeedError::Unusable(cause) => match cause.downcast::<BlockError>() {
                Ok(block) => Self::Block(*block),
                Err(cause) => Self::Feed(FeedError::Unusable(cause)),
            },
            other => Self::Feed(other),
        }
    }
}

/// Names the call and the file in an I/O error.
pub(crate) fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { action, path: path.to_owned(), cause }
}

fn shown(path: &Path) -> String {
    Visible(&path.display().to_string()).to_string()
}
