//! The enclave proper: a request goes in, and a reply comes out. It reaches its machine only through
//! [`Platform`] and a [`Line`], so nothing here knows of Linux.

mod dispatch;
mod guest;
mod job;
mod journal;
mod judge;
mod keys;
mod platform;
mod program;
mod regions;
mod state;
mod talk;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use job::Running;
use journal::Journal;
use judge::Judging;
pub(crate) use keys::Keys;
pub(crate) use platform::{Clock, Conversation, Log, Model, Platform, RootOfTrust, Storage, Token};
use qkernel_airlock::{Door, Heard, Line, MAX_FRAME_BYTES, Manifest, Reply, Request, Status};
use qkernel_charter::{Attestation, BlockId, EnclaveKey, Entry, Hash};
use regions::Regions;
use serde_json::json;
use state::{State, View};

pub(crate) struct Kernel {
    identity: Identity,
    platform: Box<dyn Platform>,
    model: Option<Box<dyn Model>>,
    door: Door,
    state: State,
    journal: Journal,
    regions: Regions,
    work: Option<Work>,
    /// Set once the keys are sealed to an approved successor, which alone may take jobs from then on.
    successor: Option<Hash>,
}

/// What the TPM vouches for, and what it released.
pub(crate) struct Identity {
    pub(crate) manifest: Manifest,
    pub(crate) measurement: Hash,
    pub(crate) quoting_key: EnclaveKey,
    pub(crate) keys: Keys,
}

enum Work {
    Job(Box<Running>),
    Judging(Box<Judging>),
}

/// Why a call or a job may not go on.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Cause {
    code: &'static str,
    why: String,
}

impl Kernel {
    /// `kept` are the entries of an earlier run. Like any, they count only once notaries confirm them.
    pub(crate) fn new(
        identity: Identity,
        platform: Box<dyn Platform>,
        model: Option<Box<dyn Model>>,
        kept: impl Iterator<Item = Entry>,
    ) -> Self {
        let door = Door::new(identity.keys.grant(), identity.manifest.gateways.clone());
        let state = State::new(&identity.manifest, kept);
        let (journal, regions, work, successor) = Default::default();
        Self { identity, platform, model, door, state, journal, regions, work, successor }
    }

    /// Answers the line until it fails.
    pub(crate) fn serve(&mut self, line: &mut dyn Line) -> Result<()> {
        let mut buffer = [0; MAX_FRAME_BYTES];
        loop {
            let count = line.receive(&mut buffer, Duration::from_secs(3600))?;
            for answer in buffer.iter().take(count).filter_map(|byte| self.hear(*byte)) {
                line.send(&answer)?;
            }
        }
    }

    /// Takes a byte from the line, and gives any bytes to send.
    fn hear(&mut self, byte: u8) -> Option<Vec<u8>> {
        let reply = match self.door.hear(byte)? {
            Heard::Send(bytes) => return Some(bytes),
            Heard::Session(statement) => {
                self.cancel("the session with the gateway ended");
                self.platform.quote(&statement).map(Reply::Quote)
            }
            Heard::Request(request) => self.handle(request),
        };
        Some(self.door.reply(&reply.unwrap_or_else(|error| Reply::Refused(format!("{error:#}")))))
    }

    fn handle(&mut self, request: Request) -> Result<Reply> {
        match request {
            Request::Status => self.status(),
            Request::Fold(entries) => self.state.fold(entries, &mut *self.platform).map(done),
            Request::Confirm(signed) => {
                self.state.confirm(&signed, &self.identity.manifest, &mut *self.platform)?;
                self.follow_state().map(done)
            }
            Request::Run(_) | Request::Judge { .. } if self.work.is_some() => {
                bail!("the enclave is busy, and does one thing at a time")
            }
            Request::Run(job) => self.start_job(*job),
            Request::Judge { proposal, harness } => self.start_judging(proposal, harness),
            Request::Continue => match self.work.take().context("nothing is running")? {
                Work::Job(job) => Ok(self.resume(*job, None)),
                Work::Judging(judging) => self.judge(*judging),
            },
            Request::Answer(answer) => {
                let job = self.take_job()?;
                Ok(self.resume(job, Some(answer)))
            }
            Request::Regrant(grant) => match &mut self.work {
                Some(Work::Job(job)) => {
                    job.caller.grant = dispatch::Granted::parse(&grant);
                    Ok(Reply::Done)
                }
                _ => bail!("no job is running"),
            },
            Request::Cancel(why) => Ok(self.cancel(&why).unwrap_or(Reply::Done)),
            Request::Anchor => {
                let view = self.view()?;
                self.journal.anchors(&view, &self.identity).map(Reply::Entries)
            }
            Request::Attest(block) => self.attest(block),
        }
    }

