//! The lines that differ, the proposals that become void, and what a mandate asks for in vain.

use qkernel_charter::{Edit, Line, Outlook};
use qkernel_scenario::*;
use serde_json::json;

use super::{outlook_after, outlook_of};
use crate::shorthand::*;

fn joined(lines: &[Line]) -> String {
    let shown = lines.iter().map(|line| {
        let sign = match line.edit {
            Edit::Added => '+',
            Edit::Removed => '-',
            Edit::Kept => '=',
        };
        let value = if line.value.len() < 64 { line.value.as_str() } else { "HEX" };
        format!("{sign}{} {value}", line.field).trim_end().to_owned()
    });
    texts(shown).join(" | ")
}

fn diff(outlook: &Outlook) -> String {
    texts(outlook.diff.iter().map(|it| format!("{}: {}", it.subject, joined(&it.lines)))).join("\n")
}

#[test]
fn each_act_shows_what_comes_goes_and_stays() {
    let story = Story::founded();
    let tenant = |account| json!({"type": "principal", "account": account, "kind": "tenant"});
    let filters = json!({"deny": ["fs.*:**/.env"], "escalate": ["net.get"]});
    for (act, expected) in [
        (
            with(part("base", &["fs.*", "net.get"]), filters),
            "part base of the platform grant: =allow fs.* | -allow mcp.call | -allow pay.send | \
             +allow net.get | =deny fs.*:**/.env | +escalate net.get",
        ),
        (
            part("base", &[]),
            "part base of the platform grant: -allow fs.* | -allow mcp.call | -allow pay.send | \
             -deny fs.*:**/.env",
        ),
        (tenant(TENANT), ""),
        (
            with(tenant(TENANT), json!({"ceiling": ["fs.read"]})),
            "principal tenant-a: =kind tenant | -no ceiling | +ceiling fs.read",
        ),
        (
            with(tenant(CAPPED_TENANT), json!({"ceiling": []})),
            "principal tenant-b: -ceiling fs.read | =kind tenant | +a ceiling that allows nothing",
        ),
        (
            json!({"type": "remove", "principal": VISITOR}),
            "principal visitor-c: -kind counterparty | -no ceiling",
        ),
        (
            json!({"type": "host", "account": HOST, "key": ZEROS}),
            "host acme-host: -key HEX | +key HEX",
        ),
        (
            json!({"type": "enclave", "name": ENCLAVE, "key": enclave_key(), "measurement": ZEROS}),
            "enclave harness: =key HEX | -unattested | +measurement HEX",
        ),
        (
            json!({"type": "rule_patch", "set": {"call_timeout_seconds": 30}}),
            "rule call_timeout_seconds: -value 300 | +value 30 | =admits a number from 1 to 86400",
        ),
        (break_glass("run:nightly"), "stop on run:nightly: +stopped"),
        (
            json!({"type": "upgrade", "protocol": 2, "document": ZEROS}),
            "protocol: -version 1 | +version 2",
        ),
        (
            json!({"type": "seat", "replace": [{"from": VENDOR, "to": STRANGER}]}),
            "charter: =seat acme-exec (tenant-exec) weight 3 | =seat acme-ops (tenant-ops) weight 2 | \
             -seat acme-vendor (vendor) weight 2 | =seat acme-partner (counterparty) weight 2 | \
             =seat acme-auditor (auditor) weight 3 | +seat stranger (vendor) weight 2 | =document HEX | \
             =thresholds.charter 9 | =thresholds.emergency 4 | =thresholds.ordinary 7 | \
             =windows.charter 3600 | =windows.emergency 3600 | =windows.erasure 3600 | \
             =windows.ordinary 3600 | =windows.proposal 25200",
        ),
    ] {
        assert_eq!(diff(&outlook_of(&story, act)), expected);
    }
}

