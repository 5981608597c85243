//! How many bytes are sent, and what is in them.

use super::*;

fn place(x: f32) -> Place {
    Place { translation: [x, 1.5, -x], rotation: [0.1, 0.2, 0.3, x], scale: [1.0; 3] }
}

/// The bytes that the server sends in one step after `act`.
fn cost(server: &mut Space, link: &mut Link, act: impl FnOnce(&mut Space)) -> usize {
    link.settle(server);
    link.down.take_bytes();
    act(server);
    link.step(server);
    link.down.take_bytes()
}

#[test]
fn a_step_costs_what_has_changed() {
    let (mut server, mut link) = connected();
    let all = Vec::from_iter(server.spawn_batch(
        (0..2000).map(|number| (place(number as f32 + 0.1), Health(9), kind("ghoul"))),
    ));
    (0..20_000).for_each(|_| _ = Schedule::new().run([&mut server], 0.01).unwrap());
    let mut moving = |count: usize| {
        let shift = |server: &mut Space| {
            for &entity in all.iter().rev().step_by(31).take(count) {
                server
                    .get_mut::<Place>(entity)
                    .unwrap()
                    .translation
                    .iter_mut()
                    .for_each(|axis| *axis += 0.37);
            }
        };
        cost(&mut server, &mut link, shift)
    };
    let [quiet, one, many] = [0, 1, 51].map(&mut moving);
    assert!(quiet <= 16 && one <= 36 && many <= one + 50 * 16, "{quiet}, {one} and {many} bytes");

    let rewrite = |server: &mut Space| server.query::<&mut Place>().for_each(|_| ());
    assert_eq!(cost(&mut server, &mut link, rewrite), quiet);
}

#[test]
fn a_rewind_sends_only_what_it_changes() {
    let (mut server, mut link) = connected();
    let all = Vec::from_iter(server.spawn_batch((0..2000).map(|number| place(number as f32))));
    let earlier = server.snapshot().unwrap();
    link.settle(&mut server);
    let twin = link.twin(all[7]);
    server.get_mut::<Place>(all[7]).unwrap().translation[0] = -1.0;
    assert!(cost(&mut server, &mut link, |server| server.restore(&earlier).unwrap()) <= 36);
    assert_eq!(link.client.get::<Place>(twin).unwrap(), &place(7.0));
}

#[test]
fn a_quantised_field_is_shorter_and_hides_small_changes() {
    let (mut server, mut link) =
        (Space::new("server"), Link::new(&protocol().quantise::<Place>("translation", 0.25)));
    let ghoul = server.spawn(place(3.1));
    let mut shift = |by: f32| {
        cost(&mut server, &mut link, |server| {
            server.get_mut::<Place>(ghoul).unwrap().translation[0] += by
        })
    };
    let [none, small, large] = [0.0, 0.01, 1.0].map(&mut shift);
    assert!(small == none && large <= none + 6, "{none}, {small} and {large} bytes");
    assert_eq!(
        link.client.get::<Place>(link.twin(ghoul)).unwrap(),
        &Place { translation: [4.0, 1.5, -3.0], ..place(3.1) }
    );
}

#[test]
fn numbers_of_every_kind_arrive_as_they_are() {
    components! {
        struct Numbers {
            small: (u8, i8, bool, ()),
            wide: u64,
            signed: i32,
            exact: f64,
            rough: [f32; 2],
            height_only: [f32; 3],
        }
    }
    for path in ["rough", "height_only.1", "height_only.y"] {
        let protocol =
            Protocol::new(&Types::new().with::<Numbers>()).unwrap().quantise::<Numbers>(path, 0.5);
        let (mut server, mut link, mut luck) =
            (Space::new("server"), Link::new(&protocol), Random::new(1));
        let entity = server.spawn(Numbers::default());
        for step in 0..200 {
            link.step(&mut server);
            let mut expected = server.get::<Numbers>(entity).unwrap().clone();
            let rounded = if path == "rough" {
                &mut expected.rough[..]
            } else {
                &mut expected.height_only[1..2]
            };
            rounded.iter_mut().for_each(|number| *number = (*number * 2.0).round() / 2.0);
            assert_eq!(link.client.get::<Numbers>(link.twin(entity)).unwrap(), &expected);

            // The values that need another layout come late, so that the first layout has been in use.
            let numbers = server.get_mut::<Numbers>(entity).unwrap();
            match luck.random_range(0..5) {
                0 => numbers.small = (luck.random(), luck.random(), luck.random(), ()),
                1 => {
                    (numbers.wide, numbers.signed) =
                        (luck.random::<u64>() >> u32::from(step < 150), luck.random())
                }
                2 => numbers.exact = if step < 50 { 0.25 } else { luck.random() },
                3 => {
                    numbers.rough =
                        [luck.random_range(-9.0..9.0), if step < 100 { 1.0 } else { 1e30 }]
                }
                _ => numbers.height_only = luck.random(),
            }
        }
    }
}

