//! What `Spaces` caches about paused spaces never changes the result of a step, a restore or a checksum.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::Serialize;
use spaces_ecs::prelude::*;

#[derive(Component, Clone, Serialize)]
struct Gold(u32);

/// A space with one of these can change without being borrowed mutably.
#[derive(Component, Serialize)]
struct Purse(Mutex<u32>);

impl Clone for Purse {
    fn clone(&self) -> Self {
        Self(Mutex::new(*self.0.lock().unwrap()))
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Room {
    gold: u32,
    purse: Option<u32>,
    is_updating: bool,
    layer: i32,
}

/// The rooms by name, each with the number of its insertion.
type Model = BTreeMap<String, (u32, Room)>;

fn listed(model: &Model) -> Vec<(String, Room)> {
    let mut rooms = Vec::from_iter(model);
    rooms.sort_by_key(|(_, (number, room))| (room.layer, *number));
    rooms.into_iter().map(|(name, (_, room))| (name.clone(), room.clone())).collect()
}

fn observed(spaces: &Spaces) -> Vec<(String, Room)> {
    let room = |space: &Space| {
        let role = spaces.role(space.name()).unwrap();
        let purse = space.resource::<Purse>().map(|purse| *purse.0.lock().unwrap());
        let gold = space.resource::<Gold>().unwrap().0;
        Room { gold, purse, is_updating: role.updating, layer: role.layer }
    };
    spaces.iter().map(|space| (space.name().to_owned(), room(space))).collect()
}

fn add(spaces: &mut Spaces, name: &str, room: &Room) {
    let mut space = Space::new(name);
    space.insert_resource(Gold(room.gold));
    if let Some(coins) = room.purse {
        space.insert_resource(Purse(Mutex::new(coins)));
    }
    spaces.insert(space);
    let role = spaces.role_mut(name).unwrap();
    (role.updating, role.layer) = (room.is_updating, room.layer);
}

/// The checksum of a new collection, which has cached nothing.
fn fresh_checksum(model: &Model) -> u64 {
    let mut spaces = Spaces::new();
    listed(model).iter().for_each(|(name, room)| add(&mut spaces, name, room));
    spaces.checksum().unwrap()
}

#[test]
fn a_collection_agrees_with_a_plain_list_through_changes_and_restores() {
    for seed in 0..6 {
        let (mut luck, mut spaces, mut model) = (Random::new(seed), Spaces::new(), Model::new());
        let mut ring = [(); 2].map(|()| (spaces.snapshot().unwrap(), model.clone()));
        for number in 0..220 {
            let name = format!("room {}", luck.random_range(0..120));
            let known = model.get_mut(&name).map(|(_, room)| room);
            let kind = if number < 100 { 0 } else { luck.random_range(0..10) };
            match (kind, known) {
                (0, None) => {
                    let purse = luck.random_bool(0.02).then_some(0);
                    let room = Room { gold: 0, purse, is_updating: number % 50 == 0, layer: 0 };
                    add(&mut spaces, &name, &room);
                    model.insert(name, (number, room));
                }
                (1, Some(_)) => _ = (spaces.remove(&name).unwrap(), model.remove(&name)),
                (2, Some(room)) => {
                    room.gold += 1;
                    spaces.get_mut(&name).unwrap().resource_mut::<Gold>().unwrap().0 += 1;
                }
                (3, Some(room)) => {
                    (room.is_updating, room.layer) = (luck.random(), luck.random_range(0..8) / 7);
                    let role = spaces.role_mut(&name).unwrap();
                    (role.updating, role.layer) = (room.is_updating, room.layer);
                }
                (4, _) => {
                    let purses = spaces.iter().filter_map(|space| space.resource::<Purse>());
                    purses.for_each(|purse| *purse.0.lock().unwrap() += 1);
                    model
                        .values_mut()
                        .flat_map(|(_, room)| &mut room.purse)
                        .for_each(|coins| *coins += 1);
                }
                (5, _) => {
                    spaces
                        .updating()
                        .for_each(|space| space.resource_mut::<Gold>().unwrap().0 += 10);
                    let rooms = model.values_mut().filter(|(_, room)| room.is_updating);
                    rooms.for_each(|(_, room)| room.gold += 10);
                }
                (6 | 7, _) => {
                    let (snapshot, then) = &mut ring[luck.random_range(0..2)];
                    snapshot.restore(&spaces).unwrap();
                    then.clone_from(&model);
                }
                (8, _) if number > 130 => {
                    let (snapshot, then) = &ring[luck.random_range(0..2)];
                    spaces.restore(snapshot).unwrap();
                    model.clone_from(then);
                }
                _ => {}
            }
            if number >= 100 {
                assert_eq!(observed(&spaces), listed(&model), "game {seed}, turn {number}");
                assert_eq!(
                    spaces.checksum().unwrap(),
                    fresh_checksum(&model),
                    "game {seed}, turn {number}"
                );
            }
        }
    }
}
