//! A dispatch in the real, confined `qk-enclave` against a bare flush, and what a call puts on its line.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ed25519_dalek::SigningKey;
use measure::{Report, best_of, time};
use qkernel_airlock::{
    Answer, DEFAULT_BAUD, Domain, Ending, Enrolment, Grant, Job, Link, Program, Reply, Request,
    Serial, Sighting,
};
use qkernel_charter::{Ed25519Key, EnclaveKey};
use qkernel_scenario::{HOST, REALM, Story, host_public_key, host_signer, mandate};
use qkernel_testbed::{Machine, guest};
use serde_json::json;

const AGENT: &str = "tenant-a/clerk";
const INSIDE: &str = "mem.write:notes/team-17/today";
const OUTSIDE: &str = "fs.read:/data/ledger/team-17/reports/q1.csv";
const PAYLOAD_BYTES: usize = 64;
const DISPATCHES: u32 = 4000;
const OUTBOUND_CALLS: u32 = 200;
const ROUNDS: usize = 7;

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let built = Command::new(root.join("scripts/build-enclave")).stdout(Stdio::null()).status()?;
    ensure!(built.success(), "qk-enclave does not build");
    // The temporary folder may be in memory, where a flush costs nothing.
    let dir = tempfile::tempdir_in(std::env::current_exe()?.with_file_name(""))?;
    let mut rig = Rig::start(dir.path(), &root.join("target/enclave/qk-enclave"))?;

    let mut flush =
        measure::flush(dir.path(), measure::RECORD.len(), DISPATCHES as usize * ROUNDS)?;
    let [dispatch_us, flush_us] = best_of(
        ROUNDS,
        [&mut |_| rig.confirm().and_then(|()| rig.run(INSIDE, DISPATCHES)).unwrap(), &mut |_| {
            time(|| (0..DISPATCHES).for_each(|_| flush()))
        }],
    )
    .map(|all| all.as_secs_f64() * 1e6 / f64::from(DISPATCHES));

    rig.confirm()?;
    let before = rig.machine.cable.carried();
    let outbound = rig.run(OUTSIDE, OUTBOUND_CALLS)?;
    let carried = (rig.machine.cable.carried() - before) as f64 / f64::from(OUTBOUND_CALLS);
    let line_bytes = carried - 2.0 * PAYLOAD_BYTES as f64;
    let outbound_ms = outbound.as_secs_f64() * 1e3 / f64::from(OUTBOUND_CALLS);

    Report::default()
        .figure(
            "dispatch_us",
            dispatch_us,
            "a guest's mem.write of 64 bytes, with its share of the job and the line",
        )
        .figure("flush_us", flush_us, "a bare write and flush, on the same disk")
        .figure(
            "line_bytes_per_call",
            line_bytes,
            "both ways, with a request of 43 bytes, without payload and result",
        )
        .figure(
            "outbound_ms",
            outbound_ms,
            "that call at 115,200 baud, with 64 bytes each way and a tool that takes no time",
        )
        .at_most("a dispatch, in flushes", dispatch_us / flush_us, 2.0)
        .at_most("bytes on the line beside the payload", line_bytes, 199.0)
        .print();
    Ok(())
}

/// An enclave on swtpm, with this program as its gateway and its notary.
struct Rig {
    machine: Machine,
    link: Link,
    story: Story,
    notary: SigningKey,
}

impl Rig {
    fn start(dir: &Path, program: &Path) -> Result<Self> {
        let (mut story, notary) = (Story::founded(), SigningKey::from_bytes(&[1; 32]));
        let genesis = story.realm.genesis().context("no genesis")?.entry;
        let key = Ed25519Key(notary.verifying_key().to_bytes());
        let gateway = host_public_key(HOST);
        let settings = format!(
            "name = 'vault'\nhost = 'vault-host'\nrealm = '{REALM}'\ngenesis = '{genesis}'\ngateways = ['{gateway}']\nnotaries = ['{key}']\nthreshold = 1"
        );
        let mut machine = Machine::boot(dir, program, settings.parse()?, DEFAULT_BAUD)?;
        let enrolment: Enrolment = serde_json::from_value(machine.command(&["enrol"])?)?;
        let key: EnclaveKey = enrolment.key().context("no quoting key")?;
        let measurement = enrolment.launch.measurement();
        story.enact(
            json!({"type": "enclave", "name": "vault", "key": key, "measurement": measurement}),
        );
        story.enact(json!({"type": "host", "account": "vault-host", "key": enrolment.host_key}));
        story.enact(
            json!({"type": "platform_grant", "part": "enclave", "allow": ["guest.run", "mem.*"]}),
        );
        let mut terms = mandate(AGENT, "m1", &CAPABILITIES);
        terms["budget"] = json!({"unit": "fuel", "amount": 1_u64 << 40});
        story.send(&["tenant-a"], terms)?;

        machine.start()?;
        let line = Serial::open(machine.cable.gateway_end(), DEFAULT_BAUD)?;
        let mut link = Link::new(line, Duration::from_secs(60));
        link.connect(
            &[story.realm.enclave("vault").context("no enclave")?.clone()],
            host_signer(HOST),
        )?;
        link.ask(&Request::Fold(story.entries.clone()))?;
        Ok(Self { machine, link, story, notary })
    }

    fn confirm(&mut self) -> Result<()> {
        let Reply::Status(status) = self.link.ask(&Request::Status)? else { bail!("no status") };
        let Story { realm, block, time, .. } = &self.story;
        let (genesis, digest) = (realm.genesis().context("no genesis")?.entry, realm.digest());
        let sighting = Sighting {
            genesis,
            block: *block,
            time: *time,
            digest,
            now: *time,
            nonce: status.nonce,
        };
        let reply = self.link.ask(&Request::Confirm(vec![sighting.sign(&self.notary)]))?;
        ensure!(reply == Reply::Done, "{reply:?}");
        Ok(())
    }

    /// How long a whole job takes that makes this call `count` times, each of which must succeed.
    fn run(&mut self, request: &str, count: u32) -> Result<Duration> {
        let module = guest(&format!(
            "(local $made i32)
             (loop $again
               (if (i32.lt_s (call $dispatch (i32.const 1024) (local.get 0) (i32.const 0) (i32.const {PAYLOAD_BYTES})
                                             (i32.const 2048) (i32.const {PAYLOAD_BYTES})) (i32.const 0))
                 (then (unreachable)))
               (br_if $again (i32.lt_u (local.tee $made (i32.add (local.get $made) (i32.const 1))) (i32.const {count}))))"
        ))?;
        let grant =
            Grant { allow: CAPABILITIES.map(Into::into).into(), deny: vec!["fs.*:**/.env".into()] };
        let (program, input) = (Program::Guest(Domain::A, module), request.into());
        let job = Job { agent: AGENT.parse()?, run: None, program, input, fuel: 1 << 30, grant };
        let (mut next, started) = (Request::Run(job.into()), std::time::Instant::now());
        loop {
            next = match self.link.ask(&next)? {
                Reply::Working => Request::Continue,
                Reply::Call { .. } => Request::Answer(Answer::Done(vec![7; PAYLOAD_BYTES])),
                Reply::Finished(it)
                    if matches!(it.ending, Ending::Output(_)) && it.calls == u64::from(count) =>
                {
                    return Ok(started.elapsed());
                }
                other => bail!("{other:?}"),
            };
        }
    }
}

const CAPABILITIES: [&str; 3] = ["guest.run", "mem.*:notes", "fs.read:/data"];
