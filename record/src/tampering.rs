//! Telling what was done to a log that fails its checks.

use std::io::{BufReader, Read};

use crate::disk::open_regular;
use crate::tree::Frontier;
use crate::tree_file::TREE_FILE;
use crate::{Damage, Error, Hash, Reader, TreeHead};

/// What happened to the first record that is not as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Tampering {
    /// Another record, which the log never held, stands at this index.
    Edited(u64),
    /// The record of this index is gone, and later ones are not.
    Dropped(u64),
    /// The record of this index has changed places with another.
    Moved(u64),
}

impl Reader {
    /// What lies behind the `error` of a pass with these `anchors`, where the files show it.
    #[doc(hidden)]
    pub fn diagnose(&self, error: &Error, anchors: &[TreeHead]) -> Option<Tampering> {
        match *error {
            Error::Damaged { index, damage: Damage::Missing } => Some(Tampering::Dropped(index)),
            Error::Damaged { index, damage: Damage::Misplaced(_) } => {
                let mut scan = self.scan_from(index).ok()?;
                while let Ok(Some(_)) = scan.next() {}
                let is_moved = scan.finds_ahead(index).ok()?;
                Some(if is_moved { Tampering::Moved(index) } else { Tampering::Dropped(index) })
            }
            Error::DiffersFromAnchor { .. } | Error::BehindAnchor { .. } => {
                self.compare_with_cache(anchors)
            }
            _ => None,
        }
    }

    /// A root alone cannot say which record differs, but the writer's cached leaf hashes can, as
    /// far as they themselves hash to an anchor.
    pub(crate) fn compare_with_cache(&self, anchors: &[TreeHead]) -> Option<Tampering> {
        let mut anchors = anchors.to_vec();
        anchors.sort_by_key(|anchor| anchor.size);
        let mut tree = Frontier::default();
        let mut leaves = self.cached_leaves()?;
        let holds = |anchor: &&TreeHead| {
            while tree.size() < anchor.size
                && let Some(leaf) = leaves.next()
            {
                tree.push(leaf, |_| {});
            }
            tree.head() == **anchor
        };
        let proven = anchors.iter().take_while(holds).last()?.size;

        let mut scan = self.scan_from(0).ok()?;
        let mut stored = std::iter::from_fn(|| Some(scan.next().ok()??.leaf_hash));
        let mut anchored = (0..proven).zip(self.cached_leaves()?);
        let ((index, wanted), found) =
            anchored.by_ref().zip(stored.by_ref()).find(|((_, wanted), found)| wanted != found)?;
        let was_anchored_later = anchored.any(|(_, leaf)| leaf == found);
        Some(match (was_anchored_later, stored.any(|leaf| leaf == wanted)) {
            (true, true) => Tampering::Moved(index),
            (true, false) => Tampering::Dropped(index),
            (false, _) => Tampering::Edited(index),
        })
    }

    fn cached_leaves(&self) -> Option<impl Iterator<Item = Hash> + use<>> {
        let mut cache = BufReader::new(open_regular(&self.dir.join(TREE_FILE)).ok()??);
        Some((0_u64..).map_while(move |index| {
            let mut leaf = Hash::default();
            cache.read_exact(&mut leaf).ok()?;
            cache.seek_relative(i64::from(index.trailing_ones()) * leaf.len() as i64).ok()?;
            Some(leaf)
        }))
    }
}

impl Tampering {
    /// The record's index.
    pub fn index(self) -> u64 {
        let (Self::Edited(index) | Self::Dropped(index) | Self::Moved(index)) = self;
        index
    }
}
