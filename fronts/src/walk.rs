//! Whether a call on a whole folder could reach a file that the agent may not.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use glob::{MatchOptions, Pattern};
use qkernel_charter::{Capabilities, Filters, InvalidValue, Request};
use qkernel_gateway::file_resource;
use walkdir::WalkDir;

use crate::Grant;
use crate::json::excerpt;

#[derive(Clone, Debug)]
pub(crate) struct Walk {
    pub(crate) action: String,
    pub(crate) root: String,
    /// The call opens only files with such a name.
    pub(crate) names: Option<Pattern>,
    /// Whether it goes where links point. Even if not, none may point at what a filter covers.
    pub(crate) follows_links: bool,
    /// The folder is moved or copied, and each entry is judged by the name that it gets under this one.
    pub(crate) new_root: Option<PathBuf>,
}

/// A [`Grant`], parsed.
pub(crate) struct Bounds {
    pub(crate) allow: Capabilities,
    pub(crate) deny: Filters,
    escalate: Filters,
    guard: Filters,
    pub(crate) is_observing: bool,
}

impl Walk {
    pub(crate) fn of(action: &str) -> Self {
        let (action, root) = (action.into(), String::new());
        Self { action, root, names: None, follows_links: false, new_root: None }
    }

    /// Narrows it to the names that `glob` matches, if every dialect of glob reads that alike.
    pub(crate) fn named(self, glob: &str) -> Self {
        let name = glob.strip_prefix("**/").unwrap_or(glob);
        let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"*._-".contains(&it));
        Self { names: Pattern::new(name).ok().filter(|_| is_plain && !name.is_empty()), ..self }
    }

    /// The request for a file that it could reach and that is denied, else for one that needs approval.
    pub(crate) fn find_restricted(&self, bounds: &Bounds) -> Result<Option<String>, String> {
        self.find_within(bounds, MOST_ENTRIES, PATIENCE)
    }

    fn find_within(
        &self,
        bounds: &Bounds,
        most_entries: usize,
        patience: Duration,
    ) -> Result<Option<String>, String> {
        let (began, mut held) = (Instant::now(), None);
        // The tool runs as this user, so what cannot be listed here is out of its reach too.
        let entries =
            WalkDir::new(&self.root).follow_links(self.follows_links).into_iter().flatten();
        for (seen, entry) in entries.enumerate() {
            if seen >= most_entries || began.elapsed() >= patience {
                let root = excerpt(&self.root);
                return Err(format!("{root} is too large to check; name a narrower folder"));
            }
            let name = entry.file_name().to_string_lossy();
            let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
            if self.names.as_ref().is_some_and(|names| !names.matches_with(&name, any_case)) {
                continue;
            }
            let may_lead_out = self.follows_links || entry.path_is_symlink();
            let path = match (&self.new_root, entry.path().to_str().filter(|_| !may_lead_out)) {
                (Some(new_root), _) => file_resource(
                    new_root.join(entry.path().strip_prefix(&self.root).unwrap_or(entry.path())),
                ),
                (None, Some(path)) => path.to_owned(),
                (None, None) => file_resource(entry.path()),
            };
            let request = format!("{}:{path}", self.action);
            let Ok(parsed) = Request::parse(&request) else { return Ok(Some(request)) };
            if bounds.guard.covering(&parsed).is_some() {
                return Ok(Some(request));
            }
            let is_outside = self.follows_links && bounds.allow.covering(&parsed).is_none();
            let is_denied = is_outside || bounds.deny.covering(&parsed).is_some();
            if is_denied && !bounds.is_observing {
                return Ok(Some(request));
            }
            let needs_approval = || bounds.escalate.covering(&parsed).is_some();
            if held.is_none() && (is_denied || needs_approval()) {
                held = Some(request);
            }
        }
        Ok(held)
    }
}

impl Bounds {
    pub(crate) fn of(grant: &Grant) -> Result<Self, InvalidValue> {
        let filters =
            |texts: &[String]| texts.iter().map(|it| it.parse()).collect::<Result<_, _>>();
        Ok(Self {
            allow: grant.capabilities.iter().map(|it| it.parse()).collect::<Result<_, _>>()?,
            deny: filters(&grant.deny)?,
            escalate: filters(&grant.escalate)?,
            guard: filters(&grant.guard)?,
            is_observing: grant.observing,
        })
    }

    pub(crate) fn denies(&self, request: &str) -> bool {
        let Ok(request) = Request::parse(request) else { return true };
        self.allow.covering(&request).is_none() || self.deny.covering(&request).is_some()
    }

    /// What to ask, if a program that is handed this path could break a filter with it.
    pub(crate) fn restricting_mention(&self, path: &str) -> Option<String> {
        let lists = [&self.guard, &self.deny, &self.escalate];
        let (read, write) = (format!("fs.read:{path}"), format!("fs.write:{path}"));
        let covered = |request: &str, list: &Filters| {
            Request::parse(request).is_ok_and(|it| list.covering(&it).is_some())
        };
        if lists.iter().any(|list| covered(&read, list)) {
            return Some(read);
        }
        covered(&write, &self.guard).then_some(write)
    }
}

const MOST_ENTRIES: usize = 200_000;
const PATIENCE: Duration = Duration::from_secs(4);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_past_its_entries_or_its_time_gives_up() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a"), "").unwrap();
        let walk = Walk { root: file_resource(folder.path()), ..Walk::of("fs.read") };
        let grant = r#"{"agent": "", "capabilities": ["fs.read"], "deny": [], "escalate": [],
            "guard": [], "rules": {}, "observing": false}"#;
        let bounds = Bounds::of(&serde_json::from_str(grant).unwrap()).unwrap();
        assert_eq!(walk.find_within(&bounds, 2, Duration::MAX), Ok(None));
        for (entries, patience) in [(1, Duration::MAX), (2, Duration::ZERO)] {
            assert!(walk.find_within(&bounds, entries, patience).unwrap_err().contains("narrower"));
        }
    }
}
