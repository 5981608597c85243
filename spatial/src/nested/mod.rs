//! Scenes inside scenes.
//!
//! `tree` holds the parts and keeps their bounds in step, `cull` follows sight in and out of them,
//! and `scene` answers the queries. Nothing recurses, so any depth is safe.

mod cull;
mod scene;
mod tree;

pub use tree::{Member, NestedScene, Part};
#[cfg(feature = "ecs")]
pub(crate) use {
    cull::{Joint, Nest, Walk, Way},
    scene::{local_region, touches_placed},
    tree::placed_extent,
};
