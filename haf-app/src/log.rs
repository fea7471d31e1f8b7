//! Judging entries, and writing them to the entry log.

use std::collections::BTreeSet;

use qkernel_charter::{Entry, Realm, Time};
use qkernel_history::Placed;
use qkernel_sql::{Rows, Schema, SqlError, Verdict};
use serde::Serialize;
use tokio_postgres::Transaction;

use crate::MirrorError;

/// A row of the log.
#[derive(Serialize)]
pub(crate) struct Logged<'a> {
    #[serde(flatten)]
    raw: Raw<'a>,
    #[serde(flatten)]
    pub(crate) verdict: Verdict,
}

/// The columns that the chain gave, which the tail has too.
#[derive(Serialize)]
pub(crate) struct Raw<'a> {
    block: u32,
    position: usize,
    time: Time,
    transaction: Option<&'a str>,
    required_auths: &'a [String],
    required_posting_auths: &'a [String],
    json: String,
    raw: Option<String>,
}

/// Folds `entries`, noting the rows that they change, and gives those that are worth keeping.
pub(crate) fn judge_all<'a>(
    entries: impl Iterator<Item = &'a Placed>,
    realm: &mut Realm,
    rows: &mut Rows,
) -> Vec<Logged<'a>> {
    let mut logged: Vec<Logged<'a>> = Vec::new();
    for placed in entries {
        // Anybody can send an entry, so those of strangers must cost no disk.
        if realm.knows_a_signer(&placed.entry) {
            let before = logged.last().filter(|last| last.raw.block == placed.entry.block);
            let raw = Raw::new(placed, before.map_or(0, |last| last.raw.position + 1));
            let (verdict, changes) = Verdict::of(&placed.entry, realm);
            changes.iter().for_each(|change| rows.note(change, realm));
            logged.push(Logged { raw, verdict });
        }
    }
    logged
}

/// Adds `entries` to the log, and drops the oldest rejected ones of any signer who has too many.
pub(crate) async fn append(
    transaction: &Transaction<'_>,
    schema: &Schema,
    entries: &[Logged<'_>],
) -> Result<(), MirrorError> {
    let table = format!("{schema}.stored_entries");
    insert(transaction, &table, entries).await?;

    let verdicts = entries.iter().map(|entry| &entry.verdict);
    let signers: BTreeSet<&str> =
        verdicts.filter(|it| !it.is_accepted()).map(|it| it.signer.as_str()).collect();
    let prune = format!(
        "DELETE FROM {table} WHERE signer = $1 AND rejection IS NOT NULL AND (block, position) <= (
             SELECT block, position FROM {table} WHERE signer = $1 AND rejection IS NOT NULL
             ORDER BY block DESC, position DESC OFFSET {REJECTIONS_KEPT} LIMIT 1)"
    );
    for signer in signers {
        transaction.execute(&prune, &[&signer]).await?;
    }
    Ok(())
}

pub(crate) async fn insert(
    transaction: &Transaction<'_>,
    table: &str,
    rows: &[impl Serialize],
) -> Result<(), MirrorError> {
    let sql = format!(
        "INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, $1::text::json)"
    );
    for chunk in rows.chunks(2000) {
        let rows = serde_json::to_string(chunk).map_err(|it| SqlError::Failed(it.to_string()))?;
        transaction.execute(&sql, &[&rows]).await?;
    }
    Ok(())
}

impl<'a> Raw<'a> {
    pub(crate) fn new(placed: &'a Placed, position: usize) -> Self {
        let Entry { block, time, required_auths, required_posting_auths, json } = &placed.entry;
        Self {
            block: *block,
            position,
            time: *time,
            transaction: placed.transaction.as_deref(),
            required_auths,
            required_posting_auths,
            // Hive can carry a NUL, and Postgres's text cannot.
            json: json.replace('\0', "\u{fffd}"),
            raw: json.contains('\0').then(|| format!("\\x{}", hex::encode(json))),
        }
    }
}

/// For each signer. A rejected entry changes nothing, so the fold never misses one.
const REJECTIONS_KEPT: usize = 1000;
