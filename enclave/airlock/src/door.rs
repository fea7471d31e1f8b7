//! The enclave's end. It does no I/O: bytes go in, and bytes or requests come out.

use qkernel_charter::Ed25519Key;
use zeroize::Zeroizing;

use crate::frame::{Deframer, Frame, Kind};
use crate::session::{self, Piece, Session};
use crate::{Dropped, MAX_MESSAGE_BYTES, Reply, Request};

/// Turns the line's bytes into requests, each exactly once, however often its frames are sent.
pub struct Door {
    grant_key: Zeroizing<[u8; 32]>,
    gateways: Vec<Ed25519Key>,
    deframer: Deframer,
    knock: Option<Knock>,
    session: Option<Session>,
    inbox: Vec<u8>,
    outbox: std::vec::IntoIter<Piece>,
    /// The last frame taken, and the bytes that answered it.
    last: Option<(Frame, Vec<u8>)>,
    dropped: Dropped,
}

/// A handshake whose gateway has not signed it yet. It leaves the present session alone.
struct Knock {
    hello: Frame,
    welcome: Vec<u8>,
    session: Session,
}

/// What a byte completed.
#[derive(Debug)]
pub enum Heard {
    /// Send these bytes.
    Send(Vec<u8>),
    /// A pinned gateway's session has replaced any other. Answer with a quote of this text, through [`Door::reply`].
    Session(String),
    /// Answer this through [`Door::reply`].
    Request(Request),
}

impl Door {
    /// All state and every grant arrive encrypted to `grant_key`, an X25519 secret, and only from
    /// whoever holds one of the keys in `gateways`.
    pub fn new(grant_key: Zeroizing<[u8; 32]>, gateways: Vec<Ed25519Key>) -> Self {
        let (deframer, knock, session, inbox, outbox, last, dropped) = Default::default();
        Self { grant_key, gateways, deframer, knock, session, inbox, outbox, last, dropped }
    }

    /// Takes the next byte from the line.
    pub fn hear(&mut self, byte: u8) -> Option<Heard> {
        let frame = self.deframer.push(byte, &mut self.dropped)?;
        if let Some((_, answer)) = self.last.as_ref().filter(|(last, _)| *last == frame) {
            return Some(Heard::Send(answer.clone()));
        }
        match frame.kind {
            Kind::Hello => self.welcome(frame).inspect_err(|_| self.dropped.unauthentic += 1).ok(),
            Kind::Ask => self.admit(&frame).or_else(|| self.take(frame)),
            _ => {
                self.dropped.unexpected += 1;
                None
            }
        }
    }

    /// The bytes that answer the last request.
    pub fn reply(&mut self, reply: &Reply) -> Vec<u8> {
        self.outbox = pieces(reply);
        self.answer()
    }

    /// What it has thrown away.
    pub fn dropped(&self) -> Dropped {
        self.dropped
    }

    fn welcome(&mut self, hello: Frame) -> Result<Heard, snow::Error> {
        if let Some(knock) = self.knock.as_ref().filter(|it| it.hello == hello) {
            return Ok(Heard::Send(knock.welcome.clone()));
        }
        let builder = session::builder()?.local_private_key(&*self.grant_key)?;
        let mut handshake = builder.build_responder()?;
        handshake.read_message(&hello.body, &mut [])?;
        let welcome = session::greeting(&mut handshake, Kind::Welcome)?.encode();
        let session = Session::start(handshake)?;
        self.knock = Some(Knock { hello, welcome: welcome.clone(), session });
        Ok(Heard::Send(welcome))
    }

