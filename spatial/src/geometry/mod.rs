//! Shapes, and the tests between them that define what a scene's queries return.
//!
//! Touching counts as overlapping. Every test against a box is monotonic even after rounding: a box that contains
//! another passes whenever the inner one does. That lets a tree accept or reject whole nodes, and still find exactly
//! the objects that testing each one would.

mod aabb;
mod clip;
mod convex;
mod frustum;
pub(crate) mod placement;
mod plane;
mod polygon;
mod ray;
mod segment;
pub(crate) mod spawn_grid;
mod sphere;

pub use aabb::Aabb;
pub(crate) use clip::{Clipper, around};
pub use convex::Convex;
pub use frustum::{Eye, Frustum};
pub use plane::Plane;
pub use polygon::{Polygon, PolygonError};
pub use ray::Ray;
pub use segment::{Outline, Segment};
pub use sphere::Sphere;
