//! What `qk gateway` does for callers who have proved themselves.

use std::io::{BufRead, BufReader};

use qkernel_record::Reader;
use qkernel_scenario::TENANT;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::rig::{CLERK, Rig, paying_rig};
use super::wire;
use crate::harness::eventually;

#[test]
fn a_call_is_decided_permitted_and_recorded_with_its_trace() {
    let mut rig = Rig::new(&["fs.read:~/data"]);
    let decided = rig.post("clerk", "/v1/decide", json!({"request": "fs.read:~/.env"})).is(200);
    assert_eq!(decided["reason"], "outside_mandate");
    let grant = rig.call("clerk", "GET /v1/grant", "").is(200);
    assert_eq!(grant["capabilities"], json!([rig.expand("fs.read:~/data")]));

    let parent = format!("traceparent: 00-{}-{}-01", "ab".repeat(16), "cd".repeat(8));
    let ask = rig.expand(r#"{"request": "fs.read:~/data//q1.csv"}"#);
    let begun =
        wire::send(&rig.url, "POST /v1/begin", &["authorization: Bearer clerk", &parent], &ask);
    let begun = begun.is(200);
    assert_eq!(rig.story(), ["running fs.read:~/data/q1.csv"]);
    let finish = json!({"permit": begun["permit"], "result": "succeeded"});
    rig.post("clerk", "/v1/finish", finish.clone()).is(200);
    rig.post("clerk", "/v1/finish", finish).is(404);
    let both = json!({"request": "fs.read:~/data/a", "also": ["fs.write:~/data/a"]});
    assert_eq!(rig.post("clerk", "/v1/begin", both).is(403).get("permit"), None);
    assert_eq!(rig.story(), ["succeeded fs.read:~/data/q1.csv", "refused fs.write:~/data/a"]);

    let metrics = rig.call("observer", "GET /metrics", "").body;
    assert!(metrics.contains("qk_gateway_calls_total{decision=\"deny\"} 1\n"), "{metrics}");
    rig.stop(Signal::TERM).exits(0);
    let log = begun["record"].as_str().unwrap().split(['/', '#']).nth(1).unwrap();
    let mut records = Reader::open(rig.path("host/logs").join(log)).unwrap().records(&[]).unwrap();
    let trace = records.next_record().unwrap().unwrap().record.event.call().unwrap().trace.unwrap();
    assert_eq!((trace.correlation, trace.parent), ([0xab; 16], Some([0xcd; 8])));
    assert!(begun["traceparent"].as_str().unwrap().contains(&hex::encode(trace.call)));
}

#[test]
fn the_host_sets_cost_and_run_and_a_priced_call_with_no_cost_is_refused() {
    let rig = paying_rig();
    let begin = |token, body| rig.post(token, "/v1/begin", body);
    begin("clerk", json!({"request": "pay.send:a", "cost": 1, "unit": "credits"})).is(403);
    begin("clerk", json!({"request": "fs.read:~/a", "run": "unstopped"})).is(403);
    for arguments in
        [json!({}), json!({"amount": "5"}), json!({"amount": -5}), json!({"amount": 0.5})]
    {
        let refused = begin("clerk", json!({"request": "pay.send:a", "arguments": arguments}));
        assert_eq!(refused.is(403)["reason"], "no_cost");
    }
    assert_eq!(
        begin("host", json!({"agent": CLERK, "request": "pay.send:a"})).is(403)["reason"],
        "no_cost"
    );

    let own = begin("clerk", json!({"request": "pay.send:a", "arguments": {"amount": 15}})).is(200);
    rig.post(
        "clerk",
        "/v1/finish",
        json!({"permit": own["permit"], "result": "failed", "cost": 0}),
    )
    .is(403);
    let stated =
        json!({"agent": CLERK, "request": "pay.send:b", "cost": 9, "unit": "credits", "run": "r1"});
    let permit = &begin("host", stated).is(200)["permit"];
    let finish = json!({"agent": CLERK, "permit": permit, "result": "succeeded", "cost": 4});
    rig.post("host", "/v1/finish", finish).is(200);
    rig.recorded("succeeded pay.send:b");
    assert_eq!(rig.call("clerk", "GET /v1/activity", "").is(200)["mandate"]["here"], 19);
}

#[test]
fn an_approver_answers_from_the_cli_and_no_approval_is_lost_to_another_request() {
    let rig = Rig::with(&["mcp.call"], json!({"escalate": ["mcp.call:bank"]}), "");
    let ask = json!({"request": "mcp.call:bank/a", "also": ["mcp.call:bank/b"], "arguments": {"to": "\u{202e}x"}});
    let begin = || rig.post("clerk", "/v1/begin", ask.clone());
    let first = begin().is(403);
    assert_eq!(first["decision"], "escalate");
    let listed = rig.home.qk("escalation list").exits(0).stdout;
    assert!(listed.contains("mcp.call:bank/b") && listed.contains("\\u{202e}x"), "{listed}");
    assert_eq!(rig.call("other", "GET /v1/escalations", "").is(200), json!([]));

    let approve =
        |held: &Value| format!("escalation approve {:.12}", held["escalation"].as_str().unwrap());
    rig.home.qk(&approve(&first)).fails_saying(&["--yes"]);
    rig.home.qk(&format!("{} -y --as acme-ops", approve(&first))).fails_saying(&["not among"]);
    rig.home.qk(&format!("{} -y", approve(&first))).exits(0);
    let second = begin().is(403);
    assert_eq!(second["request"], "mcp.call:bank/b");
    rig.home.qk(&format!("{} -y", approve(&second))).exits(0);
    assert_eq!(begin().is(200)["reason"], "approved");

    let again = approve(&begin().is(403)).replace("approve", "reject");
    rig.home.qk(&format!("{again} -y")).exits(0);
    assert_eq!(begin().is(403)["reason"], "approval_rejected");
}

#[test]
fn the_cli_hands_a_break_glass_to_every_host_and_events_resume_after_it() {
    let rig = Rig::new(&["mcp.call"]);
    let [reset] = events(&rig, "", 1).try_into().unwrap();
    let permit =
        &rig.post("clerk", "/v1/begin", json!({"request": "mcp.call:a"})).is(200)["permit"];
    let watch =
        |seconds| rig.post("clerk", "/v1/watch", json!({"permit": permit, "seconds": seconds}));
    assert_eq!(watch(0).is(200)["stop"], Value::Null);

    let config = std::fs::read_to_string(rig.path("qk.toml")).unwrap();
    rig.home.write("qk.toml", config.replace("[client]", "[client]\nhosts = ['unix:away.sock']"));
    let said = rig.break_glass().stderr;
    assert!(
        said.contains("gateway.sock has it") && said.contains("away.sock did not confirm"),
        "{said}"
    );
    assert!(watch(25).is(200)["stop"]["message"].as_str().unwrap().contains("break-glass"));

    let [stop] = events(&rig, &reset.0, 1).try_into().unwrap();
    assert_eq!((&*stop.1, &stop.2["target"]), ("stop", &json!("agent:tenant-a/clerk")));
    rig.send(&[TENANT], json!({"type": "revoke", "principal": TENANT, "mandate_id": "md-2"}));
    let mut last = stop.0;
    let revocation = eventually("the revocation is announced", || {
        let (id, kind, data) = events(&rig, &last, 1).remove(0);
        assert_ne!(std::mem::replace(&mut last, id), last);
        (kind == "revocation").then_some(data)
    });
    assert_eq!(revocation["mandate"], "tenant-a/md-2");
    assert_eq!(events(&rig, "0-1", 1)[0].1, "reset");
}

#[test]
fn it_answers_authzen_and_documents_every_route_that_it_has() {
    let rig = Rig::new(&["mcp.call:a"]);
    let resource = |id| json!({"resource": {"type": "tool", "id": id}});
    let mut question = json!({"subject": {"type": "agent", "id": CLERK}, "action": {"name": "mcp.call"}, "new": 1});
    rig.post("observer", "/access/v1/evaluation", question.clone()).is(400);
    question["resource"] = resource("b")["resource"].clone();
    let headers = ["authorization: Bearer clerk", "x-request-id: 7"];
    let denied =
        wire::send(&rig.url, "POST /access/v1/evaluation", &headers, &question.to_string());
    assert!(denied.is(200)["decision"] == false && denied.head.contains("x-request-id: 7"));
    rig.post("other", "/access/v1/evaluation", question.clone()).is(403);

    question["evaluations"] = json!([resource("a"), {}, resource("a/b")]);
    for (semantic, expected) in [
        ("execute_all", json!([true, false, true])),
        ("deny_on_first_deny", json!([true, false])),
        ("permit_on_first_permit", json!([true])),
    ] {
        question["options"] = json!({"evaluations_semantic": semantic});
        let answers = rig.post("clerk", "/access/v1/evaluations", question.clone()).is(200);
        let answers = answers["evaluations"].as_array().unwrap().iter();
        assert_eq!(answers.map(|it| it["decision"].clone()).collect::<Value>(), expected);
    }

    let document = wire::send(&rig.url, "GET /openapi.json", &[], "").is(200);
    assert_eq!(document, rig.home.qk("gateway openapi").exits(0).json());
    let mut open = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let status =
                wire::send(&rig.url, &format!("{} {path}", method.to_uppercase()), &[], "").status;
            assert!(![404, 405].contains(&status), "{path}");
            assert_eq!(status != 401, operation.get("security").is_some(), "{path}");
            open.extend((status != 401).then_some(path));
        }
    }
    assert_eq!(open, ["/.well-known/authzen-configuration", "/health", "/v1/break-glass"]);
}

