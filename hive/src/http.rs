//! What all of qkernel's HTTP clients share, so that each is as wary as the others.

use std::error::Error;
use std::net::IpAddr;

use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Response, Url};

/// Why a reply's body was not read.
#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    /// It is over this limit.
    #[error("its reply has over {0} bytes")]
    TooLarge(usize),
    /// It broke off or came too slowly.
    #[error("{}", root_cause(.0))]
    Lost(reqwest::Error),
}

/// The URL, if it is an `http` or `https` one. Never quote the text, which can hold a password.
pub fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// A client of `url`. It follows no redirect, which would let a server aim it at any address.
pub fn client_of(url: &Url) -> ClientBuilder {
    let mut builder = any_client().redirect(Policy::none());
    if url.scheme() == "http" {
        // Root certificates are slow to load, and a machine may have none.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

/// A client with reqwest's own defaults.
pub fn any_client() -> ClientBuilder {
    // This fails only if the program has chosen a provider already, which is then the one used.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}

/// Whether the URL names this machine.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The whole body, if it has at most `limit` bytes.
pub async fn read_body(mut reply: Response, limit: usize) -> Result<Vec<u8>, BodyError> {
    let announced = usize::try_from(reply.content_length().unwrap_or(0)).ok();
    let announced = announced.filter(|length| *length <= limit);
    let mut body = Vec::with_capacity(announced.ok_or(BodyError::TooLarge(limit))?);
    while let Some(chunk) = reply.chunk().await.map_err(|it| BodyError::Lost(it.without_url()))? {
        if chunk.len() > limit - body.len() {
            return Err(BodyError::TooLarge(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The innermost error, since the outer ones only say that a request failed.
pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
