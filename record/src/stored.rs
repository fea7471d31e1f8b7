//! A record as a reader gets it.

use crate::decode::Fields;
use crate::frame::Frame;
use crate::skeleton;
use crate::tree::leaf_hash;
use crate::{Damage, Error, Keyring, Part, Record, seal};

/// One record, borrowed from a reader's buffer. Its sealed parts match its skeleton.
#[derive(Clone, Copy, Debug)]
pub struct Stored<'a> {
    /// Its index in the log.
    pub index: u64,
    /// What its skeleton says.
    pub record: Record<'a>,
    leaf: &'a [u8],
    has: [bool; 2],
    sealed: [&'a [u8]; 2],
}

impl<'a> Stored<'a> {
    /// Puts a record together from its [`leaf`](Self::leaf) and any of its
    /// [`sealed`](Self::sealed) parts. Only an inclusion proof shows that it belongs to a log.
    pub fn from_pieces(
        index: u64,
        leaf: &'a [u8],
        resource: Option<&'a [u8]>,
        detail: Option<&'a [u8]>,
    ) -> Result<Self, Error> {
        let sealed = [resource, detail].map(Option::unwrap_or_default);
        let frame = Frame { index, place: 0, leaf, leaf_hash: leaf_hash(leaf), sealed };
        frame.check_parts(true).map_err(|damage| damage.at(index))?;
        Self::decode(frame)
    }

    #[inline]
    pub(crate) fn decode(Frame { index, leaf, sealed, .. }: Frame<'a>) -> Result<Self, Error> {
        let (hashes, body) = skeleton::split(leaf).map_err(|damage| damage.at(index))?;
        let record = Fields(body).record().ok_or_else(|| Damage::Malformed.at(index))?;
        Ok(Self { index, record, leaf, has: hashes.map(|it| it.is_some()), sealed })
    }

    /// The skeleton's bytes, which are the RFC 6962 leaf.
    pub fn leaf(&self) -> &'a [u8] {
        self.leaf
    }

    /// Whether the record was written with this part, even if it is erased now.
    #[inline]
    pub fn has(&self, part: Part) -> bool {
        part.pick(self.has)
    }

    /// The part's sealed bytes, unless it is absent or erased.
    #[inline]
    pub fn sealed(&self, part: Part) -> Option<&'a [u8]> {
        Some(part.pick(self.sealed)).filter(|sealed| !sealed.is_empty())
    }

    /// Whether it has lost a part that it was written with.
    #[inline]
    pub fn is_erased(&self) -> bool {
        Part::BOTH.into_iter().any(|part| self.has(part) && self.sealed(part).is_none())
    }

    /// The part's text, or `None` if the record never had that part.
    pub fn open(&self, part: Part, keys: &Keyring) -> Result<Option<Vec<u8>>, Error> {
        let index = self.index;
        if !self.has(part) {
            return Ok(None);
        }
        let sealed = self.sealed(part).ok_or(Error::PartErased { index, part })?;
        let text = seal::open(sealed, &keys.key(index, part)?);
        text.map(Some).ok_or(Error::DoesNotOpen { index, part })
    }
}
