//! The web console and its API, over a real chain, mirror and Postgres.

mod api;
mod attested;
mod browser;
mod limits;
mod replica;
pub(crate) mod rig;
mod scene;
