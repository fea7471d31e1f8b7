//! A guarded open: the file that is opened is the one that was decided on.

mod own;
mod path;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

pub(crate) use own::OwnFiles;
use qkernel_charter::Visible;
use qkernel_record::Completion;
use rustix::fs::OFlags;

use crate::decision::Cause;
use crate::{Agent, Call, Error, Outcome, Permit, Refusal};

/// What a file is opened for. Reading asks for `fs.read`, and the rest for `fs.write`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// To read.
    Read,
    /// To write from empty. It is created if need be.
    Write,
    /// To write at its end. It is created if need be.
    Append,
}

/// An open file and its permit. Once the permit's signal fires, reads and writes fail.
#[derive(Debug)]
#[must_use = "dropping it records the call as abandoned"]
pub struct GuardedFile {
    file: File,
    path: PathBuf,
    permit: Permit,
}

/// Why a guarded file was not opened or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// It is not allowed, and was not touched.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// It is allowed, but the operating system failed.
    #[error("cannot use {}: {cause}", Visible(&path.to_string_lossy()))]
    #[non_exhaustive]
    Io {
        /// The resolved path.
        path: PathBuf,
        /// What happened.
        cause: io::Error,
    },
    /// It was read, but the outcome could not be recorded.
    #[error(transparent)]
    Host(#[from] Error),
}

/// The one spelling of a file in a request: absolute, with its links resolved as far as it exists.
///
/// A link can change between this and a later open. [`Agent::open`] has no such race.
pub fn file_resource(path: impl AsRef<Path>) -> String {
    path::spell(&path::resolve(path.as_ref()))
}

impl Agent {
    /// Resolves `path`, gets a permit for the result, and opens exactly that regular file. If a
    /// link appears in the path meanwhile, the open fails.
    pub fn open(&self, path: impl AsRef<Path>, access: Access) -> Result<GuardedFile, FileError> {
        self.open_as(path, access, Call::new(""))
    }

    /// The same with the cost, run, trace and detail of `call`, whose request is replaced.
    pub fn open_as(
        &self,
        path: impl AsRef<Path>,
        access: Access,
        call: Call<'_>,
    ) -> Result<GuardedFile, FileError> {
        let (action, flags) = match access {
            Access::Read => ("fs.read", OFlags::RDONLY),
            Access::Write => ("fs.write", OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC),
            Access::Append => ("fs.write", OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND),
        };
        let path = path::resolve(path.as_ref());
        let call = Call { request: format!("{action}:{}", path::spell(&path)).into(), ..call };
        if own::is_of_a_process(&path) {
            let snapshot = self.host.snapshot.load_full();
            return Err(self.admission(&call, &snapshot).refuse(Cause::HostFile).into());
        }
        let permit = self.begin(&call)?;
        match path::open_regular(&path, flags) {
            Ok(file) => Ok(GuardedFile { file, path, permit }),
            Err(cause) => {
                permit.finish(Outcome::from(Completion::Failed).costing(0))?;
                Err(FileError::Io { path, cause })
            }
        }
    }

    /// Reads a whole file of at most `max_bytes` under a permit, and records the outcome.
    pub fn read(&self, path: impl AsRef<Path>, max_bytes: u64) -> Result<Vec<u8>, FileError> {
        let (mut file, mut bytes) = (self.open(path, Access::Read)?, Vec::new());
        let read = (&mut file).take(max_bytes.saturating_add(1)).read_to_end(&mut bytes);
        let cause = match read {
            Ok(length) if length as u64 <= max_bytes => {
                file.finish(Completion::Succeeded)?;
                return Ok(bytes);
            }
            Ok(_) => io::Error::other(format!("it has over {max_bytes} bytes; read it in parts")),
            Err(cause) => cause,
        };
        let (path, is_cut_short) = (file.path.clone(), file.permit.signal().cause().is_some());
        file.finish(if is_cut_short { Completion::Cancelled } else { Completion::Failed })?;
        Err(FileError::Io { path, cause })
    }

    /// The same without blocking, under any executor.
    pub async fn read_async(
        &self,
        path: impl Into<PathBuf>,
        max_bytes: u64,
    ) -> Result<Vec<u8>, FileError> {
        let path = path.into();
        self.off_thread(move |agent| agent.read(path, max_bytes)).await?
    }
}

impl GuardedFile {
    /// The resolved path, which is the one that was decided on and recorded.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its permit.
    pub fn permit(&self) -> &Permit {
        &self.permit
    }

    /// Closes the file, and finishes its permit.
    pub fn finish<'a>(self, outcome: impl Into<Outcome<'a>>) -> Result<(), Error> {
        drop(self.file);
        self.permit.finish(outcome)
    }

    fn permitted(&mut self) -> io::Result<&mut File> {
        match self.permit.signal().cause() {
            Some(why) => Err(io::Error::new(io::ErrorKind::PermissionDenied, why.to_string())),
            None => Ok(&mut self.file),
        }
    }
}

impl Read for GuardedFile {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.permitted()?.read(into)
    }
}

impl Write for GuardedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.permitted()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for GuardedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
