//! The serial line: the input as noise, as the body of a frame with a right checksum, and as a
//! message inside a session.
#![no_main]

#[path = "../../enclave/airlock/src/frame.rs"]
#[allow(dead_code, reason = "the airlock uses the rest")]
mod frame;

use std::fmt::Debug;

use frame::{Deframer, Dropped, Frame, Kind, MAX_FRAME_BYTES};
use qkernel_airlock::{Answer, Door, Grant, Heard, Reply, Request};
use qkernel_fuzz::seed;
use qkernel_scenario::Story;
use serde::Serialize;
use serde::de::DeserializeOwned;

libfuzzer_sys::fuzz_target!(init: seed("airlock", seeds()), |input: &[u8]| run(input));

fn run(input: &[u8]) {
    let body = &input[..input.len().min(MAX_FRAME_BYTES - 16)];
    let kinds = [Kind::Hello, Kind::Welcome, Kind::Ask, Kind::Tell, Kind::NoSession];
    let frame = Frame { kind: kinds[input.len() % kinds.len()], body: body.into() };
    let line = [input, &frame.encode()].concat();

    // Whatever came before it, a whole frame is found.
    let (mut deframer, mut dropped) = (Deframer::default(), Dropped::default());
    let found = line.iter().filter_map(|byte| deframer.push(*byte, &mut dropped)).last();
    assert_eq!(found, Some(frame));

    // The fuzzer holds no session's key, so it can ask for nothing.
    let mut door = Door::new([7; 32].into(), Vec::new());
    assert!(!line.iter().any(|byte| matches!(door.hear(*byte), Some(Heard::Request(_)))));

    reads_back::<Request>(input);
    reads_back::<Reply>(input);
}

fn reads_back<T: Debug + DeserializeOwned + PartialEq + Serialize>(input: &[u8]) {
    let Ok(message) = postcard::from_bytes::<T>(input) else { return };
    assert_eq!(postcard::from_bytes(&postcard::to_stdvec(&message).unwrap()), Ok(message));
}

fn seeds() -> Vec<Vec<u8>> {
    let story = Story::random(1, 2);
    let requests = [
        Request::Fold(story.entries[1..].into()),
        Request::Judge { proposal: story.entries[0].id(), harness: b"\0asm".into() },
        Request::Answer(Answer::Done(b"result".into())),
        Request::Regrant(Grant::default()),
        Request::Attest("004c4b3e03ea2eac2494790786bfb9e41a8669d9".parse().unwrap()),
    ];
    let replies = [
        Reply::Call { request: "fs.read:/data".into(), payload: b"{}".into() },
        Reply::Entries(vec!["{}".into()]),
    ];
    let requests = requests.iter().map(|it| postcard::to_stdvec(it).unwrap());
    let replies = replies.iter().map(|it| postcard::to_stdvec(it).unwrap());
    let frames = [Kind::Hello, Kind::Ask].map(|kind| Frame { kind, body: vec![9; 32] }.encode());
    requests.chain(replies).chain([frames.concat()]).collect()
}
