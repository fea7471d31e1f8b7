//! From flags and a file to the exact text of an entry, and who must sign it.

mod signers;
mod tidy;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use qkernel_charter::{Account, EntryId, Hash, InvalidValue, Message, Realm, Time};
use qkernel_hive::escape_for_hived;
use serde::Serialize;
use serde_json::Value;
pub(crate) use signers::operation_for;

use crate::disk;
use crate::document::{self, Fields};
use crate::error::Error;
use crate::output::Output;
use crate::view::View;

/// An entry's fields, not yet checked.
#[derive(Clone, Debug, Default)]
pub(crate) struct Draft(pub(crate) Fields);

impl Draft {
    /// The file's fields, if there is one, with each flag that was given over them.
    pub(crate) fn new(
        kind: &str,
        file: Option<&Path>,
        flags: &impl Serialize,
        output: &mut Output,
    ) -> Result<Self> {
        let mut draft = file.map(|path| Self::read(path, output)).transpose()?.unwrap_or_default();
        if let Some(other) = draft.text("type").filter(|other| *other != kind) {
            bail!(
                "the file holds a {other:.40} entry, not a {kind}; `qk entry send FILE` takes any type"
            );
        }
        draft.set("type", kind);
        if let Value::Object(flags) = serde_json::to_value(flags)? {
            overlay(&mut draft.0, flags);
        }
        Ok(draft)
    }

    pub(crate) fn read(path: &Path, output: &mut Output) -> Result<Self> {
        let mut fields = tidy::unwrap_operation(document::read(path)?)?;
        if fields.remove("council_sigs").is_some() {
            output.note(
                "council_sigs is left out: the chain checks only the signatures on the transaction",
            );
        }
        tidy::pin_prose(&mut fields, disk::folder(path))?;
        Ok(Self(fields))
    }

    pub(crate) fn text(&self, field: &str) -> Option<&str> {
        self.0.get(field)?.as_str()
    }

    pub(crate) fn set(&mut self, field: &str, value: impl Into<Value>) {
        self.0.insert(field.to_owned(), value.into());
    }

    pub(crate) fn set_if_absent(&mut self, field: &str, value: impl Into<Value>) {
        self.0.entry(field).or_insert(value.into());
    }

    /// The entry as it would be sent to the realm of `view`.
    pub(crate) fn finish(mut self, view: &View) -> Result<Drafted> {
        self.set_if_absent("realm", view.realm.name().as_str());
        tidy::spelling(&mut self.0)?;
        tidy::against(&mut self.0, view)?;
        // An id is never used twice, so the same words need a nonce once their proposal is over.
        let has_own_nonce = self.0.contains_key("nonce");
        for nonce in 2_u32.. {
            if has_own_nonce || !is_used_up(EntryId::of(&self.json()), &view.realm, view.now()) {
                break;
            }
            self.set("nonce", nonce.to_string());
        }
        Drafted::parse(self.json())
    }

    /// The entry, where no chain is needed to complete it.
    pub(crate) fn finish_offline(mut self) -> Result<Drafted> {
        tidy::spelling(&mut self.0)?;
        Drafted::parse(self.json())
    }

    fn json(&self) -> String {
        escape_for_hived(&Value::Object(self.0.clone()).to_string())
    }
}

/// The exact text of an entry that fits the grammar.
pub(crate) struct Drafted {
    pub(crate) json: String,
    pub(crate) message: Message,
}

impl Drafted {
    fn parse(json: String) -> Result<Self> {
        let message = Message::parse(&json).map_err(|rejection| {
            Error::refused(rejection.code(), format!("this is not a valid entry: {rejection}"))
        })?;
        Ok(Self { json, message })
    }
}

pub(crate) fn account(text: &str) -> Result<Account, InvalidValue> {
    plain_account(text).parse()
}

/// An account, or an id that begins with one, as the wire spells it: `@Acme-Ops` is `acme-ops`.
pub fn plain_account(text: &str) -> String {
    text.trim().trim_start_matches('@').to_ascii_lowercase()
}

/// The same for what a stop names: `host:@Acme-Host` is `host:acme-host`.
pub(crate) fn plain_target(text: &str) -> String {
    plain_account(text).replace(":@", ":")
}

/// A flag that is a hash, or a file to take the hash of.
pub(crate) fn hash_or_file(text: &str) -> Result<Hash> {
    if let Ok(hash) = text.to_ascii_lowercase().parse() {
        return Ok(hash);
    }
    ensure!(Path::new(text).exists(), "it is neither a SHA-256 hash in hex nor a file");
    Ok(Hash::of(&disk::read(Path::new(text), MAX_HASHED_BYTES)?))
}

/// The hash of a charter's prose. Line endings and a byte-order mark do not count, since editors and git change them.
pub(crate) fn prose_hash(path: &Path) -> Result<Hash> {
    let text = disk::read_text(path).context("the charter's prose is needed")?;
    Ok(Hash::of(text.replace("\r\n", "\n").as_bytes()))
}

fn is_used_up(id: EntryId, realm: &Realm, now: Time) -> bool {
    match realm.proposal(id) {
        Some(proposal) => !proposal.stage_at(now).is_unfinished(),
        None => realm.review(id).is_some_and(|review| review.finding.is_some()),
    }
}

/// A flag that was not given is null, false or an empty list, and changes nothing.
fn overlay(fields: &mut Fields, flags: Fields) {
    for (name, flag) in flags {
        match flag {
            Value::Null | Value::Bool(false) => {}
            Value::Array(items) if items.is_empty() => {}
            Value::Object(inner) => {
                let mut merged =
                    fields.get(&name).and_then(Value::as_object).cloned().unwrap_or_default();
                overlay(&mut merged, inner);
                if !merged.is_empty() {
                    fields.insert(name, merged.into());
                }
            }
            other => drop(fields.insert(name, other)),
        }
    }
}

const MAX_HASHED_BYTES: u64 = 256 << 20;
