//! Scenes inside scenes.
//!
//! Each scene in the tree is a *part*. `tree` holds the parts and keeps their bounds up to date, `cull` traces
//! visibility into and out of them, `local` converts a query to a part's coordinates, and `scene` answers the queries.
//! Nothing recurses, so no depth of nesting can overflow the stack.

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
