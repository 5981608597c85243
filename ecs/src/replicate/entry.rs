//! An *entry*: the server's encoded copy of one entity, with a *part* for each replicated component. A part holds the
//! component's encoded fields, and some `u64`s of bookkeeping called *notes*. Its *layout* says which fields it has,
//! and its *position* is its type's index in the protocol.
//!
//! The server regularly *scans* the space for changes. Each scan has a number, its *version*, and each field of a part
//! remembers the version at which it last changed. So to know what to send, a client's `Feed` needs only one number for
//! each entity: the version that the client has acknowledged.

use super::dictionary::References;
use super::parts::{Encoded, Part, Parts};

use crate::Entity;

use crate::storage::Location;
use crate::util::bits::Bits;

/// The index of the note that holds the version at which the component was added or removed, or changed its layout.
const WHOLE_SINCE: usize = 0;
/// The index of the note that holds the component's [`Origin`].
const ORIGIN: usize = 1;
/// From this index on, there is a note for each field, with the version at which the field last changed.
const FIELDS: usize = 2;

/// When a component was added, and whether it has been written since. Restoring a space to an earlier state lets it
/// issue the same handles again, and this helps to tell two entities with one handle apart.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    /// The space's tick at which the component was added.
    pub added: u64,
    pub is_unwritten: bool,
}

impl Part<'_> {
    #[inline]
    pub(super) fn whole_since(self) -> u64 {
        u64::from_ne_bytes(self.notes[WHOLE_SINCE])
    }

    #[inline]
    pub(super) fn origin(self) -> Origin {
        let note = u64::from_ne_bytes(self.notes[ORIGIN]);
        Origin { added: note >> 1, is_unwritten: note & 1 != 0 }
    }

    /// The version at which each field last changed.
    #[inline]
    pub(super) fn versions(self) -> impl DoubleEndedIterator<Item = u64> {
        self.notes[FIELDS..].iter().map(|&note| u64::from_ne_bytes(note))
    }

    /// A bit for each field that has changed after a version.
    #[inline]
    pub(super) fn changed_after(self, version: u64) -> u64 {
        self.versions().rev().fold(0, |mask, changed| mask << 1 | u64::from(changed > version))
    }

    /// Appends the fields that a mask has bits for.
    #[inline]
    pub(super) fn put_fields(self, bytes: &mut Vec<u8>, mask: u64) {
        Bits(mask).for_each(|field| bytes.extend_from_slice(self.field(field)));
    }
}

/// The encoded state of one entity, or of the space's resources.
#[derive(Default)]
pub(super) struct Entry {
    /// The version at which anything last changed.
    pub version: u64,
    /// The index in the journal of the entry's [patch](super::journal::Patch). It is valid only while the journal still
    /// holds the entry's newest change.
    pub patch: u32,
    pub parts: Parts,
    /// The entity handles and the names that a part contains, with the part's position. Most parts contain none, and
    /// are not listed.
    references: Vec<(u16, References)>,
    /// The version at which its types, its parent or its children last changed.
    pub structure_version: u64,
    /// The entity's handle, or a dangling one once the entity has died.
    pub entity: Entity,
    pub at: Option<Location>,
    /// A number that orders the entity among its siblings.
    pub rank: Option<i64>,
    pub parent: Option<Entity>,
    /// Distinguishes two entities that got the same handle, one before a restore and one after it.
    pub birth: u32,
    /// How many feeds hold the entry. It is dropped when the last of them releases it.
    pub holders: u32,
    pub has_children: bool,
    /// Whether a restore has removed the entity since the last scan, so that another entity may have its handle by now.
    pub was_undone: bool,
}

impl Entry {
    /// Resets the entry for use by another entity. `entity` is dangling if no living entity has the entry's index.
    pub(super) fn start_anew(&mut self, entity: Entity, birth: u32, version: u64) {
        let (holders, at) = (self.holders, self.at);
        *self = Self {
            entity,
            birth,
            version,
            structure_version: version,
            holders,
            at,
            ..Self::default()
        };
    }

    #[inline]
    pub(super) fn part(&self, position: u16) -> Option<Part<'_>> {
        self.parts.get(position).filter(|part| part.is_present())
    }

    #[inline]
    pub(super) fn references(&self, position: u16) -> Option<&References> {
        self.references
            .iter()
            .find(|(other, _)| *other == position)
            .map(|(_, references)| references)
    }

    pub(super) fn remove(&mut self, position: u16, version: u64) {
        let Some(layout) = self.part(position).map(|part| part.layout) else { return };
        let notes = self.parts.set(position, &Encoded { layout, ..Encoded::default() }, FIELDS);
        notes[WHOLE_SINCE] = version.to_ne_bytes();
        self.references.retain(|(other, _)| *other != position);
        (self.version, self.structure_version) = (version, version);
    }

    /// Stores a component's current value. `origin` is `None` if the component is known to have been modified and not
    /// added anew, and then it keeps its old tick of addition.
    #[inline]
    pub(super) fn set(
        &mut self,
        position: u16,
        (value, references): (&Encoded, References),
        origin: Option<Origin>,
        version: u64,
    ) {
        let old = self.part(position);
        let origin = origin
            .or(old.map(|old| Origin { is_unwritten: false, ..old.origin() }))
            .unwrap_or_default();
        let differences =
            old.filter(|old| old.layout == value.layout).map(|old| old.differences(value));
        if old.is_none() {
            self.structure_version = version;
        }
        if differences != Some(0) {
            self.version = version;
        }
        let notes = self.parts.set(position, value, FIELDS + value.ends.len());
        match differences {
            Some(mask) => {
                Bits(mask).for_each(|field| notes[FIELDS + field] = version.to_ne_bytes())
            }
            None => notes.fill(version.to_ne_bytes()),
        }
        notes[ORIGIN] = (origin.added << 1 | u64::from(origin.is_unwritten)).to_ne_bytes();
        if !(self.references.is_empty() && references.is_empty()) {
            self.references.retain(|(other, _)| *other != position);
            self.references.extend((!references.is_empty()).then_some((position, references)));
        }
    }
}
