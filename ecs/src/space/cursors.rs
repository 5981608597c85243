//! Each reader's *cursor*: the tick at which a system or another reader last looked for changes in a space.
//!
//! A *tick* is a value of the counter with which a space timestamps writes. A reader is identified by its *label*, or
//! name.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::util::label::Label;
use crate::util::snug::insert_snugly;

/// The cursors of one space, sorted by the hashes of their labels for [`Label::find_in`].
///
/// Every run of a system with a change filter reads and writes its cursor. So the cursors are kept apart from their
/// labels, four to a cache line.
#[derive(Default)]
pub(crate) struct Cursors {
    cursors: Vec<Cursor>,
    labels: Vec<Label>,
}

/// One reader's cursor. The tick is atomic so that a system's run can be recorded through `&Space`. While the system
/// runs, no other thread uses its cursor.
pub(crate) struct Cursor {
    label_hash: u64,
    tick: AtomicU64,
}

impl Cursor {
    #[inline(always)]
    pub(crate) fn tick(&self) -> u64 {
        self.tick.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn set(&self, tick: u64) {
        self.tick.store(tick, Relaxed);
    }
}

impl Clone for Cursor {
    fn clone(&self) -> Self {
        Self { label_hash: self.label_hash, tick: self.tick().into() }
    }
}

impl Cursors {
    /// A reader's cursor, if it has one. `hint` is the position at which that cursor was last found, in any space.
    ///
    /// The cursor at `hint` is recognised by the 64-bit hash of its label alone. Saves already rely on such hashes to
    /// tell schedules apart.
    #[inline(always)]
    pub(crate) fn get(&self, reader: &Label, hint: &AtomicUsize) -> Option<&Cursor> {
        match self.cursors.get(hint.load(Relaxed)) {
            Some(cursor) if cursor.label_hash == reader.hash() => Some(cursor),
            _ if self.cursors.is_empty() => None,
            _ => self.search(reader, hint),
        }
    }

    /// Finds a cursor that is not at the position `hint`, and sets `hint` to where it is or would be.
    #[inline(never)]
    fn search(&self, reader: &Label, hint: &AtomicUsize) -> Option<&Cursor> {
        // A system that is skipped for lack of a resource has no cursor, but is looked up in each step. The list is
        // sorted, so if the reader's hash lies between those on either side of the hint, no search is needed.
        if let Some((earlier, later)) = self.cursors.split_at_checked(hint.load(Relaxed))
            && earlier.last().is_none_or(|cursor| cursor.label_hash < reader.hash())
            && later.first().is_none_or(|cursor| cursor.label_hash > reader.hash())
        {
            return None;
        }
        let found = reader.find_in(&self.labels, |label| label);
        let (Ok(position) | Err(position)) = found;
        hint.store(position, Relaxed);
        found.ok().map(|position| &self.cursors[position])
    }

    /// Sets a reader's cursor, which is added if it is new.
    pub(crate) fn set(&mut self, reader: &Label, tick: u64) {
        match reader.find_in(&self.labels, |label| label) {
            Ok(position) => self.cursors[position].set(tick),
            Err(gap) => {
                insert_snugly(
                    &mut self.cursors,
                    gap,
                    Cursor { label_hash: reader.hash(), tick: tick.into() },
                );
                insert_snugly(&mut self.labels, gap, reader.clone());
            }
        }
    }

    /// Removes a reader's cursor, and returns whether it had one.
    pub(crate) fn remove(&mut self, reader: &Label) -> bool {
        let Ok(position) = reader.find_in(&self.labels, |label| label) else { return false };
        self.cursors.remove(position);
        self.labels.remove(position);
        true
    }

    /// Each reader, with its tick.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (&Label, u64)> {
        self.labels.iter().zip(self.cursors.iter().map(Cursor::tick))
    }

    /// The memory that a step reads, so that it can be prefetched.
    pub(crate) fn as_slice(&self) -> &[Cursor] {
        &self.cursors
    }

    /// Becomes a copy of `source`, reusing the allocations.
    pub(crate) fn copy_from(&mut self, source: &Self) {
        self.cursors.clone_from(&source.cursors);
        self.labels.clone_from(&source.labels);
    }
}
