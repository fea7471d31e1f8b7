//! What a qkernel host needs of the Hive blockchain: a [`Client`] of a [`Chain`], keys, and a [`Transaction`] to hand in.
//!
//! ```
//! use qkernel_hive::{ChainId, Client, PrivateKey};
//!
//! // Nothing is sent until a feed or a gateway uses the client.
//! let client = Client::new(["http://127.0.0.1:8090"], ChainId::TESTNET)?;
//! assert_eq!(client.chain().id.name(), Some("testnet"));
//!
//! // Every testnet's first account has this key.
//! let key = PrivateKey::from_wif("5JNHfZYKGaomSFvd4NUdQ9qMcEAC43kujbfjueTHpVapX1Kzq2n")?;
//! assert_eq!(key.public_key().to_string(), "STM6LLegbAgLAy28EHrffBVuANFWcFgmqRMW13wBmTExqFE9SCkg4");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod account;
mod asset;
mod authority;
mod block;
mod chain;
mod client;
mod escape;
mod hash;
#[doc(hidden)]
pub mod http;
mod key;
mod key_choice;
mod operation;
mod scan;
mod text;
mod time;
mod transaction;
mod wire;

pub use authority::{AuthorityError, Role};
pub use chain::{Chain, ChainId, KeyPrefix};
pub use client::{
    Client, ClientError, ClientOptions, NodeFailure, NodeFault, Refusal, RefusalKind,
};
pub use hash::{Digest, TransactionId};
pub use key::{PrivateKey, PublicKey, Signature, SignatureError};
pub use key_choice::KeyError;
pub use text::ParseError;
pub use transaction::Transaction;
pub use wire::SerializeError;

// For qkernel's other crates. No release promises to keep these.
#[doc(hidden)]
pub use self::{
    account::{Account, Accounts, ResourceCredits},
    asset::{Asset, Symbol},
    authority::{Authorities, Authority, RequiredAuthorities},
    block::{Block, BlockFault, BlockHeader},
    client::{GlobalProperties, HistoryQuery, HistoryRow, Sent, TransactionStatus, Until},
    escape::escape_for_hived,
    hash::{BlockId, MerkleRoot},
    key_choice::{choose_keys, useful_keys},
    operation::{
        AccountCreate, AccountUpdate, AccountUpdate2, ChangeRecoveryAccount, CustomJson,
        DelegateVestingShares, Operation, RawOperation, RecoverAccount, RequestAccountRecovery,
        Transfer, TransferToVesting, Vote, WitnessSetProperties,
    },
    scan::{FoundCustomJson, ScannedBlock},
    time::Time,
    wire::{JsonForm, Pack},
};
