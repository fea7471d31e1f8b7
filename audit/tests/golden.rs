//! `golden/` holds an evidence bundle with a log, an unsealed range, keys and a checkpoint, and the
//! JSON of its report. A bundle is kept for good, and a report may only gain fields: any other
//! change that fails here needs a new version, not new files.
#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};

use qkernel_audit::{Outcome, verify_bundle};
use serde_json::{Value, json};

#[test]
fn the_golden_bundle_is_sound_and_gives_the_golden_report() {
    let bundled = verify_bundle(golden("evidence.tar")).unwrap();
    assert_eq!(bundled.discrepancies, [""; 0]);
    assert_eq!(bundled.report.outcome, Outcome::FaultsFound);
    let report: Value = serde_json::from_slice(&fs::read(golden("report.json")).unwrap()).unwrap();
    assert_eq!(report["format"], "qkernel-audit-report/1");
    assert_eq!(json!(bundled.report), report);
}

#[test]
fn a_bundle_of_a_later_version_is_refused_as_such() {
    let (file, manifest) = (tempfile::NamedTempFile::new().unwrap(), LATER.as_bytes());
    let (mut bundle, mut header) = (tar::Builder::new(file.as_file()), tar::Header::new_ustar());
    header.set_size(manifest.len() as u64);
    bundle.append_data(&mut header, "manifest.json", manifest).unwrap();
    bundle.finish().unwrap();
    let error = verify_bundle(file.path()).unwrap_err().to_string();
    assert!(
        error.contains("the format qkernel-evidence/2") && error.contains("upgrade"),
        "{error}"
    );
}

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name)
}

const LATER: &str = r#"{"format": "qkernel-evidence/2", "history": "of another shape"}"#;
