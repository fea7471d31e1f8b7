//! How `qk enclave` reaches a running gateway: a line of JSON each way, over a socket in the gateway's
//! folder. Only the gateway's own user can open it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use qkernel_airlock::Finished;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::{Handle, Order, RelayStatus};

/// The relay of the gateway that runs in a folder.
pub struct Remote(PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ask {
    Status,
    Anchor,
    Run(Order),
}

impl Remote {
    /// `dir` is the gateway's folder.
    pub fn new(dir: &Path) -> Self {
        Self(dir.join(SOCKET))
    }

    /// As [`Handle::status`].
    pub async fn status(&self) -> Result<RelayStatus> {
        self.ask(&Ask::Status).await
    }

    /// As [`Handle::anchor`].
    pub async fn anchor(&self) -> Result<()> {
        self.ask(&Ask::Anchor).await
    }

    /// As [`Handle::run`].
    pub async fn run(&self, order: Order) -> Result<Finished> {
        self.ask(&Ask::Run(order)).await
    }

    async fn ask<T: DeserializeOwned>(&self, ask: &Ask) -> Result<T> {
        let mut stream = UnixStream::connect(&self.0).await.with_context(|| {
            format!(
                "cannot reach {}; start `qk gateway` with an [enclave] section, as this user",
                self.0.display()
            )
        })?;
        stream.write_all(format!("{}\n", json!(ask)).as_bytes()).await?;
        let answer: Result<T, String> = read(&mut stream).await.context("the gateway went away")?;
        answer.map_err(|why| anyhow!(why))
    }
}

pub(crate) fn listen(dir: &Path, handle: Handle) -> Result<impl Future<Output = ()> + use<>> {
    let path = dir.join(SOCKET);
    // The gateway holds the folder's lock, so one that is there was left by a crash.
    let _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path)
        .with_context(|| format!("cannot listen on {}", path.display()))?;
    fs::set_permissions(&path, Permissions::from_mode(0o600))?;
    Ok(async move {
        let mut serving = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(serving.spawn(serve(stream, handle.clone()))),
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            }
            while serving.try_join_next().is_some() {}
        }
    })
}

async fn serve(mut stream: UnixStream, handle: Handle) -> Result<()> {
    let asked = read(&mut stream).await;
    let answer = async {
        anyhow::Ok(match asked? {
            Ask::Status => json!(handle.status()),
            Ask::Anchor => json!(handle.anchor().await?),
            Ask::Run(order) => json!(handle.run(order).await?),
        })
    };
    let answer: Result<Value, String> = tokio::select! {
        answer = answer => answer.map_err(|error| format!("{error:#}")),
        // A caller that leaves takes its job with it.
        _ = stream.read_u8() => return Ok(()),
    };
    Ok(stream.write_all(format!("{}\n", json!(answer)).as_bytes()).await?)
}

async fn read<T: DeserializeOwned>(stream: &mut UnixStream) -> Result<T> {
    let mut line = String::new();
    BufReader::new(stream.take(MAX_LINE_BYTES)).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}

const SOCKET: &str = "enclave.sock";
const MAX_LINE_BYTES: u64 = 4 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_line_is_read_no_further_than_four_mebibytes() {
        for (length, is_read) in [(4 << 20, true), ((4 << 20) + 1, false)] {
            let (mut near, mut far) = UnixStream::pair().unwrap();
            let line = format!("{}1\n", " ".repeat(length - 1));
            tokio::spawn(async move { far.write_all(line.as_bytes()).await });
            assert_eq!(read::<u8>(&mut near).await.is_ok(), is_read);
        }
    }
}
