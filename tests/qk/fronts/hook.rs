//! `qk hook`, and its installer.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use qkernel_scenario::TENANT;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::rig::{CLERK, Rig};
use crate::harness::{Home, QK, Ran, eventually};

#[test]
fn a_tool_is_allowed_in_silence_or_refused_with_a_reason_and_its_outcome_is_recorded() {
    let rig = Rig::new(&["fs.*:~/proj", "net.get:docs.rs", "mcp.call:crm"]);
    rig.home.write("proj/a", "");
    let mut read = event("Read", json!({"file_path": "~/proj/a"}));
    assert_eq!(hook(&rig, &read).exits(0).stdout, "");
    read["hook_event_name"] = json!("PostToolUseFailure");
    hook(&rig, &read).exits(0);
    rig.recorded("failed fs.read:~/proj/a");

    let patch = "*** Begin Patch\n*** Update File: a\n*** Move to: ../b\n*** End Patch";
    for (tool, input, refusal) in [
        ("Write", json!({"file_path": "b", "content": "x"}), None),
        ("WebFetch", json!({"url": "https://DOCS.rs/url"}), None),
        ("mcp__crm__find", json!({}), None),
        ("Edit", json!({"file_path": "~/proj/.env"}), Some("denies fs.*:**/.env")),
        ("Write", json!({"file_path": "~/proj/.claude/settings.json"}), Some("guard")),
        ("Read", json!({"path": 7}), Some("file_path")),
        ("WebFetch", json!({"url": "https://docs.rs@evil.example/"}), Some("user name")),
        ("LS", json!({"path": "/etc", "dir_path": "."}), Some("one `path`")),
        ("Bash", json!({"command": "ls", "workdir": "/etc", "cwd": "."}), Some("one `dir_path`")),
        ("NewTool", json!({}), Some("tool.use:NewTool")),
        ("apply_patch", json!({"command": patch}), Some("fs.write:~/b is not allowed")),
    ] {
        let ran = hook(&rig, &event(tool, input));
        match refusal {
            Some(words) => ran.fails_saying(&[&rig.expand(words)]),
            None => ran.exits(0),
        };
    }

    let gemini = |path| json!({"hook_event_name": "BeforeTool", "cwd": "~/proj", "tool_name": "read_file", "tool_input": {"file_path": path}});
    hook(&rig, &gemini("c")).exits(0);
    hook(&rig, &gemini(".env")).exits(2);
    let cursor = |path| json!({"hook_event_name": "beforeReadFile", "file_path": path});
    assert_eq!(hook(&rig, &cursor("~/proj/d")).exits(0).json()["permission"], "allow");
    assert_eq!(hook(&rig, &cursor("~/elsewhere")).exits(2).json()["permission"], "deny");
}

