//! The *ledger*: the server's cache of the encoded entities of one space, which the feeds of all its clients share.
//!
//! It has an [entry](super::entry) for each entity that some client watches, so that each change is encoded only once.
//! A *scan* brings the entries up to date with the space, under a new *version* number. An entry has a *part* for each
//! component, identified by its *position*: the index of its type in the protocol's `Listing`. A child's *rank* is a
//! number that orders it among its siblings.

use std::sync::Arc;

use parking_lot::RwLock;
use smallvec::SmallVec;

use super::dictionary::{Dictionary, Job, References};
use super::entry::{Entry, Origin};
use super::error::ReplicationError;
use super::index_map::IndexMap;
use super::journal::{Journal, Log};
use super::parts::Parts;
use super::protocol::{Listing, PARENT, Protocol};
use super::ranks::ascending;
use super::watcher::{News, Watcher, Written};
use super::wire::RESOURCES;
use crate::entity::SpaceId;
use crate::space::Follower;
use crate::storage::{AnyRef, Location, Ticks, prefetch, prefetch_all};
use crate::{Children, ComponentType, Entity, Error, Space, Value};

/// How many writes are prefetched together.
const PREFETCH_GROUP: usize = 16;

pub(super) struct Ledger {
    pub listing: Arc<Listing>,
    pub scribe: Scribe,
    /// By entity index.
    entries: IndexMap<Entry>,
    pub changes: Journal,
    /// A log of the entities whose types or hierarchy have changed. For each, every feed must decide again whether its
    /// client sees it.
    pub rearrangements: Log,
    /// How many feeds watch the whole space.
    pub unfiltered: usize,
    /// A number that changes whenever a relation that despawns its source with its target may have gained or lost a
    /// link. A client sees such sources along with their targets, so feeds must then decide again what it sees.
    pub bonds: u64,
    watcher: Watcher,
    /// The parents whose children are to be ranked before anything is sent.
    unranked: Vec<Entity>,
    news: News,
}

/// The ledger's encoder, which writes components into entries.
pub(super) struct Scribe {
    pub space: SpaceId,
    pub version: u64,
    pub dictionary: Dictionary,
    /// How many scans have found that the space was restored to an earlier state. A new entry takes this as its
    /// `birth`, which tells its entity from one that had the same handle before a restore.
    rewinds: u32,
    /// The bytes that the parts of the last new entry took, as a capacity hint for the next.
    last_size: usize,
    /// The positions of the types that have failed to serialise, so that each is reported only once.
    failed: Vec<u16>,
    /// The errors that are yet to be reported to the space.
    pub problems: Vec<Error>,
}

/// A ledger, as its feeds share it. The space has only a weak reference, so the ledger is dropped with the last feed.
pub(super) struct SharedLedger(pub RwLock<Ledger>);

impl Follower for SharedLedger {
    fn restored(&self, space: &Space) {
        let Ledger { entries, watcher, .. } = &mut *self.0.write();
        watcher.for_each_displaced(space, |index| {
            if let Some(entry) = entries.get_mut(index) {
                entry.was_undone |= !space.contains(entry.entity);
            }
        });
    }
}

impl SharedLedger {
    /// The ledger of a protocol in a space. A new one is made if there is none, or if the space's id has changed.
    pub(super) fn of(space: &mut Space, protocol: &Protocol) -> Arc<Self> {
        let is_ours = |ledger: &Arc<Self>| {
            let ledger = ledger.0.read();
            Arc::ptr_eq(&ledger.listing, &protocol.0) && ledger.scribe.space == space.id()
        };
        let known = space.followers::<Self>().find(is_ours);
        known.unwrap_or_else(|| {
            let ledger = Arc::new(Self(RwLock::new(Ledger::new(space.id(), protocol))));
            space.add_follower(&ledger);
            ledger
        })
    }
}

impl Ledger {
    fn new(space: SpaceId, protocol: &Protocol) -> Self {
        let mut entries = IndexMap::default();
        entries.insert(RESOURCES, Entry::default());
        let scribe = Scribe {
            space,
            version: 0,
            dictionary: Dictionary::default(),
            rewinds: 0,
            last_size: 0,
            failed: Vec::new(),
            problems: Vec::new(),
        };
        Self {
            listing: protocol.0.clone(),
            scribe,
            entries,
            changes: Journal::default(),
            rearrangements: Log::default(),
            unfiltered: 0,
            bonds: 0,
            watcher: Watcher::default(),
            unranked: Vec::new(),
            news: News::default(),
        }
    }

