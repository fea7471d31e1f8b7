//! Record before effect: from a call to its permit or its refusal.

use std::sync::Arc;

use qkernel_charter::{Denial, LogId, Mandate, Request, Verdict};
use qkernel_record::{
    self as record, Completion, Event, MAX_DETAIL_BYTES, MAX_NAME_BYTES, MAX_RESOURCE_BYTES, Parts,
};

use crate::budget::Reservation;
use crate::clock::Moment;
use crate::decision::{Asked, Cause, Ruling};
use crate::journal::names;
use crate::snapshot::Snapshot;
use crate::{Agent, Call, Decision, Error, Explanation, Mode, Outcome, Permit, Refusal};

/// One call on its way in, under one state and at one time.
pub(crate) struct Admission<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) asked: Asked<'a>,
    pub(crate) snapshot: &'a Arc<Snapshot>,
    pub(crate) now: Moment,
    pub(crate) log: LogId,
}

impl Agent {
    pub(crate) fn admit(&self, call: &Call<'_>) -> Result<Permit, Refusal> {
        self.admission(call, &self.host.snapshot.load_full()).run()
    }

    pub(crate) fn admission<'a>(
        &'a self,
        call: &'a Call<'a>,
        snapshot: &'a Arc<Snapshot>,
    ) -> Admission<'a> {
        let (host, now) = (&self.host, self.host.clock.now());
        let log = if snapshot.has_state {
            names::of_agent(snapshot, &host.account, &self.id, now.time())
        } else {
            names::of_host(snapshot, &host.account, now.time())
        };
        Admission { agent: self, asked: self.asking(call), snapshot, now, log }
    }
}

impl<'a> Admission<'a> {
    fn run(&self) -> Result<Permit, Refusal> {
        let host = &self.agent.host;
        let detail = self.asked.call.detail.as_deref().map_or(0, <[u8]>::len);
        let oversized = Cause::DetailTooLarge(detail, MAX_DETAIL_BYTES);
        let veto = (detail > MAX_DETAIL_BYTES).then_some(oversized);
        let ruling = host.rule(self.snapshot, self.asked, self.now.time());
        match (ruling, veto) {
            (Ok((mandate, None)), None) => match self.reserve(mandate) {
                Ok(reservation) => self.grant(&ruling, Some(reservation), None),
                Err(cause) => self.deny(cause),
            },
            (Ok((_, Some(_))), None) if self.snapshot.mode == Mode::Observe => {
                self.grant(&ruling, None, None)
            }
            (Ok((mandate, Some(_))), None) => self.escalate(mandate, &ruling),
            (Err(cause), None) => self.deny(cause),
            (Err(cause), Some(_)) | (Ok(_), Some(cause)) => Err(self.refuse(cause)),
        }
    }

