//! Fuzzes operations on spaces, and compares the results with a *model*: the naive reference implementation that the
//! property tests use.
//!
//! The operations run on three spaces, and on a server with a client. All must agree with their models.
#![no_main]

#[path = "../../ecs/tests/suite/model/mod.rs"]
mod model;

use spaces_ecs::prelude::*;

/// The most operations in one input. The model compares everything after each operation, so longer lists take much time
/// and find little more.
const MOST: usize = 100;

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let mut dice = Random::new(1);
    (1..=20).map(move |size| (0..size * 20).map(|_| dice.random()).collect())
}

libfuzzer_sys::fuzz_target!(init: spaces_fuzz::sow("operations", seeds()), |bytes: &[u8]| {
    let operations: &[model::Operation] = bytes.as_chunks().0;
    model::run(&operations[..operations.len().min(MOST)]);
    model::rules::run(&operations[..operations.len().min(MOST)]);
});
