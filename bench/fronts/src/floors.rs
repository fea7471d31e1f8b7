//! What the fronts are held against. This program runs as each server, in a process of its own.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

use anyhow::Result;
use axum::serve::ListenerExt;
use serde_json::{Value, json};

/// An axum route that reads nothing and returns nothing.
pub fn empty_route() -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        println!("{}", listener.local_addr()?);
        let routes = axum::Router::new().route("/v1/decide", axum::routing::post(async || ()));
        Ok(axum::serve(listener.tap_io(|it| it.set_nodelay(true).unwrap()), routes).await?)
    })
}

/// An MCP server whose one tool does nothing.
pub fn mcp_server() -> Result<()> {
    for line in io::stdin().lines() {
        let id = line?.parse::<Value>()?["id"].take();
        let result = json!({"content": [{"type": "text", "text": "served"}]});
        let response = json!({"jsonrpc": "2.0", "id": id, "result": result});
        io::stdout().write_all(format!("{response}\n").as_bytes())?;
    }
    Ok(())
}

/// Copies bytes to and from that server, and looks at none.
pub fn relay() -> Result<()> {
    fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
        let mut buffer = [0; 8192];
        while let length @ 1.. = from.read(&mut buffer)? {
            to.write_all(&buffer[..length])?;
        }
        Ok(())
    }
    let mut server = Command::new(std::env::current_exe()?);
    let mut server =
        server.arg("mcp-server").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let output = server.stdout.take().unwrap();
    std::thread::spawn(|| copy(output, io::stdout()));
    copy(io::stdin(), server.stdin.take().unwrap())?;
    Ok(server.wait().map(drop)?)
}