    pub(crate) fn reserve(&self, mandate: &'a Mandate) -> Result<Reservation, Cause<'a>> {
        self.agent.host.reserve(self.snapshot, mandate, self.asked, self.agent.fence.as_ref())
    }

    /// Refuses, unless the host only observes and nothing but the grant or the budget objects.
    fn deny(&self, cause: Cause<'_>) -> Result<Permit, Refusal> {
        let is_observable = match cause {
            Cause::Realm(Denial::UnknownProtocol(_) | Denial::MalformedRun) => false,
            Cause::Realm(_) | Cause::WrongUnit(_) => true,
            Cause::BudgetSpentHere(_) | Cause::OverBudgetHere(..) => true,
            Cause::LeasedElsewhere(_) | Cause::NoLease => true,
            _ => false,
        };
        if self.snapshot.mode != Mode::Observe || !is_observable {
            return Err(self.refuse(cause));
        }
        let fenced = self.asked.fence.map_or(Ok(()), |fence| fence.check(self.asked.call));
        let host = &self.agent.host;
        let request = &self.asked.call.request;
        // With `..` or `//` in it, there is no telling which file it names.
        let own_files = if request.starts_with("fs.") && Request::parse(request).is_err() {
            Err(Cause::HostFile)
        } else {
            host.check_own_files(self.asked.call)
        };
        match host.check_stops(self.snapshot, self.asked).and(own_files).and(fenced) {
            Ok(()) => self.grant(&Err(cause), None, None),
            Err(cause) => Err(self.refuse(cause)),
        }
    }

    /// Records the intent, and only then makes the permit. With no reservation, nothing is charged.
    pub(crate) fn grant(
        &self,
        ruling: &Ruling<'_>,
        reservation: Option<Reservation>,
        approval: Option<u64>,
    ) -> Result<Permit, Refusal> {
        let (host, decision) = (&self.agent.host, Decision::of(ruling));
        let (call, parts) = self.for_the_record(decision);
        let mandate = call.mandate.filter(|_| reservation.is_some());
        let record = self
            .snapshot
            .record(self.now, Event::Intent(record::Call { mandate, approval, ..call }));
        let mut was_sound = false;
        let written = host.journal.with(&self.snapshot.realm, &self.log, |log| {
            was_sound = !log.stats().poisoned;
            log.append_intent(&record, parts)
        });
        let intent = match written {
            Ok(intent) => intent,
            Err(error) => {
                // The intent may have reached the disk, and the next start would charge it in full.
                if let Some(reservation) = reservation.filter(|_| was_sound) {
                    reservation.settle(self.asked.call.cost);
                }
                return Err(self.unrecorded(&error));
            }
        };
        let permit = Permit::new(self, intent, decision, reservation);
        // A stop that came during the flush wins, since nothing has happened yet.
        let Some(why) = permit.signal().cause().cloned() else { return Ok(permit) };
        let record = permit.record().clone();
        let is_recorded = permit.finish(Outcome::from(Completion::Cancelled).costing(0)).is_ok();
        Err(Refusal::new(why, is_recorded.then_some(record)))
    }

    pub(crate) fn refuse(&self, cause: Cause<'_>) -> Refusal {
        self.record_refusal(&Err(cause))
    }

    pub(crate) fn record_refusal(&self, ruling: &Ruling<'_>) -> Refusal {
        let why = Explanation::of(ruling, self.snapshot);
        let (call, parts) = self.for_the_record(why.decision);
        let record = self.snapshot.record(self.now, Event::Refusal(call));
        let journal = &self.agent.host.journal;
        let written = journal.append(&self.snapshot.realm, self.log.clone(), &record, parts);
        if let Err(error @ Error::Record { .. }) = &written {
            tracing::error!(%error, "a refusal could not be recorded");
        }
        Refusal::new(why, written.ok())
    }

    pub(crate) fn unrecorded(&self, error: &Error) -> Refusal {
        tracing::error!(%error, "a call is denied because it cannot be recorded");
        Refusal::new(
            Explanation::denial(Cause::RecordFailed(&error.to_string()), self.snapshot),
            None,
        )
    }

    /// Text that is cut to fit was malformed and still is, so an auditor reaches the same verdict.
    pub(crate) fn for_the_record(&self, decision: Decision) -> (record::Call<'a>, Parts<'a>) {
        let Asked { agent, call, .. } = self.asked;
        let (action, resource) = match Request::parse(&call.request) {
            Ok(request) => (request.action(), call.request.split_once(':').map(|(_, rest)| rest)),
            Err(_) => ("", Some(clip(&call.request, MAX_RESOURCE_BYTES))),
        };
        let verdict = match decision.verdict {
            Verdict::Allow => record::Verdict::Allow,
            Verdict::Escalate => record::Verdict::Escalate,
            Verdict::Deny => record::Verdict::Deny,
        };
        let skeleton = record::Call {
            mandate: self.snapshot.realm.latest_mandate(agent).map(|it| it.reference.as_str()),
            run: self.asked.run().map(|run| clip(run, MAX_NAME_BYTES)),
            trace: call.trace,
            cause: (decision.verdict != Verdict::Allow).then_some(decision.code),
            cost: call.cost,
            ..record::Call::new(clip(agent, MAX_NAME_BYTES), action, verdict)
        };
        let detail = call.detail.as_deref().filter(|detail| detail.len() <= MAX_DETAIL_BYTES);
        (skeleton, Parts { resource: resource.map(str::as_bytes), detail })
    }
}

fn clip(text: &str, limit: usize) -> &str {
    text.get(..text.floor_char_boundary(limit)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use qkernel_history::{NodeFeed, NodeFeedOptions};
    use qkernel_scenario::{EXEC, HOST, OPS, REALM, TENANT, TestChain, host_key, mandate};
    use serde_json::json;

    use super::*;
    use crate::{Gateway, Options};

    #[tokio::test(flavor = "multi_thread")]
    async fn a_stop_that_comes_during_the_flush_wins_and_the_call_costs_nothing() {
        let (chain, dir) = (TestChain::founded().await, tempfile::tempdir().unwrap());
        let (key, digits) = (dir.path().join("host.key"), hex::encode(host_key(HOST).to_bytes()));
        fs::write(&key, format!("qkernel-host-key/1 {digits}")).unwrap();
        fs::set_permissions(key, fs::Permissions::from_mode(0o600)).unwrap();
        let options = Options::new(REALM.parse().unwrap(), HOST.parse().unwrap(), dir.path());
        let feed = NodeFeed::new(chain.client(), NodeFeedOptions::default());
        let gateway = Gateway::start(options.following(feed)).unwrap();
        let given = chain.send(&[TENANT], mandate("tenant-a/clerk", "md-1", &["pay.send"])).await;
        gateway.reached(given.block).await.unwrap();

        // The call holds the state from before the stop, as one that waits for the disk does.
        let (clerk, before) = (gateway.agent("tenant-a/clerk"), gateway.host.snapshot.load_full());
        let call = Call::new("pay.send:vendors/17").costing(30, "credits");
        let admission = clerk.admission(&call, &before);
        let stop = json!({"type": "break_glass", "target": "realm", "reason": "a drill"});
        gateway.reached(chain.send(&[EXEC, OPS], stop).await.block).await.unwrap();
        let refusal = admission.run().unwrap_err();

        assert_eq!((refusal.code(), gateway.running().len()), ("stopped", 0));
        let log = refusal.record.unwrap().log;
        gateway.checkpoint(&log).unwrap();
        let reader = record::Reader::open(gateway.host.journal.folder_of(&log)).unwrap();
        let mut records = reader.records(&[]).unwrap();
        let intent = records.next_record().unwrap().unwrap();
        assert!(matches!(intent.record.event, Event::Intent(call) if call.cost == 30));
        let cancelled = Event::Outcome { intent: 0, result: Completion::Cancelled, cost: 0 };
        assert_eq!(records.next_record().unwrap().unwrap().record.event, cancelled);
    }
}
