//! The file of public keys that an account is created from.

use std::path::Path;

use anyhow::{Context, Result};
use qkernel_hive::PublicKey;
use serde::Deserialize;
use serde_json::Value;

use super::{VERSION_FIELD, require_version};
use crate::{document, drafting};

/// What the creator of an account needs to know. It holds no secret.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PublicKeys {
    pub(crate) account: String,
    pub(crate) owner: PublicKey,
    pub(crate) active: PublicKey,
    pub(crate) posting: PublicKey,
    pub(crate) memo: PublicKey,
}

impl PublicKeys {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let mut fields = document::read(path)?;
        require_version(fields.remove(VERSION_FIELD).as_ref().and_then(Value::as_u64))
            .with_context(|| format!("cannot read the keys in {}", path.display()))?;
        // The cause is not quoted, since the wrong file here could hold private keys.
        let keys = Self::deserialize(Value::Object(fields)).ok().with_context(|| {
            format!(
                "{} is not a file of public keys; it needs account, owner, active, posting and memo, as `qk key new` writes them",
                path.display()
            )
        })?;
        Ok(Self { account: drafting::account(&keys.account)?.to_string(), ..keys })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_golden_public_keys_open_however_they_are_saved_and_a_later_version_is_refused() {
        let golden = include_str!("../../tests/golden/acme-ops.pub.json");
        let file = tempfile::NamedTempFile::new().unwrap();
        let saved = format!("\u{feff}{golden}\n").replace('\n', "\r\n").replace("acme", "@Acme");
        for text in [golden, saved.as_str()] {
            std::fs::write(&file, text).unwrap();
            let keys = PublicKeys::read(file.path()).unwrap();
            assert_eq!(keys.account, "acme-ops");
            let owner = "STM7ay6CKJPQCWbsLq1zVB2LwaBEFopyZDtnrfyqRBVTCmz3A9yZ3";
            assert_eq!(keys.owner, owner.parse::<PublicKey>().unwrap());
        }
        std::fs::write(&file, r#"{"_version": 2}"#).unwrap();
        let fault = format!("{:#}", PublicKeys::read(file.path()).err().unwrap());
        assert!(fault.contains("it has version 2"), "{fault}");
    }
}
