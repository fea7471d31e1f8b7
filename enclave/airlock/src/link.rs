//! The gateway's end. It sends a frame again until it is answered, and drops and counts all else.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use qkernel_charter::{Enclave, Rejection, Signature, Visible};
use serde::{Deserialize, Serialize};

use crate::frame::{Deframer, Frame, Kind, MAX_FRAME_BYTES};
use crate::session::{self, Piece, Session};
use crate::{Dropped, MAX_MESSAGE_BYTES, Reply, Request};

/// A two-way stream of bytes, which may lose or garble any of them.
pub trait Line: Send {
    /// Sends the bytes, or loses those that the line will not take.
    fn send(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// Waits at most `patience` for bytes, and says how many came.
    fn receive(&mut self, into: &mut [u8], patience: Duration) -> io::Result<usize>;
    /// How long a byte takes.
    fn byte_time(&self) -> Duration;
}

/// Asks an enclave, once a fresh quote has shown what it runs.
pub struct Link {
    wire: Wire,
    /// Only [`Link::connect`] sets it, and any error clears it.
    attested: Option<Session>,
}

/// What has crossed the line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traffic {
    /// Bytes to the enclave.
    pub sent: u64,
    /// Bytes from it.
    pub received: u64,
    /// Frames that were sent again.
    pub repeats: u64,
    /// What came and was thrown away.
    pub dropped: Dropped,
}

/// Why there is no answer. The session is over, and [`Link::connect`] starts another.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum LinkError {
    #[error("the line failed: {0}")]
    Io(#[from] io::Error),
    #[error(
        "the enclave did not answer within {0:?}; check that it runs, and the cable and its speed"
    )]
    Silent(Duration),
    #[error("there is no session with the enclave, as after its restart")]
    NoSession,
    #[error(
        "the enclave does not know this gateway; its `gateways` setting must list the key that `qk gateway key` prints"
    )]
    UnknownGateway,
    #[error("the enclave gives no quote; check its TPM. Unattested, it says: {}", Visible(.0))]
    NoQuote(String),
    #[error("{0}")]
    NotAttested(Box<Rejection>),
    #[error("a message is malformed or over {MAX_MESSAGE_BYTES} bytes")]
    Malformed,
    #[error("the session's encryption failed: {0}")]
    Noise(String),
}

struct Wire {
    line: Box<dyn Line>,
    patience: Duration,
    deframer: Deframer,
    unread: VecDeque<u8>,
    /// The last frame taken, which comes again if we repeated ours.
    last: Option<Frame>,
    traffic: Traffic,
}

impl Link {
    /// It gives up on a frame that has had no answer for `patience`.
    pub fn new(line: impl Line + 'static, patience: Duration) -> Self {
        let (deframer, unread, last, traffic) = Default::default();
        let wire = Wire { line: Box::new(line), patience, deframer, unread, last, traffic };
        Self { wire, attested: None }
    }

    /// Starts a session, and gives the first of the `accepted` registrations that its quote fits.
    /// `sign` signs a text with the gateway's host key.
    pub fn connect<'e>(
        &mut self,
        accepted: &'e [Enclave],
        sign: impl FnOnce(&str) -> Signature,
    ) -> Result<&'e Enclave, LinkError> {
        self.attested = None;
        let mut handshake = session::builder()?.build_initiator()?;
        let hello = session::greeting(&mut handshake, Kind::Hello)?;
        self.wire.exchange(&hello, Kind::Welcome, |welcome| {
            handshake.read_message(&welcome.body, &mut []).ok()
        })?;
        let mut session = Session::start(handshake)?;
        let (signature, statement) =
            (sign(&session.gateway_statement()), session.enclave_statement());
        let quote = match self.wire.ask(&mut session, &signature)? {
            Reply::Quote(quote) => quote,
            Reply::UnknownGateway => return Err(LinkError::UnknownGateway),
            Reply::Refused(why) => return Err(LinkError::NoQuote(format!("{why:.200}"))),
            _ => return Err(LinkError::Malformed),
        };
        let mut failure = None;
        for enclave in accepted {
            match enclave.vouches(&statement, Some(&quote.attest), quote.signature) {
                Ok(()) => {
                    self.attested = Some(session);
                    return Ok(enclave);
                }
                Err(cause) => failure = failure.or(Some(LinkError::NotAttested(cause.into()))),
            }
        }
        Err(failure.unwrap_or(LinkError::NoSession))
    }

    /// Has the enclave carry out `request`, exactly once if this returns a reply.
    pub fn ask(&mut self, request: &Request) -> Result<Reply, LinkError> {
        let mut session = self.attested.take().ok_or(LinkError::NoSession)?;
        let reply = self.wire.ask(&mut session, request)?;
        self.attested = Some(session);
        Ok(reply)
    }

    /// Ends the session, and counts a reply that was well encoded but is not what was asked for.
    pub fn reject(&mut self) -> LinkError {
        self.attested = None;
        self.wire.traffic.dropped.malformed += 1;
        LinkError::Malformed
    }

    /// Whether there is an attested session.
    pub fn is_connected(&self) -> bool {
        self.attested.is_some()
    }

    /// The counts so far.
    pub fn traffic(&self) -> Traffic {
        self.wire.traffic
    }
}

