//! Entries, through the grammar and the fold. An input picks a realm, and then each part is two
//! bytes of signers and an entry's text.
#![no_main]

use std::sync::LazyLock;

use fastrand::Rng;
use qkernel_charter::Message;
use qkernel_fuzz::{SEPARATOR, assert_printable, seed};
use qkernel_scenario::{ACCOUNTS, Draft, REALM, Story, TIMELOCK, founding_acts, genesis};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(init: seed("entries", seeds()), |input: &[u8]| run(input));

fn run(input: &[u8]) {
    let Some((realm, steps)) = input.split_first() else { return };
    let mut story = STORIES[usize::from(*realm) % STORIES.len()].clone();
    for step in steps.split(|byte| *byte == SEPARATOR) {
        let Some((flags, json)) = step.split_first_chunk() else { continue };
        let Ok(json) = str::from_utf8(json) else { continue };
        let flags = u16::from_le_bytes(*flags);
        if flags & WAITS != 0 {
            story.wait(TIMELOCK);
        }
        let signers = ACCOUNTS.iter().enumerate().filter(|(bit, _)| flags >> bit & 1 == 1);
        let active = signers.map(|(_, account)| account.to_string()).collect();
        let draft = Draft { active, posting: Vec::new(), json: json.into() };
        let before = story.realm.digest();
        match story.apply(if flags & BY_POSTING == 0 { draft } else { draft.by_posting() }) {
            Ok(accepted) => {
                assert_ne!(story.realm.digest(), before);
                // Another parser must read what the fold read.
                let other: Value = serde_json::from_str(json).unwrap();
                assert_eq!(other["realm"], REALM);
                assert_eq!(other["type"], accepted.kind);
                assert_eq!(Message::parse(json).unwrap().body.kind(), accepted.kind);
            }
            Err(rejection) => {
                assert_eq!(story.realm.digest(), before);
                assert_printable(rejection);
            }
        }
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let step = |signers: &[String], flags: u16, json: &str| {
        let bit = |signer| ACCOUNTS.iter().position(|it| it == signer).map_or(0, |at| 1 << at);
        let flags = signers.iter().map(bit).fold(flags, |all, bit| all | bit);
        [&flags.to_le_bytes(), json.as_bytes(), &[SEPARATOR]].concat()
    };
    let founding = genesis(TIMELOCK, &founding_acts());
    let mut seeds = vec![[vec![0], step(&founding.active, 0, &founding.json)].concat()];
    let mut rng = Rng::with_seed(0);
    for realm in (1..STORIES.len()).cycle().take(600) {
        let (mut story, mut input) = (STORIES[realm].clone(), vec![realm as u8]);
        for _ in 0..rng.u8(1..4) {
            let time = story.time;
            drop(story.improvise(&mut rng));
            let waits = if story.time.seconds_since(time) > TIMELOCK { WAITS } else { 0 };
            let entry = story.entries.last().unwrap();
            input.extend(match entry.required_auths.as_slice() {
                [] => step(&entry.required_posting_auths, waits | BY_POSTING, &entry.json),
                active => step(active, waits, &entry.json),
            });
        }
        seeds.push(input);
    }
    seeds
}

static STORIES: LazyLock<Vec<Story>> = LazyLock::new(|| {
    let unfounded = Story::unfounded(Story::founded().time);
    let grown = (0..7).map(|seed| Story::random(seed, 40 * seed as usize));
    // Without their entries, so that a copy is cheap.
    [unfounded].into_iter().chain(grown).map(|it| Story { entries: Vec::new(), ..it }).collect()
});

const BY_POSTING: u16 = 1 << 12;
const WAITS: u16 = 1 << 13;
