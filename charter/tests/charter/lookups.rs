//! What a realm shows of itself.

use qkernel_charter::{Change, Realm, Stage, Time};
use qkernel_scenario::*;
use serde_json::json;

use crate::shorthand::*;

#[test]
fn a_realm_knows_its_name_its_genesis_and_how_many_entries_it_took() {
    let entry = genesis(TIMELOCK, &[]).in_block(7, Time::from_unix(21));
    let mut realm = Realm::new(REALM.parse().unwrap(), Some(entry.id()));
    assert_eq!((realm.name().as_str(), realm.pinned_genesis()), (REALM, Some(entry.id())));
    assert_eq!((realm.genesis(), realm.charter(), realm.accepted_entries()), (None, None, 0));
    assert_eq!(texts(realm.signers()), [REALM]);

    let accepted = realm.apply(&entry).unwrap();
    assert_eq!((accepted.id, accepted.kind), (entry.id(), "genesis"));
    assert_eq!(accepted.changes[..2], [Change::Charter, Change::Protocol]);
    realm.apply(&entry).unwrap_err();
    let stamp = realm.genesis().unwrap();
    assert_eq!((stamp.entry, stamp.block, stamp.time), (entry.id(), 7, entry.time));
    assert_eq!((realm.protocol(), realm.accepted_entries()), (1, 1));
}

#[test]
fn each_register_is_listed_in_order() {
    let mut story = Story::founded();
    for name in ["zed", "all", "mid"] {
        story.enact(part(name, &["a"]));
        story.enact(break_glass(&format!("run:{name}")));
    }
    story.enact(json!({"type": "principal", "account": OPS, "kind": "tenant"}));
    let realm = &story.realm;
    assert_eq!(texts(realm.parts().map(|it| &it.name)), ["all", "base", "mid", "zed"]);
    assert_eq!(realm.part("mid").unwrap().name.as_str(), "mid");
    assert_eq!(texts(realm.stops().iter().map(|it| &it.target)), ["run:all", "run:mid", "run:zed"]);
    assert_eq!(texts(realm.hosts().iter().map(|it| &it.account)), [HOST, SECOND_HOST]);
    assert_eq!(
        texts(realm.principals().iter().map(|it| &it.account)),
        [OPS, TENANT, CAPPED_TENANT, VISITOR]
    );
    assert_eq!(
        texts(realm.signers()),
        [AUDITOR, EXEC, HOST, OPS, PARTNER, VENDOR, SECOND_HOST, TENANT, CAPPED_TENANT, VISITOR]
    );
}

#[test]
fn a_registration_is_numbered_by_the_entry_that_made_it() {
    let mut story = Story::founded();
    let accounts = [REALM, TENANT, STRANGER];
    assert_eq!(accounts.map(|it| story.realm.registration(it)), [Some(0), Some(1), None]);
    story.enact(json!({"type": "principal", "account": STRANGER, "kind": "tenant"}));
    story.enact(json!({"type": "principal", "account": TENANT, "kind": "tenant", "ceiling": []}));
    assert_eq!(accounts.map(|it| story.realm.registration(it)), [Some(0), Some(1), Some(3)]);
}

#[test]
fn logs_are_listed_by_host_and_a_total_that_is_left_out_stands() {
    let (mut story, reference) = (with_clerk(), "tenant-a/md-1");
    for log in ["spare-host/a", LOG, "acme-host/a"] {
        story.apply(anchor(&story.realm, log, 2, &[(reference, 5)])).unwrap();
    }
    for spent in [vec![(reference, 5)], vec![]] {
        let changes = story.apply(anchor(&story.realm, LOG, 1, &spent)).unwrap().changes;
        assert_eq!(changes, [Change::Log(LOG.parse().unwrap())]);
    }
    let realm = &story.realm;
    let of = |host: &str| texts(realm.logs_of(&host.parse().unwrap()).iter().map(|log| &log.id));
    assert_eq!(texts(realm.logs().map(|log| &log.id)), ["acme-host/a", LOG, "spare-host/a"]);
    assert_eq!(of(HOST), ["acme-host/a", LOG]);
    assert_eq!(of(SECOND_HOST), ["spare-host/a"]);
    assert!(of("acme").is_empty());
    let log = realm.log(LOG).unwrap();
    assert_eq!((log.size, log.anchored.block), (4, story.block));
    assert_eq!([log.spent(reference), log.spent("tenant-a/md-2")], [5, 0]);

    story.enact(json!({"type": "remove", "host": SECOND_HOST}));
    assert_eq!(story.realm.mandate(reference).unwrap().spent, 15);
    story.enact(json!({"type": "remove", "host": HOST, "disown": true}));
    let totals = story.realm.logs().map(|log| log.totals().count());
    assert_eq!(Vec::from_iter(totals), [0, 0, 1]);
    assert_eq!(story.realm.mandate(reference).unwrap().spent, 5);
}

