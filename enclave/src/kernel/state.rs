//! The enclave's own fold. The gateway brings the entries, and notaries vouch for the result and the time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use qkernel_airlock::{Manifest, Notarized, Sighting};
use qkernel_charter::{Entry, Hash, LogId, Realm, Time};
use qkernel_record::{Event, Record, StateRef};

use super::{Cause, Identity, Platform, Storage};

pub(super) struct State {
    /// The confirmed fold, and on top of it what the gateway has sent since.
    draft: Realm,
    /// The entries of the draft that the next start would lack.
    unkept: Vec<Entry>,
    /// The nonce that notaries must sign, and when it was drawn.
    question: Option<(Hash, Duration)>,
    confirmed: Option<View>,
    empty: Realm,
}

/// A state that enough notaries signed, at one moment.
#[derive(Clone)]
pub(super) struct View {
    pub(super) realm: Arc<Realm>,
    pub(super) block: u32,
    block_time: Time,
    /// The notaries' time, taken to be that of the question, so the enclave's clock errs ahead.
    clock: (Time, Duration),
    uptime: Duration,
    /// Whether notaries have since signed a state that the gateway did not bring.
    is_contradicted: bool,
}

impl State {
    pub(super) fn new(manifest: &Manifest, kept: impl Iterator<Item = Entry>) -> Self {
        let empty = Realm::new(manifest.realm.clone(), Some(manifest.genesis));
        let mut draft = empty.clone();
        // Damage shows as a digest that no notary signs.
        kept.for_each(|entry| drop(draft.apply(&entry)));
        Self { draft, unkept: Vec::new(), question: None, confirmed: None, empty }
    }

    /// Draws a nonce, and gives it with the draft's length and digest.
    pub(super) fn ask(&mut self, platform: &mut dyn Platform) -> Result<(Hash, u64, Hash)> {
        let nonce = Hash(platform.random()?);
        self.question = Some((nonce, platform.uptime()));
        Ok((nonce, self.draft.accepted_entries(), self.draft.digest()))
    }

    pub(super) fn fold(&mut self, entries: Vec<Entry>, storage: &mut dyn Storage) -> Result<()> {
        for entry in entries {
            if let Err(rejection) = self.draft.apply(&entry) {
                self.rewind(storage);
                bail!("the enclave rejects an entry of block {}: {rejection}", entry.block);
            }
            self.unkept.push(entry);
        }
        // With nothing confirmed, a rewind forgets them all, so a long history need not wait in memory.
        if self.confirmed.is_none() {
            storage.keep_entries(&std::mem::take(&mut self.unkept));
        }
        Ok(())
    }

    pub(super) fn confirm(
        &mut self,
        signed: &[Notarized],
        manifest: &Manifest,
        storage: &mut dyn Storage,
    ) -> Result<()> {
        let (nonce, asked) = self.question.take().context("no nonce is waiting for notaries")?;
        let sighting_of = |key| {
            let first = signed.iter().find(|it| it.key == key)?;
            first.answers(manifest.genesis, nonce).then_some(first.sighting)
        };
        let mut groups: BTreeMap<Hash, Vec<Sighting>> = BTreeMap::new();
        for sighting in manifest.notaries.iter().copied().filter_map(sighting_of) {
            groups.entry(sighting.digest).or_default().push(sighting);
        }
        let needed = manifest.threshold as usize;
        groups.retain(|_, group| group.len() >= needed);
        ensure!(
            !groups.is_empty(),
            "fewer than {needed} of the enclave's notaries signed one state for its nonce"
        );
        let Some(mut group) = groups.remove(&self.draft.digest()) else {
            let digest = self.draft.digest();
            self.confirmed.iter_mut().for_each(|view| view.is_contradicted = true);
            self.rewind(storage);
            bail!(
                "the entries fold to {digest:.16}, which is not the state that the notaries signed"
            );
        };

        // Any `needed` notaries include an honest one, so neither figure is better than an honest one's.
        group.sort_by_key(|it| it.now);
        let now = group.get(needed - 1).context("too few notaries")?.now;
        group.sort_by_key(|it| std::cmp::Reverse(it.time));
        let Sighting { block, time: block_time, .. } =
            *group.get(needed - 1).context("too few notaries")?;
        let (realm, clock) = (Arc::new(self.draft.clone()), (now, asked));
        self.confirmed =
            Some(View { realm, block, block_time, clock, uptime: asked, is_contradicted: false });
        storage.keep_entries(&std::mem::take(&mut self.unkept));
        Ok(())
    }

    pub(super) fn view(&self, uptime: Duration) -> Result<View, Cause> {
        let none =
            || Cause::new("no_state", "notaries have not yet confirmed any state to the enclave");
        self.confirmed.clone().map(|view| View { uptime, ..view }).ok_or_else(none)
    }

    fn rewind(&mut self, storage: &mut dyn Storage) {
        self.unkept.clear();
        self.draft = match &self.confirmed {
            Some(view) => Realm::clone(&view.realm),
            None => {
                storage.forget_entries();
                self.empty.clone()
            }
        };
    }
}

impl View {
    pub(super) fn now(&self) -> Time {
        Time::from_unix(self.micros() / MICROS)
    }

    pub(super) fn check_fresh(&self) -> Result<(), Cause> {
        let (block, limit) = (self.block, self.realm.limits().max_staleness_seconds);
        let age = self.now().seconds_since(self.block_time);
        if self.is_contradicted {
            let why =
                "the notaries have signed a state that the gateway did not bring to the enclave";
            Err(Cause::new("state_withheld", why))
        } else if age > limit {
            let why = format!(
                "the enclave's state is of block {block}, which is {age} s old, and the realm allows {limit} s"
            );
            Err(Cause::new("stale", why))
        } else {
            Ok(())
        }
    }

    pub(super) fn record<'a>(&self, event: Event<'a>) -> Record<'a> {
        let state = StateRef { block: self.block.into(), digest: self.realm.digest().0 };
        Record { time_micros: self.micros(), state: Some(state), observe: false, event }
    }

    pub(super) fn log_for(&self, identity: &Identity, agent: Option<&str>) -> LogId {
        self.realm.log_for(&identity.manifest.host, agent, self.now(), |_| false)
    }

    fn micros(&self) -> i64 {
        let (time, then) = self.clock;
        let since = self.uptime.saturating_sub(then).as_micros().try_into().unwrap_or(i64::MAX);
        time.unix().saturating_mul(MICROS).saturating_add(since)
    }
}

const MICROS: i64 = 1_000_000;

#[cfg(test)]
impl View {
    /// As if notaries had just signed the story's state.
    pub(super) fn of(story: &qkernel_scenario::Story) -> Self {
        Self {
            realm: Arc::new(story.realm.clone()),
            block: story.block,
            block_time: story.time,
            clock: (story.time, Duration::ZERO),
            uptime: Duration::ZERO,
            is_contradicted: false,
        }
    }
}
