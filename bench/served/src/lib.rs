//! A release build of `qk gateway` on a devnet, and a client that costs next to nothing.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use qkernel_charter::Hash;
use qkernel_hive::Role;
use qkernel_scenario::{HOST, REALM, TENANT, TestChain, account_key, host_key, mandate};
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// The agents are `tenant-a/agent-N`. The first has the token `agent` and the socket `agent.sock`,
/// and the host has the token `host`.
pub struct Served {
    _gateway: Process,
    /// The gateway's `HOST:PORT`.
    pub address: String,
    pub qk: PathBuf,
    pub dir: TempDir,
    pub chain: TestChain,
    pub runtime: Runtime,
}

/// A child that ends when it is dropped.
pub struct Process(pub Child);

/// One kept-alive HTTP connection.
pub struct Connection(BufReader<TcpStream>);

impl Served {
    pub fn start(agents: usize) -> Result<Self> {
        let (qk, runtime) = (build_qk()?, Runtime::new()?);
        // Beside the build, since /tmp may be in memory, where a flush is free.
        let dir = tempfile::tempdir_in(qk.parent().context("qk has no folder")?)?;
        let chain = runtime.block_on(TestChain::founded());
        for n in 0..agents {
            let terms = mandate(
                &format!("{TENANT}/agent-{n}"),
                &format!("md-{n}"),
                &["fs.read", "mcp.call"],
            );
            runtime.block_on(chain.send(&[TENANT], terms));
        }
        write_config(dir.path(), &chain)?;
        let mut command = Command::new(&qk);
        command.args(["gateway", "--json"]).current_dir(&dir).env_clear();
        let (gateway, ready) =
            Process::start(command.env("QK_KEY", &*account_key(HOST, Role::Posting).to_wif()))?;
        let address = ready.parse::<Value>()?["listen"][0]
            .as_str()
            .context("no address")?
            .replace("http://", "");
        Ok(Self { _gateway: gateway, address, qk, dir, chain, runtime })
    }
}

impl Process {
    /// Also gives the first line that it prints.
    pub fn start(command: &mut Command) -> Result<(Self, String)> {
        let (mut child, mut line) = (Self(command.stdout(Stdio::piped()).spawn()?), String::new());
        BufReader::new(child.0.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        Ok((child, line.trim().into()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Connection {
    pub fn open(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn send(&mut self, request: &str) {
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
    }

    /// The body of the next reply, which must have status 200.
    pub fn receive(&mut self) -> String {
        let mut head = String::with_capacity(256);
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).unwrap(), 0, "the server closed the connection");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        self.0.read_exact(&mut body).unwrap();
        let body = String::from_utf8(body).unwrap();
        assert!(head.starts_with("HTTP/1.1 200"), "{head}{body}");
        body
    }

    pub fn call(&mut self, request: &str) -> String {
        self.send(request);
        self.receive()
    }
}

pub fn post(path: &str, token: &str, body: &Value) -> String {
    let body = body.to_string();
    let head = format!("POST {path} HTTP/1.1\r\nhost: gateway\r\nauthorization: Bearer {token}");
    format!(
        "{head}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub fn median_us(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e6
}

fn build_qk() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--quiet",
        "--release",
        "--locked",
        "--bin",
        "qk",
        "--message-format",
        "json-render-diagnostics",
    ]);
    // `cargo run` names this package in these, and build scripts that watch them would run again.
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let built = cargo
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(built.status.success(), "qk did not build");
    let mut messages = built.stdout.lines().filter_map(|line| line.ok()?.parse::<Value>().ok());
    messages
        .find_map(|message| Some(message["executable"].as_str()?.into()))
        .context("cargo named no program")
}

fn write_config(dir: &Path, chain: &TestChain) -> Result<()> {
    let (key, secret) = (dir.join("host/host.key"), host_key(HOST).to_bytes());
    fs::create_dir(dir.join("host"))?;
    // A hash prints any 32 bytes in hex.
    fs::write(&key, format!("qkernel-host-key/1 {}\n", Hash(secret)))?;
    fs::set_permissions(key, Permissions::from_mode(0o600))?;
    let (id, node, [host, agent]) =
        (chain.devnet.chain().id, chain.url(), ["host", "agent"].map(|it| Hash::of(it.as_bytes())));
    let config = format!(
        "realm = '{REALM}'
         chain = {{ id = '{id}', nodes = ['{node}'] }}
         host = {{ account = '{HOST}', dir = 'host' }}
         [gateway]
         listen = ['127.0.0.1:0']
         calls_per_second = 1000000
         caller = [{{ role = 'host', token_sha256 = '{host}' }},
                   {{ agent = '{TENANT}/agent-0', token_sha256 = '{agent}', socket = 'agent.sock' }}]"
    );
    Ok(fs::write(dir.join("qk.toml"), config)?)
}
