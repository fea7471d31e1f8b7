//! Reading files within a limit, and writing them whole or not at all.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::NamedTempFile;

/// The most that a file of entries, keys or a transaction may hold.
pub(crate) const MAX_BYTES: u64 = 1 << 20;

pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let name = path.display();
    let unreadable = || format!("cannot read {name}");
    let too_long =
        || format!("{name} is over the limit of {limit} bytes; check that it is the right file");
    let (file, mut bytes) = (File::open(path).with_context(unreadable)?, Vec::new());
    ensure!(file.metadata().with_context(unreadable)?.len() <= limit, too_long());
    // A pipe has no length to ask for.
    file.take(limit + 1).read_to_end(&mut bytes).with_context(unreadable)?;
    ensure!(bytes.len() as u64 <= limit, too_long());
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(decode(&read(path, MAX_BYTES)?, path)?.to_owned())
}

/// The text in `bytes`, without a byte-order mark.
pub(crate) fn decode<'a>(bytes: &'a [u8], path: &Path) -> Result<&'a str> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text =
        text.ok_or_else(|| anyhow!("{} is not UTF-8 text; save it as UTF-8", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

/// Who may read a file that is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readers {
    Owner,
    Anyone,
}

/// Writes a file that must not exist yet.
pub(crate) fn create(path: &Path, bytes: &[u8], readers: Readers) -> Result<()> {
    require_absent(path)?;
    let written = stage(path, bytes, readers).and_then(|it| Ok(it.persist_noclobber(path)?));
    written
        .and_then(|_| sync_folder(path))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file in place of any that is there. A link stays, and what it leads to is replaced.
pub(crate) fn replace(path: &Path, bytes: &[u8], readers: Readers) -> Result<()> {
    let path = &behind_link(path)?;
    let written = stage(path, bytes, readers).and_then(|it| Ok(it.persist(path)?));
    written
        .and_then(|_| sync_folder(path))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Waits until no other command is changing `path`, and keeps them out until the result is dropped.
pub(crate) fn lock(path: &Path) -> Result<File> {
    // The file itself is replaced, so it cannot carry the lock.
    let mut lock = behind_link(path)?.into_os_string();
    lock.push(".lock");
    let take = || {
        fs::create_dir_all(folder(lock.as_ref()))?;
        let file = File::options().append(true).create(true).open(&lock)?;
        file.lock().map(|()| file)
    };
    take().with_context(|| format!("cannot write beside {}", path.display()))
}

fn behind_link(path: &Path) -> Result<PathBuf> {
    if !path.is_symlink() {
        return Ok(path.to_owned());
    }
    path.canonicalize().with_context(|| {
        format!("{} is a link that leads nowhere; check that its drive is there", path.display())
    })
}

pub(crate) fn require_absent(path: &Path) -> Result<()> {
    ensure!(
        !path.exists(),
        "{} exists already; move it away, or choose another name",
        path.display()
    );
    Ok(())
}

/// Refuses a file of secrets that other users of this machine can open.
pub(crate) fn require_private(path: &Path) -> Result<()> {
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    #[cfg(unix)]
    ensure!(
        std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 == 0,
        "{0} holds secrets and other users can open it; run: chmod 600 {0}",
        path.display()
    );
    Ok(())
}

/// A temporary file is its owner's alone from the start.
fn stage(path: &Path, bytes: &[u8], readers: Readers) -> Result<NamedTempFile> {
    fs::create_dir_all(folder(path))?;
    let mut file = NamedTempFile::new_in(folder(path))?;
    #[cfg(unix)]
    if readers == Readers::Anyone {
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn sync_folder(path: &Path) -> Result<()> {
    #[cfg(unix)]
    File::open(folder(path))?.sync_all()?;
    Ok(())
}

pub(crate) fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
