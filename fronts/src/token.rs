//! Bearer tokens, of which a gateway knows only the hashes.

use std::fmt;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use qkernel_charter::Hash;

use crate::Error;
use crate::error::During;

/// A secret that a caller shows. `Debug` does not.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// One from a variable or a file, without the white space around it.
    pub fn new(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            let problem = "a token is one word of ASCII; make one with `qk gateway token`";
            return Err(Error::Settings(problem.into()));
        }
        Ok(Self(text.to_owned()))
    }

    /// The one in a file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::new(&fs::read_to_string(path).during("read the token in", path)?)
    }

    /// The same, but it first makes a new one that only its owner can read, if there is no file.
    pub fn read_or_create(path: &Path) -> Result<Self, Error> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(io::Error::other).during("create", path)?;
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
            opened => {
                let mut file = opened.during("create", path)?;
                writeln!(file, "qk_{}", hex::encode(secret)).during("write", path)?;
            }
        }
        Self::read(path)
    }

    /// What a gateway's config holds in its place.
    pub fn sha256(&self) -> Hash {
        Hash::of(self.0.as_bytes())
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_the_same_however_its_file_was_saved_and_two_words_are_refused() {
        assert_eq!(Token::new("\u{feff}\r\n qk_1 \r\n\r\n").unwrap().expose(), "qk_1");
        assert!(Token::new("qk_1\nqk_2").unwrap_err().to_string().contains("one word"));
    }
}
