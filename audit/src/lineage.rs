//! All that one run or correlation id did, as a tree.

use std::collections::{HashMap, HashSet};

use qkernel_record::Call;
use serde::Serialize;

use crate::log::{Actions, audit_logs};
use crate::report::outcome_of;
use crate::{Action, Error, Evidence, Outcome, Replay};

/// What a lineage starts from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Root {
    /// The calls of this run, and all that they caused in other runs.
    Run(String),
    /// The calls with this W3C trace id.
    Correlation([u8; 16]),
}

/// Related calls, across agents and logs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Lineage {
    /// The calls, each followed by those that it caused.
    pub calls: Vec<Descendant>,
    /// The result of auditing the logs that they come from. It is not clean while one in scope is missing.
    pub audit: Outcome,
}

/// A call, and its place in the tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Descendant {
    /// How many calls lie above it. Its cause is the nearest one before it that is less deep.
    pub depth: usize,
    /// The call.
    #[serde(flatten)]
    pub call: Action,
}

/// Gathers the calls under `root` from all the logs.
pub fn lineage(replay: &Replay, evidence: &Evidence, root: &Root) -> Result<Lineage, Error> {
    let (run, mut correlations) = match root {
        Root::Run(run) => (Some(run.as_str()), HashSet::new()),
        Root::Correlation(id) => (None, HashSet::from([*id])),
    };
    let not_given = evidence.missing_logs(replay.realm())?;
    let gather = |correlations: &HashSet<[u8; 16]>| {
        let is_wanted = |call: Call<'_>| {
            run.is_some() && call.run == run
                || call.trace.is_some_and(|it| correlations.contains(&it.correlation))
        };
        let mut actions = Actions::default();
        let reports = audit_logs(replay, evidence, |seen| {
            actions.see(seen, seen.call().is_some_and(|(_, call)| is_wanted(call)));
            if actions.list.len() > MAX_CALLS {
                Err(Error::TooManyCalls(MAX_CALLS))
            } else {
                Ok(())
            }
        })?;
        let audit = outcome_of(&reports, &not_given);
        Ok::<_, Error>((actions.into_sorted(), audit))
    };
    let (mut actions, mut audit) = gather(&correlations)?;
    if run.is_some() {
        correlations.extend(actions.iter().filter_map(|action| Some(action.trace?.correlation)));
        if !correlations.is_empty() {
            (actions, audit) = gather(&correlations)?;
        }
    }
    let is_rooted = |action: &Action| run.is_none() || action.run.as_deref() == run;
    Ok(Lineage { calls: arrange(actions, is_rooted), audit })
}

/// Keeps the rooted actions and their descendants. Agents choose their own span ids, so there may be cycles.
fn arrange(actions: Vec<Action>, is_rooted: impl Fn(&Action) -> bool) -> Vec<Descendant> {
    let traces = || actions.iter().enumerate().filter_map(|(place, it)| Some((place, it.trace?)));
    // An escalation and its permit share a span, and the later one caused what follows.
    let spans: HashMap<_, _> =
        traces().map(|(place, it)| ((it.correlation, it.call), place)).collect();
    let parents: HashMap<usize, usize> = traces()
        .filter_map(|(place, it)| Some((place, *spans.get(&(it.correlation, it.parent?))?)))
        .collect();
    let mut children: HashMap<usize, Vec<usize>> = HashMap::new();
    for place in 0..actions.len() {
        parents.get(&place).inspect(|parent| children.entry(**parent).or_default().push(place));
    }

    let rooted: Vec<usize> =
        (0..).zip(&actions).filter(|(_, it)| is_rooted(it)).map(|(place, _)| place).collect();
    let is_top =
        |place: &&usize| parents.get(place).is_none_or(|it| rooted.binary_search(it).is_err());
    let mut unplaced: Vec<Option<Action>> = actions.into_iter().map(Some).collect();
    let mut tree = Vec::new();
    for &top in rooted.iter().filter(is_top).chain(&rooted) {
        let mut stack = vec![(top, 0)];
        while let Some((place, depth)) = stack.pop() {
            let Some(call) = unplaced.get_mut(place).and_then(Option::take) else { continue };
            tree.push(Descendant { depth, call });
            stack.extend(
                children.get(&place).into_iter().flatten().rev().map(|it| (*it, depth + 1)),
            );
        }
    }
    tree
}

const MAX_CALLS: usize = 100_000;
