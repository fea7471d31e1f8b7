//! Mandates by a name that each one holds.
//!
//! A decision's time goes on cache misses. A general persistent map takes five more of them than this trie, whose slots
//! point straight at mandates, and which never shrinks since a realm never forgets one.

use std::fmt;
use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::Mandate;
use crate::value::MandateRef;

/// A persistent hash trie: a clone shares every node, and a change copies one path.
#[derive(Clone)]
pub(super) struct MandateIndex {
    root: Slot,
    key: Key,
    seed: RandomState,
}

/// A look-up half done: the only mandate that can have this name is found, but not yet read.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'r, 'n> {
    pub(crate) name: &'n str,
    key: Key,
    pub(super) candidate: Option<&'r Mandate>,
}

/// Which name a mandate is filed under.
#[derive(Clone, Copy)]
pub(super) enum Key {
    Agent,
    Reference,
}

#[derive(Clone, Default)]
enum Slot {
    #[default]
    Empty,
    One(Arc<Mandate>),
    Many(Arc<[Slot; WIDTH]>),
}

impl MandateIndex {
    pub(super) fn by(key: Key) -> Self {
        Self { root: Slot::Empty, key, seed: RandomState::default() }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Mandate> {
        self.seek(name).finish()
    }

    pub(super) fn seek<'n>(&self, name: &'n str) -> Lookup<'_, 'n> {
        let (mut slot, mut route) = (Some(&self.root), Route::to(name, &self.seed));
        let candidate = loop {
            match slot {
                Some(Slot::Many(slots)) => slot = slots.get(route.turn()),
                Some(Slot::One(mandate)) => break Some(&**mandate),
                Some(Slot::Empty) | None => break None,
            }
        };
        Lookup { name, key: self.key, candidate }
    }

    /// Takes out the mandate with this `reference`, if that is the one filed under `name`.
    pub(super) fn take(&mut self, name: &str, reference: &MandateRef) -> Option<Arc<Mandate>> {
        let (mut slot, mut route) = (&mut self.root, Route::to(name, &self.seed));
        while let Slot::Many(slots) = slot {
            slot = Arc::make_mut(slots).get_mut(route.turn())?;
        }
        match std::mem::take(slot) {
            Slot::One(mandate) if mandate.reference == *reference => Some(mandate),
            other => {
                *slot = other;
                None
            }
        }
    }

    /// Files a mandate, in place of any with the same name.
    pub(super) fn put(&mut self, mandate: &Arc<Mandate>) {
        let name = self.key.of(mandate);
        let (mut place, mut route) = (Some(&mut self.root), Route::to(name, &self.seed));
        while let Some(slot) = place {
            if let Slot::One(other) = slot
                && self.key.of(other) != name
            {
                let turn =
                    Route { depth: route.depth, ..Route::to(self.key.of(other), &self.seed) }
                        .turn();
                let moved = |at| if at == turn { std::mem::take(slot) } else { Slot::Empty };
                *slot = Slot::Many(Arc::new(std::array::from_fn(moved)));
            }
            match slot {
                Slot::Many(slots) => place = Arc::make_mut(slots).get_mut(route.turn()),
                Slot::One(_) | Slot::Empty => return *slot = Slot::One(Arc::clone(mandate)),
            }
        }
    }

    /// Every mandate, in no order.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Mandate> {
        let mut waiting = vec![&self.root];
        std::iter::from_fn(move || {
            loop {
                match waiting.pop()? {
                    Slot::Many(slots) => waiting.extend(&**slots),
                    Slot::One(mandate) => return Some(&**mandate),
                    Slot::Empty => {}
                }
            }
        })
    }
}

impl fmt::Debug for MandateIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl<'r> Lookup<'r, '_> {
    pub(crate) fn finish(self) -> Option<&'r Mandate> {
        self.candidate.filter(|mandate| self.key.of(mandate) == self.name)
    }
}

impl Key {
    fn of(self, mandate: &Mandate) -> &str {
        match self {
            Self::Agent => mandate.terms.agent.as_str(),
            Self::Reference => mandate.reference.as_str(),
        }
    }
}

/// The way to a name, four bits at a time: first its hash, then its own bytes, so that two names always part.
struct Route<'a> {
    hash: u64,
    name: &'a str,
    depth: usize,
}

impl<'a> Route<'a> {
    fn to(name: &'a str, seed: &RandomState) -> Self {
        let mut hasher = seed.build_hasher();
        hasher.write(name.as_bytes());
        Self { hash: hasher.finish(), name, depth: 0 }
    }

    fn turn(&mut self) -> usize {
        let bits = match self.depth.checked_sub(HASH_TURNS) {
            None => self.hash >> (4 * self.depth),
            // No name holds a zero byte.
            Some(past) => {
                u64::from(*self.name.as_bytes().get(past / 2).unwrap_or(&0)) >> (4 * (past % 2))
            }
        };
        self.depth += 1;
        bits as usize % WIDTH
    }
}

const WIDTH: usize = 16;
const HASH_TURNS: usize = 16;

#[cfg(test)]
mod tests {
    use super::Route;

    #[test]
    fn a_route_spells_out_the_whole_hash_and_then_the_name() {
        let mut route = Route { hash: 0xfedc_ba98_7654_3210, name: "\x61\x7a\x39", depth: 0 };
        let turns: String = (0..24).map(|_| format!("{:x}", route.turn())).collect();
        assert_eq!(turns, "0123456789abcdef16a79300");
    }

    #[test]
    fn two_names_with_one_hash_still_part() {
        let turns = |name| {
            let mut route = Route { hash: 7, name, depth: 0 };
            (0..200).map(|_| route.turn()).collect::<Vec<_>>()
        };
        for other in ["tenant-a/b", "tenant-a/q", "tenant-a/a0", "tenant-a/"] {
            assert_ne!(turns("tenant-a/a"), turns(other));
        }
    }
}
