//! Handles that lead out of their space: into another of the same save, or out of the save.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use spaces_ecs::save::Unknown;
use spaces_ecs::{Error, Value};

use super::*;

components! {
    #[serde(tag = "kind")]
    enum Order { Wait, Chase { prey: Entity } }
    struct Aim { at: Entity }
    /// Handles in every kind of place. The collections have one entry for each handle.
    struct Web {
        first: Entity,
        list: Vec<Option<Entity>>,
        orders: Vec<Order>,
        #[serde(flatten)]
        aim: Aim,
        hashed: HashMap<Entity, usize>,
        sorted: BTreeMap<Entity, usize>,
        pairs: HashSet<(u8, Entity)>,
        set: BTreeSet<Entity>,
    }
    #[component(opaque)]
    struct Packed { list: Vec<Entity>, hashed: HashMap<Entity, usize> }
}

fn web(handles: &[Entity]) -> Web {
    let each = || handles.iter().copied();
    Web {
        first: handles[0],
        list: each().map(Some).collect(),
        orders: each().map(|prey| Order::Chase { prey }).chain([Order::Wait]).collect(),
        aim: Aim { at: handles[handles.len() - 1] },
        hashed: each().zip(0..).collect(),
        sorted: each().zip(0..).collect(),
        pairs: each().map(|handle| (1, handle)).collect(),
        set: each().collect(),
    }
}

fn packed(handles: &[Entity]) -> Packed {
    Packed { list: handles.to_vec(), hashed: handles.iter().copied().zip(0..).collect() }
}

fn web_types() -> Types {
    types().with::<Web>().with::<Packed>()
}

/// Puts these handles into a component, a resource and an event, both plain and opaque.
fn fill(space: &mut Space, handles: &[Entity]) {
    let holder = space.spawn((web(handles), packed(handles), Follows(handles[0])));
    space.set_name(holder, "holder").unwrap();
    space.insert_resource(web(handles));
    space.insert_resource(packed(handles));
    space.send(web(handles));
}

/// Checks that each place holds one entry for each handle, and gives the handles of each.
#[track_caller]
fn contents(space: &mut Space) -> [Vec<Entity>; 5] {
    let holder = space.find("/holder").unwrap();
    let of_web = |found: &Web| {
        let handles = Vec::from_iter(found.list.iter().flatten().copied());
        assert_eq!(found, &web(&handles));
        assert_eq!(found.hashed.len(), handles.len());
        handles
    };
    let of_packed = |found: &Packed| {
        assert_eq!((found, found.hashed.len()), (&packed(&found.list), found.list.len()));
        found.list.clone()
    };
    [
        of_web(space.get(holder).unwrap()),
        of_packed(space.get(holder).unwrap()),
        of_web(space.resource().unwrap()),
        of_packed(space.resource().unwrap()),
        of_web(&space.read_events::<Web>("test")[0]),
    ]
}

/// What a handle leads to among some spaces: a space's position and a `Health`, or only a space if it is dead.
fn target(spaces: &[Space], handle: Entity) -> Option<(usize, Option<u32>)> {
    spaces.iter().enumerate().find_map(|(position, space)| match space.get::<Health>(handle) {
        Ok(health) => Some((position, Some(health.0))),
        Err(Error::Dead { .. }) if handle != Entity::DANGLING => Some((position, None)),
        Err(_) => None,
    })
}

#[test]
fn any_mix_of_own_linked_dead_and_outside_handles_survives_saves_and_tools() {
    for seed in 0..24 {
        let mut dice = Random::new(seed);
        // The last two stay out of the save. All five issue the same indices.
        let mut spaces = Vec::from_iter((0..5).map(|number| Space::new(format!("s{number}"))));
        let mut pool = vec![Entity::DANGLING];
        for space in &mut spaces {
            pool.extend(space.spawn_batch((0..3).map(Health)));
            space.despawn(pool[pool.len() - 1]).unwrap();
        }
        spaces.truncate(3);
        let mut expected = Vec::new();
        for position in 0..3 {
            let (mut left, count) = (pool.clone(), dice.random_range(1..8_u32));
            let pick = |_| left.swap_remove(dice.random_range(0..left.len() as u32) as usize);
            let handles = Vec::from_iter((0..count).map(pick));
            expected.push(Vec::from_iter(handles.iter().map(|&handle| target(&spaces, handle))));
            fill(&mut spaces[position], &handles);
        }
        // A parcel in an outbox takes a number among the spaces of the save.
        let letter = spaces[0].spawn(Boss);
        spaces[0].post(letter, "elsewhere").unwrap();

        let mut bytes = saved(&spaces);
        for _ in 0..2 {
            let mut loaded = Loader::new(&web_types()).load(&bytes).unwrap().into_spaces();
            bytes = saved(&load(&saved(&loaded), &Types::new()).into_spaces());
            for position in 0..3 {
                for handles in contents(&mut loaded[position]) {
                    let found = handles.iter().map(|&handle| target(&loaded, handle));
                    assert_eq!(Vec::from_iter(found), expected[position], "seed {seed}");
                    assert!(handles.iter().all(|&handle| target(&spaces, handle).is_none()));
                }
            }
        }
    }
}