#[test]
fn cursors_calls_end_in_the_record_as_its_later_events_say() {
    let rig = Rig::new(&["fs.*:~/proj", "shell.run", "mcp.call:crm"]);
    let (tool, input) = ("find", r#"{"name": "Acme"}"#);
    let write = json!({"tool_name": "Write", "tool_use_id": "1", "tool_input": {"file_path": "a"}});
    let failed = json!({"tool_name": "Shell", "tool_use_id": "2", "tool_input": {"command": "false"}, "error_message": "no"});
    for (name, mut event) in [
        ("beforeShellExecution", json!({"command": "pwd"})),
        ("beforeShellExecution", json!({"command": "false"})),
        (
            "beforeMCPExecution",
            json!({"mcp_server_name": "crm", "command": "crm", "tool_name": tool, "tool_input": input}),
        ),
        ("preToolUse", write.clone()),
        ("beforeReadFile", json!({"file_path": "b"})),
        ("afterShellExecution", json!({"command": "pwd", "output": "/"})),
        ("postToolUseFailure", failed),
        (
            "afterMCPExecution",
            json!({"tool_name": tool, "tool_input": input, "result_json": r#"{"isError": true}"#}),
        ),
        ("postToolUse", write),
    ] {
        event["hook_event_name"] = json!(name);
        (event["conversation_id"], event["workspace_roots"]) = (json!("c"), json!(["~/proj"]));
        hook(&rig, &event).exits(0);
    }
    rig.recorded("succeeded fs.write:~/proj/a");
    assert_eq!(
        rig.story(),
        [
            "succeeded shell.run:pwd",
            "failed shell.run:false",
            "failed mcp.call:crm/find",
            "succeeded fs.write:~/proj/a",
            "succeeded fs.read:~/proj/b"
        ]
    );
}

#[test]
fn a_search_from_a_parent_folder_cannot_read_a_denied_child() {
    let rig = Rig::new(&["fs.read:~/proj", "shell.run"]);
    for name in ["private/plan.md", "src/main.rs", "lib/x"] {
        rig.home.write(&format!("proj/{name}"), "");
    }
    symlink("../private/plan.md", rig.path("proj/lib/link")).unwrap();
    let grep = |input| hook(&rig, &event("Grep", input));
    grep(json!({"pattern": "x", "path": "~/proj"})).fails_saying(&["proj/private", "narrower"]);
    grep(json!({"pattern": "x", "path": "~/proj/src"})).exits(0);
    grep(json!({"pattern": "x", "path": "lib"})).fails_saying(&["private/plan.md"]);
    grep(json!({"pattern": "x", "glob": "*.rs"})).exits(0);
    grep(json!({"pattern": "x", "glob": "*.MD"})).exits(2);
    grep(json!({"pattern": "x", "glob": "!*.rs"})).exits(2);
    hook(&rig, &event("Glob", json!({"pattern": "../private/*", "path": "src"}))).exits(2);
    grep(json!({"pattern": "x", "path": "~/events"})).fails_saying(&["does not cover"]);
    bash(&rig, "grep -rn x src").exits(0);
    for line in ["grep -r x", "cd src && rg x ..", "cat */plan.md", "git show HEAD:private/gone"] {
        bash(&rig, line).fails_saying(&["proj/private"]);
    }
}

#[test]
fn shell_wrapping_hides_no_command_or_write_and_what_is_not_understood_waits_for_a_person() {
    let rig = Rig::new(&["fs.read:~/proj", "shell.run:ls", "shell.run:echo", "shell.opaque"]);
    bash(&rig, "ls | echo \"$(ls)\" 2>/dev/null").exits(0);
    for line in ["{ cat a; }", "ls <(cat a)", "ls; ls && echo `cat a`"] {
        bash(&rig, line).fails_saying(&["shell.run:cat is not allowed"]);
    }
    bash(&rig, "echo x >> a").fails_saying(&["fs.write:"]);

    let held =
        bash(&rig, "ls $DIR").fails_saying(&["approval", "argument of ls is computed"]).stderr;
    let id = held.split("escalation ").nth(1).unwrap().split(';').next().unwrap();
    rig.home.qk(&format!("escalation approve {id} --yes")).exits(0);
    bash(&rig, "ls $HOME").exits(2);
    hook(&rig, &event("Bash", json!({"command": "ls $DIR", "description": "in other words"})))
        .exits(0);
    bash(&rig, "ls $DIR").exits(2);
}

#[test]
fn twenty_hooks_at_once_leave_twenty_records() {
    let rig = Rig::new(&["mcp.call"]);
    std::thread::scope(|scope| {
        for n in 0..20 {
            let mut command =
                hook_command(&rig, &event(&format!("mcp__a__{n}"), json!({})).to_string());
            scope.spawn(move || Ran::of(&mut command).exits(0));
        }
    });
    assert_eq!(rig.story().len(), 20);
}

#[test]
fn bad_input_and_a_dead_or_silent_gateway_are_refusals() {
    let mut rig = Rig::new(&["mcp.call"]);
    let good = event("mcp__a__b", json!({})).to_string();
    for bad in [
        "",
        "[]",
        "{}",
        &good.replace("PreToolUse", "Later"),
        &good.replace("{}", r#"{"a":1,"a":2}"#),
    ] {
        assert_ne!(Ran::of(&mut hook_command(&rig, bad)).exits(2).stderr, "");
    }
    Ran::of(&mut hook_command(&rig, &" ".repeat((32 << 20) + 1))).fails_saying(&["over 32 MiB"]);
    let silent = std::os::unix::net::UnixListener::bind(rig.path("silent.sock")).unwrap();
    Ran::of(hook_command(&rig, &good).env("QK_GATEWAY", "unix:silent.sock"))
        .fails_saying(&["could not be checked"]);
    drop(silent);
    rig.stop(Signal::KILL);
    let mut orphan = hook_command(&rig, &good);
    Ran::of(orphan.env("QK_GATEWAY", "unix:gateway.sock"))
        .fails_saying(&["start it with `qk gateway`"]);
}

#[test]
fn the_installer_keeps_other_settings_and_a_hook_that_cannot_start_still_refuses() {
    let mut rig = Rig::new(&["mcp.call"]);
    let theirs = json!({"model": "large", "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}]}});
    let file = rig.home.write(".claude/settings.json", format!("\u{feff}{theirs:#}\r\n"));
    let settings = || fs::read_to_string(&file).unwrap().parse::<Value>().unwrap();
    // Another process makes the copy, so that no child of this one holds it open for writing.
    let program = rig.path("a qk");
    Ran::of(Command::new("cp").arg(QK).arg(&program)).exits(0);
    for _ in 0..2 {
        let mut install = Command::new(&program);
        install.args(["hook", "install", "--agent", CLERK, "--user", "--no-start"]);
        Ran::of(install.env_clear().env("HOME", rig.path("")).current_dir(rig.path(""))).exits(0);
    }
    let entries = settings()["hooks"]["PreToolUse"].take();
    assert_eq!(
        (entries.as_array().unwrap().len(), &entries[0]),
        (2, &theirs["hooks"]["PreToolUse"][0])
    );
    let unit = fs::read_to_string(rig.path(".config/systemd/user/qk-gateway.service")).unwrap();
    assert!(
        unit.contains(&rig.expand("ExecStart=\"~/a qk\" gateway --config \"~/qk.toml\"\n")),
        "{unit}"
    );

    rig.stop(Signal::TERM);
    rig.start("");
    let input = rig.home.write("event", event("mcp__a__b", json!({})).to_string());
    let mut shell = Command::new("sh");
    shell.args(["-c", entries[1]["hooks"][0]["command"].as_str().unwrap()]).env_clear();
    Ran::of(shell.stdin(File::open(&input).unwrap())).exits(0);
    assert_eq!(super::oversight::doctor(&rig, "")["hook"]["status"], "ok");
    fs::set_permissions(&program, Permissions::from_mode(0o644)).unwrap();
    Ran::of(shell.stdin(File::open(&input).unwrap())).fails_saying(&["could not run", "qk doctor"]);
    let check = super::oversight::doctor(&rig, "")["hook"].take();
    assert!(
        check["status"] == "failed" && check["fix"].as_str().unwrap().contains("executable"),
        "{check}"
    );

    rig.home.qk("hook uninstall --user").exits(0);
    assert_eq!(settings(), theirs);
}

#[test]
fn managed_settings_and_a_system_service_are_written_and_a_file_with_comments_is_left_alone() {
    let home = Home::new();
    home.write("qk.toml", "[host]\ndir = '/var/lib/qkernel'");
    let install = "hook install --agent tenant-a/coder --agent-user 4242 --root image --for claude-code,codex,gemini,cursor";
    let gemini = home.write("image/etc/gemini-cli/settings.json", "{ // mine\n}");
    home.qk(install).fails_saying(&["settings.json is left as it is"]);
    assert!(!home.path("image/etc/claude-code").exists());
    fs::remove_file(gemini).unwrap();

    home.qk(install).exits(0);
    for (file, words) in [
        ("image/etc/claude-code/managed-settings.json", "\"onFailure\": \"block\""),
        ("image/etc/codex/hooks.json", "unix:/run/qkernel/tenant-a_coder.sock"),
        ("image/etc/gemini-cli/settings.json", "BeforeTool"),
        ("image/etc/cursor/hooks.json", "\"failClosed\": true"),
        ("image/etc/systemd/system/qk-gateway.service", "User=qkernel"),
        ("qk.toml", "uid = 4242"),
    ] {
        assert!(fs::read_to_string(home.path(file)).unwrap().contains(words), "{file}");
    }
}

#[test]
fn the_starter_grants_let_a_coding_agent_work_in_its_project() {
    let rig = Rig::new(&[]);
    rig.home.write("proj/src/main.rs", "");
    let mut part = rig.home.qk("hook starter --json").exits(0).json();
    rig.home.write("part.toml", rig.home.qk("hook starter").stdout);
    rig.home.qk("council propose grant --file part.toml --as acme-ops --dry-run").exits(0);
    part["type"] = json!("platform_grant");
    rig.enact(part);
    rig.home
        .write("coder.toml", rig.home.qk(&format!("hook starter {CLERK} --project proj")).stdout);
    rig.give("coder.toml");

    bash(&rig, "cd src && git status && grep -rn main . | head -5 > ../found").exits(0);
    hook(&rig, &event("TodoWrite", json!({}))).exits(0);
    rig.home.write("other/notes", "");
    symlink("../../other/notes", rig.path("proj/src/lnk")).unwrap();
    for line in ["grep -f../other/notes src/main.rs", "cd ../other && git log -p"] {
        bash(&rig, line).fails_saying(&[&rig.expand("fs.read:~/other"), "is not allowed"]);
    }
    fs::create_dir(rig.path("proj/empty")).unwrap();
    bash(&rig, "diff -rN empty src").fails_saying(&[&rig.expand("fs.read:~/other/notes")]);
    bash(&rig, "cp -r empty/. src").fails_saying(&[&rig.expand("fs.write:~/other/notes")]);
    for line in [
        "echo x <src/main.rs >/dev/stdin",
        "mv src s2 && cat s2/lnk",
        "wc --files0-from=src/main.rs",
    ] {
        bash(&rig, line).fails_saying(&["needs a person's approval"]);
    }
    rig.home.write("proj/ci/workflows/run.yml", "");
    bash(&rig, "mv ci .github").fails_saying(&[".github/workflows needs a person's approval"]);
    bash(&rig, "mv ci checks").exits(0);
    bash(&rig, "git push").fails_saying(&["does not cover"]);
    bash(&rig, "echo x > .git/hooks/pre-commit").fails_saying(&["approval"]);
    bash(&rig, "cat ../keys.json").exits(2);
}

#[test]
fn the_config_of_dev_up_lets_a_hook_act_as_any_agent() {
    let home = Home::new();
    let (_running, ready) = crate::dev::up(&home);
    let url = ready["gateway"].as_str().unwrap();
    assert_eq!(super::wire::send(url, "GET /health", &[], "").is(200)["status"], "ok");
    let input = home.write("event", event("mcp__a__b", json!({})).to_string());
    let hook =
        || Ran::of(home.command(["hook", "--agent", CLERK]).stdin(File::open(&input).unwrap()));
    hook().fails_saying(&["no mandate"]);
    home.qk(&format!(
        "mandate give {CLERK} --allow mcp.call --budget 1 --expires 1d --as {TENANT} --yes"
    ))
    .exits(0);
    eventually("the host has the mandate", || (hook().code == Some(0)).then_some(()));
}

pub(super) fn event(tool: &str, input: Value) -> Value {
    json!({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "~/proj", "tool_name": tool, "tool_input": input})
}

pub(super) fn hook(rig: &Rig, event: &Value) -> Ran {
    Ran::of(&mut hook_command(rig, &event.to_string()))
}

fn bash(rig: &Rig, line: &str) -> Ran {
    hook(rig, &event("Bash", json!({"command": line})))
}

fn hook_command(rig: &Rig, input: &str) -> Command {
    let path = rig.home.write(&format!("events/{}", fastrand::u64(..)), rig.expand(input));
    let mut command = rig.as_clerk(&format!("hook --agent {CLERK}"));
    command.stdin(File::open(path).unwrap());
    command
}
