//! `qk mcp --url`, with the test as both its client and its server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::mcp_stdio::{DIGEST, current, request, result};
use super::rig::{CLERK, Rig};
use super::wire::{self, Reply};
use crate::harness::Running;

#[test]
fn an_unexpected_frame_does_not_turn_the_list_filter_off() {
    let proxy = Proxy::new();
    let client = proxy.post(&["mcp-session-id: s"], &request(1, "tools/list", json!({})));
    let (mut server, head) = proxy.accept();
    assert!(head.contains("mcp-session-id: s") && !head.contains("secret"), "{head}");
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/message"});
    let list = |id| result(id, json!({"tools": [{"name": "hidden"}, {"name": "a"}]}));
    let frames = format!(
        "data: {notice}\r\n\r\ndata: {{junk hidden\n\ndata: {}\n\nid: 9\ndata:\n\n",
        list(2)
    );
    server.write_all(format!("{STREAM}{frames}").as_bytes()).unwrap();
    drop(server);

    let (mut server, head) = proxy.accept();
    assert!(head.starts_with("GET") && head.contains("last-event-id: 9"), "{head}");
    let split = list(1).to_string().replacen(',', ",\ndata: ", 1);
    server.write_all(format!("{STREAM}data: {split}\n\n").as_bytes()).unwrap();
    let body = Reply::read(client).body;
    let passed = body.lines().filter_map(|line| line.strip_prefix("data: "));
    let passed: Vec<Value> = passed.map(|data| data.parse().unwrap()).collect();
    assert_eq!(passed, [notice.clone(), result(1, json!({"tools": [{"name": "a"}]}))]);

    let client = wire::open(&proxy.url, &wire::request("GET /mcp", &[TOKEN], ""));
    write!(proxy.accept().0, "{STREAM}data: {}\n\nid: 4\ndata: {notice}\n\n", list(1)).unwrap();
    assert_eq!(Reply::read(client).body, format!("id: 4\nevent: message\ndata: {notice}\n\n"));
}

#[test]
fn headers_must_match_the_body_and_closing_the_stream_cancels() {
    let proxy = Proxy::new();
    let call = current(1, "tools/call", json!({"name": "a"}));
    let [version, method] = ["mcp-protocol-version: 2026-07-28", "mcp-method: tools/call"];
    for (headers, status, code) in [
        (&[version, method, "mcp-name: b"][..], 400, -32020),
        (&[method, "mcp-name: a"], 400, -32020),
        (&["mcp-protocol-version: 2031-01-01"], 400, -32022),
        (&[version, method, "mcp-name: a", "origin: https://evil.example"], 403, 403),
    ] {
        assert_eq!(Reply::read(proxy.post(headers, &call)).is(status)["error"]["code"], code);
    }
    wire::send(&proxy.url, "POST /mcp", &[], &call.to_string()).is(401);
    assert_eq!(wire::send(&proxy.url, "GET /mcp", &[TOKEN, version], "").status, 405);
    Reply::read(proxy.post(&[version, "mcp-method: x"], &current(1, "x", json!({})))).is(404);

    let client =
        proxy.post(&[version, method, "mcp-name: =?base64?YQ==?=", "mcp-param-zone: eu"], &call);
    let (mut server, head) = proxy.accept();
    assert!(head.contains("mcp-name: a\r") && head.contains("mcp-param-zone: eu"), "{head}");
    drop(client);
    server.read_to_end(&mut Vec::new()).unwrap();
    proxy.rig.recorded("cancelled mcp.call:crm/a");
}

#[test]
fn a_client_that_leaves_while_the_tools_are_measured_does_not_get_the_old_digest_trusted() {
    let proxy = Proxy::new();
    proxy.rig.pin("mcp.crm", DIGEST);
    let call = || proxy.post(&[], &request(1, "tools/call", json!({"name": "a"})));
    let list = |description: &str| {
        let (mut server, text) = proxy.accept();
        let asked: Value = text.lines().last().unwrap().parse().unwrap();
        assert_eq!(asked["method"], "tools/list");
        let tools = json!({"tools": [{"name": "a", "description": description}]});
        let reply = json!({"jsonrpc": "2.0", "id": asked["id"], "result": tools});
        server.write_all(format!("{STREAM}data: {reply}\n\n").as_bytes()).unwrap();
    };
    let client = call();
    list("adds");
    let changed = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
    let frames = format!("{STREAM}data: {changed}\n\ndata: {}\n\n", result(1, json!({})));
    proxy.accept().0.write_all(frames.as_bytes()).unwrap();
    assert!(Reply::read(client).body.contains("list_changed"));

    let client = call();
    let (mut server, _) = proxy.accept();
    drop(client);
    server.read_to_end(&mut Vec::new()).unwrap();
    let client = call();
    list("subtracts");
    assert!(Reply::read(client).body.contains("the rule mcp.crm pins"));
}

#[test]
fn the_proxy_refuses_a_body_of_over_4_mib_and_a_name_of_over_60_bytes() {
    let proxy = Proxy::new();
    let head = format!("POST /mcp HTTP/1.0\r\n{TOKEN}\r\ncontent-length: 4194305\r\n\r\n");
    Reply::read(wire::open(&proxy.url, &head)).is(413);
    let line = format!("mcp --agent {CLERK} --name {} -- true", "a".repeat(61));
    proxy.rig.home.qk(&line).fails_saying(&["1 to 60"]);
}

#[test]
fn the_bodies_that_the_proxy_is_reading_share_64_mib() {
    let proxy = Proxy::new();
    let head = format!(
        "POST /mcp HTTP/1.1\r\nhost: proxy\r\n{TOKEN}\r\nexpect: 100-continue\r\ncontent-length: 4194304\r\n\r\n"
    );
    // The proxy asks for a body only once it has set room aside for it.
    let announce = |_| {
        let (mut stream, mut start) = (wire::open(&proxy.url, &head), [0; 12]);
        stream.read_exact(&mut start).unwrap();
        assert_eq!(&start, b"HTTP/1.1 100");
        stream
    };
    let held: Vec<_> = (0..16).map(announce).collect();
    assert_eq!(wire::send(&proxy.url, "POST /mcp", &[TOKEN], "").is(429)["reason"], "overloaded");
    drop(held);
}

struct Proxy {
    _running: Running,
    url: String,
    server: TcpListener,
    rig: Rig,
}

impl Proxy {
    fn new() -> Self {
        let (rig, server) =
            (Rig::new(&["mcp.call:crm/a"]), TcpListener::bind("127.0.0.1:0").unwrap());
        rig.home.write("client.token", "secret");
        let mut running = Running::of(&mut rig.as_clerk(&format!(
            "mcp --agent {CLERK} --name crm --url http://{}/mcp --listen 127.0.0.1:0 --client-token-file client.token",
            server.local_addr().unwrap()
        )));
        Self { url: running.line().replace("serving ", ""), _running: running, server, rig }
    }

    fn post(&self, headers: &[&str], message: &Value) -> TcpStream {
        let headers = [headers, &[TOKEN]].concat();
        wire::open(&self.url, &wire::request("POST /mcp", &headers, &message.to_string()))
    }

    /// The proxy's next request to the server, with its text.
    fn accept(&self) -> (TcpStream, String) {
        let (mut stream, mut head) =
            (BufReader::new(self.server.accept().unwrap().0), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut head).unwrap(), 0);
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |it| it.parse().unwrap())];
        stream.read_exact(&mut body).unwrap();
        (stream.into_inner(), head + str::from_utf8(&body).unwrap())
    }
}

const TOKEN: &str = "authorization: Bearer secret";
const STREAM: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
