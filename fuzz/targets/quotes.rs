//! TPM quotes and public keys. The enclave's own key signs each quote, so only the parser stands
//! between it and acceptance.
#![no_main]

use std::sync::LazyLock;

use p256::ecdsa::SigningKey;
use p256::ecdsa::signature::Signer;
use qkernel_airlock::Enrolment;
use qkernel_charter::{Act, Body, Enclave, Hash, Message, Signature};
use qkernel_fuzz::{assert_printable, seed};
use serde_json::json;

libfuzzer_sys::fuzz_target!(init: seed("quotes", seeds()), |input: &[u8]| run(input));

fn run(input: &[u8]) {
    let mut enrolment = ENROLMENT.clone();
    enrolment.quoting_key = input.into();
    // One template is allowed, so that a key can neither leave its TPM nor sign a made-up quote.
    assert!(enrolment.key().is_none() || input.starts_with(&KEY_TEMPLATE));
    if let Ok(Enrolment { launch, .. }) = serde_json::from_slice(input) {
        let _ = (launch.check(), launch.measurement());
    }

    let unsigned = ENCLAVE.vouches(STATEMENT, Some(input), Signature([0; 64])).unwrap_err();
    assert_printable(&unsigned);
    if unsigned.to_string().contains("the signature") {
        let signature: p256::ecdsa::Signature = KEY.sign(input);
        ENCLAVE.vouches(STATEMENT, Some(input), Signature(signature.to_bytes().into())).unwrap();
        // Only the signer's name and the clock are free.
        let name_bytes = usize::from(u16::from_be_bytes([input[6], input[7]]));
        let clock = &input[8 + name_bytes + 34..][..25];
        assert_eq!(input, quote(&input[8..][..name_bytes], clock));
    }
}

fn seeds() -> [Vec<u8>; 4] {
    let key = [&KEY_TEMPLATE[..], &sized(&[1; 32]), &sized(&[2; 32])].concat();
    let enrolment = serde_json::to_vec(&*ENROLMENT).unwrap();
    [quote(&[3; 34], &[4; 25]), quote(&[], &[0; 25]), key, enrolment]
}

fn quote(signer: &[u8], clock: &[u8]) -> Vec<u8> {
    let statement = sized(&Hash::of(STATEMENT.as_bytes()).0);
    [&b"\xffTCG\x80\x18"[..], &sized(signer), &statement, clock, &quote_info()].concat()
}

fn quote_info() -> Vec<u8> {
    [&[0, 0, 0, 1, 0, 0x0b, 3, 0x81, 0x80, 0][..], &sized(&[5; 32])].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

static KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_slice(&[7; 32]).unwrap());

static ENCLAVE: LazyLock<Enclave> = LazyLock::new(|| {
    let key = hex::encode(KEY.verifying_key().to_encoded_point(true));
    let proposal = json!({"realm": "acme", "type": "enclave", "name": "one", "key": key,
        "measurement": Hash::of(&quote_info()), "reason": "to fuzz"});
    match Message::parse(&proposal.to_string()).unwrap().body {
        Body::Proposal { act: Act::Enclave(enclave), .. } => enclave,
        other => panic!("{other:?}"),
    }
});

static ENROLMENT: LazyLock<Enrolment> = LazyLock::new(|| {
    let (hash, key) = (Hash::of(b""), qkernel_scenario::host_public_key("acme-host"));
    let manifest = json!({"name": "one", "host": "acme-host", "realm": "acme", "genesis": hash,
        "notaries": [key], "threshold": 1, "gateways": [key],
        "runtime": hash, "model": null, "weights": {}});
    let enrolment = json!({"version": 1,
        "launch": {"version": 1, "manifest": manifest, "pcr": 15, "boot": {"7": hash}},
        "host_key": key, "quoting_key": "", "endorsement_key": "", "certificate": "",
        "quote": {"attest": "", "signature": "0".repeat(128)}});
    serde_json::from_str(&enrolment.to_string()).unwrap()
});

const STATEMENT: &str = "qkernel/1 attestation";
const KEY_TEMPLATE: [u8; 20] =
    [0, 0x23, 0, 0x0b, 0, 5, 4, 0x72, 0, 0, 0, 0x10, 0, 0x18, 0, 0x0b, 0, 3, 0, 0x10];
