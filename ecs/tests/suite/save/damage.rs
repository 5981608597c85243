//! A bad file gives an error or a sound space: never a panic, and never a huge allocation.

use spaces_ecs::save::Fault;
use xxhash_rust::xxh3::xxh3_64;

use super::*;

/// Makes the checksum right again, so that the damage reaches the checks behind it.
fn seal(bytes: &mut [u8]) {
    let end = bytes.len() - 16;
    let checksum = xxh3_64(&bytes[..end]);
    bytes[end..][..8].copy_from_slice(&checksum.to_le_bytes());
}

/// A save with these contents, whose catalogue names nothing.
fn forged(contents: &[&[u8]]) -> Vec<u8> {
    let real = saved(&Space::new(""));
    let mut bytes = [&real[..12], &contents.concat()].concat();
    let offset = bytes.len() as u64;
    bytes.extend([0, 0, 0].iter().chain(&offset.to_le_bytes()).chain(&real[real.len() - 16..]));
    seal(&mut bytes);
    bytes
}

fn fault(bytes: &[u8]) -> String {
    Loader::new(&types()).load(bytes).unwrap_err().to_string()
}

/// Loads damaged bytes, and uses whatever comes of them. Says whether anything did.
fn survives(bytes: &[u8], types: &Types) -> bool {
    let Ok(loaded) = keeping(types).load(bytes) else { return false };
    for mut space in loaded.into_spaces() {
        space.validate();
        space.checksum().unwrap();
        load_space(&saved(&space), types);
        for (_, parcel) in space.take_outbox() {
            Space::new("town").attach(parcel, None).unwrap();
        }
        space.spawn(Boss);
        space.clear();
        space.validate();
    }
    true
}

#[test]
fn a_save_that_is_cut_short_or_changed_anywhere_is_refused() {
    let (mut bytes, loader) = (saved(&crypt()), Loader::new(&types()));
    for at in 0..bytes.len() {
        assert!(matches!(loader.load(&bytes[..at]).unwrap_err().fault(), Fault::Truncated));
        bytes[at] ^= 0x10;
        assert!(loader.load(&bytes).is_err());
        bytes[at] ^= 0x10;
    }
    bytes[100] ^= 1;
    assert_eq!(fault(&bytes), "the save is damaged: its checksum does not match");
}

#[test]
fn other_files_and_newer_saves_are_told_apart() {
    assert_eq!(fault(b"<scene/>"), "it is not a save");
    let mut bytes = saved(&crypt());
    bytes[8] = 3;
    assert_eq!(fault(&bytes), "the save has format version 3, and this program reads only up to 2");
}

#[test]
fn damage_behind_the_checksum_is_harmless() {
    let original = saved(&crypt());
    let (mut dice, sets, mut accepted) = (Random::new(1), [types(), Types::new()], 0);
    for at in 12..original.len() - 16 {
        let near = original[at].wrapping_add(if dice.random() { 1 } else { 255 });
        for (value, types) in
            [near, dice.random()].into_iter().zip(sets.iter().cycle().skip(at % 2))
        {
            let mut bytes = original.clone();
            bytes[at] = value;
            seal(&mut bytes);
            accepted += usize::from(survives(&bytes, types));
        }
    }
    assert!((100..original.len() * 3 / 2).contains(&accepted), "{accepted} were accepted");
}

#[test]
fn a_small_save_cannot_claim_much() {
    const HUGE: &[u8] = &[0xff, 0xff, 0xff, 0xff, 0x07];
    // A parcel at tick 1, then: slots, vacant slots, tables, the ticks of retirement, roots.
    let parcel = |rest: &[&[u8]]| forged(&[&[1, 1], &rest.concat()]);
    let one_entity = parcel(&[&[1, 0], &[1, 0, 0, 1, 0, 1], &[0], &[0, 0], &[1, 1]]);
    assert_eq!(load(&one_entity, &types()).into_parcel().unwrap().contents().len(), 1);

    assert!(fault(&forged(&[&[0], HUGE])).contains("ends early"));
    assert!(fault(&parcel(&[HUGE, &[0, 0, 0]])).contains("ends early"));
    assert!(fault(&parcel(&[&[1, 0], &[1, 0, 0], HUGE, &[0, 1, 0, 1, 1]])).contains("ends early"));
    assert!(
        fault(&parcel(&[&[1, 0], &[1, 0, 0, 1], HUGE, &[1, 0, 1, 1]])).contains("out of range")
    );
    assert!(fault(&parcel(&[&[1, 1], HUGE, &[1, 0, 0]])).contains("out of range"));
    assert!(fault(&parcel(&[&[2, 2], &[0, 1, 0, 1], &[0, 0]])).contains("used twice"));
    assert!(fault(&parcel(&[&[2, 1], &[0, 1], &[0, 0]])).contains("neither used nor vacant"));
    assert!(
        fault(&parcel(&[&[1, 0], &[1, 0, 0, 1, 0, 1], &[0], &[0, 0], &[2, 1, 1]]))
            .contains("roots")
    );
}

