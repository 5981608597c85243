//! Frustum culling and spatial queries, with or without `spaces-ecs`.
//!
//! A [`Scene`] holds boxes with ids of any type, and finds those that a [`Frustum`] may show or that a
//! box, sphere or ray touches. There are four kinds: [`FlatScene`] for things that move, [`Octree`] for
//! things that mostly do not, [`PortalScene`] for interiors, and [`NestedScene`] for any of them inside
//! each other.
//!
//! The feature `ecs` adds `Transform` and `Bounds`, a `SpatialIndex` for each space that keeps itself
//! up to date, collisions, and spawn waves.

// Some of the SIMD helpers serve only the index.
#![cfg_attr(not(feature = "ecs"), allow(dead_code))]

mod boxes;
mod flat;
mod geometry;
mod nested;
mod octree;
mod once;
mod portal;
mod probe;
mod scene;
mod simd;
mod spawn_grid;

#[cfg(feature = "ecs")]
mod collision;
#[cfg(feature = "ecs")]
mod index;
#[cfg(feature = "ecs")]
mod packed;
#[cfg(feature = "ecs")]
mod placement;
#[cfg(feature = "ecs")]
mod problem;
#[cfg(feature = "ecs")]
mod rooms;
#[cfg(feature = "ecs")]
mod transform;
#[cfg(feature = "ecs")]
mod types;
#[cfg(feature = "ecs")]
mod waves;

pub use flat::FlatScene;
pub use geometry::{
    Aabb, Convex, Eye, Frustum, Outline, Plane, Polygon, PolygonError, Ray, Segment, Sphere,
};
pub use glam;
pub use nested::{Member, NestedScene, Part};
pub use octree::{Octree, OctreeConfig};
pub use portal::{Doors, Floorplan, PortalId, PortalScene, Ways};
pub use scene::{Found, Hit, ObjectHandle, RoomId, Scene, SceneError, Seen};
pub use spawn_grid::{SpawnError, SpawnGrid};

#[cfg(feature = "ecs")]
pub use {
    collision::{
        Collider, CollisionBegan, CollisionEnded, Contacts, Shape, detect_collisions,
        outline_colliders,
    },
    index::{SpatialIndex, update_index},
    rooms::{Nested, Portal, Room},
    transform::{Bounds, Transform},
    types::add_types,
    waves::{
        NextWave, SpawnArea, SpawnBlocker, Spawner, Wave, WaveEvent, WaveEventKind, WaveProgress,
        outline_spawners, run_waves,
    },
};
