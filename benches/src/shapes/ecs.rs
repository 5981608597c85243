//! The shapes that need only the entity component system. A *shape* is an awkward workload, paired with a plain *twin*
//! that does the same useful work. Each function returns the awkward trial and then the twin, and "this many" is its
//! argument.

use std::collections::HashSet;
use std::hint::black_box;

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;

use spaces_workloads::Trial;
use spaces_workloads::entities::{SECONDS, hash, shuffled, total};
use spaces_workloads::statuses::{Flip, Flips, MARKERS};

use crate::ours::statuses::{Value, plain};

fn values(space: &mut Space) -> u64 {
    total(space.view::<&Value>().iter().map(|value| hash([&value.0])))
}

/// 100 systems over 1,000 entities, in a space that once had this many tables at the same time. The twin never had
/// those tables.
pub(super) fn emptied_tables(tables: usize) -> [Trial; 2] {
    [tables.min(1 << MARKERS), 0].map(|tables| {
        let mut space = Space::default();
        let spawn = |space: &mut Space, markers: usize| {
            let entity = space.spawn(Value(0.0));
            let worn = (0..MARKERS).filter(|marker| markers >> marker & 1 != 0);
            worn.for_each(|marker| plain::FLIPS[marker](space, entity, true));
        };
        (0..tables).for_each(|markers| spawn(&mut space, markers));
        space.clear();
        (0..1000).for_each(|i| spawn(&mut space, 1 << (i % 4)));
        let schedule = plain::schedule(100);
        Trial::new(space, move |space| _ = schedule.run([space], SECONDS).unwrap(), values)
    })
}

/// The memory of small spaces of this many entities, after 10 marker components have been added and removed at random,
/// 200 times per entity in all. The twin does that 3 times per entity.
pub(super) fn room_memory(entities: usize) -> [Trial; 2] {
    const ROOMS: u64 = 100;
    [2000, 30].map(|steps| {
        // A schedule runs a single small space on the calling thread. That matters because only this thread's heap use
        // is measured.
        let play = move |seed| {
            let (mut space, schedule) = (Space::default(), Schedule::new());
            let all: Vec<_> = space.spawn_batch((0..entities).map(|_| Value(0.0))).collect();
            let mut flips = Flips::new(entities, 10, seed);
            for _ in 0..steps {
                for Flip { entity, marker, on } in flips.step() {
                    plain::FLIPS[marker](&mut space, all[entity], on);
                }
                schedule.run([&mut space], SECONDS).unwrap();
            }
            space
        };
        Trial::round_trip(
            Vec::new(),
            move |rooms| rooms.extend((0..ROOMS).map(play)),
            |rooms| *rooms = Vec::new(),
            |rooms| total(rooms.iter_mut().map(values)),
        )
    })
}

/// Three systems over this many spaces of 100 entities, plus 100 systems that read events which nobody sends. The twin
/// lacks those 100.
pub(super) fn idle_systems(spaces: usize) -> [Trial; 2] {
    idle_readers::<true>(spaces, 100)
}

/// The same with one entity in each space, and with readers that do nothing unless there is an event.
pub(super) fn idle_systems_tiny(spaces: usize) -> [Trial; 2] {
    idle_readers::<false>(spaces, 1)
}

/// With `COUNTS`, each reader uses its number of events in every space, so the optimiser cannot remove its loop.
fn idle_readers<const COUNTS: bool>(spaces: usize, entities: usize) -> [Trial; 2] {
    #[derive(Component)]
    struct Position([f32; 3]);
    #[derive(Component)]
    struct Velocity([f32; 3]);
    #[derive(Component)]
    struct Event<const TENS: usize, const ONES: usize>;

    fn read<E: Component, const COUNTS: bool>(mut events: EventReader<E>) {
        if COUNTS {
            black_box(events.read().len());
        } else {
            events.read().iter().for_each(|event| _ = black_box(event));
        }
    }
    macro_rules! with_readers {
        ($schedule:ident, $ones:tt $($tens:literal)*) => { $(with_readers!(@ $schedule, $tens $ones);)* };
        (@ $schedule:ident, $tens:literal [$($ones:literal)*]) => {
            $schedule = $schedule$(.with(read::<Event<$tens, $ones>, COUNTS>))*;
        };
    }

    [true, false].map(|readers| {
        let mut schedule = Schedule::new()
            .with(|mut all: Query<&mut Velocity>| all.for_each(|v| v.0 = v.0.map(|x| x + 0.5)))
            .with(|mut all: Query<(&mut Position, &Velocity)>| {
                all.for_each(|(p, v)| p.0 = std::array::from_fn(|axis| p.0[axis] + v.0[axis]));
            })
            .with(|mut all: Query<(&mut Value, &Position)>| {
                all.for_each(|(value, p)| value.0 = p.0[1])
            });
        if readers {
            with_readers!(schedule, [0 1 2 3 4 5 6 7 8 9] 0 1 2 3 4 5 6 7 8 9);
        }
        let space = |_| {
            let mut space = Space::default();
            space.spawn_batch(
                (0..entities).map(|_| (Position([0.0; 3]), Velocity([0.0; 3]), Value(0.0))),
            );
            space
        };
        Trial::new(
            Vec::from_iter((0..spaces).map(space)),
            move |spaces| _ = schedule.run(spaces, SECONDS).unwrap(),
            |spaces| total(spaces.iter_mut().map(values)),
        )
    })
}

