//! What the views say as a story unfolds.

use qkernel_scenario::*;
use serde_json::{Value, json};

use crate::rig::{Rig, Server};

/// The rows of `query` once the mirror has `story`, each as a list.
async fn ask(rig: &Rig, story: &Story, query: &str) -> Value {
    rig.show(story).await;
    let lists = format!(
        "SELECT (SELECT json_agg(value) FROM json_each(to_json(r))) AS list FROM ({query}) r"
    );
    rig.rows(&lists).await.as_array().unwrap().iter().map(|row| row["list"].clone()).collect()
}

#[tokio::test]
async fn the_founding_shows_in_the_council_the_registers_the_grant_and_the_rules() {
    let (server, story) = (Server::new().await, Story::founded());
    let rig = Rig::start(server.database("qk")).await;
    let genesis = story.entries[0].id();
    for (query, expected) in [
        (
            "SELECT realm, genesis, block, digest, is_stale FROM qk.status",
            json!([[REALM, genesis, 1, story.realm.digest(), false]]),
        ),
        (
            "SELECT * FROM qk.council WHERE weight = 3 ORDER BY 1",
            json!([[AUDITOR, "auditor", 3], [EXEC, "tenant-exec", 3]]),
        ),
        (
            "SELECT total_weight, ordinary_threshold, ordinary_window FROM qk.charter",
            json!([[12, 7, "01:00:00"]]),
        ),
        (
            "SELECT account, kind, ceiling FROM qk.principals ORDER BY 1",
            json!([
                [TENANT, "tenant", null],
                [CAPPED_TENANT, "tenant", ["fs.read"]],
                [VISITOR, "counterparty", null]
            ]),
        ),
        (
            "SELECT account, key, is_late FROM qk.hosts ORDER BY 1 LIMIT 1",
            json!([[HOST, host_public_key(HOST), false]]),
        ),
        ("SELECT name, measurement FROM qk.enclaves", json!([[ENCLAVE, null]])),
        (
            "SELECT * FROM qk.platform_grant",
            json!([["base", ["fs.*", "mcp.call", "pay.send"], ["fs.*:**/.env"], [], false]]),
        ),
        (
            "SELECT value, kind, min, max FROM qk.rules WHERE name = 'max_staleness_seconds'",
            json!([["120", "range", 3, 86400]]),
        ),
    ] {
        assert_eq!(ask(&rig, &story, query).await, expected, "{query}");
    }
}

#[tokio::test]
async fn a_proposal_shows_its_approvals_missing_weight_and_deadlines_at_each_stage() {
    let (server, mut story) = (Server::new().await, Story::founded());
    let rig = Rig::start(server.database("qk")).await;
    let act = json!({"type": "principal", "account": STRANGER, "kind": "tenant"});
    let id = story.propose(&[EXEC], act.clone()).unwrap();
    let query = "SELECT stage, weight, missing_weight, waiting_for, (ready_at - proposed_at)::text,
                        (expires_at - proposed_at)::text AS expires, vetoed_by
                 FROM qk.proposals ORDER BY proposed_block DESC LIMIT 1";
    let open = json!([["open", 3, 4, [OPS, VENDOR, AUDITOR], null, "07:00:00", null]]);
    assert_eq!(ask(&rig, &story, query).await, open);

    story.send(&[OPS, VENDOR], json!({"type": "approve", "proposal": id})).unwrap();
    assert_eq!(
        ask(&rig, &story, query).await,
        json!([["timelocked", 7, null, [], "01:00:03", "08:00:03", null]])
    );
    let approvals = "SELECT seat, weight, block FROM qk.approvals ORDER BY 1";
    assert_eq!(
        ask(&rig, &story, approvals).await,
        json!([[EXEC, 3, 2], [OPS, 2, 3], [VENDOR, 2, 3]])
    );

    story.send(&[AUDITOR], json!({"type": "veto", "proposal": id, "reason": "no"})).unwrap();
    assert_eq!(
        ask(&rig, &story, query).await,
        json!([["vetoed", 7, null, [], null, null, [AUDITOR]]])
    );

    story.propose(&[EXEC], act).unwrap();
    story.wait(7 * TIMELOCK);
    assert_eq!(
        ask(&rig, &story, query).await,
        json!([["expired", 3, null, [], null, "07:00:00", null]])
    );
}

