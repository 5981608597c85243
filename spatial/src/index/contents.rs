//! What the index of all but the smallest spaces holds, and the order in which it catches up.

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
    /// Set once the space has had a room, a portal or a nested scene.
    interiors: Option<Box<(Fixtures, Frames)>>,
    pub(super) left_out: LeftOut,
}

impl Contents {
    /// Catches up with the space, and returns whether anything has changed. No transform or parent can have
    /// unless it `is_moved`, and no entity can have another kind unless it is `reshaped`.
    pub(super) fn update(&mut self, news: News<'_>, is_moved: bool, reshaped: bool) -> bool {
        for table in
            news.space.tables().take_while(|_| reshaped).filter(|it| !it.entities().is_empty())
        {
            if Hierarchy::covers(&table) {
                self.hierarchy.get_or_insert_default();
            }
            if Fixtures::covers(&table) {
                self.interiors.get_or_insert_default();
            }
        }
        if let Some(hierarchy) = self.hierarchy.as_mut().filter(|_| is_moved) {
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

    /// The entities whose boxes are not valid, or whose frames are not.
    pub(super) fn invalid(&self) -> impl Iterator<Item = Entity> {
        let frames = self.frames().filter(|frames| frames.any_lost());
        let lost = frames
            .into_iter()
            .flat_map(|frames| self.catalog.in_frames(|part| frames.is_lost(part)));
        self.catalog.invalid().chain(lost)
    }
}
