//! Writes and reads what systems' change filters have yet to see, apart from the ticks in the tables.
//!
//! The section is a list of labels, each with a list of entities and ticks. Under a system's label are the disabled
//! entities that it has missed. Under a label that begins with [`LOST`] are the parents and targets that have lost a
//! component of one type. Either tick is the last one at which the change had not happened.

use super::error::{Result, corrupt, ensure};
use super::read_values::Reader;
use super::write_values::Writer;
use crate::entity::Entity;
use crate::space::Space;
use crate::storage::{Loss, TypeKey};
use crate::util::label::Label;

/// Begins the label of a type's losses. The type's key follows in hexadecimal.
const LOST: &str = "spaces.lost ";

impl Writer<'_> {
    pub(super) fn missed_changes(&mut self, space: &Space) {
        let missed = Vec::from_iter(space.storage.missed_changes());
        let by_reader = missed.chunk_by(|one, next| one.0 == next.0);
        let last_runs = space.state().2.cursors.iter().map(|(_, tick)| tick);
        let oldest_look = last_runs.chain(missed.iter().map(|&(.., seen)| seen)).min();
        let mut losses = oldest_look.map_or(Vec::new(), |tick| space.storage.unseen_losses(tick));
        losses.sort_by_key(|loss| loss.ty.0);
        let by_type = losses.chunk_by(|one, next| one.ty == next.ty);

        self.put(by_reader.clone().count() + by_type.clone().count());
        for missed in by_reader {
            self.put((missed[0].0.text.as_str(), missed.len()));
            missed.iter().for_each(|&(_, entity, seen)| self.put((entity.local(), seen)));
        }
        for losses in by_type {
            self.put((format!("{LOST}{:x}", losses[0].ty.0).as_str(), losses.len()));
            losses.iter().for_each(|loss| self.put((loss.entity.local(), loss.tick - 1)));
        }
    }
}

impl Reader<'_> {
    pub(super) fn missed_changes(&mut self, space: &mut Space) -> Result {
        let mut losses = Vec::new();
        for _ in 0..self.input.count()? {
            let label: &str = self.input.take()?;
            let lost_type =
                label.strip_prefix(LOST).and_then(|key| u64::from_str_radix(key, 16).ok());
            let reader = Label::new(label);
            for _ in 0..self.input.count()? {
                let (entity, seen): (_, u64) = self.input.take()?;
                let entity = Entity::from_local_in(entity, space.id());
                if let Some(key) = lost_type {
                    let is_possible = space.contains(entity) && seen < space.storage.tick();
                    ensure(is_possible, "the removal of a component is impossible")?;
                    losses.push(Loss { entity, ty: TypeKey(key), tick: seen + 1 });
                } else {
                    space.storage.add_missed_change(&reader, entity, seen).map_err(corrupt)?;
                }
            }
        }
        losses.sort_by_key(|loss| loss.tick);
        space.storage.set_losses(&losses);
        Ok(())
    }
}
