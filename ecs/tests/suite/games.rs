//! Many spaces as one game: parcels between spaces with different rates, rollback of all spaces, and outgoing events.

use spaces_ecs::prelude::*;
use spaces_ecs::{Outlet, deliver_mail};

use crate::common::{A, Seen, named, take_seen, watching};

fn game() -> Spaces {
    let mut game = Spaces::new();
    for name in ["town", "cave"] {
        let mut space = watching(name);
        space.on_add::<A>(|hook| hook.resource_mut::<Seen>().unwrap().0.push(1));
        game.insert(space);
    }
    game
}

#[test]
fn mail_for_a_paused_space_waits_in_silence_and_arrives_with_its_old_handles() {
    let mut game = game();
    let town = game.get_mut("town").unwrap();
    town.spawn(());
    let hero = named(town, "hero", None);
    let pet = named(town, "pet", Some(hero));
    town.post(hero, "cave").unwrap();
    game.role_mut("cave").unwrap().updating = false;
    assert!(Schedule::new().keep_mail().run(game.updating(), 0.1).unwrap().problems().is_empty());
    assert_eq!(deliver_mail(game.updating()).problems().len(), 1);

    let waiting = game.snapshot().unwrap();
    let arrive = |game: &mut Spaces| {
        let delivery = deliver_mail(game.iter_mut());
        let [arrival] = delivery.arrivals() else { panic!("{delivery:?}") };
        assert_eq!((arrival.from(), arrival.to()), ("town", "cave"));
        let cave = game.get("cave").unwrap();
        Vec::from_iter(
            arrival.handles().iter().map(|&(old, new)| (old.to_string(), cave.path(new).unwrap())),
        )
    };
    let expected = [(hero.to_string(), "/hero".into()), (pet.to_string(), "/hero/pet".into())];
    assert_eq!(arrive(&mut game), expected);
    game.restore(&waiting).unwrap();
    #[cfg(feature = "save")]
    {
        let mut bytes = Vec::new();
        spaces_ecs::save::write(&mut bytes, &game).unwrap();
        let loaded =
            spaces_ecs::save::Loader::new(&Types::new().with::<Seen>()).load(&bytes).unwrap();
        let mut loaded = loaded.into_collection().unwrap();
        assert_eq!(loaded.checksum().unwrap(), game.checksum().unwrap());
        assert_eq!(arrive(&mut loaded), expected);
    }
    assert_eq!(arrive(&mut game), expected);
}

#[test]
fn a_snapshot_calls_no_hooks_and_a_space_that_comes_back_from_one_has_them() {
    let mut game = game();
    game.get_mut("cave").unwrap().spawn(A(1));
    let mut snapshot = game.snapshot().unwrap();
    snapshot.restore(&game).unwrap();
    assert!(game.first_difference(&snapshot).unwrap().is_none());
    assert_eq!(
        game.first_difference(&game.fork().unwrap()).unwrap().unwrap().1.unwrap().component,
        Some("Seen")
    );

    game.remove("cave").unwrap();
    game.insert(Space::new("town"));
    assert_ne!(game.checksum().unwrap(), snapshot.checksum().unwrap());
    game.restore(&snapshot).unwrap();
    for (name, heard) in [("town", 1), ("cave", 3)] {
        let space = game.get_mut(name).unwrap();
        space.spawn(A(2));
        assert_eq!(take_seen(space).len(), heard);
    }
}

#[test]
fn an_outlet_passes_on_what_a_replay_adds_and_nothing_twice() {
    let (outlet, mut space) = (Outlet::<A>::new(), Space::new("range"));
    let schedule = Schedule::new().with(outlet.system());
    let start = space.snapshot().unwrap();
    let mut play = |steps: &[&[u32]]| {
        space.restore(&start).unwrap();
        for events in steps {
            events.iter().for_each(|&number| space.send(A(number)));
            schedule.run([&mut space], 0.1).unwrap();
        }
        Vec::from_iter(outlet.take().into_iter().map(|(_, event)| event.0))
    };
    assert_eq!(play(&[&[1, 2], &[1]]), [1, 2, 1]);
    assert_eq!(play(&[&[2, 3, 1, 1], &[], &[1]]), [3, 1, 1]);
    assert_eq!(play(&[&[1, 2], &[1], &[1]]), [0; 0]);
}

#[test]
fn an_outlet_tells_substeps_from_a_replay() {
    let (outlet, mut space) = (Outlet::<A>::new(), Space::new("range"));
    let inner =
        Schedule::new().with(|mut out: EventWriter<A>| out.send(A(1))).with(outlet.system());
    let outer = Schedule::new()
        .with(move |space: &mut Space| (0..3).for_each(|_| inner.run_inside(space, 0.1)));
    let start = space.snapshot().unwrap();
    for heard in [3, 0] {
        outer.run([&mut space], 0.3).unwrap();
        assert_eq!(outlet.take().len(), heard);
        space.restore(&start).unwrap();
    }
}
