//! A local Hive chain with hived's JSON-RPC, for trying things out and for tests.
//!
//! It starts as a fresh hived testnet does, enforces hived's rules with hived's errors, and makes
//! signed, linked blocks. Unlike hived, it can skip time, hold back finality and fork.
//!
//! This crate is internal to `qk`: no release promises to keep its API.
//!
//! ```
//! use std::time::Duration;
//!
//! use qkernel_devnet::{Devnet, Options, Production};
//! use qkernel_hive::{CustomJson, PrivateKey};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let devnet = Devnet::start(Options::new(Production::Instant)).await?;
//! println!("point any Hive client at {}", devnet.url());
//!
//! let key = PrivateKey::random()?;
//! devnet.create_account("alice", key.public_key())?;
//! devnet.send([CustomJson::active(["alice"], "greeting", "{}").into()], &[&key])?;
//!
//! let before = devnet.status()?;
//! let after = devnet.skip_time(Duration::from_secs(48 * 3600))?;
//! assert!(after.time.since(before.time) >= 48 * 3600);
//! devnet.shutdown().await;
//! # Ok(())
//! # }
//! ```

mod devnet;
mod error;
mod fault;
mod lax_json;
mod ledger;
mod node;
mod options;
mod packed;
mod rpc;
mod server;
#[cfg(test)]
mod transcripts;

pub use devnet::Devnet;
pub use error::Error;
pub use node::{Orphans, Status};
pub use options::{Options, Production};
