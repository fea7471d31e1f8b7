//! hived's exceptions, in the form that its JSON-RPC gives them.

use std::fmt;

use qkernel_hive::{AuthorityError, Role, SerializeError};
use serde_json::{Value, json};

/// Why the node refused a call or a transaction. The words are hived's, so that a client which
/// matches on them behaves here as it does on Hive.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Fault {
    kind: Kind,
    rpc_code: i32,
    detail: String,
    /// What a caller higher up adds to the message.
    afterword: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Assert,
    BadCast,
    BadTime,
    DuplicateSignature,
    EndOfFile,
    Expiration,
    MissingActive,
    MissingOther,
    MissingOwner,
    MissingPosting,
    NotEnoughRc,
    Parse,
    Tapos,
    UnknownKey,
    Unspecified,
}

impl Fault {
    pub(crate) fn new(kind: Kind, detail: impl Into<String>) -> Self {
        let rpc_code = match kind {
            Kind::BadCast
            | Kind::BadTime
            | Kind::EndOfFile
            | Kind::Parse
            | Kind::UnknownKey
            | Kind::Unspecified => SERVER_ERROR,
            _ => FAILED_CHECK,
        };
        Self { kind, rpc_code, detail: detail.into(), afterword: "" }
    }

    pub(crate) fn assert(detail: impl Into<String>) -> Self {
        Self::new(Kind::Assert, detail)
    }

    pub(crate) fn unsupported(operation: &str) -> Self {
        Self::assert(format!("the devnet does not run {operation} operations; use a hived testnet"))
    }

    /// The JSON-RPC code also depends on how far the request got.
    pub(crate) fn with_rpc_code(self, rpc_code: i32) -> Self {
        Self { rpc_code, ..self }
    }

    pub(crate) fn followed_by(self, afterword: &'static str) -> Self {
        Self { afterword, ..self }
    }

    pub(crate) fn is_missing_authority(&self) -> bool {
        use Kind::{MissingActive, MissingOther, MissingOwner, MissingPosting};
        matches!(self.kind, MissingActive | MissingOther | MissingOwner | MissingPosting)
    }

    /// The `error` member of a reply.
    pub(crate) fn to_json(&self) -> Value {
        let (code, name, title) = self.kind.identity();
        // dhive builds its message from the first frame of the stack.
        let frame = json!({"context": {"level": "error"}, "format": self.detail, "data": {}});
        json!({
            "code": self.rpc_code,
            "message": self.to_string(),
            "data": {"code": code, "name": name, "message": title, "stack": [frame], "extension": {}},
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, _, title) = self.kind.identity();
        write!(f, "{title}:{}{}", self.detail, self.afterword)
    }
}

impl From<SerializeError> for Fault {
    fn from(error: SerializeError) -> Self {
        Self::new(Kind::BadCast, error.to_string())
    }
}

impl From<AuthorityError> for Fault {
    fn from(error: AuthorityError) -> Self {
        match error {
            AuthorityError::Missing { account, role, .. } => {
                let (kind, role) = match role {
                    Role::Owner => (Kind::MissingOwner, "Owner"),
                    Role::Active => (Kind::MissingActive, "Active"),
                    Role::Posting => (Kind::MissingPosting, "Posting"),
                };
                Self::new(kind, format!("Missing {role} Authority {account}"))
            }
            AuthorityError::MissingOther => Self::new(Kind::MissingOther, "Missing Authority"),
            AuthorityError::UnknownAccount(name) => {
                Self::new(Kind::UnknownKey, format!("unknown key: {name}"))
            }
            other => Self::assert(other.to_string()),
        }
    }
}

impl Kind {
    /// hived's code, name and title for the exception.
    fn identity(self) -> (u32, &'static str, &'static str) {
        match self {
            Self::Assert => (10, "assert_exception", "Assert Exception"),
            Self::BadCast => (7, "bad_cast_exception", "Bad Cast"),
            Self::BadTime => {
                (13, "N5boost10wrapexceptINS_16bad_lexical_castEEE", "bad lexical cast")
            }
            Self::DuplicateSignature => {
                (3_060_000, "tx_duplicate_sig", "duplicate signature included")
            }
            Self::EndOfFile => (11, "eof_exception", "End Of File"),
            Self::Expiration => {
                (4_030_100, "transaction_expiration_exception", "transaction expiration exception")
            }
            Self::MissingActive => {
                (3_010_000, "tx_missing_active_auth", "missing required active authority")
            }
            Self::MissingOther => {
                (3_040_000, "tx_missing_other_auth", "missing required other authority")
            }
            Self::MissingOwner => {
                (3_020_000, "tx_missing_owner_auth", "missing required owner authority")
            }
            Self::MissingPosting => {
                (3_030_000, "tx_missing_posting_auth", "missing required posting authority")
            }
            Self::NotEnoughRc => (
                4_100_100,
                "not_enough_rc_exception",
                "payer has not enough RC mana for transaction",
            ),
            Self::Parse => (4, "parse_error_exception", "Parse Error"),
            Self::Tapos => {
                (4_030_200, "transaction_tapos_exception", "transaction tapos exception")
            }
            Self::UnknownKey => (13, "N5boost10wrapexceptISt12out_of_rangeEE", "0 exception"),
            Self::Unspecified => (0, "exception", "unspecified"),
        }
    }
}

/// Returns hived's `assert_exception` unless the condition holds.
macro_rules! require {
    ($condition:expr, $($detail:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::fault::Fault::assert(format!($($detail)+)));
        }
    };
}
pub(crate) use require;

pub(crate) const SERVER_ERROR: i32 = -32000;
pub(crate) const UNKNOWN_METHOD: i32 = -32002;
const FAILED_CHECK: i32 = -32003;