/// Looks up a misspelt name among `count` names. The twin looks up a name that exists.
fn lookups<S: 'static>(
    count: usize,
    make: impl Fn(Vec<String>) -> S,
    has: fn(&S, &str) -> bool,
) -> [Trial; 2] {
    [("rom 0", false), ("room 0", true)].map(|(name, exists)| {
        let all = make((0..count).map(|i| format!("room {i}")).collect());
        Trial::new(
            false,
            move |right| *right = has(&all, black_box(name)) == exists,
            |right| (*right).into(),
        )
    })
}

pub(super) fn name_miss(spaces: usize) -> [Trial; 2] {
    let make = |names: Vec<String>| {
        let mut all = Spaces::new();
        names.iter().for_each(|name| _ = all.insert(Space::new(name)));
        all
    };
    lookups(spaces, make, |all, name| all.get(name).is_ok())
}

pub(super) fn path_miss(entities: usize) -> [Trial; 2] {
    let make = |names: Vec<String>| {
        let mut space = Space::default();
        for name in names {
            let entity = space.spawn(());
            space.set_name(entity, &name).unwrap();
        }
        space
    };
    lookups(entities, make, |space, name| space.find(name).is_ok())
}

/// Despawns a random hundredth of this many children of one parent. In the twin the entities have no parent.
pub(super) fn despawn_children(count: usize) -> [Trial; 2] {
    [true, false].map(|children| {
        let mut space = Space::default();
        let parent = space.spawn(());
        let spawn = move |space: &mut Space| {
            let entity = space.spawn(Value(1.0));
            children.then(|| space.set_parent(entity, parent).unwrap());
            entity
        };
        let all = shuffled((0..count).map(|_| spawn(&mut space)).collect::<Vec<_>>());
        Trial::one_way(
            (space, all),
            move |(space, all)| {
                all[..count / 100].iter().for_each(|&one| space.despawn(one).unwrap())
            },
            move |(space, all)| {
                all[..count / 100].fill_with(|| spawn(space));
                all.rotate_left(count / 100);
            },
            |(space, _)| values(space),
        )
    })
}

/// Despawns one of the ten children of a parent, and one of ten roots, in each of this many spaces.
pub(super) fn despawn_children_tiny(spaces: usize) -> [Trial; 2] {
    [true, false].map(|children| {
        let spawn = move |space: &mut Space, parent: Entity| {
            let entity = space.spawn(Value(1.0));
            if children {
                space.set_parent(entity, parent).unwrap();
            }
            entity
        };
        let family = |_| {
            let mut space = Space::default();
            let parent = space.spawn(());
            let members: [Entity; 10] = std::array::from_fn(|_| spawn(&mut space, parent));
            (space, parent, members)
        };
        Trial::one_way(
            Vec::from_iter((0..spaces).map(family)),
            |all| all.iter_mut().for_each(|(space, _, members)| space.despawn(members[0]).unwrap()),
            move |all| {
                for (space, parent, members) in all {
                    members[0] = spawn(space, *parent);
                    members.rotate_left(3);
                }
            },
            |all| total(all.iter_mut().map(|(space, ..)| values(space))),
        )
    })
}

/// Times how `die` despawns `count` entities (the army) in a random order, after `equip` has added the awkward feature.
/// The twin skips `equip`.
fn army_dies(
    count: usize,
    equip: fn(&mut Space, &[Entity]),
    die: fn(&mut Space, &[Entity]),
) -> [Trial; 2] {
    [true, false].map(|is_equipped| {
        let raise = move || {
            let mut space = Space::default();
            let army = shuffled(Vec::from_iter(space.spawn_batch((0..count).map(|_| Value(1.0)))));
            if is_equipped {
                equip(&mut space, &army);
            }
            (space, army)
        };
        Trial::one_way(
            raise(),
            move |(space, army)| die(space, army),
            move |all| *all = raise(),
            |(space, _)| values(space),
        )
    })
}

