//! Tests of the fold and the decision, through the public API.
#![cfg(test)]

mod anchors;
mod answers;
mod capabilities;
mod conformance;
mod council;
mod enclaves;
mod grammar;
mod impact;
mod limits;
mod log_names;
mod lookups;
mod malformed;
mod mandates;
mod model;
mod properties;
mod proposals;
mod purity;
mod rejections;
mod reviews;
mod rules;
mod shorthand;
mod stops;
mod values;
