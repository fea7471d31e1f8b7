//! Reading and checking frames on a second thread, a bounded way ahead of their reader.

use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread::{self, JoinHandle};

use crate::Hash;
use crate::frame::Frame;
use crate::scan::Scan;

/// The frames of a scan, up to its end or its first error. The scan then comes back, so that the
/// reader meets that end or error itself.
pub(crate) struct ReadAhead {
    batch: Batch,
    /// How many of the batch's frames and bytes were given out.
    given: (usize, usize),
    full: Receiver<Batch>,
    used: Sender<Batch>,
    worker: JoinHandle<Scan>,
}

#[derive(Default)]
struct Batch {
    frames: Vec<Outline>,
    /// Each frame's skeleton and sealed parts.
    bytes: Vec<u8>,
}

struct Outline {
    index: u64,
    place: u16,
    leaf_hash: Hash,
    lengths: [usize; 3],
}

impl ReadAhead {
    /// Nothing, if there is no second core or thread to be had.
    pub(crate) fn start(scan: Scan) -> Option<Self> {
        thread::available_parallelism().ok().filter(|cores| cores.get() > 1)?;
        let ((filled, full), (used, spare)) = (sync_channel(BATCHES_AHEAD), channel());
        let worker = thread::Builder::new().name("read-ahead".into());
        let worker = worker.spawn(move || fill(scan, &filled, &spare)).ok()?;
        Some(Self { batch: Batch::default(), given: (0, 0), full, used, worker })
    }

    /// Waits for the next frame, unless the thread has given its last.
    #[inline]
    pub(crate) fn is_drained(&mut self) -> bool {
        while self.given.0 == self.batch.frames.len() {
            let Ok(next) = self.full.recv() else { return true };
            // A thread that has ended needs no more room.
            let _ = self.used.send(std::mem::replace(&mut self.batch, next));
            self.given = (0, 0);
        }
        false
    }

    /// The frame that [`Self::is_drained`] waited for.
    #[inline]
    pub(crate) fn next(&mut self) -> Option<Frame<'_>> {
        let &Outline { index, place, leaf_hash, lengths } = self.batch.frames.get(self.given.0)?;
        let mut bytes = self.batch.bytes.get(self.given.1..)?;
        self.given = (self.given.0 + 1, self.given.1 + lengths.iter().sum::<usize>());
        let [leaf, resource, detail] = lengths.map(|length| bytes.split_off(..length));
        Some(Frame { index, place, leaf: leaf?, leaf_hash, sealed: [resource?, detail?] })
    }

    /// The scan, which stands after the last frame of a drained thread.
    pub(crate) fn finish(self) -> Scan {
        self.worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Also ends once the reader is dropped.
fn fill(mut scan: Scan, filled: &SyncSender<Batch>, spare: &Receiver<Batch>) -> Scan {
    loop {
        let mut batch = spare.try_recv().unwrap_or_default();
        batch.frames.clear();
        batch.bytes.clear();
        while batch.bytes.len() < BATCH_BYTES
            && batch.frames.len() < BATCH_FRAMES
            && let Ok(Some(Frame { index, place, leaf, leaf_hash, sealed })) = scan.next()
        {
            let pieces = [leaf, sealed[0], sealed[1]];
            batch.frames.push(Outline {
                index,
                place,
                leaf_hash,
                lengths: pieces.map(<[u8]>::len),
            });
            pieces.iter().for_each(|piece| batch.bytes.extend_from_slice(piece));
        }
        if batch.frames.is_empty() || filled.send(batch).is_err() {
            return scan;
        }
    }
}

const BATCHES_AHEAD: usize = 4;
const BATCH_BYTES: usize = 240 << 10;
const BATCH_FRAMES: usize = 2048;
