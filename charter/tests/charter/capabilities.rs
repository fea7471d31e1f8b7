//! Covering and intersecting, and that the indexes agree with the plain definitions.

use fastrand::Rng;
use qkernel_charter::{Capabilities, Capability, Filter, Request};
use qkernel_scenario::{Story, random_capability, random_filter, random_request};

use crate::shorthand::CLERK;

fn capability(text: &str) -> Capability {
    text.parse().unwrap()
}

#[test]
fn a_capability_covers_by_whole_segments() {
    for (granted, request, covers) in [
        ("fs.read:/data/ledger", "fs.read:/data/ledger/q1.csv", true),
        ("fs.read:/data/ledger/", "fs.read:/data/ledger", true),
        ("fs.read:/data/ledger", "fs.read:/data/ledger-old", false),
        ("fs.read:/data", "fs.read:/DATA", false),
        ("fs.read:/data", "fs.read", false),
        ("fs.read:/", "fs.read:/etc", true),
        ("fs.read:/", "fs.read:etc", false),
        ("fs.read:*/x", "fs.read:/x", true),
        ("fs.read:/a/b", "fs.read:/a/*", false),
        ("fs.*", "fs.meta.stat", true),
        ("fs.*", "fs", false),
        ("*", "anything:at/all", true),
    ] {
        assert_eq!(
            capability(granted).covers(&Request::parse(request).unwrap()),
            covers,
            "{granted} and {request}"
        );
    }
}

#[test]
fn malformed_capabilities_filters_and_requests_are_told_why() {
    for text in [
        "",
        "fs.",
        "Fs.read",
        "*.read",
        "fs.read:",
        "fs.read://",
        "fs.read:/a/../b",
        "fs.read:/a*",
        "fs.read:/**",
    ] {
        assert!(text.parse::<Capability>().is_err(), "{text}");
    }
    for text in [
        "fs.*",
        "fs.read:/a/./b",
        "fs.read:/a\n",
        "fs.read:/\u{9f}",
        &format!("a:{}", "x".repeat(4095)),
    ] {
        assert!(Request::parse(text).is_err(), "{text}");
    }
    assert_eq!(
        "fs.read:/srv/**.pem".parse::<Filter>().unwrap_err().to_string(),
        "\"fs.read:/srv/**.pem\" is not a filter: ** must be a whole segment, as in /srv/**/*.pem"
    );
}

#[test]
fn an_intersection_covers_exactly_what_both_sides_cover() {
    let mut rng = Rng::with_seed(1);
    let mut hits = 0;
    for _ in 0..3000 {
        let (one, other) =
            (capability(&random_capability(&mut rng)), capability(&random_capability(&mut rng)));
        let both = one.intersect(&other);
        assert_eq!(both, other.intersect(&one));
        for text in (0..20).map(|_| random_request(&mut rng)) {
            let Ok(request) = Request::parse(&text) else { continue };
            let expected = one.covers(&request) && other.covers(&request);
            assert_eq!(
                both.as_ref().is_some_and(|both| both.covers(&request)),
                expected,
                "{one} and {other} on {text}"
            );
            hits += usize::from(expected);
        }
    }
    assert!(hits > 500);
}

#[test]
fn the_index_finds_a_capability_exactly_when_a_scan_would() {
    let mut rng = Rng::with_seed(2);
    let deep = "fs.write:/a/a/a/a/a/a/a/a/a/a";
    for _ in 0..1000 {
        let mut list: Vec<Capability> =
            (0..rng.u8(..12)).map(|_| capability(&random_capability(&mut rng))).collect();
        list.push(capability(deep));
        let index: Capabilities = list.iter().cloned().collect();
        let near_deep = [format!("{deep}/b"), format!("{deep}b")];
        for text in (0..30).map(|_| random_request(&mut rng)).chain(near_deep) {
            let Ok(request) = Request::parse(&text) else { continue };
            assert_eq!(
                index.covering(&request).is_some(),
                list.iter().any(|item| item.covers(&request)),
                "{list:?} on {text}"
            );
        }
    }
}

#[test]
fn every_capability_of_a_long_mandate_counts() {
    let held: Vec<String> = (0..200).map(|number| format!("fs.read:/{number}")).collect();
    let mut story = Story::founded();
    story.commission(CLERK, "md-1", &held.iter().map(String::as_str).collect::<Vec<_>>());
    for request in &held {
        assert_eq!(story.reason(CLERK, request), "granted", "{request}");
    }
}

#[test]
fn a_filter_matches_as_trying_every_split_would() {
    fn glob(pattern: &[u8], text: &[u8]) -> bool {
        match pattern.split_first() {
            None => text.is_empty(),
            Some((b'*', rest)) => (0..=text.len()).any(|skip| glob(rest, &text[skip..])),
            Some((byte, rest)) => {
                text.first().is_some_and(|first| first.eq_ignore_ascii_case(byte))
                    && glob(rest, &text[1..])
            }
        }
    }
    fn leads(patterns: &[&str], segments: &[&str]) -> bool {
        match patterns.split_first() {
            None => true,
            Some((&"**", rest)) => (0..=segments.len()).any(|skip| leads(rest, &segments[skip..])),
            Some((pattern, rest)) => {
                segments.first().is_some_and(|first| glob(pattern.as_bytes(), first.as_bytes()))
                    && leads(rest, &segments[1..])
            }
        }
    }
    let mut rng = Rng::with_seed(3);
    let mut hits = 0;
    for _ in 0..3000 {
        let filter: Filter = random_filter(&mut rng).parse().unwrap();
        for text in (0..20).map(|_| random_request(&mut rng)) {
            let Ok(request) = Request::parse(&text) else { continue };
            let resource = text
                .split_once(':')
                .map(|(_, resource)| resource.strip_suffix('/').unwrap_or(resource));
            let segments: Vec<&str> =
                resource.into_iter().flat_map(|resource| resource.split('/')).collect();
            let expected = capability(filter.action()).covers(&request)
                && (segments.is_empty()
                    || leads(&filter.segments().collect::<Vec<_>>(), &segments));
            assert_eq!(filter.covers(&request), expected, "{filter} on {text}");
            hits += usize::from(expected && !segments.is_empty());
        }
    }
    assert!(hits > 1000);
}

#[test]
fn a_minimal_list_keeps_only_what_nothing_else_includes() {
    let list =
        ["fs.read:/a/b", "fs.*:/a", "fs.read:/ab", "fs.*:/a/", "net.get:*/x", "net.get:host/x/y"]
            .map(capability);
    assert_eq!(
        Capability::minimal(list.to_vec()),
        ["fs.*:/a", "fs.read:/ab", "net.get:*/x"].map(capability)
    );
}
