//! The shapes that measure replication: what a step costs the server, and what a new client costs both sides. A *shape*
//! is an awkward workload, paired with a plain *twin* that does the same useful work. Each such function returns the
//! awkward trial and then the twin.
//!
//! A `Feed` is the server's end of a connection, and a `Replica` is the client's. A client is sent only the entities
//! that it *watches*.

use std::hint::black_box;

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::replicate::{Feed, Protocol, Replica, serve};
use spaces_ecs::save::{self, Loader};
use spaces_workloads::Trial;
use spaces_workloads::entities::{hash, shuffled, total};

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(tracked)]
struct Place([f32; 3], [f32; 4]);
#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(tracked)]
struct Pace([f32; 3]);
#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(tracked)]
struct Life(u32);

fn types() -> Types {
    Types::new().with::<Place>().with::<Pace>().with::<Life>()
}

/// A server's space, and clients that are connected with no loss or delay.
struct Game {
    space: Space,
    /// The entities, in a shuffled order.
    all: Vec<Entity>,
    feeds: Vec<Feed>,
    replicas: Vec<Replica>,
}

impl Game {
    fn new(entities: usize) -> Self {
        let mut space = Space::default();
        let row = |i| (Place([i as f32; 3], [0.5; 4]), Pace([1.0; 3]), Life(i as u32));
        let all = shuffled(Vec::from_iter(space.spawn_batch((0..entities).map(row))));
        Self { space, all, feeds: Vec::new(), replicas: Vec::new() }
    }

    /// Replaces the clients with this many new ones. Each watches the first `watched` entities, or
    /// all if that is `None`, and is sent their initial state.
    fn connect(&mut self, clients: usize, watched: Option<usize>) {
        let protocol = Protocol::new(&types()).expect("the types are tracked");
        (self.feeds, self.replicas) =
            (0..clients).map(|_| (Feed::new(&protocol), Replica::new(&protocol))).unzip();
        for feed in &mut self.feeds {
            feed.set_budget(usize::MAX);
            if let Some(count) = watched {
                feed.watch(self.all[..count].iter().copied());
            }
        }
        self.carry();
        self.serve();
        self.carry();
    }

    fn serve(&mut self) {
        serve([(&mut self.space, &mut self.feeds)]);
    }

    /// Delivers the server's packets to the clients, and their acknowledgements to the server.
    fn carry(&mut self) {
        for (feed, replica) in self.feeds.iter_mut().zip(&mut self.replicas) {
            feed.packets().for_each(|packet| _ = replica.receive(packet).expect("it is whole"));
            replica.packets().for_each(|packet| _ = feed.receive(packet).expect("it is whole"));
        }
    }

    /// A space with everything that the first client has received.
    fn clients_space(&mut self) -> Space {
        let mut space = Space::default();
        self.replicas[0].apply(&mut space);
        space
    }
}

fn places(space: &Space) -> u64 {
    total(space.view::<&Place>().iter().map(|place| hash(&place.0)))
}

/// The server prepares an update for one client, after a random hundredth of this many entities have moved. The twin
/// saves all the entities into memory.
pub(super) fn delta(entities: usize) -> [Trial; 2] {
    deltas(entities, entities / 100)
}

/// Like `delta`, but no entity has moved.
pub(super) fn quiet_delta(entities: usize) -> [Trial; 2] {
    deltas(entities, 0)
}

fn deltas(entities: usize, moving: usize) -> [Trial; 2] {
    [true, false].map(|is_delta| {
        let (mut game, mut bytes) = (Game::new(entities), Vec::new());
        game.connect(usize::from(is_delta), None);
        let send = move |game: &mut Game| {
            if is_delta {
                game.serve();
            } else {
                bytes.clear();
                save::write(&mut bytes, &game.space).expect("the types have serde");
                black_box(&bytes);
            }
        };
        let mut movers = game.all.clone().into_iter().cycle();
        let walk = move |game: &mut Game| {
            game.carry();
            for mover in movers.by_ref().take(moving) {
                game.space.get_mut::<Place>(mover).expect("it is alive").0[1] += 1.0;
            }
        };
        Trial::one_way(game, send, walk, |game: &mut Game| places(&game.space))
    })
}

/// The server prepares updates for 50 clients, which each watch 200 of this many moving entities. In the twin only
/// those 200 exist.
pub(super) fn watchers(entities: usize) -> [Trial; 2] {
    const WATCHED: usize = 200;
    [entities.max(WATCHED), WATCHED].map(|entities| {
        let mut game = Game::new(entities);
        game.connect(50, Some(WATCHED));
        let walk = |game: &mut Game| {
            game.carry();
            game.space.query::<&mut Place>().for_each(|place| place.0[1] += 1.0);
        };
        Trial::one_way(game, Game::serve, walk, |game: &mut Game| game.clients_space().len() as u64)
    })
}

/// A client joins a space of this many entities, timed on both server and client. The twin loads
/// the same entities from a save.
pub(super) fn join(entities: usize) -> [Trial; 2] {
    [true, false].map(|is_join| {
        let (game, mut saved) = (Game::new(entities), Vec::new());
        save::write(&mut saved, &game.space).expect("the types have serde");
        let arrive = move |(game, copy): &mut (Game, Space)| {
            *copy = if is_join {
                game.connect(1, None);
                game.clients_space()
            } else {
                Loader::new(&types())
                    .load(&saved)
                    .and_then(|loaded| loaded.into_space())
                    .expect("it is whole")
            };
        };
        let leave = |(game, copy): &mut (Game, Space)| {
            game.connect(0, None);
            *copy = Space::default();
        };
        Trial::one_way((game, Space::default()), arrive, leave, |(_, copy): &mut (Game, Space)| {
            places(copy)
        })
    })
}