#[test]
fn a_mandate_keeps_the_standing_by_which_it_first_ended() {
    let mut story = Story::founded();
    let brief = json!({"expiry": story.time.plus(4)});
    story.send(&[TENANT], with(mandate(CLERK, "md-1", &[]), brief)).unwrap();
    story.commission(CLERK, "md-2", &[]);
    story.send(&[TENANT], with(mandate(CLERK, "md-3", &[]), json!({"prev": "md-2"}))).unwrap();
    story.send(&[TENANT], revoke("md-3")).unwrap();
    story.commission(CLERK, "md-4", &[]);
    story.apply(anchor(&story.realm, LOG, 1, &[("tenant-a/md-2", 1)])).unwrap();
    let realm = &story.realm;
    let standing =
        |id| realm.standing(realm.mandate(&format!("tenant-a/md-{id}")).unwrap(), story.time);
    assert_eq!(
        [1, 2, 3, 4].map(|id| standing(id).name()),
        ["expired", "replaced", "revoked", "live"]
    );
    assert_eq!(realm.latest_mandate(CLERK).unwrap().reference.as_str(), "tenant-a/md-4");
}

#[test]
fn each_of_many_mandates_is_found_by_its_ref_and_by_its_agent() {
    let mut story = Story::founded();
    for number in 0..200 {
        story.commission(&format!("tenant-a/a{}", number % 100), &format!("md-{number}"), &[]);
    }
    let realm = &story.realm;
    assert_eq!((realm.mandates().count(), realm.latest_mandates().count()), (200, 100));
    for number in 0..200 {
        let found = realm.mandate(&format!("tenant-a/md-{number}")).unwrap();
        assert_eq!(found.terms.mandate_id.as_str(), format!("md-{number}"));
        assert_eq!(realm.latest_mandate(found.terms.agent.as_str()) == Some(found), number >= 100);
        assert_eq!(realm.mandate(&format!("tenant-b/md-{number}")), None);
    }
    assert!(format!("{realm:?}").contains("tenant-a/md-199"));
}

#[test]
fn an_act_voids_only_the_unfinished_proposals_on_its_own_subject() {
    let native = |id| mandate("acme-council/native", id, &[]);
    let timeout = "call_timeout_seconds";
    for (rival, act) in [
        (
            json!({"type": "remove", "principal": TENANT}),
            json!({"type": "principal", "account": TENANT, "kind": "tenant"}),
        ),
        (
            json!({"type": "host", "account": HOST, "key": ZEROS}),
            json!({"type": "remove", "host": HOST}),
        ),
        (
            json!({"type": "enclave", "name": ENCLAVE, "key": enclave_key()}),
            json!({"type": "remove", "enclave": ENCLAVE}),
        ),
        (native("md-2"), with(revoke("md-1"), json!({"principal": REALM}))),
        (
            json!({"type": "rule_patch", "set": {timeout: 1}}),
            json!({"type": "rule", "name": timeout, "value": 1, "range": [1, 2]}),
        ),
        (json!({"type": "resume", "target": "run:a"}), break_glass("run:a")),
        (json!({"type": "erase", "log": LOG}), json!({"type": "erase", "log": LOG})),
    ] {
        let mut story = Story::founded();
        story.enact(native("md-1"));
        story.enact(break_glass("run:a"));
        story.apply(anchor(&story.realm, LOG, 1, &[])).unwrap();
        let expired = story.propose(&[EXEC], rival.clone()).unwrap();
        story.wait(7 * TIMELOCK);
        let [one, other, bystander] = [rival.clone(), rival, part("net", &["a"])]
            .map(|it| story.propose(&[EXEC], it).unwrap());
        let unfinished = |story: &Story| {
            Vec::from_iter(story.realm.unfinished_proposals(story.time).iter().map(|it| it.id()))
        };
        assert_eq!(unfinished(&story), [one, other, bystander]);

        let winner = story.enact(act);
        let stage = |id| story.realm.proposal(id).unwrap().stage_at(story.time);
        for id in [one, other] {
            assert!(
                matches!(stage(id), Stage::Void { by, .. } if *by == winner),
                "{:?}",
                stage(id)
            );
        }
        assert_eq!((stage(expired), unfinished(&story)), (&Stage::Expired, vec![bystander]));
    }
}
