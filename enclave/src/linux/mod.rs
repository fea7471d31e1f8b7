//! The kernel's machine: Linux, with a TPM 2.0, a serial device and one folder.

pub(crate) mod commands;
mod config;
mod confine;
mod folder;
#[cfg(test)]
mod golden_tests;
#[cfg(feature = "model")]
mod llama;
mod log;
mod machine;
mod tpm;
mod weights;

pub(crate) use config::Config;
