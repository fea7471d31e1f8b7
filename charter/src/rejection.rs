//! Why an entry was rejected, in words that a council member can act on.

use crate::council::CharterFlaw;
use crate::entry::{Domain, Malformed, PrincipalKind, RuleValue, Target};
use crate::value::{Account, AgentId, EntryId, LogId, MandateRef, Name, Time};

/// The rule that an entry broke. Its text is safe to print: whatever it quotes from the entry is escaped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Rejection {
    #[error("the entry has {0} bytes and the limit is 8192; shorten it, or split it into several")]
    TooLarge(usize),
    #[error("the entry is not strict JSON: {0}")]
    BadJson(String),
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("the entry is for the realm {0}; check the realm's name")]
    OtherRealm(Account),
    #[error(
        "the realm has moved to protocol version {0}, which this software does not know; upgrade it"
    )]
    UnknownProtocol(u64),

    #[error(
        "the realm is not founded yet; its first entry is a genesis, signed by the realm account and every seat"
    )]
    NotFounded,
    #[error("the realm is already founded; change it with a charter proposal")]
    AlreadyFounded,
    #[error("this genesis is not the pinned one, {0}; check the pin")]
    OtherGenesis(EntryId),
    #[error("act {place} of the genesis is invalid: {cause}")]
    #[non_exhaustive]
    BadFoundingAct { place: usize, cause: Box<Rejection> },

    #[error(
        "no signer is a seat, a principal or a host of this realm; seats and principals sign with their active key"
    )]
    NoKnownSigner,
    #[error("{0} must sign this with its active key")]
    MissingSignature(Account),
    #[error("a seat must sign this with its active key")]
    NoSeatSigned,
    #[error("a registered host that is not stopped must sign this")]
    NoHostSigned,
    #[error("the host {0} must sign this")]
    MissingHostSignature(String),
    #[error(
        "{0} is stopped, so its signature does not count here; the council can lift that with a resume"
    )]
    SignerStopped(Target),
    #[error(
        "no signer may vote on this: a seat has no vote on its own replacement, nor a counterparty on the tenant's principals and agents"
    )]
    NoVote,

    #[error("no proposal has the id {0}; check the id, or wait until its block is final")]
    UnknownProposal(EntryId),
    #[error("this exact entry was sent before; give it a new nonce or reason to send it afresh")]
    RepeatedEntry,
    #[error("proposal {proposal:.8} is {stage}, and this needs it {needed}; {advice}")]
    #[non_exhaustive]
    WrongStage {
        proposal: EntryId,
        stage: &'static str,
        needed: &'static str,
        advice: &'static str,
    },
    #[error("every signer has already approved proposal {0:.8}; it needs another seat")]
    AlreadyApproved(EntryId),
    #[error("no signer has approved proposal {0:.8}, so there is nothing to retract")]
    NotApproved(EntryId),
    #[error(
        "proposal {proposal:.8} cannot be committed yet: its timelock ends {ready}, and until it is committed a seat can veto it"
    )]
    #[non_exhaustive]
    Timelocked { proposal: EntryId, ready: Time },
    #[error(
        "the incoming seat {0} must also sign this last commit, so that nobody is seated by a typing error"
    )]
    IncomingSeatMissing(Account),

    #[error("the platform grant would have more than 64 parts; merge or delete some first")]
    TooManyParts,
    #[error("{account} is {is}, so it cannot also be {wanted}; use another account")]
    #[non_exhaustive]
    RoleConflict { account: Account, is: &'static str, wanted: &'static str },
    #[error(
        "{account} is registered as a {kind} and keeps that kind; remove it first to change it"
    )]
    #[non_exhaustive]
    KindChanged { account: Account, kind: PrincipalKind },
    #[error(
        "{0} is not a registered principal; the council registers one with a principal proposal"
    )]
    UnknownPrincipal(String),
    #[error("{0} is not a registered host; the council registers one with a host proposal")]
    UnknownHost(String),
    #[error("{0} is not a registered enclave; the council registers one with an enclave proposal")]
    UnknownEnclave(Name),
    #[error("{0} is not a seat, or is named twice; name each leaving seat once")]
    NotASeat(Account),
    #[error("the charter would not be valid: {0}")]
    InvalidCharter(#[from] CharterFlaw),
    #[error("the next protocol version is {0}; an upgrade names exactly that")]
    WrongVersion(u64),
    #[error(
        "{0} is not stopped, so there is nothing to resume; a resume names the stop's exact target"
    )]
    NotStopped(Target),

    #[error("{0} was used before, and an id is never used twice; choose a new mandate_id")]
    MandateIdUsed(MandateRef),
    #[error("the expiry, {0}, has passed; choose a later one")]
    ExpiryPassed(Time),
    #[error("prev is not the latest mandate of {agent}, {}", .latest.as_ref().map_or("which never had one; leave prev out".to_owned(), |id| format!("which is {id}; review that one and name it")))]
    #[non_exhaustive]
    StalePrev { agent: AgentId, latest: Option<Name> },
    #[error("a counterparty's mandate names its visit; add a visit id")]
    VisitMissing,
    #[error("only a counterparty's mandate names a visit; leave visit out")]
    VisitNotAllowed,
    #[error("there is no mandate {0}; check its id")]
    UnknownMandate(MandateRef),
    #[error("mandate {mandate} is already over ({standing}), so there is nothing to revoke")]
    #[non_exhaustive]
    MandateOver { mandate: MandateRef, standing: &'static str },

    #[error("there is no rule {0}; the council adds one with a rule proposal")]
    UnknownRule(Name),
    #[error("{value} does not fit the rule {rule}; use {domain}")]
    #[non_exhaustive]
    ValueDoesNotFit { rule: Name, value: RuleValue, domain: Domain },
    #[error("{0} has no live mandate, so it cannot hand in a patch")]
    NoLiveMandate(AgentId),
    #[error("16 unfinished patches already name the host {0}; wait until one ends")]
    TooManyPatches(Account),
    #[error("the enclave {enclave} does not vouch for this: {cause}")]
    #[non_exhaustive]
    NotVouched { enclave: Name, cause: &'static str },

    #[error("no open review has the id {0}; check the id, and that no finding has closed it")]
    NoOpenReview(EntryId),
    #[error("a seat that this change did not bring in must sign its finding")]
    NoIncumbentSigned,
    #[error("no open dispute has the id {0}; raise a dispute first")]
    NoOpenDispute(EntryId),
    #[error("{by} already has an open dispute on {log}; wait for its finding")]
    #[non_exhaustive]
    AlreadyDisputed { by: Account, log: LogId },
    #[error("a dispute on {0} is open; commit the erasure once the auditor has closed it")]
    LogDisputed(LogId),

    #[error("the log {0} has never been anchored; check its name")]
    UnknownLog(LogId),
    #[error("the log {0} is erased, and takes no more anchors or erasures")]
    LogErased(LogId),
    #[error("the log is anchored at {0} records; an anchor must cover more")]
    LogDidNotGrow(u64),
    #[error(
        "the proof does not lead from the last anchor, at {0} records, to this root; the log was rewritten or the proof is for other sizes"
    )]
    BadProof(u64),
    #[error(
        "the signature is not by the key that the council registered for this host; check the host's key"
    )]
    BadAnchorSignature,
    #[error(
        "this log has already reported {reported} spent under {mandate}, and a total never falls"
    )]
    #[non_exhaustive]
    SpendingFell { mandate: MandateRef, reported: u64 },
    #[error("mandate {0} does not list this host, which can report no spending under it")]
    HostNotListed(MandateRef),
    #[error(
        "proposal {0:.8} is not an erase or unseal that took effect and still awaits its receipt"
    )]
    NoReceiptDue(EntryId),
}

impl Rejection {
    /// A short, stable name for the rule, such as `timelocked`.
    pub fn code(&self) -> &'static str {
        self.into()
    }
}
