//! The shapes that need the spatial index. A *shape* is an awkward workload, paired with a plain *twin* that does the
//! same useful work. Each such function returns the awkward trial and then the twin, and "this many" is its argument.
//!
//! A *mover* is an object that moves at every step. A step moves the movers, updates the index and culls.

use spaces_ecs::prelude::*;
use spaces_spatial::glam::Vec3;
use spaces_spatial::{
    Answers, Bounds, Collider, Contacts, Nested, SpatialIndex, Sphere, Transform, detect_collisions,
};
use spaces_workloads::Trial;
use spaces_workloads::entities::{SECONDS, shuffled, total};

use super::level::{LAP, Level, Mover, schedule};
use crate::ours::statuses::plain;

const BONES: usize = 50;

fn stepping(level: Level) -> Trial {
    Trial::new(level.settled(), Level::step, Level::digest)
}

/// This many movers, and one `Nested` entity that holds one object. The twin has no `Nested` entity.
pub(super) fn one_nested(movers: usize) -> [Trial; 2] {
    [true, false].map(|nested| {
        let mut level = Level::new(movers);
        level.add_movers(movers);
        let cargo = level.add_scenery(1)[0];
        if nested {
            let boat = level.space.spawn((Transform::IDENTITY, Nested));
            level.space.set_parent(cargo, boat).unwrap();
        }
        stepping(level)
    })
}

/// How many rooms go along each side of a level, for 250 objects in each.
fn rooms_across(objects: usize) -> usize {
    (objects / 250).isqrt().max(2)
}

/// This many movers in rooms. The twin has no rooms.
pub(super) fn movers_in_rooms(movers: usize) -> [Trial; 2] {
    [rooms_across(movers), 0].map(|across| {
        let mut level = Level::new(movers);
        level.add_movers(movers);
        level.add_rooms(across);
        stepping(level)
    })
}

/// This many static objects in rooms, where one door slides at each step. In the twin the door stands still.
pub(super) fn sliding_door(objects: usize) -> [Trial; 2] {
    [0.1, 0.0].map(|mut slide| {
        let mut level = Level::new(objects);
        level.add_scenery(objects);
        let doors = level.add_rooms(rooms_across(objects));
        let step = move |level: &mut Level| {
            if slide != 0.0 {
                slide = -slide;
                level.space.get_mut::<Transform>(doors[doors.len() / 2]).unwrap().translation.y +=
                    slide;
            }
            level.step();
        };
        Trial::new(level.settled(), step, Level::digest)
    })
}

/// Adds moving bones, and returns the first. If `joined`, they form five limbs that hang from the
/// first bone.
fn add_skeleton(level: &mut Level, joined: bool) -> Entity {
    let root = level.spot();
    let bones = Vec::from_iter((0..BONES).map(|bone| {
        let home = if joined && bone > 0 {
            Vec3::Y * 0.1
        } else {
            root + Vec3::Y * 0.1 * (bone % 10) as f32
        };
        level.space.spawn((Transform::from_translation(home), Bounds::default(), Mover(home)))
    }));
    if joined {
        for bone in 1..BONES {
            let parent = if bone % 10 == 0 { 0 } else { bone - 1 };
            level.space.set_parent(bones[bone], bones[parent]).unwrap();
        }
    }
    bones[0]
}

fn indexed(level: &mut Level) -> u64 {
    level.index().len() as u64
}

/// This many hierarchies of 50 moving bones. The twin has the same number of bones, but without parents.
pub(super) fn skeletons(count: usize) -> [Trial; 2] {
    [true, false].map(|joined| {
        let mut level = Level::new(count * BONES);
        (0..count).for_each(|_| _ = add_skeleton(&mut level, joined));
        Trial::new(level.settled(), Level::step, indexed)
    })
}

