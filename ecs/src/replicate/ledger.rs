//! The *ledger*: the server's cache of the encoded entities of one space, which the feeds of all its clients share.
//!
//! It has an *entry* for each entity that some client watches, so that each change is encoded only once. An entry has a
//! *part* for each replicated component. A *scan* brings the entries up to date with the space.
//!
//! Each scan has a *version*, and each field remembers the version at which it last changed. So a client needs only
//! one number for each entity, the version that it has acknowledged, for its feed to know what to send.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;
use smallvec::SmallVec;

use super::dictionary::{Dictionary, Encoded, Job, References};
use super::error::ReplicationError;
use super::protocol::{Listing, PARENT, Protocol};
use super::watcher::{News, Watcher};
use super::wire::RESOURCES;
use crate::entity::SpaceId;
use crate::space::Follower;
use crate::storage::{AnyRef, Location, Ticks, prefetch, prefetch_all};
use crate::util::bits::Bits;
use crate::{Children, ComponentType, Entity, Error, Space, Value};

/// The gap between the ranks of siblings, which leaves room to put others in between.
const RANK_GAP: i64 = 32;

/// How many entries are prefetched together.
const PREFETCH_GROUP: usize = 16;

/// One component of an entry.
pub(super) struct Part {
    pub position: u16,
    pub encoded: Encoded,
    pub references: References,
    pub is_present: bool,
    /// The version at which the component was added or removed, or took another layout.
    pub whole_since: u64,
    /// The version at which each field last changed.
    pub changed: SmallVec<[u64; 4]>,
    /// The space's tick at which the component was added, and whether it is unwritten since then.
    added: u64,
    is_as_added: bool,
}

/// An entry's newest change, if that was to some plain fields of one component. That change is all that most clients
/// lack, so its bytes are prepared once for all of them.
pub(super) struct Patch {
    /// A client that has acknowledged one of these versions needs nothing but this patch.
    pub bases: Range<u64>,
    pub layout: u32,
    pub mask: u64,
    pub fields: SmallVec<[u8; 16]>,
}

/// The encoded state of one entity, or of the space's resources.
#[derive(Default)]
pub(super) struct Entry {
    /// The entity's handle, or a dangling one once the entity has died.
    pub entity: Entity,
    /// Distinguishes two entities that got the same handle, one before a restore and one after it.
    pub birth: u32,
    pub parts: Vec<Part>,
    pub patch: Option<Patch>,
    /// The version at which anything last changed, and at which its types, its parent or its children did.
    pub version: u64,
    pub structure_version: u64,
    /// How many feeds hold the entry. It is dropped when the last of them releases it.
    holders: u32,
    at: Option<Location>,
    parent: Option<Entity>,
    has_children: bool,
    /// A number that orders the entity among its siblings.
    rank: Option<i64>,
    /// Whether a restore has taken the entity away since the last scan, so that its handle may be another's by now.
    was_undone: bool,
}

/// Entity indices in the order in which something happened to them. The oldest are forgotten.
#[derive(Default)]
pub(super) struct Log {
    indices: VecDeque<u32>,
    first: u64,
}

impl Log {
    pub(super) fn end(&self) -> u64 {
        self.first + self.indices.len() as u64
    }

    /// All that was logged from a position on, unless some of it is forgotten or it is more than `most`.
    pub(super) fn since(&self, position: u64, most: usize) -> Option<impl Iterator<Item = u32>> {
        let indices = self.indices.range(position.checked_sub(self.first)? as usize..);
        (indices.len() <= most).then(|| indices.copied())
    }

    fn trim(&mut self, most: usize) {
        let excess = self.indices.len().saturating_sub(most);
        self.indices.drain(..excess);
        self.first += excess as u64;
    }
}

pub(super) struct Ledger {
    pub listing: Arc<Listing>,
    pub space: SpaceId,
    pub dictionary: Dictionary,
    pub version: u64,
    /// By entity index.
    entries: Vec<Option<Box<Entry>>>,
    count: usize,
    resources: Entry,
    /// `changes` logs the entries that have changed. `rearrangements` logs the entities of which each feed must decide
    /// again whether its client sees them.
    pub changes: Log,
    pub rearrangements: Log,
    /// How many feeds watch the whole space.
    pub unfiltered: usize,
    /// A version number for the relations whose sources die with their targets. It changes whenever their links do.
    pub bonds: u64,
    watcher: Watcher,
    rewinds: u32,
    /// The parents whose children are to be ranked before anything is sent.
    unranked: Vec<Entity>,
    /// The positions of the types that have failed to serialise, and the errors that are yet to be reported.
    failed: Vec<u16>,
    pub problems: Vec<Error>,
}

