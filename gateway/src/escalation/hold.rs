//! What becomes of a call that needs approval.

use qkernel_charter::{Hash, Mandate};
use qkernel_record::Event;

use super::desk::{Case, Desk};
use super::{Detail, Escalation, HeldCall, Standing};
use crate::admission::Admission;
use crate::decision::{Cause, Ruling};
use crate::{Error, Explanation, Permit, Refusal};

impl<'a> Admission<'a> {
    /// The call has just been decided afresh, so an approval overrides no deny and no later stop.
    pub(crate) fn escalate(
        &self,
        mandate: &'a Mandate,
        ruling: &Ruling<'_>,
    ) -> Result<Permit, Refusal> {
        let host = &self.agent.host;
        let mut desk = host.desk.lock();
        let Some(case) = desk.find(mandate, self.asked) else {
            desk.check_room(self.asked).map_err(|cause| self.refuse(cause))?;
            let held = self.hold(&mut desk, mandate, ruling);
            return Err(held.unwrap_or_else(|error| self.unrecorded(&error)));
        };
        let Escalation { id, standing, until, .. } = case.escalation;
        let (log, answer) = (case.escalation.call.record.log.clone(), case.answer);
        drop(desk);
        let refusal = match standing {
            Standing::Approved if self.now.time() < until => {
                // An intent names its approval by index, so it goes in the approval's log.
                return Admission { log, ..*self }.use_approval(id, answer, mandate, ruling);
            }
            Standing::Pending => self.record_refusal(ruling),
            Standing::Rejected => self.refuse(Cause::ApprovalRejected),
            Standing::Approved | Standing::Expired => self.refuse(Cause::ApprovalExpired),
        };
        Err(Refusal { escalation: Some(id), ..refusal })
    }

    fn use_approval(
        &self,
        id: Hash,
        answer: Option<u64>,
        mandate: &'a Mandate,
        ruling: &Ruling<'_>,
    ) -> Result<Permit, Refusal> {
        let reservation = self.reserve(mandate).map_err(|cause| self.refuse(cause))?;
        let mut desk = self.agent.host.desk.lock();
        if desk.get(id).is_none() {
            // Another caller used it first.
            drop((desk, reservation));
            return self.agent.admit(self.asked.call);
        }
        // Before the intent: a crash between the two then loses the approval, and never repeats it.
        desk.remove(id).map_err(|error| self.unrecorded(&error))?;
        drop(desk);
        self.grant(ruling, Some(reservation), answer)
    }

    fn hold(
        &self,
        desk: &mut Desk,
        mandate: &Mandate,
        ruling: &Ruling<'_>,
    ) -> Result<Refusal, Error> {
        let (host, realm, call) = (&self.agent.host, &self.snapshot.realm, self.asked.call);
        let genesis = realm.genesis().ok_or_else(|| Error::NotReady("it has no realm".into()))?;
        let why = Explanation::of(ruling, self.snapshot);
        let (skeleton, parts) = self.for_the_record(why.decision);
        let record = self.snapshot.record(self.now, Event::Escalation(skeleton));
        let record = host.journal.append(realm, self.log.clone(), &record, parts)?;

        let terms = &mandate.terms;
        let call = HeldCall {
            genesis: genesis.entry,
            record: record.clone(),
            time_micros: self.now.0,
            agent: self.asked.agent.to_owned(),
            mandate: mandate.reference.clone(),
            request: call.request.to_string(),
            cost: call.cost,
            unit: terms.budget.unit.clone(),
            run: self.asked.run().map(str::to_owned),
            detail: call.detail.as_deref().map(Detail::of),
        };
        let (id, listed) = (call.id(), &terms.approvers);
        let escalation = Escalation {
            id,
            call,
            explanation: why.message.clone(),
            approvers: if listed.is_empty() {
                vec![terms.principal.clone()]
            } else {
                listed.clone()
            },
            turn: 0,
            standing: Standing::Pending,
            until: self.now.time().plus(self.snapshot.limits.escalation_timeout_seconds),
        };
        host.put_case(desk, Case { escalation, answer: None, told: 0, telling: 0 })?;
        Ok(Refusal { escalation: Some(id), ..Refusal::new(why, Some(record)) })
    }
}
