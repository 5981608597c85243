//! The tests of `spaces-render`, a module for each topic.
#![allow(clippy::explicit_write, reason = "the harness would hide a skip told by `eprintln!`")]

mod assets;
mod batching;
mod camera;
mod crowd;
#[cfg(feature = "gpu")]
mod drawing;
mod levels;
#[cfg(feature = "gpu")]
mod pictures;
#[cfg(feature = "gpu")]
mod studio;
#[cfg(feature = "gpu")]
mod views;
