//! `enclave.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use qkernel_airlock::{DEFAULT_BAUD, Launch, Manifest, Version1};
use qkernel_charter::{Account, Ed25519Key, EntryId, Hash, Name};
use serde::Deserialize;

use super::weights::Weights;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    version: Version1,
    name: Name,
    host: Account,
    realm: Account,
    genesis: EntryId,
    gateways: Vec<Ed25519Key>,
    notaries: Vec<Ed25519Key>,
    threshold: u32,
    model: Option<String>,
    pcr: Option<u8>,
    boot_pcrs: Option<Vec<u8>>,
    pub(super) line: PathBuf,
    baud: Option<u32>,
    tpm: Option<PathBuf>,
    pub(super) dir: PathBuf,
    #[serde(skip)]
    base: PathBuf,
}

impl Config {
    /// Its relative paths count from its own folder.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| {
            format!("cannot read {}; pass --config FILE, saved as UTF-8", path.display())
        })?;
        let config: Self =
            toml::from_str(&text).with_context(|| format!("in {}", path.display()))?;
        let base = path.parent().unwrap_or(Path::new("")).to_owned();
        let (line, dir) = (base.join(config.line), base.join(config.dir));
        Ok(Self { line, dir, tpm: config.tpm.map(|it| base.join(it)), base, ..config })
    }

    pub(super) fn baud(&self) -> u32 {
        self.baud.unwrap_or(DEFAULT_BAUD)
    }

    pub(super) fn tpm(&self) -> &Path {
        self.tpm.as_deref().unwrap_or(Path::new("/dev/tpmrm0"))
    }

    /// Hashes this program and the model. `boot_value` gives each boot PCR.
    pub(super) fn launch(
        &self,
        mut boot_value: impl FnMut(u8) -> Result<Hash>,
    ) -> Result<(Launch, Option<Weights>)> {
        let weights =
            self.model.as_ref().map(|model| Weights::read(&self.base, model)).transpose()?;
        let (mut gateways, mut notaries) = (self.gateways.clone(), self.notaries.clone());
        gateways.sort();
        notaries.sort();
        let manifest = Manifest {
            name: self.name.clone(),
            host: self.host.clone(),
            realm: self.realm.clone(),
            genesis: self.genesis,
            gateways,
            notaries,
            threshold: self.threshold,
            runtime: Hash::of(
                &std::fs::read("/proc/self/exe").context("cannot read this program")?,
            ),
            model: weights.as_ref().map(|it| it.name.clone()),
            weights: weights.as_ref().map(Weights::hashes).unwrap_or_default(),
        };
        let boot = self.boot_pcrs.as_deref().unwrap_or(&BOOT_PCRS);
        let boot = boot.iter().map(|pcr| (*pcr, Hash([0; 32]))).collect();
        let mut launch =
            Launch { version: self.version, manifest, pcr: self.pcr.unwrap_or(15), boot };
        launch.check().map_err(|flaw| anyhow!("in the config, {flaw}"))?;
        for (pcr, value) in &mut launch.boot {
            *value = boot_value(*pcr)?;
        }
        Ok((launch, weights))
    }
}

/// The firmware, its drivers, the boot image and the Secure Boot policy.
const BOOT_PCRS: [u8; 4] = [0, 2, 4, 7];
