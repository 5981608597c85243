//! Change filters see what happened to a disabled entity once it is enabled again, and see it once.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use spaces_ecs::dynamic::{DynamicQuery, Usage};
use spaces_ecs::prelude::*;
use spaces_ecs::{ComponentType, Disabled, Has, Ref};

use crate::common::{A, Seen, Tracked, take_seen, watching};

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(sparse, tracked)]
struct Mood(u32);

/// A way to look for changes.
struct Reader {
    /// Looks, and returns the indices of the entities that pass.
    look: fn(&mut Space) -> Vec<u32>,
    is_sparse: bool,
    only_additions: bool,
    sees_disabled: bool,
}

fn look_with<F: spaces_ecs::QueryFilter + 'static>(space: &mut Space) -> Vec<u32> {
    let look = |passing: Query<Entity, F>, mut seen: ResMut<Seen>| {
        seen.0.extend(passing.iter().map(Entity::index));
    };
    space.run(look.label(std::any::type_name::<F>())).unwrap();
    take_seen(space)
}

fn look_with_ref(space: &mut Space) -> Vec<u32> {
    let look = |all: Query<(Entity, Ref<Tracked>)>, mut seen: ResMut<Seen>| {
        let added = all.iter().filter(|(_, value)| value.is_added());
        seen.0.extend(added.map(|(entity, _)| entity.index()));
    };
    space.run(look.label("by reference")).unwrap();
    take_seen(space)
}

fn look_at_disabled_too(space: &mut Space) -> Vec<u32> {
    let look = |all: Query<(Entity, Has<Disabled>), Added<Tracked>>, mut seen: ResMut<Seen>| {
        seen.0.extend(all.iter().map(|(entity, _)| entity.index()));
    };
    space.run(look.label("disabled too")).unwrap();
    take_seen(space)
}

fn look_dynamically(space: &mut Space) -> Vec<u32> {
    let terms = [(ComponentType::of::<Tracked>(), Usage::Changed)];
    let mut seen = Vec::new();
    DynamicQuery::new("dynamic", &terms).unwrap().for_each(space, |space, chunk| {
        seen.extend(&space.table(chunk.table()).unwrap().entities().indices()[chunk.rows()]);
    });
    seen
}

const CHANGES: Reader = Reader {
    look: look_with::<Changed<Tracked>>,
    is_sparse: false,
    only_additions: false,
    sees_disabled: false,
};
const ADDITIONS: Reader =
    Reader { look: look_with::<Added<Tracked>>, only_additions: true, ..CHANGES };
const READERS: [Reader; 8] = [
    CHANGES,
    ADDITIONS,
    Reader { look: look_with::<(Added<Tracked>, Without<Disabled>)>, ..ADDITIONS },
    Reader { look: look_with::<Changed<Mood>>, is_sparse: true, ..CHANGES },
    Reader { look: look_with::<Or<(Added<Mood>,)>>, is_sparse: true, ..ADDITIONS },
    Reader { look: look_with_ref, ..ADDITIONS },
    Reader { look: look_at_disabled_too, sees_disabled: true, ..ADDITIONS },
    Reader { look: look_dynamically, ..CHANGES },
];

/// For each reader, the entities with a change that it has not seen.
#[derive(Default)]
struct Unseen([BTreeSet<u32>; READERS.len()]);

impl Unseen {
    fn note(&mut self, entity: Entity, is_sparse: bool, is_addition: bool) {
        for (reader, unseen) in READERS.iter().zip(&mut self.0) {
            if reader.is_sparse == is_sparse && (is_addition || !reader.only_additions) {
                unseen.insert(entity.index());
            }
        }
    }
}