/// Each of this many movers queries the index for its neighbours. The movers are spread over 256 tables, and in the
/// twin they are all in one.
pub(super) fn neighbours(movers: usize) -> [Trial; 2] {
    [8, 0].map(|markers| {
        let mut level = Level::new(movers);
        for (number, mover) in level.add_movers(movers).into_iter().enumerate() {
            let worn = (0..markers).filter(|marker| number >> marker & 1 != 0);
            worn.for_each(|marker| plain::FLIPS[marker](&mut level.space, mover, true));
        }
        let step = |(level, spheres, answers): &mut (Level, Vec<Sphere>, Answers<Entity>)| {
            level.step();
            spheres.clear();
            level
                .space
                .view::<&Transform>()
                .for_each(|transform| spheres.push(Sphere::new(transform.translation, 4.0)));
            level.index().query_each(spheres, answers, SpatialIndex::query_sphere);
        };
        Trial::new((level, Vec::new(), Answers::new()), step, |(_, _, answers)| {
            total(answers.iter().flatten().map(|entity| entity.index().into()))
        })
    })
}

/// A level of static colliders, with one moving collider for every fifty.
fn solid_level(objects: usize) -> (Level, Vec<Entity>) {
    let mut level = Level::new(objects);
    let scenery = level.add_scenery(objects);
    level.add_movers(objects / 50);
    level.make_all_solid();
    (level.settled(), scenery)
}

/// Despawns one of this many static colliders, and then runs sixteen steps. The twin only runs the steps.
pub(super) fn broken_wall(objects: usize) -> [Trial; 2] {
    [true, false].map(|breaks| {
        let (level, walls) = solid_level(objects);
        let run = move |(level, walls): &mut (Level, Vec<Entity>)| {
            if let Some(wall) = walls.pop_if(|_| breaks) {
                level.space.despawn(wall).unwrap();
            }
            level.steps(16);
        };
        let rebuild = move |(level, walls): &mut (Level, Vec<Entity>)| {
            if breaks {
                let at = Transform::from_translation(level.spot());
                walls.insert(0, level.space.spawn((at, Bounds::default(), Collider::default())));
            }
            level.steps(16);
        };
        let digest =
            |(level, walls): &mut (Level, Vec<Entity>)| indexed(level) - walls.len() as u64;
        Trial::one_way((level, shuffled(walls)), run, rebuild, digest)
    })
}

/// If `rolls_back` is true, times a snapshot, eight steps, a restore and eight more steps. Otherwise it times sixteen
/// steps.
fn rolling_back(
    level: Level,
    rolls_back: bool,
    step: fn(&mut Level),
    digest: fn(&mut Level) -> u64,
) -> Trial {
    let mut snapshot = level.space.fork().unwrap();
    let run = move |level: &mut Level| {
        if rolls_back {
            snapshot.restore(&level.space).unwrap();
        }
        (0..LAP).for_each(|_| step(level));
        if rolls_back {
            level.space.restore(&snapshot).unwrap();
        }
        (0..LAP).for_each(|_| step(level));
    };
    Trial::new(level, run, digest)
}

/// A level of this many static colliders, with a rollback in every run. The twin has no rollback.
pub(super) fn level_rollback(objects: usize) -> [Trial; 2] {
    [true, false].map(|rolls_back| {
        rolling_back(solid_level(objects).0, rolls_back, Level::step, Level::digest)
    })
}

/// Several awkward features together: this many moving `Nested` ships under rollback, each with rooms and twenty
/// skeletons, while sparse markers are added and removed. The twin has as many objects, but no parents, rooms or
/// rollback. The allowed ratio is the product of those of `skeletons` and `level_rollback`.
pub(super) fn crewed_ships(ships: usize) -> [Trial; 2] {
    #[derive(Component, Clone, Copy)]
    #[component(sparse)]
    struct Wet;

    const CREW: usize = 20;
    [true, false].map(|awkward| {
        let mut sea = Level::new(ships * CREW * BONES);
        for _ in 0..ships {
            let mut ship = Level::new(CREW * BONES);
            (0..CREW).for_each(|_| _ = add_skeleton(&mut ship, awkward));
            let hull = Transform::from_translation(sea.spot());
            if awkward {
                ship.add_rooms(2);
                let roots = Vec::from_iter(ship.space.view_filtered::<Entity, Without<Parent>>());
                let root = ship.space.spawn((hull, Mover(hull.translation), Nested));
                roots.into_iter().for_each(|part| ship.space.set_parent(part, root).unwrap());
            } else {
                ship.space.query::<&mut Mover>().for_each(|mover| mover.0 += hull.translation);
            }
            sea.space.merge(&mut ship.space).unwrap();
        }
        let step = |sea: &mut Level| {
            let step = sea.space.time().step() as u32;
            for index in (step % 100..sea.space.len() as u32).step_by(100) {
                let entity = sea.space.entity_at(index).unwrap();
                match sea.space.has::<Wet>(entity) {
                    true => _ = sea.space.remove::<Wet>(entity).unwrap(),
                    false => sea.space.insert(entity, Wet).unwrap(),
                }
            }
            sea.step();
        };
        rolling_back(sea.settled(), awkward, step, indexed)
    })
}

