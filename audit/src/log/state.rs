//! The state that a record names.

use qkernel_charter::{Hash, Limits, Realm};
use qkernel_record::StateRef;

use crate::finding::{At, Findings};
use crate::replay::{Made, States};
use crate::{Anchored, Kind, Replay};

/// A state that the chain really had.
pub(super) struct State {
    named: StateRef,
    pub(super) block: u32,
    pub(super) made: Made,
    /// How many entries it has folded.
    pub(super) folded: usize,
    pub(super) realm: Realm,
    pub(super) limits: Limits,
}

/// Remembers the last state, since most records name the same as the one before.
#[derive(Default)]
pub(super) struct Current(Option<State>);

impl Current {
    /// Nothing, with a finding, if the history does not bear `named` out.
    pub(super) fn resolve(
        &mut self,
        named: StateRef,
        at: At,
        covering: Option<&Anchored<'_>>,
        (replay, states): (&Replay, &mut States<'_>),
        findings: &mut Findings,
    ) -> Option<&State> {
        if let Some(anchor) = covering.filter(|anchor| named.block >= anchor.block().into()) {
            let (named, anchored) = (named.block, anchor.block());
            let message =
                format_args!("it names block {named}, yet was anchored in block {anchored}");
            findings.add(Kind::FalseState, at, message);
            return None;
        }
        if self.0.as_ref().is_none_or(|state| state.named != named) {
            let block = u32::try_from(named.block).unwrap_or(u32::MAX);
            let folded = replay.count_through(block);
            let realm = match self.0.take() {
                Some(state) if state.folded == folded => state.realm,
                _ => states.after(folded),
            };
            let (made, limits) = (replay.calendar().made(block), realm.limits());
            self.0 = Some(State { named, block, made, folded, realm, limits });
        }
        let state = self.0.as_ref()?;
        if state.realm.digest().0 == named.digest {
            return Some(state);
        }
        let (block, through) = (named.block, replay.through().block);
        if block > through.into() {
            let message = format_args!(
                "the history ends at block {through}, before the state named; read a longer one"
            );
            findings.stretch(Kind::BeyondHistory, at, message);
        } else {
            let (named, real) = (Hash(named.digest), state.realm.digest());
            let message = format_args!(
                "it names the state {named:.8} at block {block}, where the chain has {real:.8}"
            );
            findings.add(Kind::FalseState, at, message);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use qkernel_charter::Time;

    use super::*;
    use crate::log::timing::Timing;

    #[test]
    fn a_log_asks_for_the_dates_of_1000_blocks_and_the_other_ages_stay_unknown() {
        let (realm, time) = (Realm::new("acme".parse().unwrap(), None), Time::from_unix(10_000));
        let mut state = State {
            named: StateRef { block: 0, digest: [0; 32] },
            block: 0,
            made: Made { earliest: Time::from_unix(0), latest: time },
            folded: 0,
            limits: realm.limits(),
            realm,
        };
        let (mut timing, mut findings) = (Timing::new(), Findings::default());
        for block in 1..=1001_u32 {
            state.block = block;
            timing.check_freshness(At { index: block.into(), time }, &state, &mut findings);
        }
        assert!(timing.undated_blocks.into_iter().eq(1..=1000_u32));
        let found = findings.listed.iter().map(|it| (it.kind, it.first, it.last));
        assert_eq!(found.collect::<Vec<_>>(), [(Kind::AgeUnknown, 1, 1001)]);
    }
}
