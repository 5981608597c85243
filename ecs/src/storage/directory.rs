//! The *directory*: the address of each column, by component type and table number.
//!
//! Without it, a lookup by handle goes from the slot to the table, to its archetype, and to the column's offset there.
//! With it, the slot's table number leads straight to the column. Only a space with many entities has a directory, and
//! it changes no result.
//!
//! A table's columns move when it gets a new block of memory. So the tables of a storage grow only through the methods
//! in this file, and code that replaces a block in another way calls [`Storage::relist`] before the table's length
//! includes any row of that block. The entries of a table without rows may be out of date, since no slot leads to them.
#![allow(unsafe_code)]

use std::ptr::{self, NonNull};

use super::slots::{Location, Slot};
use super::store::Storage;
use super::table::Table;
use crate::entity::{Entity, SpaceId};
use crate::schema::Archetype;

/// A space gets a directory when it has room for this many entities. In a smaller space, the directory would be a
/// noticeable share of the memory.
pub(super) const LEAST_ENTITIES: usize = 256;

/// A space with more tables than this has no directory. That bounds its size at 8 KB for each component type.
const MOST_TABLES: usize = 1024;

/// The addresses of a storage's columns. Every table that has rows is *listed* (it has entries here), and a table of
/// disabled entities is listed with no columns.
#[derive(Default)]
pub(super) struct Directory {
    /// A header, and then one *line* of `stride` cells for each type that a listed table has.
    ///
    /// The header has a cell for each component id, which points to that type's line. A line has a cell for each table,
    /// which holds the address of the column, or null. All other types share one line of nulls, and the last cell of
    /// the header points to it.
    cells: Vec<*mut u8>,
    header_len: usize,
    stride: usize,
    /// What each table was like when it was listed.
    listed: Vec<Placement>,
}

// SAFETY: the directory dereferences only the pointers into its own cells, and writes them only through `&mut self`.
unsafe impl Send for Directory {}
// SAFETY: as above.
unsafe impl Sync for Directory {}

/// The facts about a table that decide the addresses of its columns.
#[derive(Clone, Copy)]
struct Placement {
    archetype: &'static Archetype,
    start: usize,
    capacity: usize,
}

impl Placement {
    fn of(table: &Table) -> Self {
        Self {
            archetype: table.archetype(),
            start: table.lane(0).addr(),
            capacity: table.capacity(),
        }
    }

    fn describes(self, table: &Table) -> bool {
        ptr::eq(self.archetype, table.archetype())
            && self.start == table.lane(0).addr()
            && self.capacity == table.capacity()
    }
}

impl Directory {
    /// Lists all the tables afresh, with room for more tables.
    fn rebuild(&mut self, tables: &[Table]) {
        let ids =
            || tables.iter().flat_map(|table| &table.archetype().columns).map(|column| column.id);
        self.header_len = ids().max().map_or(1, |highest| highest + 2);
        self.stride = tables.len().next_power_of_two().max(4);

        // The header first holds the number of each type's line, since the cells have no final address yet.
        self.cells.clear();
        self.cells.resize(self.header_len, ptr::null_mut());
        let mut lines = 1;
        for id in ids() {
            if self.cells[id].is_null() {
                self.cells[id] = ptr::without_provenance_mut(lines);
                lines += 1;
            }
        }
        self.cells.resize(self.header_len + lines * self.stride, ptr::null_mut());
        let cells = self.cells.as_mut_ptr();
        for id in 0..self.header_len {
            // SAFETY: the header and all the lines are within the cells.
            unsafe {
                let line = cells.add(self.header_len + cells.add(id).read().addr() * self.stride);
                cells.add(id).write(line.cast());
            }
        }

        self.listed.clear();
        self.listed.extend(tables.iter().map(Placement::of));
        for (number, table) in tables.iter().enumerate() {
            self.write_columns(number, table.archetype(), Some(table));
        }
    }

