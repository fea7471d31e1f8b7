//! The limits that no other test meets.

use std::time::Duration;

use qkernel_hive::{AccountUpdate2, Authority, CustomJson, Transfer};
use serde_json::json;

use crate::{
    admission::pay,
    rig::{Rig, assert_fails, assert_refused, key, note},
};

#[tokio::test]
async fn memos_authorities_and_delegations_are_bounded() {
    let rig = Rig::new().await;
    let with_memo = |bytes| {
        rig.sign_and_send(
            Transfer { memo: "m".repeat(bytes), ..pay("alice", "bob", 1) },
            &["alice"],
        )
    };
    with_memo(2047).unwrap();
    assert_fails(with_memo(2048), "memo is too large");

    let with_members = |count: u32| {
        let key_auths = (0..count).map(|it| (key(&it.to_string()).public_key(), 1)).collect();
        let posting = Some(Authority { weight_threshold: 1, key_auths, ..Default::default() });
        let update = AccountUpdate2 { account: "bob".into(), posting, ..Default::default() };
        rig.sign_and_send(update, &["bob"])
    };
    with_members(40).unwrap();
    assert_fails(with_members(41), "Max: 40 Current: 41");

    let delegatees: Vec<_> = (0..101).map(|number| format!("seat-{number}")).collect();
    let json = json!(["delegate_rc", {"from": "alice", "delegatees": delegatees, "max_rc": 1}]);
    let delegation = CustomJson::posting(["alice"], "rc", json.to_string());
    assert_fails(rig.sign_and_send(delegation, &["alice"]), "more than 100 accounts");
}

#[tokio::test]
async fn a_call_takes_at_most_1000_items_and_2000_signatures() {
    let rig = Rig::new().await;
    let names = vec!["alice"; 1001];
    let keys = vec![key("alice").public_key(); 1001];
    let unsigned = rig.prepare(note(&["alice"], 1), 60);
    let mut oversigned = json!(unsigned);
    oversigned["signatures"] = json!(vec!["1f".repeat(65); 2001]);
    rig.call("condenser_api.lookup_accounts", json!(["", 1000])).await;
    for (method, params, words) in [
        ("condenser_api.lookup_accounts", json!(["", 1001]), "limit <= 1000"),
        ("database_api.find_accounts", json!({"accounts": names}), ""),
        ("account_by_key_api.get_key_references", json!({"keys": keys}), "at most 1000 keys"),
        (
            "database_api.get_required_signatures",
            json!({"trx": unsigned, "available_keys": keys}),
            "at most 1000 keys",
        ),
        (
            "database_api.verify_authority",
            json!({"trx": oversigned, "pack": "hf26"}),
            "2001 signatures",
        ),
    ] {
        assert_refused(&rig.reply(method, params).await, "assert_exception", words);
    }
}

#[tokio::test]
async fn a_transaction_waits_for_an_hour_at_most() {
    for (seconds, status) in [(3597, "within_irreversible_block"), (3603, "unknown")] {
        let rig = Rig::new().await;
        let transaction = rig.prepare(note(&["alice"], 1), 86_400);
        let id = transaction.id(Default::default()).unwrap();
        assert_eq!(rig.broadcast(transaction, "alice").await["result"], json!({}));
        rig.skip_time(Duration::from_secs(seconds)).unwrap();
        assert_eq!(rig.status_of(id).await, status);
    }
}

#[tokio::test]
async fn at_most_16_mib_of_transactions_wait() {
    let rig = Rig::new().await;
    // Each has about 101,300 bytes.
    let bulk = |number: u32| {
        let transfer = Transfer { memo: format!("{number:2000}"), ..pay("alice", "bob", 1) };
        rig.send(vec![transfer.into(); 50], &[&key("alice")])
    };
    for number in 0..165 {
        bulk(number).unwrap();
    }
    assert_fails(bulk(165), "too many transactions are waiting");
}
