//! Hive nodes as a feed.

mod accounts;
mod download;
mod entries;
mod fault;
mod link;
mod tail;
mod watch;

use std::time::Duration;

use async_trait::async_trait;
use qkernel_charter::{CUSTOM_JSON_ID, Realm};
use qkernel_hive::http;
use qkernel_hive::{Client, HistoryQuery, Operation};

use crate::{Batch, Feed, FeedError, Mark, Placed, Sieve};
use accounts::Shortcut;
use download::Downloads;
use entries::{place, sift};
use fault::{Fault, Lapse};
use link::{FinalLinks, Link};
use tail::{Base, Tail};
use watch::{Status, Watch};

/// A [`Feed`] of one realm, from Hive nodes that stand in for each other.
///
/// It checks that blocks are consecutive and linked, and leaves a node that is stuck or whose blocks do not fit.
/// It takes a node's word for what is final and for what a block holds. It gives exactly the entries that
/// have a known signer. A read can be cancelled at any point.
#[derive(Debug)]
pub struct NodeFeed {
    client: Client,
    options: NodeFeedOptions,
    watch: Watch,
    shortcut: Shortcut,
    downloads: Downloads,
    links: FinalLinks,
    tail: Tail,
    /// The final block's time, when that block was not read whole.
    final_mark: Mark,
}

/// A [`NodeFeed`]'s settings.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct NodeFeedOptions {
    /// The block that holds the genesis, or an earlier one. By default it is looked up in the realm account's history.
    pub genesis_block: Option<u32>,
    /// The pause between looks at the chain. By default 1 s, or 50 ms while the node is on this machine.
    pub poll_interval: Option<Duration>,
    /// How long the final block may stand still before other nodes are tried. 15 s by default.
    pub stall_timeout: Duration,
    /// The most blocks in one request, up to 1,000. Three requests may be on their way. 100 by default.
    pub batch_blocks: u32,
    /// How to read when far behind. Every block, by default.
    pub catch_up: CatchUp,
}

/// How a [`NodeFeed`] that is far behind catches up. With an honest node, both ways give the same entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CatchUp {
    /// It reads every block, and checks that they are linked.
    Blocks,
    /// It reads the histories of the realm's own accounts, and only the newest blocks whole. That trusts the node's
    /// index to leave nothing out. Where no node has a usable one, it reads every block.
    Accounts,
}

impl Default for NodeFeedOptions {
    fn default() -> Self {
        Self {
            genesis_block: None,
            poll_interval: None,
            stall_timeout: Duration::from_secs(15),
            batch_blocks: 100,
            catch_up: CatchUp::Blocks,
        }
    }
}

impl NodeFeed {
    /// A feed from the client's nodes. Nothing is sent until the first read.
    pub fn new(client: Client, options: NodeFeedOptions) -> Self {
        Self {
            client,
            options,
            watch: Watch::new(options.stall_timeout),
            shortcut: Shortcut::default(),
            downloads: Downloads::new(options.batch_blocks),
            links: FinalLinks::default(),
            tail: Tail::default(),
            final_mark: Mark::ORIGIN,
        }
    }

    async fn read_once(&mut self, after: u32, realm: &Realm) -> Result<Batch, Fault> {
        let status = self.watch.look(&self.client, after).await?;
        let after = self.skip_to_genesis(after, realm, &status).await?;
        let mut sieve = Sieve::new(realm);
        let shortcut = match self.options.catch_up {
            CatchUp::Accounts => self.shortcut.read(&self.client, &status, after, realm).await?,
            CatchUp::Blocks => None,
        };
        let (entries, through) = if let Some(read) = shortcut {
            self.downloads.cancel();
            read
        } else if after < status.final_block() {
            self.read_final_blocks(after, &status, &mut sieve).await?
        } else {
            (Vec::new(), self.final_mark(&status).await?)
        };
        let (final_block, head) = (status.final_block(), status.head());
        let mut batch = Batch { entries, through, final_block, head, tail: Vec::new() };
        if batch.is_caught_up() {
            let block = after.max(final_block);
            let base = Base { block, link: self.links.get(block), realm: sieve.realm() };
            batch.tail =
                self.tail.read(&self.client, &status, base, self.options.batch_blocks).await?;
        }
        Ok(batch)
    }

