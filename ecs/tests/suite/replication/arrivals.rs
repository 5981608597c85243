//! The client sees what a local game would: whole entities, each change once, and each hook once.

use std::sync::{Arc, Mutex};

use spaces_ecs::Disabled;
use spaces_ecs::replicate::{Owned, Replicated};

use super::*;

/// Only the client has this.
#[derive(Component, Clone, Debug, Default, PartialEq)]
struct Look(String);

/// Makes the client record the result of a function of the entity, each time that its add hook for `T` runs.
fn record<T: Component, R: Send + 'static>(
    client: &mut Space,
    ask: fn(&Space, Entity) -> R,
) -> Arc<Mutex<Vec<R>>> {
    let answers = Arc::new(Mutex::new(Vec::new()));
    let theirs = answers.clone();
    client.on_add::<T>(move |hook| theirs.lock().unwrap().push(ask(hook, hook.entity())));
    answers
}

/// How many values of `T` count as changed at the client through one step.
fn changes<T: Component>(server: &mut Space, link: &mut Link) -> usize {
    let mark = link.client.mark();
    link.step(server);
    link.client.view_filtered::<Entity, Changed<T>>().since(mark).count()
}

fn dress_by_kind(client: &mut Space) {
    client.on_add::<Kind>(|hook| {
        let (entity, look) =
            (hook.entity(), Look(hook.get::<Kind>(hook.entity()).unwrap().0.clone()));
        hook.defer(move |space| space.insert_if_absent(entity, look));
    });
}

#[test]
fn the_client_finds_entities_by_their_latest_values() {
    #[derive(Component, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[component(indexed)]
    struct Seat(u32);

    let mut server = Space::new("server");
    let mut link = Link::new(&Protocol::new(&Types::new().with::<Seat>()).unwrap());
    assert_eq!(link.client.lookup().get(&Seat(1)), None);
    let guest = server.spawn(Seat(1));
    for seat in [1, 2] {
        server.insert(guest, Seat(seat)).unwrap();
        link.settle(&mut server);
        assert_eq!(link.client.lookup().get(&Seat(seat)), Some(link.twin(guest)));
        link.client.validate();
    }
}

#[test]
fn a_hook_sees_all_of_a_new_entity() {
    let (mut server, mut link) = connected();
    let seen = record::<Kind, _>(&mut link.client, |space, sword| {
        let carrier = space.get::<CarriedBy>(sword).unwrap().0;
        (space.has::<Health>(sword), space.path(sword), space.sources::<CarriedBy>(carrier).count())
    });
    let sword = server.spawn((kind("sword"), Health(9)));
    let knight = server.spawn(Health(5));
    server.insert(sword, CarriedBy(knight)).unwrap();
    server.set_parent(sword, knight).unwrap();
    [(knight, "knight"), (sword, "sword")]
        .into_iter()
        .for_each(|(entity, name)| server.set_name(entity, name).unwrap());
    link.settle(&mut server);
    assert_eq!(*seen.lock().unwrap(), [(true, Some("/knight/sword".into()), 1)]);
}

#[test]
fn work_that_a_hook_defers_sees_the_relation_of_a_new_entity() {
    let (mut server, mut link) = connected();
    link.client.on_add::<Kind>(|hook| {
        let item = hook.entity();
        hook.defer(move |space| {
            let place = if space.has::<CarriedBy>(item) { "in hand" } else { "on the floor" };
            space.insert(item, Look(place.into()))
        });
    });
    let knight = server.spawn(Health(5));
    let sword = server.spawn((kind("sword"), CarriedBy(knight)));
    link.step(&mut server);
    assert_eq!(link.client.get::<Look>(link.twin(sword)).unwrap().0, "in hand");
}

#[test]
fn one_write_is_one_change_while_the_acknowledgement_is_under_way() {
    let (mut server, mut link) = connected();
    let added = record::<Health, _>(&mut link.client, |_, _| ());
    link.up.delay = 6..7;
    let troll = server.spawn((Health(9), Burning(1)));
    link.step(&mut server);
    server.get_mut::<Health>(troll).unwrap().0 = 8;
    assert_eq!([(); 3].map(|()| changes::<Health>(&mut server, &mut link)), [1, 0, 0]);
    server.remove::<Burning>(troll).unwrap();
    assert_eq!([(); 9].map(|()| changes::<Health>(&mut server, &mut link)), [0; 9]);
    assert!(!link.client.has::<Burning>(link.twin(troll)));
    assert_eq!(added.lock().unwrap().len(), 1);
}

