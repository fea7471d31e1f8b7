//! The report behind a verdict. The verdict signs the hash of its JSON text.

use std::collections::BTreeMap;

use qkernel_charter::{EntryId, Hash, Name};
use serde::{Deserialize, Serialize};

use crate::Version1;

/// What a harness made of a patch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The file's version.
    pub version: Version1,
    /// The patch.
    pub proposal: EntryId,
    /// The SHA-256 of the harness.
    pub harness: Hash,
    /// The state digest that the present rules were taken from.
    pub state: Hash,
    /// The run on the present rules.
    pub present: Trial,
    /// The run on the rules as the patch would leave them.
    pub staged: Trial,
    /// Whether the patch may go to the council.
    pub pass: bool,
    /// Why.
    pub why: String,
}

/// One run of a harness.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    /// The rules that it was given.
    pub rules: BTreeMap<Name, String>,
    /// The figures that it gave.
    pub figures: BTreeMap<Name, u64>,
    /// Why it gave none.
    pub fault: Option<String>,
}
