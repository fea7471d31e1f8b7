//! An enrolled and registered enclave, in a realm that the test moves on.

use std::path::Path;
use std::time::{Duration, Instant};

use ed25519_dalek::SigningKey;
use qkernel_airlock::{
    Domain, Ending, Enrolment, Finished, Grant, Job, Link, Notarized, Program, Reply, Request,
    Serial, Sighting, Status,
};
use qkernel_charter::{Entry, Hash, Realm};
use qkernel_record::{Event, Reader, TreeHead};
use qkernel_scenario::{Draft, REALM, Story, host_public_key, host_signer, mandate};
use qkernel_testbed::Machine;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const AGENT: &str = "tenant-a/clerk";
pub(crate) const HOST: &str = "vault-host";
const GATEWAY: &str = qkernel_scenario::HOST;
pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_qk-enclave");
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Rig {
    pub(crate) story: Story,
    pub(crate) machine: Machine,
    pub(crate) link: Link,
    pub(crate) enrolment: Enrolment,
    pub(crate) dir: TempDir,
}

pub(crate) fn notary(number: u8) -> SigningKey {
    SigningKey::from_bytes(&[number; 32])
}

impl Rig {
    /// Running and in step, with a mandate of 10,000,000 fuel for [`AGENT`].
    pub(crate) fn new(capabilities: &[&str]) -> Self {
        let mut rig = Self::enrolled(4_000_000, |_, _| {});
        rig.commission(AGENT, "m1", capabilities, 10_000_000);
        rig.restart();
        rig
    }

    pub(crate) fn enrolled(baud: u32, prepare: impl FnOnce(&mut Machine, &Path)) -> Self {
        let (mut story, dir) = (Story::founded(), tempfile::tempdir().unwrap());
        let genesis = story.realm.genesis().unwrap().entry.to_string();
        let notaries = [1, 2, 3].map(|it| hex::encode(notary(it).verifying_key())).to_vec();
        let gateways = vec![host_public_key(GATEWAY).to_string()];
        let settings = toml::toml! {
            name = "vault"
            host = HOST
            realm = REALM
            genesis = genesis
            gateways = gateways
            notaries = notaries
            threshold = 2
        };
        let mut machine = Machine::boot(dir.path(), PROGRAM.as_ref(), settings, baud).unwrap();
        prepare(&mut machine, dir.path());
        let enrolment: Enrolment =
            serde_json::from_value(machine.command(&["enrol"]).unwrap()).unwrap();
        let allow = ["guest.run", "mem.*", "rule.read", "model.invoke"];
        story.enact(json!({"type": "platform_grant", "part": "enclave", "allow": allow}));
        story.enact(json!({"type": "host", "account": HOST, "key": enrolment.host_key}));
        let link = Link::new(Serial::open(machine.cable.gateway_end(), baud).unwrap(), PATIENCE);
        let mut rig = Self { story, machine, link, enrolment, dir };
        rig.register(rig.enrolment.launch.measurement());
        rig
    }

    pub(crate) fn register(&mut self, measurement: Hash) {
        let key = self.enrolment.key().unwrap();
        self.story.enact(
            json!({"type": "enclave", "name": "vault", "key": key, "measurement": measurement}),
        );
    }

    pub(crate) fn commission(&mut self, agent: &str, id: &str, capabilities: &[&str], fuel: u64) {
        let mut terms = mandate(agent, id, capabilities);
        terms["budget"] = json!({"unit": "fuel", "amount": fuel});
        match agent.split_once('/').unwrap().0 {
            REALM => drop(self.story.enact(terms)),
            principal => drop(self.story.send(&[principal], terms).unwrap()),
        }
    }

    pub(crate) fn restart(&mut self) {
        self.machine.start().unwrap();
        self.connect();
        assert_eq!(self.sync(), Reply::Done);
    }

    pub(crate) fn connect(&mut self) {
        let registered = [self.story.realm.enclave("vault").unwrap().clone()];
        self.link.connect(&registered, host_signer(GATEWAY)).unwrap();
    }

    pub(crate) fn ask(&mut self, request: Request) -> Reply {
        self.link.ask(&request).unwrap()
    }

    pub(crate) fn status(&mut self) -> Status {
        let Reply::Status(status) = self.ask(Request::Status) else { panic!("no status") };
        *status
    }

    /// What an honest gateway does.
    pub(crate) fn sync(&mut self) -> Reply {
        let status = self.status();
        let mut realm = Realm::new(REALM.parse().unwrap(), None);
        let accepted = self.story.entries.iter().filter(|it| realm.apply(it).is_ok());
        let news: Vec<Entry> = accepted.skip(status.entries as usize).cloned().collect();
        assert_eq!(self.ask(Request::Fold(news)), Reply::Done);
        self.confirm()
    }

