//! A machine that is not the enclave, but has overheard one of its quotes.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::time::Duration;

use qkernel_airlock::{Door, Heard, Line, Quote, Reply};
use qkernel_charter::Ed25519Key;

/// The line to a machine that answers every request with one old quote.
pub struct Impostor {
    door: Door,
    quote: Quote,
    unread: VecDeque<u8>,
}

impl Impostor {
    /// It replays `quote` to that gateway.
    pub fn new(quote: Quote, gateway: Ed25519Key) -> Self {
        Self { door: Door::new([1; 32].into(), vec![gateway]), quote, unread: VecDeque::new() }
    }
}

impl Line for Impostor {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        for byte in bytes {
            self.unread.extend(match self.door.hear(*byte) {
                None => continue,
                Some(Heard::Send(send)) => send,
                Some(Heard::Session(_) | Heard::Request(_)) => {
                    self.door.reply(&Reply::Quote(self.quote.clone()))
                }
            });
        }
        Ok(())
    }

    fn receive(&mut self, into: &mut [u8], _: Duration) -> io::Result<usize> {
        self.unread.read(into)
    }

    fn byte_time(&self) -> Duration {
        Duration::ZERO
    }
}