    /// Nothing unless this is the first frame after the knock's handshake, which holds the gateway's signature.
    fn admit(&mut self, frame: &Frame) -> Option<Heard> {
        let piece = self.knock.as_mut()?.session.open(frame)?;
        let mut session = self.knock.take()?.session;
        let statement = session.gateway_statement();
        let is_pinned = session::parse(&piece.bytes).is_some_and(|signature| {
            self.gateways.iter().any(|key| key.verifies(statement.as_bytes(), signature))
        });
        if !is_pinned {
            self.dropped.unauthentic += 1;
            let refusal = pieces(&Reply::UnknownGateway).next()?;
            return Some(Heard::Send(session.seal(Kind::Tell, &refusal).ok()?.encode()));
        }
        let statement = session.enclave_statement();
        (self.inbox, self.outbox) = Default::default();
        (self.session, self.last) = (Some(session), Some((frame.clone(), Vec::new())));
        Some(Heard::Session(statement))
    }

    fn take(&mut self, frame: Frame) -> Option<Heard> {
        let Some(session) = &mut self.session else { return Some(Heard::Send(no_session())) };
        let Some(piece) = session.open(&frame) else {
            self.dropped.unauthentic += 1;
            return None;
        };
        self.last = Some((frame, Vec::new()));
        if self.inbox.len() + piece.bytes.len() > MAX_MESSAGE_BYTES {
            self.dropped.oversized += 1;
            (self.session, self.last) = (None, None);
            return Some(Heard::Send(no_session()));
        }
        self.inbox.extend(piece.bytes);
        if !piece.is_last {
            return Some(Heard::Send(self.answer()));
        }
        Some(match session::parse(&std::mem::take(&mut self.inbox)) {
            Some(request) => Heard::Request(request),
            None => {
                self.dropped.malformed += 1;
                let why = "the request is malformed; run a qk and a qk-enclave of one release";
                Heard::Send(self.reply(&Reply::Refused(why.into())))
            }
        })
    }

    fn answer(&mut self) -> Vec<u8> {
        let piece = self.outbox.next().unwrap_or(Piece::NEXT);
        let sealed = self.session.as_mut().and_then(|it| it.seal(Kind::Tell, &piece).ok());
        let bytes = sealed.map_or_else(no_session, |frame| frame.encode());
        if let Some((_, answer)) = &mut self.last {
            answer.clone_from(&bytes);
        }
        bytes
    }
}

fn pieces(reply: &Reply) -> std::vec::IntoIter<Piece> {
    Piece::cut(&postcard::to_stdvec(reply).unwrap_or_default())
}

fn no_session() -> Vec<u8> {
    Frame { kind: Kind::NoSession, body: Vec::new() }.encode()
}

#[cfg(test)]
mod tests {
    use qkernel_scenario::{HOST, host_public_key, host_signer};

    use super::*;

    fn hear(door: &mut Door, frame: &Frame) -> Option<Heard> {
        frame.encode().into_iter().find_map(|byte| door.hear(byte))
    }

    /// A `Link` would not send it, so this plays the gateway by hand.
    #[test]
    fn the_enclave_ends_a_session_whose_request_passes_a_mebibyte() {
        let mut door = Door::new([1; 32].into(), vec![host_public_key(HOST)]);
        let mut handshake = session::builder().unwrap().build_initiator().unwrap();
        let hello = session::greeting(&mut handshake, Kind::Hello).unwrap();
        let Some(Heard::Send(bytes)) = hear(&mut door, &hello) else { panic!("no welcome") };
        let (mut deframer, mut dropped) = (Deframer::default(), Dropped::default());
        let welcome = bytes.into_iter().find_map(|byte| deframer.push(byte, &mut dropped));
        handshake.read_message(&welcome.unwrap().body, &mut []).unwrap();
        let mut session = Session::start(handshake).unwrap();

        let signature = host_signer(HOST)(&session.gateway_statement());
        for message in [postcard::to_stdvec(&signature).unwrap(), vec![1; MAX_MESSAGE_BYTES + 1]] {
            for piece in Piece::cut(&message) {
                assert!(hear(&mut door, &session.seal(Kind::Ask, &piece).unwrap()).is_some());
            }
        }
        assert_eq!(door.dropped(), Dropped { oversized: 1, ..Dropped::default() });
        assert!(door.session.is_none());
    }
}
