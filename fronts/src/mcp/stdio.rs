//! The proxy between this process's standard streams and a server that it starts.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use qkernel_charter::Hash;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::admission::{Step, respond_or_pass};
use super::link::{Link, Waiting};
use super::message::{INVALID_REQUEST, MAX_MESSAGE_BYTES, Message};
use super::streams::{self, Output};
use super::{Mapping, Proxy, pin};
use crate::Error;

/// A server that speaks on its standard streams, with the processes that it starts.
struct Server {
    child: Child,
    group: Option<Pid>,
    link: Arc<Pipe>,
}

struct Pipe {
    waiting: Waiting,
    input: Mutex<Option<ChildStdin>>,
}

impl Proxy {
    /// Starts the server and stands before it, until either side ends or `stop` is cancelled.
    pub async fn serve_stdio(self, command: Command, stop: CancellationToken) -> Result<(), Error> {
        let unusable =
            |cause| Error::Io { action: "use", path: "the standard streams".into(), cause };
        let (input, client) =
            (streams::input().map_err(unusable)?, Output::open().map_err(unusable)?);
        let (proxy, client, (server, output)) =
            (Arc::new(self), Arc::new(client), Server::start(command)?);
        let (link, mut exchanges): (Arc<dyn Link>, _) =
            (Arc::clone(&server.link) as _, JoinSet::new());
        let parts = (Arc::clone(&proxy), Arc::clone(&link), Arc::clone(&client));
        let mut listening = tokio::spawn(listen(output, Arc::clone(&link), move |line| {
            let (proxy, link, client) = parts.clone();
            async move {
                if let Some(passed) = proxy.take_from_server(&*link, line).await {
                    client.write_line(passed).await;
                }
            }
        }));
        let relaying = async {
            let mut input = BufReader::with_capacity(64 << 10, input);
            while let Some(line) = next_line(&mut input).await {
                while exchanges.try_join_next().is_some() {}
                proxy.relay(line, &link, &client, &mut exchanges).await;
            }
            // A client that wrote all its requests and closed still reads the responses.
            let _ =
                timeout(5 * GRACE, async { while exchanges.join_next().await.is_some() {} }).await;
        };
        let has_left = tokio::select! {
            () = relaying => false,
            () = stop.cancelled() => false,
            _ = &mut listening => true,
        };
        let status = server.end().await;
        link.waiting().fail_all("has ended");
        let _ = timeout(GRACE, exchanges.join_all()).await;
        let _ = timeout(GRACE, client.close()).await;
        if has_left {
            Err(Error::Upstream(format!("ended by itself, with {status}")))
        } else {
            Ok(())
        }
    }

    /// Returns once the server has the message, so that messages keep their order.
    async fn relay(
        self: &Arc<Self>,
        line: Line,
        link: &Arc<dyn Link>,
        client: &Arc<Output>,
        exchanges: &mut JoinSet<()>,
    ) {
        let too_long =
            |TooLong| Message::error(Value::Null, INVALID_REQUEST, "the message has over 32 MiB");
        let step = match line.map_err(too_long).and_then(|line| Message::from_client(&line)) {
            Ok(message) => self.admit(link, message).await,
            Err(reply) => Step::Answer(reply),
        };
        match step {
            Step::Answer(reply) => client.write_line(reply.to_bytes()).await,
            Step::Forward(message) => drop(link.send(&message).await),
            Step::Exchange(exchange) => {
                if let Err(why) = link.send(&exchange.request).await {
                    link.waiting().fail(&exchange.request.id(), &why);
                }
                let client = Arc::clone(client);
                exchanges
                    .spawn(exchange.conclude(async move |bytes| client.write_line(bytes).await));
            }
        }
    }
}

