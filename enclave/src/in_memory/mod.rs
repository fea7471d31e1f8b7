//! The kernel with no file, TPM or terminal, on a thread that Linux lets do nothing but compute.

mod limits;
mod machine;

use std::time::Duration;

use machine::{End, Memory};
use qkernel_airlock::{
    Answer, Domain, Ending, Grant, Job, Link, Manifest, Program, Reply, Request, Sighting,
};
use qkernel_charter::{Ed25519Key, Hash};
use qkernel_scenario::{
    HOST, REALM, Story, TENANT, enclave_key, enclave_measurement, host_key, host_public_key,
    host_signer, mandate,
};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::json;

use crate::kernel::{Identity, Kernel, Keys};

#[test]
fn the_loop_checks_records_executes_and_completes_with_no_operating_system() {
    let mut rig = Rig::start(Keys::new(SECRET).host_key());
    let reply = rig.run(CLERK, "mem.write:a hi\nmem.read:b\nfs.read:/data/q1\nmem.read:a");
    assert_eq!(reply, Reply::Call { request: "fs.read:/data/q1".into(), payload: Vec::new() });
    assert_eq!(
        rig.flushed()[1..],
        [
            "intent mem.write [hi]",
            "Succeeded",
            "refusal mem.read outside_mandate",
            "intent fs.read"
        ]
    );

    let reply = rig.link.ask(&Request::Answer(Answer::Done("17".into()))).unwrap();
    assert_eq!(told(reply), "\nrefused\n17\nhi\n");
    assert_eq!(
        rig.flushed(),
        ["Succeeded [17]", "intent mem.read", "Succeeded [hi]", "Succeeded [refused\n17\nhi]"]
    );

    rig.memory.contents().is_full = true;
    assert_eq!(told(rig.run(CLERK, "fs.read:/data/q1")), "record_failed");
    rig.memory.contents().is_full = false;
    rig.memory.contents().uptime += Duration::from_secs(121);
    assert_eq!(told(rig.run(CLERK, "")), "stale");
    assert_eq!(rig.flushed(), ["refusal guest.run stale"]);
}

#[test]
fn no_input_is_logged_under_a_key_that_the_council_has_not_registered() {
    let mut planted = Rig::start(host_public_key("the real enclave"));
    assert_eq!(told(planted.run(CLERK, "a secret")), "wrong_host_key");
    assert_eq!(planted.flushed(), ["refusal guest.run wrong_host_key"]);

    let mut registered = Rig::start(Keys::new(SECRET).host_key());
    assert_eq!(told(registered.run("tenant-a/nobody", "a secret")), "no_mandate");
    assert_eq!(registered.flushed(), ["refusal guest.run no_mandate [a secret]"]);
}

struct Rig {
    link: Link,
    memory: Memory,
}

impl Rig {
    /// In step with a realm that has registered `key` as the enclave's host key.
    fn start(key: Ed25519Key) -> Self {
        let (mut story, measurement) = (Story::founded(), enclave_measurement());
        story.enact(json!({"type": "enclave", "name": "vault", "key": enclave_key(), "measurement": measurement}));
        story.enact(json!({"type": "host", "account": "vault-host", "key": key}));
        story.enact(
            json!({"type": "platform_grant", "part": "enclave", "allow": ["guest.run", "mem.*"]}),
        );
        let mut terms = mandate(CLERK, "m1", &["guest.run", "mem.*:a", "fs.read:/data"]);
        terms["budget"] = json!({"unit": "fuel", "amount": 10_000_000});
        story.send(&[TENANT], terms).unwrap();

        let Story { realm, block, time, entries, .. } = &story;
        let (genesis, enclave) = (realm.genesis().unwrap().entry, realm.enclave("vault").unwrap());
        let manifest = Manifest {
            name: enclave.name.clone(),
            host: "vault-host".parse().unwrap(),
            realm: REALM.parse().unwrap(),
            genesis,
            gateways: vec![host_public_key(HOST)],
            notaries: vec![host_public_key(NOTARY)],
            threshold: 1,
            runtime: Hash([0; 32]),
            model: None,
            weights: [].into(),
        };
        let identity =
            Identity { manifest, measurement, quoting_key: enclave.key, keys: Keys::new(SECRET) };
        let (memory, (near, mut far)) = (Memory::default(), End::pair());
        let machine = Box::new(memory.clone());
        std::thread::spawn(move || {
            give_up_the_operating_system();
            Kernel::new(identity, machine, None, std::iter::empty()).serve(&mut far)
        });

        let mut link = Link::new(near, Duration::from_secs(120));
        link.connect(std::slice::from_ref(enclave), host_signer(HOST)).unwrap();
        assert_eq!(link.ask(&Request::Fold(entries.clone())).unwrap(), Reply::Done);
        let Reply::Status(status) = link.ask(&Request::Status).unwrap() else {
            panic!("no status")
        };
        let (digest, nonce) = (realm.digest(), status.nonce);
        let sighting = Sighting { genesis, block: *block, time: *time, digest, now: *time, nonce };
        let signed = vec![sighting.sign(&host_key(NOTARY))];
        assert_eq!(link.ask(&Request::Confirm(signed)).unwrap(), Reply::Done);
        memory.contents().flushed.clear();
        Self { link, memory }
    }

    fn run(&mut self, agent: &str, input: &str) -> Reply {
        self.run_guest(agent, qkernel_testbed::calls().unwrap(), input)
    }

    fn run_guest(&mut self, agent: &str, module: Vec<u8>, input: &str) -> Reply {
        let job = Job {
            agent: agent.parse().unwrap(),
            run: None,
            program: Program::Guest(Domain::A, module),
            input: input.into(),
            fuel: 1_000_000,
            grant: Grant { allow: vec!["*".into()], deny: Vec::new() },
        };
        self.link.ask(&Request::Run(job.into())).unwrap()
    }

    /// The records since it was last asked.
    fn flushed(&self) -> Vec<String> {
        std::mem::take(&mut self.memory.contents().flushed)
    }
}

fn told(reply: Reply) -> String {
    let Reply::Finished(finished) = reply else { panic!("{reply:?}") };
    match finished.ending {
        Ending::Output(bytes) => String::from_utf8(bytes).unwrap(),
        Ending::Stopped { code, .. } => code,
    }
}

/// This thread keeps memory, random bytes, waiting on its line, and its own end. Every other system call fails.
fn give_up_the_operating_system() {
    use libc::*;
    #[rustfmt::skip]
    let kept = [
        SYS_brk, SYS_mmap, SYS_mprotect, SYS_mremap, SYS_munmap, SYS_madvise, SYS_getrandom,
        SYS_futex, SYS_sched_yield, SYS_clock_gettime, SYS_sigaltstack, SYS_rt_sigprocmask, SYS_exit,
    ];
    let (rules, refuse) =
        (kept.map(|call| (call, Vec::new())), SeccompAction::Errno(EPERM.cast_unsigned()));
    let arch = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules.into(), refuse, SeccompAction::Allow, arch).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
    assert!(std::fs::File::open(env!("CARGO_MANIFEST_DIR")).is_err());
}

const CLERK: &str = "tenant-a/clerk";
const NOTARY: &str = "notary";
const SECRET: &[u8] = &[7; 32];
