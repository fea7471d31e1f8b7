//! Why the fold would reject an entry, and what to do about it.

use qkernel_charter::{Body, Entry, Realm, Rejection, Stage};
use serde_json::Value;

use super::standing;
use crate::error::Error;
use crate::when::moment;

/// `realm` is the state before `entry`.
pub(super) fn explain(rejection: &Rejection, entry: &Entry, body: &Body, realm: &Realm) -> Error {
    let now = entry.time;
    let known = |id| realm.proposal(id).map(|it| (it, standing(it, realm, now)));
    let message = match (rejection, body) {
        (Rejection::Timelocked { proposal, ready, .. }, _) => Some(format!(
            "proposal {proposal:.8} cannot be committed yet\n  its timelock ends {}\n  \
             any seat can still stop it: qk council veto {proposal:.8} --reason \"...\"",
            moment(*ready, now)
        )),
        (Rejection::WrongStage { proposal: id, .. }, _) => known(*id).and_then(|(it, standing)| {
            match (it.stage_at(now), body) {
                (Stage::Timelocked { .. } | Stage::Effective(_), Body::Approve(_)) => {
                    Some(format!("your approval is not needed: proposal {id:.8} has its quorum\n  it is {standing}"))
                }
                (Stage::Open, Body::Veto { .. }) => Some(format!(
                    "proposal {id:.8} cannot be vetoed yet: it is {standing}\n  \
                     if it gets its quorum, you can veto it all through its timelock; `qk council watch` tells you when"
                )),
                (Stage::Void { .. } | Stage::Vetoed { .. }, _) => {
                    Some(format!("proposal {id:.8} is {standing}\n  propose it again if it is still wanted"))
                }
                _ => None,
            }
        }),
        (Rejection::RepeatedEntry, _) => known(entry.id())
            .map(|(it, standing)| format!("this was proposed before, as {:.8}, which is {standing}", it.id())),
        _ => None,
    };
    let message = message.unwrap_or_else(|| {
        let causes = std::iter::once(rejection.clone()).chain(further(rejection, entry, realm));
        let causes: String = causes.map(|cause| format!("\n  {cause}")).collect();
        format!("the realm would reject this entry, so nothing was signed{causes}")
    });
    Error::refused(rejection.code(), message)
}

/// The fold stops at a mandate's first fault. This mends each on a copy to find the next.
fn further(first: &Rejection, entry: &Entry, realm: &Realm) -> Vec<Rejection> {
    let (mut entry, mut found) = (entry.clone(), vec![first.clone()]);
    let Ok(Value::Object(mut fields)) = serde_json::from_str(&entry.json) else {
        return Vec::new();
    };
    loop {
        match found.last() {
            Some(Rejection::ExpiryPassed(_)) => {
                fields.insert("expiry".into(), entry.time.plus(60).to_string().into())
            }
            Some(Rejection::MandateIdUsed(_)) => {
                fields.insert("mandate_id".into(), entry.id().to_string().into())
            }
            Some(Rejection::VisitMissing) => fields.insert("visit".into(), "visit".into()),
            Some(Rejection::VisitNotAllowed) => fields.remove("visit"),
            Some(Rejection::StalePrev { .. }) => fields.remove("prev"),
            _ => break,
        };
        entry.json = Value::Object(fields.clone()).to_string();
        match realm.clone().apply(&entry) {
            Err(next) if found.iter().all(|it| it.code() != next.code()) => found.push(next),
            _ => break,
        }
    }
    found.split_off(1)
}
