//! The fold: a realm's state, and how each entry changes it.

mod anchor;
mod change;
mod enact;
mod genesis;
mod log_name;
mod mandate;
mod mandate_index;
mod narrowing;
mod proposal;
mod registry;
mod review;
mod rule;
mod signers;
mod stop;
mod voting;

use std::sync::Arc;

pub use anchor::Log;
pub use change::{Accepted, Change};
pub use enact::Enacted;
pub use mandate::{Ending, Mandate, Standing};
pub(crate) use mandate_index::Lookup;
use mandate_index::{Key, MandateIndex};
pub use narrowing::{Narrowed, Narrowing};
pub use proposal::{Approval, Proposal, Stage};
pub use review::{Review, ReviewOf};
use rpds::RedBlackTreeMapSync;
pub use rule::Limits;
pub use stop::Stop;

use crate::council::Charter;
use crate::entry::{Body, Entry, Message, Part, Rule, Stamp};
use crate::rejection::Rejection;
use crate::value::{Account, EntryId, Hash, LogId, Name};

/// The version of the protocol that this crate implements.
pub const PROTOCOL_VERSION: u64 = 1;

/// A realm's state: a pure function of its entries.
///
/// A clone shares all its data, so a snapshot costs the same however large the realm is.
#[derive(Clone, Debug)]
pub struct Realm {
    name: Account,
    pinned: Option<EntryId>,
    founding: Option<Founding>,
    protocol: u64,
    digest: Hash,
    /// At most 64, sorted by name.
    parts: Arc<Vec<Arc<Part>>>,
    principals: Map<Account, registry::RegisteredPrincipal>,
    hosts: Map<Account, crate::entry::Host>,
    enclaves: SortedMap<Name, registry::RegisteredEnclave>,
    rules: SortedMap<Name, Rule>,
    mandates: MandateIndex,
    latest_mandates: MandateIndex,
    stops: stop::Stops,
    proposals: proposal::Proposals,
    reviews: review::Reviews,
    logs: SortedMap<LogId, Log>,
    /// How many entries were accepted.
    accepted: u64,
}

#[derive(Clone, Debug)]
struct Founding {
    genesis: Stamp,
    /// The present charter, which need not be the first.
    charter: Arc<Charter>,
}

/// One entry on its way through the fold. Every handler checks all that it needs before it changes anything.
struct Step<'a> {
    entry: &'a Entry,
    stamp: Stamp,
    changes: Vec<Change>,
}

type Map<K, V> = rpds::HashTrieMap<K, V, archery::ArcTK, foldhash::fast::RandomState>;
type Set<T> = rpds::HashTrieSet<T, archery::ArcTK, foldhash::fast::RandomState>;
type SortedMap<K, V> = RedBlackTreeMapSync<K, V>;

impl Realm {
    /// A realm before its genesis. With a `pinned` id, any other genesis is rejected.
    pub fn new(name: Account, pinned: Option<EntryId>) -> Self {
        Self {
            name,
            pinned,
            founding: None,
            protocol: PROTOCOL_VERSION,
            digest: Hash([0; 32]),
            parts: Arc::default(),
            principals: Map::default(),
            hosts: Map::default(),
            enclaves: SortedMap::new_sync(),
            rules: SortedMap::new_sync(),
            mandates: MandateIndex::by(Key::Reference),
            latest_mandates: MandateIndex::by(Key::Agent),
            stops: stop::Stops::default(),
            proposals: proposal::Proposals::default(),
            reviews: review::Reviews::default(),
            logs: SortedMap::new_sync(),
            accepted: 0,
        }
    }

    /// Judges the next entry, and says what it changed. A rejected entry changes nothing.
    pub fn apply(&mut self, entry: &Entry) -> Result<Accepted, Rejection> {
        if self.protocol != PROTOCOL_VERSION {
            return Err(Rejection::UnknownProtocol(self.protocol));
        }
        if !self.knows_a_signer(entry) {
            return Err(if self.founding.is_some() {
                Rejection::NoKnownSigner
            } else {
                Rejection::NotFounded
            });
        }
        let Message { realm, body } = Message::parse(&entry.json)?;
        if realm != self.name {
            return Err(Rejection::OtherRealm(realm));
        }
        let (id, kind) = (entry.id(), body.kind());
        let stamp = Stamp { entry: id, block: entry.block, time: entry.time };
        let mut step = Step { entry, stamp, changes: Vec::new() };
        self.dispatch(body, &mut step)?;
        self.digest = entry.digest_after(self.digest, id);
        self.accepted += 1;
        Ok(Accepted { id, kind, changes: step.changes })
    }

    fn dispatch(&mut self, body: Body, step: &mut Step<'_>) -> Result<(), Rejection> {
        if !matches!(body, Body::Genesis { .. }) {
            self.founded()?;
        }
        match body {
            Body::Genesis { charter, acts } => self.found(charter, &acts, step),
            Body::Proposal { act, reason } => self.propose(act, reason, step),
            Body::Approve(proposal) => self.approve(proposal, step),
            Body::Retract(proposal) => self.retract(proposal, step),
            Body::Veto { proposal, reason } => self.veto(proposal, reason, step),
            Body::Commit(proposal) => self.commit(proposal, step),
            Body::Mandate(terms) => self.accept_mandate(*terms, step),
            Body::Revoke(revoke) => self.accept_revoke(&revoke.mandate, step),
            Body::PatchVerdict(verdict) => self.accept_verdict(verdict, step),
            Body::Attestation(attestation) => self.accept_attestation(attestation, step),
            Body::Finding(finding) => self.accept_finding(finding, step),
            Body::Dispute(dispute) => self.accept_dispute(dispute, step),
            Body::Anchor(anchor) => self.accept_anchor(anchor, step),
            Body::Receipt(proposal) => self.accept_receipt(proposal, step),
        }
    }

    /// The realm's root Hive account.
    pub fn name(&self) -> &Account {
        &self.name
    }

    /// The id that its genesis must have, if one was given.
    pub fn pinned_genesis(&self) -> Option<EntryId> {
        self.pinned
    }

    /// The genesis, once there is one.
    pub fn genesis(&self) -> Option<Stamp> {
        self.founding.as_ref().map(|founding| founding.genesis)
    }

    /// The present charter, once there is one.
    pub fn charter(&self) -> Option<&Charter> {
        self.founding.as_ref().map(|founding| &*founding.charter)
    }

    /// The version of the protocol that the realm is on. Past [`PROTOCOL_VERSION`], everything is refused.
    pub fn protocol(&self) -> u64 {
        self.protocol
    }

    /// A hash of every accepted entry with its place and signers. Two parties with one digest have one state.
    pub fn digest(&self) -> Hash {
        self.digest
    }

    /// How many entries were accepted.
    pub fn accepted_entries(&self) -> u64 {
        self.accepted
    }

    fn founded(&self) -> Result<&Founding, Rejection> {
        self.founding.as_ref().ok_or(Rejection::NotFounded)
    }
}
