//! Deciding a call again.

use std::collections::HashMap;

use qkernel_charter::{Capability, Decision, Denial, Question, Realm, Time, Verdict};
use qkernel_record::Call;

use super::Resource;

/// Puts calls to the realm as their host should have.
pub(super) struct Judge<'l> {
    host: &'l str,
    /// The request that was last put.
    request: String,
    /// For an agent and an action, the request that last stood in for a sealed one.
    stand_ins: HashMap<String, String, foldhash::fast::RandomState>,
}

impl<'l> Judge<'l> {
    pub(super) fn new(host: &'l str) -> Self {
        Self { host, request: String::new(), stand_ins: HashMap::default() }
    }

    /// The decision on a call, if its whole request is known.
    pub(super) fn decide<'r>(
        &mut self,
        realm: &'r Realm,
        call: &Call<'_>,
        resource: &Resource,
        time: Time,
    ) -> Option<Decision<'r>> {
        match resource {
            Resource::None => self.spell(&[call.action]),
            Resource::Open(resource) => self.spell(&[call.action, ":", resource]),
            _ => return None,
        }
        Some(self.ask(realm, call, &self.request, time))
    }

    /// The request that [`Self::decide`] last put.
    pub(super) fn request(&self) -> &str {
        &self.request
    }

    /// The best decision that any resource would have got. What that denies, no resource excuses.
    pub(super) fn decide_at_best<'r>(
        &mut self,
        realm: &'r Realm,
        call: &Call<'_>,
        time: Time,
    ) -> Decision<'r> {
        self.spell(&[call.agent, " ", call.action]);
        let known = self.stand_ins.get(&self.request).map(|it| self.ask(realm, call, it, time));
        if let Some(decision @ Decision::Allow(_)) = known {
            return decision;
        }
        let candidates = stand_ins(realm, call).into_iter();
        let decided = candidates.map(|request| (self.ask(realm, call, &request, time), request));
        let Some((decision, request)) = decided.min_by_key(|(decision, _)| rank(decision)) else {
            return self.ask(realm, call, call.action, time);
        };
        if decision.verdict() == Verdict::Allow {
            if self.stand_ins.len() >= MAX_STAND_INS {
                self.stand_ins.clear();
            }
            self.stand_ins.insert(self.request.clone(), request);
        }
        decision
    }

    fn ask<'r>(
        &self,
        realm: &'r Realm,
        call: &Call<'_>,
        request: &str,
        time: Time,
    ) -> Decision<'r> {
        if call.action.contains(':') {
            return Decision::Deny(Denial::MalformedRequest("its action holds a colon"));
        }
        let question = Question::new(call.agent, request, time).costing(call.cost);
        realm.decide(&question.on_host(Some(self.host)).in_run(call.run))
    }

    fn spell(&mut self, pieces: &[&str]) {
        self.request.clear();
        pieces.iter().for_each(|piece| self.request.push_str(piece));
    }
}

/// For each overlap of mandate, ceiling and part, a request inside it that no filter singles out.
/// The wider ones come too, so that a denial names the layer that is in the way.
fn stand_ins(realm: &Realm, call: &Call<'_>) -> Vec<String> {
    let (Some(mandate), Ok(action)) =
        (realm.latest_mandate(call.agent), call.action.parse::<Capability>())
    else {
        return Vec::new();
    };
    let principal = realm.principal(mandate.terms.principal.as_str());
    let mut found = overlaps(&[action], mandate.terms.capabilities.iter());
    if let Some(ceiling) = principal.and_then(|principal| principal.ceiling.as_ref()) {
        found.extend(overlaps(&found, ceiling.iter()));
    }
    found.extend(overlaps(&found, realm.parts().flat_map(|part| part.allow.iter())));
    let request = |capability: &Capability| {
        let segments: Vec<&str> =
            capability.segments().map(|it| if it == "*" { ANY } else { it }).collect();
        match segments.as_slice() {
            [] => format!("{}:{ANY}", call.action),
            [""] => format!("{}:/", call.action),
            _ => format!("{}:{}", call.action, segments.join("/")),
        }
    };
    found.iter().map(request).collect()
}

fn overlaps(ours: &[Capability], theirs: impl Iterator<Item = Capability>) -> Vec<Capability> {
    let overlaps =
        theirs.flat_map(|theirs| ours.iter().filter_map(move |it| it.intersect(&theirs)));
    let mut overlaps: Vec<_> = overlaps.collect();
    overlaps.sort();
    overlaps.dedup();
    overlaps
}

/// Best first. Of two denials, the one that passed more conditions says more.
fn rank(decision: &Decision<'_>) -> u8 {
    match decision {
        Decision::Allow(_) => 0,
        Decision::Escalate(..) => 1,
        Decision::Deny(Denial::Stopped(_)) => 2,
        Decision::Deny(Denial::DeniedByFilter(..)) => 3,
        Decision::Deny(Denial::OutsidePlatformGrant) => 4,
        Decision::Deny(_) => 5,
    }
}

/// A segment that nobody names: a character for private use.
const ANY: &str = "\u{10fffd}";
const MAX_STAND_INS: usize = 4096;

#[cfg(test)]
mod tests {
    use qkernel_scenario::{HOST, Story};

    use super::*;

    #[test]
    fn past_4096_stand_ins_they_are_forgotten_and_worked_out_again() {
        let (mut story, mut judge) = (Story::founded(), Judge::new(HOST));
        story.commission("tenant-a/clerk", "m1", &["fs.*"]);
        let mut remembered_after = |number: usize| {
            let action = format!("fs.verb{number}");
            let call = Call::new("tenant-a/clerk", &action, qkernel_record::Verdict::Allow);
            let decision = judge.decide_at_best(&story.realm, &call, story.time);
            assert_eq!(decision.code(), "granted", "{action}");
            judge.stand_ins.len()
        };
        for number in 1..=4096 {
            assert_eq!(remembered_after(number), number);
        }
        assert_eq!([1, 4097, 1].map(remembered_after), [4096, 1, 2]);
    }
}
