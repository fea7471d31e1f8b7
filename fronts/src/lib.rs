//! Puts an agent in any language under a council. Each front is thin over `qkernel-gateway`.
//!
//! One [`server::Server`] on a machine owns the host's keys, fold and record. The other fronts are
//! its [`Client`]s, and refuse when it is away.
//!
//! This crate is internal to `qk`, and its API may change in any release.

mod address;
mod api;
mod calls;
mod client;
mod delegate;
mod disk;
mod error;
pub mod hook;
mod json;
pub mod mcp;
mod plan;
mod resource;
pub mod server;
mod socket;
mod suggestion;
mod token;
mod traceparent;
mod walk;

pub use address::Address;
pub use api::{Activity, Ask, CallSeen, Ending, Finish, Grant, Problem, Ruling, Spending};
pub use client::Client;
pub use delegate::Delegate;
pub use error::Error;
pub use suggestion::Suggestion;
pub use token::Token;
