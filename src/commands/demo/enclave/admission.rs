//! An agent's patches: one dies at each stage, and one goes all the way.

use anyhow::{Context, Result};
use qkernel_airlock::{Domain, Finished};
use qkernel_charter::{EntryId, Proposal};
use qkernel_relay::Handle;
use qkernel_relay::admission::recall_harness;
use qkernel_testbed::calls;

use super::{Stage, THREE_SEATS, TUNER, run_guest, told};
use crate::commands::patch;

pub(super) async fn tell(stage: &mut Stage<'_>, relay: &Handle) -> Result<()> {
    stage
        .narrator
        .chapter("Patches die at the schema gate, the verdict, the veto and the quorum")?;
    let proposals = stage.stack.gateway.realm().proposals().count();
    let (_, code) = hand_in(relay, 99_999).await?.refused.pop().unwrap_or_default();
    let is_unsent = stage.stack.config.synced().await?.realm.proposals().count() == proposals;
    stage.narrator.step(
        code == "submission_refused" && is_unsent,
        format_args!(
            "memory_decay=99999 is out of the rule's range, so the gateway sends nothing ({code})"
        ),
    )?;

    let id = judged(stage, relay, 0, false).await?;
    expect(stage, id, "failed", "it never reaches the council").await?;

    let id = judged(stage, relay, 400, true).await?;
    stage.sign(&format!("council approve {id:.8} --as {THREE_SEATS}")).await?;
    stage.sign(&format!("council veto {id:.8} --as acme-auditor -r 'it forgets too fast'")).await?;
    expect(stage, id, "vetoed", "one seat has ended it in its timelock").await?;

    let id = judged(stage, relay, 1000, true).await?;
    stage.sign(&format!("council approve {id:.8} --as acme-exec")).await?;
    stage.wait_days(15, relay).await?;
    expect(stage, id, "expired", "one seat is no quorum").await?;
    optimize(stage, relay).await
}

async fn optimize(stage: &mut Stage<'_>, relay: &Handle) -> Result<()> {
    stage.narrator.chapter("An optimizing agent's patch goes all the way")?;
    let (present, mut scores) = (read_rule(relay).await?, Vec::new());
    for decay in [25, 100, 200, 400] {
        let trial = run_guest(
            relay,
            TUNER,
            Domain::B,
            recall_harness()?,
            &format!("memory_decay={decay}\n"),
        )
        .await?;
        scores.push((told(&trial).trim_start_matches("score=").parse::<u64>()?, decay));
    }
    let (_, best) = scores.iter().copied().max().context("nothing was tried")?;
    let tried: Vec<_> =
        scores.iter().map(|(score, decay)| format!("{decay} recalls {score}")).collect();
    stage.narrator.aside(&format!(
        "      The rule is {present}. {TUNER} tries others, as a guest: {}.",
        tried.join(", ")
    ))?;

    let id = judged(stage, relay, best, true).await?;
    stage.sign(&format!("council approve {id:.8} --as {THREE_SEATS}")).await?;
    expect(stage, id, "timelocked", "nothing has changed yet").await?;
    stage.wait_days(2, relay).await?;
    expect(stage, id, "effective", "the gateway has committed it by itself").await?;
    let (inside, realm) = (read_rule(relay).await?, stage.stack.gateway.realm());
    let outside = realm.rule("memory_decay").map(|it| it.value.to_string()).unwrap_or_default();
    stage.narrator.step(
        inside == best.to_string() && outside == inside,
        format_args!("memory_decay is now {outside} on the gateway, and {inside} in the enclave"),
    )?;

    stage.narrator.command(&format!("patch revert {id:.8}"))?;
    let config = &stage.stack.config;
    let (_, line) = patch::revert(&config.synced().await?, Some(&id.to_string()), None, config)?;
    Ok(stage.narrator.step(
        line.contains(&format!("memory_decay={present} ")),
        format_args!("the way back is drafted: qk {line}"),
    )?)
}

async fn read_rule(relay: &Handle) -> Result<String> {
    Ok(told(&run_guest(relay, TUNER, Domain::B, calls()?, "rule.read:memory_decay").await?))
}

async fn hand_in(relay: &Handle, decay: u64) -> Result<Finished> {
    let line = format!("rule.patch:memory_decay {decay} it should help recall");
    run_guest(relay, TUNER, Domain::B, calls()?, &line).await
}

/// Has the agent hand a patch in, waits for the verdict, and reads the report as a seat does.
async fn judged(stage: &mut Stage<'_>, relay: &Handle, decay: u64, pass: bool) -> Result<EntryId> {
    let id: EntryId = told(&hand_in(relay, decay).await?).parse()?;
    let patch: Proposal = stage
        .until("a verdict", |realm| realm.proposal(id).filter(|it| it.verdict.is_some()).cloned())
        .await?;
    let (_, text) = patch::report(&patch, None, &stage.stack.config)?;
    let held = patch.verdict.is_some_and(|(it, _)| it.pass == pass && it.quote.is_some());
    stage.narrator.step(
        held,
        format_args!("memory_decay={decay} is {}", text.lines().next().unwrap_or_default()),
    )?;
    Ok(id)
}

async fn expect(stage: &mut Stage<'_>, id: EntryId, name: &str, meaning: &str) -> Result<()> {
    let gateway = &stage.stack.gateway;
    let reached = stage
        .until(name, |realm| {
            (realm.proposal(id)?.stage_at(gateway.now()).name() == name).then_some(())
        })
        .await;
    Ok(stage
        .narrator
        .step(reached.is_ok(), format_args!("the chain has patch {id:.8} as {name}: {meaning}"))?)
}
