//! What an entry says.

use smol_str::SmolStr;

use super::fields::{Fields, FromJson, Malformed, missing};
use super::json::Json;
use super::{
    Act, Anchor, Attestation, Dispute, Finding, MAX_ENTRY_BYTES, PatchVerdict, Revoke, Terms,
};
use crate::council::Charter;
use crate::rejection::Rejection;
use crate::value::{Account, EntryId, Name, Text};

/// An entry's `json`, parsed. Whether the realm accepts it is for [`Realm::apply`](crate::Realm::apply) to say.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The realm that it is for.
    pub realm: Account,
    /// What it asks.
    pub body: Body,
}

/// The types of entry.
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Body {
    /// Founds the realm.
    Genesis {
        /// The first charter.
        charter: Charter,
        /// What holds from the start, with no timelock.
        acts: Vec<Act>,
    },
    /// Asks the council for an act.
    Proposal {
        /// What would be done.
        act: Act,
        /// Why.
        reason: Text,
    },
    /// Adds the signers' approvals to a proposal.
    Approve(EntryId),
    /// Takes the signers' approvals back.
    Retract(EntryId),
    /// Ends a timelocked proposal.
    Veto {
        /// The proposal.
        proposal: EntryId,
        /// Why.
        reason: Text,
    },
    /// Carries out a proposal whose timelock is over.
    Commit(EntryId),
    /// A principal's mandate for one of its agents.
    Mandate(Box<Terms>),
    /// A principal ends one of its mandates.
    Revoke(Revoke),
    /// An enclave's judgement of a staged patch.
    PatchVerdict(PatchVerdict),
    /// Shows what an enclave runs.
    Attestation(Attestation),
    /// Closes a review.
    Finding(Finding),
    /// Opens a review of a log.
    Dispute(Dispute),
    /// Pins the root of a host's log.
    Anchor(Anchor),
    /// A host says that it carried out an erasure or an unsealing.
    Receipt(EntryId),
}

impl Message {
    /// Checks `json` against the grammar.
    pub fn parse(json: &str) -> Result<Self, Rejection> {
        if json.len() > MAX_ENTRY_BYTES {
            return Err(Rejection::TooLarge(json.len()));
        }
        let json = Json::parse(json).map_err(|error| Rejection::BadJson(error.to_string()))?;
        Ok(Self::from_json(json)?)
    }
}

impl FromJson for Message {
    fn from_json(json: Json<'_>) -> Result<Self, Malformed> {
        Fields::read(json, |fields| {
            let realm = fields.required("realm")?;
            fields.optional::<Name>("nonce")?;
            let body = Body::read(&realm, fields)?;
            Ok(Self { realm, body })
        })
    }
}

impl Body {
    /// The entry's `type`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Proposal { act, .. } => act.kind(),
            other => other.into(),
        }
    }

    fn read(realm: &Account, fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        let kind: SmolStr = fields.required("type")?;
        let proposal = |act, reason: Option<Text>| {
            Ok(Self::Proposal { act, reason: reason.ok_or_else(|| missing("reason"))? })
        };
        match kind.as_str() {
            "genesis" => {
                let charter = fields.required("charter")?;
                let acts: Vec<FoundingAct> = fields.or_empty("acts")?;
                Ok(Self::Genesis { charter, acts: acts.into_iter().map(|act| act.0).collect() })
            }
            "approve" => fields.required("proposal").map(Self::Approve),
            "retract" => fields.required("proposal").map(Self::Retract),
            "veto" => Ok(Self::Veto {
                proposal: fields.required("proposal")?,
                reason: fields.required("reason")?,
            }),
            "commit" => fields.required("proposal").map(Self::Commit),
            "receipt" => fields.required("proposal").map(Self::Receipt),
            "patch_verdict" => PatchVerdict::read(fields).map(Self::PatchVerdict),
            "attestation" => Attestation::read(fields).map(Self::Attestation),
            "finding" => Finding::read(fields).map(Self::Finding),
            "dispute" => Dispute::read(fields).map(Self::Dispute),
            "anchor" => Anchor::read(fields).map(Self::Anchor),
            "mandate" => match Box::new(Terms::read(fields)?) {
                terms if terms.principal != *realm => Ok(Self::Mandate(terms)),
                terms => proposal(Act::Mandate(terms.clone()), terms.reason),
            },
            "revoke" => match Revoke::read(fields)? {
                revoke if revoke.mandate.principal() != realm.as_str() => Ok(Self::Revoke(revoke)),
                revoke => proposal(Act::Revoke(revoke.clone()), revoke.reason),
            },
            other => proposal(Act::read(other, fields)?, fields.optional("reason")?),
        }
    }
}

struct FoundingAct(Act);

impl FromJson for FoundingAct {
    fn from_json(json: Json<'_>) -> Result<Self, Malformed> {
        Fields::read(json, |fields| match fields.required::<String>("type")?.as_str() {
            kind @ ("platform_grant" | "principal" | "host" | "enclave" | "rule") => {
                Act::read(kind, fields).map(Self)
            }
            _ => Err(Malformed::new(
                "a genesis holds only platform_grant, principal, host, enclave and rule acts",
            )),
        })
    }
}
