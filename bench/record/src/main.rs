//! A durable permit against a bare flush and against SQLite, shared flushes, and the cost of a long log.

mod floors;
mod growth;

use std::time::Duration;

use measure::{Report, time};
use qkernel_gateway::{Agent, Call, Completion};
use qkernel_scenario::mandate;
use serde_json::json;

const REQUEST: &str = "fs.read:/data/ledger/team-17/reports/q1.csv";
const TURNS: usize = 3000;
const CALLERS: usize = 64;
const CALLS_EACH: usize = 300;
const ROUNDS: usize = 7;

fn main() -> anyhow::Result<()> {
    if let Some(dir) = std::env::var_os(growth::OPEN_ONLY) {
        return growth::open_and_report(dir.as_ref());
    }
    // The temporary folder may be in memory, where a flush costs nothing.
    let dir = tempfile::tempdir_in(std::env::current_exe()?.with_file_name(""))?;
    let part = json!({"type": "platform_grant", "part": "base", "allow": ["fs.*"], "deny": ["fs.*:**/.env"]});
    let gateway = host::start(
        &dir.path().join("host"),
        part,
        [mandate("tenant-a/clerk", "md-1", &["fs.read:/data"])],
    )?;
    let clerk = gateway.agent("tenant-a/clerk");

    let (mut flush, mut insert) =
        (measure::flush(dir.path(), measure::RECORD.len(), TURNS)?, floors::sqlite(dir.path())?);
    let [permit_us, flush_us, sqlite_us] = medians([&mut || call(&clerk), &mut flush, &mut insert]);

    let flushes = || gateway.status().logs.iter().map(|log| log.flushes).sum::<u64>();
    let (mut single_per_s, mut concurrent_per_s, mut records_per_flush) = (0.0, 0.0, 0.0);
    for _ in 0..ROUNDS {
        single_per_s = rate(&clerk, 1, CALLS_EACH * 5).max(single_per_s);
        let before = flushes();
        let rate = rate(&clerk, CALLERS, CALLS_EACH);
        if rate > concurrent_per_s {
            (concurrent_per_s, records_per_flush) =
                (rate, (CALLERS * CALLS_EACH) as f64 / (flushes() - before) as f64);
        }
    }
    drop(gateway);
    let [small, large] = growth::measure(&dir.path().join("long"))?;

    Report::default()
        .figure(
            "permit_us",
            permit_us,
            "decide, record the intent durably, finish the permit; median",
        )
        .figure("flush_us", flush_us, "a bare write and fdatasync of a preallocated file; median")
        .figure("sqlite_us", sqlite_us, "an SQLite insert, WAL and synchronous FULL; median")
        .figure("single_per_s", single_per_s.round(), "permits for one caller")
        .figure("concurrent_per_s", concurrent_per_s.round(), "permits for 64 callers")
        .figure(
            "records_per_flush",
            records_per_flush,
            "intents in a flush, with 64 callers; their outcomes ride too",
        )
        .figure("open_ms_1m", small.milliseconds, "opening a log of 1,000,000 records")
        .figure("open_ms_10m", large.milliseconds, "and of 10,000,000")
        .figure("open_mb_1m", small.megabytes, "the process's memory with the first open")
        .figure("open_mb_10m", large.megabytes, "and with the second")
        .at_most("a permit over a bare flush", permit_us / flush_us, 1.3)
        .at_most("a permit over an SQLite insert", permit_us / sqlite_us, 1.0)
        .at_least("records in a flush", records_per_flush, 15.0)
        .at_least("64 callers over one", concurrent_per_s / single_per_s, 8.0)
        .at_most("time to open, 10 million over 1", large.milliseconds / small.milliseconds, 2.0)
        .at_most("memory, 10 million over 1", large.megabytes / small.megabytes, 1.25)
        .print();
    Ok(())
}

fn call(agent: &Agent) {
    agent.begin(&Call::new(REQUEST)).unwrap().finish(Completion::Succeeded).unwrap();
}

/// The median time of each in microseconds. They take short turns, since a disk's speed drifts.
fn medians<const N: usize>(mut contenders: [&mut dyn FnMut(); N]) -> [f64; N] {
    const AT_A_TIME: usize = 20;
    let mut times: [Vec<Duration>; N] = std::array::from_fn(|_| Vec::new());
    for _ in 0..TURNS / AT_A_TIME {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            times.extend((0..AT_A_TIME).map(|_| time(&mut *contender)));
        }
    }
    times.map(|mut times| times.select_nth_unstable(TURNS / 2).1.as_secs_f64() * 1e6)
}

fn rate(agent: &Agent, callers: usize, calls_each: usize) -> f64 {
    let taken = time(|| {
        std::thread::scope(|scope| {
            for _ in 0..callers {
                scope.spawn(|| (0..calls_each).for_each(|_| call(agent)));
            }
        })
    });
    (callers * calls_each) as f64 / taken.as_secs_f64()
}
