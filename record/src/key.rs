//! The log's key, and the keys of single parts that derive from it.

use std::fmt;
use std::io::Read;
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hkdf::Hkdf;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use zeroize::{Zeroize, Zeroizing};

use crate::disk::{Folder, open_regular};
use crate::error::During;
use crate::segment::{Identity, LogId};
use crate::version::refuse_later;
use crate::{Error, MAX_EXPORTED_RECORDS, Part};

/// The random key from which all keys of one log derive. Destroying it erases the sealed parts.
#[derive(Clone)]
pub struct LogKey(Secret);

impl LogKey {
    /// A new random key.
    pub fn generate() -> Result<Self, Error> {
        random().map(Self::from_bytes)
    }

    /// A key that was kept elsewhere, such as in a TPM or in the seats' shares.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(Zeroizing::new(bytes))
    }

    /// The secret itself.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// Reads the key file in a log's folder, which only its owner may have access to.
    pub fn load(dir: impl AsRef<Path>) -> Result<Self, Error> {
        let path = dir.as_ref().join(KEY_FILE);
        let bad = |problem| Error::KeyFile { path: path.clone(), problem };
        let file = open_regular(&path)?
            .ok_or_else(|| bad("is missing; restore it, or supply the log's key"))?;
        if file.metadata().during("read", &path)?.mode() & 0o077 != 0 {
            return Err(bad("is open to other users; run chmod 600 on it"));
        }
        let mut text = Zeroizing::new(Vec::with_capacity(512));
        file.take(256).read_to_end(&mut text).during("read", &path)?;
        refuse_later("log's key file", "qkernel-log-key/", text.trim_ascii())?;
        let mut key = Secret::default();
        text.trim_ascii()
            .strip_prefix(KEY_FILE_PREFIX)
            .and_then(|digits| hex::decode_to_slice(digits, &mut *key).ok())
            .ok_or_else(|| bad("is not `qkernel-log-key/1` and 64 hex digits; restore it"))?;
        Ok(Self(key))
    }

    pub(crate) fn save(&self, folder: &Folder) -> Result<(), Error> {
        let digits = Zeroizing::new(hex::encode(self.as_bytes()));
        let text = Zeroizing::new([KEY_FILE_PREFIX, digits.as_bytes(), b"\n"].concat());
        folder.replace(KEY_FILE, |file| file.write(0, &text))
    }

    /// A public value by which a log knows its key.
    pub(crate) fn check_value(&self, id: &LogId) -> [u8; 16] {
        let mut check = [0; 16];
        expand(&self.extract(id), &[b"qkernel-record/1 check"], &mut check);
        check
    }

    fn extract(&self, id: &LogId) -> Hkdf<Sha256> {
        Hkdf::new(Some(id), self.as_bytes())
    }
}

/// Opens sealed parts: all of one log's, or those of a range that was handed over.
pub struct Keyring(Source);

enum Source {
    Whole(Box<Hkdf<Sha256>>),
    Range(KeyRange),
}

#[derive(Serialize, Deserialize)]
struct KeyRange {
    first: u64,
    resources: Vec<[u8; 32]>,
    details: Vec<[u8; 32]>,
}

impl Keyring {
    pub(crate) fn whole(key: &LogKey, log: &Identity) -> Result<Self, Error> {
        if key.check_value(&log.id) != log.key_check {
            return Err(Error::WrongKey);
        }
        Ok(Self(Source::Whole(Box::new(key.extract(&log.id)))))
    }

    /// The keys of just these parts of just these records, for [`Keyring::import`]. The bytes are
    /// secret, so encrypt them to their recipient.
    pub fn export(
        &self,
        records: RangeInclusive<u64>,
        parts: &[Part],
    ) -> Result<Zeroizing<Vec<u8>>, Error> {
        let first = *records.start();
        let count = match records.end().checked_sub(first) {
            None => return Err(Error::KeyRange("its first record comes after its last")),
            Some(MAX_EXPORTED_RECORDS..) => {
                return Err(Error::KeyRange("it spans over 1,048,576 records; split it"));
            }
            Some(after_first) => after_first as usize + 1,
        };
        // Sized ahead, since a vector that grows leaves copies of the keys behind.
        let keys = |part| {
            let mut keys = Vec::with_capacity(count);
            for index in records.clone().filter(|_| parts.contains(&part)) {
                keys.push(*self.key(index, part)?);
            }
            Ok::<_, Error>(keys)
        };
        let range =
            KeyRange { first, resources: keys(Part::Resource)?, details: keys(Part::Detail)? };
        let mut bytes = Vec::with_capacity(64 + 64 * count);
        bytes.extend_from_slice(RANGE_PREFIX);
        postcard::to_extend(&range, bytes)
            .map(Zeroizing::new)
            .map_err(|_| Error::KeyRange("it cannot be encoded"))
    }

    /// Reads what [`Keyring::export`] made.
    pub fn import(bytes: &[u8]) -> Result<Self, Error> {
        refuse_later("export of keys", "qkernel-key-range/", bytes)?;
        match bytes.strip_prefix(RANGE_PREFIX).map(postcard::take_from_bytes) {
            Some(Ok((range, []))) => Ok(Self(Source::Range(range))),
            _ => Err(Error::KeyRange("the bytes are cut short or are no export; ask for it again")),
        }
    }

    /// The records whose `part` it has keys for.
    pub fn range(&self, part: Part) -> Range<u64> {
        match &self.0 {
            Source::Whole(_) => 0..u64::MAX,
            Source::Range(range) => {
                let count = part.pick([&range.resources, &range.details]).len() as u64;
                range.first..range.first.saturating_add(count)
            }
        }
    }

    pub(crate) fn key(&self, index: u64, part: Part) -> Result<Secret, Error> {
        match &self.0 {
            Source::Whole(root) => {
                let mut key = Secret::default();
                let info: [&[u8]; 3] =
                    [b"qkernel-record/1 part", &[part as u8], &index.to_le_bytes()];
                expand(root, &info, &mut key);
                Ok(key)
            }
            Source::Range(range) => index
                .checked_sub(range.first)
                .and_then(|place| usize::try_from(place).ok())
                .and_then(|place| part.pick([&range.resources, &range.details]).get(place))
                .map(|key| Zeroizing::new(*key))
                .ok_or(Error::NoKey { index, part }),
        }
    }
}

impl Drop for KeyRange {
    fn drop(&mut self) {
        self.resources.zeroize();
        self.details.zeroize();
    }
}

impl fmt::Debug for LogKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("LogKey").finish_non_exhaustive()
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Keyring").finish_non_exhaustive()
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|cause| Error::Random(cause.to_string()))?;
    Ok(bytes)
}

fn expand<const N: usize>(root: &Hkdf<Sha256>, info: &[&[u8]], into: &mut [u8; N]) {
    // HKDF fails only when asked for more than 255 blocks.
    const { assert!(N <= 32) };
    let _ = root.expand_multi_info(info, into);
}

pub(crate) type Secret = Zeroizing<[u8; 32]>;

pub(crate) const KEY_FILE: &str = "key";
const KEY_FILE_PREFIX: &[u8] = b"qkernel-log-key/1 ";
const RANGE_PREFIX: &[u8] = b"qkernel-key-range/1\n";
