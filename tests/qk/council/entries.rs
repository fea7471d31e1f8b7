//! A command for every type of entry, from flags or from a file.

use qkernel_hive::Role;
use qkernel_scenario::{
    AUDITOR, EXEC, HOST, OPS, TENANT, TIMELOCK, VENDOR, anchor, enclave_key, host_public_key,
    patch_verdict,
};
use serde_json::json;

use super::rig::{Council, GIVE_CLERK, holds, short_id};

#[tokio::test(flavor = "multi_thread")]
async fn each_act_is_proposed_from_flags_and_gives_the_same_entry_from_a_file() {
    let council = Council::founded().await;
    let exec = &council[EXEC];
    let (key, enclave, hash) = (host_public_key("stranger"), enclave_key(), "ab".repeat(32));
    exec.write("prose.md", "New words.");
    for (kind, flags) in [
        ("platform_grant", "grant web --allow http.call --deny http.call:evil".to_owned()),
        ("platform_grant", "grant base --amend --allow http.call --drop pay.send".to_owned()),
        ("principal", "principal stranger --kind counterparty --ceiling fs.read".to_owned()),
        ("host", format!("host stranger --key {key}")),
        ("enclave", format!("enclave judge --key {enclave} --measurement {hash}")),
        ("remove", "remove --host acme-host --disown".to_owned()),
        ("rule", "rule retries --value 3 --range 0 10".to_owned()),
        ("rule", "rule mode --value slow --choices slow,fast".to_owned()),
        ("rule", "rule prompt --value prose.md --digest".to_owned()),
        ("rule_patch", "patch --set call_timeout_seconds=60".to_owned()),
        ("charter", "charter --prose prose.md".to_owned()),
        ("seat", "seat acme-ops=stranger".to_owned()),
        ("upgrade", format!("upgrade 2 --document {hash}")),
    ] {
        let drafted = exec.asks(&format!("council propose {flags} --reason why --dry-run"));
        assert_eq!(
            (&drafted["type"], &drafted["accepted"]),
            (&json!(kind), &json!(true)),
            "{flags}"
        );
        let fields: serde_json::Value =
            serde_json::from_str(drafted["json"].as_str().unwrap()).unwrap();
        exec.write("act.toml", toml::to_string(&fields).unwrap());
        assert_eq!(exec.asks("entry send act.toml --dry-run")["id"], drafted["id"], "{flags}");
    }
    let native = exec.asks(
        "mandate give acme-council/scribe --allow fs.read --budget 1 --expires 1d -r why --dry-run",
    );
    assert_eq!(native["proposal"]["stage"], "open");
    assert_eq!(exec.asks("council list --all"), json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_is_anchored_disputed_unsealed_and_erased() {
    let council = Council::founded().await;
    let (host, log) = (council.laptop_with(HOST, Role::Posting), "acme-host/tenant-a.1");
    host.write("anchor.json", anchor(&council.chain.founded_realm(), log, 9, &[]).json);
    assert_eq!(host.signs("entry anchor --file anchor.json")["type"], "anchor");

    council[TENANT].write("claim.txt", "We never asked for it.");
    let dispute =
        council[TENANT].signs(&format!("council dispute {log} --claim claim.txt -r 'a payment'"));
    let dispute = &dispute["id"].as_str().unwrap()[..6];
    let seats = [EXEC, OPS, VENDOR, AUDITOR];
    let unseal = council.ratify(
        &seats,
        &format!("council propose unseal {dispute} --first 1 --last 4 --recipient age1x -r proof"),
    );
    let erase = council.ratify(&seats, &format!("council propose erase {log} -r retention"));
    council.chain.wait(TIMELOCK);
    council[OPS].signs(&format!("council commit {unseal}"));
    council[OPS].is_refused(&format!("council commit {erase}"), &["dispute"]);
    council[AUDITOR]
        .signs(&format!("council finding {dispute} --outcome rejected -r 'they did ask'"));
    council[OPS].signs(&format!("council commit {erase}"));
    assert_eq!(host.signs(&format!("entry receipt {erase}"))["signed_by"], json!([HOST]));

    let attestation = format!(
        "entry attestation harness --block {} --quote 00 --signature {}",
        "0".repeat(40),
        "1".repeat(128)
    );
    host.is_refused(&attestation, &["does not vouch"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_enclaves_verdict_opens_a_staged_patch() {
    let council = Council::founded().await;
    let patch =
        council[OPS].signs("council propose patch --set call_timeout_seconds=60 -r quicker");
    let (id, realm) = (short_id(&patch), council.chain.founded_realm());
    assert_eq!(council.stage(&id), "staged");
    holds(
        &council[EXEC].qk("status").exits(0).stdout,
        &["harness  unattested", "call_timeout_seconds"],
    );
    let verdict = patch_verdict(&realm, patch["id"].as_str().unwrap().parse().unwrap(), true);
    let line = format!(
        "entry verdict {id} --enclave harness --report {} --signature {}",
        verdict["report"], verdict["signature"]
    );
    council[OPS].is_refused(&format!("{line} --fail"), &["does not vouch"]);
    council[OPS].signs(&format!("{line} --pass"));
    holds(
        &council[EXEC].qk(&format!("council show {id}")).exits(0).stdout,
        &["open, with weight 0", "unattested"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mandate_inside_its_operation_is_read_and_each_of_its_faults_is_explained() {
    let council = Council::founded().await;
    let mandate = json!({
        "type": "mandate", "mandate_id": "clerk-8", "prev": "clerk-7", "principal": TENANT,
        "agent": "tenant-a/clerk", "capabilities": ["fs.read:/data"],
        "budget": {"unit": "credits", "amount": 50}, "expiry": "2001-01-01T00:00:00Z",
        "council_sigs": ["one", "two"],
    });
    council[TENANT].write("example.json", json!({"id": "qkernel/1", "json": mandate}).to_string());
    council[TENANT].is_refused(
        "mandate give --file example.json",
        &["council_sigs is left out", "has passed", "prev is not the latest mandate"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_saved_on_windows_gives_the_same_entry_and_an_unclear_one_names_its_fault() {
    let council = Council::founded().await;
    let (tenant, give) = (&council[TENANT], "mandate give --file clerk.toml --dry-run");
    let clean = "agent = 'tenant-a/clerk'\ncapabilities = ['fs.read:/data']\nexpiry = 2099-01-31\n[budget]\namount = 100\n";
    tenant.write("clerk.toml", format!("\u{feff}{}", clean.replace('\n', "\r\n")));
    let from_flags =
        tenant.asks(&format!("{} --dry-run", GIVE_CLERK.replace("300d", "2099-01-31")));
    assert_eq!(tenant.asks(give)["id"], from_flags["id"]);

    for (text, words) in [
        (clean.replace("2099-01-31", "'01/02/2099'"), "is not a time"),
        (format!("escalte = ['fs.read']\n{clean}"), "escalte"),
        (clean.replace("100", "1.5"), "amount"),
        (r#"{"escalate": ["pay.send"], "escalate": []}"#.to_owned(), "is repeated"),
        (String::new(), "holds no fields"),
    ] {
        tenant.write("clerk.toml", text);
        let ran = tenant.qk(give);
        assert_ne!(ran.code, Some(0));
        holds(&ran.stderr, &[words]);
    }
    council[EXEC].is_refused(
        "council propose grant web --allow fs.read --deny 'fs.read:/srv/**.pem' -r why",
        &["/srv/**.pem"],
    );
}
