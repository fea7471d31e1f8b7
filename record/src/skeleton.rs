//! The bytes of a skeleton, which is the Merkle leaf: a version, the hashes of the sealed parts,
//! the fields that all kinds share, and the event, each in postcard's encoding.

use crate::decode::Fields;
use crate::error::within;
use crate::{Damage, Error, Event, Hash, MAX_ACTION_BYTES, MAX_NAME_BYTES, Record};

/// Encodes all that follows the hashes, which are known only once the record has its index.
pub(crate) fn encode_body(record: &Record) -> Result<Vec<u8>, Error> {
    check_limits(&record.event)?;
    let shared = (record.time_micros, record.state, record.observe);
    postcard::to_extend(&(shared, record.event), Vec::with_capacity(256))
        .map_err(|_| Error::Unwritable("its kind is unknown to this release"))
}

/// Joins the version, the hashes of the resource and the detail, and a body from [`encode_body`].
pub(crate) fn assemble(hashes: &[Option<Hash>; 2], body: &[u8]) -> Vec<u8> {
    let mut leaf = Vec::with_capacity(length(2, body));
    leaf.push(VERSION);
    for hash in hashes {
        leaf.push(u8::from(hash.is_some()));
        leaf.extend_from_slice(hash.as_ref().map_or(&[], |hash| hash));
    }
    leaf.extend_from_slice(body);
    leaf
}

/// The length of a skeleton with this many sealed parts and this body.
pub(crate) fn length(parts: usize, body: &[u8]) -> usize {
    3 + parts * size_of::<Hash>() + body.len()
}

/// Undoes [`assemble`].
#[inline]
pub(crate) fn split(leaf: &[u8]) -> Result<([Option<&Hash>; 2], &[u8]), Damage> {
    let mut fields = Fields(leaf);
    let version = fields.byte().ok_or(Damage::Malformed)?;
    if version != VERSION {
        return Err(Damage::Version(version));
    }
    let resource = fields.optional(Fields::bytes).ok_or(Damage::Malformed)?;
    let detail = fields.optional(Fields::bytes).ok_or(Damage::Malformed)?;
    Ok(([resource, detail], fields.0))
}

fn check_limits(event: &Event) -> Result<(), Error> {
    let name = |what, text: &str| within(what, text.len(), MAX_NAME_BYTES);
    let caller = |agent, mandate: Option<&str>, run: Option<&str>| {
        name("agent", agent)?;
        name("mandate", mandate.unwrap_or_default())?;
        name("run", run.unwrap_or_default())
    };
    match *event {
        Event::Intent(call) | Event::Refusal(call) | Event::Escalation(call) => {
            caller(call.agent, call.mandate, call.run)?;
            name("cause", call.cause.unwrap_or_default())?;
            within("action", call.action.len(), MAX_ACTION_BYTES)
        }
        Event::Exchange { agent, mandate, run, model, .. } => {
            caller(agent, mandate, run)?;
            name("model", model)
        }
        Event::Approval { approver, .. } => name("approver", approver.unwrap_or_default()),
        Event::HostStart { software } => name("software", software),
        Event::StopStart { target, .. } | Event::StopEnd { target, .. } => name("target", target),
        Event::Marker { label } => name("label", label),
        Event::Outcome { .. } | Event::HostStop | Event::ModeChange | Event::Unknown { .. } => {
            Ok(())
        }
    }
}

const VERSION: u8 = 1;
