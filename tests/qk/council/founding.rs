//! From a chain with no accounts to a realm.

use qkernel_devnet::{Devnet, Options, Production};
use qkernel_hive::{Client, Role};
use qkernel_scenario::{AUDITOR, EXEC, HOST, OPS, PARTNER, SEATS, STRANGER, TENANT, VENDOR};
use serde_json::{Value, json};

use super::rig::{CLERK, Council, GIVE_CLERK, Laptop, each, holds};
use crate::fronts::wire;

#[tokio::test(flavor = "multi_thread")]
async fn five_people_go_from_no_accounts_to_a_first_refused_call() {
    let devnet = Devnet::start(Options::new(Production::Instant)).await.unwrap();
    let local = format!("nodes = ['{}']\n[keys]\nfile = 'keys.json'\n", devnet.url());
    let laptop = || {
        let laptop = Laptop::new();
        laptop.write("qk.toml", format!("[chain]\nid = 'testnet'\n{local}"));
        laptop
    };
    let (names, sponsor) = ([SEATS.as_slice(), &[TENANT, HOST]].concat(), laptop());
    sponsor.write("keys.json", &*devnet.initminer_key().to_wif());
    let people: Vec<Laptop> = names.iter().map(|_| laptop()).collect();
    for (name, person) in names.iter().zip(&people) {
        holds(&person.qk(&format!("key new {name}")).exits(0).stdout, &["keep it offline"]);
        assert!(!person.read("keys.json").contains("owner"));
        person.pass(&format!("{name}.pub.json"), &sponsor);
    }

    let host_key = people[6].qk("gateway key host").exits(0).stdout;
    let explained = people[0].qk(&format!(
        "init --realm acme --exec {EXEC} --ops {OPS} --vendor {VENDOR} --counterparty {PARTNER} --auditor {AUDITOR} \
         --allow fs.read:/data --deny 'fs.*:**/.env' --principal {TENANT} --host {HOST}={}",
        host_key.trim()
    ));
    holds(
        &explained.exits(0).stdout,
        &["any 2 seats", "3 with acme-exec or acme-auditor among them", "Any one seat can veto"],
    );
    people[0].pass("genesis.toml", &sponsor);
    people[0].pass("charter.md", &sponsor);
    let files: String = names.iter().map(|name| format!("{name}.pub.json ")).collect();
    let create =
        format!("account create {files} --root genesis.toml --credits 10000 --as initminer -y");
    holds(
        &sponsor.qk(&create).exits(0).stdout,
        &[
            "initminer is now the recovery account",
            "set-recovery",
            "Lend 10000 resource credits of initminer to each of acme-exec",
        ],
    );

    let client = Client::new(&[devnet.url()], devnet.chain()).unwrap();
    let root = client.account("acme").await.unwrap().unwrap();
    assert_eq!((root.active.weight_threshold, root.owner.weight_threshold), (7, 9));
    let weights = json!({EXEC: 3, OPS: 2, VENDOR: 2, PARTNER: 2, AUDITOR: 3});
    for authority in [root.owner, root.active] {
        assert_eq!(
            (json!(authority.account_auths), authority.key_auths.len()),
            (weights.clone(), 0)
        );
    }

    people[0].signs("council found --out genesis.tx.json");
    for pair in people[..5].windows(2) {
        pair[0].is_refused("tx send genesis.tx.json", &["still to sign", AUDITOR]);
        pair[0].pass("genesis.tx.json", &pair[1]);
        pair[1].signs("tx sign genesis.tx.json");
    }
    let founded = people[4].signs("tx send genesis.tx.json");
    for person in &people {
        person.write("qk.toml", format!("{}{local}", founded["config"].as_str().unwrap()));
    }

    let (tenant, host) = (&people[5], &people[6]);
    assert_eq!(each(&host.asks("status")["hosts"], "account"), [HOST]);
    tenant.signs(GIVE_CLERK);
    host.write("clerk.token", "clerk\n");
    let caller = host.qk(&format!("gateway token clerk.token --agent {CLERK}")).exits(0).stdout;
    let config = host.read("qk.toml");
    host.write("qk.toml", format!("{config}[host]\naccount = '{HOST}'\ndir = 'host'\n{caller}"));
    assert_eq!(host.asks("gateway key")["key"], host_key.trim());
    let mut gateway = host.start("gateway --listen 127.0.0.1:0 --json");
    let ready: Value = gateway.line().parse().unwrap();
    let begin = |request: &str| {
        let (url, body) = (ready["listen"][0].as_str().unwrap(), json!({"request": request}));
        wire::send(url, "POST /v1/begin", &["authorization: Bearer clerk"], &body.to_string())
    };
    assert!(begin("fs.read:/data/q1.csv").is(200)["permit"].is_string());
    assert_eq!(begin("fs.read:/data/.env").is(403)["reason"], "denied_by_filter");
    drop(gateway);

    let prose = people[0].read("charter.md");
    people[1].write("windows.md", format!("\u{feff}{}", prose.replace('\n', "\r\n")));
    people[1].qk("council charter --check windows.md").exits(0);
    people[1].write("pasted.md", prose.replace(".\n", ".  \n").trim_end());
    holds(
        &people[1].qk("council charter --check pasted.md").exits(0).stderr,
        &["only in white space"],
    );
    people[1].write("edited.md", prose.replace("any one seat", "any two seats"));
    holds(
        &people[1].qk("council charter --check edited.md").exits(1).stderr,
        &["is not the charter's prose"],
    );

    // All that is left to mend is the sponsor behind every seat.
    let verified = people[1].qk("council verify --json").exits(1).json();
    assert_eq!(each(&verified["weaknesses"], "reason"), ["shared_recovery"]);
}

