//! Copying one type's values from many spaces into one array, and back.

use std::any::type_name;
use std::borrow::{Borrow, BorrowMut};
use std::slice;

use rayon::prelude::*;

use crate::{Component, Error, Space};

/// Fewer spaces and values than this are not worth handing to another thread.
const TASK: usize = 4096;

/// The values of one type from many spaces, one space after another. Keep it between calls, so that its allocations
/// are reused.
///
/// ```
/// # use spaces_ecs::{many::Gathered, prelude::*};
/// #[derive(Component, Clone, Copy)]
/// struct Age(u32);
///
/// let mut ponds = [Space::new("small"), Space::new("large")];
/// ponds[0].spawn(Age(1));
/// ponds[1].spawn_batch([Age(2), Age(3)]);
/// let mut ages = Gathered::<Age>::new();
/// ages.gather(&ponds);
/// assert_eq!((ages.offsets(), ages.of(1)[0].0), (&[0, 1, 3][..], 2));
/// ```
#[derive(Clone, Debug)]
pub struct Gathered<T> {
    values: Vec<T>,
    offsets: Vec<usize>,
}

impl<T: Component + Clone> Gathered<T> {
    /// The values of no spaces.
    pub fn new() -> Self {
        Self { values: Vec::new(), offsets: vec![0] }
    }

    /// Replaces the values with the components `T` of these spaces, each space's in the order of a query. Like a
    /// query, it leaves out disabled entities.
    pub fn gather(&mut self, spaces: &[impl Borrow<Space> + Sync]) -> &[T] {
        self.fill(
            spaces,
            |space| space.view::<&T>().count(),
            |space| space.view::<&T>().iter().next().cloned(),
            |space, mut values| {
                let (mut view, mut fits) = (space.view::<&T>(), true);
                let mut copy = |from: &[T]| match values.split_off_mut(..from.len()) {
                    Some(to) => to.clone_from_slice(from),
                    None => fits = false,
                };
                if T::SPARSE {
                    view.for_each(|value| copy(slice::from_ref(value)));
                } else {
                    view.for_each_dense_slice(copy);
                }
                fits && values.is_empty()
            },
        )
    }

    /// Replaces the values with the resource `T` of each of these spaces that has one.
    pub fn gather_resource(&mut self, spaces: &[impl Borrow<Space> + Sync]) -> &[T] {
        self.fill(
            spaces,
            |space| space.resource::<T>().is_some().into(),
            |space| space.resource().cloned(),
            |space, values| match (space.resource::<T>(), values) {
                (Some(from), [to]) => {
                    to.clone_from(from);
                    true
                }
                (None, []) => true,
                _ => false,
            },
        )
    }

    /// Replaces the values with those of `spaces`. `count` gives a space's number of values. `sample` gives any one
    /// of a space's values, which serves as a placeholder when the array grows. `copy` writes a space's values into
    /// a slice, and returns false if their number differs from the slice's length.
    #[inline]
    fn fill<S: Borrow<Space> + Sync>(
        &mut self,
        spaces: &[S],
        count: impl Fn(&Space) -> usize + Sync,
        sample: impl Fn(&Space) -> Option<T>,
        copy: impl Fn(&Space, &mut [T]) -> bool + Sync,
    ) -> &[T] {
        // The spaces often have as many values as last time, and then need not be counted first.
        if self.offsets.len() == spaces.len() + 1
            && self.offsets[spaces.len()] == self.values.len()
            && copy_out(spaces, &self.offsets, &mut self.values, &copy)
        {
            return &self.values;
        }

        self.offsets.truncate(1);
        if spaces.len() > TASK {
            self.offsets.par_extend(
                spaces.par_iter().with_min_len(TASK).map(|space| count(space.borrow())),
            );
        } else {
            self.offsets.extend(spaces.iter().map(|space| count(space.borrow())));
        }
        let mut total = 0;
        for offset in &mut self.offsets {
            total += *offset;
            *offset = total;
        }
        self.values.truncate(total);
        if self.values.len() < total {
            let filler = spaces.iter().find_map(|space| sample(space.borrow()));
            self.values.resize(total, filler.expect("some space has a value"));
        }
        copy_out(spaces, &self.offsets, &mut self.values, &copy);
        &self.values
    }

    /// All the values.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// All the values, to change before they are [scattered](scatter).
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// Where each space's values begin, followed by how many there are in all.
    pub fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    /// The values of the space at a position.
    ///
    /// # Panics
    /// If there was no such space.
    pub fn of(&self, position: usize) -> &[T] {
        &self.values[self.offsets[position]..self.offsets[position + 1]]
    }
}

