//! The listings in `surface/`, of what every later release must keep.

use std::{env, fs, path::Path};

/// Compares a listing with what is so, or with `QK_UPDATE_LISTINGS=1` writes it.
#[track_caller]
pub(crate) fn hold_to_listing(name: &str, actual: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("surface").join(name);
    if env::var_os("QK_UPDATE_LISTINGS").is_some() {
        fs::write(&path, format!("{}\n", actual.trim_end())).unwrap();
    }
    let listed = fs::read_to_string(&path).unwrap();
    let only_in = |one: &str, other: &str| -> String {
        let lines = one.lines().filter(|line| other.lines().all(|it| it != *line));
        lines.map(|line| format!("  {line}\n")).collect()
    };
    assert!(
        listed.trim_end().lines().eq(actual.trim_end().lines()),
        "surface/{name} is out of date; read docs/compatibility.md, then run this with QK_UPDATE_LISTINGS=1\ngone:\n{}new:\n{}",
        only_in(&listed, actual),
        only_in(actual, &listed)
    );
}
