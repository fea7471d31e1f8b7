//! End-to-end tests, which drive `qk` as a person does.
#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod audit;
#[cfg(target_os = "linux")]
mod chaos;
mod check;
mod config;
mod conformance;
mod console;
mod council;
mod demo;
mod deploy;
mod dev;
#[cfg(target_os = "linux")]
mod enclave;
mod fronts;
mod harness;
mod mirror;
mod readme;
mod samples;
mod surface;
