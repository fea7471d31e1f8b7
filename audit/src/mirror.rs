//! A mirror's tables, held against a replay.

use std::collections::BTreeMap;
use std::fmt;

use qkernel_charter::{Hash, Realm, Visible};
use qkernel_history::{Judged, Mark, Placed};
use qkernel_sql::{Database, Difference, Fault, Schema, SqlError, Status, Verdict, read_log};
use serde::Serialize;
use tokio_postgres::{IsolationLevel, Transaction};

use crate::{Error, Outcome, Replay};

/// What the audit of a mirror found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MirrorReport {
    /// The result. Accepted entries beyond the history's end cannot be checked, nor can a reworded rejection.
    pub outcome: Outcome,
    /// The block that the mirror says it has reached.
    pub block: u32,
    /// The last block of the history.
    pub history_block: u32,
    /// The digest that the history gives there.
    pub digest: Hash,
    /// Each row that is not what the history gives.
    pub rows: Vec<WrongRow>,
}

/// A row that is not what the history gives. It displays as one line that is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WrongRow {
    /// Its table.
    pub table: &'static str,
    /// Its key. That of an entry is its block and position, or its block and id if it is missing.
    pub key: String,
    /// `edited`, `missing` or `surplus`; or `reworded`, where only the reason for a rejection differs, as it may
    /// between releases.
    pub fault: &'static str,
    /// The columns that differ.
    pub columns: Vec<String>,
}

/// Reads one snapshot of a mirror, and changes nothing. `replay_to` gives the history up to the snapshot's block.
pub async fn audit_mirror<E: From<Error>>(
    database: &Database,
    replay_to: impl AsyncFnOnce(u32) -> Result<Replay, E>,
) -> Result<MirrorReport, E> {
    let (mut client, schema) = (database.connect().await.map_err(Error::from)?, database.schema());
    let snapshot = client.build_transaction().isolation_level(IsolationLevel::RepeatableRead);
    let snapshot = snapshot.read_only(true).start().await.map_err(|it| Error::Mirror(it.into()))?;
    let status = Status::read(&snapshot, schema).await.map_err(Error::from)?;
    let replay = replay_to(status.block).await?;
    Ok(compare(&snapshot, schema, &status, &replay).await.map_err(Error::from)?)
}

async fn compare(
    snapshot: &Transaction<'_>,
    schema: &Schema,
    status: &Status,
    replay: &Replay,
) -> Result<MirrorReport, SqlError> {
    let (history, end) = (replay.summary(), replay.through().block);
    let (mut rows, is_ahead) = compare_entries(snapshot, schema, status, replay).await?;
    if !is_ahead {
        let columns = differing([
            ("realm", status.realm == history.realm),
            ("block_time", status.block != end || status.block_time == history.time),
            ("digest", status.digest == history.digest),
            ("accepted_entries", status.accepted_entries.cast_unsigned() == history.accepted),
        ]);
        let key = status.realm.to_string();
        rows.extend(WrongRow::edited("stored_status", key, columns));
        let differences = Difference::find(snapshot, schema, replay.realm()).await?;
        rows.extend(differences.iter().map(WrongRow::of));
    }
    let outcome = if rows.iter().any(|row| row.fault != REWORDED) {
        Outcome::FaultsFound
    } else if is_ahead || !rows.is_empty() {
        Outcome::CouldNotCheck
    } else {
        Outcome::Clean
    };
    Ok(MirrorReport {
        outcome,
        block: status.block,
        history_block: end,
        digest: history.digest,
        rows,
    })
}

/// Also says whether the mirror has accepted entries beyond the history's end.
async fn compare_entries(
    snapshot: &Transaction<'_>,
    schema: &Schema,
    status: &Status,
    replay: &Replay,
) -> Result<(Vec<WrongRow>, bool), SqlError> {
    let (mut realm, mut wrong, mut is_ahead) = (replay.origin().clone(), Vec::new(), false);
    let (mut after, mut ours) = (Mark::ORIGIN.block, replay.entries());
    // Rows beyond the mirror's own block are read too, since its views would show them.
    let all = Mark { block: u32::MAX, ..status.mark() };
    while after < all.block {
        let (stored, through) = read_stored(snapshot, schema, after, all).await?;
        let mut blocks = BTreeMap::<u32, (Vec<Stored>, Vec<Judged>)>::new();
        for row in stored {
            blocks.entry(row.placed.entry.block).or_default().0.push(row);
        }
        let (now, later) =
            ours.split_at(ours.partition_point(|it| it.placed.entry.block <= through));
        for judged in now {
            blocks.entry(judged.placed.entry.block).or_default().1.push(judged.clone());
        }
        for (block, (stored, real)) in blocks {
            if (replay.through().block + 1..=status.block).contains(&block) {
                is_ahead |= stored.iter().any(|row| row.rejection.is_none());
            } else {
                wrong.extend(compare_block(block, &stored, &real, &mut realm));
            }
        }
        (after, ours) = (through, later);
    }
    Ok((wrong, is_ahead))
}

