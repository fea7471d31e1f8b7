//! No single source: the state is the fold of the final blocks on which every feed agrees.

use qkernel_charter::{Change, Entry, Realm};
use qkernel_history::{Batch, Mark};

use super::track::{Folded, Track};
use crate::FeedStatus;
use crate::snapshot::Fault;

pub(crate) struct Agreement {
    pub(crate) realm: Realm,
    pub(crate) mark: Mark,
    tracks: Vec<Track>,
    /// The block on which two feeds last differed, until all agree on it.
    dispute: Option<(u32, String)>,
    /// Counts rewinds, so that a read which began before one is thrown away.
    round: u64,
}

/// Where a feed's next read starts.
pub(super) struct Cursor {
    pub(super) after: u32,
    pub(super) realm: Realm,
    round: u64,
}

impl Agreement {
    pub(crate) fn new(realm: Realm, mark: Mark, feeds: impl Iterator<Item = String>) -> Self {
        let tracks = feeds.map(|name| Track::new(name, realm.clone(), mark)).collect();
        Self { realm, mark, tracks, dispute: None, round: 0 }
    }

    /// Nothing while that feed is so far ahead that it must wait for the others.
    pub(super) fn cursor(&self, feed: usize) -> Option<Cursor> {
        let track = self.tracks.get(feed).filter(|track| track.ahead.len() < MAX_AHEAD)?;
        Some(Cursor { after: track.through.block, realm: track.realm.clone(), round: self.round })
    }

    /// Takes in a read, and gives the entries on which all feeds now newly agree.
    pub(super) fn take(
        &mut self,
        feed: usize,
        cursor: &Cursor,
        read: Result<Batch, String>,
    ) -> Vec<(Entry, Vec<Change>)> {
        let Some(track) = self.tracks.get_mut(feed).filter(|_| cursor.round == self.round) else {
            return Vec::new();
        };
        track.take(read);
        self.advance().into_iter().map(|folded| (folded.entry, folded.changes)).collect()
    }

    /// Each feed's entries beyond the agreed block, final or not.
    pub(crate) fn beyond(&self) -> impl Iterator<Item = impl Iterator<Item = &Entry>> {
        self.tracks.iter().map(Track::beyond)
    }

    pub(crate) fn fault(&self) -> Option<Fault> {
        if let Some((_, account)) = &self.dispute {
            return Some(Fault::FeedsDisagree(account.clone()));
        }
        let track = self.tracks.iter().find(|track| !track.has_caught_up)?;
        Some(Fault::NoState(match &track.error {
            Some(error) => format!("{} does not answer: {error}", track.name),
            None => format!("it has read {} up to block {}", track.name, track.through.block),
        }))
    }

    pub(crate) fn status(&self) -> Vec<FeedStatus> {
        let status = |track: &Track| FeedStatus {
            name: track.name.clone(),
            block: track.through.block,
            error: track.error.clone(),
        };
        self.tracks.iter().map(status).collect()
    }

    fn advance(&mut self) -> Vec<Folded> {
        let Some(last) = self.tracks.iter().min_by_key(|track| track.through.block) else {
            return Vec::new();
        };
        let block = last.through.block;
        if block <= self.mark.block {
            return Vec::new();
        }
        let mut differences = self.tracks.iter().filter_map(|other| {
            Some((last.first_difference(other, block)?, &last.name, &other.name))
        });
        if let Some((at, one, other)) = differences.next() {
            let account = format!(
                "{one} and {other} differ in block {at}; repair or remove the one that is wrong"
            );
            self.rewind(at, account);
            return Vec::new();
        }
        self.realm = last.realm.clone();
        let agreed = self.tracks.iter_mut().map(|track| track.release(block)).last();
        // A feed that held its block back while claiming a fresh time could keep old grants alive.
        let time = self.tracks.iter().map(|track| track.latest_time_of(block)).min();
        self.mark = Mark { block, time: time.unwrap_or(self.mark.time).max(self.mark.time) };
        if self.dispute.take_if(|(at, _)| *at <= block).is_some() {
            tracing::info!(block, "the feeds agree again");
        }
        agreed.unwrap_or_default()
    }

    /// Reads every feed again from the agreed block, so that a repaired one is noticed.
    fn rewind(&mut self, block: u32, account: String) {
        if self.dispute.as_ref().is_none_or(|(_, known)| *known != account) {
            tracing::error!("every call is denied: {account}");
        }
        self.dispute = Some((block, account));
        self.round += 1;
        for track in &mut self.tracks {
            *track = Track::new(std::mem::take(&mut track.name), self.realm.clone(), self.mark);
        }
    }
}

const MAX_AHEAD: usize = 10_000;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feed_that_is_10_000_entries_ahead_waits_for_the_others() {
        let realm = Realm::new("acme-council".parse().unwrap(), None);
        let digest = realm.digest();
        let mut agreement = Agreement::new(realm, Mark::ORIGIN, std::iter::once(String::new()));
        for _ in 0..10_000 {
            assert!(agreement.cursor(0).is_some());
            let entry = Entry {
                block: 1,
                time: Mark::ORIGIN.time,
                required_auths: Vec::new(),
                required_posting_auths: Vec::new(),
                json: String::new(),
            };
            agreement.tracks[0].ahead.push_back(Folded { entry, changes: Vec::new(), digest });
        }
        assert!(agreement.cursor(0).is_none());
    }
}
