//! Keys, transactions, blocks and an RPC client for the Hive blockchain.
//!
//! ```
//! use qkernel_hive::{BlockId, ChainId, CustomJson, Pack, PrivateKey, Role, Transaction};
//!
//! let key = PrivateKey::from_password("alice", Role::Active, "correct horse battery staple")?;
//! let head: BlockId = "004c4b3e03ea2eac2494790786bfb9e41a8669d9".parse()?;
//! let hello = CustomJson::active(["alice"], "greeting", r#"{"text":"hello"}"#);
//!
//! let mut transaction = Transaction::new(head, "2031-02-01T01:02:03".parse()?, vec![hello.into()]);
//! transaction.sign(ChainId::MAINNET, Pack::Hf26, &key)?;
//! assert_eq!(transaction.signers(ChainId::MAINNET, Pack::Hf26)?, [key.public_key()]);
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

pub use account::{Account, Accounts, ResourceCredits};
pub use asset::{Asset, Symbol};
pub use authority::{Authorities, Authority, AuthorityError, RequiredAuthorities, Role};
pub use block::{Block, BlockFault, BlockHeader};
pub use chain::{Chain, ChainId, KeyPrefix};
pub use client::{
    Client, ClientError, ClientOptions, GlobalProperties, HistoryQuery, HistoryRow, NodeFailure,
    NodeFault, Refusal, RefusalKind, Sent, TransactionStatus, Until,
};
pub use escape::escape_for_hived;
pub use hash::{BlockId, Digest, MerkleRoot, TransactionId};
pub use key::{PrivateKey, PublicKey, Signature, SignatureError};
pub use key_choice::{KeyError, choose_keys, useful_keys};
pub use operation::{
    AccountCreate, AccountUpdate, AccountUpdate2, ChangeRecoveryAccount, CustomJson,
    DelegateVestingShares, Operation, RawOperation, RecoverAccount, RequestAccountRecovery,
    Transfer, TransferToVesting, Vote, WitnessSetProperties,
};
pub use scan::{FoundCustomJson, ScannedBlock};
pub use text::ParseError;
pub use time::Time;
pub use transaction::Transaction;
pub use wire::{JsonForm, Pack, SerializeError};
