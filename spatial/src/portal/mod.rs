//! Interiors: convex rooms joined by convex portals.
//!
//! A `Floorplan` is the graph, `sight` follows a frustum through it, and a `PortalScene` sorts
//! objects into its rooms.

mod plan;
mod quad;
mod scene;
mod sight;

pub use plan::{Doors, Floorplan, PortalId, Ways};
pub use scene::PortalScene;
