//! A list of capabilities, indexed so that a look-up costs the same for ten as for a thousand.

use std::fmt;
use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;
use prefetch_index::prefetch_index;
use serde::{Serialize, Serializer};
use smallvec::{SmallVec, smallvec};

use super::request::INDEXED_DEPTH;
use super::{Capability, Request, Scope, canonical};
use crate::value::InvalidValue;

/// The capabilities of one mandate, ceiling or part of the platform grant, in the order given.
///
/// Each is filed under its action and the segments that it has before any `*`. A request is looked up once for
/// each depth in use, and whatever is found is then checked in full.
#[derive(Clone, Default)]
pub struct Capabilities {
    /// Every capability, each followed by a newline.
    text: Box<str>,
    /// An open-addressed table, never full. That of a short list lies in its mandate, which saves a cache miss.
    index: SmallVec<[Slot; 16]>,
    /// The depths in use under whole actions, one bit each.
    depths: u16,
    /// The same under actions that end in `*`, for each length of stem.
    stems: Vec<(usize, u16)>,
}

/// Where a capability starts in the text, below the top byte of its key. Zero is an empty slot.
#[derive(Clone, Copy, PartialEq)]
struct Slot(u32);

impl Capabilities {
    pub(crate) fn parse<'a>(
        items: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<Self, InvalidValue> {
        let mut text = String::with_capacity(items.clone().map(|item| item.len() + 1).sum());
        let mut count = 0;
        for item in items {
            text.push_str(canonical(item)?);
            text.push('\n');
            count += 1;
        }
        Ok(Self::indexed(text, count))
    }

    /// A capability that covers `request`, if there is one.
    pub fn covering(&self, request: &Request<'_>) -> Option<&str> {
        self.find(request, |_| true)
    }

    /// The capabilities, in the order given.
    pub fn iter(&self) -> impl Iterator<Item = Capability> + Clone {
        self.lines().map(|line| Capability(line.into()))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn strictly_includes(&self, capability: &Capability) -> bool {
        let is_another = |line: &str| line != capability.as_str();
        Request::survey(capability.as_str(), capability.scope())
            .is_ok_and(|request| self.find(&request, is_another).is_some())
    }

    /// Asks the processor for the index and the text of a short list.
    pub(crate) fn prefetch(&self) {
        prefetch_index(&self.index, 15);
        for byte in (0..5).map(|line| 64 * line) {
            prefetch_index(self.text.as_bytes(), byte);
        }
    }

    fn find(&self, request: &Request<'_>, wanted: impl Fn(&str) -> bool) -> Option<&str> {
        let action = request.scope.action.as_bytes();
        let probe = |action: &[u8], mut depths: u16| {
            while depths != 0 {
                let prefix = request.prefix(depths.trailing_zeros() as usize)?;
                let key = key(action, prefix);
                for slot in self.run_from(key).filter(|slot| slot.may_have(key)) {
                    let line = self.covering_at(slot.start(), request, prefix);
                    if let Some(line) = line.filter(|line| wanted(line)) {
                        return Some(line);
                    }
                }
                depths &= depths - 1;
            }
            None
        };
        probe(action, self.depths).or_else(|| {
            self.stems.iter().find_map(|&(length, depths)| probe(action.get(..length)?, depths))
        })
    }

    /// The slots from a key's own up to the next empty one.
    fn run_from(&self, key: u64) -> impl Iterator<Item = Slot> {
        let slots = self.index.as_slice();
        places(key, slots.len()).map_while(|at| slots.get(at).copied().filter(|it| *it != EMPTY))
    }

    /// The capability that starts at `start`, if it covers `request`.
    fn covering_at(&self, start: usize, request: &Request<'_>, prefix: &[u8]) -> Option<&str> {
        let rest = self.text.get(start..)?;
        // Most capabilities are just the request's own first bytes, and need no parsing.
        let lead = request.text_through(prefix);
        if rest.as_bytes().strip_prefix(lead).is_some_and(|after| after.starts_with(b"\n")) {
            return rest.get(..lead.len());
        }
        let (line, _) = rest.split_once('\n')?;
        Scope::split(line).covers(request.scope).then_some(line)
    }

    fn indexed(text: String, count: usize) -> Self {
        let size = (count + count / 2 + 1).next_power_of_two().max(16);
        let mut set = Self { index: smallvec![EMPTY; size], ..Self::default() };
        let mut start = 0;
        for line in text.split_terminator('\n') {
            let scope = Scope::split(line);
            let (key, depth) = filing(scope);
            // An entry holds 8 KiB. Were a list ever to pass 16 MiB, its tail would cover nothing.
            let Some(filed) = Slot::new(key, start) else { break };
            let free = places(key, size).find(|at| set.index.get(*at) == Some(&EMPTY));
            if let Some(slot) = free.and_then(|at| set.index.get_mut(at)) {
                *slot = filed;
            }
            set.note_depth(scope.stem(), depth);
            start += line.len() + 1;
        }
        Self { text: text.into(), ..set }
    }

    fn note_depth(&mut self, stem: Option<&str>, depth: usize) {
        let bit = 1 << depth;
        let Some(length) = stem.map(str::len) else {
            self.depths |= bit;
            return;
        };
        match self.stems.iter_mut().find(|(known, _)| *known == length) {
            Some((_, depths)) => *depths |= bit,
            None => self.stems.push((length, bit)),
        }
    }

    fn lines(&self) -> impl Iterator<Item = &str> + Clone {
        self.text.split_terminator('\n')
    }
}

impl FromIterator<Capability> for Capabilities {
    fn from_iter<I: IntoIterator<Item = Capability>>(capabilities: I) -> Self {
        let mut text = String::new();
        let count = capabilities
            .into_iter()
            .map(|capability| text.extend([capability.as_str(), "\n"]))
            .count();
        Self::indexed(text, count)
    }
}

impl PartialEq for Capabilities {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Capabilities {}

impl fmt::Debug for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.lines()).finish()
    }
}

