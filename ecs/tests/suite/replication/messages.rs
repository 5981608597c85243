//! Events and requests.

use spaces_ecs::replicate::Reliability::{Reliable, Unreliable};
use spaces_ecs::replicate::ReplicationError;

use super::*;

components! {
    struct Say(u32, String);
    struct Ping(u32);
    struct Attack(Entity);
}

fn talking() -> Link {
    let protocol =
        protocol().event::<Say>(Reliable).event::<Ping>(Unreliable).event::<Attack>(Reliable);
    Link::new(
        &protocol.request::<Say>(Reliable).request::<Ping>(Unreliable).request::<Attack>(Reliable),
    )
}

#[test]
fn reliable_messages_come_once_and_in_order_and_the_others_at_most_once() {
    let (mut rooms, mut link) = ([Space::new("lobby"), Space::new("arena")], talking());
    link.spoil(3, 0.25, 0..6);
    let say = |number: u32| Say(number, "la".repeat(number as usize % 7 * 200));
    let (mut said, mut pinged) = ([vec![], vec![]], [vec![], vec![]]);
    for step in 0..400 {
        if step < 150 {
            link.feed.send(say(step)).and_then(|()| link.feed.send(Ping(step))).unwrap();
            link.replica.send(say(step)).and_then(|()| link.replica.send(Ping(step))).unwrap();
        }
        link.step(&mut rooms[step as usize / 40 % 2]);
        said[0].extend(link.feed.take::<Say>());
        said[1].extend_from_slice(link.client.read_events::<Say>("test"));
        pinged[0].extend(link.feed.take::<Ping>().iter().map(|ping| ping.0));
        pinged[1].extend(link.client.read_events::<Ping>("test").iter().map(|ping| ping.0));
    }
    assert!(said.iter().all(|said| said.iter().cloned().eq((0..150).map(say))));
    for mut pings in pinged {
        pings.sort_unstable();
        assert!(pings.is_sorted_by(|a, b| a < b) && (60..150).contains(&pings.len()), "{pings:?}");
    }
}

#[test]
fn an_event_waits_for_the_entity_that_it_is_about() {
    for seed in 0..20 {
        let (mut server, mut link) = (Space::new("server"), talking());
        link.spoil(seed, 0.3, 0..4);
        link.feed.set_budget(400);
        server.spawn_batch((0..200).map(Health));
        let ghoul = server.spawn(kind("ghoul"));
        link.feed.send(Attack(ghoul)).unwrap();
        link.settle(&mut server);
        let expected = [Attack(link.twin(ghoul))];
        assert_eq!(link.client.read_events::<Attack>("test"), expected);
    }
}

#[test]
fn an_event_may_be_about_an_entity_that_has_just_died() {
    let (mut server, mut link) = (Space::new("server"), talking());
    let ghoul = server.spawn(kind("ghoul"));
    link.settle(&mut server);
    let twin = link.twin(ghoul);
    server.despawn(ghoul).unwrap();
    server.spawn(kind("heir"));
    link.feed.send(Attack(ghoul)).unwrap();
    link.step(&mut server);
    assert_eq!(link.client.read_events::<Attack>("test"), [Attack(twin)]);
}

#[test]
fn a_request_reaches_only_entities_that_the_client_was_shown_in_that_room() {
    let (mut server, mut link) = (Space::new("server"), talking());
    let ghoul = server.spawn(kind("ghoul"));
    link.settle(&mut server);
    let (twin, own) = (link.twin(ghoul), link.client.spawn(()));
    [twin, own, ghoul].into_iter().for_each(|target| link.replica.send(Attack(target)).unwrap());
    link.step(&mut server);
    let targets =
        |link: &mut Link| Vec::from_iter(link.feed.take::<Attack>().iter().map(|attack| attack.0));
    assert_eq!(targets(&mut link), [ghoul, Entity::DANGLING, Entity::DANGLING]);

    link.replica.send(Attack(twin)).unwrap();
    let mut next = Space::new("next");
    next.spawn(kind("friend"));
    link.feed.update(&mut next);
    link.step(&mut next);
    assert_eq!(targets(&mut link), [Entity::DANGLING]);
}

#[test]
fn a_message_that_is_not_listed_or_too_long_is_refused_by_name() {
    let (mut server, mut link) = (Space::new("server"), talking());
    let error = link.replica.send(Health(1)).unwrap_err();
    assert_eq!(error.to_string(), "Health cannot be replicated: list it with `Protocol::request`");
    link.replica.send(Say(0, "la".repeat(10_000))).unwrap();
    link.settle(&mut server);
    assert!(link.client.take_problems()[0].to_string().starts_with("Say cannot be replicated"));
}

#[test]
fn requests_that_nobody_takes_are_held_up_and_not_lost() {
    let (mut server, mut link) = (Space::new("server"), talking());
    link.settle(&mut server);
    let (mut refusals, mut taken) = (0, 0);
    for step in 0..600 {
        if step < 100 {
            link.replica.send(Say(step, "la".repeat(2000))).unwrap();
        }
        refusals += link
            .replica
            .packets()
            .filter(|packet| matches!(link.feed.receive(packet), Err(ReplicationError::Backlog)))
            .count();
        link.feed.update(&mut server);
        link.send_down();
        if step > 150 {
            taken += link.feed.take::<Say>().len();
        }
    }
    assert!(refusals > 0 && taken == 100, "{refusals} refusals, {taken} taken");
}
