//! Watching a feed whose reader says nothing of its progress.

use async_trait::async_trait;
use qkernel_charter::Realm;

use crate::{Batch, Feed, FeedError, Mark, NodeFeed, Progress};

impl NodeFeed {
    /// This feed, giving `report` the progress after every batch. The entries counted are those read through it.
    #[doc(hidden)]
    pub fn reporting_to<R: FnMut(Progress) + Send>(self, report: R) -> impl Feed + use<R> {
        Reporting { feed: self, report, entries: 0 }
    }
}

struct Reporting<R> {
    feed: NodeFeed,
    report: R,
    entries: usize,
}

#[async_trait]
impl<R: FnMut(Progress) + Send> Feed for Reporting<R> {
    fn name(&self) -> String {
        self.feed.name()
    }

    fn identity(&self) -> String {
        self.feed.identity()
    }

    async fn read(&mut self, after: u32, realm: &Realm) -> Result<Batch, FeedError> {
        let batch = self.feed.read(after, realm).await?;
        self.entries += batch.entries.len();
        (self.report)(Progress::new(batch.through.block, batch.final_block, self.entries));
        Ok(batch)
    }

    async fn wait(&mut self) {
        self.feed.wait().await;
    }

    async fn holds(&mut self, saved: Mark) -> Result<bool, FeedError> {
        self.feed.holds(saved).await
    }
}
