//! The record through its public API, on real files and processes.
#![cfg(test)]

mod ahead;
mod crashes;
mod damage;
mod excerpts;
mod fixture;
mod format;
mod golden;
mod proofs;
mod scale;
mod sealing;
mod writing;
