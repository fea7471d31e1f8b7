//! Both ends of the airlock, joined by a line in memory.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "these are tests")]

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use qkernel_airlock::{
    Door, Heard, Line, Link, LinkError, MAX_MESSAGE_BYTES, Quote, Reply, Request,
};
use qkernel_charter::{Enclave, Hash};
use qkernel_scenario::{
    HOST, SECOND_HOST, STRANGER, Story, enclave_key, enclave_measurement, enclave_quote,
    host_public_key, host_signer,
};
use serde_json::json;

/// An enclave that echoes, behind a line that garbles each frame whose number is listed.
struct FarEnd {
    door: Door,
    statement: String,
    /// Sent in place of a fresh quote.
    instead: Option<Reply>,
    heard: Vec<Request>,
    wire: Vec<u8>,
    unread: VecDeque<u8>,
    frames: usize,
    garbled: Vec<usize>,
}

#[derive(Clone)]
struct Cable(Arc<Mutex<FarEnd>>);

impl FarEnd {
    fn carry(&mut self, mut bytes: Vec<u8>) -> Vec<u8> {
        self.frames += 1;
        if self.garbled.contains(&self.frames) {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 0x10;
        }
        self.wire.extend(&bytes);
        bytes
    }

    fn answer(&mut self, request: Request) -> Vec<u8> {
        let reply = match &request {
            Request::Cancel(text) => Reply::Refused(text.clone()),
            Request::Continue => Reply::Refused(text_of_message(MAX_MESSAGE_BYTES + 1)),
            _ => Reply::Done,
        };
        self.heard.push(request);
        self.door.reply(&reply)
    }

    fn attest(&mut self, statement: String) -> Vec<u8> {
        let reply = self.instead.clone().unwrap_or_else(|| Reply::Quote(quote(&statement)));
        self.statement = statement;
        self.door.reply(&reply)
    }
}

impl Line for Cable {
    fn send(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        let mut end = self.0.lock().unwrap();
        for byte in end.carry(bytes.to_vec()) {
            let answer = match end.door.hear(byte) {
                None => continue,
                Some(Heard::Send(send)) => send,
                Some(Heard::Session(statement)) => end.attest(statement),
                Some(Heard::Request(request)) => end.answer(request),
            };
            let answer = end.carry(answer);
            end.unread.extend(answer);
        }
        Ok(())
    }

    fn receive(&mut self, into: &mut [u8], patience: Duration) -> std::io::Result<usize> {
        let count = std::io::Read::read(&mut self.0.lock().unwrap().unread, into)?;
        if count == 0 {
            std::thread::sleep(patience);
        }
        Ok(count)
    }

    fn byte_time(&self) -> Duration {
        Duration::ZERO
    }
}

fn quote(statement: &str) -> Quote {
    let (attest, signature) = enclave_quote(statement);
    Quote { attest, signature }
}

/// Beside the text, a message of about a mebibyte has one byte of tag and three of length.
fn text_of_message(bytes: usize) -> String {
    "x".repeat(bytes - 4)
}

fn registered(measurement: Hash) -> [Enclave; 1] {
    let (mut story, key) = (Story::founded(), enclave_key());
    story.enact(json!({"type": "enclave", "name": "e", "key": key, "measurement": measurement}));
    [story.realm.enclave("e").unwrap().clone()]
}

fn connect(link: &mut Link, host: &str) -> Result<(), LinkError> {
    link.connect(&registered(enclave_measurement()), host_signer(host)).map(drop)
}

fn door() -> Door {
    Door::new([1; 32].into(), [HOST, SECOND_HOST].map(host_public_key).into())
}

fn join(garbled: &[usize]) -> (Link, Cable) {
    let (statement, instead, heard, wire, unread, frames) = Default::default();
    let (door, garbled) = (door(), garbled.to_vec());
    let end = FarEnd { door, statement, instead, heard, wire, unread, frames, garbled };
    let cable = Cable(Arc::new(Mutex::new(end)));
    (Link::new(cable.clone(), Duration::from_secs(60)), cable)
}

#[test]
fn a_long_request_is_carried_out_once_and_in_secret_though_frames_are_garbled_both_ways() {
    let (mut link, cable) = join(&[2, 7, 11, 17]);
    connect(&mut link, HOST).unwrap();
    let text = "confidential ".repeat(400);
    assert_eq!(link.ask(&Request::Cancel(text.clone())).unwrap(), Reply::Refused(text.clone()));

    let end = cable.0.lock().unwrap();
    assert_eq!(end.heard, [Request::Cancel(text)]);
    assert!(link.traffic().repeats >= 4);
    assert!(link.traffic().dropped.damaged > 0 && end.door.dropped().damaged > 0);
    assert!(!end.wire.windows(12).any(|it| it == b"confidential"));
}

