//! A mirror that serves its console, and a plain HTTP client.

use std::io::{Read, Write};
use std::net::TcpStream;

use qkernel_scenario::TestChain;
use qkernel_sql::PrivatePostgres;
use serde_json::Value;

use crate::harness::{Home, Running, config_of, eventually};

pub(super) struct Served {
    pub(super) mirror: Running,
    pub(super) site: Site,
    pub(super) home: Home,
    pub(super) postgres: PrivatePostgres,
}

/// A server's URL.
pub(crate) struct Site(pub(crate) String);

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) body: String,
}

impl Served {
    pub(super) fn of(chain: &TestChain) -> Self {
        let (home, postgres) = (Home::new(), PrivatePostgres::temporary().unwrap());
        home.write(
            "qk.toml",
            format!("{}[mirror]\ndatabase = '{}'\n", config_of(chain), postgres.url()),
        );
        let (mirror, site) = Site::start(&home, "mirror run");
        site.catch_up(chain);
        Self { mirror, site, home, postgres }
    }
}

impl Site {
    pub(crate) fn start(home: &Home, command: &str) -> (Running, Self) {
        let mut running = home.start(&format!("{command} --json --listen 127.0.0.1:0"));
        let served: Value = running.line().parse().unwrap();
        (running, Self(served["url"].as_str().unwrap().to_owned()))
    }

    pub(super) fn catch_up(&self, chain: &TestChain) {
        let goal = u64::from(chain.devnet.status().unwrap().final_block);
        self.until("/api/v1/status", |status| status["block"].as_u64() >= Some(goal));
    }

    /// Asks until the JSON at `path` passes.
    #[track_caller]
    pub(crate) fn until(&self, path: &str, passes: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{path} is as expected"), || {
            self.try_send("GET", path)?.body.parse().ok().filter(&passes)
        })
    }

    #[track_caller]
    pub(super) fn api(&self, path: &str) -> Value {
        let reply = self.get(&format!("/api/v1{path}"));
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        reply.body.parse().unwrap()
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.try_send("GET", path).unwrap()
    }

    pub(crate) fn try_send(&self, method: &str, path: &str) -> Option<Reply> {
        let mut stream = TcpStream::connect(self.0.strip_prefix("http://").unwrap()).ok()?;
        write!(stream, "{method} {path} HTTP/1.0\r\n\r\n").ok()?;
        let mut text = String::new();
        stream.read_to_string(&mut text).ok()?;
        let (head, body) = text.split_once("\r\n\r\n")?;
        let status = head.split(' ').nth(1)?.parse().ok()?;
        Some(Reply { status, head: head.to_owned(), body: body.to_owned() })
    }
}

pub(crate) async fn connect(url: &str) -> tokio_postgres::Client {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// One field of each item of a list.
pub(super) fn each(page: &Value, field: &str) -> Vec<Value> {
    page["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
