//! History files: JSON Lines, one entry a line, in order.

mod error;
mod feed;
mod reader;
mod writer;

pub use error::HistoryError;
pub use feed::FileFeed;
pub use reader::HistoryReader;
pub use writer::HistoryWriter;

use qkernel_charter::Entry;

use crate::{Mark, Placed};
use error::Flaw;

/// The most bytes in a line. An entry that Hive can carry needs under 64 KiB, however it is escaped.
const MAX_LINE_BYTES: usize = 1 << 20;

/// Holds a file's entries to the chain's order and its spelling of accounts.
#[derive(Debug, Default)]
struct Order {
    latest: Option<Mark>,
}

impl Order {
    fn admit(&mut self, placed: &Placed) -> Result<(), Flaw> {
        // The fold would take `@Acme-Ops` for a stranger, and the file would silently say something else.
        let is_retyped = |it: char| it == '@' || it.is_uppercase() || it.is_whitespace();
        let Entry { required_auths, required_posting_auths, .. } = &placed.entry;
        let mut signers = required_auths.iter().chain(required_posting_auths);
        if let Some(signer) = signers.find(|signer| signer.contains(is_retyped)) {
            return Err(Flaw::Signer(format!("{signer:.40}")));
        }
        let next = placed.mark();
        match self.latest {
            _ if next.block == 0 => Err(Flaw::BlockZero),
            Some(before) if next.block < before.block || next.time < before.time => {
                Err(Flaw::OutOfOrder { before, next })
            }
            _ => {
                self.latest = Some(next);
                Ok(())
            }
        }
    }
}
