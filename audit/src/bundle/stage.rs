//! A bundle's files, in a folder.
//!
//! | file | holds |
//! |---|---|
//! | `history.jsonl` | the history |
//! | `logs/N/` | a log's segments and cached hashes |
//! | `ranges/N/M` | an excerpt of an unsealed range |
//! | `keys/N/M` | an export of keys to resources of log N; the ranges count on from the logs |
//! | `checkpoints/M` | a signed note |

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use qkernel_record::{Excerpt, Keyring, MAX_EXPORTED_RECORDS, Part, Reader};

use super::{Disclose, Manifest};
use crate::error::failed;
use crate::evidence::{LogFolder, Range};
use crate::finding::Findings;
use crate::log::Keys;
use crate::{Error, Evidence, Replay};

pub(super) fn copy(
    replay: &Replay,
    evidence: &Evidence,
    disclose: Disclose,
    folder: &Path,
) -> Result<(), Error> {
    replay.export(folder.join(HISTORY))?;
    for (place, log) in evidence.logs.iter().enumerate() {
        let copy = made(folder.join(format!("logs/{place}")))?;
        for file in Reader::files_in(&log.dir)? {
            let target = copy.join(file.file_name().unwrap_or_default());
            copy_trimmed(&file, &target).map_err(failed("copy", &file))?;
        }
        if disclose == Disclose::Resources {
            let Ok(reader) = Reader::open(&copy) else { continue };
            let (mut records, mut size) = (reader.records(&[])?, 0);
            while let Ok(Some(_)) = records.next_record() {
                size += 1;
            }
            let keys = Keys::new(evidence, log, &reader, &mut Findings::default());
            export_keys(&keys, size, &made(folder.join(format!("keys/{place}")))?)?;
        }
    }
    for (place, range) in evidence.ranges.iter().enumerate() {
        let (copy, mut size) = (made(folder.join(format!("ranges/{place}")))?, 0);
        for (number, excerpt) in range.excerpts.iter().enumerate() {
            let path = copy.join(number.to_string());
            fs::write(&path, excerpt.to_bytes()).map_err(failed("write", &path))?;
            size = excerpt.indexes().end;
        }
        if disclose == Disclose::Resources {
            let keys = Keys::handed_over(evidence, range.ordered.log.as_str());
            let place = evidence.logs.len() + place;
            export_keys(&keys, size, &made(folder.join(format!("keys/{place}")))?)?;
        }
    }
    for (place, note) in evidence.checkpoints.iter().enumerate() {
        let path = made(folder.join("checkpoints"))?.join(place.to_string());
        fs::write(&path, &note.bytes).map_err(failed("write", &path))?;
    }
    Ok(())
}

/// The evidence in a folder that holds what `manifest` lists.
pub(super) fn evidence(folder: &Path, manifest: &Manifest) -> Result<Evidence, Error> {
    let mut evidence = Evidence::new();
    evidence.is_skeleton_only = manifest.is_skeleton_only;
    evidence.scope.clone_from(&manifest.scope);
    for (place, name) in manifest.logs.iter().enumerate() {
        let dir = folder.join(format!("logs/{place}"));
        evidence.logs.push(LogFolder::open(&dir, name)?);
    }
    for (place, ordered) in manifest.ranges.iter().enumerate() {
        let paths = (0..).map(|number: u64| folder.join(format!("ranges/{place}/{number}")));
        let mut excerpts = Vec::<Excerpt>::new();
        for path in paths.take_while(|path| path.exists()) {
            let excerpt = Excerpt::from_bytes(&fs::read(&path).map_err(failed("read", &path))?)?;
            // What follows a gap is left out, and so reported as cut off.
            if excerpts.last().is_none_or(|last| last.indexes().end == excerpt.indexes().start) {
                excerpts.push(excerpt);
            }
        }
        evidence.ranges.push(Range { ordered: ordered.clone(), excerpts });
    }
    for file in manifest.files.keys() {
        match file.split('/').collect::<Vec<_>>().as_slice() {
            ["checkpoints", _] => evidence.add_checkpoint(folder.join(file))?,
            ["keys", log, _] => {
                let log = log.parse().ok().and_then(|place| manifest.names().nth(place));
                evidence.add_keys_file(log.unwrap_or_default(), folder.join(file))?;
            }
            _ => {}
        }
    }
    Ok(evidence)
}

/// Writes the keys to the resources among the first `size` records.
fn export_keys(keys: &Keys<'_>, size: u64, folder: &Path) -> Result<(), Error> {
    let chunks = |keys: &Keyring| {
        let range = keys.range(Part::Resource);
        let (end, step) = (range.end.min(size), MAX_EXPORTED_RECORDS);
        (range.start..end)
            .step_by(step as usize)
            .map(move |first| first..=end.min(first + step) - 1)
    };
    let exports =
        keys.all().flat_map(|keys| chunks(keys).map(|it| keys.export(it, &[Part::Resource])));
    for (place, export) in exports.enumerate() {
        let path = folder.join(place.to_string());
        fs::write(&path, export?).map_err(failed("write", &path))?;
    }
    Ok(())
}

/// Leaves out the zeros that a writer keeps ahead of its last frame. Frames end at multiples of 8.
fn copy_trimmed(from: &Path, to: &Path) -> io::Result<()> {
    let copy = File::options().read(true).write(true).create_new(true).open(to)?;
    let length = io::copy(&mut File::open(from)?, &mut &copy)?;
    let (mut end, mut buffer) = (length, [0; 4096]);
    while end > 0 {
        let start = end.saturating_sub(buffer.len() as u64);
        let chunk = buffer.split_at_mut((end - start) as usize).0;
        copy.read_exact_at(chunk, start)?;
        if let Some(last) = chunk.iter().rposition(|byte| *byte != 0) {
            return copy.set_len((start + last as u64 + 1).next_multiple_of(8).min(length));
        }
        end = start;
    }
    Ok(())
}

fn made(folder: PathBuf) -> Result<PathBuf, Error> {
    fs::create_dir_all(&folder).map_err(failed("make", &folder))?;
    Ok(folder)
}

pub(super) const HISTORY: &str = "history.jsonl";
