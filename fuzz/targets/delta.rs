//! A replica. The input is the second of two deltas, whose checksum is made right.
#![no_main]

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::replicate::{Feed, Replica};

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(tracked)]
struct Pack(String, Option<Entity>);

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(relation = "despawn")]
struct Serves(Vec<Entity>);

fn types() -> Types {
    Types::new().with::<Pack>().with::<Serves>().with::<Parent>().with::<Name>()
}

fn deltas() -> Vec<Vec<u8>> {
    let (mut space, mut feed) = (Space::new("server"), Feed::new("client", &types()).unwrap());
    let mut last = space.spawn(Pack("rope".into(), None));
    let step = |number: u64| {
        let [a, b] =
            [Pack("salt".into(), Some(last)), Pack("ink".into(), None)].map(|it| space.spawn(it));
        space.insert(b, Serves(vec![a, last])).unwrap();
        space.set_parent(b, a).unwrap();
        space.set_name(a, &number.to_string()).unwrap();
        space.insert_resource(Pack("map".into(), Some(b)));
        if number == 2 {
            space.despawn(last).unwrap();
        }
        last = a;
        feed.delta(&mut space, number.min(1)).unwrap()
    };
    (0..4).map(step).collect()
}

libfuzzer_sys::fuzz_target!(init: spaces_fuzz::sow("delta", deltas()), |bytes: &[u8]| {
    thread_local!(static FIRST: Vec<u8> = deltas().swap_remove(0));
    let (mut space, mut replica) = (Space::new("client"), Replica::new(&types()));
    assert!(FIRST.with(|first| replica.apply(&mut space, first)).unwrap());

    let mut bytes = bytes.to_vec();
    if let Some(end) = bytes.len().checked_sub(16) {
        let checksum = xxhash_rust::xxh3::xxh3_64(&bytes[..end]);
        bytes[end..end + 8].copy_from_slice(&checksum.to_le_bytes());
    }
    let before = (space.checksum().unwrap(), replica.latest());
    if !replica.apply(&mut space, &bytes).unwrap_or(false) {
        assert_eq!((space.checksum().unwrap(), replica.latest()), before);
    }
    space.validate();
});
