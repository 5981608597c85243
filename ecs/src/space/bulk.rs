//! Operations on every entity that passes a filter.
//!
//! They move whole tables, and go entity by entity only where a hook or the tree is involved. What
//! hooks defer waits until the whole operation is over.

use super::departure::Selection;
use super::entities::assert_unmanaged;
use super::state::{Cause, Space, When};
use crate::entity::Entity;
use crate::query::QueryFilter;
use crate::schema::ComponentType;
use crate::storage::Bundle;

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
        self.insert_into_tables(self.tables_passing::<F>(), components)
    }

    fn insert_into_tables<B: Bundle + Clone>(&mut self, tables: Vec<usize>, bundle: B) -> usize {
        assert_unmanaged::<B>();
        let count = self.rows_of(&tables);
        let hooked = self.hooks().iter().any(|hook| B::contains(hook.ty));
        let (whole, singly): (Vec<_>, Vec<_>) = tables.into_iter().partition(|&table| {
            !hooked && B::find_type(|ty| self.storage.tables[table].archetype().has(ty)).is_none()
        });
        // Listed first, or rows that have just arrived in these tables would be done again.
        let singly = self.entities_of(&singly);
        whole.into_iter().for_each(|table| self.storage.insert_into_table(table, &bundle));
        for entity in singly {
            let at = self.storage.slots.find(entity).expect("hooks change no structure");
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
        let mut tables = self.tables_passing::<F>();
        tables.retain(|&table| {
            B::find_type(|ty| self.storage.tables[table].archetype().has(ty)).is_some()
        });
        let count = self.rows_of(&tables);
        for table in tables {
            let had = self.storage.tables[table].archetype();
            let loses = |ty| B::contains(ty) && had.has(ty);
            if self.watches(loses) {
                let entities = self.entities_of(&[table]);
                for &entity in &entities {
                    self.call_hooks(When::Removing, entity, |ty| {
                        loses(ty).then_some(Cause::Remove)
                    });
                }
                entities.into_iter().for_each(|entity| self.record_removal(entity, loses));
            }
            self.storage.remove_from_table::<B>(table);
        }
        self.run_deferred();
        count
    }

    /// Destroys the entities that pass the filter, with their descendants, and returns how many died.
    pub fn despawn_all<F: QueryFilter>(&mut self) -> usize {
        let before = self.len();
        let (singly, whole): (Vec<_>, Vec<_>) =
            self.tables_passing::<F>().into_iter().partition(|&table| {
                let archetype = self.storage.tables[table].archetype();
                archetype.types().any(|ty| ty.descriptor().managed)
                    || self.watches(|ty| archetype.has(ty))
            });
        // These first, since a parent that loses its last child may move into one of them.
        whole.into_iter().for_each(|table| self.storage.despawn_table(table));
        let doomed =
            Selection::new(&self.storage, &self.entities_of(&singly)).expect("rows differ");
        self.destroy(&doomed.entities, |entity| doomed.contains(entity));
        let died = before - self.len();
        self.run_deferred();
        died
    }

    /// Destroys every entity. Resources, events, hooks and the clock stay, and so does the memory.
    pub fn clear(&mut self) {
        self.call_hooks_of_all(When::Removing, Cause::Despawn);
        for table in 0..self.storage.tables.len() {
            let archetype = self.storage.tables[table].archetype();
            if self.watches(|ty| archetype.has(ty)) {
                for entity in self.entities_of(&[table]) {
                    self.record_removal(entity, |ty| archetype.has(ty));
                }
            }
        }
        self.extras.iter_mut().for_each(|extras| extras.names.clear());
        self.storage.clear();
        self.run_deferred();
    }

    /// Whether a hook or a reader of removals cares about a type for which `test` holds.
    fn watches(&self, test: impl Fn(ComponentType) -> bool) -> bool {
        use super::channel::Topic::Removals;
        self.hooks().iter().any(|hook| test(hook.ty))
            || self
                .channels()
                .iter()
                .any(|channel| matches!(channel.topic, Removals(ty) if test(ty)))
    }

    fn tables_passing<F: QueryFilter>(&self) -> Vec<usize> {
        const { assert!(!F::BY_ROW, "whole tables cannot be chosen by `Added` or `Changed`") };
        let (ids, tables) = (F::ids(), self.storage.tables.iter().enumerate());
        tables
            .filter(|(_, table)| table.len() > 0 && F::rows(ids, table, 0).is_some())
            .map(|(i, _)| i)
            .collect()
    }

    fn rows_of(&self, tables: &[usize]) -> usize {
        tables.iter().map(|&table| self.storage.tables[table].len()).sum()
    }

    fn entities_of(&self, tables: &[usize]) -> Vec<Entity> {
        tables.iter().flat_map(|&table| self.storage.entities_of(table)).collect()
    }
}
