//! The calls that leave the enclave. The gateway decides each again, and records it in its own log.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use qkernel_airlock::{Answer, MAX_PAYLOAD_BYTES};
use qkernel_charter::Name;
use qkernel_gateway::{
    Access, Agent, Call, Completion, Error, FileError, Outcome, Refusal, Submission,
    SubmissionError,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

pub(crate) struct Outbound {
    pub(crate) agent: Agent,
    pub(crate) run: Option<Name>,
    pub(crate) request: String,
    pub(crate) payload: Vec<u8>,
    /// The program that the config names for its action.
    pub(crate) tool: Option<Vec<String>>,
}

impl Outbound {
    pub(crate) async fn carry_out(self) -> Answer {
        let result = match (self.parts().0, &self.tool) {
            ("fs.read" | "fs.write", None) => tokio::task::spawn_blocking(move || self.use_file())
                .await
                .map_err(Into::into)
                .flatten(),
            _ => self.under_permit().await,
        };
        result.map_or_else(|error| refusal_or_failure(&error), Answer::Done)
    }

    fn parts(&self) -> (&str, &str) {
        self.request.split_once(':').unwrap_or((&self.request, ""))
    }

    fn call(&self) -> Call<'_> {
        let call = Call::new(self.request.as_str()).with_detail(self.payload.as_slice());
        self.run.iter().fold(call, |call, run| call.in_run(run.as_str()))
    }

    /// The gateway resolves links, and decides on the file that it really opens.
    fn use_file(&self) -> Result<Vec<u8>> {
        let (action, path) = self.parts();
        ensure!(Path::new(path).is_absolute(), "give the file's absolute path");
        let access = if action == "fs.read" { Access::Read } else { Access::Write };
        let (mut file, mut bytes) = (self.agent.open_as(path, access, self.call())?, Vec::new());
        let used = match access {
            Access::Read => {
                let mut limited = std::io::Read::take(&mut file, MAX_PAYLOAD_BYTES as u64 + 1);
                std::io::Read::read_to_end(&mut limited, &mut bytes).map(drop)
            }
            _ => file.write_all(&self.payload),
        };
        let result = used.map_err(Into::into).and_then(|()| within_limit(bytes));
        file.finish(completion(&result))?;
        result
    }

    async fn under_permit(&self) -> Result<Vec<u8>> {
        let permit = self.agent.begin_async(self.call()).await?;
        let work = async {
            match (self.parts().0, &self.tool) {
                (_, Some(words)) => self.run_program(words).await,
                ("rule.patch", None) => self.hand_in_patch().await,
                (action, None) => {
                    bail!("the gateway has no tool for {action}; add one to enclave.tools")
                }
            }
        };
        let (result, completion) = tokio::select! {
            result = work => { let completion = completion(&result); (result, completion) }
            why = permit.signal().fired() => (Err(anyhow::anyhow!("it was cut short: {}", why.message)), Completion::Cancelled),
        };
        let why = result.as_ref().err().map(|error| format!("{error:#}")).unwrap_or_default();
        permit.finish(
            Outcome::from(completion).with_detail(result.as_deref().unwrap_or(why.as_bytes())),
        )?;
        result
    }

    /// `rule.patch:RULE`, with the payload `VALUE REASON`. Gives the proposal's id.
    async fn hand_in_patch(&self) -> Result<Vec<u8>> {
        let words = str::from_utf8(&self.payload).ok().and_then(|it| it.trim().split_once(' '));
        let (value, reason) = words.context("give the new value, a space and a reason")?;
        let value = value.parse::<u64>().map_or_else(|_| value.into(), Into::into);
        let patch = Submission::RulePatch {
            set: [(self.parts().1.parse()?, value)].into(),
            reason: reason.into(),
        };
        Ok(self.agent.submit(patch).await?.entry.to_string().into())
    }

    /// Nothing of the agent's is among the arguments, and none of the gateway's variables but `PATH` is passed on.
    async fn run_program(&self, words: &[String]) -> Result<Vec<u8>> {
        let (program, arguments) = words.split_first().context("the tool names no program")?;
        let mut child = Command::new(program)
            .args(arguments)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .envs([("QK_AGENT", self.agent.id()), ("QK_RESOURCE", self.parts().1)])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot start {program}"))?;
        let (mut stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        let (mut output, mut stdout) = (Vec::new(), stdout.take(MAX_PAYLOAD_BYTES as u64 + 1));
        let write = async move {
            // A tool need not read its input.
            let _ = stdin.write_all(&self.payload).await;
            anyhow::Ok(())
        };
        let read = async {
            stdout.read_to_end(&mut output).await?;
            within_limit(std::mem::take(&mut output))
        };
        let ((), output) = tokio::try_join!(write, read)?;
        let status = child.wait().await?;
        ensure!(status.success(), "the tool ended with {status}");
        Ok(output)
    }
}

fn refusal_or_failure(error: &anyhow::Error) -> Answer {
    match (error.downcast_ref::<Refusal>(), error.downcast_ref(), error.downcast_ref()) {
        (Some(refusal), ..) | (_, Some(FileError::Refused(refusal)), _) => {
            Answer::Refused(refusal.code().into())
        }
        (.., Some(Error::Submission(SubmissionError::Rejected(_)))) => {
            Answer::Refused("submission_refused".into())
        }
        _ => Answer::Failed(format!("{error:#}")),
    }
}

fn within_limit(bytes: Vec<u8>) -> Result<Vec<u8>> {
    ensure!(bytes.len() <= MAX_PAYLOAD_BYTES, "the result has more than {MAX_PAYLOAD_BYTES} bytes");
    Ok(bytes)
}

fn completion(result: &Result<Vec<u8>>) -> Completion {
    if result.is_ok() { Completion::Succeeded } else { Completion::Failed }
}
