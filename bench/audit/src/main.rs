//! Auditing skeletons, against only reading and hashing the same files. It needs 3 GB in the temporary folder.

mod workload;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use measure::{Report, best_of, time};
use qkernel_audit::{Evidence, Replay, audit};
use qkernel_charter::Realm;
use qkernel_history::Until;
use qkernel_scenario::REALM;
use sha2::{Digest, Sha256};

fn main() -> Result<()> {
    if let [_, dir, size] = std::env::args().collect::<Vec<_>>().as_slice() {
        audit_skeletons(dir.as_ref(), size.parse()?)?;
        println!("{}", first_number_of("VmHWM:")?);
        return Ok(());
    }

    let dir = tempfile::tempdir()?;
    workload::write(dir.path(), MILLION)?;
    let [audit, on_one_core, hash] = best_of(
        9,
        [
            &mut |_| time(|| audit_skeletons(dir.path(), MILLION).expect("the audit failed")),
            &mut |_| time(|| audit_on_one_core(dir.path()).expect("the audit failed")),
            &mut |_| time(|| hash_segments(dir.path()).expect("a segment cannot be read")),
        ],
    )
    .map(|time| MILLION as f64 / time.as_secs_f64());
    let small = peak_mb(dir.path(), MILLION)?;
    let dir = tempfile::tempdir()?;
    workload::write(dir.path(), 10 * MILLION)?;
    let large = peak_mb(dir.path(), 10 * MILLION)?;

    Report::default()
        .figure("records_per_s", audit, "replay, verify skeletons and decide again, on two threads")
        .figure(
            "one_thread_per_s",
            on_one_core,
            "the same in a process that has one core, and so one thread",
        )
        .figure(
            "hash_per_s",
            hash,
            "records whose files are only read and hashed with SHA-256, on one thread",
        )
        .figure("peak_mb_1m", small, "peak memory of a process that audits 1 million records")
        .figure("peak_mb_10m", large, "the same for 10 million, with ten times the anchors")
        .at_least("audit / hash", audit / hash, 0.25)
        .at_most("peak at 10 million / at 1 million", large / small, 1.25)
        .print();
    Ok(())
}

fn audit_skeletons(dir: &Path, size: u64) -> Result<()> {
    let realm = Realm::new(REALM.parse()?, None);
    let replay = Replay::of_file(realm, dir.join("history.jsonl"), Until::Final)?;
    let mut evidence = Evidence::new();
    evidence.add_logs(dir.join("log"))?;
    evidence.use_skeletons_only();
    let log = audit(&replay, &evidence)?.logs.remove(0);
    ensure!(log.findings.is_empty(), "an honest log raised {}", log.findings[0]);
    ensure!((log.verified, log.counts.permits) == (size, size / 2), "it skipped records");
    Ok(())
}

fn audit_on_one_core(dir: &Path) -> Result<()> {
    let mut child = Command::new("taskset");
    child.args(["-c", &first_number_of("Cpus_allowed_list:")?]).arg(std::env::current_exe()?);
    let child = child.arg(dir).arg(MILLION.to_string()).output().context("taskset is missing")?;
    ensure!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
    Ok(())
}

fn hash_segments(dir: &Path) -> Result<[u8; 32]> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 128 << 10]);
    for entry in fs::read_dir(dir.join("log"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "seg") {
            let mut file = File::open(path)?;
            while let length @ 1.. = file.read(&mut buffer)? {
                hasher.update(&buffer[..length]);
            }
        }
    }
    Ok(hasher.finalize().into())
}

fn peak_mb(dir: &Path, size: u64) -> Result<f64> {
    let child = Command::new(std::env::current_exe()?).arg(dir).arg(size.to_string()).output()?;
    ensure!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
    Ok(String::from_utf8(child.stdout)?.trim().parse::<f64>()? / 1024.0)
}

/// From the kernel's status of this process.
fn first_number_of(field: &str) -> Result<String> {
    let status = fs::read_to_string("/proc/self/status")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field));
    let value = value.with_context(|| format!("the kernel gives no {field}"))?;
    Ok(value.trim().chars().take_while(char::is_ascii_digit).collect())
}

const MILLION: u64 = 1_000_000;
