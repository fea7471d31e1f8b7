//! A node that misbehaves: a loopback proxy before a devnet.

use std::sync::{Arc, Mutex};

use axum::{Router, body::Bytes, extract::State, http::StatusCode};
use qkernel_hive::BlockId;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};

use crate::TestChain;

/// Passes calls on to a devnet, and changes the replies as it is told to. It stops when dropped.
pub struct Proxy {
    url: String,
    relay: Arc<Relay>,
    server: JoinHandle<()>,
}

/// A call that reached a [`Proxy`].
#[derive(Clone, Debug)]
pub struct Call {
    /// Its method without the API's name, such as `get_block_range`.
    pub method: String,
    /// Its parameters.
    pub params: Value,
}

struct Relay {
    upstream: String,
    http: reqwest::Client,
    script: Mutex<Script>,
}

#[derive(Default)]
struct Script {
    calls: Vec<Call>,
    changes: Vec<Change>,
    garbled: Option<String>,
    down: bool,
}

type Change = Box<dyn FnMut(&Call, &mut Value) + Send>;

impl Proxy {
    /// An honest proxy, until it is told otherwise.
    pub async fn start(chain: &TestChain) -> Self {
        let http = qkernel_hive::http::client_of(&chain.url().parse().unwrap()).build().unwrap();
        let relay = Arc::new(Relay { upstream: chain.url(), http, script: Mutex::default() });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().fallback(answer).with_state(relay.clone());
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, relay, server }
    }

    /// Its URL.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// The calls of `method` so far.
    pub fn calls(&self, method: &str) -> Vec<Call> {
        self.script().calls.iter().filter(|call| call.method == method).cloned().collect()
    }

    /// Lets `change` edit each whole reply, with its `result` or `error`, from now on.
    pub fn tamper(&self, change: impl FnMut(&Call, &mut Value) + Send + 'static) {
        self.script().changes.push(Box::new(change));
    }

    /// Lets `change` edit the blocks of the next `times` ranges that hold `block`. It is given that block's index.
    pub fn tamper_with_block(
        &self,
        block: u32,
        mut times: usize,
        mut change: impl FnMut(&mut Vec<Value>, usize) + Send + 'static,
    ) {
        self.tamper(move |_, reply| {
            if let Some(Value::Array(blocks)) = reply.pointer_mut("/result/blocks")
                && let Some(index) = blocks.iter().position(|it| number_of(it) == block)
                && times > 0
            {
                times -= 1;
                change(blocks, index);
            }
        });
    }

    /// Leaves `block` out of the next `times` ranges that hold it.
    pub fn leave_out(&self, block: u32, times: usize) {
        self.tamper_with_block(block, times, |blocks, index| drop(blocks.remove(index)));
    }

    /// Gives no blocks at all for the next `times` ranges that hold `block`.
    pub fn answer_empty(&self, block: u32, times: usize) {
        self.tamper_with_block(block, times, |blocks, _| blocks.clear());
    }

    /// Repeats the present head and final block from now on.
    pub async fn stick(&self) {
        let method = "database_api.get_dynamic_global_properties";
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": {}});
        let frozen = self.relay.forward(request.to_string().into()).await.unwrap();
        self.tamper(move |call, reply| {
            if method.ends_with(&call.method) {
                reply["result"] = frozen["result"].clone();
            }
        });
    }

    /// Answers as a node with no account history API does.
    pub fn drop_history_api(&self) {
        self.tamper(|call, reply| {
            if matches!(&*call.method, "get_account_history" | "get_ops_in_block") {
                let message = "Assert Exception: Could not find API account_history_api";
                *reply = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32002, "message": message}});
            }
        });
    }

    /// Serves bytes that are not UTF-8 in place of `text`, as hived does when an operation holds such bytes.
    pub fn garble(&self, text: &str) {
        self.script().garbled = Some(text.to_owned());
    }

    /// Answers every call with HTTP status 503.
    pub fn go_down(&self) {
        self.script().down = true;
    }

    /// Is honest again.
    pub fn mend(&self) {
        let mut script = self.script();
        *script = Script { calls: std::mem::take(&mut script.calls), ..Script::default() };
    }

    fn script(&self) -> std::sync::MutexGuard<'_, Script> {
        self.relay.script.lock().unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // Connections that are open outlive the listener.
        self.relay.script.clear_poison();
        self.go_down();
        self.server.abort();
    }
}

impl Relay {
    async fn forward(&self, request: Bytes) -> Option<Value> {
        let response = self.http.post(&self.upstream).body(request).send().await.ok()?;
        serde_json::from_slice(&response.bytes().await.ok()?).ok()
    }
}

async fn answer(State(relay): State<Arc<Relay>>, body: Bytes) -> Result<Vec<u8>, StatusCode> {
    // hived takes raw control characters, and serde does not.
    let printable: Vec<u8> = body.iter().map(|byte| *byte.max(&b' ')).collect();
    let request: Value = serde_json::from_slice(&printable).unwrap_or_default();
    let method = request["method"].as_str().and_then(|method| method.rsplit('.').next());
    let call =
        Call { method: method.unwrap_or_default().into(), params: request["params"].clone() };
    if relay.script.lock().unwrap().down {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    let mut reply = relay.forward(body).await.ok_or(StatusCode::BAD_GATEWAY)?;

    let mut script = relay.script.lock().unwrap();
    script.changes.iter_mut().for_each(|change| change(&call, &mut reply));
    script.calls.push(call);
    let reply = reply.to_string();
    Ok(match &script.garbled {
        Some(text) => {
            reply.split(text).map(str::as_bytes).collect::<Vec<_>>().join(&b"\xff\xfe"[..])
        }
        None => reply.into_bytes(),
    })
}

fn number_of(block: &Value) -> u32 {
    block["block_id"].as_str().unwrap().parse::<BlockId>().unwrap().number()
}
