//! Overwriting many spaces with copies of one space.

use std::borrow::BorrowMut;

use rayon::prelude::*;

use crate::{Bundle, ComponentType, Error, Random, Space};

/// How many copies of a space are worth handing to another thread together.
fn task_len(source: &Space) -> usize {
    (2048 / (source.len() + 64)).max(1)
}

/// Resets the chosen spaces to [duplicates](Space::duplicate) of a template, and returns how many it reset.
/// `is_chosen` is given each space with its position.
///
/// A space keeps its name, and the resources of the types in `Keep`: one type, a tuple of them, or `()`. Where it
/// lacks one of those it gets the template's. It keeps its hooks too, and takes the template's only if it has none.
/// Each reset gives it a new identity, so its earlier handles are no longer valid. [`Space::entity_at`] finds the
/// copy of one of the template's entities.
///
/// If the template cannot be copied, nothing changes. A handle inside a component that cannot be changed to point
/// into the new space is [reported](Space::report) to its space.
///
/// ```
/// # use spaces_ecs::{many, prelude::*};
/// let mut template = Space::new("template");
/// template.spawn(());
/// let mut worlds = [Space::new("first"), Space::new("second")];
/// // Each empty world starts again, and keeps its own generator of random numbers.
/// assert_eq!(many::reset::<Random>(&mut worlds, &template, |_, world| world.is_empty())?, 2);
/// assert_eq!(worlds[1].len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn reset<Keep: Bundle>(
    spaces: &mut [impl BorrowMut<Space> + Send],
    template: &Space,
    is_chosen: impl Fn(usize, &Space) -> bool + Sync,
) -> Result<usize, Error> {
    reset_keeping(spaces, template, Keep::contains, is_chosen)
}

/// Like [`reset`], with a function that says which types of resource a space keeps.
pub fn reset_keeping(
    spaces: &mut [impl BorrowMut<Space> + Send],
    template: &Space,
    keeps: impl Fn(ComponentType) -> bool + Sync,
    is_chosen: impl Fn(usize, &Space) -> bool + Sync,
) -> Result<usize, Error> {
    template.check_copy()?;
    let spaces = spaces.par_iter_mut().with_min_len(task_len(template)).map(BorrowMut::borrow_mut);
    let chosen = spaces.enumerate().filter(|(position, space)| is_chosen(*position, space));
    let reset_one = |(_, space): (usize, &mut Space)| {
        if let Err(error) = space.start_again_as(template, &keeps) {
            space.report(error);
        }
    };
    Ok(chosen.map(reset_one).count())
}

/// Makes each space a [fork](Space::fork) of `source`, so that the handles of `source` are valid in it. Each keeps
/// its own name, and gets a [`Random`] that is seeded with `seed(position)`. If `source` cannot be copied, nothing
/// changes.
///
/// ```
/// # use spaces_ecs::{many, prelude::*};
/// let mut game = Space::new("game");
/// let hero = game.spawn(());
/// let mut futures: Vec<_> = (0..100).map(|number| Space::new(format!("future {number}"))).collect();
/// many::fork_into(&mut futures, &game, |position| position as u64)?;
/// assert!(futures[7].contains(hero));
/// assert_eq!(futures[7].resource(), Some(&Random::new(7)));
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
pub fn fork_into(
    spaces: &mut [impl BorrowMut<Space> + Send],
    source: &Space,
    seed: impl Fn(usize) -> u64 + Sync,
) -> Result<(), Error> {
    source.check_copy()?;
    spaces.par_iter_mut().with_min_len(task_len(source)).enumerate().for_each(
        |(position, space)| {
            space.borrow_mut().become_fork_of(source, Random::new(seed(position)));
        },
    );
    Ok(())
}
