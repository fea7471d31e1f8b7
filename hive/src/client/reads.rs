//! Reading the head, blocks and accounts.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use super::{Client, ClientError, NodeFault, node::result};
use crate::{
    Account, Accounts, Asset, Authority, Block, BlockHeader, BlockId, RequiredAuthorities,
    ResourceCredits, Role, ScannedBlock, Time, scan::RangeOutline,
};

/// Where a node's chain stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct GlobalProperties {
    /// The newest block's number.
    pub head_block_number: u32,
    /// Its id.
    pub head_block_id: BlockId,
    /// Its time.
    pub time: Time,
    /// The newest final block's number, on the node's word.
    pub last_irreversible_block_num: u32,
}

#[doc(hidden)]
impl Client {
    /// The most blocks, accounts or history rows that a node gives in one reply.
    pub const MAX_BATCH: u32 = 1000;

    /// The head and the final block.
    pub async fn properties(&self) -> Result<GlobalProperties, ClientError> {
        let read = |reply: &str| {
            let it: GlobalProperties = result(reply)?;
            let head = it.head_block_number;
            if it.head_block_id.number() != head || it.last_irreversible_block_num > head {
                return Err(NodeFault::malformed("its head, head id and final block disagree"));
            }
            Ok(it)
        };
        self.call_with("database_api.get_dynamic_global_properties", json!({}), read).await
    }

    /// One block, or `None` if the node does not have it. It may not be final.
    pub async fn block(&self, number: u32) -> Result<Option<Block>, ClientError> {
        #[derive(Deserialize)]
        struct Reply {
            block: Option<Block>,
        }
        let read = |reply: &str| numbered(result::<Reply>(reply)?.block, Block::number, number);
        self.call_with("block_api.get_block", json!({"block_num": number}), read).await
    }

    /// One block's header, or `None` if the node does not have it.
    pub async fn block_header(&self, number: u32) -> Result<Option<BlockHeader>, ClientError> {
        #[derive(Deserialize)]
        struct Reply {
            header: Option<BlockHeader>,
        }
        let read =
            |reply: &str| numbered(result::<Reply>(reply)?.header, BlockHeader::number, number);
        self.call_with("block_api.get_block_header", json!({"block_num": number}), read).await
    }

    /// Up to `count` blocks from `start` on, final or not, each linked to the one before.
    ///
    /// Fewer come back at the head, beyond [`Self::MAX_BATCH`], when the reply would be too large,
    /// and when a node's run breaks off, after which the next node is asked. The caller checks
    /// that the first one links to what it has.
    pub async fn blocks(&self, start: u32, count: u32) -> Result<Vec<Block>, ClientError> {
        #[derive(Deserialize)]
        struct Reply {
            blocks: Vec<Block>,
        }
        let read = |reply: &str| Ok(result::<Reply>(reply)?.blocks);
        self.range(start, count, read, |block| (block.previous, block.block_id)).await
    }

    /// As [`Self::blocks`], but much faster, since it keeps only each `custom_json` with this `id`.
    pub async fn scan_blocks(
        &self,
        start: u32,
        count: u32,
        id: &str,
    ) -> Result<Vec<ScannedBlock>, ClientError> {
        let read =
            |reply: &str| result::<RangeOutline<'_>>(reply)?.scan(id).map_err(NodeFault::malformed);
        self.range(start, count, read, |block| (block.previous, block.block_id)).await
    }

    /// One account, or `None` if there is none of that name.
    pub async fn account(&self, name: &str) -> Result<Option<Account>, ClientError> {
        Ok(self.accounts(&[name]).await?.remove(name))
    }

    /// Those of these accounts that exist.
    pub async fn accounts(&self, names: &[impl AsRef<str>]) -> Result<Accounts, ClientError> {
        #[derive(Deserialize)]
        struct Reply {
            accounts: Vec<Account>,
        }
        let mut found = Accounts::new();
        for batch in names.chunks(Self::MAX_BATCH as usize) {
            let batch: BTreeSet<&str> = batch.iter().map(AsRef::as_ref).collect();
            let reply: Reply =
                self.call("database_api.find_accounts", json!({"accounts": batch})).await?;
            let asked_for = reply.accounts.into_iter().filter(|it| batch.contains(&*it.name));
            found.extend(asked_for.map(|account| (account.name.clone(), account)));
        }
        Ok(found)
    }

