//! Reading a log with no lock and no trust: every hash is computed again from the records.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::ahead::ReadAhead;
use crate::scan::Scan;
use crate::segment::{self, Identity, SegmentHeader};
use crate::tree::{Frontier, Prover, covers, reaches};
use crate::tree_file::TREE_FILE;
use crate::{Error, Hash, Keyring, LogKey, MAX_RECORDS, ProofError, Stored, TreeHead};

/// Reads a log, or a copy of its segments, and changes nothing. It works beside a live writer,
/// and then may also see records whose flush has not yet returned.
#[derive(Clone, Debug)]
pub struct Reader {
    pub(crate) dir: PathBuf,
    pub(crate) log: Identity,
}

/// What a whole pass over a log found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// The head of all its records.
    pub head: TreeHead,
    /// How many of them the anchors cover. The rest could still be rewritten unnoticed.
    pub anchored: u64,
    /// How many have lost their sealed parts. Only the chain can say whether that was ordered.
    pub erased: u64,
    /// Bytes after the last record, where record `head.size` would be: a write that was cut off or
    /// is still going on.
    pub torn_bytes: u64,
}

impl Reader {
    /// Opens the log in `dir`.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, Error> {
        let dir = dir.as_ref().to_owned();
        if segment::list(&dir)?.is_empty() {
            return Err(Error::NoLog { dir });
        }
        let log = SegmentHeader::open(&dir, 0)?.0.log;
        Ok(Self { dir, log })
    }

    /// The name that the log gives itself. Only that name's anchors show it to be true.
    pub fn name(&self) -> &str {
        &self.log.name
    }

    /// The files that a copy of the log in `dir` needs, even if it is damaged: its segments in
    /// order, then its cached hashes if it has them. The key is never among them.
    #[doc(hidden)]
    pub fn files_in(dir: impl AsRef<Path>) -> Result<Vec<PathBuf>, Error> {
        let dir = dir.as_ref();
        let segments = segment::list(dir)?.into_iter().map(segment::file_name);
        let files = segments.chain([TREE_FILE.to_owned()]).map(|name| dir.join(name));
        // A link could bring any file of the reader's own into the copy.
        Ok(files.filter(|path| path.symlink_metadata().is_ok_and(|it| it.is_file())).collect())
    }

    /// The keys of all sealed parts, if `key` is this log's.
    pub fn keyring(&self, key: &LogKey) -> Result<Keyring, Error> {
        Keyring::whole(key, &self.log)
    }

    /// Hashes the whole log again and checks it against each anchor.
    pub fn verify(&self, anchors: &[TreeHead]) -> Result<Verified, Error> {
        self.records(anchors)?.finish()
    }

    /// Streams all records, checking each anchor as it passes that anchor's size.
    pub fn records(&self, anchors: &[TreeHead]) -> Result<Records, Error> {
        let mut anchors = anchors.to_vec();
        anchors.sort_by_key(|anchor| std::cmp::Reverse(anchor.size));
        let (scan, frontier) = (self.scan_from(0)?, Frontier::default());
        let reader = self.clone();
        Ok(Records { reader, scan, ahead: None, frontier, anchors, anchored: 0, erased: 0 })
    }

    /// The same as [`Self::records`], while a second thread reads and hashes the next few thousand,
    /// if the machine has a core for it.
    #[doc(hidden)]
    pub fn records_ahead(&self, anchors: &[TreeHead]) -> Result<Records, Error> {
        let records = self.records(anchors)?;
        Ok(Records { ahead: ReadAhead::start(self.scan_from(0)?), ..records })
    }

    /// Visits those of these records that exist, and reads only their segments. Each is checked
    /// on its own, but not against an anchor.
    pub fn visit<E: From<Error>>(
        &self,
        records: RangeInclusive<u64>,
        mut visit: impl FnMut(Stored) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut scan = self.scan_from(*records.start())?;
        while scan.index() <= *records.end()
            && let Some(frame) = scan.next()?
        {
            if records.contains(&frame.index) {
                visit(Stored::decode(frame)?)?;
            }
        }
        Ok(())
    }

    /// Proves that each of these records is among the first `size`, in one pass over the log.
    pub fn prove_inclusions(
        &self,
        records: RangeInclusive<u64>,
        size: u64,
    ) -> Result<Vec<Vec<Hash>>, Error> {
        covers(size, *records.end())?;
        // The size may be anyone's claim, so let no more than the log's own size take up memory.
        reaches(self.size()?, size)?;
        self.prove(size, |tree| records.clone().map(|index| tree.inclusion(index, size)).collect())
    }

    /// Proves that the first `size` records only added to the first `earlier_size`, in one pass.
    pub fn prove_consistency(&self, earlier_size: u64, size: u64) -> Result<Vec<Hash>, Error> {
        reaches(size, earlier_size)?;
        reaches(self.size()?, size)?;
        self.prove(size, |tree| tree.consistency(earlier_size, size))
    }

    /// The number of records, from the newest segment alone.
    pub fn size(&self) -> Result<u64, Error> {
        let mut scan = self.scan_from(MAX_RECORDS)?;
        while scan.next()?.is_some() {}
        Ok(scan.index())
    }

    /// Runs `build` once to learn which hashes it needs, and again when they have been computed.
    pub(crate) fn prove<T>(
        &self,
        size: u64,
        build: impl Fn(Prover<&dyn Fn(u64) -> Option<Hash>>) -> Option<T>,
    ) -> Result<T, Error> {
        let needed = RefCell::new(BTreeMap::new());
        build(Prover(&|place| Some(*needed.borrow_mut().entry(place).or_default())));
        let mut needed: BTreeMap<u64, Hash> = needed.into_inner();

        let (mut scan, mut frontier, mut place) = (self.scan_from(0)?, Frontier::default(), 0);
        while frontier.size() < size
            && let Some(frame) = scan.next()?
        {
            frontier.push(frame.leaf_hash, |hash| {
                needed.entry(place).and_modify(|slot| *slot = *hash);
                place += 1;
            });
        }
        reaches(frontier.size(), size)?;
        Ok(build(Prover(&|place| needed.get(&place).copied())).ok_or(ProofError::Invalid)?)
    }

    /// Starts at the segment that would hold record `index`.
    pub(crate) fn scan_from(&self, index: u64) -> Result<Scan, Error> {
        let segments = segment::list(&self.dir)?;
        let first = segments.iter().rfind(|&&first| first <= index).copied().unwrap_or(0);
        Scan::new(&self.dir, &self.log, first, segments.last().copied().unwrap_or(0))
    }
}

