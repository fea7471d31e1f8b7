//! `qk patch`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use qkernel_airlock::Report;
use qkernel_charter::{Act, Hash, PatchVerdict, Proposal, Realm, Stage, Time, Visible};
use qkernel_history::Synced;
use qkernel_relay::admission::way_back;
use serde_json::{Value, json};

use crate::config::Config;
use crate::output::{Output, note};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List every patch, with how far it came
    List,
    /// Read the report behind a patch's verdict, once its hash is shown to be the one on chain
    #[command(after_help = "Example:\n  qk patch report 3fa9 --from from-the-host/reports")]
    Report {
        /// The patch's id, or its first digits
        patch: String,
        /// The report, or a folder of them [default: this host's]
        #[arg(long, value_name = "PATH")]
        from: Option<PathBuf>,
    },
    /// Draft the patch that goes back to an earlier rule set; nothing is signed
    #[command(
        after_help = "Examples:\n  qk patch revert 3fa9\n  qk patch revert --to-time 2031-01-31T09:00:00Z"
    )]
    Revert {
        /// Go back to just before this patch took effect
        #[arg(required_unless_present = "to_time")]
        patch: Option<String>,
        /// Go back to the rules at this time
        #[arg(long, value_name = "TIME", value_parser = Time::typed, conflicts_with = "patch")]
        to_time: Option<Time>,
    },
}

