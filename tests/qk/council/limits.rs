//! The limits on what the council's commands read.

use qkernel_devnet::{Options, Production};
use qkernel_hive::{Asset, Operation, Role, Transfer};
use qkernel_scenario::{EXEC, OPS, TIMELOCK, TestChain, account_key, genesis};
use serde_json::json;

use super::rig::{Council, Laptop, REGISTER, holds, short_id};
use crate::harness::config_of;

#[test]
fn a_file_that_is_too_long_is_refused() {
    let laptop = Laptop::new();
    laptop.write("genesis.toml", "charter.prose = 'long'");
    laptop.write("own.toml", "keys = {file = 'keys.age', passphrase_file = 'long'}");
    let long = std::fs::File::create(laptop.write("long", "")).unwrap();
    for (line, limit) in [
        ("entry send long", 1_u64 << 20),
        ("entry send genesis.toml", 1 << 20),
        ("tx show long --offline", 1 << 20),
        ("key list --keys-file long", 1 << 20),
        ("key new alice --config own.toml", 1 << 20),
        ("council dispute acme-host/log -r why --claim long", 256 << 20),
    ] {
        long.set_len(limit + 1).unwrap();
        laptop.qk(line).fails_saying(&[&format!("over the limit of {limit} bytes")]);
    }
}

#[test]
fn a_file_that_is_nested_too_deeply_is_refused() {
    let laptop = Laptop::new();
    let lists = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    for (text, words) in [
        (format!("{{\"a\": {}}}", lists(126)), "does not say its type"),
        (format!("{{\"a\": {}}}", lists(127)), "recursion limit"),
        (format!("a = {}", lists(80)), "does not say its type"),
        (format!("a = {}", lists(81)), "recursion depth"),
    ] {
        laptop.write("entry", text);
        laptop.qk("entry send entry").fails_saying(&[words]);
    }
}

#[test]
fn a_quorum_has_at_most_21_nodes() {
    let (laptop, nodes) = (Laptop::new(), Vec::from_iter((0..22).map(|it| format!("node{it}"))));
    laptop.qk(&format!("quorum init --witness {}", nodes.join(","))).fails_saying(&["1 to 21"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transaction_file_lasts_a_day_at_most_and_a_short_id_has_four_digits_at_least() {
    let council = Council::founded().await;
    let (exec, write) = (&council[EXEC], format!("{REGISTER} --out act.json --valid-for"));
    for period in ["5s", "86401s"] {
        exec.qk(&format!("{write} {period} -y")).fails_saying(&["6 to 86400 seconds"]);
    }
    exec.signs(&format!("{write} 1d"));

    let id = short_id(&exec.signs(REGISTER));
    assert_eq!(council.stage(&id[..4]), "open");
    exec.qk(&format!("council show {id:.3}")).fails_saying(&["first 4 hex digits"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_accounts_history_lists_its_newest_200_operations() {
    let council = Council::founded().await;
    let transfer = |number: u32| -> Operation {
        let amount = "0.001 TESTS".parse::<Asset>().unwrap();
        Transfer { from: EXEC.into(), to: OPS.into(), amount, memo: format!("memo-{number}.") }
            .into()
    };
    let devnet = &council.chain.devnet;
    devnet.send((0..201).map(transfer), &[&account_key(EXEC, Role::Active)]).unwrap();
    devnet.make_blocks(1).unwrap();

    let line = format!("account history {EXEC}");
    let listed = council[EXEC].asks(&line);
    assert_eq!(listed.as_array().unwrap().len(), 200);
    holds(&listed[0].to_string(), &["memo-200."]);
    holds(&listed[199].to_string(), &["memo-1."]);
    holds(&council[EXEC].qk(&line).exits(0).stdout, &["Only the newest 200 are listed."]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_status_lists_20_principals_and_counts_the_rest() {
    let principal = |number: u32| {
        let account = format!("team-{number:02}");
        json!({"type": "principal", "account": account, "kind": "tenant"})
    };
    let acts: Vec<_> = (0..21).map(principal).collect();
    let mut chain = TestChain::unfounded(Options::new(Production::Instant)).await;
    chain.found(genesis(TIMELOCK, &acts)).await;
    let laptop = Laptop::new();
    laptop.write("qk.toml", config_of(&chain));
    let screen = laptop.qk("status").exits(0).stdout;
    assert_eq!(screen.matches("team-").count(), 20, "{screen}");
    holds(&screen, &["1 account not shown"]);
}
