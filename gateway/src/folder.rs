//! The host's folder, and the small files in it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::error::{During, Error};

/// Keeps other hosts out of a folder for as long as it lives.
pub(crate) struct FolderLock(File);

impl FolderLock {
    pub(crate) fn take(dir: &Path) -> Result<Self, Error> {
        let path = dir.join("lock");
        let file = File::create(&path).during("open", &path)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(Error::FolderInUse(dir.to_owned())),
            Err(TryLockError::Error(cause)) => Err(cause).during("lock", &path),
        }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// Makes a folder that only its owner can enter, if need be, and gives its resolved path.
pub(crate) fn create(dir: &Path) -> Result<PathBuf, Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).during("create", dir)?;
    let dir = fs::canonicalize(dir).during("find", dir)?;
    flush_parent(&dir)?;
    Ok(dir)
}

/// Makes or replaces a file, so that a crash leaves the old one or the whole new one.
fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    draft(path, bytes)?.persist(path).map_err(io::Error::from).during("create", path)?;
    flush_parent(path)
}

/// Replaces a JSON file, which carries its format's version.
pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let json = serde_json::to_vec(&Versioned { version: VERSION, value });
    replace(path, &json.map_err(io::Error::from).during("write", path)?)
}

/// Reads what [`save`] wrote, if the file exists.
pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    let bytes = match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.during("read", path)?,
    };
    let bad = |problem| Error::BadFile { path: path.to_owned(), problem };
    let damaged = |cause| bad(format!("is damaged ({cause}); restore it, or move it away"));
    match serde_json::from_slice::<Versioned<IgnoredAny>>(&bytes).map_err(damaged)?.version {
        VERSION => Ok(Some(serde_json::from_slice::<Versioned<T>>(&bytes).map_err(damaged)?.value)),
        other => Err(bad(format!("has format version {other}; run the release that wrote it"))),
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    value: T,
}

/// Makes a whole file, unless there is one.
pub(crate) fn create_once(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    match draft(path, bytes)?.persist_noclobber(path).map_err(io::Error::from) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other.during("create", path).and_then(|_| flush_parent(path)),
    }
}

/// Removes a file for good, if it exists.
pub(crate) fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.during("remove", path).and_then(|()| flush_parent(path)),
    }
}

/// The names in a folder, sorted; none if it does not exist.
pub(crate) fn list(dir: &Path) -> Result<Vec<String>, Error> {
    let entries = match fs::read_dir(dir) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.during("list", dir)?,
    };
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>().during("list", dir)?;
    names.sort();
    Ok(names)
}

fn draft(path: &Path, bytes: &[u8]) -> Result<NamedTempFile, Error> {
    let mut file = NamedTempFile::new_in(parent(path)).during("create", path)?;
    file.write_all(bytes).and_then(|()| file.as_file().sync_all()).during("write", path)?;
    Ok(file)
}

fn flush_parent(path: &Path) -> Result<(), Error> {
    File::open(parent(path)).and_then(|dir| dir.sync_all()).during("flush", parent(path))
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

const VERSION: u32 = 1;

/// The files of a host's folder as the first release wrote them.
#[cfg(test)]
pub(crate) mod golden {
    use serde_json::Value;

    use super::*;

    pub(crate) fn path(name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name)
    }

    /// Also checks that no field is lost or gained when it is written again.
    pub(crate) fn open<T: Serialize + DeserializeOwned>(name: &str) -> T {
        let (value, dir) = (load::<T>(&path(name)).unwrap().unwrap(), tempfile::tempdir().unwrap());
        save(&dir.path().join("again"), &value).unwrap();
        let json =
            |path: PathBuf| -> Value { serde_json::from_slice(&fs::read(path).unwrap()).unwrap() };
        assert_eq!(json(dir.path().join("again")), json(path(name)));
        value
    }
}
