//! Fuzzes replication between a server's `Feed` and a client's `Replica`. The input replaces one packet of a short
//! game, in either direction, and its first byte says which. The replacement is given the connection's tag and a valid
//! checksum, so that it gets past those checks.
//!
//! The server must stay within its budget of bytes for each step, and the client's space must pass validation.
#![no_main]

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::replicate::{Feed, Protocol, Reliability, Replica};

const BUDGET: usize = 1000;
/// The bytes of a packet that hold the *tag*, a random number that identifies its connection. They follow the flags.
const TAG: std::ops::Range<usize> = 1..5;

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(tracked)]
struct Pack(String, Option<Entity>, f32);
#[derive(Component, Clone, Serialize, Deserialize)]
#[component(relation = "despawn")]
struct Serves(Vec<Entity>);
#[derive(Component, Clone, Serialize, Deserialize)]
struct Point(Entity);

/// Plays a short game, in which each packet goes through `carry`.
fn play(mut carry: impl FnMut(&[u8]) -> Vec<u8>) {
    let protocol = Protocol::new(&Types::new().with::<Pack>().with::<Serves>())
        .unwrap()
        .quantise::<Pack>("2", 0.5);
    let protocol = protocol
        .event::<Pack>(Reliability::Reliable)
        .request::<Serves>(Reliability::Reliable)
        .input::<Point>();
    let (mut server, mut feed) = (Space::new("server"), Feed::new(&protocol));
    let (mut client, mut replica) = (Space::new("client"), Replica::new(&protocol));
    feed.set_budget(BUDGET);
    let mut last = server.spawn(Pack("rope".repeat(120), None, 0.0));
    for step in 0..6 {
        let [a, b] = [Some(last), None].map(|other| server.spawn(Pack("salt".into(), other, 1.0)));
        server.insert(b, Serves(vec![a, last])).unwrap();
        server.set_parent(b, a).unwrap();
        server.set_name(a, &step.to_string()).unwrap();
        server.insert_resource(Pack("map".into(), Some(b), step as f32));
        feed.own([a]);
        feed.send(Pack("news".into(), Some(a), 2.0)).unwrap();
        let shown = replica.counterpart(last).unwrap_or_default();
        replica
            .send(Serves(vec![shown]))
            .and_then(|()| replica.input(&mut client, Point(shown)))
            .unwrap();
        if step == 3 {
            server.despawn(last).unwrap();
        }
        last = a;

        replica.packets().for_each(|packet| _ = feed.receive(&carry(packet)));
        feed.apply_input(&mut server);
        feed.update(&mut server);
        assert!(feed.packets().map(<[u8]>::len).sum::<usize>() <= BUDGET);
        feed.packets().for_each(|packet| _ = replica.receive(&carry(packet)));
        replica.apply(&mut client);
        client.validate();
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    play(|packet| {
        seeds.push([&[seeds.len() as u8], &packet[..packet.len() - 3]].concat());
        packet.to_vec()
    });
    seeds
}

libfuzzer_sys::fuzz_target!(init: spaces_fuzz::sow("packets", seeds()), |bytes: &[u8]| {
    let Some((&turn, forgery)) = bytes.split_first() else { return };
    let mut turns = 0..;
    play(|packet| {
        if turns.next() != Some(usize::from(turn)) {
            return packet.to_vec();
        }
        let mut forged = forgery.to_vec();
        if let Some(tag) = forged.get_mut(TAG) {
            tag.copy_from_slice(&packet[TAG]);
        }
        let check = xxhash_rust::xxh3::xxh3_64_with_seed(&forged, 1).to_le_bytes();
        [&forged, &check[..3]].concat()
    });
});
