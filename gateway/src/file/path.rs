//! One spelling for each file, and an open that follows no link.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

/// The absolute path with its links resolved, as far as it exists. It never fails, so that a
/// denied caller learns nothing of what exists. What is left unresolved cannot be opened.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    if is_resolved(&path) {
        return path.components().collect();
    }
    for _ in 0..MAX_LINKS {
        let existing = path.ancestors().find_map(|ancestor| {
            Some((fs::canonicalize(ancestor).ok()?, path.strip_prefix(ancestor).ok()?))
        });
        let Some((mut resolved, rest)) = existing else { break };
        // What follows is missing, or is a link to something missing.
        let mut rest = rest.components();
        let Some(next) = rest.next() else { return resolved };
        let target = fs::read_link(resolved.join(next)).ok();
        resolved.push(target.as_deref().unwrap_or(next.as_ref()));
        resolved.extend(rest);
        path = resolved;
        if target.is_none() {
            break;
        }
    }
    path
}

/// Whether a path has no `..` and meets no link, in one system call where resolving takes one for
/// each name.
#[cfg(target_os = "linux")]
fn is_resolved(path: &Path) -> bool {
    use rustix::fs::{CWD, ResolveFlags, openat2};
    use rustix::io::Errno;
    // A link gives another error. Asking for a folder leaves no descriptor of a file to close.
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let look = || openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    path.is_absolute()
        && path.iter().all(|name| name != "..")
        && matches!(look(), Ok(_) | Err(Errno::NOTDIR | Errno::NOENT))
}

#[cfg(not(target_os = "linux"))]
fn is_resolved(_: &Path) -> bool {
    false
}

/// Bytes that are not UTF-8 become the control character SUB. That makes the request malformed,
/// where U+FFFD would let one file pass for another.
pub(super) fn spell(path: &Path) -> String {
    let chunks = path.as_os_str().as_bytes().utf8_chunks();
    chunks
        .flat_map(|it| [it.valid(), if it.invalid().is_empty() { "" } else { "\u{1a}" }])
        .collect()
}

pub(super) fn open_regular(resolved: &Path, flags: OFlags) -> io::Result<File> {
    // A pipe would block the open, and a terminal could become the host's own.
    let flags = flags | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    let mode = Mode::from_raw_mode(if flags.contains(OFlags::CREATE) { 0o666 } else { 0 });
    let file = File::from(open_without_links(resolved, flags, mode)?);
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

fn open_without_links(path: &Path, flags: OFlags, mode: Mode) -> rustix::io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, ResolveFlags, openat2};
        match openat2(CWD, path, flags, mode, ResolveFlags::NO_SYMLINKS) {
            Err(rustix::io::Errno::NOSYS) => {}
            opened => return opened,
        }
    }
    open_step_by_step(path, flags, mode)
}

/// For systems with no `openat2`.
fn open_step_by_step(path: &Path, flags: OFlags, mode: Mode) -> rustix::io::Result<OwnedFd> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(rustix::io::Errno::ISDIR)?;
    let enter = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut dir = rustix::fs::open("/", enter, Mode::empty())?;
    for step in parent.iter().skip(1) {
        dir = rustix::fs::openat(dir, step, enter, Mode::empty())?;
    }
    rustix::fs::openat(dir, name, flags | OFlags::NOFOLLOW, mode)
}

const MAX_LINKS: usize = 40;

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_path_has_one_spelling_whether_or_not_it_exists_or_meets_a_link() {
        let temp = tempfile::tempdir().unwrap();
        let dir = temp.path().canonicalize().unwrap();
        fs::create_dir(dir.join("real")).unwrap();
        fs::write(dir.join("real/file"), "text").unwrap();
        for (target, link) in [("real", "folder"), ("real/file", "file"), ("real/new", "new")] {
            symlink(target, dir.join(link)).unwrap();
        }
        for (spelt, written) in [
            ("real", ["real/", "real/.", "folder", "folder/"]),
            ("real/file", ["real//./file", "real/../real/file", "folder/file", "file"]),
            ("real/file/x", ["real/file/x", "real/file/x/", "folder/file/x", "file/x"]),
            ("real/new/x", ["real/new/x", "real/new/./x/", "folder/new/x", "new/x"]),
        ] {
            for written in written {
                assert_eq!(spell(&resolve(&dir.join(written))), spell(&dir.join(spelt)));
            }
        }
    }

    #[test]
    fn forty_links_in_a_row_are_followed_and_what_is_left_of_more_does_not_open() {
        let temp = tempfile::tempdir().unwrap();
        let dir = temp.path().canonicalize().unwrap();
        for link in 1..=41 {
            symlink((link - 1).to_string(), dir.join(link.to_string())).unwrap();
        }
        assert_eq!(resolve(&dir.join("40")), dir.join("0"));
        let left = resolve(&dir.join("41"));
        assert!(open_regular(&left, OFlags::WRONLY | OFlags::CREATE).is_err());
        assert!(!dir.join("0").exists());
    }

    #[test]
    fn neither_way_of_opening_follows_a_link_anywhere_in_the_path() {
        let temp = tempfile::tempdir().unwrap();
        let dir = temp.path().canonicalize().unwrap();
        fs::create_dir(dir.join("real")).unwrap();
        fs::write(dir.join("real/file"), "text").unwrap();
        symlink("real", dir.join("folder-link")).unwrap();
        symlink("file", dir.join("real/file-link")).unwrap();

        for open in [open_without_links, open_step_by_step] {
            let opens = |path| open(&dir.join(path), OFlags::RDONLY, Mode::empty()).is_ok();
            assert!(opens("real/file"));
            assert!(!opens("folder-link/file"));
            assert!(!opens("real/file-link"));
        }
    }
}
