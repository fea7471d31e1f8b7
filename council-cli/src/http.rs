//! Posting JSON to a beekeeper or a webhook.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use qkernel_hive::http;
use reqwest::{Client, Url, header::CONTENT_TYPE};
use serde::Serialize;

pub(crate) struct Endpoint {
    client: Client,
    url: Url,
}

impl Endpoint {
    /// No message quotes the whole URL, whose path is often a secret.
    pub(crate) fn new(url: &str) -> Result<Self> {
        Self::waiting(url, TIMEOUT)
    }

    fn waiting(url: &str, timeout: Duration) -> Result<Self> {
        let url = http::parse_url(url).context("it is not an http or https URL")?;
        Ok(Self { client: http::client_of(&url).timeout(timeout).build()?, url })
    }

    /// Whether what is sent could be read on the way.
    pub(crate) fn is_exposed(&self) -> bool {
        self.url.scheme() == "http" && !http::is_loopback(&self.url)
    }

    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(crate) async fn post(&self, body: &impl Serialize) -> Result<Vec<u8>> {
        let failed = |cause: String| anyhow!("no answer from {} ({cause})", self.origin());
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let reply = request.body(serde_json::to_vec(body)?).send().await;
        let reply = reply.map_err(|error| failed(http::root_cause(&error.without_url())))?;
        let status = reply.status();
        ensure!(status.is_success(), "{} answered with HTTP status {status}", self.origin());
        http::read_body(reply, MAX_REPLY_BYTES).await.map_err(|error| failed(error.to_string()))
    }
}

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 1 << 20;

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    fn listen() -> (TcpListener, String) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        (listener, url)
    }

    async fn reply_of(length: usize) -> Result<Vec<u8>> {
        let (listener, url) = listen();
        std::thread::spawn(move || {
            let mut request = BufReader::new(listener.accept().unwrap().0);
            request.read_until(b'}', &mut Vec::new()).unwrap();
            let body = " ".repeat(length);
            let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n{body}");
            // The client may hang up on it.
            let _ = request.get_mut().write_all(reply.as_bytes());
        });
        Endpoint::waiting(&url, Duration::from_secs(120))?.post(&serde_json::json!({})).await
    }

    #[tokio::test]
    async fn a_reply_that_is_too_long_or_too_late_is_a_failure() {
        assert_eq!(reply_of(MAX_REPLY_BYTES).await.unwrap().len(), MAX_REPLY_BYTES);
        assert!(reply_of(MAX_REPLY_BYTES + 1).await.is_err());

        let (_silent, url) = listen();
        let endpoint = Endpoint::waiting(&url, Duration::from_millis(50)).unwrap();
        let fault = endpoint.post(&0).await.unwrap_err().to_string();
        assert!(fault.starts_with("no answer from"), "{fault}");
    }
}
