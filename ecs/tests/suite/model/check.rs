//! Compares a space with its model, through every way of reading it.

use std::collections::BTreeSet;

use spaces_ecs::Tick;
use spaces_ecs::prelude::*;

use super::naive::{Naive, Thing};
use super::parts::{Aim, Byte, Census, FLAGS, Link, Marker, Owned, Rare, Token, Watched, Wide};

pub fn agree(space: &Space, naive: &Naive, mark: Tick) {
    space.validate();
    assert_eq!(space.len(), naive.things.len());
    let added: BTreeSet<_> =
        space.view_filtered::<Entity, Added<Watched>>().since(mark).into_iter().collect();
    let changed = space.view_filtered::<Entity, Changed<Watched>>().since(mark);
    let rare_added = space.view_filtered::<Entity, Added<Rare>>().since(mark);
    let rare_changed: BTreeSet<_> =
        space.view_filtered::<Entity, Changed<Rare>>().since(mark).into_iter().collect();

    // A link to something that is gone only has to fail; which handle it is does not matter.
    let live =
        |link: Entity| if naive.things.contains_key(&link) { link } else { Entity::DANGLING };
    for (&entity, expected) in &naive.things {
        let link = space.get::<Link>(entity).ok().map(|link| link.0);
        assert!(link.is_none_or(|link| space.contains(link) == naive.things.contains_key(&link)));
        let found = Thing {
            byte: space.get::<Byte>(entity).ok().map(|byte| byte.0),
            watched: space.get::<Watched>(entity).ok().map(|watched| watched.0),
            wide: space.get::<Wide>(entity).ok().map(|wide| {
                assert!(std::hint::black_box(std::ptr::from_ref(wide)).is_aligned());
                wide.0
            }),
            owned: space.get::<Owned>(entity).ok().map(|owned| *owned.0),
            token: space.has::<Token>(entity),
            link: link.map(live),
            rare: space.get::<Rare>(entity).ok().map(|rare| *rare.0.0),
            marker: space.has::<Marker>(entity),
            aim: space.get::<Aim>(entity).ok().map(|aim| live(aim.0)),
            flags: (0..8).map(|bit| u8::from(space.has_type(entity, FLAGS[bit])) << bit).sum(),
            rare_added: rare_added.get(entity).is_ok(),
            rare_changed: rare_changed.contains(&entity),
            parent: space.parent(entity).unwrap(),
            children: space.children(entity).unwrap().to_vec(),
            name: space.get::<Name>(entity).ok().map(ToString::to_string),
            added: added.contains(&entity),
            changed: changed.get(entity).is_ok(),
        };
        assert_eq!(
            found,
            Thing {
                link: expected.link.map(live),
                aim: expected.aim.map(live),
                ..expected.clone()
            },
            "{entity}"
        );
        if let Some(path) = space.path(entity) {
            assert_eq!(space.resolve(&Key::new(&path)), Some(entity));
        }
    }

    let mut query = space
        .view_filtered::<(Entity, &Byte, Option<&Owned>), Or<(With<Wide>, Without<Watched>)>>();
    let mut rows = Vec::new();
    query
        .for_each(|(entity, byte, owned)| rows.push((entity, byte.0, owned.map(|owned| *owned.0))));
    assert!(query.iter().map(|(entity, ..)| entity).eq(rows.iter().map(|row| row.0)));
    rows.sort();
    let expected = naive.things.iter().filter(|(_, t)| t.wide.is_some() || t.watched.is_none());
    let expected: Vec<_> = expected.filter_map(|(&e, t)| Some((e, t.byte?, t.owned))).collect();
    assert_eq!(rows, expected);

    let mut query = space
        .view_filtered::<(Entity, Option<&Rare>), (Or<(With<Marker>, With<Byte>)>, Without<Aim>)>();
    let mut rows = Vec::new();
    query.for_each(|(entity, rare)| rows.push((entity, rare.map(|rare| *rare.0.0))));
    assert!(query.iter().map(|(entity, _)| entity).eq(rows.iter().map(|row| row.0)));
    assert_eq!(query.count(), rows.len());
    rows.sort();
    let expected =
        naive.things.iter().filter(|(_, t)| (t.marker || t.byte.is_some()) && t.aim.is_none());
    assert_eq!(rows, Vec::from_iter(expected.map(|(&entity, thing)| (entity, thing.rare))));

    let flagged: BTreeSet<_> = space.entities_with(&[FLAGS[0], FLAGS[7]]).into_iter().collect();
    assert!(
        naive
            .things
            .iter()
            .filter(|(_, t)| t.flags & 0x81 == 0x81)
            .map(|entry| entry.0)
            .eq(&flagged)
    );

    if let Some(census) = space.resource::<Census>() {
        assert_eq!(census.0, naive.things.values().map(Thing::owns).sum::<isize>());
    }
}