/// A ledger, as its feeds share it. The space has only a weak reference, so the ledger is dropped with the last feed.
pub(super) struct SharedLedger(pub RwLock<Ledger>);

impl Follower for SharedLedger {
    fn restored(&self, space: &Space) {
        let Ledger { entries, watcher, .. } = &mut *self.0.write();
        watcher.for_each_displaced(space, |index| {
            if let Some(Some(entry)) = entries.get_mut(index as usize) {
                entry.was_undone |= !space.contains(entry.entity);
            }
        });
    }
}

impl SharedLedger {
    /// The ledger of a protocol in a space. It is new if there is none, or the space has taken another identity.
    pub(super) fn of(space: &mut Space, protocol: &Protocol) -> Arc<Self> {
        let is_ours = |ledger: &Arc<Self>| {
            let ledger = ledger.0.read();
            Arc::ptr_eq(&ledger.listing, &protocol.0) && ledger.space == space.id()
        };
        let known = space.followers::<Self>().find(is_ours);
        known.unwrap_or_else(|| {
            let (dictionary, entries, resources, changes, rearrangements, watcher) =
                Default::default();
            let (unranked, failed, problems) = Default::default();
            let ledger = Arc::new(Self(RwLock::new(Ledger {
                listing: protocol.0.clone(),
                space: space.id(),
                dictionary,
                version: 0,
                entries,
                count: 0,
                resources,
                changes,
                rearrangements,
                unfiltered: 0,
                bonds: 0,
                watcher,
                rewinds: 0,
                unranked,
                failed,
                problems,
            })));
            space.add_follower(&ledger);
            ledger
        })
    }
}

/// A component as it is now.
struct Fresh {
    position: u16,
    encoded: Encoded,
    references: References,
    ticks: [u64; 2],
}

impl Ledger {
    #[inline]
    pub(super) fn entry(&self, index: u32) -> Option<&Entry> {
        if index == RESOURCES {
            Some(&self.resources)
        } else {
            self.entries.get(index as usize)?.as_deref()
        }
    }

    /// Brings the entries up to date with the space, under a new version.
    pub(super) fn scan(&mut self, space: &mut Space) {
        self.version += 1;
        let mark = self.watcher.mark;
        let is_rewound = mark.tick > 0 && space.storage.is_rewound_after(mark.clock);
        self.rewinds += u32::from(is_rewound);
        let most = 2 * self.count + 1024;
        self.changes.trim(most);
        self.rearrangements.trim(most);

        let mut news = News::default();
        self.watcher.scan(space, &self.listing, self.unfiltered > 0, &mut news);
        news.suspects.sort_unstable();
        news.strangers.retain(|index| news.suspects.binary_search(index).is_err());
        news.strangers.sort_unstable();
        news.strangers.dedup();
        self.rearrangements.indices.extend(news.strangers);
        // After a restore, ticks cannot show which entries are out of date.
        let seen_up_to = if is_rewound { None } else { Some(mark.tick) };
        for group in news.suspects.chunks(PREFETCH_GROUP) {
            self.prefetch(space, group);
            group.iter().for_each(|&index| self.refresh(space, index, seen_up_to));
        }
        self.refresh_resources(space, seen_up_to);
        self.bonds = space.relations().map_or(0, |relations| relations.version_of_bonds());
        self.watcher.mark = space.mark();
    }

    /// Prefetches what refreshing some entries will read. The entries are scattered in memory, and this lets their
    /// cache misses overlap.
    fn prefetch(&self, space: &Space, indices: &[u32]) {
        let entries = || indices.iter().filter_map(|&index| self.entry(index));
        indices.iter().for_each(|&index| space.storage.slots().prefetch(index));
        entries().for_each(prefetch_all);
        for entry in entries() {
            prefetch_all(&entry.parts[..]);
            let Some((at, table)) =
                entry.at.and_then(|at| Some((at, space.storage.tables().get(at.table)?)))
            else {
                continue;
            };
            let replicated =
                table.archetype().types().filter(|&ty| self.listing.state_position(ty).is_some());
            replicated
                .filter_map(|ty| space.storage.get_any(at, ty))
                .for_each(|value| prefetch(value.as_ptr()));
        }
    }

