//! The keys at hand, from every source. Nothing is opened until a key is needed.

mod beekeeper;
mod daily;
mod file;
mod public;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use beekeeper::Beekeeper;
pub(crate) use daily::DailyKeys;
pub use file::KeyFile;
pub(crate) use public::PublicKeys;
use qkernel_hive::{Digest, KeyPrefix, PrivateKey, PublicKey, Role, Signature};
use zeroize::Zeroizing;

use crate::disk;
use crate::error::Error;
use crate::output::Output;
use crate::settings::{KeySource, Secret};

impl KeySource {
    /// The private keys that may be this account's for this role, for a program that signs by itself: those that a
    /// file lists so, and those that belong to no named account. A beekeeper hands none out, so it is not asked.
    pub fn keys_for(&self, account: &str, role: Role) -> Result<Vec<PrivateKey>, Error> {
        let mut keyring = Keyring::new(self);
        keyring.open_local(&mut Output::terminal()).map_err(Error::from_cause)?;
        let keys = keyring.files.iter().flat_map(|file| file.candidates(account, role));
        let keys: Vec<PrivateKey> = keys.cloned().collect();
        if keys.is_empty() {
            return Err(Error::Failed(format!(
                "the {role} key of {account} is not at hand\n  put it in the file that keys.file names, or in QK_KEY"
            )));
        }
        Ok(keys)
    }
}

pub(crate) struct Keyring<'a> {
    source: &'a KeySource,
    is_open: bool,
    files: Vec<KeyFile>,
    beekeeper: Option<Beekeeper>,
    in_beekeeper: Vec<PublicKey>,
    /// What was typed for each file, so that nobody is asked twice.
    typed: Vec<(PathBuf, Secret)>,
}

impl<'a> Keyring<'a> {
    pub(crate) fn new(source: &'a KeySource) -> Self {
        let (files, in_beekeeper, typed) = Default::default();
        Self { source, is_open: false, files, beekeeper: None, in_beekeeper, typed }
    }

    /// Opens every source, and gives the public half of each key at hand.
    pub(crate) async fn open(&mut self, output: &mut Output) -> Result<Vec<PublicKey>> {
        if !std::mem::replace(&mut self.is_open, true) {
            let source = self.source;
            self.open_local(output)?;
            if let Some(url) = &source.beekeeper {
                let wallet = source.wallet.as_deref().context(
                    "keys.beekeeper is set but keys.wallet is not; name the wallet that holds the key",
                )?;
                let password =
                    self.passphrase(&format!("Password of the wallet {wallet} at {url}"), output)?;
                let beekeeper = self.beekeeper.insert(Beekeeper::connect(url, wallet).await?);
                self.in_beekeeper = beekeeper.unlock(&password).await?;
            }
        }
        let local = self.local().map(PrivateKey::public_key);
        Ok(local.chain(self.in_beekeeper.iter().copied()).collect())
    }

    fn open_local(&mut self, output: &mut Output) -> Result<()> {
        if let Some(keys) = &self.source.private_keys {
            self.files.push(KeyFile::parse(keys.expose()).context("QK_KEY is wrong")?);
        }
        if let Some(path) = self.source.file.as_deref().filter(|path| path.exists()) {
            self.add_file(path, output)?;
        }
        Ok(())
    }

    /// The accounts that the open files name.
    pub(crate) fn accounts(&self) -> BTreeSet<&str> {
        self.files.iter().flat_map(KeyFile::accounts).collect()
    }

    /// Makes a key that was not there before available for signing.
    pub(crate) fn add(&mut self, file: KeyFile) {
        self.files.push(file);
    }

    /// Leaves the usual sources shut, for a signer who may have lost them.
    pub(crate) fn use_only_added_files(&mut self) {
        self.is_open = true;
    }

    pub(crate) fn add_file(&mut self, path: &Path, output: &mut Output) -> Result<()> {
        let file = self.read(path, output)?;
        self.add(file);
        Ok(())
    }

    /// The keys that an open file lists for this account and role.
    pub(crate) fn listed(&self, account: &str, role: Role) -> impl Iterator<Item = PublicKey> {
        self.files
            .iter()
            .filter_map(move |file| file.key(account, role))
            .map(PrivateKey::public_key)
    }

    /// The account and role under which an open file lists `key`.
    pub(crate) fn label(&self, key: PublicKey) -> Option<(&str, Role)> {
        let accounts = self.files.iter().flat_map(KeyFile::accounts);
        let mut places = accounts.flat_map(|account| Role::ALL.map(|role| (account, role)));
        places.find(|(account, role)| self.listed(account, *role).any(|listed| listed == key))
    }

    pub(crate) fn is_memo(&self, key: PublicKey) -> bool {
        self.label(key).is_none()
            && self.files.iter().flat_map(KeyFile::memo_keys).any(|it| it.public_key() == key)
    }

