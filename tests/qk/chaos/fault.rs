//! Each way in which the stack is hurt, and then mended as an operator would.

use fastrand::Rng;
use qkernel_devnet::Orphans;
use qkernel_scenario::TENANT;
use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use serde_json::json;

use super::deployment::Deployment;
use super::load::{DOUBTED, FORGED, GRANTED, Load, PHANTOM, STEADY};

#[derive(Clone, Copy, Debug, strum::VariantArray)]
pub(super) enum Fault {
    Fork,
    StalledFinality,
    LyingNode,
    LaggingNode,
    DroppedConnections,
    ClockJump,
    WrongHostClock,
    FullDisk,
    KilledHost,
    KilledMirror,
    KilledPostgres,
}

impl Fault {
    pub(super) fn strike(self, all: &mut Deployment, load: &Load, rng: &mut Rng) {
        let (host, tries) = (rng.usize(..2), rng.usize(40..160));
        let node = if rng.bool() { &all.mirrors_node } else { &all.hosts_node };
        let devnet = &all.chain.devnet;
        match self {
            Self::Fork => {
                let held = devnet.hold_finality().unwrap().final_block;
                // Blocks keep coming, so the fork may spare the first few.
                devnet.make_blocks(8).unwrap();
                all.commission(PHANTOM);
                let id = STEADY.replace('/', "-");
                let revoke = json!({"type": "revoke", "principal": TENANT, "mandate_id": id});
                all.runtime.block_on(all.chain.send(&[TENANT], revoke));
                load.until_refused(host, "provisional");
                devnet.fork(all.chain.head() - held, Orphans::Drop).unwrap();
                devnet.release_finality().unwrap();
            }
            Self::StalledFinality => {
                devnet.hold_finality().unwrap();
                all.chain.wait(150);
                load.until_refused(host, "stale");
                devnet.release_finality().unwrap();
            }
            Self::LyingNode => {
                all.hosts_node.tamper(|_, reply| {
                    *reply = reply.to_string().replace(GRANTED, FORGED).parse().unwrap();
                });
                all.commission(DOUBTED);
                load.until_refused(host, "feeds_disagree");
                load.go_on_for(tries);
            }
            Self::LaggingNode => {
                all.runtime.block_on(node.stick());
                all.chain.wait(150);
                load.until_refused(host, "stale");
            }
            Self::DroppedConnections => {
                node.go_down();
                load.go_on_for(tries);
            }
            Self::ClockJump => all.chain.wait(rng.choice([100, 4_000, 40 * 86_400]).unwrap()),
            Self::WrongHostClock => {
                let ahead = rng.choice([4_000, 40 * 86_400]).unwrap();
                all.set_clock(host, Some(all.chain.time().plus(ahead)));
                load.until_refused(host, "stale");
                load.go_on_for(tries);
                all.set_clock(host, None);
            }
            Self::FullDisk => {
                let process = all.hosts[host].as_ref().unwrap().id();
                let nothing = Rlimit { current: Some(0), maximum: Some(0) };
                prlimit(Pid::from_raw(process as i32), Resource::Fsize, nothing).unwrap();
                load.until_refused(host, "record_failed");
                all.hosts[host].take().unwrap().stop(Signal::KILL);
                all.start_host(host);
            }
            Self::KilledHost => {
                all.hosts[host].take().unwrap().stop(Signal::KILL);
                load.go_on_for(tries);
                all.start_host(host);
            }
            Self::KilledMirror => {
                all.mirror.take().unwrap().stop(Signal::KILL);
                load.go_on_for(tries);
                all.start_mirror();
            }
            Self::KilledPostgres => {
                all.postgres.crash();
                load.go_on_for(8);
                all.postgres.restart().unwrap();
            }
        }
        all.mirrors_node.mend();
        all.hosts_node.mend();
        load.go_on_for(tries);
    }
}
