//! Judging a staged patch: the pinned harness runs on the present rules, then on the staged ones.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use qkernel_airlock::{HARNESS_RULE, Manifest, Reply, Report, Trial, Version1};
use qkernel_charter::{Act, EntryId, Hash, Name, PatchVerdict, Stage};
use serde_json::json;

use super::guest::Guest;
use super::program::{Program, SLICE, Step, Tank};
use super::{Cause, Kernel, Work};

pub(super) struct Judging {
    harness: Vec<u8>,
    report: Report,
    is_present_done: bool,
    running: Option<(Guest, Tank)>,
}

impl Kernel {
    /// The patch, the rules and the harness's hash all come from the enclave's own fold.
    pub(super) fn start_judging(&mut self, proposal: EntryId, harness: Vec<u8>) -> Result<Reply> {
        let view = self.view()?;
        self.check_standing(&view)?;
        let staged =
            view.realm.proposal(proposal).filter(|it| *it.stage_at(view.now()) == Stage::Staged);
        let Some(Act::RulePatch(patch)) = staged.map(|it| &*it.act) else {
            bail!("the enclave knows no staged patch {proposal:.8}");
        };
        let pinned = view.realm.rule(HARNESS_RULE).context("the realm pins no harness")?;
        let hash = Hash::of(&harness);
        ensure!(
            pinned.value.to_string() == hash.to_string(),
            "the harness is not the one that the realm pins"
        );

        let rules: BTreeMap<_, _> =
            view.realm.rules().map(|rule| (rule.name.clone(), rule.value.to_string())).collect();
        let mut patched = rules.clone();
        patched.extend(patch.set.iter().map(|(name, value)| (name.clone(), value.to_string())));
        let [present, staged] = [rules, patched].map(|rules| Trial { rules, ..Trial::default() });
        let (state, why) = (view.realm.digest(), String::new());
        let report = Report {
            version: Version1,
            proposal,
            harness: hash,
            state,
            present,
            staged,
            pass: false,
            why,
        };
        self.judge(Judging { harness, report, is_present_done: false, running: None })
    }

    pub(super) fn judge(&mut self, mut judging: Judging) -> Result<Reply> {
        let began = self.platform.uptime();
        while self.platform.uptime().saturating_sub(began) < SLICE {
            let Some(figures) = judging.step().transpose() else { continue };
            let trial = judging.trial();
            match figures {
                Ok(figures) => trial.figures = figures,
                Err(cause) => trial.fault = Some(cause.why),
            }
            if judging.is_present_done {
                return self.sign_verdict(judging.report);
            }
            (judging.is_present_done, judging.running) = (true, None);
        }
        self.work = Some(Work::Judging(Box::new(judging)));
        Ok(Reply::Working)
    }

    fn sign_verdict(&mut self, mut report: Report) -> Result<Reply> {
        let view = self.view()?;
        self.check_standing(&view)?;
        (report.pass, report.why) = weigh(&report.present, &report.staged);
        let (text, pass, proposal) =
            (serde_json::to_string_pretty(&report)?, report.pass, report.proposal);
        self.mark(&view, "verdict", text.as_bytes())?;
        let (hash, Manifest { realm, genesis, name, .. }) =
            (Hash::of(text.as_bytes()), &self.identity.manifest);
        let quote =
            self.platform.quote(&PatchVerdict::statement(*genesis, proposal, pass, hash))?;
        let entry = json!({
            "realm": realm, "type": "patch_verdict", "proposal": proposal, "enclave": name, "pass": pass,
            "report": hash, "quote": hex::encode(quote.attest), "signature": quote.signature,
        });
        Ok(Reply::Verdict { entry: entry.to_string(), report: text })
    }
}

impl Judging {
    fn trial(&mut self) -> &mut Trial {
        if self.is_present_done { &mut self.report.staged } else { &mut self.report.present }
    }

    fn step(&mut self) -> Result<Option<BTreeMap<Name, u64>>, Cause> {
        let Some((guest, tank)) = &mut self.running else {
            let input: String = self
                .trial()
                .rules
                .iter()
                .map(|(name, value)| format!("{name}={value}\n"))
                .collect();
            let mut tank = Tank(HARNESS_FUEL);
            self.running = Some((Guest::new(&self.harness, input.as_bytes(), &mut tank)?, tank));
            return Ok(None);
        };
        let unfit = |why| Cause::new("bad_guest", why);
        match guest.step(tank)? {
            Step::Yield => Ok(None),
            Step::Call { .. } => Err(unfit("it made a call, and a harness has no grant")),
            Step::Output(output) => {
                let figures = figures(&output).filter(|it| it.contains_key(SCORE));
                figures
                    .map(Some)
                    .ok_or_else(|| unfit("it did not put out `name=number` lines with a `score`"))
            }
        }
    }
}

fn figures(output: &[u8]) -> Option<BTreeMap<Name, u64>> {
    let figure = |line: &str| {
        let (name, number) = line.split_once('=')?;
        Some((name.parse().ok()?, number.parse().ok()?))
    };
    str::from_utf8(output).ok()?.lines().map(figure).collect()
}

/// The floor is the present run's, so that a patch cannot lower its own bar.
fn weigh(present: &Trial, staged: &Trial) -> (bool, String) {
    if present.rules.get(HARNESS_RULE) != staged.rules.get(HARNESS_RULE) {
        return (
            false,
            format!("a patch may not choose its judge; propose {HARNESS_RULE} as a rule"),
        );
    }
    let (Some(before), Some(after)) = (present.figures.get(SCORE), staged.figures.get(SCORE))
    else {
        let fault = present.fault.as_ref().or(staged.fault.as_ref()).map_or("", String::as_str);
        return (false, format!("the harness failed: {fault}"));
    };
    let falls = format!("the score falls from {before} to {after}");
    match present.figures.get("floor") {
        _ if after > before => (true, format!("the score rises from {before} to {after}")),
        _ if after == before => (
            true,
            format!("the score stays at {after}, so the harness sees no effect of this patch"),
        ),
        Some(floor) if after >= floor => {
            (true, format!("{falls}, but not below the floor of {floor}"))
        }
        Some(floor) => (false, format!("{falls}, below the floor of {floor}")),
        None => (false, falls),
    }
}

const SCORE: &str = "score";
const HARNESS_FUEL: u64 = 1_000_000_000;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_harness_that_loops_has_a_billion_fuel_and_no_more() {
        let (hash, (present, staged, why)) = (Hash([0; 32]), Default::default());
        let report = Report {
            version: Version1,
            proposal: EntryId::of("patch"),
            harness: hash,
            state: hash,
            present,
            staged,
            pass: false,
            why,
        };
        let harness = qkernel_testbed::guest("(loop $again (br $again))").unwrap();
        let left = 1_000_000_000 - harness.len() as u64;
        let mut judging = Judging { harness, report, is_present_done: false, running: None };
        assert_eq!(judging.step(), Ok(None));

        // Burning all of it would take a debug build minutes.
        let (_, tank) = judging.running.as_mut().unwrap();
        assert_eq!(std::mem::replace(&mut tank.0, 100_000), left);
        assert_eq!((0..10).find_map(|_| judging.step().err()).unwrap().code, "out_of_fuel");
    }
}
