//! The fold must give one result everywhere, so it may not reach the outside world.

use std::path::Path;

#[test]
fn the_crate_depends_on_nothing_that_does_io_or_async() {
    let manifest = include_str!("../../Cargo.toml");
    let section = manifest.split("[dependencies]").nth(1).unwrap().split("\n[").next().unwrap();
    let names: Vec<&str> = section
        .lines()
        .filter_map(|line| line.split_once(['.', ' ']))
        .map(|(name, _)| name)
        .collect();
    let reviewed = "archery base16ct ed25519-dalek foldhash jiff p256 prefetch-index rpds serde serde_json sha2 smallvec smol_str strum thiserror tlog_tiles";
    assert_eq!(names.join(" "), reviewed, "check that a new dependency is pure, then list it here");
}

#[test]
fn the_source_reads_no_file_socket_variable_or_clock() {
    fn check(path: &Path) {
        if path.is_dir() {
            return path.read_dir().unwrap().for_each(|child| check(&child.unwrap().path()));
        }
        let source = std::fs::read_to_string(path).unwrap();
        for impure in [
            "std::fs",
            "std::net",
            "std::io",
            "std::env",
            "std::time",
            "std::process",
            "::now(",
            "async fn",
        ] {
            assert!(!source.contains(impure), "{} uses {impure}", path.display());
        }
    }
    check(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
}
