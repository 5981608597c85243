//! Interest management: chooses the entities that a server sends to a client by their distance from one entity.

use spaces_ecs::{Entity, Space};

use super::{SpatialIndex, update_index, world_transform};
use crate::geometry::Sphere;
use crate::scene::Found;

/// A function for `Feed::watch_by` that lists `centre`, and each entity whose [`Bounds`](crate::Bounds) come within
/// `radius` of it. Once `centre` is dead, it lists nothing.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Bounds, Transform, glam::Vec3, within};
///
/// let mut field = Space::new("field");
/// let [hero, near, _far] = [0.0, 8.0, 50.0].map(|x| field.spawn((Transform::from_translation(Vec3::X * x), Bounds::default())));
/// let mut seen = Vec::new();
/// within(hero, 10.0)(&mut field, &mut seen);
/// assert_eq!(seen, [hero, near]);
/// ```
pub fn within(
    centre: Entity,
    radius: f32,
) -> impl FnMut(&mut Space, &mut Vec<Entity>) + Send + Sync + 'static {
    let mut found = Found::new();
    move |space, entities| {
        update_index(space);
        let (Ok(place), Some(index)) =
            (world_transform(space, centre), space.resource::<SpatialIndex>())
        else {
            return;
        };
        found.ids.clear();
        index.query_sphere(&Sphere::new(place.translation.into(), radius), &mut found);
        entities.push(centre);
        entities.extend(found.ids.iter().filter(|&&entity| entity != centre));
    }
}
