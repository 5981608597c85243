//! Copying and comparing a whole collection of spaces, with the mail that is in their outboxes.

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::difference::Difference;
use crate::error::Error;
use crate::space::{Space, Spaces};

impl Spaces {
    /// A [fork](Space::fork) of every space, with its role.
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

    /// Becomes a copy of `fork`, on all threads. Spaces that it lacks are dropped, and those that only it has
    /// come back. If a value cannot be copied, nothing changes.
    pub fn restore(&mut self, fork: &Self) -> Result<(), Error> {
        fork.entries.iter().try_for_each(|entry| entry.space.check_copy())?;
        let mut old = Vec::from_iter(self.entries.drain(..).map(|entry| Some(entry.space)));
        for entry in &fork.entries {
            let kept = self.positions.get(&entry.name).and_then(|&position| old[position].take());
            self.entries.push(entry.with_space(kept.unwrap_or_default()));
        }
        self.positions.clone_from(&fork.positions);
        self.inserted = fork.inserted;
        let copy = if self.is_snapshot { Space::snapshot } else { Space::fork };
        self.entries.par_iter_mut().zip(&fork.entries).try_for_each(|(mine, theirs)| {
            match mine.space.id() == theirs.space.id() {
                true => mine.space.restore(&theirs.space),
                false => copy(&theirs.space).map(|space| mine.space = space),
            }
        })
    }

    /// A hash of the names, the order and the [checksums](Space::checksum) of the spaces, and of which are
    /// updating. What is visible, which each peer decides for itself, is left out.
    pub fn checksum(&self) -> Result<u64, Error> {
        let entries = Vec::from_iter(self.in_order());
        let sums = Vec::from_par_iter(entries.par_iter().map(|entry| entry.space.checksum()));
        entries.iter().zip(sums).try_fold(0, |all: u64, (entry, sum)| {
            let seed = all.rotate_left(1) ^ sum? ^ u64::from(entry.role.updating);
            Ok(xxh3_64_with_seed(entry.name.as_bytes(), seed))
        })
    }

    /// The name of the first space that makes two collections' checksums differ, and where it does. That is
    /// `None` if the space is in only one of them, in another place, or updating in only one.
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
