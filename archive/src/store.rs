//! An archive's folder: for each log `<host>/<name>`, its segments and `shares.json`.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use qkernel_charter::{Account, LogId};
use qkernel_record::{Error as RecordError, Excerpt, Part, Reader, Stored, owner_of};

use crate::delivery::{Delivery, Holding, Kind};
use crate::error::failed;
use crate::shares::{Shares, Split};
use crate::{Error, SeatKeys, View, files};

/// Copies of logs, still sealed, in which every record is shown to be anchored. Take
/// [`Archive::new`], and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Archive {
    /// Its folder.
    pub dir: PathBuf,
    /// The principals whose logs it keeps. If there are none, it keeps every log.
    pub only: Vec<Account>,
    /// It takes no share of one of these seats that is labelled with another key.
    pub seat_keys: SeatKeys,
    /// How long after an anchor a host may take to deliver. 600 by default.
    pub grace_seconds: u64,
}

impl Archive {
    /// An archive of every log, in `dir`.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), only: Vec::new(), seat_keys: SeatKeys::new(), grace_seconds: 600 }
    }

    /// Makes its folder, if need be.
    pub fn create(&self) -> Result<(), Error> {
        make_folder(&self.dir)
    }

    /// The folder of its copy of `log`.
    pub fn folder_of(&self, log: &LogId) -> PathBuf {
        self.dir.join(log.host()).join(log.name())
    }

    /// The file that holds the seats' encrypted shares of that log's key.
    pub fn shares_of(&self, log: &LogId) -> PathBuf {
        self.folder_of(log).join("shares.json")
    }

    pub(crate) fn keeps(&self, log: &LogId) -> bool {
        is_selected(&self.only, log)
    }

    pub(crate) fn holding(&self, log: &LogId) -> Result<Holding, Error> {
        let councils = self.shares(log)?.splits.iter().map(|it| it.council.fingerprint()).collect();
        Ok(Holding { records: self.reader(log)?.map_or(Ok(0), |it| it.size())?, councils })
    }

    pub(crate) fn reader(&self, log: &LogId) -> Result<Option<Reader>, Error> {
        let folder = self.folder_of(log);
        match folder.exists().then(|| Reader::open(&folder)) {
            None | Some(Err(RecordError::NoLog { .. })) => Ok(None),
            Some(reader) => Ok(Some(reader?)),
        }
    }

    pub(crate) fn shares(&self, log: &LogId) -> Result<Shares, Error> {
        let path = self.shares_of(log);
        if path.exists() { Shares::read(&path) } else { Ok(Shares::default()) }
    }

    /// Checks a delivery against the chain, and keeps it.
    pub(crate) fn take(&self, view: &View, bytes: &[u8]) -> Result<Holding, Error> {
        let Delivery { log, kind, content } = Delivery::verify(bytes, view)?;
        if !self.keeps(&log) {
            return Err(Error::Refused(format!("it does not keep {log}")));
        }
        if view.anchors(&log).is_empty() {
            return Err(Error::Behind);
        }
        let _turn = self.lock()?;
        let is_erased = view.is_erased(&log) || self.erasure_marker(&log).exists();
        match kind {
            Kind::Records => self.take_records(view, &log, content, is_erased)?,
            Kind::Shares if is_erased => return Err(Error::Refused(format!("{log} is erased"))),
            Kind::Shares => self.take_shares(view, &log, content)?,
        }
        self.holding(&log)
    }

    /// The logs that the council has erased, and the archive has not.
    pub(crate) fn erasures_due(&self, view: &View) -> Vec<LogId> {
        let erased = view.realm().logs().filter(|log| log.erased.is_some()).map(|log| &log.id);
        let is_due =
            |log: &&LogId| self.folder_of(log).exists() && !self.erasure_marker(log).exists();
        erased.filter(is_due).cloned().collect()
    }

    /// The shares go first, so that damage further on cannot keep the text within reach.
    pub(crate) fn erase(&self, log: &LogId) -> Result<(), Error> {
        let _turn = self.lock()?;
        files::destroy(&self.shares_of(log))?;
        match qkernel_record::erase(self.folder_of(log)) {
            Ok(_) | Err(RecordError::NoLog { .. }) => {
                files::replace(&self.erasure_marker(log), b"")
            }
            Err(error) => Err(error.into()),
        }
    }

    fn take_records(
        &self,
        view: &View,
        log: &LogId,
        content: &[u8],
        is_erased: bool,
    ) -> Result<(), Error> {
        let refused = |cause: &dyn ToString| Error::Refused(cause.to_string());
        let excerpt = Excerpt::from_bytes(content).map_err(|error| refused(&error))?;
        let size = excerpt.anchor_size();
        let anchor = view.anchor_within(log, size).filter(|it| it.size == size);
        let anchor = anchor.ok_or(Error::Behind)?;
        if excerpt.log() != log.as_str() || excerpt.verify(&anchor).is_err() {
            return Err(refused(&format!("its records are not those that {log} anchored")));
        }
        let is_sealed =
            |it: Stored<'_>| it.sealed(Part::Resource).or(it.sealed(Part::Detail)).is_some();
        if is_erased && excerpt.records().any(is_sealed) {
            return Err(refused(&format!("{log} is erased, so it takes only skeletons")));
        }
        if let Some(it) = excerpt.records().find(|it| !is_erased && it.is_erased()) {
            return Err(refused(&format!("record {} lacks a sealed part", it.index)));
        }
        excerpt.append_to(self.folder_of(log), &anchor).map_err(|error| match error {
            RecordError::DoesNotContinue { .. } => refused(&error),
            other => other.into(),
        })
    }

    fn take_shares(&self, view: &View, log: &LogId, content: &[u8]) -> Result<(), Error> {
        let split =
            serde_json::from_slice(content).ok().filter(|_| content.len() <= MAX_SPLIT_BYTES);
        let split = split.filter(Split::has_a_share_for_each_seat);
        let split = split.ok_or_else(|| Error::Refused("its shares are malformed".into()))?;
        if !split.council.fits(view.charter()?, &self.seat_keys) {
            let cause =
                "its shares are not for the present seats; compare archive.seat_keys on both sides";
            return Err(Error::Refused(cause.into()));
        }
        let mut shares = self.shares(log)?;
        if shares.splits.iter().any(|earlier| earlier.council == split.council) {
            return Ok(());
        }
        if shares.splits.len() >= MAX_SPLITS {
            return Err(Error::Refused(format!("it has {MAX_SPLITS} splits of this key already")));
        }
        shares.splits.push(split);
        make_folder(&self.folder_of(log))?;
        files::replace(&self.shares_of(log), serde_json::json!(shares).to_string().as_bytes())
    }

    fn erasure_marker(&self, log: &LogId) -> PathBuf {
        self.folder_of(log).join("erasure-done")
    }

    /// Waits until no other process is changing the archive.
    fn lock(&self) -> Result<File, Error> {
        self.create()?;
        // No account has a name that starts with a dot.
        let path = self.dir.join(".lock");
        File::create(&path)
            .and_then(|file| file.lock().map(|()| file))
            .map_err(failed("lock", &path))
    }
}

