//! Finding entities by the value of an indexed component.

use std::fmt;
use std::hash::Hash;

use super::state::Space;
use crate::component::Component;
use crate::entity::Entity;
use crate::storage::{Holders, Storage};

/// Finds the entities that have a given value of a component marked `#[component(indexed)]`, in time proportional to
/// the number found. Take one as a system's parameter, where it conflicts with no other parameter, or get one from
/// [`Space::lookup`].
///
/// It is never out of date, because an indexed component changes by `insert` and not through `&mut`. Like a search by
/// name, it also finds disabled entities. The first look-up in a space, or in a new fork or load, builds the index.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component, PartialEq, Eq, Hash)]
/// #[component(indexed)]
/// struct Cell(i32, i32);
///
/// let mut board = Space::new("board");
/// let (rook, pawn) = (board.spawn(Cell(0, 0)), board.spawn(Cell(3, 4)));
/// assert_eq!(board.lookup().get(&Cell(3, 4)), Some(pawn));
/// board.insert(rook, Cell(3, 4))?;
/// assert!(board.lookup().all(&Cell(3, 4)).eq([rook, pawn]));
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
pub struct Lookup<'s, T> {
    index: &'s Holders<T>,
    storage: &'s Storage,
}

impl<'s, T: Component + Hash + Eq> Lookup<'s, T> {
    /// The entity that has this value. If several do, it is the one with the lowest handle.
    #[inline(always)]
    pub fn get(&self, value: &T) -> Option<Entity> {
        self.index.lowest(self.storage, value).map(|holder| self.storage.slots().entity(holder))
    }

    /// Calls `f` with what [`get`](Self::get) gives for each value, in order. In a large space this is faster than a
    /// loop, because the cache misses of several look-ups overlap.
    #[inline]
    pub fn get_each(&self, values: &[T], mut f: impl FnMut(Option<Entity>)) {
        let entity = |holder| self.storage.slots().entity(holder);
        self.index.lowest_of_each(self.storage, values, |holder| f(holder.map(entity)));
    }

    /// All the entities that have this value, in ascending order.
    #[inline]
    pub fn all(&self, value: &T) -> impl Iterator<Item = Entity> + Clone + use<'s, T> {
        let slots = self.storage.slots();
        self.index.all(self.storage, value).map(|holder| slots.entity(holder))
    }
}

impl<T> fmt::Debug for Lookup<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<Self>())
    }
}

impl Space {
    /// Finds entities by their values of the indexed component `T`. See [`Lookup`].
    #[inline]
    pub fn lookup<T: Component>(&self) -> Lookup<'_, T> {
        const { assert!(T::INDEXED, "this needs a component marked #[component(indexed)]") };
        Lookup { index: self.storage.value_index(), storage: &self.storage }
    }
}
