//! Copying and comparing a whole collection of spaces, including the entities that they have posted to each other
//! and that are not yet delivered.

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::difference::Difference;
use crate::error::Error;
use crate::space::{Entry, Space, Spaces};
use crate::storage::NewVersion;

impl Spaces {
    /// A [fork](Space::fork) of every space, with its role: whether it updates, whether it is visible, and its
    /// drawing order.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// let mut game = Spaces::new();
    /// game.insert(Space::new("town"));
    /// let before = game.snapshot()?;
    ///
    /// game.get_mut("town")?.spawn(());
    /// game.insert(Space::new("cave"));
    /// assert_eq!(game.first_difference(&before)?.unwrap().0, "town");
    /// game.restore(&before)?;
    /// assert_eq!((game.len(), game.checksum()?), (1, before.checksum()?));
    /// # Ok::<(), spaces_ecs::Error>(())
    /// ```
    pub fn fork(&self) -> Result<Self, Error> {
        self.copy(false)
    }

    /// A [snapshot](Space::snapshot) of every space, which calls no hooks.
    pub fn snapshot(&self) -> Result<Self, Error> {
        self.copy(true)
    }

    fn copy(&self, is_snapshot: bool) -> Result<Self, Error> {
        let mut copy = Self { is_snapshot, ..Self::default() };
        copy.restore(self).map(|()| copy)
    }

    /// Makes this collection a copy of `fork`, using all threads. Spaces that `fork` lacks are
    /// dropped, and spaces that only `fork` has are added. If a value cannot be copied, nothing
    /// changes.
    ///
    /// A space is skipped if neither collection has borrowed it mutably since one was last copied
    /// from the other, as is the case for a paused space.
    ///
    /// A space is never skipped if it has a type marked `derived`, or a type that might hold a lock or an atomic:
    /// see [`Space::restore`].
    pub fn restore(&mut self, fork: &Self) -> Result<(), Error> {
        let mut unchecked = fork.entries.iter().filter(|entry| entry.version().is_none());
        unchecked.try_for_each(|entry| entry.space.check_copy())?;
        if !self
            .entries
            .iter()
            .map(|entry| &entry.name)
            .eq(fork.entries.iter().map(|entry| &entry.name))
        {
            self.arrange_like(fork);
        }
        self.inserted = fork.inserted;
        let mut stale = Vec::new();
        for (mine, theirs) in self.entries.iter_mut().zip(&fork.entries) {
            (mine.role, mine.number) = (theirs.role, theirs.number);
            if theirs.version().is_none() || mine.known.version != theirs.known.version {
                stale.push((mine, theirs));
            }
        }
        let copy = if self.is_snapshot { Space::snapshot } else { Space::fork };
        stale.into_par_iter().try_for_each(|(mine, theirs)| {
            let space = mine.lend();
            if space.id() == theirs.space.id() {
                space.restore(&theirs.space)?;
            } else {
                *space = copy(&theirs.space)?;
            }
            // A hook may have changed the copy.
            if space.hooks().is_empty() {
                mine.known = theirs.known.clone();
            }
            Ok(())
        })
    }

    /// Gives the collection an entry for each name in `fork`, in that order. A new entry has an
    /// empty space.
    fn arrange_like(&mut self, fork: &Self) {
        let mut old = Vec::from_iter(self.entries.drain(..).map(Some));
        for Entry { name, role, number, .. } in &fork.entries {
            let kept = self.positions.get(name).and_then(|&position| old[position].take());
            let new = || Entry::new(name.clone(), *role, *number, Space::default());
            self.entries.push(kept.unwrap_or_else(new));
        }
        self.positions.clone_from(&fork.positions);
    }

    /// A hash of the names, the order and the [checksums](Space::checksum) of the spaces, and of which are
    /// updating. Which spaces are visible is left out, since each machine in a networked game decides that for
    /// itself.
    pub fn checksum(&self) -> Result<u64, Error> {
        let entries = Vec::from_iter(self.in_order());
        let mut sums =
            Vec::from_iter(entries.iter().map(|entry| entry.known.checksum.get().copied().map(Ok)));
        let unknown =
            Vec::from_iter(sums.iter_mut().zip(&entries).filter(|(sum, _)| sum.is_none()));
        unknown.into_par_iter().for_each(|(sum, entry)| *sum = Some(entry.checksum()));
        entries.iter().zip(sums.into_iter().flatten()).try_fold(0, |all: u64, (entry, sum)| {
            let seed = all.rotate_left(1) ^ sum? ^ u64::from(entry.role.updating);
            Ok(xxh3_64_with_seed(entry.name.as_bytes(), seed))
        })
    }

    /// The name of the first space that makes two collections' checksums differ, and the difference
    /// in it. The difference is `None` if the space is in only one collection, is at a different
    /// position, or is updating in only one.
    pub fn first_difference(
        &self,
        other: &Self,
    ) -> Result<Option<(String, Option<Difference>)>, Error> {
        for (mine, theirs) in self.in_order().zip(other.in_order()) {
            if (&mine.name, mine.role.updating) != (&theirs.name, theirs.role.updating) {
                let odd = if other.contains(&mine.name) { theirs } else { mine };
                return Ok(Some((odd.name.to_string(), None)));
            }
            if mine.space.checksum()? != theirs.space.checksum()? {
                return Ok(Some((
                    mine.name.to_string(),
                    mine.space.first_difference(&theirs.space)?,
                )));
            }
        }
        let extra = self.in_order().nth(other.len()).or(other.in_order().nth(self.len()));
        Ok(extra.map(|entry| (entry.name.to_string(), None)))
    }
}

impl Entry {
    /// A number that identifies the space's contents until the space is next borrowed mutably: spaces with the same
    /// version are equal. It is `None` if the space must be copied and hashed every time. A space that has a
    /// version is known to be copyable.
    #[inline]
    fn version(&self) -> Option<u64> {
        *self.known.version.get_or_init(|| {
            let is_steady = self.space.changes_only_by_writes() && self.space.check_copy().is_ok();
            is_steady.then(|| NewVersion::default().get())
        })
    }

    /// Hashes the space, and caches the result if it will stay valid until the space is borrowed
    /// mutably.
    fn checksum(&self) -> Result<u64, Error> {
        let sum = self.space.checksum()?;
        if self.version().is_some() {
            _ = self.known.checksum.set(sum);
        }
        Ok(sum)
    }
}
