//! The functions with which scripts query a space's spatial index and its colliders. Each call is charged to the
//! script's budget of work, in units called *ticks*.

use glam::Vec3;
use spaces_ecs::script::{Call, Scripts};
use spaces_ecs::{Entity, Error, Value};

use crate::collision::{Cast, Colliders, Shape};
use crate::components::transform::Transform;
use crate::geometry::{Ray, Sphere};
use crate::index::{SpatialIndex, update_index};
use crate::scene::{Found, Hit};

const TICKS_PER_HIT: usize = 4;
const TICKS_PER_CAST: usize = 16;

/// Gives scripts `space:raycast(origin, direction, reach?)` and `space:neighbours(centre, radius, most?)`.
///
/// Each returns a list of `{entity, distance}`, the nearest first. They test the entities' `Bounds`, at the positions
/// that the entities had when the function was first called in this run of the space's scripts.
///
/// It also gives them `space:first_hit(from, to, mask?, radius?)`, which casts a ray, or a sphere of that radius, against
/// the colliders as they are now. It returns the fields of a [`CastHit`](crate::CastHit), or `nil`.
///
/// ```
/// # use spaces_ecs::{prefab::Content, script::Scripts};
/// let mut content = Content::embedded([("yard.xml", "<scene/>")], spaces_spatial::plugin().types());
/// let scripts = spaces_spatial::add_functions(Scripts::new(&mut content));
/// ```
#[must_use]
pub fn add_functions(scripts: Scripts) -> Scripts {
    scripts
        .function("raycast", raycast)
        .function("neighbours", neighbours)
        .function("first_hit", first_hit)
}

fn first_hit(call: &mut Call<'_>) -> Result<Value, Error> {
    let (from, to) = (call.argument::<Vec3>(0)?, call.argument::<Vec3>(1)?);
    let mask = call.argument::<Option<u32>>(2)?.unwrap_or(u32::MAX);
    let radius = call.argument::<Option<f32>>(3)?.unwrap_or(0.0);
    if !((to - from).is_finite() && radius.is_finite() && radius >= 0.0) {
        return Err(Error::other("the cast is NaN or infinite, or its radius is below zero"));
    }
    call.ticks += TICKS_PER_CAST;
    let cast = Cast::sweep(Shape::Sphere(radius), Transform::from_translation(from), to - from);
    let hit = Colliders::of(call.space).first_hit(&cast.with_mask(mask));
    Value::of(&hit).map_err(|error| Error::other(error.to_string()))
}

fn raycast(call: &mut Call<'_>) -> Result<Value, Error> {
    let direction = call.argument::<Vec3>(1)?.try_normalize();
    let ray = Ray::new(
        call.argument(0)?,
        direction.ok_or_else(|| Error::other("the ray has no direction"))?,
    );
    let reach = call.argument::<Option<f32>>(2)?.unwrap_or(f32::INFINITY);
    Ok(search(call, reach, |index, hits| index.query_ray(&ray, hits)))
}

fn neighbours(call: &mut Call<'_>) -> Result<Value, Error> {
    let sphere = Sphere::new(call.argument(0)?, call.argument(1)?);
    let most = call.argument::<Option<usize>>(2)?.unwrap_or(usize::MAX);
    Ok(search(call, f32::INFINITY, |index, hits| index.query_nearest(&sphere, most, hits)))
}

fn search(
    call: &mut Call<'_>,
    reach: f32,
    ask: impl FnOnce(&SpatialIndex, &mut Found<Hit<Entity>>),
) -> Value {
    if call.is_first || call.space.resource::<SpatialIndex>().is_none() {
        update_index(call.space);
    }
    let mut hits = Found::new();
    ask(call.space.resource().expect("it was updated"), &mut hits);
    call.ticks += TICKS_PER_HIT * hits.ids.len();
    let hits = hits.ids.iter().filter(|hit| hit.distance <= reach && call.space.contains(hit.id));
    let entry = |hit: &Hit<Entity>| {
        Value::from_fields([("entity", hit.id.into()), ("distance", hit.distance.into())])
    };
    Value::List(hits.map(entry).collect())
}