#[test]
fn the_served_openapi_document_is_the_one_that_is_checked_in() {
    let rig = Rig::new(&["mcp.call"]);
    let document = wire::send(&rig.url, "GET /openapi.json", &[], "").is(200);
    crate::surface::hold_to_listing("gateway.openapi.json", &format!("{document:#}\n"));
}

#[test]
fn only_a_rule_patch_that_fits_passes_the_firewall_and_only_so_often() {
    let rig = Rig::new(&["mcp.call"]);
    let patch = |value| json!({"type": "rule_patch", "set": {"call_timeout_seconds": value}, "reason": "slow"});
    let submit = |body| rig.post("clerk", "/v1/submit", body);
    submit(json!({"type": "break_glass", "target": "realm", "reason": "why not"})).is(400);
    submit(json!({"type": "rule_patch", "set": {}, "reason": "x", "host": "spare-host"})).is(400);
    submit(patch(0)).is(422);
    let sent = submit(patch(1)).is(200);
    let show = format!("council show {}", sent["entry"].as_str().unwrap());
    let shown = eventually("the patch is final", || {
        Some(rig.home.qk(&show)).filter(|it| it.code == Some(0))
    });
    assert!(shown.stdout.contains(CLERK), "{shown:?}");
    assert_eq!(
        (2..8).map(|value| submit(patch(value)).status).collect::<Vec<_>>(),
        [200, 200, 200, 200, 200, 429]
    );
}

