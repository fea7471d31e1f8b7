//! The kernel's [`Log`], in files.

use std::collections::BTreeMap;

use anyhow::Result;
use qkernel_record::{Event, Parts, Record, Spending, TreeHead};

use crate::kernel::Log;

pub(super) struct FileLog(pub(super) qkernel_record::Log);

impl Log for FileLog {
    fn append(&self, record: &Record, parts: Parts) -> Result<u64> {
        Ok(match record.event {
            Event::Intent(_) => self.0.append_intent(record, parts)?.index(),
            _ => self.0.append(record, parts)?,
        })
    }

    fn append_deferred(&self, record: &Record, parts: Parts) -> Result<()> {
        Ok(self.0.append_deferred(record, parts).map(drop)?)
    }

    fn flush(&self) -> Result<()> {
        Ok(self.0.flush().map(drop)?)
    }

    fn size(&self) -> u64 {
        self.0.stats().size
    }

    fn open_intents(&self) -> Vec<(u64, u64)> {
        self.0.open_intents().iter().map(|it| (it.index, it.cost)).collect()
    }

    fn spending(&self) -> BTreeMap<String, Spending> {
        self.0.spending()
    }

    fn head_since(&self, earlier_size: u64) -> Result<(TreeHead, Vec<[u8; 32]>)> {
        let point = self.0.anchor_point(earlier_size)?;
        Ok((point.head, point.proof))
    }
}
