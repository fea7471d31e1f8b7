//! One exchange with one node.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use reqwest::{Url, header::CONTENT_TYPE};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::{ClientError, ClientOptions, NodeFault, Refusal};
use crate::http::{self, BodyError};
use crate::{ChainId, escape::request_bytes, text::printable};

pub(super) struct Node {
    url: Url,
    name: String,
    http: reqwest::Client,
    chain: ChainId,
    chain_checked: AtomicBool,
    options: ClientOptions,
}

impl Node {
    pub(super) fn new(
        url: &str,
        chain: ChainId,
        options: &ClientOptions,
    ) -> Result<Self, ClientError> {
        let url = http::parse_url(url).ok_or_else(|| {
            ClientError::Invalid("a Hive node's URL must look like https://host[:port]".into())
        })?;
        let name = url.origin().ascii_serialization();
        let http = http::client_of(&url).timeout(options.timeout).build().map_err(|error| {
            ClientError::Invalid(format!("cannot set up a client of {name}: {}", cause(&error)))
        })?;
        Ok(Self { url, name, http, chain, chain_checked: false.into(), options: *options })
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) async fn call<T>(
        &self,
        request: &[u8],
        read: impl Fn(&str) -> Result<T, NodeFault>,
    ) -> Result<T, NodeFault> {
        self.check_chain().await?;
        self.exchange(request, read).await
    }

    pub(super) async fn check_chain(&self) -> Result<(), NodeFault> {
        #[derive(Deserialize)]
        struct Version {
            chain_id: ChainId,
        }

        if !self.chain_checked.load(Relaxed) {
            let request =
                br#"{"jsonrpc":"2.0","id":1,"method":"database_api.get_version","params":{}}"#;
            let Version { chain_id } = self.exchange(request, |reply| result(reply)).await?;
            if chain_id != self.chain {
                return Err(NodeFault::WrongChain { expected: self.chain, found: chain_id });
            }
            self.chain_checked.store(true, Relaxed);
        }
        Ok(())
    }

    /// Sends without checking the chain first.
    pub(super) async fn exchange<T>(
        &self,
        request: &[u8],
        read: impl Fn(&str) -> Result<T, NodeFault>,
    ) -> Result<T, NodeFault> {
        // Anyone can put bytes that are not UTF-8 in a block, and nodes serve them as they are.
        let result = self.post(request).await.and_then(|it| read(&String::from_utf8_lossy(&it)));
        if result.as_ref().is_err_and(NodeFault::may_pass) {
            // What comes back up at this address may be another chain.
            self.chain_checked.store(false, Relaxed);
        }
        result
    }

    async fn post(&self, request: &[u8]) -> Result<Vec<u8>, NodeFault> {
        let post = self.http.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let response = post.body(request.to_vec()).send().await.map_err(|it| self.fault(it))?;
        if !response.status().is_success() {
            return Err(NodeFault::Status(response.status().as_u16()));
        }
        http::read_body(response, self.options.max_reply_bytes).await.map_err(|error| match error {
            BodyError::TooLarge(limit) => NodeFault::TooLarge(limit),
            BodyError::Lost(error) => self.fault(error),
        })
    }

    fn fault(&self, error: reqwest::Error) -> NodeFault {
        if error.is_connect() {
            NodeFault::Unreachable(cause(&error.without_url()))
        } else if error.is_timeout() {
            NodeFault::TimedOut(self.options.timeout)
        } else {
            NodeFault::Interrupted(cause(&error.without_url()))
        }
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

pub(super) fn request(method: &str, params: impl Serialize) -> Result<Vec<u8>, ClientError> {
    let write = |params| {
        request_bytes(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    };
    serde_json::to_value(params)
        .and_then(write)
        .map_err(|error| ClientError::Invalid(format!("cannot write a call of {method}: {error}")))
}

/// Reads a reply in one pass, straight into the result's type.
pub(super) fn result<'a, T: Deserialize<'a>>(reply: &'a str) -> Result<T, NodeFault> {
    #[derive(Deserialize)]
    #[serde(bound = "T: Deserialize<'de>")]
    struct Reply<T> {
        #[serde(default, deserialize_with = "even_if_null")]
        result: Option<T>,
        error: Option<Value>,
    }

    fn even_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
        json: D,
    ) -> Result<Option<T>, D::Error> {
        T::deserialize(json).map(Some)
    }

    match serde_json::from_str(reply).map_err(NodeFault::malformed)? {
        Reply { error: Some(error), .. } => Err(NodeFault::Refused(Refusal::from_json(&error))),
        Reply { result, .. } => result.ok_or_else(|| NodeFault::malformed("it has no result")),
    }
}

fn cause(error: &reqwest::Error) -> String {
    printable(&http::root_cause(error), 200)
}