#[test]
fn what_the_client_does_to_replicated_things_is_put_right() {
    let (mut server, mut link) = connected();
    let [bow, arrow] = ["bow", "arrow"].map(|name| server.spawn((kind(name), Health(2))));
    server.insert(bow, Aim(arrow)).unwrap();
    server.insert_resource(Health(7));
    link.settle(&mut server);

    let (client_bow, client_arrow) = (link.twin(bow), link.twin(arrow));
    link.client.despawn(client_arrow).unwrap();
    link.client.get_mut::<Health>(client_bow).unwrap().0 = 99;
    link.client.insert(client_bow, (Burning(1), Look("mine".into()))).unwrap();
    link.client.remove::<Kind>(client_bow).unwrap();
    link.client.resource_mut::<Health>().unwrap().0 = 0;
    link.step(&mut server);

    assert_eq!(link.kinds(), ["arrow", "bow"]);
    assert_eq!(link.client.get::<Aim>(client_bow).unwrap().0, link.twin(arrow));
    assert_eq!(
        [bow, arrow].map(|entity| link.client.get::<Health>(link.twin(entity)).unwrap().0),
        [2, 2]
    );
    assert_eq!(
        (link.client.has::<Burning>(client_bow), link.client.has::<Look>(client_bow)),
        (false, true)
    );
    assert_eq!(link.client.resource::<Health>(), Some(&Health(7)));
    assert_eq!(changes::<Health>(&mut server, &mut link), 0);
}

#[test]
fn an_unrelated_entity_with_the_same_handle_inherits_nothing() {
    let replacements: [fn(&mut Space, &Space); 3] = [
        |server, _| *server = Space::new("second level"),
        |server, start| server.restore(start).unwrap(),
        |server, start| drop(server.load_from(start.fork().unwrap())),
    ];
    for replace in replacements {
        let (mut server, mut link) = connected();
        dress_by_kind(&mut link.client);
        let start = server.snapshot().unwrap();
        server.spawn(kind("troll"));
        link.settle(&mut server);
        replace(&mut server, &start);
        let chest = server.spawn(kind("chest"));
        link.settle(&mut server);
        assert_eq!(link.client.get::<Look>(link.twin(chest)).unwrap().0, "chest");
        assert_eq!(link.client.len(), 1);
    }
}

#[test]
fn interest_brings_ancestors_descendants_and_what_would_die_along() {
    let (mut server, mut link) = connected();
    let ship = server.spawn(());
    let [sailor, cook, hat, coin, parrot] =
        ["sailor", "cook", "hat", "coin", "parrot"].map(|name| server.spawn(kind(name)));
    [(sailor, ship), (cook, ship), (hat, sailor)]
        .into_iter()
        .for_each(|(child, parent)| server.set_parent(child, parent).unwrap());
    server.insert(coin, CarriedBy(sailor)).unwrap();
    server.insert(parrot, Likes { whom: vec![sailor], how_much: 1 }).unwrap();
    link.feed.watch([sailor]);
    link.settle(&mut server);
    assert_eq!(link.kinds(), ["coin", "hat", "sailor"]);
    assert_eq!(link.client.parent(link.twin(sailor)).unwrap(), Some(link.twin(ship)));

    server.insert(parrot, CarriedBy(hat)).unwrap();
    link.settle(&mut server);
    assert_eq!(link.kinds(), ["coin", "hat", "parrot", "sailor"]);
}

#[test]
fn a_relation_keeps_its_data_while_its_target_is_out_of_interest() {
    let (mut server, mut link) = connected();
    let knight = server.spawn(kind("knight"));
    let squire = server.spawn((Likes { whom: vec![knight], how_much: 9 }, CarriedBy(knight)));
    link.settle(&mut server);
    let twin = link.twin(squire);
    link.feed.watch([squire]);

    link.settle(&mut server);
    assert_eq!(link.client.get::<Likes>(twin).unwrap(), &Likes { whom: Vec::new(), how_much: 9 });
    assert_eq!(link.client.get::<CarriedBy>(twin).unwrap().0, Entity::DANGLING);
    assert_eq!(
        changes::<Likes>(&mut server, &mut link) + changes::<CarriedBy>(&mut server, &mut link),
        0
    );

    link.feed.watch_all();
    link.settle(&mut server);
    assert_eq!(link.client.get::<Likes>(twin).unwrap().whom, [link.twin(knight)]);
    link.client.validate();
}

