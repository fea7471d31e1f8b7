//! What both ends share of a session: Noise NX, and cutting messages into pieces that fit a frame.

use serde::de::DeserializeOwned;
use snow::{Builder, HandshakeState, TransportState};

use crate::frame::{Frame, Kind, MAX_FRAME_BYTES};

pub(crate) struct Session {
    transport: TransportState,
    /// The handshake's hash. It covers a fresh key of each end, so a statement of it fits no other session.
    hash: String,
}

/// A part of a message.
pub(crate) struct Piece {
    pub(crate) is_last: bool,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) fn builder() -> Result<Builder<'static>, snow::Error> {
    Builder::new("Noise_NX_25519_ChaChaPoly_SHA256".parse()?).prologue(b"qkernel-airlock/1")
}

pub(crate) fn greeting(handshake: &mut HandshakeState, kind: Kind) -> Result<Frame, snow::Error> {
    let mut body = vec![0; MAX_FRAME_BYTES];
    let length = handshake.write_message(&[], &mut body)?;
    body.truncate(length);
    Ok(Frame { kind, body })
}

impl Session {
    pub(crate) fn start(handshake: HandshakeState) -> Result<Self, snow::Error> {
        let hash = hex::encode(handshake.get_handshake_hash());
        Ok(Self { transport: handshake.into_transport_mode()?, hash })
    }

    /// What the gateway signs with its host key.
    pub(crate) fn gateway_statement(&self) -> String {
        format!("qkernel/1 gateway\n{}", self.hash)
    }

    /// What the enclave's TPM quotes.
    pub(crate) fn enclave_statement(&self) -> String {
        format!("qkernel/1 session\n{}", self.hash)
    }

    pub(crate) fn seal(&mut self, kind: Kind, piece: &Piece) -> Result<Frame, snow::Error> {
        let plain = [&[u8::from(piece.is_last)], piece.bytes.as_slice()].concat();
        let mut body = vec![0; MAX_FRAME_BYTES];
        let length = self.transport.write_message(&plain, &mut body)?;
        body.truncate(length);
        Ok(Frame { kind, body })
    }

    /// A frame that does not open leaves the session as it was.
    pub(crate) fn open(&mut self, frame: &Frame) -> Option<Piece> {
        let mut plain = [0; MAX_FRAME_BYTES];
        let length = self.transport.read_message(&frame.body, &mut plain).ok()?;
        let (&is_last, bytes) = plain.get(..length)?.split_first()?;
        Some(Piece { is_last: is_last == 1, bytes: bytes.to_vec() })
    }
}

impl Piece {
    /// Says "go on" to the end that is sending a long message.
    pub(crate) const NEXT: Self = Self { is_last: false, bytes: Vec::new() };

    pub(crate) fn cut(message: &[u8]) -> std::vec::IntoIter<Self> {
        let pieces = message.chunks(PIECE_BYTES);
        let count = pieces.len();
        let piece =
            |(at, bytes): (usize, &[u8])| Self { is_last: at + 1 == count, bytes: bytes.into() };
        pieces.enumerate().map(piece).collect::<Vec<_>>().into_iter()
    }
}

pub(crate) fn parse<T: DeserializeOwned>(message: &[u8]) -> Option<T> {
    postcard::take_from_bytes(message).ok().filter(|(_, rest)| rest.is_empty()).map(|(it, _)| it)
}

/// Leaves room for the kind, the flag, the tag, the checksum and the encoding.
const PIECE_BYTES: usize = MAX_FRAME_BYTES - 32;