    #[inline]
    pub(super) fn entry(&self, index: u32) -> Option<&Entry> {
        self.entries.get(index)
    }

    /// Brings the entries up to date with the space, under a new version.
    pub(super) fn scan(&mut self, space: &mut Space) {
        self.scribe.version += 1;
        let mark = self.watcher.mark;
        let is_rewound = mark.tick > 0 && space.storage.is_rewound_after(mark.clock);
        self.scribe.rewinds += u32::from(is_rewound);
        let most = 2 * self.entries.len() + 1024;
        self.changes.log.trim(most);
        self.rearrangements.trim(most);

        let mut news = std::mem::take(&mut self.news);
        self.watcher.scan(space, &self.listing, self.unfiltered > 0, &mut news);
        news.suspects.sort_unstable();
        news.strangers.retain(|index| news.suspects.binary_search(index).is_err());
        news.strangers.sort_unstable();
        news.strangers.dedup();
        self.rearrangements.indices.extend(news.strangers.drain(..));

        // Changes are sent in the order in which they are logged, and a packet holds each entity's index as a
        // difference from the previous one. So sorting by index makes packets shorter.
        news.written.sort_by_key(|written| written.index);
        news.written.retain(|written| news.suspects.binary_search(&written.index).is_err());
        self.refresh_written(space, &news.written);
        news.written.clear();
        // After a restore, ticks cannot show which entries are out of date.
        let seen_up_to = if is_rewound { None } else { Some(mark.tick) };
        news.suspects.drain(..).for_each(|index| self.refresh(space, index, seen_up_to));
        self.news = news;

        self.refresh_resources(space, seen_up_to);
        self.bonds = space.relations().map_or(0, |relations| relations.version_of_bonds());
        self.watcher.mark = space.mark();
    }

    /// Encodes the modified values of entities that have had no structural change. `all` is sorted by entity index.
    fn refresh_written(&mut self, space: &Space, all: &[Written]) {
        let Self { listing, scribe, entries, changes, .. } = self;
        let value_of = |written: &Written| {
            space
                .storage
                .get_any(written.at, listing.item(written.position).ty)
                .expect("the row has it")
        };
        for (number, written) in all.iter().enumerate() {
            if number % PREFETCH_GROUP == 0 {
                // The entries are scattered in memory, and this lets their cache misses overlap. An entry holds the
                // pointer to its parts, so it is prefetched one group earlier than they are.
                for later in all[number..].iter().skip(PREFETCH_GROUP).take(PREFETCH_GROUP) {
                    entries.get(later.index).inspect(|&entry| prefetch_all(entry));
                }
                for later in all[number..].iter().take(PREFETCH_GROUP) {
                    prefetch(value_of(later).as_ptr());
                    entries.get(later.index).inspect(|entry| prefetch_all(entry.parts.as_bytes()));
                }
            }
            let entry = entries.get_mut(written.index).expect("a watched entity has an entry");
            scribe.write(listing, entry, written.position, value_of(written), None);
            let is_last = all.get(number + 1).is_none_or(|next| next.index != written.index);
            if is_last && entry.version == scribe.version {
                changes.push(written.index, entry, listing);
            }
        }
    }

    pub(super) fn reserve_for(&mut self, entries: usize) {
        self.entries.reserve_for(entries + 1);
    }

    /// Counts one more feed that holds the entry with this index.
    pub(super) fn hold(&mut self, index: u32) {
        self.entries.entry(index).1.holders += 1;
    }

    pub(super) fn release(&mut self, index: u32) {
        let entry = self.entries.get_mut(index).expect("a feed releases only what it holds");
        entry.holders -= 1;
        if entry.holders == 0 {
            entry.at.inspect(|&at| self.watcher.forget(index, at));
            self.entries.remove(index);
        }
    }

    /// The entry of a living entity, which a feed holds. The entity is encoded first if the entry is new, or last
    /// belonged to a dead entity.
    pub(super) fn current(&mut self, space: &Space, entity: Entity) -> &Entry {
        if self.entry(entity.index).is_some_and(|entry| entry.entity != entity) {
            self.refresh(space, entity.index, Some(0));
        }
        self.entry(entity.index).expect("a feed holds it")
    }

