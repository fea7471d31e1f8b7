//! Escalation: a call waits for a person, who answers with a Hive signature.

mod desk;
mod held_call;
mod hold;
mod notifier;

use std::sync::Arc;

use desk::Case;
pub(crate) use desk::Desk;
pub use held_call::{Answer, Detail, Escalation, HeldCall, Standing};
pub use notifier::Notifier;
use qkernel_charter::{Account, Hash, Time};
use qkernel_hive::{Authority, AuthorityError, SignatureError};
use qkernel_record::{self as record, Parts};
use tokio::task::block_in_place;

use crate::authorities::ActiveAuthorities;
use crate::host::Host;
use crate::snapshot::Snapshot;
use crate::{Error, Event, RecordRef};

/// Why a host did nothing with an answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum AnswerError {
    #[error("this host has no escalation {0:.8}; it was used or forgotten, or is another host's")]
    Unknown(Hash),
    #[error("the escalation is {0} already, and takes no answer")]
    NotPending(Standing),
    #[error("{0} is not among the approvers of this escalation")]
    NotAnApprover(Account),
    #[error("the answer has more signatures than an authority has keys")]
    TooManySignatures,
    #[error(transparent)]
    BadSignature(SignatureError),
    #[error(transparent)]
    Unsigned(AuthorityError),
}

impl Host {
    pub(crate) async fn answer(self: Arc<Self>, answer: Answer) -> Result<Escalation, Error> {
        let chain = self.chain.as_ref().ok_or(Error::NoChain("check an approver's keys with"))?;
        self.wait_for("the host to be ready", |it| it.has_state).await?;
        self.answerable(&self.desk.lock(), &answer)?;
        if answer.signatures.len() > Authority::MAX_MEMBERS {
            return Err(AnswerError::TooManySignatures.into());
        }
        let digest = answer.digest();
        let keys = answer.signatures.iter().map(|signature| signature.recover(&digest));
        let keys = keys.collect::<Result<Vec<_>, _>>().map_err(AnswerError::BadSignature)?;
        // An approval widens, so a key that was rotated a moment ago must not count.
        let approver = std::slice::from_ref(&answer.approver);
        let look_up = async { Ok(ActiveAuthorities::look_up(chain, approver).await?) };
        let authorities = self.within_patience("the approver's keys", look_up).await?;
        authorities.check(&answer.approver, &keys).map_err(AnswerError::Unsigned)?;

        let escalation = block_in_place(|| {
            let mut desk = self.desk.lock();
            let case = self.answerable(&desk, &answer)?.clone();
            self.close_case(&mut desk, case, Some(&answer))
        });
        self.wake_waiters();
        escalation
    }

    /// Passes turns on, tells approvers, and forgets what is over.
    pub(crate) fn tend_escalations(self: &Arc<Self>) {
        let mut desk = self.desk.lock();
        // Under the lock, so that no case was dated by a later time than this.
        let snapshot = self.snapshot.load_full();
        let now = self.steady_time(&snapshot);
        let due = desk.cases().filter(|case| is_due(&case.escalation, &snapshot, now));
        let due: Vec<Case> = due.map(|case| case.clone()).collect();
        let has_news = !due.is_empty();
        for case in due {
            if let Err(error) = self.move_on(&mut desk, case, &snapshot, now) {
                tracing::error!(%error, "an escalation could not be moved on");
            }
        }
        for case in desk.cases().filter(|case| case.escalation.standing == Standing::Pending) {
            if case.told.max(case.telling) <= case.escalation.turn {
                case.telling = case.escalation.turn + 1;
                self.threads.spawn(Arc::clone(self).tell(case.escalation.clone()));
            }
        }
        drop(desk);
        if has_news {
            self.wake_waiters();
        }
    }

    fn move_on(
        &self,
        desk: &mut Desk,
        mut case: Case,
        snapshot: &Snapshot,
        now: Time,
    ) -> Result<(), Error> {
        let escalation = &mut case.escalation;
        if escalation.standing != Standing::Pending {
            desk.remove(escalation.id)
        } else if has_next_turn(escalation) && is_current(escalation, snapshot, now) {
            // From now, so that an approver loses no time to the host's being down.
            escalation.until = now.plus(snapshot.limits.escalation_timeout_seconds);
            escalation.turn += 1;
            self.put_case(desk, case)
        } else {
            self.close_case(desk, case, None).map(drop)
        }
    }

