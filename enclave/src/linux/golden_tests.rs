//! `tests/golden` is a config and the folder that an enclave on swtpm left. Every release must open them.

use std::fs;
use std::path::PathBuf;

use anyhow::bail;
use qkernel_airlock::{Enrolment, Launch};
use qkernel_charter::{Hash, Realm};

use super::Config;
use super::folder::Folder;
use super::tpm::sealing::Sealed;

fn golden(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/golden", path].iter().collect()
}

#[test]
fn the_files_of_version_1_still_open_and_bear_each_other_out() {
    let folder = Folder(golden("enclave"));
    let enrolment: Enrolment = folder.load("enrolment.json").unwrap().unwrap();
    let launch: Launch = folder.load("launch.json").unwrap().unwrap();
    assert_eq!(enrolment.launch, launch);

    let config = Config::read(&golden("enclave.toml")).unwrap();
    let (mut configured, _) = config.launch(|pcr| Ok(launch.boot[&pcr])).unwrap();
    configured.manifest.runtime = launch.manifest.runtime;
    assert_eq!(configured, launch);

    let mut realm = Realm::new(launch.manifest.realm.clone(), Some(launch.manifest.genesis));
    folder.entries().for_each(|entry| drop(realm.apply(&entry).unwrap()));
    let registered = realm.enclave("vault").unwrap();
    assert_eq!(registered.measurement, Some(launch.measurement()));
    let (statement, quote) = (Enrolment::statement(enrolment.host_key), &enrolment.quote);
    registered.vouches(&statement, Some(&quote.attest), quote.signature).unwrap();

    let file = format!("sealed/{}.json", launch.measurement());
    let (public, private) = folder.load::<Sealed>(&file).unwrap().unwrap().parts().unwrap();
    assert!(public.object_attributes().fixed_tpm() && !private.is_empty());
    let salt = folder.salt("vault-host.2031-01", || bail!("the salt was not found")).unwrap();
    assert_eq!(
        Hash(salt).to_string(),
        "deda4b5f58dde256346a22850e5cbf0ec1dd215da9fe3a72110c1421f0d922ff"
    );
}

#[test]
fn a_file_of_a_later_version_is_refused_by_name() {
    let dir = tempfile::tempdir().unwrap();
    let folder = Folder::create(dir.path()).unwrap();
    let later = |from: &str, to: &str| {
        let text = fs::read_to_string(golden(from)).unwrap();
        let text = text.replacen(r#""version": 1"#, r#""version": 2"#, 1);
        fs::write(folder.path(to), text.replace("version = 1", "version = 2")).unwrap();
    };
    let sealed = Folder(golden("enclave")).list("sealed").unwrap().remove(0);
    later("enclave.toml", "enclave.toml");
    later("enclave/enrolment.json", "enrolment.json");
    later("enclave/launch.json", "launch.json");
    later(&format!("enclave/sealed/{sealed}"), "sealed.json");
    later("enclave/salts/vault-host.2031-01", "salts/log");
    for error in [
        Config::read(&folder.path("enclave.toml")).err(),
        folder.load::<Enrolment>("enrolment.json").err(),
        folder.load::<Launch>("launch.json").err(),
        folder.load::<Sealed>("sealed.json").err(),
        folder.salt("log", || Ok([0; 32])).err(),
    ] {
        let error = format!("{:#}", error.unwrap());
        assert!(error.contains("it has version 2, and this release reads only 1"), "{error}");
    }
}

#[test]
fn a_config_as_windows_saves_it_gives_the_same_launch() {
    let (file, text) =
        (tempfile::NamedTempFile::new().unwrap(), fs::read_to_string(golden("enclave.toml")));
    fs::write(file.path(), format!("\u{feff}\r\n{}", text.unwrap().replace('\n', "\r\n"))).unwrap();
    let [clean, saved] = [golden("enclave.toml"), file.path().to_owned()]
        .map(|path| Config::read(&path).unwrap().launch(|_| Ok(Hash([0; 32]))).unwrap().0);
    assert_eq!(saved, clean);
}

#[test]
fn pcrs_and_a_threshold_just_out_of_range_are_refused() {
    let launch: Launch = Folder(golden("enclave")).load("launch.json").unwrap().unwrap();
    let check = |pcr: u8, boot: u8, threshold: u32| {
        let mut launch = Launch { pcr, boot: [(boot, Hash([0; 32]))].into(), ..launch.clone() };
        launch.manifest.threshold = threshold;
        launch.check()
    };
    assert_eq!((check(8, 23, 1), check(15, 0, 3)), (Ok(()), Ok(())));
    for (pcr, boot, threshold) in [(7, 0, 2), (16, 0, 2), (15, 24, 2), (15, 0, 0), (15, 0, 4)] {
        assert!(check(pcr, boot, threshold).is_err(), "{pcr} {boot} {threshold}");
    }
}
