//! Posting entities: taking them out of a space now, for delivery to another space at the end of a run.
//!
//! A *parcel* holds the posted entities in a small private space. A *letter* is a parcel with an *address*, the
//! name of its destination, and letters wait in the sender's *outbox*. To avoid creating a space for each parcel,
//! parcels for one address share one, called a *sack*. Sacks are split into letters only when something reads the
//! outbox.

use std::ops::Range;

use smol_str::SmolStr;

use crate::entity::Entity;
use crate::error::Error;
use crate::space::{CommandBuffer, Letter, Outbox, Parcel, Part, Sack, Sacks, Selection, Space};

impl Space {
    /// Detaches an entity now, for delivery to the space named `to` at the end of a run that
    /// includes both spaces. Until then the parcel is in this space's outbox, which is included in
    /// forks and saves.
    pub fn post(&mut self, entity: Entity, to: &str) -> Result<(), Error> {
        let problems = if let Some(at) = self.release_alone(entity, None)? {
            let outbox = &mut self.extras.get_or_insert_default().simulated.outbox;
            outbox.add(
                to,
                |_| true,
                |sack| {
                    sack.packed_as.push(entity.local());
                    let root = sack.space.take_in_alone(&mut self.storage, entity, at);
                    sack.roots.push(root);
                },
            )
        } else {
            let selection = Selection::leaving(self, &[entity])?;
            let roots = self.check_crossing(&selection, None, None)?;
            let names =
                roots.iter().filter_map(|&root| self.storage.name(selection.entities[root]));
            let names = Vec::from_iter(names.map(SmolStr::new));
            let fits =
                |sack: &Space| names.iter().all(|name| sack.check_vacant(None, name, None).is_ok());
            self.release(&selection, &roots);
            let outbox = &mut self.extras.get_or_insert_default().simulated.outbox;
            outbox.add(to, fits, |sack| sack.add(&mut self.storage, &selection, &roots))
        };
        problems.into_iter().for_each(|problem| self.report(problem));
        self.run_deferred();
        Ok(())
    }

    /// Puts a parcel into the outbox, as [`post`](Self::post) does.
    pub fn post_parcel(&mut self, parcel: Parcel, to: &str) {
        self.extras().simulated.outbox.letters_mut().push(Letter { to: to.into(), parcel });
    }

    /// Takes back the parcels that have not been delivered, each with its address.
    pub fn take_outbox(&mut self) -> Vec<(String, Parcel)> {
        let letters = self
            .extras
            .iter_mut()
            .flat_map(|extras| extras.simulated.outbox.letters_mut().drain(..));
        letters.map(|letter| (letter.to.into(), letter.parcel)).collect()
    }

    /// The parcels in the outbox, in the order of posting.
    pub(crate) fn letters(&self) -> impl Iterator<Item = &Letter> {
        self.extras.iter().flat_map(|extras| extras.simulated.outbox.letters())
    }
}

impl CommandBuffer {
    /// See [`Space::post`].
    pub fn post(&mut self, entity: Entity, to: &str) {
        let to = SmolStr::new(to);
        self.push(move |space| space.post(entity, &to));
    }
}

impl Outbox {
    /// The parcels, in the order of posting.
    pub(crate) fn letters(&self) -> impl Iterator<Item = &Letter> {
        self.earlier.iter().chain(self.sacks.iter().flat_map(|sacks| sacks.letters()))
    }

    pub(crate) fn letters_mut(&mut self) -> &mut Vec<Letter> {
        if let Some(mut sacks) = self.sacks.take() {
            self.earlier.extend(sacks.split.take().unwrap_or_else(|| sacks.split_all()));
        }
        &mut self.earlier
    }

    /// Empties the outbox. The returned letters were all posted before the parcels in the sacks.
    pub(crate) fn take(&mut self) -> (Vec<Letter>, Vec<Sack>) {
        let sacks = std::mem::take(self.unsplit_sacks().all.get_mut());
        (std::mem::take(self).earlier, sacks)
    }

    fn unsplit_sacks(&mut self) -> &mut Sacks {
        if self.sacks.as_ref().is_some_and(|sacks| sacks.split.get().is_some()) {
            self.letters_mut();
        }
        self.sacks.get_or_insert_default()
    }

    /// Calls `pack` to add one parcel to the latest sack for an address if the parcel `fits` there, and otherwise
    /// to a new sack. Returns the errors that were reported during packing.
    #[inline]
    fn add(
        &mut self,
        to: &str,
        fits: impl Fn(&Space) -> bool,
        pack: impl FnOnce(&mut Parcel),
    ) -> Vec<Error> {
        let number = self.len();
        let Sacks { all, latest, len, .. } = self.unsplit_sacks();
        let all = all.get_mut();
        let found = match all.last() {
            Some(last) if last.to == to => Some(all.len() - 1),
            _ => latest.get(to).copied(),
        };
        let position =
            found.filter(|&position| fits(&all[position].contents.space)).unwrap_or_else(|| {
                // The last sack is found without the map, so an outbox with one sack allocates no
                // map.
                latest.extend(all.last().map(|last| (last.to.clone(), all.len() - 1)));
                all.push(Sack { to: to.into(), contents: Parcel::empty(), parts: Vec::new() });
                all.len() - 1
            });
        let Sack { contents, parts, .. } = &mut all[position];
        let first = contents.roots.len();
        pack(contents);
        parts.push(Part { number, roots: first..contents.roots.len() });
        *len += 1;
        contents.space.take_problems()
    }
}

impl Sacks {
    fn letters(&self) -> &[Letter] {
        self.split.get_or_init(|| self.split_all())
    }

    fn split_all(&self) -> Vec<Letter> {
        let mut letters = Vec::with_capacity(self.len);
        for Sack { to, mut contents, parts } in std::mem::take(&mut *self.all.lock()) {
            for Part { number, roots } in parts {
                letters
                    .push((number, Letter { to: to.clone(), parcel: contents.split_off(roots) }));
            }
        }
        letters.sort_unstable_by_key(|&(number, _)| number);
        letters.into_iter().map(|(_, letter)| letter).collect()
    }
}

impl Parcel {
    /// Moves a range of a sack's top-level entities, with their descendants, into a parcel of their own. The result
    /// does not depend on what else the sack holds.
    pub(crate) fn split_off(&mut self, roots: Range<usize>) -> Self {
        let selection = Selection::new(&self.space.storage, &self.roots[roots.clone()])
            .expect("they are in the sack");
        let (mut parcel, roots) = (Self::empty(), Vec::from_iter(0..roots.len()));
        self.space.release(&selection, &roots);
        parcel.add(&mut self.space.storage, &selection, &roots);
        parcel.packed_as =
            selection.entities.iter().map(|&inside| self.handle_before(inside)).collect();
        // Any problem with the parcel's handles was already reported when it was posted.
        parcel.space.take_problems();
        parcel
    }
}
