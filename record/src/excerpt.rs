//! A run of records with the proof that an anchor covers them: what travels to an archive, and in an unseal.

use std::fs;
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::disk::{Folder, RealDisk, open_regular};
use crate::error::During;
use crate::frame::{Frame, Header};
use crate::segment::{self, SegmentHeader};
use crate::tree::{Frontier, Prover, covers};
use crate::tree_file::{TREE_FILE, TreeFile};
use crate::version::refuse_later;
use crate::{Damage, Error, Hash, Part, ProofError, Reader, Stored, TreeHead};

/// Consecutive records of one log, still sealed. Each is sound in itself, and [`Excerpt::verify`]
/// shows that they are the anchored ones.
pub struct Excerpt {
    header: SegmentHeader,
    end: u64,
    frames: Vec<u8>,
    proof: RangeProof,
}

#[derive(Default, Serialize, Deserialize)]
struct RangeProof {
    /// The size of the tree that it leads to.
    size: u64,
    /// The right edge of the tree before the first record.
    edge: Vec<Hash>,
    /// That the tree after the last record grew into that of `size`.
    growth: Vec<Hash>,
}

impl Reader {
    /// The first of `records` and those that follow, with these sealed parts, as far as `anchor`
    /// covers them and up to about 4 MiB.
    pub fn excerpt(
        &self,
        records: RangeInclusive<u64>,
        parts: &[Part],
        anchor: &TreeHead,
    ) -> Result<Excerpt, Error> {
        let (first, last) = records.into_inner();
        covers(anchor.size, first)?;
        let last = last.clamp(first, anchor.size - 1);
        let (mut scan, mut frames, mut lacks_parts) = (self.scan_from(first)?, Vec::new(), false);
        while scan.index() <= last && frames.len() < FULL {
            let size = scan.index();
            let frame = scan.next()?.ok_or(Error::BehindAnchor { size, anchored: anchor.size })?;
            if frame.index >= first {
                let keep = |it: Part| if parts.contains(&it) { it.pick(frame.sealed) } else { &[] };
                let frame = Frame { place: 0, sealed: Part::BOTH.map(keep), ..frame };
                lacks_parts |= Stored::decode(frame)?.is_erased();
                frame.write(&self.log.id, &mut frames);
            }
        }
        let header = SegmentHeader { log: self.log.clone(), first, erased: lacks_parts };
        let (end, size) = (scan.index(), anchor.size);
        let mut excerpt = Excerpt { header, end, frames, proof: RangeProof::default() };

        let build = |tree: Prover<&dyn Fn(u64) -> Option<Hash>>| {
            Some(RangeProof { size, edge: tree.edge(first)?, growth: tree.consistency(end, size)? })
        };
        // The cached hashes spare a pass over the whole log, if they are there and right.
        let cache = open_regular(&self.dir.join(TREE_FILE))?;
        let cached = |place: u64| {
            let mut hash = Hash::default();
            cache.as_ref()?.read_exact_at(&mut hash, place.checked_mul(32)?).ok().map(|()| hash)
        };
        excerpt.proof = build(Prover(&cached)).unwrap_or_default();
        if excerpt.verify(anchor).is_err() {
            excerpt.proof = self.prove(size, build)?;
            let differs = Error::DiffersFromAnchor { anchored: size, first: 0, last: size - 1 };
            excerpt.verify(anchor).map_err(|_| differs)?;
        }
        Ok(excerpt)
    }
}

