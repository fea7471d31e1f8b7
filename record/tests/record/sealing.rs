//! Keys, ranges of keys, and erasure.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use qkernel_record::*;

use crate::fixture::*;

#[test]
fn the_log_key_opens_every_part_and_no_file_holds_the_text() {
    let (fixture, _) = Fixture::filled(TINY, 5);
    let keys = fixture.reader().keyring(&LogKey::load(fixture.dir()).unwrap()).unwrap();
    let details = each(&fixture.reader(), |stored| text(stored, Part::Detail, &keys).unwrap());
    assert_eq!(details, ["secret 0", "secret 1", "secret 2", "secret 3", "secret 4"]);
    assert!(!holds(&fixture, b"secret") && !holds(&fixture, b"/data/"));
    let other = fixture.reader().keyring(&LogKey::generate().unwrap());
    assert!(matches!(other, Err(Error::WrongKey)));
}

#[test]
fn only_the_first_256_bytes_of_a_key_file_are_read() {
    let (fixture, _) = Fixture::filled(TINY, 1);
    let (path, key) = (fixture.dir().join("key"), LogKey::load(fixture.dir()).unwrap());
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, format!("{:>256}not read", text.trim())).unwrap();
    assert_eq!(LogKey::load(fixture.dir()).unwrap().as_bytes(), key.as_bytes());
    fs::write(&path, format!("{:>257}", text.trim())).unwrap();
    assert!(matches!(LogKey::load(fixture.dir()), Err(Error::KeyFile { .. })));
}

#[test]
fn equal_texts_give_unequal_skeletons_and_an_empty_part_is_not_an_absent_one() {
    let fixture = Fixture::new(ROOMY);
    let log = fixture.open();
    for _ in 0..2 {
        log.append(&intent(1), resource("")).unwrap();
    }
    let leaves = each(&fixture.reader(), |stored| {
        assert_eq!(text(stored, Part::Resource, log.keyring()).as_deref(), Some(""));
        assert_eq!(text(stored, Part::Detail, log.keyring()), None);
        stored.leaf().to_vec()
    });
    assert_ne!(leaves[0], leaves[1]);
}

#[test]
fn a_handed_over_range_opens_only_its_records_and_only_their_resources() {
    let (fixture, _) = Fixture::filled(TINY, 8);
    let exported = fixture.open().keyring().export(3..=5, &[Part::Resource]).unwrap();
    let keys = Keyring::import(&exported).unwrap();
    let opened = each(&fixture.reader(), |stored| {
        assert!(matches!(stored.open(Part::Detail, &keys), Err(Error::NoKey { .. })));
        // Nor does a key fit a record that claims its index.
        let renamed = Stored::from_pieces(4, stored.leaf(), stored.sealed(Part::Resource), None);
        assert_eq!(renamed.unwrap().open(Part::Resource, &keys).is_ok(), stored.index == 4);
        stored.open(Part::Resource, &keys).ok().flatten()
    });
    let opened: Vec<_> = opened.into_iter().flatten().collect();
    assert_eq!(opened, [b"/data/3", b"/data/4", b"/data/5"]);

    let details = fixture.open().keyring().export(3..=5, &[Part::Detail]).unwrap();
    let last_key = &exported[exported.len() - 33..exported.len() - 1];
    assert!(!details.windows(32).any(|window| window == last_key));
    assert!(matches!(keys.export(2..=5, &[Part::Resource]), Err(Error::NoKey { index: 2, .. })));
    for last in [MAX_EXPORTED_RECORDS, u64::MAX] {
        assert!(matches!(keys.export(0..=last, &[]), Err(Error::KeyRange(_))));
    }
}

#[test]
fn a_record_checks_away_from_its_log_and_takes_no_other_records_part() {
    let (fixture, head) = Fixture::filled(TINY, 6);
    let (reader, mut pieces) = (fixture.reader(), Vec::new());
    let keep = |stored: Stored| {
        pieces.push((stored.leaf().to_vec(), stored.sealed(Part::Resource).unwrap().to_vec()));
        Ok::<_, Error>(())
    };
    reader.visit(3..=4, keep).unwrap();
    let [(leaf, sealed), (_, other)] = &pieces[..] else { panic!("{pieces:?}") };

    head.check_inclusion(3, leaf, &reader.prove_inclusions(3..=3, 6).unwrap()[0]).unwrap();
    let stored = Stored::from_pieces(3, leaf, Some(sealed), None).unwrap();
    assert_eq!(text(stored, Part::Resource, fixture.open().keyring()).unwrap(), "/data/3");
    let error = Stored::from_pieces(3, leaf, Some(other), None).unwrap_err();
    assert!(matches!(error, Error::Damaged { index: 3, damage: Damage::Sealed(Part::Resource) }));
}

