//! Reports and evidence bundles.

use std::fs;

use qkernel_charter::Hash;
use qkernel_record::{Call, Event};
use qkernel_scenario::{EXEC, OPS};
use serde_json::json;

use super::findings;
use super::scribe::{Scribe, allowed};

const MARKUP: &str = "<script>alert(1)</script>";

fn with_a_fault() -> Scribe {
    let mut host = Scribe::new();
    host.permit(allowed("fs.read", 0), "/data/q1.csv");
    host.permit(allowed("fs.read", 0), "/secret/plans");
    host.anchor();
    host
}

#[test]
fn text_from_the_chain_and_from_agents_stays_text_in_every_form() {
    let mut host = with_a_fault();
    let reason = format!("{MARKUP}\u{202e};=cmd()");
    let stop = json!({"type": "break_glass", "target": "run:x", "reason": reason});
    host.story.send(&[EXEC, OPS], stop).unwrap();
    host.write(Event::HostStart { software: "=1+1\u{1b}[2J\n" }, None);
    host.permit(Call { agent: "@SUM(A1)\"><img src=x>", ..allowed("fs.read", 0) }, "/a");
    host.anchor();

    let screen = host.qk("record logs --html r.html --csv r.csv").exits(1).stdout;
    let json = host.qk("record logs --json").exits(1).stdout;
    let [page, table] =
        ["r.html", "r.csv"].map(|it| fs::read_to_string(host.home.path(it)).unwrap());
    for form in [&screen, &json, &page, &table] {
        assert!(
            !form.contains(['\u{1b}', '\u{202e}']) && !form.contains("/secret/plans"),
            "{form}"
        );
    }
    assert!(json.contains(MARKUP) && page.contains("&lt;script&gt;alert(1)"));
    for active in ["<script", "<img", "<link", " src=\"", " href=", "url("] {
        assert!(!page.contains(active), "{active}");
    }
    assert!(
        page.contains("<h2>Timeline</h2>")
            && page.contains("<svg")
            && page.contains("outside_grant")
    );

    let rows: Vec<_> =
        csv::Reader::from_reader(table.as_bytes()).records().map(Result::unwrap).collect();
    let cells = || rows.iter().flatten().flat_map(|cell| cell.split(';'));
    assert!(cells().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
    assert_eq!(cells().filter(|cell| cell.starts_with('\'')).count(), 3);
}

#[test]
fn every_form_names_a_log_that_the_host_kept_back() {
    let mut host = Scribe::new();
    host.permit(allowed("fs.read", 0), "/data/q1.csv");
    host.turn_to("tenant-a.2031-02");
    host.permit(allowed("fs.read", 0), "/secret/plans");
    host.anchor();

    let line = "record logs/acme-host/tenant-a.2031-01";
    let screen = host.qk(&format!("{line} --html r.html --csv r.csv")).exits(3).stdout;
    let json = host.qk(&format!("{line} --json")).exits(3).stdout;
    let [page, table] =
        ["r.html", "r.csv"].map(|it| fs::read_to_string(host.home.path(it)).unwrap());
    for form in [screen, json, page, table] {
        assert!(form.contains("acme-host/tenant-a.2031-02"), "{form}");
    }
}

#[test]
fn a_bundle_verifies_offline_and_the_same_input_gives_the_same_bytes() {
    let host = with_a_fault();
    let [one, other] = ["one.tar", "other.tar"].map(|name| {
        host.qk(&format!("bundle logs --disclose-resources --out {name}")).exits(1);
        fs::read(host.home.path(name)).unwrap()
    });
    assert!(one == other);
    host.qk("bundle logs --out one.tar").fails_saying(&["exists"]);

    let elsewhere = crate::harness::Home::new();
    elsewhere.write("e.tar", &one);
    let verified = elsewhere.qk(&format!("audit verify e.tar --sha256 {} --json", Hash::of(&one)));
    let verified = verified.exits(1).json();
    assert_eq!(verified["discrepancies"], json!([]));
    assert_eq!(findings(&verified["report"]), ["outside_grant 2"]);
}

#[test]
fn a_bundle_holds_no_key_unless_asked_and_a_changed_one_is_not_sound() {
    let host = with_a_fault();
    let made = host.qk("bundle logs --out e.tar").exits(0);
    assert!(made.stderr.contains("1 fault found"), "{}", made.stderr);
    let bundle = fs::read(host.home.path("e.tar")).unwrap();
    let find = |text: &str| bundle.windows(text.len()).rposition(|it| it == text.as_bytes());
    assert_eq!((find("qkernel-log-key"), find("qkernel-key-range")), (None, None));
    host.home.qk("audit verify e.tar").exits(0);
    host.home.qk(&format!("audit verify e.tar --sha256 {}", Hash::of(b"another"))).exits(1);

    let mut changed = bundle.clone();
    changed[find("tenant-a/clerk").unwrap()] ^= 1;
    host.home.write("changed.tar", changed);
    let text = host.home.qk("audit verify changed.tar").exits(1).stdout;
    assert!(text.contains("is not the file that the manifest lists"), "{text}");
    host.home.write("cut.tar", &bundle[..bundle.len() / 2 + 1]);
    host.home.qk("audit verify cut.tar").fails_saying(&["get the file again"]);
}

#[test]
fn a_bundle_that_lists_no_log_is_not_clean() {
    let host = with_a_fault();
    host.qk("bundle logs --out e.tar").exits(0);
    let mut bundle = fs::read(host.home.path("e.tar")).unwrap();
    let name = br#""acme-host/tenant-a.2031-01""#;
    let in_manifest = bundle.windows(name.len()).position(|it| it == name).unwrap();
    bundle[in_manifest..][..name.len()].fill(b' ');
    host.home.write("empty.tar", bundle);
    host.home.qk("audit verify empty.tar").fails_saying(&["lists no log"]);
}
