//! `qk audit search` and `qk audit lineage`.

use qkernel_record::{Call, Event, Trace, Verdict};
use qkernel_scenario::VISITOR;
use serde_json::{Value, json};

use super::scribe::{Scribe, allowed, anchor};

/// The clerk reads one file on each of the first three days, and time goes on.
fn three_days() -> Scribe {
    let mut host = Scribe::new();
    for file in ["/data/q1.csv", "/data/payroll/jan.csv", "/data/q2.csv"] {
        host.permit(allowed("fs.read", 0), file);
        host.anchor();
        host.story.wait(86_400);
        host.story.commission("tenant-b/idle", &format!("md-{}", host.story.block), &[]);
        host.catch_up();
    }
    host
}

#[track_caller]
fn search(host: &Scribe, arguments: &str, code: i32) -> Value {
    host.qk(&format!("search {arguments} --json")).exits(code).json()
}

const PAYROLL: &str = "--agent tenant-a/clerk --resource /data/payroll";

#[test]
fn a_search_says_yes_with_the_records_or_no() {
    let host = three_days();
    let yes =
        search(&host, &format!("logs {PAYROLL} --from-time 2031-01-01 --to-time 2031-01-02"), 1);
    assert_eq!((&yes["answer"], &yes["total"]), (&json!("yes"), &json!(1)));
    assert_eq!(yes["matches"][0]["index"], 2);
    assert_eq!(yes["matches"][0]["resource"], json!({"open": "/data/payroll/jan.csv"}));

    for arguments in ["--to-time 2031-01-01", "--to-time 2031-01-02 --action fs.write"] {
        let no = search(&host, &format!("logs {PAYROLL} --from-time 2031-01-01 {arguments}"), 0);
        assert_eq!(no["answer"], "no");
    }
}

#[test]
fn an_unknown_answer_gives_its_cause_and_the_indexes_to_unseal() {
    let host = three_days();
    let gap = |arguments: &str| {
        let it = search(&host, &format!("{arguments} {PAYROLL} --from-time 2031-01-02"), 3);
        assert_eq!(it["answer"], "unknown");
        json!([it["gaps"][0]["reason"], it["gaps"][0]["records"]])
    };
    assert_eq!(gap("logs --skeleton-only --to-time 2031-01-02"), json!(["sealed", [2, 2]]));
    assert_eq!(gap("--to-time 2031-01-02"), json!(["log_missing", [2, 5]]));
    assert_eq!(
        gap("logs --action fs.write --to-time 2031-02-01"),
        json!(["history_too_short", null])
    );

    super::frames::rewrite(&host.home.path("logs/acme-host/tenant-a.2031-01"), |log| {
        log.truncate(2)
    });
    assert_eq!(gap("logs --to-time 2031-01-02"), json!(["log_in_doubt", [2, 5]]));
}

#[test]
fn the_indexes_to_unseal_allow_for_a_slow_anchor_and_a_fast_clock() {
    let mut host = Scribe::new();
    host.permit(allowed("fs.read", 0), "/data/q1.csv");
    let slow = anchor(&host.story.realm, "acme-host/tenant-a.2031-01", &host.log, &[].into());
    let then = host.story.time;
    host.permit(allowed("fs.read", 0), "/data/payroll/jan.csv");
    host.story.wait(300);
    host.story.apply(slow).unwrap();
    host.anchor();
    assert_eq!(host.audit("", 0), ["late_anchor 0-1", "late_anchor 2-3"]);

    for time in [then, host.story.time.plus(30)] {
        let it = search(&host, &format!("{PAYROLL} --from-time {time} --to-time {time}"), 3);
        assert_eq!(it["gaps"][0]["records"], json!([0, 3]));
    }
}

#[test]
fn a_visit_is_searched_in_its_own_log_alone() {
    let mut host = Scribe::new();
    host.permit(allowed("fs.read", 0), "/data/q1.csv");
    host.story.commission("visitor-c/guest", "v-1", &["fs.read:/data"]);
    host.turn_to(&format!("{VISITOR}_visit-1"));
    let call = Call::new("visitor-c/guest", "fs.read", Verdict::Allow);
    host.permit(Call { mandate: Some("visitor-c/v-1"), ..call }, "/data/offer.pdf");
    host.anchor();
    host.story.wait(2 * 86_400);
    host.story.commission("tenant-b/idle", "md-1", &[]);

    let visit = "logs/acme-host/visitor-c_visit-1 --visit visit-1 --from-time 2031-01-01 --to-time 2031-01-01";
    assert_eq!(search(&host, &format!("{visit} --resource /data/offer.pdf"), 1)["answer"], "yes");
    assert_eq!(search(&host, &format!("{visit} --resource /data/q1.csv"), 0)["answer"], "no");
}

#[test]
fn a_lineage_is_a_tree_across_agents_and_logs_and_survives_a_cycle() {
    let mut host = Scribe::new();
    host.story.commission("tenant-b/helper", "md-1", &["fs.read"]);
    host.catch_up();
    let trace = |id, call, parent: Option<u8>| {
        Some(Trace { correlation: [id; 16], call: [call; 8], parent: parent.map(|it| [it; 8]) })
    };
    let read = allowed("fs.read", 0);
    host.permit(Call { run: Some("month-end"), trace: trace(1, 1, None), ..read }, "/data/root");
    host.permit(Call { run: Some("other"), trace: trace(2, 1, Some(2)), ..read }, "/data/loop-a");
    host.permit(Call { run: Some("other"), trace: trace(2, 2, Some(1)), ..read }, "/data/loop-b");
    host.turn_to("tenant-b.2031-01");
    let helper = Call { agent: "tenant-b/helper", mandate: Some("tenant-b/md-1"), ..read };
    host.permit(Call { trace: trace(1, 2, Some(1)), ..helper }, "/child");
    let refused = Call { trace: trace(1, 3, Some(2)), verdict: Verdict::Deny, ..helper };
    host.write(Event::Refusal(refused), Some("/child/.env"));
    host.anchor();

    let tree = |root: &str| -> Vec<String> {
        let lineage = host.qk(&format!("lineage logs {root} --json")).exits(0).json();
        let line =
            |it: &Value| format!("{} {}", it["depth"], it["resource"]["open"].as_str().unwrap());
        lineage["calls"].as_array().unwrap().iter().map(line).collect()
    };
    assert_eq!(tree("--run month-end"), ["0 /data/root", "1 /child", "2 /child/.env"]);
    assert_eq!(tree(&format!("--correlation {}", "01".repeat(16))), tree("--run month-end"));
    assert_eq!(tree("--run other"), ["0 /data/loop-a", "1 /data/loop-b"]);
}

#[test]
fn an_account_typed_with_an_at_sign_and_capitals_gets_the_same_answer() {
    let host = three_days();
    for line in [
        "why {}/clerk fs.read:/data/q1.csv --at 2031-01-02",
        "search logs --agent {}/clerk --from-time 2031-01-01 --to-time 2031-01-01",
        "record logs --scope {}",
    ] {
        let [plain, typed] = ["tenant-a", "@Tenant-A"].map(|it| host.qk(&line.replace("{}", it)));
        assert!(plain.stdout.contains("tenant-a"), "{plain:?}");
        assert_eq!((typed.code, typed.stdout), (plain.code, plain.stdout));
    }
}
