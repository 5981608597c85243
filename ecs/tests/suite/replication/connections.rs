//! Restarts, changes of room, other versions, and packets from strangers.

use spaces_ecs::replicate::ReplicationError;

use super::*;

#[test]
fn either_side_may_restart_however_late_the_other_hears_of_it() {
    for (delay, is_server) in (0..12).flat_map(|delay| [(delay, true), (delay, false)]) {
        let (mut server, mut link) = connected();
        let troll = server.spawn(kind("troll"));
        link.spoil(0, 0.0, delay..delay + 2);
        (0..30).for_each(|_| link.step(&mut server));
        if is_server {
            (server, link.feed) = (Space::new("server"), Feed::new(&protocol()));
        } else {
            server.despawn(troll).unwrap();
            link.replica = Replica::new(&protocol());
        }
        server.spawn(kind("chest"));
        (0..100).for_each(|_| link.step(&mut server));
        assert_eq!(link.kinds(), ["chest"], "with a delay of {delay}");
    }
}

#[test]
fn nothing_of_the_last_room_reaches_the_next() {
    let (mut lobby, mut link) = connected();
    let guest = lobby.spawn(kind("guest"));
    lobby.insert_resource(Health(1));
    link.settle(&mut lobby);
    lobby.despawn(guest).unwrap();
    link.feed.update(&mut lobby);
    let late = Vec::from_iter(link.feed.packets().map(<[u8]>::to_vec));

    let mut arena = Space::new("arena");
    let ghoul = arena.spawn(kind("ghoul"));
    link.settle(&mut arena);
    assert!(late.iter().all(|packet| !link.replica.receive(packet).unwrap()));
    link.step(&mut arena);
    assert_eq!((link.kinds(), link.client.resource::<Health>()), (vec!["ghoul".into()], None));
    assert_eq!(
        (link.replica.counterpart(guest), link.replica.counterpart(ghoul).is_some()),
        (None, true)
    );
}

#[test]
fn feeds_are_independent_and_leave_no_trace_in_the_space() {
    let play = |clients: usize| {
        let (mut server, protocol) = (Space::new("server"), protocol());
        let mut links = Vec::from_iter((0..clients).map(|_| Link::new(&protocol)));
        let [troll, _] = ["troll", "chest"].map(|name| server.spawn(kind(name)));
        links.iter_mut().for_each(|link| link.settle(&mut server));
        server.despawn(troll).unwrap();
        for link in &mut links {
            link.settle(&mut server);
            assert_eq!(link.kinds(), ["chest"]);
        }
        let mut saved = Vec::new();
        spaces_ecs::save::write(&mut saved, &server).unwrap();
        (server.checksum().unwrap(), saved.len())
    };
    assert_eq!(play(2), play(0));
}

mod newer {
    use super::*;

    components! {
        struct Place {
            colour: u8,
            scale: [f32; 3],
            translation: [f32; 3],
            rotation: [f32; 4],
        }
        struct Mana(u32);
        #[component(version = 2)]
        struct Health(f32);
    }

    fn mismatched(types: &Types) -> (Space, Link) {
        (
            Space::new("server"),
            Link { feed: Feed::new(&Protocol::new(types).unwrap()), ..Link::new(&protocol()) },
        )
    }

    #[test]
    fn fields_are_matched_by_name_and_an_unknown_type_is_reported_once() {
        let (mut server, mut link) = mismatched(&Types::new().with::<Mana>().with::<Place>());
        let mage =
            server.spawn((Mana(1), Place { colour: 3, scale: [2.0; 3], ..Place::default() }));
        for _ in 0..5 {
            server.get_mut::<Mana>(mage).unwrap().0 += 1;
            server.get_mut::<Place>(mage).unwrap().translation[1] += 1.0;
            link.step(&mut server);
        }
        let expected =
            super::Place { translation: [0.0, 5.0, 0.0], rotation: [0.0; 4], scale: [2.0; 3] };
        assert_eq!(link.client.get::<super::Place>(link.twin(mage)).unwrap(), &expected);
        let problems = Vec::from_iter(link.client.take_problems().iter().map(ToString::to_string));
        assert_eq!(problems, ["only the server knows the type Mana, so its values are skipped"]);
    }

