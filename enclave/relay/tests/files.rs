//! The files that stand outside an enclave. Every release must open those in `golden`.
#![allow(clippy::unwrap_used, reason = "these are tests")]

use qkernel_airlock::{Challenge, MAX_PROGRAM_BYTES, Report};
use qkernel_relay::enrolment::Expected;
use qkernel_relay::{NotaryKey, admission, read_guest};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

const NOTARY_KEY: &str = include_str!("golden/notary.key");

/// Only its owner can read it.
fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(file.path(), contents).unwrap();
    file
}

fn as_windows_saves(text: &str) -> String {
    format!("\u{feff}\r\n{}\r\n", text.replace('\n', "\r\n"))
}

fn check_golden<T: Serialize + DeserializeOwned>(text: &str) {
    let opened: T = serde_json::from_str(text).unwrap();
    let mut value: Value = serde_json::from_str(text).unwrap();
    assert_eq!(json!(opened), value);
    *value.get_mut("version").unwrap() = json!(2);
    let error = serde_json::from_value::<T>(value).err().unwrap().to_string();
    assert!(error.contains("it has version 2"), "{error}");
}

#[test]
fn a_report_and_a_challenge_of_version_1_open_whole_and_later_ones_are_refused() {
    check_golden::<Report>(include_str!("golden/report.json"));
    check_golden::<Challenge>(include_str!("golden/vault.json.challenge"));
    check_golden::<Expected>(include_str!("golden/vault.json.expected"));
}

#[test]
fn a_notarys_key_of_version_1_opens_however_it_was_saved_and_a_later_one_is_refused() {
    let load = |text: &str| {
        let file = file(text);
        let key = NotaryKey::load_or_create(file.path());
        key.map(|it| it.public().to_string()).unwrap_or_else(|error| format!("{error:#}"))
    };
    let public = "704255ad46c047453d8e9a6762e8ac3a6eea9488b7aec7baab9eda57e7309690";
    assert_eq!(load(NOTARY_KEY), public);
    assert_eq!(load(&as_windows_saves(NOTARY_KEY)), public);
    assert!(load(&NOTARY_KEY.replace("/1", "/2")).contains("it has version 2"));
    assert!(load("qkernel-notary-key/1 00").contains("64 hex digits; restore it"));
}

#[test]
fn a_guests_text_gives_one_module_however_it_was_saved() {
    let saved = file(as_windows_saves(include_str!("../recall.wat")));
    assert_eq!(read_guest(saved.path()).unwrap(), admission::recall_harness().unwrap());
}

#[test]
fn a_module_over_512_kibibytes_is_refused_by_name() {
    let mut module = b"\0asm".to_vec();
    module.resize(MAX_PROGRAM_BYTES, 0);
    assert!(read_guest(file(&module).path()).is_ok());
    module.push(0);
    let error = read_guest(file(&module).path()).unwrap_err().to_string();
    assert!(error.contains("has more than 524288 bytes"), "{error}");
}
