//! Finds an entity's row from its handle, and issues handles.
//!
//! Each entity index has a *slot*, which holds the entity's generation, table and row. A slot is alive, free or used
//! up. Free slots form a stack threaded through their `row`. A slot whose generation runs out is never used again, so
//! that no old handle comes back to life.

use std::convert::Infallible;
use std::ops::Range;

use once_cell::race::OnceBox;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::memory::{advise_huge_pages, prefetch};
use super::record::{NewVersion, PAGE, Record, sum_of_page_hashes};
use crate::entity::{Entity, SpaceId};
use crate::error::GetError;
use crate::util::trail::Trail;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    pub table: usize,
    pub row: usize,
}

#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct Slot {
    /// In a free slot, the index of the next free one.
    pub row: u32,
    pub table: u16,
    /// The generation of the living entity or, in a free slot, of the next entity to use the slot.
    /// It is 0 once the slot is used up.
    pub generation: u16,
}

pub struct Slots {
    pub(super) space: SpaceId,
    pub(super) slots: Vec<Slot>,
    pub(super) first_free: u32,
    pub(super) alive: u32,
    record: OnceBox<Record>,
}

/// Finds rows by entity index. A loop that holds this slice does one memory load fewer for each
/// entity than a loop that goes through [`Slots`].
#[derive(Clone, Copy)]
pub(crate) struct SlotsByIndex<'s>(&'s [Slot]);

impl SlotsByIndex<'_> {
    /// Where the entity with this index is. If it is not alive, the table may be one that does not exist.
    #[inline(always)]
    pub(crate) fn guess(self, index: u32) -> Option<Location> {
        let slot = self.0.get(index as usize)?;
        Some(Location { table: slot.table.into(), row: slot.row as usize })
    }
}

/// A cursor over the handles that [`Slots::issue`] will give next. It is valid only while the slots do not change.
#[derive(Clone, Copy, Default)]
pub(crate) struct Preview {
    last_reused: Option<u32>,
    appended: usize,
    pub count: usize,
}

impl Slots {
    /// The `table` of a slot that is not alive.
    pub(super) const NO_TABLE: u16 = u16::MAX;
    /// Ends the free list.
    pub(super) const END: u32 = u32::MAX;

    pub(super) fn new(space: SpaceId) -> Self {
        Self { space, slots: Vec::new(), first_free: Self::END, alive: 0, record: OnceBox::new() }
    }

    #[inline(always)]
    pub(crate) fn space(&self) -> SpaceId {
        self.space
    }

