//! Bad and heavy input gets a quick refusal.

use std::io::Read;
use std::process::Stdio;
use std::time::Instant;

use qkernel_scenario::TENANT;
use serde_json::json;

use super::rig::{CLERK, Rig};
use super::wire::{self, Reply};
use crate::harness::{Ran, eventually};

const HEAD: &str = "POST /v1/begin HTTP/1.0\r\nauthorization: Bearer clerk\r\ncontent-length:";

#[test]
fn repeated_keys_batches_and_oversized_or_slow_bodies_are_refused() {
    let rig = Rig::new(&["mcp.call"]);
    let slow_body = wire::open(&rig.url, &format!("{HEAD} 100\r\n\r\n{{"));
    let mut slow_head = wire::open(&rig.url, HEAD);
    for (body, cause) in [
        (r#"{"request": "mcp.call:a", "\u0072equest": "pay.send"}"#, "repeated"),
        (r#"{"request": "mcp.call:a", "arguments": [{"to": 1, "to": 2}]}"#, "repeated"),
        (r#"[{"request": "mcp.call:a"}]"#, "batch"),
        (r#"{"request": "mcp.call:a", "costs": 1}"#, "unknown field"),
        (r#"{"request": "mcp.call:a"} {}"#, "trailing"),
    ] {
        let problem = rig.call("clerk", "POST /v1/begin", body).is(400);
        assert!(problem["message"].as_str().unwrap().contains(cause), "{problem}");
    }
    Reply::read(wire::open(&rig.url, &format!("{HEAD} 4194305\r\n\r\n"))).is(413);
    Reply::read(slow_body).is(408);
    slow_head.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(rig.story(), [""; 0]);
}

#[test]
fn a_message_just_past_a_limit_of_the_gateway_is_refused() {
    let rig = Rig::new(&["mcp.call"]);
    let check = |target: &str, limit: usize, cause: &str, body: &dyn Fn(usize) -> String| {
        for size in [limit, limit + 1] {
            let reply = rig.call("clerk", target, &body(size));
            let is_refused = reply.status == 400 && reply.body.contains(cause);
            assert_eq!(is_refused, size > limit, "{target} with {size}: {reply:?}");
        }
    };
    check("POST /v1/decide", 256, "over 256 requests", &|requests| {
        json!({"request": "mcp.call:a", "also": vec!["mcp.call:b"; requests - 1]}).to_string()
    });
    check("POST /access/v1/evaluations", 256, "over 256 evaluations", &|questions| {
        json!({"evaluations": vec![json!({}); questions]}).to_string()
    });
    check("POST /v1/decide", 127, "recursion limit", &|depth| {
        let [open, close] = ["[", "]"].map(|it| it.repeat(depth - 1));
        format!(r#"{{"request": "mcp.call:a", "arguments": {open}{close}}}"#)
    });
    check("POST /v1/begin", 64, "malformed", &|bytes| {
        json!({"request": "mcp.call:a", "permit": "a".repeat(bytes)}).to_string()
    });
    check("POST /v1/submit", 8192, "larger than an entry", &|bytes| " ".repeat(bytes - 2) + "{}");

    let stop = "POST /v1/break-glass HTTP/1.0\r\ncontent-length: 65537\r\n\r\n";
    Reply::read(wire::open(&rig.url, stop)).is(413);
    let start = "GET /health HTTP/1.0\r\nx: ";
    let unended = start.to_owned() + &"x".repeat((64 << 10) - start.len());
    assert_eq!(Reply::read(wire::open(&rig.url, &unended)).status, 431);
}

#[test]
fn activity_shows_at_most_a_thousand_calls() {
    let rig = Rig::new(&["mcp.call"]);
    let also: Vec<_> = (0..255).map(|n| format!("mcp.call:{n}")).collect();
    for _ in 0..4 {
        rig.post("clerk", "/v1/begin", json!({"request": "mcp.call:a", "also": also})).is(200);
    }
    let activity = rig.call("clerk", "GET /v1/activity?last=1001", "").is(200);
    assert_eq!(activity["recent"].as_array().unwrap().len(), 1000);
}

#[test]
#[cfg(target_os = "linux")]
fn a_caller_has_256_requests_under_way_and_an_address_768_connections() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let rig = Rig::new(&["mcp.call"]);
    let listen = |token: &str| {
        let proof = format!("authorization: Bearer {token}");
        let mut stream = wire::open(&rig.url, &wire::request("GET /v1/events", &[&proof], ""));
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        assert!(start.ends_with(b"200"));
        stream
    };
    let mut streams = Vec::from(["clerk"; 256].map(listen));
    rig.call("clerk", "GET /v1/grant", "").is(429);
    streams.extend([["other"; 256], ["observer"; 256]].concat().into_iter().map(listen));
    // One that is slow to send its request is closed with no reply.
    eventually("a connection is turned away", || {
        let stream = wire::open(&rig.url, &wire::request("GET /health", &[], ""));
        std::io::read_to_string(stream).ok().filter(|reply| reply.contains("too many connections"))
    });
    drop(streams);
}

/// They wait side by side, since each takes its whole time.
#[test]
fn no_front_waits_past_its_time() {
    let rig = Rig::new(&["mcp.call"]);
    let permit = |token| {
        rig.post(token, "/v1/begin", json!({"request": "mcp.call:a"})).is(200)["permit"].take()
    };
    let (kept, revoked) = (permit("clerk"), permit("other"));
    let mut hook = rig.as_clerk(&format!("hook --agent {CLERK}"));
    let (never_ends, _writer) = std::io::pipe().unwrap();
    hook.stdin(Stdio::from(never_ends));
    // It answers `initialize`, and nothing after that.
    let server = r#"read -r line; echo "$line" | sed 's/"method".*/"result":{}}/'; while read -r line; do :; done"#;
    let mut digest =
        rig.home.command(["mcp", "--digest", "--name", "crm", "--", "sh", "-c", server]);
    std::thread::scope(|scope| {
        scope.spawn(|| Ran::of(&mut hook).fails_saying(&["could not be checked in time"]));
        scope.spawn(|| Ran::of(&mut digest).fails_saying(&["did not answer tools/list"]));
        rig.send(&[TENANT], json!({"type": "revoke", "principal": TENANT, "mandate_id": "md-2"}));
        let began = Instant::now();
        let watched = rig.post("clerk", "/v1/watch", json!({"permit": kept, "seconds": 3600}));
        assert!(watched.is(200)["stop"].is_null() && began.elapsed().as_secs() >= 25);
        eventually("a call that ignores its stop is ended", || {
            let reply = rig.post("other", "/v1/watch", json!({"permit": revoked}));
            (reply.status == 404).then_some(())
        });
    });
}

#[test]
fn a_caller_past_its_rate_or_its_room_is_shed_and_others_are_served() {
    let rig = Rig::with(&["mcp.call"], json!({}), "calls_per_second = 1");
    let many: Vec<_> = (0..200).map(|n| format!("pay.send:{n}")).collect();
    rig.post("clerk", "/v1/begin", json!({"request": "mcp.call:a", "also": many})).is(403);
    let shed = rig.post("clerk", "/v1/begin", json!({"request": "mcp.call:a"}));
    assert!(shed.is(429)["reason"] == "overloaded" && shed.head.contains("retry-after"));
    rig.post("other", "/v1/begin", json!({"request": "mcp.call:a"})).is(200);

    // Room for four bodies of this size.
    let large: Vec<_> =
        (0..8).map(|_| wire::open(&rig.url, &format!("{HEAD} 4000000\r\n\r\n"))).collect();
    rig.post("other", "/v1/decide", json!({"request": "mcp.call:a"})).is(200);
    let mut statuses: Vec<_> = large.into_iter().map(|stream| Reply::read(stream).status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [408, 408, 408, 408, 429, 429, 429, 429]);
}

#[test]
#[cfg(target_os = "linux")]
fn memory_stays_flat_under_a_flood_that_is_shed() {
    let rig = Rig::with(&["mcp.call"], json!({}), "calls_per_second = 1");
    let status = format!("/proc/{}/status", rig.gateway.as_ref().unwrap().id());
    let resident_kib = || {
        let status = std::fs::read_to_string(&status).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        line.split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    let body = json!({"request": "pay.send", "arguments": "x".repeat(100_000)}).to_string();
    let flood = |requests| {
        let statuses = (0..requests).map(|_| rig.call("clerk", "POST /v1/begin", &body).status);
        assert!(statuses.filter(|status| *status == 429).count() > requests / 2);
    };
    flood(100);
    let before = resident_kib();
    flood(600);
    let after = resident_kib();
    assert!(after < before + 15_000, "60 MB took it from {before} to {after} KiB");
}
