//! Finds the lights of a table that may shine on something in view.

use glam::{Affine3A, Vec3};
use spaces_ecs::TableView;
use spaces_spatial::{Aabb, Bounds, Frustum, SpatialIndex, Transform};

use crate::lighting::{Light, PlacedLight};

/// Appends to `lights` each light of the table that may shine on something in view. `is_found` says whether the spatial
/// index found a row to be visible. A row that was not found is skipped only if its `Bounds` contain the light's whole
/// range.
pub(super) fn gather(
    (table, index, placement): (&TableView<'_>, &SpatialIndex, &Affine3A),
    frustum: Option<&Frustum>,
    is_found: impl Fn(usize) -> bool,
    lights: &mut Vec<PlacedLight>,
) {
    let transforms = table.column::<Transform>();
    // The index ignores the bounds of an entity that has no transform.
    let bounds = if transforms.is_some() { table.column::<Bounds>() } else { None };
    let rows = table.entities().iter().zip(table.column::<Light>().unwrap_or_default());
    for (row, (entity, light)) in rows.enumerate() {
        let own = || transforms.map_or(Affine3A::IDENTITY, |all| all[row].to_affine());
        let local = index.last_world_transform(entity).unwrap_or_else(own);
        let is_held = |all: &[Bounds]| {
            let Aabb { min, max } = all[row].0;
            // Allow a little less than the range, since a rotation adds rounding error to the
            // scale.
            (-min).min(max).min_element() * scales(&local).min_element() >= light.range * 0.999
        };
        if !is_found(row) && bounds.is_some_and(is_held) {
            continue;
        }
        let (world, range) = (*placement * local, light.range * scales(placement).max_element());
        let position = Vec3::from(world.translation);
        let reach = Aabb::from_center(position, Vec3::splat(range));
        if range > 0.0
            && position.is_finite()
            && frustum.is_none_or(|frustum| frustum.intersects(&reach))
        {
            let direction = Vec3::from(-world.z_axis).normalize_or(Vec3::NEG_Z);
            lights.push(PlacedLight { light: Light { range, ..*light }, position, direction });
        }
    }
}

fn scales(transform: &Affine3A) -> Vec3 {
    Vec3::from([transform.x_axis, transform.y_axis, transform.z_axis].map(|axis| axis.length()))
}
