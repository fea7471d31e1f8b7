//! The Ed25519 key with which a host signs anchors and checkpoints.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ed25519_dalek::{Signer, SigningKey};
use qkernel_charter::{Ed25519Key, Signature};
use zeroize::Zeroizing;

use crate::error::{During, Error};
use crate::folder;

/// A host's own key, kept in its folder. The council registers the public half.
pub struct HostKey(pub(crate) SigningKey);

impl HostKey {
    /// Reads the key in a host's folder, and first makes the folder and the key if need be.
    pub fn load_or_create(dir: impl AsRef<Path>) -> Result<Self, Error> {
        let path = folder::create(dir.as_ref())?.join(FILE);
        if !path.try_exists().during("read", &path)? {
            let mut secret = Zeroizing::new([0; 32]);
            getrandom::fill(&mut *secret).map_err(io::Error::other).during("create", &path)?;
            let digits = Zeroizing::new(hex::encode(secret.as_slice()));
            let text = Zeroizing::new([PREFIX, digits.as_bytes(), b"\n"].concat());
            folder::create_once(&path, &text)?;
        }
        Self::load(dir)
    }

    /// Reads the key in a host's folder, which only its owner may have access to.
    pub fn load(dir: impl AsRef<Path>) -> Result<Self, Error> {
        let path = dir.as_ref().join(FILE);
        let bad = |problem: &str| Error::BadFile { path: path.clone(), problem: problem.into() };
        let file = File::open(&path).during("open", &path)?;
        if file.metadata().during("read", &path)?.mode() & 0o077 != 0 {
            return Err(bad("is open to other users; run chmod 600 on it"));
        }
        let mut text = Zeroizing::new(Vec::with_capacity(512));
        file.take(256).read_to_end(&mut text).during("read", &path)?;
        let mut secret = Zeroizing::new([0; 32]);
        let line = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).trim_ascii();
        if line.starts_with(b"qkernel-host-key/") && !line.starts_with(PREFIX) {
            return Err(bad("has a format version other than 1; run the release that wrote it"));
        }
        line.strip_prefix(PREFIX)
            .and_then(|digits| hex::decode_to_slice(digits, &mut *secret).ok())
            .ok_or_else(|| bad("is not `qkernel-host-key/1` and 64 hex digits; restore it"))?;
        Ok(Self(SigningKey::from_bytes(&secret)))
    }

    /// The `key` of the council's `host` act.
    pub fn public(&self) -> Ed25519Key {
        Ed25519Key(self.0.verifying_key().to_bytes())
    }

    /// Signs a statement. Its first line must say what kind it is, so that it cannot pass for an anchor.
    #[doc(hidden)]
    pub fn sign(&self, statement: &str) -> Signature {
        Signature(self.0.sign(statement.as_bytes()).to_bytes())
    }
}

impl fmt::Debug for HostKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HostKey").field(&self.public()).finish()
    }
}

const FILE: &str = "host.key";
const PREFIX: &[u8] = b"qkernel-host-key/1 ";

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_golden_key_opens_however_it_is_saved_and_a_later_or_longer_one_is_refused() {
        let load = |text: String| {
            let dir = tempfile::tempdir().unwrap();
            folder::create_once(&dir.path().join(FILE), text.as_bytes()).unwrap();
            let loaded = HostKey::load(dir.path());
            loaded.map_or_else(|error| error.to_string(), |key| key.public().to_string())
        };
        let golden = fs::read_to_string(folder::golden::path(FILE)).unwrap();
        let (line, public) =
            (golden.trim(), "87c32eb853ccd01fe0d59332cb051dab50cad73da5102cf8bce282587769b821");
        let resaved = format!("\u{feff}\r\n{line}\r\n\r\n");
        for text in [golden.clone(), line.to_owned(), resaved, format!("{line:>256}")] {
            assert_eq!(load(text), public);
        }
        assert!(load(golden.replace("/1 ", "/2 ")).ends_with("run the release that wrote it"));
        assert!(load(format!("{line:>257}")).ends_with("64 hex digits; restore it"));
    }
}
