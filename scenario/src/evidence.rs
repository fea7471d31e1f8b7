//! Anchors and verdicts with real signatures and proofs.

use std::collections::BTreeMap;

use ed25519_dalek::{Signer, SigningKey};
use qkernel_charter::{Anchor, Ed25519Key, EntryId, Hash, PatchVerdict, Realm, Signature};
use serde_json::{Value, json};
use tlog_tiles::HashReader;

use crate::{Draft, ENCLAVE};

/// The key that signs a host's anchors.
pub fn host_key(host: &str) -> SigningKey {
    SigningKey::from_bytes(&Hash::of(host.as_bytes()).0)
}

/// Its public half.
pub fn host_public_key(host: &str) -> Ed25519Key {
    Ed25519Key(host_key(host).verifying_key().to_bytes())
}

/// What signs a text with a host's key.
pub fn host_signer(host: &str) -> impl Fn(&str) -> Signature + use<> {
    let key = host_key(host);
    move |statement| Signature(key.sign(statement.as_bytes()).to_bytes())
}

/// An anchor that grows an imaginary `log` by `growth` records from where `realm` has it, and reports these totals.
pub fn anchor(realm: &Realm, log: &str, growth: u64, spent: &[(&str, u64)]) -> Draft {
    let last = realm.log(log).map_or(0, |log| log.size);
    let size = last + growth;
    let tree = Tree::of(size);
    let root = tlog_tiles::tree_hash(size, &tree).unwrap().0;
    let proof =
        if last == 0 { Vec::new() } else { tlog_tiles::prove_tree(size, last, &tree).unwrap() };
    let proof: Vec<_> = proof.into_iter().map(|hash| hash.0).collect();
    anchor_of_tree(realm, log, (size, root, &proof), spent)
}

/// The host's anchor of a tree with this size, root and consistency proof.
pub fn anchor_of_tree(
    realm: &Realm,
    log: &str,
    (size, root, proof): (u64, [u8; 32], &[[u8; 32]]),
    spent: &[(&str, u64)],
) -> Draft {
    let (root, proof) = (Hash(root), proof.iter().copied().map(Hash).collect::<Vec<_>>());
    let totals: BTreeMap<_, _> =
        spent.iter().map(|(mandate, total)| (mandate.parse().unwrap(), *total)).collect();

    let host = log.split_once('/').unwrap().0;
    let statement = Anchor::statement(
        realm.genesis().unwrap().entry,
        &log.parse().unwrap(),
        size,
        root,
        &totals,
    );
    let signature = host_signer(host)(&statement);
    let mut body = json!({"type": "anchor", "log": log, "size": size, "root": root, "proof": proof, "signature": signature});
    if !totals.is_empty() {
        body["spent"] = json!(totals);
    }
    Draft::new(&[host], body).by_posting()
}

/// The public key of the cast's enclave, in hex.
pub fn enclave_key() -> String {
    hex::encode(enclave_secret().verifying_key().to_encoded_point(true))
}

/// That enclave's verdict on a patch.
pub fn patch_verdict(realm: &Realm, proposal: EntryId, pass: bool) -> Value {
    let report = Hash::of(b"report");
    let statement = PatchVerdict::statement(realm.genesis().unwrap().entry, proposal, pass, report);
    let signature: p256::ecdsa::Signature = enclave_secret().sign(statement.as_bytes());
    json!({"type": "patch_verdict", "proposal": proposal, "enclave": ENCLAVE, "pass": pass, "report": report,
           "signature": hex::encode(signature.to_bytes())})
}

/// The measurement that each [`enclave_quote`] shows.
pub fn enclave_measurement() -> Hash {
    Hash::of(&NO_PCRS)
}

/// A TPMS_ATTEST of this text and its signature, as a TPM with [`enclave_key`] would give them.
pub fn enclave_quote(statement: &str) -> (Vec<u8>, Signature) {
    let head = [0xff, 0x54, 0x43, 0x47, 0x80, 0x18, 0, 0, 0, 32];
    let attest = [&head[..], &Hash::of(statement.as_bytes()).0, &[0; 25], &NO_PCRS].concat();
    let signature: p256::ecdsa::Signature = enclave_secret().sign(&attest);
    (attest, Signature(signature.to_bytes().into()))
}

/// A TPMS_QUOTE_INFO.
const NO_PCRS: [u8; 6] = [0; 6];

fn enclave_secret() -> p256::ecdsa::SigningKey {
    p256::ecdsa::SigningKey::from_slice(&Hash::of(ENCLAVE.as_bytes()).0).unwrap()
}

/// The tree whose leaves are their own indexes.
struct Tree(Vec<tlog_tiles::Hash>);

impl Tree {
    fn of(size: u64) -> Self {
        let mut tree = Self(Vec::new());
        for index in 0..size {
            let hashes = tlog_tiles::stored_hashes(index, &index.to_be_bytes(), &tree).unwrap();
            tree.0.extend(hashes);
        }
        tree
    }
}

impl HashReader for Tree {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<tlog_tiles::Hash>, tlog_tiles::Error> {
        Ok(indexes.iter().map(|index| self.0[*index as usize]).collect())
    }
}
