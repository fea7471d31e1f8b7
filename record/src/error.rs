//! What can go wrong, split by who is at fault.

use std::io;
use std::path::{Path, PathBuf};

use crate::Part;

/// A failure to write, open or read a log.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    /// The operating system refused a call.
    #[error("cannot {action} {}: {cause}", path.display())]
    #[non_exhaustive]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    /// An earlier write or flush failed, so nobody knows what the disk holds.
    #[error("the log takes no more records after a failure ({cause}); fix that, then reopen it")]
    #[non_exhaustive]
    Poisoned { cause: String },
    /// Another writer holds the log.
    #[error("another writer has the log in {} open; stop it first, or send it the calls", dir.display())]
    #[non_exhaustive]
    Locked { dir: PathBuf },
    /// The folder holds no segment.
    #[error("{} holds no log; name the folder that has its .seg files", dir.display())]
    NoLog { dir: PathBuf },
    /// The folder holds a log of another name.
    #[error("{} holds the log {found:?}, not {wanted:?}; give each log its own folder", dir.display())]
    #[non_exhaustive]
    OtherLog { dir: PathBuf, found: String, wanted: String },
    /// The log was erased, or its erasure has begun.
    #[error("the log in {} is erased and takes no more records; start a new log", dir.display())]
    #[non_exhaustive]
    Erased { dir: PathBuf },

    /// Stored bytes are not what was written.
    #[error("record {index} {}", damage.explained())]
    Damaged { index: u64, damage: Damage },
    /// The log has fewer records than an anchor.
    #[error(
        "the log ends before record {size}, but {anchored} records are anchored; restore it from a complete copy"
    )]
    BehindAnchor { size: u64, anchored: u64 },
    /// The log does not hash to an anchor's root. The first difference lies in `first..=last`.
    #[error(
        "the log differs from its anchor of size {anchored} at {}; restore it from a copy",
        span(*first, *last)
    )]
    DiffersFromAnchor { anchored: u64, first: u64, last: u64 },
    /// The cache of tree hashes does not match the records.
    #[error("the tree hashes in {} are damaged; delete that file and reopen the log to rebuild it", path.display())]
    #[non_exhaustive]
    TreeDamaged { path: PathBuf },
    /// A writer met a record whose effect on spending it cannot know.
    #[error("record {index} has kind {kind}, from a later release; upgrade to write to this log")]
    LaterKind { index: u64, kind: u8 },
    /// A key file, an export of keys or an excerpt has a version that this release does not know.
    #[error("the {what} has format version {version}, from a later release; upgrade to read it")]
    #[non_exhaustive]
    LaterFormat { what: &'static str, version: u32 },

    /// The bytes do not start as an excerpt does.
    #[error("the bytes are cut short or are no excerpt of version 1; ask for them again")]
    NotAnExcerpt,
    /// An excerpt is not the next piece of a copy.
    #[error(
        "the copy has {size} records, and the excerpt from record {first} on does not continue it"
    )]
    DoesNotContinue { size: u64, first: u64 },

    /// A field is over its limit. Nothing was written.
    #[error("the {what} has {bytes} bytes, over the limit of {limit}; shorten it")]
    TooLarge { what: &'static str, bytes: usize, limit: usize },
    /// The record makes no sense. Nothing was written.
    #[error("the record cannot be written: {0}")]
    Unwritable(&'static str),
    /// An outcome names a record that is no intent, or that already has its outcome.
    #[error("record {index} is not an open intent, so it takes no outcome")]
    NotAnOpenIntent { index: u64 },
    /// A log's name or a checkpoint's origin has a character that a signed note cannot carry.
    #[error("{name:?} cannot name a log; use 1 to 128 visible ascii characters other than +")]
    #[non_exhaustive]
    BadName { name: String },
    /// A proof cannot be made.
    #[error(transparent)]
    Proof(#[from] ProofError),

    /// The key file is missing, malformed or open to other users.
    #[error("the key file {} {problem}", path.display())]
    #[non_exhaustive]
    KeyFile { path: PathBuf, problem: &'static str },
    /// The key is another log's.
    #[error("the key is not this log's; use the key that the log was created with")]
    WrongKey,
    /// Keys cannot be exported or imported.
    #[error("bad range of keys: {0}")]
    KeyRange(&'static str),
    /// The keys at hand do not cover this part.
    #[error("the keys do not cover the {part} of record {index}; ask for an unseal that does")]
    NoKey { index: u64, part: Part },
    /// The record had this part, but the bytes at hand do not.
    #[error("the {part} of record {index} was erased or left out")]
    PartErased { index: u64, part: Part },
    /// The host sealed something else than it committed to, or the keys are another log's.
    #[error("the {part} of record {index} does not open; check that the keys are this log's")]
    DoesNotOpen { index: u64, part: Part },
    /// The operating system gave no random bytes.
    #[error("cannot get random bytes from the operating system: {0}")]
    Random(String),
}

/// What is wrong with a stored record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Damage {
    /// The header of the segment that starts at this record fails its check, or is another log's.
    #[error("the header of its segment is corrupt or belongs to another log")]
    SegmentHeader,
    /// Later records exist, but not this one.
    #[error("it is missing, though the log goes on after it")]
    Missing,
    /// The frame's header or padding fails its check.
    #[error("its frame is corrupt")]
    Frame,
    /// The frame is whole but has this other index.
    #[error("record {0} stands in its place")]
    Misplaced(u64),
    /// The skeleton does not hash to the value stored after it.
    #[error("its skeleton was changed")]
    Skeleton,
    /// A sealed part does not hash to the value in the skeleton.
    #[error("its sealed {0} does not match its skeleton")]
    Sealed(Part),
    /// The skeleton is not the canonical encoding of a record.
    #[error("its skeleton is malformed")]
    Malformed,
    /// It has this format version.
    #[error("it has format version {0}, so either a later release wrote it or it was changed")]
    Version(u8),
}

/// Why a proof or a checkpoint shows nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProofError {
    /// The tree is too early to say anything. This is no sign of tampering.
    #[error("record {index} is not yet covered by the tree of size {size}; use a later checkpoint")]
    NotYetCovered {
        /// The last record that was asked about.
        index: u64,
        /// The size of the tree.
        size: u64,
    },
    /// The hashes do not lead to the root.
    #[error("the proof is invalid")]
    Invalid,
    /// The text is not a checkpoint in a signed note.
    #[error("the checkpoint is malformed; pass its bytes unchanged, with plain line feeds")]
    MalformedCheckpoint,
    /// The checkpoint is for another origin, or that key did not sign it.
    #[error("the checkpoint is not signed by that key for that origin")]
    BadSignature,
}

impl Damage {
    pub(crate) fn at(self, index: u64) -> Error {
        Error::Damaged { index, damage: self }
    }

    fn explained(self) -> String {
        match self {
            Self::Version(_) => format!("cannot be read: {self}; upgrade, and try again"),
            _ => format!("is damaged: {self}; restore the log from a copy"),
        }
    }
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

pub(crate) fn within(what: &'static str, bytes: usize, limit: usize) -> Result<(), Error> {
    if bytes > limit { Err(Error::TooLarge { what, bytes, limit }) } else { Ok(()) }
}

fn span(first: u64, last: u64) -> String {
    if first == last {
        format!("record {first}")
    } else {
        format!("one of records {first} to {last}")
    }
}
