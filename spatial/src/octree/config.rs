//! The settings of an octree.

use crate::geometry::Aabb;
use crate::scene::SceneError;

/// How an [`Octree`](crate::Octree) divides space. The settings change its speed, never its answers.
///
/// The octree is loose: an object may reach an eighth of a cell's width beyond its cell. By default the depth is 0 to
/// 24, a cell splits above 1,024 objects, and the root cell is fitted to the objects automatically. Without a fixed
/// root, the tree is rebuilt when many objects have left the root. That one insert or move takes time in proportion to
/// the whole scene.
///
/// ```
/// use spaces_spatial::{Aabb, Octree, OctreeConfig, glam::Vec3};
///
/// // A fixed depth: cells 8 units across, however many objects they hold.
/// let world = Aabb::from_center(Vec3::ZERO, Vec3::splat(64.0));
/// let grid = Octree::<u32>::with_config(OctreeConfig::new().root(world)?.depth(4, 4));
/// # Ok::<(), spaces_spatial::SceneError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct OctreeConfig {
    pub(super) root: Option<Aabb>,
    pub(super) min_depth: u8,
    pub(super) max_depth: u8,
    pub(super) bucket_limit: u32,
}

impl OctreeConfig {
    /// No tree is deeper than this. Cells any smaller could not be told apart in `f32`.
    pub const DEPTH_LIMIT: u8 = 24;

    /// The default settings: a root cell that is fitted to the objects, any depth, and up to 1,024 objects in a cell.
    pub const fn new() -> Self {
        Self { root: None, min_depth: 0, max_depth: Self::DEPTH_LIMIT, bucket_limit: 1024 }
    }

    /// Fixes the root as the cube around this box. Objects outside it are still found, but every
    /// query tests them all.
    ///
    /// # Errors
    /// The box is not [valid](Aabb::is_valid).
    pub fn root(self, root: Aabb) -> Result<Self, SceneError> {
        SceneError::check(&root)?;
        Ok(Self { root: Some(root), ..self })
    }

    /// Sets the coarsest and the finest resolution. Cells at a depth less than `min` always split and those at depth
    /// `max` never do; the root is at depth 0. `max` is lowered to [`DEPTH_LIMIT`](Self::DEPTH_LIMIT) if need be, and
    /// `min` to `max`.
    pub fn depth(self, min: u8, max: u8) -> Self {
        let max_depth = max.min(Self::DEPTH_LIMIT);
        Self { min_depth: min.min(max_depth), max_depth, ..self }
    }

    /// Sets how many objects a cell holds before it splits. Cells merge again at half as many. A high limit culls
    /// fastest, and a low one suits many tiny queries.
    pub fn bucket_limit(self, objects: u32) -> Self {
        Self { bucket_limit: objects.max(1), ..self }
    }
}

impl Default for OctreeConfig {
    fn default() -> Self {
        Self::new()
    }
}