/// A mirror drops old rejected entries, so only accepted ones must be there.
fn compare_block(
    block: u32,
    stored: &[Stored],
    real: &[Judged],
    realm: &mut Realm,
) -> Vec<WrongRow> {
    let (mut wrong, mut unmatched, mut last) = (Vec::new(), Vec::from_iter(stored), None);
    for Judged { placed, .. } in real {
        let verdict = Verdict::of(&placed.entry, realm).0;
        let (id, is_accepted) = (verdict.id.to_string(), verdict.is_accepted());
        let same = unmatched.iter().position(|row| row.placed.entry == placed.entry);
        let same = same.filter(|place| {
            is_accepted || unmatched.get(*place).is_some_and(|it| it.rejection.is_some())
        });
        let namesake = || unmatched.iter().position(|row| is_accepted && row.id == id);
        let Some(row) = same.or_else(namesake).map(|place| unmatched.remove(place)) else {
            wrong.extend(is_accepted.then(|| WrongRow::entry(format!("{block} {id}"), "missing")));
            continue;
        };
        // Of a rejected entry that was sent twice, the mirror may have kept only the later.
        let is_in_order = !is_accepted || last.replace(row.position) < Some(row.position);
        wrong.extend(row.compare(placed, &verdict, is_in_order));
    }
    let surplus = unmatched.iter().map(|row| format!("{block} {}", row.position));
    wrong.extend(surplus.map(|key| WrongRow::entry(key, "surplus")));
    wrong
}

/// A row of the entry log.
struct Stored {
    placed: Placed,
    position: i32,
    /// What the views show, which `placed` does not have where the row holds raw bytes too.
    shown_json: String,
    id: String,
    signer: String,
    kind: Option<String>,
    subjects: Vec<Option<String>>,
    digest: Option<String>,
    rejection: Option<String>,
    explanation: Option<String>,
}

impl Stored {
    fn compare(&self, placed: &Placed, verdict: &Verdict, is_in_order: bool) -> Option<WrongRow> {
        let (ours, theirs) = (&placed.entry, &self.placed.entry);
        let subjects = self.subjects.iter().map(Option::as_ref);
        let mut columns = differing([
            ("position", is_in_order),
            ("time", ours.time == theirs.time),
            (
                "transaction",
                placed.transaction.is_none() || placed.transaction == self.placed.transaction,
            ),
            ("required_auths", ours.required_auths == theirs.required_auths),
            (
                "required_posting_auths",
                ours.required_posting_auths == theirs.required_posting_auths,
            ),
            (
                "json",
                ours.json == theirs.json && ours.json.replace('\0', "\u{fffd}") == self.shown_json,
            ),
            ("id", verdict.id.to_string() == self.id),
            ("signer", verdict.signer == self.signer),
            ("subjects", verdict.subjects.iter().map(Some).eq(subjects)),
            ("digest", verdict.digest.map(|it| it.to_string()) == self.digest),
        ]);
        // Another release may give another reason for a rejection, or know a type that this one does not.
        let may_be_reworded = columns.is_empty() && !verdict.is_accepted();
        columns.extend(differing([
            ("type", verdict.r#type == self.kind.as_deref()),
            ("rejection", verdict.rejection == self.rejection.as_deref()),
            ("explanation", verdict.explanation == self.explanation),
        ]));
        let row = WrongRow::edited(ENTRIES, format!("{} {}", ours.block, self.position), columns)?;
        Some(if may_be_reworded { WrongRow { fault: REWORDED, ..row } } else { row })
    }
}

/// The next run of rows after the block `after`, and the block that it covers.
async fn read_stored(
    snapshot: &Transaction<'_>,
    schema: &Schema,
    after: u32,
    last: Mark,
) -> Result<(Vec<Stored>, u32), SqlError> {
    let (entries, through) = read_log(snapshot, schema, after, last).await?;
    let sql = format!(
        "SELECT position, json, id, signer, type, subjects, digest, rejection, explanation
         FROM {schema}.{ENTRIES} WHERE block > $1 AND block <= $2 ORDER BY block, position"
    );
    let rows = snapshot.query(&sql, &[&i64::from(after), &i64::from(through.block)]).await?;
    let stored = entries.into_iter().zip(rows).map(|(placed, row)| {
        Ok(Stored {
            placed,
            position: row.try_get("position")?,
            shown_json: row.try_get("json")?,
            id: row.try_get("id")?,
            signer: row.try_get("signer")?,
            kind: row.try_get("type")?,
            subjects: row.try_get("subjects")?,
            digest: row.try_get("digest")?,
            rejection: row.try_get("rejection")?,
            explanation: row.try_get("explanation")?,
        })
    });
    Ok((stored.collect::<Result<_, SqlError>>()?, through.block))
}

fn differing<const N: usize>(columns: [(&str, bool); N]) -> Vec<String> {
    columns.iter().filter(|(_, is_same)| !is_same).map(|(name, _)| name.to_string()).collect()
}

impl WrongRow {
    fn of(difference: &Difference) -> Self {
        let (fault, columns) = match difference.fault() {
            Fault::Missing => ("missing", Vec::new()),
            Fault::Edited(columns) => ("edited", columns.clone()),
            _ => ("surplus", Vec::new()),
        };
        Self { table: difference.table(), key: difference.key().to_owned(), fault, columns }
    }

    fn edited(table: &'static str, key: String, columns: Vec<String>) -> Option<Self> {
        (!columns.is_empty()).then_some(Self { table, key, fault: "edited", columns })
    }

    fn entry(key: String, fault: &'static str) -> Self {
        Self { table: ENTRIES, key, fault, columns: Vec::new() }
    }
}

impl fmt::Display for WrongRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.table, Visible(&self.key), self.fault)?;
        match self.columns.as_slice() {
            [] => Ok(()),
            columns => write!(f, " in {}", Visible(&columns.join(", "))),
        }
    }
}

const ENTRIES: &str = "stored_entries";
const REWORDED: &str = "reworded";
