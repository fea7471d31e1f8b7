//! `golden/` holds a log's whole folder with its key, an excerpt of it and an export of its keys.
//! They are kept for good, so a change that fails here needs a new version, not new files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use qkernel_record::*;

use crate::fixture::*;

#[test]
fn the_golden_folder_opens_whole_and_takes_more_records() {
    let (fixture, head) = (copy_of_the_folder(), head());
    let reader = fixture.reader();
    assert_eq!((fixture.segments().len(), reader.verify(&[head]).unwrap().anchored), (2, 5));
    let keys = reader.keyring(&LogKey::load(fixture.dir()).unwrap()).unwrap();
    let texts =
        each(&reader, |it| [Part::Resource, Part::Detail].map(|part| text(it, part, &keys)));
    let written = |index| [Some(format!("/data/{index}")), Some(format!("secret {index}"))];
    assert_eq!(texts, [written(0), written(1), written(2), written(3), [None, None]]);

    let log = fixture.open_with(|options| options.anchor = Some(head)).unwrap();
    let spending = log.spending()[MANDATE];
    assert_eq!((spending.settled, spending.reserved, log.open_intents().len()), (1, 3, 3));
    fill(&log, 1).check_consistency(&head, &log.prove_consistency(5, 6).unwrap()).unwrap();
}

#[test]
fn the_golden_excerpt_verifies_and_opens_with_the_golden_export_of_keys() {
    let (bytes, keys) = (read("excerpt"), read("keys"));
    let (excerpt, keyring) =
        (Excerpt::from_bytes(&bytes).unwrap(), Keyring::import(&keys).unwrap());
    excerpt.verify(&head()).unwrap();
    let texts: Vec<_> =
        excerpt.records().filter_map(|it| text(it, Part::Resource, &keyring)).collect();
    assert_eq!(texts, ["/data/1", "/data/2"]);

    let fixture = copy_of_the_folder();
    let (reader, key) = (fixture.reader(), LogKey::load(fixture.dir()).unwrap());
    assert_eq!(reader.excerpt(1..=2, &[Part::Resource], &head()).unwrap().to_bytes(), bytes);
    assert_eq!(*reader.keyring(&key).unwrap().export(1..=2, &[Part::Resource]).unwrap(), keys);
}

#[test]
fn a_later_version_of_each_file_is_refused_as_such_and_left_alone() {
    let refusal =
        |what| format!("the {what} has format version 2, from a later release; upgrade to read it");
    let excerpt = Excerpt::from_bytes(b"qkernel-excerpt/2\nanything");
    assert_eq!(excerpt.unwrap_err().to_string(), refusal("excerpt"));
    let keys = Keyring::import(b"qkernel-key-range/2\nanything");
    assert_eq!(keys.unwrap_err().to_string(), refusal("export of keys"));

    let opened_with = |file: &str, bytes: &[u8]| {
        let fixture = copy_of_the_folder();
        fs::write(fixture.dir().join(file), bytes).unwrap();
        let error = fixture.open_with(|_| {}).unwrap_err().to_string();
        assert_eq!(fs::read(fixture.dir().join(file)).unwrap(), bytes);
        error
    };
    assert_eq!(opened_with("key", b"qkernel-log-key/2 anything\n"), refusal("log's key file"));
    let error = opened_with("0000000000000000.seg", b"qkrecord\x02anything");
    assert!(error.contains("format version 2") && error.contains("upgrade"), "{error}");
}

fn head() -> TreeHead {
    TreeHead { size: 5, root: hex::decode(ROOT).unwrap().try_into().unwrap() }
}

/// Git keeps no file to its owner alone, as a key must be.
fn copy_of_the_folder() -> Fixture {
    let fixture = Fixture::new(TINY);
    for entry in fs::read_dir(golden("log")).unwrap().map(Result::unwrap) {
        let copy = fixture.dir().join(entry.file_name());
        fs::copy(entry.path(), &copy).unwrap();
        fs::set_permissions(copy, fs::Permissions::from_mode(0o600)).unwrap();
    }
    fixture
}

fn read(name: &str) -> Vec<u8> {
    fs::read(golden(name)).unwrap()
}

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/record/golden").join(name)
}

const ROOT: &str = "493abb7dc166ebc249d87a650a30b12bb21d8c4b5a98c9d530055ea90c2d056a";
