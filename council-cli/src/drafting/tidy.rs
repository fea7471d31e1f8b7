//! Turning what people write into the one form that the wire takes.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use qkernel_charter::CUSTOM_JSON_ID;
use serde_json::Value;

use super::{plain_account, plain_target, prose_hash};
use crate::document::{self, Fields};
use crate::view::View;
use crate::when::{Period, When};

/// Takes the entry out of `{"id": "qkernel/1", "json": ...}`.
pub(super) fn unwrap_operation(mut fields: Fields) -> Result<Fields> {
    let Some(json) = fields.remove("json") else { return Ok(fields) };
    ensure!(
        fields.get("id").is_some_and(|id| id == CUSTOM_JSON_ID),
        "the file holds an operation whose id is not {CUSTOM_JSON_ID}"
    );
    let json = match json {
        Value::String(text) => {
            document::parse_json(&text).context("its json field is not valid JSON")?
        }
        other => other,
    };
    let Value::Object(entry) = json else { bail!("its json field holds no object") };
    Ok(entry)
}

/// In a charter, `prose = "FILE"` stands for `document`, that file's hash.
pub(super) fn pin_prose(fields: &mut Fields, folder: &Path) -> Result<()> {
    let Some(Value::Object(charter)) = fields.get_mut("charter") else { return Ok(()) };
    let Some(prose) = charter.remove("prose") else { return Ok(()) };
    ensure!(!charter.contains_key("document"), "the charter has both prose and document; keep one");
    let path = folder.join(prose.as_str().context("charter.prose is not the name of a file")?);
    charter.insert("document".to_owned(), prose_hash(&path)?.to_string().into());
    Ok(())
}

/// Accounts, hex and periods. Capabilities and texts are never touched.
pub(super) fn spelling(fields: &mut Fields) -> Result<()> {
    fields.iter_mut().try_for_each(|(field, value)| respell(field, value))
}

fn respell(field: &str, value: &mut Value) -> Result<()> {
    match value {
        Value::Object(windows) if field == "windows" => {
            for (name, window) in windows {
                if let Value::String(text) = window {
                    *window =
                        text.parse::<Period>().with_context(|| format!("windows.{name}"))?.0.into();
                }
            }
        }
        // Their keys are the writer's own words.
        Value::Object(_) if ["labels", "set", "spent"].contains(&field) => {}
        Value::Object(fields) => spelling(fields)?,
        Value::Array(items) => items.iter_mut().try_for_each(|item| respell(field, item))?,
        Value::Number(number) if !number.is_u64() => {
            bail!(
                "{field} is {number}; it needs a whole number that is not negative, in a smaller unit if need be"
            )
        }
        Value::String(text) if ACCOUNTS.contains(&field) => *text = plain_account(text),
        Value::String(text) if field == "target" => *text = plain_target(text),
        Value::String(text) if HEX.contains(&field) => *text = text.trim().to_ascii_lowercase(),
        _ => {}
    }
    Ok(())
}

/// What needs the chain: times that count from now, and short ids.
pub(super) fn against(fields: &mut Fields, view: &View) -> Result<()> {
    for (field, value) in fields {
        let Value::String(text) = value else { continue };
        *text = match field.as_str() {
            "expiry" => text.parse::<When>().context("expiry")?.after(view.now()).to_string(),
            "proposal" => view.proposal(text)?.id().to_string(),
            "review" | "dispute" => view.review(text)?.to_string(),
            _ => continue,
        };
    }
    Ok(())
}

const ACCOUNTS: [&str; 11] = [
    "realm",
    "account",
    "principal",
    "agent",
    "host",
    "hosts",
    "approvers",
    "by",
    "from",
    "to",
    "log",
];
const HEX: [&str; 11] = [
    "key",
    "agent_key",
    "document",
    "measurement",
    "report",
    "claim",
    "root",
    "proof",
    "signature",
    "quote",
    "block",
];
