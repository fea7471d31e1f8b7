//! One JSON-RPC message.

use serde_json::{Map, Value, json};

use crate::json;

/// A request, a notification or a response, and nothing that could pass for two of these.
#[derive(Clone, Debug)]
pub(super) struct Message(pub(super) Value);

impl Message {
    /// A client's message, which is checked, recorded and forwarded as it is read here, and so must
    /// lose no digit. The error is the reply to send.
    pub(super) fn from_client(bytes: &[u8]) -> Result<Self, Self> {
        let message = Self::parse(bytes)?;
        let Some(integer) = json::wide_integer(bytes).map(json::excerpt) else {
            return Ok(message);
        };
        let why = format!("qk refuses the message: {integer} has over 64 bits; send it as text");
        Err(Self::error(message.id(), INVALID_REQUEST, &why))
    }

    /// The error is the reply to send.
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Self> {
        let invalid = |id, why: &str| {
            Self::error(id, INVALID_REQUEST, &format!("qk refuses the message: {why}"))
        };
        let fields: Map<String, Value> = json::read_object(bytes).map_err(|why| {
            /// Lets a client that repeated some other key hear about it.
            #[derive(serde::Deserialize)]
            struct Addressed {
                id: Value,
            }
            let object = Some(bytes).filter(|it| it.trim_ascii_start().starts_with(b"{"));
            let id = object.and_then(|it| serde_json::from_slice::<Addressed>(it).ok());
            invalid(id.map(|it| it.id).filter(is_id).unwrap_or_default(), &why)
        })?;
        let id = fields.get("id").filter(|id| is_id(id)).cloned();
        let allowed: &[&str] = match (fields.get("method"), fields.contains_key("error")) {
            (Some(Value::String(_)), _) if id.is_some() => &["jsonrpc", "id", "method", "params"],
            (Some(Value::String(_)), _) => &["jsonrpc", "method", "params"],
            (None, true) => &["jsonrpc", "id", "error"],
            (None, false) if id.is_some() && fields.contains_key("result") => {
                &["jsonrpc", "id", "result"]
            }
            _ => &[],
        };
        let is_sound = fields.get("jsonrpc").is_some_and(|version| version == "2.0")
            && fields.keys().all(|key| allowed.contains(&key.as_str()))
            && fields.get("params").is_none_or(Value::is_object);
        if is_sound {
            Ok(Self(fields.into()))
        } else {
            Err(invalid(id.into(), "it is not JSON-RPC 2.0"))
        }
    }

    pub(super) fn request(id: Value, method: &str, params: Value) -> Self {
        Self(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    }

    pub(super) fn notification(method: &str, params: Value) -> Self {
        Self(json!({"jsonrpc": "2.0", "method": method, "params": params}))
    }

    pub(super) fn error(id: Value, code: i64, message: &str) -> Self {
        Self(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}))
    }

    /// The reply that turns this request down. For a tool call it is a result, which the model sees.
    pub(super) fn refusal(&self, why: &str) -> Self {
        if self.method() != Some("tools/call") {
            return Self::error(self.id(), REFUSED, why);
        }
        let content = json!([{"type": "text", "text": why}]);
        let result = json!({"resultType": "complete", "isError": true, "content": content});
        Self(json!({"jsonrpc": "2.0", "id": self.id(), "result": result}))
    }

    /// Null for a notification.
    pub(super) fn id(&self) -> Value {
        self.0.get("id").cloned().unwrap_or_default()
    }

    pub(super) fn method(&self) -> Option<&str> {
        self.0.get("method")?.as_str()
    }

    pub(super) fn param(&self, name: &str) -> Option<&Value> {
        self.0.get("params")?.get(name)
    }

    pub(super) fn param_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.0.get_mut("params")?.get_mut(name)
    }

    pub(super) fn text(&self, pointer: &str) -> Option<&str> {
        self.0.pointer(pointer)?.as_str()
    }

    /// The revision that it names itself, as each request does from 2026-07-28 on.
    pub(super) fn revision(&self) -> Option<&str> {
        self.param("_meta")?.get(REVISION_KEY)?.as_str()
    }

    /// `params` for a request of the proxy's own, in the same revision as this one.
    pub(super) fn own_params(&self, mut params: Map<String, Value>) -> Value {
        params.extend(self.revision().map(|revision| ("_meta".into(), own_meta(revision))));
        params.into()
    }

    /// Some parsers match keys whatever their case, and would read another value than was checked.
    pub(super) fn has_lookalike_keys(&self) -> bool {
        [self.0.get("params"), self.param("arguments")].into_iter().flatten().any(|object| {
            let keys = object.as_object().into_iter().flat_map(Map::keys);
            let mut folded: Vec<_> = keys.map(|key| key.to_uppercase().to_lowercase()).collect();
            folded.sort_unstable();
            folded.array_windows().any(|[one, next]| one == next)
        })
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&self.0).unwrap_or_default()
    }
}

pub(super) fn own_meta(revision: &str) -> Value {
    json!({REVISION_KEY: revision, "io.modelcontextprotocol/clientCapabilities": {}})
}

/// The reply to a request in a revision that the proxy could not check.
pub(super) fn unknown_revision(id: Value, revision: &str) -> Option<Message> {
    let data = json!({"supported": REVISIONS, "requested": revision});
    let error =
        json!({"code": -32022, "message": "qk does not know this protocol version", "data": data});
    (!REVISIONS.contains(&revision))
        .then(|| Message(json!({"jsonrpc": "2.0", "id": id, "error": error})))
}

fn is_id(id: &Value) -> bool {
    id.is_i64() || id.as_str().is_some_and(|text| text.len() <= 256)
}

pub(super) const CURRENT_REVISION: &str = "2026-07-28";
const REVISIONS: [&str; 5] =
    [CURRENT_REVISION, "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const REVISION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;

pub(super) const INVALID_REQUEST: i64 = -32600;
pub(super) const UNKNOWN_METHOD: i64 = -32601;
pub(super) const INTERNAL_ERROR: i64 = -32603;
pub(super) const HEADER_MISMATCH: i64 = -32020;
/// Outside the range that JSON-RPC and MCP keep for themselves.
pub(super) const REFUSED: i64 = 403;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_of_over_256_bytes_is_refused() {
        for bytes in [256, 257] {
            let request = Message::request("x".repeat(bytes).into(), "ping", json!({}));
            assert_eq!(Message::from_client(&request.to_bytes()).is_err(), bytes > 256);
        }
    }
}
