//! The RFC 6962 tree: its head, its right edge, and proofs.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tlog_tiles::{Hash as Node, HashReader};

use crate::ProofError;

/// A SHA-256 hash.
pub type Hash = [u8; 32];

/// The root of a log's first `size` records: what an anchor or a checkpoint states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TreeHead {
    /// The number of records.
    pub size: u64,
    /// Their RFC 6962 root.
    pub root: Hash,
}

impl TreeHead {
    /// Checks that the skeleton `leaf` is record `index` of this tree.
    pub fn check_inclusion(
        &self,
        index: u64,
        leaf: &[u8],
        proof: &[Hash],
    ) -> Result<(), ProofError> {
        self.check_leaf_hash(index, leaf_hash(leaf), proof)
    }

    /// Checks that this tree only added records to `earlier`.
    pub fn check_consistency(&self, earlier: &Self, proof: &[Hash]) -> Result<(), ProofError> {
        let Some(last) = earlier.size.checked_sub(1) else {
            let empty = proof.is_empty() && earlier.root == tlog_tiles::EMPTY_HASH.0;
            return if empty { Ok(()) } else { Err(ProofError::Invalid) };
        };
        covers(self.size, last)?;
        let (root, earlier_root) = (Node(self.root), Node(earlier.root));
        tlog_tiles::check_tree(&nodes(proof)?, self.size, root, earlier.size, earlier_root)
            .map_err(|_| ProofError::Invalid)
    }

    pub(crate) fn check_leaf_hash(
        &self,
        index: u64,
        leaf: Hash,
        proof: &[Hash],
    ) -> Result<(), ProofError> {
        covers(self.size, index)?;
        tlog_tiles::check_record(&nodes(proof)?, self.size, Node(self.root), index, Node(leaf))
            .map_err(|_| ProofError::Invalid)
    }
}

/// The roots of the full subtrees along the right edge, largest first: all that appending needs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Frontier {
    size: u64,
    peaks: Vec<Hash>,
}

impl Frontier {
    /// A tree of `size` leaves, if that has so many peaks.
    pub(crate) fn with_edge(size: u64, peaks: &[Hash]) -> Option<Self> {
        (peaks.len() == size.count_ones() as usize).then(|| Self { size, peaks: peaks.to_vec() })
    }

    /// Adds a leaf. `completed` gets it and each subtree that it completes, in tlog's stored order.
    pub(crate) fn push(&mut self, leaf: Hash, mut completed: impl FnMut(&Hash)) {
        let mut hash = leaf;
        completed(&hash);
        for _ in 0..self.size.trailing_ones() {
            hash = node_hash(self.peaks.pop().unwrap_or_default(), hash);
            completed(&hash);
        }
        self.peaks.push(hash);
        self.size += 1;
    }

    #[inline]
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn head(&self) -> TreeHead {
        let root = self.peaks.iter().copied().rev().reduce(|right, left| node_hash(left, right));
        TreeHead { size: self.size, root: root.unwrap_or(tlog_tiles::EMPTY_HASH.0) }
    }
}

/// Builds roots and proofs from a look-up of hashes by their place in tlog's stored order.
/// Each answer is `None` if a look-up fails.
pub(crate) struct Prover<F>(pub(crate) F);

impl<F: Fn(u64) -> Option<Hash>> Prover<F> {
    pub(crate) fn head(&self, size: u64) -> Option<TreeHead> {
        Some(TreeHead { size, root: tlog_tiles::tree_hash(size, self).ok()?.0 })
    }

    pub(crate) fn leaf(&self, index: u64) -> Option<Hash> {
        self.0(tlog_tiles::stored_hash_index(0, index))
    }

    /// The peaks of the first `size` records, largest first.
    pub(crate) fn edge(&self, size: u64) -> Option<Vec<Hash>> {
        let levels = (0..64_u8).rev().filter(|level| size >> level & 1 == 1);
        levels.map(|it| self.0(tlog_tiles::stored_hash_index(it, (size >> it) - 1))).collect()
    }

    pub(crate) fn inclusion(&self, index: u64, size: u64) -> Option<Vec<Hash>> {
        tlog_tiles::prove_record(size, index, self).ok().map(hashes)
    }

    pub(crate) fn consistency(&self, earlier: u64, size: u64) -> Option<Vec<Hash>> {
        match earlier {
            0 => Some(Vec::new()),
            _ => tlog_tiles::prove_tree(size, earlier, self).ok().map(hashes),
        }
    }
}

impl<F: Fn(u64) -> Option<Hash>> HashReader for Prover<F> {
    fn read_hashes(&self, places: &[u64]) -> Result<Vec<Node>, tlog_tiles::Error> {
        let found: Option<_> = places.iter().map(|&place| self.0(place).map(Node)).collect();
        found.ok_or(tlog_tiles::Error::IndexesNotInTree)
    }
}

pub(crate) fn covers(size: u64, index: u64) -> Result<(), ProofError> {
    if index < size { Ok(()) } else { Err(ProofError::NotYetCovered { index, size }) }
}

/// Checks that a tree of `size` has all of an `earlier` one's records.
pub(crate) fn reaches(size: u64, earlier: u64) -> Result<(), ProofError> {
    earlier.checked_sub(1).map_or(Ok(()), |last| covers(size, last))
}

#[inline]
pub(crate) fn leaf_hash(leaf: &[u8]) -> Hash {
    sha256(&[&[0], leaf])
}

#[inline]
pub(crate) fn sha256(pieces: &[&[u8]]) -> Hash {
    let mut hasher = Sha256::new();
    pieces.iter().for_each(|piece| hasher.update(piece));
    hasher.finalize_reset().into()
}

/// The first `N` bytes of a hash, as a check against accidents.
pub(crate) fn short<const N: usize>(hash: &Hash) -> [u8; N] {
    hash.first_chunk().copied().unwrap_or([0; N])
}

#[inline]
fn node_hash(left: Hash, right: Hash) -> Hash {
    sha256(&[&[1], &left, &right])
}

fn nodes(proof: &[Hash]) -> Result<Vec<Node>, ProofError> {
    let fits = proof.len() <= MAX_PROOF_HASHES;
    fits.then(|| proof.iter().copied().map(Node).collect()).ok_or(ProofError::Invalid)
}

fn hashes(nodes: Vec<Node>) -> Vec<Hash> {
    nodes.into_iter().map(|node| node.0).collect()
}

const MAX_PROOF_HASHES: usize = 65;
