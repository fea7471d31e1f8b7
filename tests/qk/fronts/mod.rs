//! The HTTP gateway, and the fronts that are its clients.

mod gateway;
mod hook;
mod limits;
mod mcp_http;
mod mcp_peers;
mod mcp_stdio;
mod oversight;
mod proof;
mod python;
mod rig;
mod talk;
pub(crate) mod wire;