    /// Brings one entry up to date, whatever has happened to its entity. It encodes the components that were written
    /// after the tick `seen_up_to`. After a restore that is `None`, and all are encoded.
    fn refresh(&mut self, space: &Space, index: u32, mut seen_up_to: Option<u64>) {
        let Self { listing, scribe, .. } = self;
        let Some(entry) = self.entries.get_mut(index) else { return };
        let entity = space.entity_at(index).unwrap_or(Entity::DANGLING);
        let (old_version, had_entity) = (entry.version, !entry.entity.is_dangling());
        let at = space.storage.find(entity);
        let may_be_replaced = seen_up_to.is_none();
        if entity != entry.entity
            || at.is_some_and(|at| {
                may_be_replaced && scribe.is_another_entity(space, listing, entry, at)
            })
        {
            entry.start_anew(entity, scribe.rewinds, scribe.version);
            seen_up_to = Some(0);
        }
        (entry.at, entry.was_undone) = (at, false);
        if let Some(at) = at {
            self.watcher.watch(space, listing, at);
            scribe.refresh_values(space, listing, entry, at, seen_up_to);
            refresh_family(space, entry, at, (seen_up_to, scribe.version), &mut self.unranked);
        }
        // If the entry had no entity before, no feed has sent anything from it, so there is no change to log.
        if had_entity && entry.version != old_version {
            self.changes.push(index, entry, listing);
            if entry.structure_version == scribe.version {
                self.rearrangements.indices.push_back(index);
            }
        }
    }

    fn refresh_resources(&mut self, space: &Space, seen_up_to: Option<u64>) {
        let Self { listing, scribe, .. } = self;
        let entry = self.entries.get_mut(RESOURCES).expect("it is never released");
        let old_version = entry.version;
        let is_lost = |position| space.resources.find(listing.item(position).ty).is_none();
        lost_parts(entry, is_lost)
            .into_iter()
            .for_each(|position| entry.remove(position, scribe.version));
        for (ty, list) in &space.resources.entries {
            if let Some(position) = listing.state_position(*ty)
                && !ty.descriptor().managed
                && let Some(value) = list.first_any(*ty)
                && seen_up_to.is_none_or(|seen| seen == 0 || list.first_changed() > Some(seen))
            {
                scribe.write(listing, entry, position, value, None);
            }
        }
        if entry.version != old_version {
            self.changes.push(RESOURCES, entry, listing);
        }
    }

    /// Encodes the parent and the rank of each child whose parent or order among its siblings has changed. Only
    /// children with entries are ranked, so call it after the feeds have called `hold`, and before they send.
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
                let Scribe { dictionary, space, version, .. } = &mut self.scribe;
                let job = Job { position: PARENT, steps: &[], space: *space };
                let references = dictionary.encode([Value::from(parent), new.into()].into(), job);
                let entry = self.entries.get_mut(child.index).expect("it was just found");
                entry.set(PARENT, (&dictionary.encoded, references), None, *version);
                (entry.rank, entry.version) = (Some(new), *version);
                self.changes.push(child.index, entry, &self.listing);
            }
        }
    }
}

/// The positions of an entry's components that `is_lost` says are gone. `Parent` is never included.
fn lost_parts(entry: &Entry, is_lost: impl Fn(u16) -> bool) -> SmallVec<[u16; 8]> {
    let present = entry.parts.iter().filter(|part| part.is_present()).map(|part| part.position);
    present.filter(|&position| position != PARENT && is_lost(position)).collect()
}

