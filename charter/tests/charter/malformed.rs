//! Entries that break the grammar, and how each is told where.

use qkernel_charter::Message;
use qkernel_scenario::*;
use serde_json::json;

use crate::shorthand::*;

#[test]
fn each_breach_of_the_grammar_is_named_with_its_field() {
    let terms = |more| with(mandate(CLERK, "md-1", &[]), more);
    let remove = |more| with(json!({"type": "remove"}), more);
    let rule = |more| with(json!({"type": "rule", "name": "r", "value": 1}), more);
    let patch = |more| with(json!({"type": "rule_patch", "set": {"r": 1}}), more);
    let enclave = |key: String| json!({"type": "enclave", "name": "e", "key": key});
    let timeout = "call_timeout_seconds";
    for (body, words) in [
        (json!({}), r#"the field "type" is missing"#),
        (json!({"type": "coup"}), r#""coup" is not a type of entry"#),
        (json!({"type": 7}), "in type, a string is needed"),
        (break_glass("realm"), r#"the field "reason" is missing"#),
        (with(revoke("md-1"), json!({"principal": REALM})), r#"the field "reason" is missing"#),
        (break_glass("world"), r#"in target, "world" is not a target"#),
        (terms(json!({"extra": 1})), r#"the field "extra" is unknown here"#),
        (terms(json!({"nonce": "A"})), r#"in nonce, "A" is not a name"#),
        (
            terms(json!({"agent": "tenant-b/a"})),
            "tenant-b/a is not under tenant-a; name it tenant-a/a",
        ),
        (terms(json!({"budget": 5})), "in budget, an object is needed"),
        (
            terms(json!({"budget": {"unit": "usd", "amount": "5"}})),
            "in budget.amount, a whole number",
        ),
        (terms(json!({"capabilities": "fs.read"})), "in capabilities, a list is needed"),
        (terms(json!({"capabilities": ["fs.read", 1]})), "in capabilities, a string is needed"),
        (terms(json!({"capabilities": ["Fs"]})), r#"in capabilities, "Fs" is not a capability"#),
        (terms(json!({"hosts": [HOST, "@ops"]})), r#"in hosts.1, "@ops" is not a Hive account"#),
        (terms(json!({"labels": {"A": "x"}})), r#"in labels, "A" is not a name"#),
        (terms(json!({"labels": {"a": ""}})), r#"in labels.a, "" is not a text"#),
        (
            json!({"type": "principal", "account": TENANT, "kind": "guest"}),
            r#"in kind, "guest" is not one of tenant and counterparty"#,
        ),
        (remove(json!({})), "name exactly one of"),
        (remove(json!({"host": HOST, "enclave": "e"})), "name exactly one of"),
        (remove(json!({"host": HOST, "disown": false})), "in disown, only true is allowed"),
        (remove(json!({"host": HOST, "disown": 1})), "in disown, true or false is needed"),
        (
            remove(json!({"enclave": "e", "disown": true, "reason": "r"})),
            r#"the field "disown" is unknown"#,
        ),
        (rule(json!({})), "give exactly one of"),
        (rule(json!({"range": [1]})), "give exactly one of"),
        (rule(json!({"range": [1, 2], "digest": true})), "give exactly one of"),
        (rule(json!({"range": [2, 3]})), "in value, 1 does not fit; use a number from 2 to 3"),
        (rule(json!({"name": timeout, "range": [0, 9]})), "hosts rely on call_timeout_seconds"),
        (rule(json!({"name": timeout, "value": "a", "choices": ["a"]})), "hosts rely on"),
        (patch(json!({"set": {}})), "in set, name at least one rule"),
        (patch(json!({"host": HOST})), "give both host and agent, or neither"),
        (patch(json!({"agent": CLERK})), "give both host and agent, or neither"),
        (json!({"type": "seat", "replace": []}), "in replace, name at least one seat"),
        (json!({"type": "unseal", "first": 2, "last": 1}), "first is after last"),
        (enclave(format!("02{}", "f".repeat(64))), "in key, this is not a compressed point"),
        (enclave(format!("05{}", &enclave_key()[2..])), "in key, this is not a compressed point"),
        (
            json!({"type": "attestation", "enclave": "e", "block": "0".repeat(40), "quote": "FF"}),
            "in quote, lower-case hex is needed",
        ),
        (
            json!({"type": "genesis", "charter": charter(60), "acts": [break_glass("realm")]}),
            "in acts.0, a genesis holds only",
        ),
    ] {
        assert_rejected(
            Message::parse(&Draft::new(&[], body).json),
            &format!("malformed: {words}"),
        );
    }
}

#[test]
fn json_outside_the_subset_is_told_what_the_subset_is() {
    for (json, words) in [
        ("null", "expected a string, a boolean, a list, an object or a whole number"),
        (r#"{"a":1,"b":2,"a":3}"#, r#"the key "a" is repeated"#),
        (r#"["\t"]"#, "a string holds a control character"),
    ] {
        let said = Message::parse(json).unwrap_err().to_string();
        assert!(
            said.starts_with("the entry is not strict JSON: ") && said.contains(words),
            "{said}"
        );
    }
}
