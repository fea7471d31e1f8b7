//! MCP's frames: a JSON-RPC message, and a stream of server-sent events.
#![no_main]

// These parsers are private, and their crate would bring a whole gateway with it.
#[path = "../../fronts/src/json.rs"]
#[allow(dead_code, reason = "the fronts use the rest")]
mod json;
#[path = "../../fronts/src/mcp/message.rs"]
#[allow(dead_code, reason = "the proxy uses the rest")]
mod message;
#[path = "../../fronts/src/mcp/sse.rs"]
mod sse;

use message::Message;
use qkernel_fuzz::seed;

libfuzzer_sys::fuzz_target!(init: seed("mcp", seeds()), |input: &[u8]| run(input));

fn run(input: &[u8]) {
    let (Ok(message) | Err(message)) = Message::parse(input);
    let _ = (message.has_lookalike_keys(), message.revision(), message.refusal("no"));
    // What is sent on is one line, which the other end reads as the message that was checked.
    let sent = message.to_bytes();
    assert!(!sent.contains(&b'\n') && !sent.contains(&b'\r'));
    assert_eq!(Message::parse(&sent).unwrap().0, message.0);
    let [(data, _)] = events([&*sse::encode(&sent, None)]).try_into().unwrap();
    assert_eq!(data.trim_ascii(), sent);

    // Where a stream is cut into chunks makes no difference.
    let whole = events([input]);
    assert_eq!(events(input.chunks(1 + input.len() % 7)), whole);
    // No id can add a line to the event that passes it on.
    for (_, id) in whole {
        let [(data, again)] = events([&*sse::encode(b"{}", id.as_deref())]).try_into().unwrap();
        assert_eq!((data.trim_ascii(), again), (&b"{}"[..], id));
    }
}

fn events<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<sse::Event> {
    let mut decoder = sse::Decoder::default();
    chunks.into_iter().flat_map(|chunk| decoder.take(chunk).unwrap()).collect()
}

fn seeds() -> Vec<Vec<u8>> {
    use serde_json::json;
    let arguments = json!({"path": "/data/q1.csv", "lines": [1, -2, 0.5, 1e300], "all": true});
    let params = json!({"name": "read_file", "arguments": arguments,
        "_meta": message::own_meta(message::CURRENT_REVISION)});
    let messages = [
        Message::request(1.into(), "tools/call", params),
        Message::notification("notifications/cancelled", json!({"requestId": "a"})),
        Message::error("a".into(), message::INVALID_REQUEST, "no"),
        Message(json!({"jsonrpc": "2.0", "id": 1, "result": {"content": ["\u{e9}\n"]}})),
    ];
    let stream = b"retry: 500\r\nid: 7\r\nevent: message\r\ndata: {}\r\n\r\n: note\n\n";
    messages.iter().map(Message::to_bytes).chain([stream.into()]).collect()
}
