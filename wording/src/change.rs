//! What a change does, in words: the values of its diff, and its effect on agents.

use std::fmt::Display;

use qkernel_charter::{AgentId, Edit, Impact, Shift, Time};

use crate::{Period, exact, moment, quoted};

/// The agents that a change reaches. Those that fare alike share a group, and those that gain come first.
#[derive(Clone, Debug, Default)]
pub struct Reached {
    /// At most 30.
    pub groups: Vec<Group>,
    /// How many agents are in none of them.
    pub unlisted: usize,
}

/// Agents that fare alike.
#[derive(Clone, Debug)]
pub struct Group {
    /// The first few of them.
    pub named: Vec<AgentId>,
    /// How many more there are.
    pub more: usize,
    /// Each effect, such as `gains fs.read:/data`, and whether it adds to their authority or takes from it.
    pub effects: Vec<(Edit, String)>,
}

impl Reached {
    /// Groups `impacts`, keeping no more than it shows.
    pub fn of(impacts: impl IntoIterator<Item = Impact>) -> Self {
        let (mut gaining, mut others) = (Self::default(), Self::default());
        for impact in impacts {
            let effects = effects(&impact);
            let gains = effects.iter().any(|(edit, _)| *edit == Edit::Added);
            if gains { &mut gaining } else { &mut others }.add(impact.agent, effects);
        }
        let mut groups = [gaining.groups, others.groups].concat();
        let cut = groups.split_off(groups.len().min(MAX_GROUPS));
        let cut: usize = cut.iter().map(|group| group.named.len() + group.more).sum();
        Self { groups, unlisted: gaining.unlisted + others.unlisted + cut }
    }

    fn add(&mut self, agent: AgentId, effects: Vec<(Edit, String)>) {
        let has_room = self.groups.len() < MAX_GROUPS;
        match self.groups.iter_mut().find(|group| group.effects == effects) {
            Some(group) if group.named.len() < MAX_NAMED => group.named.push(agent),
            Some(group) => group.more += 1,
            None if has_room => self.groups.push(Group { named: vec![agent], more: 0, effects }),
            None => self.unlisted += 1,
        }
    }
}

/// The value of an entry's field, or of a line of a diff. With `now`, an expiry also says how far away it is.
pub fn field_value(field: &str, value: &str, now: Option<Time>) -> String {
    if let (Ok(seconds), true) =
        (value.parse(), field.starts_with("windows.") || field.starts_with("charter.windows."))
    {
        Period(seconds).to_string()
    } else if let (Ok(time), Some(now), "expiry") = (value.parse(), now, field) {
        moment(time, now)
    } else if field == "reason" || field.starts_with("labels.") {
        quoted(value)
    } else if field == "admits" {
        value.to_owned()
    } else {
        exact(value)
    }
}

fn effects(impact: &Impact) -> Vec<(Edit, String)> {
    fn each(edit: Edit, words: &str, items: &[impl Display]) -> Vec<(Edit, String)> {
        items.iter().map(|item| (edit, format!("{words} {}", exact(item)))).collect()
    }
    let Impact { gains, loses, keeps, deny, escalate, hosts: Shift { added, removed, .. }, .. } =
        impact;
    [
        each(Edit::Added, "gains", gains),
        each(Edit::Added, "is no longer denied", &deny.removed),
        each(Edit::Added, "no longer needs approval for", &escalate.removed),
        each(Edit::Added, "can run on", added),
        each(Edit::Removed, "loses", loses),
        each(Edit::Kept, "but keeps", keeps),
        each(Edit::Removed, "is denied", &deny.added),
        each(Edit::Removed, "needs approval for", &escalate.added),
        each(Edit::Removed, "can no longer run on", removed),
    ]
    .concat()
}

const MAX_GROUPS: usize = 30;
const MAX_NAMED: usize = 6;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agents_past_what_a_review_lists_are_counted() {
        let (mut reached, agent) =
            (Reached::default(), "tenant-a/clerk".parse::<AgentId>().unwrap());
        for effect in (0..=MAX_GROUPS).chain([0; MAX_NAMED]) {
            reached.add(agent.clone(), vec![(Edit::Added, effect.to_string())]);
        }
        assert_eq!((reached.groups.len(), reached.unlisted), (MAX_GROUPS, 1));
        assert_eq!((reached.groups[0].named.len(), reached.groups[0].more), (MAX_NAMED, 1));
    }
}