    #[inline(always)]
    pub(crate) fn by_index(&self) -> SlotsByIndex<'_> {
        SlotsByIndex(&self.slots)
    }

    pub(crate) fn lay_trail(&self, trail: &mut Trail) {
        trail.add(&*self.slots);
    }

    /// Prefetches the slot of an entity index.
    #[inline(always)]
    pub(crate) fn prefetch(&self, index: u32) {
        prefetch(self.slots.as_ptr().wrapping_add(index as usize).cast());
    }

    #[inline(always)]
    pub(crate) fn find(&self, entity: Entity) -> Option<Location> {
        // A matching generation is not enough: a handle from a fork of this space can carry the generation that a free
        // slot has yet to issue.
        self.guess(entity).filter(|at| at.table != usize::from(Self::NO_TABLE))
    }

    /// Like [`Self::find`], but it may give a table that does not exist in place of `None`.
    #[inline(always)]
    pub(super) fn guess(&self, entity: Entity) -> Option<Location> {
        let slot = self.slots.get(entity.index as usize)?;
        (slot.generation == entity.generation && entity.space == self.space)
            .then_some(Location { table: slot.table.into(), row: slot.row as usize })
    }

    /// The error for a handle that leads to no living entity.
    #[inline(always)]
    pub(crate) fn refusal<E: From<GetError>>(&self, entity: Entity) -> E {
        std::hint::cold_path();
        E::from(match entity.space == self.space {
            true => GetError::Dead { entity },
            false => GetError::WrongSpace { entity },
        })
    }

    /// As [`Self::guess`], from the two words of a raw handle. Words that did not come from a real
    /// handle match no living slot.
    #[inline(always)]
    pub(crate) fn guess_raw(&self, [local, space]: [u64; 2]) -> Option<Location> {
        let slot = self.slots.get(usize::try_from(local >> 16).ok()?)?;
        (slot.generation == local as u16 && space == self.raw_parts().2)
            .then_some(Location { table: slot.table.into(), row: slot.row as usize })
    }

    /// A pointer to the first slot's generation, the stride between slots in bytes, and the word
    /// that identifies this space in a raw handle.
    #[inline]
    pub(crate) fn raw_parts(&self) -> (*const u16, usize, u64) {
        let first = self.slots.as_ptr().wrapping_byte_add(std::mem::offset_of!(Slot, generation));
        let [_, space] = Entity { index: 0, generation: 1, space: self.space }.to_raw();
        (first.cast(), size_of::<Slot>(), space)
    }

    /// The handle for an index taken from a table.
    #[inline(always)]
    pub(crate) fn entity(&self, index: u32) -> Entity {
        // No panic, so that the lookup is compiled away when a handle goes unused.
        let generation = self.slots.get(index as usize).map_or(0, |slot| slot.generation);
        Entity { index, generation, space: self.space }
    }

    /// Panics, before anything has changed, unless `count` more handles can be issued.
    #[inline]
    pub(super) fn check_room(&self, count: usize) {
        assert!(
            count <= Self::END as usize - self.slots.len(),
            "a space has at most 2³² − 1 slots"
        );
    }

    #[inline(always)]
    pub(super) fn issue(&mut self, at: Location) -> Entity {
        let (table, row) = (at.table as u16, at.row as u32);
        self.alive += 1;
        let (index, generation) = match self.slots.get_mut(self.first_free as usize) {
            Some(slot) => {
                let index = std::mem::replace(&mut self.first_free, slot.row);
                *slot = Slot { row, table, ..*slot };
                (index, slot.generation)
            }
            None => {
                self.slots.push(Slot { row, table, generation: 1 });
                (self.slots.len() as u32 - 1, 1)
            }
        };
        self.touch_one(index);
        Entity { index, generation, space: self.space }
    }

    /// Issues a handle for each of consecutive rows, and writes their indices.
    pub(super) fn issue_many(&mut self, first: Location, indices: &mut [u32]) {
        let mut reused = 0;
        while reused < indices.len() && self.first_free != Self::END {
            indices[reused] = self.issue(Location { row: first.row + reused, ..first }).index;
            reused += 1;
        }
        let fresh = &mut indices[reused..];
        let (start, row, count) =
            (self.slots.len() as u32, (first.row + reused) as u32, fresh.len());
        self.reserve(count);
        let table = first.table as u16;
        self.slots.extend((row..row + count as u32).map(|row| Slot { row, table, generation: 1 }));
        fresh.iter_mut().enumerate().for_each(|(i, index)| *index = start + i as u32);
        self.alive += count as u32;
        self.touch(start as usize..self.slots.len());
    }

    pub(super) fn reserve(&mut self, count: usize) {
        if count > self.slots.capacity() - self.slots.len() {
            self.slots.reserve(count);
            advise_huge_pages(
                self.slots.as_mut_ptr().cast(),
                self.slots.capacity() * size_of::<Slot>(),
            );
        }
    }

    pub(crate) fn preview(&self, ahead: &mut Preview) -> Entity {
        ahead.count += 1;
        let next = ahead.last_reused.map_or(self.first_free, |last| self.slots[last as usize].row);
        if next == Self::END {
            ahead.appended += 1;
            self.check_room(ahead.appended);
            let index = (self.slots.len() + ahead.appended - 1) as u32;
            return Entity { index, generation: 1, space: self.space };
        }
        ahead.last_reused = Some(next);
        self.entity(next)
    }

    #[inline(always)]
    pub(super) fn relocate(&mut self, index: u32, at: Location) {
        let slot = &mut self.slots[index as usize];
        (slot.table, slot.row) = (at.table as u16, at.row as u32);
        self.touch_one(index);
    }

    /// Points the slots of these indices at consecutive rows.
    pub(super) fn relocate_many(&mut self, first: Location, indices: &[u32]) {
        let slots = self.slots.as_mut_slice();
        for (row, &index) in (first.row as u32..).zip(indices) {
            let slot = &mut slots[index as usize];
            (slot.table, slot.row) = (first.table as u16, row);
        }
        if let Some(record) = self.record.get() {
            indices.iter().for_each(|&index| record.touch(index as usize, 0));
        }
    }

    #[inline(always)]
    pub(super) fn release(&mut self, index: u32) {
        let slot = &mut self.slots[index as usize];
        let generation = slot.generation.wrapping_add(1);
        let row = match generation {
            0 => Self::END,
            _ => std::mem::replace(&mut self.first_free, index),
        };
        *slot = Slot { row, table: Self::NO_TABLE, generation };
        self.alive -= 1;
        self.touch_one(index);
    }

    pub(super) fn release_all(&mut self) {
        // Go from the highest index down, so that the lowest indices are used first afterwards.
        for index in (0..self.slots.len()).rev() {
            if self.slots[index].table != Self::NO_TABLE {
                self.release(index as u32);
            }
        }
    }

    /// Records a change to some slots. This is not inlined, so that it adds no register pressure to
    /// callers in a space that has no change record.
    #[cold]
    #[inline(never)]
    fn touch(&mut self, indices: Range<usize>) {
        match self.record.get() {
            None => {}
            Some(record) if record.covers(indices.end) => record.touch_rows(indices, 0),
            Some(_) => self.make_room_in_record(indices.end).touch_rows(indices, 0),
        }
    }

    #[inline(always)]
    fn touch_one(&mut self, index: u32) {
        if self.has_record() {
            self.touch(index as usize..index as usize + 1);
        }
    }

    #[inline(always)]
    pub(super) fn has_record(&self) -> bool {
        self.record.get().is_some()
    }

    #[cold]
    fn make_room_in_record(&mut self, slots: usize) -> &Record {
        let record = self.record.get().expect("only a record that exists is enlarged").grown(slots);
        self.record = OnceBox::with_value(Box::new(record));
        self.record.get().expect("it was just made")
    }

    /// Creates the slots' change record if there is none, and gives each dirty page a new version.
    pub(super) fn issue_versions(&self, version: &mut NewVersion) -> &Record {
        let record = self.record.get_or_init(|| {
            let record = Record::new(self.slots.len());
            record.touch_rows(0..self.slots.len(), 0);
            Box::new(record)
        });
        record.issue_versions(self.slots.len(), version);
        record
    }

    pub(super) fn copy_from(&mut self, source: &Self) {
        self.record = OnceBox::new();
        self.slots.clear();
        self.reserve(source.slots.len());
        self.slots.extend_from_slice(&source.slots);
        (self.first_free, self.alive) = (source.first_free, source.alive);
    }

    /// Becomes a copy of `source` by copying the pages whose versions differ. Call `issue_versions`
    /// on `source` first.
    pub(super) fn copy_pages_from(&mut self, source: &Self, now: &mut NewVersion) {
        let len = source.slots.len();
        if !self.issue_versions(now).covers(len) {
            self.make_room_in_record(len);
        }
        self.slots.truncate(len);
        let kept = self.slots.len();
        self.reserve(len - kept);
        self.slots.extend_from_slice(&source.slots[kept..]);
        let [mine, theirs] =
            [&self.record, &source.record].map(|record| record.get().expect("it has versions"));
        for indices in mine.differences(theirs, kept) {
            self.slots[indices.clone()].copy_from_slice(&source.slots[indices]);
        }
        mine.follow(theirs, now);
        (self.first_free, self.alive) = (source.first_free, source.alive);
    }

    /// A hash of where each living entity is, and of the handles that will be issued next. With
    /// `by_versions`, it reads only the pages that have changed since they were last hashed. The
    /// caller must then have called `issue_versions` since the last write.
    pub(crate) fn hash(&self, by_versions: bool) -> u64 {
        let mut bytes = [[0; 8]; PAGE];
        let hash_page = |indices: Range<usize>| {
            for (bytes, slot) in bytes.iter_mut().zip(&self.slots[indices.clone()]) {
                let [row, table, generation] =
                    [slot.row, slot.table.into(), slot.generation.into()].map(u64::from);
                *bytes = (row | table << 32 | generation << 48).to_le_bytes();
            }
            let bytes = bytes[..indices.len()].as_flattened();
            Ok::<_, Infallible>(xxh3_64_with_seed(bytes, indices.start as u64))
        };
        let record = if by_versions { self.record.get() } else { None };
        let Ok(sum) = sum_of_page_hashes(record, self.slots.len(), hash_page);
        xxh3_64_with_seed(&self.first_free.to_le_bytes(), sum)
    }

    /// Checks that the free list holds each free slot exactly once.
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        let is_free = |slot: &&Slot| slot.table == Self::NO_TABLE && slot.generation != 0;
        let mut next = self.first_free;
        for _ in self.slots.iter().filter(is_free) {
            let slot = self.slots.get(next as usize).filter(is_free);
            next = slot.ok_or("the free list is short, or holds a slot that is not free")?.row;
        }
        if next != Self::END {
            return Err("the free list does not end");
        }
        let alive = self.slots.iter().filter(|slot| slot.table != Self::NO_TABLE);
        if alive.filter(|slot| slot.generation != 0).count() != self.alive as usize {
            return Err("the count of living slots is wrong");
        }
        Ok(())
    }
}

