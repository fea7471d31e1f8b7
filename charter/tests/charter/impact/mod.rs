//! What a signer is shown of an entry.

mod agents;
mod diffs;
mod tallies;

use qkernel_charter::Outlook;
use qkernel_scenario::{Draft, Story};
use serde_json::{Value, json};

use crate::shorthand::with;

fn outlook_of(story: &Story, act: Value) -> Outlook {
    let draft = Draft::new(&[], with(act, json!({"reason": "why not"})));
    Outlook::of_proposal(&story.realm, &draft.json, story.time).unwrap()
}

fn outlook_after(story: &mut Story, draft: Draft) -> Outlook {
    let before = story.realm.clone();
    let changes = story.apply(draft).unwrap().changes;
    Outlook::between(&before, &story.realm, &changes, story.time)
}
