//! Updating the indexes of names and relations when a space is restored.
//!
//! Both indexes are derived from the components. So if few rows may differ, the index entries of
//! those rows are listed before and after the storage is copied, and the index is patched only for
//! the rows in which the two lists differ. Otherwise the whole index is copied.

use std::ops::Range;

use crate::schema::ComponentType;
use crate::space::{Link, Space};
use crate::storage::{Address, Location, Name, Parent};

/// Listing one row's entries twice costs about as much as copying this many entries in a bulk copy
/// of the index.
const COST_OF_A_ROW: usize = 16;

/// Ranges of rows in ascending order, each with its table's number. They may extend beyond a
/// table's end.
type Stretches = Vec<(usize, Range<usize>)>;

/// One entry of the name index or the relation index, preceded by a sort key that identifies the row that it comes
/// from.
type Listed<T> = ([usize; 3], T);

impl Space {
    /// Copies the storage of `source`, with the indexes of its names and its relations.
    pub(super) fn copy_storage_from(&mut self, source: &Self) {
        if self.extras.is_none() && source.extras.is_none() {
            return self.storage.copy_from(&source.storage);
        }
        let (.., theirs) = source.state();
        let names = self.rows_to_mend_names(source).map(|rows| (self.names_in(&rows), rows));
        let are_relations_equal = self.state().2.relations.is_known_to_equal(&theirs.relations);
        let links = match are_relations_equal {
            true => None,
            false => self.rows_to_mend_relations(source).map(|rows| {
                let types = self.state().2.relations.types_with(&theirs.relations);
                (self.links_in(&rows, &types), rows, types)
            }),
        };

        self.storage.copy_from(&source.storage);

        if let Some((before, rows)) = names {
            let after = self.names_in(&rows);
            let index = &mut self.extras().simulated.names;
            changed(&before, &after).for_each(|(address, _)| _ = index.remove(address));
            index.extend(changed(&after, &before).copied());
        } else {
            self.extras().simulated.names.clone_from(&theirs.names);
        }
        if let Some((before, rows, types)) = links {
            let after = self.links_in(&rows, &types);
            let (leaving, joining) = (changed(&before, &after), changed(&after, &before));
            self.extras().simulated.relations.mend_into(&theirs.relations, leaving, joining);
        } else if !are_relations_equal {
            self.extras().simulated.relations.clone_from(&theirs.relations);
        }
    }

    /// Copies the record of the components that parents and targets have lost, as far back as a system may look.
    #[inline]
    pub(super) fn copy_losses_from(&mut self, source: &Self) {
        let mut unseen = &[][..];
        if source.storage.latest_loss() > 0
            && let Some(oldest) = source.state().2.cursors.iter().map(|(_, tick)| tick).min()
        {
            // For an entity that was disabled, a system looks further back than its last run.
            let oldest = if source.storage.has_missed_changes() { 0 } else { oldest };
            unseen = source.storage.losses_after(oldest);
        }
        self.storage.set_losses(unseen);
    }

    fn rows_to_mend_names(&self, source: &Self) -> Option<Stretches> {
        let addressing = [ComponentType::of::<Name>(), ComponentType::of::<Parent>()];
        let most = source.state().2.names.len() / COST_OF_A_ROW;
        let has_names = |space: &Self, table: usize| {
            let table = space.storage.tables().get(table);
            table.is_some_and(|table| table.archetype().has(addressing[0]))
        };
        self.few_rows_that_may_differ(source, |ty| addressing.contains(&ty), has_names, most)
    }

    fn rows_to_mend_relations(&self, source: &Self) -> Option<Stretches> {
        if self.relations()?.is_pruning() || source.relations()?.is_pruning() {
            return None;
        }
        let has_relations = |space: &Self, table: usize| {
            space.storage.tables().get(table).is_some_and(|table| table.holds_relations())
        };
        let most = source.len() / COST_OF_A_ROW;
        self.few_rows_that_may_differ(source, ComponentType::is_relation, has_relations, most)
    }

    /// The rows that may differ in a type for which `matter` is true, among the tables for which `is_indexed` is
    /// true in either space. Returns `None` if there are more than `most` such rows.
    fn few_rows_that_may_differ(
        &self,
        source: &Self,
        matter: impl Fn(ComponentType) -> bool,
        is_indexed: impl Fn(&Self, usize) -> bool,
        most: usize,
    ) -> Option<Stretches> {
        if most == 0 || !source.storage.is_worth_versions() {
            return None;
        }
        let mut stretches = self.storage.rows_that_may_differ(&source.storage, matter);
        stretches.retain(|&(table, _)| is_indexed(self, table) || is_indexed(source, table));
        let count = |space: &Self| -> usize {
            stretches.iter().map(|(table, rows)| space.existing(*table, rows).len()).sum()
        };
        (count(self).max(count(source)) <= most).then_some(stretches)
    }

    /// The part of `rows` that exists in a table.
    fn existing(&self, table: usize, rows: &Range<usize>) -> Range<usize> {
        let len = self.storage.tables().get(table).map_or(0, |table| table.len());
        rows.start.min(len)..rows.end.min(len)
    }

    /// The entries of the name index that come from some rows, in the order of the rows. Each is an entity's
    /// address (its parent and name) and its index.
    fn names_in(&self, stretches: &Stretches) -> Vec<Listed<(Address, u32)>> {
        let mut found = Vec::new();
        for (number, rows) in stretches {
            let Some(table) = self.storage.tables().get(*number) else { continue };
            let Some(names) = table.column::<Name>() else { continue };
            let parents = table.column::<Parent>();
            for row in self.existing(*number, rows) {
                let address = Address::of(parents.map(|parents| parents[row].get()), &names[row]);
                found.push(([*number, row, 0], (address, table.indices()[row])));
            }
        }
        found
    }

    /// The entries of the relation index that come from some rows, for these relation types. There is one for each
    /// pair of source and target, ordered by type and then by row.
    fn links_in(&mut self, stretches: &Stretches, types: &[ComponentType]) -> Vec<Listed<Link>> {
        let (mut found, mut holders) = (Vec::new(), Vec::new());
        for (position, &ty) in types.iter().enumerate() {
            for &(table, ref rows) in stretches {
                let Some(columns) = self.storage.tables().get(table) else { continue };
                let Some(column) = columns.sparse_column(ty.id()) else { continue };
                let rows = self.existing(table, rows).filter(|&row| column.has(row));
                holders.extend(rows.map(|row| (row, columns.indices()[row])));
                for (row, source) in holders.drain(..) {
                    self.visit_targets(Location { table, row }, ty, |target| {
                        found.push(([position, table, row], Link { target, source, ty }));
                    });
                }
            }
        }
        found
    }
}

/// The entries of `list` that belong to rows whose entries in `other` are different.
fn changed<'a, T: PartialEq>(
    list: &'a [Listed<T>],
    mut other: &'a [Listed<T>],
) -> impl Iterator<Item = &'a T> {
    let rows = list.chunk_by(|a, b| a.0 == b.0).filter(move |row| {
        let place = row[0].0;
        other = &other[other.iter().take_while(|entry| entry.0 < place).count()..];
        let len = other.iter().take_while(|entry| entry.0 == place).count();
        other[..len] != **row
    });
    rows.flatten().map(|(_, entry)| entry)
}
