//! Reading an account's history to its end.

use std::sync::atomic::Ordering::Relaxed;

use serde::Deserialize;
use serde_json::json;

use super::{Client, ClientError, NodeFailure, NodeFault, Refusal, node::result};
use crate::{Operation, TransactionId, text::printable};

/// Which part of an account's history to read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HistoryQuery {
    /// Whose history.
    pub account: String,
    /// Only each `custom_json` with this id. By default, every operation.
    pub custom_json_id: Option<String>,
    /// The first block of interest. By default, 0.
    pub since_block: u32,
    /// Whether to read blocks that are not final. By default, no.
    pub include_reversible: bool,
    /// More rows than this are an error. By default, a million.
    pub max_rows: usize,
}

impl HistoryQuery {
    /// All of an account's final history.
    pub fn all(account: &str) -> Self {
        Self {
            account: account.to_owned(),
            custom_json_id: None,
            since_block: 0,
            include_reversible: false,
            max_rows: 1_000_000,
        }
    }

    /// Each final `custom_json` with this `id` that lists the account, from `since_block` on.
    pub fn custom_json(account: &str, id: &str, since_block: u32) -> Self {
        Self { custom_json_id: Some(id.to_owned()), since_block, ..Self::all(account) }
    }

    fn wants(&self, row: &HistoryRow) -> bool {
        let has_id = |id: &String| matches!(&row.op, Operation::CustomJson(it) if it.id == *id);
        row.block >= self.since_block && self.custom_json_id.as_ref().is_none_or(has_id)
    }
}

/// An operation in an account's history.
///
/// It has no time, since some nodes give the previous block's: take that from the header. A
/// co-signed operation is in each signer's history, with the same three numbers.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct HistoryRow {
    /// The transaction that holds it, or zeros.
    pub trx_id: TransactionId,
    /// The block's number.
    pub block: u32,
    /// The transaction's index in the block. Outside any, it is -1 or `u32::MAX`.
    pub trx_in_block: i64,
    /// Its index in the transaction, where virtual operations count too.
    pub op_in_trx: u32,
    /// The operation.
    pub op: Operation,
}

#[doc(hidden)]
impl Client {
    /// The rows that `query` asks for, oldest first. This trusts the node to leave none out.
    pub async fn account_history(
        &self,
        query: &HistoryQuery,
    ) -> Result<Vec<HistoryRow>, ClientError> {
        // Nodes may number rows differently, so a change of node starts the paging again.
        let mut failures = Vec::new();
        for (index, node) in self.in_turn() {
            match self.only(node).page_to_the_end(query, MAX_PAGES).await {
                Err(ClientError::NoAnswer(more)) => failures.extend(more),
                Err(ClientError::Refused(refusal)) => failures.push(NodeFailure {
                    node: node.name().to_owned(),
                    fault: NodeFault::Refused(refusal),
                }),
                outcome => {
                    if !failures.is_empty() {
                        self.current.store(index, Relaxed);
                    }
                    return outcome;
                }
            }
        }
        Err(ClientError::from_failures(failures))
    }

    async fn page_to_the_end(
        &self,
        query: &HistoryQuery,
        max_pages: usize,
    ) -> Result<Vec<HistoryRow>, ClientError> {
        let newest = self.page(query, -1, 1, None).await?;
        let mut start = newest.last().map_or(-1, |(sequence, _)| *sequence);
        let filter = query.custom_json_id.as_ref().map(|_| CUSTOM_JSON_FILTER);
        let mut rows = Vec::new();
        for pages_read in 0..=max_pages {
            if start < 0 {
                rows.reverse();
                return Ok(rows);
            } else if pages_read == max_pages {
                break;
            }
            let limit = start.saturating_add(1).min(Self::MAX_BATCH.into());
            let page = match self.page(query, start, limit, filter).await {
                Err(ClientError::Refused(refusal)) => {
                    let resume = resume_at(&refusal).filter(|resume| *resume < start);
                    start = resume.ok_or(ClientError::Refused(refusal))?;
                    continue;
                }
                page => page?,
            };
            // A short page is not the end, nor is an empty one: the node only stopped looking.
            start = match page.first() {
                Some((_, oldest)) if oldest.block < query.since_block => -1,
                Some((sequence, _)) => sequence - 1,
                None => start - limit,
            };
            rows.extend(page.into_iter().rev().map(|(_, row)| row).filter(|row| query.wants(row)));
            if rows.len() > query.max_rows {
                break;
            }
        }
        Err(ClientError::Invalid(format!(
            "the history of {} is over the limit of {} rows or {max_pages} pages; \
             start at a later block, or read whole blocks",
            printable(&query.account, 32),
            query.max_rows
        )))
    }

