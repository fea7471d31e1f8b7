//! Reads what postcard wrote of a record, and no other spelling of it.
//!
//! Postcard's own reader takes padded numbers, and copies a hash a byte at a time, which was a
//! fifth of an audit's time. A test holds this one to it.

use crate::{
    Answer, Call, Completion, Event, MAX_ACTION_BYTES, MAX_NAME_BYTES, Record, StateRef, StopEnd,
    StopSource, Trace, Verdict,
};

/// The bytes of a skeleton that are not read yet. Each method gives `None` if they are malformed.
pub(crate) struct Fields<'a>(pub(crate) &'a [u8]);

impl<'a> Fields<'a> {
    /// All that follows the hashes of the sealed parts.
    #[inline]
    pub(crate) fn record(mut self) -> Option<Record<'a>> {
        let zigzag = self.number()?;
        let record = Record {
            time_micros: (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed(),
            state: self
                .optional(|it| Some(StateRef { block: it.number()?, digest: *it.bytes()? }))?,
            observe: self.one_of(&[false, true])?,
            event: self.event()?,
        };
        self.0.is_empty().then_some(record)
    }

    #[inline]
    fn event(&mut self) -> Option<Event<'a>> {
        use Completion::{Abandoned, Cancelled, Failed, Succeeded, TimedOut, Unknown};
        Some(match self.byte()? {
            0 => Event::Intent(self.call()?),
            1 => Event::Outcome {
                intent: self.number()?,
                result: self
                    .one_of(&[Succeeded, Failed, Cancelled, TimedOut, Abandoned, Unknown])?,
                cost: self.number()?,
            },
            2 => Event::Refusal(self.call()?),
            3 => Event::Escalation(self.call()?),
            4 => Event::Approval {
                escalation: self.number()?,
                approver: self.optional(Self::name)?,
                answer: self.one_of(&[Answer::Approved, Answer::Rejected, Answer::Expired])?,
            },
            5 => Event::HostStart { software: self.name()? },
            6 => Event::HostStop,
            7 => Event::ModeChange,
            8 => Event::StopStart {
                target: self.name()?,
                entry: self.optional(Self::bytes)?.copied(),
                source: self.one_of(&[StopSource::Tail, StopSource::Direct])?,
            },
            9 => Event::StopEnd {
                target: self.name()?,
                entry: self.optional(Self::bytes)?.copied(),
                cause: self.one_of(&[StopEnd::Final, StopEnd::Dropped, StopEnd::Expired])?,
            },
            10 => Event::Exchange {
                agent: self.name()?,
                mandate: self.optional(Self::name)?,
                run: self.optional(Self::name)?,
                trace: self.optional(Self::trace)?,
                model: self.name()?,
            },
            11 => Event::Marker { label: self.name()? },
            kind @ 12..=127 => Event::Unknown { kind, body: std::mem::take(&mut self.0) },
            128.. => return None,
        })
    }

    #[inline]
    fn call(&mut self) -> Option<Call<'a>> {
        Some(Call {
            agent: self.name()?,
            mandate: self.optional(Self::name)?,
            run: self.optional(Self::name)?,
            trace: self.optional(Self::trace)?,
            action: self.text(MAX_ACTION_BYTES)?,
            verdict: self.one_of(&[Verdict::Allow, Verdict::Deny, Verdict::Escalate])?,
            cause: self.optional(Self::name)?,
            cost: self.number()?,
            approval: self.optional(Self::number)?,
        })
    }

    #[inline]
    fn trace(&mut self) -> Option<Trace> {
        let (correlation, call) = (*self.bytes()?, *self.bytes()?);
        Some(Trace { correlation, call, parent: self.optional(Self::bytes)?.copied() })
    }

    #[inline]
    pub(crate) fn optional<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<Option<T>> {
        match self.byte()? {
            0 => Some(None),
            1 => read(self).map(Some),
            _ => None,
        }
    }

    #[inline]
    fn name(&mut self) -> Option<&'a str> {
        self.text(MAX_NAME_BYTES)
    }

    #[inline]
    fn text(&mut self, limit: usize) -> Option<&'a str> {
        let length = usize::try_from(self.number()?).ok().filter(|length| *length <= limit)?;
        str::from_utf8(self.0.split_off(..length)?).ok()
    }

    #[inline]
    fn one_of<T: Copy>(&mut self, codes: &[T]) -> Option<T> {
        codes.get(usize::from(self.byte()?)).copied()
    }

    /// LEB128, in its shortest form.
    #[inline]
    fn number(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                let (is_padded, overflows) = (byte == 0 && shift > 0, byte > 1 && shift == 63);
                return (!is_padded && !overflows).then_some(value);
            }
        }
        None
    }

    #[inline]
    pub(crate) fn bytes<const N: usize>(&mut self) -> Option<&'a [u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(first)
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::skeleton::{self, encode_body};

    /// What postcard reads, if the writer would spell it in just these bytes.
    fn by_postcard(body: &[u8]) -> Option<Record<'_>> {
        let (time_micros, state, observe, event) = postcard::from_bytes(body).ok()?;
        let record = Record { time_micros, state, observe, event };
        (encode_body(&record).ok()? == body).then_some(record)
    }

    fn agrees(body: &[u8]) -> bool {
        let ours = Fields(body).record().filter(|it| !matches!(it.event, Event::Unknown { .. }));
        assert_eq!(ours, by_postcard(body), "{}", hex::encode(body));
        ours.is_some()
    }

    #[test]
    fn it_reads_just_what_postcard_writes_after_any_small_change_to_any_kind() {
        let mut accepted = 0;
        for line in include_str!("../tests/record/golden.hex").lines().skip(1) {
            let frame = hex::decode(line).unwrap();
            let length = usize::from(u16::from_le_bytes([frame[2], frame[3]]));
            let (_, body) = skeleton::split(&frame[crate::frame::HEADER..][..length]).unwrap();
            assert!(agrees(body));
            for (at, &was) in body.iter().enumerate() {
                let (before, after) = (&body[..at], &body[at + 1..]);
                let bytes = (0..13).chain([0x7f, 0x80, 0xff]).map(|byte| vec![byte]);
                for new in bytes.chain([vec![], vec![was | 0x80, 0], vec![was, was]]) {
                    accepted += u32::from(agrees(&[before, &new, after].concat()));
                }
                assert!(!agrees(before));
            }
        }
        assert!(accepted > 10_000, "{accepted}");
    }

    #[test]
    fn it_agrees_with_postcard_at_the_limits_of_numbers_and_texts() {
        let long = "x".repeat(MAX_ACTION_BYTES + 1);
        let spelt = |time: i64, agent, action, cost| {
            let call = Call { cost, ..Call::new(&long[..agent], &long[..action], Verdict::Deny) };
            postcard::to_stdvec(&(time, None::<StateRef>, false, Event::Refusal(call))).unwrap()
        };
        assert!(agrees(&spelt(i64::MIN, MAX_NAME_BYTES, MAX_ACTION_BYTES, u64::MAX)));
        assert!(agrees(&spelt(i64::MAX, 0, 0, 1 << 63)) && agrees(&spelt(-1, 0, 0, 128)));
        assert!(!agrees(&spelt(0, MAX_NAME_BYTES + 1, 0, 0)));
        assert!(!agrees(&spelt(0, 0, MAX_ACTION_BYTES + 1, 0)));
        let mut too_large = spelt(i64::MIN, 0, 0, 0);
        too_large[9] = 2;
        assert!(!agrees(&too_large));
    }
}
