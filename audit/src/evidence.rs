//! The files that hosts and other auditors handed over.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use qkernel_charter::{LogId, Time, Visible};
use qkernel_record::{Error as RecordError, Excerpt, Keyring, Reader, owner_of};

use crate::error::failed;
use crate::file::read;
use crate::{Error, Scope};

/// Logs, with any keys and checkpoints of them. Nothing in it is trusted.
///
/// A log's own `key` file is used if its folder has one.
#[derive(Debug, Default)]
pub struct Evidence {
    pub(crate) logs: Vec<LogFolder>,
    pub(crate) ranges: Vec<Range>,
    keys: Vec<(String, Keyring)>,
    pub(crate) checkpoints: Vec<SignedNote>,
    pub(crate) is_skeleton_only: bool,
    pub(crate) scope: BTreeSet<Scope>,
}

#[derive(Debug)]
pub(crate) struct LogFolder {
    pub(crate) dir: PathBuf,
    /// The name that it gives itself, or else its folder's.
    pub(crate) name: String,
    /// A log whose first segment is damaged is still evidence.
    pub(crate) reader: Result<Reader, RecordError>,
}

/// Consecutive records of a log that is not at hand whole.
#[derive(Debug)]
pub(crate) struct Range {
    pub(crate) ordered: Ordered,
    pub(crate) excerpts: Vec<Excerpt>,
}

/// What the council ordered unsealed: this log up to that record, as anchored at that time.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Ordered {
    pub(crate) log: LogId,
    pub(crate) last: u64,
    pub(crate) time: Time,
}

/// A checkpoint whose signature is not yet checked.
#[derive(Debug)]
pub(crate) struct SignedNote {
    pub(crate) origin: String,
    pub(crate) bytes: Vec<u8>,
}

impl Evidence {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the log in `dir`, or each log up to three folders below it. Two copies of one log are
    /// compared with each other.
    pub fn add_logs(&mut self, dir: impl AsRef<Path>) -> Result<(), Error> {
        let (dir, before) = (dir.as_ref(), self.logs.len());
        self.look_in(dir, MAX_DEPTH)?;
        if self.logs.len() == before {
            return Err(RecordError::NoLog { dir: dir.to_owned() }.into());
        }
        // A host's own log holds its provisional stops, which its other logs are held against.
        self.logs.sort_by_cached_key(|log| (!is_hosts_own(&log.name), log.name.clone()));
        Ok(())
    }

    /// Adds a range that was ordered unsealed at `time`, up to the record `last`. If its log was added
    /// before, only its keys are used.
    pub fn add_unsealed(
        &mut self,
        log: &LogId,
        (last, time): (u64, Time),
        pieces: Vec<(Excerpt, Keyring)>,
    ) {
        let (excerpts, keys): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
        self.keys.extend(keys.into_iter().map(|keys| (log.to_string(), keys)));
        if self.logs.iter().all(|folder| folder.name != log.as_str()) {
            self.ranges.push(Range { ordered: Ordered { log: log.clone(), last, time }, excerpts });
        }
    }

    /// Adds the keys in a file that holds a [`Keyring::export`].
    pub(crate) fn add_keys_file(&mut self, log: &str, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let keys =
            Keyring::import(&read(path, MAX_KEYS_BYTES)?).map_err(|error| Error::BadFile {
                path: path.to_owned(),
                what: "an export of keys",
                cause: error.to_string(),
                advice: "get the bundle again from whoever made it",
            })?;
        self.keys.push((log.to_owned(), keys));
        Ok(())
    }

    /// Adds a signed checkpoint of one of the logs, whose origin is `qkernel/<realm>/<log>`.
    pub fn add_checkpoint(&mut self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        // Mail and editors change line ends, which the signature covers.
        let text = String::from_utf8_lossy(&read(path, MAX_NOTE_BYTES)?).replace("\r\n", "\n");
        let text = text.trim_start_matches('\u{feff}').trim();
        let origin = text.lines().next().unwrap_or_default().to_owned();
        let note = SignedNote { origin, bytes: format!("{text}\n").into_bytes() };
        let log = note.log().ok_or_else(|| Error::BadFile {
            path: path.to_owned(),
            what: "a checkpoint",
            cause: "its first line is not qkernel/<realm>/<log>".into(),
            advice: "name the signed note as the host gave it",
        })?;
        if self.logs.iter().all(|folder| folder.name != log) {
            return Err(Error::NoSuchLog { what: "a checkpoint", log: log.to_owned() });
        }
        self.checkpoints.push(note);
        Ok(())
    }

    /// Opens no sealed part, and takes it that the copies may lack them.
    pub fn use_skeletons_only(&mut self) {
        self.is_skeleton_only = true;
    }

    /// Adds to the logs that were asked for. With no scope, those are all that the hosts of the
    /// given logs have anchored. An audit that lacks one of them is never clean.
    pub fn add_scope(&mut self, scope: Scope) {
        self.scope.insert(scope);
    }

    pub(crate) fn keys_of(&self, log: &str) -> Vec<&Keyring> {
        self.keys.iter().filter(|(name, _)| name == log).map(|(_, keys)| keys).collect()
    }

    fn look_in(&mut self, dir: &Path, depth: usize) -> Result<(), Error> {
        match LogFolder::open(dir, &dir.file_name().unwrap_or_default().to_string_lossy()) {
            Err(RecordError::NoLog { .. }) if depth == 0 => {}
            Err(RecordError::NoLog { .. }) => {
                let entries = fs::read_dir(dir).and_then(Iterator::collect::<Result<Vec<_>, _>>);
                let mut entries = entries.map_err(failed("list", dir))?;
                entries.sort_by_key(fs::DirEntry::file_name);
                // A link could lead anywhere on the auditor's machine.
                for entry in entries.iter().filter(|it| it.file_type().is_ok_and(|it| it.is_dir()))
                {
                    self.look_in(&entry.path(), depth - 1)?;
                }
            }
            log => self.logs.push(log?),
        }
        Ok(())
    }
}

impl LogFolder {
    /// `label` names it if it is too damaged to name itself.
    pub(crate) fn open(dir: &Path, label: &str) -> Result<Self, RecordError> {
        let (name, reader) = match Reader::open(dir) {
            Ok(reader) => (reader.name().to_owned(), Ok(reader)),
            Err(damage @ RecordError::Damaged { .. }) => (Visible(label).to_string(), Err(damage)),
            Err(error) => return Err(error),
        };
        Ok(Self { dir: dir.to_owned(), name, reader })
    }
}

impl SignedNote {
    pub(crate) fn log(&self) -> Option<&str> {
        Some(self.origin.strip_prefix("qkernel/")?.split_once('/')?.1)
    }
}

fn is_hosts_own(log: &str) -> bool {
    log.split_once('/').is_some_and(|(host, _)| host == owner_of(log))
}

const MAX_DEPTH: usize = 3;
const MAX_KEYS_BYTES: u64 = 65 << 20;
const MAX_NOTE_BYTES: u64 = 64 << 10;
