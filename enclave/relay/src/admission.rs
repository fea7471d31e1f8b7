//! The parts of admission that lie outside the enclave: the harness we ship, the commit, and the way back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use qkernel_airlock::HARNESS_RULE;
use qkernel_charter::{Act, Name, Realm, RuleValue, Stage};
use serde::Serialize;
use serde_json::json;

use crate::post::Post;
use crate::sight::Sights;

/// Recall under the rule `memory_decay`, as a module.
pub fn recall_harness() -> Result<Vec<u8>> {
    Ok(wat::parse_str(include_str!("../recall.wat"))?)
}

/// The patch that goes back to an earlier rule set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WayBack {
    /// Each rule that has changed, with its earlier value.
    pub set: BTreeMap<Name, RuleValue>,
    /// Each rule that no patch can take back, and why.
    pub left: BTreeMap<Name, String>,
}

/// What a patch must set for `present` to have the rules of `earlier`.
pub fn way_back(present: &Realm, earlier: &Realm) -> WayBack {
    let mut way = WayBack::default();
    for rule in present.rules() {
        let why = match earlier.rule(rule.name.as_str()).map(|it| &it.value) {
            Some(value) if *value == rule.value => continue,
            None => "it did not exist then".to_owned(),
            Some(_) if rule.name.as_str() == HARNESS_RULE => {
                "a patch may not choose its judge".to_owned()
            }
            Some(value) if !rule.domain.admits(value) => {
                format!("it was {value}, and must now be {}", rule.domain)
            }
            Some(value) => {
                way.set.insert(rule.name.clone(), value.clone());
                continue;
            }
        };
        way.left.insert(rule.name.clone(), why);
    }
    way
}

/// Commits each patch whose timelock is over by the chain's own time. It needs no enclave.
pub(crate) async fn keep_committing(post: Arc<Post>, mut sights: Sights) {
    while sights.changed().await.is_ok() {
        let Some(sight) = sights.borrow().clone() else { continue };
        let (realm, now) = (&sight.with_tail, sight.head.time);
        let ready = realm.unfinished_proposals(now).into_iter().filter(|it| {
            matches!((&*it.act, &it.stage), (Act::RulePatch(_), Stage::Timelocked { ready, .. }) if *ready <= now)
        });
        let commits = ready.map(|it| {
            json!({"realm": realm.name(), "type": "commit", "proposal": it.id()}).to_string()
        });
        // One at a time, since each may void the next.
        let Some(commit) = commits.into_iter().find(|it| post.rehearse(&sight, it).is_ok()) else {
            continue;
        };
        match post.send(vec![commit]).await {
            Ok(block) => drop(
                sights.wait_for(|it| it.as_ref().is_some_and(|it| it.through.block >= block)).await,
            ),
            Err(error) => {
                tracing::warn!("a patch is not committed, and is tried again: {error:#}");
                tokio::time::sleep(RETRY).await;
            }
        }
        sights.mark_changed();
    }
}

const RETRY: Duration = Duration::from_secs(10);

#[cfg(test)]
mod tests {
    use qkernel_charter::Hash;
    use qkernel_scenario::Story;

    use super::*;

    /// Realms pin it, so an edit or a new assembler that changes it must keep the old one too.
    #[test]
    fn the_shipped_harness_keeps_its_hash() {
        assert_eq!(
            Hash::of(&recall_harness().unwrap()).to_string(),
            "4e082d3015cd4d5b220461cd8de9e5b443605bbef43f20d70416c518a606ab69"
        );
    }

    #[test]
    fn the_way_back_sets_what_a_patch_can_and_names_the_rest() {
        let mut story = Story::founded();
        let rule = |name, value, min| json!({"type": "rule", "name": name, "value": value, "range": [min, 100]});
        for act in [rule("moved", 1, 0), rule("narrowed", 1, 0), rule("same", 1, 0)] {
            story.enact(act);
        }
        let earlier = story.realm.clone();
        for act in [rule("moved", 2, 0), rule("narrowed", 9, 5), rule("new", 1, 0)] {
            story.enact(act);
        }
        let left = json!({"narrowed": "it was 1, and must now be a number from 5 to 100", "new": "it did not exist then"});
        assert_eq!(
            json!(way_back(&story.realm, &earlier)),
            json!({"set": {"moved": 1}, "left": left})
        );
    }
}
