//! The tests of `spaces-render`, a module for each topic.

mod assets;
mod camera;
#[cfg(feature = "gpu")]
mod drawing;
#[cfg(feature = "gpu")]
mod studio;
#[cfg(feature = "gpu")]
mod views;
