//! Where the camera starts, whatever the size of what it is to show.

use spaces_ecs::prelude::*;
use spaces_render::glam::{Affine3A, Vec2, Vec3};
use spaces_render::{Camera, Lens, Locator, Model};
use spaces_spatial::{Aabb, Bounds, Room, Transform};

use crate::fly::Flyer;
use crate::picking::world_transform;

/// The field of view for a model, which distorts less than that for a walk.
const MODEL_FOV: f32 = 0.6;

/// At the space's first camera that sees anything, or its first locator or room; failing those, looking at all of it.
pub fn start_in(space: &Space, aspect: f32) -> Flyer {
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
        // A file's planes may suit only its maker's own view.
        let lens = match lens {
            Lens::Perspective { fov_y, near, .. } if fov_y > 0.0 && fov_y < 3.0 && near > 0.0 => {
                Lens::Perspective { fov_y, near, far: None }
            }
            Lens::Perspective { .. } => walking,
            other => other,
        };
        let flyer = flyer(lens, world.translation.into(), (-world.z_axis).into());
        if space.view::<&Model>().is_empty() || flyer.camera(aspect).frustum().intersects(&all) {
            return flyer;
        }
    }
    if let Some(room) = space.view_filtered::<Entity, With<Room>>().iter().min() {
        let locator = space.view_filtered::<Entity, With<Locator>>().iter().min().and_then(placed);
        let middle = || {
            Some(placed(room)?.transform_point3(space.get::<Room>(room).ok()?.0.bounds().center()))
        };
        if let Some(eye) = locator
            .map(|it| it.translation.into())
            .or_else(middle)
            .filter(|it: &Vec3| it.is_finite())
        {
            // A locator on the floor is where someone stands.
            let shape = |(room, Room(shape)): (Entity, &Room)| {
                Some(shape.bounds().transformed(&placed(room)?))
            };
            let mut rooms = space.view::<(Entity, &Room)>().into_iter().filter_map(shape);
            let floored =
                rooms.find(|it| it.distance_squared(eye) < 0.01 && eye.y - it.min.y < 0.2);
            let eye = eye + Vec3::Y * floored.map_or(0.0, |room| room.half_size().y.min(1.7));
            return flyer(walking, eye, (all.center() - eye).with_y(0.0));
        }
    }

    // Models face +Z. One that lies flat is seen from above, and one that is flat from the side from there.
    let size = all.half_size();
    let back = match size {
        _ if size.y < size.x.min(size.z) * 0.3 => Vec3::new(0.25, 1.0, 0.9),
        _ if size.x < size.z * 0.4 => Vec3::new(1.0, 0.25, 0.55),
        _ if size.z < size.x.min(size.y) * 0.35 => Vec3::new(0.08, 0.08, 1.0),
        _ => Vec3::new(0.45, 0.35, 1.0),
    };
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

/// A box around everything that has bounds or, if nothing has, a place.
pub fn extent(space: &Space) -> Aabb {
    let around = |boxes: &mut dyn Iterator<Item = (Entity, Aabb)>| {
        let placed =
            boxes.filter_map(|(entity, it)| Some(it.transformed(&world_transform(space, entity)?)));
        placed.filter(Aabb::is_valid).reduce(|all, it| all.union(&it))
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
            &mut space.view_filtered::<Entity, With<Transform>>().into_iter().map(|it| (it, unit)),
        )
    })
    .unwrap_or(unit)
}
