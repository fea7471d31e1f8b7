//! Segment files: their names and their header.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use crate::disk::{Folder, open_regular};
use crate::error::During;
use crate::frame::take;
use crate::tree::{sha256, short};
use crate::{Damage, Error, MAX_NAME_BYTES, MAX_RECORDS};

/// What every segment of one log has in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub(crate) name: String,
    pub(crate) id: LogId,
    pub(crate) key_check: [u8; 16],
}

#[derive(Clone)]
pub(crate) struct SegmentHeader {
    pub(crate) log: Identity,
    /// The index of its first record.
    pub(crate) first: u64,
    /// Whether it was rewritten without sealed parts.
    pub(crate) erased: bool,
}

impl SegmentHeader {
    /// Opens the segment that starts at record `first`.
    pub(crate) fn open(dir: &Path, first: u64) -> Result<(Self, File), Error> {
        let path = dir.join(file_name(first));
        let file = open_regular(&path)?.ok_or(Damage::Missing.at(first))?;
        let mut bytes = Vec::with_capacity(HEADER as usize);
        (&file).take(HEADER).read_to_end(&mut bytes).during("read", &path)?;
        // A later version may have changed all that follows it.
        if let Some(&[version @ 2..=u8::MAX, ..]) = bytes.strip_prefix(MAGIC) {
            return Err(Damage::Version(version).at(first));
        }
        let header = Self::parse(&bytes).filter(|header| header.first == first);
        Ok((header.ok_or(Damage::SegmentHeader.at(first))?, file))
    }

    /// Makes an empty segment of `capacity` bytes. Its zeros are really written, because flushing
    /// into a hole or a merely reserved extent also has to flush the file system's journal.
    pub(crate) fn create(&self, folder: &Folder, capacity: u64) -> Result<(), Error> {
        folder.replace(&file_name(self.first), |file| {
            file.write(0, &self.to_bytes())?;
            file.zero(HEADER, capacity)
        })
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let Identity { name, id, key_check } = &self.log;
        let small = [VERSION, self.erased.into(), name.len() as u8, 0, 0, 0, 0, 0];
        let first = self.first.to_le_bytes();
        let mut bytes = [&MAGIC[..], &small, &first, id, key_check, name.as_bytes()].concat();
        bytes.resize(HEADER as usize - 8, 0);
        bytes.extend(short::<8>(&sha256(&[&bytes])));
        bytes
    }

    /// Accepts only what [`Self::to_bytes`] could have written.
    pub(crate) fn parse(whole: &[u8]) -> Option<Self> {
        let mut bytes = whole.strip_prefix(MAGIC)?;
        let [_version, erased, name_len, ..] = take::<8>(&mut bytes)?;
        let first = u64::from_le_bytes(take(&mut bytes)?);
        let (id, key_check) = (take(&mut bytes)?, take(&mut bytes)?);
        let name = str::from_utf8(bytes.get(..name_len.into())?).ok()?;
        check_name(name).ok()?;
        let log = Identity { name: name.to_owned(), id, key_check };
        Some(Self { log, first, erased: erased == 1 }).filter(|header| header.to_bytes() == whole)
    }
}

/// The first index of each segment in a folder, in order.
pub(crate) fn list(dir: &Path) -> Result<Vec<u64>, Error> {
    let mut firsts = Vec::new();
    for entry in fs::read_dir(dir).during("list", dir)? {
        let name = entry.during("list", dir)?.file_name();
        let first = name.to_str().and_then(|name| name.strip_suffix(".seg")?.parse().ok());
        firsts.extend(first.filter(|&first| first <= MAX_RECORDS && name == *file_name(first)));
    }
    firsts.sort_unstable();
    Ok(firsts)
}

pub(crate) fn file_name(first: u64) -> String {
    format!("{first:016}.seg")
}

/// A name must be able to stand in a signed note, and in a terminal.
pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    let plain = name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'+');
    if plain && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(Error::BadName { name: name.to_owned() })
}

/// The account whose records a log holds, where it is named as hosts name them: `<host>/<owner>.<yyyy-mm>`
/// or `<host>/<owner>_<visit>`. No account holds `_` or a label that starts with a digit.
#[doc(hidden)]
pub fn owner_of(log: &str) -> &str {
    let name = log.split_once('/').map_or(log, |(_, name)| name);
    let name = name.split_once('_').map_or(name, |(owner, _)| owner);
    let is_number = |dot: &usize| name.as_bytes().get(dot + 1).is_some_and(u8::is_ascii_digit);
    let end = name.match_indices('.').map(|(dot, _)| dot).find(is_number);
    end.and_then(|dot| name.get(..dot)).unwrap_or(name)
}

/// Random, so that frames, segments and keys of one log never fit another.
pub(crate) type LogId = [u8; 16];

const MAGIC: &[u8; 8] = b"qkrecord";
const VERSION: u8 = 1;
pub(crate) const HEADER: u64 = 192;
