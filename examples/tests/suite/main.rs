//! The tests of the programs, a module for each.
#![allow(clippy::explicit_write, reason = "the harness would hide a skip told by `eprintln!`")]

mod characters;
mod crypt;
mod desk;
mod stored;
mod stress;
mod viewer;

#[test]
fn the_tutorials_code_is_the_example_that_is_run() {
    let blocks = include_str!("../../../docs/tutorial.md").split("```rust,ignore\n").skip(1);
    let blocks = Vec::from_iter(blocks.filter_map(|block| block.split("```").next()));
    assert_eq!(blocks.join("\n"), include_str!("../../examples/tutorial.rs"));
}
