//! hived's JSON-RPC: its framing, and the way from a method's name to its code.

mod accounts;
mod argument;
mod blocks;
mod controls;
mod decode;
mod history;
mod methods;
mod properties;
mod transactions;

use qkernel_hive::{Asset, Authority, Chain, JsonForm, PublicKey};
use serde_json::{Value, json};

use crate::{
    fault::{Fault, SERVER_ERROR, UNKNOWN_METHOD},
    lax_json,
    node::Shared,
};
pub(crate) use argument::Argument;

/// The reply to the body of an HTTP request.
pub(crate) fn answer(shared: &Shared, body: &[u8]) -> Vec<u8> {
    match lax_json::parse(body) {
        Err(fault) => failure(&Value::Null, fault.with_rpc_code(SERVER_ERROR).to_json()),
        Ok(Value::Array(batch)) => answer_batch(&batch, |request| answer_one(shared, request)),
        Ok(request) => answer_one(shared, &request),
    }
}

/// The reply to a request that is not run at all.
pub(crate) fn refusal(message: &str) -> Vec<u8> {
    failure(&Value::Null, json!({"code": SERVER_ERROR, "message": message}))
}

fn answer_batch(batch: &[Value], answer: impl Fn(&Value) -> Vec<u8>) -> Vec<u8> {
    if batch.is_empty() {
        return refusal("Array is invalid");
    }
    if batch.len() > MAX_BATCH_CALLS {
        return refusal(&format!("a batch holds at most {MAX_BATCH_CALLS} calls; send fewer"));
    }
    let mut replies = Vec::new();
    for request in batch {
        replies.push(if replies.is_empty() { b'[' } else { b',' });
        replies.extend(if replies.len() <= MAX_BATCH_REPLY_BYTES {
            answer(request)
        } else {
            let fault = Fault::assert("the batch's reply is full; send this call again");
            failure(request.get("id").unwrap_or(&Value::Null), fault.to_json())
        });
    }
    replies.push(b']');
    replies
}

fn answer_one(shared: &Shared, request: &Value) -> Vec<u8> {
    let invalid = |id, message| failure(id, json!({"code": INVALID_REQUEST, "message": message}));
    if let Err(fault) = Argument::of(request).object() {
        return failure(&Value::Null, fault.with_rpc_code(PARSE_ERROR).to_json());
    }
    let id = match request.get("id") {
        None => &Value::Null,
        Some(id) if id.is_string() || id.is_i64() || id.is_u64() => id,
        Some(_) => {
            return invalid(
                &Value::Null,
                r#"Only integer value or string is allowed for member "id""#,
            );
        }
    };
    if request.get("jsonrpc").and_then(Value::as_str) != Some("2.0") {
        return invalid(id, r#"jsonrpc value is not "2.0""#);
    }
    let Some(method) = request.get("method").and_then(Value::as_str) else {
        return invalid(id, r#"A member "method" does not exist"#);
    };
    match dispatch(shared, method, request.get("params").unwrap_or(&json!({}))) {
        Ok(result) => {
            let mut reply = json!({"jsonrpc": "2.0", "id": id});
            put(&mut reply, "result", result);
            lax_json::write(&reply)
        }
        Err(fault) => failure(id, fault.to_json()),
    }
}

fn dispatch(shared: &Shared, method: &str, params: &Value) -> Result<Value, Fault> {
    let unknown = |detail| Fault::assert(detail).with_rpc_code(UNKNOWN_METHOD);
    if method == "call" {
        return match Argument::of(params).array()? {
            [Value::String(api), Value::String(name), params] => {
                methods::call(shared, api, name, params)
            }
            [Value::String(api), Value::String(name)] => {
                methods::call(shared, api, name, &json!({}))
            }
            _ => Err(unknown(r#"params should be {"api", "method", "args""#)),
        };
    }
    match method.split_once('.') {
        Some((api, name)) => methods::call(shared, api, name, params),
        None => Err(unknown("method specification invalid. Should be api.method")),
    }
}

fn failure(id: &Value, error: Value) -> Vec<u8> {
    lax_json::write(&json!({"jsonrpc": "2.0", "error": error, "id": id}))
}

/// Sets a member of an object.
fn put(object: &mut Value, name: &str, value: impl Into<Value>) {
    if let Some(members) = object.as_object_mut() {
        members.insert(name.into(), value.into());
    }
}

/// Gives several members of an object one value.
fn put_all(object: &mut Value, names: &[&str], value: impl Into<Value>) {
    let value = value.into();
    names.iter().for_each(|name| put(object, name, value.clone()));
}

/// One call: its parameters by name, and how its reply spells things.
struct Call<'a> {
    params: &'a Value,
    form: JsonForm,
    chain: Chain,
}

impl<'a> Call<'a> {
    fn param(&self, name: &str) -> Argument<'a> {
        Argument::member(self.params, name)
    }

    fn is_condenser(&self) -> bool {
        self.form == JsonForm::Condenser
    }

    fn asset(&self, asset: Asset) -> Value {
        if self.is_condenser() { asset.to_legacy_string(true).into() } else { json!(asset) }
    }

    fn key(&self, key: &PublicKey) -> String {
        key.with_prefix(self.chain.key_prefix)
    }

    fn authority(&self, authority: &Authority) -> Value {
        let keys = authority.key_auths.iter().map(|(key, weight)| json!([self.key(key), weight]));
        let mut json = json!(authority);
        put(&mut json, "key_auths", keys.collect::<Value>());
        json
    }
}

/// The most items that one call may ask for.
const QUERY_LIMIT: usize = 1000;
const MAX_BATCH_CALLS: usize = 1000;
const MAX_BATCH_REPLY_BYTES: usize = 64 << 20;
const INVALID_REQUEST: i32 = -32600;
const PARSE_ERROR: i32 = -32700;
const EPOCH: &str = "1970-01-01T00:00:00";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_runs_no_more_calls_once_its_reply_passes_64_mib() {
        // A bracket and a comma count too.
        for (first, is_run) in [((64 << 20) - 2, true), ((64 << 20) - 1, false)] {
            let answer = |request: &Value| match request.as_bool() {
                Some(true) => vec![b' '; first],
                _ => b"run".to_vec(),
            };
            let reply = answer_batch(&[json!(true), json!(false)], answer);
            assert_eq!(reply.ends_with(b",run]"), is_run);
        }
    }
}
