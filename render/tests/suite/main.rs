//! The tests of `spaces-render`, a module for each topic.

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
