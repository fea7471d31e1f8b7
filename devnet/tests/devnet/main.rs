//! The devnet as its users meet it: over HTTP on loopback, and through its handle.
#![cfg(test)]

mod accounts;
mod admission;
mod controls;
mod credits;
mod framing;
mod history;
mod javascript;
mod limits;
mod rig;
mod storage;
