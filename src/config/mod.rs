//! One TOML file for all commands, with variables and flags over it.

mod archive;
mod chain;
mod client;
mod enclave;
mod file;
mod found;
mod host;
mod keys;
mod mirror;
mod overrides;
mod progress;
mod spelling;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::Context;
pub(crate) use client::Connection;
pub(crate) use overrides::Overrides;
use qkernel_charter::{Account, EntryId, Realm};
use serde::Deserialize;
pub(crate) use spelling::respell_flags;

use crate::output::note;

/// Every setting. One that a command needs and lacks is an error of that command, which says how to give it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    /// The format's version, which is checked before the rest is read.
    #[serde(rename = "version")]
    _version: Option<u64>,
    /// The council's root Hive account.
    pub(crate) realm: Option<Account>,
    /// The id of its genesis. Any other is then rejected.
    pub(crate) genesis: Option<EntryId>,
    /// The block that holds it, where reading starts.
    pub(crate) genesis_block: Option<u32>,
    /// Where entries are cached between commands.
    cache_dir: Option<PathBuf>,
    pub(crate) chain: chain::ChainSection,
    pub(crate) keys: keys::KeysSection,
    pub(crate) mirror: mirror::MirrorSection,
    pub(crate) host: host::HostSection,
    pub(crate) gateway: qkernel_fronts::server::Settings,
    pub(crate) client: client::ClientSection,
    pub(crate) archive: archive::ArchiveSection,
    pub(crate) enclave: Option<qkernel_relay::Options>,
    pub(crate) notary: enclave::NotarySection,
    /// The file that this was read from.
    #[serde(skip)]
    pub(crate) path: Option<PathBuf>,
    /// Whether that file was neither named nor the user's own.
    #[serde(skip)]
    is_found: bool,
}

impl Config {
    /// Reads the file that `overrides` names, else `./qk.toml`, else the user's own, else none; then applies `overrides`.
    pub(crate) fn load(overrides: &Overrides) -> anyhow::Result<Self> {
        let own = own_folder().map(|folder| folder.join(FILE_NAME)).filter(|path| path.exists());
        let mut config = match (&overrides.config, own) {
            (Some(named), _) => Self::read(named)?,
            (None, own) if Path::new(FILE_NAME).exists() => {
                let config = Self::read_found()?;
                // A rehearsal's folder must not pass for the real realm.
                if let Some(own) = own.filter(|_| config.is_found) {
                    note(format_args!("note: using ./{FILE_NAME}, and not {}", own.display()));
                }
                config
            }
            (None, Some(own)) => Self::read(&own)?,
            (None, None) => Self::default(),
        };
        overrides.apply_to(&mut config);
        Ok(config)
    }

    /// Reads one file. Its relative paths count from its own folder, and `~` is the home folder.
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let mut config: Self = file::read(path)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let paths = [&mut config.cache_dir, &mut config.notary.key_file]
            .into_iter()
            .chain(config.keys.paths())
            .chain(config.mirror.paths())
            .chain(config.host.paths())
            .chain(config.archive.paths());
        let paths = paths.flatten().chain(config.enclave.iter_mut().flat_map(enclave::paths));
        for path in paths.chain(config.gateway.paths_mut()).chain(config.client.paths()) {
            expand_home(path)?;
            *path = folder.join(&*path);
        }
        // Left as it is, `~/.ssh` would silently guard nothing.
        config.host.own_files.iter_mut().try_for_each(expand_home)?;
        Ok(Self { path: Some(path.to_owned()), ..config })
    }

    pub(crate) fn realm_name(&self) -> anyhow::Result<&Account> {
        self.realm.as_ref().ok_or_else(|| self.missing("realm", "--realm NAME"))
    }

    /// The configured realm, before any entry.
    pub(crate) fn empty_realm(&self) -> anyhow::Result<Realm> {
        Ok(Realm::new(self.realm_name()?.clone(), self.genesis))
    }

    pub(crate) fn cache_dir(&self) -> Option<PathBuf> {
        self.cache_dir.clone().or_else(|| Some(dirs::cache_dir()?.join("qkernel")))
    }

    /// The error for a setting that is needed and absent.
    pub(crate) fn missing(&self, key: &str, flag: &str) -> anyhow::Error {
        match &self.path {
            Some(path) => {
                anyhow::anyhow!("{key} is not set\n  add it to {}, or pass {flag}", path.display())
            }
            None => anyhow::anyhow!(
                "{key} is not set, and no {FILE_NAME} was found\n  pass --config FILE or {flag}; \
                 `qk dev up --dir DIR` starts a realm to try commands on"
            ),
        }
    }
}

fn own_folder() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("qkernel"))
}

fn expand_home(path: &mut PathBuf) -> anyhow::Result<()> {
    if let Ok(below) = path.strip_prefix("~") {
        let home = dirs::home_dir().context("the config has a path under ~; set HOME")?;
        *path = home.join(below);
    }
    Ok(())
}

pub(crate) const FILE_NAME: &str = "qk.toml";
