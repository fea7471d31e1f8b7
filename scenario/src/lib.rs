//! One cast of accounts, and seeded histories, for the tests and benchmarks of every crate. It is internal to `qk`.
#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "only tests and benchmarks use this crate"
)]

mod cast;
#[cfg(feature = "chain")]
mod chain;
mod draft;
mod evidence;
#[cfg(feature = "haf")]
mod haf;
#[cfg(feature = "chain")]
mod proxy;
mod random;
mod shared;
mod story;

pub use cast::*;
#[cfg(feature = "chain")]
pub use chain::{TestChain, account_key};
pub use draft::Draft;
pub use evidence::{
    anchor, anchor_of_tree, enclave_key, enclave_measurement, enclave_quote, host_key,
    host_public_key, host_signer, patch_verdict,
};
#[cfg(feature = "haf")]
pub use haf::TestHaf;
#[cfg(feature = "chain")]
pub use proxy::{Call, Proxy};
pub use random::{RandomQuestion, random_capability, random_draft, random_filter, random_request};
pub use shared::shared_data;
pub use story::Story;
