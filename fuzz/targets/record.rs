//! Record segments. A fuzzer cannot guess a checksum, so the first byte picks what the rest is: a
//! whole segment, edits to the golden one, skeletons to frame rightly, or an excerpt.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use qkernel_charter::Hash;
use qkernel_fuzz::{assert_printable, seed};
use qkernel_record::{Error, Excerpt, Log, LogKey, Options, Part, Reader, Stored, TreeHead};
use tempfile::TempDir;

libfuzzer_sys::fuzz_target!(init: seed("record", seeds()), |input: &[u8]| run(input));

fn run(input: &[u8]) {
    let Some((mode, rest)) = input.split_first() else { return };
    match mode % 4 {
        0 => read_and_reopen(rest),
        1 => read_and_reopen(&edited(rest)),
        2 => read_and_reopen(&framed(rest)),
        _ => {
            let Ok(excerpt) = Excerpt::from_bytes(rest).map_err(assert_printable) else { return };
            assert_eq!(excerpt.records().count(), excerpt.indexes().count());
            if excerpt.verify(&GOLDEN.head).is_ok() {
                assert!(excerpt.records().all(|it| it.leaf() == GOLDEN.leaves[it.index as usize]));
            }
        }
    }
}

fn read_and_reopen(segment: &[u8]) {
    let dir = holding(segment);
    let read = read(&dir).map_err(assert_printable);
    if Reader::open(&dir).and_then(|reader| reader.verify(&[GOLDEN.head])).is_ok() {
        assert!(read.as_ref().unwrap().0.starts_with(&GOLDEN.leaves));
    }

    // A writer takes up only what a reader accepts, and loses none of it.
    let mut options = Options::default();
    (options.key, options.segment_bytes) = (Some(key()), 4096);
    if let Ok(log) = Log::open(&dir, NAME, options).map_err(assert_printable) {
        let (_, head) = read.unwrap();
        assert_eq!(log.head_at(head.size).unwrap(), head);
    }
}

fn read(dir: &TempDir) -> Result<(Vec<Vec<u8>>, TreeHead), Error> {
    let reader = Reader::open(dir)?;
    let (keys, mut records, mut leaves) = (reader.keyring(&key()), reader.records(&[])?, vec![]);
    while let Some(stored) = records.next_record()? {
        let alone = Stored::from_pieces(stored.index, stored.leaf(), None, None).unwrap();
        assert_eq!(alone.record, stored.record);
        drop(keys.as_ref().map(|keys| stored.open(Part::Resource, keys)));
        leaves.push(stored.leaf().to_vec());
    }
    Ok((leaves, records.finish()?.head))
}

/// Each four bytes are an offset, a length and the byte to fill that stretch with.
fn edited(edits: &[u8]) -> Vec<u8> {
    let mut segment = GOLDEN.segment.clone();
    for &[low, high, length, byte] in edits.as_chunks().0 {
        let start = usize::from(u16::from_le_bytes([low, high])) % segment.len();
        segment.iter_mut().skip(start).take(1 + usize::from(length)).for_each(|it| *it = byte);
    }
    segment
}

/// Each skeleton follows one byte of length. `docs/record.md` gives the frame.
fn framed(mut skeletons: &[u8]) -> Vec<u8> {
    let (mut segment, log_id) = (GOLDEN.segment[..192].to_vec(), &GOLDEN.segment[24..40]);
    for index in 0_u64.. {
        let Some((&length, rest)) = skeletons.split_first() else { break };
        let Some((leaf, rest)) = rest.split_at_checked(length.into()) else { break };
        let header = [&[b'q', b'k', length, 0, 0, 0, 0, 0][..], &index.to_le_bytes(), &[0; 4]];
        let check = Hash::of(&[log_id, &header.concat()].concat()).0;
        segment.extend([&header.concat(), &check[..4], leaf].concat());
        segment.resize(segment.len().next_multiple_of(8), 0);
        segment.extend(&Hash::of(&[&[0], leaf].concat()).0[..8]);
        skeletons = rest;
    }
    segment
}

fn seeds() -> Vec<Vec<u8>> {
    let mut skeletons = vec![2];
    for leaf in &GOLDEN.leaves {
        // Without the hashes of sealed parts, which `framed` does not write.
        let mut body = &leaf[1..];
        (0..2).for_each(|_| body = &body[1 + 32 * usize::from(body[0])..]);
        skeletons.extend([&[3 + body.len() as u8, 1, 0, 0], body].concat());
    }
    assert_eq!(read(&holding(&framed(&skeletons[1..]))).unwrap().0.len(), GOLDEN.leaves.len());
    let dir = holding(&GOLDEN.segment);
    let excerpt = Reader::open(&dir).unwrap().excerpt(1..=3, &[Part::Resource], &GOLDEN.head);
    let excerpt = [vec![3], excerpt.unwrap().to_bytes()].concat();
    vec![[&[0], GOLDEN.segment.as_slice()].concat(), vec![1, 0, 2, 255, 0], skeletons, excerpt]
}

fn holding(segment: &[u8]) -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("0000000000000000.seg"), segment).unwrap();
    dir
}

fn key() -> LogKey {
    LogKey::from_bytes([7; 32])
}

struct Golden {
    segment: Vec<u8>,
    leaves: Vec<Vec<u8>>,
    head: TreeHead,
}

static GOLDEN: LazyLock<Golden> = LazyLock::new(|| {
    let text: String = include_str!("../../record/tests/record/golden.hex").lines().collect();
    let segment = hex::decode(text).unwrap();
    let (leaves, head) = read(&holding(&segment)).unwrap();
    Golden { segment, leaves, head }
});

const NAME: &str = "acme-host/tenant-a.2031-01";
