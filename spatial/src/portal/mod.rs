//! Interiors: convex rooms joined by convex portals.
//!
//! A `Floorplan` is the graph of rooms and portals, `sight` traces a frustum through that graph, and a
//! `PortalScene` sorts objects into its rooms.

mod grid;
mod plan;
mod quad;
mod scene;
mod sight;
#[cfg(feature = "ecs")]
mod sightlines;

pub use plan::{Doors, Floorplan, PortalId, Ways};
pub use scene::PortalScene;
#[cfg(feature = "ecs")]
pub(crate) use sightlines::Sightlines;
