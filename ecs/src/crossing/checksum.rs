//! A hash of all the state that determines a space's future.
//!
//! The state is hashed in [parts](Part), and the checksum is their sum. Ticks, the logical times with which writes
//! are stamped, are never hashed as numbers, because each call of `Space::mark` advances the tick, and a renderer
//! makes such calls in one run and not in its replay. Only the order of ticks matters to a space, so a tick is
//! hashed as the number of readers that have yet to see it. A *reader* is a system, or other code, that looks for
//! changes or events.

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::component::canonical::Canonical;
use crate::error::Error;
use crate::schema::ComponentType;
use crate::space::{
    Channel, Cursors, Letter, Outbox, Resources, Simulated, Space, Topic, hash_schedule_memory,
};
use crate::storage::{Table, Ticks};

/// A part of a space's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    /// The components of all entities.
    Components,
    /// The resources, the clock and the waiting events.
    Resources,
    Outbox,
    /// Which tables there are, in which order, and how soon each empty one will be retired, which frees its number
    /// for reuse. This part also covers which rows have each sparse component that is marked `derived`, and whose
    /// values are therefore not hashed. (For a derived dense component, the table's types already say that.)
    Tables,
    /// Where each entity is, and which handles will be issued next.
    Slots,
    /// Which changes each change filter has yet to see.
    UnseenChanges,
    /// Each reader's position in events and removals, the states that schedules have entered, and the clocks of
    /// fixed time steps.
    Schedules,
}

impl Part {
    /// In the order in which [`Space::first_difference`] looks at them.
    pub(super) const ALL: &[Self] = &[
        Self::Components,
        Self::Resources,
        Self::Outbox,
        Self::Tables,
        Self::Slots,
        Self::UnseenChanges,
        Self::Schedules,
    ];
}

impl Space {
    /// A hash of the space's state, to compare with another machine's or another run's. Two spaces with
    /// equal checksums stay equal under the same operations.
    ///
    /// The checksum covers entities and the order of their rows, the handles that will be issued
    /// next, components, resources, clocks, states, waiting events, the outbox, and what each
    /// system has yet to see. Values are hashed through `Serialize`. A type that lacks it is an
    /// error, unless the type is marked `derived`. The space's name and the fields that serde skips
    /// are left out. Another version of this library may give another number.
    ///
    /// It also ignores the values of `derived` types and the bit pattern of a NaN. For a handle into another space,
    /// it ignores which space that is. It ignores the order of maps, and of lists in a flattened enum, which serde
    /// cannot tell from hash sets.
    pub fn checksum(&self) -> Result<u64, Error> {
        let mut sum = 0_u64;
        for &part in Part::ALL {
            sum = sum.wrapping_add(mix(self.hash_part(part)?, part as u64));
        }
        Ok(sum)
    }

    pub(super) fn hash_part(&self, part: Part) -> Result<u64, Error> {
        let (storage, resources, simulated) = self.state();
        let Simulated {
            channels,
            subscriptions,
            cursors,
            schedule_memory,
            outbox,
            // These two indexes are rebuilt from the components, so they need no hash.
            names: _,
            relations: _,
        } = simulated;
        // A large space caches a hash for each page of 256 rows, under a version number. `issue_versions` gives a
        // new version to each page that has been written, so only those pages are hashed again.
        let by_versions =
            matches!(part, Part::Components | Part::Slots) && storage.is_worth_versions();
        if by_versions {
            storage.issue_versions();
        }
        match part {
            Part::Components => self.id().hashing_scope(|| self.hash_components(by_versions)),
            Part::Resources => self.id().hashing_scope(|| self.hash_resources(resources, channels)),
            Part::Outbox => hash_outbox(outbox),
            Part::Tables => Ok(self.hash_tables()),
            Part::Slots => Ok(storage.slots().hash(by_versions)),
            Part::UnseenChanges => Ok(self.hash_unseen_changes(cursors)),
            Part::Schedules => self.id().hashing_scope(|| {
                hash_schedule_memory(channels, subscriptions, schedule_memory.as_deref())
            }),
        }
    }

    fn hash_components(&self, by_versions: bool) -> Result<u64, Error> {
        let (mut sum, scratch) = (0_u64, &mut Canonical::default());
        for (number, table) in self.storage.tables().iter().enumerate() {
            sum = sum.wrapping_add(mix(hash_values(table, by_versions, scratch)?, number as u64));
        }
        Ok(sum)
    }

    fn hash_resources(&self, resources: &Resources, channels: &[Channel]) -> Result<u64, Error> {
        let scratch = &mut Canonical::default();
        let mut sum = hash_plain(self.frame_time(), 0);
        for (_, resource) in &resources.entries {
            sum = sum.wrapping_add(hash_values(resource, false, scratch)?);
        }
        for channel in channels {
            if matches!(channel.topic, Topic::Events(_)) {
                // The factor distinguishes a waiting event from a resource of the same type, and keeps the hash of
                // an empty event queue at 0.
                let events = hash_values(&channel.log.read().events, false, scratch)?;
                sum = sum.wrapping_add(events.wrapping_mul(3));
            }
        }
        Ok(sum)
    }

