//! Telling a seat what happens, at least once, across restarts.

mod notice;
mod sink;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use notice::{Control, Notice};
use qkernel_charter::Hash;
use serde::{Deserialize, Serialize};
pub(crate) use sink::Sink;

use crate::disk::{self, Readers};
use crate::session::Session;
use crate::verify::Seats;
use crate::view::View;
use crate::when::Period;

pub(crate) struct Watch {
    view: View,
    listeners: Vec<Listener>,
    warning: Period,
    control: Control,
}

/// A sink with its own memory, so that one which fails holds up no other.
struct Listener {
    sink: Sink,
    path: PathBuf,
    memory: Memory,
    /// After a failure: when to try again, and how long the pause was.
    resting: Option<(Instant, Duration)>,
}

/// What a sink has been told. It is written after each delivery, so a crash repeats a notice and never loses one.
#[derive(Serialize, Deserialize)]
struct Memory {
    version: u32,
    /// The final block when this sink was first watched for.
    since: u32,
    told: BTreeSet<String>,
    control: Control,
}

impl Watch {
    pub(crate) async fn start(
        sinks: Vec<Sink>,
        folder: &Path,
        warning: Period,
        session: &mut Session<'_>,
    ) -> Result<Self> {
        let view = session.view().await?;
        let control = Seats::read(&session.client()?, &view.seats()).await?.control();
        let genesis = view.realm.genesis().context("the realm has no genesis")?;
        let listener = |sink: Sink| {
            let identity = format!(
                "{} {} {} {}",
                session.settings.chain().id,
                genesis.entry,
                genesis.time,
                sink.identity()
            );
            let path = folder.join(format!(
                "{}-{:.16}.json",
                view.realm.name(),
                Hash::of(identity.as_bytes())
            ));
            let fresh = Memory {
                version: VERSION,
                since: view.settled_at.block,
                told: BTreeSet::new(),
                control: control.clone(),
            };
            let memory = if path.exists() { Memory::read(&path)? } else { fresh };
            let listener = Listener { sink, path, memory, resting: None };
            listener.save()?;
            Ok(listener)
        };
        let listeners = sinks.into_iter().map(listener).collect::<Result<_>>()?;
        Ok(Self { view, listeners, warning, control })
    }

    /// Delivers all that is due. It fails if any sink does, once the others have had theirs.
    pub(crate) async fn once(&mut self, session: &mut Session<'_>) -> Result<()> {
        let mut outcome = Ok(());
        for listener in &mut self.listeners {
            let told =
                listener.catch_up(&self.view, &self.control, None, self.warning, session).await;
            outcome = outcome
                .and(told.context("some notices are still due, and the next run sends them"));
        }
        outcome
    }

    /// Goes on until nobody reads its output. It outlasts nodes and sinks that fail, and says when it is blind.
    pub(crate) async fn run(mut self, session: &mut Session<'_>) -> Result<()> {
        let (mut block_seen, mut keys_read) = (Instant::now(), Instant::now());
        let mut blindness = None;
        loop {
            for listener in self
                .listeners
                .iter_mut()
                .filter(|it| it.resting.is_none_or(|(until, _)| until <= Instant::now()))
            {
                let told = listener
                    .catch_up(&self.view, &self.control, blindness.clone(), self.warning, session)
                    .await;
                let pause = listener
                    .resting
                    .take()
                    .map_or(FIRST_PAUSE, |(_, pause)| LONGEST_PAUSE.min(pause * 2));
                match told {
                    Err(cause) if session.output.is_closed() => return Err(cause),
                    Err(cause) => {
                        session.output.note(format_args!(
                            "{cause:#}; trying again in {}",
                            Period(pause.as_secs())
                        ));
                        listener.resting = Some((Instant::now() + pause, pause));
                    }
                    Ok(()) => {}
                }
            }

            let head = self.view.head;
            self.view.wait().await;
            let mut looked = self.view.refresh().await;
            if looked.is_ok() && keys_read.elapsed() >= KEY_INTERVAL {
                looked = Seats::read(&session.client()?, &self.view.seats()).await.map(|seats| {
                    (self.control, keys_read) = (seats.control(), Instant::now());
                });
            }
            match looked {
                Ok(()) if self.view.head != head => {
                    (block_seen, blindness) = (Instant::now(), None)
                }
                stalled if block_seen.elapsed() >= BLIND_AFTER && blindness.is_none() => {
                    let cause = stalled
                        .err()
                        .map_or("the node's chain stands still".to_owned(), |it| it.to_string());
                    blindness = Some(Notice::blind(&self.view, &cause));
                }
                _ => {}
            }
        }
    }
}

impl Listener {
    async fn catch_up(
        &mut self,
        view: &View,
        control: &Control,
        blindness: Option<Notice>,
        warning: Period,
        session: &mut Session<'_>,
    ) -> Result<()> {
        let mut due = notice::of_realm(view, self.memory.since, warning);
        due.extend(
            notice::of_keys(view, &self.memory.control, control).into_iter().chain(blindness),
        );
        due.retain(|notice| !self.memory.told.contains(&notice.key));
        for notice in due {
            self.sink.deliver(&notice, session).await?;
            self.memory.told.insert(notice.key);
            self.save()?;
        }
        if self.memory.control != *control {
            self.memory.control = control.clone();
            self.memory.told.retain(|key| !key.starts_with("keys:"));
            self.save()?;
        }
        Ok(())
    }

    fn save(&self) -> Result<()> {
        disk::replace(&self.path, &serde_json::to_vec(&self.memory)?, Readers::Owner)
    }
}

impl Memory {
    fn read(path: &Path) -> Result<Self> {
        let advice = || {
            format!(
                "{} is damaged or of another version; remove it, and the watch starts afresh",
                path.display()
            )
        };
        let memory: Self =
            serde_json::from_slice(&disk::read(path, MAX_MEMORY_BYTES)?).with_context(advice)?;
        ensure!(memory.version == VERSION, advice());
        Ok(memory)
    }
}

const VERSION: u32 = 1;
const MAX_MEMORY_BYTES: u64 = 256 << 20;
const KEY_INTERVAL: Duration = Duration::from_secs(15);
const BLIND_AFTER: Duration = Duration::from_secs(120);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memory_of_version_1_opens_and_one_of_another_version_is_refused() {
        let golden = include_str!("../../tests/golden/watch.json");
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, golden).unwrap();
        assert_eq!(serde_json::to_string(&Memory::read(file.path()).unwrap()).unwrap(), golden);
        std::fs::write(&file, golden.replace(":1,", ":2,")).unwrap();
        assert!(Memory::read(file.path()).err().unwrap().to_string().contains("another version"));
    }

    #[test]
    fn a_memory_that_is_too_long_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MAX_MEMORY_BYTES + 1).unwrap();
        assert!(Memory::read(file.path()).err().unwrap().to_string().contains("over the limit"));
    }
}
