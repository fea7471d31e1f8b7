//! A log's key, split among the seats by weight.
//!
//! Each seat's points are encrypted to that seat and lie in the archive. A seat keeps only its age
//! key, so an erasure has nothing to chase.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use qkernel_charter::{Account, Charter, Hash, LogId, Quorum};
use qkernel_record::{LogKey, Reader};
use serde::{Deserialize, Serialize};

use crate::error::{bad_file, failed};
use crate::shamir::{self, Point};
use crate::{Error, Order, PublicKey, SeatKeys, SecretKey, files, format};

/// Every split of one log's key, oldest first. None is ever replaced, so a host that turns
/// dishonest cannot spoil what it has given.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Shares {
    format: Format,
    pub(crate) splits: Vec<Split>,
}

/// The key, split for one council.
#[derive(Serialize, Deserialize)]
pub(crate) struct Split {
    pub(crate) council: Council,
    /// For each seat, its encrypted [`Share`] in hex.
    sealed: Vec<String>,
}

/// All that a split depends on.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Council {
    threshold: u64,
    seats: Vec<(Account, u64, PublicKey)>,
}

/// What one seat has of one split. It names its log, so that it cannot be passed off as another's.
#[derive(Serialize, Deserialize)]
struct Share {
    format: Format,
    log: LogId,
    /// Random: points of different splits do not combine.
    split: Hash,
    threshold: usize,
    points: Vec<Point>,
}

#[derive(Default, Serialize, Deserialize)]
enum Format {
    #[default]
    #[serde(rename = "qkernel-shares/1")]
    One,
}

/// What [`release_share`] handed over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Released {
    /// The seat that the key belongs to.
    pub seat: Account,
    /// Its weight in the newest split that it has a part in.
    pub weight: u64,
    /// The weight that opens the log.
    pub threshold: u64,
}

/// Opens a seat's share in the file `shares`, and encrypts it to `to` in the new file `out`.
pub fn release_share(
    order: &Order,
    shares: &Path,
    seat: &SecretKey,
    (to, out): (&PublicKey, &Path),
) -> Result<Released, Error> {
    let bad = |cause: String| bad_file(shares, "the shares of the disputed log", cause);
    let (mut opened, mut released, public) = (Vec::new(), None, seat.public());
    for Split { council, sealed } in Shares::read(shares)?.splits {
        let seats = council.seats.into_iter().zip(sealed);
        for ((account, weight, _), sealed) in seats.filter(|((.., key), _)| *key == public) {
            let text = hex::decode(sealed).ok().and_then(|it| seat.decrypt(&it).ok());
            let share = text.and_then(|text| serde_json::from_slice::<Share>(&text).ok());
            // One that is spoilt must not keep the others shut.
            if let Some(share) = share.filter(|share| share.log == order.log) {
                opened.push(share);
                released = Some(Released { seat: account, weight, threshold: council.threshold });
            }
        }
    }
    let released =
        released.ok_or_else(|| bad(format!("it holds no share of {} for {public}", order.log)))?;
    let bytes = to.encrypt(&opened).map_err(failed("write", out))?;
    files::create(out, |mut file| file.write_all(&bytes).map_err(failed("write", out)))?;
    Ok(released)
}

/// Puts the key of the log in `dir` together from files that seats released to `key`.
pub fn recover_key(
    order: &Order,
    released: &[PathBuf],
    key: &SecretKey,
    dir: &Path,
) -> Result<LogKey, Error> {
    let mut splits = BTreeMap::<(Hash, usize), BTreeSet<Point>>::new();
    for path in released {
        let bad = |cause: String| bad_file(path, "a share of the disputed log for this key", cause);
        let text = key.decrypt(&files::read(path)?).map_err(bad)?;
        for share in format::parse_list::<Share>(&text, FORMAT).map_err(bad)? {
            if share.log != order.log {
                return Err(bad(format!("it belongs to {}", share.log)));
            }
            splits.entry((share.split, share.threshold)).or_default().extend(share.points);
        }
    }
    let counts = splits.iter().map(|((_, threshold), points)| (points.len(), *threshold));
    match counts.min_by_key(|(weight, threshold)| threshold.saturating_sub(*weight)) {
        Some((weight, threshold)) if weight < threshold => {
            Err(Error::TooFewShares { weight, threshold })
        }
        _ => {
            let reader = Reader::open(dir)?;
            let key = splits.values().find_map(|points| key_of(&reader, points, MAX_WEIGHT));
            key.ok_or_else(|| Error::WrongShares(order.log.clone()))
        }
    }
}

