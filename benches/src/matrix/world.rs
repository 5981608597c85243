//! The world for one measurement of the benchmark matrix. Its *field* is a space with a grid of idle entities
//! (*bystanders*), and a *place* is an index into that grid. An *activity* is the small change to a few bystanders that
//! is timed.

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_render::Model;
use spaces_spatial::glam::{Vec3, vec3};
use spaces_spatial::{Bounds, Transform};

use super::bystanders::Bystander;

/// How many bystanders stand in each line of the field. A larger field has more lines, so the first lines, which the
/// camera and the rays use, are the same at every size.
pub(super) const LINE: usize = 100;
/// The distance between neighbours, at which their colliders do not touch.
pub(super) const SPACING: f32 = 4.0;

/// The activity happens among this many of the first bystanders, so that it is the same in every size of field.
const ACTIVE: usize = 18_000;

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(tracked)]
pub(super) struct Health(pub u32);

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(relation)]
pub(super) struct Follows(pub Entity);

#[derive(Component, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[component(indexed)]
pub(super) struct Badge(pub usize);

pub(super) struct World {
    pub field: Space,
    /// The space to which the `post` activity sends entities. Like the `paused` spaces, it is included when the field
    /// is rolled back or checksummed.
    pub elsewhere: Space,
    pub paused: Spaces,
    pub schedule: Schedule,
    /// The bystanders, by their places in the field.
    pub crowd: Vec<Entity>,
    /// One entity for each line of the field, which that line's bystanders may have as their parent or as the target of
    /// a relation.
    pub leaders: Vec<Entity>,
    /// An entity that some activities use as a bystander's new parent, or as the new target of its relation.
    pub stranger: Entity,
    /// The entities that the activity has spawned.
    pub newcomers: Vec<Entity>,
    picks: usize,
    kind: &'static Bystander,
}

/// The position of the bystander at a place.
pub(super) fn spot(place: usize) -> Vec3 {
    vec3((place % LINE) as f32 + 0.5, 0.5, (place / LINE) as f32 + 0.5) * SPACING
}

impl World {
    pub(super) fn new(kind: &'static Bystander, count: usize) -> Self {
        let mut field = Space::new("field");
        let leaders =
            field.spawn_batch((0..count.div_ceil(LINE)).map(|_| Transform::IDENTITY)).collect();
        let stranger = field.spawn(Transform::IDENTITY);
        let (paused, schedule, crowd, newcomers) = Default::default();
        let elsewhere = Space::new("elsewhere");
        let mut world = Self {
            field,
            elsewhere,
            paused,
            schedule,
            crowd,
            leaders,
            stranger,
            newcomers,
            picks: 0,
            kind,
        };
        (kind.prepare)(&mut world, count);
        world.crowd = (0..count).map(|place| world.spawn(place)).collect();
        world
    }

    /// Spawns a bystander for a place.
    pub(super) fn spawn(&mut self, place: usize) -> Entity {
        let placed = (Transform::from_translation(spot(place)), Bounds::default());
        let entity = self.field.spawn((placed, Model::new("cube", "default"), Health(100)));
        (self.kind.adorn)(self, entity, place);
        entity
    }

    /// Picks `count` places, spread evenly. Each call picks different places. Undoing an activity may respawn a
    /// bystander at the end of its table, so picking the same places again would touch only adjacent rows.
    pub(super) fn pick(&mut self, count: usize) -> Vec<usize> {
        let stride = ACTIVE.min(self.crowd.len()) / count;
        self.picks += 1;
        (0..count).map(|number| number * stride + self.picks % stride).collect()
    }

    pub(super) fn step(&mut self) {
        self.schedule.run([&mut self.field, &mut self.elsewhere], 0.016).expect("no system panics");
    }

    /// The two spaces in which things happen.
    pub(super) fn running(&mut self) -> [&mut Space; 2] {
        [&mut self.field, &mut self.elsewhere]
    }
}