#[test]
fn an_impossible_tree_is_refused() {
    // These are stored as the library's own types are, without their rules.
    components! {
        #[component(name = "spaces::Parent")]
        struct Up(Entity);
        #[component(name = "spaces::Children")]
        struct Down(Vec<Entity>);
        #[component(name = "spaces::Name")]
        struct Called(String);
    }
    let refusal = |build: fn(&mut Space, Entity, Entity)| {
        let mut space = Space::new("knot");
        let (a, b) = (space.spawn(()), space.spawn(()));
        build(&mut space, a, b);
        fault(&saved(&space))
    };
    let cycle = refusal(|space, a, b| {
        space.insert(a, (Up(b), Down(vec![b]))).unwrap();
        space.insert(b, (Up(a), Down(vec![a]))).unwrap();
    });
    assert!(cycle.contains("its own ancestor"));
    assert!(
        refusal(|space, a, b| space.insert(a, Down(vec![b])).unwrap()).contains("another parent")
    );
    assert!(
        refusal(|space, a, _| space.insert(a, Up(Entity::DANGLING)).unwrap()).contains("not among")
    );
    assert!(
        refusal(|space, a, _| space.insert(a, Called("a/b".into())).unwrap()).contains("not valid")
    );
    let twins = refusal(|space, a, b| {
        [a, b].into_iter().for_each(|e| space.insert(e, Called("x".into())).unwrap())
    });
    assert!(twins.contains("one name"));
}

#[test]
fn the_deepest_value_fits_an_ordinary_stack() {
    components! {
        #[serde(untagged)]
        enum Nest { Leaf(u8), List(Vec<Nest>) }
    }
    // Each level is a union as well, which doubles the depth of the shape.
    let nest =
        |depth| (0..depth).fold(Nest::Leaf(0), |inner, _| Nest::List(vec![Nest::Leaf(1), inner]));
    let check = move || {
        let mut space = Space::new("deep");
        space.insert_resource(nest(129));
        assert!(save::write(Vec::new(), &space).unwrap_err().to_string().contains("128 deep"));
        space.insert_resource(nest(128));
        let bytes = saved(&space);
        assert!(survives(&bytes, &Types::new()) && survives(&bytes, &Types::new().with::<Nest>()));
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_failed_load_drops_each_value_that_it_made_once() {
    use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
    static LIVE: AtomicIsize = AtomicIsize::new(0);

    #[derive(Component, Serialize, Deserialize)]
    #[component(name = "Health")]
    #[serde(try_from = "u32")]
    struct Counted(u32);
    impl TryFrom<u32> for Counted {
        type Error = &'static str;
        fn try_from(health: u32) -> Result<Self, Self::Error> {
            (health < 50)
                .then(|| LIVE.fetch_add(1, Relaxed))
                .map(|_| Self(health))
                .ok_or("too healthy")
        }
    }
    impl Drop for Counted {
        fn drop(&mut self) {
            LIVE.fetch_sub(1, Relaxed);
        }
    }
    let mut space = Space::new("ward");
    space.spawn_batch((0..10).map(Health));
    space.spawn_batch((40..60).map(|health| (Boss, Health(health))));
    let error = keeping(&Types::new().with::<Counted>()).load(&saved(&space)).unwrap_err();
    assert!(error.to_string().contains("too healthy"));
    assert_eq!(LIVE.load(Relaxed), 0);
}
