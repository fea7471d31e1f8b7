//! Names, targets, bytes, times and lists of patterns, as text and back.

use std::collections::BTreeMap;

use qkernel_charter::{
    Account, AgentId, Anchor, Capabilities, Capability, Ed25519Key, EntryId, Filter, Filters, Hash,
    Name, Outcome, PrincipalKind, Request, Role, Signature, Target, Text, Time, Verdict,
};
use qkernel_scenario::{HOST, host_public_key, host_signer};
use serde_json::json;

use crate::shorthand::{CLERK, LOG, ZEROS, texts};

#[test]
fn each_kind_of_name_has_its_own_alphabet() {
    for (text, is_account, is_name) in [
        ("a-9.bcd", true, true),
        ("9ab", false, true),
        ("ab-", false, true),
        ("abc.de", false, true),
        ("a_b", false, true),
        ("-ab", false, false),
        ("aBc", false, false),
        ("a b", false, false),
    ] {
        assert_eq!(text.parse::<Account>().is_ok(), is_account, "{text}");
        assert_eq!(text.parse::<Name>().is_ok(), is_name, "{text}");
        assert_eq!(format!("{text}/clerk").parse::<AgentId>().is_ok(), is_account, "{text}");
        assert_eq!(format!("tenant-a/{text}").parse::<AgentId>().is_ok(), is_name, "{text}");
    }
}

#[test]
fn a_word_that_is_none_of_the_choices_is_refused_with_them() {
    let refusals = [
        ("x".parse::<Role>().err(), "auditor or member"),
        ("x".parse::<Verdict>().err(), "allow, escalate or deny"),
        ("x".parse::<PrincipalKind>().err(), "tenant or counterparty"),
        ("x".parse::<Outcome>().err(), "upheld, rejected or noted"),
    ];
    for (refusal, choices) in refusals {
        let message = refusal.unwrap().to_string();
        assert!(message.starts_with("\"x\" is not ") && message.ends_with(choices), "{message}");
    }
}

#[test]
fn a_control_character_does_not_hide_behind_another_character() {
    for text in ["\u{1}\u{1}", "\u{7f}\u{7f}", "\u{1}\u{7f}", "\u{1}\u{a9}", "\u{80}\u{80}"] {
        assert!(text.parse::<Text>().is_err(), "{text:?}");
    }
}

#[test]
fn a_text_holds_any_character_but_the_controls() {
    for code in 0..=0x100 {
        let character = char::from_u32(code).unwrap();
        for text in [character.to_string(), format!("a{character}{character}b")] {
            assert_eq!(text.parse::<Text>().is_err(), character.is_control(), "{code:#x}");
        }
    }
}

