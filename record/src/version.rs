//! Telling the work of a later release from damage.

use crate::Error;

/// Refuses bytes that start with `stem` and a version after 1, such as `qkernel-excerpt/2`.
pub(crate) fn refuse_later(what: &'static str, stem: &str, bytes: &[u8]) -> Result<(), Error> {
    let rest = bytes.strip_prefix(stem.as_bytes()).unwrap_or_default();
    let digits = rest.split(|byte| !byte.is_ascii_digit()).next().unwrap_or_default();
    match str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()) {
        Some(version @ 2..) => Err(Error::LaterFormat { what, version }),
        _ => Ok(()),
    }
}
