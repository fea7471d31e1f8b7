//! Files as people save them, and flags as they type them.

use qkernel_scenario::{EXEC, OPS, TENANT, VENDOR};
use serde_json::json;

use super::rig::{CLERK, Council, GIVE_CLERK, Laptop, each};
use crate::harness::{Ran, project_file};

/// With a byte-order mark, CRLF, and blank lines before, between and after.
fn untidy(text: &str) -> String {
    format!("\u{feff}\n{text}\n").replace('\n', "\r\n\r\n")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_charter_a_mandate_and_a_stop_as_people_write_them_give_the_same_entries() {
    let council = Council::founded().await;
    let exec = &council[EXEC];
    let charter = exec.qk("council charter --export").exits(0).stdout;
    let charter = charter.replace(OPS, "stranger");
    let mandate = "agent = 'tenant-a/clerk'\ncapabilities = ['fs.read:/data']\nhosts = ['acme-host']\n\
                   approvers = ['tenant-a']\nexpiry = 2099-01-31T07:30:00Z\n[budget]\namount = 100";
    let stop = "{\"type\": \"break_glass\",\n\"target\": \"host:acme-host\", \"reason\": \"why\"}";
    for (command, clean) in [
        ("council propose charter -r why --file", charter.as_str()),
        ("mandate give --file", mandate),
        ("entry send", stop),
    ] {
        let id_of = |text: &str| {
            exec.write("entry", text);
            exec.asks(&format!("{command} entry --dry-run"))["id"].as_str().unwrap().to_owned()
        };
        let typed = clean.replace("acme-", "@Acme-").replace("tenant-a", "@Tenant-A");
        let typed = typed.replace("07:30:00Z", "09:30:00+02:00");
        assert_eq!(id_of(&untidy(&typed)), id_of(clean), "{command}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn flags_take_an_account_with_an_at_and_a_time_with_an_offset() {
    let council = Council::founded().await;
    let tenant = &council[TENANT];
    let clean = GIVE_CLERK.replace("300d", "2099-01-31T07:30:00Z")
        + " --host acme-host --as tenant-a --realm acme-council --dry-run";
    let typed = clean.replace("acme-", "@Acme-").replace("tenant-a", "@Tenant-A");
    let typed = typed.replace("07:30:00Z", "13:00:00+05:30");
    assert_eq!(tenant.asks(&typed)["json"], tenant.asks(&clean)["json"]);

    tenant.signs(GIVE_CLERK);
    let listed = tenant.qk_with("QK_REALM", "@Acme-Council\r", "mandate list --json").exits(0);
    assert_eq!(each(&listed.json(), "agent"), [CLERK]);
    // A command of another crate, which gets past its arguments.
    let ran = Laptop::new().qk("activity @Tenant-A/clerk").exits(2);
    assert!(ran.stderr.contains("is not set"), "{}", ran.stderr);
}

#[test]
fn the_golden_transaction_opens_however_it_is_saved_and_one_that_was_respelt_names_the_cause() {
    let golden = project_file("council-cli/tests/golden/act.tx.json");
    let (laptop, golden) = (Laptop::new(), std::fs::read_to_string(golden).unwrap());
    let show = |text: &str| {
        laptop.write("act.json", text);
        laptop.qk("tx show act.json --offline --chain-id testnet --json")
    };
    let shown = show(&golden).exits(0).json();
    assert_eq!(shown["id"], "99178cf6e085394a30959e85173365fb2e0aebdb");
    assert_eq!(shown["signers"], json!(["STM6wcowh6ZpaHJq4LNYWeG9hHy8E6YNNYHsfrqDdqMwBcrGjC8XD"]));
    assert_eq!(shown["entries"][0]["signed_by"], json!([EXEC, OPS]));
    assert_eq!(show(&untidy(&golden)).exits(0).json(), shown);
    laptop.qk("tx merge act.json act.json --out again.json --chain-id testnet").exits(0);
    assert_eq!(laptop.read("again.json"), golden);

    show(&golden.replace(OPS, "@Acme-Ops")).fails_saying(&["@Acme-Ops", "Hive spells acme-ops"]);
    show(&golden.replace("20:32:42", "22:32:42+02:00")).fails_saying(&["+02:00", "chain time"]);
}

#[test]
fn a_passphrase_file_saved_on_windows_opens_the_keys_and_a_blank_first_line_is_named() {
    let laptop = Laptop::new();
    let sealed = std::fs::read(project_file("council-cli/tests/golden/sealed.age")).unwrap();
    laptop.write("keys.age", sealed);
    laptop.write("qk.toml", untidy("[keys]\nfile = 'keys.age'\npassphrase_file = 'words'"));
    laptop.write("words", "\u{feff}golden\r\n\r\n");
    assert_eq!(each(&laptop.asks("key list"), "listed_as"), ["acme-ops posting"]);
    laptop.write("words", "\r\ngolden");
    laptop.qk("key list").fails_saying(&["the first line of", "is empty"]);
}

#[test]
fn a_key_that_is_piped_in_may_have_white_space_round_it_up_to_a_kibibyte() {
    let (laptop, key) = (Laptop::new(), super::rig::wif(VENDOR, qkernel_hive::Role::Active));
    let import = |text: String| {
        let pasted = std::fs::File::open(laptop.write("pasted", text)).unwrap();
        Ran::of(laptop.command(["key", "import", "@Alice", "--keys-file", "k.json"]).stdin(pasted))
    };
    import(untidy(&key)).exits(0);
    import(format!("{key:>1024}")).exits(0);
    import(format!("{key:>1025}")).fails_saying(&["private key"]);
    assert_eq!(each(&laptop.asks("key list --keys-file k.json"), "listed_as"), ["alice active"]);
}
