//! Instants, to the second.

use std::fmt;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};

use super::{InvalidValue, text_form};

/// An instant in UTC, written `2031-01-01T00:00:00Z`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    /// The instant that is `seconds` after the Unix epoch.
    pub const fn from_unix(seconds: i64) -> Self {
        Self(seconds)
    }

    /// Reads an instant as people type it, where the wire takes one form only: with an offset or without, or a date
    /// alone. With no offset it is in UTC, and a date means its first second.
    #[doc(hidden)]
    pub fn typed(text: &str) -> Result<Self, InvalidValue> {
        let text = text.trim();
        let with_offset = || Some(Self(text.parse::<Timestamp>().ok()?.as_second()));
        let in_utc = || Some(Self(text.parse::<DateTime>().ok()?.duration_since(EPOCH).as_secs()));
        // A zone's name would be read and then ignored.
        let instant = text
            .parse()
            .ok()
            .or_else(with_offset)
            .or_else(|| in_utc().filter(|_| !text.contains('[')));
        instant.ok_or_else(|| {
            InvalidValue::new(
                text,
                "a time",
                "use a date such as 2031-01-31, or 2031-01-31T09:30:00Z",
            )
        })
    }

    /// Seconds since the Unix epoch.
    pub const fn unix(self) -> i64 {
        self.0
    }

    /// The instant `seconds` later.
    #[must_use]
    pub const fn plus(self, seconds: u64) -> Self {
        Self(self.0.saturating_add_unsigned(seconds))
    }

    /// Seconds from `earlier` to this instant, or 0 if it is not earlier.
    pub fn seconds_since(self, earlier: Self) -> u64 {
        if self > earlier { self.0.abs_diff(earlier.0) } else { 0 }
    }
}

impl FromStr for Time {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let instant = civil_time(text).map(|civil| Self(civil.duration_since(EPOCH).as_secs()));
        instant.ok_or_else(|| {
            InvalidValue::new(text, "a time", "use a real UTC instant such as 2031-01-31T09:30:00Z")
        })
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}Z", EPOCH.saturating_add(SignedDuration::from_secs(self.0)))
    }
}

text_form!(Time);

/// jiff's own parsers take many more forms than the wire allows, leap seconds among them.
fn civil_time(text: &str) -> Option<DateTime> {
    const SHAPE: &[u8] = b"0000-00-00T00:00:00Z";
    let fits = |(byte, &shape): (u8, &u8)| {
        if shape == b'0' { byte.is_ascii_digit() } else { byte == shape }
    };
    if text.len() != SHAPE.len() || !text.bytes().zip(SHAPE).all(fits) {
        return None;
    }
    let year = text.get(..4)?.parse().ok().filter(|year| *year >= 1)?;
    let pair = |at: usize| text.get(at..at + 2)?.parse().ok();
    DateTime::new(year, pair(5)?, pair(8)?, pair(11)?, pair(14)?, pair(17)?, 0).ok()
}

// Civil time, because jiff's timestamps end a day before the last instant that the wire allows.
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