#[test]
fn disabling_and_the_order_of_siblings_come_along() {
    let (mut server, mut link) = connected();
    let hand = server.spawn((kind("hand"), Disabled));
    let [ace, king, queen] = ["ace", "king", "queen"].map(|name| server.spawn(kind(name)));
    [queen, ace, king].into_iter().for_each(|card| server.set_parent(card, hand).unwrap());
    for _ in 0..2 {
        link.settle(&mut server);
        let expected =
            Vec::from_iter(server.children(hand).unwrap().iter().map(|&card| link.twin(card)));
        assert_eq!(link.client.children(link.twin(hand)).unwrap(), expected);
        server.set_parent_at(king, hand, 1).unwrap();
    }
    assert_eq!(link.kinds(), ["ace", "king", "queen"]);
}

#[test]
fn ownership_comes_and_goes_without_a_new_entity() {
    let (mut server, mut link) = connected();
    let hero = server.spawn((kind("hero"), Secret("plan".into())));
    link.settle(&mut server);
    let twin = link.twin(hero);
    for is_owned in [true, false] {
        link.feed.own(is_owned.then_some(hero));
        link.settle(&mut server);
        assert!(link.client.has::<Replicated>(twin));
        assert_eq!(
            [link.client.has::<Owned>(twin), link.client.has::<Secret>(twin)],
            [is_owned; 2]
        );
    }
}

#[test]
fn a_client_that_is_rolled_back_or_loaded_catches_up() {
    let (mut server, mut link) = connected();
    let troll = server.spawn(kind("troll"));
    link.settle(&mut server);
    let (earlier, mut saved) = (link.client.snapshot().unwrap(), Vec::new());
    spaces_ecs::save::write(&mut saved, &link.client).unwrap();
    server.despawn(troll).unwrap();
    server.spawn(kind("chest"));
    link.settle(&mut server);

    link.client.restore(&earlier).unwrap();
    link.step(&mut server);
    assert_eq!(link.kinds(), ["chest"]);
    link.client =
        spaces_ecs::save::Loader::new(&types()).load(&saved).unwrap().into_space().unwrap();
    link.step(&mut server);
    assert_eq!(link.kinds(), ["chest"]);
}

#[test]
fn a_long_chain_arrives_from_either_end() {
    for is_reversed in [false, true] {
        let (mut server, mut link) = connected();
        let mut chain = Vec::from_iter(server.spawn_batch((0..3000).map(Health)));
        if is_reversed {
            chain.reverse();
        }
        chain.windows(2).for_each(|pair| server.set_parent(pair[1], pair[0]).unwrap());
        link.settle(&mut server);
        assert_eq!(link.client.descendants(link.twin(chain[0])).unwrap().count(), 2999);
    }
}

#[test]
fn the_clients_own_entities_keep_their_names_and_die_with_their_parents() {
    let (mut server, mut link) = connected();
    let [camera, glow] = [(); 2].map(|()| link.client.spawn(()));
    link.client.set_name(camera, "eye").unwrap();
    let beholder = server.spawn(kind("beholder"));
    server.set_name(beholder, "eye").unwrap();
    link.settle(&mut server);
    assert_eq!(
        (link.kinds(), link.client.find("/eye").unwrap()),
        (vec!["beholder".into()], camera)
    );
    assert_eq!(link.client.take_problems().len(), 1);

    link.client.set_parent(glow, link.twin(beholder)).unwrap();
    server.despawn(beholder).unwrap();
    link.settle(&mut server);
    assert_eq!([camera, glow].map(|entity| link.client.contains(entity)), [true, false]);
}

#[test]
fn a_client_catches_up_after_a_hook_has_panicked() {
    let (mut server, mut link) = connected();
    let has_panicked = std::sync::atomic::AtomicBool::new(false);
    link.client.on_remove::<Kind>(move |_| {
        assert!(has_panicked.swap(true, std::sync::atomic::Ordering::Relaxed))
    });
    let troll = server.spawn(kind("troll"));
    link.settle(&mut server);
    server.despawn(troll).unwrap();
    server.spawn(kind("chest"));
    assert!(
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| link.step(&mut server))).is_err()
    );
    link.settle(&mut server);
    assert_eq!(link.kinds(), ["chest"]);
    link.client.validate();
}
