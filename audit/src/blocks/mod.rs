//! Checking that a node has invented, changed and dropped nothing.

mod compare;
mod feed;
mod file;
mod node;

use std::collections::BTreeMap;

pub use compare::{Comparison, Difference, NodeView, compare_nodes};
pub use feed::{BlockError, VerifiedFeed};
pub use file::check_block_file;
pub use node::{block_at, check_node_blocks, mark_of};
use qkernel_charter::Visible;
use qkernel_hive::{Block, BlockId, Operation, Time};
use serde::Serialize;

/// What the check of one block showed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckedBlock {
    /// Its number.
    pub block: u32,
    /// The result.
    pub status: BlockStatus,
    /// Why it is not verified, in words that are safe to print.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Absent if the header is not to be believed.
    #[serde(skip)]
    place: Option<Place>,
}

/// The result of checking a block, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BlockStatus {
    /// Its content belongs to its id, and it fits its neighbours.
    Verified,
    /// Some of its bytes cannot be worked out.
    Unverifiable,
    /// It is not what its id, its signature or a neighbour says.
    Forged,
}

/// Where a block says that it stands in the chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Place {
    id: BlockId,
    previous: BlockId,
    time: Time,
}

impl CheckedBlock {
    fn of(block: &Block) -> Self {
        let header = block.header();
        let is_genuine = header.id(&block.witness_signature) == Ok(block.block_id);
        let place = Place { id: block.block_id, previous: block.previous, time: block.timestamp };
        let checked = Self { place: is_genuine.then_some(place), ..Self::verified(block.number()) };
        match block.verify() {
            Err(fault) if fault.is_mismatch() => checked.lowered(BlockStatus::Forged, &fault),
            Err(fault) => checked.lowered(BlockStatus::Unverifiable, &fault),
            Ok(()) if has_unreadable_entry(block) => checked.lowered(
                BlockStatus::Unverifiable,
                "a custom_json in it has fields of unknown form",
            ),
            Ok(()) => checked,
        }
    }

    fn verified(block: u32) -> Self {
        Self { block, status: BlockStatus::Verified, message: None, place: None }
    }

    fn lowered(mut self, status: BlockStatus, cause: impl ToString) -> Self {
        self.lower(status, cause);
        self
    }

    fn lower(&mut self, status: BlockStatus, cause: impl ToString) {
        if status > self.status {
            let cause = format!("{:.300}", cause.to_string());
            (self.status, self.message) = (status, Some(Visible(&cause).to_string()));
        }
    }
}

/// Anyone can sign a block that is sound in itself. Where two do not fit, nothing says which is the
/// real one, so both count as forged.
fn check_links(blocks: &mut [CheckedBlock]) {
    let mut by_number: BTreeMap<u32, Vec<Place>> = BTreeMap::new();
    for place in blocks.iter().filter_map(|block| block.place) {
        let rivals = by_number.entry(place.id.number()).or_default();
        if rivals.len() < 2 && !rivals.contains(&place) {
            rivals.push(place);
        }
    }
    let at = |number: Option<u32>| number.and_then(|it| by_number.get(&it)).into_iter().flatten();
    let follows =
        |before: &Place, after: &Place| after.previous == before.id && after.time > before.time;
    for checked in blocks {
        let (Some(place), number) = (checked.place, checked.block) else { continue };
        let cause = if at(Some(number)).any(|rival| *rival != place) {
            "another block has the same number"
        } else if at(number.checked_sub(1)).any(|before| !follows(before, &place)) {
            "it does not follow the block before, so one of the two is not the chain's"
        } else if at(number.checked_add(1)).any(|after| !follows(&place, after)) {
            "the next block does not follow it, so one of the two is not the chain's"
        } else {
            continue;
        };
        checked.lower(BlockStatus::Forged, cause);
    }
}

/// A node could otherwise hide an entry by spelling it in a way that hashes the same.
fn has_unreadable_entry(block: &Block) -> bool {
    let mut operations = block.transactions.iter().flat_map(|it| &it.operations);
    operations.any(|it| it.name() == "custom_json" && !matches!(it, Operation::CustomJson(_)))
}
