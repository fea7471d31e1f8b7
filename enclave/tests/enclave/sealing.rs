//! Measurement, sealing, quotes and upgrades.

use std::fs;
use std::path::Path;
use std::process::Command;

use qkernel_airlock::{Launch, Reply, Request};
use qkernel_charter::{Attestation, BlockId, Hash};
use serde_json::Value;

use crate::rig::*;

/// A copy with one more byte, which runs just the same.
fn change_program(rig: &mut Rig) {
    let path = rig.dir.path().join("changed");
    // Another process makes it, so that no thread of ours forks while it is open for writing.
    let copy = Command::new("sh")
        .args(["-c", r#"cp "$0" "$1" && echo >> "$1""#, PROGRAM])
        .arg(&path)
        .status();
    assert!(copy.unwrap().success());
    rig.machine.program = path;
}

fn failure_after_reboot(rig: &mut Rig) -> String {
    rig.machine.reboot().unwrap();
    rig.machine.start().unwrap_err().to_string()
}

#[test]
fn a_changed_binary_config_or_boot_unseals_nothing() {
    let mut rig = Rig::new(&["guest.run"]);
    change_program(&mut rig);
    assert!(rig.machine.start().unwrap_err().to_string().contains("PCR 15 already holds another"));
    assert!(
        failure_after_reboot(&mut rig)
            .contains("unseals nothing, because this program has changed")
    );
    assert!(
        rig.machine
            .command(&["enrol"])
            .unwrap_err()
            .to_string()
            .contains("enrolled for other software")
    );

    rig.machine.program = PROGRAM.into();
    rig.machine.settings["threshold"] = 1.into();
    assert!(
        failure_after_reboot(&mut rig).contains("unseals nothing, because the config has changed")
    );
    rig.machine.settings["threshold"] = 2.into();
    let pinned = rig.machine.settings.insert("gateways".into(), vec!["1".repeat(64)].into());
    assert!(failure_after_reboot(&mut rig).contains("because the config has changed"));
    rig.machine.settings["gateways"] = pinned.unwrap();
    rig.machine.firmware = "firmware 2".into();
    assert!(
        failure_after_reboot(&mut rig).contains("unseals nothing, because the boot has changed")
    );

    rig.machine.firmware = "firmware 1".into();
    rig.machine.reboot().unwrap();
    rig.restart();
    assert_eq!(rig.calls(""), "");
}

#[test]
fn changed_weights_unseal_nothing() {
    let mut rig = Rig::enrolled(4_000_000, |machine, dir| {
        fs::create_dir(dir.join("tiny")).unwrap();
        for file in ["config.json", "tokenizer.json", "model.safetensors"] {
            fs::write(dir.join("tiny").join(file), "{}").unwrap();
        }
        machine.settings.insert("model".into(), "tiny".into());
    });
    // It gets past the TPM, and only then finds that these files are no model.
    assert!(failure_after_reboot(&mut rig).contains("cannot load the model tiny"));
    fs::write(rig.dir.path().join("tiny/model.safetensors"), "{ }").unwrap();
    assert!(
        failure_after_reboot(&mut rig).contains("unseals nothing, because the model has changed")
    );
}

#[test]
fn the_pcr_selection_is_the_configs_and_a_pcr_that_software_can_reset_is_refused() {
    let mut rig = Rig::enrolled(4_000_000, |machine, _| {
        machine.settings.extend("pcr = 12\nboot_pcrs = [2, 16]".parse::<toml::Table>().unwrap());
    });
    rig.machine.firmware = "firmware 2, in PCRs that are not selected".into();
    rig.machine.reboot().unwrap();
    rig.restart();
    rig.machine.settings["pcr"] = 23.into();
    assert!(failure_after_reboot(&mut rig).contains("pcr must be from 8 to 15"));
}

fn tool(dir: &Path, line: &str) -> Result<(), String> {
    let output = Command::new("sh").args(["-c", line]).current_dir(dir).output().unwrap();
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| String::from_utf8_lossy(&output.stderr).into())
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

#[test]
fn the_fold_and_tpm2_checkquote_accept_an_attestation() {
    let (mut rig, block) = (Rig::new(&[]), BlockId([7; 20]));
    let Reply::Entries(entries) = rig.ask(Request::Attest(block)) else { panic!() };
    rig.post(&entries[0]).unwrap();
    let (attestation, _) = rig.story.realm.attestation("vault").unwrap();

    let (dir, (r, s)) = (rig.dir.path(), attestation.signature.0.split_at(32));
    fs::write(dir.join("key"), sized(&rig.enrolment.quoting_key)).unwrap();
    fs::write(dir.join("quote"), &attestation.quote).unwrap();
    fs::write(dir.join("signature"), [vec![0, 0x18, 0, 0x0b], sized(r), sized(s)].concat())
        .unwrap();
    let check = |block| {
        let statement = Attestation::statement(rig.story.realm.genesis().unwrap().entry, block);
        let nonce = Hash::of(statement.as_bytes());
        tool(dir, &format!("tpm2_checkquote -u key -m quote -s signature -g sha256 -q {nonce}"))
    };
    check(block).unwrap();
    assert!(check(BlockId([8; 20])).unwrap_err().contains("nonce"));
}

#[test]
fn no_password_opens_the_sealed_keys() {
    let mut rig = Rig::enrolled(4_000_000, |_, _| {});
    rig.machine.reboot().unwrap();
    let (dir, measurement) = (rig.dir.path(), rig.enrolment.launch.measurement());
    let sealed = fs::read(rig.machine.folder().join(format!("sealed/{measurement}.json"))).unwrap();
    let sealed: Value = serde_json::from_slice(&sealed).unwrap();
    for part in ["public", "private"] {
        fs::write(dir.join(part), sized(&hex::decode(sealed[part].as_str().unwrap()).unwrap()))
            .unwrap();
    }
    let tpm = format!("export TPM2TOOLS_TCTI=device:{}", rig.machine.tpm().unwrap().display());
    let attributes =
        "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|restricted|decrypt";
    let load = format!(
        "{tpm}; tpm2_createprimary -G ecc256:aes128cfb -a '{attributes}' -c parent && tpm2_flushcontext -t \
         && tpm2_load -C parent -u public -r private -c object && tpm2_flushcontext -t"
    );
    tool(dir, &load).unwrap();
    assert!(
        tool(dir, &format!("{tpm}; tpm2_unseal -c object"))
            .unwrap_err()
            .contains("authValue or authPolicy is not available")
    );
}

#[test]
fn an_upgrade_carries_the_log_on_only_once_the_council_has_approved_it() {
    let mut rig = Rig::new(&["guest.run"]);
    rig.calls("");
    rig.anchor();
    change_program(&mut rig);
    let next: Launch = serde_json::from_value(rig.machine.command(&["upgrade"]).unwrap()).unwrap();
    rig.sync();
    assert_eq!(fs::read_dir(rig.machine.folder().join("sealed")).unwrap().count(), 1);

    rig.register(Hash::of(b"a launch that nobody staged"));
    assert_refused(rig.sync(), "no such launch is staged");
    assert_eq!(rig.calls(""), "unregistered_enclave");
    rig.register(next.measurement());
    assert_eq!(rig.sync(), Reply::Done);
    assert_eq!(rig.calls(""), "superseded");

    rig.machine.reboot().unwrap();
    rig.restart();
    assert_eq!(rig.calls(""), "");
    rig.anchor();
    assert_eq!(rig.records(HOST), ["start", "upgrade", "start"]);
    assert_eq!(
        rig.records("tenant-a")[3..],
        ["refusal guest.run superseded", "intent guest.run", "Succeeded"]
    );
}