/// This many spaces that start together, each with 4,500 still objects and 500 movers. Both trials are the same,
/// because this shape compares the slowest step with the median step.
pub(super) fn made_together(spaces: usize) -> [Trial; 2] {
    [(); 2].map(|()| {
        let space = |_| {
            let mut level = Level::new(5000);
            level.add_scenery(4500);
            level.add_movers(500);
            level.space
        };
        let (spaces, schedule) = (Vec::from_iter((0..spaces).map(space)), schedule());
        let indexed = |space: &Space| space.resource::<SpatialIndex>().unwrap().len() as u64;
        Trial::new(
            spaces,
            move |all| _ = schedule.run(all, SECONDS).unwrap(),
            move |all| total(all.iter().map(indexed)),
        )
    })
}

/// A world whose scenery, of this many objects, arrives over 250 steps. Both trials are the same, because this shape
/// compares the slowest step with the median step.
pub(super) fn streaming(objects: usize) -> [Trial; 2] {
    [(); 2].map(|()| {
        let mut level = Level::new(objects);
        level.add_movers(objects / 10);
        let step = move |level: &mut Level| {
            level.add_scenery(objects / 250);
            level.step();
        };
        Trial::new(level, step, Level::digest)
    })
}

/// This many still objects, which all move at the 60th step. In the twin they move at every step.
pub(super) fn shifting(objects: usize) -> [Trial; 2] {
    [true, false].map(|once| {
        let mut level = Level::new(objects);
        level.add_scenery(objects);
        let step = move |level: &mut Level| {
            if !once || level.space.time().step() == 60 {
                level
                    .space
                    .query::<&mut Transform>()
                    .for_each(|transform| transform.translation.x += 0.01);
            }
            level.step();
        };
        Trial::new(level, step, Level::digest)
    })
}

/// This many bullets, whose layers keep them from colliding with each other, fly in a stream in which they overlap. In
/// the twin they are well apart.
pub(super) fn bullet_streams(count: usize) -> [Trial; 2] {
    [0.001, 2.0].map(|gap| {
        let (mut space, bullet) = (Space::default(), Collider::default().with_layers(2, 1));
        space.spawn_batch(
            (0..count).map(|i| (Transform::from_translation(Vec3::X * i as f32 * gap), bullet)),
        );
        let fly = |space: &mut Space| {
            space.query::<&mut Transform>().for_each(|bullet| bullet.translation.y += 1.0);
            detect_collisions(space);
        };
        Trial::new(space, fly, |space| {
            space.resource::<Contacts>().unwrap().touching().len() as u64
        })
    })
}

/// Ten colliders hop at each step, among this many static ones that touch their neighbours. The twin has a tenth as
/// many static ones.
pub(super) fn still_contacts(count: usize) -> [Trial; 2] {
    [count, count / 10].map(|standing| {
        let mut space = Space::default();
        let place = |i: usize| {
            Transform::from_translation(Vec3::new((i % 100) as f32, 0.0, (i / 100) as f32) * 0.9)
        };
        let all = Vec::from_iter(
            space.spawn_batch((0..standing).map(|i| (place(i), Collider::default()))),
        );
        detect_collisions(&mut space);
        let mut hoppers = (0..).map(move |turn: usize| all[turn * 1009 % (count / 10)]);
        let hop = move |space: &mut Space| {
            for hopper in hoppers.by_ref().take(10) {
                let height = &mut space.get_mut::<Transform>(hopper).unwrap().translation.y;
                *height = 2.0 - *height;
            }
            detect_collisions(space);
        };
        Trial::new(space, hop, |space| space.resource::<Contacts>().unwrap().began().len() as u64)
    })
}
