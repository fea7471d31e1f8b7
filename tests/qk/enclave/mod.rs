//! The enclave as its operator, a seat and an auditor meet it, on swtpm.

mod attestations;
mod operating;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::harness::{Home, QK, Ran};

#[test]
fn every_step_of_the_demo_holds_without_a_model() {
    let (home, program) = (Home::new(), program());
    let ran = Ran::of(home.command(["enclave", "demo", "--program"]).arg(program)).exits(0);
    for words in [
        "because this program has changed",
        "because the model has changed",
        "an impostor replays a real quote",
        "and gets no session",
        "the gateway forges a mandate",
        "the gateway hides that revocation",
        "every fold rejects it",
        "a guest loops for ever",
        "a guest reads outside its memory",
        "the line turns noisy",
        "so the gateway sends nothing (submission_refused)",
        "as failed:",
        "as vetoed:",
        "as expired:",
        "is now 200 on the gateway, and 200 in the enclave",
        "vault is stale",
    ] {
        assert!(ran.stdout.contains(words), "no {words:?} in:\n{}", ran.stdout);
    }
}

/// `cargo test --workspace` builds it beside `qk`.
fn program() -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| {
        let path = Path::new(QK).with_file_name("qk-enclave");
        if !path.exists() {
            let mut build = Command::new(env!("CARGO"));
            assert!(
                build.args(["build", "--package", "qkernel-enclave"]).status().unwrap().success()
            );
        }
        path
    })
}