    /// The line of the type with this id, unless it has only the shared line of nulls.
    fn own_line(&self, id: usize) -> Option<*mut *mut u8> {
        let last = self.header_len - 1;
        // SAFETY: both cells are in the header.
        let [line, nulls] =
            [id.min(last), last].map(|cell| unsafe { self.cells.as_ptr().add(cell).read() });
        (line != nulls).then_some(line.cast())
    }

    /// Sets one table's cell in the line of each type of an archetype: to the column of `table`, or else to null.
    fn write_columns(&mut self, number: usize, archetype: &Archetype, table: Option<&Table>) {
        assert!(number < self.stride);
        for column in &archetype.columns {
            let start = match table {
                Some(table) if !archetype.disabled => table.lane(column.lane.offset),
                _ => ptr::null_mut(),
            };
            let line = self.own_line(column.id).expect("each listed type has a line");
            // SAFETY: a line has `stride` cells, and the directory is borrowed exclusively.
            unsafe { line.add(number).write(start) };
        }
    }

    /// Brings one table's entries up to date. Earlier tables that are not listed yet are listed too.
    fn update(&mut self, tables: &[Table], number: usize) {
        for number in number.min(self.listed.len())..=number {
            let (table, old) = (&tables[number], self.listed.get(number).copied());
            // The columns are written even if their addresses are the same, since a new block may lie where a freed one did,
            // and a pointer into the freed block must not be used.
            let archetype = table.archetype();
            if old.is_none_or(|old| !ptr::eq(old.archetype, archetype)) {
                let has_lines =
                    archetype.columns.iter().all(|column| self.own_line(column.id).is_some());
                if number >= self.stride || !has_lines {
                    return self.rebuild(tables);
                }
                match old {
                    Some(old) => self.write_columns(number, old.archetype, None),
                    None => self.listed.push(Placement::of(table)),
                }
            }
            self.listed[number] = Placement::of(table);
            self.write_columns(number, archetype, Some(table));
        }
    }
}

/// Finds entities through a storage's directory. A query holds one, so that a loop of lookups keeps these fields in
/// registers. Read through the storage, they would be loaded again for each entity.
#[derive(Clone, Copy)]
pub(crate) struct Finder<'s> {
    slots: &'s [Slot],
    space: SpaceId,
    header: &'s [*mut u8],
    tables: usize,
}

// SAFETY: a finder is equivalent to a shared borrow of its storage.
unsafe impl Send for Finder<'_> {}
// SAFETY: as above.
unsafe impl Sync for Finder<'_> {}

impl<'s> Finder<'s> {
    /// Where an entity is, if it is alive.
    #[inline(always)]
    pub(crate) fn find(self, entity: Entity) -> Option<(Location, Listing<'s>)> {
        let slot = self.slots.get(entity.index as usize)?;
        // Comparing with the number of tables rules out a vacant slot.
        let table = usize::from(slot.table);
        if slot.generation != entity.generation
            || entity.space != self.space
            || table >= self.tables
        {
            return None;
        }
        let listing = Listing { header: self.header, table };
        Some((Location { table, row: slot.row as usize }, listing))
    }
}

/// The directory's entries for one table that has rows.
#[derive(Clone, Copy)]
pub(crate) struct Listing<'s> {
    header: &'s [*mut u8],
    table: usize,
}

impl Listing<'_> {
    /// The start of the column of the type with this id. Returns `None` if there is no such column, or if the table's
    /// entities are disabled.
    #[inline(always)]
    pub(crate) fn column(self, id: usize) -> Option<NonNull<u8>> {
        // SAFETY: the header is never empty, each of its cells points to a line, and each line has a cell for each
        // listed table.
        unsafe {
            let line = *self.header.get_unchecked(id.min(self.header.len() - 1));
            NonNull::new(line.cast::<*mut u8>().add(self.table).read())
        }
    }
}

impl Storage {
    #[inline(always)]
    fn directory(&self) -> Option<&Directory> {
        self.extras.as_ref()?.directory.as_ref()
    }

