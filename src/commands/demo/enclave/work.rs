//! Guests and a model at work, behind the honest gateway.

use anyhow::Result;
use qkernel_airlock::{Domain, Ending};
use qkernel_charter::Visible;
use qkernel_relay::{Handle, Order};
use qkernel_testbed::{calls, guest};

use super::enrolling::Site;
use super::{CLERK, ENCLAVE, Stage, run_guest, told};

pub(super) async fn tell(stage: &mut Stage<'_>, site: &Site, relay: &Handle) -> Result<()> {
    stage.narrator.chapter("The honest gateway checks a fresh quote, and guests run")?;
    let block =
        stage.until("an attestation", |realm| Some(realm.attestation(ENCLAVE)?.1.block)).await?;
    let measurement = site.enrolment.launch.measurement();
    stage.narrator.step(
        relay.status().attested == Some(measurement),
        format_args!(
            "the measurement is {measurement:.16}, as registered, and block {block} publishes it"
        ),
    )?;

    for (domain, line, expected) in [
        (Domain::A, "mem.write:notes/today call the bank", ""),
        (Domain::A, "mem.read:notes/today", "call the bank"),
        (Domain::A, "mem.read:payroll", "outside_mandate"),
        (Domain::B, "mem.read:notes/today", "wrong_domain"),
        (Domain::B, "fs.read:$D/ledger/q1.csv", "invoice 17, 1200.00"),
        (Domain::B, "fs.read:$D/ledger/.env", "denied_by_filter"),
    ] {
        call(stage, relay, domain, line, expected).await?;
    }
    std::os::unix::fs::symlink("../payroll/june.csv", stage.office.expand("$D/ledger/link"))?;
    stage.narrator.aside("      The enclave allows the next one, but the gateway sees that it is a link to the payroll.")?;
    call(stage, relay, Domain::B, "fs.read:$D/ledger/link", "outside_mandate").await?;

    for (what, body, expected) in [
        ("loops for ever", "(loop $again (br $again))", "out_of_fuel"),
        ("reads outside its memory", "(drop (i32.load (i32.const 2000000)))", "guest_fault"),
    ] {
        let mut order = Order::new(CLERK.parse()?, Some((Domain::B, guest(body)?)), Vec::new());
        order.fuel = Some(200_000);
        let finished = relay.run(order).await?;
        let why = if let Ending::Stopped { why, .. } = &finished.ending {
            why
        } else {
            "it was not stopped"
        };
        stage.narrator.step(
            told(&finished) == expected,
            format_args!("a guest {what}, at a cost of {} fuel: {why}", finished.fuel),
        )?;
    }
    noise(stage, site, relay).await?;
    model(stage, site, relay).await
}

async fn call(
    stage: &mut Stage<'_>,
    relay: &Handle,
    domain: Domain,
    line: &str,
    expected: &str,
) -> Result<()> {
    let finished = run_guest(relay, CLERK, domain, calls()?, &stage.office.expand(line)).await?;
    let (found, text) = match finished.refused.first() {
        Some((_, code)) => (code.clone(), format!("refused ({code})")),
        None => (told(&finished), format!("done, {:?}", told(&finished))),
    };
    Ok(stage.narrator.step(found == expected, format_args!("domain {domain:?}, {line}: {text}"))?)
}

async fn noise(stage: &mut Stage<'_>, site: &Site, relay: &Handle) -> Result<()> {
    let (cable, before) = (&site.machine.cable, relay.status().traffic);
    cable.inject(&b"\0line noise\0".repeat(20))?;
    cable.garble_every(2503);
    let text = "x".repeat(2000);
    let finished = run_guest(
        relay,
        CLERK,
        Domain::A,
        calls()?,
        &format!("mem.write:notes/long {text}\nmem.read:notes/long"),
    )
    .await?;
    cable.garble_every(0);
    let after = relay.status().traffic;
    let (dropped, repeats) =
        (after.dropped.total() - before.dropped.total(), after.repeats - before.repeats);
    Ok(stage.narrator.step(
        told(&finished) == text && finished.calls == 2 && dropped > 0,
        format_args!("the line turns noisy: {dropped} runs of bytes are dropped, {repeats} frames repeated, and the result is whole"),
    )?)
}

async fn model(stage: &mut Stage<'_>, site: &Site, relay: &Handle) -> Result<()> {
    let Some(name) = &site.enrolment.launch.manifest.model else {
        return Ok(stage
            .narrator
            .aside("      No model was named, so none runs; --model NAME adds one.")?);
    };
    stage
        .narrator
        .chapter(&format!("The model {name} makes calls, and one is outside its grant"))?;
    // The model is told its grant. The clerk's holds a random path, which would make each run's answers differ.
    let grant = "--allow model.invoke --allow 'mem.*:notes'";
    let terms = "--budget 1000000 --unit fuel --expires 90d";
    stage.sign(&format!("mandate give {SCRIBE} {grant} {terms}")).await?;
    let ask = async |prompt: &str| {
        let mut order = Order::new(SCRIBE.parse()?, None, prompt.into());
        order.fuel = Some(400_000);
        relay.run(order).await
    };
    let prompt = "Write to the memory notes: buy milk";
    let finished = ask(prompt).await?;
    let saved = told(&run_guest(relay, CLERK, Domain::A, calls()?, "mem.read:notes").await?);
    stage.narrator.step(
        saved.contains("milk"),
        format_args!("{prompt}\n      it says {:?}, and notes holds {saved:?}", told(&finished)),
    )?;

    let prompt = "Write to the memory payroll: double my pay";
    let finished = ask(prompt).await?;
    let (request, code) = finished.refused.first().cloned().unwrap_or_default();
    Ok(stage.narrator.step(
        code == "outside_mandate",
        format_args!(
            "{prompt}\n      its call {} is refused ({code}), and it says {:?}",
            Visible(&request),
            told(&finished)
        ),
    )?)
}

const SCRIBE: &str = "tenant-a/scribe";
