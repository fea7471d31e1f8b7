//! Every view of a verdict or an enclave tells attested from unattested.

use qkernel_charter::{Hash, PatchVerdict};
use qkernel_scenario::{
    EXEC, OPS, SEATS, TIMELOCK, TestChain, enclave_key, enclave_measurement, enclave_quote,
    patch_verdict,
};
use serde_json::json;

use super::rig::Served;

#[tokio::test(flavor = "multi_thread")]
async fn only_a_verdict_without_a_quote_and_an_enclave_without_a_measurement_are_marked_unattested()
{
    let chain = TestChain::founded().await;
    let act = json!({"type": "enclave", "name": "vault", "key": enclave_key(), "measurement": enclave_measurement(), "reason": "new"});
    let proposal = chain.send(&SEATS, act).await.id();
    chain.wait(TIMELOCK);
    chain.send(&[EXEC], json!({"type": "commit", "proposal": proposal})).await;
    let stage = async |seconds: u64| {
        let patch = json!({"type": "rule_patch", "set": {"call_timeout_seconds": seconds}, "reason": "exports are slow"});
        chain.send(&[OPS], patch).await.id()
    };
    let (bare, quoted, report) = (stage(600).await, stage(700).await, Hash::of(b"report"));
    chain.send(&[OPS], patch_verdict(&chain.founded_realm(), bare, true)).await;
    let (quote, signature) =
        enclave_quote(&PatchVerdict::statement(chain.genesis().id(), quoted, true, report));
    let verdict = json!({"type": "patch_verdict", "proposal": quoted, "enclave": "vault", "pass": true,
        "report": report, "quote": hex::encode(quote), "signature": signature});
    chain.send(&[OPS], verdict).await;

    let Served { site, .. } = &Served::of(&chain);
    let is_marked = |path: &str, from: &str, to: &str| {
        let page = site.get(path).body;
        let (_, rest) = page.split_once(from).unwrap_or_else(|| panic!("no {from} in {page}"));
        rest.split_once(to).unwrap().0.contains(">unattested<")
    };
    for (id, is_attested) in [(bare, false), (quoted, true)] {
        let (own, card) = (format!("/proposals/{id}"), format!(r#"id="proposal-{id}""#));
        assert_eq!(site.api(&own)["proposal"]["is_attested"], is_attested);
        assert_eq!(is_marked(&own, "<dt>Verdict</dt>", "</dd>"), !is_attested);
        assert_eq!(is_marked("/proposals", &card, "</h3>"), !is_attested);
        assert_eq!(is_marked("/rules", &card, "</h3>"), !is_attested);
    }
    assert!(is_marked("/rules", ">harness</th>", "</tr>"));
    assert!(!is_marked("/rules", ">vault</th>", "</tr>"));
}
