//! Frustum culling with flat, octree and portal scenes.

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

pub use flat::FlatScene;
pub use geometry::{
    Aabb, Convex, Eye, Frustum, Outline, Plane, Polygon, PolygonError, Ray, Segment, Sphere,
};
pub use glam;
pub use nested::{Member, NestedScene, Part};
pub use octree::{Octree, OctreeConfig};
pub use portal::{Doors, Floorplan, PortalId, PortalScene, Ways};
pub use scene::{Found, Handle, Hit, RoomId, Scene, SceneError, Seen};