#[test]
fn a_dispute_is_relayed_under_the_hosts_disputant_and_never_without_one() {
    let mut rig = Rig::new(&["mcp.call"]);
    let by = qkernel_scenario::STRANGER;
    rig.enact(json!({"type": "principal", "account": by, "kind": "tenant", "ceiling": []}));
    let log = format!("{}/tenant-a.2037-01", qkernel_scenario::HOST);
    let mut dispute = json!({"type": "dispute", "log": log, "claim": "ab".repeat(32), "reason": "a call is missing"});
    let unsigned = rig.post("clerk", "/v1/submit", dispute.clone()).is(422);
    assert!(unsigned["message"].as_str().unwrap().contains("no account to sign"), "{unsigned}");

    rig.stop(Signal::KILL);
    let config = std::fs::read_to_string(rig.path("qk.toml")).unwrap();
    rig.home.write("qk.toml", config.replace("[host]", &format!("[host]\ndisputant = '{by}'")));
    rig.start("");
    let sent = rig.post("clerk", "/v1/submit", dispute.clone()).is(200);
    let number = sent["block"].as_u64().unwrap().try_into().unwrap();
    let block = rig.runtime.block_on(rig.chain.client().block(number)).unwrap();
    let block = json!(block).to_string();
    assert!(block.contains(&format!(r#""required_auths":["{by}"]"#)), "{block}");
    assert!(block.contains("a call is missing"), "{block}");

    dispute["by"] = json!("tenant-a");
    rig.post("clerk", "/v1/submit", dispute).is(400);
}

#[test]
fn no_grant_and_no_mode_opens_the_guard() {
    let mut rig = Rig::new(&["fs.*"]);
    std::os::unix::fs::symlink("host", rig.path("link")).unwrap();
    let program = format!("fs.write:{}", crate::harness::QK);
    for flags in ["--observe", ""] {
        rig.stop(Signal::KILL);
        rig.start(flags);
        rig.post("clerk", "/v1/begin", json!({"request": "fs.write:~/notes"})).is(200);
        for request in [
            "fs.read:~/link/host.key",
            "fs.write:~/host/logs",
            "fs.read:~/qk.toml",
            "fs.read:~/keys.json",
            "fs.read:~/host.token",
            "fs.delete:~/gateway.sock",
            "fs.write:~",
            "fs.write:~/proj/qk.toml",
            "fs.write:~/proj/.claude/settings.local.json",
            "fs.move:~/proj/.claude",
            &program,
        ] {
            let reason =
                &rig.post("clerk", "/v1/begin", json!({"request": request})).is(403)["reason"];
            assert!(reason == "guarded" || reason == "host_file", "{request}: {reason}");
        }
    }
}

#[test]
fn a_path_that_the_check_and_a_server_could_read_differently_is_not_allowed() {
    let rig = Rig::new(&["fs.read:~/pub", "net.get:example.com/pub"]);
    rig.home.write("pub/index", "");
    for start in ["fs.read:~", "net.get:https://example.com"] {
        let begin =
            |path| rig.post("clerk", "/v1/begin", json!({"request": format!("{start}{path}")}));
        begin("/pub/index").is(200);
        for path in ["/pub/../admin", "/pub/%2e%2e/admin", "/pub//keys", "/pub/keys;x"] {
            assert_eq!(begin(path).is(403)["decision"], "deny");
        }
    }
}

/// The id, kind and data of the first events after `last`.
fn events(rig: &Rig, last: &str, count: usize) -> Vec<(String, String, Value)> {
    let headers = ["authorization: Bearer clerk", &format!("last-event-id: {last}")];
    let stream = wire::open(&rig.url, &wire::request("GET /v1/events", &headers, ""));
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    let mut field =
        |name| lines.find_map(|line| Some(line.strip_prefix(name)?.to_owned())).unwrap();
    (0..count)
        .map(|_| (field("id: "), field("event: "), field("data: ").parse().unwrap()))
        .collect()
}
