//! A chain, two nodes, Postgres, a mirror and two hosts that share budgets. The last four are real processes.

use std::path::PathBuf;
use std::process::Command;

use qkernel_charter::{Hash, Time};
use qkernel_hive::Role;
use qkernel_scenario::{
    HOST, Proxy, SECOND_HOST, TENANT, TestChain, account_key, host_key, mandate,
};
use qkernel_sql::PrivatePostgres;
use serde_json::json;
use tokio::runtime::Runtime;

use super::load::{BUDGET, GRANTED, STEADY, TOKEN};
use crate::harness::{Home, QK, Running, config_of};

pub(super) struct Deployment {
    pub(super) hosts: [Option<Running>; 2],
    pub(super) mirror: Option<Running>,
    pub(super) postgres: PrivatePostgres,
    /// The node that the mirror reads.
    pub(super) mirrors_node: Proxy,
    /// The node that the hosts read beside the mirror, and anchor through.
    pub(super) hosts_node: Proxy,
    pub(super) chain: TestChain,
    pub(super) runtime: Runtime,
    pub(super) home: Home,
}

impl Deployment {
    pub(super) fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let chain = runtime.block_on(TestChain::founded());
        let [mirrors_node, hosts_node] = [(); 2].map(|()| runtime.block_on(Proxy::start(&chain)));
        let (postgres, home) = (PrivatePostgres::temporary().unwrap(), Home::new());
        let (hosts, mirror) = ([None, None], None);
        let mut all =
            Self { hosts, mirror, postgres, mirrors_node, hosts_node, chain, runtime, home };

        all.commission(STEADY);
        all.home.write("mirror.toml", all.config_through(&all.mirrors_node));
        all.home.qk("mirror install --config mirror.toml").exits(0);
        all.start_mirror();
        for (place, host) in HOSTS.into_iter().enumerate() {
            all.configure(host);
            all.set_clock(place, None);
            all.start_host(place);
        }
        all
    }

    pub(super) fn start_mirror(&mut self) {
        self.mirror = Some(self.home.start("mirror run --config mirror.toml"));
    }

    /// It ignores SIGXFSZ, so that a limit on its files' size makes writes fail as a full disk does.
    pub(super) fn start_host(&mut self, place: usize) {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"trap '' XFSZ; exec "$0" gateway --config "$1""#, QK]);
        shell.arg(self.home.path(HOSTS[place]).join("qk.toml"));
        shell.env_clear().env("HOME", self.home.path(""));
        // The loader puts this machine's library folder in place of `$LIB`.
        shell.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1");
        shell.env("FAKETIME_TIMESTAMP_FILE", self.home.path(HOSTS[place]).join("clock"));
        shell.envs([
            ("FAKETIME_NO_CACHE", "1"),
            ("DONT_FAKE_MONOTONIC", "1"),
            ("NO_FAKE_STAT", "1"),
        ]);
        self.hosts[place] = Some(Running::of(&mut shell));
    }

    /// Moves a host's wall clock, or puts it right.
    pub(super) fn set_clock(&self, place: usize, time: Option<Time>) {
        let real = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
        let draft =
            self.home.write("clock", format!("{:+}", time.map_or(0, |it| it.unix() - real)));
        std::fs::rename(draft, self.home.path(HOSTS[place]).join("clock")).unwrap();
    }

    pub(super) fn sockets(&self) -> [PathBuf; 2] {
        HOSTS.map(|host| self.home.path(host).join("gateway.sock"))
    }

    pub(super) fn commission(&self, agent: &str) {
        let mut terms = mandate(agent, &agent.replace('/', "-"), &[GRANTED, "pay.send", "net.get"]);
        terms["budget"]["amount"] = json!(BUDGET);
        self.runtime.block_on(self.chain.send(&[TENANT], terms));
    }

    fn configure(&self, host: &str) {
        let posting = account_key(host, Role::Posting).to_wif();
        self.home
            .write(&format!("{host}/keys.json"), json!({host: {"posting": *posting}}).to_string());
        let secret = hex::encode(host_key(host).to_bytes());
        self.home
            .write(&format!("{host}/state/host.key"), format!("qkernel-host-key/1 {secret}\n"));
        let config = format!(
            "{}[keys]\nfile = 'keys.json'\n[host]\naccount = '{host}'\ndir = 'state'\n\
             [gateway]\nlisten = ['unix:gateway.sock']\n\
             [[gateway.caller]]\nrole = 'host'\ntoken_sha256 = '{}'\n",
            self.config_through(&self.hosts_node),
            Hash::of(TOKEN.as_bytes())
        );
        self.home.write(&format!("{host}/qk.toml"), config);
    }

    fn config_through(&self, node: &Proxy) -> String {
        let config = config_of(&self.chain).replace(&self.chain.url(), &node.url());
        format!("{config}[mirror]\ndatabase = '{}'\n", self.postgres.url())
    }
}

pub(super) const HOSTS: [&str; 2] = [HOST, SECOND_HOST];
