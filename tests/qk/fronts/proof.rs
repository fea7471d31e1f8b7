//! Callers prove who they are.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::{Signer, SigningKey};
use qkernel_charter::Hash;
use qkernel_scenario::TENANT;
use rustix::process::{Signal, getuid};
use serde_json::{Value, json};

use super::rig::{CLERK, OTHER, Rig};
use super::wire::{self, Reply};
use crate::harness::eventually;

#[test]
fn no_caller_speaks_as_another_agent_or_finishes_its_permit() {
    let rig = Rig::new(&["mcp.call"]);
    let ask = json!({"agent": CLERK, "request": "mcp.call:a", "permit": "mine"});
    for (token, status) in [("guess", 401), ("other", 403), ("observer", 403), ("clerk", 200)] {
        rig.post(token, "/v1/begin", ask.clone()).is(status);
    }
    let finish = json!({"permit": "mine", "result": "succeeded"});
    rig.post("other", "/v1/finish", finish.clone()).is(404);
    rig.post("other", "/v1/finish", json!({"agent": CLERK, "permit": "mine", "result": "failed"}))
        .is(403);
    for target in ["GET /v1/status", "GET /metrics", "GET /v1/activity?agent=tenant-a/clerk"] {
        rig.call("other", target, "").is(403);
    }
    rig.post("clerk", "/v1/finish", finish).is(200);
}

#[test]
fn a_socket_speaks_for_its_agent_in_its_run_and_only_to_its_user() {
    let caller = |name, uid| {
        format!(
            "[[gateway.caller]]\nagent = '{CLERK}'\nrun = 'nightly'\nsocket = '{name}'\nuid = {uid}\n"
        )
    };
    let uid = getuid().as_raw();
    let rig =
        Rig::with(&["mcp.call"], json!({}), &(caller("mine", uid) + &caller("theirs", uid + 1)));
    let begin = |socket, body: Value| {
        let mut stream = UnixStream::connect(rig.path(socket)).unwrap();
        stream
            .write_all(wire::request("POST /v1/begin", &[], &body.to_string()).as_bytes())
            .unwrap();
        Reply::read(stream)
    };
    begin("mine", json!({"request": "mcp.call:a"})).is(200);
    begin("mine", json!({"request": "mcp.call:a", "agent": OTHER})).is(403);
    begin("theirs", json!({"request": "mcp.call:a"})).is(403);
    begin("gateway.sock", json!({"request": "mcp.call:a", "agent": CLERK})).is(401);
    assert_eq!(rig.call("clerk", "GET /v1/activity", "").is(200)["running"][0]["run"], "nightly");
}

#[test]
fn an_envelope_counts_once_even_across_a_restart_and_only_as_it_was_signed() {
    let key = SigningKey::from_bytes(&[7; 32]);
    let terms = json!({"agent_key": hex::encode(key.verifying_key())});
    let mut rig = Rig::with(&["mcp.call"], terms, "audience = 'host-a'");
    let body = r#"{"request": "mcp.call:a"}"#;
    let seal = |key: &SigningKey, changes: Value| {
        let mut claims = json!({
            "agent": CLERK, "audience": "host-a", "body": Hash::of(body.as_bytes()), "id": "first",
            "expires": UNIX_EPOCH.elapsed().unwrap().as_secs() + 55, "target": "POST /v1/begin",
        });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let signature = key.sign(format!("qkernel/1 envelope\n{claims}").as_bytes()).to_bytes();
        let claims = URL_SAFE_NO_PAD.encode(format!("{claims:#}"));
        format!("authorization: Envelope {claims}.{}", hex::encode(signature))
    };
    let begin =
        |rig: &Rig, envelope: &str| wire::send(&rig.url, "POST /v1/begin", &[envelope], body);

    begin(&rig, &seal(&SigningKey::from_bytes(&[8; 32]), json!({}))).is(401);
    for changes in [
        json!({"agent": OTHER}),
        json!({"audience": "host-b"}),
        json!({"body": Hash::of(b"")}),
        json!({"expires": 1}),
        json!({"expires": UNIX_EPOCH.elapsed().unwrap().as_secs() + 90}),
        json!({"id": "a".repeat(65)}),
        json!({"expires": 9_999_999_999_u64}),
        json!({"target": "POST /v1/decide"}),
    ] {
        begin(&rig, &seal(&key, changes)).is(401);
    }
    begin(&rig, &seal(&key, json!({}))).is(200);
    rig.stop(Signal::KILL);
    rig.start("");
    let replayed = begin(&rig, &seal(&key, json!({}))).is(401);
    assert!(replayed["message"].as_str().unwrap().contains("used already"), "{replayed}");
    begin(&rig, &seal(&key, json!({"id": "second"}))).is(200);

    rig.send(&[TENANT], json!({"type": "revoke", "principal": TENANT, "mandate_id": "md-1"}));
    let mut ids = 0..;
    eventually("the key ends with its mandate", || {
        let reply = begin(&rig, &seal(&key, json!({"id": ids.next().unwrap().to_string()})));
        reply.body.contains("current mandate").then_some(())
    });
}