#[test]
fn a_joiner_at_a_tenth_lost_is_sent_little_more_than_the_world() {
    let mut server = Space::new("server");
    server.spawn_batch((0..590).map(|number| (place(number as f32), Health(9))));
    let mut join = |seed: u64, loss: f64| {
        let mut link = Link::new(&protocol());
        link.spoil(seed, loss, 2..5);
        while link.client.len() < server.len() {
            link.step(&mut server);
        }
        link.down.take_bytes()
    };
    let world = join(0, 0.0);
    let worst = (0..20).map(|seed| join(seed, 0.1)).max().unwrap();
    assert!((27_000..31_000).contains(&world) && worst <= 40_000, "{world} and {worst} bytes");
}

#[test]
fn what_a_client_may_not_see_is_not_in_its_bytes() {
    let protocol = protocol();
    let (mut server, mut owner, mut other) =
        (Space::new("server"), Link::new(&protocol), Link::new(&protocol));
    let spy = server.spawn((kind("tourist"), Secret("assassin".into())));
    let hidden = server.spawn(kind("treasure"));
    server.set_name(hidden, "vault").unwrap();
    server.insert_resource(Secret("password".into()));
    owner.feed.own([spy]);
    other.feed.watch([spy]);
    let mut words = |link: &mut Link| {
        link.settle(&mut server);
        let bytes = link.down.sent.concat();
        ["tourist", "assassin", "treasure", "vault", "password"]
            .map(|word| bytes.windows(word.len()).any(|part| part == word.as_bytes()))
    };
    assert_eq!(words(&mut owner), [true, true, true, true, false]);
    assert_eq!(words(&mut other), [true, false, false, false, false]);
}

#[test]
fn a_short_budget_is_shared_by_priority_and_starves_nothing() {
    let (mut server, mut link) = connected();
    let all = Vec::from_iter(server.spawn_batch((0..300).map(|_| Health(0))));
    link.settle(&mut server);
    link.feed.set_budget(256);
    link.feed.set_priority(all[0], 100.0);
    link.feed.set_priority(all[1], 0.1);
    let mut updates = [0; 3];
    for _ in 0..200 {
        server.query::<&mut Health>().for_each(|health| health.0 += 1);
        link.down.take_bytes();
        link.step(&mut server);
        assert!(link.down.take_bytes() <= 256);
        for (count, &entity) in updates.iter_mut().zip(&all) {
            *count += usize::from(
                link.client.get::<Health>(link.twin(entity)).unwrap()
                    == server.get(entity).unwrap(),
            );
        }
    }
    let [urgent, idle, ordinary] = updates;
    assert!(urgent > 190 && ordinary < 100 && (1..ordinary / 4).contains(&idle), "{updates:?}");
}

#[test]
fn an_entity_too_large_for_a_packet_goes_in_pieces_and_holds_up_no_other() {
    let (mut server, mut link) = connected();
    link.spoil(1, 0.2, 0..4);
    link.feed.set_budget(2000);
    let (book, clock) = (server.spawn(kind(&"word ".repeat(20_000))), server.spawn(Health(0)));
    let mut lags = Vec::new();
    while link.replica.counterpart(book).is_none() {
        server.get_mut::<Health>(clock).unwrap().0 += 1;
        link.step(&mut server);
        let shown = link
            .replica
            .counterpart(clock)
            .map_or(0, |clock| link.client.get::<Health>(clock).unwrap().0);
        lags.push(server.get::<Health>(clock).unwrap().0 - shown);
    }
    assert_eq!(link.client.get::<Kind>(link.twin(book)).unwrap(), server.get(book).unwrap());
    assert!(link.down.sent.iter().all(|packet| packet.len() <= 1200));
    assert!(lags.len() > 50 && lags.iter().all(|&lag| lag < 20), "{lags:?}");
}