#[test]
fn a_draft_that_could_not_be_founded_writes_nothing_and_no_draft_is_overwritten() {
    let (laptop, init) = (Laptop::new(), "init --realm acme --exec alice --ops bobby");
    laptop.qk(&format!("{init} --auditor alice")).fails_saying(&["would not be valid"]);
    laptop.qk(&format!("{init} --auditor acme")).fails_saying(&["would be rejected"]);
    assert!(!laptop.path("genesis.toml").exists());

    let drafted = laptop.asks(&format!("{init} --auditor carol"));
    assert_eq!(each(&drafted["charter"]["seats"], "account"), ["alice", "bobby", "carol"]);
    laptop.qk(&format!("{init} --auditor david")).fails_saying(&["genesis.toml exists already"]);
    assert!(laptop.read("genesis.toml").contains("carol"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_account_with_no_resource_credits_is_told_how_to_get_some() {
    let council = Council::founded().await;
    let (newcomer, sponsor) = (council.laptop("file = 'keys.json'"), &council[STRANGER]);
    newcomer.qk("key new newcomer").exits(0);
    newcomer.pass("newcomer.pub.json", sponsor);
    sponsor.signs("account create newcomer.pub.json");
    sponsor.qk("account create newcomer.pub.json -y").fails_saying(&["exist already"]);
    sponsor.write("taken.json", newcomer.read("newcomer.pub.json").replace("newcomer", OPS));
    sponsor.qk("account create taken.json -y").fails_saying(&["the name acme-ops is taken"]);

    let act = "account set-recovery newcomer --to acme-host --owner-file newcomer.owner.key";
    newcomer.qk(&format!("{act} -y")).fails_saying(&["qk account delegate newcomer --credits"]);
    council.laptop_with(STRANGER, Role::Posting).signs("account delegate newcomer --credits 1000");
    newcomer.signs(act);
    assert_eq!(
        each(&newcomer.asks("key list"), "listed_as"),
        ["newcomer active", "newcomer posting"]
    );
}
