//! Telling an approver that it is their turn.

use std::ffi::OsString;
use std::fmt;
use std::process::Stdio;
use std::time::Duration;

use qkernel_hive::http;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Url};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use super::Escalation;
use crate::Error;

/// Where notices go. Each is the JSON `{"approver": ACCOUNT, "escalation": {...}}`, and may come twice.
#[derive(Clone)]
pub struct Notifier(Channel);

#[derive(Clone)]
enum Channel {
    Webhook(Client, Url),
    Command(OsString, Vec<OsString>),
}

impl Notifier {
    /// Posts each notice to an `http` or `https` URL, and follows no redirect.
    pub fn webhook(url: &str) -> Result<Self, Error> {
        // The text is never quoted, since a webhook's path is often its password.
        let url = http::parse_url(url)
            .ok_or(Error::BadNotifier("a webhook's URL must look like https://host/path"))?;
        let no_tls = Error::BadNotifier("an https webhook needs root certificates; install them");
        Ok(Self(Channel::Webhook(http::client_of(&url).build().map_err(|_| no_tls)?, url)))
    }

    /// Runs a program and its arguments, with no shell, and gives it each notice on standard input.
    pub fn command(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, Error> {
        let mut words = words.into_iter().map(Into::into);
        let program = words.next().ok_or(Error::BadNotifier("a command needs a program"))?;
        Ok(Self(Channel::Command(program, words.collect())))
    }

    /// Says whether it got through.
    pub(super) async fn deliver(&self, escalation: &Escalation) -> bool {
        let approver = escalation.approvers.get(escalation.turn);
        let notice = json!({"approver": approver, "escalation": escalation}).to_string();
        let span = tracing::warn_span!("escalation", id = %escalation.id);
        self.keep_sending(&notice, TIME_LIMIT, FIRST_PAUSE).instrument(span).await
    }

    async fn keep_sending(&self, notice: &str, time_limit: Duration, pause: Duration) -> bool {
        for attempt in 0..ATTEMPTS {
            let sent = timeout(time_limit, self.send(notice)).await;
            let Err(cause) = sent.unwrap_or_else(|_| Err("it took too long".into())) else {
                return true;
            };
            tracing::warn!(notifier = ?self, cause, "an approver was not told");
            sleep(pause * (1 << attempt)).await;
        }
        false
    }

    async fn send(&self, notice: &str) -> Result<(), String> {
        match &self.0 {
            Channel::Webhook(client, url) => {
                let request = client.post(url.clone()).header(CONTENT_TYPE, "application/json");
                let reply = request.body(notice.to_owned()).send().await;
                let status = reply.map_err(|error| error.without_url().to_string())?.status();
                if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
            }
            Channel::Command(program, arguments) => {
                let mut command = Command::new(program);
                command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null());
                let mut child = command.kill_on_drop(true).spawn().map_err(|it| it.to_string())?;
                if let Some(mut input) = child.stdin.take() {
                    // A program need not read it all.
                    let _ = input.write_all(format!("{notice}\n").as_bytes()).await;
                }
                let status = child.wait().await.map_err(|error| error.to_string())?;
                if status.success() { Ok(()) } else { Err(format!("it ended with {status}")) }
            }
        }
    }
}

impl fmt::Debug for Notifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Channel::Webhook(_, url) => write!(f, "webhook {}", url.origin().ascii_serialization()),
            Channel::Command(program, _) => write!(f, "command {}", program.display()),
        }
    }
}

const ATTEMPTS: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const TIME_LIMIT: Duration = Duration::from_secs(15);

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_notifier_gets_six_tries_and_each_has_a_time_limit() {
        let inbox = tempfile::NamedTempFile::new().unwrap();
        let words = ["sh", "-c", "cat >> \"$0\"; exit 1", inbox.path().to_str().unwrap()];
        let failing = Notifier::command(words).unwrap();
        assert!(!failing.keep_sending("hello", TIME_LIMIT, Duration::ZERO).await);
        assert_eq!(std::fs::read_to_string(inbox.path()).unwrap(), "hello\n".repeat(6));

        let slow = Notifier::command(["sleep", "30"]).unwrap();
        assert!(!slow.keep_sending("hello", Duration::from_millis(10), Duration::ZERO).await);
    }
}
