//! Each coding agent's settings, and our hook's place in them.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Map, Value, json};

use crate::error::During;
use crate::{Error, disk, json};

/// A coding agent.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is a product's name")]
pub enum Program {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
}

/// Whose settings hold the hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope<'a> {
    /// The machine's, under this root. Its users cannot switch these off.
    Managed(&'a Path),
    /// Those in a home or project folder.
    Folder(&'a Path),
}

/// The shell line that runs `words`, and that refuses even if they cannot start.
pub fn hook_line<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String, Error> {
    let command = shlex::try_join(words).map_err(|error| Error::Settings(error.to_string()))?;
    Ok(command + TAIL)
}

impl Program {
    /// All of them.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// The file that holds its hooks.
    pub fn settings(self, scope: Scope<'_>) -> PathBuf {
        let (in_folder, on_linux, on_mac) = match self {
            Self::ClaudeCode => (
                ".claude/settings.json",
                "claude-code/managed-settings.json",
                "ClaudeCode/managed-settings.json",
            ),
            Self::Codex => (".codex/hooks.json", "codex/hooks.json", ""),
            Self::Gemini => {
                (".gemini/settings.json", "gemini-cli/settings.json", "GeminiCli/settings.json")
            }
            Self::Cursor => (".cursor/hooks.json", "cursor/hooks.json", "Cursor/hooks.json"),
        };
        match scope {
            Scope::Folder(folder) => folder.join(in_folder),
            Scope::Managed(root) if cfg!(target_os = "macos") && !on_mac.is_empty() => {
                root.join("Library/Application Support").join(on_mac)
            }
            Scope::Managed(root) => root.join("etc").join(on_linux),
        }
    }

    /// Puts `line` in the file in place of any earlier line of ours, or with `None` only takes those
    /// out. Every other setting is kept.
    pub fn install(self, path: &Path, line: Option<&str>) -> Result<(), Error> {
        // A link into a folder of dotfiles stays a link.
        let path = &PathBuf::from(qkernel_gateway::file_resource(path));
        let mut settings = read(path)?;
        let before = settings.clone();
        let misshapen = || {
            Error::Settings(format!("the hooks in {} are not lists; correct them", path.display()))
        };
        if self == Self::Cursor && line.is_some() {
            settings.entry("version").or_insert(1.into());
        }
        let hooks =
            settings.entry("hooks").or_insert(json!({})).as_object_mut().ok_or_else(misshapen)?;
        for event in self.events() {
            let entries =
                hooks.entry(*event).or_insert(json!([])).as_array_mut().ok_or_else(misshapen)?;
            entries.retain_mut(|entry| {
                match entry.get_mut("hooks").and_then(Value::as_array_mut) {
                    Some(group) => {
                        group.extract_if(.., |it| ours(it).is_some()).count() == 0
                            || !group.is_empty()
                    }
                    None => ours(entry).is_none(),
                }
            });
            entries.extend(line.map(|line| self.entry(line)));
            if entries.is_empty() {
                hooks.remove(*event);
            }
        }
        if hooks.is_empty() {
            settings.remove("hooks");
        }
        if settings != before {
            let mode = fs::metadata(path).map_or(0o644, |it| it.permissions().mode());
            let text = format!("{:#}\n", Value::from(settings));
            disk::replace(path, text.as_bytes(), mode).during("write", path)?;
        }
        Ok(())
    }

    /// Our line in the file, and whether the file also switches hooks off.
    pub fn installed(self, path: &Path) -> Result<Option<(String, bool)>, Error> {
        let settings = read(path)?;
        let entries =
            self.events().first().and_then(|event| settings.get("hooks")?.get(event)?.as_array());
        let groups =
            entries.into_iter().flatten().filter_map(|entry| entry.get("hooks")?.as_array());
        let line = entries.into_iter().chain(groups).flatten().find_map(ours);
        Ok(line
            .map(|line| (line.to_owned(), settings.get("disableAllHooks") == Some(&true.into()))))
    }

    fn events(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &["PreToolUse", "PostToolUse", "PostToolUseFailure"],
            Self::Codex => &["PreToolUse", "PostToolUse"],
            Self::Gemini => &["BeforeTool", "AfterTool"],
            Self::Cursor => &[
                "preToolUse",
                "beforeShellExecution",
                "beforeReadFile",
                "beforeMCPExecution",
                "postToolUse",
                "postToolUseFailure",
                "afterShellExecution",
                "afterMCPExecution",
            ],
        }
    }

    /// With no matcher, so that it sees every tool. The time is three times what `qk hook` allows itself.
    fn entry(self, line: &str) -> Value {
        match self {
            Self::ClaudeCode => {
                json!({"hooks": [{"type": "command", "command": line, "timeout": 30, "onFailure": "block"}]})
            }
            Self::Codex => json!({"hooks": [{"type": "command", "command": line, "timeout": 30}]}),
            Self::Gemini => {
                json!({"hooks": [{"type": "command", "command": line, "timeout": 30_000}]})
            }
            Self::Cursor => json!({"command": line, "timeout": 30, "failClosed": true}),
        }
    }
}

fn read(path: &Path) -> Result<Map<String, Value>, Error> {
    let text = match fs::read_to_string(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => String::new(),
        other => other.during("read", path)?,
    };
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(Map::new()),
        text => json::read_object(text.as_bytes()).map_err(|why| {
            Error::Settings(format!(
                "{} is left as it is, since it is not plain JSON: {why}",
                path.display()
            ))
        }),
    }
}

fn ours(hook: &Value) -> Option<&str> {
    hook.get("command")?.as_str().filter(|line| line.ends_with(TAIL))
}

const TAIL: &str = " || { [ $? = 2 ] || echo 'qk hook could not run, so the call is refused; run qk doctor' >&2; exit 2; }";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_golden_hook_line_is_still_known_as_ours() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("settings.json");
        fs::write(&path, include_str!("../../golden/claude-code.json")).unwrap();
        assert!(Program::ClaudeCode.installed(&path).unwrap().is_some());
        Program::ClaudeCode.install(&path, None).unwrap();
        assert_eq!(fs::read_to_string(path).unwrap(), "{}\n");
    }
}
