//! How a seat checks a new enclave, with `tpm2_makecredential` and `openssl` but no TPM of its own.
//!
//! The maker's certificate shows that the endorsement key is in a chip. A secret encrypted to that key,
//! and bound to the quoting key's public area, opens only in a TPM that holds both. That area says that
//! the quoting key was made in the TPM, cannot leave it, and signs only what the TPM itself states.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use qkernel_airlock::{Challenge, Enrolment, Launch, Version1, sized};
use qkernel_charter::{Act, Body, Enclave, EnclaveKey, Hash, Message, Visible};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// What a seat keeps between its challenge and the answer. It does not give the answer away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    version: Version1,
    /// Of the answer and the enrolment.
    hash: Hash,
}

/// Checks all that the file alone can show, and gives the registration that it asks for.
pub fn check(enrolment: &Enrolment) -> Result<Enclave> {
    modulus(enrolment)?;
    let key = enrolment.key().context(
        "the quoting key is not a restricted P-256 signing key that is fixed in its TPM",
    )?;
    let enclave = registration(&enrolment.launch, key)?;
    let (statement, quote) = (Enrolment::statement(enrolment.host_key), &enrolment.quote);
    let vouched = enclave.vouches(&statement, Some(&quote.attest), quote.signature);
    vouched.context("the enrolment's quote does not bear out what it claims")?;
    Ok(enclave)
}

/// The registration of a launch under a key.
pub fn registration(launch: &Launch, key: EnclaveKey) -> Result<Enclave> {
    launch.check().map_err(|flaw| anyhow!("in the launch, {flaw}"))?;
    let (manifest, measurement) = (&launch.manifest, launch.measurement());
    let proposal = json!({
        "realm": manifest.realm, "type": "enclave", "reason": "-", "name": manifest.name, "key": key,
        "measurement": measurement,
    });
    match Message::parse(&proposal.to_string())?.body {
        Body::Proposal { act: Act::Enclave(enclave), .. } => Ok(enclave),
        _ => Err(anyhow!("the launch gives no enclave proposal")),
    }
}

/// A new secret, which only a TPM with both of the enrolment's keys can open.
pub fn challenge(enrolment: &Enrolment) -> Result<(Challenge, Expected)> {
    check(enrolment)?;
    let (secret, folder) = (crate::random()?, tempfile::tempdir()?);
    let length = u16::try_from(enrolment.endorsement_key.len())?.to_be_bytes();
    fs::write(folder.path().join("key"), [&length, enrolment.endorsement_key.as_slice()].concat())?;
    fs::write(folder.path().join("secret"), secret.as_slice())?;
    let name = format!("000b{}", Hash::of(&enrolment.quoting_key));
    let arguments = ["--tcti=none", "-u", "key", "-s", "secret", "-n", &name, "-o", "made"];
    run("tpm2_makecredential", "tpm2-tools", &arguments, folder.path())?;

    let made = fs::read(folder.path().join("made"))?;
    let parts = made
        .strip_prefix(&CREDENTIAL_FILE)
        .and_then(sized)
        .and_then(|(one, rest)| Some((one, sized(rest)?.0)));
    let (credential, seed) =
        parts.context("tpm2_makecredential wrote a file of an unknown form")?;
    let challenge =
        Challenge { version: Version1, credential: credential.into(), seed: seed.into() };
    Ok((challenge, Expected::of(enrolment, secret.as_slice())))
}

impl Expected {
    /// Fails unless `answer` is the secret of the challenge that was made for this very enrolment.
    pub fn check(&self, enrolment: &Enrolment, answer: Hash) -> Result<()> {
        ensure!(
            *self == Self::of(enrolment, &answer.0),
            "that is not the answer to your last challenge of this enrolment, so nothing shows that the quoting key is in that TPM"
        );
        Ok(())
    }

    fn of(enrolment: &Enrolment, secret: &[u8]) -> Self {
        let hash = Hash::of(&[secret, json!(enrolment).to_string().as_bytes()].concat());
        Self { version: Version1, hash }
    }
}

/// Checks that a maker in the PEM file `makers` certified the endorsement key, and gives the issuer's name.
pub fn check_maker(enrolment: &Enrolment, makers: &Path) -> Result<String> {
    ensure!(
        !enrolment.certificate.is_empty(),
        "the TPM holds no certificate of its endorsement key"
    );
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("key.der"), &enrolment.certificate)?;
    fs::copy(makers, folder.path().join("makers.pem"))
        .with_context(|| format!("cannot read {}", makers.display()))?;
    let openssl =
        |line: &str| run("openssl", "openssl", &line.split(' ').collect::<Vec<_>>(), folder.path());
    openssl("x509 -inform DER -in key.der -out key.pem")?;
    openssl("verify -no-CApath -no-CAstore -CAfile makers.pem key.pem")
        .context("no maker in that file certified this TPM")?;
    let certified = openssl("x509 -in key.pem -noout -modulus")?;
    ensure!(
        certified == format!("Modulus={}", hex::encode_upper(modulus(enrolment)?)),
        "the certificate is of another key"
    );
    Ok(openssl("x509 -in key.pem -noout -issuer")?.trim_start_matches("issuer=").to_owned())
}

fn modulus(enrolment: &Enrolment) -> Result<&[u8]> {
    let modulus = enrolment.endorsement_key.strip_prefix(&ENDORSEMENT_START).and_then(|rest| {
        sized(sized(rest)?.1.strip_prefix(&ENDORSEMENT_PARAMETERS)?)
            .filter(|(key, rest)| key.len() == 256 && rest.is_empty())
    });
    Ok(modulus.context("the endorsement key is not of the standard RSA-2048 template")?.0)
}

fn run(program: &str, package: &str, arguments: &[&str], folder: &Path) -> Result<String> {
    let output = Command::new(program).args(arguments).current_dir(folder).output();
    let output = output.with_context(|| format!("cannot run {program}; install {package}"))?;
    let errors = String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; ");
    ensure!(output.status.success(), "{program} says: {}", Visible(&errors));
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// RSA, named by SHA-256; fixed, `adminWithPolicy`, `restricted` and `decrypt`.
const ENDORSEMENT_START: [u8; 8] = [0, 1, 0, 0x0b, 0, 3, 0, 0xb2];
/// AES-128 in CFB mode, no scheme, 2,048 bits, the usual exponent.
const ENDORSEMENT_PARAMETERS: [u8; 14] = [0, 6, 0, 0x80, 0, 0x43, 0, 0x10, 8, 0, 0, 0, 0, 0];
/// The magic number and version that tpm2-tools puts first.
const CREDENTIAL_FILE: [u8; 8] = [0xba, 0xdc, 0xc0, 0xde, 0, 0, 0, 1];
