//! What has changed in a space's *ledger*, the cache of encoded entities that all its clients share, in a form that each
//! client's feed can read quickly.
//!
//! The ledger has an *entry* for each entity, with a *part* for each component. Each scan of the space for changes has
//! a number, its *version*. A *record* is what a packet says about one entity.

use std::collections::VecDeque;
use std::ops::Range;

use smallvec::SmallVec;

use super::entry::Entry;
use super::parts::Part;
use super::protocol::Listing;
use super::wire::PartKind;
use crate::codec::put;

/// Entity indices in the order in which something happened to them. The oldest are forgotten.
#[derive(Default)]
pub(super) struct Log {
    pub indices: VecDeque<u32>,
    first: u64,
}

impl Log {
    pub(super) fn end(&self) -> u64 {
        self.first + self.indices.len() as u64
    }

    /// The indices that were logged from `position` on, or `None` if some are forgotten or there are more than `most`.
    pub(super) fn since(&self, position: u64, most: usize) -> Option<impl Iterator<Item = u32>> {
        let indices = self.indices.range(position.checked_sub(self.first)? as usize..);
        (indices.len() <= most).then(|| indices.copied())
    }

    pub(super) fn trim(&mut self, most: usize) {
        let excess = self.indices.len().saturating_sub(most);
        self.indices.drain(..excess);
        self.first += excess as u64;
    }
}

/// One entity's newest change. Most clients lack only that change, so its bytes are prepared once for all of them. A
/// patch leaves out owner-only components, so it is not for the client that owns the entity.
pub(super) struct Patch {
    pub index: u32,
    /// A client that has acknowledged this version of the entity, or a later one, needs nothing but the patch. It is
    /// [`Patch::UNUSABLE`] if there is no patch for the change: for example, if a component was added or removed, or
    /// one that changed holds entity handles or names.
    pub base: u64,
    /// If exactly one component has changed, the number of its layout, which describes its fields.
    pub layout: u32,
    /// If exactly one component has changed, a bit for each of its changed fields. Otherwise 0.
    pub mask: u64,
    /// A range of the journal's `bytes`. It holds the fields that `mask` selects or, if `mask` is 0, all the parts of a
    /// record, each with its header.
    pub bytes: Range<u32>,
}

impl Patch {
    const UNUSABLE: u64 = u64::MAX;
}

/// A change gets no patch if its components take more bytes than this. Few do, and the limit keeps the journal from
/// holding copies of large values.
const MOST_PATCH_BYTES: usize = 512;

/// A log of the entries that have changed. Patches are kept only for the latest version in which anything changed.
#[derive(Default)]
pub(super) struct Journal {
    pub log: Log,
    /// The version of the patches.
    pub version: u64,
    /// The patches of the last `patches.len()` items of the log, in the same order.
    pub patches: Vec<Patch>,
    pub bytes: Vec<u8>,
}

impl Journal {
    /// The patches, if they cover exactly the items of the log from `position` on.
    pub(super) fn patches_since(&self, position: u64) -> Option<&[Patch]> {
        (position + self.patches.len() as u64 == self.log.end()).then_some(&self.patches)
    }

    /// The patch of an entry's newest change, if the journal still has it.
    #[inline]
    pub(super) fn patch_of(&self, index: u32, entry: &Entry) -> Option<&Patch> {
        let patch = self.patches.get(entry.patch as usize)?;
        (patch.index == index && entry.version == self.version).then_some(patch)
    }

    /// Logs that an entry has changed at its present version.
    #[inline]
    pub(super) fn push(&mut self, index: u32, entry: &mut Entry, listing: &Listing) {
        if self.version != entry.version {
            self.version = entry.version;
            self.patches.clear();
            self.bytes.clear();
        }
        if self.patch_of(index, entry).is_some() {
            // The entry has changed twice under one version, and the first patch lacks the second change.
            self.patches[entry.patch as usize].base = Patch::UNUSABLE;
        }
        let patch = self.prepare(index, entry, listing);
        entry.patch = self.patches.len() as u32;
        self.patches.push(patch.unwrap_or(Patch {
            index,
            base: Patch::UNUSABLE,
            layout: 0,
            mask: 0,
            bytes: 0..0,
        }));
        self.log.indices.push_back(index);
    }

    #[inline]
    fn prepare(&mut self, index: u32, entry: &Entry, listing: &Listing) -> Option<Patch> {
        let (mut changed, mut base, mut size) = (SmallVec::<[(Part<'_>, u64); 4]>::new(), 1, 0);
        for part in entry.parts.iter().filter(|part| !listing.item(part.position).is_owner_only) {
            let older = part.versions().filter(|&version| version < entry.version);
            base = older.fold(base, u64::max).max(part.whole_since());
            let mask = part.changed_after(entry.version - 1);
            if mask != 0 {
                if entry.references(part.position).is_some() {
                    return None;
                }
                changed.push((part, mask));
                size += part.bytes.len();
            }
        }
        if changed.is_empty() || base == entry.version || size > MOST_PATCH_BYTES {
            return None;
        }
        let start = u32::try_from(self.bytes.len()).ok()?;
        let (layout, mask) = if let [(part, mask)] = changed[..] {
            part.put_fields(&mut self.bytes, mask);
            (part.layout, mask)
        } else {
            for (number, &(part, mask)) in changed.iter().enumerate() {
                PartKind::Fields.put(
                    &mut self.bytes,
                    part.layout.into(),
                    number + 1 == changed.len(),
                );
                put(&mut self.bytes, &mask);
                part.put_fields(&mut self.bytes, mask);
            }
            (0, 0)
        };
        Some(Patch { index, base, layout, mask, bytes: start..self.bytes.len().try_into().ok()? })
    }
}
