//! Anchoring: at the rule's interval, when a budget runs out, on request and at shutdown.

mod draft;

use std::sync::Arc;
use std::time::Duration;

use draft::Draft;
use parking_lot::Mutex;
use qkernel_charter::CUSTOM_JSON_ID;
use qkernel_hive::{CustomJson, PrivateKey, Sent, Until};
use tokio::sync::Notify;
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

use crate::Error;
use crate::host::Host;
use crate::lifecycle::TICK;

pub(crate) struct Anchoring {
    posting_key: Option<PrivateKey>,
    /// A proof starts at the last anchor, so one round runs at a time. This holds the block of the
    /// last anchor sent, which the next round must have folded.
    turn: tokio::sync::Mutex<u32>,
    is_urgent: Notify,
    error: Mutex<Option<String>>,
}

impl Anchoring {
    pub(crate) fn new(posting_key: Option<PrivateKey>) -> Self {
        Self { posting_key, turn: 0.into(), is_urgent: Notify::new(), error: Mutex::default() }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.posting_key.is_some()
    }

    pub(crate) fn key(&self) -> Option<&PrivateKey> {
        self.posting_key.as_ref()
    }

    /// Asks for a round before the interval is up.
    pub(crate) fn hurry(&self) {
        self.is_urgent.notify_one();
    }

    pub(crate) fn error(&self) -> Option<String> {
        self.error.lock().clone()
    }
}

/// Anchors for as long as the host runs. After a failure it tries again, ever less often.
pub(crate) async fn keep_anchoring(host: Arc<Host>) {
    let mut last_round = host.clock.now().time();
    while host.anchoring.is_on() {
        let is_urgent = timeout(TICK, host.anchoring.is_urgent.notified()).await.is_ok();
        let (now, limits) = (host.clock.now().time(), host.snapshot.load().limits);
        // A clock that is put back must not put the next round off.
        let is_due = !(last_round..last_round.plus(limits.anchor_interval_seconds)).contains(&now);
        if !is_urgent && !is_due {
            continue;
        }
        last_round = now;
        let mut pause = FIRST_PAUSE;
        while let Err(error) = host.anchor_all().await {
            tracing::warn!(%error, "anchoring failed, and is tried again in {pause:?}");
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

impl Host {
    /// Anchors every record so far with its spending, and returns once that is folded as final.
    pub(crate) async fn anchor_all(&self) -> Result<(), Error> {
        let result = timeout(self.patience, self.anchor_in_rounds()).await.unwrap_or_else(|_| {
            let cause = self.anchoring.error();
            let cause = cause.unwrap_or_else(|| "check the host's nodes and feeds".into());
            Err(Error::TimedOut { what: "its anchors to become final".into(), cause })
        });
        if !matches!(result, Err(Error::TimedOut { .. })) || self.anchoring.error().is_none() {
            *self.anchoring.error.lock() = result.as_ref().err().map(Error::to_string);
        }
        result
    }

    async fn anchor_in_rounds(&self) -> Result<(), Error> {
        let key = self.anchoring.key().ok_or(Error::NoPostingKey)?;
        let mut last_block = self.anchoring.turn.lock().await;
        let mut retries = 0..RETRIES;
        loop {
            match self.anchor_round(key, &mut last_block).await {
                Ok(Round::Whole) => return Ok(()),
                Ok(Round::Partial) => {}
                // As when one from before a restart was still on its way.
                Err(Error::AnchorOvertaken(_)) if retries.next().is_some() => {}
                Err(error) => return Err(error),
            }
        }
    }

    async fn anchor_round(&self, key: &PrivateKey, last_block: &mut u32) -> Result<Round, Error> {
        let chain = self.chain.as_ref().ok_or(Error::NoChain("anchor through"))?;
        self.until(|it| it.has_state && it.mark.block >= *last_block).await;
        let (drafts, failure) = block_in_place(|| self.drafts());

        let mut sent: Vec<Sent> = Vec::new();
        for batch in drafts.chunks(CustomJson::MAX_PER_BLOCK) {
            let operation = |draft: &Draft| {
                CustomJson::posting([self.account.as_str()], CUSTOM_JSON_ID, &draft.json).into()
            };
            let operations = batch.iter().map(operation).collect();
            sent.push(chain.send(operations, std::slice::from_ref(key)).await?);
        }
        for sent in &sent {
            *last_block = chain.wait(sent, Until::Final, self.patience).await?.max(*last_block);
        }
        self.until(|it| it.mark.block >= *last_block).await;

        let snapshot = self.snapshot.load();
        let is_anchored = |draft: &&Draft| {
            snapshot.realm.log(draft.log.as_str()).is_some_and(|log| log.size >= draft.size)
        };
        if let Some(draft) = drafts.iter().find(|draft| !is_anchored(draft)) {
            return Err(Error::AnchorOvertaken(draft.log.clone()));
        }
        if drafts.iter().any(|draft| draft.is_partial) {
            return Ok(Round::Partial);
        }
        failure.map_or(Ok(Round::Whole), Err)
    }

    /// The longest-waiting log comes first. One that fails does not hold the others up.
    fn drafts(&self) -> (Vec<Draft>, Option<Error>) {
        let snapshot = self.snapshot.load_full();
        let mut logs = self.journal.status(&snapshot.realm, self.clock.now().time());
        logs.sort_by_key(|log| std::cmp::Reverse(log.seconds_behind));
        let (mut drafts, mut failure) = (Vec::new(), None);
        for status in logs {
            match self.draft(&snapshot, &status.log) {
                Ok(draft) => drafts.extend(draft),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        (drafts, failure)
    }
}

enum Round {
    Whole,
    /// Some spending did not fit, and needs another anchor.
    Partial,
}

const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
