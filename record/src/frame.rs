//! One record on disk: a header, the skeleton, the sealed parts, padding and a trailer.

use crate::segment::LogId;
use crate::tree::{leaf_hash, sha256, short};
use crate::{Damage, Hash, MAX_DETAIL_BYTES, MAX_RECORDS, Part, seal, skeleton};

/// A record's bytes. A part that is absent or erased is empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame<'a> {
    pub(crate) index: u64,
    /// How many records come before it in the same flush.
    pub(crate) place: u16,
    pub(crate) leaf: &'a [u8],
    pub(crate) leaf_hash: Hash,
    pub(crate) sealed: [&'a [u8]; 2],
}

impl Frame<'_> {
    /// The lengths fit their fields, since each was checked against its limit or read from a frame.
    pub(crate) fn write(&self, log: &LogId, out: &mut Vec<u8>) {
        let [resource, detail] = self.sealed;
        let start = out.len();
        out.extend_from_slice(&MAGIC);
        out.extend_from_slice(&(self.leaf.len() as u16).to_le_bytes());
        out.extend_from_slice(&(detail.len() as u32).to_le_bytes());
        out.extend_from_slice(&self.index.to_le_bytes());
        out.extend_from_slice(&(resource.len() as u16).to_le_bytes());
        out.extend_from_slice(&self.place.to_le_bytes());
        let check = header_check(log, out.get(start..).unwrap_or_default());
        for bytes in [&check, self.leaf, resource, detail] {
            out.extend_from_slice(bytes);
        }
        out.resize(start + length(self.leaf.len() + resource.len() + detail.len()) - TRAILER, 0);
        out.extend_from_slice(&short::<TRAILER>(&self.leaf_hash));
    }

    /// Checks the sealed bytes against the skeleton. With `may_lack`, a part may have been removed.
    #[inline]
    pub(crate) fn check_parts(&self, may_lack: bool) -> Result<(), Damage> {
        let (hashes, _) = skeleton::split(self.leaf)?;
        for part in Part::BOTH {
            let matches = match (part.pick(hashes), part.pick(self.sealed)) {
                (hash, []) => hash.is_none() || may_lack,
                (hash, sealed) => hash == Some(&sha256(&[sealed])),
            };
            if !matches {
                return Err(Damage::Sealed(part));
            }
        }
        Ok(())
    }
}

/// A frame's header that has passed its own check, so its lengths can be believed.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) index: u64,
    place: u16,
    leaf: usize,
    resource: usize,
    detail: usize,
}

impl Header {
    #[inline]
    pub(crate) fn parse(bytes: &[u8], log: &LogId) -> Option<Self> {
        let (fields, rest) = bytes.split_at_checked(HEADER - 4)?;
        let mut unread = fields.strip_prefix(&MAGIC)?;
        let leaf = u16::from_le_bytes(take(&mut unread)?).into();
        let detail = u32::from_le_bytes(take(&mut unread)?) as usize;
        let index = u64::from_le_bytes(take(&mut unread)?);
        let resource = u16::from_le_bytes(take(&mut unread)?).into();
        let place = u16::from_le_bytes(take(&mut unread)?);
        let sound = rest.starts_with(&header_check(log, fields))
            && detail <= MAX_DETAIL_BYTES + seal::OVERHEAD
            && (place.into()..MAX_RECORDS).contains(&index);
        sound.then_some(Self { index, place, leaf, resource, detail })
    }

    #[inline]
    pub(crate) fn frame_len(&self) -> usize {
        length(self.leaf + self.resource + self.detail)
    }

    /// The index of the first record of its flush. All records before that were already durable.
    pub(crate) fn flush_start(&self) -> u64 {
        self.index - u64::from(self.place)
    }

    /// Hashes the frame in `bytes` again and returns its leaf hash.
    #[inline]
    pub(crate) fn check(&self, bytes: &[u8], erased: bool) -> Result<Hash, Damage> {
        let (mut frame, end) = self.split(bytes, Hash::default()).ok_or(Damage::Frame)?;
        let (padding, trailer) = end.split_last_chunk::<TRAILER>().ok_or(Damage::Frame)?;
        frame.leaf_hash = leaf_hash(frame.leaf);
        if padding.iter().any(|&byte| byte != 0) {
            return Err(Damage::Frame);
        }
        if !frame.leaf_hash.starts_with(trailer) {
            return Err(Damage::Skeleton);
        }
        frame.check_parts(erased)?;
        Ok(frame.leaf_hash)
    }

    /// The frame in `bytes`, and its padding and trailer.
    #[inline]
    pub(crate) fn split<'a>(
        &self,
        bytes: &'a [u8],
        leaf_hash: Hash,
    ) -> Option<(Frame<'a>, &'a [u8])> {
        let (leaf, rest) = bytes.get(HEADER..self.frame_len())?.split_at_checked(self.leaf)?;
        let (resource, rest) = rest.split_at_checked(self.resource)?;
        let (detail, end) = rest.split_at_checked(self.detail)?;
        let sealed = [resource, detail];
        Some((Frame { index: self.index, place: self.place, leaf, leaf_hash, sealed }, end))
    }
}

/// The length of a frame whose skeleton and sealed parts have `content` bytes together.
#[inline]
pub(crate) fn length(content: usize) -> usize {
    (HEADER + content).next_multiple_of(ALIGN) + TRAILER
}

/// Splits the first `N` bytes off.
pub(crate) fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

fn header_check(log: &LogId, fields: &[u8]) -> [u8; 4] {
    short(&sha256(&[log, fields]))
}

const MAGIC: [u8; 2] = *b"qk";
pub(crate) const HEADER: usize = 24;
pub(crate) const TRAILER: usize = 8;
/// Keeps a trailer within one sector, so that a crash leaves all of it or none.
pub(crate) const ALIGN: usize = 8;
