//! An evidence bundle: a history, logs and what they show, in one tar file that verifies offline.

mod archive;
mod stage;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use qkernel_charter::{Hash, Realm, Visible};
use qkernel_history::{Mark, Until};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::error::failed;
use crate::evidence::Ordered;
use crate::{Error, Evidence, Kind, Replay, Report, Scope, Summary, audit};

/// Which keys go in a bundle. Whoever gets the bundle can read what they open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Disclose {
    /// None.
    Nothing,
    /// Those of the resources that the auditor can read, and none of any detail.
    Resources,
}

/// A bundle, and the audit of what it holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Bundled {
    /// The SHA-256 of the whole file, which a `finding` can pin as its `report`.
    pub sha256: Hash,
    /// Where the bundle's content does not bear out what it claims. Empty if it is sound.
    pub discrepancies: Vec<String>,
    /// The audit, made afresh from its content.
    pub report: Report,
}

/// `manifest.json`, the first file of a bundle.
#[derive(Serialize, Deserialize)]
struct Manifest {
    format: String,
    history: Summary,
    /// Blocks with no entry whose time is known.
    blocks: Vec<Mark>,
    is_skeleton_only: bool,
    scope: BTreeSet<Scope>,
    /// The log that each folder under `logs/` holds.
    logs: Vec<String>,
    /// The order that each folder under `ranges/` answers.
    ranges: Vec<Ordered>,
    files: BTreeMap<String, Hash>,
    /// The kinds of finding that its maker looked for. It claims nothing about any other.
    kinds: BTreeSet<String>,
    /// For each log, the kind and the first and last record of each finding.
    findings: Vec<Vec<(String, u64, u64)>>,
}

#[derive(Deserialize)]
struct Labelled {
    format: String,
}

/// Writes a new bundle. The same history and evidence always give the same bytes.
pub fn write_bundle(
    replay: &Replay,
    evidence: &Evidence,
    disclose: Disclose,
    path: impl AsRef<Path>,
) -> Result<Bundled, Error> {
    let (path, folder) = (path.as_ref(), scratch()?);
    stage::copy(replay, evidence, disclose, folder.path())?;
    let has_entry = |mark: &&Mark| {
        replay.count_through(mark.block) > replay.count_through(mark.block.saturating_sub(1))
    };
    let mut manifest = Manifest {
        format: FORMAT.into(),
        history: replay.summary(),
        blocks: replay.calendar().marks().iter().filter(|mark| !has_entry(mark)).copied().collect(),
        is_skeleton_only: evidence.is_skeleton_only,
        scope: evidence.scope.clone(),
        logs: evidence.logs.iter().map(|log| log.name.clone()).collect(),
        ranges: evidence.ranges.iter().map(|range| range.ordered.clone()).collect(),
        files: archive::hashes(folder.path())?,
        kinds: known_kinds(),
        findings: Vec::new(),
    };
    // What it claims must follow from its own content, which may lack keys that the auditor has.
    let report = manifest.audit(folder.path())?;
    manifest.findings = findings_of(&report, &manifest.kinds);
    let (json, file) = (serde_json::to_vec_pretty(&manifest), folder.path().join(MANIFEST));
    json.map_err(Into::into)
        .and_then(|json| fs::write(&file, json))
        .map_err(failed("write", &file))?;
    archive::pack(
        folder.path(),
        [MANIFEST].into_iter().chain(manifest.files.keys().map(String::as_str)),
        path,
    )?;
    Ok(Bundled { sha256: archive::hash(path)?, discrepancies: Vec::new(), report })
}

/// Audits a bundle's content again, with no network, and holds the result against its claims.
pub fn verify_bundle(path: impl AsRef<Path>) -> Result<Bundled, Error> {
    let (path, folder) = (path.as_ref(), scratch()?);
    let bad = |cause: String| Error::BadFile {
        path: path.to_owned(),
        what: "an evidence bundle that this release can read",
        cause: format!("{cause:.300}"),
        advice: "get the file again from whoever made it",
    };
    let sha256 = archive::hash(path)?;
    archive::unpack(path, folder.path()).map_err(|error| bad(error.to_string()))?;
    let json =
        fs::read(folder.path().join(MANIFEST)).map_err(|_| bad(format!("it has no {MANIFEST}")))?;
    // The format comes first, since a later version may have changed all else.
    let Labelled { format } =
        serde_json::from_slice(&json).map_err(|error| bad(error.to_string()))?;
    if format != FORMAT {
        return Err(Error::OtherFormat { path: path.to_owned(), format: format!("{format:.64}") });
    }
    let manifest: Manifest =
        serde_json::from_slice(&json).map_err(|error| bad(error.to_string()))?;
    if manifest.logs.is_empty() && manifest.ranges.is_empty() {
        return Err(bad("it lists no log and no range".into()));
    }
    let known = known_kinds();
    if let Some((kind, ..)) = manifest.findings.iter().flatten().find(|it| !known.contains(&it.0)) {
        return Err(Error::OtherKind { path: path.to_owned(), kind: format!("{kind:.64}") });
    }

    let mut files = archive::hashes(folder.path())?;
    files.remove(MANIFEST);
    let names: BTreeSet<&String> = files.keys().chain(manifest.files.keys()).collect();
    let changed = names.into_iter().filter(|name| files.get(*name) != manifest.files.get(*name));
    let mut discrepancies: Vec<String> = changed
        .map(|name| format!("{} is not the file that the manifest lists", Visible(name)))
        .collect();
    let manifest = Manifest { files, ..manifest };
    let report = manifest.audit(folder.path())?;
    if report.history != manifest.history {
        discrepancies.push("its history does not give the block and digest that it claims".into());
    }
    if findings_of(&report, &manifest.kinds) != manifest.findings
        || report.logs.iter().map(|it| it.log.as_str()).ne(manifest.names())
    {
        discrepancies.push("its logs do not give the findings that it claims".into());
    }
    Ok(Bundled { sha256, discrepancies, report })
}

impl Manifest {
    fn audit(&self, folder: &Path) -> Result<Report, Error> {
        let realm = Realm::new(self.history.realm.clone(), self.history.genesis);
        let mut replay = Replay::of_file(realm, folder.join(stage::HISTORY), Until::Final)?;
        self.blocks.iter().for_each(|mark| replay.reach(*mark));
        audit(&replay, &stage::evidence(folder, self)?)
    }

    /// The logs, then those of the ranges, as the folders under `keys/` count them.
    fn names(&self) -> impl Iterator<Item = &str> {
        self.logs.iter().map(String::as_str).chain(self.ranges.iter().map(|it| it.log.as_str()))
    }
}

fn findings_of(report: &Report, kinds: &BTreeSet<String>) -> Vec<Vec<(String, u64, u64)>> {
    let outline = |log: &crate::LogReport| {
        let all = log.findings.iter().map(|it| (it.kind.to_string(), it.first, it.last));
        all.filter(|(kind, ..)| kinds.contains(kind)).collect()
    };
    report.logs.iter().map(outline).collect()
}

fn known_kinds() -> BTreeSet<String> {
    <Kind as strum::VariantArray>::VARIANTS.iter().map(Kind::to_string).collect()
}

fn scratch() -> Result<TempDir, Error> {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir();
    folder.map_err(failed("make a folder in", &std::env::temp_dir()))
}

const FORMAT: &str = "qkernel-evidence/1";
const MANIFEST: &str = "manifest.json";
