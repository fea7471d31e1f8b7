//! The enclave's logs: opening them, what they have spent, and their anchors.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::{Context, Result};
use qkernel_charter::{Anchor, Hash, LogId, MandateRef, Target};
use qkernel_record::{Completion, Event, Parts, TreeHead};
use serde_json::json;

use super::{Identity, Log, Storage, View};

/// A log is closed only when the chain has all its records and spending, so the open ones tell the rest.
#[derive(Default)]
pub(super) struct Journal {
    open: BTreeMap<LogId, Box<dyn Log>>,
    is_recovered: bool,
}

impl Journal {
    pub(super) fn is_recovered(&self) -> bool {
        self.is_recovered
    }

    /// Once a start, checks each log against its anchor, and charges in full what a crash cut off.
    pub(super) fn recover(
        &mut self,
        view: &View,
        identity: &Identity,
        storage: &mut dyn Storage,
    ) -> Result<()> {
        if self.is_recovered {
            return Ok(());
        }
        for name in storage.logs()? {
            let id = LogId::new(&identity.manifest.host, &name);
            let log = self.open(&id, view, identity, storage)?;
            for (intent, cost) in log.open_intents() {
                let result = Completion::Unknown;
                log.append(&view.record(Event::Outcome { intent, result, cost }), Parts::NONE)?;
            }
            self.close_settled(view);
        }
        let software = concat!("qk-enclave ", env!("CARGO_PKG_VERSION"));
        let measurement = identity.measurement.to_string();
        let parts = Parts { resource: None, detail: Some(measurement.as_bytes()) };
        let log = self.open(&view.log_for(identity, None), view, identity, storage)?;
        log.append(&view.record(Event::HostStart { software }), parts)?;
        self.is_recovered = true;
        Ok(())
    }

    pub(super) fn open(
        &mut self,
        id: &LogId,
        view: &View,
        identity: &Identity,
        storage: &mut dyn Storage,
    ) -> Result<&dyn Log> {
        Ok(&**match self.open.entry(id.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let anchored = view.realm.log(id.as_str());
                let anchor = anchored.map(|it| TreeHead { size: it.size, root: it.root.0 });
                let key = identity.keys.log(id, &storage.salt(id)?);
                let log = storage.open_log(id, key, anchor);
                entry.insert(log.with_context(|| format!("the enclave cannot use its log {id}"))?)
            }
        })
    }

    /// What a mandate has spent or reserved here beyond what the chain shows.
    pub(super) fn unanchored(&self, view: &View, mandate: &str) -> u128 {
        let beyond = |id, log: &dyn Log| {
            let total = log.spending().get(mandate).map_or(0, |it| it.total());
            u128::from(total.saturating_sub(anchored(view, id, mandate)))
        };
        self.open.iter().map(|(id, log)| beyond(id, &**log)).sum()
    }

    /// A signed anchor of each log that the chain lacks records or spending of.
    pub(super) fn anchors(&mut self, view: &View, identity: &Identity) -> Result<Vec<String>> {
        self.close_settled(view);
        let (mut anchors, mut failure) = (Vec::new(), None);
        for (id, log) in &self.open {
            // One log that fails must not hold the others up.
            match anchor(id, &**log, view, identity) {
                Ok(anchor) => anchors.extend(anchor),
                Err(error) => failure = Some(error),
            }
        }
        anchors.truncate(MAX_ANCHORS);
        failure.filter(|_| anchors.is_empty()).map_or(Ok(anchors), Err)
    }

    fn close_settled(&mut self, view: &View) {
        if self.open.len() > MAX_IDLE_LOGS {
            self.open.retain(|id, log| {
                view.realm.log(id.as_str()).is_none_or(|it| it.size < log.size())
                    || !log.open_intents().is_empty()
                    || !unreported(id, &**log, view).is_empty()
            });
        }
    }
}

fn anchor(id: &LogId, log: &dyn Log, view: &View, identity: &Identity) -> Result<Option<String>> {
    let (last, manifest) = (view.realm.log(id.as_str()), &identity.manifest);
    let mut spent = unreported(id, log, view);
    // A stopped host may report no spending until it is resumed.
    if view.realm.stop(&Target::Host(manifest.host.clone())).is_some() {
        spent.clear();
    }
    let size = last.map_or(0, |it| it.size);
    let has_grown = log.size() > size;
    if last.is_some_and(|it| it.erased.is_some()) || (!has_grown && spent.is_empty()) {
        return Ok(None);
    }
    if !has_grown {
        // Only a log that grew can be anchored again.
        log.append_deferred(&view.record(Event::Marker { label: "spending" }), Parts::NONE)?;
    }
    let spent: BTreeMap<_, _> = spent.into_iter().take(MAX_TOTALS).collect();
    let (head, proof) = log.head_since(size)?;
    let (size, root) = (head.size, Hash(head.root));
    let mut entry = json!({
        "realm": manifest.realm, "type": "anchor", "log": id, "size": size, "root": root,
        "proof": proof.into_iter().map(Hash).collect::<Vec<_>>(),
        "signature": identity.keys.sign(&Anchor::statement(manifest.genesis, id, size, root, &spent)),
    });
    if let Some(fields) = entry.as_object_mut().filter(|_| !spent.is_empty()) {
        fields.insert("spent".into(), json!(spent));
    }
    Ok(Some(entry.to_string()))
}

