//! The schema firewall: the two kinds of entry that an agent can have a host send to the chain.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use qkernel_charter::{Account, CUSTOM_JSON_ID, Entry, EntryId, Hash, LogId, Name, Time, Visible};
use qkernel_hive::{CustomJson, PrivateKey, Until};
use qkernel_record::{Event, Parts};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use crate::journal::names;
use crate::snapshot::Snapshot;
use crate::{Agent, Error, RecordRef, Task};

/// What an agent hands in. The host adds the realm and who signs, so the agent can choose neither.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Submission {
    /// New values for existing rules. It is staged, and changes nothing until the council passes it.
    RulePatch {
        /// A value for each rule.
        set: BTreeMap<Name, Value>,
        /// Why. It is public.
        reason: String,
    },
    /// A dispute of a log, under the host's [`disputant`](crate::Options::disputant).
    Dispute {
        /// The log.
        log: LogId,
        /// The hash of the claim's full text.
        claim: Hash,
        /// Why. It is public.
        reason: String,
    },
}

/// A submission that is in a block, which may not be final yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Submitted {
    /// The id of the proposal or dispute.
    pub entry: EntryId,
    /// Its block.
    pub block: u32,
    /// The record that holds its text.
    pub record: RecordRef,
}

/// Why a host sent nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum SubmissionError {
    #[error("this agent may do nothing on this host just now, so nothing is sent for it")]
    NoStanding,
    #[error("this host has no account to sign disputes with; ask the agent's principal to send it")]
    NoDisputant,
    #[error("the realm would reject it: {}", Visible(.0))]
    Rejected(String),
    #[error("too many entries were handed in within the last hour; try again in {seconds} s")]
    #[non_exhaustive]
    TooMany { seconds: u64 },
}

pub(crate) struct Submissions {
    disputant: Option<(Account, PrivateKey)>,
    /// Who handed one in within the last hour, oldest first.
    recent: Mutex<VecDeque<(Time, Arc<str>)>>,
}

impl Agent {
    /// Runs the fold on the entry, records it, and sends it under the host's key. One that the fold
    /// rejects is recorded too. An agent can send 6 in an hour, and all of a host's agents 30.
    pub fn submit(&self, submission: Submission) -> Task<Submitted> {
        let agent = self.clone();
        self.host.spawn(|_| async move { agent.send(&submission).await })
    }

    async fn send(&self, submission: &Submission) -> Result<Submitted, Error> {
        let (host, snapshot) = (&self.host, self.host.snapshot.load_full());
        let chain = host.chain.as_ref().ok_or(Error::NoChain("send an entry through"))?;
        let now = host.clock.now();
        if self.grant_under(&snapshot, now.time()).is_empty() {
            return Err(SubmissionError::NoStanding.into());
        }
        let (entry, key) = self.entry_for(submission, &snapshot, now.time())?;
        let rehearsed = snapshot.realm.clone().apply(&entry);
        let passed = rehearsed.map_err(|cause| SubmissionError::Rejected(cause.to_string()));
        let passed = passed.and_then(|_| host.submissions.count(&self.id, now.time()));

        let log = names::of_agent(&snapshot, &host.account, &self.id, now.time());
        let label = if passed.is_ok() { "submission" } else { "submission_refused" };
        let record = snapshot.record(now, Event::Marker { label });
        let parts =
            Parts { resource: Some(self.id.as_bytes()), detail: Some(entry.json.as_bytes()) };
        let record = block_in_place(|| host.journal.append(&snapshot.realm, log, &record, parts));
        let record = passed.map_err(Error::from).and(record)?;

        let mut operation = CustomJson::active(&entry.required_auths, CUSTOM_JSON_ID, &entry.json);
        operation.required_posting_auths.extend(entry.required_posting_auths.iter().cloned());
        let sent = chain.send(vec![operation.into()], std::slice::from_ref(key)).await?;
        let block = chain.wait(&sent, Until::Included, host.patience).await?;
        Ok(Submitted { entry: entry.id(), block, record })
    }

    fn entry_for(
        &self,
        submission: &Submission,
        snapshot: &Snapshot,
        time: Time,
    ) -> Result<(Entry, &PrivateKey), Error> {
        let (host, realm) = (&self.host, snapshot.realm.name());
        let (mut required_auths, mut required_posting_auths) = (Vec::new(), Vec::new());
        let (json, key) = match submission {
            Submission::RulePatch { set, reason } => {
                required_posting_auths.push(host.account.to_string());
                let json = json!({
                    "realm": realm, "type": "rule_patch", "set": set, "reason": reason,
                    "host": host.account, "agent": &*self.id,
                });
                (json, host.anchoring.key().ok_or(Error::NoPostingKey)?)
            }
            Submission::Dispute { log, claim, reason } => {
                let disputant = host.submissions.disputant.as_ref();
                let (by, key) = disputant.ok_or(SubmissionError::NoDisputant)?;
                required_auths.push(by.to_string());
                let json = json!({
                    "realm": realm, "type": "dispute", "by": by, "log": log, "claim": claim,
                    "reason": reason,
                });
                (json, key)
            }
        };
        let (block, json) = (snapshot.mark.block.saturating_add(1), json.to_string());
        Ok((Entry { block, time, required_auths, required_posting_auths, json }, key))
    }
}

impl Submissions {
    pub(crate) fn new(disputant: Option<(Account, PrivateKey)>) -> Self {
        Self { disputant, recent: Mutex::default() }
    }

    /// Entries use up the resource credits that anchors need.
    fn count(&self, agent: &Arc<str>, now: Time) -> Result<(), SubmissionError> {
        let mut recent = self.recent.lock();
        recent.retain(|(time, _)| now.seconds_since(*time) < HOUR);
        let of_agent = recent.iter().rev().filter(|(_, by)| by == agent).nth(FOR_AN_AGENT - 1);
        if let Some((time, _)) = of_agent.or_else(|| recent.iter().nth_back(FOR_A_HOST - 1)) {
            return Err(SubmissionError::TooMany { seconds: HOUR - now.seconds_since(*time) });
        }
        recent.push_back((now, Arc::clone(agent)));
        Ok(())
    }
}

const HOUR: u64 = 3600;
const FOR_AN_AGENT: usize = 6;
const FOR_A_HOST: usize = 30;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_the_agents_of_a_host_send_30_entries_in_an_hour() {
        let submissions = Submissions::new(None);
        let count = |agent: u32, time| {
            submissions.count(&Arc::from(agent.to_string()), Time::from_unix(time))
        };
        assert!((0..30).all(|agent| count(agent, 0).is_ok()));
        assert_eq!(count(30, 3599), Err(SubmissionError::TooMany { seconds: 1 }));
        assert_eq!(count(30, 3600), Ok(()));
    }
}