/// A pass over a log. It allocates nothing for each record, so each borrows from it.
pub struct Records {
    reader: Reader,
    scan: Scan,
    /// While this has frames, it stands in for `scan`.
    ahead: Option<ReadAhead>,
    frontier: Frontier,
    /// Those still ahead, largest first.
    anchors: Vec<TreeHead>,
    anchored: u64,
    erased: u64,
}

impl Records {
    /// The next record, or `None` once the log has ended and every anchor has held. A record is
    /// shown to be the anchored one only when the pass has gone beyond an anchor that covers it.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Stored<'_>>, Error> {
        if self.anchors.last().is_some_and(|anchor| anchor.size == self.frontier.size()) {
            self.check_anchors()?;
        }
        if let Some(drained) = self.ahead.take_if(|ahead| ahead.is_drained()) {
            self.scan = drained.finish();
        }
        let frame = match &mut self.ahead {
            Some(ahead) => ahead.next(),
            None => self.scan.next()?,
        };
        let Some(frame) = frame else {
            let size = self.frontier.size();
            return match self.anchors.first() {
                Some(anchor) => Err(Error::BehindAnchor { size, anchored: anchor.size }),
                None => Ok(None),
            };
        };
        self.frontier.push(frame.leaf_hash, |_| {});
        let stored = Stored::decode(frame)?;
        self.erased += u64::from(stored.is_erased());
        Ok(Some(stored))
    }

    /// The head of the records so far.
    pub fn head(&self) -> TreeHead {
        self.frontier.head()
    }

    /// Checks the rest of the log.
    pub fn finish(mut self) -> Result<Verified, Error> {
        while self.next_record()?.is_some() {}
        let Self { anchored, erased, .. } = self;
        let torn_bytes = self.scan.position().torn_bytes;
        Ok(Verified { head: self.head(), anchored, erased, torn_bytes })
    }

    fn check_anchors(&mut self) -> Result<(), Error> {
        while let Some(anchor) = self.anchors.last().filter(|a| a.size == self.frontier.size()) {
            if *anchor != self.head() {
                let last = anchor.size.saturating_sub(1);
                let (first, last) = match self.reader.compare_with_cache(&[*anchor]) {
                    Some(tampering) => (tampering.index(), tampering.index()),
                    // Two anchors of one size that disagree leave every record in doubt.
                    None if self.anchored == anchor.size => (0, last),
                    None => (self.anchored, last),
                };
                return Err(Error::DiffersFromAnchor { anchored: anchor.size, first, last });
            }
            self.anchored = anchor.size;
            self.anchors.pop();
        }
        Ok(())
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Records").field("next", &self.frontier.size()).finish_non_exhaustive()
    }
}
