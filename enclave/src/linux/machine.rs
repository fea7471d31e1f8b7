//! The kernel's [`Platform`](crate::kernel::Platform).

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use qkernel_airlock::{Launch, Quote};
use qkernel_charter::{Entry, Hash, LogId, Name};
use qkernel_record::{LogKey, Options, TreeHead};
use rustix::time::{ClockId, clock_gettime};
use tss_esapi::structures::SensitiveData;

use super::folder::Folder;
use super::log::FileLog;
use super::tpm::Tpm;
use crate::kernel::{Clock, Log, RootOfTrust, Storage};

pub(super) struct Machine {
    pub(super) tpm: Tpm,
    pub(super) folder: Folder,
    pub(super) launch: Launch,
    pub(super) secret: SensitiveData,
}

impl Clock for Machine {
    /// Unlike the usual monotonic clock, this one counts through a suspend.
    fn uptime(&self) -> Duration {
        clock_gettime(ClockId::Boottime).try_into().unwrap_or(Duration::MAX)
    }
}

impl RootOfTrust for Machine {
    fn random(&mut self) -> Result<[u8; 32]> {
        random()
    }

    fn quote(&mut self, statement: &str) -> Result<Quote> {
        self.tpm.quote(&self.launch, statement)
    }

    fn hand_over(&mut self, measurement: Hash) -> Result<()> {
        let staged = self.folder.load::<Launch>(&format!("launches/{measurement}.json"))?;
        let next = staged.filter(|it| it.check().is_ok() && it.measurement() == measurement);
        let next = next.with_context(|| {
            format!("the council has approved the measurement {measurement:.16}, but no such launch is staged; run the new program's `qk-enclave upgrade`")
        })?;
        self.folder
            .save(&format!("sealed/{measurement}.json"), &self.tpm.seal(&self.secret, &next)?)
    }
}

impl Storage for Machine {
    fn keep_entries(&mut self, entries: &[Entry]) {
        if !entries.is_empty() {
            warn(self.folder.keep_entries(entries));
        }
    }

    fn forget_entries(&mut self) {
        warn(self.folder.forget_entries().map_err(Into::into));
    }

    fn logs(&self) -> Result<Vec<Name>> {
        Ok(self.folder.list("logs")?.iter().filter_map(|name| name.parse().ok()).collect())
    }

    fn salt(&mut self, log: &LogId) -> Result<[u8; 32]> {
        self.folder.salt(log.name(), random)
    }

    fn open_log(
        &mut self,
        log: &LogId,
        key: LogKey,
        anchor: Option<TreeHead>,
    ) -> Result<Box<dyn Log>> {
        let mut options = Options::default();
        (options.key, options.anchor) = (Some(key), anchor);
        let dir = self.folder.path("logs").join(log.name());
        Ok(Box::new(FileLog(qkernel_record::Log::open(dir, log.as_str(), options)?)))
    }
}

pub(super) fn random() -> Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("there are no random numbers: {error}"))?;
    Ok(bytes)
}

fn warn(kept: Result<()>) {
    if let Err(error) = kept {
        let _ = writeln!(
            std::io::stderr(),
            "warning: the next start must fetch every entry again: {error:#}"
        );
    }
}