fn one_by_one(space: &mut Space, army: &[Entity]) {
    army.iter().for_each(|&soldier| space.despawn(soldier).unwrap());
}

/// A command buffer despawns this many entities, which are all targets of one relation that holds a `Vec`. The twin has
/// no relation.
pub(super) fn squad_dies(count: usize) -> [Trial; 2] {
    #[derive(Component)]
    #[component(relation)]
    struct Squad(Vec<Entity>);

    let by_commands = |space: &mut Space, army: &[Entity]| {
        let mut commands = CommandBuffer::new();
        army.iter().for_each(|&soldier| commands.despawn(soldier));
        space.apply(commands);
    };
    army_dies(count, |space, army| _ = space.spawn(Squad(army.to_vec())), by_commands)
}

/// This many entities, which are all targets of one relation that holds a `HashSet`, are despawned one by one. The twin
/// has no relation.
pub(super) fn set_dies(count: usize) -> [Trial; 2] {
    #[derive(Component)]
    #[component(relation)]
    struct Guild(HashSet<Entity>);

    army_dies(
        count,
        |space, army| _ = space.spawn(Guild(army.iter().copied().collect())),
        one_by_one,
    )
}

/// This many entities are despawned one by one, and a hundredth of them have a sparse component. In the twin none has.
pub(super) fn sparse_army(count: usize) -> [Trial; 2] {
    #[derive(Component)]
    #[component(sparse)]
    struct Stunned;

    let stun = |space: &mut Space, army: &[Entity]| {
        army.iter().step_by(100).for_each(|&soldier| space.insert(soldier, Stunned).unwrap());
    };
    army_dies(count, stun, one_by_one)
}

/// This many entities are despawned one by one, in a space where other entities have a hook and a relation. The twin
/// lacks those other entities.
pub(super) fn other_rules(count: usize) -> [Trial; 2] {
    #[derive(Component)]
    #[component(relation)]
    struct DockedAt(Entity);
    #[derive(Component)]
    struct Hull;

    let add_fleet = |space: &mut Space, _: &[Entity]| {
        space.on_remove::<Hull>(|hook| _ = black_box(hook.entity()));
        for _ in 0..1000 {
            let port = space.spawn(());
            space.spawn((Hull, DockedAt(port)));
        }
    };
    army_dies(count, add_fleet, one_by_one)
}

/// This many entities are sent to another space one by one with `Space::post`. The twin uses `Space::transfer`.
pub(super) fn posted_crowd(count: usize) -> [Trial; 2] {
    [true, false].map(|by_post| {
        let schedule = Schedule::new();
        let gather = move || {
            let mut town = Space::new("town");
            let crowd = Vec::from_iter(town.spawn_batch((0..count).map(|_| Value(1.0))));
            (town, Space::new("cave"), crowd)
        };
        let travel = move |(town, cave, crowd): &mut (Space, Space, Vec<Entity>)| {
            for &traveller in &*crowd {
                match by_post {
                    true => town.post(traveller, "cave").unwrap(),
                    false => _ = town.transfer(traveller, cave).unwrap(),
                }
            }
            schedule.run([town, cave], SECONDS).unwrap();
        };
        Trial::one_way(gather(), travel, move |all| *all = gather(), |(_, cave, _)| values(cave))
    })
}

/// Computes the checksum of a space of this many entities. The twin saves the space into memory.
pub(super) fn checksum(entities: usize) -> [Trial; 2] {
    #[derive(Component, Serialize, Deserialize)]
    struct Pose([f32; 3], [f32; 4]);
    #[derive(Component, Serialize, Deserialize)]
    struct Velocity([f32; 3]);
    #[derive(Component, Serialize, Deserialize)]
    struct Health(u32);

    type Way = fn(&mut (Space, Vec<u8>));
    let ways: [Way; 2] = [
        |(space, _)| _ = black_box(space.checksum().unwrap()),
        |(space, bytes)| {
            bytes.clear();
            spaces_ecs::save::write(bytes, &*space).unwrap();
        },
    ];
    ways.map(|way| {
        let mut space = Space::default();
        let row = |i| (Pose([i as f32; 3], [0.5; 4]), Velocity([1.0; 3]), Health(i as u32));
        space.spawn_batch((0..entities).map(row));
        // A checksum caches the hashes of unchanged data, so write every value between one run and
        // the next.
        let write_all = |(space, _): &mut (Space, Vec<u8>)| {
            space
                .query::<(&mut Pose, &mut Velocity, &mut Health)>()
                .for_each(|row| _ = black_box(row));
        };
        Trial::one_way((space, Vec::new()), way, write_all, |(space, _)| space.checksum().unwrap())
    })
}
