//! Operations on every entity that passes a filter.
//!
//! They move whole tables, and go entity by entity only where a hook, the hierarchy or a sparse
//! component is involved. What hooks defer waits until the whole operation is over.

use super::departure::Selection;
use super::entities::assert_unmanaged;
use super::state::{Cause, Space, When};
use crate::entity::Entity;
use crate::query::{Query, QueryFilter};
use crate::schema::ComponentType;
use crate::storage::{Bundle, Location, Storage, Table};
use crate::util::unwind::HeldPanic;

impl Space {
    /// Gives a clone of `components` to every entity that passes the filter, and returns how many do.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// #[derive(Component)]
    /// struct Wet;
    /// #[derive(Component, Clone)]
    /// struct Frozen;
    ///
    /// let mut lake = Space::new("lake");
    /// lake.spawn_batch((0..100).map(|_| Wet));
    /// assert_eq!(lake.insert_all::<With<Wet>>(Frozen), 100);
    /// assert_eq!(lake.remove_all::<With<Frozen>, Wet>(), 100);
    /// assert_eq!(lake.despawn_all::<Without<Wet>>(), 100);
    /// ```
    pub fn insert_all<F: QueryFilter>(&mut self, components: impl Bundle + Clone) -> usize {
        self.insert_into_tables::<F, _>(components)
    }

    fn insert_into_tables<F: QueryFilter, B: Bundle + Clone>(&mut self, bundle: B) -> usize {
        assert_unmanaged::<B>();
        let hooked = B::RULED || self.hooks().iter().any(|hook| B::contains(hook.ty));
        // The matches are all listed first. Otherwise rows that have just moved to a later table would be processed
        // again.
        let Passing { whole, singly } = self.passing::<F>(|table| {
            !hooked && !B::SPARSE && B::find_type(|ty| table.archetype().has(ty)).is_none()
        });
        let count = self.rows_of(&whole) + singly.len();
        whole.into_iter().for_each(|table| self.storage.insert_into_table(table, &bundle));
        for entity in singly {
            let at = self.storage.find(entity).expect("hooks change no structure");
            self.insert_hooked(entity, at, bundle.clone(), Cause::Insert);
        }
        self.run_deferred();
        count
    }

    /// Drops whichever components of `B` they have from the entities that pass the filter, and
    /// returns how many lost any.
    pub fn remove_all<F: QueryFilter, B: Bundle>(&mut self) -> usize {
        assert_unmanaged::<B>();
        B::assert_distinct();
        let Passing { mut whole, singly } = self.passing::<F>(|_| !B::SPARSE);
        whole.retain(|&table| B::find_type(|ty| self.storage.tables()[table].holds(ty)).is_some());
        let mut count = self.rows_of(&whole);
        for table in whole {
            let had = self.storage.tables()[table].archetype();
            let loses = |ty| B::contains(ty) && had.has(ty);
            if self.watches(loses) {
                let entities: Vec<_> = self.storage.entities_of(table).collect();
                for &entity in &entities {
                    self.call_hooks(When::Removing, entity, |_, ty| {
                        loses(ty).then_some(Cause::Remove)
                    });
                }
                entities
                    .into_iter()
                    .for_each(|entity| self.record_removal(entity, |_, ty| loses(ty)));
            }
            if B::TRACKED && self.may_have_targets_in(table) {
                for entity in Vec::from_iter(self.storage.entities_of(table)) {
                    for ty in had.types().filter(|&ty| B::contains(ty)) {
                        self.note_loss(entity, ty);
                    }
                }
            }
            self.storage.remove_from_table::<B>(table);
        }
        for entity in singly {
            count += usize::from(self.drop_present::<B>(entity));
        }
        self.run_deferred();
        count
    }

    /// Whether a table may contain an entity that has children or is the target of a relation.
    fn may_have_targets_in(&self, table: usize) -> bool {
        let table = &self.storage.tables()[table];
        table.archetype().managed
            || self.relations().is_some_and(|relations| relations.involve(&self.storage, table))
    }

