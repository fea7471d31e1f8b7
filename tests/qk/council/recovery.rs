//! The drills of `docs/recovery.md`, run from that page.

use qkernel_hive::Role;
use qkernel_scenario::{AUDITOR, EXEC, OPS, PARTNER, REALM, STRANGER, VENDOR, account_key};

use super::manual::Readers;
use super::rig::{Council, Laptop, REGISTER, any_of, each, holds, key_file, short_id};

const PAGE: &str = "docs/recovery.md";

/// A new laptop for the operations seat, with the owner key fetched from the safe.
fn replacement(council: &Council) -> Laptop {
    let laptop = council.laptop("file = 'keys.json'");
    laptop.write("acme-ops.owner.key", key_file(OPS, Role::Owner));
    laptop
}

/// The holder of `acme-ops`'s owner key gives the account to a key of their own. Gives their laptop.
fn steal(council: &Council) -> Laptop {
    let theirs = || any_of(1, &[account_key(STRANGER, Role::Active)], &[]);
    council.set_authority(OPS, Some(theirs()), theirs());
    let thief = council.laptop("account = 'acme-ops'\nfile = 'keys.json'");
    council[STRANGER].pass("keys.json", &thief);
    thief
}

fn recovery_account(council: &Council) -> Laptop {
    let laptop = council.laptop("file = 'keys.json'");
    laptop.write("keys.json", &*council.chain.devnet.initminer_key().to_wif());
    laptop
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_active_key_is_replaced_at_once_and_what_it_signed_is_listed() {
    let council = Council::founded().await;
    let (lost, holder) = (&council[OPS], replacement(&council));
    let id = short_id(&lost.signs(REGISTER));

    let readers = Readers { devnet: &council.chain.devnet, people: vec![(OPS, &holder)] };
    holds(
        &readers.follow(PAGE, "A lost or stolen active key"),
        &["Propose to register stranger", &id],
    );
    lost.qk("break-glass realm -y").fails_saying(&["is not its key on this chain"]);
    holder.signs(&format!("council retract {id}"));
}

#[tokio::test(flavor = "multi_thread")]
async fn recovery_of_a_stolen_account_replaces_every_key_so_that_the_thiefs_veto_fails() {
    let council = Council::founded().await;
    let (thief, holder, notary) =
        (steal(&council), replacement(&council), recovery_account(&council));
    thief.signs("break-glass realm");
    council.chain.wait(2 * 3600);
    let id = council.ratify(&[EXEC, VENDOR, AUDITOR], REGISTER);
    let veto = format!("council veto {id} -r spite");
    thief.signs(&format!("{veto} --out veto.json"));
    let before = council.chain.client().account(OPS).await.unwrap().unwrap();

    let readers = Readers {
        devnet: &council.chain.devnet,
        people: vec![(OPS, &holder), ("notary", &notary)],
    };
    holds(&readers.follow(PAGE, "A stolen owner key"), &["stop the whole realm"]);
    let after = council.chain.client().account(OPS).await.unwrap().unwrap();
    assert!(Role::ALL.into_iter().all(|role| before.authority(role) != after.authority(role)));
    thief.qk(&format!("{veto} -y")).exits(2);
    let signed_earlier = serde_json::from_str(&thief.read("veto.json")).unwrap();
    let refusal = council.chain.client().broadcast(&signed_earlier).await.unwrap_err();
    holds(&refusal.to_string(), &[OPS]);
    assert_eq!(council.stage(&id), "timelocked");
    holder.signs(&veto);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_recovery_within_an_hour_of_the_theft_says_that_the_thief_is_still_in_and_can_be_run_again()
 {
    let council = Council::founded().await;
    let (thief, holder) = (steal(&council), replacement(&council));
    let key = holder.asks("key new acme-ops --owner-only --owner-file new.key")["owner"].take();
    let recover =
        "account recover acme-ops --owner-file acme-ops.owner.key --new-owner-file new.key -y";
    holder.qk(recover).fails_saying(&["has not consented", "request-recovery"]);
    recovery_account(&council)
        .signs(&format!("account request-recovery acme-ops --new-owner {key}"));

    holder.qk(recover).fails_saying(&["THE THIEF'S ACTIVE KEY STILL WORKS"]);
    council.chain.wait(3600);
    holder.qk(recover).exits(0);
    thief.qk("break-glass realm -y").exits(2);
    holder.signs("break-glass realm");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_seat_whose_keys_are_all_lost_is_handed_to_a_new_account() {
    let council = Council::founded().await;
    council.laptop_with(REALM, Role::Owner).signs("account sync-root");
    let (holder, sponsor) = (council.laptop("file = 'keys.json'"), recovery_account(&council));
    let mut people = [EXEC, VENDOR, PARTNER, AUDITOR].map(|seat| (seat, &council[seat])).to_vec();
    people.extend([("acme-ops2", &holder), ("sponsor", &sponsor)]);
    let readers = Readers { devnet: &council.chain.devnet, people };
    readers.follow(PAGE, "All keys lost");

    let status = holder.asks("status");
    assert_eq!(
        each(&status["charter"]["seats"], "account"),
        [EXEC, "acme-ops2", VENDOR, PARTNER, AUDITOR]
    );
    assert_eq!(each(&status["reviews"], "id"), [""; 0]);
    council[OPS].qk("break-glass realm -y").fails_saying(&["none of your keys belongs to a seat"]);
    holder.signs("break-glass realm");
    let verified = holder.qk("council verify --json").json();
    assert!(!each(&verified["weaknesses"], "reason").contains(&"root_drift"), "{verified}");
}
