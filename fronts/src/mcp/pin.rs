//! A council's pin on a server's tool descriptions and the mapping: the digest rule `mcp.<server>`.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use qkernel_charter::Hash;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use super::Proxy;
use super::link::Link;
use super::message::{CURRENT_REVISION, Message, own_meta};
use crate::Error;

#[derive(Default)]
pub(super) struct Pin {
    /// `None` while the realm has no such rule, and after a look that did not end.
    measured: Mutex<Option<Measured>>,
    is_fresh: AtomicBool,
}

#[derive(Clone)]
pub(super) struct Measured {
    pub(super) digest: Hash,
    tools: BTreeSet<Hash>,
}

impl Pin {
    /// Has the next use look again.
    pub(super) fn doubt(&self) {
        self.is_fresh.store(false, Relaxed);
    }
}

impl Measured {
    /// A server could show the client other tools than it showed the proxy.
    pub(super) fn holds(&self, tool: &Value) -> bool {
        self.tools.contains(&hash_of(tool))
    }
}

impl Proxy {
    pub(super) fn rule_name(&self) -> String {
        format!("mcp.{}", self.name.to_lowercase())
    }

    /// The server's tools, if they are pinned. `request` gives the revision to ask in.
    pub(super) async fn measured(
        &self,
        link: &dyn Link,
        request: &Message,
    ) -> Result<Option<Measured>, Error> {
        let mut measured = self.pin.measured.lock().await;
        if !self.pin.is_fresh.swap(true, Relaxed) {
            // If the client leaves during the look, the last one must not pass for fresh.
            *measured = None;
            let afresh = async {
                let grant = self.delegate.client.grant(&self.delegate.agent).await?;
                if !grant.rules.contains_key(&self.rule_name()) {
                    return Ok(None);
                }
                measure(link, request, self.mapping.digest).await.map(Some)
            };
            *measured = afresh.await.inspect_err(|_| self.pin.doubt())?;
        }
        Ok(measured.clone())
    }
}

/// Opens a session of its own, in an older revision or else the current one, and measures.
pub(super) async fn digest_of(link: &dyn Link, mapping: Option<Hash>) -> Result<Hash, Error> {
    let client = json!({"name": "qk", "version": env!("CARGO_PKG_VERSION")});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let mut params = json!({"_meta": own_meta(CURRENT_REVISION)});
    if link.ask("initialize", hello).await.is_ok() {
        params = json!({});
        let ready = Message::notification("notifications/initialized", json!({}));
        link.send(&ready).await.map_err(Error::Upstream)?;
    }
    Ok(measure(link, &Message::notification("", params), mapping).await?.digest)
}

async fn measure(
    link: &dyn Link,
    like: &Message,
    mapping: Option<Hash>,
) -> Result<Measured, Error> {
    let (mut tools, mut params) = (BTreeSet::new(), Map::new());
    for _ in 0..MOST_PAGES {
        let page =
            link.ask("tools/list", like.own_params(params)).await.map_err(Error::Upstream)?;
        tools
            .extend(page.get("tools").and_then(Value::as_array).into_iter().flatten().map(hash_of));
        let Some(cursor) = page.get("nextCursor").filter(|cursor| cursor.is_string()) else {
            let digest = hash_of(&json!({"qkernel": 1, "mapping": mapping, "tools": tools}));
            return Ok(Measured { digest, tools });
        };
        params = Map::from_iter([("cursor".to_owned(), cursor.clone())]);
    }
    Err(Error::Upstream(format!("lists over {MOST_PAGES} pages of tools")))
}

/// Objects are written with their keys sorted.
fn hash_of(value: &Value) -> Hash {
    let mut value = value.clone();
    value.sort_all_objects();
    Hash::of(value.to_string().as_bytes())
}

const MOST_PAGES: usize = 200;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::link::Waiting;

    /// A server whose list has this many pages.
    struct Pages(usize, Waiting);

    #[async_trait::async_trait]
    impl Link for Pages {
        fn waiting(&self) -> &Waiting {
            &self.1
        }

        async fn send(&self, _: &Message) -> Result<(), String> {
            Ok(())
        }

        async fn ask(&self, _: &str, params: Value) -> Result<Value, String> {
            let page: usize = params["cursor"].as_str().map_or(1, |it| it.parse().unwrap());
            Ok(json!({"nextCursor": (page < self.0).then(|| (page + 1).to_string())}))
        }
    }

    #[tokio::test]
    async fn a_list_of_over_200_pages_is_not_measured() {
        assert!(digest_of(&Pages(200, Waiting::default()), None).await.is_ok());
        let refusal = digest_of(&Pages(201, Waiting::default()), None).await.unwrap_err();
        assert!(refusal.to_string().contains("over 200 pages"));
    }
}
