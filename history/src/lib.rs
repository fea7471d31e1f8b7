//! A realm's entries in order, from Hive nodes or a file.
//!
//! A [`Feed`] gives raw entries, a [`CachedFeed`] keeps them on disk, and a [`Follower`] folds them.
//!
//! ```no_run
//! use qkernel_charter::Realm;
//! use qkernel_history::{CachedFeed, Follower, NodeFeed, NodeFeedOptions};
//! use qkernel_hive::{ChainId, Client};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::new(["https://hive.example"], ChainId::MAINNET)?;
//! let feed = CachedFeed::new(NodeFeed::new(client, NodeFeedOptions::default()), "cache");
//! let mut follower = Follower::new(feed, Realm::new("acme".parse()?, None));
//! let synced = follower.sync().await?;
//! println!("{} at block {}", synced.realm.digest(), synced.through.block);
//! # Ok(())
//! # }
//! ```

mod cache;
mod feed;
mod file;
mod follower;
mod node;
mod reporting;
mod sieve;

pub use cache::CachedFeed;
pub use feed::{Batch, Feed, FeedError, Mark, Placed};
pub use file::{FileFeed, HistoryError, HistoryReader, HistoryWriter};
pub use follower::{Follower, Judged, Progress, Synced, Until};
pub use node::{CatchUp, NodeFeed, NodeFeedOptions};
#[doc(hidden)]
pub use sieve::Sieve;
