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
        let url = http::parse_url(url).context("it is not an http or https URL")?;
        Ok(Self { client: http::client_of(&url).timeout(TIMEOUT).build()?, url })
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
