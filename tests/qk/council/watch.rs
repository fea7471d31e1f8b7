//! `qk council watch`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use qkernel_hive::Role;
use qkernel_scenario::{
    AUDITOR, EXEC, OPS, Proxy, STRANGER, TENANT, TIMELOCK, VENDOR, account_key, anchor,
};
use rustix::process::Signal;
use serde_json::Value;

use super::rig::{Council, REGISTER, any_of, holds};

fn kinds(lines: &str) -> Vec<String> {
    let kind =
        |line| serde_json::from_str::<Value>(line).unwrap()["kind"].as_str().unwrap().to_owned();
    lines.lines().map(kind).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_thing_that_happened_while_the_watch_was_off_is_reported_once() {
    let council = Council::founded().await;
    let watcher = council.laptop("");
    let news = || kinds(&watcher.qk("council watch --once --json").exits(0).stdout);
    assert_eq!(news(), [""; 0]);

    let id = council.ratify(&[EXEC, OPS, VENDOR], REGISTER);
    assert_eq!(news(), ["proposal", "timelocked"]);
    assert_eq!(news(), [""; 0]);
    council.chain.wait(TIMELOCK * 3 / 4);
    assert_eq!(news(), ["deadline"]);
    council[AUDITOR].signs(&format!("council veto {id} -r no"));
    assert_eq!(news(), ["ended"]);

    council[OPS].signs("break-glass realm");
    council[VENDOR].signs("break-glass");
    assert_eq!(news(), ["proposal", "stop"]);
    council.chain.wait(8 * TIMELOCK);
    assert_eq!(news(), ["overdue"]);

    council.set_authority(OPS, None, any_of(1, &[account_key(STRANGER, Role::Active)], &[]));
    holds(
        &watcher.qk("council watch --once").exits(0).stdout,
        &["seat acme-ops changed", "qk account history acme-ops"],
    );
    assert_eq!(news(), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_owner_of_an_account_that_signs_for_a_seat_is_reported() {
    let council = Council::founded().await;
    let only = |account| any_of(1, &[account_key(account, Role::Active)], &[]);
    council.set_authority(OPS, None, any_of(1, &[account_key(OPS, Role::Active)], &[STRANGER]));
    let watcher = council.laptop("");
    let news = || kinds(&watcher.qk("council watch --once --json").exits(0).stdout);
    assert_eq!(news(), [""; 0]);

    council.set_authority(STRANGER, Some(only(TENANT)), only(STRANGER));
    assert_eq!(news(), ["keys"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_tells_of_an_act_that_is_ready_of_one_about_to_lapse_and_of_a_dispute() {
    let council = Council::founded().await;
    let watcher = council.laptop("");
    let news = || watcher.qk("council watch --once --json").exits(0).stdout;
    let id = council.ratify(&[EXEC, OPS, VENDOR], REGISTER);
    assert_eq!(kinds(&news()), ["proposal", "timelocked"]);
    council.chain.wait(TIMELOCK);
    let ready = news();
    assert_eq!(kinds(&ready), ["ready"]);
    holds(&ready, &[&format!("qk council commit {id}")]);
    council[OPS].signs(&format!("council commit {id}"));

    // It has seven timelocks to gather its quorum, and the last quarter of them is near.
    council[EXEC].signs("council propose grant base --delete -r tidy");
    assert_eq!(kinds(&news()), ["ended", "proposal"]);
    council.chain.wait(5 * TIMELOCK);
    assert_eq!(news(), "");
    council.chain.wait(TIMELOCK);
    assert_eq!(kinds(&news()), ["expiring"]);

    let log = "acme-host/tenant-a.1";
    council.chain.send_draft(anchor(&council.chain.founded_realm(), log, 9, &[])).await;
    council[TENANT].write("claim.txt", "We never asked for it.");
    council[TENANT].signs(&format!("council dispute {log} --claim claim.txt -r 'a payment'"));
    let dispute = news();
    assert_eq!(kinds(&dispute), ["dispute"]);
    holds(&dispute, &[TENANT, log, "a payment"]);
    assert_eq!(news(), "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_notice_that_a_command_failed_on_comes_again_and_its_text_is_never_run() {
    let council = Council::founded().await;
    council[EXEC].signs("council propose principal stranger --reason '$(touch ran) `touch ran`'");
    let watcher = council.laptop("");
    let line =
        r#"council watch --once --exec 'test -e up && cat >> heard && echo "$QK_NOTICE" > text'"#;
    let failed = watcher.qk(line).fails_saying(&["still due"]);
    holds(&failed.stdout, &["proposed to register stranger"]);

    watcher.write("up", "");
    for _ in 0..2 {
        assert_eq!(watcher.qk(line).exits(0).stdout, "");
        assert_eq!(kinds(&watcher.read("heard")), ["proposal"]);
    }
    holds(&watcher.read("text"), &["$(touch ran)"]);
    assert!(!watcher.path("ran").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_watch_outlasts_a_failing_webhook_a_failing_node_and_a_kill() {
    let council = Council::founded().await;
    let (node, (url, posts)) = (Proxy::start(&council.chain).await, webhook_that_fails_at_first());
    let (watcher, line) =
        (council.laptop(""), format!("council watch --json --node {} --webhook {url}", node.url()));
    let next_post = || posts.recv_timeout(std::time::Duration::from_secs(120)).unwrap();

    council[EXEC].signs(REGISTER);
    let mut watch = watcher.start(&line);
    assert_eq!(kinds(&watch.line()), ["proposal"]);
    let (refused, repeated) = (next_post(), next_post());
    assert_eq!(refused["key"], repeated["key"]);
    holds(repeated["text"].as_str().unwrap(), &["a new team", "qk council show"]);
    assert!(!watch.stderr().contains("secret-path"));

    node.go_down();
    council[OPS].signs("break-glass realm");
    node.mend();
    holds(&watch.line(), &["URGENT"]);
    watch.stop(Signal::KILL);

    council[VENDOR].signs("break-glass");
    let _watch = watcher.start(&line);
    while next_post()["kind"] != "stop" {}
}

/// Its URL, and each body that is posted to it. It answers the first with an error.
fn webhook_that_fails_at_first() -> (String, mpsc::Receiver<Value>) {
    let (listener, (sender, posts)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/secret-path", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (count, stream) in listener.incoming().enumerate() {
            let mut request = BufReader::new(stream.unwrap());
            request.by_ref().lines().map_while(Result::ok).find(String::is_empty);
            // A watch that is killed may leave a request unfinished.
            let Some(Ok(body)) =
                serde_json::Deserializer::from_reader(&mut request).into_iter().next()
            else {
                continue;
            };
            let status = if count == 0 { "503 Unavailable" } else { "200 OK" };
            let _ = write!(
                request.get_mut(),
                "HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
            );
            if sender.send(body).is_err() {
                return;
            }
        }
    });
    (url, posts)
}
