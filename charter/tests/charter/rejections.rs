//! Well-formed entries that the realm does not take, and what it says of each.

use qkernel_charter::{EntryId, Time};
use qkernel_scenario::*;
use serde_json::{Value, json};

use crate::shorthand::*;

#[test]
fn an_account_cannot_hold_two_roles_that_check_each_other() {
    let principal = |account| json!({"type": "principal", "account": account, "kind": "tenant"});
    let host = |account| json!({"type": "host", "account": account, "key": ZEROS});
    let seat = |account| json!({"type": "seat", "replace": [{"from": VENDOR, "to": account}]});
    let mut seating_a_host = charter(TIMELOCK);
    seating_a_host["seats"][1]["account"] = json!(HOST);
    let story = Story::founded();
    for (act, is, wanted) in [
        (principal(REALM), "acme-council is the realm account", "a principal"),
        (principal(HOST), "acme-host is a host", "a principal"),
        (host(REALM), "acme-council is the realm account", "a host"),
        (host(OPS), "acme-ops is a seat", "a host"),
        (host(TENANT), "tenant-a is a principal", "a host"),
        (seat(OPS), "acme-ops is a seat", "an incoming one"),
        (seat(REALM), "acme-council is the realm account", "a seat"),
        (json!({"type": "charter", "charter": seating_a_host}), "acme-host is a host", "a seat"),
    ] {
        let expected = format!("role_conflict: {is}, so it cannot also be {wanted};");
        assert_rejected(story.clone().propose(&SEATS, act), &expected);
    }
}

#[test]
fn an_act_whose_conditions_fail_cannot_be_proposed() {
    let seats = |moves: &[(&str, &str)]| {
        let replace: Value =
            moves.iter().map(|(from, to)| json!({"from": from, "to": to})).collect();
        json!({"type": "seat", "replace": replace})
    };
    let upgrade =
        |protocol: u64| json!({"type": "upgrade", "protocol": protocol, "document": ZEROS});
    let story = Story::founded();
    for (act, expected) in [
        (
            json!({"type": "principal", "account": TENANT, "kind": "counterparty"}),
            "kind_changed: tenant-a is registered as a tenant",
        ),
        (json!({"type": "remove", "principal": HOST}), "unknown_principal: acme-host is not"),
        (json!({"type": "remove", "host": TENANT}), "unknown_host: tenant-a is not"),
        (json!({"type": "remove", "enclave": "other"}), "unknown_enclave: other is not"),
        (seats(&[(STRANGER, "newcomer")]), "not_a_seat: stranger is not"),
        (seats(&[(OPS, STRANGER), (OPS, "newcomer")]), "not_a_seat: acme-ops is not"),
        (seats(&[(OPS, STRANGER), (STRANGER, "newcomer")]), "not_a_seat: stranger is not"),
        (
            seats(&[(OPS, STRANGER), (VENDOR, STRANGER)]),
            "invalid_charter: the charter would not be valid: stranger holds two seats",
        ),
        (upgrade(1), "wrong_version: the next protocol version is 2;"),
        (upgrade(3), "wrong_version: the next protocol version is 2;"),
        (json!({"type": "resume", "target": "run:a"}), "not_stopped: run:a is not stopped"),
        (json!({"type": "erase", "log": LOG}), "unknown_log: the log acme-host/main has never"),
        (
            json!({"type": "unseal", "dispute": ZEROS, "first": 0, "last": 1, "recipient": "age1"}),
            "no_open_dispute",
        ),
        (
            with(revoke("md-9"), json!({"principal": REALM})),
            "unknown_mandate: there is no mandate acme-council/md-9",
        ),
        (
            with(mandate("acme-council/native", "md-1", &[]), json!({"visit": "v"})),
            "visit_not_allowed",
        ),
    ] {
        assert_rejected(story.clone().propose(&SEATS, act), expected);
    }
}

#[test]
fn conditions_are_checked_again_at_the_commit() {
    let mut story = Story::founded();
    let soon = json!({"expiry": story.time.plus(TIMELOCK)});
    let id =
        story.propose(&SEATS, with(mandate("acme-council/native", "md-1", &[]), soon)).unwrap();
    story.wait(TIMELOCK);
    assert_rejected(story.send(&[EXEC], about("commit", id)), "expiry_passed");
}

