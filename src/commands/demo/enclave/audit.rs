//! The story's end: an auditor checks the enclave's record and its attestations.

use std::time::Duration;

use anyhow::Result;
use qkernel_audit::{Attested, Evidence, Replay, VerifiedFeed, audit, audit_enclaves};
use qkernel_history::Until;

use super::Stage;
use super::enrolling::Site;
use crate::config::Config;

pub(super) async fn tell(stage: &mut Stage<'_>, site: &Site) -> Result<()> {
    stage.narrator.chapter("An auditor checks the enclave's record, and its attestations")?;
    let (config, mut evidence) = (&stage.stack.config, Evidence::new());
    stage.narrator.command("audit record enclave/logs")?;
    evidence.add_logs(site.machine.folder().join("logs"))?;
    let logs = audit(&replay(config).await?, &evidence)?.logs;
    for log in &logs {
        let fault = log.faults().next().map(ToString::to_string);
        let refusals: String =
            log.latest_refusals.iter().map(|it| format!("\n      {it}")).collect();
        stage.narrator.step(
            fault.is_none() && log.verified == log.records,
            format_args!(
                "{}: {} of {} records anchored, {} refusals, {}{refusals}",
                log.log,
                log.verified,
                log.records,
                log.counts.refusals,
                fault.as_deref().unwrap_or("no fault")
            ),
        )?;
    }
    if site.enrolment.launch.manifest.model.is_some() {
        // No guest was refused a write.
        let mut refusals = logs.iter().flat_map(|log| &log.latest_refusals);
        let found = refusals.find(|it| it.action == "mem.write");
        stage.narrator.step(
            found.is_some_and(|it| it.is_anchored && it.reason == "outside_mandate"),
            format_args!(
                "the model's call is {}",
                found.map_or("missing".into(), ToString::to_string)
            ),
        )?;
    }
    for expected in [Attested::Fresh, Attested::Stale] {
        if expected == Attested::Stale {
            stage.stack.devnet.skip_time(Duration::from_secs(86_400))?;
            stage.narrator.aside("   ... a day passes with nobody on the line ...")?;
        }
        stage.narrator.command("audit enclaves")?;
        for it in audit_enclaves(&replay(config).await?, Some(&config.client()?)).await? {
            stage.narrator.step(
                it.standing == expected,
                format_args!("{} is {}: {}", it.name, it.standing, it.message),
            )?;
        }
    }
    Ok(())
}

async fn replay(config: &Config) -> Result<Replay> {
    let feed = VerifiedFeed::new(config.client()?, config.genesis_block);
    Ok(Replay::of_feed(config.empty_realm()?, feed, Until::Final, |_| {}).await?)
}
