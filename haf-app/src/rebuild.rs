//! Making every table again from the entry log, beside a running writer.

use qkernel_charter::{Hash, Realm};
use qkernel_history::Mark;
use qkernel_sql::{Database, Difference, Rows, Schema, Status, Verdict, read_log, read_tail};
use serde_json::json;
use tokio_postgres::{IsolationLevel, Transaction};

use crate::fold::Fold;
use crate::{MirrorError, commit, tail};

/// What a [`rebuild`] found and put right.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rebuilt {
    /// The block that the tables now stand at.
    pub block: u32,
    /// The digest there.
    pub digest: Hash,
    /// The rows of state that were wrong.
    pub rows: Vec<Difference>,
    /// How many entries had a wrong verdict beside them.
    pub verdicts: usize,
}

/// Folds the entry log afresh, and rewrites whatever differs from the result, in one transaction.
///
/// The long part reads a snapshot and locks nothing. The writer waits only while wrong rows are rewritten, and
/// readers never do. It changes nothing if the log does not give the mirror's digest.
pub async fn rebuild(database: &Database) -> Result<Rebuilt, MirrorError> {
    let (mut client, schema) = (database.connect().await?, database.schema());
    client.batch_execute("SET jit = off").await?;
    // Where there is no mirror, none is made. Rows of this release's shape must go only into its own tables.
    Status::read(&client, schema).await?;
    schema.install(&mut client).await?;
    let snapshot = client.build_transaction().isolation_level(IsolationLevel::RepeatableRead);
    let snapshot = snapshot.read_only(true).start().await?;
    let (mut fold, verdicts) = refold(&snapshot, schema).await?;
    let rows = Difference::find(&snapshot, schema, &fold.realm).await?;
    snapshot.commit().await?;

    let repair = client.build_transaction().isolation_level(IsolationLevel::ReadCommitted);
    let repair = repair.start().await?;
    repair.execute(&format!("SELECT FROM {schema}.stored_status FOR UPDATE"), &[]).await?;
    fold.catch_up(&repair, schema, &Status::read(&repair, schema).await?).await?;
    Rows::from_iter(&rows).write(&repair, schema, &fold.realm).await?;
    correct_verdicts(&repair, schema, &verdicts).await?;
    tail::write(&repair, schema, &read_tail(&repair, schema).await?, &fold.realm).await?;
    let count = format!("UPDATE {schema}.stored_status SET accepted_entries = $1");
    repair.execute(&count, &[&fold.realm.accepted_entries().cast_signed()]).await?;
    commit::notify(&repair, schema, &fold, true).await?;
    repair.commit().await?;
    let (block, digest) = (fold.through.block, fold.realm.digest());
    Ok(Rebuilt { block, digest, rows, verdicts: verdicts.len() })
}

/// Folds the whole log. Also gives the right verdict, as JSON with its place, wherever a wrong one is stored.
async fn refold(
    snapshot: &Transaction<'_>,
    schema: &Schema,
) -> Result<(Fold, Vec<String>), MirrorError> {
    let status = Status::read(snapshot, schema).await?;
    // The log may hold a genesis that only the mirror's pin rejected.
    let mut fold = Fold::new(Realm::new(status.realm.clone(), status.genesis));
    let mut wrong = Vec::new();
    while fold.through != status.mark() {
        let (entries, through) =
            read_log(snapshot, schema, fold.through.block, status.mark()).await?;
        let verdicts: Vec<Verdict> =
            entries.iter().map(|placed| Verdict::of(&placed.entry, &mut fold.realm).0).collect();
        wrong.extend(wrong_verdicts(snapshot, schema, (fold.through, through), &verdicts).await?);
        fold.through = through;
    }
    fold.check_digest(&status)?;
    Ok((fold, wrong))
}

async fn wrong_verdicts(
    snapshot: &Transaction<'_>,
    schema: &Schema,
    (after, through): (Mark, Mark),
    verdicts: &[Verdict],
) -> Result<Vec<String>, MirrorError> {
    let sql = format!(
        "SELECT (to_jsonb(judged) || jsonb_build_object('block', stored.block, 'position', stored.position))::text
         FROM (SELECT block, position, ROW({VERDICT}) AS verdict, row_number() OVER (ORDER BY block, position)
               FROM {schema}.stored_entries WHERE block > $1 AND block <= $2) stored
         JOIN (SELECT {VERDICT}, ordinality
               FROM json_populate_recordset(NULL::{schema}.stored_entries, $3::text::json) WITH ORDINALITY) judged
             ON ordinality = row_number
         WHERE verdict IS DISTINCT FROM ROW({VERDICT})"
    );
    let (after, through) = (i64::from(after.block), i64::from(through.block));
    let rows = snapshot.query(&sql, &[&after, &through, &json!(verdicts).to_string()]).await?;
    Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
}

async fn correct_verdicts(
    repair: &Transaction<'_>,
    schema: &Schema,
    verdicts: &[String],
) -> Result<(), MirrorError> {
    let sql = format!(
        "UPDATE {schema}.stored_entries stored SET ({VERDICT}) = (SELECT {VERDICT} FROM (SELECT judged.*) columns)
         FROM json_populate_recordset(NULL::{schema}.stored_entries, $1::text::json) judged
         WHERE (stored.block, stored.position) = (judged.block, judged.position)"
    );
    for chunk in verdicts.chunks(2000) {
        repair.execute(&sql, &[&format!("[{}]", chunk.join(","))]).await?;
    }
    Ok(())
}

/// The columns of a [`Verdict`].
const VERDICT: &str = "id, signer, type, subjects, digest, rejection, explanation";