    /// Drops whichever components of `B` one entity has, and returns whether it had any.
    pub(super) fn drop_present<B: Bundle>(&mut self, entity: Entity) -> bool {
        let at = self.storage.find(entity).expect("hooks change no structure");
        if B::find_type(|ty| self.storage.has(at, ty)).is_none() {
            return false;
        }
        let loses = |storage: &Storage, ty| B::contains(ty) && storage.has(at, ty);
        self.call_hooks(When::Removing, entity, |storage, ty| {
            loses(storage, ty).then_some(Cause::Remove)
        });
        self.record_removal(entity, loses);
        let mut panic = HeldPanic::default();
        B::each_type(&mut |ty| {
            let at = self.storage.find(entity).expect("it is alive");
            if B::TRACKED && self.storage.has(at, ty) {
                self.note_loss(entity, ty);
            }
            panic.catch(|| drop(self.storage.remove_any(at, ty)));
        });
        panic.resume();
        true
    }

    /// Destroys the entities that pass the filter, with their descendants, and returns how many died.
    pub fn despawn_all<F: QueryFilter>(&mut self) -> usize {
        let before = self.len();
        let Passing { whole, singly } = self.passing::<F>(|table| {
            !self.relations().is_some_and(|relations| relations.involve(&self.storage, table))
                && !table.archetype().managed
                && !self.watches(|ty| table.holds(ty))
        });
        // Whole tables go first, since a parent that loses its last child may move into one of them.
        whole.into_iter().for_each(|table| self.storage.despawn_table(table));
        let doomed = Selection::leaving(self, &singly).expect("rows differ");
        self.destroy(&doomed.entities, |entity| doomed.contains(entity));
        let died = before - self.len();
        self.run_deferred();
        died
    }

    /// Destroys every entity. Resources, events, hooks and the clock stay, and so does the memory,
    /// until the tables have been empty for a while.
    pub fn clear(&mut self) {
        self.call_hooks_of_all(When::Removing, Cause::Despawn);
        for table in 0..self.storage.tables().len() {
            if self.watches(|ty| self.storage.tables()[table].holds(ty)) {
                for (row, entity) in
                    Vec::from_iter(self.storage.entities_of(table)).into_iter().enumerate()
                {
                    self.record_removal(entity, |storage, ty| {
                        storage.has(Location { table, row }, ty)
                    });
                }
            }
        }
        if let Some(extras) = &mut self.extras {
            extras.simulated.names.clear();
            extras.simulated.relations = Default::default();
        }
        // Forget the spawned scenes, or a reload of their files would spawn entities into the cleared space.
        #[cfg(feature = "prefab")]
        self.remove_resource::<super::Scenes>();
        self.storage.clear();
        self.run_deferred();
    }

    /// Whether a hook, an index of values or a reader of removals cares about a type for which `test` holds.
    fn watches(&self, test: impl Fn(ComponentType) -> bool) -> bool {
        use super::channel::Topic::Removals;
        self.hooks().iter().any(|hook| test(hook.ty))
            || self.storage.indexed_types().any(&test)
            || self
                .channels()
                .iter()
                .any(|channel| matches!(channel.topic, Removals(ty) if test(ty)))
    }

    /// Lists the entities that pass a filter. A table is listed as a unit if all its rows pass and `may_be_whole`
    /// returns true for it.
    fn passing<F: QueryFilter>(&self, may_be_whole: impl Fn(&Table) -> bool) -> Passing {
        const { assert!(!F::BY_TICKS, "whole tables cannot be chosen by `Added` or `Changed`") };
        let mut passing = Passing::default();
        for mut rows in Query::<Entity, F>::shared(&self.storage, self.links()).cursor() {
            if !F::SPARSE && may_be_whole(rows.table()) {
                passing.whole.push(self.storage.number_of(rows.table()));
            } else {
                passing.singly.extend(std::iter::from_fn(|| rows.next_item()));
            }
        }
        passing
    }

    fn rows_of(&self, tables: &[usize]) -> usize {
        tables.iter().map(|&table| self.storage.tables()[table].len()).sum()
    }
}

/// The entities that pass a filter. `whole` has the numbers of the tables that are handled as units, and `singly` has
/// the remaining entities.
#[derive(Default)]
struct Passing {
    whole: Vec<usize>,
    singly: Vec<Entity>,
}
