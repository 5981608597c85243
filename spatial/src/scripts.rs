//! What scripts can ask of a space's index.

use glam::Vec3;
use spaces_ecs::script::{Call, Scripts};
use spaces_ecs::{Entity, Error, Value};

use crate::geometry::{Ray, Sphere};
use crate::index::{SpatialIndex, update_index};
use crate::scene::{Found, Hit};

const TICKS_PER_HIT: usize = 4;

/// Gives scripts `space:raycast(origin, direction, reach?)` and `space:neighbours(centre, radius, most?)`.
///
/// Each returns a list of `{entity, distance}`, the nearest first. They go by `Bounds`, where those were
/// when the function was first called in this run of the space's scripts.
#[must_use]
pub fn add_functions(scripts: Scripts) -> Scripts {
    scripts.function("raycast", raycast).function("neighbours", neighbours)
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
