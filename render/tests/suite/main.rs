//! The tests of `spaces-render`, a module for each topic.
#![allow(clippy::explicit_write, reason = "the harness would hide a skip told by `eprintln!`")]

mod animation;
mod assets;
mod batching;
mod camera;
mod crowd;
mod detail;
#[cfg(feature = "gpu")]
mod drawing;
#[cfg(feature = "gpu")]
mod failures;
mod levels;
mod order;
mod out_of_view;
#[cfg(feature = "gpu")]
mod pictures;
#[cfg(feature = "prefab")]
mod scene_files;
#[cfg(feature = "gpu")]
mod shading;
#[cfg(feature = "gpu")]
mod stages;
#[cfg(feature = "gpu")]
mod studio;
#[cfg(all(feature = "gpu", feature = "text"))]
mod text;
#[cfg(feature = "gpu")]
mod views;
