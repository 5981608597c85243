//! A server and two clients, joined by a channel that loses, delays, repeats and damages what it carries.
//!
//! Each client sees only the sheep on its own side of the field.

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::replicate::{Feed, Replica};

#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(tracked)]
struct Position(f32);

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(relation)]
struct Follows(Entity);

/// One direction of a bad connection.
struct Channel<T> {
    on_the_way: Vec<T>,
    luck: Random,
}

impl<T: Clone> Channel<T> {
    fn new(seed: u64) -> Self {
        Self { on_the_way: Vec::new(), luck: Random::new(seed) }
    }

    /// It arrives twice, once or never.
    fn send(&mut self, message: T) {
        self.on_the_way.extend(std::iter::repeat_n(message, self.luck.random_range(0..3)));
    }

    fn receive(&mut self) -> Vec<T> {
        self.on_the_way.extract_if(.., |_| self.luck.random_bool(0.4)).collect()
    }
}

struct Client {
    side: f32,
    space: Space,
    replica: Replica,
    down: Channel<Vec<u8>>,
    up: Channel<u64>,
    /// These two are the server's.
    feed: Feed,
    confirmed: u64,
}

fn graze(mut sheep: Query<Mut<Position>>, mut random: ResMut<Random>) {
    sheep.for_each(|mut position| {
        if random.random_bool(0.05) {
            position.0 += random.random_range(-5.0..5.0);
        }
    });
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let types = Types::new().with::<Position>().with::<Follows>();
    let mut server = Space::new("field");
    server.insert_resource(Random::new(1));
    let flock = Vec::from_iter(server.spawn_batch((-100..100).map(|x| Position(x as f32))));
    flock.windows(2).try_for_each(|pair| server.insert(pair[0], Follows(pair[1])))?;
    let schedule = Schedule::new().with(graze);

    let mut clients = Vec::new();
    for (seed, name, side) in [(10, "west", -1.0), (20, "east", 1.0)] {
        let (space, replica, feed) =
            (Space::new(name), Replica::new(&types), Feed::new(name, &types)?);
        let (down, up) = (Channel::new(seed), Channel::new(seed + 1));
        clients.push(Client { side, space, replica, down, up, feed, confirmed: 0 });
    }

    let (mut bytes, mut refused) = (0, 0);
    for frame in 0..300 {
        // The last frames are quiet, so that the clients can catch up.
        if frame < 250 {
            schedule.run([&mut server], 0.05)?;
        }
        for client in &mut clients {
            let sheep = server.view::<(Entity, &Position)>();
            client.feed.watch(sheep.iter().filter(|it| it.1.0 * client.side > 0.0).map(|it| it.0));
            client.confirmed = client.up.receive().into_iter().fold(client.confirmed, u64::max);
            let mut delta = client.feed.delta(&mut server, client.confirmed)?;
            bytes += delta.len();
            if frame % 10 == 3 {
                delta[20] ^= 1;
            }
            client.down.send(delta);

            for delta in client.down.receive() {
                refused += usize::from(client.replica.apply(&mut client.space, &delta).is_err());
            }
            client.up.send(client.replica.latest());
        }
    }

    for Client { side, space, replica, .. } in &clients {
        for (sheep, position) in &server.view::<(Entity, &Position)>() {
            let seen =
                replica.counterpart(sheep).map(|it| space.get::<Position>(it)).transpose()?;
            assert_eq!(seen, (position.0 * side > 0.0).then_some(position));
        }
        let following = space.view::<&Follows>().count();
        println!(
            "{} has {} sheep, of which {following} follow one that it has",
            space.name(),
            space.len()
        );
    }
    println!("{bytes} bytes were sent in 600 deltas, and {refused} damaged ones were refused");
    Ok(())
}
