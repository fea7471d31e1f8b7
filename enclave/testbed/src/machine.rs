//! An enclave's machine: its folder, its TPM, its end of a cable and its process.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::{Cable, SoftTpm};

/// Dropping it ends every process that it started.
pub struct Machine {
    /// The `qk-enclave` that the next command runs.
    pub program: PathBuf,
    /// Its settings, but for the version, the line, the TPM and the folder.
    pub settings: toml::Table,
    /// What the next boot measures.
    pub firmware: String,
    /// The line.
    pub cable: Cable,
    dir: PathBuf,
    tpm: Option<SoftTpm>,
    process: Option<Child>,
}

impl Machine {
    /// Boots a machine whose disk and TPM are in `dir`.
    pub fn boot(dir: &Path, program: &Path, settings: toml::Table, baud: u32) -> Result<Self> {
        let (program, dir, cable) = (program.to_owned(), dir.to_owned(), Cable::new(baud)?);
        let firmware = "firmware 1".to_owned();
        let mut machine =
            Self { program, settings, firmware, cable, dir, tpm: None, process: None };
        machine.reboot()?;
        Ok(machine)
    }

    /// Cuts the power and boots again, which clears the PCRs.
    pub fn reboot(&mut self) -> Result<()> {
        self.stop();
        self.tpm = None;
        self.tpm = Some(SoftTpm::boot(&self.dir.join("tpm"), &self.firmware)?);
        Ok(())
    }

    /// Runs a command of `qk-enclave` to its end, and gives what it printed.
    pub fn command(&self, arguments: &[&str]) -> Result<Value> {
        let output = self.prepare(arguments)?.output().with_context(|| self.cannot_start())?;
        ensure!(output.status.success(), "{}", complaint(&String::from_utf8_lossy(&output.stderr)));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// Starts `qk-enclave run`, and gives its process id once it listens to the line.
    pub fn start(&mut self) -> Result<u32> {
        self.stop();
        let (mut command, errors) = (self.prepare(&["run"])?, self.dir.join("errors.txt"));
        command.stdout(Stdio::piped()).stderr(File::create(&errors)?);
        let spawned = command.spawn().with_context(|| self.cannot_start())?;
        let process = self.process.insert(spawned);
        let stdout = process.stdout.as_mut().context("the enclave has no output")?;
        if BufReader::new(stdout).read_line(&mut String::new())? == 0 {
            process.wait()?;
            bail!("{}", complaint(&fs::read_to_string(errors)?));
        }
        Ok(process.id())
    }

    /// Kills the enclave, if it runs.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// The enclave's own folder.
    pub fn folder(&self) -> PathBuf {
        self.dir.join("enclave")
    }

    /// The TPM's device.
    pub fn tpm(&self) -> Result<&Path> {
        Ok(self.tpm.as_ref().context("the machine did not boot")?.path())
    }

    fn prepare(&self, arguments: &[&str]) -> Result<Command> {
        let (mut settings, path) = (self.settings.clone(), self.dir.join("enclave.toml"));
        let paths =
            [("line", self.cable.enclave_end()), ("tpm", self.tpm()?), ("dir", "enclave".as_ref())];
        settings.extend(paths.map(|(key, path)| (key.into(), path.display().to_string().into())));
        settings.insert("version".into(), 1.into());
        fs::write(&path, settings.to_string())?;
        let mut command = Command::new(&self.program);
        command.args(arguments).arg("--config").arg(path).stdin(Stdio::null());
        Ok(command)
    }

    fn cannot_start(&self) -> String {
        format!("cannot start {}", self.program.display())
    }
}

/// The enclave's own words, without what the TPM library printed before them.
fn complaint(errors: &str) -> &str {
    errors.rsplit_once("error: ").map_or(errors, |(_, own)| own).trim()
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.stop();
    }
}
