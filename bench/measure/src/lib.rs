//! Timing and reporting that every benchmark shares.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

/// How long `work` takes.
pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let result = std::hint::black_box(work());
    let elapsed = start.elapsed();
    drop(result);
    elapsed
}

/// Runs the contenders in turn, `rounds` times over, and gives the best time of each. Taking turns exposes all of them to
/// the same noise, and other work on the machine only ever adds time.
pub fn best_of<const N: usize>(
    rounds: usize,
    mut contenders: [&mut dyn FnMut(usize) -> Duration; N],
) -> [Duration; N] {
    let mut best = [Duration::MAX; N];
    for round in 0..rounds {
        for (contender, best) in contenders.iter_mut().zip(&mut best) {
            *best = contender(round).min(*best);
        }
    }
    best
}

/// About the size of an intent and an outcome.
pub const RECORD: [u8; 400] = [7; 400];

/// Writes a record of `size` bytes into space that is already on disk, and flushes it.
pub fn flush(dir: &Path, size: usize, turns: usize) -> std::io::Result<impl FnMut() + use<>> {
    let record = vec![7; size];
    let mut file = File::create(dir.join("bare"))?;
    // Page by page, since a large write gets large pages, which are then flushed whole.
    (0..(turns * size).div_ceil(4096)).try_for_each(|_| file.write_all(&[0; 4096]))?;
    file.sync_all()?;
    file.rewind()?;
    Ok(move || file.write_all(&record).and_then(|()| file.sync_data()).unwrap())
}

/// A benchmark's figures and targets.
#[derive(Default)]
pub struct Report {
    figures: Vec<(&'static str, f64, &'static str)>,
    targets: Vec<String>,
}

impl Report {
    /// Adds a figure under the name that it has in the JSON line.
    pub fn figure(&mut self, name: &'static str, value: f64, meaning: &'static str) -> &mut Self {
        self.figures.push((name, (value * 100.0).round() / 100.0, meaning));
        self
    }

    /// Adds a target that `value` must reach.
    pub fn at_least(&mut self, what: &str, value: f64, target: f64) -> &mut Self {
        self.target(what, value, ">=", target, value >= target)
    }

    /// Adds a target that `value` must not pass.
    pub fn at_most(&mut self, what: &str, value: f64, target: f64) -> &mut Self {
        self.target(what, value, "<=", target, value <= target)
    }

    /// Prints the table, then the JSON line.
    pub fn print(&self) {
        for (name, value, meaning) in &self.figures {
            println!("{name:<20} {value:>14}  {meaning}");
        }
        println!();
        self.targets.iter().for_each(|target| println!("{target}"));
        let fields: serde_json::Map<_, _> = self
            .figures
            .iter()
            .map(|(name, value, _)| (name.to_string(), (*value).into()))
            .collect();
        println!("{}", serde_json::Value::from(fields));
    }

    fn target(
        &mut self,
        what: &str,
        value: f64,
        relation: &str,
        target: f64,
        holds: bool,
    ) -> &mut Self {
        let outcome = if holds { "met" } else { "MISSED" };
        self.targets.push(format!("{outcome:<7}{what}: {value:.2}, target {relation} {target:.2}"));
        self
    }
}
