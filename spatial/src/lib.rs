//! Frustum culling with flat, octree and portal scenes.

mod geometry;
mod scene;

pub use geometry::{Aabb, Eye, Frustum, Outline, Plane, Ray, Segment, Sphere};
pub use glam;
pub use scene::{Found, Handle, Hit, Scene, SceneError};
