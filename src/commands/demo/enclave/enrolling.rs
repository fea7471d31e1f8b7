//! A seat checks a new enclave, the council registers it, and then somebody tampers with it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use qkernel_airlock::{DEFAULT_BAUD, Enrolment};
use qkernel_hive::PrivateKey;
use qkernel_relay::{Notary, NotaryKey, Options, enrolment};
use qkernel_testbed::Machine;
use tokio::task::block_in_place;

use super::{CLERK, ENCLAVE, ENCLAVE_HOST, FOUR_SEATS, Stage, TUNER};
use crate::commands::enclave::enrol::{enclave_proposal, host_proposal};
use crate::commands::enclave::harness;
use crate::stack::REALM;

/// The enclave's machine, and what stands round it.
pub(super) struct Site {
    pub(super) machine: Machine,
    pub(super) enrolment: Enrolment,
    pub(super) options: Options,
    pub(super) posting_key: PrivateKey,
    _notaries: Vec<Notary>,
}

pub(super) async fn enrol(
    stage: &mut Stage<'_>,
    program: PathBuf,
    model: Option<PathBuf>,
) -> Result<Site> {
    stage.narrator.chapter("A seat checks a new enclave, and the council registers it")?;
    let (stack, mut notaries, mut keys) = (stage.stack, Vec::new(), Vec::new());
    for seat in ["exec", "partner", "auditor"] {
        let key = NotaryKey::load_or_create(&stack.dir.join(format!("{seat}-notary.key")))?;
        keys.push(key.public().to_string());
        notaries.push(
            Notary::start(stack.config.own_follower()?, key, ([127, 0, 0, 1], 0).into()).await?,
        );
    }
    let genesis = stack.config.genesis.context("there is no realm")?.to_string();
    let gateways = vec![stack.gateway.key().to_string()];
    let mut settings = toml::toml! {
        name = ENCLAVE
        host = ENCLAVE_HOST
        realm = REALM
        genesis = genesis
        gateways = gateways
        notaries = keys
        threshold = 2
    };
    settings.extend(model.map(|folder| ("model".into(), folder.display().to_string().into())));
    let machine = Machine::boot(&stack.dir.join("machine"), &program, settings, DEFAULT_BAUD)?;
    let enrolment: Enrolment =
        serde_json::from_value(block_in_place(|| machine.command(&["enrol"]))?)?;

    let (challenge, expected) = enrolment::challenge(&enrolment)?;
    let path = stack.dir.join("challenge.json");
    fs::write(&path, serde_json::to_vec(&challenge)?)?;
    let mut answered = block_in_place(|| machine.command(&["answer", &path.to_string_lossy()]))?;
    let answer = serde_json::from_value(answered.get_mut("answer").context("no answer")?.take())?;
    stage.narrator.step(
        expected.check(&enrolment, answer).is_ok(),
        format_args!(
            "its TPM opens the seat's challenge, so the quoting key is a restricted key inside it\n      \
             the runtime {:.16} trusts any 2 of 3 notaries",
            enrolment.launch.manifest.runtime
        ),
    )?;

    let posting_key = PrivateKey::random()?;
    stack.devnet.create_account(ENCLAVE_HOST, posting_key.public_key())?;
    let registration =
        [enclave_proposal(&enrolment::check(&enrolment)?), host_proposal(&enrolment)];
    let mut proposals = Vec::new();
    for line in registration.into_iter().chain(harness(None)?.1) {
        proposals.push(stage.propose(&line, FOUR_SEATS).await?);
    }
    stage.wait_two_days().await?;
    for id in proposals {
        stage.sign(&format!("council commit {id} --as acme-exec")).await?;
    }
    let (terms, own) = (
        "--budget 100000000 --unit fuel --expires 90d",
        "--allow 'mem.*:notes' --allow fs.read:$D/ledger",
    );
    stage.sign(&format!("mandate give {CLERK} --allow guest.run {own} {terms}")).await?;
    stage
        .sign(&format!(
            "mandate give {TUNER} --allow guest.run:b --allow 'rule.*:memory_decay' {terms}"
        ))
        .await?;

    let (line, urls) =
        (machine.cable.gateway_end().to_owned(), notaries.iter().map(Notary::url).collect());
    let options = Options::new(ENCLAVE.parse()?, ENCLAVE_HOST.parse()?, line, urls);
    Ok(Site { machine, enrolment, options, posting_key, _notaries: notaries })
}

pub(super) fn tamper(stage: &mut Stage<'_>, site: &mut Site) -> Result<()> {
    stage.narrator.chapter("A changed binary or changed weights unseal nothing")?;
    let (machine, dir) = (&mut site.machine, stage.stack.dir.join("changed"));
    let (program, settings) = (machine.program.clone(), machine.settings.clone());
    let mut boot = |machine: &mut Machine, what: &str, expected: Option<&str>| {
        let failure = block_in_place(|| machine.reboot().and_then(|()| machine.start()))
            .err()
            .map(|it| it.to_string());
        let cause = failure.as_deref().and_then(|it| it.split(';').next());
        let expected =
            expected.map(|it| format!("the TPM unseals nothing, because {it} has changed"));
        stage.narrator.step(
            cause == expected.as_deref(),
            format_args!("{what}: {}", cause.unwrap_or("the enclave starts")),
        )
    };

    fs::create_dir(&dir)?;
    machine.program = copy_with_one_more_byte(&program, &dir)?;
    boot(machine, "one byte is added to qk-enclave", Some("this program"))?;
    machine.program = program;

    let changed =
        dir.join(site.enrolment.launch.manifest.model.as_ref().map_or("model", |it| it.as_str()));
    fs::create_dir(&changed)?;
    let what = match settings.get("model").and_then(|it| it.as_str()).map(Path::new) {
        Some(model) => {
            let mut files = site.enrolment.launch.manifest.weights.keys();
            let weights =
                files.clone().rfind(|it| it.ends_with(".safetensors")).context("no weights")?;
            copy_with_one_more_byte(&model.join(weights), &changed)?;
            let link = |file: &String| {
                if file == weights {
                    Ok(())
                } else {
                    std::os::unix::fs::symlink(model.join(file), changed.join(file))
                }
            };
            files.try_for_each(link)?;
            "one byte is added to the weights"
        }
        None => {
            ["config.json", "tokenizer.json", "model.safetensors"]
                .iter()
                .try_for_each(|file| fs::write(changed.join(file), "{}"))?;
            "weights are slipped in where none were approved"
        }
    };
    machine.settings.insert("model".into(), changed.display().to_string().into());
    boot(machine, what, Some("the model"))?;
    machine.settings = settings;
    Ok(boot(machine, "all is as the council approved it", None)?)
}

/// Another process makes it, since a program that any child of ours has open for writing cannot run.
fn copy_with_one_more_byte(file: &Path, folder: &Path) -> Result<PathBuf> {
    let copy = folder.join(file.file_name().unwrap_or_default());
    let script = r#"cp "$0" "$1" && chmod u+w "$1" && echo >> "$1""#;
    ensure!(
        Command::new("sh").args(["-c", script]).args([file, &copy]).status()?.success(),
        "cannot copy {}",
        file.display()
    );
    Ok(copy)
}
