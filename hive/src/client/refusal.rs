//! A node's errors, sorted by what the caller can do about them.

use serde_json::Value;

use crate::{Role, text::printable};

/// An error that a node answered with.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} (the node said: {message})", kind.advice())]
#[non_exhaustive]
pub struct Refusal {
    /// What kind it is.
    pub kind: RefusalKind,
    /// The JSON-RPC error code.
    pub code: i64,
    /// The node's words, cut to about 400 bytes of printable ASCII.
    pub message: String,
}

impl Refusal {
    pub(super) fn from_json(error: &Value) -> Self {
        let text = |path| error.pointer(path).and_then(Value::as_str).unwrap_or_default();
        let code = error.get("code").and_then(Value::as_i64).unwrap_or_default();
        let message = printable(text("/message"), 400);
        Self { kind: RefusalKind::of(code, text("/data/name"), &message), code, message }
    }

    /// Whether it is about the request, and not about the node that happened to get it.
    pub(super) fn is_verdict(&self) -> bool {
        !matches!(self.kind, RefusalKind::Busy | RefusalKind::UnknownMethod)
    }
}

/// Why a node refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RefusalKind {
    /// A signature is missing: for this role, or for an authority that the operation spells out.
    MissingAuthority(Option<Role>),
    /// One key signed twice.
    DuplicateSignature,
    /// The node has this transaction already.
    Duplicate,
    /// The expiration is past, or too far ahead.
    Expired,
    /// The reference block is not on the node's chain.
    Tapos,
    /// The payer has too few resource credits.
    NoResourceCredits,
    /// An account has had its five custom operations in this block.
    BlockLimit,
    /// An account does not exist.
    UnknownAccount,
    /// The request has 100 open brackets.
    TooDeep,
    /// The node does not serve this method.
    UnknownMethod,
    /// The node, or a proxy before it, could not get to the request.
    Busy,
    /// Anything else.
    Other,
}

impl RefusalKind {
    fn of(code: i64, name: &str, message: &str) -> Self {
        // Proxies may drop the name, so the words that go with it count too.
        let says = |words| message.contains(words);
        let is = |exception, words| name == exception || says(words);
        if is("tx_missing_active_auth", "missing required active authority") {
            Self::MissingAuthority(Some(Role::Active))
        } else if is("tx_missing_posting_auth", "missing required posting authority") {
            Self::MissingAuthority(Some(Role::Posting))
        } else if is("tx_missing_owner_auth", "missing required owner authority") {
            Self::MissingAuthority(Some(Role::Owner))
        } else if is("tx_missing_other_auth", "missing required other authority") {
            Self::MissingAuthority(None)
        } else if is("tx_duplicate_sig", "Duplicate signature detected") {
            Self::DuplicateSignature
        } else if is("transaction_expiration_exception", "transaction expiration exception") {
            Self::Expired
        } else if is("transaction_tapos_exception", "transaction tapos exception") {
            Self::Tapos
        } else if is("not_enough_rc_exception", "not enough RC mana") {
            Self::NoResourceCredits
        } else if says("Duplicate transaction check failed") {
            Self::Duplicate
        } else if says("custom json operation(s) this block") {
            Self::BlockLimit
        } else if says("unknown key") || says("references non-existing account") {
            Self::UnknownAccount
        } else if says("object graph too deep") {
            Self::TooDeep
        } else if matches!(code, -32002 | -32601) {
            Self::UnknownMethod
        } else if code == -32603 || says("Unable to acquire") {
            Self::Busy
        } else {
            Self::Other
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::MissingAuthority(_) => {
                "a needed signature is missing; check the key, its role and the chain id"
            }
            Self::DuplicateSignature => "one key signed twice; remove one of its signatures",
            Self::Duplicate => "this transaction was sent before; look it up by its id",
            Self::Expired => {
                "the transaction has expired, or expires over a day ahead; build and sign a new one"
            }
            Self::Tapos => {
                "the transaction refers to a block that is not on this chain; build and sign a new one"
            }
            Self::NoResourceCredits => {
                "the paying account has too few resource credits; \
                 wait for them to refill, or give it stake or a delegation"
            }
            Self::BlockLimit => {
                "the account has had its custom operations for this block; send again in 3 seconds"
            }
            Self::UnknownAccount => "an account is not on this chain; check its name",
            Self::TooDeep => "the request has 100 open brackets; escape those inside strings",
            Self::UnknownMethod => "the node does not serve this call; use a full API node",
            Self::Busy => "the node is busy; try again, or add another node",
            Self::Other => "the node refused the request",
        }
    }
}
