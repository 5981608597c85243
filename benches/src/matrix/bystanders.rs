//! The kinds of *bystander*: idle entities, spaces and systems, which should add nothing to the cost of a step.
//!
//! The entities stand in lines on a grid, the *field*, and a *place* is an index into that grid. Each line has a
//! *leader*, which some kinds use as a parent or as the target of a relation.

use serde::Serialize;
use spaces_ecs::Bundle;
use spaces_ecs::prelude::*;
use spaces_spatial::glam::{Vec3, vec3};
use spaces_spatial::{Aabb, Collider, Nested, Room, Transform};

use super::world::{Badge, Follows, Health, LINE, SPACING, World};

/// A kind of bystander.
pub struct Bystander {
    /// What it is called on the command line.
    pub name: &'static str,
    /// Sets up whatever this kind needs besides the entities, such as hooks or rooms. It is given the number of
    /// bystanders, and is called before they are spawned.
    pub(super) prepare: fn(&mut World, usize),
    /// Turns the plain entity at a given place into a bystander of this kind.
    pub(super) adorn: fn(&mut World, Entity, usize),
}

/// Every kind of bystander.
pub const BYSTANDERS: &[Bystander] = &[
    each("plain", |_, _, _| ()),
    each("heap-owning", |world, entity, _| give(world, entity, Loot(vec![1, 2, 3]))),
    each("sparse", |world, entity, _| give(world, entity, Mossy(1))),
    each("related", |world, entity, place| {
        give(world, entity, Follows(world.leaders[place / LINE]))
    }),
    Bystander {
        prepare: start_index,
        ..each("indexed", |world, entity, place| give(world, entity, Badge(place)))
    },
    each("named", |world, entity, _| world.field.set_name(entity, &entity.to_string()).unwrap()),
    each("children", join_leader),
    around("hooked", add_hooks),
    each("colliders", |world, entity, _| give(world, entity, Collider::default())),
    around("in-rooms", add_rooms),
    Bystander { adorn: join_leader, ..around("in-nested-scenes", nest_leaders) },
    around("paused-spaces", add_paused_spaces),
    around("idle-systems", add_idle_systems),
    around("past-peak", pass_a_peak),
];

const fn each(name: &'static str, adorn: fn(&mut World, Entity, usize)) -> Bystander {
    Bystander { name, prepare: |_, _| (), adorn }
}

const fn around(name: &'static str, prepare: fn(&mut World, usize)) -> Bystander {
    Bystander { name, prepare, adorn: |_, _, _| () }
}

#[derive(Component, Clone, Serialize)]
struct Loot(Vec<u32>);

#[derive(Component, Clone, Copy, Serialize)]
#[component(sparse, tracked)]
struct Mossy(u32);

fn give(world: &mut World, entity: Entity, components: impl Bundle) {
    world.field.insert(entity, components).expect("it is alive");
}

fn join_leader(world: &mut World, entity: Entity, place: usize) {
    world.field.set_parent(entity, world.leaders[place / LINE]).expect("both are alive");
}

/// Does one look-up of `Badge`, because a space starts to maintain the index of an `indexed` component only at its
/// first look-up.
fn start_index(world: &mut World, _: usize) {
    world.field.lookup::<Badge>();
}

fn add_hooks(world: &mut World, _: usize) {
    world.field.on_add::<Health>(|hook| _ = std::hint::black_box(hook.entity()));
    world.field.on_remove::<Health>(|hook| _ = std::hint::black_box(hook.entity()));
}

/// Adds a room without portals around every two lines of the field.
fn add_rooms(world: &mut World, count: usize) {
    let shape = Aabb::new(Vec3::ZERO, vec3(LINE as f32, 2.0, 2.0) * SPACING);
    for line in (0..count / LINE).step_by(2) {
        let corner = Transform::from_translation(Vec3::Z * line as f32 * SPACING);
        world.field.spawn((corner, Room(shape.into())));
    }
}

fn nest_leaders(world: &mut World, _: usize) {
    for leader in world.leaders.clone() {
        give(world, leader, Nested);
    }
}

/// Adds a space of 100 entities, which is never run, for every 200 bystanders.
fn add_paused_spaces(world: &mut World, count: usize) {
    for number in 0..count / 200 {
        let mut room = Space::new(format!("room {number}"));
        room.spawn_batch([(Transform::IDENTITY, Health(100)); 100]);
        world.paused.insert(room);
    }
}

/// Adds a system for every 1,000 bystanders. Each waits for an event, a change or a state that never comes.
fn add_idle_systems(world: &mut World, count: usize) {
    #[derive(Component, Clone, PartialEq, Serialize)]
    #[component(tracked)]
    struct Alarm(bool);

    world.field.insert_resource(Alarm(false));
    for number in 0..count / 1000 {
        let label = &format!("idle {number}");
        let system = match number % 3 {
            0 => (|mut alarms: EventReader<Alarm>| assert!(alarms.read().is_empty())).label(label),
            1 => (|alarms: Query<Entity, Changed<Alarm>>| assert!(alarms.is_empty())).label(label),
            _ => (|time: Res<Time>| assert_eq!(time.step(), 0)).label(label).in_state(Alarm(true)),
        };
        world.schedule = std::mem::take(&mut world.schedule).with(system);
    }
}

/// Spawns and despawns `2 * count` entities with many components, which leaves their slots and memory behind.
fn pass_a_peak(world: &mut World, count: usize) {
    let soldier =
        (Transform::IDENTITY, Health(1), Mossy(0), Follows(world.stranger), Loot(Vec::new()));
    world.field.spawn_batch(std::iter::repeat_n(soldier, 2 * count));
    world.field.despawn_all::<With<Loot>>();
}
