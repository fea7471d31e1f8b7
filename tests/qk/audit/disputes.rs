//! Unsealing, by the host and without it.

use std::fs;

use qkernel_archive::{SecretKey, Unsealed};
use qkernel_charter::{EntryId, Hash};
use qkernel_record::Part;
use qkernel_scenario::{AUDITOR, EXEC, OPS, PARTNER, TIMELOCK, VENDOR};
use serde_json::{Value, json};

use super::custody::*;
use super::findings;
use super::rig::*;
use super::scribe::allowed;
use crate::harness::Ran;

const AS_AUDITOR: &str = "--identity acme-auditor.key";

fn read(rig: &Rig, file: &str, code: i32) -> Value {
    rig.home.qk(&format!("audit unsealed {file} {AS_AUDITOR} --json")).exits(code).json()
}

fn release(rig: &Rig, unseal: EntryId, seat: &str) -> Ran {
    rig.home.qk(&format!("archive share {unseal:.8} --identity {seat}.key --out {seat}.share"))
}

#[test]
fn a_host_exports_only_the_ordered_range_only_to_its_recipient_and_only_once_it_is_ordered() {
    let rig = Rig::with_custody();
    let gateway = rig.work();
    let (dispute, unseal) = rig.propose_unseal(VISIT, 2, 3);
    rig.home.qk(&format!("unseal {unseal} --out r.age")).fails_saying(&["has not taken effect"]);
    rig.commit(unseal);

    rig.home.qk(&format!("unseal {unseal:.8} --out r.age --no-receipt")).exits(0);
    let resources = read(&rig, "r.age", 0);
    assert_eq!(resources["calls"].as_array().unwrap().len(), 1);
    assert_eq!(resources["calls"][0]["resource"]["open"], FILES[1]);
    assert_eq!(
        (&resources["calls"][0]["details"], &resources["order"]["has_receipt"]),
        (&Value::Null, &json!(false))
    );
    rig.home
        .qk("audit unsealed r.age --identity acme-ops.key")
        .fails_saying(&["encrypted to another key"]);

    gateway.reached(rig.chain.head()).wait().unwrap();
    let key = SecretKey::load(rig.home.path("acme-auditor.key")).unwrap();
    let pieces = Unsealed::read(&rig.home.path("r.age"), &key, &gateway.realm()).unwrap().pieces;
    let [(excerpt, keys)] = pieces.as_slice() else { panic!("{pieces:?}") };
    assert_eq!((excerpt.indexes(), keys.range(Part::Resource)), (2..4, 2..4));
    assert!(
        keys.range(Part::Detail).is_empty()
            && excerpt.records().all(|it| it.sealed(Part::Detail).is_none())
    );

    rig.home
        .qk(&format!("unseal {unseal:.8} --out all.age --detail --visitor 'Globex Ltd'"))
        .exits(0);
    let all = read(&rig, "all.age", 0);
    assert_eq!(
        all["calls"][0]["details"],
        json!([format!("arguments for {}", FILES[1]), "12 rows"])
    );
    assert_eq!(all["visits"], json!([{"principal": "visitor-c", "visit": "visit-1"}]));
    assert_eq!(
        (&all["disclosure"]["visitor"], &all["order"]["has_receipt"]),
        (&json!("Globex Ltd"), &json!(true))
    );

    let recipient = rig.public_key(AUDITOR);
    let late = rig.propose(json!({"type": "unseal", "dispute": dispute, "first": 3, "last": 3, "recipient": recipient}));
    rig.commit(late);
    rig.home.qk(&format!("unseal {late} --out late.age --detail")).exits(0);
    assert_eq!(read(&rig, "late.age", 0)["calls"][0]["details"], json!(["12 rows"]));

    let whole = fs::read(rig.home.path("all.age")).unwrap();
    rig.home.write("cut.age", &whole[..whole.len() - 1]);
    rig.home
        .qk(&format!("audit unsealed cut.age {AS_AUDITOR}"))
        .fails_saying(&["is not an unsealed range"]);
}

