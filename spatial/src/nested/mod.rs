//! Scenes inside scenes.
//!
//! `tree` holds the parts and keeps their bounds in step, `cull` follows sight in and out of them,
//! `local` carries a query into a part, and `scene` answers the queries.
//! Nothing recurses, so any depth is safe.

mod cull;
mod local;
mod scene;
mod tree;

pub use tree::{Member, NestedScene, Part};
#[cfg(feature = "ecs")]
pub(crate) use {
    cull::{Joint, Nest, PartIndex, Walk, Way},
    local::{LocalRay, LocalRegion},
    tree::placed_extent,
};