fn unreported(id: &LogId, log: &dyn Log, view: &View) -> BTreeMap<MandateRef, u64> {
    let news = log.spending().into_iter().filter(|(of, it)| it.settled > anchored(view, id, of));
    news.filter_map(|(mandate, it)| Some((mandate.parse().ok()?, it.settled))).collect()
}

fn anchored(view: &View, id: &LogId, mandate: &str) -> u64 {
    view.realm.log(id.as_str()).map_or(0, |log| log.spent(mandate))
}

/// So many fit an entry beside the proof of a log of 2^32 records. The next anchor takes the rest.
const MAX_TOTALS: usize = 32;
/// So many fit a reply.
const MAX_ANCHORS: usize = 100;
const MAX_IDLE_LOGS: usize = 32;

#[cfg(test)]
mod tests {
    use qkernel_airlock::Manifest;
    use qkernel_record::{Record, Spending};
    use qkernel_scenario::{ENCLAVE, HOST, REALM, Story};
    use serde_json::Value;

    use super::*;
    use crate::kernel::Keys;

    #[test]
    fn an_anchor_has_32_totals_and_a_reply_100_anchors_and_the_next_has_the_rest() {
        let (mut story, mut spending) = (Story::founded(), Spending::default());
        spending.settled = 1;
        let mut totals = BTreeMap::new();
        for number in 0..33 {
            let id = format!("m{number:02}");
            story.commission(&format!("tenant-a/{id}"), &id, &["fs.read"]);
            totals.insert(format!("tenant-a/{id}"), spending);
        }
        let mut journal = Journal::default();
        journal.open.insert(log(0), Box::new(TwoRecords(totals.clone())));
        let spent = anchors(&mut journal, &story)[0]["spent"].take();
        assert_eq!(spent.as_object().unwrap().len(), 32);
        let reported: Vec<_> = totals.keys().take(32).map(|it| (it.as_str(), 1)).collect();
        story.apply(qkernel_scenario::anchor(&story.realm, log(0).as_str(), 1, &reported)).unwrap();
        assert_eq!(anchors(&mut journal, &story)[0]["spent"], json!({"tenant-a/m32": 1}));

        let (mut story, mut journal) = (Story::founded(), journal_of(101));
        assert_eq!(anchors(&mut journal, &story).len(), 100);
        settle(&mut story, 100);
        let rest = anchors(&mut journal, &story);
        assert_eq!((rest.len(), &rest[0]["log"]), (1, &json!(log(100))));
    }

    #[test]
    fn with_over_32_logs_open_the_settled_ones_are_closed() {
        let mut story = Story::founded();
        settle(&mut story, 32);
        let left_open = |logs: usize| {
            let mut journal = journal_of(logs);
            anchors(&mut journal, &story);
            journal.open.into_keys().collect::<Vec<_>>()
        };
        assert_eq!(left_open(32).len(), 32);
        assert_eq!(left_open(33), [log(32)]);
    }

    fn log(number: usize) -> LogId {
        format!("{HOST}/log-{number:03}").parse().unwrap()
    }

    fn journal_of(logs: usize) -> Journal {
        let mut journal = Journal::default();
        for number in 0..logs {
            journal.open.insert(log(number), Box::new(TwoRecords(BTreeMap::new())));
        }
        journal
    }

    /// Anchors both records of each of the first `logs`.
    fn settle(story: &mut Story, logs: usize) {
        for number in 0..logs {
            let draft = qkernel_scenario::anchor(&story.realm, log(number).as_str(), 2, &[]);
            story.apply(draft).unwrap();
        }
    }

    fn anchors(journal: &mut Journal, story: &Story) -> Vec<Value> {
        let (enclave, measurement) = (story.realm.enclave(ENCLAVE).unwrap(), Hash([0; 32]));
        let manifest = Manifest {
            name: enclave.name.clone(),
            host: HOST.parse().unwrap(),
            realm: REALM.parse().unwrap(),
            genesis: story.realm.genesis().unwrap().entry,
            gateways: Vec::new(),
            notaries: Vec::new(),
            threshold: 1,
            runtime: measurement,
            model: None,
            weights: BTreeMap::new(),
        };
        let identity =
            Identity { manifest, measurement, quoting_key: enclave.key, keys: Keys::new(&[7; 32]) };
        let anchors = journal.anchors(&View::of(story), &identity).unwrap();
        anchors.iter().map(|it| serde_json::from_str(it).unwrap()).collect()
    }

    /// A log that has spent this much, and takes nothing more.
    struct TwoRecords(BTreeMap<String, Spending>);

    impl Log for TwoRecords {
        fn append(&self, _: &Record, _: Parts) -> Result<u64> {
            anyhow::bail!("it is full")
        }

        fn append_deferred(&self, _: &Record, _: Parts) -> Result<()> {
            anyhow::bail!("it is full")
        }

        fn flush(&self) -> Result<()> {
            Ok(())
        }

        fn size(&self) -> u64 {
            2
        }

        fn open_intents(&self) -> Vec<(u64, u64)> {
            Vec::new()
        }

        fn spending(&self) -> BTreeMap<String, Spending> {
            self.0.clone()
        }

        fn head_since(&self, _: u64) -> Result<(TreeHead, Vec<[u8; 32]>)> {
            Ok((TreeHead { size: 2, root: [0; 32] }, Vec::new()))
        }
    }
}
