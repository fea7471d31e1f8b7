//! What the council registers: parts of the platform grant, principals, hosts and enclaves.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

use super::fields::{Fields, Malformed};
use crate::capability::{Capabilities, Filters};
use crate::value::{Account, Ed25519Key, EnclaveKey, Hash, InvalidValue, Name};

/// A part of the platform grant. Parts add up, and each can be replaced or stopped alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Part {
    /// Its name.
    #[serde(rename = "part")]
    pub name: Name,
    /// What mandates may use.
    pub allow: Capabilities,
    /// What no agent may do, whatever any part allows.
    pub deny: Filters,
    /// What needs a person's approval.
    pub escalate: Filters,
}

/// An account that may give mandates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Principal {
    /// Its account.
    pub account: Account,
    /// Whose side it is on.
    pub kind: PrincipalKind,
    /// The most that its agents may do. An empty ceiling allows nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ceiling: Option<Capabilities>,
}

/// Whose side a principal is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", parse_err_ty = InvalidValue, parse_err_fn = Self::unknown)]
#[non_exhaustive]
pub enum PrincipalKind {
    /// Its agents live here.
    Tenant,
    /// Its agents visit.
    Counterparty,
}

impl PrincipalKind {
    fn unknown(text: &str) -> InvalidValue {
        InvalidValue::new(text, "a kind of principal", "use tenant or counterparty")
    }
}

/// An account that runs agents and anchors their records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Host {
    /// Its account.
    pub account: Account,
    /// The key that signs its anchors.
    pub key: Ed25519Key,
}

/// A runtime whose signature vouches for patches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Enclave {
    /// Its name.
    pub name: Name,
    /// The key that signs its verdicts or quotes.
    pub key: EnclaveKey,
    /// The hash of the PCR selection and digest that its quotes must show. Without one it is unattested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measurement: Option<Hash>,
}

/// What a `remove` takes off its register.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Removal {
    /// A principal, whose mandates all end.
    Principal(Account),
    /// A host.
    Host {
        /// Its account.
        account: Account,
        /// Whether the spending that it reported is forgotten.
        disown: bool,
    },
    /// An enclave.
    Enclave(Name),
}

impl Part {
    /// Whether it has nothing in any list, so that setting it deletes it.
    pub fn is_empty(&self) -> bool {
        self.allow.is_empty() && self.deny.is_empty() && self.escalate.is_empty()
    }

    pub(super) fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            name: fields.required("part")?,
            allow: fields.required("allow")?,
            deny: fields.or_empty("deny")?,
            escalate: fields.or_empty("escalate")?,
        })
    }
}

impl Principal {
    pub(super) fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            account: fields.required("account")?,
            kind: fields.word("kind", "tenant and counterparty")?,
            ceiling: fields.optional("ceiling")?,
        })
    }
}

impl Host {
    pub(super) fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        Ok(Self { account: fields.required("account")?, key: fields.required("key")? })
    }
}

impl Enclave {
    pub(super) fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        let key: EnclaveKey = fields.required("key")?;
        if key.verifier().is_none() {
            return Err(Malformed::new("this is not a compressed point on P-256").under("key"));
        }
        Ok(Self {
            name: fields.required("name")?,
            key,
            measurement: fields.optional("measurement")?,
        })
    }
}

impl Removal {
    pub(super) fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        match (fields.optional("principal")?, fields.optional("host")?, fields.optional("enclave")?)
        {
            (Some(account), None, None) => Ok(Self::Principal(account)),
            (None, Some(account), None) => {
                Ok(Self::Host { account, disown: fields.flag("disown")? })
            }
            (None, None, Some(name)) => Ok(Self::Enclave(name)),
            _ => Err(Malformed::new("name exactly one of principal, host and enclave")),
        }
    }
}
