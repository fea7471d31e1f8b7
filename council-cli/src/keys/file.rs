//! The key file: each account's private keys, as JSON, plain or encrypted with age.

use std::collections::BTreeMap;
use std::path::Path;

use age::secrecy::SecretString;
use anyhow::{Result, anyhow, bail};
use qkernel_hive::{PrivateKey, Role};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use zeroize::Zeroizing;

use super::{VERSION, VERSION_FIELD, require_version};
use crate::disk::{self, Readers};
use crate::drafting::plain_account;
use crate::error::Error;
use crate::settings::Secret;

/// Private keys by account and role: `{"acme-ops": {"active": "5J...", "posting": "5K..."}}`.
///
/// A file may instead hold bare private keys, one a line, which belong to no named account.
#[derive(Clone, Debug, Default)]
pub struct KeyFile {
    accounts: BTreeMap<String, AccountKeys>,
    bare: Vec<PrivateKey>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct AccountKeys {
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<Wif>,
    #[serde(skip_serializing_if = "Option::is_none")]
    active: Option<Wif>,
    #[serde(skip_serializing_if = "Option::is_none")]
    posting: Option<Wif>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memo: Option<Wif>,
    /// Keys that newer ones displaced. They stay, since the change may never have reached the chain.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<Wif>,
}

impl KeyFile {
    /// Reads a plain file. It is refused if other users can open it.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let encrypted = || bail!("{} is encrypted; give a plain key file here", path.display());
        Self::open(path, encrypted).map_err(Error::from_cause)
    }