#[tokio::test]
async fn mandates_keep_their_history_and_anchors_their_spending() {
    let (server, mut story) = (Server::new().await, Story::founded());
    let rig = Rig::start(server.database("qk")).await;
    story.commission("tenant-a/clerk", "md-1", &["fs.read"]);
    story.commission("tenant-a/clerk", "md-2", &["fs.*:/data", "net.get"]);
    story.commission("tenant-b/clerk", "md-3", &["fs.*"]);
    let revoke = json!({"type": "revoke", "principal": CAPPED_TENANT, "mandate_id": "md-3"});
    story.send(&[TENANT], revoke.clone()).unwrap_err();
    story.send(&[CAPPED_TENANT], revoke).unwrap();
    for spent in [30, 70] {
        story.apply(anchor(&story.realm, "acme-host/a", 5, &[("tenant-a/md-2", spent)])).unwrap();
    }
    for (query, expected) in [
        (
            "SELECT mandate, standing, spent FROM qk.mandate_history ORDER BY granted_block",
            json!([
                ["tenant-a/md-1", "replaced", 0],
                ["tenant-a/md-2", "live", 70],
                ["tenant-b/md-3", "revoked", 0]
            ]),
        ),
        (
            "SELECT mandate FROM qk.mandates ORDER BY 1",
            json!([["tenant-a/md-2"], ["tenant-b/md-3"]]),
        ),
        ("SELECT * FROM qk.effective_grant('tenant-a/clerk')", json!([["fs.*:/data"]])),
        (
            "SELECT * FROM qk.check('tenant-a/clerk', 'fs.read:/data', 'acme-host', 'run-1', 30)",
            json!([["allow", "granted"]]),
        ),
        (
            "SELECT * FROM qk.check('tenant-a/clerk', 'fs.read:/data', cost => 31)",
            json!([["deny", "over_budget"]]),
        ),
        (
            "SELECT reason FROM generate_series(4096, 4097) n, qk.check('tenant-a/clerk', rpad('fs.read:/data/', n, 'a')) ORDER BY n",
            json!([["granted"], ["malformed_request"]]),
        ),
        (
            "SELECT reason FROM generate_series(64, 65) n, qk.check('tenant-a/clerk', 'fs.read:/data', run => repeat('a', n)) ORDER BY n",
            json!([["granted"], ["malformed_run"]]),
        ),
        ("SELECT * FROM qk.check(NULL, NULL)", json!([["deny", "no_mandate"]])),
        ("SELECT * FROM qk.check('tenant-a/clerk', NULL)", json!([["deny", "malformed_request"]])),
        (
            "SELECT * FROM qk.check('tenant-a/clerk', 'fs.read:/data', cost => -1)",
            json!([["deny", "malformed_cost"]]),
        ),
        (
            "SELECT size, spent FROM qk.anchors ORDER BY block",
            json!([[5, {"tenant-a/md-2": 30}], [10, {"tenant-a/md-2": 70}]]),
        ),
        ("SELECT log, host, size FROM qk.logs", json!([["acme-host/a", HOST, 10]])),
        ("SELECT * FROM qk.spending", json!([["tenant-a/md-2", "acme-host/a", 70]])),
        (
            "SELECT type FROM qk.entries WHERE subjects @> '{agent:tenant-b/clerk}' ORDER BY block",
            json!([["mandate"], ["revoke"]]),
        ),
    ] {
        assert_eq!(ask(&rig, &story, query).await, expected, "{query}");
    }

    let rejection = story.realm.clone().apply(&story.entries[4]).unwrap_err();
    let rejected =
        "SELECT signer, type, reason, explanation, body FROM qk.entries WHERE NOT accepted";
    assert_eq!(
        ask(&rig, &story, rejected).await,
        json!([[TENANT, "revoke", rejection.code(), rejection.to_string(), null]])
    );
}

#[tokio::test]
async fn the_largest_rules_that_a_council_can_set_stop_neither_the_mirror_nor_a_view() {
    let (server, mut story) = (Server::new().await, Story::founded());
    let rig = Rig::start(server.database("qk")).await;
    story.commission("tenant-a/clerk", "md-1", &["fs.read"]);
    story.apply(anchor(&story.realm, "acme-host/a", 5, &[("tenant-a/md-1", 1)])).unwrap();
    let most = (1_u64 << 53) - 1;
    for name in ["max_staleness_seconds", "anchor_interval_seconds"] {
        story.enact(json!({"type": "rule", "name": name, "value": most, "range": [1, most]}));
    }
    let query = "SELECT is_stale, (SELECT bool_or(is_late) FROM qk.hosts) FROM qk.status";
    assert_eq!(ask(&rig, &story, query).await, json!([[false, false]]));
    assert_eq!(rig.differences(&story.realm).await, [""; 0]);
}

#[tokio::test]
async fn a_stop_shows_as_provisional_then_as_final_with_a_review_that_falls_overdue() {
    let (server, mut story) = (Server::new().await, Story::founded());
    let rig = Rig::start(server.database("qk")).await;
    story.commission("tenant-a/clerk", "md-1", &["fs.read"]);
    let before = story.clone();
    let stop = json!({"type": "break_glass", "target": "principal:tenant-a"});
    let id = story.propose(&[OPS, VENDOR], stop).unwrap();
    let stops = "SELECT target, is_provisional, (SELECT is_stopped FROM qk.mandates) FROM qk.stops";
    rig.show_with_tail(&before, &story).await;
    let provisional =
        json!([{"target": "principal:tenant-a", "is_provisional": true, "is_stopped": true}]);
    assert_eq!(rig.rows(stops).await, provisional);
    assert_eq!(ask(&rig, &story, stops).await, json!([["principal:tenant-a", false, true]]));

    let reviews = "SELECT id, kind, is_open, is_overdue, outcome FROM qk.reviews";
    assert_eq!(ask(&rig, &story, reviews).await, json!([[id, "break_glass", true, false, null]]));
    story.wait(8 * TIMELOCK);
    assert_eq!(ask(&rig, &story, reviews).await, json!([[id, "break_glass", true, true, null]]));
    let finding = json!({"type": "finding", "review": id, "outcome": "upheld", "reason": "right"});
    story.send(&[AUDITOR], finding).unwrap();
    assert_eq!(
        ask(&rig, &story, reviews).await,
        json!([[id, "break_glass", false, false, "upheld"]])
    );
}
