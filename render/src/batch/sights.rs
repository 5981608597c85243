//! What a cull looks for, and which spaces plainly have none of it.

use spaces_ecs::{Space, TableView};
use spaces_spatial::{Aabb, Bounds, Frustum, SpatialIndex, Transform};

use super::run::Placed;
use crate::{lighting::Light, model::Model};

/// What a cull looks for.
#[derive(Clone, Copy, Default)]
pub(super) struct Sights<'a> {
    /// With none, everything is visible.
    pub camera: Option<&'a Frustum>,
    /// Where shadows that fall into view are cast from, if any are wanted. Walls hide nothing from it.
    pub casters: Option<&'a Frustum>,
    pub lights: bool,
}

impl Sights<'_> {
    /// Whether it is plain from a space's current index that nothing of the space is wanted. `confined` is the
    /// latest [set of tables](SpatialIndex::table_set) in which nothing was found to show beyond the index.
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
        if *confined != Some(index.table_set()) {
            *confined = is_confined(space).then_some(index.table_set());
        }
        confined.is_some()
    }
}

/// A broken placement passes this test.
#[inline]
pub(super) fn may_show(frustum: &Frustum, placed: &Aabb) -> bool {
    frustum.intersects(placed) || !placed.is_valid()
}

/// Whether nothing of a space can show, or shine, beyond the bounds of its index.
fn is_confined(space: &Space) -> bool {
    space.tables().filter(|table| !table.entities().is_empty()).all(|table| {
        table.column::<Light>().is_none()
            && (table.column::<Model>().is_none() || is_indexed(&table))
    })
}

pub(super) fn is_indexed(table: &TableView<'_>) -> bool {
    table.column::<Bounds>().is_some() && table.column::<Transform>().is_some()
}
