//! Replication, through a perfect link and through a bad one.

mod arrivals;
mod bytes;
mod connections;
mod games;
mod messages;
mod numbers;
mod prediction;

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::rand::RngExt;
use spaces_ecs::replicate::{Feed, Protocol, Replica};

macro_rules! components {
    ($($item:item)*) => {$(
        #[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[component(tracked)]
        $item
    )*};
}
use components;

components! {
    struct Kind(String);
    struct Health(u32);
    struct Secret(String);
    #[component(sparse)]
    struct Burning(u32);
    struct Aim(Entity);
    #[component(relation)]
    struct Likes {
        whom: Vec<Entity>,
        how_much: u8,
    }
    #[component(relation = "despawn")]
    struct CarriedBy(Entity);
    struct Place {
        translation: [f32; 3],
        rotation: [f32; 4],
        scale: [f32; 3],
    }
}

fn kind(name: &str) -> Kind {
    Kind(name.into())
}

fn types() -> Types {
    let values = Types::new().with::<Kind>().with::<Health>().with::<Secret>().with::<Burning>();
    values.with::<Aim>().with::<Likes>().with::<CarriedBy>().with::<Place>()
}

fn protocol() -> Protocol {
    Protocol::new(&types()).unwrap().owner_only::<Secret>()
}

/// One direction of a connection.
struct Wire {
    /// Each packet with the number of steps until it arrives.
    on_the_way: Vec<(u32, Vec<u8>)>,
    /// The chances that a packet is lost and that it is repeated, and the range of its delay in steps.
    loss: f64,
    repetition: f64,
    delay: std::ops::Range<u32>,
    luck: Random,
    /// All that has been put on it.
    sent: Vec<Vec<u8>>,
}

impl Wire {
    fn new(seed: u64) -> Self {
        Self {
            on_the_way: Vec::new(),
            loss: 0.0,
            repetition: 0.0,
            delay: 0..1,
            luck: Random::new(seed),
            sent: Vec::new(),
        }
    }

    /// Puts one step's packets on it, and returns those that arrive in that step.
    fn carry<'a>(&mut self, packets: impl Iterator<Item = &'a [u8]>) -> Vec<Vec<u8>> {
        for packet in packets {
            self.sent.push(packet.to_vec());
            let copies = usize::from(!self.luck.random_bool(self.loss))
                + usize::from(self.luck.random_bool(self.repetition));
            for _ in 0..copies {
                self.on_the_way.push((self.luck.random_range(self.delay.clone()), packet.to_vec()));
            }
        }
        let arrived = Vec::from_iter(
            self.on_the_way.extract_if(.., |(delay, _)| *delay == 0).map(|(_, packet)| packet),
        );
        self.on_the_way.iter_mut().for_each(|(delay, _)| *delay -= 1);
        arrived
    }

    /// How many bytes have been put on it since this was last asked.
    fn take_bytes(&mut self) -> usize {
        self.sent.drain(..).map(|packet| packet.len()).sum()
    }
}

/// A client with its connection, whose wires are perfect at first.
struct Link {
    feed: Feed,
    client: Space,
    replica: Replica,
    up: Wire,
    down: Wire,
}

impl Link {
    fn new(protocol: &Protocol) -> Self {
        let (feed, replica) = (Feed::new(protocol), Replica::new(protocol));
        Self { feed, client: Space::new("client"), replica, up: Wire::new(1), down: Wire::new(2) }
    }

    fn spoil(&mut self, seed: u64, loss: f64, delay: std::ops::Range<u32>) {
        for (wire, seed) in [(&mut self.up, 2 * seed), (&mut self.down, 2 * seed + 1)] {
            (wire.loss, wire.repetition, wire.delay, wire.luck) =
                (loss, loss / 2.0, delay.clone(), Random::new(seed));
        }
    }

    fn send_up(&mut self) {
        for packet in self.up.carry(self.replica.packets()) {
            self.feed.receive(&packet).unwrap();
        }
    }

    fn send_down(&mut self) {
        for packet in self.down.carry(self.feed.packets()) {
            self.replica.receive(&packet).unwrap();
        }
        self.replica.apply(&mut self.client);
    }

    fn step(&mut self, server: &mut Space) {
        self.send_up();
        self.feed.update(server);
        self.send_down();
    }

    /// Steps until the client has acknowledged everything.
    fn settle(&mut self, server: &mut Space) {
        for _ in 0..2000 {
            self.step(server);
            if self.feed.is_settled() && self.replica.is_connected() {
                return;
            }
        }
        panic!("the connection does not settle");
    }

    #[track_caller]
    fn twin(&self, entity: Entity) -> Entity {
        self.replica.counterpart(entity).expect("the client has it")
    }

    fn kinds(&self) -> Vec<String> {
        let mut all = Vec::from_iter(self.client.view::<&Kind>().iter().map(|kind| kind.0.clone()));
        all.sort();
        all
    }
}

/// A server's space, and a client that is connected to it.
fn connected() -> (Space, Link) {
    let (mut server, mut link) = (Space::new("server"), Link::new(&protocol()));
    link.settle(&mut server);
    (server, link)
}