    /// Counts one more feed that holds the entry with this index.
    pub(super) fn hold(&mut self, index: u32) {
        if self.entries.len() <= index as usize {
            self.entries.resize_with(index as usize + 1, || None);
        }
        let entry = self.entries[index as usize].get_or_insert_default();
        self.count += usize::from(entry.holders == 0);
        entry.holders += 1;
    }

    pub(super) fn release(&mut self, index: u32) {
        let slot = &mut self.entries[index as usize];
        let entry = slot.as_mut().expect("a feed releases only what it holds");
        entry.holders -= 1;
        if entry.holders == 0 {
            entry.at.inspect(|&at| self.watcher.forget(index, at));
            (*slot, self.count) = (None, self.count - 1);
        }
    }

    /// The entry of a living entity, which a feed holds. It is filled if it is new, or was a dead entity's.
    pub(super) fn current(&mut self, space: &Space, entity: Entity) -> &Entry {
        if self.entry(entity.index).is_some_and(|entry| entry.entity != entity) {
            self.refresh(space, entity.index, Some(0));
        }
        self.entry(entity.index).expect("a feed holds it")
    }

    /// Encodes an entity's components that were written after the tick `seen_up_to`. After a restore that is `None`,
    /// and all are encoded.
    fn refresh(&mut self, space: &Space, index: u32, mut seen_up_to: Option<u64>) {
        let Some(mut entry) = self.entries.get_mut(index as usize).and_then(Option::take) else {
            return;
        };
        let entity = space.entity_at(index).unwrap_or(Entity::DANGLING);
        let (old_version, had_entity) = (entry.version, !entry.entity.is_dangling());
        if entity != entry.entity {
            self.start_anew(&mut entry, entity);
            seen_up_to = Some(0);
        }
        entry.at = space.storage.find(entity);
        if let Some(at) = entry.at {
            self.watcher.watch(space, &self.listing, at);
            self.refresh_values(space, &mut entry, at, seen_up_to);
            self.refresh_family(space, &mut entry, at, seen_up_to);
        }
        entry.was_undone = false;
        // No feed has sent anything of an entry that was empty.
        if had_entity && entry.version != old_version {
            entry.patch = entry.newest_change(&self.listing);
            self.changes.indices.push_back(index);
            if entry.structure_version == self.version {
                self.rearrangements.indices.push_back(index);
            }
        }
        self.entries[index as usize] = Some(entry);
    }

    /// Resets an entry for another entity, or for none.
    fn start_anew(&self, entry: &mut Entry, entity: Entity) {
        let (birth, version, holders, at) = (self.rewinds, self.version, entry.holders, entry.at);
        *entry = Entry {
            entity,
            birth,
            version,
            structure_version: version,
            holders,
            at,
            ..Entry::default()
        };
    }

    fn refresh_values(
        &mut self,
        space: &Space,
        entry: &mut Entry,
        at: Location,
        seen_up_to: Option<u64>,
    ) {
        let (table, mut fresh) = (&space.storage.tables()[at.table], SmallVec::<[Fresh; 2]>::new());
        for ty in table.archetype().types().chain(table.sparse_types(at.row)) {
            let Some(position) =
                self.listing.state_position(ty).filter(|&position| position != PARENT)
            else {
                continue;
            };
            let ticks =
                table.ticks_of(ty.id(), ty.is_sparse()).expect("it is tracked").of_row(at.row);
            if seen_up_to.is_none_or(|seen| seen == 0 || ticks[Ticks::CHANGED] > seen) {
                let value = space.storage.get_any(at, ty).expect("the row has it");
                fresh.extend(self.encode(entry, position, value, ticks));
            }
        }
        let listing = &self.listing;
        let is_lost = |part: &Part| {
            part.is_present
                && part.position != PARENT
                && !space.storage.has(at, listing.item(part.position).ty)
        };
        if seen_up_to.is_none() && entry.is_another_entity(&fresh, entry.parts.iter().any(is_lost))
        {
            self.start_anew(entry, entry.entity);
        }
        while let Some(lost) = entry.parts.iter().position(is_lost) {
            entry.remove(lost, self.version);
        }
        fresh.into_iter().for_each(|fresh| entry.set(fresh, self.version));
    }

