//! Hashes, keys and signatures, which travel as lower-case hex.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};

use super::{InvalidValue, text_form};

macro_rules! hex_bytes {
    ($(#[$doc:meta])* $type:ident, $length:literal, $what:literal, $rule:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(pub [u8; $length]);

        impl FromStr for $type {
            type Err = InvalidValue;

            fn from_str(text: &str) -> Result<Self, InvalidValue> {
                let mut bytes = [0; $length];
                match base16ct::lower::decode(text, &mut bytes).map(<[u8]>::len) {
                    Ok($length) => Ok(Self(bytes)),
                    _ => Err(InvalidValue::new(text, $what, $rule)),
                }
            }
        }

        /// A precision keeps that many leading digits: `{:.8}`.
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&base16ct::lower::encode_string(&self.0))
            }
        }

        text_form!($type);
    };
}

hex_bytes!(
    /// A SHA-256 hash.
    Hash, 32, "a hash", "use 64 lower-case hex digits"
);
hex_bytes!(
    /// The SHA-256 of an entry's `json`. It names the genesis, each proposal and each dispute.
    EntryId, 32, "an entry's id", "use 64 lower-case hex digits"
);
hex_bytes!(
    /// An Ed25519 public key. Whether it is a sound one is checked only when it is used.
    Ed25519Key, 32, "an Ed25519 key", "use 64 lower-case hex digits"
);
hex_bytes!(
    /// An enclave's public key: a compressed point on P-256.
    EnclaveKey, 33, "an enclave's key", "use a compressed P-256 point, as 66 lower-case hex digits"
);
hex_bytes!(
    /// An Ed25519 signature, or an ECDSA one as r then s.
    Signature, 64, "a signature", "use 128 lower-case hex digits"
);
hex_bytes!(
    /// A Hive block's id.
    BlockId, 20, "a block id", "use 40 lower-case hex digits"
);

impl Hash {
    /// The SHA-256 of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(sha256(bytes))
    }
}

impl EntryId {
    /// The id of the entry whose `json` is exactly this text.
    pub fn of(json: &str) -> Self {
        Self(sha256(json.as_bytes()))
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

pub(crate) fn decode_lower_hex(text: &str) -> Option<Vec<u8>> {
    base16ct::lower::decode_vec(text).ok()
}
