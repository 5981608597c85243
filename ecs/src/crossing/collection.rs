//! Copying and comparing a whole collection of spaces, including the entities that they have posted to each other
//! and that are not yet delivered.

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::difference::Difference;
use crate::error::Error;
use crate::space::{Entry, Known, SHELF, Shelf, Space, Spaces};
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
        for (shelf, entries) in fork.shelves() {
            if shelf.version(entries).is_none() {
                let mut unchecked = entries.iter().filter(|entry| entry.version().is_none());
                unchecked.try_for_each(|entry| entry.space.check_copy())?;
            }
        }
        if !self.has_names_of(fork) {
            self.arrange_like(fork);
        }
        (self.inserted, self.is_disarranged) = (fork.inserted, fork.is_disarranged);

        let (mut stale_shelves, mut stale) = (Vec::new(), Vec::new());
        let shelves = self.shelves.iter_mut().zip(self.entries.chunks_mut(SHELF));
        for (number, ((shelf, entries), (their_shelf, their_entries))) in
            shelves.zip(fork.shelves()).enumerate()
        {
            shelf.is_paused = their_shelf.is_paused;
            if shelf.known.is_equal_to(&their_shelf.known) {
                continue;
            }
            shelf.known = Known::default();
            stale_shelves.push(number);
            for (mine, theirs) in entries.iter_mut().zip(their_entries) {
                (mine.role, mine.number) = (theirs.role, theirs.number);
                if theirs.version().is_none() || !mine.known.is_equal_to(&theirs.known) {
                    stale.push((mine, theirs));
                }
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
            Ok::<_, Error>(())
        })?;
        for number in stale_shelves {
            let mut pairs = self.entries.iter().zip(&fork.entries).skip(number * SHELF).take(SHELF);
            if pairs.all(|(mine, theirs)| mine.known.is_equal_to(&theirs.known)) {
                self.shelves[number].known = fork.shelves[number].known.clone();
            }
        }
        Ok(())
    }

    /// Each shelf, with the entries that it summarises.
    fn shelves(&self) -> impl Iterator<Item = (&Shelf, &[Entry])> {
        self.shelves.iter().zip(self.entries.chunks(SHELF))
    }

    /// Whether the entries of two collections have the same names, in the same positions.
    fn has_names_of(&self, other: &Self) -> bool {
        let mut pairs = self.shelves().zip(other.shelves());
        self.len() == other.len()
            && pairs.all(|((shelf, entries), (their_shelf, their_entries))| {
                shelf.known.is_equal_to(&their_shelf.known)
                    || entries
                        .iter()
                        .zip(their_entries)
                        .all(|(mine, theirs)| mine.name == theirs.name)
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
        self.shelves = vec![Shelf::default(); fork.shelves.len()];
    }

    /// A hash of the names, the order and the [checksums](Space::checksum) of the spaces, and of which are
    /// updating. Which spaces are visible is left out, since each machine in a networked game decides that for
    /// itself.
    pub fn checksum(&self) -> Result<u64, Error> {
        if !self.is_sorted() {
            return hash_entries(self.in_order().enumerate()).map(|sums| wrapping_sum(&sums));
        }
        let (mut all, mut unknown) = (0_u64, Vec::new());
        for (number, (shelf, entries)) in self.shelves().enumerate() {
            match shelf.known.checksum.get() {
                Some(&sum) => all = all.wrapping_add(sum),
                None => unknown.push((number * SHELF, shelf, entries)),
            }
        }
        let sums =
            hash_entries(unknown.iter().flat_map(|&(first, _, entries)| (first..).zip(entries)))?;
        // Only the last shelf can be short, so the sums divide in the same way as the entries.
        for ((_, shelf, entries), sums) in unknown.into_iter().zip(sums.chunks(SHELF)) {
            if shelf.version(entries).is_some() {
                _ = shelf.known.checksum.set(wrapping_sum(sums));
            }
        }
        Ok(all.wrapping_add(wrapping_sum(&sums)))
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

/// A hash of each entry together with its position in the collection's order. Spaces that have no cached checksum are
/// hashed on all threads.
fn hash_entries<'a>(entries: impl Iterator<Item = (usize, &'a Entry)>) -> Result<Vec<u64>, Error> {
    let cached = |entry: &Entry| entry.known.checksum.get().copied().map(Ok);
    let mut all = Vec::from_iter(entries.map(|(position, entry)| (position, entry, cached(entry))));
    let unknown = Vec::from_iter(all.iter_mut().filter(|(.., sum)| sum.is_none()));
    unknown.into_par_iter().for_each(|(_, entry, sum)| *sum = Some(entry.checksum()));
    let hash = |(position, entry, sum): (usize, &Entry, Option<Result<u64, Error>>)| {
        let place = (position as u64) << 1 | u64::from(entry.role.updating);
        let seed = xxh3_64_with_seed(&place.to_le_bytes(), sum.expect("it has been hashed")?);
        Ok(xxh3_64_with_seed(entry.name.as_bytes(), seed))
    };
    all.into_iter().map(hash).collect()
}

fn wrapping_sum(hashes: &[u64]) -> u64 {
    hashes.iter().fold(0, |sum, &hash| sum.wrapping_add(hash))
}

impl Known {
    /// Whether both have been given the same version, which proves that they hold the same.
    #[inline]
    fn is_equal_to(&self, other: &Self) -> bool {
        matches!((self.version.get(), other.version.get()), (Some(Some(a)), Some(Some(b))) if a == b)
    }
}

impl Shelf {
    /// Like [`Entry::version`], for all the shelf's entries together with their names and roles.
    #[inline]
    fn version(&self, entries: &[Entry]) -> Option<u64> {
        *self.known.version.get_or_init(|| {
            let is_steady = entries.iter().all(|entry| entry.version().is_some());
            is_steady.then(|| NewVersion::default().get())
        })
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
