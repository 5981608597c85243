//! The walls of a level as colliders, and the casts that test movement and lines of sight against them.

use spaces_ecs::prelude::*;
use spaces_spatial::glam::{Vec3, vec3};
use spaces_spatial::{Aabb, Cast, Collider, Colliders, Portal, Ray, Room, Shape, Transform};

use crate::parts::Wall;

/// Collision layers, as `things.xml` lists them. A wall is on the layer `SCENERY` as well as `WALLS`.
const SHOTS: u32 = 4 | 8;
const SCENERY: u32 = 16;
const WALLS: u32 = 64;

/// How far a wall reaches to each side of a room's edge, and below its floor.
const THICKNESS: Vec3 = vec3(0.1, 2.0, 0.1);

/// The shape with which every creature collides with walls, so that an ogre fits through the same
/// doors as a rat.
const BODY: Shape = Shape::Sphere(0.5);

/// The shape that keeps a camera clear of the walls. It is smaller than `BODY`, so it starts outside
/// a wall that its hero leans on.
const CAMERA: Shape = Shape::Sphere(0.35);

/// Puts a wall along each side of each room, with a gap at each doorway, unless the space has walls already.
pub fn build(space: &mut Space) {
    if !space.view::<&Wall>().is_empty() {
        return;
    }
    let outline = |portal: &Portal| Aabb::from_points(portal.shape.corners().iter().copied());
    let doorways = Vec::from_iter(space.view::<&Portal>().iter().map(outline));
    let mut walls = Vec::new();
    for room in &space.view::<&Room>() {
        let bounds = room.0.bounds();
        for (along, across) in [(0, 2), (2, 0)] {
            for edge in [bounds.min[across], bounds.max[across]] {
                let mut side = bounds;
                (side.min[across], side.max[across]) = (edge, edge);
                cut(side, along, &doorways, &mut walls);
            }
        }
    }
    space.spawn_batch(walls.into_iter().map(|wall| {
        let shape = Shape::Box(Aabb::from_center(Vec3::ZERO, wall.half_size() + THICKNESS));
        let collider = Collider::new(shape).with_layers(SCENERY | WALLS, SHOTS);
        (Wall {}, Transform::from_translation(wall.center()), collider)
    }));
}

/// Cuts the doorways out of one side of a room, and adds the remaining pieces to `walls`. The side
/// runs along the axis `along`.
fn cut(mut side: Aabb, along: usize, doorways: &[Aabb], walls: &mut Vec<Aabb>) {
    let thick = Aabb::new(side.min - THICKNESS, side.max + THICKNESS);
    let is_in_side = |doorway: &&Aabb| thick.contains_point(doorway.center());
    let mut gaps = Vec::from_iter(doorways.iter().filter(is_in_side));
    gaps.sort_by(|a, b| a.min[along].total_cmp(&b.min[along]));
    for gap in gaps {
        let mut before = side;
        (before.max[along], side.min[along]) = (gap.min[along], gap.max[along]);
        walls.extend(Some(before).filter(|wall| wall.min[along] < wall.max[along]));
    }
    walls.extend(Some(side).filter(|wall| wall.min[along] < wall.max[along]));
}

/// Where a creature ends up if it tries to move by `motion`, sliding along the walls.
pub fn slide(colliders: &Colliders, from: Vec3, motion: Vec3) -> Vec3 {
    let cast = Cast::sweep(BODY, Transform::from_translation(from), motion).with_mask(WALLS);
    from + colliders.move_and_slide(&cast).motion
}

/// How far a camera can go from a point in a direction, up to `most`, before it meets a wall.
pub fn clearance(colliders: &Colliders, from: Vec3, direction: Vec3, most: f32) -> f32 {
    let boom = Cast::sweep(CAMERA, Transform::from_translation(from), direction * most);
    colliders.first_hit(&boom.with_mask(WALLS)).map_or(most, |hit| hit.distance)
}

/// Whether no wall or pillar stands between two points.
pub fn can_see(colliders: &Colliders, from: Vec3, to: Vec3) -> bool {
    !colliders.any_hit(&Cast::ray(Ray::between(from, to)).with_mask(SCENERY))
}
