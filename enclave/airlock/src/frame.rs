//! A frame is a kind, a body and a CRC-32, in COBS between two zero bytes. No frame holds a zero, so
//! whatever noise does, the next zero starts afresh.

use serde::{Deserialize, Serialize};

/// The most bytes between two zeros.
pub const MAX_FRAME_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    pub(crate) kind: Kind,
    pub(crate) body: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Hello = 1,
    Welcome = 2,
    Ask = 3,
    Tell = 4,
    NoSession = 5,
}

/// What an end of the line has thrown away, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dropped {
    /// Runs of bytes with a bad encoding or checksum.
    pub damaged: u64,
    /// Runs of bytes, and messages, over the size limit.
    pub oversized: u64,
    /// Whole frames of an unknown kind, or of one that has no place here.
    pub unexpected: u64,
    /// Whole frames that are not the next of this session.
    pub unauthentic: u64,
    /// Authentic messages that break the grammar.
    pub malformed: u64,
}

impl Dropped {
    /// All causes together.
    pub fn total(&self) -> u64 {
        self.damaged + self.oversized + self.unexpected + self.unauthentic + self.malformed
    }
}

impl Frame {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut plain = [&[self.kind as u8], self.body.as_slice()].concat();
        plain.extend(crc32fast::hash(&plain).to_be_bytes());
        [&[0], cobs::encode_vec(&plain).as_slice(), &[0]].concat()
    }

    fn decode(run: &[u8], dropped: &mut Dropped) -> Option<Self> {
        let plain = cobs::decode_vec(run).unwrap_or_default();
        let checked = plain
            .split_last_chunk()
            .filter(|(rest, sum)| crc32fast::hash(rest) == u32::from_be_bytes(**sum));
        let Some((&kind, body)) = checked.and_then(|(rest, _)| rest.split_first()) else {
            dropped.damaged += 1;
            return None;
        };
        let kinds = [Kind::Hello, Kind::Welcome, Kind::Ask, Kind::Tell, Kind::NoSession];
        let kind = kinds.into_iter().find(|it| *it as u8 == kind);
        dropped.unexpected += u64::from(kind.is_none());
        Some(Self { kind: kind?, body: body.to_vec() })
    }
}

/// Finds frames in a stream, in bounded memory.
#[derive(Default)]
pub(crate) struct Deframer {
    run: Vec<u8>,
    is_oversized: bool,
}

impl Deframer {
    pub(crate) fn push(&mut self, byte: u8, dropped: &mut Dropped) -> Option<Frame> {
        if byte == 0 {
            let Self { run, is_oversized } = std::mem::take(self);
            return (!is_oversized && !run.is_empty()).then(|| Frame::decode(&run, dropped))?;
        }
        if self.run.len() < MAX_FRAME_BYTES {
            self.run.push(byte);
        } else if !self.is_oversized {
            self.is_oversized = true;
            dropped.oversized += 1;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(stream: &[u8]) -> (Vec<Frame>, Dropped) {
        let (mut deframer, mut dropped) = (Deframer::default(), Dropped::default());
        let frames = stream.iter().filter_map(|byte| deframer.push(*byte, &mut dropped)).collect();
        (frames, dropped)
    }

    #[test]
    fn no_flipped_bit_gives_another_frame_and_the_next_frame_is_found() {
        let frame = Frame { kind: Kind::Ask, body: (0..=255).collect() };
        let next = Frame { kind: Kind::Tell, body: vec![0, 0, 7] };
        for bit in 0..frame.encode().len() * 8 {
            let mut stream = frame.encode();
            stream[bit / 8] ^= 1 << (bit % 8);
            stream.extend(next.encode());
            let (frames, dropped) = read(&stream);
            assert_eq!(frames, std::slice::from_ref(&next), "bit {bit}");
            assert!(dropped.damaged > 0);
        }
    }

    #[test]
    fn an_endless_run_and_an_unknown_kind_are_each_counted_once() {
        let unknown = [&[9], &crc32fast::hash(&[9]).to_be_bytes()[..]].concat();
        let frame = Frame { kind: Kind::NoSession, body: Vec::new() };
        let stream = [vec![1; 50_000], vec![0], cobs::encode_vec(&unknown), frame.encode()];
        let dropped = Dropped { oversized: 1, unexpected: 1, ..Dropped::default() };
        assert_eq!(read(&stream.concat()), (vec![frame], dropped));
    }

    #[test]
    fn the_bytes_of_a_frame_never_change() {
        let frame = Frame { kind: Kind::Ask, body: vec![0, 1] };
        assert_eq!(hex::encode(frame.encode()), "00020303018a0357dd00");
    }

    #[test]
    fn a_frame_has_at_most_1024_bytes() {
        for (length, oversized) in [(1024, 0), (1025, 1)] {
            assert_eq!(read(&[vec![1; length], vec![0]].concat()).1.oversized, oversized);
        }
    }
}
