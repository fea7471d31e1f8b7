//! Evidence that outlives its host. This crate is internal to `qk`, and may change in any release.
//!
//! A host's [`Sender`] delivers its anchored records, still sealed, to an [`Archive`], with each
//! log's key split among the seats. A [`Keeper`] serves that archive, raises [`Alarm`]s and carries
//! out erasures. Under an [`Order`] to unseal, the host or the seats' shares open one range for one
//! recipient, who reads it as [`Unsealed`]. `docs/archive.md` is the manual.
//!
//! Everything here that is async needs Tokio's multi-thread runtime.

mod alarm;
mod delivery;
mod error;
mod files;
mod format;
mod keeper;
mod keys;
mod order;
mod remote;
mod sender;
mod shamir;
mod shares;
mod store;
mod unseal;
mod view;

pub use alarm::{Alarm, AlarmKind, Status};
pub use error::Error;
pub use keeper::Keeper;
pub use keys::{PublicKey, SeatKeys, SecretKey};
pub use order::Order;
pub use sender::{Destination, Sender, Sent};
pub use shares::{Released, recover_key, release_share};
pub use store::Archive;
pub use unseal::{Disclosure, Unsealed, unseal};
pub use view::View;
