//! Ids and digests: fixed runs of bytes that JSON carries as hex.

use sha2::{Digest as _, Sha256};

/// Defines a type of so many bytes, written as lower-case hex.
macro_rules! hex_bytes {
    ($(#[$doc:meta])* $name:ident, $length:literal, $expected:literal $(, $alias:literal => $value:expr)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name([u8; $length]);

        impl $name {
            /// Wraps raw bytes.
            pub const fn from_bytes(bytes: [u8; $length]) -> Self {
                Self(bytes)
            }

            /// The raw bytes.
            pub const fn as_bytes(&self) -> &[u8; $length] {
                &self.0
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::ParseError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $(if text == $alias {
                    return Ok($value);
                })*
                let mut bytes = [0; $length];
                hex::decode_to_slice(text, &mut bytes)
                    .map_err(|_| $crate::ParseError::new(text, $expected))?;
                Ok(Self(bytes))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&hex::encode(self.0))
            }
        }

        $crate::text::travels_as_text!($name);
    };
}
pub(crate) use hex_bytes;

hex_bytes! {
    /// A block's id, which begins with its number.
    BlockId, 20, "a block id (40 hex digits)"
}

impl BlockId {
    /// What block 1 names as its previous block.
    pub const ZERO: Self = Self([0; 20]);

    /// The block's number.
    pub const fn number(&self) -> u32 {
        let [a, b, c, d, ..] = self.0;
        u32::from_be_bytes([a, b, c, d])
    }

    /// The `ref_block_num` and `ref_block_prefix` that tie a transaction to this block.
    pub const fn tapos(&self) -> (u16, u32) {
        let [_, _, high, low, a, b, c, d, ..] = self.0;
        (u16::from_be_bytes([high, low]), u32::from_le_bytes([a, b, c, d]))
    }
}

hex_bytes! {
    /// A transaction's id. Signatures are no part of it.
    TransactionId, 20, "a transaction id (40 hex digits)"
}

hex_bytes! {
    /// The root of the Merkle tree over a block's signed transactions.
    MerkleRoot, 20, "a Merkle root (40 hex digits)"
}

hex_bytes! {
    /// A SHA-256 hash, such as the one that a key signs.
    Digest, 32, "a digest (64 hex digits)"
}

impl Digest {
    /// SHA-256 of the parts, one after another.
    #[doc(hidden)]
    pub fn of(parts: &[&[u8]]) -> Self {
        Self(parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into())
    }
}

/// The first `N` bytes of a longer hash.
pub(crate) fn truncated<const N: usize>(hash: &[u8]) -> [u8; N] {
    let mut first = [0; N];
    first.iter_mut().zip(hash).for_each(|(to, from)| *to = *from);
    first
}
