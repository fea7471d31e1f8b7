//! What tells one Hive network from another.

use std::{fmt, str::FromStr};

use crate::{Pack, ParseError, hash::hex_bytes, text::travels_as_text};

/// A network's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chain {
    /// Part of every transaction's digest.
    pub id: ChainId,
    /// What public keys begin with.
    pub key_prefix: KeyPrefix,
    /// Whether nodes are testnet builds, whose coins are `TESTS` and `TBD`.
    pub testnet: bool,
}

impl Chain {
    /// How serde writes keys and assets, since it cannot be told of a network.
    pub(crate) const DEFAULT_SPELLING: Self =
        Self { id: ChainId::MAINNET, key_prefix: KeyPrefix::STM, testnet: false };

    /// The usual settings for this id. A private chain is taken to run testnet builds.
    pub fn new(id: ChainId) -> Self {
        let testnet = !matches!(id, ChainId::MAINNET | ChainId::MIRRORNET);
        Self { id, key_prefix: KeyPrefix::STM, testnet }
    }

    /// The legacy pack as this network writes it.
    #[doc(hidden)]
    pub fn legacy_pack(&self) -> Pack {
        if self.testnet { Pack::LegacyTestnet } else { Pack::Legacy }
    }
}

impl From<ChainId> for Chain {
    fn from(id: ChainId) -> Self {
        Self::new(id)
    }
}

hex_bytes! {
    /// A network's id. Parses from hex, or from `mainnet`, `testnet` or `mirrornet`.
    ChainId, 32, "a chain id (mainnet, testnet, mirrornet or 64 hex digits)",
    "mainnet" => Self::MAINNET, "testnet" => Self::TESTNET, "mirrornet" => Self::MIRRORNET
}

impl ChainId {
    /// The public chain.
    pub const MAINNET: Self = Self::from_halves(0xbeea_b0de << 96, 0);
    /// A testnet build's default.
    pub const TESTNET: Self =
        Self::from_halves(0x18dcf0a285365fc58b71f18b3d3fec95, 0x4aa0c141c44e4e5cb4cf777b9eab274e);
    /// A mirrornet build's default.
    pub const MIRRORNET: Self = Self::from_halves(0x42 << 120, 0);

    /// The network's name, if it is a well-known one.
    pub fn name(&self) -> Option<&'static str> {
        match *self {
            Self::MAINNET => Some("mainnet"),
            Self::TESTNET => Some("testnet"),
            Self::MIRRORNET => Some("mirrornet"),
            _ => None,
        }
    }

    const fn from_halves(high: u128, low: u128) -> Self {
        let mut bytes = [0; 32];
        let (first, second) = bytes.split_at_mut(16);
        first.copy_from_slice(&high.to_be_bytes());
        second.copy_from_slice(&low.to_be_bytes());
        Self(bytes)
    }
}

/// The three capital letters that a network's public keys begin with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct KeyPrefix([u8; 3]);

impl KeyPrefix {
    /// Every network's since hived 1.27.5. Older testnets use `TST`.
    pub const STM: Self = Self(*b"STM");
}

impl Default for KeyPrefix {
    fn default() -> Self {
        Self::STM
    }
}

impl FromStr for KeyPrefix {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        <[u8; 3]>::try_from(text.as_bytes())
            .ok()
            .filter(|letters| letters.iter().all(u8::is_ascii_uppercase))
            .map(Self)
            .ok_or_else(|| ParseError::new(text, "a key prefix (three capital letters, like STM)"))
    }
}

impl fmt::Display for KeyPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

travels_as_text!(KeyPrefix);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_chain_spells_its_coins_as_a_testnet_does() {
        let pack = |id: &str| Chain::new(id.parse().unwrap()).legacy_pack();
        assert_eq!([pack("mainnet"), pack("mirrornet")], [Pack::Legacy; 2]);
        assert_eq!([pack("testnet"), pack(&"07".repeat(32))], [Pack::LegacyTestnet; 2]);
    }
}
