//! The settings of a host.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use qkernel_charter::{Account, EntryId};
use qkernel_history::Feed;
use qkernel_hive::{Client, PrivateKey};
use qkernel_sql::Database;
use serde::{Deserialize, Serialize};

use crate::Notifier;

/// How to start a [`Gateway`](crate::Gateway). Take [`Options::new`], and set fields.
#[non_exhaustive]
pub struct Options {
    /// The realm's root account.
    pub realm: Account,
    /// The id of the realm's genesis. Without it the first genesis found is trusted.
    pub genesis: Option<EntryId>,
    /// This host's account, which the council registers with the [`HostKey`](crate::HostKey).
    pub account: Account,
    /// The folder for its key, its record and its caches. One host runs in it at a time.
    pub dir: PathBuf,
    /// What it follows. With one feed it trusts that feed; with more, all must agree.
    pub feeds: Vec<Box<dyn Feed>>,
    /// Where it sends transactions and looks up accounts.
    pub chain: Option<Client>,
    /// The account's posting key. Without it nothing is anchored.
    pub posting_key: Option<PrivateKey>,
    /// The primary in which hosts lease budgets. Without it a host counts its own spending and what
    /// others have anchored, so several hosts can overspend by what they have not anchored yet.
    pub leases: Option<Database>,
    /// The account that signs agents' disputes, and its active key, since a host's own signature
    /// does not count for one. Use a principal with an empty ceiling, whose key can grant nothing.
    pub disputant: Option<(Account, PrivateKey)>,
    /// Files and folders that every `fs.*` request is denied, beside `dir`: its config, say.
    pub own_files: Vec<PathBuf>,
    /// How approvers hear of escalations. With none, they must list them.
    pub notifiers: Vec<Notifier>,
    /// The mode to start in.
    pub mode: Mode,
    /// The longest that any [`Task`](crate::Task) waits for the chain. 60 s by default.
    pub patience: Duration,
    /// How long a shutdown waits for running calls to finish. 5 s by default.
    pub shutdown_grace: Duration,
}

impl Options {
    /// The defaults, with no feed yet.
    pub fn new(realm: Account, account: Account, dir: impl Into<PathBuf>) -> Self {
        Self {
            realm,
            genesis: None,
            account,
            dir: dir.into(),
            feeds: Vec::new(),
            chain: None,
            posting_key: None,
            leases: None,
            disputant: None,
            own_files: Vec::new(),
            notifiers: Vec::new(),
            mode: Mode::Enforce,
            patience: Duration::from_secs(60),
            shutdown_grace: Duration::from_secs(5),
        }
    }

    /// Adds a feed.
    #[must_use]
    pub fn following(mut self, feed: impl Feed + 'static) -> Self {
        self.feeds.push(Box::new(feed));
        self
    }

    /// Anchors through these nodes with the account's posting key.
    #[must_use]
    pub fn anchoring(self, chain: Client, posting_key: PrivateKey) -> Self {
        Self { chain: Some(chain), posting_key: Some(posting_key), ..self }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Options");
        shown.field("realm", &self.realm).field("account", &self.account).field("dir", &self.dir);
        shown.finish_non_exhaustive()
    }
}

/// Whether a host acts on its decisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// Only what is allowed gets a permit.
    #[default]
    Enforce,
    /// What the realm would deny or escalate gets a permit too, unless a stop is behind it. Every
    /// record says so.
    Observe,
}
