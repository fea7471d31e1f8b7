//! A transaction that is passed round, in the form that wax and clive read.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use qkernel_hive::{Accounts, Chain, Digest, JsonForm, Pack, PublicKey, Transaction};
use serde_json::{Value, json};

use super::Done;
use crate::disk::{self, Readers};
use crate::drafting::plain_account;
use crate::keys::Keyring;
use crate::output::Page;
use crate::when::{of_chain, utc};
use qkernel_wording::{all_of, counted};

pub(crate) struct TransactionFile {
    pub(crate) transaction: Transaction,
    /// The form decides the pack, so a file keeps the one that it came in.
    form: JsonForm,
    chain: Chain,
}

impl TransactionFile {
    pub(crate) fn new(transaction: Transaction, chain: Chain) -> Self {
        Self { transaction, form: JsonForm::Appbase, chain }
    }

    pub(crate) fn read(path: &Path, chain: Chain) -> Result<Self> {
        let text = disk::read_text(path)?;
        let wrong = || format!("{} is not a Hive transaction in JSON", path.display());
        let outline: Value = serde_json::from_str(&text).with_context(wrong)?;
        ensure!(outline.get("operations").is_some(), "{}: it has no operations", wrong());
        let transaction: Transaction = serde_json::from_str(&text).with_context(wrong)?;
        // To respell a name would void the signatures, and no node takes it as it is.
        let required = transaction.required_authorities().unwrap_or_default();
        for (name, _) in required.accounts() {
            let plain = plain_account(name);
            ensure!(
                plain == name,
                "{} names the signer \"{name:.40}\", which Hive spells {plain:.40}; draft it again",
                path.display()
            );
        }
        let is_condensed = outline.pointer("/operations/0").is_some_and(Value::is_array);
        let form = if is_condensed { JsonForm::Condenser } else { JsonForm::Appbase };
        let file = Self { transaction, form, chain };
        file.digest().with_context(wrong)?;
        Ok(file)
    }

    pub(crate) fn create(&self, path: &Path) -> Result<()> {
        disk::create(path, &self.bytes()?, Readers::Anyone)
    }

    pub(crate) fn replace(&self, path: &Path) -> Result<()> {
        disk::replace(path, &self.bytes()?, Readers::Anyone)
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        Ok(format!("{:#}\n", self.transaction.to_json(self.form, &self.chain)?).into_bytes())
    }

    pub(crate) fn pack(&self) -> Pack {
        if self.form == JsonForm::Condenser { self.chain.legacy_pack() } else { Pack::Hf26 }
    }

    pub(crate) fn digest(&self) -> Result<Digest> {
        Ok(self.transaction.digest(self.chain.id, self.pack())?)
    }

    pub(crate) fn signers(&self) -> Result<Vec<PublicKey>> {
        let signers = self.transaction.signers(self.chain.id, self.pack());
        signers.context("a signature in the transaction is not valid; get a fresh copy of the file")
    }

    /// Adds the signature of each key that has not signed yet.
    pub(crate) async fn sign(&mut self, keys: &[PublicKey], keyring: &Keyring<'_>) -> Result<()> {
        let (digest, signed) = (self.digest()?, self.signers()?);
        for key in keys.iter().filter(|key| !signed.contains(key)) {
            self.transaction
                .signatures
                .push(keyring.sign(&digest, *key, self.chain.key_prefix).await?);
        }
        Ok(())
    }

    /// Its id, signatures, expiry and payer. Without `accounts` it cannot say who is still to sign.
    pub(crate) fn facts(&self, accounts: Option<&Accounts>) -> Result<(Value, Vec<[String; 2]>)> {
        let (id, keys) = (self.transaction.id(self.pack())?, self.signers()?);
        let signers: Vec<String> =
            keys.iter().map(|key| key.with_prefix(self.chain.key_prefix)).collect();
        let missing = accounts.and_then(|accounts| missing_signers(self, accounts).ok());
        let (expires, payer) = (of_chain(self.transaction.expiration), self.transaction.payer());

        let chain = self.chain.id.name().map_or_else(|| self.chain.id.to_string(), str::to_owned);
        let mut rows =
            vec![("transaction", id.to_string()), ("chain", chain), ("expires", utc(expires))];
        rows.extend(payer.as_ref().map(|it| ("paid for by", format!("{it}, in resource credits"))));
        for (key, spelt) in keys.iter().zip(&signers) {
            let holders = accounts.into_iter().flat_map(Accounts::values).filter(|account| {
                qkernel_hive::Role::ALL
                    .iter()
                    .any(|role| account.authority(*role).key_auths.contains_key(key))
            });
            let holder = match all_of(holders.map(|account| &account.name)).as_str() {
                _ if accounts.is_none() => String::new(),
                "none" => " (no signer's key: the file was altered, or signed for another chain)"
                    .to_owned(),
                names => format!(" ({names})"),
            };
            rows.push(("signed with", format!("{spelt}{holder}")));
        }
        rows.extend(missing.iter().flatten().map(|who| ("still to sign", who.clone())));
        let json = json!({
            "id": id,
            "digest": self.digest()?,
            "signers": signers,
            "expires": expires,
            "payer": payer,
            "missing": missing,
            "complete": missing.as_ref().map(Vec::is_empty),
        });
        Ok((json, rows.into_iter().map(|(name, value)| [name.to_owned(), value]).collect()))
    }

    /// The result of having written it to `path`.
    pub(crate) fn report(&self, path: &Path, accounts: Option<&Accounts>) -> Result<Done> {
        let (mut json, rows) = self.facts(accounts)?;
        let next = match json.get("complete") {
            Some(Value::Bool(true)) => "It is complete. Before it expires, anyone runs: qk tx send",
            _ => "Pass it on. Each signer runs: qk tx sign",
        };
        if let Some(fields) = json.as_object_mut() {
            let id = fields.remove("id").unwrap_or_default();
            let more = [
                ("transaction", id),
                ("status", "written".into()),
                ("file", path.to_string_lossy().into()),
            ];
            fields.extend(more.map(|(name, value)| (name.to_owned(), value)));
        }
        let mut page = Page::default();
        let signatures = counted(self.transaction.signatures.len(), "signature");
        page.heading(format_args!(
            "Wrote {}, with {signatures}. Nothing was sent.",
            path.display()
        ))
        .table(rows);
        page.plain(format_args!("{next} {}", path.display()));
        Ok(Done { json, page, block: None })
    }
}

/// Each authority that its signatures do not meet yet.
pub(crate) fn missing_signers(file: &TransactionFile, accounts: &Accounts) -> Result<Vec<String>> {
    let (required, signers) = (file.transaction.required_authorities()?, file.signers()?);
    let mut missing = Vec::new();
    for (name, role) in required.accounts() {
        let Some(authority) = accounts.get(name).map(|account| account.authority(role)) else {
            missing.push(format!("{name}, which does not exist on this chain"));
            continue;
        };
        let (weight, threshold) =
            (authority.signed_weight(role, &signers, accounts)?, authority.weight_threshold);
        if weight < threshold {
            let is_shared = authority.key_auths.len() + authority.account_auths.len() > 1;
            let so_far = format!(", a multisig with weight {weight} of {threshold} so far");
            missing.push(format!("{name}{}", if is_shared { &so_far } else { "" }));
        }
    }
    for authority in &required.other {
        if authority.signed_weight(qkernel_hive::Role::Active, &signers, accounts)?
            < authority.weight_threshold
        {
            missing.push(crate::review::authority(authority, file.chain.key_prefix));
        }
    }
    Ok(missing)
}
