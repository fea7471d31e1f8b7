//! Anchors on the wire, and what their signatures and proofs must show.

use std::collections::BTreeMap;

use ed25519_dalek::VerifyingKey;

use super::fields::{Fields, Malformed};
use crate::value::{Ed25519Key, EntryId, Hash, LogId, MandateRef, Signature};

/// A host's statement of its log's root and of what was spent in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Anchor {
    /// The log.
    pub log: LogId,
    /// How many records the root covers.
    pub size: u64,
    /// Their RFC 6962 root.
    pub root: Hash,
    /// The consistency proof from the log's last anchor.
    pub proof: Vec<Hash>,
    /// The log's running total for each mandate named. A stopped host may send only anchors that lack the field.
    pub spent: Option<BTreeMap<MandateRef, u64>>,
    /// The host's signature of [`Anchor::statement`].
    pub signature: Signature,
}

impl Anchor {
    /// The text that a host signs to anchor a log.
    pub fn statement(
        genesis: EntryId,
        log: &LogId,
        size: u64,
        root: Hash,
        spent: &BTreeMap<MandateRef, u64>,
    ) -> String {
        let totals: String =
            spent.iter().map(|(mandate, amount)| format!("\n{mandate}={amount}")).collect();
        format!("qkernel/1 anchor\n{genesis}\n{log}\n{size}\n{root}{totals}")
    }

    pub(crate) fn is_signed_by(&self, key: Ed25519Key, genesis: EntryId) -> bool {
        let spent = self.spent.as_ref().unwrap_or(const { &BTreeMap::new() });
        key.verifies(
            Self::statement(genesis, &self.log, self.size, self.root, spent).as_bytes(),
            self.signature,
        )
    }

    /// Whether the proof shows that this tree grew from the smaller one with that size and root.
    pub(crate) fn extends(&self, size: u64, root: Hash) -> bool {
        let node = |hash: &Hash| tlog_tiles::Hash(hash.0);
        let proof: Vec<_> = self.proof.iter().map(node).collect();
        tlog_tiles::check_tree(&proof, self.size, node(&self.root), size, node(&root)).is_ok()
    }

    pub(super) fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            log: fields.required("log")?,
            size: fields.required("size")?,
            root: fields.required("root")?,
            proof: fields.or_empty("proof")?,
            spent: fields.optional("spent")?,
            signature: fields.required("signature")?,
        })
    }
}

impl Ed25519Key {
    /// Whether this key signed `message`, by the strict rules on which every verifier agrees.
    #[doc(hidden)]
    pub fn verifies(self, message: &[u8], signature: Signature) -> bool {
        let Ok(key) = VerifyingKey::from_bytes(&self.0) else { return false };
        // `verify_strict` does all but demand that the key has its one canonical encoding.
        key.to_edwards().compress().to_bytes() == self.0
            && key
                .verify_strict(message, &ed25519_dalek::Signature::from_bytes(&signature.0))
                .is_ok()
    }
}
