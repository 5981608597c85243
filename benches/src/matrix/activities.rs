//! The *activities* of the benchmark matrix: small changes that are made to a few of the many otherwise idle entities
//! (*bystanders*) of a world.

use serde::Serialize;
use spaces_ecs::Error;
use spaces_ecs::prelude::*;
use spaces_spatial::Transform;

use super::world::{Follows, Health, LINE, World};

/// An operation on one bystander, given by its index in `World::crowd`, and the operation that undoes it.
pub struct Activity {
    /// What it is called on the command line.
    pub name: &'static str,
    pub(super) act: fn(&mut World, usize),
    pub(super) undo: fn(&mut World, usize),
}

/// Every activity.
pub const ACTIVITIES: &[Activity] = &[
    Activity { name: "write", act: write, undo: write },
    Activity { name: "spawn", act: spawn, undo: despawn_newcomer },
    Activity { name: "despawn", act: despawn, undo: respawn },
    Activity { name: "add", act: add, undo: remove },
    Activity { name: "remove", act: remove_health, undo: replace },
    Activity { name: "reparent", act: reparent, undo: replace },
    Activity { name: "rename", act: rename, undo: replace },
    Activity { name: "retarget", act: retarget, undo: replace },
    Activity { name: "post", act: post, undo: call_back },
    Activity { name: "move", act: hop, undo: hop },
    Activity { name: "carry", act: move_leader, undo: move_leader },
];

#[derive(Component, Clone, Copy, Serialize)]
struct Burning(u32);

fn done<T>(result: Result<T, Error>) -> T {
    result.expect("the bystander is as the activity expects")
}

fn write(world: &mut World, place: usize) {
    done(world.field.get_mut::<Health>(world.crowd[place])).0 ^= 1;
}

fn spawn(world: &mut World, place: usize) {
    let newcomer = world.spawn(place);
    world.newcomers.push(newcomer);
}

fn despawn_newcomer(world: &mut World, _: usize) {
    done(world.field.despawn(world.newcomers.pop().expect("one was spawned")));
}

fn despawn(world: &mut World, place: usize) {
    done(world.field.despawn(world.crowd[place]));
}

fn respawn(world: &mut World, place: usize) {
    world.crowd[place] = world.spawn(place);
}

/// Undoes an activity by despawning the bystander that it changed, and spawning a new one in its place.
fn replace(world: &mut World, place: usize) {
    despawn(world, place);
    respawn(world, place);
}

fn add(world: &mut World, place: usize) {
    done(world.field.insert(world.crowd[place], Burning(1)));
}

fn remove(world: &mut World, place: usize) {
    done(world.field.remove::<Burning>(world.crowd[place]));
}

fn remove_health(world: &mut World, place: usize) {
    done(world.field.remove::<Health>(world.crowd[place]));
}

fn reparent(world: &mut World, place: usize) {
    done(world.field.set_parent(world.crowd[place], world.stranger));
}

fn rename(world: &mut World, place: usize) {
    done(world.field.set_name(world.crowd[place], &format!("number {place}")));
}

fn retarget(world: &mut World, place: usize) {
    done(world.field.insert(world.crowd[place], Follows(world.stranger)));
}

fn post(world: &mut World, place: usize) {
    done(world.field.post(world.crowd[place], "elsewhere"));
}

fn call_back(world: &mut World, place: usize) {
    world.elsewhere.clear();
    respawn(world, place);
}

fn hop(world: &mut World, place: usize) {
    let height = &mut done(world.field.get_mut::<Transform>(world.crowd[place])).translation.y;
    *height = if *height > 2.0 { 2.0 } else { 2.5 };
}

/// Moves the bystander's leader, an entity that each line of 100 bystanders has. That also moves the bystander if it is
/// the leader's child, whether or not the leader is `Nested`.
fn move_leader(world: &mut World, place: usize) {
    let height =
        &mut done(world.field.get_mut::<Transform>(world.leaders[place / LINE])).translation.y;
    *height = (*height + 0.01) % 0.5;
}