#[test]
fn files_are_owner_only_and_a_key_that_others_can_read_is_refused() {
    let (fixture, _) = Fixture::filled(TINY, 3);
    for path in fixture.files() {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
    }
    let key = fixture.dir().join("key");
    fs::set_permissions(&key, fs::Permissions::from_mode(0o640)).unwrap();
    let error = fixture.open_with(|_| {}).unwrap_err().to_string();
    assert!(error.ends_with("is open to other users; run chmod 600 on it"), "{error}");
}

#[test]
fn a_key_file_may_have_crlf_but_a_broken_or_missing_one_is_never_replaced() {
    let (fixture, _) = Fixture::filled(TINY, 1);
    let key = fixture.dir().join("key");
    fs::write(&key, fs::read_to_string(&key).unwrap().replace('\n', "\r\n\r\n")).unwrap();
    fixture.open();
    fs::write(&key, "qkernel-log-key/1 00").unwrap();
    assert!(matches!(fixture.open_with(|_| {}), Err(Error::KeyFile { .. })));
    fs::remove_file(&key).unwrap();
    assert!(fixture.open_with(|_| {}).unwrap_err().to_string().contains("is missing"));
    assert!(!key.exists());
}

#[test]
fn a_supplied_key_is_never_stored_and_no_other_opens_the_log() {
    let (fixture, key) = (Fixture::new(TINY), LogKey::generate().unwrap());
    let open = |key: &LogKey| fixture.open_with(|options| options.key = Some(key.clone()));
    fill(&open(&key).unwrap(), 3);
    assert!(!holds(&fixture, key.as_bytes()));
    assert!(!holds(&fixture, hex::encode(key.as_bytes()).as_bytes()));
    assert!(matches!(open(&LogKey::generate().unwrap()), Err(Error::WrongKey)));
    assert_eq!(open(&key).unwrap().stats().size, 3);
    assert_eq!(format!("{key:?}"), "LogKey { .. }");
}

#[test]
fn erasure_leaves_no_key_and_no_sealed_part_and_the_tree_still_verifies() {
    let (fixture, head) = Fixture::filled(TINY, 7);
    let (reader, key) = (fixture.reader(), LogKey::load(fixture.dir()).unwrap());
    let sealed = each(&reader, |stored| stored.sealed(Part::Detail).unwrap().to_vec());
    let mut traces = [sealed, vec![hex::encode(key.as_bytes()).into_bytes()]].concat();
    traces.extend(each(&reader, |stored| stored.sealed(Part::Resource).unwrap()[..32].to_vec()));
    assert!(traces.iter().all(|trace| holds(&fixture, trace)));

    let log = fixture.open();
    assert!(matches!(erase(fixture.dir()), Err(Error::Locked { .. })));
    log.close().unwrap();
    for _ in 0..2 {
        assert_eq!(erase(fixture.dir()).unwrap(), head);
    }

    assert!(!traces.iter().any(|trace| holds(&fixture, trace)));
    assert_eq!(reader.verify(&[head]).unwrap().erased, 7);
    let (keys, proofs) =
        (reader.keyring(&key).unwrap(), reader.prove_inclusions(0..=6, 7).unwrap());
    each(&reader, |stored| {
        assert_eq!(stored.record, intent(1));
        assert!(matches!(stored.open(Part::Resource, &keys), Err(Error::PartErased { .. })));
        head.check_inclusion(stored.index, stored.leaf(), &proofs[stored.index as usize]).unwrap();
    });
    assert!(matches!(fixture.open_with(|_| {}), Err(Error::Erased { .. })));
}

#[test]
fn erasing_a_damaged_log_still_destroys_its_key() {
    let (fixture, _) = Fixture::filled(TINY, 7);
    fixture.edit(3, flip_verdict);
    assert!(matches!(erase(fixture.dir()), Err(Error::Damaged { index: 3, .. })));
    assert!(!fixture.dir().join("key").exists());
}

#[test]
fn erasure_leaves_a_folder_that_is_no_log_alone() {
    let fixture = Fixture::new(TINY);
    fs::write(fixture.dir().join("key"), "someone else's").unwrap();
    assert!(matches!(erase(fixture.dir()), Err(Error::NoLog { .. })));
    assert_eq!(fixture.files(), [fixture.dir().join("key")]);
}

fn holds(fixture: &Fixture, bytes: &[u8]) -> bool {
    let in_file = |path| fs::read(path).unwrap().windows(bytes.len()).any(|window| window == bytes);
    fixture.files().into_iter().any(in_file)
}