#[test]
fn an_id_joins_an_account_and_a_name_and_travels_as_that_text() {
    let agent = AgentId::new(&"tenant-a".parse().unwrap(), &"clerk".parse().unwrap());
    assert_eq!([agent.as_str(), agent.principal(), agent.name()], [CLERK, "tenant-a", "clerk"]);
    assert_eq!(format!("{agent:?} {agent:>15}"), r#""tenant-a/clerk"  tenant-a/clerk"#);
    assert_eq!(serde_json::from_value::<AgentId>(json!(agent)).unwrap(), agent);
    assert!(serde_json::from_value::<AgentId>(json!("clerk")).is_err());
}

#[test]
fn a_target_is_a_kind_and_a_name() {
    for text in
        ["realm", "principal:tenant-a", "agent:tenant-a/b", "host:acme-host", "run:a", "grant:b"]
    {
        let target: Target = text.parse().unwrap();
        assert_eq!((target.kind(), target.name()), text.split_once(':').unwrap_or((text, "")));
        assert_eq!(target.to_string(), text);
    }
    for text in ["", "realm:a", "run", "run:", "agent:tenant-a", "seat:acme-ops"] {
        assert!(text.parse::<Target>().is_err(), "{text}");
    }
}

#[test]
fn a_hash_is_sha_256_in_64_lower_case_digits() {
    let digits = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!([Hash::of(b"abc").to_string(), EntryId::of("abc").to_string()], [digits; 2]);
    assert_eq!(digits.parse(), Ok(Hash::of(b"abc")));
    for text in [digits.to_uppercase(), digits[2..].to_owned(), format!("{digits}00")] {
        assert!(text.parse::<Hash>().is_err(), "{text}");
    }
}

#[test]
fn time_moves_in_whole_seconds_and_never_wraps() {
    let at = Time::from_unix;
    assert_eq!([at(-5).plus(7), at(1).plus(u64::MAX)], [at(2), at(i64::MAX)]);
    assert_eq!([3, 5, 9].map(|seconds| at(5).seconds_since(at(seconds))), [2, 0, 0]);
    assert_eq!("2031-02-03T04:05:06Z".parse(), Ok(at(1_927_857_906)));
    for text in ["2031-02-03T04:05:06", "2031-02-03T04:05:06Z0", "2031-+2-03T04:05:06Z"] {
        assert!(text.parse::<Time>().is_err(), "{text}");
    }
}

#[test]
fn a_host_signs_the_documented_lines_with_a_key_that_is_not_weak() {
    let spent = BTreeMap::from(
        [("tenant-b/md-1", 2_u64), ("tenant-a/md-1", 1)]
            .map(|(it, total)| (it.parse().unwrap(), total)),
    );
    let text = Anchor::statement(EntryId([0; 32]), &LOG.parse().unwrap(), 7, Hash([0; 32]), &spent);
    assert_eq!(
        text,
        format!("qkernel/1 anchor\n{ZEROS}\n{LOG}\n7\n{ZEROS}\ntenant-a/md-1=1\ntenant-b/md-1=2")
    );
    let signature = host_signer(HOST)(&text);
    assert!(host_public_key(HOST).verifies(text.as_bytes(), signature));
    assert!(!host_public_key(HOST).verifies(b"other", signature));

    // Lax verifiers take this signature by the neutral point for any message.
    let (mut weak_key, mut for_anything) = ([0; 32], [0; 64]);
    (weak_key[0], for_anything[0]) = (1, 1);
    assert!(!Ed25519Key(weak_key).verifies(text.as_bytes(), Signature(for_anything)));
}

#[test]
fn a_pattern_has_one_spelling_an_action_and_segments() {
    for (text, spelling, action, segments) in [
        ("fs.*", "fs.*", "fs.*", vec![]),
        ("fs.read:/", "fs.read:/", "fs.read", vec![""]),
        ("a_1.b-2:/a/*/", "a_1.b-2:/a/*", "a_1.b-2", vec!["", "a", "*"]),
        ("net.get:host:80/a", "net.get:host:80/a", "net.get", vec!["host:80", "a"]),
    ] {
        let (capability, filter): (Capability, Filter) =
            (text.parse().unwrap(), text.parse().unwrap());
        assert_eq!([capability.as_str(), filter.as_str()], [spelling; 2]);
        assert_eq!([capability.to_string(), filter.to_string()], [spelling; 2]);
        assert_eq!([capability.action(), filter.action()], [action; 2]);
        assert_eq!(Vec::from_iter(capability.segments()), segments);
        assert_eq!(Vec::from_iter(filter.segments()), segments);
    }
    for text in [".fs", "fs..read"] {
        assert!(text.parse::<Capability>().is_err(), "{text}");
    }
}

#[test]
fn a_list_keeps_its_order_and_names_the_item_that_covers() {
    let items = ["net.*", "fs.read:/data", "fs.write:/*/x"];
    let capabilities: Capabilities =
        items.iter().map(|it| it.parse::<Capability>().unwrap()).collect();
    let filters: Filters = items.iter().map(|it| it.parse::<Filter>().unwrap()).collect();
    assert_eq!(texts(capabilities.iter()), items);
    assert_eq!(texts(filters.iter()), items);
    assert_eq!(json!([capabilities, filters]), json!([items, items]));
    assert_eq!(format!("{capabilities:?}"), format!("{items:?}"));
    assert_eq!(capabilities, Capabilities::from_iter(capabilities.iter()));
    assert_ne!(capabilities, Capabilities::default());
    assert_eq!([capabilities.is_empty(), Capabilities::default().is_empty()], [false, true]);
    assert_eq!([filters.is_empty(), Filters::default().is_empty()], [false, true]);
    for (text, action, covering) in [
        ("net.get:a", "net.get", Some(items[0])),
        ("fs.read:/data/a", "fs.read", Some(items[1])),
        ("fs.write:/a/x", "fs.write", Some(items[2])),
        ("fs.write:/a/y", "fs.write", None),
    ] {
        let request = Request::parse(text).unwrap();
        assert_eq!(request.action(), action);
        assert_eq!(capabilities.covering(&request), covering);
        assert_eq!(filters.covering(&request).map(Filter::as_str), covering);
    }
}

#[test]
fn every_item_of_a_list_of_any_length_is_found() {
    for length in [10, 11, 16, 17, 64, 300] {
        let items = texts((0..length).map(|number| format!("fs.read:/data/{number}")));
        let list: Capabilities = items.iter().map(|it| it.parse::<Capability>().unwrap()).collect();
        for item in &items {
            let (below, beside) = (format!("{item}/a"), format!("{item}a"));
            assert_eq!(list.covering(&Request::parse(&below).unwrap()), Some(item.as_str()));
            assert_eq!(list.covering(&Request::parse(&beside).unwrap()), None);
        }
    }
}

#[test]
fn a_filter_with_several_stars_in_a_segment_uses_each_character_once() {
    let filter: Filter = "a:/ab*cd*d*ef".parse().unwrap();
    for (segment, covers) in [
        ("abcddef", true),
        ("AB-CD-D-EF", true),
        ("abcdef", false),
        ("ab--cdef", false),
        ("abcddefg", false),
    ] {
        let text = format!("a:/{segment}");
        assert_eq!(filter.covers(&Request::parse(&text).unwrap()), covers, "{segment}");
    }
}
