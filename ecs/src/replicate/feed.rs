//! The server's end: finding what one client has not been told.
//!
//! Written values are found by their ticks. Whatever else happens to an entity (it loses a component, dies,
//! or comes into or out of the client's interest) is logged, and then the entity is sent whole.

use std::collections::VecDeque;
use std::fmt;

use ahash::HashSet;

use super::delta::{Delta, FAR};
use crate::save::{Fault, SaveError};
use crate::space::{Gone, Topic};
use crate::storage::{Branch, Table, Ticks};
use crate::util::label::Label;
use crate::{Children, ComponentType, Entity, Space, Types};

/// With more deltas than this unconfirmed, the oldest is forgotten, and a client that is still at it gets everything.
const MOST_UNCONFIRMED: usize = 4096;

/// Makes the deltas for one client.
///
/// An entity is replicated while it has at least one of the feed's types and is [watched](Self::watch).
/// Resources of those types are too. Add [`Parent`](crate::Parent) and [`Name`](crate::Name) to the types to
/// replicate the tree.
#[derive(Clone)]
pub struct Feed {
    reader: String,
    types: Vec<ComponentType>,
    interest: Option<HashSet<Entity>>,
    /// The deltas that the client may be at, oldest first.
    sent: VecDeque<Sent>,
    latest: u64,
    /// The entities to send whole that no delta has had yet.
    logged: Vec<Entity>,
    branch: Option<Branch>,
}

#[derive(Clone)]
struct Sent {
    number: u64,
    tick: u64,
    logged: Vec<Entity>,
}

/// Why a type cannot be replicated, if it cannot.
pub(super) fn refusal(ty: ComponentType) -> Option<&'static str> {
    let descriptor = ty.descriptor();
    if ty == ComponentType::of::<Children>() {
        Some("children follow from `Parent`, so replicate that")
    } else if descriptor.derived {
        Some("it is derived, so the client works it out")
    } else if !descriptor.tracked {
        Some("mark it #[component(tracked)] to replicate it")
    } else if descriptor.clone.is_none() || descriptor.stored.is_none() {
        Some("derive Clone, Serialize and Deserialize for it to replicate it")
    } else {
        None
    }
}

impl Feed {
    /// A feed of these types, which must be tracked and have `Clone` and serde. The space keeps removals for
    /// it as the reader `name`, so give each feed its own, and [forget](Space::forget_reader) that when the
    /// client has left.
    pub fn new(name: &str, types: &Types) -> Result<Self, SaveError> {
        if let Some((ty, cause)) = types.iter().find_map(|ty| Some((ty, refusal(ty)?))) {
            return Err(Fault::Unsavable {
                component: ty.descriptor().type_name,
                cause: cause.into(),
            }
            .into());
        }
        let (interest, sent, logged, branch) = Default::default();
        Ok(Self {
            reader: name.into(),
            types: types.iter().collect(),
            interest,
            sent,
            latest: 0,
            logged,
            branch,
        })
    }

    /// Sets which entities the client cares about. Until this is called, that is all. Those that drop out are
    /// despawned at the client, and those that come in are sent whole.
    pub fn watch(&mut self, entities: impl IntoIterator<Item = Entity>) {
        let new = HashSet::from_iter(entities);
        match self.interest.replace(new).zip(self.interest.as_ref()) {
            Some((old, new)) => self.logged.extend(old.symmetric_difference(new)),
            None => self.sent.clear(),
        }
    }