/// What a save needs to write slots, and a load to put them back.
#[cfg(feature = "save")]
impl Slots {
    /// Marks a slot that a load has not filled yet. No other slot has both a table and generation
    /// 0.
    const UNCLAIMED: Slot = Slot { row: 0, table: 0, generation: 0 };

    /// How many slots there are, alive or not.
    pub(crate) fn count(&self) -> usize {
        self.slots.len()
    }

    /// The index and generation of each slot that is not alive: the free ones in the order in which
    /// they will be issued, then those that are used up.
    pub(crate) fn vacant(&self) -> impl Iterator<Item = (u32, u16)> {
        let slot = |index: u32| Some((index, self.slots.get(index as usize)?));
        let free = std::iter::successors(slot(self.first_free), move |(_, last)| slot(last.row));
        let used_up = (0..).zip(&self.slots).filter(|(_, slot)| slot.generation == 0);
        let vacant = self.slots.len() - self.alive as usize;
        free.chain(used_up).take(vacant).map(|(index, slot)| (index, slot.generation))
    }

    pub(super) fn unclaimed(space: SpaceId, count: usize) -> Self {
        let mut slots = Self::new(space);
        slots.reserve(count);
        slots.slots.resize(count, Self::UNCLAIMED);
        slots
    }

    #[inline]
    pub(super) fn claim(&mut self, index: u32, claimed: Slot) -> Result<(), &'static str> {
        let slot = self
            .slots
            .get_mut(index as usize)
            .filter(|slot| (slot.table, slot.generation) == (0, 0));
        *slot.ok_or("a slot is out of range, or is used twice")? = claimed;
        Ok(())
    }
}