#[test]
fn an_entry_from_the_wrong_signer_or_about_nothing_is_rejected() {
    let mut story = with_clerk();
    let open = story.propose(&[EXEC], part("net", &["net.get"])).unwrap();
    let ready = story.propose(&SEATS, part("pay", &["pay.*"])).unwrap();
    story.wait(TIMELOCK);
    let terms = |more| with(mandate(CLERK, "md-2", &[]), more);
    for (signer, body, expected) in [
        (
            EXEC,
            with(about("approve", open), json!({"realm": "other"})),
            "other_realm: the entry is for the realm other;",
        ),
        (EXEC, about("approve", EntryId([0; 32])), "unknown_proposal"),
        (TENANT, about("approve", open), "no_seat_signed"),
        (TENANT, about("retract", open), "no_seat_signed"),
        (TENANT, about("commit", ready), "no_seat_signed"),
        (HOST, about("commit", ready), "no_seat_signed"),
        (HOST, with(break_glass("realm"), json!({"reason": "fire"})), "no_seat_signed"),
        (EXEC, with(about("veto", open), json!({"reason": "no"})), "wrong_stage"),
        (EXEC, about("retract", ready), "wrong_stage"),
        (EXEC, terms(json!({})), "missing_signature: tenant-a must sign"),
        (TENANT, mandate("stranger/clerk", "md-1", &[]), "unknown_principal: stranger is not"),
        (TENANT, terms(json!({"visit": "v"})), "visit_not_allowed"),
        (
            VISITOR,
            with(mandate("visitor-c/a", "md-1", &[]), json!({"visit": null})),
            "visit_missing",
        ),
        (
            TENANT,
            terms(json!({"agent": "tenant-a/new", "prev": "md-1"})),
            "stale_prev: prev is not the latest mandate of tenant-a/new, which never had one",
        ),
        (TENANT, revoke("md-2"), "unknown_mandate"),
        (HOST, about("receipt", open), "no_receipt_due"),
    ] {
        assert_rejected(story.clone().send(&[signer], body), expected);
    }
}

#[test]
fn an_anchor_needs_a_registered_host_that_its_mandates_list() {
    let mut story = Story::founded();
    story.send(&[TENANT], with(mandate(CLERK, "md-1", &[]), json!({"hosts": [HOST]}))).unwrap();
    let realm = &story.realm;
    let cosigned = |draft| Draft { active: vec![TENANT.to_owned()], ..draft };
    for (draft, expected) in [
        (anchor(realm, "stranger/main", 1, &[]), "no_known_signer"),
        (cosigned(anchor(realm, "stranger/main", 1, &[])), "unknown_host"),
        (anchor(realm, "spare-host/main", 1, &[("tenant-a/md-1", 1)]), "host_not_listed"),
        (anchor(realm, LOG, 1, &[("tenant-a/md-2", 1)]), "unknown_mandate"),
        (anchor_of_tree(realm, LOG, (0, [0; 32], &[]), &[]), "log_did_not_grow"),
        (anchor_of_tree(realm, LOG, (1, [0; 32], &[[0; 32]]), &[]), "bad_proof"),
    ] {
        assert_rejected(story.clone().apply(draft), expected);
    }
}

#[test]
fn nothing_comes_before_the_genesis() {
    let mut story = Story::unfounded(Time::from_unix(0));
    for signer in [REALM, TENANT] {
        assert_rejected(story.send(&[signer], revoke("md-1")), "not_founded");
    }
    let mut unsigned = genesis(TIMELOCK, &[]);
    unsigned.active.retain(|signer| signer != REALM);
    assert_rejected(story.apply(unsigned), "not_founded");
    assert_eq!(story.reason(CLERK, "fs.read"), "not_founded");
}

#[test]
fn a_vote_at_the_wrong_stage_is_told_what_that_stage_means() {
    let mut story = Story::founded();
    let void = story.propose(&[EXEC], part("net", &["a"])).unwrap();
    let effective = story.enact(part("net", &["b"]));
    let patch = json!({"type": "rule_patch", "set": {"call_timeout_seconds": 1}});
    let staged = story.propose(&[EXEC], patch).unwrap();
    let open = story.propose(&[EXEC], part("net", &["c"])).unwrap();
    let timelocked = story.propose(&SEATS, part("net", &["d"])).unwrap();
    for (kind, id, words) in [
        ("approve", void, "void, and this needs it open; a change to what it touches"),
        ("approve", effective, "effective, and this needs it open; it has taken effect"),
        ("approve", staged, "staged, and this needs it open; it waits for an enclave"),
        ("commit", open, "open, and this needs it timelocked; it still lacks its quorum"),
        ("approve", timelocked, "timelocked, and this needs it open; it has its quorum"),
    ] {
        let expected = format!("wrong_stage: proposal {id:.8} is {words}");
        assert_rejected(story.send(&[OPS], about(kind, id)), &expected);
    }
}
