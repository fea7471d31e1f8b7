//! `qk enclave run` and `qk enclave ask`.

use std::io::{IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use qkernel_airlock::{Domain, Ending, MAX_PAYLOAD_BYTES};
use qkernel_charter::{AgentId, Name, Visible};
use qkernel_relay::{Order, Remote, read_guest};
use serde_json::json;

use crate::output::{Output, note};

/// Run a WebAssembly guest in the enclave, for an agent
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if the job is refused or stopped.

Example:
  qk enclave run --agent tenant-a/clerk enclave/testbed/calls.wat --input fs.read:/data/q1.csv")]
pub(crate) struct RunArgs {
    /// A module, or its text
    file: PathBuf,

    /// Its input, or - for standard input
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    input: String,

    /// a lets it ask for shared memory too
    #[arg(long, value_parser = ["a", "b"], default_value = "b", ignore_case = true)]
    domain: String,

    #[command(flatten)]
    terms: Terms,
}

/// Give the enclave's model a task, for an agent
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if the job is refused or stopped.

Example:
  qk enclave ask --agent tenant-a/clerk 'Read the file /data/q1.csv.'")]
pub(crate) struct AskArgs {
    /// The task, or - for standard input
    prompt: String,

    #[command(flatten)]
    terms: Terms,
}

#[derive(clap::Args)]
struct Terms {
    /// The agent, as principal/name
    #[arg(long)]
    agent: AgentId,

    /// The run that it belongs to, which a council can stop by name
    #[arg(long, value_name = "NAME")]
    run: Option<Name>,

    /// The most that it may cost [default: 10000000, but at most half of what the mandate has left]
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,
}

impl RunArgs {
    pub(super) async fn run(self, remote: &Remote, output: Output) -> Result<ExitCode> {
        let domain = if self.domain.eq_ignore_ascii_case("a") { Domain::A } else { Domain::B };
        self.terms.run(Some((domain, read_guest(&self.file)?)), self.input, remote, output).await
    }
}

impl AskArgs {
    pub(super) async fn run(self, remote: &Remote, output: Output) -> Result<ExitCode> {
        self.terms.run(None, self.prompt, remote, output).await
    }
}

impl Terms {
    async fn run(
        self,
        guest: Option<(Domain, Vec<u8>)>,
        input: String,
        remote: &Remote,
        output: Output,
    ) -> Result<ExitCode> {
        let mut input = input.into_bytes();
        if input == b"-" {
            input.clear();
            std::io::stdin().take(MAX_PAYLOAD_BYTES as u64 + 1).read_to_end(&mut input)?;
        }
        let mut order = Order::new(self.agent, guest, input);
        (order.run, order.fuel) = (self.run, self.fuel);
        let finished = remote.run(order).await?;
        let (bytes, stopped) = match &finished.ending {
            Ending::Output(bytes) => (Some(bytes), None),
            Ending::Stopped { code, why } => (None, Some((code, why))),
        };
        let text = bytes.map(|it| String::from_utf8_lossy(it));
        if output.json {
            let refused: Vec<_> = finished
                .refused
                .iter()
                .map(|(request, code)| json!({"request": request, "reason": code}))
                .collect();
            let result = json!({
                "output": text, "reason": stopped.map(|it| it.0), "explanation": stopped.map(|it| it.1),
                "fuel": finished.fuel, "calls": finished.calls, "refusals": finished.refusals, "refused": refused,
                "record": finished.record.as_ref().map(|(log, index)| json!({"log": log, "index": index})),
            });
            output.result(&result, "")?;
        } else {
            if std::io::stdout().is_terminal() {
                text.unwrap_or_default()
                    .lines()
                    .try_for_each(|line| output.result(&(), Visible(line)))?;
            } else {
                std::io::stdout().write_all(bytes.map_or(&[], Vec::as_slice))?;
            }
            for (request, code) in &finished.refused {
                note(format_args!("refused {} ({})", Visible(request), Visible(code)));
            }
            stopped.inspect(|(code, why)| {
                note(format_args!("stopped ({}): {}", Visible(code), Visible(why)))
            });
            let record = finished
                .record
                .as_ref()
                .map(|(log, index)| format!(" [{log} #{index}]"))
                .unwrap_or_default();
            note(format_args!(
                "{} fuel, {} calls, {} refused{record}",
                finished.fuel, finished.calls, finished.refusals
            ));
        }
        Ok(ExitCode::from(u8::from(stopped.is_some())))
    }
}
