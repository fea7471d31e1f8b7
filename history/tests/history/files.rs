//! History files, as programs write them and as people save them.

use qkernel_charter::{Entry, Realm, Time};
use qkernel_history::{Feed, FileFeed, HistoryError, HistoryReader, HistoryWriter, Mark, Placed};

const GOLDEN: &str = include_str!("golden/history.jsonl");

fn placed(block: u32, json: &str) -> Placed {
    let entry = Entry {
        block,
        time: Time::from_unix(1_924_992_000 + 3 * i64::from(block)),
        required_auths: vec!["acme-ops".into()],
        required_posting_auths: Vec::new(),
        json: json.into(),
    };
    Placed { entry, transaction: None }
}

fn golden_entries() -> Vec<Placed> {
    let carried = Placed { transaction: Some("ab".repeat(20)), ..placed(7, "é\n\0") };
    vec![placed(7, r#"{"realm":"acme"}"#), carried, placed(9, "nope")]
}

fn written(entries: &[Placed]) -> String {
    let mut writer = HistoryWriter::new("out", Vec::new());
    entries.iter().for_each(|placed| writer.write(placed).unwrap());
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<Placed>, HistoryError> {
    HistoryReader::new("acme.jsonl", bytes.as_ref()).collect()
}

#[test]
fn the_format_is_the_golden_file() {
    assert_eq!(written(&golden_entries()), GOLDEN);
    assert_eq!(read(GOLDEN).unwrap(), golden_entries());
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    for saved in [
        GOLDEN.replace('\n', "\r\n"),
        format!("\u{feff}{GOLDEN}"),
        format!("\u{feff}\r\n{}", GOLDEN.replace('\n', "\r\n \t\r\n\u{feff}")),
        GOLDEN.trim_end().to_owned(),
    ] {
        assert_eq!(read(&saved).unwrap(), golden_entries(), "{saved:?}");
    }
    assert_eq!(read("").unwrap(), []);
}

#[test]
fn other_fields_are_ignored_whatever_they_hold() {
    let line = written(&[placed(7, "{}")]);
    for other in [r#""note":[{"a":"\ud800"}]"#, r#""transaction":5"#, r#""transaction":"\u001b""#] {
        let line = line.replacen('{', &format!("{{{other},"), 1);
        assert_eq!(read(line).unwrap(), [placed(7, "{}")]);
    }
}

#[test]
fn a_broken_line_is_named_with_its_cause_and_the_next_step() {
    let good = written(&[placed(7, "{}")]);
    let cases: [(Vec<u8>, &str, &str); 13] = [
        (r#"{"version": 2}"#.into(), "a history of version 2", "upgrade qk"),
        (good.replace("acme-ops", "@Acme-Ops").into(), "signer \"@Acme-Ops\"", "with no @"),
        (good.replace("21Z", "21+00:00").into(), "use a real UTC instant", "correct the line"),
        (good[..40].into(), "ends in the middle of an entry", "copy or export it again"),
        ("nope".into(), "does not begin with {", "correct the line"),
        (good.replace("\"block\":7,", "").into(), "missing field `block`", "correct the line"),
        (good.replace(":7,", ":-7,").into(), "expected u32 (column 11)", "correct the line"),
        (good.replace(":7,", ":0,").into(), "starts at block 1", "correct the line"),
        (good.replace("21Z", "21\\u001b[2J").into(), "is not an entry", "correct the line"),
        (good.replace(":7,", ":6,").into(), "block 6 at 2031-01-01T00:00:21Z follows", "oldest"),
        (good.replace("21Z", "20Z").into(), "out of order", "oldest first"),
        (b"\xff\xfe{\0".into(), "not UTF-8", "save the file as UTF-8"),
        (vec![b'x'; 2 << 20], "more than 1048576 bytes", "correct the line"),
    ];
    for (broken, cause, next_step) in cases {
        let file = [good.as_bytes(), b"\n", &broken, b"\n", good.as_bytes()].concat();
        let mut reader = HistoryReader::new("acme.jsonl", &*file);
        reader.next().unwrap().unwrap();
        let message = reader.next().unwrap().unwrap_err().to_string();
        let (first, second) = message.split_once('\n').unwrap();
        assert!(first.starts_with("acme.jsonl, line 3: ") && first.contains(cause), "{message}");
        assert!(second.contains(next_step) && !message.contains('\u{1b}'), "{message}");
        assert!(reader.next().is_none());
    }
}

#[test]
fn a_line_has_at_most_1_mib_with_its_newline() {
    let line = written(&[placed(7, "{}")]);
    let padded = |bytes: usize| read(format!("{}{line}", " ".repeat(bytes - line.len())));
    assert_eq!(padded(1 << 20).unwrap(), [placed(7, "{}")]);
    assert!(padded((1 << 20) + 1).unwrap_err().to_string().contains("more than 1048576 bytes"));
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let endless = std::io::BufReader::new(std::io::repeat(b' '));
    assert_eq!(HistoryReader::new("pipe", endless).next().unwrap().unwrap_err().line(), Some(1));
}

#[test]
fn a_missing_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let message = HistoryReader::open(folder.path().join("gone")).unwrap_err().to_string();
    assert!(message.contains("gone: cannot read") && message.contains("check the path"));
}

#[test]
fn the_writer_refuses_disorder_and_replaces_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("acme.jsonl");
    let mut writer = HistoryWriter::create(&path).unwrap();
    writer.write(&placed(7, "{}")).unwrap();
    assert_eq!(writer.write(&placed(6, "{}")).unwrap_err().line(), Some(2));
    assert!(writer.write(&placed(8, &"x".repeat(1 << 20))).is_err());
    writer.finish().unwrap();
    assert!(HistoryWriter::create(&path).is_err());
    assert_eq!(read(std::fs::read(path).unwrap()).unwrap(), [placed(7, "{}")]);
}

#[tokio::test]
async fn a_file_feed_gives_whole_blocks_in_bounded_batches_from_any_place() {
    let entries: Vec<_> = (0..2500).map(|n| placed(1 + n / 7, &n.to_string())).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, written(&entries)).unwrap();
    let (mut feed, realm) =
        (FileFeed::open(file.path()).unwrap(), Realm::new("acme".parse().unwrap(), None));

    for start in [0, 300, 10, 400] {
        let (mut given, mut through) = (Vec::new(), Mark { block: start, ..Mark::ORIGIN });
        loop {
            let batch = feed.read(through.block, &realm).await.unwrap();
            assert!(batch.entries.len() < 1007);
            given.extend(batch.entries.iter().cloned());
            through = batch.through;
            if batch.is_caught_up() {
                break;
            }
        }
        assert_eq!(given, entries[(7 * start as usize).min(2500)..]);
        assert_eq!(through, entries[2499].mark());
    }
}
