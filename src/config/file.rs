//! Reading the config, with errors that point at the line.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use qkernel_charter::Visible;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, Deserializer};

use super::spelling::respell_settings;

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    #[derive(Deserialize)]
    struct Format {
        version: Option<u64>,
    }
    let text = text_of(path)?;
    let explain = |error: toml::de::Error| {
        // The library's own message quotes the line, which may hold a database password.
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let problem = without_value(&error.message().replace('\n', "; "));
        anyhow!("{}:{line}: {}\n  {}", path.display(), Visible(&problem), next_step::<T>(&problem))
    };
    // First, or a later version's keys would be reported as misspelt.
    let version = toml::from_str::<Format>(&text).map_err(explain)?.version.unwrap_or(1);
    ensure!(
        version == VERSION,
        "{} is a config of version {version}, and this qk reads version {VERSION}; upgrade qk",
        path.display()
    );
    let mut settings = DeTable::parse(&text).map_err(explain)?;
    respell_settings(settings.get_mut());
    T::deserialize(Deserializer::from(settings)).map_err(explain)
}

fn text_of(path: &Path) -> anyhow::Result<String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read the config {name}; check its path"))?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "{name} is over the limit of {MAX_BYTES} bytes; check that it is the right file"
    );
    String::from_utf8(bytes)
        .ok()
        .with_context(|| format!("{name} is not UTF-8 text; save it as UTF-8"))
}

/// Serde quotes a string that stands where a list or a table should, and it may hold a secret.
fn without_value(problem: &str) -> String {
    let quoted = problem.strip_prefix("invalid type: string ");
    match quoted.and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((_, expected)) => format!("invalid type: string, expected {expected}"),
        None => problem.to_owned(),
    }
}

fn next_step<T: DeserializeOwned>(problem: &str) -> String {
    if let Some(place) = right_place::<T>(problem) {
        place
    } else if let Some(meant) = likely_meaning(problem) {
        format!("did you mean `{meant}`?")
    } else if problem.ends_with("expected a sequence") {
        r#"write it as a list, such as ["one", "two"]"#.to_owned()
    } else {
        "correct that line; docs/config.md lists every key".to_owned()
    }
}

/// Where a key belongs that is spelt right but stands in the wrong section. The parser itself
/// is asked, so there is no second list of keys to keep.
fn right_place<T: DeserializeOwned>(problem: &str) -> Option<String> {
    let key = quoted_words(problem.strip_prefix(UNKNOWN_KEY)?).next()?;
    let fault_in = |text: String| toml::from_str::<T>(&text).err();
    let takes_key = |heading: &str| {
        fault_in(format!("{heading}\n'{key}' = 0"))
            .is_none_or(|fault| !fault.message().starts_with(UNKNOWN_KEY))
    };
    if !key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') {
        return None;
    }
    if takes_key("") {
        return Some("move it to the top of the file, above every [section]".to_owned());
    }
    let top_level = fault_in("'' = 0".to_owned())?;
    let headings: Vec<_> = quoted_words(top_level.message())
        .map(|name| format!("[{name}]"))
        .filter(|heading| fault_in(heading.clone()).is_none() && takes_key(heading))
        .collect();
    (!headings.is_empty()).then(|| format!("move it under {}", headings.join(" or ")))
}

/// From serde's "unknown field `a`, expected one of `b`, `c`", the expected word that the unknown one is closest to.
fn likely_meaning(problem: &str) -> Option<&str> {
    let mut quoted = quoted_words(problem.strip_prefix("unknown ")?);
    let unknown = quoted.next()?.to_lowercase();
    let ranked = quoted.map(|known| (strsim::jaro_winkler(&unknown, known), known));
    ranked
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, known)| known)
}

fn quoted_words(problem: &str) -> impl Iterator<Item = &str> {
    problem.split('`').skip(1).step_by(2)
}

const UNKNOWN_KEY: &str = "unknown field ";
const VERSION: u64 = 1;
const MAX_BYTES: u64 = 1 << 20;
