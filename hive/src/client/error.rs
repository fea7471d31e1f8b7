//! What can go wrong with a call.

use std::{fmt::Display, time::Duration};

use super::{Refusal, RefusalKind};
use crate::{AuthorityError, ChainId, KeyError, SerializeError, TransactionId, text::printable};

/// Why a call failed. Any text from a node is cut short and safe to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// No node gave an answer. After a broadcast, this means that none took the transaction.
    #[error("no Hive node gave a usable answer{}", lines(.0))]
    NoAnswer(Vec<NodeFailure>),
    /// A node understood the call and said no.
    #[error(transparent)]
    Refused(Refusal),
    /// The transaction may be on the chain, or may yet get there. Signing anew could do it twice.
    #[error(
        "it is not known whether transaction {id} is on the chain; \
         look it up, or send the same one again, before signing another\n  {cause}"
    )]
    #[non_exhaustive]
    OutcomeUnknown {
        /// What to look up.
        id: TransactionId,
        /// Why it is not known.
        cause: String,
    },
    /// The final blocks have passed the transaction's expiration without it.
    #[error("transaction {0} expired without entering a block; it is safe to sign a new one")]
    Expired(TransactionId),
    /// The keys at hand cannot authorize the transaction, so nothing was sent.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// The transaction has no bytes, so nothing was sent.
    #[error(transparent)]
    Serialize(#[from] SerializeError),
    /// A setting or an argument is wrong, or a limit was passed.
    #[error("{0}")]
    Invalid(String),
}

impl ClientError {
    /// The kind of refusal, if that is what this is.
    pub fn refusal(&self) -> Option<RefusalKind> {
        match self {
            Self::Refused(refusal) => Some(refusal.kind),
            _ => None,
        }
    }

    /// Whether every node is on another chain, which waiting will not mend.
    pub fn is_wrong_chain(&self) -> bool {
        let wrong = |it: &NodeFailure| matches!(it.fault, NodeFault::WrongChain { .. });
        matches!(self, Self::NoAnswer(failures) if failures.iter().all(wrong))
    }

    /// A node's verdict on the call says more than the silence of others.
    pub(super) fn from_failures(failures: Vec<NodeFailure>) -> Self {
        let refusals = || {
            failures.iter().filter_map(|failure| match &failure.fault {
                NodeFault::Refused(refusal) if refusal.kind != RefusalKind::Busy => Some(refusal),
                _ => None,
            })
        };
        let unanimous = refusals().next().filter(|_| refusals().count() == failures.len());
        match refusals().find(|refusal| refusal.is_verdict()).or(unanimous) {
            Some(refusal) => Self::Refused(refusal.clone()),
            None => Self::NoAnswer(failures),
        }
    }
}

impl From<AuthorityError> for ClientError {
    fn from(error: AuthorityError) -> Self {
        Self::Key(error.into())
    }
}

/// How one node last failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeFailure {
    /// Its scheme, host and port.
    pub node: String,
    /// What happened.
    pub fault: NodeFault,
}

/// What went wrong with one node.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NodeFault {
    /// No connection was made, so nothing was sent.
    #[error(
        "cannot connect ({0}); check the URL and that the node is running, or add another node"
    )]
    Unreachable(String),
    /// The whole reply did not come in this time.
    #[error("no reply within {0:?}; try again, or add another node")]
    TimedOut(Duration),
    /// The connection broke.
    #[error("the connection broke ({0}); try again, or add another node")]
    Interrupted(String),
    /// An HTTP status other than success. Redirects are not followed.
    #[error("it answered with HTTP status {0}; check the URL, or add another node")]
    Status(u16),
    /// The reply has more than so many bytes.
    #[error("its reply is over the limit of {0} bytes; ask for less, or raise the limit")]
    TooLarge(usize),
    /// The reply is not what was asked for.
    #[error("its reply makes no sense ({0}); check that the URL is a Hive API node's")]
    Malformed(String),
    /// The node serves another chain.
    #[error(
        "it is on {}, not on {}; use another node, or correct the chain id",
        chain_name(found),
        chain_name(expected)
    )]
    #[non_exhaustive]
    WrongChain {
        /// The client's chain.
        expected: ChainId,
        /// The node's.
        found: ChainId,
    },
    /// The node answered with an error.
    #[error(transparent)]
    Refused(Refusal),
}

impl NodeFault {
    pub(super) fn malformed(problem: impl Display) -> Self {
        Self::Malformed(printable(&problem.to_string(), 200))
    }

    /// Whether asking the same node again might go better.
    pub(super) fn may_pass(&self) -> bool {
        match self {
            Self::TooLarge(_) | Self::WrongChain { .. } => false,
            Self::Refused(refusal) => refusal.kind == RefusalKind::Busy,
            _ => true,
        }
    }
}

fn lines(failures: &[NodeFailure]) -> String {
    failures.iter().map(|it| format!("\n  {}: {}", it.node, it.fault)).collect()
}

fn chain_name(id: &ChainId) -> String {
    id.name().map_or_else(|| format!("chain {id}"), str::to_owned)
}
