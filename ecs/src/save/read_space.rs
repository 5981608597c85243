//! Reads the structure of a space or a parcel, and checks all its invariants. A parcel is a group of entities in
//! transit between spaces.
//!
//! Nothing read is trusted. The space is new and has no hooks, so dropping it undoes everything.
//!
//! A *tick* is the logical time with which changes are stamped. A *channel* holds the waiting events of one type. A
//! *kept* value is one of an unknown type, which is held as bytes so that the next save can write it back.

use std::io;

use ahash::HashSet;

use super::error::{Result, SaveError, corrupt, ensure};
use super::format_1;
use super::read_values::{Entry, Reader};
use super::unknown::{Kept, KeptChannel, Progress, Unknown, UnknownEvents};
use crate::entity::Entity;
use crate::schema::{Archetype, ComponentType};
use crate::space::Time;
use crate::space::{Channel, Parcel, Space, Topic};
use crate::storage::{Filling, Loading, Location, Table, Ticks};
use crate::util::label::Label;

/// The limit on a loaded tick, step or event number. Counting up from below it never overflows in practice.
const FAR: u64 = 1 << 62;

impl Reader<'_> {
    pub(super) fn space(&mut self) -> Result<Space> {
        let (name, time): (&str, Time) = self.input.take()?;
        ensure(
            time.step() < FAR && time.scale().is_finite() && time.scale() >= 0.0,
            "a clock is impossible",
        )?;
        self.space_name = name;
        let mut space = self.space_ids.begin(name);
        *space.time_mut() = time;
        space.id().scope(|| {
            self.entities(&mut space)?;
            self.resources(&mut space)?;
            self.channels(&mut space)
        })?;
        self.cursors(&mut space)?;
        if self.format > 1 {
            space.id().scope(|| self.schedules(&mut space))?;
        }
        self.outbox(&mut space)?;
        if self.format == 1 {
            format_1::upgrade(&mut space, &self.entries)?;
        } else {
            self.missed_changes(&mut space)?;
        }
        space.relate_everything();
        Ok(space)
    }

    fn cursors(&mut self, space: &mut Space) -> Result {
        for _ in 0..self.input.count()? {
            let (label, tick): (&str, u64) = self.input.take()?;
            ensure(tick <= space.storage.tick(), "a system ran later than its space")?;
            space.set_cursor(&Label::new(label), tick);
        }
        Ok(())
    }

    fn outbox(&mut self, space: &mut Space) -> Result {
        for _ in 0..self.input.count()? {
            let (to, mut parcel) = (self.input.take()?, self.parcel()?);
            if self.format > 1 {
                parcel.packed_as = self.input.take()?;
            }
            space.post_parcel(parcel, to);
        }
        Ok(())
    }

    pub(super) fn parcel(&mut self) -> Result<Parcel> {
        let mut space = Box::new(self.space_ids.begin("parcel"));
        let roots: Vec<Entity> = space.id().scope(|| -> Result<_> {
            self.entities(&mut space)?;
            Ok(self.input.take::<Vec<u64>>()?.into_iter().map(Entity::from_local).collect())
        })?;
        let storage = &space.storage;
        let all = storage.entities();
        let mut expected: Vec<_> = all.filter(|&entity| storage.parent(entity).is_none()).collect();
        let mut listed = roots.clone();
        expected.sort_unstable();
        listed.sort_unstable();
        ensure(listed == expected, "a parcel's roots are not its entities without a parent")?;
        space.relate_everything();
        Ok(Parcel { space, roots, packed_as: Vec::new() })
    }

    fn entities(&mut self, space: &mut Space) -> Result {
        let tick = self.input.take()?;
        let (count, vacant) = (self.input.count()?, self.input.count()?);
        ensure((1..FAR).contains(&tick), "a tick is impossible")?;
        let mut loading = Loading::new(space.id(), tick, count).map_err(corrupt)?;
        for _ in 0..vacant {
            let (index, generation) = self.input.take()?;
            loading.claim_vacant(index, generation).map_err(corrupt)?;
        }
        while self.input.take()? {
            self.table(&mut loading)?;
        }
        space.storage = loading.finish().map_err(corrupt)?;
        if self.format > 1 {
            space.storage.set_retirement(self.input.take()?).map_err(corrupt)?;
        }

        let names = space.storage.validate_tree().map_err(corrupt)?;
        if !names.is_empty() {
            space.extras().simulated.names = names;
        }
        Ok(())
    }

    /// Reads a stored table, and appends its rows to the space's table of those types. Several stored tables may
    /// merge into one, since a save splits a table wherever its rows differ in their sparse or unknown types.
    fn table(&mut self, loading: &mut Loading) -> Result {
        let (reshaped, now): (u64, _) = (self.input.take()?, loading.tick());
        ensure(reshaped <= now, "a change is later than its space")?;
        let columns = (0..self.input.count()?).map(|_| self.entry()).collect::<Result<Vec<_>>>()?;
        let rows = self.input.count()?;
        let (archetype, sparse) = self.archetype(&columns, rows)?;
        let first = loading.end_of_table(archetype, reshaped).map_err(corrupt)?;
        let indices = self.indices(loading, first, rows)?;

        let (table, slots) = loading.table(first.table);
        let mut filling = fill(table, &indices, &sparse)?;
        let owners = |row: usize| indices.get(row).map(|&index| slots.entity(index));
        let mut kept = Vec::new();
        for entry in &columns {
            let Some(ty) = entry.ty else {
                kept.push(self.kept_column(entry, rows, now)?.into_iter());
                continue;
            };
            self.values(&mut filling, ty, &owners)?;
            if !self.ticks(rows, now, |kind, rows, tick| filling.set_ticks(ty, kind, rows, tick))? {
                // A type that has become tracked counts as just added.
                filling.set_ticks(ty, Ticks::ADDED, 0..rows, now);
                filling.set_ticks(ty, Ticks::CHANGED, 0..rows, now);
            }
        }
        if !kept.is_empty() {
            for _ in 0..rows {
                let values = kept
                    .iter_mut()
                    .map(|column| column.next().expect("it has a value for each row"));
                filling.push(Unknown { values: values.collect() });
            }
        }
        filling.finish();
        Ok(())
    }

    fn kept_column(&mut self, entry: &Entry, rows: usize, now: u64) -> Result<Vec<Kept>> {
        let mut values = self.kept_values(&entry.name, rows)?;
        self.ticks(rows, now, |kind, rows, tick| {
            values[rows]
                .iter_mut()
                .for_each(|kept| kept.ticks.get_or_insert_default()[kind] = tick);
        })?;
        Ok(values)
    }

    /// The archetype of a stored table's rows, and the sparse types that they have besides.
    fn archetype(
        &self,
        columns: &[Entry],
        rows: usize,
    ) -> Result<(&'static Archetype, Vec<ComponentType>)> {
        let (mut archetype, mut sparse, mut unknown) =
            (Archetype::empty(), Vec::new(), HashSet::default());
        for entry in columns {
            // A save rejects two types of the same name only if they have values, so an empty table may list one
            // name twice.
            match entry.ty {
                Some(ty) if archetype.has(ty) || sparse.contains(&ty) => {
                    if rows > 0 {
                        return Err(self.twice(ty));
                    }
                }
                Some(ty) if ty.is_sparse() => sparse.push(ty),
                Some(ty) => archetype = archetype.with(ty),
                None => {
                    ensure(unknown.insert(entry.number) || rows == 0, "a table has a type twice")?
                }
            }
        }
        if !unknown.is_empty() {
            archetype = archetype.with(ComponentType::of::<Unknown>());
        }
        Ok((archetype, sparse))
    }

    fn twice(&self, ty: ComponentType) -> SaveError {
        self.incompatible(ty, "two stored types lead to it, by its name or its aliases")
    }

    /// Reads the entities of a table's new rows, and records in each entity's slot which row it has.
    fn indices(&mut self, loading: &mut Loading, first: Location, rows: usize) -> Result<Vec<u32>> {
        let (mut indices, mut index) = (Vec::with_capacity(rows), 0_u32);
        for row in first.row..first.row + rows {
            index = index.wrapping_add_signed(self.input.take()?);
            loading
                .claim_row(index, self.input.take()?, Location { row, ..first })
                .map_err(corrupt)?;
            indices.push(index);
        }
        Ok(indices)
    }

    fn resources(&mut self, space: &mut Space) -> Result {
        let (mut unknown, mut seen) = (Unknown::default(), HashSet::default());
        for _ in 0..self.input.count()? {
            let entry = self.entry()?;
            let changed: Option<u64> = if self.format > 1 { self.input.take()? } else { None };
            ensure(changed <= Some(space.storage.tick()), "a change is later than its space")?;
            let Some(ty) = entry.ty else {
                ensure(seen.insert(entry.number), "a space has a resource twice")?;
                for mut kept in self.kept_values(&entry.name, 1)? {
                    kept.ticks = changed.map(|tick| [tick; 2]);
                    unknown.values.push(kept);
                }
                continue;
            };
            let list = space.resources.list(ty);
            if list.len() > 0 || ty == ComponentType::of::<Time>() {
                return Err(self.twice(ty));
            }
            self.list(list, 1)?;
            // If the save has no tick for the resource, it counts as changed now.
            list.stamp_first(changed.unwrap_or(space.storage.tick()));
        }
        if !unknown.values.is_empty() {
            space.insert_resource(unknown);
        }
        Ok(())
    }

    fn channels(&mut self, space: &mut Space) -> Result {
        let (mut unknown, mut seen) = (UnknownEvents::default(), HashSet::default());
        for _ in 0..self.input.count()? {
            let (entry, progress, count) =
                (self.entry()?, self.input.take::<Progress>()?, self.input.count()?);
            ensure(progress.first.max(progress.lost) < FAR, "an event's number is impossible")?;
            let end = progress.first + count as u64;
            ensure(
                progress.readers.iter().all(|reader| reader.1 <= end),
                "a reader is ahead of its events",
            )?;
            let Some(ty) = entry.ty else {
                ensure(
                    seen.insert((entry.number, progress.removals)),
                    "a space has a channel twice",
                )?;
                let events = self.kept_values(&entry.name, count)?;
                unknown.0.push(KeptChannel { name: entry.name, progress, events });
                continue;
            };
            let mut channel = Channel::new(if progress.removals {
                Topic::Removals(ty)
            } else {
                Topic::Events(ty)
            });
            let log = channel.log.get_mut();
            (log.first, log.lost) = (progress.first, progress.lost);
            self.list(&mut log.events, count)?;
            for (label, next) in &progress.readers {
                let position = channel.subscribe(&Label::new(label));
                channel.readers[position].next = (*next).into();
            }
            match space.channel(channel.topic) {
                None => space.extras().simulated.channels.push(channel),
                // A save rejects two types of the same name only if they have values, so two channels may share a
                // name if one of them is empty.
                Some(_) if count == 0 => {}
                Some(other) if other.log.read().events.len() == 0 => {
                    let topic = channel.topic;
                    *space.open_channel(topic) = channel;
                }
                Some(_) => return Err(self.twice(ty)),
            }
        }
        if !unknown.0.is_empty() {
            space.insert_resource(unknown);
        }
        Ok(())
    }

    pub(crate) fn list(&mut self, list: &mut Table, count: usize) -> Result {
        let ty = list.list_type();
        let mut filling = fill(list, &vec![0; count], &[])?;
        self.values(&mut filling, ty, &|_| None)?;
        filling.finish();
        Ok(())
    }
}

fn fill<'a>(
    table: &'a mut Table,
    indices: &[u32],
    sparse: &[ComponentType],
) -> Result<Filling<'a>> {
    Ok(Filling::new(table, indices, sparse).ok_or(io::Error::from(io::ErrorKind::OutOfMemory))?)
}
