//! `qk audit enclaves` and `qk patch`, on enclaves that do not behave.

use qkernel_charter::{Attestation, BlockId};
use qkernel_scenario::{
    Draft, EXEC, HOST, OPS, SEATS, TIMELOCK, TestChain, enclave_key, enclave_measurement,
    enclave_quote, patch_verdict,
};
use serde_json::{Value, json};

use crate::harness::{Home, config_of};

#[tokio::test(flavor = "multi_thread")]
async fn the_audit_dates_an_attestation_by_the_block_that_it_quotes() {
    let (home, chain) = (Home::new(), TestChain::manual().await);
    home.write("qk.toml", config_of(&chain));
    let act = json!({"type": "enclave", "name": "vault", "key": enclave_key(), "measurement": enclave_measurement(), "reason": "new"});
    let proposal = chain.send(&SEATS, act).await.id();
    chain.wait(TIMELOCK);
    chain.send(&[EXEC], json!({"type": "commit", "proposal": proposal})).await;

    let head = async || {
        chain
            .client()
            .properties()
            .await
            .unwrap()
            .head_block_id
            .to_string()
            .parse::<BlockId>()
            .unwrap()
    };
    let attest = async |block| {
        let (quote, signature) =
            enclave_quote(&Attestation::statement(chain.genesis().id(), block));
        let body = json!({"type": "attestation", "enclave": "vault", "block": block, "quote": hex::encode(quote), "signature": signature});
        chain.send_draft(Draft::new(&[HOST], body).by_posting()).await;
    };
    let audit = |flags: &str, code| -> Value {
        let ran = home.qk(&format!("audit enclaves --json {flags}")).exits(code);
        let lines: Vec<Value> = ran.stdout.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(
            (&lines[0]["name"], &lines[0]["standing"]),
            (&json!("harness"), &json!("unattested"))
        );
        lines[1].clone()
    };

    assert_eq!(audit("", 0)["standing"], "awaited");
    let early = head().await;
    attest(early).await;
    assert_eq!(audit("", 0)["standing"], "fresh");
    home.qk("audit replay --export realm.jsonl").exits(0);
    assert_eq!(audit("--history realm.jsonl", 3)["standing"], "unchecked");

    chain.wait(3 * 3600);
    assert_eq!(audit("", 1)["standing"], "stale");
    attest(early).await;
    assert_eq!(audit("", 1)["standing"], "stale");
    let mut made_up = head().await;
    made_up.0[19] ^= 1;
    attest(made_up).await;
    assert_eq!(audit("", 1)["standing"], "false_block");
    attest(head().await).await;
    let report = audit("", 0);
    assert_eq!(
        (&report["standing"], report["gaps"].as_array().unwrap().len()),
        (&json!("fresh"), 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_verdict_with_no_quote_is_shown_as_unattested() {
    let (home, chain) = (Home::new(), TestChain::manual().await);
    home.write("qk.toml", config_of(&chain));
    let patch = json!({"type": "rule_patch", "set": {"call_timeout_seconds": 9}, "reason": "why"});
    let id = chain.send(&[OPS], patch).await.id();
    chain.send(&[OPS], patch_verdict(&chain.founded_realm(), id, true)).await;

    assert!(home.qk("patch list").exits(0).stdout.contains("passed by harness, UNATTESTED"));
    assert_eq!(home.qk("patch list --json").json()["verdict"]["attested"], false);
    assert!(home.qk(&format!("council show {id}")).exits(0).stdout.contains("harness, unattested"));
    home.qk(&format!("patch revert {id:.6}")).fails_saying(&["never took effect"]);
}
