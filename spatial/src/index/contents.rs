//! The data of the spatial index in all but the smallest spaces, and the order in which its parts are updated.
//!
//! The `Catalog` stores the entities' bounding boxes, and the `Hierarchy` the transforms that they inherit from
//! parents. `Frames` are the coordinate systems of the world and of each `Nested` entity, and `Fixtures` follows the
//! entities that are rooms, portals or `Nested`.

use spaces_ecs::Entity;

use super::fixtures::Fixtures;
use super::frames::Frames;
use crate::catalog::Catalog;
use crate::components::news::News;
use crate::components::problem::LeftOut;
use crate::components::transform::Bounds;
use crate::geometry::Aabb;
use crate::hierarchy::Hierarchy;

#[derive(Debug, Default)]
pub(super) struct Contents {
    pub(super) catalog: Catalog<Bounds>,
    pub(super) hierarchy: Option<Box<Hierarchy>>,
    /// `None` until the space has had a room, a portal or a `Nested` entity.
    interiors: Option<Box<(Fixtures, Frames)>>,
    pub(super) left_out: LeftOut,
}

impl Contents {
    /// Brings the contents up to date with the space, and returns whether anything has changed. If `is_moved` is
    /// false, no transform or parent has changed. If `reshaped` is false, no entity has changed its set of
    /// components.
    pub(super) fn update(&mut self, news: News<'_>, is_moved: bool, reshaped: bool) -> bool {
        if reshaped {
            for table in news.space.tables().filter(|table| !table.entities().is_empty()) {
                if Hierarchy::covers(&table) {
                    self.hierarchy.get_or_insert_default();
                }
                if Fixtures::covers(&table) {
                    self.interiors.get_or_insert_default();
                }
            }
        }
        if is_moved && let Some(hierarchy) = &mut self.hierarchy {
            hierarchy.update(news);
        }
        let hierarchy = self.hierarchy.as_deref();
        let mut changed = self.catalog.update(news, hierarchy);
        if let Some((fixtures, frames)) = self.interiors.as_deref_mut() {
            fixtures.update(news, hierarchy, frames);
            changed |= frames.update(&self.catalog.extents);
        }
        changed
    }

    #[inline]
    pub(super) fn frames(&self) -> Option<&Frames> {
        self.interiors.as_deref().map(|(_, frames)| frames)
    }

    pub(super) fn bounds(&self) -> Aabb {
        self.frames().map_or(Aabb::EMPTY, Frames::bounds).union(&self.catalog.bounds())
    }

    /// The entities whose boxes are not valid, or that are inside a `Nested` entity whose transform is NaN or infinite.
    pub(super) fn invalid(&self) -> impl Iterator<Item = Entity> {
        let frames = self.frames().filter(|frames| frames.any_lost());
        let lost = frames
            .into_iter()
            .flat_map(|frames| self.catalog.in_frames(|part| frames.is_lost(part)));
        self.catalog.invalid().chain(lost)
    }
}
