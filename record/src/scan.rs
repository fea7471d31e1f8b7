//! Walks the frames of a log, checks each, and tells a torn tail from damage.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::disk::is_zero;
use crate::error::During;
use crate::frame::{self, Frame, Header};
use crate::segment::{self, Identity, SegmentHeader};
use crate::{Damage, Error, Hash};

pub(crate) struct Scan {
    dir: PathBuf,
    segment: SegmentHeader,
    window: Window,
    /// The newest segment when the scan began. Only it can have a torn tail.
    last_segment: u64,
    /// The index and offset of the next frame.
    index: u64,
    offset: u64,
    flush_offset: u64,
    torn_bytes: u64,
    ended: bool,
}

/// Where a scan stands in its segment.
pub(crate) struct Position {
    pub(crate) segment: u64,
    /// The end of the last whole frame.
    pub(crate) offset: u64,
    /// The start of that frame's flush.
    pub(crate) flush_offset: u64,
    /// How far an unfinished write reaches past `offset`.
    pub(crate) torn_bytes: u64,
}

enum Found {
    Frame(Header, Hash),
    End { torn_bytes: u64 },
    Damage(Damage),
}

impl Scan {
    /// Starts at the segment whose first record is `first`.
    pub(crate) fn new(
        dir: &Path,
        log: &Identity,
        first: u64,
        last_segment: u64,
    ) -> Result<Self, Error> {
        let (segment, file) = SegmentHeader::open(dir, first)?;
        if segment.log != *log {
            return Err(Damage::SegmentHeader.at(first));
        }
        let path = dir.join(segment::file_name(first));
        Ok(Self {
            dir: dir.to_owned(),
            segment,
            window: Window { file, path, start: 0, filled: 0, buffer: Vec::new() },
            last_segment,
            index: first,
            offset: segment::HEADER,
            flush_offset: segment::HEADER,
            torn_bytes: 0,
            ended: false,
        })
    }

