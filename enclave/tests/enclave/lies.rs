//! A gateway that lies, hides or goes silent.

use qkernel_airlock::{Reply, Request};
use qkernel_scenario::mandate;
use serde_json::json;

use crate::rig::*;

#[test]
fn a_forged_mandate_is_folded_but_never_used() {
    let mut rig = Rig::new(&["guest.run"]);
    let (mut forged, mut terms) = (rig.story.clone(), mandate(AGENT, "m2", &["*"]));
    terms["budget"] = json!({"unit": "fuel", "amount": 10_000_000});
    forged.send(&["tenant-a"], terms).unwrap();
    let fold = Request::Fold(vec![forged.entries.last().unwrap().clone()]);
    assert_eq!(rig.ask(fold.clone()), Reply::Done);
    assert_eq!(rig.calls("mem.read:a"), "refused\n");

    // One notary that the gateway owns, however often it signs, and any number of strangers.
    for signers in [&[1][..], &[1, 1], &[1, 8, 9]] {
        let nonce = rig.status().nonce;
        assert_refused(rig.ask(Request::Confirm(signed(&forged, nonce, signers))), "fewer than 2");
    }
    let nonce = rig.status().nonce;
    let mut edited = signed(&rig.story, nonce, &[1, 2]);
    edited.iter_mut().for_each(|it| it.sighting.digest = forged.realm.digest());
    assert_refused(rig.ask(Request::Confirm(edited)), "fewer than 2");
    assert_refused(rig.confirm(), "not the state that the notaries signed");

    assert_eq!(rig.sync(), Reply::Done);
    assert_eq!(rig.calls("mem.read:a"), "refused\n");
}

#[test]
fn a_hidden_revocation_stops_every_call_and_old_signatures_do_not_cover_it_up() {
    let mut rig = Rig::new(&["guest.run"]);
    let nonce = rig.status().nonce;
    let old = signed(&rig.story, nonce, &[1, 2]);
    assert_eq!(rig.ask(Request::Confirm(old.clone())), Reply::Done);
    let revoke = json!({"type": "revoke", "principal": "tenant-a", "mandate_id": "m1"});
    rig.story.send(&["tenant-a"], revoke).unwrap();

    assert_refused(rig.ask(Request::Confirm(old.clone())), "no nonce");
    rig.status();
    assert_refused(rig.ask(Request::Confirm(old)), "fewer than 2");
    assert_refused(rig.confirm(), "not the state that the notaries signed");
    assert_eq!(rig.calls(""), "state_withheld");
    rig.sync();
    assert_eq!(rig.calls(""), "mandate_revoked");
    rig.anchor();
    assert_eq!(
        rig.records("tenant-a"),
        ["refusal guest.run state_withheld", "refusal guest.run mandate_revoked"]
    );
}

#[test]
fn silence_makes_the_state_stale_and_so_does_an_answer_that_was_held_back() {
    let mut rig = Rig::new(&["guest.run"]);
    rig.story.enact(
        json!({"type": "rule", "name": "max_staleness_seconds", "value": 3, "range": [3, 600]}),
    );
    rig.sync();
    let (nonce, asked) = (rig.status().nonce, std::time::Instant::now());
    until(|| rig.calls("") == "stale" && asked.elapsed().as_secs() >= 4);
    assert_eq!(rig.ask(Request::Confirm(signed(&rig.story, nonce, &[1, 2]))), Reply::Done);
    assert_eq!(rig.calls(""), "stale");
    until(|| rig.sync() == Reply::Done && rig.calls("").is_empty());
}

#[test]
fn one_notary_can_neither_turn_the_clock_back_nor_make_an_old_block_look_new() {
    let mut rig = Rig::new(&["guest.run"]);
    let (then, later) = (rig.story.time, rig.story.time.plus(600));
    for lie in [(then, then), (later, later)] {
        let nonce = rig.status().nonce;
        let sighting = signed(&rig.story, nonce, &[1])[0].sighting;
        let sign = |(time, now), number| {
            qkernel_airlock::Sighting { time, now, ..sighting }.sign(&notary(number))
        };
        assert_eq!(
            rig.ask(Request::Confirm(vec![sign(lie, 1), sign((then, later), 2)])),
            Reply::Done
        );
        assert_eq!(rig.calls(""), "stale");
    }
}

#[test]
fn entries_on_the_enclaves_disk_save_the_line_but_count_only_once_confirmed() {
    let mut rig = Rig::new(&["guest.run", "mem.read:a"]);
    rig.machine.start().unwrap();
    rig.connect();
    assert_eq!(rig.status().entries, rig.story.realm.accepted_entries());
    assert_eq!(rig.calls(""), "no_state");

    let path = rig.machine.folder().join("entries.v1.jsonl");
    std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace("mem.read:a", "mem.*"))
        .unwrap();
    rig.machine.start().unwrap();
    rig.connect();
    assert_refused(rig.sync(), "not the state that the notaries signed");
    assert_eq!(rig.sync(), Reply::Done);
    assert_eq!(rig.calls("mem.read:b"), "refused\n");
}