#[test]
fn handles_out_of_the_save_are_dangling_wherever_that_loses_no_entry() {
    let (mut here, mut there) = (Space::new("here"), Space::new("there"));
    here.insert_resource(Score { points: 0, best: there.spawn_batch([Boss, Boss]).collect() });
    here.insert_resource(Packed { list: vec![there.spawn(Boss)], hashed: HashMap::new() });
    let loaded = load_space(&saved(&here), &web_types());
    assert_eq!(loaded.resource::<Score>().unwrap().best, [Entity::DANGLING; 2]);
    assert_eq!(loaded.resource::<Packed>().unwrap().list, [Entity::DANGLING]);
}

#[test]
fn each_load_links_its_own_spaces_also_through_load_from() {
    let (mut hud, mut level) = (Space::new("hud"), Space::new("level"));
    let heroes = Vec::from_iter(level.spawn_batch((0..600).map(Health)));
    hud.spawn_batch(heroes.into_iter().map(Follows));
    let bytes = saved([&hud, &level]);
    let [first, second] = [(); 2].map(|()| load(&bytes, &types()).into_spaces());
    for (live, loaded) in [&mut hud, &mut level].into_iter().zip(first) {
        live.load_from(loaded);
    }
    for (hud, level, other) in [(&hud, &level, &second[1]), (&second[0], &second[1], &level)] {
        for (follows, health) in hud.view::<&Follows>().iter().zip(0..) {
            assert_eq!(level.get::<Health>(follows.0).unwrap().0, health);
            assert!(!other.contains(follows.0));
        }
    }
}

#[test]
fn a_handle_into_a_waiting_parcel_survives() {
    let mut town = Space::new("town");
    let hero = town.spawn(Health(7));
    let parcel = town.detach(&[hero]).unwrap();
    town.insert_resource(Follows(parcel.roots()[0]));
    town.post_parcel(parcel, "cave");
    let mut town = load_space(&saved(&town), &types());
    let (_, parcel) = town.take_outbox().remove(0);
    assert_eq!(parcel.roots(), [town.resource::<Follows>().unwrap().0]);
}

#[test]
fn a_migration_keeps_handles_into_other_spaces() {
    components! {
        #[component(name = "Order", version = 1)]
        #[serde(tag = "kind")]
        enum NewOrder { Chase { prey: Entity } }
        #[component(name = "Packed", version = 1)]
        struct Unpacked(Vec<Entity>);
    }
    let (mut hud, mut level) = (Space::new("hud"), Space::new("level"));
    let handles = [hud.spawn(Health(1)), level.spawn(Health(2))];
    hud.insert_resource(Order::Chase { prey: handles[1] });
    hud.insert_resource(packed(&handles));
    let loader = Loader::new(&types().with::<NewOrder>().with::<Unpacked>())
        .migration::<NewOrder>(0, Ok)
        .migration::<Unpacked>(0, |old| {
            Value::of(&postcard::from_bytes::<Packed>(&old.to::<Vec<u8>>()?).unwrap().list)
        });
    let loaded = loader.load(&saved([&hud, &level])).unwrap().into_spaces();
    let NewOrder::Chase { prey } = loaded[0].resource().cloned().unwrap();
    let list = &loaded[0].resource::<Unpacked>().unwrap().0;
    let found = [prey, list[0], list[1]].map(|handle| target(&loaded, handle).unwrap());
    assert_eq!(found, [(1, Some(2)), (0, Some(1)), (1, Some(2))]);
}

#[test]
fn handles_in_unknown_values_follow_a_transfer_and_never_reach_a_bystander() {
    let mut lab = Space::new("lab");
    let handles = Vec::from_iter(lab.spawn_batch((0..3).map(Health)));
    let holder = lab.spawn((web(&handles), packed(&handles)));
    lab.set_name(holder, "holder").unwrap();
    lab.set_parent(handles[1], holder).unwrap();

    let (mut tool, mut other) = (load_space(&saved(&lab), &types()), Space::new("other"));
    other.spawn_batch((10..20).map(Health));
    tool.transfer(tool.find("/holder").unwrap(), &mut other).unwrap();
    assert!(other.take_problems().is_empty());

    let loaded = load(&saved(&other.duplicate().unwrap()), &web_types()).into_spaces();
    let holder = loaded[0].find("/holder").unwrap();
    let (plain, opaque): (&Web, &Packed) =
        (loaded[0].get(holder).unwrap(), loaded[0].get(holder).unwrap());
    assert_eq!((plain.sorted.len(), plain.set.len(), opaque.hashed.len()), (3, 3, 3));
    for list in [Vec::from_iter(plain.list.iter().flatten().copied()), opaque.list.clone()] {
        let found = Vec::from_iter(list.into_iter().map(|handle| target(&loaded, handle)));
        assert_eq!(found, [None, Some((0, Some(1))), None]);
    }
}

#[test]
fn an_unknown_opaque_value_of_format_1_is_saved_only_in_its_own_space() {
    let save = include_bytes!("../../saves/v1-games/league.save");
    let mut arena = load(save, &Types::new()).into_spaces().remove(0).duplicate().unwrap();
    let again = load_space(&saved(&arena), &league::league_types());
    assert_eq!(league::joints(&again), ["/cook", "/guest"]);

    let (cook, mut other) = (arena.find("/cook").unwrap(), Space::new("other"));
    let cook = arena.transfer(cook, &mut other).unwrap();
    assert!(other.take_problems().is_empty() && other.has::<Unknown>(cook));
    let error = save::write(Vec::new(), &other).unwrap_err().to_string();
    assert!(error.contains("Joints is an opaque value from a save of format 1"), "{error}");
}
