//! The HTTP gateway, the MCP proxy and the hook, each beside its floor. Contenders take turns, and
//! each figure is the best round's: a rate, or a median time.

mod floors;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use measure::{Report, best_of, time};
use serde_json::json;
use served::{Connection, Process, Served, median_us, post};

const ROUNDS: usize = 15;
const CONNECTIONS: usize = 16;
const REQUESTS: usize = 500;
const CALLS: usize = 200;
/// About what one proxied call adds to the record.
const RECORD_BYTES: usize = 600;
const AGENT: [&str; 4] = ["--agent", "tenant-a/agent-0", "--gateway", "unix:agent.sock"];

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("empty-route") => return floors::empty_route(),
        Some("mcp-server") => return floors::mcp_server(),
        Some("relay") => return floors::relay(),
        _ => {}
    }
    let (served, mut report) = (Served::start(1)?, Report::default());
    decisions(&served, &mut report)?;
    proxied_calls(&served, &mut report)?;
    hooks(&served, &mut report)?;
    report.print();
    Ok(())
}

fn decisions(served: &Served, report: &mut Report) -> Result<()> {
    let (_server, empty) = Process::start(this_program()?.arg("empty-route"))?;
    let file = format!("fs.read:{}", served.dir.path().join("data.csv").display());
    fs::write(served.dir.path().join("data.csv"), "")?;
    let load = |address: &str, request: &str, expected: &str| {
        let request = post("/v1/decide", "agent", &json!({"request": request}));
        let mut connections: Vec<_> = (0..CONNECTIONS).map(|_| Connection::open(address)).collect();
        time(|| {
            for _ in 0..REQUESTS {
                connections.iter_mut().for_each(|it| it.send(&request));
                connections.iter_mut().for_each(|it| assert!(it.receive().starts_with(expected)));
            }
        })
    };
    let (tool, allowed) = ("mcp.call:crm/find_customer", r#"{"decision":"allow""#);
    let times = best_of(
        ROUNDS,
        [
            &mut |_| load(&served.address, tool, allowed),
            &mut |_| load(&served.address, &file, allowed),
            &mut |_| load(&empty, tool, ""),
        ],
    );
    let [decide, of_file, empty] =
        times.map(|it| (CONNECTIONS * REQUESTS) as f64 / it.as_secs_f64());
    report
        .figure("decide_per_s", decide, "decisions on a tool over 16 TCP connections, with a token")
        .figure(
            "decide_file_per_s",
            of_file,
            "the same on a file, whose path is resolved each time",
        )
        .figure("empty_per_s", empty, "the same requests to an empty axum route")
        .at_least("decisions as a share of the empty route", decide / empty, 0.7);
    Ok(())
}

fn proxied_calls(served: &Served, report: &mut Report) -> Result<()> {
    let mut proxy = Command::new(&served.qk);
    proxy.arg("mcp").args(AGENT).args(["--name", "crm", "--"]).arg(std::env::current_exe()?);
    let mut proxied = caller(proxy.arg("mcp-server").current_dir(&served.dir))?;
    let mut relayed = caller(this_program()?.arg("relay"))?;
    let mut flush = measure::flush(served.dir.path(), RECORD_BYTES, ROUNDS * CALLS)?;
    let [proxied, relayed, flush] = medians_us(CALLS, [&mut proxied, &mut relayed, &mut flush]);
    report
        .figure("proxied_us", proxied, "a tool call through qk mcp, one after another")
        .figure("relayed_us", relayed, "the same through a relay that only copies bytes")
        .figure("flush_us", flush, "one write and flush on the same disk")
        .at_most("a proxied call, in us", proxied, flush + 3.0 * relayed);
    Ok(())
}

fn hooks(served: &Served, report: &mut Report) -> Result<()> {
    let (input, path) = (served.dir.path().join("event"), served.dir.path().join("data.csv"));
    let event = json!({"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Read", "tool_input": {"file_path": path}});
    fs::write(&input, event.to_string())?;
    let run = |arguments: &[&str]| {
        let mut qk = Command::new(&served.qk);
        qk.args(arguments).current_dir(&served.dir).stdin(File::open(&input).unwrap());
        assert!(qk.stdout(Stdio::null()).status().unwrap().success());
    };
    let hook = [&["hook"][..], &AGENT].concat();
    let [hook, version] = medians_us(30, [&mut || run(&hook), &mut || run(&["--version"])]);
    report
        .figure("hook_ms", hook / 1e3, "qk hook allowing a read, from start to exit")
        .figure("version_ms", version / 1e3, "qk --version")
        .at_most("a hook as a multiple of qk --version", hook / version, 2.0);
    Ok(())
}

/// Makes one tool call each time, through the process that `command` starts.
fn caller(command: &mut Command) -> Result<impl FnMut() + use<>> {
    let mut process = Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
    let (mut output, mut ids) = (BufReader::new(process.0.stdout.take().unwrap()), 1..);
    Ok(move || {
        let params = json!({"name": "find_customer", "arguments": {"name": "Acme"}});
        let call =
            json!({"jsonrpc": "2.0", "id": ids.next(), "method": "tools/call", "params": params});
        let (process, mut line) = (&mut process, String::new());
        process.0.stdin.as_mut().unwrap().write_all(format!("{call}\n").as_bytes()).unwrap();
        output.read_line(&mut line).unwrap();
        assert!(line.contains("\"served\""), "{line}");
    })
}

fn medians_us<const N: usize>(calls: usize, mut contenders: [&mut dyn FnMut(); N]) -> [f64; N] {
    let mut best = [f64::MAX; N];
    for _ in 0..ROUNDS {
        for (contender, best) in contenders.iter_mut().zip(&mut best) {
            let times: Vec<Duration> = (0..calls).map(|_| time(&mut *contender)).collect();
            *best = median_us(times).min(*best);
        }
    }
    best
}

fn this_program() -> Result<Command> {
    Ok(Command::new(std::env::current_exe()?))
}