    /// The next frame of the log.
    pub(crate) fn next(&mut self) -> Result<Option<Frame<'_>>, Error> {
        loop {
            match self.find()? {
                Some(found) => return self.take(found).map(Some),
                None if self.in_last_segment() => return Ok(None),
                None if self.index == self.segment.first => {
                    return Err(Damage::Missing.at(self.index));
                }
                None => {
                    *self = Self::new(&self.dir, &self.segment.log, self.index, self.last_segment)?;
                }
            }
        }
    }

    /// The next frame of this segment.
    pub(crate) fn next_in_segment(&mut self) -> Result<Option<Frame<'_>>, Error> {
        self.find()?.map(|found| self.take(found)).transpose()
    }

    /// The index of the next frame.
    pub(crate) fn index(&self) -> u64 {
        self.index
    }

    pub(crate) fn position(&self) -> Position {
        let Self { offset, flush_offset, torn_bytes, .. } = *self;
        Position { segment: self.segment.first, offset, flush_offset, torn_bytes }
    }

    /// Whether the rest of this segment holds the header of record `index`.
    pub(crate) fn finds_ahead(&mut self, index: u64) -> Result<bool, Error> {
        for at in (self.offset..).step_by(frame::ALIGN) {
            let bytes = self.window.read(at, frame::HEADER)?;
            if bytes.len() < frame::HEADER {
                break;
            }
            if Header::parse(bytes, &self.segment.log.id).is_some_and(|it| it.index == index) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn in_last_segment(&self) -> bool {
        self.segment.first >= self.last_segment
    }

    #[inline]
    fn find(&mut self) -> Result<Option<(Header, Hash)>, Error> {
        let mut looks_left = LOOKS;
        while !self.ended {
            looks_left -= 1;
            match self.look()? {
                Found::Frame(header, hash) => return Ok(Some((header, hash))),
                Found::End { torn_bytes } if torn_bytes == 0 || looks_left == 0 => {
                    (self.torn_bytes, self.ended) = (torn_bytes, true);
                }
                Found::Damage(damage) if looks_left == 0 => return Err(damage.at(self.index)),
                // A live writer may have passed this place while we read it.
                _ => self.window.filled = 0,
            }
        }
        Ok(None)
    }

    #[inline]
    fn take(&mut self, (header, leaf_hash): (Header, Hash)) -> Result<Frame<'_>, Error> {
        let offset = self.offset;
        if header.flush_start() == header.index {
            self.flush_offset = offset;
        }
        self.offset += header.frame_len() as u64;
        self.index += 1;
        let bytes = self.window.read(offset, header.frame_len())?;
        Ok(header.split(bytes, leaf_hash).ok_or_else(|| Damage::Frame.at(header.index))?.0)
    }

    fn look(&mut self) -> Result<Found, Error> {
        let bytes = self.window.read(self.offset, frame::HEADER)?;
        let Some(header) = Header::parse(bytes, &self.segment.log.id) else {
            return self.judge(Damage::Frame, frame::HEADER + frame::TRAILER);
        };
        if header.index != self.index {
            return Ok(Found::Damage(Damage::Misplaced(header.index)));
        }
        let bytes = self.window.read(self.offset, header.frame_len())?;
        match header.check(bytes, self.segment.erased) {
            Ok(hash) => Ok(Found::Frame(header, hash)),
            Err(damage) => self.judge(damage, header.frame_len()),
        }
    }

    /// Decides what it means that the next `length` bytes are no frame. A crash can only have left
    /// sectors of the very last flush unwritten, so anything else is damage.
    #[cold]
    fn judge(&mut self, damage: Damage, length: usize) -> Result<Found, Error> {
        let bytes = self.window.read(self.offset, length)?;
        let unfinished = bytes.len() < length || has_unwritten_piece(bytes, self.offset);
        if !unfinished {
            return Ok(Found::Damage(damage));
        }
        let may_be_torn = self.in_last_segment() && !self.segment.erased;
        Ok(match self.survey_rest()? {
            Some(torn_bytes) if torn_bytes == 0 || may_be_torn => Found::End { torn_bytes },
            _ => Found::Damage(damage),
        })
    }

    /// How far bytes other than zero reach from here, or `None` if a later flush is among them.
    fn survey_rest(&mut self) -> Result<Option<u64>, Error> {
        let (mut at, mut reach) = (self.offset, 0);
        loop {
            let bytes = self.window.read(at, SURVEY_STEP + frame::HEADER)?;
            if bytes.is_empty() {
                return Ok(Some(reach));
            }
            if !is_zero(bytes) {
                let later_flush = (0..SURVEY_STEP)
                    .step_by(frame::ALIGN)
                    .filter_map(|start| Header::parse(bytes.get(start..)?, &self.segment.log.id))
                    .any(|header| header.flush_start() > self.index);
                if later_flush {
                    return Ok(None);
                }
                let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
                reach = at + used as u64 - self.offset;
            }
            at += SURVEY_STEP as u64;
        }
    }
}

/// Whether the end of these bytes, or all that they have in some sector, is still zero.
fn has_unwritten_piece(bytes: &[u8], offset: u64) -> bool {
    let in_first_sector = SECTOR - (offset % SECTOR as u64) as usize;
    let (first, rest) = bytes.split_at_checked(in_first_sector).unwrap_or((bytes, &[]));
    let end = bytes.rchunks(frame::TRAILER).take(1);
    [first].into_iter().chain(rest.chunks(SECTOR)).chain(end).any(is_zero)
}

/// A buffer over one file that lends out contiguous bytes.
struct Window {
    file: File,
    path: PathBuf,
    start: u64,
    filled: usize,
    buffer: Vec<u8>,
}

impl Window {
    /// The `length` bytes at `offset`, or fewer at the end of the file.
    #[inline]
    fn read(&mut self, offset: u64, length: usize) -> Result<&[u8], Error> {
        if offset < self.start || offset + length as u64 > self.start + self.filled as u64 {
            self.fill(offset, length).during("read", &self.path)?;
        }
        let from = (offset - self.start) as usize;
        Ok(self.buffer.get(from..self.filled.min(from + length)).unwrap_or_default())
    }

    #[cold]
    fn fill(&mut self, offset: u64, length: usize) -> io::Result<()> {
        if self.buffer.len() < length {
            self.buffer = vec![0; length.max(WINDOW)];
        }
        (self.start, self.filled) = (offset, 0);
        while self.filled < length {
            let free = self.buffer.get_mut(self.filled..).unwrap_or_default();
            match self.file.read_at(free, offset + self.filled as u64) {
                Ok(0) => break,
                Ok(count) => self.filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

const LOOKS: u8 = 3;
const SECTOR: usize = 512;
const SURVEY_STEP: usize = 4096;
const WINDOW: usize = 128 * 1024;
