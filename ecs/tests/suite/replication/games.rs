//! Random games over links that lose, repeat, delay and reorder, with restarts, moves, changes of interest, rollbacks
//! and clients that meddle.

use std::collections::{BTreeMap, BTreeSet};

use spaces_ecs::rand::seq::IndexedRandom;
use spaces_ecs::replicate::serve;
use spaces_ecs::{Disabled, Has};

use super::*;

components! {
    /// No two entities ever have the same id, even after a rollback.
    struct Id(u32);
}

/// The ids that the client's hooks take to be there, by entity.
#[derive(Component, Clone, Default)]
struct Present(BTreeMap<Entity, u32>);

/// An entity's own component values. The client must never show a mixture of two such states.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Body {
    quarters: [i32; 3],
    health: Option<u32>,
    burning: Option<u32>,
    kind: Option<usize>,
    liking: Option<u8>,
    name: Option<String>,
    has_parent: bool,
    is_disabled: bool,
}

/// An entity's links to other entities, by their ids.
#[derive(Debug, PartialEq)]
struct Ties {
    children: Vec<u32>,
    likes: Vec<u32>,
    carrier: Option<Option<u32>>,
    aim: Option<Option<u32>>,
    secret: Option<String>,
}

fn everyone(space: &Space) -> Vec<Entity> {
    Vec::from_iter(space.view::<(Entity, &Id, Has<Disabled>)>().iter().map(|(entity, ..)| entity))
}

fn id(space: &Space, entity: Entity) -> u32 {
    space.get::<Id>(entity).unwrap().0
}

fn body(space: &Space, entity: Entity) -> Body {
    Body {
        quarters: space
            .get::<Place>(entity)
            .unwrap()
            .translation
            .map(|axis| (axis * 4.0).round() as i32),
        health: space.get::<Health>(entity).ok().map(|health| health.0),
        burning: space.get::<Burning>(entity).ok().map(|burning| burning.0),
        kind: space.get::<Kind>(entity).ok().map(|kind| kind.0.len()),
        liking: space.get::<Likes>(entity).ok().map(|likes| likes.how_much),
        name: space.get::<Name>(entity).ok().map(Name::to_string),
        has_parent: space.has::<Parent>(entity),
        is_disabled: space.has::<Disabled>(entity),
    }
}

/// Some entities of a space, as a client that has only those should see them.
fn describe(
    space: &Space,
    part: &BTreeSet<Entity>,
    is_owned: impl Fn(Entity) -> bool,
) -> BTreeMap<u32, (Body, Ties)> {
    let seen = |entity: &Entity| part.contains(entity).then(|| id(space, *entity));
    let ties = |entity: Entity| Ties {
        children: space.children(entity).unwrap().iter().filter_map(seen).collect(),
        likes: space
            .get::<Likes>(entity)
            .iter()
            .flat_map(|likes| &likes.whom)
            .filter_map(seen)
            .collect(),
        carrier: space.get::<CarriedBy>(entity).ok().map(|carrier| seen(&carrier.0)),
        aim: space.get::<Aim>(entity).ok().map(|aim| seen(&aim.0)),
        secret: match space.get::<Secret>(entity) {
            Ok(secret) if is_owned(entity) => Some(secret.0.clone()),
            _ => None,
        },
    };
    part.iter().map(|&entity| (id(space, entity), (body(space, entity), ties(entity)))).collect()
}

struct Player {
    link: Link,
    room: usize,
    watched: Option<Vec<Entity>>,
    owned: Vec<Entity>,
    budget: usize,
}

impl Player {
    fn tell_feed(&mut self) {
        match &self.watched {
            Some(watched) => self.link.feed.watch(watched.iter().copied()),
            None => self.link.feed.watch_all(),
        }
        self.link.feed.own(self.owned.iter().copied());
        self.link.feed.set_budget(self.budget);
    }

    /// The entities that it should have in the end.
    fn part(&self, space: &Space) -> BTreeSet<Entity> {
        let mut ahead = self.watched.clone().unwrap_or_else(|| everyone(space));
        ahead.extend(&self.owned);
        let mut part = BTreeSet::new();
        while let Some(entity) = ahead.pop() {
            if space.contains(entity) && part.insert(entity) {
                ahead.extend(space.children(entity).unwrap());
                ahead.extend(space.sources::<CarriedBy>(entity));
            }
        }
        let lineage = |&entity: &Entity| {
            std::iter::successors(Some(entity), |&child| space.parent(child).unwrap())
        };
        part.iter().flat_map(lineage).collect()
    }
}

