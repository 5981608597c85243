//! Writes the structure of a space or a parcel. `read_space` reads the same parts in the same order.
//!
//! A *parcel* is a group of entities in transit between spaces. A *channel* holds the waiting events of one type.
//! An *unknown* or *kept* value is one whose type an earlier load did not know, and which is written back as it
//! came.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::catalogue::answers_to;
use super::error::Result;
use super::unknown::{Kept, KeptChannel, Progress, Unknown, UnknownEvents};
use super::write_values::Writer;
use crate::schema::ComponentType;
use crate::space::{Channel, Outbox, Parcel, Resources, Simulated, Space, Topic};
use crate::storage::{Storage, Table};

impl Writer<'_> {
    pub(super) fn space(&mut self, space: &Space) -> Result {
        let (storage, resources, simulated) = space.state();
        let Simulated {
            channels,
            // Which systems read which events is written as part of the channels and the schedules.
            subscriptions: _,
            cursors,
            schedule_memory,
            outbox,
            // A load rebuilds the indexes of names and relations from the components.
            names: _,
            relations: _,
        } = simulated;
        self.put((space.name(), space.frame_time()));
        space.id().scope(|| {
            self.storage(storage)?;
            self.resources(resources, space)?;
            self.channels(channels, space)
        })?;
        self.put(cursors.iter().len());
        cursors.iter().for_each(|(label, tick)| self.put((label.text.as_str(), tick)));
        space.id().scope(|| self.schedules(schedule_memory.as_deref(), space))?;
        self.outbox(outbox)?;
        self.missed_changes(space);
        self.pause()
    }

    fn outbox(&mut self, outbox: &Outbox) -> Result {
        self.put(outbox.len());
        for letter in outbox.letters() {
            self.put(letter.to.as_str());
            self.parcel(&letter.parcel)?;
            self.put(&letter.parcel.packed_as);
        }
        Ok(())
    }

    pub(super) fn parcel(&mut self, parcel: &Parcel) -> Result {
        parcel.space.id().scope(|| self.storage(&parcel.space.storage))?;
        self.put(parcel.roots.iter().map(|root| root.local()).collect::<Vec<_>>());
        Ok(())
    }

    fn storage(&mut self, storage: &Storage) -> Result {
        let slots = storage.slots();
        self.put((storage.tick(), slots.count(), slots.count() - storage.len()));
        slots.vacant().for_each(|slot| self.put(slot));
        for table in storage.tables() {
            // Rows that differ in their unknown or sparse types belong to different tables of the save.
            let unknown = table.column::<Unknown>().unwrap_or_default();
            let is_like_the_last = |row: usize| {
                table.sparse_types(row).eq(table.sparse_types(row - 1))
                    && unknown.get(row).is_none_or(|kept| have_same_types(kept, &unknown[row - 1]))
            };
            let uniform = unknown.is_empty() && table.types().all(|ty| !ty.is_sparse());
            let breaks =
                (1..if uniform { 0 } else { table.len() }).filter(|&row| !is_like_the_last(row));
            let mut start = 0;
            for end in breaks.chain([table.len()]) {
                self.table(
                    storage,
                    table,
                    start..end,
                    unknown.get(start..end).unwrap_or_default(),
                )?;
                start = end;
            }
        }
        self.put((false, storage.retirement()));
        Ok(())
    }

    /// Writes a range of rows that all have the same types as one table of the save. `unknown` is empty, or has an
    /// entry for each of the rows.
    fn table(
        &mut self,
        storage: &Storage,
        table: &Table,
        rows: Range<usize>,
        unknown: &[Unknown],
    ) -> Result {
        let types = table.archetype().types().chain(table.sparse_types(rows.start));
        // An empty table lists `Unknown` like any other type, so that a load does not merge it with another
        // table.
        let types = types.filter(|&ty| rows.is_empty() || ty != ComponentType::of::<Unknown>());
        let types: Vec<_> = types.collect();
        let kept = unknown.first().map_or(&[][..], |first| &first.values).iter().enumerate();
        let kept =
            kept.filter(|(_, kept)| !types.iter().any(|&ty| answers_to(ty, &kept.block.name)));

        self.put((true, table.reshaped(), types.len() + kept.clone().count()));
        types.iter().for_each(|&ty| self.type_name(ty));
        kept.clone().for_each(|(_, kept)| self.name(&kept.block.name));

        self.put(rows.len());
        let mut previous = 0;
        for indices in table.indices()[rows.clone()].chunks(4096) {
            for &index in indices {
                self.put(index.wrapping_sub(previous).cast_signed());
                self.put(storage.slots().entity(index).generation);
                previous = index;
            }
            self.pause()?;
        }

        for &ty in &types {
            self.values(table, ty, rows.clone())?;
            let ticks = table.tick_lanes(ty, rows.clone());
            self.ticks(ticks.as_ref().map(|[added, changed]| [&**added, &**changed]))?;
        }
        for (position, _) in kept {
            let values: Vec<_> = unknown.iter().map(|row| &row.values[position]).collect();
            self.kept_values(&values, storage.slots().space())?;
            // After a transfer, the ticks (the logical times of addition and change) of an unknown value are still
            // those of another space, which may be later than this space's tick. So they are clamped.
            let lane = |i: usize| {
                values.iter().map(|kept| Some(kept.ticks?[i].min(storage.tick()))).collect()
            };
            let (added, changed): (Option<Vec<_>>, Option<Vec<_>>) = (lane(0), lane(1));
            self.ticks(added.as_deref().zip(changed.as_deref()).map(Into::into))?;
        }
        Ok(())
    }

    fn resources(&mut self, resources: &Resources, space: &Space) -> Result {
        let holders = [ComponentType::of::<Unknown>(), ComponentType::of::<UnknownEvents>()];
        let known = resources.entries.iter();
        let known = known.filter(|(ty, list)| list.len() > 0 && !holders.contains(ty));
        let kept = space.resource::<Unknown>().into_iter().flat_map(|unknown| &unknown.values);
        let kept =
            kept.filter(|kept| !known.clone().any(|&(ty, _)| answers_to(ty, &kept.block.name)));

        self.put(known.clone().count() + kept.clone().count());
        for (ty, list) in known.clone() {
            self.type_name(*ty);
            self.put(list.first_changed());
            self.values(list, *ty, 0..1)?;
        }
        for kept in kept {
            self.name(&kept.block.name);
            self.put(kept.ticks.map(|[_, changed]| changed.min(space.storage.tick())));
            self.kept_values(&[kept], space.id())?;
        }
        Ok(())
    }

    fn channels(&mut self, open: &[Channel], space: &Space) -> Result {
        let implied = space.implied_channels();
        let channels = open.iter().chain(&implied);
        let is_replaced = |kept: &KeptChannel| {
            let mut topics = channels.clone().map(subject);
            topics.any(|(ty, removals)| {
                removals == kept.progress.removals && answers_to(ty, &kept.name)
            })
        };
        let kept = space.resource::<UnknownEvents>().into_iter().flat_map(|unknown| &unknown.0);
        let kept = kept.filter(|kept| !is_replaced(kept));

        self.put(channels.clone().count() + kept.clone().count());
        for channel in channels.clone() {
            let (log, (ty, removals)) = (channel.log.read(), subject(channel));
            let readers = channel.readers.iter();
            let readers = readers
                .map(|reader| (reader.label.text.to_string(), reader.next.load(Relaxed)))
                .collect();
            self.type_name(ty);
            self.put((
                Progress { removals, first: log.first, lost: log.lost, readers },
                log.events.len(),
            ));
            self.values(&log.events, log.events.list_type(), 0..log.events.len())?;
        }
        for kept in kept {
            self.name(&kept.name);
            self.put((&kept.progress, kept.events.len()));
            self.kept_values(&kept.events.iter().collect::<Vec<&Kept>>(), space.id())?;
        }
        Ok(())
    }
}

/// The type that a channel is about, and whether the channel holds removals of that type rather than events.
fn subject(channel: &Channel) -> (ComponentType, bool) {
    match channel.topic {
        Topic::Events(ty) => (ty, false),
        Topic::Removals(ty) => (ty, true),
    }
}

fn have_same_types(a: &Unknown, b: &Unknown) -> bool {
    a.values.iter().map(|kept| &kept.block.name).eq(b.values.iter().map(|kept| &kept.block.name))
}
