//! Building a transaction, sending it once, and learning what became of it.

use std::{fmt::Display, time::Duration};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::{Attempts, Client, ClientError, NodeFault, RefusalKind, node};
use crate::{
    Authority, CustomJson, JsonForm, Operation, Pack, PrivateKey, Time, Transaction, TransactionId,
    choose_keys,
};

#[doc(hidden)]
impl Client {
    /// How long a transaction lasts when [`Self::prepare`] builds it.
    pub const DEFAULT_LIFETIME_SECONDS: u32 = 600;

    /// Builds a transaction, signs it with those of `keys` that are needed, and broadcasts it.
    ///
    /// If the keys will not do, nothing is sent. If an account has had its five custom operations
    /// in this block, the same transaction is offered again until the stall time-out.
    pub async fn send(
        &self,
        operations: Vec<Operation>,
        keys: &[PrivateKey],
    ) -> Result<Sent, ClientError> {
        let mut transaction = self.prepare(operations).await?;
        self.sign(&mut transaction, keys).await?;
        let began = Instant::now();
        loop {
            match self.broadcast(&transaction).await {
                Err(error)
                    if error.refusal() == Some(RefusalKind::BlockLimit)
                        && began.elapsed() < self.options.stall_timeout =>
                {
                    sleep(self.options.poll_interval).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// An unsigned transaction. Its reference block and expiration come from the head block, so
    /// the local clock does not matter.
    pub async fn prepare(&self, operations: Vec<Operation>) -> Result<Transaction, ClientError> {
        self.prepare_lasting(operations, Self::DEFAULT_LIFETIME_SECONDS).await
    }

    /// The same, lasting up to a day, for signers who pass a file round.
    pub async fn prepare_lasting(
        &self,
        operations: Vec<Operation>,
        seconds: u32,
    ) -> Result<Transaction, ClientError> {
        let lifetime = MIN_LIFETIME_SECONDS..=Transaction::MAX_LIFETIME_SECONDS;
        within("seconds in a transaction's life", seconds, lifetime)?;
        for operation in &operations {
            if let Operation::CustomJson(it) = operation {
                let accounts = it.required_auths.len() + it.required_posting_auths.len();
                within("signers of a custom_json", accounts, 1..=Authority::MAX_MEMBERS)?;
                within("bytes in a custom_json's id", it.id.len(), 0..=CustomJson::MAX_ID_BYTES)?;
                within("bytes in a custom_json", it.json.len(), 1..=CustomJson::MAX_JSON_BYTES)?;
            }
        }
        let head = self.properties().await?;
        Ok(Transaction::new(head.head_block_id, head.time.plus(seconds), operations))
    }

    /// Completes the signatures with those of `keys` that the accounts' real authorities call
    /// for, in the HF26 pack, or says what is wrong with the keys.
    pub async fn sign(
        &self,
        transaction: &mut Transaction,
        keys: &[PrivateKey],
    ) -> Result<(), ClientError> {
        let required = transaction.required_authorities()?;
        let accounts = self.authorities(&required).await?;
        let signed = transaction.signers(self.chain.id, Pack::Hf26);
        let signed = signed.map_err(|error| ClientError::Invalid(error.to_string()))?;
        let at_hand: Vec<_> = keys.iter().map(PrivateKey::public_key).chain(signed).collect();
        let chosen = choose_keys(&required, &accounts, &at_hand)?;
        for key in keys.iter().filter(|key| chosen.contains(&key.public_key())) {
            transaction.sign(self.chain.id, Pack::Hf26, key)?;
        }
        Ok(())
    }

    /// Hands a transaction that was signed in the HF26 pack to a node. It is then pending.
    ///
    /// When a reply is lost, the transaction is looked up, and if need be the same bytes are sent
    /// again. If that settles nothing the error is [`ClientError::OutcomeUnknown`]; after any
    /// other error, no node took it from this call.
    pub async fn broadcast(&self, transaction: &Transaction) -> Result<Sent, ClientError> {
        self.broadcast_packed(transaction, Pack::Hf26).await
    }

    /// The same for any pack, which changes the id of a transaction that holds an asset.
    pub async fn broadcast_packed(
        &self,
        transaction: &Transaction,
        pack: Pack,
    ) -> Result<Sent, ClientError> {
        let sent = Sent::new(transaction.id(pack)?, transaction.expiration);
        let trx = transaction.to_json(JsonForm::Appbase, &self.chain)?;
        let params = json!({"trx": trx, "max_block_age": -1});
        let request = node::request("network_broadcast_api.broadcast_transaction", params)?;

        let mut may_have_arrived = false;
        let mut verdict = None;
        let mut attempts = Attempts::new(self);
        while let Some(node) = attempts.next().await {
            if let Err(fault) = node.check_chain().await {
                attempts.failed(node, fault);
                continue;
            }
            let read = |reply: &str| node::result::<IgnoredAny>(reply);
            let Err(fault) = node.exchange(&request, read).await else {
                return Ok(attempts.succeeded(sent));
            };
            may_have_arrived |= may_have_got_through(&fault);
            if let NodeFault::Refused(refusal) = &fault
                && refusal.is_verdict()
            {
                verdict = Some(ClientError::Refused(refusal.clone()));
            }
            let duplicate =
                verdict.as_ref().and_then(ClientError::refusal) == Some(RefusalKind::Duplicate);
            if may_have_arrived && (duplicate || self.is_known(sent.id).await) {
                return Ok(sent);
            }
            if verdict.is_some() {
                break;
            }
            attempts.failed(node, fault);
        }
        let error = verdict.unwrap_or_else(|| attempts.into_error());
        Err(if may_have_arrived { sent.unknown(error) } else { error })
    }

    /// What a node knows of a transaction. Nodes remember about two days.
    pub async fn find_transaction(
        &self,
        id: TransactionId,
    ) -> Result<TransactionStatus, ClientError> {
        #[derive(Deserialize)]
        struct Reply {
            status: String,
            block_num: Option<u32>,
        }
        let read = |reply: &str| {
            let Reply { status, block_num } = node::result(reply)?;
            match (status.as_str(), block_num) {
                ("unknown", _) => Ok(TransactionStatus::Unknown),
                ("within_mempool", _) => Ok(TransactionStatus::Pending),
                ("within_reversible_block", Some(block)) => Ok(TransactionStatus::Included(block)),
                ("within_irreversible_block", Some(block)) => Ok(TransactionStatus::Final(block)),
                _ => Err(NodeFault::malformed(format!("it gave the status {status}"))),
            }
        };
        // No expiration is given: with one, a young chain calls every unknown id too old.
        let params = json!({"transaction_id": id});
        self.call_with("transaction_status_api.find_transaction", params, read).await
    }

    /// Waits for at most `patience` until the transaction is in a block, or final, and gives that
    /// block's number. It outlasts nodes that fail, and leaves one whose head stands still.
    pub async fn wait(
        &self,
        sent: &Sent,
        until: Until,
        patience: Duration,
    ) -> Result<u32, ClientError> {
        let mut latest = "no node answered".to_owned();
        let outcome = timeout(patience, self.watch(sent, until, &mut latest)).await;
        outcome.unwrap_or_else(|_| Err(sent.unknown(format!("after {patience:?}, {latest}"))))
    }

    async fn watch(
        &self,
        sent: &Sent,
        until: Until,
        latest: &mut String,
    ) -> Result<u32, ClientError> {
        let (mut head, mut head_since) = (0, Instant::now());
        loop {
            match self.find_transaction(sent.id).await {
                Ok(TransactionStatus::Final(block)) => return Ok(block),
                Ok(TransactionStatus::Included(block)) if until == Until::Included => {
                    return Ok(block);
                }
                Ok(TransactionStatus::Included(block)) => {
                    *latest = format!("it is in block {block}, which is not final");
                }
                Ok(_) => *latest = "it is in no block yet".to_owned(),
                Err(error @ ClientError::Refused(_)) => return Err(sent.unknown(error)),
                Err(error) => *latest = error.to_string(),
            }
            if let Ok(now) = self.properties().await {
                if now.time >= sent.expiration && self.has_expired(sent).await == Ok(true) {
                    return Err(ClientError::Expired(sent.id));
                }
                if now.head_block_number != head {
                    (head, head_since) = (now.head_block_number, Instant::now());
                } else if head_since.elapsed() >= self.options.stall_timeout {
                    self.fail_over();
                    head_since = Instant::now();
                }
            }
            sleep(self.options.poll_interval).await;
        }
    }

    /// One node must say both that final time has passed it and that it is in no block, since a
    /// node that lags would not know of a transaction that did get in.
    async fn has_expired(&self, sent: &Sent) -> Result<bool, ClientError> {
        let Some((_, node)) = self.in_turn().next() else { return Ok(false) };
        let node = self.only(node);
        let head = node.properties().await?;
        let last_final = node.block_header(head.last_irreversible_block_num).await?;
        // Much later, the node may have forgotten a transaction that it did include.
        let remembered =
            head.time.since(sent.expiration) <= Transaction::MAX_LIFETIME_SECONDS.into();
        Ok(remembered
            && last_final.is_some_and(|header| header.timestamp >= sent.expiration)
            && node.find_transaction(sent.id).await? == TransactionStatus::Unknown)
    }

    async fn is_known(&self, id: TransactionId) -> bool {
        let mut once = self.clone();
        once.options.attempts = 1;
        once.find_transaction(id).await.is_ok_and(|status| status != TransactionStatus::Unknown)
    }
}

/// A transaction that a node has taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sent {
    /// Its id.
    pub id: TransactionId,
    /// When it can no longer enter a block.
    pub expiration: Time,
}

impl Sent {
    /// Names a transaction that was sent earlier, to wait for it again.
    pub fn new(id: TransactionId, expiration: Time) -> Self {
        Self { id, expiration }
    }

    fn unknown(&self, cause: impl Display) -> ClientError {
        ClientError::OutcomeUnknown { id: self.id, cause: cause.to_string() }
    }
}

/// How far a transaction must get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Until {
    /// Into a block, which a fork could still drop.
    Included,
    /// Into an irreversible block.
    Final,
}

/// How far a transaction has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TransactionStatus {
    /// The node has not seen it, has dropped it or has forgotten it.
    Unknown,
    /// It waits for a block.
    Pending,
    /// It is in this block, which is not final.
    Included(u32),
    /// It is in this final block.
    Final(u32),
}

fn may_have_got_through(fault: &NodeFault) -> bool {
    match fault {
        NodeFault::Unreachable(_) => false,
        // A proxy that gave up waiting may have passed the request on.
        NodeFault::Refused(refusal) => refusal.kind == RefusalKind::Busy,
        _ => true,
    }
}

fn within<T: PartialOrd + Display>(
    what: &str,
    count: T,
    limits: std::ops::RangeInclusive<T>,
) -> Result<(), ClientError> {
    if limits.contains(&count) {
        return Ok(());
    }
    let (least, most) = limits.into_inner();
    Err(ClientError::Invalid(format!("Hive allows {least} to {most} {what}, and this has {count}")))
}

/// Two slots. A node takes a shorter life, but may never put the transaction in a block.
const MIN_LIFETIME_SECONDS: u32 = 6;
