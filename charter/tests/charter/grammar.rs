//! The wire grammar, founding, and the state digest.

use qkernel_charter::{Hash, Message, Realm, Time, Visible};
use qkernel_scenario::*;
use serde_json::json;

#[test]
fn json_that_two_parsers_could_read_differently_is_rejected() {
    let commit = |extra: &str| {
        format!(r#"{{"realm":"acme","type":"commit","proposal":"{}"{extra}}}"#, "0".repeat(64))
    };
    assert!(Message::parse(&commit(r#","nonce":"a""#)).is_ok());
    for extra in [
        r#","realm":"acme""#,
        r#","\u0072ealm":"acme""#,
        r#","nonce":null"#,
        r#","nonce":"\ud800""#,
        r#","nonce":"a\n""#,
        ",\"nonce\":\"a\u{7f}\"",
        ",\"a\u{85}\":\"a\"",
        ",",
    ] {
        assert_eq!(Message::parse(&commit(extra)).unwrap_err().code(), "bad_json", "{extra}");
    }
    assert_eq!(Message::parse(&format!("\u{feff}{}", commit(""))).unwrap_err().code(), "bad_json");
    assert_eq!(Message::parse(&commit(&" ".repeat(8192))).unwrap_err().code(), "too_large");
    let rule = |value| {
        format!(
            r#"{{"realm":"acme","type":"rule","name":"r","reason":"x","range":[0,9007199254740991],"value":{value}}}"#
        )
    };
    assert!(Message::parse(&rule("9007199254740991")).is_ok());
    for number in ["9007199254740992", "-0", "1.0", "1e2"] {
        assert_eq!(Message::parse(&rule(number)).unwrap_err().code(), "bad_json", "{number}");
    }
}

#[test]
fn a_rejection_names_the_field_and_what_would_do() {
    let mut terms = mandate("tenant-a/clerk", "md-1", &["fs.read"]);
    terms["budget"]["unit"] = json!("US$\u{202e}");
    assert_eq!(
        Story::founded().send(&[TENANT], terms).unwrap_err().to_string(),
        r#"in budget.unit, "US$\u{202e}" is not a name: use 1 to 64 of a-z, 0-9, ., _ and -, starting with a letter or digit"#
    );
}

#[test]
fn a_grant_with_a_filter_that_cannot_be_read_is_rejected_whole() {
    let grant = json!({"type": "platform_grant", "part": "srv", "allow": ["fs.read:/srv"], "deny": ["fs.read:/srv/**.pem"]});
    let rejection = Story::founded().propose(&SEATS, grant).unwrap_err().to_string();
    assert!(
        rejection.starts_with("in deny.0, \"fs.read:/srv/**.pem\" is not a filter"),
        "{rejection}"
    );
}

#[test]
fn a_time_is_a_real_instant_in_one_spelling() {
    for text in ["0001-01-01T00:00:00Z", "2032-02-29T23:59:59Z", "9999-12-31T23:59:59Z"] {
        assert_eq!(text.parse::<Time>().unwrap().to_string(), text);
    }
    assert_eq!("1970-01-02T00:00:01Z".parse::<Time>().unwrap().unix(), 86_401);
    for text in [
        "0000-01-01T00:00:00Z",
        "2031-02-29T00:00:00Z",
        "2031-06-30T23:59:60Z",
        "2031-01-01T00:00:00+00:00",
        "2031-01-01t00:00:00z",
    ] {
        assert!(text.parse::<Time>().is_err(), "{text}");
    }
}

#[test]
fn hidden_characters_are_spelt_out_and_others_left_alone() {
    assert_eq!(
        Visible("é\"\\ 語\u{1b}[2J\u{200b}\u{2066}\u{3164}").to_string(),
        r#"é"\ 語\u{1b}[2J\u{200b}\u{2066}\u{3164}"#
    );
}

#[test]
fn a_genesis_needs_every_seat_and_every_act_to_hold() {
    let mut story = Story::unfounded(Time::from_unix(0));
    let mut short_of_a_seat = genesis(TIMELOCK, &[]);
    short_of_a_seat.active.retain(|signer| signer != VENDOR);
    assert_eq!(
        story.apply(short_of_a_seat).unwrap_err().to_string(),
        "acme-vendor must sign this with its active key"
    );

    let acts =
        [founding_acts(), vec![json!({"type": "host", "account": OPS, "key": "0".repeat(64)})]]
            .concat();
    assert_eq!(
        story.apply(genesis(TIMELOCK, &acts)).unwrap_err().to_string(),
        "act 8 of the genesis is invalid: acme-ops is a seat, so it cannot also be a host; use another account"
    );
    assert!(story.realm.principals().is_empty());

    story.apply(genesis(TIMELOCK, &[])).unwrap();
    assert_eq!(story.apply(genesis(60, &[])).unwrap_err().code(), "already_founded");
}

#[test]
fn a_pinned_realm_takes_no_other_genesis() {
    let (ours, theirs) = (genesis(TIMELOCK, &[]), genesis(60, &[]));
    let mut realm = Realm::new(REALM.parse().unwrap(), Some(ours.id()));
    assert_eq!(
        realm.apply(&theirs.in_block(1, Time::from_unix(3))).unwrap_err().code(),
        "other_genesis"
    );
    realm.apply(&ours.in_block(2, Time::from_unix(6))).unwrap();
}

#[test]
fn a_charter_under_which_one_seat_could_act_or_block_is_rejected() {
    for (field, value, words) in [
        ("emergency", 3, "could act alone"),
        ("ordinary", 6, "could both decide"),
        ("charter", 10, "could not be replaced"),
    ] {
        let mut flawed = charter(TIMELOCK);
        flawed["thresholds"][field] = json!(value);
        let rejection = Story::founded()
            .propose(&SEATS, json!({"type": "charter", "charter": flawed}))
            .unwrap_err();
        assert!(rejection.to_string().contains(words), "{rejection}");
    }
}

#[test]
fn the_digest_is_the_documented_chain_of_hashes() {
    let mut story = Story::founded();
    let previous = story.realm.digest();
    let mut draft = Draft::new(&[], mandate("tenant-a/clerk", "md-1", &["fs.read"]));
    (draft.active, draft.posting) = (vec![TENANT.into(), EXEC.into()], vec![HOST.into()]);
    let id = story.apply(draft).unwrap().id;

    let preimage = [
        b"\0\0\0\x20".as_slice(),
        &previous.0,
        b"\0\0\0\x04\0\0\0\x02",
        b"\0\0\0\x08",
        &story.time.unix().to_be_bytes(),
        b"\0\0\0\x02\0\0\0\x09acme-exec\0\0\0\x08tenant-a",
        b"\0\0\0\x01\0\0\0\x09acme-host",
        b"\0\0\0\x20",
        &id.0,
    ];
    assert_eq!(story.realm.digest(), Hash::of(&preimage.concat()));
}

#[test]
fn a_time_as_people_type_it_is_the_same_instant_or_an_error() {
    let midnight: Time = "2031-01-31T00:00:00Z".parse().unwrap();
    for text in
        ["2031-01-31", " 2031-01-31 00:00 ", "2031-01-31T02:00:00+02:00", "2031-01-31t00:00:00.4z"]
    {
        assert_eq!(Time::typed(text), Ok(midnight), "{text}");
    }
    for text in ["", "31/01/2031", "2031-02-30", "2031-01-31T00:00[Asia/Tokyo]"] {
        assert!(
            Time::typed(text).unwrap_err().to_string().contains("2031-01-31T09:30:00Z"),
            "{text}"
        );
    }
}
