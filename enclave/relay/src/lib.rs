//! All that stands outside an enclave, with no TPM stack.
//!
//! A [`Relay`] is the gateway's end of the line: it brings the enclave its state, runs jobs in it, takes
//! its anchors, attestations and verdicts to the chain, and commits patches whose timelock is over. A
//! [`Notary`] vouches for that state. [`enrolment`] is how a seat checks a new enclave.
//!
//! This crate is internal to `qk`, and its API may change in any release.

pub mod admission;
mod chores;
pub mod enrolment;
mod hub;
mod job;
mod notaries;
mod notary;
mod post;
mod relay;
mod sight;
mod socket;
mod sync;
mod tools;
mod worker;

pub use hub::fetch_model;
pub use job::Order;
pub use notaries::Notaries;
pub use notary::{Notary, NotaryKey};
use qkernel_airlock::MAX_PROGRAM_BYTES;
pub use relay::{Handle, Options, Relay, RelayStatus};
pub use socket::Remote;

/// A module as it is, or WebAssembly text assembled.
pub fn read_guest(path: &std::path::Path) -> anyhow::Result<Vec<u8>> {
    use anyhow::Context;
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let module = wat::Parser::new().parse_bytes(Some(path), text);
    let module =
        module.with_context(|| format!("{} is no WebAssembly module or text", path.display()))?;
    anyhow::ensure!(
        module.len() <= MAX_PROGRAM_BYTES,
        "the module {} has more than {MAX_PROGRAM_BYTES} bytes; strip it, or build it for size",
        path.display()
    );
    Ok(module.into())
}

fn random() -> anyhow::Result<zeroize::Zeroizing<[u8; 32]>> {
    let mut bytes = zeroize::Zeroizing::new([0; 32]);
    getrandom::fill(&mut *bytes)
        .map_err(|error| anyhow::anyhow!("there are no random numbers: {error}"))?;
    Ok(bytes)
}
