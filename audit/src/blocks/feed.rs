//! A realm's entries, from blocks that were verified first.

use std::time::Duration;

use async_trait::async_trait;
use qkernel_charter::{CUSTOM_JSON_ID, Entry, Realm};
use qkernel_history::{Batch, Feed, FeedError, Mark, NodeFeed, NodeFeedOptions, Placed};
use qkernel_hive::{Block, Client, Operation};

use super::node::{fetch, mark, mark_of};
use super::{BlockStatus, CheckedBlock, check_links};
use crate::Error;

/// A [`Feed`] that reads every final block whole and verifies it. It has no tail.
///
/// It fails with a [`BlockError`] where an ordinary feed would try another node, since an auditor
/// wants to know.
#[derive(Debug)]
pub struct VerifiedFeed {
    client: Client,
    genesis_block: Option<u32>,
    allows_unverifiable: bool,
    last: Option<CheckedBlock>,
}

/// A block that did not verify.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("block {} from {node} is {}: {}", checked.block, checked.status, checked.message.as_deref().unwrap_or_default())]
#[non_exhaustive]
pub struct BlockError {
    /// The node that gave it.
    pub node: String,
    /// What its check showed.
    pub checked: CheckedBlock,
}

impl VerifiedFeed {
    /// A feed that starts at `genesis_block`, which it looks up if need be.
    pub fn new(client: Client, genesis_block: Option<u32>) -> Self {
        Self { client, genesis_block, allows_unverifiable: false, last: None }
    }

    /// The same, but it takes the node's word for the content of an unverifiable block, and logs a warning.
    #[must_use]
    pub fn allowing_unverifiable(self) -> Self {
        Self { allows_unverifiable: true, ..self }
    }

    /// The block that holds the genesis of `realm`, or an earlier one.
    pub async fn first_block(&mut self, realm: &Realm) -> Result<u32, FeedError> {
        if let Some(block) = self.genesis_block {
            return Ok(block.max(1));
        }
        let batch = self.ordinary_feed().read(0, realm).await?;
        let first = batch.entries.first().map_or(batch.through.block, |it| it.entry.block);
        // A young chain is read from its start, so that the node is not asked what to skip.
        Ok(*self.genesis_block.insert(if first <= YOUNG_CHAIN { 1 } else { first }))
    }

    async fn read_blocks(&mut self, first: u32, realm: &Realm) -> Result<Batch, Error> {
        let chain = self.client.properties().await?;
        let (final_block, head) =
            (chain.last_irreversible_block_num, mark(chain.head_block_number, chain.time));
        let (entries, tail) = Default::default();
        let mut batch = Batch { entries, through: Mark::ORIGIN, final_block, head, tail };
        if first <= final_block {
            let blocks = fetch(&self.client, first..=final_block).await?;
            self.verify(&blocks)?;
            let mut realm = realm.clone();
            for block in blocks {
                batch.through = mark(block.number(), block.timestamp);
                for placed in entries_in(block) {
                    // One entry can make a signer known to the next.
                    if realm.knows_a_signer(&placed.entry) {
                        let _ = realm.apply(&placed.entry);
                        batch.entries.push(placed);
                    }
                }
            }
        } else if final_block > 0 {
            batch.through = mark_of(&self.client, final_block).await?;
        }
        Ok(batch)
    }

    fn verify(&mut self, blocks: &[Block]) -> Result<(), BlockError> {
        let before = self
            .last
            .clone()
            .map(|last| CheckedBlock { place: last.place, ..CheckedBlock::verified(last.block) });
        let mut run: Vec<_> =
            before.into_iter().chain(blocks.iter().map(CheckedBlock::of)).collect();
        check_links(&mut run);
        // A forgery comes first, so that an unverifiable block cannot hide one.
        let failed = |status| run.iter().filter(move |checked| checked.status == status);
        for checked in failed(BlockStatus::Forged).chain(failed(BlockStatus::Unverifiable)) {
            let error = BlockError { node: self.name(), checked: checked.clone() };
            if checked.status == BlockStatus::Forged || !self.allows_unverifiable {
                return Err(error);
            }
            tracing::warn!("{error}");
        }
        self.last = run.pop();
        Ok(())
    }

    fn ordinary_feed(&self) -> NodeFeed {
        let mut options = NodeFeedOptions::default();
        options.genesis_block = self.genesis_block;
        NodeFeed::new(self.client.clone(), options)
    }
}

#[async_trait]
impl Feed for VerifiedFeed {
    fn name(&self) -> String {
        self.client.node().to_owned()
    }

    fn identity(&self) -> String {
        let blocks =
            if self.allows_unverifiable { "blocks not shown forged" } else { "verified blocks" };
        format!("{blocks} of {}", self.ordinary_feed().identity())
    }

    async fn read(&mut self, after: u32, realm: &Realm) -> Result<Batch, FeedError> {
        let first =
            if after == 0 { self.first_block(realm).await? } else { after.saturating_add(1) };
        self.read_blocks(first, realm).await.map_err(|error| match error {
            Error::Block(block) => FeedError::Unusable(block.into()),
            other => FeedError::Unavailable(other.into()),
        })
    }

    async fn wait(&mut self) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }

    async fn holds(&mut self, saved: Mark) -> Result<bool, FeedError> {
        self.ordinary_feed().holds(saved).await
    }
}

fn entries_in(block: Block) -> impl Iterator<Item = Placed> {
    let Mark { block: number, time } = mark(block.number(), block.timestamp);
    let transactions = block.transactions.into_iter().zip(block.transaction_ids);
    let operations =
        transactions.flat_map(|(it, id)| it.operations.into_iter().map(move |it| (it, id)));
    operations.filter_map(move |(operation, transaction)| match operation {
        Operation::CustomJson(it) if it.id == CUSTOM_JSON_ID => {
            let required_auths = it.required_auths.into_iter().collect();
            let required_posting_auths = it.required_posting_auths.into_iter().collect();
            let entry = Entry {
                block: number,
                time,
                required_auths,
                required_posting_auths,
                json: it.json,
            };
            Some(Placed { entry, transaction: Some(transaction.to_string()) })
        }
        _ => None,
    })
}

const YOUNG_CHAIN: u32 = 1000;
