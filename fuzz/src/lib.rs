//! What the fuzz targets share.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use qkernel_charter::Hash;

/// Splits an input into parts. No UTF-8 text holds it.
pub const SEPARATOR: u8 = 0xff;

/// Puts valid inputs into the target's corpus, so that the fuzzer starts beyond the first checks.
pub fn seed(target: &str, inputs: impl IntoIterator<Item = Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for input in inputs {
        fs::write(corpus.join(Hash::of(&input).to_string()), input).unwrap();
    }
}

/// An error may quote its input, but must not let it steer a terminal.
pub fn assert_printable(error: impl Display) {
    let text = error.to_string();
    assert!(!text.contains(|it: char| it.is_control() && it != '\n'), "{text:?}");
}
