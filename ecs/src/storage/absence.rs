//! What change filters miss while an entity is [`Disabled`], so that they see it once the entity is back.
//!
//! A *reader*, such as a system, *looks* each time that it runs its change filters. A filter passes the rows whose
//! ticks are later than the reader's last look, but it skips disabled rows. So after each look, the storage records the
//! disabled entities with changes that the reader has not seen, each with the tick up to which it *has* been seen. Once
//! the entity is enabled again, the reader's next look compares the entity's ticks with that recorded tick. No tick is
//! rewritten, so every reader sees every change exactly once.
//!
//! A filter can also compare with a [mark](crate::Space::mark), and then there is no reader to keep such records for.
//! For marks, the storage remembers when each re-enabled entity was last disabled.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::disabled::Disabled;
use super::index::Requirement;
use super::recent::CatchUp;
use super::slots::Location;
use super::store::Storage;
use super::table::Table;
use super::ticks::Ticks;
use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::util::label::Label;

/// Maps an entity's index and generation ([`Entity::local`]) to the tick up to which a reader has seen the entity.
type SeenUpTo = BTreeMap<u64, u64>;

/// What one reader has missed. This is simulated state.
#[derive(Clone)]
struct Missed {
    reader: Label,
    /// The entities that are still disabled. A snapshot shares the map until either side changes it.
    away: Arc<SeenUpTo>,
    /// The entities that have come back since the reader's last look.
    back: SeenUpTo,
}

/// The ticks at which an entity was last disabled, and at which it came back.
#[derive(Clone, Copy)]
struct Absence {
    left: u64,
    returned: u64,
}

#[derive(Default)]
pub(super) struct Absences {
    missed: Vec<Missed>,
    /// Each entity's last absence, by entity index. A dead entity's entry is harmless: that absence ended before any
    /// tick of the entity that reuses the index.
    last: HashMap<u32, Absence>,
    /// The latest `returned` in `last`.
    latest_return: u64,
}

impl Absences {
    /// Takes over the simulated state of `source`. Past absences are forgotten, since no mark needs them: a mark from
    /// before a restore does not compare ticks, and a later mark comes after every absence that has ended.
    pub(super) fn copy_from(&mut self, source: Option<&Self>) {
        self.missed.clear();
        self.missed.extend(source.into_iter().flat_map(|source| source.missed.iter().cloned()));
        self.last.clear();
        self.latest_return = 0;
    }

    fn of_reader(&mut self, reader: &Label) -> &mut Missed {
        let known = self.missed.iter().position(|missed| missed.reader == *reader);
        let position = known.unwrap_or_else(|| {
            let (away, back) = Default::default();
            self.missed.push(Missed { reader: reader.clone(), away, back });
            self.missed.len() - 1
        });
        &mut self.missed[position]
    }
}

impl Storage {
    #[inline(always)]
    fn absences(&self) -> Option<&Absences> {
        self.extras.as_ref().map(|extras| &extras.absences)
    }

    /// What a reader's next look has to catch up with.
    #[inline(always)]
    pub(crate) fn catch_up_for_reader(&self, reader: &Label) -> CatchUp {
        #[inline(never)]
        fn search(all: &[Missed], reader: &Label) -> CatchUp {
            let is_due = |missed: &Missed| !missed.back.is_empty() && missed.reader == *reader;
            all.iter().position(is_due).map_or(CatchUp::None, CatchUp::Reader)
        }
        match self.absences() {
            Some(absences) if !absences.missed.is_empty() => search(&absences.missed, reader),
            _ => CatchUp::None,
        }
    }

    /// What a look from a mark at this tick has to catch up with.
    #[inline]
    pub(crate) fn catch_up_for_mark(&self, tick: u64) -> CatchUp {
        match self.absences() {
            Some(absences) if absences.latest_return > tick => CatchUp::Mark,
            _ => CatchUp::None,
        }
    }

    /// The tick up to which a look at `since` saw the entity with this index.
    #[cold]
    pub(super) fn seen_up_to(&self, index: u32, since: u64, catch_up: CatchUp) -> u64 {
        let earlier = self.absences().and_then(|absences| match catch_up {
            CatchUp::None | CatchUp::Rewound => None,
            CatchUp::Reader(position) => {
                let entity = self.slots.entity(index).local();
                absences.missed.get(position)?.back.get(&entity).copied()
            }
            CatchUp::Mark => {
                let Absence { left, returned } = *absences.last.get(&index)?;
                (left..returned).contains(&since).then(|| left.saturating_sub(1))
            }
        });
        earlier.unwrap_or(since)
    }

    /// Call this before an entity loses [`Disabled`].
    #[cold]
    pub(super) fn note_return(&mut self, at: Location) {
        let table = &self.tables[at.table];
        let entity = self.slots.entity(table.indices()[at.row]);
        let ticks = table.ticks_of(ComponentType::of::<Disabled>().id(), false);
        let mut left = ticks.expect("the entity is disabled").of_row(at.row)[Ticks::ADDED];

        let absences = &mut self.extras.get_or_insert_default().absences;
        // If the entity was disabled again at the tick at which it came back, no mark can lie between the two absences,
        // so they are merged.
        if let Some(earlier) = absences.last.get(&entity.index)
            && earlier.returned == left
        {
            left = earlier.left;
        }
        absences.last.insert(entity.index, Absence { left, returned: self.tick });
        absences.latest_return = self.tick;
        for missed in &mut absences.missed {
            if let Some(&seen) = missed.away.get(&entity.local()) {
                Arc::make_mut(&mut missed.away).remove(&entity.local());
                missed.back.insert(entity.local(), seen);
            }
        }
    }

