//! Frustum culling with flat, octree and portal scenes.

mod boxes;
mod flat;
mod geometry;
mod octree;
mod probe;
mod scene;
mod simd;

pub use flat::FlatScene;
pub use geometry::{Aabb, Eye, Frustum, Outline, Plane, Ray, Segment, Sphere};
pub use glam;
pub use octree::{Octree, OctreeConfig};
pub use scene::{Found, Handle, Hit, Scene, SceneError};
