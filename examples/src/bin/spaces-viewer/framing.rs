//! Where the camera starts, whatever the size of what it is to show.

use spaces_ecs::prelude::*;
use spaces_render::glam::{Affine3A, Vec2, Vec3};
use spaces_render::{Assets, Camera, Lens, Locator, Model};
use spaces_spatial::{Aabb, Bounds, Room, Transform};

use crate::fly::Flyer;
use crate::picking::world_transform;

/// The field of view for looking at a model. It is narrower, and so distorts less, than the field
/// of view for walking through a level.
const MODEL_FOV: f32 = 0.6;

/// The most models that are examined to tell which way the whole space faces.
const MOST_MODELS: usize = 32;

/// Chooses the starting camera. It is the space's first camera in whose view the contents are more than a speck.
/// Otherwise it stands at the first `Locator` (a named position in a level) or room. Failing those, it looks at the
/// whole space.
pub fn start_in(space: &Space, assets: &Assets, aspect: f32) -> Flyer {
    let (all, placed) = (extent(space), |entity| world_transform(space, entity));
    let radius = Some(all.half_size().length()).filter(|radius| radius.is_normal()).unwrap_or(1.0);
    let flyer = |lens, eye, forward| Flyer::new(lens, radius).moved(eye, forward);
    let walking = Lens::Perspective {
        fov_y: std::f32::consts::FRAC_PI_3,
        near: (radius / 500.0).min(0.1),
        far: None,
    };

    let mut cameras = Vec::from_iter(space.view::<(Entity, &Lens)>());
    cameras.sort_by_key(|&(entity, _)| entity);
    for (entity, &lens) in cameras {
        let Some(world) = placed(entity) else { continue };
        // Drop the far plane, since a file's clipping planes may suit only its author's own view.
        let lens = match lens {
            Lens::Perspective { fov_y, near, .. } if fov_y > 0.0 && fov_y < 3.0 && near > 0.0 => {
                Lens::Perspective { fov_y, near, far: None }
            }
            Lens::Perspective { .. } => walking,
            other => other,
        };
        let flyer = Flyer::new(lens, radius).placed(&world);
        let is_speck = matches!(lens, Lens::Perspective { fov_y, .. } if radius < 0.01 * fov_y * all.center().distance(world.translation.into()));
        if space.view::<&Model>().is_empty()
            || (flyer.camera(aspect).frustum().intersects(&all) && !is_speck)
        {
            return flyer;
        }
    }
    if let Some(room) = space.view_filtered::<Entity, With<Room>>().iter().min() {
        let locator = space.view_filtered::<Entity, With<Locator>>().iter().min().and_then(placed);
        let middle = || {
            Some(placed(room)?.transform_point3(space.get::<Room>(room).ok()?.0.bounds().center()))
        };
        if let Some(eye) = locator
            .map(|world| world.translation.into())
            .or_else(middle)
            .filter(|point: &Vec3| point.is_finite())
        {
            // A locator on the floor marks where someone stands, so raise the eye to head height.
            let shape = |(room, Room(shape)): (Entity, &Room)| {
                Some(shape.bounds().transformed(&placed(room)?))
            };
            let mut rooms = space.view::<(Entity, &Room)>().into_iter().filter_map(shape);
            let floored = rooms
                .find(|bounds| bounds.distance_squared(eye) < 0.01 && eye.y - bounds.min.y < 0.2);
            let eye = eye + Vec3::Y * floored.map_or(0.0, |room| room.half_size().y.min(1.7));
            return flyer(walking, eye, (all.center() - eye).with_y(0.0));
        }
    }

    // Models face +Z. A model that lies flat is seen from above, and a model that is thin along X
    // is seen from the side.
    let size = all.half_size();
    let back = match size {
        _ if size.y < size.x.min(size.z) * 0.3 => Vec3::new(0.25, 1.0, 0.9),
        _ if size.x < size.z * 0.4 => Vec3::new(1.0, 0.25, 0.55),
        _ if size.z < size.x.min(size.y) * 0.35 => Vec3::new(0.08, 0.08, 1.0),
        _ => Vec3::new(0.45, 0.35, 1.0),
    };
    let front = front(space, assets).filter(|front| front.dot(back.normalize()) < 0.3);
    let back = front.map_or(back, |front| front + Vec3::new(0.1, 0.15, 0.2));
    let lens = Lens::Perspective { fov_y: MODEL_FOV, near: radius / 200.0, far: None };
    let to_view: Affine3A =
        Camera::new(lens, aspect).looking_from(back, Vec3::ZERO).placement.inverse();
    let slopes = Vec2::new(aspect, 1.0) * (MODEL_FOV / 2.0).tan() * 0.92;
    let needs = all.corners().map(|corner| {
        let at = to_view.transform_vector3(corner - all.center());
        at.z + (at.truncate().abs() / slopes).max_element()
    });
    flyer(
        lens,
        all.center() + back.normalize() * needs.into_iter().fold(radius * 1.1, f32::max),
        -back,
    )
}

/// The direction that most of a small model's surface faces, if there is one. A one-sided sheet
/// would be invisible from behind.
fn front(space: &Space, assets: &Assets) -> Option<Vec3> {
    let (models, mut sum, mut area) = (space.view::<(Entity, &Model)>(), Vec3::ZERO, 0.0);
    for (entity, model) in models.iter().take(MOST_MODELS) {
        let (mesh, world) = (assets.get(model.mesh).ok()?, world_transform(space, entity)?);
        for corners in mesh.indices().as_chunks::<3>().0 {
            let [a, b, c] = corners
                .map(|index| world.transform_vector3(mesh.vertices()[index as usize].position));
            let normal = (b - a).cross(c - a) * world.matrix3.determinant().signum();
            (sum, area) = (sum + normal, area + normal.length());
        }
    }
    if sum.length() > 0.8 * area { sum.try_normalize() } else { None }
}

/// A box around all entities that have `Bounds` or, if there are none, around all that have a
/// `Transform`.
pub fn extent(space: &Space) -> Aabb {
    let around = |boxes: &mut dyn Iterator<Item = (Entity, Aabb)>| {
        let placed = boxes.filter_map(|(entity, bounds)| {
            Some(bounds.transformed(&world_transform(space, entity)?))
        });
        // Leave out entities that are scaled to zero, since they are invisible wherever they are.
        placed
            .filter(|bounds| bounds.is_valid() && bounds.min != bounds.max)
            .reduce(|all, bounds| all.union(&bounds))
    };
    let unit = Bounds::default().0;
    around(
        &mut space
            .view::<(Entity, &Bounds)>()
            .into_iter()
            .map(|(entity, bounds)| (entity, bounds.0)),
    )
    .or_else(|| {
        around(
            &mut space
                .view_filtered::<Entity, With<Transform>>()
                .into_iter()
                .map(|entity| (entity, unit)),
        )
    })
    .unwrap_or(unit)
}
