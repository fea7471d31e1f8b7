//! A call that waits for a person, and the signed answer to it.

use qkernel_charter::{Account, EntryId, Hash, MandateRef, Name, Time};
use qkernel_hive::{Digest, PrivateKey, Signature};
use serde::{Deserialize, Serialize};

use crate::RecordRef;

/// A call that is held for approval, and how far its approval has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Escalation {
    /// Its pending id, which is [`HeldCall::id`].
    pub id: Hash,
    /// What an answer covers.
    pub call: HeldCall,
    /// Why it needs approval, in words that are safe to print.
    pub explanation: String,
    /// Who may answer, in the order in which they are told.
    pub approvers: Vec<Account>,
    /// The place in `approvers` of the one whose turn it is.
    pub turn: usize,
    /// Where it stands.
    pub standing: Standing,
    /// When that turn ends or, once it is answered, when the host forgets it.
    pub until: Time,
}

/// Where an escalation stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// It waits for an answer.
    Pending,
    /// The same call gets one permit.
    Approved,
    /// An approver refused it.
    Rejected,
    /// Nobody answered in time, or its mandate ended.
    Expired,
}

/// One call's exact bytes, and its place in the record. The texts are the agent's, so show them
/// through [`Visible`](qkernel_charter::Visible).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldCall {
    /// The realm's genesis.
    pub genesis: EntryId,
    /// Its escalation record.
    pub record: RecordRef,
    /// That record's time, in microseconds since the Unix epoch.
    pub time_micros: i64,
    /// Who asks.
    pub agent: String,
    /// Under which mandate.
    pub mandate: MandateRef,
    /// For what.
    pub request: String,
    /// The most that it can cost.
    pub cost: u64,
    /// The unit of the mandate's budget.
    pub unit: Name,
    /// Its run.
    pub run: Option<String>,
    /// Its arguments.
    pub detail: Option<Detail>,
}

/// A call's arguments, which JSON carries as text where they are UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Detail {
    /// They are UTF-8.
    Text(String),
    /// They are not.
    Hex(#[serde(with = "hex")] Vec<u8>),
}

/// An approver's yes or no. The host seals it, as JSON, in the record of the approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Answer {
    /// The escalation's id.
    pub escalation: Hash,
    /// Who answers.
    pub approver: Account,
    /// Whether the call may go ahead.
    pub approve: bool,
    /// Signatures of [`Answer::digest`] that meet the approver's active authority.
    pub signatures: Vec<Signature>,
}

impl HeldCall {
    /// The hash of all its fields. Answer this rather than an id that came beside them, and what
    /// is signed is what was shown.
    pub fn id(&self) -> Hash {
        let Self { genesis, record, time_micros, agent, mandate, request, cost, unit, .. } = self;
        let run = self.run.as_deref().unwrap_or_default();
        let detail = self.detail.as_ref().map(|detail| Hash::of(detail.as_bytes()).to_string());
        let (RecordRef { log, index }, detail) = (record, detail.unwrap_or_default());
        // A file can put line feeds in a request, and an agent's name is no safer.
        let [agent, request, run] =
            [agent.as_str(), request, run].map(|it| Hash::of(it.as_bytes()));
        let text = format!(
            "qkernel/1 escalation\n{genesis}\n{log}\n{index}\n{time_micros}\n{agent}\n{mandate}\n\
             {request}\n{cost}\n{unit}\n{run}\n{detail}"
        );
        Hash::of(text.as_bytes())
    }
}

impl Detail {
    /// The bytes that the call carries.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Hex(bytes) => bytes,
        }
    }

    pub(super) fn of(bytes: &[u8]) -> Self {
        String::from_utf8(bytes.to_vec()).map_or_else(|it| Self::Hex(it.into_bytes()), Self::Text)
    }
}

impl Answer {
    /// An answer to `call`, with no signature yet.
    pub fn new(call: &HeldCall, approver: Account, approve: bool) -> Self {
        Self { escalation: call.id(), approver, approve, signatures: Vec::new() }
    }

    /// What a key signs. No Hive transaction has this digest, since theirs start with a chain id.
    pub fn digest(&self) -> Digest {
        let word = if self.approve { "approve" } else { "reject" };
        let text = format!("qkernel/1 answer\n{}\n{}\n{word}", self.escalation, self.approver);
        Digest::of(&[text.as_bytes()])
    }

    /// The same, with one more signature.
    #[must_use]
    pub fn signed_by(mut self, key: &PrivateKey) -> Self {
        self.signatures.push(key.sign(&self.digest()));
        self
    }
}
