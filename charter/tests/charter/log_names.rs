//! Which log a host puts a record in.

use qkernel_charter::Hash;
use qkernel_scenario::*;
use serde_json::json;

use crate::shorthand::*;

fn log_for(story: &Story, agent: Option<&str>, closing: &[&str]) -> String {
    let host = HOST.parse().unwrap();
    let log = story.realm.log_for(&host, agent, story.time, |log| closing.contains(&log.name()));
    assert_eq!(log.host(), HOST);
    log.name().to_owned()
}

#[test]
fn a_record_goes_to_the_log_of_its_visit_its_principal_or_else_its_host() {
    let mut story = with_clerk();
    story.commission("visitor-c/guest", "md-1", &[]);
    story.enact(json!({"type": "remove", "principal": TENANT}));
    for (agent, expected) in [
        (Some(CLERK), "tenant-a.2031-01"),
        (Some("tenant-b/without-a-mandate"), "tenant-b.2031-01"),
        (Some("acme-council/native"), "acme-council.2031-01"),
        (Some("visitor-c/guest"), "visitor-c_visit-1"),
        (Some("tenant-a/without-a-mandate"), "acme-host.2031-01"),
        (Some("tenant-b"), "acme-host.2031-01"),
        (None, "acme-host.2031-01"),
    ] {
        assert_eq!(log_for(&story, agent, &[]), expected);
    }
    story.wait(31 * 86_400);
    assert_eq!(log_for(&story, Some(CLERK), &[]), "tenant-a.2031-02");
}

#[test]
fn a_visit_too_long_for_a_logs_name_is_hashed() {
    let (fits, too_long) = ("v".repeat(54), "v".repeat(55));
    for (visit, expected) in [
        (&fits, format!("visitor-c_{fits}")),
        (&too_long, format!("visitor-c__{:.32}", Hash::of(too_long.as_bytes()))),
    ] {
        let mut story = Story::founded();
        let terms = with(mandate("visitor-c/guest", "md-1", &[]), json!({"visit": visit}));
        story.send(&[VISITOR], terms).unwrap();
        assert_eq!(log_for(&story, Some("visitor-c/guest"), &[]), expected);
    }
}

#[test]
fn a_log_that_is_erased_or_closing_is_followed_by_the_next_generation() {
    let (mut story, first) = (with_clerk(), "acme-host/tenant-a.2031-01");
    story.apply(anchor(&story.realm, first, 1, &[])).unwrap();
    assert_eq!(log_for(&story, Some(CLERK), &[]), "tenant-a.2031-01");
    story.enact(json!({"type": "erase", "log": first}));
    assert_eq!(log_for(&story, Some(CLERK), &[]), "tenant-a.2.2031-01");
    assert_eq!(log_for(&story, Some(CLERK), &["tenant-a.2.2031-01"]), "tenant-a.3.2031-01");
}