/// The log's key, if the first points give it. Combining takes time by the square of their number.
fn key_of(log: &Reader, points: &BTreeSet<Point>, max_points: usize) -> Option<LogKey> {
    shamir::combine(points.iter().take(max_points)).filter(|key| log.keyring(key).is_ok())
}

impl Shares {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let bytes = files::read(path)?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        format::parse(json, FORMAT).map_err(|cause| bad_file(path, "a file of shares", cause))
    }
}

impl Split {
    pub(crate) fn new(log: &LogId, key: &LogKey, council: &Council) -> Result<Self, Error> {
        let total: u64 = council.seats.iter().map(|(_, weight, _)| weight).sum();
        let (threshold, split) = (council.threshold as usize, Hash(rand::random()));
        let mut points = shamir::split(key, threshold, total as usize)?.into_iter();
        let seal = |(_, weight, key): &(Account, u64, PublicKey)| {
            let points = points.by_ref().take(*weight as usize).collect();
            let share = Share { format: Format::One, log: log.clone(), split, threshold, points };
            key.encrypt(&share).map(hex::encode).map_err(|error| Error::Split(error.to_string()))
        };
        let sealed = council.seats.iter().map(seal).collect::<Result<_, _>>()?;
        Ok(Self { council: council.clone(), sealed })
    }

    pub(crate) fn has_a_share_for_each_seat(&self) -> bool {
        self.sealed.len() == self.council.seats.len()
    }
}

impl Council {
    pub(crate) fn of(charter: &Charter, keys: &SeatKeys) -> Result<Self, Error> {
        let seats = charter.seats().iter().map(|seat| match keys.get(&seat.account) {
            Some(key) => Ok((seat.account.clone(), seat.weight, key.clone())),
            None => Err(Error::NoSeatKey(seat.account.clone())),
        });
        let seats = seats.collect::<Result<_, _>>()?;
        Ok(Self { threshold: charter.threshold(Quorum::Charter), seats })
    }

    /// Whether it is that of `charter`, with the keys that `known` has.
    pub(crate) fn fits(&self, charter: &Charter, known: &SeatKeys) -> bool {
        let own = self.seats.iter().map(|(seat, _, key)| (seat.clone(), key.clone()));
        let keys = own.chain(known.clone()).collect();
        Self::of(charter, &keys).is_ok_and(|council| council == *self)
    }

    pub(crate) fn fingerprint(&self) -> Hash {
        Hash::of(serde_json::json!(self).to_string().as_bytes())
    }
}

/// What [`Format::One`] is written as.
const FORMAT: &str = "qkernel-shares/1";
/// Twenty seats of weight 100.
const MAX_WEIGHT: usize = 2000;

#[cfg(test)]
mod tests {
    use qkernel_record::{Log, Options};
    use serde_json::json;

    use super::*;

    #[test]
    fn points_past_the_limit_are_not_combined() {
        let (dir, key) = (tempfile::tempdir().unwrap(), LogKey::from_bytes([7; 32]));
        let mut options = Options::default();
        options.key = Some(key.clone());
        Log::open(dir.path(), "log", options).unwrap().close().unwrap();
        let log = Reader::open(dir.path()).unwrap();

        let mut points = BTreeSet::from_iter(shamir::split(&key, 3, 3).unwrap());
        // It sorts last, and spoils any key that it goes into.
        let stray = json!({"x": format!("{:f<62}00", ""), "y": "01".repeat(32)});
        points.insert(serde_json::from_value(stray).unwrap());
        assert_eq!(key_of(&log, &points, 3).unwrap().as_bytes(), key.as_bytes());
        assert!(key_of(&log, &points, 4).is_none());
    }
}
