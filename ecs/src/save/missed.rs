//! Writes and reads the disabled entities whose changes a system's change filters have not seen yet.
//!
//! Queries skip a disabled entity, so a system does not see its changes until it is enabled again. For each such
//! system and entity, a save holds the tick up to which the system has seen that entity.

use super::error::{Result, corrupt};
use super::read_values::Reader;
use super::write_values::Writer;
use crate::entity::Entity;
use crate::space::Space;
use crate::util::label::Label;

impl Writer<'_> {
    pub(super) fn missed_changes(&mut self, space: &Space) {
        let missed = Vec::from_iter(space.storage.missed_changes());
        let by_reader = missed.chunk_by(|one, next| one.0 == next.0);
        self.put(by_reader.clone().count());
        for missed in by_reader {
            self.put((missed[0].0.text.as_str(), missed.len()));
            missed.iter().for_each(|&(_, entity, seen)| self.put((entity.local(), seen)));
        }
    }
}

impl Reader<'_> {
    pub(super) fn missed_changes(&mut self, space: &mut Space) -> Result {
        for _ in 0..self.input.count()? {
            let reader = Label::new(self.input.take()?);
            for _ in 0..self.input.count()? {
                let (entity, seen) = self.input.take()?;
                let entity = Entity::from_local_in(entity, space.id());
                space.storage.add_missed_change(&reader, entity, seen).map_err(corrupt)?;
            }
        }
        Ok(())
    }
}
