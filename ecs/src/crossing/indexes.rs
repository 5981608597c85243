//! Bringing the indexes of names and relations along when a space is restored.
//!
//! Both follow from the components. So where few rows differ, their entries are taken out before the storage is
//! copied, and those of the new rows are put in after. Otherwise the whole index is copied.

use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::space::Space;
use crate::storage::{Name, Parent, Storage, Table};

/// Mending one entry of an index costs about as much as copying this many with all the others.
const COST_OF_AN_ENTRY: usize = 32;

/// The entities whose entries leave an index, and those whose entries join it.
struct Turnover {
    leaving: Vec<Entity>,
    arriving: Vec<Entity>,
}

impl Turnover {
    /// The entities in the tables that pass `is_indexed` whose rows may differ in the types that `matter`.
    /// `None` if they are more than `most` on either side.
    fn between(
        mine: &Storage,
        theirs: &Storage,
        matter: impl Fn(ComponentType) -> bool,
        is_indexed: impl Fn(&Table) -> bool,
        most: usize,
    ) -> Option<Self> {
        let differing = mine.rows_that_may_differ(theirs, matter);
        let entities = |storage: &Storage| {
            let indexed = differing
                .iter()
                .filter(|(table, _)| storage.tables().get(*table).is_some_and(&is_indexed));
            let entities =
                indexed.flat_map(|(table, rows)| storage.entities_in(*table, rows.clone()));
            let entities = Vec::from_iter(entities.take(most + 1));
            (entities.len() <= most).then_some(entities)
        };
        Some(Self { leaving: entities(mine)?, arriving: entities(theirs)? })
    }
}

impl Space {
    /// Copies the storage of `source`, with the indexes of its names and its relations.
    pub(super) fn copy_storage_from(&mut self, source: &Self) {
        let Some(theirs) = source.extras.as_ref().map(|extras| &extras.simulated) else {
            if let Some(mine) = self.extras.as_mut().map(|extras| &mut extras.simulated) {
                mine.names.clear();
                mine.relations = Default::default();
            }
            return self.storage.copy_from(&source.storage);
        };
        let (names, relations) =
            (self.turnover_of_names(source), self.turnover_of_relations(source));
        names.iter().flat_map(|names| &names.leaving).for_each(|&entity| self.unindex_name(entity));
        for &entity in relations.iter().flat_map(|relations| &relations.leaving) {
            self.unrelate(entity, |_, _| true);
        }

        self.storage.copy_from(&source.storage);

        match names {
            Some(names) => names.arriving.into_iter().for_each(|entity| self.index_name(entity)),
            None => self.extras().simulated.names.clone_from(&theirs.names),
        }
        match relations {
            Some(relations) => {
                relations.arriving.into_iter().for_each(|entity| self.reindex_relations(entity))
            }
            None => self.extras().simulated.relations.clone_from(&theirs.relations),
        }
    }

    fn turnover_of_names(&self, source: &Self) -> Option<Turnover> {
        let most = source.extras.as_ref()?.simulated.names.len() / COST_OF_AN_ENTRY;
        if most == 0 {
            return None;
        }
        let [name, parent] = [ComponentType::of::<Name>(), ComponentType::of::<Parent>()];
        let has_names = |table: &Table| table.archetype().has(name);
        Turnover::between(
            &self.storage,
            &source.storage,
            |ty| ty == name || ty == parent,
            has_names,
            most,
        )
    }

    fn turnover_of_relations(&self, source: &Self) -> Option<Turnover> {
        let (mine, theirs) = self.relations().zip(source.relations())?;
        if !(source.storage.is_worth_versions() && mine.can_be_mended_into(theirs)) {
            return None;
        }
        let most = source.len() / COST_OF_AN_ENTRY;
        Turnover::between(
            &self.storage,
            &source.storage,
            ComponentType::is_relation,
            Table::holds_relations,
            most,
        )
    }
}