    /// All that has changed since the delta with the number `since`, which is the [latest](super::Replica::latest)
    /// that the client is known to have. With 0, or after the space was restored or loaded, that is everything.
    pub fn delta(&mut self, space: &mut Space, since: u64) -> Result<Vec<u8>, SaveError> {
        let is_unbroken = self.log_removals(space);
        let branch = Some(space.storage.branch());
        if std::mem::replace(&mut self.branch, branch) != branch || !is_unbroken {
            self.sent.clear();
        }
        while self.sent.len() > MOST_UNCONFIRMED
            || self.sent.front().is_some_and(|it| it.number < since)
        {
            self.sent.pop_front();
        }
        // A client may have had an earlier feed, none of whose numbers may come again. So the first number is
        // beyond the ticks that such a feed took, and far beyond any number of its that the client has confirmed.
        let now = space.mark().tick;
        self.latest = match since {
            0 if self.latest == 0 => now.min(FAR / 4),
            _ if since <= self.latest => self.latest + 1,
            _ => since.min(FAR / 2) + (1 << 32) + now.min(FAR / 4),
        };
        let base = self.sent.front().filter(|it| it.number == since).map(|it| (it.number, it.tick));
        let logged = std::mem::take(&mut self.logged);
        self.sent.push_back(Sent { number: self.latest, tick: now, logged });

        let (since, tick) = base.unwrap_or_default();
        let unconfirmed = self.sent.iter().skip(1).filter(|_| base.is_some());
        let mut whole = Vec::from_iter(
            unconfirmed.flat_map(|it| &it.logged).filter(|it| it.space == space.id()).copied(),
        );
        whole.sort_unstable();
        whole.dedup();
        let columns =
            self.types.iter().filter_map(|&ty| self.column(space, ty, tick, &whole)).collect();
        let resource = |&ty: &ComponentType| {
            let (theirs, mut list) = (space.resources.find(ty)?, Table::list(ty));
            list.push_copies(
                theirs,
                ty,
                if theirs.first_changed() > Some(tick) { &[0] } else { &[] },
            );
            Some(list)
        };
        let resources = self.types.iter().filter_map(resource).collect();
        let whole = whole.into_iter().map(Entity::local).collect();
        Delta { since, number: self.latest, whole, columns, resources }.encode(space.id())
    }

    fn cares_for(&self, entity: Entity) -> bool {
        self.interest.as_ref().is_none_or(|interest| interest.contains(&entity))
    }

    /// Returns false if some removals may have gone unseen.
    fn log_removals(&mut self, space: &mut Space) -> bool {
        let (label, mut is_unbroken) = (Label::new(&self.reader), true);
        for at in 0..self.types.len() {
            let topic = Topic::Removals(self.types[at]);
            is_unbroken &=
                space.channel(topic).is_some_and(|channel| channel.has_kept_all_for(&label));
            for &Gone(entity) in space.read_channel::<Gone>(topic, &self.reader) {
                self.logged.extend(self.cares_for(entity).then_some(entity));
            }
        }
        is_unbroken
    }

    /// The values of one type that were written after `tick`, or are of an entity that is sent whole.
    fn column(
        &self,
        space: &Space,
        ty: ComponentType,
        tick: u64,
        whole: &[Entity],
    ) -> Option<(Vec<u64>, Table)> {
        let (storage, mut entities, mut list, mut rows) =
            (&space.storage, Vec::new(), Table::list(ty), Vec::new());
        for table in storage.tables() {
            rows.clear();
            if let Some(ticks) = table.ticks_of(ty.id(), ty.is_sparse()) {
                ticks.for_each_row_changed_after(tick, |row, _| rows.push(row));
            }
            let entity = |row: usize| storage.slots().entity(table.indices()[row]);
            if self.interest.is_some() {
                rows.retain(|&row| self.cares_for(entity(row)));
            }
            entities.extend(rows.iter().map(|&row| entity(row).local()));
            list.push_copies(table, ty, &rows);
        }
        for (entity, at) in whole.iter().filter_map(|&entity| Some((entity, storage.find(entity)?)))
        {
            let table = &storage.tables()[at.table];
            let changed = table.ticks_of(ty.id(), ty.is_sparse()).filter(|_| storage.has(at, ty));
            if self.cares_for(entity)
                && changed.is_some_and(|ticks| ticks.of_row(at.row)[Ticks::CHANGED] <= tick)
            {
                entities.push(entity.local());
                list.push_copies(table, ty, &[at.row]);
            }
        }
        (!entities.is_empty()).then_some((entities, list))
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed")
            .field("name", &self.reader)
            .field("types", &self.types)
            .finish_non_exhaustive()
    }
}