impl<T: Component + Clone> Default for Gathered<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Calls `copy` for each space with its part of `values`, in parallel if there is enough work. Returns whether
/// every call returned true. `offsets` has one more item than `spaces`, and `values[0]` corresponds to
/// `offsets[0]`.
fn copy_out<S: Borrow<Space> + Sync, T: Send>(
    spaces: &[S],
    offsets: &[usize],
    mut values: &mut [T],
    copy: &(impl Fn(&Space, &mut [T]) -> bool + Sync),
) -> bool {
    if spaces.len() > 1 && spaces.len() + values.len() > TASK {
        let half = spaces.len() / 2;
        let (earlier, later) = values.split_at_mut(offsets[half] - offsets[0]);
        let (first, second) = rayon::join(
            || copy_out(&spaces[..half], &offsets[..=half], earlier, copy),
            || copy_out(&spaces[half..], &offsets[half..], later, copy),
        );
        return first && second;
    }
    spaces.iter().zip(offsets.array_windows()).all(|(space, &[start, end])| {
        copy(
            space.borrow(),
            values.split_off_mut(..end - start).expect("the offsets are within the values"),
        )
    })
}

/// Overwrites the components `T` of some spaces from one array, in the order in which [`Gathered::gather`] reads
/// them. If the array's length differs from the number of components, it is an error and nothing changes.
///
/// ```
/// # use spaces_ecs::{many, prelude::*};
/// #[derive(Component, Clone)]
/// struct Thrust(f32);
///
/// let mut worlds = [Space::new("first"), Space::new("second")];
/// let rockets = worlds.each_mut().map(|world| world.spawn(Thrust(0.0)));
/// many::scatter(&mut worlds, &[Thrust(1.0), Thrust(2.0)])?;
/// assert_eq!(worlds[1].get::<Thrust>(rockets[1])?.0, 2.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn scatter<T: Component + Clone>(
    spaces: &mut [impl BorrowMut<Space> + Send + Sync],
    values: &[T],
) -> Result<(), Error> {
    // The spaces are cut into parts, which are counted first so that each knows where its values begin.
    const PARTS: usize = 64;
    let part_len =
        spaces.len().div_ceil(PARTS.min(1 + (spaces.len() + values.len()) / TASK)).max(1);
    let mut starts = [0; PARTS + 1];
    starts[1..].par_iter_mut().zip(spaces.par_chunks(part_len)).for_each(|(count, part)| {
        *count = part.iter().map(|space| space.borrow().view::<&T>().count()).sum();
    });
    for part in 0..PARTS {
        starts[part + 1] += starts[part];
    }
    check_count::<T>(starts[PARTS], values)?;
    spaces.par_chunks_mut(part_len).zip(&starts).for_each(|(part, &start)| {
        let mut values = &values[start..];
        let mut copy = |to: &mut [T]| {
            to.clone_from_slice(values.split_off(..to.len()).expect("they were counted"))
        };
        for space in part {
            let mut components = space.borrow_mut().query::<&mut T>();
            if T::SPARSE {
                components.for_each(|component| copy(slice::from_mut(component)));
            } else {
                components.for_each_dense_slice(&mut copy);
            }
        }
    });
    Ok(())
}

/// Sets the resource `T` of `spaces[i]` to `values[i]`, whether or not the space had one. If there are more or
/// fewer values than spaces, it is an error and nothing changes.
///
/// ```
/// # use spaces_ecs::{many, prelude::*};
/// let mut worlds = [Space::new("first"), Space::new("second")];
/// many::scatter_resource(&mut worlds, &[Random::new(1), Random::new(2)])?;
/// assert_eq!(worlds[1].resource(), Some(&Random::new(2)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn scatter_resource<T: Component + Clone>(
    spaces: &mut [impl BorrowMut<Space> + Send],
    values: &[T],
) -> Result<(), Error> {
    check_count::<T>(spaces.len(), values)?;
    spaces.par_iter_mut().zip(values).with_min_len(TASK / 4).for_each(|(space, value)| {
        let space = space.borrow_mut();
        match space.resource_mut::<T>() {
            Some(resource) => resource.clone_from(value),
            None => _ = space.insert_resource(value.clone()),
        }
    });
    Ok(())
}

fn check_count<T>(needed: usize, values: &[T]) -> Result<(), Error> {
    if needed != values.len() {
        return Err(Error::WrongCount { component: type_name::<T>(), needed, given: values.len() });
    }
    Ok(())
}
