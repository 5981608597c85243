//! Frustum culling and spatial queries, with or without `spaces-ecs`.
//!
//! A [`Scene`] holds boxes with ids of any type, and finds those that a [`Frustum`] may show or that a
//! box, sphere or ray touches. There are four kinds: [`FlatScene`] for things that move, [`Octree`] for
//! things that mostly do not, [`PortalScene`] for interiors, and [`NestedScene`] for any of them inside
//! each other.
//!
//! The feature `ecs` adds `Transform` and `Bounds`, a `SpatialIndex` for each space that keeps itself
//! up to date, collisions, casts, and spawn waves.

// Some of the SIMD helpers serve only the index.
#![cfg_attr(not(feature = "ecs"), allow(dead_code))]

// The layers, from the bottom up. Each uses only those before it, which `.ci/layers` checks.
mod util;

mod geometry;

mod scene;

mod octree;

mod portal;

mod nested;

#[cfg(feature = "ecs")]
mod components;

#[cfg(feature = "ecs")]
mod hierarchy;

#[cfg(feature = "ecs")]
mod catalog;

#[cfg(feature = "ecs")]
mod index;

#[cfg(feature = "ecs")]
mod collision;
#[cfg(feature = "ecs")]
mod waves;

#[cfg(feature = "script")]
mod scripts;
#[cfg(feature = "ecs")]
mod types;

pub use geometry::spawn_grid::{SpawnError, SpawnGrid};
pub use geometry::{
    Aabb, Convex, Eye, Frustum, Outline, Plane, Polygon, PolygonError, Ray, Segment, Sphere,
};
pub use glam;
pub use nested::{Member, NestedScene, Part};
pub use octree::{Octree, OctreeConfig};
pub use portal::{Doors, Floorplan, PortalId, PortalScene, Ways};
pub use scene::{FlatScene, Found, Hit, ObjectHandle, RoomId, Scene, SceneError, Seen};

#[cfg(feature = "script")]
pub use scripts::add_functions;
#[cfg(feature = "ecs")]
pub use {
    collision::{
        Cast, CastHit, Casts, Collider, Colliders, CollisionBegan, CollisionEnded, ContactEvent,
        Contacts, Impact, Shape, Slide, Swept, detect_collisions, outline_colliders,
        update_colliders,
    },
    components::rooms::{Nested, Portal, Room},
    components::transform::{Bounds, Transform},
    index::{Answers, SpatialIndex, update_index, within, world_transform},
    types::plugin,
    waves::{
        NextWave, SpawnArea, SpawnBlocker, Spawner, Wave, WaveEvent, WaveEventKind, WaveProgress,
        outline_spawners, run_waves,
    },
};

/// What the other crates of Spaces call. It is no part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::geometry::placement::{compose, turn};
    pub use crate::util::simd::{Kernel, Lanes, Real, run};
}
