//! An agent's calls, read back from a host's record.

use std::collections::HashMap;
use std::path::Path;

use qkernel_charter::Time;
use qkernel_record::{Event, LogKey, Part, Reader};

use crate::{CallSeen, Error};

/// One request, with what became of it.
pub(crate) struct RecordedCall {
    pub(crate) seen: CallSeen,
    /// Whether it got a permit.
    pub(crate) went_ahead: bool,
    /// The mandate that it was charged to.
    pub(crate) mandate: Option<String>,
    pub(crate) time_micros: i64,
}

/// Verifies a log and shows each of the agent's calls, once its end is known or the log ends.
pub(crate) fn visit(
    dir: &Path,
    agent: &str,
    mut see: impl FnMut(RecordedCall),
) -> Result<(), Error> {
    let reader = Reader::open(dir)?;
    // An erased log has no key, and its calls no resources.
    let keys = LogKey::load(dir).ok().map(|key| reader.keyring(&key)).transpose()?;
    let (mut records, mut open) = (reader.records(&[])?, HashMap::<u64, RecordedCall>::new());
    while let Some(stored) = records.next_record()? {
        let (state, call) = match stored.record.event {
            Event::Intent(call) if call.agent == agent => ("running", call),
            Event::Refusal(call) if call.agent == agent => ("refused", call),
            Event::Escalation(call) if call.agent == agent => ("held", call),
            Event::Outcome { intent, result, cost } => {
                if let Some(mut call) = open.remove(&intent) {
                    (call.seen.state, call.seen.cost) = (result.name().into(), cost);
                    see(call);
                }
                continue;
            }
            _ => continue,
        };
        let resource = match keys.as_ref().filter(|_| !stored.is_erased()) {
            Some(keys) => stored.open(Part::Resource, keys)?,
            None if stored.has(Part::Resource) => Some(SEALED.into()),
            None => None,
        };
        let request = match resource.as_deref().map(String::from_utf8_lossy) {
            Some(whole) if call.action.is_empty() => whole.into_owned(),
            Some(resource) => format!("{}:{resource}", call.action),
            None => call.action.to_owned(),
        };
        let time_micros = stored.record.time_micros;
        let seen = CallSeen {
            time: Time::from_unix(time_micros / 1_000_000).to_string(),
            request,
            state: state.into(),
            reason: call.cause.map(str::to_owned),
            cost: call.cost,
            run: call.run.map(str::to_owned),
        };
        let went_ahead = matches!(stored.record.event, Event::Intent(_));
        let mandate = call.mandate.filter(|_| went_ahead).map(str::to_owned);
        let call = RecordedCall { seen, went_ahead, mandate, time_micros };
        if went_ahead {
            open.insert(stored.index, call);
        } else {
            see(call);
        }
    }
    open.into_values().for_each(see);
    Ok(())
}

/// Stands for a resource whose key is not at hand.
pub(crate) const SEALED: &str = "(sealed)";
