//! All that one tool call would touch, as a front works it out on the agent's side of the gateway.

use std::path::{Component, Path};

use serde_json::Value;

use crate::walk::{Bounds, Walk};
use crate::{Ask, resource};

#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub(crate) requests: Vec<String>,
    pub(crate) walks: Vec<Walk>,
    /// Paths that it may touch. They need no grant, but no filter may cover them.
    pub(crate) mentions: Vec<String>,
    /// Why a person must look, if a part of it is not understood.
    pub(crate) doubt: Option<String>,
    /// Why it cannot be allowed.
    pub(crate) objection: Option<String>,
    pub(crate) cost: Option<(u64, String)>,
}

impl Plan {
    pub(crate) fn of(request: String) -> Self {
        Self { requests: vec![request], ..Self::default() }
    }

    pub(crate) fn need(&mut self, request: String) {
        if !self.requests.contains(&request) {
            self.requests.push(request);
        }
    }

    /// Asks for an action on a file, and gives the path to pass on in its place.
    pub(crate) fn file(&mut self, action: &str, path: &Path) -> Option<String> {
        if leads_through_this_process(path) {
            self.object("its path leads through /proc/self; name the file itself".into());
        }
        let resolved = resource::file(path).ok();
        // The gateway refuses what has no spelling, and records that.
        let written = || qkernel_gateway::file_resource(path);
        let shown = if path.is_absolute() { written() } else { path.display().to_string() };
        self.need(format!("{action}:{}", resolved.as_ref().unwrap_or(&shown)));
        resolved
    }

    /// The same for a file, or for a folder and what `walk` reaches in it.
    pub(crate) fn tree(&mut self, path: &Path, walk: Walk) -> Option<String> {
        let root = self.file(&walk.action, path)?;
        if Path::new(&root).is_dir() {
            self.walks.push(Walk { root: root.clone(), ..walk });
        }
        Some(root)
    }

    /// Asks for an action on a URL, and gives the URL to pass on in its place.
    pub(crate) fn url(&mut self, action: &str, text: &str) -> Option<String> {
        match resource::url(text) {
            Ok((url, resource)) => {
                self.need(format!("{action}:{resource}"));
                Some(url.into())
            }
            Err(why) => {
                self.need(action.into());
                self.object(format!("{}: {why}", crate::json::excerpt(text)));
                None
            }
        }
    }

    pub(crate) fn object(&mut self, why: String) {
        self.objection.get_or_insert(why);
    }

    pub(crate) fn doubt(&mut self, why: impl Into<String>) {
        self.doubt.get_or_insert(why.into());
    }

    /// Adds the requests that the walks and mentions turn up, and gives what to tell the agent if
    /// one of those is refused.
    pub(crate) fn survey(&mut self, bounds: &Bounds) -> Vec<(String, String)> {
        let mut notes = Vec::new();
        for walk in std::mem::take(&mut self.walks) {
            match walk.find_restricted(bounds) {
                Ok(None) => {}
                Ok(Some(request)) => {
                    let root = crate::json::excerpt(&walk.root);
                    let note = format!("The call could reach it in {root}; name a narrower folder");
                    self.need(request.clone());
                    notes.push((request, note));
                }
                Err(why) => self.object(why),
            }
        }
        for path in std::mem::take(&mut self.mentions) {
            if let Some(request) = bounds.restricting_mention(&path) {
                self.need(request);
            }
        }
        notes
    }

    pub(crate) fn into_ask(mut self, arguments: &Value) -> Ask {
        if self.requests.len() > MOST_REQUESTS {
            self.requests.truncate(1);
            self.object(format!("it touches over {MOST_REQUESTS} things; do less in one call"));
        }
        let needs_approval = self.doubt.is_some();
        let mut requests =
            needs_approval.then(|| OPAQUE.to_owned()).into_iter().chain(self.requests);
        let (cost, unit) = self.cost.unzip();
        Ask {
            request: requests.next().unwrap_or_default(),
            also: requests.collect(),
            arguments: serde_json::value::to_raw_value(arguments).ok(),
            cost,
            unit,
            needs_approval,
            objection: self.objection,
            ..Ask::default()
        }
    }
}

/// Whether the tool could find a file there, though this process may not.
pub(crate) fn may_exist(path: &Path) -> bool {
    // An earlier command of the line can make the folder that `..` climbs out of.
    let resolved = qkernel_gateway::file_resource(path);
    path.exists()
        || Path::new(&resolved).components().any(|it| it == Component::ParentDir)
        || leads_through_this_process(path)
}

/// `/proc/self/cwd` and `/dev/fd` lead elsewhere for the process that runs the tool.
fn leads_through_this_process(path: &Path) -> bool {
    let own = format!("/proc/{}", std::process::id());
    path.ancestors().skip(1).any(|it| it.canonicalize().is_ok_and(|it| it.starts_with(&own)))
}

/// Stands for whatever a command that is not understood may do. It always needs approval.
pub(crate) const OPAQUE: &str = "shell.opaque";
const MOST_REQUESTS: usize = 250;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_touches_over_250_things_is_objected_to() {
        for count in [250, 251] {
            let requests = (0..count).map(|n| format!("fs.read:/{n}")).collect();
            let ask = Plan { requests, ..Plan::default() }.into_ask(&Value::Null);
            assert_eq!(ask.objection.is_some(), count > 250);
        }
    }
}