    /// The last block that need not be read.
    async fn skip_to_genesis(
        &mut self,
        after: u32,
        realm: &Realm,
        status: &Status,
    ) -> Result<u32, Fault> {
        let far_behind = status.final_block().saturating_sub(after) > FAR_BEHIND;
        if realm.genesis().is_none() && self.options.genesis_block.is_none() && far_behind {
            let found = self.find_genesis(realm, status).await.map_err(|cause| {
                Fault::NoGenesisBlock { realm: realm.name().clone(), cause: cause.into() }
            })?;
            self.options.genesis_block = Some(found);
        }
        Ok(after.max(self.options.genesis_block.unwrap_or(0).saturating_sub(1)))
    }

    async fn find_genesis(&self, realm: &Realm, status: &Status) -> Result<u32, Fault> {
        let query = HistoryQuery::custom_json(realm.name().as_str(), CUSTOM_JSON_ID, 0);
        for row in self.client.account_history(&query).await? {
            let Operation::CustomJson(operation) = row.op else { continue };
            let mark = status.mark_of(&self.client, row.block).await?;
            if realm.clone().apply(&place(mark, row.trx_id, operation).entry).is_ok() {
                return Ok(row.block);
            }
        }
        Ok(status.final_block().saturating_sub(FAR_BEHIND))
    }

    async fn read_final_blocks(
        &mut self,
        after: u32,
        status: &Status,
        sieve: &mut Sieve,
    ) -> Result<(Vec<Placed>, Mark), Fault> {
        let head = status.chain.head_block_id;
        let (mut entries, mut through) = (Vec::new(), Mark::ORIGIN);
        for block in self.downloads.next(&self.client, status, after + 1).await? {
            if block.number() == head.number() && block.block_id != head {
                return Err(Lapse::NotAnnounced(block.number()).of(&status.node));
            }
            if !self.links.admit(&block) {
                return Err(Lapse::Unlinked(block.number()).of(&status.node));
            }
            through = Link::of(&block).mark();
            entries.extend(sift(block, sieve));
        }
        Ok((entries, through))
    }

    async fn final_mark(&mut self, status: &Status) -> Result<Mark, Fault> {
        let block = status.final_block();
        if let Some(link) = self.links.get(block) {
            return Ok(link.mark());
        }
        if self.final_mark.block != block {
            self.final_mark = status.mark_of(&self.client, block).await?;
        }
        Ok(self.final_mark)
    }

    /// Leaves a node that gave a wrong answer, and gives it time to mend in case it is the only one.
    async fn move_on_from(&mut self, node: &str) {
        self.downloads.cancel();
        if self.client.node() == node {
            self.client.fail_over();
        }
        if self.client.node() == node {
            self.wait().await;
        }
    }
}

#[async_trait]
impl Feed for NodeFeed {
    fn name(&self) -> String {
        self.client.node().to_owned()
    }

    fn identity(&self) -> String {
        let first_block = self.options.genesis_block.unwrap_or(0);
        let way = if self.options.catch_up == CatchUp::Blocks { "blocks" } else { "accounts" };
        format!("{} on {}, by {way} from block {first_block}", self.name(), self.client.chain().id)
    }

    async fn read(&mut self, after: u32, realm: &Realm) -> Result<Batch, FeedError> {
        for _ in 1..ATTEMPTS {
            match self.read_once(after, realm).await {
                Err(Fault::NodeChanged) => {}
                Err(Fault::Node { node, lapse }) => {
                    tracing::warn!("{node} {lapse}");
                    self.move_on_from(&node).await;
                }
                // The client has tried every node already.
                outcome => return Ok(outcome?),
            }
        }
        Ok(self.read_once(after, realm).await?)
    }

    async fn wait(&mut self) {
        let usual = if is_local(self.client.node()) { LOCAL_POLL } else { REMOTE_POLL };
        tokio::time::sleep(self.options.poll_interval.unwrap_or(usual)).await;
    }

    async fn holds(&mut self, saved: Mark) -> Result<bool, FeedError> {
        // A node that is a block behind should not cost the reader all that it saved.
        for _ in 0..ATTEMPTS {
            match self.client.block_header(saved.block).await.map_err(Fault::from)? {
                Some(header) => return Ok(link::mark(saved.block, header.timestamp) == saved),
                None => self.move_on_from(&self.name()).await,
            }
        }
        Ok(false)
    }
}

/// `node` is a scheme, a host and perhaps a port.
fn is_local(node: &str) -> bool {
    http::parse_url(node).is_some_and(|url| http::is_loopback(&url))
}

const ATTEMPTS: u32 = 4;
const FAR_BEHIND: u32 = 1000;
const LOCAL_POLL: Duration = Duration::from_millis(50);
const REMOTE_POLL: Duration = Duration::from_secs(1);