    /// Every account that a check of `required` can reach: those named, and those that they list.
    pub async fn authorities(
        &self,
        required: &RequiredAuthorities,
    ) -> Result<Accounts, ClientError> {
        let named: Vec<&str> = required.accounts().map(|(name, _)| name).collect();
        let mut accounts = self.accounts(&named).await?;
        for _ in 0..Authority::MAX_DEPTH {
            let missing = listed_but_absent(&accounts, &required.other);
            accounts.extend(self.accounts(&missing).await?);
        }
        Ok(accounts)
    }

    /// An account's resource credits, or `None` if there is no such account.
    pub async fn resource_credits(
        &self,
        account: &str,
    ) -> Result<Option<ResourceCredits>, ClientError> {
        #[derive(Deserialize)]
        struct Reply {
            rc_accounts: Vec<ResourceCredits>,
        }
        let reply: Reply =
            self.call("rc_api.find_rc_accounts", json!({"accounts": [account]})).await?;
        Ok(reply.rc_accounts.into_iter().next())
    }

    /// The exact fee that an `account_create` must pay.
    pub async fn account_creation_fee(&self) -> Result<Asset, ClientError> {
        #[derive(Deserialize)]
        struct Schedule {
            median_props: Properties,
        }
        #[derive(Deserialize)]
        struct Properties {
            account_creation_fee: Asset,
        }
        let schedule: Schedule = self.call("database_api.get_witness_schedule", json!({})).await?;
        Ok(schedule.median_props.account_creation_fee)
    }

    /// `link` gives a block's `previous` and its own id.
    async fn range<B>(
        &self,
        start: u32,
        count: u32,
        read: impl Fn(&str) -> Result<Vec<B>, NodeFault>,
        link: fn(&B) -> (BlockId, BlockId),
    ) -> Result<Vec<B>, ClientError> {
        let read = |reply: &str| {
            let blocks = read(reply)?;
            numbered(blocks.first(), |block| link(block).1.number(), start)?;
            Ok(blocks)
        };
        let mut count = count.min(Self::MAX_BATCH);
        let mut blocks = loop {
            let params = json!({"starting_block_num": start, "count": count});
            match self.call_with("block_api.get_block_range", params, &read).await {
                Err(ClientError::NoAnswer(failures))
                    if count > 1
                        && failures.iter().any(|it| matches!(it.fault, NodeFault::TooLarge(_))) =>
                {
                    count = count.div_ceil(4);
                }
                other => break other?,
            }
        };
        blocks.truncate(count as usize);

        let follows = |[before, after]: &[B; 2]| {
            let ((_, last), (previous, id)) = (link(before), link(after));
            previous == last && last.number().checked_add(1) == Some(id.number())
        };
        if let Some(last_good) = blocks.array_windows().position(|pair| !follows(pair)) {
            tracing::warn!(node = self.node(), start, "a Hive node's run of blocks breaks off");
            blocks.truncate(last_good + 1);
            self.fail_over();
        }
        Ok(blocks)
    }
}

fn numbered<B>(
    block: Option<B>,
    number_of: impl Fn(&B) -> u32,
    asked: u32,
) -> Result<Option<B>, NodeFault> {
    match block.as_ref().map(number_of) {
        Some(given) if given != asked => {
            Err(NodeFault::malformed(format!("it gave block {given} for block {asked}")))
        }
        _ => Ok(block),
    }
}

fn listed_but_absent(accounts: &Accounts, other: &[Authority]) -> Vec<String> {
    let own = accounts.values().flat_map(|account| Role::ALL.map(|role| account.authority(role)));
    let listed =
        own.chain(other).flat_map(|it| it.account_auths.keys().take(Authority::MAX_MEMBERS));
    let absent: BTreeSet<_> = listed.filter(|name| !accounts.contains_key(*name)).collect();
    absent.into_iter().cloned().collect()
}