    fn status(&mut self) -> Result<Reply> {
        let (nonce, entries, digest) = self.state.ask(&mut *self.platform)?;
        Ok(Reply::Status(Box::new(Status {
            nonce,
            entries,
            digest,
            threshold: self.identity.manifest.threshold,
            confirmed: self.view().ok().map(|view| (view.block, view.now())),
            fault: self.view().and_then(|view| self.check_standing(&view)).err().map(|it| it.why),
            model: self.identity.manifest.model.clone(),
            dropped: self.door.dropped(),
        })))
    }

    /// What a newly confirmed state asks of the enclave itself.
    fn follow_state(&mut self) -> Result<()> {
        let view = self.view()?;
        self.journal.recover(&view, &self.identity, &mut *self.platform)?;
        let Identity { manifest, measurement, quoting_key, .. } = &self.identity;
        let registered = view.realm.enclave(manifest.name.as_str());
        let approved = registered.filter(|it| it.key == *quoting_key).and_then(|it| it.measurement);
        if let Some(next) = approved.filter(|it| it != measurement && Some(*it) != self.successor) {
            view.check_fresh()?;
            self.platform.hand_over(next)?;
            self.successor = Some(next);
            let detail = next.to_string();
            self.mark(&view, "upgrade", detail.as_bytes())?;
        }
        Ok(())
    }

    fn attest(&mut self, block: BlockId) -> Result<Reply> {
        let Manifest { realm, genesis, name, .. } = &self.identity.manifest;
        let quote = self.platform.quote(&Attestation::statement(*genesis, block))?;
        let entry = json!({
            "realm": realm, "type": "attestation", "enclave": name, "block": block,
            "quote": hex::encode(quote.attest), "signature": quote.signature,
        });
        Ok(Reply::Entries(vec![entry.to_string()]))
    }

    /// The confirmed state at this moment, however old it is.
    fn view(&self) -> Result<View, Cause> {
        self.state.view(self.platform.uptime())
    }

    /// Fails unless the state is fresh, and in it the council has registered exactly this enclave.
    fn check_standing(&self, view: &View) -> Result<(), Cause> {
        view.check_fresh()?;
        let Identity { manifest, measurement, quoting_key, keys } = &self.identity;
        let enclave = view.realm.enclave(manifest.name.as_str());
        if self.successor.is_some() {
            let why = "the enclave has handed its keys to the upgrade that the council approved; boot that";
            Err(Cause::new("superseded", why))
        } else if enclave
            .is_none_or(|it| (it.key, it.measurement) != (*quoting_key, Some(*measurement)))
        {
            let why = "the council has not registered this enclave with this key and measurement";
            Err(Cause::new("unregistered_enclave", why))
        } else if view.realm.host(manifest.host.as_str()).is_none_or(|it| it.key != keys.host_key())
        {
            let why = format!(
                "the council has not registered {} with the enclave's host key",
                manifest.host
            );
            Err(Cause::new("wrong_host_key", why))
        } else if !self.journal.is_recovered() {
            Err(Cause::new("record_failed", "the enclave's record has not passed its check"))
        } else {
            Ok(())
        }
    }

    /// Records something in the enclave's own log.
    fn mark(&mut self, view: &View, label: &str, detail: &[u8]) -> Result<()> {
        let id = view.log_for(&self.identity, None);
        let log = self.journal.open(&id, view, &self.identity, &mut *self.platform)?;
        let parts = qkernel_record::Parts { resource: None, detail: Some(detail) };
        log.append(&view.record(qkernel_record::Event::Marker { label }), parts)?;
        Ok(())
    }

    fn take_job(&mut self) -> Result<Running> {
        match self.work.take_if(|work| matches!(work, Work::Job(_))) {
            Some(Work::Job(job)) => Ok(*job),
            _ => bail!("no job is running"),
        }
    }

    fn cancel(&mut self, why: &str) -> Option<Reply> {
        match self.work.take()? {
            Work::Job(job) => Some(self.finish(*job, Err(Cause::new("cancelled", why)))),
            Work::Judging(_) => None,
        }
    }
}

impl Cause {
    fn new(code: &'static str, why: impl std::fmt::Display) -> Self {
        Self { code, why: why.to_string() }
    }
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.why)
    }
}

impl std::error::Error for Cause {}

fn done((): ()) -> Reply {
    Reply::Done
}
