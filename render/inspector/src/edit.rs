//! The changes that the panels can ask for, and undo, which keeps a fork (a copy) of the space from before each change.

use spaces_ecs::{ComponentType, Entity, Error, Space, Value};

/// The most undo steps that are kept. Each step is a copy of the whole space.
const MOST_UNDOS: usize = 32;

pub(crate) enum Edit {
    Patch(Entity, ComponentType, Value),
    Add(Entity, ComponentType),
    Remove(Entity, ComponentType),
    Rename(Entity, String),
    Spawn { parent: Option<Entity> },
    Despawn(Entity),
    Reparent { child: Entity, parent: Option<Entity> },
    Undo,
    Redo,
}

#[derive(Default)]
pub(crate) struct History {
    /// The state of the space before each edit, with the latest last.
    before: Vec<Space>,
    undone: Vec<Space>,
    /// Whether the last edit was part of a drag that is still going on. A whole drag is one undo step.
    pub is_mid_drag: bool,
}

impl History {
    pub fn can_undo(&self) -> bool {
        !self.before.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.undone.is_empty()
    }

    /// Applies an edit and records it for undo. The error is a message for the user.
    pub fn make(
        &mut self,
        edit: Edit,
        space: &mut Space,
        picked: &mut Option<Entity>,
    ) -> Result<(), String> {
        let is_new = !self.is_mid_drag && !matches!(edit, Edit::Undo | Edit::Redo);
        let before = is_new.then(|| space.fork());
        let outcome = match edit {
            Edit::Patch(entity, ty, value) => space.patch(entity, ty, &value),
            Edit::Add(entity, ty) => space.insert_value(entity, ty, &Value::None),
            Edit::Remove(entity, ty) => space.remove_type(entity, ty),
            Edit::Rename(entity, name) if name.is_empty() => space.remove_name(entity),
            Edit::Rename(entity, name) => space.set_name(entity, &name),
            Edit::Spawn { parent } => {
                let entity = *picked.insert(space.spawn(()));
                parent.map_or(Ok(()), |parent| space.set_parent(entity, parent))
            }
            Edit::Despawn(entity) => space.despawn(entity),
            Edit::Reparent { child, parent: Some(parent) } => space.set_parent(child, parent),
            Edit::Reparent { child, parent: None } => space.remove_parent(child),
            Edit::Undo => exchange(space, &mut self.before, &mut self.undone),
            Edit::Redo => exchange(space, &mut self.undone, &mut self.before),
        };
        outcome.map_err(|error| error.to_string())?;
        if let Some(before) = before {
            self.undone.clear();
            self.before.push(before.map_err(|error| format!("That cannot be undone: {error}"))?);
            self.before.drain(..self.before.len().saturating_sub(MOST_UNDOS));
        }
        Ok(())
    }
}

/// Restores the space to the last state in `from`, and pushes its previous state onto `to`.
fn exchange(space: &mut Space, from: &mut Vec<Space>, to: &mut Vec<Space>) -> Result<(), Error> {
    let Some(wanted) = from.pop() else { return Ok(()) };
    let now = space.fork()?;
    space.restore(&wanted)?;
    to.push(now);
    Ok(())
}
