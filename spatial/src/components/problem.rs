//! Reports entities whose shapes are not valid to their space, once and not on every step.

use spaces_ecs::{Entity, Error, Space};

/// Remembers how many entities were left out last time.
#[derive(Debug, Default)]
pub(crate) struct LeftOut(usize);

impl LeftOut {
    /// Takes a fresh [tally](Self::tally), and reports a problem if the count has risen.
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