    fn answerable<'d>(&self, desk: &'d Desk, answer: &Answer) -> Result<&'d Case, AnswerError> {
        let case = desk.get(answer.escalation).ok_or(AnswerError::Unknown(answer.escalation))?;
        let escalation = &case.escalation;
        if escalation.standing != Standing::Pending {
            Err(AnswerError::NotPending(escalation.standing))
        } else if self.clock.now().time() >= escalation.until && !has_next_turn(escalation) {
            Err(AnswerError::NotPending(Standing::Expired))
        } else if !escalation.approvers.contains(&answer.approver) {
            Err(AnswerError::NotAnApprover(answer.approver.clone()))
        } else {
            Ok(case)
        }
    }

    /// Records the answer, or that there was none, and only then lets it count.
    fn close_case(
        &self,
        desk: &mut Desk,
        mut case: Case,
        answer: Option<&Answer>,
    ) -> Result<Escalation, Error> {
        let (snapshot, now) = (self.snapshot.load_full(), self.clock.now());
        let (standing, recorded) = match answer.map(|answer| answer.approve) {
            Some(true) => (Standing::Approved, record::Answer::Approved),
            Some(false) => (Standing::Rejected, record::Answer::Rejected),
            None => (Standing::Expired, record::Answer::Expired),
        };
        let RecordRef { log, index } = case.escalation.call.record.clone();
        let approver = answer.map(|answer| answer.approver.as_str());
        let event = record::Event::Approval { escalation: index, approver, answer: recorded };
        let signed = answer.map(|answer| serde_json::json!(answer).to_string());
        let parts = Parts { resource: None, detail: signed.as_deref().map(str::as_bytes) };
        let written =
            self.journal.append(&snapshot.realm, log, &snapshot.record(now, event), parts)?;

        case.answer = Some(written.index);
        case.escalation.standing = standing;
        case.escalation.until =
            self.steady_time(&snapshot).plus(snapshot.limits.escalation_timeout_seconds);
        let escalation = case.escalation.clone();
        self.put_case(desk, case).map(|()| escalation)
    }

    fn put_case(&self, desk: &mut Desk, case: Case) -> Result<(), Error> {
        let Escalation { id, standing, ref call, .. } = case.escalation;
        let agent = call.agent.clone();
        desk.put(case)?;
        self.announce(Event::Escalation { id, agent, standing });
        Ok(())
    }

    async fn tell(self: Arc<Self>, escalation: Escalation) {
        let mut all_heard = true;
        for notifier in &self.notifiers {
            all_heard &= notifier.deliver(&escalation).await;
        }
        // Otherwise the next start tries again.
        if all_heard && !self.notifiers.is_empty() {
            let noted = block_in_place(|| {
                let mut desk = self.desk.lock();
                let Some(case) = desk.get(escalation.id).cloned() else { return Ok(()) };
                desk.put(Case { told: case.told.max(escalation.turn + 1), ..case })
            });
            if let Err(error) = noted {
                tracing::warn!(%error, "an approver may be told twice");
            }
        }
    }
}

fn is_due(escalation: &Escalation, snapshot: &Snapshot, now: Time) -> bool {
    let limits = &snapshot.limits;
    // A later end came from a time that has since been taken back, and might never come.
    let latest = now.plus(limits.escalation_timeout_seconds).plus(limits.max_staleness_seconds);
    now >= escalation.until
        || escalation.until > latest
        || escalation.standing == Standing::Pending && !is_current(escalation, snapshot, now)
}

fn has_next_turn(escalation: &Escalation) -> bool {
    escalation.turn + 1 < escalation.approvers.len()
}

fn is_current(escalation: &Escalation, snapshot: &Snapshot, now: Time) -> bool {
    let mandate = snapshot.realm.mandate(escalation.call.mandate.as_str());
    mandate.is_some_and(|mandate| snapshot.realm.standing(mandate, now).is_current())
}
