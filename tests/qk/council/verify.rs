//! `qk council verify`.

use qkernel_hive::{ChangeRecoveryAccount, RequestAccountRecovery, Role};
use qkernel_scenario::{
    AUDITOR, EXEC, OPS, PARTNER, Proxy, REALM, SEATS, STRANGER, TENANT, VENDOR, account_key,
};
use serde_json::{Value, json};

use super::rig::{Council, any_of, key_file};

/// The accounts of each weakness of this kind.
fn found(council: &Council, flags: &str, code: &str) -> Value {
    let report = council.laptop("").qk(&format!("council verify --json {flags}")).exits(1).json();
    let weaknesses = report["weaknesses"].as_array().unwrap().iter();
    weaknesses.filter(|it| it["reason"] == code).map(|it| it["accounts"].clone()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_council_passes_once_each_remedy_is_applied() {
    let council = Council::founded().await;
    assert_eq!(found(&council, "", "shared_recovery"), json!([SEATS]));
    assert_eq!(found(&council, "", "root_drift"), json!([[REALM], [REALM]]));

    council.laptop_with(REALM, Role::Owner).signs("account sync-root");
    for seat in SEATS {
        let notary = seat.replace("acme", "notary");
        council.chain.create_account(&notary);
        council[seat].write("owner.key", key_file(seat, Role::Owner));
        council[seat]
            .signs(&format!("account set-recovery {seat} --to {notary} --owner-file owner.key"));
    }
    assert_eq!(found(&council, "", "shared_recovery"), json!([SEATS]), "the change takes 30 days");
    council.chain.wait(31 * 86_400);
    assert_eq!(council[OPS].asks("council verify")["weaknesses"], json!([]));

    let least = "--min-credits 300000000";
    assert_eq!(found(&council, least, "low_credits"), json!(SEATS.map(|seat| [seat])));
    let sponsor = council.laptop_with(STRANGER, Role::Posting);
    sponsor.signs(&format!("account delegate {EXEC} --credits 150000000"));
    assert_eq!(found(&council, least, "low_credits").as_array().unwrap().len(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_way_to_hold_two_seats_is_reported() {
    let council = Council::founded().await;
    let active = |account| [account_key(account, Role::Active)];
    let change = ChangeRecoveryAccount {
        account_to_recover: VENDOR.to_owned(),
        new_recovery_account: EXEC.to_owned(),
        extensions: Vec::new(),
    };
    council.chain.devnet.send([change.into()], &[&account_key(VENDOR, Role::Owner)]).unwrap();
    council.set_authority(OPS, None, any_of(1, &active(EXEC), &[]));
    council.set_authority(VENDOR, None, any_of(1, &active(VENDOR), &[STRANGER]));
    // Only by way of its owner, and two accounts down.
    council.set_authority(TENANT, None, any_of(1, &[], &[STRANGER]));
    council.set_authority(
        PARTNER,
        Some(any_of(1, &[], &[TENANT])),
        any_of(1, &active(PARTNER), &[]),
    );
    council.set_authority(AUDITOR, None, any_of(0, &[], &[]));

    let keys = found(&council, "", "shared_key");
    assert!(keys.as_array().unwrap().contains(&json!([EXEC, OPS])), "{keys}");
    assert_eq!(found(&council, "", "shared_delegate"), json!([[VENDOR, PARTNER]]));
    assert_eq!(found(&council, "", "open_authority"), json!([[AUDITOR]]));
    assert_eq!(found(&council, "", "recovered_by_seat"), json!([[VENDOR, EXEC]]));
    assert_eq!(found(&council, "", "controlled_seat"), json!([]));
    council.set_authority(EXEC, None, any_of(1, &active(EXEC), &[PARTNER]));
    assert_eq!(found(&council, "", "controlled_seat"), json!([[EXEC, PARTNER]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_locked_seat_a_posting_key_that_counts_and_a_recovery_under_way_are_reported() {
    let council = Council::founded().await;
    council.set_authority(OPS, None, any_of(2, &[account_key(OPS, Role::Active)], &[]));
    council.set_authority(VENDOR, None, any_of(1, &[account_key(VENDOR, Role::Posting)], &[]));
    let request = RequestAccountRecovery {
        recovery_account: "initminer".to_owned(),
        account_to_recover: EXEC.to_owned(),
        new_owner_authority: any_of(1, &[account_key(STRANGER, Role::Owner)], &[]),
        extensions: Vec::new(),
    };
    let devnet = &council.chain.devnet;
    devnet.send([request.into()], &[devnet.initminer_key()]).unwrap();

    assert_eq!(found(&council, "", "locked_authority"), json!([[OPS]]));
    assert_eq!(found(&council, "", "posting_key_counts"), json!([[VENDOR]]));
    assert_eq!(found(&council, "", "recovery_requested"), json!([[EXEC]]));
}

/// A seat signs to take its place, so only a node can make one go missing.
#[tokio::test(flavor = "multi_thread")]
async fn a_seat_that_the_node_does_not_know_is_reported() {
    let council = Council::founded().await;
    let node = Proxy::start(&council.chain).await;
    node.tamper(|_, reply| {
        if let Some(Value::Array(accounts)) = reply.pointer_mut("/result/accounts") {
            accounts.retain(|account| account["name"] != OPS);
        }
    });
    assert_eq!(found(&council, &format!("--node {}", node.url()), "missing_seat"), json!([[OPS]]));
}