    #[inline(always)]
    pub(crate) fn finder(&self) -> Option<Finder<'_>> {
        // Testing the size first saves a small space from reading its extras, which may not be in the CPU cache.
        if self.slots.slots.len() >= LEAST_ENTITIES
            && let Some(directory) = self.directory()
        {
            // SAFETY: the cells begin with the header.
            let header = unsafe {
                std::slice::from_raw_parts(directory.cells.as_ptr(), directory.header_len)
            };
            let (slots, space) = (&self.slots.slots, self.slots.space);
            return Some(Finder { slots, space, header, tables: directory.listed.len() });
        }
        None
    }

    /// The table of a listing. There is no bounds check, so that the call is compiled away where the table goes unused.
    ///
    /// # Safety
    /// The listing is from this storage's finder.
    #[inline(always)]
    pub(crate) unsafe fn listed_table(&self, listing: Listing<'_>) -> &Table {
        // SAFETY: the caller's contract, and only tables that exist are listed.
        unsafe { self.tables.get_unchecked(listing.table) }
    }

    /// Makes room in a table for `additional` more rows, or panics.
    #[inline(always)]
    pub(super) fn reserve_rows(&mut self, number: usize, additional: usize) {
        let table = &mut self.tables[number];
        if additional > table.capacity() - table.len() {
            self.grow_table(number, additional);
        } else {
            table.unpoison(table.len()..table.len() + additional);
        }
    }

    #[cold]
    #[inline(never)]
    fn grow_table(&mut self, number: usize, additional: usize) {
        self.tables[number].reserve(additional);
        self.relist(number);
    }

    /// Does [`Table::make_room`] for one of the tables.
    #[inline]
    pub(super) fn make_room(&mut self, number: usize, hint: usize) -> usize {
        let capacity = self.tables[number].capacity();
        let room = self.tables[number].make_room(hint);
        if self.tables[number].capacity() != capacity {
            self.relist(number);
        }
        room
    }

    /// Updates the directory after a table has got a new block. It makes the directory if the space is now large enough.
    pub(super) fn relist(&mut self, number: usize) {
        let table = &self.tables[number];
        if self.tables.len() > MOST_TABLES {
            drop(self.take_directory());
        } else if let Some(directory) =
            self.extras.as_mut().and_then(|extras| extras.directory.as_mut())
        {
            directory.update(&self.tables, number);
        } else if self.slots.slots.len() + table.capacity() - table.len() >= LEAST_ENTITIES {
            self.relist_all(None);
        }
    }

    /// Takes the directory out, ahead of an operation that may move the columns of any table. If the operation
    /// panics, the storage is left with no directory, rather than with a wrong one.
    pub(super) fn take_directory(&mut self) -> Option<Directory> {
        self.extras.as_mut()?.directory.take()
    }

    /// Puts back what [`Self::take_directory`] returned, and brings it up to date.
    pub(super) fn restore_directory(&mut self, directory: Option<Directory>) {
        let is_large = self.slots.slots.len() >= LEAST_ENTITIES || directory.is_some();
        if is_large && self.tables.len() <= MOST_TABLES {
            self.relist_all(directory);
        }
    }

    fn relist_all(&mut self, old: Option<Directory>) {
        let mut directory = old.unwrap_or_default();
        if directory.cells.is_empty() || directory.listed.len() > self.tables.len() {
            directory.rebuild(&self.tables);
        } else {
            (0..self.tables.len()).for_each(|number| directory.update(&self.tables, number));
        }
        self.extras.get_or_insert_default().directory = Some(directory);
    }

    /// Whether the directory is right about every table that has rows.
    pub(super) fn is_directory_current(&self) -> bool {
        let Some(directory) = self.directory() else { return true };
        let header = &directory.cells[..directory.header_len];
        let is_current = |(number, table): (usize, &Table)| {
            let listing = Listing { header, table: number };
            let expected = |id| if table.archetype().disabled { None } else { table.values(id) };
            table.len() == 0
                || (directory.listed.get(number).is_some_and(|listed| listed.describes(table))
                    && (0..header.len())
                        .all(|id| listing.column(id).map(NonNull::as_ptr) == expected(id)))
        };
        directory.listed.len() <= self.tables.len()
            && self.tables.iter().enumerate().all(is_current)
    }
}
