//! Rules, and the way of a patch to the council.

use std::sync::Arc;

use super::{Change, Proposal, Realm, Stage, Standing, Step};
use crate::entry::{PatchVerdict, Rule, RulePatch, RuleValue};
use crate::rejection::Rejection;
use crate::value::{Account, AgentId, EntryId, Time};

/// The values of the rules that every realm has, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// How old the final block may be before hosts deny everything.
    pub max_staleness_seconds: u64,
    /// How often hosts anchor.
    pub anchor_interval_seconds: u64,
    /// How long one call may run.
    pub call_timeout_seconds: u64,
    /// How long each approver has to answer.
    pub escalation_timeout_seconds: u64,
}

const MAX_PATCHES_FOR_A_HOST: usize = 16;

impl Realm {
    /// The rules, by name.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.values()
    }

    /// The rule with that name.
    pub fn rule(&self, name: &str) -> Option<&Rule> {
        self.rules.get(name)
    }

    /// The present values of the built-in rules; their defaults before genesis.
    pub fn limits(&self) -> Limits {
        let [
            max_staleness_seconds,
            anchor_interval_seconds,
            call_timeout_seconds,
            escalation_timeout_seconds,
        ] = Rule::BUILT_IN.map(|(name, _, default)| {
            match self.rule(name).map(|rule| &rule.value) {
                Some(RuleValue::Number(seconds)) => *seconds,
                _ => default,
            }
        });
        Limits {
            max_staleness_seconds,
            anchor_interval_seconds,
            call_timeout_seconds,
            escalation_timeout_seconds,
        }
    }

    /// How often an enclave's host should publish an attestation. The fold holds nobody to it; auditors do.
    #[doc(hidden)]
    pub fn attestation_interval_seconds(&self) -> u64 {
        match self.rule("attestation_interval_seconds").map(|rule| &rule.value) {
            Some(RuleValue::Number(seconds)) => (*seconds).max(3),
            _ => 3600,
        }
    }

    pub(super) fn set_rule(&mut self, rule: Rule, step: &mut Step<'_>) {
        step.changes.push(Change::Rule(rule.name.clone()));
        self.rules.insert_mut(rule.name.clone(), rule);
    }

    pub(super) fn check_patch(&self, patch: &RulePatch) -> Result<(), Rejection> {
        patch.set.iter().try_for_each(|(name, value)| match self.rules.get(name) {
            None => Err(Rejection::UnknownRule(name.clone())),
            Some(rule) if rule.domain.admits(value) => Ok(()),
            Some(rule) => Err(Rejection::ValueDoesNotFit {
                rule: name.clone(),
                value: value.clone(),
                domain: rule.domain.clone(),
            }),
        })
    }

    pub(super) fn patch_rules(&mut self, patch: &RulePatch, step: &mut Step<'_>) {
        for (name, value) in &patch.set {
            if let Some(rule) = self.rules.get(name) {
                self.set_rule(Rule { value: value.clone(), ..rule.clone() }, step);
            }
        }
    }

    /// What must hold when a host relays an agent's patch. None of it is checked again at the commit.
    pub(super) fn check_relayed_patch(
        &self,
        host: &Account,
        agent: &AgentId,
        step: &Step<'_>,
    ) -> Result<(), Rejection> {
        let time = step.stamp.time;
        self.require_running_host(host.as_str(), step)?;
        if self
            .latest_mandate(agent.as_str())
            .is_none_or(|mandate| self.standing(mandate, time) != Standing::Live)
        {
            return Err(Rejection::NoLiveMandate(agent.clone()));
        }
        if self.unfinished_patches(host, time).len() >= MAX_PATCHES_FOR_A_HOST {
            return Err(Rejection::TooManyPatches(host.clone()));
        }
        Ok(())
    }

    pub(super) fn note_relayed_patch(&mut self, host: &Account, step: &Step<'_>) {
        let mut patches = self.unfinished_patches(host, step.stamp.time);
        patches.push(step.stamp.entry);
        self.proposals.by_host.insert_mut(host.clone(), patches);
    }

    fn unfinished_patches(&self, host: &Account, time: Time) -> Vec<EntryId> {
        let is_unfinished = |id: &EntryId| {
            self.proposal(*id).is_some_and(|patch| patch.stage_at(time).is_unfinished())
        };
        self.proposals
            .by_host
            .get(host)
            .into_iter()
            .flatten()
            .copied()
            .filter(is_unfinished)
            .collect()
    }

    pub(super) fn accept_verdict(
        &mut self,
        verdict: PatchVerdict,
        step: &mut Step<'_>,
    ) -> Result<(), Rejection> {
        if self.signing_seats(step).is_err() && !self.a_running_host_signed(step) {
            return Err(Rejection::NoHostSigned);
        }
        let patch = self.known_proposal(verdict.proposal)?;
        if *patch.stage_at(step.stamp.time) != Stage::Staged {
            return Err(patch.wrong_stage(step.stamp.time, "staged"));
        }
        let statement = PatchVerdict::statement(
            self.founded()?.genesis.entry,
            verdict.proposal,
            verdict.pass,
            verdict.report,
        );
        self.registered_enclave(&verdict.enclave)?.vouches(
            &statement,
            verdict.quote.as_deref(),
            verdict.signature,
        )?;

        let stage = if verdict.pass { Stage::Open } else { Stage::Failed(step.stamp) };
        self.proposals.put(
            Proposal { stage, verdict: Some((Arc::new(verdict), step.stamp)), ..patch.clone() },
            step,
        );
        Ok(())
    }
}
