//! The escalations that a host remembers, each in a file of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;

use qkernel_charter::{Hash, LogId, Mandate};
use serde::{Deserialize, Serialize};

use super::{Detail, Escalation, Standing};
use crate::decision::{Asked, Cause};
use crate::{Error, folder};

pub(crate) struct Desk {
    dir: PathBuf,
    cases: BTreeMap<Hash, Case>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Case {
    pub(super) escalation: Escalation,
    /// The index of the record of its answer.
    pub(super) answer: Option<u64>,
    /// How many of its approvers have been told.
    pub(super) told: usize,
    /// How many this run has set out to tell.
    #[serde(skip)]
    pub(super) telling: usize,
}

impl Desk {
    pub(crate) fn load(dir: PathBuf) -> Result<Self, Error> {
        let mut desk = Self { dir: folder::create(&dir)?, cases: BTreeMap::new() };
        for name in folder::list(&dir)? {
            let path = dir.join(&name);
            if !name.ends_with(".json") {
                // A draft that a crash left, which holds a call's private text.
                folder::remove(&path)?;
            } else if let Some(case) = folder::load::<Case>(&path)? {
                desk.cases.insert(case.escalation.id, case);
            }
        }
        Ok(desk)
    }

    /// Oldest first.
    pub(crate) fn list(&self) -> Vec<Escalation> {
        let mut all: Vec<_> = self.cases.values().map(|case| case.escalation.clone()).collect();
        all.sort_by_key(|escalation| escalation.call.time_micros);
        all
    }

    pub(crate) fn is_pending(&self, id: Hash) -> bool {
        self.get(id).is_some_and(|case| case.escalation.standing == Standing::Pending)
    }

    pub(crate) fn is_approved(&self, mandate: &Mandate, asked: Asked<'_>) -> bool {
        self.find(mandate, asked).is_some_and(|case| case.escalation.standing == Standing::Approved)
    }

    pub(super) fn get(&self, id: Hash) -> Option<&Case> {
        self.cases.get(&id)
    }

    pub(super) fn cases(&mut self) -> impl Iterator<Item = &mut Case> {
        self.cases.values_mut()
    }

    /// The case of this very call. Its trace is left out, since a second try has a new one.
    pub(super) fn find(&self, mandate: &Mandate, asked: Asked<'_>) -> Option<&Case> {
        self.cases.values().find(|case| {
            let held = &case.escalation.call;
            (&held.mandate, &*held.request, held.cost, held.run.as_deref())
                == (&mandate.reference, &*asked.call.request, asked.call.cost, asked.run())
                && held.detail.as_ref().map(Detail::as_bytes) == asked.call.detail.as_deref()
        })
    }

    /// Agents must not be able to fill the disk, or bury their approvers.
    pub(super) fn check_room(&self, asked: Asked<'_>) -> Result<(), Cause<'static>> {
        let calls = || self.cases.values().map(|case| &case.escalation.call);
        let bytes: usize = calls().flat_map(|it| &it.detail).map(|it| it.as_bytes().len()).sum();
        let is_full = calls().filter(|call| call.agent == asked.agent).count() >= MAX_FOR_AN_AGENT
            || self.cases.len() >= MAX_CASES
            || bytes + asked.call.detail.as_deref().map_or(0, <[u8]>::len) > MAX_BYTES;
        if is_full { Err(Cause::TooManyEscalations) } else { Ok(()) }
    }

    /// Adds or replaces a case, once it is on disk.
    pub(super) fn put(&mut self, case: Case) -> Result<(), Error> {
        folder::save(&self.path(case.escalation.id), &case)?;
        self.cases.insert(case.escalation.id, case);
        Ok(())
    }

    pub(super) fn remove(&mut self, id: Hash) -> Result<(), Error> {
        folder::remove(&self.path(id))?;
        self.cases.remove(&id);
        Ok(())
    }

    pub(crate) fn remove_all_of(&mut self, log: &LogId) -> Result<(), Error> {
        let of_log = self.cases.iter().filter(|(_, it)| it.escalation.call.record.log == *log);
        of_log.map(|(id, _)| *id).collect::<Vec<_>>().into_iter().try_for_each(|id| self.remove(id))
    }

    fn path(&self, id: Hash) -> PathBuf {
        self.dir.join(format!("{id}.json"))
    }
}

const MAX_FOR_AN_AGENT: usize = 32;
const MAX_CASES: usize = 1024;
const MAX_BYTES: usize = 64 << 20;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Call;
    use crate::folder::golden;

    fn golden_cases() -> Vec<Case> {
        let names = folder::list(&golden::path("escalations")).unwrap();
        let open = |name: &String| golden::open::<Case>(&format!("escalations/{name}"));
        let mut cases: Vec<_> = names.iter().map(open).collect();
        cases.sort_by_key(|case| case.escalation.call.time_micros);
        cases
    }

    #[test]
    fn the_golden_escalations_open_whole_and_keep_their_ids() {
        let cases = golden_cases();
        assert!(cases.iter().all(|case| case.escalation.call.id() == case.escalation.id));
        let found: Vec<_> = cases.iter().map(|it| (it.escalation.standing, it.answer)).collect();
        assert_eq!(found, [(Standing::Approved, Some(2)), (Standing::Pending, None)]);
    }

    #[test]
    fn a_desk_is_full_at_1024_escalations_or_64_mib_of_arguments() {
        let has_room = |count: usize, bytes_each: usize, bytes: usize| {
            let mut case = golden_cases().remove(0);
            case.escalation.call.detail = Some(Detail::Hex(vec![0; bytes_each]));
            let cases = (0..count).map(|place| (Hash::of(&place.to_le_bytes()), case.clone()));
            let desk = Desk { dir: PathBuf::new(), cases: cases.collect() };
            let call = Call::new("pay.send").with_detail(vec![0_u8; bytes]);
            desk.check_room(Asked { agent: "tenant-a/other", fence: None, call: &call }).is_ok()
        };
        assert_eq!([1023, 1024].map(|count| has_room(count, 0, 0)), [true, false]);
        assert_eq!([0, 1].map(|bytes| has_room(16, 4 << 20, bytes)), [true, false]);
    }
}
