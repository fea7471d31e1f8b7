//! Short ways to write entries, and to say how they fare.

use std::fmt::Debug;

use qkernel_charter::{EntryId, Rejection};
use qkernel_scenario::{Story, TENANT};
use serde_json::{Value, json};

pub(crate) const CLERK: &str = "tenant-a/clerk";
pub(crate) const LOG: &str = "acme-host/main";
/// A hash, an id or an Ed25519 key.
pub(crate) const ZEROS: &str = "0000000000000000000000000000000000000000000000000000000000000000";

/// The cast's realm, where [`CLERK`] holds `tenant-a/md-1` for `fs.read`.
pub(crate) fn with_clerk() -> Story {
    let mut story = Story::founded();
    story.commission(CLERK, "md-1", &["fs.read"]);
    story
}

/// `body` with these fields set. A `null` takes its field away.
pub(crate) fn with(mut body: Value, changes: Value) -> Value {
    let fields = body.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    body
}

pub(crate) fn part(name: &str, allow: &[&str]) -> Value {
    json!({"type": "platform_grant", "part": name, "allow": allow})
}

pub(crate) fn break_glass(target: &str) -> Value {
    json!({"type": "break_glass", "target": target})
}

pub(crate) fn revoke(mandate_id: &str) -> Value {
    json!({"type": "revoke", "principal": TENANT, "mandate_id": mandate_id})
}

pub(crate) fn about(kind: &str, proposal: EntryId) -> Value {
    json!({"type": kind, "proposal": proposal})
}

pub(crate) fn texts(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// `expected` is the rejection's code, and perhaps a colon and the start of its text.
#[track_caller]
pub(crate) fn assert_rejected<T: Debug>(verdict: Result<T, Rejection>, expected: &str) {
    let rejection = verdict.expect_err(expected);
    let said = format!("{}: {rejection}", rejection.code());
    assert!(said.starts_with(expected), "expected {expected}\n but got {said}");
}
