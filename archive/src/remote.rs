//! A client of a keeper's HTTP interface.

use std::time::Duration;

use qkernel_charter::LogId;
use qkernel_hive::http;
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::Value;

use crate::Error;
use crate::delivery::Holding;

#[derive(Debug)]
pub(crate) struct Remote {
    client: Client,
    url: Url,
}

impl Remote {
    pub(crate) fn new(text: &str) -> Result<Self, Error> {
        Self::waiting(text, TIMEOUT)
    }

    fn waiting(text: &str, patience: Duration) -> Result<Self, Error> {
        let bad = |cause: String| Error::Unreachable { url: "that URL".into(), cause };
        let url = Url::parse(text).map_err(|error| bad(error.to_string()))?;
        let client = http::client_of(&url).timeout(patience).build();
        Ok(Self { client: client.map_err(|error| bad(error.to_string()))?, url })
    }

    pub(crate) async fn holding(&self, log: &LogId) -> Result<Holding, Error> {
        self.ask(self.client.get(self.at(&format!("logs/{log}")))).await
    }

    /// Waits a while for an archive whose node is behind the sender's.
    pub(crate) async fn deliver(&self, bytes: Vec<u8>) -> Result<Holding, Error> {
        let mut pauses = (0..6).map(|step| Duration::from_millis(500 << step));
        loop {
            let request = self.client.post(self.at("deliveries")).body(bytes.clone());
            match (self.ask(request).await, pauses.next()) {
                (Err(Error::Behind), Some(pause)) => tokio::time::sleep(pause).await,
                (result, _) => return result,
            }
        }
    }

    fn at(&self, path: &str) -> String {
        format!("{}/v1/{path}", self.url.as_str().trim_end_matches('/'))
    }

    async fn ask(&self, request: RequestBuilder) -> Result<Holding, Error> {
        // The origin leaves out any password.
        let failed =
            |cause| Error::Unreachable { url: self.url.origin().ascii_serialization(), cause };
        let reply = request.send().await;
        let reply = reply.map_err(|error| failed(http::root_cause(&error.without_url())))?;
        let status = reply.status();
        let body = http::read_body(reply, MAX_REPLY_BYTES).await;
        let body = body.map_err(|error| failed(error.to_string()))?;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        match (status, json.get("message").and_then(Value::as_str)) {
            (StatusCode::TOO_EARLY, _) => Err(Error::Behind),
            (_, Some(cause)) => Err(Error::Refused(format!("{cause:.300}"))),
            (status, None) => serde_json::from_value(json)
                .map_err(|_| failed(format!("its reply, {status}, is not an archive's"))),
        }
    }
}

const TIMEOUT: Duration = Duration::from_secs(90);
const MAX_REPLY_BYTES: usize = 64 << 10;

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn an_archive_that_is_silent_or_says_too_much_counts_as_unreachable() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let log: LogId = "acme-host/tenant-a.2031-01".parse().unwrap();
        let hasty = Remote::waiting(&url, Duration::from_millis(10)).unwrap();
        assert!(matches!(hasty.holding(&log).await, Err(Error::Unreachable { .. })));

        let routes = axum::Router::new().fallback(|| async { " ".repeat((64 << 10) + 1) });
        tokio::spawn(async move { axum::serve(listener, routes).await });
        let error = Remote::new(&url).unwrap().holding(&log).await.unwrap_err().to_string();
        assert!(error.contains("over 65536 bytes"), "{error}");
    }
}
