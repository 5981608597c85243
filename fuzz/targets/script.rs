//! Fuzzes the functions that Luau scripts call on a space. The input chooses the calls and their arguments.
//!
//! Nothing may panic, the space must pass validation, and a fork must replay the calls with the same result.
#![no_main]

#[path = "../../ecs/tests/suite/script/boundary.rs"]
mod boundary;

use spaces_ecs::prelude::*;

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let mut dice = Random::new(1);
    (1..=20).map(move |size| (0..size * 10).map(|_| dice.random()).collect())
}

libfuzzer_sys::fuzz_target!(init: spaces_fuzz::sow("script", seeds()), |bytes: &[u8]| {
    boundary::run(bytes);
});