    /// Call this after a look by a reader whose filters on the `watched` types skip disabled entities. `since` is the
    /// tick of the reader's previous look.
    #[inline]
    pub(crate) fn note_look(&mut self, reader: &Label, watched: &[ComponentType], since: u64) {
        if self.must_note_looks(watched) {
            self.note_missed(reader, watched, since);
        }
    }

    /// Whether [`Self::note_look`] may have anything to do for a reader that watches these types.
    #[inline(always)]
    pub(crate) fn must_note_looks(&self, watched: &[ComponentType]) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.has_disabled) && !watched.is_empty()
    }

    fn note_missed(&mut self, reader: &Label, watched: &[ComponentType], since: u64) {
        let mut unseen = Vec::new();
        let mut disabled_rows = 0;
        for table in self.disabled_tables() {
            disabled_rows += table.len();
            for ticks in watched.iter().filter_map(|ty| table.ticks_of(ty.id(), ty.is_sparse())) {
                ticks.for_each_row_changed_after(since, |row, _| {
                    unseen.push(self.slots.entity(table.indices()[row]).local());
                });
            }
        }
        let is_known = self.missed().any(|missed| missed.reader == *reader);
        if unseen.is_empty() && !is_known {
            return;
        }

        let missed = self.extras.get_or_insert_default().absences.of_reader(reader);
        let (slots, tables) = (&self.slots, &self.tables);
        let is_disabled = |local: u64| {
            let at = slots.find(Entity::from_local_in(local, slots.space));
            at.is_some_and(|at| tables[at.table].archetype().disabled)
        };
        // An entity that came back and left again between two looks has still not been seen.
        for (entity, seen) in std::mem::take(&mut missed.back) {
            if is_disabled(entity) {
                Arc::make_mut(&mut missed.away).insert(entity, seen);
            }
        }
        for entity in unseen {
            if !missed.away.contains_key(&entity) {
                Arc::make_mut(&mut missed.away).insert(entity, since);
            }
        }
        // Entities that died while disabled are swept out once they are the majority.
        if missed.away.len() > 2 * disabled_rows {
            Arc::make_mut(&mut missed.away).retain(|&entity, _| is_disabled(entity));
        }
    }

    fn disabled_tables(&self) -> impl Iterator<Item = &Table> {
        let requirements = |visit: &mut dyn FnMut(Requirement)| {
            visit(Requirement::With(ComponentType::of::<Disabled>().id()));
        };
        let next = move |start| {
            self.first_table_from(start, &requirements, |table| table.archetype().disabled)
        };
        let numbers = std::iter::successors(next(0), move |number| next(number + 1));
        numbers.map(|number| &self.tables[number])
    }

    fn missed(&self) -> impl Iterator<Item = &Missed> {
        self.absences().into_iter().flat_map(|absences| &absences.missed)
    }

    /// Whether some reader has missed a change to an entity that was disabled.
    pub(crate) fn has_missed_changes(&self) -> bool {
        self.missed().any(|missed| !missed.away.is_empty() || !missed.back.is_empty())
    }

    /// Forgets what a reader has missed.
    pub(crate) fn forget_missed(&mut self, reader: &Label) {
        if let Some(extras) = self.extras.as_mut() {
            extras.absences.missed.retain(|missed| missed.reader != *reader);
        }
    }

    /// Each living entity that a reader has missed, with the tick up to which that reader has seen it.
    pub(crate) fn missed_changes(&self) -> impl Iterator<Item = (&Label, Entity, u64)> {
        let all = self.missed().flat_map(|missed| {
            missed.away.iter().chain(&missed.back).map(|(&local, &seen)| {
                (&missed.reader, Entity::from_local_in(local, self.slots.space), seen)
            })
        });
        all.filter(|&(_, entity, _)| self.find(entity).is_some())
    }

    /// Restores one item of [`Self::missed_changes`] from a save. Fails if no valid space could have that item.
    #[cfg(feature = "save")]
    pub(crate) fn add_missed_change(
        &mut self,
        reader: &Label,
        entity: Entity,
        seen: u64,
    ) -> Result<(), &'static str> {
        let at = self.find(entity).ok_or("a reader has missed an entity that does not exist")?;
        if seen >= self.tick {
            return Err("a reader has looked later than its space");
        }
        let is_disabled = self.archetype(at).disabled;
        let missed = self.extras.get_or_insert_default().absences.of_reader(reader);
        let entities = if is_disabled { Arc::make_mut(&mut missed.away) } else { &mut missed.back };
        entities.insert(entity.local(), seen);
        Ok(())
    }

    /// A hash of which additions and writes each reader has missed, for the checksum.
    pub(crate) fn hash_missed_changes(&self) -> u64 {
        let mut sum = 0_u64;
        for (reader, entity, seen) in self.missed_changes() {
            let Location { table, row } = self.find(entity).expect("it is alive");
            let table = &self.tables[table];
            let seed = xxh3_64_with_seed(reader.text.as_bytes(), entity.local());
            for ty in table.archetype().types().chain(table.sparse_types(row)) {
                if ty.descriptor().tracked && !ty.descriptor().derived {
                    let ticks = table.ticks_of(ty.id(), ty.is_sparse()).expect("the row has it");
                    let unseen = ticks.of_row(row).iter().filter(|&&tick| tick > seen).count();
                    let seed = seed.wrapping_add(unseen as u64);
                    sum = sum.wrapping_add(xxh3_64_with_seed(ty.name().as_bytes(), seed));
                }
            }
        }
        sum
    }
}