impl Excerpt {
    /// Reads what [`Excerpt::to_bytes`] made, and checks each sealed part against its skeleton.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        refuse_later("excerpt", "qkernel-excerpt/", bytes)?;
        let parts = bytes.strip_prefix(PREFIX).and_then(|rest| {
            let (proof, segment) = postcard::take_from_bytes(rest).ok()?;
            let (header, frames) = segment.split_at_checked(segment::HEADER as usize)?;
            let header = SegmentHeader::parse(header)?;
            (!frames.is_empty()).then_some((proof, header, frames))
        });
        let (proof, header, frames) = parts.ok_or(Error::NotAnExcerpt)?;
        let (mut end, mut rest) = (header.first, frames);
        while !rest.is_empty() {
            let frame = Header::parse(rest, &header.log.id).filter(|it| it.index == end);
            let frame = frame.ok_or(Damage::Frame.at(end))?;
            let hash = frame.check(rest, header.erased).map_err(|damage| damage.at(end))?;
            Stored::decode(frame.split(rest, hash).ok_or(Damage::Frame.at(end))?.0)?;
            (end, rest) = (end + 1, rest.get(frame.frame_len()..).unwrap_or_default());
        }
        Ok(Self { header, end, frames: frames.to_vec(), proof })
    }

    /// Its stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        // Numbers and hashes always encode.
        let proof = postcard::to_stdvec(&self.proof).unwrap_or_default();
        [PREFIX, &proof, &self.header.to_bytes(), &self.frames].concat()
    }

    /// The name that its log gives itself.
    pub fn log(&self) -> &str {
        &self.header.log.name
    }

    /// The indexes of its records, of which there is at least one.
    pub fn indexes(&self) -> Range<u64> {
        self.header.first..self.end
    }

    /// The size of the anchor that its proof leads to.
    pub fn anchor_size(&self) -> u64 {
        self.proof.size
    }

    /// Its records.
    pub fn records(&self) -> impl Iterator<Item = Stored<'_>> {
        let mut rest = self.frames.as_slice();
        std::iter::from_fn(move || {
            let header = Header::parse(rest, &self.header.log.id)?;
            let (frame, _) = header.split(rest, Hash::default())?;
            rest = rest.get(header.frame_len()..)?;
            Stored::decode(frame).ok()
        })
    }

    /// Checks that `anchor` covers exactly these records at these indexes.
    pub fn verify(&self, anchor: &TreeHead) -> Result<(), ProofError> {
        anchor.check_consistency(&self.grow(|_| {})?, &self.proof.growth)
    }

    /// Verifies it, and adds it to the copy of its log in `dir`, which must end where it begins.
    /// A crash leaves all of it there, or none.
    #[doc(hidden)]
    pub fn append_to(&self, dir: impl AsRef<Path>, anchor: &TreeHead) -> Result<(), Error> {
        self.verify(anchor)?;
        let (dir, first) = (dir.as_ref(), self.header.first);
        let folder = Folder::create(dir, Arc::new(RealDisk))?;
        let newest = segment::list(dir)?.pop();
        let copy = newest.map(|_| Reader::open(dir)).transpose()?;
        let size = copy.as_ref().map_or(Ok(0), Reader::size)?;
        if size != first || copy.is_some_and(|copy| copy.log != self.header.log) {
            return Err(Error::DoesNotContinue { size, first });
        }
        let mut tree = TreeFile::open(&folder, first)?;
        self.grow(|hash| tree.push(hash))?;
        tree.flush()?;

        let (mut header, mut earlier) = (self.header.clone(), Vec::new());
        if let Some(start) = newest {
            let end = self.end_of_copy(dir, start)?;
            // An excerpt a minute would otherwise make a file a minute.
            if end < SMALL {
                let path = dir.join(segment::file_name(start));
                let bytes = fs::read(&path).during("read", &path)?;
                header.erased |= SegmentHeader::open(dir, start)?.0.erased;
                header.first = start;
                earlier.extend(bytes.get(segment::HEADER as usize..end).unwrap_or_default());
            }
        }
        let bytes = [header.to_bytes().as_slice(), &earlier, &self.frames].concat();
        folder.replace(&segment::file_name(header.first), |file| file.write(0, &bytes))
    }

    /// Where the last frame of a copy's newest segment ends.
    fn end_of_copy(&self, dir: &Path, start: u64) -> Result<usize, Error> {
        let mut scan = crate::scan::Scan::new(dir, &self.header.log, start, start)?;
        while scan.next()?.is_some() {}
        Ok(scan.position().offset as usize)
    }

    /// The head after its last record. `completed` gets each new hash of the tree.
    fn grow(&self, mut completed: impl FnMut(&Hash)) -> Result<TreeHead, ProofError> {
        let tree = Frontier::with_edge(self.header.first, &self.proof.edge);
        let mut tree = tree.ok_or(ProofError::Invalid)?;
        self.records().for_each(|it| tree.push(crate::tree::leaf_hash(it.leaf()), &mut completed));
        Ok(tree.head())
    }
}

impl std::fmt::Debug for Excerpt {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Excerpt of {}, records {:?}", self.log(), self.indexes())
    }
}

const PREFIX: &[u8] = b"qkernel-excerpt/1\n";
const FULL: usize = 4 << 20;
const SMALL: usize = 1 << 20;
