//! The config as a stored format.

use std::collections::BTreeSet;

use qkernel_gateway::Mode;
use toml::{Table, Value};

use super::*;

const GOLDEN: &str = include_str!("golden/qk.toml");

fn read(text: impl AsRef<[u8]>) -> anyhow::Result<Config> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Config::read(file.path())
}

fn fault(text: impl AsRef<[u8]>) -> String {
    read(text).err().unwrap().to_string()
}

fn accounts(config: &Config) -> [String; 6] {
    [
        config.realm_name().unwrap().to_string(),
        config.key_source().account.unwrap().to_string(),
        config.host_account().unwrap().to_string(),
        config.host.disputant.as_ref().unwrap().to_string(),
        config.gateway.callers[0].agent.as_ref().unwrap().to_string(),
        config.enclave.as_ref().unwrap().account.to_string(),
    ]
}

#[test]
fn the_golden_config_opens() {
    let config = read(GOLDEN).unwrap();
    let folder = config.path.as_ref().unwrap().parent().unwrap();
    assert_eq!(
        accounts(&config),
        ["acme-council", "acme-ops", "acme-host", "tenant-a", "tenant-a/clerk", "vault-host"]
    );
    assert_eq!(config.genesis_block, Some(98_000_000));
    assert_eq!(config.chain().key_prefix.to_string(), "TST");
    assert_eq!(config.key_source().file, Some(folder.join("keys.age")));
    assert_eq!(config.mirror.schema.as_deref(), Some("acme"));
    assert!(matches!(config.host.mode, Mode::Observe));
    assert_eq!((config.gateway.calls_per_second, config.gateway.prices.len()), (50, 2));
    assert_eq!(config.couriers().len(), 2);
    assert_eq!(config.archive(None).unwrap().grace_seconds, 900);
    assert_eq!(config.enclave.as_ref().unwrap().tools["pay.send"], ["pay", "--Live"]);
    assert_eq!(config.notary.key_file, Some(folder.join("notary.key")));
}

#[test]
fn the_golden_config_sets_every_setting() {
    fn check(heading: &str, tables: &[&Table]) {
        // The parser lists the keys that it takes when it meets one that it does not.
        let refusal = toml::from_str::<Config>(&format!("{heading}\n'' = 0")).err().unwrap();
        let known: BTreeSet<&str> = refusal.message().split('`').skip(3).step_by(2).collect();
        let set: BTreeSet<&str> =
            tables.iter().flat_map(|table| table.keys()).map(String::as_str).collect();
        assert_eq!(set, known, "{heading}");
    }
    let golden: Table = GOLDEN.parse().unwrap();
    check("", &[&golden]);
    for (name, section) in &golden {
        if let Value::Table(section) = section {
            check(&format!("[{name}]"), &[section]);
        }
    }
    for name in ["caller", "price"] {
        let items = golden["gateway"][name].as_array().unwrap();
        let tables: Vec<&Table> = items.iter().map(|item| item.as_table().unwrap()).collect();
        check(&format!("[[gateway.{name}]]"), &tables);
    }
}

#[test]
fn a_config_of_a_later_version_is_refused_for_that_and_not_for_its_new_keys() {
    let fault = fault("colour = 'red'\nversion = 2");
    assert!(fault.ends_with("of version 2, and this qk reads version 1; upgrade qk"), "{fault}");
}

#[test]
fn every_account_of_a_config_may_be_written_with_an_at_and_capitals() {
    let mut saved = format!("\u{feff}\n{GOLDEN}\n\n").replace('\n', "\r\n");
    for name in ["acme-council", "acme-ops", "acme-host", "tenant-a", "vault-host"] {
        saved = saved.replace(&format!("\"{name}"), &format!("\"@{}", name.to_uppercase()));
    }
    let config = read(saved).unwrap();
    assert_eq!(accounts(&config), accounts(&read(GOLDEN).unwrap()));
    assert_eq!(config.archive(None).unwrap().only[0].as_str(), "tenant-a");
}

#[test]
fn a_config_that_is_too_long_or_not_utf_8_is_refused() {
    assert!(read("#".repeat(1 << 20)).is_ok());
    assert!(fault("#".repeat((1 << 20) + 1)).contains("over the limit of 1048576 bytes"));
    assert!(fault(b"\xff\xfe#\0").contains("save it as UTF-8"));
}
