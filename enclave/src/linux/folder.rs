//! The one folder that the enclave can reach. Whoever has the disk can change it, so nothing in it is trusted.
//!
//! | path | holds |
//! |---|---|
//! | `sealed/<measurement>.json` | the secret, sealed to that launch |
//! | `launches/<measurement>.json` | a launch that is staged as an upgrade |
//! | `enrolment.json`, `launch.json` | the enrolment, and the last launch that unsealed |
//! | `logs/<name>/`, `salts/<name>` | each log, and what makes its key its own |
//! | `entries.v1.jsonl` | the realm's accepted entries, so that a start need not fetch them all |

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use qkernel_airlock::Version1;
use qkernel_charter::{Entry, Hash};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(super) struct Folder(pub(super) PathBuf);

#[derive(Serialize, Deserialize)]
struct Salt {
    version: Version1,
    salt: Hash,
}

impl Folder {
    pub(super) fn create(dir: &Path) -> Result<Self> {
        for inner in ["sealed", "launches", "logs", "salts"] {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(dir.join(inner));
            made.with_context(|| format!("cannot create the folder {}", dir.display()))?;
        }
        Ok(Self(dir.canonicalize()?))
    }

    /// Keeps every other `qk-enclave` out for as long as the file is open.
    pub(super) fn lock(&self) -> Result<File> {
        let file = File::create(self.path("lock"))?;
        file.try_lock().map_err(|_| {
            anyhow!("an enclave already runs in {}; stop it first", self.0.display())
        })?;
        Ok(file)
    }

    pub(super) fn path(&self, inner: &str) -> PathBuf {
        self.0.join(inner)
    }

    pub(super) fn list(&self, inner: &str) -> Result<Vec<String>> {
        let names =
            fs::read_dir(self.path(inner))?.map(|it| Ok(it?.file_name().to_string_lossy().into()));
        names.collect()
    }

    pub(super) fn load<T: DeserializeOwned>(&self, inner: &str) -> Result<Option<T>> {
        let path = self.path(inner);
        let read = || match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => anyhow::Ok(Some(serde_json::from_slice(&bytes?)?)),
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// After a crash the file is whole, old or new.
    pub(super) fn save(&self, inner: &str, value: &impl Serialize) -> Result<()> {
        let (path, draft) = (self.path(inner), self.path(&format!("draft-{}", std::process::id())));
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec_pretty(value)?)?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            File::open(path.parent().unwrap_or(&self.0))?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// A log's salt, which is drawn and saved if it has none.
    pub(super) fn salt(
        &self,
        log: &str,
        draw: impl FnOnce() -> Result<[u8; 32]>,
    ) -> Result<[u8; 32]> {
        let file = format!("salts/{log}");
        if let Some(Salt { salt, .. }) = self.load(&file)? {
            return Ok(salt.0);
        }
        let salt = draw()?;
        self.save(&file, &Salt { version: Version1, salt: Hash(salt) }).map(|()| salt)
    }

    /// Damaged lines are passed over, and the notaries then show whether anything was lost.
    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> + use<> {
        let lines =
            File::open(self.path(ENTRIES)).into_iter().flat_map(|it| BufReader::new(it).lines());
        lines.map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok())
    }

    pub(super) fn keep_entries(&self, entries: &[Entry]) -> Result<()> {
        let mut text = String::new();
        for entry in entries {
            // The newline comes first, so that a torn line spoils no other.
            text.extend(["\n", &serde_json::to_string(entry)?]);
        }
        Ok(File::options()
            .create(true)
            .append(true)
            .open(self.path(ENTRIES))?
            .write_all(text.as_bytes())?)
    }

    pub(super) fn forget_entries(&self) -> io::Result<()> {
        File::create(self.path(ENTRIES)).map(drop)
    }
}

const ENTRIES: &str = "entries.v1.jsonl";
