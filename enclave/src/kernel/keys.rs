//! The keys that derive from the one secret that the TPM seals.

use ed25519_dalek::{Signer, SigningKey};
use hkdf::Hkdf;
use qkernel_charter::{Ed25519Key, LogId, Signature};
use qkernel_record::LogKey;
use sha2::Sha256;
use zeroize::Zeroizing;

pub(crate) struct Keys {
    root: Hkdf<Sha256>,
    host: SigningKey,
}

impl Keys {
    pub(crate) fn new(secret: &[u8]) -> Self {
        let root = Hkdf::new(Some(b"qkernel-enclave/1"), secret);
        Self { host: SigningKey::from_bytes(&expand(&root, &[b"host"])), root }
    }

    /// The public half of the key that signs anchors.
    pub(crate) fn host_key(&self) -> Ed25519Key {
        Ed25519Key(self.host.verifying_key().to_bytes())
    }

    pub(super) fn sign(&self, statement: &str) -> Signature {
        Signature(self.host.sign(statement.as_bytes()).to_bytes())
    }

    /// The key that state and grants arrive under.
    pub(super) fn grant(&self) -> Zeroizing<[u8; 32]> {
        expand(&self.root, &[b"grant"])
    }

    pub(super) fn log(&self, log: &LogId, salt: &[u8; 32]) -> LogKey {
        LogKey::from_bytes(*expand(&self.root, &[b"log", salt, log.as_str().as_bytes()]))
    }
}

fn expand(root: &Hkdf<Sha256>, info: &[&[u8]]) -> Zeroizing<[u8; 32]> {
    let mut key = Zeroizing::new([0; 32]);
    // HKDF fails only when asked for more than 255 blocks.
    let _ = root.expand_multi_info(info, &mut *key);
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An upgrade gets only the secret, and must derive the keys that its logs and registration have.
    #[test]
    fn a_secret_gives_the_keys_that_it_always_gave() {
        let keys = Keys::new(&[7; 32]);
        assert_eq!(
            hex::encode(keys.host.to_bytes()),
            "5aa511d7077ffd3f2381378659b2aa6ae900802723bacd048404556e3d45a12f"
        );
        let log = keys.log(&"vault-host/log".parse().unwrap(), &[8; 32]);
        assert_eq!(
            hex::encode(log.as_bytes()),
            "346a27c07d13829178cbefd0c4f8aaa0e657b4306b07bb3a067f1a2765054515"
        );
    }
}