#[test]
fn noise_and_old_frames_are_dropped_and_counted() {
    let (mut link, cable) = join(&[]);
    connect(&mut link, HOST).unwrap();
    link.ask(&Request::Cancel("one".into())).unwrap();
    {
        let (mut end, mut rng) = (cable.0.lock().unwrap(), fastrand::Rng::with_seed(8));
        let old = end.wire.clone();
        end.unread.extend((0..5000).map(|_| rng.u8(..)).chain([1; 2000]).chain(old));
    }
    assert_eq!(link.ask(&Request::Cancel("two".into())).unwrap(), Reply::Refused("two".into()));
    let dropped = link.traffic().dropped;
    assert!(dropped.damaged > 0 && dropped.oversized > 0, "{dropped:?}");
    assert_eq!((dropped.unexpected, dropped.unauthentic), (4, 1));
}

#[test]
fn nothing_is_sent_after_a_replayed_quote_or_one_of_other_software() {
    let (mut link, cable) = join(&[]);
    let error =
        link.connect(&registered(Hash::of(b"other software")), host_signer(HOST)).unwrap_err();
    assert!(error.to_string().contains("other software than the registered"), "{error}");

    connect(&mut link, HOST).unwrap();
    let earlier = quote(&cable.0.lock().unwrap().statement);
    cable.0.lock().unwrap().instead = Some(Reply::Quote(earlier));
    let error = connect(&mut link, HOST).unwrap_err();
    assert!(error.to_string().contains("made for another statement"), "{error}");

    assert!(matches!(link.ask(&Request::Status), Err(LinkError::NoSession)));
    assert!(cable.0.lock().unwrap().heard.is_empty());
}

#[test]
fn only_a_pinned_gateway_starts_a_session_and_no_other_ends_one() {
    let (mut link, cable) = join(&[]);
    let mut signed = None;
    let accepted = registered(enclave_measurement());
    link.connect(&accepted, |text| *signed.insert(host_signer(HOST)(text))).unwrap();
    let quoted = cable.0.lock().unwrap().statement.clone();

    let mut other = Link::new(cable.clone(), Duration::from_secs(60));
    assert!(matches!(connect(&mut other, STRANGER), Err(LinkError::UnknownGateway)));
    let replayed = other.connect(&accepted, |_| signed.unwrap());
    assert!(matches!(replayed, Err(LinkError::UnknownGateway)));
    assert_eq!(cable.0.lock().unwrap().door.dropped().unauthentic, 2);
    assert_eq!(cable.0.lock().unwrap().statement, quoted);
    assert_eq!(link.ask(&Request::Status).unwrap(), Reply::Done);

    connect(&mut other, SECOND_HOST).unwrap();
    assert_eq!(other.ask(&Request::Status).unwrap(), Reply::Done);
}

#[test]
fn a_restarted_enclave_ends_the_session_at_once() {
    let (mut link, cable) = join(&[]);
    connect(&mut link, HOST).unwrap();
    cable.0.lock().unwrap().door = door();
    assert!(matches!(link.ask(&Request::Status), Err(LinkError::NoSession)));
    assert!(!link.is_connected());
}

#[test]
fn an_enclave_whose_tpm_fails_is_heard_as_text_and_sent_nothing() {
    let (mut link, cable) = join(&[]);
    let why = format!("the TPM does not quote\n{}", "x".repeat(5000));
    cable.0.lock().unwrap().instead = Some(Reply::Refused(why));
    let error = connect(&mut link, HOST).unwrap_err().to_string();
    assert!(error.contains("the TPM does not quote"), "{error}");
    assert!(error.len() < 300 && !error.contains('\n') && !link.is_connected());
}

#[test]
fn the_gateway_neither_sends_nor_takes_a_message_over_a_mebibyte() {
    let (mut link, cable) = join(&[]);
    connect(&mut link, HOST).unwrap();
    let over = Request::Cancel(text_of_message(MAX_MESSAGE_BYTES + 1));
    assert!(matches!(link.ask(&over), Err(LinkError::Malformed)));
    assert!(cable.0.lock().unwrap().heard.is_empty());

    connect(&mut link, HOST).unwrap();
    assert!(matches!(link.ask(&Request::Continue), Err(LinkError::Malformed)));
    assert_eq!(link.traffic().dropped.oversized, 1);
}

#[test]
fn a_frame_with_no_answer_is_given_up_once_patience_is_over() {
    let (_, cable) = join(&[1]);
    let mut link = Link::new(cable, Duration::ZERO);
    assert!(matches!(connect(&mut link, HOST), Err(LinkError::Silent(_))));
}