    /// Writes a plain file that only its owner can open, in place of any that is there.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        self.save(path, None).map_err(Error::from_cause)
    }

    /// Sets an account's key for a role. A key that it displaces is kept.
    pub fn insert(&mut self, account: &str, role: Role, key: PrivateKey) {
        let keys = self.accounts.entry(account.to_owned()).or_default();
        let slot = match role {
            Role::Owner => &mut keys.owner,
            Role::Active => &mut keys.active,
            Role::Posting => &mut keys.posting,
        };
        let public = key.public_key();
        keys.earlier.extend(slot.replace(Wif(key)).filter(|old| old.0.public_key() != public));
    }

    /// An account's key for a role.
    pub fn key(&self, account: &str, role: Role) -> Option<&PrivateKey> {
        let keys = self.accounts.get(account)?;
        let slot = match role {
            Role::Owner => &keys.owner,
            Role::Active => &keys.active,
            Role::Posting => &keys.posting,
        };
        slot.as_ref().map(|wif| &wif.0)
    }

    /// The accounts that it names, sorted.
    pub fn accounts(&self) -> impl Iterator<Item = &str> {
        self.accounts.keys().map(String::as_str)
    }

    /// Every key in it.
    pub fn keys(&self) -> impl Iterator<Item = &PrivateKey> {
        let named = self.accounts.values().flat_map(|keys| {
            let AccountKeys { owner, active, posting, memo, earlier } = keys;
            [owner, active, posting, memo].into_iter().flatten().chain(earlier)
        });
        named.map(|wif| &wif.0).chain(&self.bare)
    }

    pub(crate) fn candidates(
        &self,
        account: &str,
        role: Role,
    ) -> impl Iterator<Item = &PrivateKey> {
        self.key(account, role).into_iter().chain(&self.bare)
    }

    pub(crate) fn memo_keys(&self) -> impl Iterator<Item = &PrivateKey> {
        self.accounts.values().filter_map(|keys| keys.memo.as_ref()).map(|wif| &wif.0)
    }

    pub(crate) fn insert_memo(&mut self, account: &str, key: PrivateKey) {
        let keys = self.accounts.entry(account.to_owned()).or_default();
        keys.earlier.extend(keys.memo.replace(Wif(key)));
    }

    /// Reads a file of either kind, and calls `passphrase` only if it is encrypted.
    pub(crate) fn open(path: &Path, passphrase: impl FnOnce() -> Result<Secret>) -> Result<Self> {
        let mut bytes = Zeroizing::new(disk::read(path, disk::MAX_BYTES)?);
        if bytes.starts_with(AGE_HEADER) {
            let mut identity = age::scrypt::Identity::new(for_age(&passphrase()?));
            identity.set_max_work_factor(MAX_WORK_FACTOR);
            bytes = age::decrypt(&identity, &bytes).map(Zeroizing::new).map_err(|error| {
                let cause = match error {
                    age::DecryptError::DecryptionFailed => "the passphrase is wrong".to_owned(),
                    age::DecryptError::InvalidHeader | age::DecryptError::UnknownFormat => {
                        "it is damaged, or in a later format; copy it again, byte for byte"
                            .to_owned()
                    }
                    other => other.to_string(),
                };
                anyhow!("cannot open {}: {cause}", path.display())
            })?;
        } else {
            disk::require_private(path)?;
        }
        Self::parse(disk::decode(&bytes, path)?)
            .map_err(|cause| anyhow!("cannot read the keys in {}: {cause}", path.display()))
    }

    pub(crate) fn is_encrypted(path: &Path) -> bool {
        match disk::read(path, disk::MAX_BYTES).map(Zeroizing::new) {
            Ok(bytes) => bytes.starts_with(AGE_HEADER),
            Err(_) => path.extension().is_some_and(|extension| extension == "age"),
        }
    }

    pub(crate) fn save(&self, path: &Path, passphrase: Option<&Secret>) -> Result<()> {
        #[derive(Serialize)]
        struct Stored<'a> {
            #[serde(rename = "_version")]
            version: u64,
            #[serde(flatten)]
            accounts: &'a BTreeMap<String, AccountKeys>,
        }
        if !self.bare.is_empty() {
            bail!(
                "{} holds bare keys, so none can be added; name another key file",
                path.display()
            );
        }
        let stored = Stored { version: VERSION, accounts: &self.accounts };
        let json = Zeroizing::new(serde_json::to_vec_pretty(&stored)?);
        let Some(passphrase) = passphrase else {
            return disk::replace(path, &json, Readers::Owner);
        };
        let sealed = age::encrypt(&age::scrypt::Recipient::new(for_age(passphrase)), &json)?;
        disk::replace(path, &sealed, Readers::Owner)
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Format {
            #[serde(rename = "_version")]
            version: u64,
        }
        if !text.trim_start().starts_with('{') {
            let words = text.split([' ', '\t', '\r', '\n', ',']).filter(|word| !word.is_empty());
            let bare = words.map(PrivateKey::from_wif).collect::<Result<_, _>>()?;
            return Ok(Self { bare, ..Self::default() });
        }
        // First, or a later version's fields would be reported as mistakes.
        require_version(serde_json::from_str::<Format>(text).ok().map(|it| it.version))?;
        let Listing(listed) = serde_json::from_str(text).map_err(|error| {
            // serde quotes what it did not expect, which here may be a key.
            let message = error.to_string();
            if error.is_data() && message.contains(['"', '`']) {
                anyhow!(
                    "line {} does not map an account to its active and posting keys",
                    error.line()
                )
            } else {
                anyhow!(message)
            }
        })?;
        let (count, accounts) = (listed.len(), BTreeMap::from_iter(listed));
        if accounts.len() < count {
            bail!("it lists an account twice; put that account's keys together");
        }
        Ok(Self { accounts, bare: Vec::new() })
    }
}

/// The accounts as written. A map would keep only the last of a name, and the next save would lose the other's keys.
struct Listing(Vec<(String, AccountKeys)>);

impl<'de> Deserialize<'de> for Listing {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Listing {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("accounts and their keys")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if name == VERSION_FIELD {
                map.next_value::<u64>()?;
            } else {
                self.0.push((plain_account(&name), map.next_value()?));
            }
        }
        Ok(self)
    }
}