    fn hash_tables(&self) -> u64 {
        self.storage.tables().iter().fold(0, |hash, table| {
            let hash = mix(self.storage.periods_to_retirement(table), hash);
            let hash = hash.wrapping_add(hash_derived_sparse_rows(table));
            table.archetype().types().fold(hash, |hash, ty| hash_name(ty, hash))
        })
    }

    fn hash_unseen_changes(&self, cursors: &Cursors) -> u64 {
        if cursors.as_slice().is_empty() {
            return 0;
        }
        let looks = Looks::new(cursors.iter().map(|(_, tick)| tick));
        let mut sum = self.storage.hash_missed_changes();
        // For an entity that was disabled, a system looks further back than its last run.
        let oldest_look =
            self.storage.missed_changes().fold(looks.0[0], |oldest, (.., seen)| oldest.min(seen));
        for loss in self.storage.unseen_losses(oldest_look) {
            let subject = mix(loss.entity.local(), loss.ty.0);
            sum = sum.wrapping_add(mix(looks.before(loss.tick), subject));
        }
        for (reader, tick) in cursors.iter() {
            sum = sum.wrapping_add(xxh3_64_with_seed(reader.text.as_bytes(), looks.before(tick)));
        }
        for (ty, resource) in self.resources.entries.iter().filter(|(ty, _)| is_state(*ty)) {
            if let Some(tick) = resource.first_changed() {
                sum = sum.wrapping_add(hash_name(*ty, looks.before(tick)));
            }
        }
        for (number, table) in self.storage.tables().iter().enumerate() {
            for ty in table.types().filter(|&ty| is_state(ty) && ty.descriptor().tracked) {
                let ticks = table.ticks_of(ty.id(), ty.is_sparse()).expect("the type is tracked");
                sum = sum.wrapping_add(looks.hash_column(ticks, hash_name(ty, number as u64)));
            }
        }
        sum
    }
}

fn hash_outbox(outbox: &Outbox) -> Result<u64, Error> {
    let mut hash = 0;
    for Letter { to, parcel } in outbox.letters() {
        let roots = Vec::from_iter(parcel.roots.iter().map(|root| root.local()));
        hash = hash_plain((to, parcel.space.checksum()?, roots, &parcel.packed_as), hash);
    }
    Ok(hash)
}

/// The ticks at which the readers of changes last ran, in ascending order and without duplicates.
struct Looks(Vec<u64>);

impl Looks {
    fn new(ticks: impl Iterator<Item = u64>) -> Self {
        let mut ticks = Vec::from_iter(ticks);
        ticks.sort_unstable();
        ticks.dedup();
        Self(ticks)
    }

    /// How many of these ticks are before `tick`, which means that their readers have not seen what
    /// happened at `tick`.
    fn before(&self, tick: u64) -> u64 {
        self.0.partition_point(|&look| look < tick) as u64
    }

    /// Hashes which rows of a column each reader has yet to see. Rows that every reader has seen
    /// add nothing.
    fn hash_column(&self, ticks: Ticks<'_>, seed: u64) -> u64 {
        let mut hash = 0;
        // Neighbouring rows mostly have the same ticks, so the last result is cached.
        let mut last = ([0; 2], 0);
        ticks.for_each_row_changed_after(self.0[0], |row, pair @ [added, changed]| {
            if pair != last.0 {
                last = (pair, mix(self.before(added) << 32 | self.before(changed), seed));
            }
            hash = mix(row as u64, last.1).wrapping_add(hash);
        });
        hash
    }
}

/// Whether values of the type are part of the state, and not rebuilt from it.
pub(super) fn is_state(ty: ComponentType) -> bool {
    !ty.descriptor().derived
}

/// A hash of which rows have each derived sparse type. It is 0 if there is none.
fn hash_derived_sparse_rows(table: &Table) -> u64 {
    let mut sum = 0_u64;
    for ty in table.types().filter(|&ty| ty.is_sparse() && !is_state(ty)) {
        let seed = hash_name(ty, 0);
        for row in (0..table.len()).filter(|&row| table.sparse_types(row).any(|own| own == ty)) {
            sum = sum.wrapping_add(mix(row as u64, seed));
        }
    }
    sum
}

/// A hash of each value of a table together with its row. It is 0 if there is none.
fn hash_values(table: &Table, by_versions: bool, scratch: &mut Canonical) -> Result<u64, Error> {
    let mut sum = 0_u64;
    for ty in table.types().filter(|&ty| is_state(ty)) {
        let of_column = table.sum_of_page_hashes(ty, by_versions, |rows| {
            let mut sum = 0_u64;
            table.hash_values(ty, rows, scratch, |first, hash| {
                sum = sum.wrapping_add(mix(first as u64, hash));
            })?;
            Ok(sum)
        })?;
        sum = sum.wrapping_add(of_column);
    }
    Ok(sum)
}

#[inline]
fn mix(number: u64, seed: u64) -> u64 {
    xxh3_64_with_seed(&number.to_le_bytes(), seed)
}

fn hash_name(ty: ComponentType, seed: u64) -> u64 {
    xxh3_64_with_seed(ty.name().as_bytes(), seed)
}

/// Hashes numbers and text, whose serialisation cannot fail.
pub(super) fn hash_plain(value: impl Serialize, seed: u64) -> u64 {
    let mut bytes = Canonical::default();
    value.serialize(&mut bytes).expect("numbers and text can be serialised");
    bytes.take_hash(seed)
}
