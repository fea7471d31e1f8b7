//! The commands of seats and principals: draft, review, sign, send.
//!
//! This crate is internal to `qk`, and its API may change in any release.
//!
//! Each command runs the fold on its entry and shows what it would change before anything is signed. It needs only a
//! Hive node. `qk` offers [`Command`] at its top level, and a program can run the same commands:
//!
//! ```no_run
//! use clap::Parser;
//! use qkernel_council_cli::{Command, Output, Settings, run};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let mut settings = Settings::default();
//! settings.realm = Some("acme".parse()?);
//! settings.nodes = vec!["http://127.0.0.1:8090".to_owned()];
//! settings.keys.file = Some("keys.json".into());
//!
//! let words = "qk break-glass realm --reason drill --as acme-ops --as acme-exec --yes";
//! let mut output = Output::buffer();
//! let result = run(Command::try_parse_from(words.split(' '))?, &settings, &mut output).await?;
//! println!("{}\nin block {}", output.notes(), result["block"]);
//! # Ok(()) }
//! ```

mod commands;
mod credits;
mod disk;
mod document;
mod drafting;
mod error;
mod http;
mod json;
mod keys;
mod output;
mod quorum;
mod recoveries;
mod review;
mod session;
mod settings;
mod signing;
mod verify;
mod view;
mod watch;
mod when;

pub use commands::{Command, run};
pub use drafting::plain_account;
pub use error::Error;
pub use keys::KeyFile;
pub use output::Output;
pub use settings::{KeySource, Secret, Settings};
pub use signing::Courier;
