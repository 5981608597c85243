//! Spaces come and go for a long time, and leave nothing behind.

use spaces_ecs::prelude::*;

use crate::allocator::bytes_held;
use crate::common::{A, B, Follows, Tracked, named, on_threads};

#[derive(Component, Clone)]
struct Home(Key);

fn stir(mut all: Query<&mut Tracked, Changed<Tracked>>, mut news: EventWriter<B>) {
    all.for_each(|tracked| tracked.0 += 1);
    news.send(B(0));
}

/// A visitor with a name that is never used again goes from a new space to the hub, and dies there.
fn visit(number: u32, hub: &mut Space, schedule: &Schedule) {
    let name = format!("the visitor with the number {number}");
    let mut room = Space::new(format!("the room of {name}"));
    room.spawn_batch((0..number % 40).map(|row| (A(row), Tracked(row))));
    let visitor = named(&mut room, &name, None);
    let pet = named(&mut room, "pet", Some(visitor));
    room.insert(pet, (Follows(visitor), Home(Key::new(&format!("/{name}"))))).unwrap();

    let fork = room.fork().unwrap();
    room.despawn(visitor).unwrap();
    room.restore(&fork).unwrap();
    if number.is_multiple_of(2) {
        room.transfer(visitor, hub).unwrap();
    } else {
        room.post(visitor, "hub").unwrap();
    }
    schedule.run([&mut room, &mut *hub], 0.5).unwrap();

    let (home, follows) = hub.view::<(&Home, &Follows)>().into_iter().next().unwrap();
    let visitor = follows.0;
    assert_eq!(hub.resolve(&home.0), Some(visitor));
    hub.despawn(visitor).unwrap();
    assert!(hub.is_empty());
}

/// The most bytes that were held after any visit, beyond those held after the first hundred.
fn growth(spaces: u32) -> isize {
    on_threads(1, || {
        let listen = |mut news: EventReader<B>| assert_eq!(news.read().len(), 1);
        let (mut hub, schedule) = (Space::new("hub"), Schedule::new().with(stir).with(listen));
        let mut held = (0..spaces).map(|number| {
            visit(number, &mut hub, &schedule);
            bytes_held()
        });
        let warm = held.nth(100).unwrap();
        held.max().unwrap() - warm
    })
}

#[test]
fn a_thousand_spaces_leave_nothing_behind() {
    assert_eq!(growth(1000), 0);
}

#[test]
#[ignore = "a long check: .ci/deep runs it"]
fn a_million_spaces_leave_only_the_retired_slots_of_the_hub() {
    // Two slots of 8 bytes retire every 65,535 visits, in a list that doubles.
    let grown = growth(1_000_000);
    assert!(grown <= 2 * 2 * 8 * 16, "{grown} bytes were left behind");
}
