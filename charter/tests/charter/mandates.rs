//! Mandates, their endings, and the decision under them.

use qkernel_charter::Question;
use qkernel_scenario::*;
use serde_json::json;

use crate::shorthand::CLERK;

#[test]
fn a_denial_names_the_side_that_does_not_cover_the_request() {
    let mut story = Story::founded();
    story.commission("tenant-b/clerk", "md-1", &["fs.*:/data", "net.get"]);
    story.commission(CLERK, "md-1", &["*"]);
    for (agent, request, reason) in [
        ("tenant-b/clerk", "fs.read:/data/a", "granted"),
        ("tenant-b/clerk", "fs.read:/etc", "outside_mandate"),
        ("tenant-b/clerk", "fs.write:/data/a", "outside_ceiling"),
        (CLERK, "net.get", "outside_platform_grant"),
        (CLERK, "fs.read:/data/.ENV/x", "denied_by_filter"),
        (CLERK, "fs.read:/data/../etc", "malformed_request"),
        ("tenant-a/other", "fs.read:/data", "no_mandate"),
    ] {
        assert_eq!(story.reason(agent, request), reason, "{agent} {request}");
    }
    assert_eq!(
        story.realm.effective_grant("tenant-b/clerk", story.time),
        ["fs.read:/data".parse().unwrap()]
    );
}

#[test]
fn cost_and_host_are_held_to_the_mandate() {
    let mut story = Story::founded();
    let mut terms = mandate(CLERK, "md-1", &["pay.send"]);
    terms["budget"] = json!({"unit": "usd", "amount": 100, "per_call": 50, "escalate_above": 10});
    terms["hosts"] = json!([HOST]);
    terms["escalate"] = json!(["pay.send:abroad"]);
    story.send(&[TENANT], terms).unwrap();
    story.apply(anchor(&story.realm, "acme-host/a", 1, &[("tenant-a/md-1", 60)])).unwrap();

    let reason = |request, cost, host| {
        story
            .realm
            .decide(&Question::new(CLERK, request, story.time).costing(cost).on_host(host))
            .code()
    };
    assert_eq!(reason("pay.send:home", 10, Some(HOST)), "granted");
    assert_eq!(reason("pay.send:abroad", 10, None), "escalated_by_mandate");
    assert_eq!(reason("pay.send:home", 40, None), "cost_above_limit");
    assert_eq!(reason("pay.send:home", 41, None), "over_budget");
    assert_eq!(reason("pay.send:home", u64::MAX, None), "over_per_call");
    assert_eq!(reason("pay.send:home", 0, Some(SECOND_HOST)), "host_not_listed");
    assert_eq!(reason("pay.send:home", 0, Some(STRANGER)), "unknown_host");
}

#[test]
fn revoking_a_mandate_does_not_revive_the_one_before() {
    let mut story = Story::founded();
    story.commission(CLERK, "md-1", &["fs.read"]);
    story.commission(CLERK, "md-2", &["fs.read"]);
    let revoke = |id| json!({"type": "revoke", "principal": TENANT, "mandate_id": id});
    assert_eq!(story.send(&[TENANT], revoke("md-1")).unwrap_err().code(), "mandate_over");
    assert_eq!(
        story.send(&[CAPPED_TENANT], revoke("md-2")).unwrap_err().code(),
        "missing_signature"
    );
    story.send(&[TENANT], revoke("md-2")).unwrap();
    assert_eq!(story.reason(CLERK, "fs.read:/a"), "mandate_revoked");
    assert_eq!(
        story.send(&[TENANT], mandate(CLERK, "md-1", &[])).unwrap_err().code(),
        "mandate_id_used"
    );
}

#[test]
fn a_mandate_ends_at_its_expiry_to_the_second() {
    let mut story = Story::founded();
    let mut terms = mandate(CLERK, "md-1", &["fs.read"]);
    terms["expiry"] = json!(story.time.plus(13));
    story.send(&[TENANT], terms).unwrap();
    story.wait(9);
    assert_eq!(story.reason(CLERK, "fs.read:/a"), "granted");
    story.wait(1);
    assert_eq!(story.reason(CLERK, "fs.read:/a"), "mandate_expired");
}

#[test]
fn registering_a_removed_principal_again_revives_no_mandate() {
    let mut story = Story::founded();
    story.commission(CLERK, "md-1", &["fs.read"]);
    let register = json!({"type": "principal", "account": TENANT, "kind": "tenant"});
    story.enact(register.clone());
    assert_eq!(story.reason(CLERK, "fs.read:/a"), "granted");
    story.enact(json!({"type": "remove", "principal": TENANT}));
    story.enact(register);
    assert_eq!(story.reason(CLERK, "fs.read:/a"), "principal_removed");
}

#[test]
fn prev_guards_against_replacing_a_mandate_that_was_not_seen() {
    let mut story = Story::founded();
    story.commission(CLERK, "md-1", &[]);
    story.commission(CLERK, "md-2", &[]);
    let mut terms = mandate(CLERK, "md-3", &[]);
    terms["prev"] = json!("md-1");
    assert_eq!(
        story.send(&[TENANT], terms).unwrap_err().to_string(),
        "prev is not the latest mandate of tenant-a/clerk, which is md-2; review that one and name it"
    );
}

#[test]
fn only_the_council_commissions_a_native_agent() {
    let mut story = Story::founded();
    let terms = mandate("acme-council/native", "md-1", &["fs.read"]);
    assert_eq!(story.send(&[REALM], terms.clone()).unwrap_err().code(), "no_known_signer");
    story.enact(terms);
    assert_eq!(story.reason("acme-council/native", "fs.read:/a"), "granted");
}