    fn refresh_family(
        &mut self,
        space: &Space,
        entry: &mut Entry,
        at: Location,
        seen_up_to: Option<u64>,
    ) {
        let parent = space.storage.parent(entry.entity);
        if parent != entry.parent {
            (entry.parent, entry.rank) = (parent, None);
            (entry.version, entry.structure_version) = (self.version, self.version);
            self.unranked.extend(parent);
            if let Some(part) =
                entry.parts.iter().position(|part| part.position == PARENT && parent.is_none())
            {
                entry.remove(part, self.version);
            }
        }
        let ticks =
            space.storage.tables()[at.table].ticks_of(ComponentType::of::<Children>().id(), false);
        let is_written = ticks.is_some_and(|ticks| {
            seen_up_to.is_none_or(|seen| ticks.of_row(at.row)[Ticks::CHANGED] > seen)
        });
        if is_written || entry.has_children != ticks.is_some() {
            entry.has_children = ticks.is_some();
            (entry.version, entry.structure_version) = (self.version, self.version);
            self.unranked.push(entry.entity);
        }
    }

    fn refresh_resources(&mut self, space: &Space, seen_up_to: Option<u64>) {
        let (mut entry, listing) = (std::mem::take(&mut self.resources), self.listing.clone());
        let old_version = entry.version;
        let is_lost = |part: &Part| {
            part.is_present && space.resources.find(listing.item(part.position).ty).is_none()
        };
        while let Some(lost) = entry.parts.iter().position(is_lost) {
            entry.remove(lost, self.version);
        }
        for (ty, list) in &space.resources.entries {
            if let Some(position) = listing.state_position(*ty)
                && !ty.descriptor().managed
                && let Some(value) = list.first_any(*ty)
                && seen_up_to.is_none_or(|seen| seen == 0 || list.first_changed() > Some(seen))
                && let Some(fresh) = self.encode(&entry, position, value, [0; 2])
            {
                entry.set(fresh, self.version);
            }
        }
        if entry.version != old_version {
            self.changes.indices.push_back(RESOURCES);
        }
        self.resources = entry;
    }

    fn encode(
        &mut self,
        entry: &Entry,
        position: u16,
        value: AnyRef<'_>,
        ticks: [u64; 2],
    ) -> Option<Fresh> {
        let item = self.listing.item(position);
        let layout = entry.part(position).map(|part| part.encoded.layout);
        match self.dictionary.encode_component(
            value,
            Job { position, steps: &item.steps, layout, space: self.space },
        ) {
            Ok((encoded, references)) => Some(Fresh { position, encoded, references, ticks }),
            Err(error) => {
                if !self.failed.contains(&position) {
                    self.failed.push(position);
                    self.problems.push(ReplicationError::unsuitable(item.ty.name(), error).into());
                }
                None
            }
        }
    }

    /// Encodes the parent and the rank of each child that has a new place. Call it after the feeds have said what they
    /// hold, and before they send.
    pub(super) fn rank_children(&mut self, space: &Space) {
        let mut parents = std::mem::take(&mut self.unranked);
        parents.sort_unstable();
        parents.dedup();
        for parent in parents {
            let rank_of = |child: &Entity| {
                Some((*child, self.entry(child.index).filter(|entry| entry.entity == *child)?.rank))
            };
            let (children, ranks): (Vec<_>, Vec<_>) =
                space.storage.children(parent).iter().filter_map(rank_of).unzip();
            for ((child, old), new) in children.into_iter().zip(&ranks).zip(ascending(&ranks)) {
                if *old == Some(new) {
                    continue;
                }
                let job = Job { position: PARENT, steps: &[], layout: None, space: self.space };
                let (encoded, references) =
                    self.dictionary.encode([Value::from(parent), new.into()].into(), job);
                let entry = self.entries[child.index as usize].as_mut().expect("it was just found");
                entry.set(
                    Fresh { position: PARENT, encoded, references, ticks: [0; 2] },
                    self.version,
                );
                (entry.rank, entry.patch) = (Some(new), None);
                self.changes.indices.push_back(child.index);
            }
        }
    }
}