impl Mapping {
    /// The value of the rule that pins this mapping and the tools of the server that `command` starts.
    pub async fn digest_with_command(&self, command: Command) -> Result<Hash, Error> {
        let (server, output) = Server::start(command)?;
        let link: Arc<dyn Link> = Arc::clone(&server.link) as _;
        tokio::spawn(listen(output, Arc::clone(&link), move |line| {
            std::future::ready(respond_or_pass(&*link, line).is_some())
        }));
        let digest = pin::digest_of(&*server.link, self.digest).await;
        server.end().await;
        digest
    }
}

impl Server {
    fn start(mut command: Command) -> Result<(Self, ChildStdout), Error> {
        // What lets the proxy speak for the agent is not the server's to have.
        let own =
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"QK_"));
        for (name, _) in own {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).kill_on_drop(true);
        let program = command.as_std().get_program().into();
        let mut child =
            command.spawn().map_err(|cause| Error::Io { action: "start", path: program, cause })?;
        let output = child.stdout.take().ok_or_else(|| Error::Upstream("has no output".into()))?;
        let link =
            Arc::new(Pipe { waiting: Waiting::default(), input: Mutex::new(child.stdin.take()) });
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok((Self { child, group, link }, output))
    }

    /// Closes its input, then asks it to end, then makes it. Gives how it ended.
    async fn end(mut self) -> String {
        let _ = timeout(GRACE, async { self.link.input.lock().await.take() }).await;
        for signal in [Some(Signal::TERM), Some(Signal::KILL), None] {
            if let Ok(Ok(status)) = timeout(GRACE, self.child.wait()).await {
                return status.to_string();
            }
            if let Some((group, signal)) = self.group.zip(signal) {
                let _ = kill_process_group(group, signal);
            }
        }
        "no status".into()
    }
}

#[async_trait]
impl Link for Pipe {
    fn waiting(&self) -> &Waiting {
        &self.waiting
    }

    async fn send(&self, message: &Message) -> Result<(), String> {
        let mut line = message.to_bytes();
        line.push(b'\n');
        let mut input = self.input.lock().await;
        let written =
            timeout(15 * GRACE, input.as_mut().ok_or("has ended")?.write_all(&line)).await;
        if !matches!(written, Ok(Ok(()))) {
            // Half a line would run into the next.
            *input = None;
            return Err("does not read its input".into());
        }
        Ok(())
    }
}

/// Hands on each of the server's lines, until it ends.
async fn listen<F: Future>(output: ChildStdout, link: Arc<dyn Link>, take: impl Fn(Vec<u8>) -> F) {
    let mut output = BufReader::with_capacity(64 << 10, output);
    while let Some(line) = next_line(&mut output).await {
        match line {
            Ok(line) => drop(take(line).await),
            // Whose response it was cannot be told.
            Err(TooLong) => link.waiting().fail_all("sent a message of over 32 MiB"),
        }
    }
    link.waiting().fail_all("has ended");
}

type Line = Result<Vec<u8>, TooLong>;

struct TooLong;

/// The next line that is not blank.
async fn next_line(input: &mut (impl AsyncBufRead + Unpin)) -> Option<Line> {
    let mut is_too_long = false;
    loop {
        let mut line = Vec::new();
        match input.take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await.ok()? {
            0 => return None,
            MAX_MESSAGE_BYTES if !line.ends_with(b"\n") => is_too_long = true,
            _ if is_too_long => return Some(Err(TooLong)),
            _ if line.trim_ascii().is_empty() => {}
            _ => return Some(Ok(line)),
        }
    }
}

const GRACE: Duration = Duration::from_secs(2);

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_line_of_over_32_mib_is_skipped_and_the_next_is_read() {
        let bytes = [vec![b'x'; 32 << 20], b"\n{}\n".to_vec()].concat();
        let mut input = bytes.as_slice();
        assert!(matches!(next_line(&mut input).await, Some(Err(TooLong))));
        assert!(matches!(next_line(&mut input).await, Some(Ok(line)) if line == b"{}\n"));
        assert!(matches!(next_line(&mut &bytes[1..]).await, Some(Ok(_))));
    }
}
