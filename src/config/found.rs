//! A `qk.toml` that merely lies in the present folder, which may be a stranger's.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use qkernel_fronts::Address;
use rustix::process::{getegid, geteuid};

use super::{Config, FILE_NAME};

impl Config {
    /// Reads the present folder's file, unless another user could have written it.
    pub(super) fn read_found() -> Result<Self> {
        let path = Path::new(FILE_NAME);
        let unreadable = || format!("cannot read ./{FILE_NAME}");
        let link = fs::symlink_metadata(path).with_context(unreadable)?;
        let file = fs::metadata(path).with_context(unreadable)?;
        let is_mine = |it: &Metadata| [0, geteuid().as_raw()].contains(&it.uid());
        ensure!(
            is_mine(&link) && is_mine(&file),
            "./{FILE_NAME} belongs to another user\n  {NAME_IT}"
        );
        // Where each user has a group of their own, every new file is writable by it.
        let others = if file.gid() == getegid().as_raw() { 0o002 } else { 0o022 };
        ensure!(
            file.mode() & others == 0,
            "other users can change ./{FILE_NAME}; run: chmod go-w {FILE_NAME}\n  or {NAME_IT}"
        );

        // What is cloned or unpacked belongs to the user too, so owning it shows too little.
        let real = |folder: &Path| folder.canonicalize().ok();
        let here = real(Path::new("."));
        let is_own = [dirs::home_dir(), super::own_folder()]
            .iter()
            .flatten()
            .any(|own| here.is_some() && real(own) == here);
        let config = Self { is_found: !is_own, ..Self::read(path)? };
        if let Some(url) = &config.keys.beekeeper
            && !url.parse().is_ok_and(|address| is_local(&address))
        {
            config.require_chosen("send your passphrase to a beekeeper on another machine")?;
        }
        Ok(config)
    }

    /// Fails unless the file was named or is the user's own.
    pub(super) fn require_chosen(&self, deed: &str) -> Result<()> {
        ensure!(
            !self.is_found,
            "./{FILE_NAME} would {deed}, which a file that is only found in this folder may not do\n  {NAME_IT}"
        );
        Ok(())
    }

    /// For a file whose text is sent to a server that the config also picks.
    pub(super) fn require_sendable(&self, key: &str, secret: &Path) -> Result<()> {
        match (secret.canonicalize(), Path::new(".").canonicalize()) {
            (Ok(secret), Ok(here)) if secret.starts_with(&here) => Ok(()),
            _ if !secret.exists() => Ok(()),
            _ => self.require_chosen(&format!("send a file from outside its folder as {key}")),
        }
    }
}

pub(super) fn is_local(address: &Address) -> bool {
    let Address::Url(url) = address else { return true };
    qkernel_hive::http::is_loopback(url)
}

const NAME_IT: &str = "read it, and if you trust it, name it with --config qk.toml or QK_CONFIG";

#[cfg(test)]
mod tests {
    use crate::config::{Config, Connection};

    #[test]
    fn the_users_token_goes_to_no_remote_gateway_that_a_found_config_picks() {
        let folder = tempfile::tempdir().unwrap();
        let token_file = folder.path().join("token");
        qkernel_fronts::Token::read_or_create(&token_file).unwrap();
        let connection = Connection { gateway: None, token_file: Some(token_file) };
        let is_refused = |gateway: &str, is_found| {
            let config = toml::from_str(&format!("client.gateway = '{gateway}'")).unwrap();
            connection.client(&Config { is_found, ..config }, None).is_err()
        };
        assert!(is_refused("gateway.invalid:80", true));
        assert!(!is_refused("gateway.invalid:80", false));
        assert!(!is_refused("[::1]:8700", true));
    }
}
