//! The envelopes that were accepted and have not expired, which a restart must not forget.
//!
//! The file's first line is `qkernel-envelopes/1 FLOOR`, and each other line is `EXPIRY HASH`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use qkernel_charter::Hash;

pub(super) struct UsedEnvelopes {
    path: PathBuf,
    file: File,
    expiries: HashMap<Hash, u64>,
    /// The latest expiry that was forgotten. Turning the clock back revives nothing up to it.
    floor: u64,
    sweep_at: usize,
}

impl UsedEnvelopes {
    pub(super) fn load(path: PathBuf) -> io::Result<Self> {
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => format!("{HEADER}0").into(),
            other => other?,
        };
        let text = String::from_utf8_lossy(&bytes);
        let mut lines = text.lines();
        let floor = lines.next().and_then(|line| line.strip_prefix(HEADER)?.parse().ok());
        let floor = floor.ok_or_else(|| {
            io::Error::other("it is damaged or from a later release; wait a minute, then remove it")
        })?;
        // A line that a crash tore is of an envelope that was never answered.
        let entry = |line: &str| {
            let (expiry, id) = line.split_once(' ')?;
            Some((id.parse().ok()?, expiry.parse().ok()?))
        };
        let expiries = lines.filter_map(entry).collect();
        let file = rewrite(&path, floor, &expiries)?;
        Ok(Self { path, file, expiries, floor, sweep_at: 0 })
    }

    /// Whether this is the envelope's first use. That is on disk when it returns.
    pub(super) fn use_once(&mut self, id: Hash, expiry: u64, now: u64) -> io::Result<bool> {
        if self.expiries.len() >= self.sweep_at {
            let forgotten = self.expiries.extract_if(|_, expiry| *expiry <= now);
            self.floor = forgotten.map(|(_, expiry)| expiry).fold(self.floor, u64::max);
            self.file = rewrite(&self.path, self.floor, &self.expiries)?;
            self.sweep_at = 2 * self.expiries.len() + 1024;
        }
        if expiry <= self.floor || self.expiries.contains_key(&id) {
            return Ok(false);
        }
        self.expiries.insert(id, expiry);
        self.file.write_all(format!("\n{expiry} {id}").as_bytes())?;
        self.file.sync_data().map(|()| true)
    }
}

fn rewrite(path: &Path, floor: u64, expiries: &HashMap<Hash, u64>) -> io::Result<File> {
    let lines = expiries.iter().map(|(id, expiry)| format!("\n{expiry} {id}"));
    let text: String = [format!("{HEADER}{floor}")].into_iter().chain(lines).collect();
    crate::disk::replace(path, text.as_bytes(), 0o600)
}

const HEADER: &str = "qkernel-envelopes/1 ";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_golden_envelopes_stay_used_and_a_later_file_is_refused() {
        let (folder, text) = (tempfile::tempdir().unwrap(), include_str!("../../golden/envelopes"));
        let load = |text: &str| {
            fs::write(folder.path().join("envelopes"), text).unwrap();
            UsedEnvelopes::load(folder.path().join("envelopes"))
        };
        let mut used = load(text).unwrap();
        assert_eq!(used.expiries.len(), 2);
        for (id, expiry) in used.expiries.clone() {
            assert!(!used.use_once(id, expiry, expiry - 30).unwrap());
        }
        let refusal = load(&text.replace("/1 ", "/2 ")).err().unwrap();
        assert!(refusal.to_string().contains("later release"));
    }

    #[test]
    fn a_forgotten_envelope_stays_used_when_the_clock_is_turned_back() {
        let folder = tempfile::tempdir().unwrap();
        let load = || UsedEnvelopes::load(folder.path().join("envelopes")).unwrap();
        assert!(load().use_once(Hash::of(b"first"), 130, 100).unwrap());
        assert!(load().use_once(Hash::of(b"second"), 230, 200).unwrap());

        let mut used = load();
        assert_eq!(used.expiries.len(), 1);
        assert!(!used.use_once(Hash::of(b"first"), 130, 100).unwrap());
        assert!(!used.use_once(Hash::of(b"second"), 230, 200).unwrap());
    }
}
