//! Server-sent events, which a listener can resume.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;

use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use parking_lot::Mutex;
use qkernel_charter::{Change, Ending};
use qkernel_gateway::{Event, Gateway, Listener};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::Shared;
use super::callers::{Caller, Proved};

/// The latest events. An id is `<start>-<number>`, so one from before a restart is never mistaken.
pub(super) struct Backlog {
    start: u64,
    notices: Mutex<VecDeque<Notice>>,
    latest: watch::Sender<u64>,
}

struct Notice {
    number: u64,
    kind: &'static str,
    data: Value,
    /// The one agent that may see it, unless it is public.
    private_to: Option<String>,
}

impl Backlog {
    pub(super) fn new() -> Self {
        Self { start: fastrand::u64(..), notices: Mutex::default(), latest: watch::Sender::new(0) }
    }

    fn publish(&self, kind: &'static str, data: Value, private_to: Option<String>) {
        let mut notices = self.notices.lock();
        let number = *self.latest.borrow() + 1;
        if notices.len() >= KEPT {
            notices.pop_front();
        }
        notices.push_back(Notice { number, kind, data, private_to });
        self.latest.send_replace(number);
    }

    /// The next event after `seen` that the caller may see. `None` is a place that is not known.
    fn next(&self, seen: &mut Option<u64>, caller: &Caller) -> Option<sse::Event> {
        let (notices, latest) = (self.notices.lock(), *self.latest.borrow());
        let is_kept = |it: &u64| (latest - notices.len() as u64..=latest).contains(it);
        let Some(after) = seen.filter(is_kept) else {
            *seen = Some(latest);
            return Some(self.event(latest, "reset", &json!({})));
        };
        let is_visible = |it: &&Notice| it.private_to.as_ref().is_none_or(|it| caller.may_see(it));
        let next = notices.iter().filter(|notice| notice.number > after).find(is_visible);
        *seen = Some(next.map_or(latest, |notice| notice.number));
        next.map(|notice| self.event(notice.number, notice.kind, &notice.data))
    }

    fn event(&self, number: u64, kind: &str, data: &Value) -> sse::Event {
        let id = format!("{:x}-{number}", self.start);
        sse::Event::default().id(id).event(kind).data(data.to_string())
    }

    fn number_in(&self, id: &str) -> Option<u64> {
        id.strip_prefix(&format!("{:x}-", self.start))?.parse().ok()
    }
}

/// Follow stops, revocations, rule changes and escalations
///
/// The kinds are `stop`, `stop_ended`, `resume`, `revocation`, `mandate`, `grant`, `rule`,
/// `escalation` and `mode`. `reset` says that events may have been missed, so read the
/// present state afresh. A stream with no `Last-Event-ID` starts with one.
#[utoipa::path(get, path = "/v1/events",
    params(("Last-Event-ID" = Option<String>, Header, description = "Where to resume")),
    responses((status = 200, description = "The stream", content_type = "text/event-stream", body = String)),
)]
pub(super) async fn events(request: Proved) -> impl IntoResponse {
    let seen = request.header("last-event-id").and_then(|id| request.shared.backlog.number_in(id));
    let Proved { shared, caller, share, .. } = request;
    let changes = shared.backlog.latest.subscribe();
    let state = (shared, caller, share, changes, seen);
    let stream = futures_util::stream::unfold(state, |mut state| async {
        let (shared, caller, _, changes, seen) = &mut state;
        loop {
            if let Some(event) = shared.backlog.next(seen, caller) {
                return Some((Ok::<_, Infallible>(event), state));
            }
            shared.closing.run_until_cancelled(changes.changed()).await?.ok()?;
        }
    });
    Sse::new(stream).keep_alive(KeepAlive::default())
}

pub(super) async fn keep_backlog(shared: Arc<Shared>, mut events: Listener) {
    while let Some(event) = events.recv().await {
        let private_to = match &event {
            Event::Escalation { agent, .. } => Some(agent.clone()),
            _ => None,
        };
        if let Some((kind, data)) = describe(event, &shared.gateway) {
            shared.backlog.publish(kind, data, private_to);
        }
    }
}

fn describe(event: Event, gateway: &Gateway) -> Option<(&'static str, Value)> {
    Some(match event {
        Event::StopBegan { target, entry, .. } => match target.strip_prefix("mandate:") {
            Some(it) => ("revocation", json!({"mandate": it, "entry": entry, "final": false})),
            None => ("stop", json!({"target": target, "entry": entry, "final": false})),
        },
        Event::StopEnded { target, entry, cause, .. } => {
            let cause = format!("{cause:?}").to_lowercase();
            ("stop_ended", json!({"target": target, "entry": entry, "reason": cause}))
        }
        Event::Escalation { id, agent, standing, .. } => {
            ("escalation", json!({"id": id, "agent": agent, "standing": standing}))
        }
        Event::ModeChanged(mode) => ("mode", json!({"mode": mode})),
        Event::Changed { block, change, .. } => describe_change(block, change, gateway)?,
        Event::Missed { .. } => ("reset", json!({})),
        _ => return None,
    })
}

fn describe_change(block: u32, change: Change, gateway: &Gateway) -> Option<(&'static str, Value)> {
    let realm = gateway.realm();
    Some(match change {
        Change::Stop(target) => match realm.stop(&target).filter(|stop| !stop.provisional) {
            Some(stop) => {
                ("stop", json!({"target": target, "entry": stop.proposal, "final": true}))
            }
            None => ("resume", json!({"target": target, "block": block})),
        },
        Change::Mandate(reference) => match realm.mandate(reference.as_str())? {
            it if it.granted.block == block => {
                ("mandate", json!({"mandate": reference, "agent": it.terms.agent, "block": block}))
            }
            it => match it.ended? {
                Ending::Revoked(by) if by.block == block => {
                    ("revocation", json!({"mandate": reference, "entry": by.entry, "final": true}))
                }
                _ => return None,
            },
        },
        Change::Rule(name) => {
            let value = &realm.rule(name.as_str())?.value;
            ("rule", json!({"name": name, "value": value, "block": block}))
        }
        Change::Part(part) => ("grant", json!({"part": part, "block": block})),
        Change::Principal(account) => ("grant", json!({"principal": account, "block": block})),
        _ => return None,
    })
}

const KEPT: usize = 4096;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_that_missed_over_4096_events_starts_afresh() {
        let (backlog, caller) = (Backlog::new(), Caller::new(&Default::default(), 1));
        (0..4097).for_each(|_| backlog.publish("rule", json!({}), None));
        for (last, next) in [(1, 2), (0, 4097)] {
            let mut seen = Some(last);
            assert!(backlog.next(&mut seen, &caller).is_some());
            assert_eq!(seen, Some(next));
        }
    }
}
