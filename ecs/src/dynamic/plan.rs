//! Spawning single entities quickly, from a list of types that was checked in advance.
#![allow(unsafe_code)]

use std::hint::assert_unchecked;

use crate::schema::{Archetype, Lane};
use crate::{ComponentType, Entity, Space, Time};

/// The archetype and column offsets for a list of types. It does for types that are known only at run time what a
/// tuple's [`Bundle`](crate::Bundle) does at compile time, and works in any space.
pub struct SpawnPlan {
    archetype: &'static Archetype,
    /// The column of each type, in the order in which the types were given.
    lanes: Box<[Lane]>,
}

impl SpawnPlan {
    /// Returns `None` if spawning these types takes more than storing their values in a table row, for example because
    /// one is sparse or indexed. [`spawn`](super::spawn) handles every list, and reports mistakes.
    pub fn new(types: &[ComponentType]) -> Option<Self> {
        let mut archetype = Archetype::empty();
        for &ty in types {
            let is_reserved = ty.descriptor().managed || ty == ComponentType::of::<Time>();
            let lacks_required = ty.required().any(|required| !types.contains(&required));
            if is_reserved
                || lacks_required
                || ty.is_sparse()
                || ty.has_index()
                || archetype.has(ty)
            {
                return None;
            }
            archetype = archetype.with(ty);
        }
        let lane_of = |&ty: &ComponentType| {
            Some(archetype.columns.iter().find(|column| column.ty == ty)?.lane)
        };
        Some(Self { archetype, lanes: types.iter().map(lane_of).collect::<Option<_>>()? })
    }

    /// Spawns one entity, and takes ownership of its values. Returns `None`, and takes nothing, if the space may have a
    /// hook for one of the types.
    ///
    /// # Safety
    /// `values` yields a pointer to a value of each of the plan's types, in order. One of size zero may be null.
    #[inline(always)]
    pub unsafe fn spawn(
        &self,
        space: &mut Space,
        values: impl ExactSizeIterator<Item = *const u8>,
    ) -> Option<Entity> {
        if space
            .callbacks()
            .is_some_and(|callbacks| callbacks.hooked & self.archetype.signature != 0)
        {
            return None;
        }
        // SAFETY: the caller's contract, and `new` has listed each column of the archetype once. A living entity's
        // generation is never 0. The two `assert_unchecked` hints let the compiler remove several checks from the
        // caller.
        unsafe {
            assert_unchecked(self.lanes.len() == values.len());
            let cells = self.lanes.iter().copied().zip(values);
            let entity = space.storage.spawn_one_moved(self.archetype, cells);
            assert_unchecked(entity.generation != 0);
            Some(entity)
        }
    }
}