/// Recreates the same state, by a restore or by a save and a load.
fn copied(space: &Space, spare: &mut Space, by_save: bool) -> Space {
    #[cfg(feature = "save")]
    if by_save {
        let mut bytes = Vec::new();
        spaces_ecs::save::write(&mut bytes, space).unwrap();
        let types = Types::new().with::<A>().with::<Tracked>().with::<Mood>().with::<Seen>();
        let loaded =
            spaces_ecs::save::Loader::new(&types).load(&bytes).unwrap().into_space().unwrap();
        *spare = loaded.fork().unwrap();
        return loaded;
    }
    _ = by_save;
    spare.restore(space).unwrap();
    std::mem::replace(spare, space.fork().unwrap())
}

#[test]
fn each_reader_sees_each_change_once_whenever_entities_are_disabled() {
    for seed in 0..40 {
        let (mut dice, mut space) = (Random::new(seed), watching("pool"));
        let (mut unseen, mut spare) = (Unseen::default(), space.fork().unwrap());
        for step in 0..300 {
            let all = Vec::from_iter(space.tables().flat_map(|table| table.entities().iter()));
            let picked = all.get(dice.random_range(0..all.len().max(4))).copied();
            match (dice.random_range(0..24), picked) {
                (0, _) => unseen.note(space.spawn((Tracked(0), Disabled)), false, true),
                (1, _) | (_, None) => unseen.note(space.spawn(Tracked(0)), false, true),
                (2 | 3, Some(entity)) => {
                    space.get_mut::<Tracked>(entity).unwrap().0 += 1;
                    unseen.note(entity, false, false);
                }
                (4, Some(entity)) => {
                    unseen.note(entity, true, !space.has::<Mood>(entity));
                    space.insert(entity, Mood(step)).unwrap();
                }
                (5..=8, Some(entity)) => space.insert(entity, Disabled).unwrap(),
                (9 | 10, Some(entity)) => _ = space.remove::<Disabled>(entity),
                (11, Some(entity)) => _ = space.remove_present::<(Disabled, A)>(entity),
                (12, _) => _ = space.remove_all::<(With<Disabled>, With<A>), Disabled>(),
                (13, Some(entity)) => space.insert(entity, A(step)).unwrap(),
                (14, Some(entity)) => {
                    space.despawn(entity).unwrap();
                    unseen.0.iter_mut().for_each(|unseen| _ = unseen.remove(&entity.index()));
                }
                (15, _) => {
                    let checksum = space.checksum().unwrap();
                    space = copied(&space, &mut spare, step % 2 == 0);
                    assert_eq!(space.checksum().unwrap(), checksum, "seed {seed}, step {step}");
                }
                (choice, _) => {
                    let (reader, unseen) = (&READERS[choice - 16], &mut unseen.0[choice - 16]);
                    let is_visible = |&index: &u32| {
                        reader.sees_disabled
                            || !space.has::<Disabled>(space.entity_at(index).unwrap())
                    };
                    let expected = Vec::from_iter(unseen.extract_if(.., is_visible));
                    let mut seen = (reader.look)(&mut space);
                    seen.sort_unstable();
                    assert_eq!(seen, expected, "seed {seed}, step {step}, reader {}", choice - 16);
                }
            }
        }
    }
}

#[test]
fn a_mark_sees_what_happened_while_an_entity_was_disabled() {
    let mut pool = Space::new("pool");
    let [written, untouched] = [0, 0].map(|value| pool.spawn(Tracked(value)));
    pool.mark();
    pool.insert_all::<With<Tracked>>(Disabled);
    let new = pool.spawn((Tracked(0), Disabled));
    pool.get_mut::<Tracked>(written).unwrap().0 = 1;

    let mark = pool.mark();
    for entity in [written, untouched, new] {
        pool.remove::<Disabled>(entity).unwrap();
    }
    let changed = pool.view_filtered::<Entity, Changed<Tracked>>().since(mark);
    assert_eq!(Vec::from_iter(changed), [written, new]);
    assert_eq!(Vec::from_iter(pool.view_filtered::<Entity, Added<Tracked>>().since(mark)), [new]);

    let mark = pool.mark();
    assert_eq!(pool.view_filtered::<Entity, Changed<Tracked>>().since(mark).count(), 0);
}
