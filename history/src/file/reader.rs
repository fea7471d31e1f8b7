//! Reading a history file, one line in memory at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use qkernel_hive::TransactionId;
use serde::Deserialize;

use super::{Flaw, HistoryError, MAX_LINE_BYTES, Order};
use crate::Placed;

/// The entries of a history file. It ends after the first error.
///
/// CRLF, byte-order marks, blank lines and other fields make no difference. A line has at most 1 MiB.
///
/// ```
/// use qkernel_history::HistoryReader;
///
/// let text = r#"{"block": 7, "time": "2031-01-01T00:00:21Z", "required_auths": ["acme-ops"], "required_posting_auths": [], "json": "{}"}"#;
/// for placed in HistoryReader::new("example", text.as_bytes()) {
///     assert_eq!(placed?.entry.block, 7);
/// }
/// # Ok::<(), qkernel_history::HistoryError>(())
/// ```
#[derive(Debug)]
pub struct HistoryReader<R = BufReader<File>> {
    name: String,
    input: R,
    line: Vec<u8>,
    lines_read: u64,
    order: Order,
    failed: bool,
}

impl HistoryReader {
    /// Opens the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, HistoryError> {
        let name = path.as_ref().display().to_string();
        match File::open(path) {
            Ok(file) => Ok(Self::new(name, BufReader::new(file))),
            Err(error) => {
                Err(HistoryError { file: name, line: None, flaw: Flaw::Unreadable(error) })
            }
        }
    }
}

impl<R: BufRead> HistoryReader<R> {
    /// Reads any stream, which messages call `name`.
    pub fn new(name: impl Into<String>, input: R) -> Self {
        let (name, order) = (name.into(), Order::default());
        Self { name, input, line: Vec::new(), lines_read: 0, order, failed: false }
    }

    fn next_entry(&mut self) -> Result<Option<Placed>, Flaw> {
        loop {
            self.line.clear();
            self.lines_read += 1;
            let mut bounded = (&mut self.input).take(MAX_LINE_BYTES as u64 + 1);
            match bounded.read_until(b'\n', &mut self.line).map_err(Flaw::Unreadable)? {
                0 => return Ok(None),
                length if length > MAX_LINE_BYTES => return Err(Flaw::TooLong),
                _ => {}
            }
            let text = str::from_utf8(&self.line).map_err(|_| Flaw::NotUtf8)?;
            // Files that were joined have a byte-order mark on later lines too.
            let text = text.trim_start_matches('\u{feff}').trim_ascii_end();
            if !text.is_empty() {
                let placed = parse(text)?;
                self.order.admit(&placed)?;
                return Ok(Some(placed));
            }
        }
    }
}

impl<R: BufRead> Iterator for HistoryReader<R> {
    type Item = Result<Placed, HistoryError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let next = self.next_entry().map_err(|flaw| {
            self.failed = true;
            let line = (!matches!(flaw, Flaw::Unreadable(_))).then_some(self.lines_read);
            HistoryError { file: self.name.clone(), line, flaw }
        });
        next.transpose()
    }
}

fn parse(line: &str) -> Result<Placed, Flaw> {
    #[derive(Deserialize)]
    struct Carrier {
        transaction: TransactionId,
    }

    /// The line with which a later version begins. Version 1 has none.
    #[derive(Deserialize)]
    struct Heading {
        version: u64,
    }

    // serde would also take a list of the five values.
    if !line.trim_ascii_start().starts_with('{') {
        return Err(Flaw::NotAnEntry("it does not begin with {".into()));
    }
    let entry = serde_json::from_str(line).map_err(|error| match serde_json::from_str(line) {
        Ok(Heading { version }) if version > 1 => Flaw::LaterVersion(version),
        _ => Flaw::from_json(&error),
    })?;
    // The protocol has no such field, so another writer may mean something else by it.
    let carrier = serde_json::from_str::<Carrier>(line).ok();
    Ok(Placed { entry, transaction: carrier.map(|it| it.transaction.to_string()) })
}
