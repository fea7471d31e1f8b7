//! `golden/` holds an evidence bundle with a log, an unsealed range, keys and a checkpoint, and the
//! JSON of its report. A bundle is kept for good, and a report may only gain fields: any other
//! change that fails here needs a new version, not new files.
#![cfg(test)]

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use qkernel_audit::{Bundled, Error, Outcome, verify_bundle};
use serde_json::{Value, json};

#[test]
fn the_golden_bundle_is_sound_and_gives_the_golden_report() {
    let bundled = verify_bundle(golden("evidence.tar")).unwrap();
    assert_eq!(bundled.discrepancies, [""; 0]);
    assert_eq!(bundled.report.outcome, Outcome::FaultsFound);
    let report: Value = serde_json::from_slice(&fs::read(golden("report.json")).unwrap()).unwrap();
    assert_eq!(report["format"], "qkernel-audit-report/1");
    assert_holds(&json!(bundled.report), &report, "report");
}

#[test]
fn a_bundle_stays_sound_where_a_later_release_finds_more() {
    let unclaimed = verify_with(|it| it["findings"][0] = json!([])).unwrap();
    assert_eq!(unclaimed.discrepancies, ["its logs do not give the findings that it claims"]);

    let older = verify_with(|it| {
        it["findings"][0] = json!([]);
        it["kinds"].as_array_mut().unwrap().retain(|kind| kind != "outside_grant");
    });
    let older = older.unwrap();
    assert_eq!((older.discrepancies.len(), older.report.outcome), (0, Outcome::FaultsFound));
}

#[test]
fn a_bundle_of_a_later_version_is_refused_as_such() {
    let later = json!({"format": "qkernel-evidence/2", "history": "of another shape"});
    let error = verify_with(|it| *it = later).unwrap_err().to_string();
    assert!(error.contains("format qkernel-evidence/2") && error.contains("upgrade"), "{error}");

    let error = verify_with(|it| it["findings"][0][0][0] = json!("novel")).unwrap_err().to_string();
    assert!(error.contains("the kind novel") && error.contains("upgrade"), "{error}");
}

/// Verifies the golden bundle with this change to its manifest.
fn verify_with(change: impl FnOnce(&mut Value)) -> Result<Bundled, Error> {
    let mut files = Vec::new();
    let mut original = tar::Archive::new(File::open(golden("evidence.tar")).unwrap());
    for entry in original.entries().unwrap() {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        files.push((entry.path().unwrap().into_owned(), bytes));
    }
    let mut manifest: Value = serde_json::from_slice(&files[0].1).unwrap();
    change(&mut manifest);
    files[0].1 = manifest.to_string().into_bytes();

    let file = tempfile::NamedTempFile::new().unwrap();
    let mut bundle = tar::Builder::new(file.as_file());
    for (name, bytes) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        bundle.append_data(&mut header, name, bytes.as_slice()).unwrap();
    }
    bundle.finish().unwrap();
    verify_bundle(file.path())
}

/// Asserts that `now` has all that `then` has, unchanged. It may have more fields.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (name, then) in then {
                let place = format!("{place}.{name}");
                let now = now.get(name).unwrap_or_else(|| panic!("{place} is gone"));
                assert_holds(now, then, &place);
            }
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "{place}");
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name)
}
