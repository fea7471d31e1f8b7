//! Where notices go.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use qkernel_charter::Visible;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::notice::Notice;
use crate::http::Endpoint;
use crate::json::merged;
use crate::output::{Page, Tone};
use crate::session::Session;

pub(crate) enum Sink {
    Terminal,
    Webhook(Endpoint),
    /// A line for the shell. A notice reaches it as data, and never becomes a part of that line.
    Command(String),
}

impl Sink {
    /// What tells it from every other sink. It may be a secret.
    pub(super) fn identity(&self) -> String {
        match self {
            Self::Terminal => "terminal".to_owned(),
            Self::Webhook(endpoint) => format!("webhook {}", endpoint.url()),
            Self::Command(line) => format!("command {line}"),
        }
    }

    pub(super) async fn deliver(&self, notice: &Notice, session: &mut Session<'_>) -> Result<()> {
        let text = format!("[{}] {}", notice.realm, Visible(&notice.summary));
        match self {
            Self::Terminal => {
                let is_grave = ["stop", "keys", "deadline", "blind"].contains(&notice.kind);
                let mut page = Page::default();
                page.line(if is_grave { Tone::Warning } else { Tone::Plain }, text);
                page.line(Tone::Faint, format_args!("  {}", notice.command));
                if let Some(link) = &notice.link {
                    page.line(Tone::Faint, format_args!("  or from a phone wallet: {link}"));
                    // In a log it would be thirty lines of noise.
                    let code = link.qr_code().filter(|_| std::io::stdout().is_terminal());
                    page.lines(Tone::Picture, &code.map(|it| it.text()).unwrap_or_default());
                }
                session.answer(json!(notice), &page)?;
                ensure!(!session.output.is_closed(), "nobody reads standard output any more");
            }
            Self::Webhook(endpoint) => {
                let link = notice.link.as_ref().map(|it| format!("\n{it}")).unwrap_or_default();
                // Chat services read `text`, in which these three characters would make links and mentions.
                let text = format!("{text}\n{}{link}", notice.command)
                    .replace('&', "&amp;")
                    .replace('<', "&lt;")
                    .replace('>', "&gt;");
                endpoint
                    .post(&merged([json!(notice), json!({"text": text})]))
                    .await
                    .context("the webhook failed")?;
            }
            Self::Command(line) => run_within(COMMAND_TIMEOUT, line, notice, &text).await?,
        }
        Ok(())
    }
}

async fn run_within(limit: Duration, line: &str, notice: &Notice, text: &str) -> Result<()> {
    let outcome = tokio::time::timeout(limit, run(line, notice, text)).await;
    outcome
        .with_context(|| format!("the command did not end in {} seconds", limit.as_secs()))?
        .context("the command failed")
}

async fn run(line: &str, notice: &Notice, text: &str) -> Result<()> {
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(shell);
    command.args([flag, line]).env("QK_NOTICE", text).env("QK_NOTICE_KIND", notice.kind);
    command.env_remove("QK_KEY").env_remove("QK_PASSPHRASE");
    let mut child =
        command.stdin(Stdio::piped()).stdout(std::io::stderr()).kill_on_drop(true).spawn()?;
    if let Some(mut input) = child.stdin.take() {
        // A command need not read it.
        let _ = input.write_all(format!("{}\n", json!(notice)).as_bytes()).await;
    }
    let status = child.wait().await?;
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_command_that_does_not_end_in_time_is_a_failure() {
        let (key, realm, summary, command) = Default::default();
        let notice = Notice { key, kind: "stop", realm, id: None, summary, command, link: None };
        let outcome = run_within(Duration::from_millis(50), "exec sleep 60", &notice, "").await;
        assert!(outcome.unwrap_err().to_string().contains("did not end"));
    }
}