fn new_client() -> Space {
    let mut client = Space::new("client");
    client.insert_resource(Present::default());
    client.on_add::<Id>(|hook| {
        let entity = hook.entity();
        let (id, _whole) = (id(hook, entity), body(hook, entity));
        assert_eq!(
            hook.resource_mut::<Present>().unwrap().0.insert(entity, id),
            None,
            "added twice"
        );
    });
    client.on_remove::<Id>(|hook| {
        let entity = hook.entity();
        let id = id(hook, entity);
        assert_eq!(
            hook.resource_mut::<Present>().unwrap().0.remove(&entity),
            Some(id),
            "removed twice, or reused"
        );
    });
    client
}

struct Game {
    protocol: Protocol,
    rooms: [Space; 2],
    snapshots: [Option<Space>; 2],
    players: Vec<Player>,
    /// Every state that the server has had at an update, with the entity's id.
    had: BTreeSet<(u32, Body)>,
    next_id: u32,
    luck: Random,
}

impl Game {
    fn new(seed: u64) -> Self {
        let protocol = Protocol::new(&types().with::<Id>()).unwrap().owner_only::<Secret>();
        let protocol = protocol
            .quantise::<Place>("translation", 0.25)
            .packet_size(if seed.is_multiple_of(2) { 256 } else { 1200 });
        let player = |number: u64| {
            let mut link = Link { client: new_client(), ..Link::new(&protocol) };
            link.spoil(
                3 * seed + number,
                [0.0, 0.1, 0.35][number as usize],
                0..1 + 3 * number as u32,
            );
            Player { link, room: 0, watched: None, owned: Vec::new(), budget: 16_384 }
        };
        let (players, rooms) =
            ((0..3).map(player).collect(), [Space::new("lobby"), Space::new("arena")]);
        Self {
            protocol,
            rooms,
            snapshots: [None, None],
            players,
            had: BTreeSet::new(),
            next_id: 0,
            luck: Random::new(seed),
        }
    }

    fn edit(&mut self) {
        let luck = &mut self.luck;
        let room = luck.random_range(0..2);
        let (space, number) = (&mut self.rooms[room], luck.random_range(0..1000));
        let all = everyone(space);
        if all.len() < 3 || (all.len() < 30 && luck.random_bool(0.15)) {
            self.next_id += 1;
            space.spawn((Id(self.next_id), Place::default()));
            return;
        }
        let [one, other] = [(); 2].map(|()| *all.choose(luck).unwrap());
        // A cycle or a name that is taken is refused, which is as good a move as any.
        _ = match luck.random_range(0..42) {
            0..8 => space
                .get_mut::<Place>(one)
                .map(|place| place.translation[number as usize % 3] += number as f32 * 0.013),
            8..11 => space.insert(one, (Health(number), Burning(number))),
            11 => space.remove_present::<Health>(one).map(drop),
            12 => space.remove_present::<(Burning, Kind, Likes)>(one).map(drop),
            13 => space.insert(one, kind(&"x".repeat(number as usize * 2))),
            14 => space.insert(one, Secret(number.to_string())),
            15..18 => space.insert(
                one,
                Likes { whom: all.sample(luck, 3).copied().collect(), how_much: number as u8 },
            ),
            18 => space.insert(one, CarriedBy(other)),
            19 => space.remove_present::<CarriedBy>(one).map(drop),
            20 | 21 => space.insert(one, Aim(other)),
            22 => space.remove::<Disabled>(one).map(drop).or_else(|_| space.insert(one, Disabled)),
            23..28 => space.set_parent_at(one, other, number as usize % 3),
            28..31 => space.remove_parent(one),
            31..35 => space.set_name(one, &format!("name {}", number % 4)),
            35 => space.remove_name(one),
            36 | 37 => space.despawn(one),
            38 => {
                space.remove_resource::<Health>();
                if number < 500 {
                    space.insert_resource(Health(number));
                }
                Ok(())
            }
            39 => space.snapshot().map(|snapshot| self.snapshots[room] = Some(snapshot)),
            40 if let Some(snapshot) = &self.snapshots[room] => space.restore(snapshot),
            _ => {
                Schedule::new().run([space], 0.1).unwrap();
                Ok(())
            }
        };
    }

