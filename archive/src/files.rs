//! Small files that hold secrets, or what opens them.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::Error;
use crate::error::{bad_file, failed};

pub(crate) fn read(path: &Path) -> Result<Zeroizing<Vec<u8>>, Error> {
    let file = File::open(path).map_err(failed("read", path))?;
    if file.metadata().map_err(failed("read", path))?.len() > MAX_BYTES {
        return Err(bad_file(path, "a key or a file of shares", "it has over 64 MiB"));
    }
    let mut bytes = Zeroizing::new(Vec::with_capacity(4096));
    // A pipe has no size. It is cut short, and so fails to parse.
    file.take(MAX_BYTES).read_to_end(&mut bytes).map_err(failed("read", path))?;
    Ok(bytes)
}

/// Makes a file that only its owner can read. It replaces none, and leaves none if it fails.
pub(crate) fn create(
    path: &Path,
    fill: impl FnOnce(&File) -> Result<(), Error>,
) -> Result<(), Error> {
    let beside = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    let draft = NamedTempFile::new_in(beside).map_err(failed("write", path))?;
    fill(draft.as_file())?;
    draft.as_file().sync_all().map_err(failed("write", path))?;
    draft.persist_noclobber(path).map(drop).map_err(|it| failed("write", path)(it.error))
}

/// Replaces a file through a draft of a known name, which [`destroy`] can find after a crash.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let draft = path.with_extension(DRAFT);
    let write = || {
        let mut file = File::create(&draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        flush_parent(path)
    };
    write().map_err(failed("write", path))
}

/// Overwrites a file and any draft of it with zeros, and removes them.
pub(crate) fn destroy(path: &Path) -> Result<(), Error> {
    let shred = |path: &Path| {
        let mut file = File::options().write(true).open(path)?;
        io::copy(&mut io::repeat(0).take(file.metadata()?.len()), &mut file)?;
        file.sync_all()?;
        fs::remove_file(path)?;
        flush_parent(path)
    };
    let files = [path.with_extension(DRAFT), path.to_owned()];
    files
        .iter()
        .filter(|it| it.exists())
        .try_for_each(|it| shred(it).map_err(failed("destroy", it)))
}

fn flush_parent(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

const DRAFT: &str = "draft";
const MAX_BYTES: u64 = 64 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_or_a_file_of_shares_over_64_mib_is_refused() {
        let file = NamedTempFile::new().unwrap();
        file.as_file().set_len((64 << 20) + 1).unwrap();
        assert!(read(file.path()).err().unwrap().to_string().ends_with("it has over 64 MiB"));
    }
}