/// Visits the replicated components of a row, except `Parent`, each with its position and its added and changed ticks.
#[inline]
fn for_each_component(
    space: &Space,
    listing: &Listing,
    at: Location,
    mut visit: impl FnMut(u16, AnyRef<'_>, [u64; 2]),
) {
    let table = &space.storage.tables()[at.table];
    for ty in table.archetype().types().chain(table.sparse_types(at.row)) {
        if let Some(position) = listing.state_position(ty)
            && position != PARENT
        {
            let ticks =
                table.ticks_of(ty.id(), ty.is_sparse()).expect("it is tracked").of_row(at.row);
            visit(position, space.storage.get_any(at, ty).expect("the row has it"), ticks);
        }
    }
}

/// Notes a change of an entity's parent or children, and lists the parents whose children need new ranks.
fn refresh_family(
    space: &Space,
    entry: &mut Entry,
    at: Location,
    (seen_up_to, version): (Option<u64>, u64),
    unranked: &mut Vec<Entity>,
) {
    let parent = space.storage.parent(entry.entity);
    if parent != entry.parent {
        (entry.parent, entry.rank) = (parent, None);
        (entry.version, entry.structure_version) = (version, version);
        match parent {
            Some(parent) => unranked.push(parent),
            None => entry.remove(PARENT, version),
        }
    }
    let ticks =
        space.storage.tables()[at.table].ticks_of(ComponentType::of::<Children>().id(), false);
    let is_written = ticks.is_some_and(|ticks| {
        seen_up_to.is_none_or(|seen| ticks.of_row(at.row)[Ticks::CHANGED] > seen)
    });
    if is_written || entry.has_children != ticks.is_some() {
        entry.has_children = ticks.is_some();
        (entry.version, entry.structure_version) = (version, version);
        unranked.push(entry.entity);
    }
}

impl Scribe {
    fn refresh_values(
        &mut self,
        space: &Space,
        listing: &Listing,
        entry: &mut Entry,
        at: Location,
        seen_up_to: Option<u64>,
    ) {
        let is_new = entry.parts.as_bytes().is_empty();
        if is_new {
            entry.parts = Parts::with_room_like(self.last_size);
        } else {
            let is_lost = |position| !space.storage.has(at, listing.item(position).ty);
            lost_parts(entry, is_lost)
                .into_iter()
                .for_each(|position| entry.remove(position, self.version));
        }
        for_each_component(space, listing, at, |position, value, [added, changed]| {
            if seen_up_to.is_none_or(|seen| seen == 0 || changed > seen) {
                self.write(
                    listing,
                    entry,
                    position,
                    value,
                    Some(Origin { added, is_unwritten: added == changed }),
                );
            }
        });
        if is_new {
            self.last_size = entry.parts.as_bytes().len();
        }
    }

    /// Whether the entity that has an entry's handle after a restore is not the one that was encoded.
    ///
    /// If all its values are unchanged, it counts as the same entity. If the restore removed it and it has been spawned
    /// again, that is the only evidence accepted. Otherwise the restored state may come from another timeline, so it
    /// counts as another entity if no component has kept its tick of addition, or if one was added at the same tick
    /// with a different value.
    fn is_another_entity(
        &mut self,
        space: &Space,
        listing: &Listing,
        entry: &Entry,
        at: Location,
    ) -> bool {
        let is_lost = |position| !space.storage.has(at, listing.item(position).ty);
        let mut is_unchanged = lost_parts(entry, is_lost).is_empty();
        let (mut shares_an_origin, mut began_otherwise) = (false, false);
        for_each_component(space, listing, at, |position, value, [added, changed]| {
            if self.encode(listing, entry, position, value).is_none() {
                return;
            }
            let (old, new) = (entry.part(position), &self.dictionary.encoded);
            let is_equal =
                old.is_some_and(|old| old.layout == new.layout && *old.bytes == new.bytes);
            is_unchanged &= is_equal;
            if let Some(origin) = old.map(|old| old.origin())
                && origin.added == added
            {
                shares_an_origin = true;
                began_otherwise |= origin.is_unwritten && added == changed && !is_equal;
            }
        });
        !is_unchanged && (entry.was_undone || !shares_an_origin || began_otherwise)
    }

    #[inline]
    fn write(
        &mut self,
        listing: &Listing,
        entry: &mut Entry,
        position: u16,
        value: AnyRef<'_>,
        origin: Option<Origin>,
    ) {
        if let Some(references) = self.encode(listing, entry, position, value) {
            entry.set(position, (&self.dictionary.encoded, references), origin, self.version);
        }
    }

    /// Encodes a component into the dictionary's buffer. If that fails, it is reported once for the type.
    #[inline]
    fn encode(
        &mut self,
        listing: &Listing,
        entry: &Entry,
        position: u16,
        value: AnyRef<'_>,
    ) -> Option<References> {
        let item = listing.item(position);
        let layout = || entry.part(position).map(|part| part.layout);
        let job = Job { position, steps: &item.steps, space: self.space };
        match self.dictionary.encode_component(value, job, layout) {
            Ok(references) => Some(references),
            Err(error) => {
                if !self.failed.contains(&position) {
                    self.failed.push(position);
                    self.problems.push(ReplicationError::unsuitable(item.ty.name(), error).into());
                }
                None
            }
        }
    }
}
