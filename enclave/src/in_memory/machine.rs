//! A machine that is all memory: its clock, its line, its logs and what stands for its TPM.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use qkernel_airlock::{Line, Quote};
use qkernel_charter::{Entry, Hash, LogId, Name};
use qkernel_record::{Event, LogKey, Parts, Record, Spending, TreeHead};
use qkernel_scenario::enclave_quote;

use crate::kernel::{Clock, Log, RootOfTrust, Storage};

#[derive(Clone, Default)]
pub(super) struct Memory(Arc<Mutex<Contents>>);

#[derive(Default)]
pub(super) struct Contents {
    pub(super) uptime: Duration,
    /// A line for each record that would outlive a crash, of all logs together.
    pub(super) flushed: Vec<String>,
    pub(super) is_full: bool,
    deferred: Vec<String>,
    draws: u64,
}

/// One end of a line.
pub(super) struct End(Sender<Vec<u8>>, Receiver<Vec<u8>>, VecDeque<u8>);

impl Memory {
    pub(super) fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }
}

impl Clock for Memory {
    fn uptime(&self) -> Duration {
        self.contents().uptime
    }
}

impl RootOfTrust for Memory {
    fn random(&mut self) -> Result<[u8; 32]> {
        let mut contents = self.contents();
        contents.draws += 1;
        Ok(Hash::of(&contents.draws.to_be_bytes()).0)
    }

    fn quote(&mut self, statement: &str) -> Result<Quote> {
        let (attest, signature) = enclave_quote(statement);
        Ok(Quote { attest, signature })
    }

    fn hand_over(&mut self, _: Hash) -> Result<()> {
        bail!("this machine has no upgrades")
    }
}

impl Storage for Memory {
    fn keep_entries(&mut self, _: &[Entry]) {}

    fn forget_entries(&mut self) {}

    fn logs(&self) -> Result<Vec<Name>> {
        Ok(Vec::new())
    }

    fn salt(&mut self, _: &LogId) -> Result<[u8; 32]> {
        self.random()
    }

    fn open_log(&mut self, _: &LogId, _: LogKey, _: Option<TreeHead>) -> Result<Box<dyn Log>> {
        Ok(Box::new(self.clone()))
    }
}

/// It keeps the order of records, and no tree or totals.
impl Log for Memory {
    fn append(&self, record: &Record, parts: Parts) -> Result<u64> {
        self.append_deferred(record, parts)?;
        self.flush().map(|()| self.size() - 1)
    }

    fn append_deferred(&self, record: &Record, parts: Parts) -> Result<()> {
        ensure!(!self.contents().is_full, "the storage is full");
        let event = match record.event {
            Event::Intent(call) => format!("intent {}", call.action),
            Event::Refusal(call) => format!("refusal {} {}", call.action, call.cause.unwrap()),
            Event::Outcome { result, .. } => format!("{result:?}"),
            other => format!("{other:?}"),
        };
        let detail = parts.detail.map(|it| format!(" [{}]", String::from_utf8_lossy(it).trim()));
        self.contents().deferred.push(event + &detail.unwrap_or_default());
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        let Contents { flushed, deferred, .. } = &mut *self.contents();
        flushed.append(deferred);
        Ok(())
    }

    fn size(&self) -> u64 {
        let contents = self.contents();
        (contents.flushed.len() + contents.deferred.len()) as u64
    }

    fn open_intents(&self) -> Vec<(u64, u64)> {
        Vec::new()
    }

    fn spending(&self) -> BTreeMap<String, Spending> {
        BTreeMap::new()
    }

    fn head_since(&self, _: u64) -> Result<(TreeHead, Vec<[u8; 32]>)> {
        bail!("this machine has no anchors")
    }
}

impl End {
    pub(super) fn pair() -> (Self, Self) {
        let (there, back) = (mpsc::channel(), mpsc::channel());
        (Self(there.0, back.1, VecDeque::new()), Self(back.0, there.1, VecDeque::new()))
    }
}

impl Line for End {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.send(bytes.to_vec()).map_err(io::Error::other)
    }

    fn receive(&mut self, into: &mut [u8], patience: Duration) -> io::Result<usize> {
        if self.2.is_empty() {
            match self.1.recv_timeout(patience) {
                Err(RecvTimeoutError::Timeout) => {}
                bytes => self.2.extend(bytes.map_err(io::Error::other)?),
            }
        }
        self.2.read(into)
    }

    fn byte_time(&self) -> Duration {
        Duration::ZERO
    }
}
