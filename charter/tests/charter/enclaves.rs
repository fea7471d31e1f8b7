//! What enclaves sign, their TPM quotes, and attestations.

use p256::ecdsa::SigningKey;
use p256::ecdsa::signature::Signer;
use qkernel_charter::{Attestation, BlockId, EntryId, Hash, PatchVerdict, Signature};
use qkernel_scenario::*;
use serde_json::{Value, json};

use crate::shorthand::*;

/// A TPMS_QUOTE_INFO with two banks of PCRs and a short digest.
const PCRS: [u8; 18] = [0, 0, 0, 2, 0, 11, 3, 1, 2, 3, 0, 4, 1, 9, 0, 2, 0xaa, 0xbb];

fn measured() -> Value {
    json!({"type": "enclave", "name": "tpm", "key": enclave_key(), "measurement": Hash::of(&PCRS)})
}

fn quote_of(statement: &str) -> Vec<u8> {
    let head = b"\xff\x54\x43\x47\x80\x18\0\x02id\0\x20";
    [&head[..], &Hash::of(statement.as_bytes()).0, &[7; 25], &PCRS].concat()
}

fn sign(bytes: &[u8]) -> Signature {
    let key = SigningKey::from_slice(&Hash::of(ENCLAVE.as_bytes()).0).unwrap();
    let signature: p256::ecdsa::Signature = key.sign(bytes);
    Signature(signature.to_bytes().into())
}

#[test]
fn enclaves_vouch_for_the_documented_lines() {
    let (ones, twos) = ("1".repeat(64), "2".repeat(64));
    for (pass, word) in [(true, "pass"), (false, "fail")] {
        assert_eq!(
            PatchVerdict::statement(EntryId([0; 32]), EntryId([0x11; 32]), pass, Hash([0x22; 32])),
            format!("qkernel/1 verdict\n{ZEROS}\n{ones}\n{word}\n{twos}")
        );
    }
    assert_eq!(
        Attestation::statement(EntryId([0; 32]), BlockId([0x11; 20])),
        format!("qkernel/1 attestation\n{ZEROS}\n{ones:.40}")
    );
}

#[test]
fn a_quote_must_be_whole_and_of_this_statement_software_and_key() {
    let mut story = Story::founded();
    story.enact(measured());
    let enclave = story.realm.enclave("tpm").unwrap();
    let (good, prefix) = (quote_of("so"), "not_vouched: the enclave tpm does not vouch for this:");
    let signature = sign(&good);
    enclave.vouches("so", Some(good.as_slice()), signature).unwrap();

    let flipped = |at: usize| {
        let mut quote = good.clone();
        quote[at] ^= 1;
        quote
    };
    let cut = (0..good.len()).map(|length| good[..length].to_vec());
    let broken = cut.chain((0..6).map(flipped)).chain([[good.as_slice(), &[0]].concat()]);
    for (quote, cause) in broken.map(|quote| (quote, "the quote is not a whole TPM quote")).chain([
        (quote_of("otherwise"), "the quote was made for another statement"),
        (flipped(good.len() - 1), "the quote shows other software"),
        (flipped(50), "the signature is not by its registered key"),
    ]) {
        let verdict = enclave.vouches("so", Some(quote.as_slice()), signature);
        assert_rejected(verdict, &format!("{prefix} {cause}"));
    }
    let unquoted = enclave.vouches("so", None, sign(b"so"));
    assert_rejected(unquoted, &format!("{prefix} it is registered with a measurement"));
}

#[test]
fn an_enclave_with_no_measurement_signs_the_statement_and_sends_no_quote() {
    let story = Story::founded();
    let (enclave, quote) = (story.realm.enclave(ENCLAVE).unwrap(), quote_of("so"));
    enclave.vouches("so", None, sign(b"so")).unwrap();
    assert_rejected(enclave.vouches("so", None, sign(b"otherwise")), "not_vouched");
    assert_rejected(enclave.vouches("so", None, Signature([0; 64])), "not_vouched");
    assert_rejected(enclave.vouches("so", Some(quote.as_slice()), sign(&quote)), "not_vouched");
}

#[test]
fn an_attestation_comes_from_a_running_host_and_lasts_until_the_enclave_is_replaced() {
    let mut story = Story::founded();
    story.enact(measured());
    story.enact(break_glass("host:spare-host"));
    let block = BlockId([1; 20]);
    let quote = quote_of(&Attestation::statement(story.realm.genesis().unwrap().entry, block));
    let good = json!({
        "type": "attestation", "enclave": "tpm", "block": block, "quote": hex::encode(&quote), "signature": sign(&quote),
    });
    for (signer, changes, expected) in [
        (OPS, json!({}), "no_host_signed"),
        (SECOND_HOST, json!({}), "no_host_signed"),
        (HOST, json!({"enclave": "other"}), "unknown_enclave"),
        (HOST, json!({"enclave": ENCLAVE}), "not_vouched"),
        (HOST, json!({"block": BlockId([2; 20])}), "not_vouched"),
    ] {
        assert_rejected(story.send(&[signer], with(good.clone(), changes)), expected);
    }
    assert!(story.realm.attestation("tpm").is_none());

    story.apply(Draft::new(&[HOST], good).by_posting()).unwrap();
    let (attestation, stamp) = story.realm.attestation("tpm").unwrap();
    assert_eq!((attestation.block, &attestation.quote, stamp.block), (block, &quote, story.block));
    story.enact(measured());
    assert!(story.realm.attestation("tpm").is_none());
    story.enact(json!({"type": "remove", "enclave": ENCLAVE}));
    assert_eq!(texts(story.realm.enclaves().map(|enclave| &enclave.name)), ["tpm"]);
}

#[test]
fn a_measured_enclaves_verdict_comes_with_its_quote() {
    let mut story = Story::founded();
    story.enact(measured());
    let patch = json!({"type": "rule_patch", "set": {"call_timeout_seconds": 30}});
    let (id, founding) = (story.propose(&[OPS], patch).unwrap(), story.realm.genesis().unwrap());
    let unquoted = with(patch_verdict(&story.realm, id, true), json!({"enclave": "tpm"}));
    assert_rejected(story.send(&[HOST], unquoted.clone()), "not_vouched");

    let report = Hash([3; 32]);
    let quote = quote_of(&PatchVerdict::statement(founding.entry, id, true, report));
    let proof = json!({"report": report, "quote": hex::encode(&quote), "signature": sign(&quote)});
    story.send(&[HOST], with(unquoted, proof)).unwrap();
    assert_eq!(story.realm.proposal(id).unwrap().stage.name(), "open");
}
