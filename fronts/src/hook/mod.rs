//! The hooks of coding agents. `docs/hooks.md` is the manual.

mod install;
mod shell;
mod starter;
mod tools;

use std::path::PathBuf;

pub use install::{Program, Scope, hook_line};
use qkernel_charter::Hash;
use serde::Deserialize;
use serde_json::{Value, json};
pub use starter::{STARTER_PLATFORM_GRANT, starter_mandate};
use tools::ToolUse;

use crate::delegate::no_answer;
use crate::plan::Plan;
use crate::{Delegate, Ending, Finish, json, traceparent};

/// What Claude Code, Codex, Gemini CLI or Cursor sends to a hook. Its name tells which.
#[derive(Debug, Deserialize)]
pub struct Event {
    hook_event_name: String,
    #[serde(default)]
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
    tool_use_id: Option<String>,
    #[serde(alias = "tool_output")]
    tool_response: Option<Value>,
    #[serde(alias = "error_message")]
    error: Option<Value>,
    cwd: Option<PathBuf>,
    session_id: Option<String>,
    agent_id: Option<String>,
    // The rest are Cursor's.
    conversation_id: Option<String>,
    workspace_roots: Option<Vec<PathBuf>>,
    command: Option<String>,
    file_path: Option<String>,
    mcp_server_name: Option<String>,
    output: Option<Value>,
    result_json: Option<Value>,
}

impl Event {
    /// Reads one. The error is safe to print.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        json::read_object(bytes).map_err(|why| format!("the hook's input is not an event: {why}"))
    }

    /// Whether its program wants an answer in Cursor's JSON.
    pub fn is_cursors(&self) -> bool {
        self.hook_event_name.starts_with(char::is_lowercase)
    }

    /// Lets the tool run, with any warning for the user, or gives why it must not.
    pub async fn handle(&self, delegate: &Delegate) -> Result<Option<String>, String> {
        let (tool, input) = (self.tool_name.as_str(), &self.tool_input);
        match self.hook_event_name.as_str() {
            "PostToolUse"
            | "AfterTool"
            | "postToolUse"
            | "afterShellExecution"
            | "afterMCPExecution" => self.finish(delegate, self.ending()).await,
            "PostToolUseFailure" | "postToolUseFailure" => {
                self.finish(delegate, Ending::Failed).await
            }
            // Cursor reports these a second time, in the events below.
            "preToolUse" if matches!(tool, "Shell" | "Read") || tool.starts_with("MCP:") => {
                Ok(None)
            }
            "PreToolUse" | "BeforeTool" | "preToolUse" => self.begin(delegate, tool, input).await,
            "beforeShellExecution" => {
                self.begin(delegate, "Shell", &json!({"command": self.command})).await
            }
            "beforeReadFile" => {
                let input = json!({"file_path": self.file_path});
                let warning = self.begin(delegate, "Read", &input).await?;
                // Cursor has read the file by now, and asks only whether the model may see it.
                self.finish(delegate, Ending::Succeeded).await.map(|_| warning)
            }
            "beforeMCPExecution" => {
                let server = self.mcp_server_name.as_deref().unwrap_or("unnamed");
                self.begin(delegate, &format!("mcp__{server}__{tool}"), input).await
            }
            other => Err(format!("qk does not know the event {}", json::excerpt(other))),
        }
    }

    async fn begin(
        &self,
        delegate: &Delegate,
        name: &str,
        input: &Value,
    ) -> Result<Option<String>, String> {
        let first_root = || self.workspace_roots.as_ref()?.first().cloned();
        let folder = self
            .cwd
            .clone()
            .filter(|cwd| cwd.is_absolute())
            .or_else(first_root)
            .unwrap_or_default();
        let plan = ToolUse { name, input, folder: &folder }.plan().unwrap_or_else(|why| Plan {
            objection: Some(why),
            ..Plan::of(format!("tool.use:{name}"))
        });
        // An approval covers these, and a model words its description anew each time.
        let mut input = input.clone();
        input
            .as_object_mut()
            .filter(|it| it.contains_key("command"))
            .map(|it| it.remove("description"));
        let arguments = json!({"tool": name, "input": input, "cwd": folder});

        let mut prepared = delegate.prepare(plan, &arguments).await.map_err(no_answer)?;
        prepared.ask.permit = Some(self.permit());
        let parent = self
            .session()
            .map(|it| traceparent::of_session(it, self.agent_id.as_deref().unwrap_or(it)));
        let ruling =
            delegate.client.begin(&prepared.ask, parent.as_deref()).await.map_err(no_answer)?;
        if ruling.permit.is_none() {
            return Err(prepared.explain(&ruling));
        }
        Ok(ruling.observing.then(|| match ruling.reason.as_str() {
            "granted" => "OBSERVE MODE: nothing but stops is refused".into(),
            _ => format!("{}: {}", json::excerpt(&ruling.request), ruling.explanation),
        }))
    }

    async fn finish(&self, delegate: &Delegate, ending: Ending) -> Result<Option<String>, String> {
        let mut finish = Finish::new(self.permit(), ending);
        let outputs = [&self.tool_response, &self.output, &self.result_json, &self.error];
        if let Some(output) = outputs.into_iter().flatten().next() {
            finish = finish.with_output(&output.to_string());
        }
        let finished = delegate.finish(finish).await;
        finished
            .map(|()| None)
            .map_err(|error| format!("The tool's outcome is not recorded: {error}."))
    }

    fn ending(&self) -> Ending {
        let error = self.tool_response.as_ref().and_then(|response| response.get("error"));
        let result = self.result_json.as_ref().and_then(|it| it.as_str()?.parse::<Value>().ok());
        let has_failed = error.is_some_and(|error| !error.is_null())
            || result.is_some_and(|it| it.get("isError") == Some(&Value::Bool(true)));
        if has_failed { Ending::Failed } else { Ending::Succeeded }
    }

    /// A name that the hooks before and after one use both arrive at, with no file between them.
    fn permit(&self) -> String {
        let (event, tool) = (self.hook_event_name.as_str(), self.tool_name.as_str());
        // Cursor's events for commands, MCP tools and reads carry no id.
        let of_use = match &self.tool_use_id {
            _ if event.ends_with("ShellExecution") => json!(["Shell", self.command]),
            _ if self.is_cursors() && tool == "Shell" => {
                json!(["Shell", self.tool_input.get("command")])
            }
            Some(id) if !event.ends_with("MCPExecution") => json!(id),
            _ => json!([tool, self.tool_input, self.file_path]),
        };
        let of_use = json!([self.session(), of_use]);
        Hash::of(of_use.to_string().as_bytes()).to_string()
    }

    fn session(&self) -> Option<&str> {
        self.session_id.as_deref().or(self.conversation_id.as_deref())
    }
}
