//! What bounds an audit of a log that is made to be large.

use qkernel_record::{Call, Event, Parts, Record, Verdict};
use serde_json::Value;

use super::rig::{CLERK, copy_folder};
use super::scribe::{Scribe, allowed};

/// Writes `count` records, a second apart, that name no state.
fn flood(host: &Scribe, count: i64, event: Event<'_>) {
    for second in 0..count {
        let time_micros = (host.story.time.unix() + second) * 1_000_000;
        let record = Record { time_micros, state: None, observe: false, event };
        host.log.append_deferred(&record, Parts::NONE).unwrap();
    }
    host.log.flush().unwrap();
}

fn refusal() -> Event<'static> {
    Event::Refusal(Call { run: Some("flood"), ..Call::new(CLERK, "fs.read", Verdict::Deny) })
}

#[test]
fn a_report_and_a_search_list_only_so_much_and_count_the_rest() {
    let mut host = Scribe::new();
    flood(&host, 1001, Event::Intent(allowed("fs.read", 0)));
    flood(&host, 1001, Event::HostStop);
    flood(&host, 6, refusal());
    host.anchor();
    let count = |list: &Value, kind: &str| {
        list.as_array().unwrap().iter().filter(|it| it["kind"] == kind).count()
    };

    let report = host.qk("record logs --json").exits(1).json();
    let log = &report["logs"][0];
    assert_eq!(log["totals"]["false_state"], 1001);
    assert_eq!(count(&log["findings"], "false_state"), 1000);
    assert_eq!(count(&report["timeline"], "host_stop"), 1000);
    assert_eq!(log["latest_refusals"].as_array().unwrap().len(), 5);
    assert!(log["activity"]["periods"].as_object().unwrap().len() <= 120);
    let screen = host.qk("record logs").exits(1).stdout;
    assert!(screen.contains("and 991 more of the kind false_state"), "{screen}");

    let search =
        format!("search logs --agent {CLERK} --from-time 2031-01-01 --to-time 2031-01-01 --json");
    let found = host.qk(&search).exits(1).json();
    assert_eq!(found["total"], 1001);
    assert_eq!(count(&found["matches"], "permit"), 1000);
}

#[test]
fn a_lineage_of_too_many_calls_is_refused() {
    let host = Scribe::new();
    flood(&host, 100_001, refusal());
    host.qk("lineage logs --run flood").fails_saying(&["more than 100000 calls"]);
}

#[test]
fn logs_are_looked_for_three_folders_down_and_no_deeper() {
    let mut host = Scribe::new();
    host.permit(allowed("fs.read", 0), "/data/q1.csv");
    host.anchor();
    copy_folder(&host.home.path("logs"), &host.home.path("far/near/logs"));
    host.qk("record far/near").exits(0);
    host.qk("record far").fails_saying(&["holds no log"]);
}
