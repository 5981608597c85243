//! The bytes and the server's time for each client, in Spaces and in bevy_replicon, on one thread.
//!
//! Of 1,000 entities, a scattered quarter move at each step and a hundredth are hurt. Every client sees them all, over a
//! perfect link. The time is that of reading acknowledgements and making packets. Neither side quantises.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

const ENTITIES: usize = 1000;
const STEPS: usize = 300;

/// Both libraries call their derive `Component`, so each side declares the same types for itself.
macro_rules! components {
    ($(#[$attribute:meta])*) => {
        #[derive(Component, Clone, Copy, Serialize, Deserialize)]
        $(#[$attribute])*
        struct Transform {
            translation: [f32; 3],
            rotation: [f32; 4],
            scale: [f32; 3],
        }
        #[derive(Component, Clone, Copy, Serialize, Deserialize)]
        $(#[$attribute])*
        struct Position([f32; 3]);
        #[derive(Component, Clone, Copy, Serialize, Deserialize)]
        $(#[$attribute])*
        struct Health(u32);
    };
}

/// Which component holds the coordinates that change.
#[derive(Clone, Copy, Debug)]
enum Moving {
    Transform,
    Position,
}

trait Side {
    fn shift(&mut self, entity: usize, moving: Moving);
    fn hurt(&mut self, entity: usize);
    /// Updates the server and its clients. Returns the server's time, and the bytes that it has sent.
    fn exchange(&mut self) -> (Duration, usize);
    /// The sum of all coordinates and health at the last client.
    fn digest(&mut self) -> f64;
}

fn shift(coordinates: &mut [f32; 3]) {
    *coordinates = [coordinates[0] + 0.25, coordinates[1] + 0.5, coordinates[2] - 0.125];
}

fn sum(translation: [f32; 3], position: [f32; 3], health: u32) -> f64 {
    translation.into_iter().chain(position).map(f64::from).sum::<f64>() + f64::from(health)
}

mod ours {
    use spaces_ecs::prelude::*;
    use spaces_ecs::replicate::{Feed, Protocol, Replica, serve};

    use super::*;

    components!(#[component(tracked)]);

    pub struct Game {
        server: Space,
        entities: Vec<Entity>,
        feeds: Vec<Feed>,
        clients: Vec<(Replica, Space)>,
    }

    impl Game {
        pub fn new(clients: usize) -> Self {
            let protocol = Protocol::new(
                &Types::new().with::<Transform>().with::<Position>().with::<Health>(),
            )
            .unwrap();
            let mut server = Space::new("server");
            let place = Transform { translation: [1.0; 3], rotation: [0.5; 4], scale: [1.0; 3] };
            let entities = server
                .spawn_batch((0..ENTITIES).map(|_| (place, Position([1.0; 3]), Health(1000))))
                .collect();
            let connection =
                |_| (Feed::new(&protocol), (Replica::new(&protocol), Space::new("client")));
            let (feeds, clients) = (0..clients).map(connection).unzip();
            Self { server, entities, feeds, clients }
        }
    }

    impl Side for Game {
        fn shift(&mut self, entity: usize, moving: Moving) {
            let entity = self.entities[entity];
            match moving {
                Moving::Transform => {
                    shift(&mut self.server.get_mut::<Transform>(entity).unwrap().translation)
                }
                Moving::Position => shift(&mut self.server.get_mut::<Position>(entity).unwrap().0),
            }
        }

        fn hurt(&mut self, entity: usize) {
            self.server.get_mut::<Health>(self.entities[entity]).unwrap().0 -= 1;
        }

        fn exchange(&mut self) -> (Duration, usize) {
            let answers = self
                .clients
                .iter_mut()
                .map(|(replica, _)| Vec::from_iter(replica.packets().map(<[u8]>::to_vec)));
            let answers = Vec::from_iter(answers);
            let start = Instant::now();
            for (feed, packets) in self.feeds.iter_mut().zip(&answers) {
                packets.iter().for_each(|packet| _ = feed.receive(packet).unwrap());
            }
            serve([(&mut self.server, &mut self.feeds)]);
            let time = start.elapsed();
            for (feed, (replica, space)) in self.feeds.iter().zip(&mut self.clients) {
                feed.packets().for_each(|packet| _ = replica.receive(packet).unwrap());
                replica.apply(space);
            }
            (time, self.feeds.iter().flat_map(Feed::packets).map(<[u8]>::len).sum())
        }

        fn digest(&mut self) -> f64 {
            let all = self.clients.last().unwrap().1.view::<(&Transform, &Position, &Health)>();
            all.iter()
                .map(|(place, position, health)| sum(place.translation, position.0, health.0))
                .sum()
        }
    }
}

mod theirs {
    use bevy::prelude::{App, Component, Entity, MinimalPlugins, PluginGroup, PostUpdate};
    use bevy::state::app::StatesPlugin;
    use bevy_replicon::prelude::{
        AppRuleExt, Replicated, RepliconPlugins, ServerMessages, ServerPlugin,
    };
    use bevy_replicon::test_app::ServerTestAppExt;

    use super::*;

    components!();

    pub struct Game {
        server: App,
        entities: Vec<Entity>,
        clients: Vec<App>,
    }

    fn app() -> App {
        let mut app = App::new();
        app.add_plugins((
            MinimalPlugins,
            StatesPlugin,
            RepliconPlugins.set(ServerPlugin::new(PostUpdate)),
        ));
        app.replicate::<Transform>().replicate::<Position>().replicate::<Health>().finish();
        app
    }

    impl Game {
        pub fn new(clients: usize) -> Self {
            let (mut server, mut clients) = (app(), Vec::from_iter((0..clients).map(|_| app())));
            clients.iter_mut().for_each(|client| server.connect_client(client));
            let place = Transform { translation: [1.0; 3], rotation: [0.5; 4], scale: [1.0; 3] };
            let bundles =
                (0..ENTITIES).map(|_| (Replicated, place, Position([1.0; 3]), Health(1000)));
            let entities = server.world_mut().spawn_batch(bundles).collect();
            Self { server, entities, clients }
        }
    }

    impl Side for Game {
        fn shift(&mut self, entity: usize, moving: Moving) {
            let (world, entity) = (self.server.world_mut(), self.entities[entity]);
            match moving {
                Moving::Transform => {
                    shift(&mut world.get_mut::<Transform>(entity).unwrap().translation)
                }
                Moving::Position => shift(&mut world.get_mut::<Position>(entity).unwrap().0),
            }
        }

        fn hurt(&mut self, entity: usize) {
            self.server.world_mut().get_mut::<Health>(self.entities[entity]).unwrap().0 -= 1;
        }

        fn exchange(&mut self) -> (Duration, usize) {
            let start = Instant::now();
            self.server.update();
            let time = start.elapsed();
            let bytes = self
                .server
                .world()
                .resource::<ServerMessages>()
                .iter_sent()
                .map(|(.., message)| message.len())
                .sum();
            for client in &mut self.clients {
                self.server.exchange_with_client(client);
                client.update();
                // This hands over the acknowledgements, so that they are not a step later than those of Spaces.
                self.server.exchange_with_client(client);
            }
            (time, bytes)
        }

        fn digest(&mut self) -> f64 {
            let world = self.clients.last_mut().unwrap().world_mut();
            let mut all = world.query::<(&Transform, &Position, &Health)>();
            all.iter(world)
                .map(|(place, position, health)| sum(place.translation, position.0, health.0))
                .sum()
        }
    }
}

fn compare(moving: Moving, clients: usize) {
    let mut sides: [Box<dyn Side>; 2] =
        [Box::new(ours::Game::new(clients)), Box::new(theirs::Game::new(clients))];
    let mut steps = [Vec::new(), Vec::new()];
    for step in 0..20 + STEPS {
        for (side, steps) in sides.iter_mut().zip(&mut steps) {
            // 7 has no factor in common with the count, so these are all different.
            let picks =
                |count: usize| (0..count).map(move |pick| (step * 131 + pick * 7) % ENTITIES);
            picks(ENTITIES / 4).for_each(|entity| side.shift(entity, moving));
            picks(ENTITIES / 100).for_each(|entity| side.hurt(entity));
            steps.push(side.exchange());
        }
    }
    assert_eq!(sides[0].digest(), sides[1].digest(), "the clients of both have the same world");
    let [ours, theirs] = steps.map(|mut steps| {
        steps.drain(..20);
        steps.sort();
        let bytes = steps.iter().map(|&(_, bytes)| bytes).sum::<usize>() / STEPS / clients;
        (steps[STEPS / 2].0.as_secs_f64() * 1e6 / clients as f64, bytes as f64)
    });
    println!(
        "{moving:?}, {clients} clients: {} bytes against {} ({:.2}), {:.1} µs against {:.1} ({:.2})",
        ours.1,
        theirs.1,
        ours.1 / theirs.1,
        ours.0,
        theirs.0,
        ours.0 / theirs.0,
    );
}

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    for (moving, clients) in
        [(Moving::Transform, 32), (Moving::Transform, 2), (Moving::Position, 32)]
    {
        compare(moving, clients);
    }
}