    pub(crate) async fn sign(
        &self,
        digest: &Digest,
        key: PublicKey,
        prefix: KeyPrefix,
    ) -> Result<Signature> {
        match (self.local().find(|it| it.public_key() == key), &self.beekeeper) {
            (Some(private), _) => Ok(private.sign(digest)),
            (None, Some(beekeeper)) => beekeeper.sign(digest, key, &key.with_prefix(prefix)).await,
            (None, None) => bail!("{} is not among the keys at hand", key.with_prefix(prefix)),
        }
    }

    /// Where to put a key, for a signer who has none.
    pub(crate) fn advice(&self) -> String {
        let missing = self.source.file.as_deref().filter(|path| !path.exists());
        let cause = missing.map(|path| format!("{} does not exist; ", path.display()));
        format!(
            "{}make keys with `qk key new`, add one with `qk key import`, or set keys.file, keys.beekeeper or QK_KEY",
            cause.unwrap_or_default()
        )
    }

    /// The file that new keys go into.
    pub(crate) fn path(&self) -> Result<&'a Path> {
        self.source.file.as_deref().context("no key file is set; set keys.file in the config")
    }

    /// Changes the key file, making it if need be.
    pub(crate) fn edit(
        &mut self,
        output: &mut Output,
        edit: impl FnOnce(&mut KeyFile),
    ) -> Result<()> {
        let path = self.path()?;
        // Asked first, so that a prompt which nobody answers holds no lock.
        if KeyFile::is_encrypted(path) {
            self.passphrase_of(path, output)?;
        }
        let _lock = disk::lock(path)?;
        let mut file = if path.exists() { self.read(path, output)? } else { KeyFile::default() };
        edit(&mut file);
        self.save(&file, path, output)
    }

    /// Writes `file` to `path`. It is encrypted if its name says so, or if the key file is.
    pub(crate) fn save(&mut self, file: &KeyFile, path: &Path, output: &mut Output) -> Result<()> {
        let own = self.path()?;
        let is_sealed = KeyFile::is_encrypted(own);
        if !is_sealed && !KeyFile::is_encrypted(path) {
            return file.save(path, None);
        }
        // A passphrase that is typed once and opens nothing may hold a slip, so a new file asks twice.
        let is_proven = !own.exists() || self.typed.iter().any(|(known, _)| known == own);
        let passphrase =
            self.passphrase_of(if is_sealed && is_proven { own } else { path }, output)?;
        ensure!(!passphrase.expose().is_empty(), "the passphrase is empty; choose a long one");
        file.save(path, Some(&passphrase))
    }

    pub(crate) async fn close(&mut self) {
        if let Some(beekeeper) = self.beekeeper.take() {
            beekeeper.close().await;
        }
    }

    pub(crate) fn read(&mut self, path: &Path, output: &mut Output) -> Result<KeyFile> {
        KeyFile::open(path, || self.passphrase_of(path, output))
    }

    fn passphrase_of(&mut self, path: &Path, output: &mut Output) -> Result<Secret> {
        if let Some((_, typed)) = self.typed.iter().find(|(known, _)| known == path) {
            return Ok(typed.clone());
        }
        let adjective = if path.exists() { "Passphrase" } else { "New passphrase" };
        let passphrase = self.passphrase(&format!("{adjective} of {}", path.display()), output)?;
        if !path.exists() {
            let again = self.passphrase("The same again", output)?;
            ensure!(again.expose() == passphrase.expose(), "the two passphrases differ; try again");
        }
        self.typed.push((path.to_owned(), passphrase.clone()));
        Ok(passphrase)
    }

    fn passphrase(&self, question: &str, output: &mut Output) -> Result<Secret> {
        if let Some(passphrase) = &self.source.passphrase {
            return Ok(passphrase.clone());
        }
        if let Some(path) = &self.source.passphrase_file {
            disk::require_private(path)?;
            let text = Zeroizing::new(disk::read_text(path)?);
            let line = text.lines().next().unwrap_or_default();
            ensure!(
                !line.is_empty(),
                "the first line of {} is empty; put the passphrase there",
                path.display()
            );
            return Ok(line.to_owned().into());
        }
        ensure!(
            output.is_interactive(),
            "a passphrase is needed and there is no terminal to ask; set QK_PASSPHRASE or keys.passphrase_file"
        );
        output.ask_secret(question)
    }

    fn local(&self) -> impl Iterator<Item = &PrivateKey> {
        self.files.iter().flat_map(KeyFile::keys)
    }
}

/// Of the files of private and of public keys. One that states none has version 1.
fn require_version(stated: Option<u64>) -> Result<()> {
    let version = stated.unwrap_or(1);
    ensure!(
        version == VERSION,
        "it has version {version}, and this qk reads version {VERSION}; upgrade qk"
    );
    Ok(())
}

/// No Hive account can have this name.
const VERSION_FIELD: &str = "_version";
const VERSION: u64 = 1;
