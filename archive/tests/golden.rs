//! `golden/` holds an archive's folder, the history that anchors it, the age keys of its seats, a
//! released share and an unsealed range. The keys guard nothing but these files. Such files are
//! kept for good, so a change that fails here needs a new version, not new files.
#![cfg(test)]

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use qkernel_archive::{
    AlarmKind, Archive, Disclosure, Order, SecretKey, Unsealed, View, recover_key, release_share,
    unseal,
};
use qkernel_charter::Realm;
use qkernel_history::FileFeed;
use qkernel_record::Part;

#[tokio::test]
async fn the_golden_archive_is_whole_and_its_seats_open_it() {
    let (view, archive) = (view().await, Archive::new(golden("archive")));
    let status = archive.status(&view, true);
    assert_eq!((status.logs, status.held, status.anchored), (3, 14, 14));
    // The history ends where it ends, however long ago that is.
    assert!(status.alarms.iter().all(|it| it.kind == AlarmKind::ChainStale), "{status:?}");

    let (order, scratch) = (order(&view), tempfile::tempdir().unwrap());
    let mut released = vec![golden("acme-exec.share")];
    for seat in ["acme-ops", AUDITOR, "acme-vendor"] {
        let (shares, out) = (archive.shares_of(&order.log), scratch.path().join(seat));
        release_share(&order, &shares, &key(seat), (&order.recipient, &out)).unwrap();
        released.push(out);
    }
    let (dir, out) = (archive.folder_of(&order.log), scratch.path().join("range.age"));
    assert!(recover_key(&order, &released[1..], &key(AUDITOR), &dir).is_err());
    let log_key = recover_key(&order, &released, &key(AUDITOR), &dir).unwrap();
    unseal(&view, &order, (&dir, &log_key), &Disclosure::default(), &out).unwrap();
    let range = Unsealed::read(&out, &key(AUDITOR), view.realm()).unwrap();
    assert_eq!(texts(&range), ["/data/payroll/jan.csv"]);
}

#[tokio::test]
async fn the_golden_unsealed_range_opens_whole() {
    let view = view().await;
    let range = Unsealed::read(&golden("range.age"), &key(AUDITOR), view.realm()).unwrap();
    assert_eq!(range.disclosure.visitor.as_deref(), Some("Globex Ltd"));
    assert_eq!((range.disclosure.detail, range.order.first, range.order.last), (true, 2, 3));
    let file = "/data/payroll/jan.csv";
    assert_eq!(texts(&range), [file, &format!("arguments for {file}"), "12 rows"]);
}

#[tokio::test]
async fn a_later_version_of_each_file_is_refused_as_such() {
    let (view, scratch) = (view().await, tempfile::tempdir().unwrap());
    let (order, path, auditor) = (order(&view), scratch.path().join("later"), key(AUDITOR));
    let is_refused = |error: qkernel_archive::Error| {
        let text = error.to_string();
        assert!(text.contains("/2, not") && text.contains("a later release wrote it"), "{text}");
    };
    let encrypt = |text: &[u8]| {
        let to: age::x25519::Recipient = auditor.public().to_string().parse().unwrap();
        let encryptor = age::Encryptor::with_recipients([&to as _].into_iter()).unwrap();
        let mut output = encryptor.wrap_output(fs::File::create(&path).unwrap()).unwrap();
        output.write_all(text).and_then(|()| output.finish()).unwrap();
    };

    fs::write(&path, r#"{"new": [], "format": "qkernel-shares/2"}"#).unwrap();
    let out = (&order.recipient, scratch.path().join("out"));
    is_refused(release_share(&order, &path, &auditor, (out.0, &out.1)).unwrap_err());

    encrypt(br#"[{"format": "qkernel-shares/2"}]"#);
    let released = std::slice::from_ref(&path);
    is_refused(recover_key(&order, released, &auditor, scratch.path()).unwrap_err());

    let manifest = br#"{"format": "qkernel-unsealed/2"}"#;
    encrypt(&[&(manifest.len() as u32).to_le_bytes()[..], manifest].concat());
    is_refused(Unsealed::read(&path, &auditor, view.realm()).unwrap_err());
}

async fn view() -> View {
    let realm = Realm::new("acme-council".parse().unwrap(), None);
    let mut view = View::new(FileFeed::open(golden("history.jsonl")).unwrap(), realm);
    view.sync().await.unwrap();
    view
}

fn order(view: &View) -> Order {
    let unseal = view.realm().proposals().find(|it| it.act.kind() == "unseal").unwrap();
    Order::find(view.realm(), &unseal.id().to_string()).unwrap()
}

#[test]
fn a_seats_key_opens_however_it_was_saved() {
    let clean = fs::read_to_string(golden(&format!("{AUDITOR}.key"))).unwrap();
    let mut saved = tempfile::NamedTempFile::new().unwrap();
    write!(saved, "\u{feff}{}", clean.replace('\n', " \r\n\r\n")).unwrap();
    let opened = SecretKey::load(saved.path()).unwrap();
    assert_eq!(opened.public().to_string(), key(AUDITOR).public().to_string());
}

/// All that its keys open.
fn texts(range: &Unsealed) -> Vec<String> {
    let [(excerpt, keys)] = range.pieces.as_slice() else { panic!("{range:?}") };
    let parts = excerpt.records().flat_map(|it| [(it, Part::Resource), (it, Part::Detail)]);
    let opened = parts.filter_map(|(stored, part)| stored.open(part, keys).ok()?);
    opened.map(|text| String::from_utf8(text).unwrap()).collect()
}

fn key(seat: &str) -> SecretKey {
    SecretKey::load(golden(&format!("{seat}.key"))).unwrap()
}

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name)
}

const AUDITOR: &str = "acme-auditor";