/// Ascending ranks for some siblings. They keep the ranks that they have where they can, so that one child that is
/// added or moved is all that is sent.
fn ascending(ranks: &[Option<i64>]) -> Vec<i64> {
    // For each sibling, the rank of the next that has one.
    let mut following = vec![None; ranks.len()];
    for position in (1..ranks.len()).rev() {
        following[position - 1] = ranks[position].or(following[position]);
    }
    let mut last: Option<i64> = None;
    let choose = |(&own, next): (&Option<i64>, Option<i64>)| {
        let next = next.filter(|&next| Some(next) > last);
        let rank = match (own, last, next) {
            (Some(own), ..) if Some(own) > last && next.is_none_or(|next| own < next) => own,
            (_, Some(last), Some(next)) if next - last > 1 => last.midpoint(next),
            (_, Some(last), _) => last + RANK_GAP,
            (_, None, Some(next)) => next - RANK_GAP,
            (_, None, None) => 0,
        };
        *last.insert(rank)
    };
    ranks.iter().zip(following).map(choose).collect()
}

impl Entry {
    fn part(&self, position: u16) -> Option<&Part> {
        self.parts.iter().find(|part| part.position == position && part.is_present)
    }

    fn newest_change(&self, listing: &Listing) -> Option<Patch> {
        let (mut newest, mut older) = (None, 1);
        for part in &self.parts {
            let mut mask = 0;
            older = older.max(part.whole_since);
            for (field, &changed) in part.changed.iter().enumerate() {
                if changed == self.version {
                    mask |= 1 << field
                } else {
                    older = older.max(changed)
                }
            }
            if mask != 0 && newest.replace((part, mask)).is_some() {
                return None;
            }
        }
        let (part, mask) = newest?;
        let is_plain = part.references.names.is_empty() && part.references.handles.is_empty();
        if !is_plain || older == self.version || listing.item(part.position).is_owner_only {
            return None;
        }
        let mut fields = SmallVec::new();
        Bits(mask).for_each(|field| fields.extend_from_slice(part.encoded.field(field)));
        Some(Patch { bases: older..self.version, layout: part.encoded.layout, mask, fields })
    }

    /// Whether the entity that has this one's handle after a restore is not the one that was encoded.
    ///
    /// An entity that the restore removed and that is there again may be the same one, replayed, but only its values
    /// can show that. A restore from another branch of history is detected by the ticks at which the components were
    /// added, and by the values that they were added with.
    fn is_another_entity(&self, fresh: &[Fresh], has_lost_parts: bool) -> bool {
        let pairs = || fresh.iter().map(|new| (new, self.part(new.position)));
        let is_equal = |new: &Fresh, old: &Part| new.encoded == old.encoded;
        if !has_lost_parts && pairs().all(|(new, old)| old.is_some_and(|old| is_equal(new, old))) {
            return false;
        }
        let added_together = || {
            pairs().filter_map(|(new, old)| {
                Some((new, old.filter(|old| old.added == new.ticks[Ticks::ADDED])?))
            })
        };
        let began_otherwise = |(new, old): (&Fresh, &Part)| {
            old.is_as_added && new.ticks[0] == new.ticks[1] && !is_equal(new, old)
        };
        self.was_undone
            || added_together().next().is_none()
            || added_together().any(began_otherwise)
    }

    fn remove(&mut self, number: usize, version: u64) {
        let part = &mut self.parts[number];
        if part.is_present {
            (part.is_present, part.whole_since, part.references) =
                (false, version, References::default());
            part.encoded = Encoded { layout: part.encoded.layout, ..Encoded::default() };
            (self.version, self.structure_version) = (version, version);
        }
    }

    fn set(&mut self, Fresh { position, encoded, references, ticks }: Fresh, version: u64) {
        let number =
            self.parts.iter().position(|part| part.position == position).unwrap_or_else(|| {
                let (encoded, references, changed) = Default::default();
                let (is_present, is_as_added) = (false, false);
                self.parts.reserve_exact(1);
                self.parts.push(Part {
                    position,
                    encoded,
                    references,
                    is_present,
                    whole_since: 0,
                    changed,
                    added: 0,
                    is_as_added,
                });
                self.parts.len() - 1
            });
        let part = &mut self.parts[number];
        if !part.is_present {
            self.structure_version = version;
        }
        if !part.is_present || part.encoded.layout != encoded.layout {
            (part.is_present, part.whole_since, self.version) = (true, version, version);
            part.changed = SmallVec::from_elem(version, encoded.ends.len());
        } else {
            for (field, changed) in part.changed.iter_mut().enumerate() {
                if part.encoded.field(field) != encoded.field(field) {
                    (*changed, self.version) = (version, version);
                }
            }
        }
        (part.added, part.is_as_added) =
            (ticks[Ticks::ADDED], ticks[Ticks::ADDED] == ticks[Ticks::CHANGED]);
        (part.encoded, part.references) = (encoded, references);
    }
}