pub(super) async fn run(command: Command, config: &Config, output: Output) -> Result<ExitCode> {
    let synced = config.synced().await?;
    match command {
        Command::List => list(&synced, output)?,
        Command::Report { patch, from } => {
            let (result, text) = report(find(&synced.realm, &patch)?, from, config)?;
            output.result(&result, text)?;
        }
        Command::Revert { patch, to_time } => {
            let (result, line) = revert(&synced, patch.as_deref(), to_time, config)?;
            output.result(&result, format_args!("qk {line}"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(synced: &Synced, output: Output) -> Result<()> {
    let mut patches: Vec<_> = synced.realm.proposals().collect();
    patches.sort_by_key(|it| it.proposed.block);
    for proposal in patches {
        let Act::RulePatch(patch) = &*proposal.act else { continue };
        let (id, stage) = (proposal.id(), proposal.stage_at(synced.through.time).name());
        let (agent, verdict) = (
            patch.origin.as_ref().map(|(_, agent)| agent),
            proposal.verdict.as_ref().map(|(it, _)| &**it),
        );
        let set: Vec<_> = patch.set.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let by = agent.map_or("a seat".to_owned(), ToString::to_string);
        output.result(
            &json!({"id": id, "stage": stage, "set": patch.set, "agent": agent, "verdict": verdict.map(verdict_json)}),
            format_args!("{id:.8}  {stage:<10}  {}  from {by}; {}", set.join(" "), verdict.map_or("no verdict".into(), verdict_text)),
        )?;
    }
    Ok(())
}

/// The report as JSON and as text.
pub(super) fn report(
    patch: &Proposal,
    from: Option<PathBuf>,
    config: &Config,
) -> Result<(Value, String)> {
    let (verdict, _) = patch.verdict.as_ref().context("no enclave has judged that patch yet")?;
    let own = || {
        config
            .enclave
            .as_ref()
            .and_then(|it| it.reports.clone())
            .or(Some(config.host.dir.as_ref()?.join("reports")))
    };
    let mut path =
        from.or_else(own).context("ask the host for its reports, and pass --from PATH")?;
    if path.is_dir() {
        path.push(format!("{}.json", verdict.report));
    }
    let bytes = std::fs::read(&path)
        .with_context(|| format!("cannot read {}; ask the host for it", path.display()))?;
    ensure!(
        Hash::of(&bytes) == verdict.report,
        "{} is not the report that the enclave signed, whose hash is {}\n  get it again, and do not save it from an editor",
        path.display(),
        verdict.report
    );
    let report: Report = serde_json::from_slice(&bytes).map_err(|error| {
        anyhow!("cannot read the report {}\n  {}", path.display(), Visible(&error.to_string()))
    })?;
    let (present, staged) = (&report.present, &report.staged);
    let mut text = format!(
        "{}: {}\nharness {}\n\n{:<28}{:>10}{:>10}",
        verdict_text(verdict),
        Visible(&report.why),
        report.harness,
        "",
        "present",
        "staged"
    );
    for (name, value) in
        staged.rules.iter().filter(|(name, value)| present.rules.get(*name) != Some(value))
    {
        let before = present.rules.get(name).map_or("", String::as_str);
        write!(
            text,
            "\n{:<28}{:>10}{:>10}",
            format!("rule {name}"),
            format!(" {}", Visible(before)),
            format!(" {}", Visible(value))
        )?;
    }
    for name in present.figures.keys().chain(staged.figures.keys()).collect::<BTreeSet<_>>() {
        let [before, after] =
            [present, staged].map(|it| it.figures.get(name).map_or("-".into(), u64::to_string));
        write!(text, "\n{:<28}{before:>10}{after:>10}", name.as_str())?;
    }
    Ok((json!({"verdict": verdict_json(verdict), "report": report}), text))
}

/// The draft as JSON, and as the arguments that propose it.
pub(super) fn revert(
    synced: &Synced,
    patch: Option<&str>,
    time: Option<Time>,
    config: &Config,
) -> Result<(Value, String)> {
    let (commit, when) = match patch.map(|it| find(&synced.realm, it)).transpose()? {
        None => (None, time.map(|it| format!("at {it}")).unwrap_or_default()),
        Some(patch) => match patch.stage {
            Stage::Effective(commit) => (Some(commit), format!("before patch {:.8}", patch.id())),
            _ => bail!(
                "patch {:.8} never took effect, so there is nothing to go back from",
                patch.id()
            ),
        },
    };
    let mut earlier = config.empty_realm()?;
    for entry in synced.log.iter().filter(|it| it.verdict.is_ok()).map(|it| &it.placed.entry) {
        if time.is_some_and(|time| entry.time > time)
            || commit.is_some_and(|it| (it.block, it.entry) == (entry.block, entry.id()))
        {
            break;
        }
        earlier.apply(entry)?;
    }
    ensure!(earlier.genesis().is_some(), "the realm was not founded {when}");
    let way = way_back(&synced.realm, &earlier);
    for (name, why) in &way.left {
        note(format_args!(
            "warning: no patch can take {name} back, since {why}; see `qk council propose rule`"
        ));
    }
    ensure!(
        !way.set.is_empty(),
        "every rule that a patch can set already has the value that it had {when}"
    );
    // The block makes it a new entry, though the same way back was proposed before.
    let reason =
        format!("go back to the rules {when}, as drafted at block {}", synced.through.block);
    let set: String =
        way.set.iter().map(|(name, value)| format!(" --set {name}={value}")).collect();
    let line = format!("council propose patch{set} --reason '{reason}'");
    Ok((
        json!({"set": way.set, "reason": reason, "left": way.left, "command": format!("qk {line}")}),
        line,
    ))
}

pub(super) fn find<'r>(realm: &'r Realm, digits: &str) -> Result<&'r Proposal> {
    let digits = digits.trim().to_lowercase();
    let mut found = realm.proposals().filter(|it| {
        matches!(*it.act, Act::RulePatch(_)) && it.id().to_string().starts_with(&digits)
    });
    match (found.next(), found.next()) {
        (Some(patch), None) => Ok(patch),
        (None, _) => {
            bail!("no patch's id starts with {}\n  `qk patch list` shows them", Visible(&digits))
        }
        _ => bail!("several patches' ids start with {digits}\n  give more digits"),
    }
}

fn verdict_text(verdict: &PatchVerdict) -> String {
    let attested = if verdict.quote.is_some() { "attested" } else { "UNATTESTED" };
    format!("{} by {}, {attested}", if verdict.pass { "passed" } else { "failed" }, verdict.enclave)
}

fn verdict_json(verdict: &PatchVerdict) -> Value {
    json!({"pass": verdict.pass, "enclave": verdict.enclave, "attested": verdict.quote.is_some(), "report": verdict.report})
}