    /// Brings what two honest notaries say.
    pub(crate) fn confirm(&mut self) -> Reply {
        let nonce = self.status().nonce;
        self.ask(Request::Confirm(signed(&self.story, nonce, &[1, 3])))
    }

    /// Has the chain take the enclave's anchors.
    pub(crate) fn anchor(&mut self) {
        let Reply::Entries(anchors) = self.ask(Request::Anchor) else { panic!("no anchors") };
        anchors.iter().for_each(|anchor| self.post(anchor).unwrap());
    }

    pub(crate) fn post(&mut self, json: &str) -> Result<(), String> {
        let draft = Draft::new(&[HOST], serde_json::from_str::<Value>(json).unwrap()).by_posting();
        self.story.apply(draft).map(drop).map_err(|rejection| rejection.to_string())
    }

    /// Sends `request`, and lets the work go on until it needs more than that.
    pub(crate) fn work(&mut self, request: Request) -> Reply {
        let mut reply = self.ask(request);
        while reply == Reply::Working {
            reply = self.ask(Request::Continue);
        }
        reply
    }

    pub(crate) fn run(&mut self, job: Job) -> Finished {
        finished(self.work(Request::Run(job.into())))
    }

    /// The output of the guest that makes these calls in domain A, or the code that stopped it.
    pub(crate) fn calls(&mut self, input: &str) -> String {
        told(&self.run(job(calls(), input)))
    }

    /// A line for each anchored record of the log of that owner's agents, which must verify.
    pub(crate) fn records(&self, owner: &str) -> Vec<String> {
        let name = format!("{owner}.2031-01");
        let anchored = self.story.realm.log(&format!("{HOST}/{name}")).unwrap();
        let reader = Reader::open(self.machine.folder().join("logs").join(name)).unwrap();
        let mut records =
            reader.records(&[TreeHead { size: anchored.size, root: anchored.root.0 }]).unwrap();
        let mut lines = Vec::new();
        while let Some(stored) = records.next_record().unwrap() {
            lines.push(match stored.record.event {
                Event::Intent(call) => format!("intent {}", call.action),
                Event::Refusal(call) => format!("refusal {} {}", call.action, call.cause.unwrap()),
                Event::Outcome { result, .. } => format!("{result:?}"),
                Event::Marker { label } => label.to_owned(),
                Event::HostStart { .. } => "start".to_owned(),
                other => format!("{other:?}"),
            });
        }
        lines.truncate(anchored.size as usize);
        lines
    }

    pub(crate) fn spent(&self, mandate: &str) -> u128 {
        self.story.realm.mandate(mandate).unwrap().spent
    }
}

pub(crate) fn signed(story: &Story, nonce: Hash, notaries: &[u8]) -> Vec<Notarized> {
    let (genesis, digest) = (story.realm.genesis().unwrap().entry, story.realm.digest());
    let sighting =
        Sighting { genesis, block: story.block, time: story.time, digest, now: story.time, nonce };
    notaries.iter().map(|it| sighting.sign(&notary(*it))).collect()
}

/// A job of [`AGENT`] in domain A, from a gateway that would allow anything.
pub(crate) fn job(module: Vec<u8>, input: &str) -> Job {
    Job {
        agent: AGENT.parse().unwrap(),
        run: None,
        program: Program::Guest(Domain::A, module),
        input: input.into(),
        fuel: 1_000_000,
        grant: Grant { allow: vec!["*".into()], deny: Vec::new() },
    }
}

pub(crate) fn guest(body: &str) -> Vec<u8> {
    qkernel_testbed::guest(body).unwrap()
}

pub(crate) fn calls() -> Vec<u8> {
    qkernel_testbed::calls().unwrap()
}

pub(crate) const LOOP: &str = "(loop $again (br $again))";

pub(crate) fn finished(reply: Reply) -> Finished {
    let Reply::Finished(finished) = reply else { panic!("{reply:?}") };
    finished
}

pub(crate) fn told(finished: &Finished) -> String {
    match &finished.ending {
        Ending::Output(bytes) => String::from_utf8(bytes.clone()).unwrap(),
        Ending::Stopped { code, .. } => code.clone(),
    }
}

#[track_caller]
pub(crate) fn assert_refused(reply: Reply, words: &str) {
    assert!(matches!(&reply, Reply::Refused(why) if why.contains(words)), "{reply:?}");
}

pub(crate) fn until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(100));
    }
}
