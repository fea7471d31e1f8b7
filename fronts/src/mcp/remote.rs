//! The way to a Streamable HTTP server.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use qkernel_charter::Hash;
use qkernel_hive::http::{parse_url, read_body, root_cause};
use reqwest::Response;
use serde_json::Value;
use url::Url;

use super::admission::respond_or_pass;
use super::link::{Link, Waiting};
use super::message::{CURRENT_REVISION, MAX_MESSAGE_BYTES, Message};
use super::{Mapping, pin, sse};
use crate::{Error, Token, client};

/// A server that is reached over Streamable HTTP.
#[derive(Clone, Debug)]
pub struct Remote {
    url: Url,
    token: Option<Token>,
    http: reqwest::Client,
}

/// That server, as one request of a client's reaches it.
pub(super) struct RemoteLink {
    pub(super) remote: Remote,
    pub(super) waiting: Arc<Waiting>,
    /// The session and the revision.
    pub(super) headers: Mutex<HeaderMap>,
}

/// The messages in a response's body, whether that is JSON or a stream.
pub(super) struct Messages {
    response: Option<Response>,
    pub(super) stream: Option<sse::Decoder>,
    ready: std::vec::IntoIter<sse::Event>,
}

impl Remote {
    /// `token` is the proxy's own for that server. No client's is ever passed on.
    pub fn new(url: &str, token: Option<Token>) -> Result<Self, Error> {
        let url = parse_url(url).ok_or_else(|| {
            Error::Settings("the server's URL must look like https://host/mcp".into())
        })?;
        let http = client::builder(&url).build().map_err(|it| Error::Settings(root_cause(&it)))?;
        Ok(Self { url, token, http })
    }
}

impl Mapping {
    /// The value of the rule that pins this mapping and that server's tools.
    pub async fn digest_with_remote(&self, remote: Remote) -> Result<Hash, Error> {
        let link = RemoteLink { remote, waiting: Arc::default(), headers: Mutex::default() };
        pin::digest_of(&link, self.digest).await
    }
}

impl RemoteLink {
    /// The headers that name a message are written from it, so they say what was checked.
    pub(super) async fn post(
        &self,
        message: &Message,
        mut headers: HeaderMap,
    ) -> Result<Response, String> {
        if message.revision().is_some() || self.is_current() {
            let named = [
                (REVISION, message.revision()),
                (METHOD, message.method()),
                (NAME, name_of(message)),
            ];
            for (header, text) in named {
                headers.extend(
                    text.and_then(encode).map(|it| (header::HeaderName::from_static(header), it)),
                );
            }
        }
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let response = self.request(Method::POST, headers, message.to_bytes()).await?;
        if let Some(session) = response.headers().get(SESSION) {
            self.headers.lock().insert(SESSION, session.clone());
        }
        Ok(response)
    }

    pub(super) async fn request(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response, String> {
        let Remote { url, token, http } = &self.remote;
        let mut request = http.request(method, url.clone()).headers(self.headers.lock().clone());
        if let Some(token) = token {
            request = request.bearer_auth(token.expose());
        }
        let request =
            request.headers(headers).header(header::ACCEPT, "application/json, text/event-stream");
        request
            .body(body)
            .send()
            .await
            .map_err(|error| format!("cannot be reached: {}", root_cause(&error)))
    }

    pub(super) fn is_current(&self) -> bool {
        self.headers.lock().get(REVISION).is_some_and(|revision| revision == CURRENT_REVISION)
    }
}

#[async_trait]
impl Link for RemoteLink {
    fn waiting(&self) -> &Waiting {
        &self.waiting
    }

    async fn send(&self, message: &Message) -> Result<(), String> {
        let exchange = async {
            let response = self.post(message, HeaderMap::new()).await?;
            let (status, mut messages, id) =
                (response.status(), Messages::of(response), message.id());
            while message.method().is_some() && self.waiting.is_open(&id) {
                let next = messages.next().await?;
                respond_or_pass(
                    self,
                    next.ok_or(format!("gave no response, but HTTP {status}"))?.0,
                );
            }
            Ok(())
        };
        tokio::time::timeout(PATIENCE, exchange).await.map_err(|_| "did not answer in time")?
    }

    async fn cancel(&self, id: Value, reason: &str) {
        // In the current revision, closing the request's stream is what cancels it.
        if !self.is_current() {
            let params = serde_json::json!({"requestId": id, "reason": reason});
            let _ = self.send(&Message::notification("notifications/cancelled", params)).await;
        }
    }
}

impl Messages {
    pub(super) fn of(response: Response) -> Self {
        let kind = response.headers().get(header::CONTENT_TYPE);
        let is_stream = kind.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
        Self {
            response: Some(response),
            stream: is_stream.then(Default::default),
            ready: Default::default(),
        }
    }

    /// A message's bytes, and its event's id.
    pub(super) async fn next(&mut self) -> Result<Option<sse::Event>, String> {
        let Some(stream) = &mut self.stream else {
            let Some(response) = self.response.take() else { return Ok(None) };
            let body = read_body(response, MAX_MESSAGE_BYTES).await.map_err(|it| it.to_string())?;
            return Ok((!body.is_empty()).then_some((body, None)));
        };
        loop {
            if let Some(ready) = self.ready.next() {
                return Ok(Some(ready));
            }
            let Some(response) = &mut self.response else { return Ok(None) };
            // A stream that breaks off has ended, and may be resumed like any other.
            let Ok(Some(chunk)) = response.chunk().await else { return Ok(None) };
            self.ready = stream.take(&chunk)?.into_iter();
        }
    }
}

/// What the header `Mcp-Name` must say.
pub(super) fn name_of(message: &Message) -> Option<&str> {
    message.text(match message.method()? {
        "tools/call" | "prompts/get" => "/params/name",
        "resources/read" => "/params/uri",
        "tasks/get" | "tasks/update" | "tasks/cancel" => "/params/taskId",
        _ => return None,
    })
}

pub(super) fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    match text.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}

fn encode(text: &str) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic()) && !text.starts_with("=?");
    let text =
        if is_plain { text.to_owned() } else { format!("=?base64?{}?=", STANDARD.encode(text)) };
    text.parse().ok()
}

pub(super) const SESSION: &str = "mcp-session-id";
pub(super) const REVISION: &str = "mcp-protocol-version";
pub(super) const METHOD: &str = "mcp-method";
pub(super) const NAME: &str = "mcp-name";
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_plain_reply_of_over_32_mib_is_an_error() {
        let reply_of =
            |bytes: usize| Messages::of(axum::http::Response::new(vec![0_u8; bytes]).into());
        let (body, _) = reply_of(32 << 20).next().await.unwrap().unwrap();
        assert_eq!(body.len(), 32 << 20);
        let refusal = reply_of((32 << 20) + 1).next().await.unwrap_err();
        assert_eq!(refusal, "its reply has over 33554432 bytes");
    }
}
