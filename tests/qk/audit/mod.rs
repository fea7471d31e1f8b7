//! `qk audit`.

mod archive;
mod authority;
mod blocks;
mod custody;
mod dishonest;
mod disputes;
mod erasure;
mod findings;
mod frames;
mod limits;
mod manual;
mod mirror;
mod replay;
mod report;
mod rig;
mod scribe;
mod search;

use qkernel_charter::Entry;
use serde_json::{Value, json};

/// Entries as a history file.
fn history(entries: &[Entry]) -> String {
    entries.iter().map(|entry| json!(entry).to_string() + "\n").collect()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each finding of a report, as its kind and its record or records.
fn findings(report: &Value) -> Vec<String> {
    let logs = report["logs"].as_array().unwrap().iter();
    let line = |it: &Value| match (it["kind"].as_str().unwrap(), &it["first"], &it["last"]) {
        (kind, first, last) if first == last => format!("{kind} {first}"),
        (kind, first, last) => format!("{kind} {first}-{last}"),
    };
    logs.flat_map(|log| log["findings"].as_array().unwrap()).map(line).collect()
}
