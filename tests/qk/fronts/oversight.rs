//! Observe mode, `qk mandate suggest`, `qk activity` and `qk doctor`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Signal, getuid};
use serde_json::{Value, json};

use super::hook::{event, hook};
use super::rig::{CLERK, Rig, paying_rig};

#[test]
fn an_observed_run_gives_a_mandate_that_allows_it_and_little_else() {
    let mut rig = Rig::new(&[]);
    rig.home.qk(&format!("mandate suggest {CLERK}")).fails_saying(&["--observe"]);
    rig.stop(Signal::TERM);
    rig.start("--observe");
    assert!(rig.gateway.as_ref().unwrap().stderr().contains("OBSERVE MODE"));
    let read = |path: &str| event("Read", json!({"file_path": path}));
    let work = [
        read("src/a"),
        read("src/b"),
        read("src/c"),
        read("docs/x"),
        event("Bash", json!({"command": "cargo test"})),
    ];
    for call in &work {
        assert!(hook(&rig, call).exits(0).stdout.contains("OBSERVE MODE lets it through"));
    }
    assert!(rig.home.qk(&format!("activity {CLERK}")).exits(0).stdout.contains("OBSERVE MODE"));
    rig.stop(Signal::TERM);

    let draft = rig.home.qk(&format!("mandate suggest {CLERK} --json")).exits(0).json();
    let narrowest = ["fs.read:~/proj/docs/x", "fs.read:~/proj/src", "shell.run:cargo/test"];
    assert_eq!(draft["capabilities"], json!(narrowest.map(|it| rig.expand(it))));
    rig.home.write("clerk.toml", rig.home.qk(&format!("mandate suggest {CLERK}")).stdout);
    rig.start("");
    rig.give("clerk.toml");
    work.iter().for_each(|call| assert_eq!(hook(&rig, call).exits(0).stdout, ""));
    hook(&rig, &read("docs/y")).exits(2);

    rig.stop(Signal::TERM);
    rig.start("--observe");
    rig.break_glass();
    hook(&rig, &read("docs/y")).fails_saying(&["break-glass"]);
}

#[test]
fn activity_shows_calls_and_spending_and_a_command_that_does_stop_the_agent() {
    let rig = paying_rig();
    rig.post("clerk", "/v1/begin", json!({"request": "pay.send:a", "arguments": {"amount": 7}}))
        .is(200);
    rig.post("clerk", "/v1/begin", json!({"request": "net.get:\u{1b}[2J"})).is(403);
    let shown = rig.home.qk(&format!("activity {CLERK}")).exits(0).stdout;
    for words in [
        "Of 100 credits, 7 are spent",
        "running    pay.send:a  cost 7",
        "refused    net.get:\\u{1b}[2J",
    ] {
        assert!(shown.contains(words), "no {words:?} in {shown}");
    }
    let ways = rig.home.qk(&format!("activity {CLERK} --json")).exits(0).json()["to_stop"].take();
    let revoked =
        rig.home.qk(&format!("{} --yes --json", &ways[0].as_str().unwrap()[3..])).exits(0).json();
    rig.reach(revoked["block"].as_u64().unwrap().try_into().unwrap());
    assert!(rig.home.qk(&format!("activity {CLERK}")).stdout.contains("is revoked"));
}

#[test]
fn doctor_passes_a_sound_host_and_says_how_to_fix_each_fault() {
    let mut rig = Rig::new(&["mcp.call"]);
    let stranger = format!("--agent-user {}", getuid().as_raw() + 4242);
    fs::set_permissions(rig.path("host"), Permissions::from_mode(0o700)).unwrap();
    let sound = doctor(&rig, &stranger);
    for name in ["node", "realm", "disk", "keys", "credits", "anchors", "gateway", "guard"] {
        assert_eq!(sound[name]["status"], "ok", "{name}: {sound:#}");
    }
    assert!(sound["gateway"]["message"].as_str().unwrap().contains("recorded that as"));
    assert_eq!(
        doctor(&rig, &format!("--agent-user {}", getuid().as_raw()))["guard"]["status"],
        "failed"
    );

    rig.stop(Signal::KILL);
    rig.chain.wait(1000);
    let keys = fs::read_to_string(rig.path("keys.json")).unwrap();
    rig.home.write(
        "keys.json",
        keys.replace("acme-host", "was-host").replace("spare-host", "acme-host"),
    );
    fs::set_permissions(rig.path("qk.toml"), Permissions::from_mode(0o666)).unwrap();
    let flags = format!(
        "{stranger} --config qk.toml --node {} --node {} --database postgres:///qk?host=~&user=qk",
        rig.chain.url(),
        rig.url
    );
    let broken = doctor(&rig, &rig.expand(&flags));
    for name in ["node", "clock", "mirror", "keys", "anchors", "gateway", "guard"] {
        assert!(
            broken[name]["status"] == "failed" && broken[name]["fix"].is_string(),
            "{name}: {broken:#}"
        );
    }
    assert!(broken["guard"]["message"].as_str().unwrap().ends_with("qk.toml"));
}

#[test]
fn doctor_makes_the_mirror_decide() {
    let home = crate::harness::Home::new();
    let (_running, _) = crate::dev::up(&home);
    let shown = home.qk("doctor --root .").exits(0).stdout;
    assert!(shown.contains("ok    mirror   it decides"), "{shown}");
}

/// The worst check of each name.
pub(super) fn doctor(rig: &Rig, flags: &str) -> Value {
    let ran = rig.home.qk(&format!("doctor --json --root . {flags}"));
    let mut checks = ran.json()["checks"].as_array().unwrap().clone();
    assert_eq!(ran.code, Some(checks.iter().any(|check| check["status"] == "failed").into()));
    checks.sort_by_key(|check| (check["status"] == "failed", check["status"] == "warning"));
    checks.into_iter().map(|check| (check["name"].as_str().unwrap().to_owned(), check)).collect()
}