#[test]
fn a_dispute_is_settled_from_an_archive_after_the_host_is_wiped_and_too_few_seats_open_nothing() {
    let rig = Rig::with_custody();
    rig.work().shutdown().wait().unwrap();
    let theft =
        super::dishonest::slip_in(&rig, rig.chain.time(), allowed("fs.read", 0), "/etc/shadow");
    super::dishonest::let_the_host_anchor(&rig, theft);
    let (_archive, url) = super::archive::serve(&rig, "");
    rig.home.qk(&format!("archive send --to {url}")).exits(0);
    fs::remove_dir_all(rig.home.path("host")).unwrap();
    assert_eq!(rig.audit("archive", 0), [""; 0]);

    let (dispute, unseal) = rig.propose_unseal(LOG, 1, 3);
    release(&rig, unseal, EXEC).fails_saying(&["has not taken effect"]);
    rig.commit(unseal);
    for seat in [EXEC, OPS, VENDOR, PARTNER, AUDITOR] {
        release(&rig, unseal, seat).exits(0);
    }
    let open = |seats: &[&str]| {
        let shares: Vec<_> = seats.iter().map(|seat| format!("{seat}.share")).collect();
        rig.home
            .qk(&format!("archive open {unseal:.8} {} {AS_AUDITOR} --out r.age", shares.join(" ")))
    };
    open(&[EXEC, AUDITOR, OPS, OPS]).fails_saying(&["a weight of 8, and 9 is needed"]);
    assert!(!rig.home.path("r.age").exists());
    open(&[EXEC, OPS, VENDOR, PARTNER]).exits(0);

    let opened = read(&rig, "r.age", 1);
    assert_eq!(opened["calls"][0]["resource"]["open"], "/etc/shadow");
    assert_eq!(findings(&opened["report"]), ["outside_grant 2"]);
    assert_eq!(
        rig.audit(&format!("archive --unsealed r.age {AS_AUDITOR}"), 1),
        ["outside_grant 2"]
    );

    rig.home
        .qk(&format!("audit bundle --unsealed r.age {AS_AUDITOR} --disclose-resources --out e.tar"))
        .exits(1);
    let finding =
        format!("council finding {dispute:.8} --outcome upheld --reason leak --report e.tar");
    rig.home.qk(&format!("{finding} --as {AUDITOR} --yes")).exits(0);
    rig.home.qk("audit replay --export h.jsonl").exits(0);
    let hash = Hash::of(&fs::read(rig.home.path("e.tar")).unwrap());
    assert!(fs::read_to_string(rig.home.path("h.jsonl")).unwrap().contains(&hash.to_string()));
    let verified =
        rig.home.qk(&format!("audit verify e.tar --sha256 {hash} --json")).exits(1).json();
    assert_eq!(
        (findings(&verified["report"]), &verified["discrepancies"]),
        (vec!["outside_grant 2".into()], &json!([]))
    );

    rig.chain.wait(7 * TIMELOCK + 1);
    assert_eq!(rig.alarms(""), [format!("receipt_overdue {LOG}")]);
    assert_eq!(rig.audit("archive", 1), ["receipt_overdue 1-3"]);
}

#[test]
fn an_order_for_one_log_releases_no_share_of_another() {
    let rig = Rig::with_custody();
    rig.work().shutdown().wait().unwrap();
    rig.home.qk("archive send --to archive").exits(0);
    let (_, unseal) = rig.propose_unseal(VISIT, 0, 1);
    rig.commit(unseal);
    let line = format!(
        "archive share {unseal} --shares archive/{LOG}/shares.json {AS_AUDITOR} --out a.share"
    );
    rig.home.qk(&line).fails_saying(&["holds no share of", VISIT]);
}

#[test]
fn an_export_that_stops_short_of_the_order_gets_no_receipt_and_is_a_fault() {
    let rig = Rig::with_custody();
    let gateway = rig.work();
    copy_folder(&rig.dir(LOG), &rig.home.path("backup"));
    act(&gateway, CLERK, payment(5));
    gateway.shutdown().wait().unwrap();
    copy_folder(&rig.home.path("backup"), &rig.dir(LOG));

    let (_, unseal) = rig.propose_unseal(LOG, 0, 99);
    rig.commit(unseal);
    rig.home.qk(&format!("unseal {unseal} --out r.age")).fails_saying(&["posts no receipt"]);
    assert_eq!(findings(&read(&rig, "r.age", 1)["report"]), ["cut_tail 2-3"]);
}
