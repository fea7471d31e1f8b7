//! Capabilities, filters and requests. The first line is a request, and each other is a pattern.
#![no_main]

use fastrand::Rng;
use qkernel_charter::{Capabilities, Capability, Filter, Filters, Request};
use qkernel_fuzz::{assert_printable, seed};
use qkernel_scenario::{random_capability, random_filter, random_request};

libfuzzer_sys::fuzz_target!(init: seed("capabilities", seeds()), |input: &str| run(input));

fn run(input: &str) {
    let (request, patterns) = input.split_once('\n').unwrap_or((input, ""));
    let Ok(request) = Request::parse(request).map_err(assert_printable) else { return };
    let patterns = patterns.split('\n').take(12);
    let capabilities: Vec<Capability> =
        patterns.clone().filter_map(|it| it.parse().map_err(assert_printable).ok()).collect();
    let filters: Vec<Filter> =
        patterns.filter_map(|it| it.parse().map_err(assert_printable).ok()).collect();

    for one in &capabilities {
        assert_eq!(one.as_str().parse::<Capability>().as_ref(), Ok(one));
        // To deny what was granted must deny all of it.
        assert!(!one.covers(&request) || one.as_str().parse::<Filter>().unwrap().covers(&request));
        for other in &capabilities {
            let both = one.intersect(other);
            assert_eq!(both, other.intersect(one));
            assert_eq!(one.includes(other), both.as_ref() == Some(other));
            let is_covered = both.is_some_and(|both| both.covers(&request));
            assert_eq!(is_covered, one.covers(&request) && other.covers(&request));
        }
    }

    // Each index must answer as a look at every pattern does.
    let is_covered = capabilities.iter().any(|it| it.covers(&request));
    let index: Capabilities = capabilities.iter().cloned().collect();
    assert_eq!(index.covering(&request).is_some(), is_covered);
    assert_eq!(Capability::minimal(capabilities).iter().any(|it| it.covers(&request)), is_covered);
    let is_filtered = filters.iter().any(|it| it.covers(&request));
    assert_eq!(Filters::from_iter(filters).covering(&request).is_some(), is_filtered);
}

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let mut rng = Rng::with_seed(0);
    (0..200).map(move |_| {
        let lines = [random_request, random_capability, random_capability, random_filter];
        lines.map(|line| line(&mut rng)).join("\n").into_bytes()
    })
}
