//! The regions that a cull searches, and a quick test for skipping a whole space.

use spaces_ecs::{Space, TableView};
use spaces_spatial::{Aabb, Bounds, Frustum, SpatialIndex, Transform};

use super::run::Placed;
use crate::{lighting::Light, model::Model};

/// The regions that a cull searches, and whether it also collects lights.
#[derive(Clone, Copy, Default)]
pub(super) struct Sights<'a> {
    /// The camera's frustum. With `None`, everything is visible.
    pub camera: Option<&'a Frustum>,
    /// The region from which shadows can fall into view, if shadows are wanted. Rooms and portals do not cull in this
    /// region, since an object behind a wall can still cast a shadow into view.
    pub casters: Option<&'a Frustum>,
    pub lights: bool,
}

impl Sights<'_> {
    /// Whether a space can be skipped, because its up-to-date spatial index shows that it has nothing to draw.
    /// `confined` caches the latest [set of tables](SpatialIndex::table_set_id) for which `is_confined` was true.
    #[inline]
    pub fn pass_over(
        &self,
        Placed { space, placement }: &Placed<'_>,
        index: &SpatialIndex,
        confined: &mut Option<u64>,
    ) -> bool {
        let Some(camera) = self.camera else { return false };
        let placed = index.bounds().transformed(placement);
        let is_in_sight = index.bounds() != Aabb::EMPTY
            && (may_show(camera, &placed)
                || self.casters.is_some_and(|casters| may_show(casters, &placed)));
        if is_in_sight {
            return false;
        }
        if *confined != Some(index.table_set_id()) {
            *confined = is_confined(space).then_some(index.table_set_id());
        }
        confined.is_some()
    }
}

/// Whether a box in the world may be visible. A box that an invalid placement has made invalid
/// counts as visible.
#[inline]
pub(super) fn may_show(frustum: &Frustum, placed: &Aabb) -> bool {
    frustum.intersects(placed) || !placed.is_valid()
}

/// Whether a space has no model or light that could show outside the bounds of its spatial index.
fn is_confined(space: &Space) -> bool {
    space.tables().filter(|table| !table.entities().is_empty()).all(|table| {
        table.column::<Light>().is_none()
            && (table.column::<Model>().is_none() || is_indexed(&table))
    })
}

pub(super) fn is_indexed(table: &TableView<'_>) -> bool {
    table.column::<Bounds>().is_some() && table.column::<Transform>().is_some()
}
