//! The timeline.

use qkernel_charter::Message;
use qkernel_wording::title;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Instant;
use crate::failure::Result;
use crate::params::parsed;
use crate::pool::Snapshot;
use crate::select::{Order, Paged, Paging, Select};

/// A final entry of a known signer, and what the fold made of it.
#[derive(Deserialize, Serialize, ToSchema)]
pub(crate) struct Entry {
    pub(crate) block: u32,
    pub(crate) position: u32,
    pub(crate) time: Instant,
    pub(crate) transaction: Option<String>,
    pub(crate) id: String,
    pub(crate) required_auths: Vec<String>,
    pub(crate) required_posting_auths: Vec<String>,
    /// Null if it does not fit the grammar.
    pub(crate) r#type: Option<String>,
    /// What it asks, in one line.
    #[serde(deserialize_with = "summary")]
    pub(crate) summary: Option<String>,
    /// What it changed, such as `agent:tenant-a/clerk`.
    pub(crate) subjects: Vec<String>,
    pub(crate) accepted: bool,
    /// The code of its rejection.
    pub(crate) reason: Option<String>,
    /// The same in words.
    pub(crate) explanation: Option<String>,
    /// The state digest after it, if it was accepted.
    pub(crate) digest: Option<String>,
    pub(crate) json: String,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct EntryFilter {
    /// Words in its text, its signers or its rejection, in any case; or its id. Only the first 8 words count. One page
    /// looks through 20,000 entries at most, and may be empty and yet have a `next`.
    pub(crate) q: Option<String>,
    /// Only entries of this type.
    pub(crate) r#type: Option<String>,
    /// Only accepted entries, or only rejected ones.
    #[serde(default, deserialize_with = "parsed")]
    pub(crate) accepted: Option<bool>,
    /// Only entries that changed this, such as `agent:tenant-a/clerk` or `proposal:` and an id.
    pub(crate) subject: Option<String>,
    /// All but anchors, or only anchors.
    #[serde(default, deserialize_with = "parsed")]
    pub(crate) anchors: Option<bool>,
}

#[derive(Deserialize)]
struct Place {
    block: u32,
    position: u32,
}

impl Entry {
    pub(crate) async fn list(
        db: &Snapshot,
        filter: &EntryFilter,
        paging: &Paging,
    ) -> Result<Paged<Self>> {
        let mut select = Select::from(SOURCE, &[]).after(Order::Place, paging)?;
        if let Some(subject) = &filter.subject {
            // The planner takes any subject for a common one, and would walk the whole log to find its few entries.
            select = select.only("subjects @> ARRAY[?]", &[subject.trim()]).fenced("");
        }
        let select = select
            .matching("type = ?", filter.r#type.as_ref())
            .matching("accepted = ?::boolean", filter.accepted)
            .matching("(type IS NOT DISTINCT FROM 'anchor') = ?::boolean", filter.anchors);
        let paging = Paging { after: None, ..paging.clone() };
        let Some(words) = filter.q.as_deref().map(str::trim).filter(|words| !words.is_empty())
        else {
            return select.page(db, Order::Place, &paging).await;
        };
        if words.len() == 64 {
            let by_id = select
                .clone()
                .only("id = lower(?)", &[words])
                .page(db, Order::Place, &paging)
                .await?;
            if !by_id.items.is_empty() {
                return Ok(by_id);
            }
        }
        Self::search(db, select, words, &paging).await
    }

    async fn search(
        db: &Snapshot,
        among: Select,
        words: &str,
        paging: &Paging,
    ) -> Result<Paged<Self>> {
        let newest = "ORDER BY block DESC, position DESC";
        let window = among.clone().fenced(&format!("{newest} LIMIT {SEARCH_WINDOW}"));
        let found = words.split_whitespace().take(MAX_WORDS).fold(window, |found, word| {
            found.only(&format!("strpos(lower({HAYSTACK}), lower(?)) > 0"), &[word])
        });
        let mut page = found.page(db, Order::Place, paging).await?;
        if page.next.is_none() {
            let edge: Vec<Place> =
                among.all(db, &format!("{newest} OFFSET {SEARCH_WINDOW} - 1 LIMIT 2")).await?;
            if let [last, _] = edge.as_slice() {
                page.next = Some(format!("{}:{}", last.block, last.position));
            }
        }
        Ok(page)
    }
}

fn summary<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    Ok(Message::parse(&String::deserialize(json)?).ok().map(|message| title(&message.body)))
}

/// It leaves out the view's `body`, which would be parsed for every row that a search looks at.
const SOURCE: &str =
    "(SELECT block, position, time, transaction, id, required_auths, required_posting_auths, type,
    subjects, accepted, reason, explanation, digest, json, json AS summary FROM entries) entries";
const HAYSTACK: &str = "concat_ws(' ', json, id, transaction, required_auths, required_posting_auths, subjects, reason, explanation)";
const SEARCH_WINDOW: usize = 20_000;
const MAX_WORDS: usize = 8;
