//! Blocks that were saved from a node.

use std::path::Path;

use qkernel_hive::{Block, BlockId};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{BlockStatus, CheckedBlock, check_links};
use crate::Error;
use crate::file::read;

/// Checks each block of a saved `get_block_range` result, or of the whole reply. It may have gaps.
pub fn check_block_file(path: impl AsRef<Path>) -> Result<Vec<CheckedBlock>, Error> {
    #[derive(Deserialize)]
    struct Range<'a> {
        #[serde(borrow)]
        blocks: Option<Vec<&'a RawValue>>,
        result: Option<Box<Range<'a>>>,
    }

    let path = path.as_ref();
    let bad = |cause: String| Error::BadFile {
        path: path.to_owned(),
        what: "a range of blocks",
        cause,
        advice: "save a node's reply to block_api.get_block_range as UTF-8, and name that file",
    };
    let bytes = read(path, MAX_FILE_BYTES)?;
    // A node passes on bytes that are not UTF-8, which makes only their own block unverifiable.
    let text = String::from_utf8_lossy(&bytes);
    let range: Range<'_> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| bad(format!("{:.200}", error.to_string())))?;
    let blocks = range.blocks.or(range.result.and_then(|result| result.blocks));
    let blocks =
        blocks.filter(|it| !it.is_empty()).ok_or_else(|| bad("it holds no blocks".into()))?;

    let check = |(place, json): (usize, &RawValue)| {
        check(json.get()).ok_or_else(|| bad(format!("item {} has no block id", place + 1)))
    };
    let mut checked = blocks.into_iter().enumerate().map(check).collect::<Result<Vec<_>, _>>()?;
    check_links(&mut checked);
    Ok(checked)
}

fn check(json: &str) -> Option<CheckedBlock> {
    let error = match serde_json::from_str(json) {
        Ok(block) => return Some(CheckedBlock::of(&block)),
        Err(error) => error,
    };
    // Transactions may gain a form that we cannot read, but a header that fails is simply wrong.
    let mut outline: serde_json::Map<String, Value> = serde_json::from_str(json).ok()?;
    outline.insert("transactions".into(), Value::Array(Vec::new()));
    let id = |field| BlockId::deserialize(outline.get(field)?).ok().map(|id| id.number());
    let number = id("block_id").or_else(|| id("previous")?.checked_add(1))?;
    let (checked, cause) = (CheckedBlock::verified(number), format!("it cannot be read: {error}"));
    let is_signed =
        |block: &Block| block.header().signer(&block.witness_signature) == Ok(block.signing_key);
    let block = serde_json::from_value(outline.into()).ok().filter(is_signed);
    Some(match block.and_then(|block| CheckedBlock::of(&block).place) {
        None => checked.lowered(BlockStatus::Forged, cause),
        place => CheckedBlock { place, ..checked }.lowered(BlockStatus::Unverifiable, cause),
    })
}

const MAX_FILE_BYTES: u64 = 1 << 30;
