//! Transfer, posting, forks and checksums.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use spaces_ecs::Error;
use spaces_ecs::prelude::*;

use crate::common::{A, B, Follows, Seen, named};

#[test]
fn a_reference_to_what_was_left_behind_fails() {
    let (mut here, mut there) = (Space::new("here"), Space::new("there"));
    let stays = here.spawn(A(1));
    there.spawn(A(2));
    let goes = here.spawn(Follows(stays));
    let moved = here.transfer(goes, &mut there).unwrap();
    assert_eq!(there.get::<Follows>(moved).unwrap().0, Entity::DANGLING);
}

#[test]
fn the_derive_finds_entities_wherever_they_are() {
    #[derive(Component, Debug, PartialEq)]
    enum Order {
        Rest,
        Guard { whom: Entity, then: Box<Order> },
    }
    #[derive(Component, Debug, PartialEq)]
    struct Tagged<T>(#[component(entities)] T, u8);
    #[derive(Component, Clone, Copy, Debug, PartialEq)]
    #[repr(C, packed)]
    struct Packed(u8, Entity);
    #[derive(Debug, PartialEq)]
    struct Opaque(Entity);
    type Alias = Vec<Option<Entity>>;

    #[derive(Component, Debug, PartialEq)]
    struct Everything {
        list: Vec<(String, [Entity; 2])>,
        by_key: HashMap<Entity, f32>,
        by_value: BTreeMap<u8, Option<Entity>>,
        set: HashSet<Entity>,
        boxed: Box<[Entity]>,
        nested: (Order, Tagged<Entity>, Packed, Alias),
        opaque: Opaque,
    }
    let everything = |e: Entity, opaque| Everything {
        list: vec![("text".into(), [e; 2])],
        by_key: [(e, 1.0)].into(),
        by_value: [(1, Some(e)), (2, None)].into(),
        set: [e].into(),
        boxed: [e].into(),
        nested: (
            Order::Guard { whom: e, then: Order::Rest.into() },
            Tagged(e, 1),
            Packed(1, e),
            vec![Some(e)],
        ),
        opaque: Opaque(opaque),
    };
    let (mut here, mut there) = (Space::new("here"), Space::new("there"));
    let old = here.spawn(());
    here.insert(old, (everything(old, old), Tagged(old, 0), Tagged(Follows(old), 0))).unwrap();
    let new = here.transfer(old, &mut there).unwrap();
    assert_eq!(there.get::<Everything>(new).unwrap(), &everything(new, old));
    assert_eq!(there.get::<Tagged<Entity>>(new).unwrap().0, new);
    assert_eq!(there.get::<Tagged<Follows>>(new).unwrap().0.0, new);
    assert!(!there.contains(old), "a type without the derive leaves a handle that fails");
}

#[test]
fn an_undeliverable_parcel_is_kept_whole_and_reported() {
    let (mut town, mut cave, schedule) = (Space::new("town"), Space::new("cave"), Schedule::new());
    let hero = named(&mut town, "hero", None);
    named(&mut town, "pet", Some(hero));
    let rival = named(&mut cave, "hero", None);
    town.post(hero, "cave").unwrap();
    let why = |spaces: Vec<&mut Space>| {
        let report = schedule.run(spaces, 0.0).unwrap();
        assert_eq!((report.delivered(), report.problems()[0].space()), (0, "town"));
        report.problems()[0].to_string()
    };
    assert!(why(vec![&mut town]).contains("nothing is named \"cave\""));
    assert!(
        why(vec![&mut town, &mut cave, &mut Space::new("cave")]).contains("more than one space")
    );
    assert!(why(vec![&mut cave, &mut town]).contains("is taken"));

    let outbox = town.fork().unwrap().take_outbox();
    assert_eq!((outbox[0].0.as_str(), outbox[0].1.contents().len()), ("cave", 2));
    cave.despawn(rival).unwrap();
    assert_eq!(schedule.run([&mut town, &mut cave], 0.0).unwrap().delivered(), 1);
    assert!(cave.find("/hero/pet").is_ok() && town.take_outbox().is_empty());
}

#[test]
fn parcels_arrive_alike_whether_or_not_anyone_has_looked_at_the_outbox() {
    use rand::{RngExt, SeedableRng};

    #[derive(Component, Clone, Serialize)]
    #[component(relation = "despawn")]
    struct CarriedBy(Entity);

    /// How an entity is sent: by `post`, by `post` with the outbox read now and then, or as a separate parcel.
    #[derive(Clone, Copy, PartialEq)]
    enum Mode {
        Post,
        Look,
        Parcel,
    }
    let play = |seed, mode| {
        let mut rng = rand_pcg::Pcg32::seed_from_u64(seed);
        let [mut town, mut cave, mut lake] = ["town", "cave", "lake"].map(Space::new);
        named(&mut cave, "guest 0", None);
        let crowd = Vec::from_iter(town.spawn_batch((0..30).map(A)));
        for (number, &traveller) in crowd.iter().enumerate() {
            match rng.random_range(0..6) {
                0 => town.insert(traveller, Follows(crowd[rng.random_range(number..30)])).unwrap(),
                1 => _ = named(&mut town, "pet", Some(traveller)),
                2 => _ = town.spawn(CarriedBy(traveller)),
                3 => {
                    town.set_name(traveller, &format!("guest {}", rng.random_range(0..4))).unwrap()
                }
                _ => {}
            }
            let to = ["cave", "cave", "lake", "nowhere"][rng.random_range(0..4)];
            if mode == Mode::Parcel {
                let parcel = town.detach(&[traveller]).unwrap();
                town.post_parcel(parcel, to);
            } else {
                town.post(traveller, to).unwrap();
            }
            if rng.random_ratio(1, 8) && mode == Mode::Look {
                town.checksum().unwrap();
            }
        }
        let delivery = spaces_ecs::deliver_mail([&mut lake, &mut town, &mut cave]);
        let left = town.fork().unwrap().take_outbox().len();
        assert_eq!((delivery.arrivals().len() + left, delivery.problems().len()), (30, left));
        let arrivals = delivery.arrivals().iter().map(|arrival| {
            let handles = arrival.handles().iter().map(|(old, new)| (old.index(), new.index()));
            (arrival.to().to_owned(), Vec::from_iter(handles))
        });
        let problems = Vec::from_iter(delivery.problems().iter().map(ToString::to_string));
        let checksums = [town, cave, lake].map(|space| {
            space.validate();
            space.checksum().unwrap()
        });
        (Vec::from_iter(arrivals), problems, checksums)
    };
    for seed in 0..if cfg!(miri) { 1 } else { 20 } {
        let expected = play(seed, Mode::Parcel);
        assert_eq!(play(seed, Mode::Post), expected);
        assert_eq!(play(seed, Mode::Look), expected);
    }
}

#[test]
fn a_refused_parcel_can_be_renamed_and_tried_again() {
    let mut space = Space::new("twins");
    let first = named(&mut space, "rat", None);
    let parcel = space.detach(&[first]).unwrap();
    named(&mut space, "rat", None);
    let mut parcel = space.attach(parcel, None).unwrap_err().parcel;
    parcel.set_name(parcel.roots()[0], "mouse").unwrap();
    let parcel = space.attach(parcel, Some(first)).unwrap_err().parcel;
    assert_eq!(space.attach(parcel, None).unwrap(), [space.find("/mouse").unwrap()]);
}

#[test]
fn what_cannot_be_copied_or_hashed_is_named() {
    #[derive(Component)]
    struct Socket;
    let mut space = Space::new("server");
    let mut fork = space.fork().unwrap();
    let entity = space.spawn(Socket);
    let errors = [
        space.fork().err(),
        fork.restore(&space).err(),
        space.clone_entity(entity).err(),
        space.checksum().err(),
    ];
    assert!(errors.iter().all(|error| error.as_ref().unwrap().to_string().contains("Socket")));
    assert!(fork.is_empty());

    space.despawn(entity).unwrap();
    assert!(space.fork().is_ok());
    space.insert_resource(Socket);
    assert!(matches!(space.fork(), Err(Error::NotCloneable { .. })));
    space.remove_resource::<Socket>();
    space.send(Socket);
    assert!(matches!(space.fork(), Err(Error::NotCloneable { .. })));
}

#[test]
fn derived_state_is_reset_and_not_compared() {
    #[derive(Component, Default)]
    #[component(derived)]
    struct Cache(u32);
    let mut space = Space::new("cached");
    space.insert_resource(Cache(5));
    let entity = space.spawn(Cache(6));
    let fork = space.fork().unwrap();
    assert_eq!((fork.resource::<Cache>().unwrap().0, fork.get::<Cache>(entity).unwrap().0), (0, 0));
    assert_eq!(fork.checksum().unwrap(), space.checksum().unwrap());
}

#[test]
fn a_table_larger_than_the_cache_is_forked_whole() {
    #[derive(Component, Clone, Copy, PartialEq)]
    #[component(tracked)]
    struct Wide([u32; 251], &'static str);

    let mut space = Space::new("large");
    let row = |number| (Wide([number; 251], "wide"), A(number), Seen(vec![number]));
    let all: Vec<_> = space.spawn_batch((0..8_999).map(row)).collect();
    let since = space.mark();
    space.get_mut::<Wide>(all[8_998]).unwrap();

    let fork = space.fork().unwrap();
    fork.validate();
    let rows = (0..).zip(fork.view::<(&Wide, &A, &Seen)>());
    let same =
        rows.filter(|&(n, (wide, a, seen))| (*wide, *a) == (row(n).0, A(n)) && seen.0 == [n]);
    assert_eq!(same.count(), 8_999);
    let changed = fork.view_filtered::<Entity, Changed<Wide>>().since(since);
    assert!(changed.into_iter().eq([all[8_998]]));
}

#[test]
fn only_a_fork_can_be_restored_from() {
    let mut space = Space::new("one");
    let entity = space.spawn(A(0));
    space.insert_resource(Follows(entity));
    let duplicate = space.duplicate().unwrap();
    assert!(matches!(space.restore(&duplicate), Err(Error::Unrelated { .. })));
    assert!(
        !duplicate.contains(entity)
            && duplicate.contains(duplicate.resource::<Follows>().unwrap().0)
    );
}

#[test]
fn a_checksum_ignores_the_order_of_hash_maps_and_notices_every_value() {
    #[derive(Component, Clone, Serialize)]
    struct Bag(HashMap<u32, f32>, HashSet<u32>);
    let build = |flip: bool| {
        let mut space = Space::new(flip.to_string());
        let [one, two] = ["one", "two"].map(|name| named(&mut space, name, None));
        for entity in [one, two] {
            let nan = if flip { f32::NAN } else { -f32::NAN };
            space
                .insert(
                    entity,
                    (
                        A(entity.index()),
                        Bag((0..50).map(|i| (i, nan)).collect(), (0..50).collect()),
                    ),
                )
                .unwrap();
        }
        space
    };
    let space = build(false);
    assert_eq!(space.checksum().unwrap(), build(true).checksum().unwrap());
    assert!(space.first_difference(&build(true)).unwrap().is_none());

    let two = space.find("/two").unwrap();
    let after = |edit: &dyn Fn(&mut Space)| {
        let mut fork = space.fork().unwrap();
        edit(&mut fork);
        assert_ne!(fork.checksum().unwrap(), space.checksum().unwrap());
        space.first_difference(&fork).unwrap().unwrap().to_string()
    };
    assert_eq!(after(&|s| s.get_mut::<A>(two).unwrap().0 = 0), "/two (#1v1) differs in A");
    assert_eq!(after(&|s| s.insert(two, B(0)).unwrap()), "/two (#1v1) differs in B");
    assert_eq!(
        after(&|s| s.query::<&mut A>().for_each(|a| a.0 = 1 - a.0)),
        "/one (#0v1) differs in A"
    );
    assert_eq!(
        after(&|s| _ = s.get_mut::<Bag>(two).unwrap().1.insert(99)),
        "/two (#1v1) differs in Bag"
    );
    assert_eq!(after(&|s| _ = s.spawn(())), "entity #2v1 is in only one of the spaces");
    assert_eq!(after(&|s| s.send(B(0))), "the resource or event B differs");
    assert_eq!(after(&|s| s.time_mut().set_scale(2.0)), "the resource or event Time differs");
}
