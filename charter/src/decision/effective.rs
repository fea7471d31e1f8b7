//! An agent's effective grant, listed.

use crate::capability::Capability;
use crate::realm::Realm;
use crate::value::Time;

impl Realm {
    /// What survives of an agent's mandate under its principal's ceiling and the parts that are not stopped, sorted,
    /// with nothing that another item includes. It is empty unless the mandate is live and the agent is not stopped.
    ///
    /// The parts' `deny` and `escalate` filters still apply within it.
    pub fn effective_grant(&self, agent: &str, time: Time) -> Vec<Capability> {
        let Ok((mandate, principal)) = self.check_live(self.seek_latest_mandate(agent), time)
        else {
            return Vec::new();
        };
        if self.stop_on(agent, None, None).is_some() {
            return Vec::new();
        }
        let mut granted: Vec<Capability> = mandate.terms.capabilities.iter().collect();
        if let Some(ceiling) = principal.and_then(|principal| principal.ceiling.as_ref()) {
            granted = intersection(&granted, ceiling.iter());
        }
        let running = self.parts().filter(|part| self.stop_on_part(part.name.as_str()).is_none());
        intersection(&granted, running.flat_map(|part| part.allow.iter()))
    }
}

fn intersection(ours: &[Capability], theirs: impl Iterator<Item = Capability>) -> Vec<Capability> {
    let overlaps =
        theirs.flat_map(|theirs| ours.iter().filter_map(move |ours| ours.intersect(&theirs)));
    Capability::minimal(overlaps.collect())
}
