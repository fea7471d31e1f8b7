//! A software TPM and a serial cable, to run `qk-enclave` on one machine: for the demo, the tests and
//! the benchmark. It proves the protocol, and nothing about hardware.
//!
//! This crate is internal to `qk`, and its API may change in any release.

mod cable;
mod impostor;
mod machine;
mod pty;
mod tpm;

pub use cable::Cable;
pub use impostor::Impostor;
pub use machine::Machine;
pub use tpm::SoftTpm;

/// The text of the guest that makes one call for each line of its input.
pub const CALLS: &str = include_str!("../calls.wat");

/// That guest, as a module.
pub fn calls() -> anyhow::Result<Vec<u8>> {
    Ok(wat::parse_str(CALLS)?)
}

/// A guest with one page that starts with `mem.read:a`, whose `run` has this body and puts out nothing.
pub fn guest(body: &str) -> anyhow::Result<Vec<u8>> {
    Ok(wat::parse_str(format!(
        r#"(module
          (import "qk" "dispatch" (func $dispatch (param i32 i32 i32 i32 i32 i32) (result i32)))
          (memory (export "memory") 1)
          (data (i32.const 0) "mem.read:a")
          (global (export "input") i32 (i32.const 1024))
          (func $run (export "run") (param i32) (result i64) {body} (i64.const 0)))"#
    ))?)
}
