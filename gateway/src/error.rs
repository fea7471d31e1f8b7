//! What can go wrong with the host itself. A call that is turned down is a [`Refusal`](crate::Refusal).

use std::io;
use std::path::{Path, PathBuf};

use qkernel_charter::{LogId, Rejection};
use qkernel_hive::ClientError;

use crate::{AnswerError, BreakGlassError, SubmissionError};

/// A failure to start, record, anchor or stop.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Error {
    #[error("the host has no feed; give it Hive nodes or a mirror to follow")]
    NoFeed,
    #[error("the host has no Hive node to {0}; give it one")]
    #[non_exhaustive]
    NoChain(&'static str),
    #[error(
        "the host has no posting key, so it can send nothing to the chain; give it its account's"
    )]
    NoPostingKey,
    #[error("another host is running in {}; stop it, or give each host its own folder", .0.display())]
    #[non_exhaustive]
    FolderInUse(PathBuf),
    #[error("cannot {action} {}: {cause}", path.display())]
    #[non_exhaustive]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} {problem}", path.display())]
    #[non_exhaustive]
    BadFile { path: PathBuf, problem: String },
    #[error("log {log}: {cause}")]
    #[non_exhaustive]
    Record { log: LogId, cause: qkernel_record::Error },
    #[error(transparent)]
    Chain(#[from] ClientError),
    #[error("the realm would reject the anchor of {log}: {cause}")]
    #[non_exhaustive]
    AnchorRejected { log: LogId, cause: Rejection },
    #[error("the anchor of {0} reached the chain, but another entry overtook it; anchor again")]
    #[non_exhaustive]
    AnchorOvertaken(LogId),
    #[error(
        "the call cost {cost}, over the {reserved} that it reserved; all of it is charged, so reserve the most that a call can cost"
    )]
    #[non_exhaustive]
    OverReservation { cost: u64, reserved: u64 },
    #[error(transparent)]
    BreakGlass(#[from] BreakGlassError),
    #[error(transparent)]
    Answer(#[from] AnswerError),
    #[error(transparent)]
    Submission(#[from] SubmissionError),
    #[error(transparent)]
    Database(#[from] qkernel_sql::SqlError),
    #[error("the leases were restored, and none can grow until these have reported theirs: {0}")]
    #[non_exhaustive]
    LeasesAwaited(String),
    #[error("{0}")]
    #[non_exhaustive]
    BadNotifier(&'static str),
    #[error("the host is not deciding: {0}")]
    #[non_exhaustive]
    NotReady(String),
    #[error("gave up waiting for {what}: {cause}")]
    #[non_exhaustive]
    TimedOut { what: String, cause: String },
    #[error("the host has shut down; start it again")]
    ShutDown,
}

/// Names the call and the file in an I/O error.
pub(crate) trait During<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T> During<T> for io::Result<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause })
    }
}