    fn upset(&mut self) {
        let luck = &mut self.luck;
        let player = &mut self.players[luck.random_range(0..3)];
        let (all, shown) = (everyone(&self.rooms[player.room]), everyone(&player.link.client));
        match (luck.random_range(0..24), shown.choose(luck)) {
            (0, _) => player.link.replica = Replica::new(&self.protocol),
            (1, _) => {
                (player.link.replica, player.link.client) =
                    (Replica::new(&self.protocol), new_client())
            }
            (2, _) => player.link.feed = Feed::new(&self.protocol),
            (3 | 4, _) => player.room ^= 1,
            (5..12, _) => player.watched = Some(all.sample(luck, 4).copied().collect()),
            (12 | 13, _) => player.watched = None,
            (14..17, _) => player.owned = all.sample(luck, 2).copied().collect(),
            (17 | 18, _) => player.budget = *[256, 600, 16_384].choose(luck).unwrap(),
            (19, Some(&entity)) => player.link.client.despawn(entity).unwrap(),
            (20, Some(&entity)) => {
                player.link.client.insert(entity, (Health(7777), Place::default())).unwrap()
            }
            (21, Some(&entity)) => player
                .link
                .client
                .remove_name(entity)
                .and_then(|()| player.link.client.remove_parent(entity))
                .unwrap(),
            _ => {}
        }
        player.tell_feed();
    }

    fn step(&mut self) {
        for space in &self.rooms {
            self.had.extend(
                everyone(space).into_iter().map(|entity| (id(space, entity), body(space, entity))),
            );
        }
        let mut feeds = [Vec::new(), Vec::new()];
        for player in &mut self.players {
            player.link.send_up();
            feeds[player.room].push(&mut player.link.feed);
        }
        serve(self.rooms.iter_mut().zip(feeds));
        for Player { link, budget, .. } in &mut self.players {
            link.send_down();
            assert!(link.down.take_bytes() <= *budget);
            link.client.validate();
            let problems = link.client.take_problems();
            assert!(problems.is_empty(), "{problems:?}");
            let shown = BTreeMap::from_iter(
                everyone(&link.client).into_iter().map(|entity| (entity, id(&link.client, entity))),
            );
            assert_eq!(
                (&link.client.resource::<Present>().unwrap().0, link.client.len()),
                (&shown, shown.len())
            );
            // While it is disconnected, a replica has no server state with which to undo the client's local changes.
            if link.replica.is_connected() {
                for (entity, id) in shown {
                    let state = (id, body(&link.client, entity));
                    let had = self.had.iter().filter(|(other, _)| *other == id);
                    assert!(
                        self.had.contains(&state),
                        "the server never had {state:?}, but {:?}",
                        Vec::from_iter(had)
                    );
                }
            }
        }
    }

    fn check_the_end(&mut self) {
        let is_settled =
            |player: &Player| player.link.feed.is_settled() && player.link.replica.is_connected();
        let mut calm = 0;
        for step in 0.. {
            self.step();
            calm = if self.players.iter().all(is_settled) { calm + 1 } else { 0 };
            assert!(step < 3000, "it does not settle");
            if calm > 15 {
                break;
            }
        }
        for player in &self.players {
            let (server, client) = (&self.rooms[player.room], &player.link.client);
            let expected =
                describe(server, &player.part(server), |entity| player.owned.contains(&entity));
            let found = describe(client, &everyone(client).into_iter().collect(), |_| true);
            for id in expected.keys().chain(found.keys()) {
                assert_eq!(found.get(id), expected.get(id), "the entity with the id {id}");
            }
            assert_eq!(client.resource::<Health>(), server.resource());
        }
    }
}

#[test]
fn clients_hold_whole_entities_and_end_equal_to_their_part_of_the_server() {
    let games = std::env::var("SPACES_GAMES").map_or(12, |count| count.parse().unwrap());
    for seed in 0..games {
        println!("game {seed}");
        let mut game = Game::new(seed);
        for _ in 0..3 {
            for _ in 0..70 {
                (0..game.luck.random_range(0..8)).for_each(|_| game.edit());
                if game.luck.random_bool(0.3) {
                    game.upset();
                }
                game.step();
            }
            game.check_the_end();
        }
    }
}