impl Serialize for Capabilities {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.lines())
    }
}

impl Slot {
    fn new(key: u64, start: usize) -> Option<Self> {
        let start = u32::try_from(start).ok().filter(|start| *start <= START_MASK)?;
        Some(Self(Self::tag(key) | start))
    }

    fn may_have(self, key: u64) -> bool {
        self.0 & !START_MASK == Self::tag(key)
    }

    fn start(self) -> usize {
        (self.0 & START_MASK) as usize
    }

    fn tag(key: u64) -> u32 {
        ((key >> 56) as u32).max(1) << 24
    }
}

/// Every place in a table whose size is a power of two, in the order in which a key tries them.
fn places(key: u64, size: usize) -> impl Iterator<Item = usize> {
    (0..size).map(move |step| (key as usize).wrapping_add(step) & size.wrapping_sub(1))
}

/// The key that a capability is filed under, and how many segments went into it.
fn filing(scope: Scope<'_>) -> (u64, usize) {
    let literal = scope.segments().take_while(|segment| *segment != "*").take(INDEXED_DEPTH);
    let (depth, length) =
        literal.fold((0, 0), |(depth, length), segment| (depth + 1, length + segment.len() + 1));
    let resource = scope.resource.unwrap_or_default().as_bytes();
    let prefix = resource.get(..usize::saturating_sub(length, 1)).unwrap_or_default();
    (key(scope.stem().unwrap_or(scope.action).as_bytes(), prefix), depth)
}

// A fixed seed is safe here: colliding on purpose gains at most a scan of one 8 KiB entry.
fn key(action: &[u8], prefix: &[u8]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(action);
    hasher.write(prefix);
    hasher.finish()
}

const EMPTY: Slot = Slot(0);
const START_MASK: u32 = (1 << 24) - 1;
