//! The version of the files that an enclave stores, and of those that it shows the council.

use serde::{Deserialize, Serialize};

/// It is written as 1, and a file with any other number does not parse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Version1;

impl TryFrom<u32> for Version1 {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            1 => Ok(Self),
            _ => Err(format!(
                "it has version {version}, and this release reads only 1; use the release that wrote it"
            )),
        }
    }
}

impl From<Version1> for u32 {
    fn from(Version1: Version1) -> Self {
        1
    }
}
