//! The systems that move things. In a space with no `Floor`, the systems that need it are skipped.

use spaces_ecs::Error;
use spaces_ecs::prelude::*;
use spaces_spatial::glam::{Quat, Vec3};
use spaces_spatial::{Casts, Collider, Colliders, Contacts, Shape, Transform};

use crate::floor::Floor;
use crate::parts::{Flight, Solid, Spin, Walker};
use crate::walls::slide;

/// How fast a walker turns, in radians per second.
const WALKERS_TURNING: f32 = 14.0;

/// The horizontal vector from one point to another.
pub fn offset(from: Vec3, to: Vec3) -> Vec3 {
    (to - from).with_y(0.0)
}

/// The angle, in radians, to turn left in order to face a point.
pub fn bearing(transform: &Transform, point: Vec3) -> f32 {
    let (ahead, wanted) = (transform.forward(), offset(transform.translation, point));
    ahead.cross(wanted).y.atan2(ahead.dot(wanted))
}

pub fn turn(transform: &mut Transform, angle: f32) {
    transform.rotation = (Quat::from_rotation_y(angle) * transform.rotation).normalize();
}

/// Moves a creature forward for one simulation step, sliding along walls and bobbing up and down.
pub fn stride(transform: &mut Transform, speed: f32, colliders: &Colliders, time: &Time) {
    let ahead = slide(colliders, transform.translation, transform.forward() * speed * time.delta());
    let bounce = (time.elapsed() * f64::from(speed) * 2.0).sin().abs() as f32 * 0.1;
    transform.translation = ahead.with_y(bounce);
}

pub fn walk(
    mut walkers: Query<(&mut Transform, &Walker)>,
    floor: Res<Floor>,
    casts: Casts,
    time: Res<Time>,
) -> Result<(), Error> {
    let (most, colliders) = (WALKERS_TURNING * time.delta(), casts.colliders()?);
    walkers.for_each(|(transform, walker)| {
        let Some(goal) = walker.goal else { return };
        let detour = floor.detour(transform.translation, goal);
        turn(transform, bearing(transform, detour.unwrap_or(goal)).clamp(-most, most));
        let arrived = offset(transform.translation, goal).length() < walker.keep;
        stride(
            transform,
            if arrived && detour.is_none() { 0.0 } else { walker.speed },
            colliders,
            &time,
        );
    });
    Ok(())
}

pub fn fly(
    mut flights: Query<(Entity, &mut Transform, &mut Flight)>,
    time: Res<Time>,
    mut commands: Commands,
) {
    flights.for_each(|(entity, transform, flight)| {
        transform.translation += transform.forward() * flight.speed * time.delta();
        flight.life -= time.delta();
        if flight.life <= 0.0 {
            commands.despawn(entity);
        }
    });
}

pub fn spin(mut spinners: Query<(&mut Transform, &Spin)>, time: Res<Time>) {
    spinners.for_each(|(transform, spin)| turn(transform, spin.0 * time.delta()));
}

/// Pushes apart the entities with `Solid` that touch.
pub fn separate(
    mut solids: Query<(&mut Transform, &Collider, &Solid)>,
    contacts: Res<Contacts>,
    casts: Casts,
) -> Result<(), Error> {
    let colliders = casts.colliders()?;
    for &(a, b) in contacts.touching() {
        let Ok([a, b]) = solids.get_many_mut([a, b]) else { continue };
        let (Shape::Sphere(first), Shape::Sphere(second)) = (a.1.shape, b.1.shape) else {
            continue;
        };
        let (apart, distance) = offset(a.0.translation, b.0.translation).normalize_and_length();
        let share = if a.2.fixed || b.2.fixed { 1.0 } else { 0.5 };
        // Push slightly sideways, so that a creature that walks straight at a pillar slides round
        // it.
        let push =
            (apart + apart.cross(Vec3::Y) * 0.2) * (first + second - distance).max(0.0) * share;
        for ((transform, _, solid), push) in [(a, -push), (b, push)] {
            if !solid.fixed {
                transform.translation = slide(colliders, transform.translation, push);
            }
        }
    }
    Ok(())
}
