//! The RPC client: which node is asked, and how often.

mod broadcast;
mod error;
mod history;
mod node;
mod reads;
mod refusal;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};

use crate::Chain;
pub use broadcast::{Sent, TransactionStatus, Until};
pub use error::{ClientError, NodeFailure, NodeFault};
pub use history::{HistoryQuery, HistoryRow};
use node::Node;
pub use reads::GlobalProperties;
pub use refusal::{Refusal, RefusalKind};

/// A client of one chain, through one or more nodes.
///
/// It stays with a node until that fails, then tries the others in order. It checks a node's chain
/// id before first use, and again after any failure. Clones share connections and the choice of
/// node.
#[derive(Clone, Debug)]
pub struct Client {
    nodes: Arc<[Arc<Node>]>,
    current: Arc<AtomicUsize>,
    chain: Chain,
    options: ClientOptions,
}

impl Client {
    /// A client of these `http` or `https` URLs. Nothing is sent until the first call.
    pub fn new(
        nodes: impl IntoIterator<Item = impl AsRef<str>>,
        chain: impl Into<Chain>,
    ) -> Result<Self, ClientError> {
        Self::with_options(nodes, chain, ClientOptions::default())
    }

    /// The same, with other limits.
    pub fn with_options(
        nodes: impl IntoIterator<Item = impl AsRef<str>>,
        chain: impl Into<Chain>,
        options: ClientOptions,
    ) -> Result<Self, ClientError> {
        let chain = chain.into();
        let nodes = nodes.into_iter().map(|url| Node::new(url.as_ref(), chain.id, &options));
        let nodes: Arc<[_]> = nodes.map(|node| node.map(Arc::new)).collect::<Result<_, _>>()?;
        if nodes.is_empty() {
            return Err(ClientError::Invalid("no Hive node is set; give at least one URL".into()));
        }
        Ok(Self { nodes, current: Arc::default(), chain, options })
    }

    /// The chain that it accepts.
    pub fn chain(&self) -> Chain {
        self.chain
    }

    /// The scheme, host and port of the node that is asked first. The rest may hold a secret.
    pub fn node(&self) -> &str {
        self.in_turn().next().map_or("", |(_, node)| node.name())
    }

    /// Moves on to the next node, for a caller who finds that this one is stuck or lying.
    #[doc(hidden)]
    pub fn fail_over(&self) {
        self.current.update(Relaxed, Relaxed, |current| (current + 1) % self.nodes.len());
    }

    /// Calls any method, such as `database_api.get_config`. It may be sent more than once.
    #[doc(hidden)]
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Result<T, ClientError> {
        self.call_with(method, params, |reply| node::result(reply)).await
    }

    /// Calls with a reader of the reply's text. What that refuses counts against the node.
    async fn call_with<T>(
        &self,
        method: &str,
        params: impl Serialize,
        read: impl Fn(&str) -> Result<T, NodeFault>,
    ) -> Result<T, ClientError> {
        let request = node::request(method, params)?;
        let mut attempts = Attempts::new(self);
        while let Some(node) = attempts.next().await {
            match node.call(&request, &read).await {
                Ok(result) => return Ok(attempts.succeeded(result)),
                Err(fault) => attempts.failed(node, fault),
            }
        }
        Err(attempts.into_error())
    }

    /// The nodes with their indexes, beginning at the current one.
    fn in_turn(&self) -> impl Iterator<Item = (usize, &Arc<Node>)> {
        let nodes = self.nodes.iter().enumerate().cycle();
        nodes.skip(self.current.load(Relaxed)).take(self.nodes.len())
    }

    /// A client of one node alone, for calls whose answers must agree with each other.
    fn only(&self, node: &Arc<Node>) -> Self {
        Self { nodes: [Arc::clone(node)].into(), current: Arc::default(), ..self.clone() }
    }
}

/// A client's limits.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ClientOptions {
    /// How long one request may take, its reply included. 15 s by default.
    pub timeout: Duration,
    /// How often a call tries each node. 3 by default.
    pub attempts: u32,
    /// The pause after every node has failed once. It doubles, up to 32-fold. 250 ms by default.
    pub backoff: Duration,
    /// The largest reply. 64 MiB by default.
    pub max_reply_bytes: usize,
    /// The pause between looks at a pending transaction. 250 ms by default.
    pub poll_interval: Duration,
    /// How long to wait for a block before taking a node for stuck. 15 s by default.
    pub stall_timeout: Duration,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(15),
            attempts: 3,
            backoff: Duration::from_millis(250),
            max_reply_bytes: 64 << 20,
            poll_interval: Duration::from_millis(250),
            stall_timeout: Duration::from_secs(15),
        }
    }
}

/// One call's rounds over the nodes.
struct Attempts<'a> {
    client: &'a Client,
    /// Each node in the order tried, with its index in the client and its latest fault.
    nodes: Vec<(usize, &'a Node, Option<NodeFault>)>,
    /// How many turns have been given out or skipped.
    turns: usize,
}

impl<'a> Attempts<'a> {
    fn new(client: &'a Client) -> Self {
        let nodes = client.in_turn().map(|(index, node)| (index, &**node, None)).collect();
        Self { client, nodes, turns: 0 }
    }

    async fn next(&mut self) -> Option<&'a Node> {
        let worth_trying =
            |fault: &Option<NodeFault>| fault.as_ref().is_none_or(NodeFault::may_pass);
        let ClientOptions { attempts, backoff, .. } = self.client.options;
        while self.nodes.iter().any(|(.., fault)| worth_trying(fault)) {
            let (round, place) = (self.turns / self.nodes.len(), self.turns % self.nodes.len());
            if round >= attempts.max(1) as usize {
                break;
            }
            if round > 0 && place == 0 {
                tokio::time::sleep(backoff.saturating_mul(1 << (round - 1).min(5))).await;
            }
            self.turns += 1;
            let (_, node, fault) = self.nodes.get(place)?;
            if worth_trying(fault) {
                return Some(node);
            }
        }
        None
    }

    fn failed(&mut self, node: &Node, fault: NodeFault) {
        tracing::debug!(node = node.name(), %fault, "a call to a Hive node failed");
        let place = self.latest();
        if let Some((.., latest)) = self.nodes.get_mut(place) {
            *latest = Some(fault);
        }
    }

    /// Stays with the node that answered, unless another call has moved on meanwhile.
    fn succeeded<T>(&self, result: T) -> T {
        if let (Some((first, ..)), Some((index, node, _))) =
            (self.nodes.first(), self.nodes.get(self.latest()))
            && first != index
            && self.client.current.compare_exchange(*first, *index, Relaxed, Relaxed).is_ok()
        {
            tracing::info!(node = node.name(), "moved to another Hive node");
        }
        result
    }

    fn latest(&self) -> usize {
        self.turns.saturating_sub(1) % self.nodes.len()
    }

    fn into_error(self) -> ClientError {
        let failures = self.nodes.into_iter().filter_map(|(_, node, fault)| {
            Some(NodeFailure { node: node.name().to_owned(), fault: fault? })
        });
        ClientError::from_failures(failures.collect())
    }
}