pub(crate) fn is_selected(only: &[Account], log: &LogId) -> bool {
    only.is_empty() || only.iter().any(|it| it.as_str() == owner_of(log.as_str()))
}

fn make_folder(dir: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(failed("make", dir))
}

const MAX_SPLITS: usize = 64;
/// Enough for the heaviest council.
const MAX_SPLIT_BYTES: usize = 800_000;

#[cfg(test)]
mod tests {
    use std::fs;

    use qkernel_charter::Realm;
    use qkernel_history::FileFeed;
    use serde_json::{Value, json};

    use super::*;

    #[tokio::test]
    async fn a_long_label_a_large_split_and_one_split_too_many_are_refused() {
        let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden");
        let realm = Realm::new("acme-council".parse().unwrap(), None);
        let mut view = View::new(FileFeed::open(golden.join("history.jsonl")).unwrap(), realm);
        view.sync().await.unwrap();
        let (dir, log) = (tempfile::tempdir().unwrap(), "acme-host/tenant-a.2037-01");
        let (archive, log): (_, LogId) = (Archive::new(dir.path()), log.parse().unwrap());
        let padded = |json: &Value, size: usize| {
            let mut bytes = json.to_string().into_bytes();
            bytes.resize(size, b' ');
            bytes
        };

        let label = json!({"log": log, "kind": "shares", "signature": "00".repeat(64)});
        for (size, cause) in [(1023, "not signed by"), (1024, "no delivery")] {
            let bytes = [b"qkernel-delivery/1\n".to_vec(), padded(&label, size), vec![b'\n']];
            let error = archive.take(&view, &bytes.concat()).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }

        let file = fs::read(Archive::new(golden.join("archive")).shares_of(&log)).unwrap();
        let mut shares: Value = serde_json::from_slice(&file).unwrap();
        let split = shares["splits"][0].clone();
        let take = |size| archive.take_shares(&view, &log, &padded(&split, size));
        assert!(take(800_001).unwrap_err().to_string().contains("malformed"));
        take(800_000).unwrap();

        let mut earlier = split.clone();
        earlier["council"]["threshold"] = json!(1);
        for (count, fits) in [(63, true), (64, false)] {
            shares["splits"] = json!(vec![&earlier; count]);
            fs::write(archive.shares_of(&log), shares.to_string()).unwrap();
            assert_eq!(take(20_000).is_ok(), fits);
        }
    }
}
