//! An unsealed range: one age file for the order's recipient.
//!
//! Inside are pieces, each after its length in four little-endian bytes: a manifest in JSON, then
//! in turn an excerpt and the keys of its records.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use qkernel_charter::{EntryId, Realm};
use qkernel_record::{Excerpt, Keyring, LogKey, Part, Reader};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::delivery::MAX_DELIVERY_BYTES;
use crate::error::{bad_file, failed};
use crate::{Error, Order, SecretKey, View, files, format};

/// What an unseal gives besides the resources.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Disclosure {
    /// Arguments, results and a model's text.
    pub detail: bool,
    /// Who stood behind a visit's opaque id. This rests on the exporter's word.
    pub visitor: Option<String>,
}

/// An unsealed range as its recipient reads it. Its proofs are for an audit to check.
#[derive(Debug)]
#[non_exhaustive]
pub struct Unsealed {
    /// The order that it answers.
    pub order: Order,
    /// What it gives besides the resources.
    pub disclosure: Disclosure,
    /// Its records from the order's first on, each run with its keys.
    pub pieces: Vec<(Excerpt, Keyring)>,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: String,
    proposal: EntryId,
    disclosure: Disclosure,
}

/// Writes the ordered records of the log in `dir` to the new file `out`, as far as they are there
/// and anchored, and says which those are.
pub fn unseal(
    view: &View,
    order: &Order,
    (dir, key): (&Path, &LogKey),
    disclosure: &Disclosure,
    out: &Path,
) -> Result<RangeInclusive<u64>, Error> {
    let reader = Reader::open(dir)?;
    let keys = reader.keyring(key)?;
    let anchor = view.anchor_within(&order.log, reader.size()?).filter(|it| it.size > order.first);
    let anchor = anchor.ok_or_else(|| Error::NothingToUnseal(order.log.clone()))?;
    let last = order.last.min(anchor.size - 1);
    let parts: &[Part] =
        if disclosure.detail { &[Part::Resource, Part::Detail] } else { &[Part::Resource] };
    let manifest = Manifest {
        format: FORMAT.into(),
        proposal: order.proposal,
        disclosure: disclosure.clone(),
    };

    files::create(out, |file| {
        let mut output = order.recipient.encrypting(file).map_err(failed("write", out))?;
        let mut put = |piece: &[u8]| {
            let length = output.write_all(&(piece.len() as u32).to_le_bytes());
            length.and_then(|()| output.write_all(piece)).map_err(failed("write", out))
        };
        put(serde_json::json!(manifest).to_string().as_bytes())?;
        let mut next = order.first;
        while next <= last {
            let excerpt = reader.excerpt(next..=last, parts, &anchor)?;
            let end = excerpt.indexes().end;
            put(&excerpt.to_bytes())?;
            put(&keys.export(next..=end - 1, parts)?)?;
            next = end;
        }
        output.finish().map(drop).map_err(failed("write", out))
    })?;
    Ok(order.first..=last)
}

impl Unsealed {
    /// Decrypts the file at `path`, and finds its order in `realm`.
    pub fn read(path: &Path, key: &SecretKey, realm: &Realm) -> Result<Self, Error> {
        let bad = |cause: &dyn ToString| {
            bad_file(path, "an unsealed range for this key", cause.to_string())
        };
        let file = File::open(path).map_err(failed("read", path))?;
        let mut input = key.decrypting(BufReader::new(file)).map_err(|cause| bad(&cause))?;
        let mut next = || next_piece(&mut input).map_err(|cause| bad(&cause));

        let manifest: Manifest =
            format::parse(&next()?.unwrap_or_default(), FORMAT).map_err(|cause| bad(&cause))?;
        let order = Order::find(realm, &manifest.proposal.to_string())?;
        let (mut pieces, mut first) = (Vec::new(), order.first);
        while let Some(bytes) = next()? {
            let excerpt = Excerpt::from_bytes(&bytes).map_err(|cause| bad(&cause))?;
            let keys =
                Keyring::import(&next()?.unwrap_or_default()).map_err(|cause| bad(&cause))?;
            let indexes = excerpt.indexes();
            if excerpt.log() != order.log.as_str()
                || indexes.start != first
                || indexes.end - 1 > order.last
            {
                return Err(bad(&"its records are not the ordered ones"));
            }
            if keys.range(Part::Resource) != indexes {
                return Err(bad(&"it lacks keys to some of its resources"));
            }
            first = indexes.end;
            pieces.push((excerpt, keys));
        }
        if pieces.is_empty() {
            return Err(bad(&"it holds no record"));
        }
        Ok(Self { order, disclosure: manifest.disclosure, pieces })
    }
}

fn next_piece(input: &mut impl Read) -> io::Result<Option<Zeroizing<Vec<u8>>>> {
    let mut length = [0; 4];
    let (first, rest) = length.split_at_mut(1);
    if input.read(first)? == 0 {
        return Ok(None);
    }
    input.read_exact(rest)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_DELIVERY_BYTES {
        return Err(io::Error::other("it holds a piece of over 9 MiB"));
    }
    let mut piece = Zeroizing::new(vec![0; length]);
    input.read_exact(&mut piece).map(|()| Some(piece))
}

const FORMAT: &str = "qkernel-unsealed/1";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_of_an_unsealed_range_over_9_mib_is_refused_unread() {
        let length = (9u32 << 20) + 1;
        let error = next_piece(&mut length.to_le_bytes().as_slice()).err().unwrap();
        assert_eq!(error.to_string(), "it holds a piece of over 9 MiB");
    }
}
