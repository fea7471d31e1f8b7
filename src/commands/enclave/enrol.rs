//! `qk enclave challenge` and `qk enclave verify`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use qkernel_airlock::{Enrolment, Launch};
use qkernel_charter::{Enclave, Hash, Realm, Visible};
use qkernel_relay::enrolment::{self, Expected};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::config::Config;
use crate::output::{Output, note};

/// Make a secret that only a new enclave's own TPM can open, as a seat
#[derive(clap::Args)]
#[command(
    after_help = "It needs tpm2-tools, but no TPM.\n\nExample:\n  qk enclave challenge vault.json"
)]
pub(crate) struct ChallengeArgs {
    /// What `qk-enclave enrol` printed
    enrolment: PathBuf,
}

/// Check a new enclave or an upgrade, and print the proposals that register it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  qk enclave verify vault.json --answer 9f86d0... --makers tpm-makers.pem
  qk enclave verify upgrade.json")]
pub(crate) struct VerifyArgs {
    /// What `qk-enclave enrol` or `qk-enclave upgrade` printed
    file: PathBuf,

    /// For a new enclave, what `qk-enclave answer` printed for your challenge
    #[arg(long, value_name = "HEX")]
    answer: Option<Hash>,

    /// The root and intermediate certificates of the TPM makers that you trust
    #[arg(long, value_name = "PEM", requires = "answer")]
    makers: Option<PathBuf>,
}

impl ChallengeArgs {
    pub(super) fn run(self, output: Output) -> Result<()> {
        let (challenge, expected) = enrolment::challenge(&read(&self.enrolment, ENROLMENT)?)?;
        let [sent, kept] =
            ["challenge", "expected"].map(|it| self.enrolment.with_added_extension(it));
        for (path, json) in [(&kept, json!(expected)), (&sent, json!(challenge))] {
            fs::write(path, json.to_string())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let text = format!(
            "have the enclave's operator run `qk-enclave answer` on {}, and keep {} yourself",
            sent.display(),
            kept.display()
        );
        Ok(output.result(&json!({"challenge": sent, "expected": kept}), text)?)
    }
}

impl VerifyArgs {
    pub(super) async fn run(self, config: &Config, output: Output) -> Result<()> {
        let realm = config.synced().await?.realm;
        let (launch, enclave, host, maker) = match self.answer {
            Some(answer) => {
                let it: Enrolment = read(&self.file, ENROLMENT)?;
                let expected: Expected = read(
                    &self.file.with_added_extension("expected"),
                    "what `qk enclave challenge` wrote",
                )?;
                let enclave = enrolment::check(&it)?;
                expected.check(&it, answer)?;
                let maker =
                    self.makers.map(|makers| enrolment::check_maker(&it, &makers)).transpose()?;
                if maker.is_none() {
                    note(
                        "warning: without --makers, nothing shows that this TPM is a chip and not a program",
                    );
                }
                let host = host_proposal(&it);
                (it.launch, enclave, Some(host), maker)
            }
            None => {
                let launch: Launch = read(
                    &self.file,
                    "what `qk-enclave upgrade` printed; a new enclave needs --answer",
                )?;
                let present = realm
                    .enclave(launch.manifest.name.as_str())
                    .context("the realm has no such enclave to upgrade")?;
                let enclave = enrolment::registration(&launch, present.key)?;
                (launch, enclave, None, None)
            }
        };
        check_realm(&launch, &realm)?;
        let mut lines = describe(&launch);
        if host.is_some() {
            lines.push(
                "key       restricted, and fixed in the TPM that opened your challenge".into(),
            );
            lines.push(format!(
                "maker     {}",
                maker.as_deref().map_or("NOT CHECKED".into(), |it| Visible(it).to_string())
            ));
            if realm.host(launch.manifest.host.as_str()).is_some() {
                note(format_args!(
                    "warning: {} is a host already, and this would replace its key",
                    launch.manifest.host
                ));
            }
        }
        let proposals = [enclave_proposal(&enclave)].into_iter().chain(host);
        let commands: Vec<_> = proposals.map(|line| format!("qk {line}")).collect();
        let result = json!({"launch": launch, "key": enclave.key, "measurement": enclave.measurement, "maker": maker, "commands": commands});
        note(
            "hold the runtime against your own `scripts/build-enclave`, and the rest against what the council agreed",
        );
        Ok(output
            .result(&result, format_args!("{}\n\n{}", lines.join("\n"), commands.join("\n")))?)
    }
}

pub(in crate::commands) fn enclave_proposal(
    Enclave { name, key, measurement, .. }: &Enclave,
) -> String {
    let measurement = measurement.map(|it| format!(" --measurement {it}")).unwrap_or_default();
    format!(
        "council propose enclave {name} --key {key}{measurement} --reason 'a seat has verified it'"
    )
}

pub(in crate::commands) fn host_proposal(Enrolment { launch, host_key, .. }: &Enrolment) -> String {
    let manifest = &launch.manifest;
    format!(
        "council propose host {} --key {host_key} --reason 'the logs of the enclave {}'",
        manifest.host, manifest.name
    )
}

fn check_realm(launch: &Launch, realm: &Realm) -> Result<()> {
    let (manifest, genesis) =
        (&launch.manifest, realm.genesis().context("the realm is not founded")?.entry);
    ensure!(
        (&manifest.realm, manifest.genesis) == (realm.name(), genesis),
        "the enclave pins the genesis {:.16} of {}, and yours is {genesis:.16} of {}",
        manifest.genesis,
        manifest.realm,
        realm.name()
    );
    if launch.boot.keys().all(|pcr| *pcr > 7) {
        note(
            "warning: no boot PCR is selected, so any software on that machine could claim this measurement",
        );
    }
    if manifest.gateways.len() < 2 {
        note(
            "warning: it pins no spare gateway key, so if the one is lost, nothing can reach or upgrade it",
        );
    }
    if manifest.threshold < 2 {
        note("warning: one notary alone can tell this enclave anything");
    }
    Ok(())
}

fn describe(launch: &Launch) -> Vec<String> {
    let it = &launch.manifest;
    let mut lines = vec![
        format!("enclave   {}, with its logs under {}", it.name, it.host),
        format!("runtime   {}", it.runtime),
        format!("model     {}", it.model.as_ref().map_or("none", |name| name.as_str())),
    ];
    lines.extend(
        it.weights.iter().map(|(file, hash)| format!("          {hash}  {}", Visible(file))),
    );
    lines.extend(it.gateways.iter().map(|key| format!("gateway   {key}")));
    lines.push(format!("notaries  any {} of", it.threshold));
    lines.extend(it.notaries.iter().map(|key| format!("          {key}")));
    lines.extend(launch.pcrs().iter().map(|(pcr, value)| format!("PCR {pcr:<5} {value}")));
    lines
}

fn read<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    let text = fs::read_to_string(path)
        .with_context(|| format!("cannot read {}, which should be {what}", path.display()))?;
    let parsed = serde_json::from_str(text.trim_start_matches('\u{feff}'));
    parsed.map_err(|error| {
        anyhow::anyhow!("{} is not {what}\n  {}", path.display(), Visible(&error.to_string()))
    })
}

const ENROLMENT: &str = "what `qk-enclave enrol` printed";