#[test]
fn a_mandate_is_shown_once_against_the_one_that_it_replaces() {
    let mut story = Story::founded();
    let terms = |id, more| with(mandate(CLERK, id, &["fs.read"]), more);
    let rest = "=budget.amount 100 | =budget.unit credits | =capabilities fs.read | =expiry 2999-01-01T00:00:00Z";
    for (body, expected) in [
        (
            terms("md-1", json!({"approvers": [OPS, EXEC], "reason": "not shown"})),
            format!(
                "+approver 1 acme-ops | +approver 2 acme-exec | {} | +mandate_id md-1 | +on any host",
                rest.replace('=', "+")
            ),
        ),
        (
            terms("md-2", json!({"approvers": [EXEC, OPS], "hosts": [], "prev": "md-1"})),
            format!(
                "-approver 1 acme-ops | -approver 2 acme-exec | +approver 1 acme-exec | +approver 2 acme-ops | \
                 {rest} | -mandate_id md-1 | +mandate_id md-2 | -on any host | +on no host"
            ),
        ),
        (
            terms("md-3", json!({"hosts": [HOST]})),
            format!(
                "-approver 1 acme-exec | -approver 2 acme-ops | {rest} | -mandate_id md-2 | +mandate_id md-3 | \
                 -on no host | +hosts acme-host"
            ),
        ),
        (
            revoke("md-3"),
            format!("{} | -hosts acme-host | -mandate_id md-3", rest.replace('=', "-")),
        ),
    ] {
        let outlook = outlook_after(&mut story, Draft::new(&[TENANT], body));
        assert_eq!(diff(&outlook), format!("mandate of tenant-a/clerk: {expected}"));
    }
}

#[test]
fn an_anchor_shows_its_log_and_spending_and_an_erasure_its_log() {
    let mut story = with_clerk();
    let draft = anchor(&story.realm, LOG, 3, &[("tenant-a/md-1", 60)]);
    assert_eq!(
        diff(&outlook_after(&mut story, draft)),
        "spending under tenant-a/md-1 in acme-host/main: +spent 60\nlog acme-host/main: +size 3 | +root HEX"
    );
    assert_eq!(
        diff(&outlook_of(&story, json!({"type": "erase", "log": LOG}))),
        "log acme-host/main: =size 3 | =root HEX | +erased"
    );
}

#[test]
fn any_value_can_be_listed_as_it_stands() {
    let value = json!({"a": {"b": [1, true], "c": null}, "d": "text"});
    assert_eq!(joined(&Line::all_of(&value)), "=a.b 1 | =a.b true | =d text");
}

#[test]
fn only_a_proposal_has_an_outlook_and_it_names_the_rivals_that_it_would_void() {
    let mut story = with_clerk();
    let rival = story.propose(&[OPS], part("net", &["net.get"])).unwrap();
    story.propose(&[OPS], part("other", &["net.get"])).unwrap();
    assert_eq!(outlook_of(&story, part("net", &["net.put"])).voids, [rival]);
    assert_eq!(outlook_of(&story, revoke("md-1")), Outlook::default());
    let resume = Draft::new(&[], json!({"type": "resume", "target": "realm", "reason": "over"}));
    assert_rejected(Outlook::of_proposal(&story.realm, &resume.json, story.time), "not_stopped");
}

#[test]
fn what_a_new_mandate_does_not_wholly_get_is_listed_with_the_pieces_that_it_does() {
    let mut story = Story::founded();
    story.enact(break_glass("grant:base"));
    let mut excess = |signer, body| {
        let outlook = outlook_after(&mut story, Draft::new(&[signer], body));
        texts(outlook.excess.iter().map(|it| format!("{} {:?}", it.asked, it.granted)))
    };
    let asked = ["fs.read", "fs.write:/data", "net.get", "fs.read:/a/.env", "pay.*"];
    assert_eq!(
        excess(TENANT, mandate(CLERK, "md-1", &asked)),
        ["net.get []", "fs.read:/a/.env []", r#"pay.* ["pay.send"]"#]
    );
    assert_eq!(
        excess(CAPPED_TENANT, mandate("tenant-b/clerk", "md-1", &["fs.*:/data", "fs.read:/a"])),
        [r#"fs.*:/data ["fs.read:/data"]"#]
    );
    assert_eq!(excess(TENANT, mandate(CLERK, "md-2", &["net.put"])), ["net.put []"]);
    assert!(excess(TENANT, revoke("md-2")).is_empty());
}
