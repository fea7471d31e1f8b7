//! The way to the server, and the requests that wait for its responses.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::message::{INTERNAL_ERROR, Message};

/// A transport. It hands whatever the server sends to [`Proxy::take_from_server`](super::Proxy).
#[async_trait]
pub(super) trait Link: Send + Sync {
    fn waiting(&self) -> &Waiting;

    async fn send(&self, message: &Message) -> Result<(), String>;

    async fn cancel(&self, id: Value, reason: &str) {
        let params = json!({"requestId": id, "reason": reason});
        // A server that is gone has nothing to cancel.
        let _ = self.send(&Message::notification("notifications/cancelled", params)).await;
    }

    /// Makes a request of the proxy's own, and gives its result.
    async fn ask(&self, method: &str, params: Value) -> Result<Value, String> {
        let id = Value::from(format!("qk-{:x}", fastrand::u64(..)));
        let response = self.waiting().open(&id)?;
        let exchange = async {
            self.send(&Message::request(id.clone(), method, params)).await?;
            response.await.map_err(|_| "has gone".to_owned())
        };
        let response = tokio::time::timeout(Duration::from_secs(30), exchange).await;
        self.waiting().give_up(&id);
        let mut response = response.map_err(|_| format!("did not answer {method}"))??.message;
        let error = crate::json::excerpt(response.text("/error/message").unwrap_or_default());
        response.0.get_mut("result").map(Value::take).ok_or(format!("refused {method}: {error}"))
    }
}

/// By the text of their ids, in which 7 is not "7". An id that was given up stays taken, so that a
/// late response cannot pass for another request's.
#[derive(Default)]
pub(super) struct Waiting(Mutex<Table>);

#[derive(Default)]
struct Table {
    open: HashMap<String, oneshot::Sender<Response>>,
    given_up: std::collections::HashSet<String>,
}

pub(super) struct Response {
    pub(super) message: Message,
    /// The server's own bytes on one line, which keep its numbers and the order of its keys.
    pub(super) bytes: Vec<u8>,
}

impl Waiting {
    pub(super) fn open(&self, id: &Value) -> Result<oneshot::Receiver<Response>, &'static str> {
        let (mut table, key) = (self.0.lock(), id.to_string());
        if table.open.contains_key(&key) || table.given_up.contains(&key) {
            return Err("its id is in use; give each request its own");
        }
        if table.open.len() >= 128 || table.given_up.len() >= 65_536 {
            return Err("too many requests have no response yet");
        }
        let (sender, receiver) = oneshot::channel();
        table.open.insert(key, sender);
        Ok(receiver)
    }

    /// A response that nobody waits for goes nowhere.
    pub(super) fn deliver(&self, response: Response) {
        let (mut table, key) = (self.0.lock(), response.message.id().to_string());
        table.given_up.remove(&key);
        if let Some(sender) = table.open.remove(&key) {
            let _ = sender.send(response);
        }
    }

    /// Answers a request in the server's place, if it is still open.
    pub(super) fn fail(&self, id: &Value, why: &str) {
        if self.is_open(id) {
            let message =
                Message::error(id.clone(), INTERNAL_ERROR, &format!("the MCP server {why}"));
            self.deliver(Response { bytes: message.to_bytes(), message });
        }
    }

    pub(super) fn fail_all(&self, why: &str) {
        let ids: Vec<Value> = self.0.lock().open.keys().filter_map(|it| it.parse().ok()).collect();
        ids.iter().for_each(|id| self.fail(id, why));
    }

    pub(super) fn is_open(&self, id: &Value) -> bool {
        self.0.lock().open.contains_key(&id.to_string())
    }

    pub(super) fn give_up(&self, id: &Value) {
        let (mut table, key) = (self.0.lock(), id.to_string());
        if table.open.remove(&key).is_some() {
            table.given_up.insert(key);
        }
    }

    /// For a request that the server never saw.
    pub(super) fn forget(&self, id: &Value) {
        self.0.lock().open.remove(&id.to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_has_128_open_requests_and_65536_that_were_given_up() {
        let (open, given_up) = (Waiting::default(), Waiting::default());
        (0..128).for_each(|id| assert!(open.open(&json!(id)).is_ok()));
        for id in (0..65_536).map(|id| json!(id)) {
            assert!(given_up.open(&id).is_ok());
            given_up.give_up(&id);
        }
        for waiting in [open, given_up] {
            assert!(waiting.open(&json!("more")).is_err_and(|why| why.contains("too many")));
        }
    }
}
