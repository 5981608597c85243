//! *Links*: entity handles that lead from one space of a save into another.
//!
//! The spaces and parcels (groups of entities in transit) of a save are numbered in the order in which they begin
//! in the file. The *catalogue*, at the end of the save, lists each link with the number of its target's space, and
//! a value stores only the link's position in that list. A space number past the last stands for a space that is
//! not in the save.

use ahash::HashMap;

use crate::entity::{Entity, HandleTable, SpaceId};
use crate::space::Space;

/// A handle as the catalogue has it: the number of its space, its index and its generation.
pub(super) type Link = (usize, u32, u16);

/// The numbers of the spaces that are being saved.
#[derive(Default)]
pub(super) struct SpaceNumbers {
    numbers: HashMap<SpaceId, usize>,
    count: usize,
}

impl SpaceNumbers {
    /// Numbers the next space and the parcels in its outbox.
    pub(super) fn add(&mut self, space: &Space) {
        self.add_id(space.id());
        for letter in space.letters() {
            self.add_id(letter.parcel.space.id());
        }
    }

    /// Numbers the next space. Forks share an id, so handles from other spaces lead to the first fork in the
    /// save.
    pub(super) fn add_id(&mut self, id: SpaceId) -> usize {
        self.count += 1;
        *self.numbers.entry(id).or_insert(self.count - 1)
    }

    /// A table that collects the links. Write the spaces inside its `scope`, so that serialising a handle can reach
    /// it.
    pub(super) fn empty_table(&self) -> HandleTable {
        HandleTable::for_spaces(self.numbers.keys().copied())
    }

    pub(super) fn links(mut self, table: &HandleTable) -> Vec<Link> {
        let link = |handle: &Entity| (self.add_id(handle.space), handle.index, handle.generation);
        table.handles().iter().map(link).collect()
    }
}

/// The ids of the spaces that are being loaded. A space that a link leads to gets its id before it is read.
#[derive(Default)]
pub(super) struct SpaceIds {
    linked: HashMap<usize, SpaceId>,
    begun: usize,
}

impl SpaceIds {
    /// Turns the links into handles, and returns them as a table. Read the spaces inside its `scope`, so that
    /// deserialising a handle can reach it.
    pub(super) fn resolve(&mut self, links: &[Link]) -> HandleTable {
        let handle = |&(number, index, generation): &Link| {
            let space = match generation {
                0 => SpaceId::NONE,
                _ => *self.linked.entry(number).or_insert_with(SpaceId::fresh),
            };
            Entity { index, generation, space }
        };
        HandleTable::with_handles(links.iter().map(handle).collect())
    }

    /// Makes the next space or parcel of the save, empty.
    pub(super) fn begin(&mut self, name: &str) -> Space {
        let id = self.linked.remove(&self.begun).unwrap_or_else(SpaceId::fresh);
        self.begun += 1;
        Space::with_id(name.into(), id)
    }
}
