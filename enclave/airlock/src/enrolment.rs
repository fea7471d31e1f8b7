//! What an enclave shows the council, and how a measurement follows from it. These travel as JSON files.

use std::collections::BTreeMap;

use qkernel_charter::{Account, Ed25519Key, EnclaveKey, EntryId, Hash, Name};
use serde::{Deserialize, Serialize};

use crate::{Quote, Version1};

/// All that an enclave measures of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// Its name in the realm.
    pub name: Name,
    /// The host account that its logs are named after.
    pub host: Account,
    /// The realm.
    pub realm: Account,
    /// The realm's genesis.
    pub genesis: EntryId,
    /// The host keys of the gateways that may start a session, sorted.
    pub gateways: Vec<Ed25519Key>,
    /// The notaries, sorted.
    pub notaries: Vec<Ed25519Key>,
    /// How many of them must agree.
    pub threshold: u32,
    /// The SHA-256 of `qk-enclave`.
    pub runtime: Hash,
    /// The model's name.
    pub model: Option<Name>,
    /// The SHA-256 of each of its files.
    pub weights: BTreeMap<String, Hash>,
}

/// A machine as it stands once an enclave has measured itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// The file's version.
    pub version: Version1,
    /// What it measures.
    pub manifest: Manifest,
    /// The PCR that it measures that into.
    pub pcr: u8,
    /// The other PCRs that are quoted and sealed to, in the SHA-256 bank.
    pub boot: BTreeMap<u8, Hash>,
}

/// A new enclave's claims, which its TPM must then bear out by answering a [`Challenge`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Enrolment {
    /// The file's version.
    pub version: Version1,
    /// What runs.
    pub launch: Launch,
    /// The key that signs its anchors.
    pub host_key: Ed25519Key,
    /// The quoting key, as a TPMT_PUBLIC.
    #[serde(with = "hex")]
    pub quoting_key: Vec<u8>,
    /// The TPM's RSA endorsement key, as a TPMT_PUBLIC.
    #[serde(with = "hex")]
    pub endorsement_key: Vec<u8>,
    /// The maker's certificate of that key in DER, or empty.
    #[serde(with = "hex")]
    pub certificate: Vec<u8>,
    /// A quote of [`Enrolment::statement`].
    pub quote: Quote,
}

/// A secret that opens only in the TPM that holds both keys of an enrolment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Challenge {
    /// The file's version.
    pub version: Version1,
    /// The contents of a TPM2B_ID_OBJECT.
    #[serde(with = "hex")]
    pub credential: Vec<u8>,
    /// The contents of a TPM2B_ENCRYPTED_SECRET.
    #[serde(with = "hex")]
    pub seed: Vec<u8>,
}

impl Manifest {
    /// What the PCR is extended with.
    pub fn digest(&self) -> Hash {
        let Self {
            name,
            host,
            realm,
            genesis,
            gateways,
            notaries,
            threshold,
            runtime,
            model,
            weights,
        } = self;
        let mut text = format!(
            "qkernel/1 manifest\nname {name}\nhost {host}\nrealm {realm}\ngenesis {genesis}\n\
             threshold {threshold}\nruntime {runtime}\n"
        );
        text.extend(gateways.iter().map(|key| format!("gateway {key}\n")));
        text.extend(notaries.iter().map(|key| format!("notary {key}\n")));
        text.extend(model.iter().map(|name| format!("model {name}\n")));
        text.extend(
            weights.iter().map(|(file, hash)| format!("file {hash} {}\n", hex::encode(file))),
        );
        Hash::of(text.as_bytes())
    }

    /// What a PCR holds once it has been extended with that alone.
    pub fn pcr_value(&self) -> Hash {
        Hash::of([[0; 32], self.digest().0].as_flattened())
    }
}

impl Launch {
    /// Fails if its PCRs could not bind a secret, no gateway could reach it, or its notaries could not agree.
    pub fn check(&self) -> Result<(), &'static str> {
        let Manifest { gateways, notaries, threshold, .. } = &self.manifest;
        if !(8..=15).contains(&self.pcr) {
            Err(
                "pcr must be from 8 to 15: firmware owns those below, and software can reset some above",
            )
        } else if self.boot.contains_key(&self.pcr) || self.boot.keys().any(|pcr| *pcr > 23) {
            Err("boot_pcrs must be from 0 to 23, and must not hold pcr")
        } else if gateways.is_empty() || !gateways.is_sorted_by(|one, next| one < next) {
            Err("gateways must name at least one key, and none twice; `qk gateway key` prints one")
        } else if !notaries.is_sorted_by(|one, next| one < next) {
            Err("notaries must not name a key twice")
        } else if !(1..=notaries.len()).contains(&(*threshold as usize)) {
            Err("threshold must be from 1 to the number of notaries")
        } else {
            Ok(())
        }
    }

    /// Every PCR that is quoted, with its value.
    pub fn pcrs(&self) -> BTreeMap<u8, Hash> {
        self.boot.clone().into_iter().chain([(self.pcr, self.manifest.pcr_value())]).collect()
    }

    /// The SHA-256 of those values.
    pub fn pcr_digest(&self) -> Hash {
        Hash::of(&self.pcrs().values().flat_map(|value| value.0).collect::<Vec<_>>())
    }

    /// What the council registers: the SHA-256 of the TPMS_QUOTE_INFO that its quotes end with.
    pub fn measurement(&self) -> Hash {
        let bit = |pcr: u8| 1_u32.checked_shl(pcr.into()).unwrap_or(0);
        let [low, middle, high, _] = self.pcrs().into_keys().map(bit).sum::<u32>().to_le_bytes();
        let one_sha256_bank = [0, 0, 0, 1, 0, 0x0b, 3, low, middle, high, 0, 32];
        Hash::of(&[&one_sha256_bank[..], &self.pcr_digest().0].concat())
    }
}

impl Enrolment {
    /// The quoting key as the council registers it, if it is of the one template that may be.
    pub fn key(&self) -> Option<EnclaveKey> {
        let (x, rest) = sized(self.quoting_key.strip_prefix(&QUOTING_TEMPLATE)?)?;
        let (y, []) = sized(rest)? else { return None };
        let padding = vec![0; 32_usize.checked_sub(x.len())?];
        [&[2 | (y.last()? & 1)], padding.as_slice(), x].concat().try_into().ok().map(EnclaveKey)
    }

    /// Says that the measured runtime has just made this key, and sealed it.
    pub fn statement(host_key: Ed25519Key) -> String {
        format!("qkernel/1 enrolment\n{host_key}")
    }
}

/// A TPM2B's contents, and what follows it.
pub fn sized(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u16::from_be_bytes(*length).into())
}

/// ECC, named by SHA-256; `fixedTPM`, `fixedParent`, `sensitiveDataOrigin`, `userWithAuth`, `noDA`,
/// `restricted` and `sign`; no policy and no cipher; ECDSA with SHA-256, on P-256, with no KDF.
const QUOTING_TEMPLATE: [u8; 20] =
    [0, 0x23, 0, 0x0b, 0, 5, 4, 0x72, 0, 0, 0, 0x10, 0, 0x18, 0, 0x0b, 0, 3, 0, 0x10];
