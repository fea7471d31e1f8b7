//! What each command does, in order.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use qkernel_airlock::{Challenge, Enrolment, Launch, Serial, Version1};
use qkernel_charter::Hash;
use serde::Serialize;
use serde_json::json;
use tss_esapi::structures::SensitiveData;

use super::folder::Folder;
use super::machine::{Machine, random};
use super::tpm::Tpm;
use super::weights::Weights;
use super::{Config, confine};
use crate::kernel::{Identity, Kernel, Keys};

pub(crate) fn run(config: &Config) -> Result<()> {
    let folder = Folder::create(&config.dir)?;
    let _lock = folder.lock()?;
    let (mut tpm, launch, weights) = measure(config)?;
    let secret = unseal(&mut tpm, &folder, &launch)?;
    folder.save("launch.json", &launch)?;
    let mut line = Serial::open(&config.line, config.baud())?;
    confine::confine(&folder.path(""))?;

    let model = weights.map(Weights::load).transpose()?;
    let (manifest, measurement) = (launch.manifest.clone(), launch.measurement());
    let identity = Identity {
        manifest,
        measurement,
        quoting_key: tpm.quoting_key()?,
        keys: Keys::new(&secret),
    };
    let kept = folder.entries();
    let mut kernel =
        Kernel::new(identity, Box::new(Machine { tpm, folder, launch, secret }), model, kept);
    print(&json!({"ready": true, "measurement": measurement}))?;
    kernel.serve(&mut line).context("the line failed")
}

/// It quotes only a key that it has just made. A secret found on disk may be one that somebody planted.
pub(crate) fn enrol(config: &Config) -> Result<()> {
    let folder = Folder::create(&config.dir)?;
    let _lock = folder.lock()?;
    let (mut tpm, launch, _) = measure(config)?;
    if let Some(earlier) = folder.load::<Enrolment>("enrolment.json")? {
        ensure!(
            earlier.launch == launch,
            "{} was enrolled for other software or settings; use `qk-enclave upgrade` to keep its logs, or else an empty folder",
            config.dir.display()
        );
        return print(&earlier);
    }
    ensure!(
        folder.list("logs")?.is_empty(),
        "{} has logs but no enrolment.json, and new keys would lock them; restore that file, or use an empty folder",
        config.dir.display()
    );
    let secret = SensitiveData::try_from(random()?.to_vec())?;
    let host_key = Keys::new(&secret).host_key();
    let [quoting_key, endorsement_key, certificate] = tpm.public_keys()?;
    let quote = tpm.quote(&launch, &Enrolment::statement(host_key))?;
    folder.save(&format!("sealed/{}.json", launch.measurement()), &tpm.seal(&secret, &launch)?)?;
    folder.save("launch.json", &launch)?;
    let enrolment = Enrolment {
        version: Version1,
        launch,
        host_key,
        quoting_key,
        endorsement_key,
        certificate,
        quote,
    };
    folder.save("enrolment.json", &enrolment)?;
    print(&enrolment)
}

pub(crate) fn answer(config: &Config, path: &Path) -> Result<()> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let challenge: Challenge = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not what `qk enclave challenge` wrote", path.display()))?;
    print(&json!({"answer": hex::encode(Tpm::open(config.tpm())?.answer(challenge)?)}))
}

/// It touches neither the TPM nor the keys, so the enclave may be running.
pub(crate) fn upgrade(config: &Config, changed: Vec<(u8, Hash)>) -> Result<()> {
    let folder = Folder::create(&config.dir)?;
    let last = folder.load::<Launch>("launch.json")?.context(NOT_ENROLLED)?;
    let boot: BTreeMap<_, _> = last.boot.into_iter().chain(changed).collect();
    let (launch, _) = config.launch(|pcr| {
        boot.get(&pcr)
            .copied()
            .with_context(|| format!("PCR {pcr} is new to boot_pcrs; pass --pcr {pcr}=HEX"))
    })?;
    folder.save(&format!("launches/{}.json", launch.measurement()), &launch)?;
    print(&launch)
}

fn measure(config: &Config) -> Result<(Tpm, Launch, Option<Weights>)> {
    let mut tpm = Tpm::open(config.tpm())?;
    let (launch, weights) = config.launch(|pcr| tpm.pcr(pcr))?;
    tpm.measure(&launch)?;
    confine::hide_memory()?;
    Ok((tpm, launch, weights))
}

/// Every sealed copy is put to the TPM, this launch's first. The names of files decide nothing.
fn unseal(tpm: &mut Tpm, folder: &Folder, launch: &Launch) -> Result<SensitiveData> {
    let (mut files, own) = (folder.list("sealed")?, format!("{}.json", launch.measurement()));
    files.retain(|file| file.ends_with(".json") && !file.starts_with('.'));
    ensure!(!files.is_empty(), NOT_ENROLLED);
    files.sort_by_key(|file| *file != own);
    for file in files {
        if let Some(sealed) = folder.load(&format!("sealed/{file}"))?
            && let Some(secret) = tpm.unseal(&sealed, launch)?
        {
            return Ok(secret);
        }
    }
    let change = folder.load::<Launch>("launch.json")?.map_or("something measured", |last| {
        let (old, new) = (&last.manifest, &launch.manifest);
        match () {
            () if old.runtime != new.runtime => "this program",
            () if old.weights != new.weights => "the model",
            () if old != new || last.pcr != launch.pcr => "the config",
            () => "the boot",
        }
    });
    bail!(
        "the TPM unseals nothing, because {change} has changed; go back to what was approved, or see `qk-enclave upgrade`"
    )
}

fn print(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(value)?)?)
}

const NOT_ENROLLED: &str = "the enclave has no keys yet; run `qk-enclave enrol`";
