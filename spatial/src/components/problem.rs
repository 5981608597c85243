//! Reports an error to a space when entities are left out of its spatial index or its collisions because their shapes
//! are not valid. The error is reported once, and not on every step.

use spaces_ecs::{Entity, Error, Space};

/// Remembers how many entities were left out last time.
#[derive(Debug, Default)]
pub(crate) struct LeftOut(usize);

impl LeftOut {
    /// Takes a new [tally](Self::tally) of the entities that are left out, and reports an error to the space if the
    /// count has risen. `what` is the name of the shape's component, for the message.
    pub(crate) fn check(
        &mut self,
        space: &mut Space,
        what: &str,
        (count, last): (usize, Option<Entity>),
    ) {
        let before = std::mem::replace(&mut self.0, count);
        if count > before
            && let Some(last) = last
        {
            let others = if count > 1 {
                format!(", with {} more like it", count - 1)
            } else {
                String::new()
            };
            let subject = space.subject(last);
            space.report(Error::other(format!(
                "{subject} is left out{others}: its Transform or {what} is NaN, infinite or inside out"
            )));
        }
    }

    /// The number of entities, and the last of them.
    pub(crate) fn tally(entities: impl Iterator<Item = Entity>) -> (usize, Option<Entity>) {
        entities.fold((0, None), |(count, _), entity| (count + 1, Some(entity)))
    }
}