    /// Up to `limit` rows that end at the sequence number `start`, or at the newest for -1.
    async fn page(
        &self,
        query: &HistoryQuery,
        start: i64,
        limit: i64,
        filter: Option<u64>,
    ) -> Result<Vec<(i64, HistoryRow)>, ClientError> {
        #[derive(Deserialize)]
        struct Reply {
            history: Vec<(i64, HistoryRow)>,
        }
        let read = |reply: &str| {
            let Reply { history } = result(reply)?;
            let in_range =
                |(sequence, _): &(i64, _)| *sequence >= 0 && (start < 0 || *sequence <= start);
            if !history.iter().all(in_range) || !history.is_sorted_by(|a, b| a.0 < b.0) {
                return Err(NodeFault::malformed("its history rows are out of order"));
            }
            Ok(history)
        };
        let mut params = json!({
            "account": query.account,
            "start": start,
            "limit": limit,
            "include_reversible": query.include_reversible,
        });
        if let (Some(params), Some(filter)) = (params.as_object_mut(), filter) {
            params.insert("operation_filter_low".into(), filter.into());
        }
        self.call_with("account_history_api.get_account_history", params, read).await
    }
}

/// A node that scans 2,000 rows with no match answers with an error that says where to go on.
fn resume_at(refusal: &Refusal) -> Option<i64> {
    let (_, rest) = refusal.message.split_once("set start=")?;
    rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

const CUSTOM_JSON_FILTER: u64 = 1 << 18;
const MAX_PAGES: usize = 20_000;

#[cfg(test)]
mod tests {
    use serde_json::Value;
    use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;
    use crate::ChainId;

    #[tokio::test]
    async fn a_history_is_read_to_its_last_allowed_page_and_one_page_more_is_an_error() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(serve_three_empty_pages(listener));
        let client = Client::new([url], ChainId::TESTNET).unwrap();
        let query = HistoryQuery::custom_json("alice", "app", 0);
        assert!(client.page_to_the_end(&query, 3).await.unwrap().is_empty());
        let error = client.page_to_the_end(&query, 2).await.unwrap_err().to_string();
        assert!(error.contains("over the limit of 1000000 rows or 2 pages"), "{error}");
    }

    /// A node with 3,000 rows, of which no filter matches any.
    async fn serve_three_empty_pages(listener: TcpListener) {
        let op = json!({"type": "effective_comment_vote_operation", "value": {}});
        let newest = json!({"trx_id": "0".repeat(40), "block": 1, "trx_in_block": 0, "op_in_trx": 0, "op": op});
        while let Ok((stream, _)) = listener.accept().await {
            let (mut stream, mut line, mut length) = (BufReader::new(stream), String::new(), 0);
            while stream.read_line(&mut line).await.unwrap() > 2 {
                if let Some(digits) = std::mem::take(&mut line).strip_prefix("content-length:") {
                    length = digits.trim().parse().unwrap();
                }
            }
            let mut body = vec![0; length];
            stream.read_exact(&mut body).await.unwrap();
            let request: Value = serde_json::from_slice(&body).unwrap();
            let result = match request["params"]["start"].as_i64() {
                None => json!({"chain_id": ChainId::TESTNET}),
                Some(-1) => json!({"history": [[2999, newest]]}),
                Some(_) => json!({"history": []}),
            };
            let body = json!({"id": 1, "result": result}).to_string();
            let head = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length:";
            let reply = format!("{head} {}\r\n\r\n{body}", body.len());
            stream.write_all(reply.as_bytes()).await.unwrap();
        }
    }
}