#[derive(Clone, Debug)]
struct Wif(PrivateKey);

impl Serialize for Wif {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.to_wif())
    }
}

impl<'de> Deserialize<'de> for Wif {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let wif = Zeroizing::new(String::deserialize(json)?);
        PrivateKey::from_wif(&wif).map(Self).map_err(de::Error::custom)
    }
}

fn for_age(passphrase: &Secret) -> SecretString {
    passphrase.expose().into()
}

const AGE_HEADER: &[u8] = b"age-encryption.org/";

/// What the age tool accepts. The library's own limit depends on how fast this machine is just now.
const MAX_WORK_FACTOR: u8 = 22;

#[cfg(test)]
mod tests {
    use qkernel_hive::PublicKey;
    use tempfile::NamedTempFile;

    use super::*;

    const PLAIN: &str = include_str!("../../tests/golden/plain.json");
    const SEALED: &[u8] = include_bytes!("../../tests/golden/sealed.age");

    fn open(bytes: impl AsRef<[u8]>) -> Result<KeyFile> {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        KeyFile::open(file.path(), || Ok("golden".to_owned().into()))
    }

    fn written(keys: &KeyFile) -> String {
        let file = NamedTempFile::new().unwrap();
        keys.write(file.path()).unwrap();
        std::fs::read_to_string(file.path()).unwrap()
    }

    /// The golden encrypted file, with one change to its header.
    fn sealed_with(old: &str, new: &str) -> Vec<u8> {
        let (header, rest) = SEALED.split_at(64);
        [str::from_utf8(header).unwrap().replacen(old, new, 1).as_bytes(), rest].concat()
    }

    #[test]
    fn the_golden_key_files_open_and_the_plain_one_is_written_back_as_it_was() {
        let posting: PublicKey =
            "STM5q7KeKoZHUyTwfwWVJunEvpDfMitH21jkMFjUZz8fEU4qerC1V".parse().unwrap();
        for bytes in [PLAIN.as_bytes(), SEALED] {
            let keys = open(bytes).unwrap();
            assert_eq!(keys.key("acme-ops", Role::Posting).unwrap().public_key(), posting);
        }
        assert_eq!(written(&open(PLAIN).unwrap()), PLAIN);
    }

    #[test]
    fn a_key_file_of_a_later_version_is_refused_for_that_and_not_for_its_new_fields() {
        let fault = open(r#"{"accounts": [], "_version": 2}"#).unwrap_err().to_string();
        assert!(fault.ends_with("version 2, and this qk reads version 1; upgrade qk"), "{fault}");
    }

    #[test]
    fn a_key_file_as_people_save_it_holds_the_same_keys() {
        let saved = format!("\u{feff}\n{PLAIN}\n\n").replace('\n', "\r\n");
        assert_eq!(written(&open(saved.replace("acme-ops", "@Acme-Ops")).unwrap()), PLAIN);

        let keys = open(PLAIN).unwrap();
        let lines: Vec<String> = keys.keys().map(|key| key.to_wif().to_string()).collect();
        let bare = open(format!("\u{feff}\r\n{}\r\n", lines.join(" \r\n\r\n"))).unwrap();
        assert!(
            bare.keys().map(PrivateKey::public_key).eq(keys.keys().map(PrivateKey::public_key))
        );

        let twice = open(r#"{"acme-ops": {}, "@Acme-Ops": {}}"#).unwrap_err().to_string();
        assert!(twice.contains("lists an account twice"), "{twice}");
        let converted = open(sealed_with(" 16\n", " 16\r\n")).unwrap_err().to_string();
        assert!(converted.contains("byte for byte"), "{converted}");
    }

    #[test]
    fn a_key_file_that_asks_for_too_much_work_is_refused() {
        let fault = open(sealed_with(" 16\n", " 23\n")).unwrap_err().to_string();
        assert!(fault.contains("work parameter"), "{fault}");
    }
}
