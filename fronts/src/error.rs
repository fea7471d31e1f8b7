//! What can go wrong with a front itself. A call that is turned down is a [`Ruling`](crate::Ruling).

use std::io;
use std::path::{Path, PathBuf};

use crate::Problem;

/// A failure to start, or to get an answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Error {
    #[error("{0}")]
    Settings(String),
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("the gateway at {address} did not answer: {cause}; start it with `qk gateway`")]
    Unreachable { address: String, cause: String },
    #[error("the gateway says: {}", qkernel_charter::Visible(&.0.message))]
    Rejected(Problem),
    #[error("the MCP server {0}")]
    Upstream(String),
    #[error("cannot read the record: {0}")]
    Record(#[from] qkernel_record::Error),
    #[error(transparent)]
    Host(#[from] qkernel_gateway::Error),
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