    #[test]
    fn another_version_is_refused_by_name_on_both_sides() {
        let (mut server, mut link) = mismatched(&Types::new().with::<Health>());
        server.spawn(Health(1.0));
        link.send_up();
        link.feed.update(&mut server);
        let at_client = link.replica.receive(link.feed.packets().next().unwrap()).unwrap_err();
        let at_server = link.feed.receive(link.replica.packets().next().unwrap()).unwrap_err();
        for error in [at_client, at_server] {
            assert_eq!(
                error.to_string(),
                "the server has version 2 of Health, and the client has version 0"
            );
        }
        link.replica.apply(&mut link.client);
        assert!(link.client.is_empty() && !link.replica.is_connected());
    }
}

#[test]
fn an_unsuitable_type_is_refused_by_name() {
    let error = Protocol::new(&Types::new().with::<crate::common::A>()).unwrap_err();
    assert!(
        matches!(&error, ReplicationError::Unsuitable { component, .. } if component.ends_with("::A")),
        "{error}"
    );
}

/// Changes some bytes of a packet, and recomputes its checksum.
fn forge(packet: &[u8], luck: &mut Random) -> Vec<u8> {
    let mut forged = packet[..packet.len() - 3].to_vec();
    for _ in 0..luck.random_range(1..4) {
        let at = luck.random_range(0..forged.len());
        match luck.random_range(0..4) {
            0 => forged[at] = luck.random(),
            1 => forged[at] ^= 1 << luck.random_range(0..8),
            2 => forged.truncate(at + 1),
            _ => _ = forged.splice(at..at, [0xFF; 9].into_iter().take(luck.random_range(1..10))),
        }
    }
    let check = xxhash_rust::xxh3::xxh3_64_with_seed(&forged, 1).to_le_bytes();
    [&forged, &check[..3]].concat()
}

#[test]
fn forged_packets_cause_no_panic_and_no_spending_beyond_the_budget() {
    use spaces_ecs::replicate::Reliability::{Reliable, Unreliable};

    let protocol = protocol()
        .request::<Likes>(Reliable)
        .request::<Aim>(Unreliable)
        .event::<Aim>(Reliable)
        .input::<Health>();
    let (mut luck, mut accepted) = (Random::new(1), 0);
    for _ in 0..400 {
        let (mut server, mut link) = (Space::new("server"), Link::new(&protocol));
        link.feed.set_budget(700);
        let mut last = server.spawn(kind(&"long".repeat(100)));
        for step in 0..12 {
            let next =
                server.spawn((Health(step), Likes { whom: vec![last], how_much: 1 }, Aim(last)));
            server.set_parent(next, last).and_then(|()| server.set_name(next, "child")).unwrap();
            server.get_mut::<Aim>(next).unwrap().0 = next;
            link.feed.own([last]);
            link.feed.send(Aim(next)).unwrap();
            let shown = link.replica.counterpart(last).unwrap_or_default();
            link.replica
                .send(Likes { whom: vec![shown], how_much: 2 })
                .and_then(|()| link.replica.send(Aim(shown)))
                .unwrap();
            link.replica.input(&mut link.client, Health(step)).unwrap();
            last = next;

            let mut tamper = |packet: &[u8]| {
                if luck.random_bool(0.3) {
                    (forge(packet, &mut luck), 1)
                } else {
                    (packet.to_vec(), 0)
                }
            };
            for (packet, is_forged) in link.replica.packets().map(&mut tamper) {
                accepted += is_forged * usize::from(matches!(link.feed.receive(&packet), Ok(true)));
            }
            link.feed.apply_input(&mut server);
            link.feed.update(&mut server);
            assert!(link.feed.packets().map(<[u8]>::len).sum::<usize>() <= 700);
            for (packet, is_forged) in link.feed.packets().map(&mut tamper) {
                accepted +=
                    is_forged * usize::from(matches!(link.replica.receive(&packet), Ok(true)));
            }
            link.replica.apply(&mut link.client);
            link.client.validate();
        }
    }
    assert!(accepted > 200, "only {accepted} forgeries were read to their end");
}

#[test]
fn a_damaged_packet_is_refused() {
    let (mut server, mut link) = connected();
    server.spawn(kind("troll"));
    link.feed.update(&mut server);
    let packet = link.feed.packets().next().unwrap();
    for at in 0..packet.len() {
        let mut damaged = packet.to_vec();
        damaged[at] ^= 0x10;
        assert!(matches!(link.replica.receive(&damaged), Err(ReplicationError::Damaged { .. })));
    }
}