impl Wire {
    fn ask(&mut self, session: &mut Session, request: &impl Serialize) -> Result<Reply, LinkError> {
        let message = postcard::to_stdvec(request).ok().filter(|it| it.len() <= MAX_MESSAGE_BYTES);
        let mut outbox = Piece::cut(&message.ok_or(LinkError::Malformed)?);
        let mut inbox = Vec::new();
        loop {
            let frame = session.seal(Kind::Ask, &outbox.next().unwrap_or(Piece::NEXT))?;
            let piece = self.exchange(&frame, Kind::Tell, |frame| session.open(frame))?;
            // The enclave waits its turn and then says something in every frame, so this loop ends.
            let is_in_turn = (outbox.len() == 0) != piece.bytes.is_empty();
            inbox.extend(piece.bytes);
            if inbox.len() > MAX_MESSAGE_BYTES {
                self.traffic.dropped.oversized += 1;
                return Err(LinkError::Malformed);
            }
            if piece.is_last || !is_in_turn {
                let reply = session::parse(&inbox).filter(|_| is_in_turn);
                self.traffic.dropped.malformed += u64::from(reply.is_none());
                return reply.ok_or(LinkError::Malformed);
            }
        }
    }

    fn exchange<T>(
        &mut self,
        frame: &Frame,
        wanted: Kind,
        mut open: impl FnMut(&Frame) -> Option<T>,
    ) -> Result<T, LinkError> {
        let (bytes, started) = (frame.encode(), Instant::now());
        let mut pause = FIRST_PAUSE + self.line.byte_time() * 2 * MAX_FRAME_BYTES as u32;
        loop {
            self.line.send(&bytes)?;
            self.traffic.sent += bytes.len() as u64;
            let deadline = Instant::now() + pause;
            while let Some(frame) = self.next_frame(deadline)? {
                if self.last.as_ref() == Some(&frame) {
                    continue;
                } else if frame.kind == Kind::NoSession && wanted == Kind::Tell {
                    return Err(LinkError::NoSession);
                } else if frame.kind != wanted {
                    self.traffic.dropped.unexpected += 1;
                } else if let Some(opened) = open(&frame) {
                    self.last = Some(frame);
                    return Ok(opened);
                } else {
                    self.traffic.dropped.unauthentic += 1;
                }
            }
            if started.elapsed() >= self.patience {
                return Err(LinkError::Silent(self.patience));
            }
            self.traffic.repeats += 1;
            pause = pause.max((pause * 2).min(LONGEST_PAUSE));
        }
    }

    fn next_frame(&mut self, deadline: Instant) -> io::Result<Option<Frame>> {
        loop {
            while let Some(byte) = self.unread.pop_front() {
                if let Some(frame) = self.deframer.push(byte, &mut self.traffic.dropped) {
                    return Ok(Some(frame));
                }
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(None);
            };
            let mut buffer = [0; MAX_FRAME_BYTES];
            let count = self.line.receive(&mut buffer, left)?;
            self.traffic.received += count as u64;
            self.unread.extend(buffer.iter().take(count));
        }
    }
}

impl From<snow::Error> for LinkError {
    fn from(error: snow::Error) -> Self {
        Self::Noise(error.to_string())
    }
}

/// Longer than the enclave works between two replies.
const FIRST_PAUSE: Duration = Duration::from_millis(400);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
