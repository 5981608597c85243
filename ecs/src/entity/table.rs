//! Numbers for the handles that a serialised value holds into other spaces.
//!
//! serde sees a handle as one `u64`, which has no room for a space. So while a `HandleTable` is *in scope*, that is,
//! set as the thread's current table, a handle of another space is added to it, and is written as its position there.
//! Such a number has the generation 0, which no entity has, so it cannot be taken for a handle of the space in scope.

use std::cell::RefCell;

use ahash::{HashMap, HashSet};

use super::{Entity, SpaceId};

thread_local! {
    static CURRENT: RefCell<Option<HandleTable>> = const { RefCell::new(None) };
}

/// Handles, each with a number that stands for it.
#[derive(Default)]
pub(crate) struct HandleTable {
    handles: Vec<Entity>,
    /// Each handle's position in `handles`. The key is the handle's fields, since the `Hash` of `Entity` leaves out the
    /// space.
    positions: HashMap<(u32, u16, SpaceId), usize>,
    /// If set, a handle of any other space is an *outsider*, and is written as dangling.
    spaces: Option<HashSet<SpaceId>>,
    lists_outsiders: bool,
    met_outsider: bool,
}

impl HandleTable {
    /// An empty table that takes only the handles of these spaces.
    pub(crate) fn for_spaces(spaces: impl IntoIterator<Item = SpaceId>) -> Self {
        Self { spaces: Some(spaces.into_iter().collect()), ..Self::default() }
    }

    /// A table that starts with these handles, and takes any others.
    pub(crate) fn with_handles(handles: Vec<Entity>) -> Self {
        Self { handles, ..Self::default() }
    }

    pub(crate) fn handles(&self) -> &[Entity] {
        &self.handles
    }

    /// Runs `work` with this as the table of the thread. Like [`SpaceId::scope`], it must not wait on rayon.
    pub(crate) fn scope<R>(&mut self, work: impl FnOnce() -> R) -> R {
        struct Reset<'a> {
            home: &'a mut HandleTable,
            outer: Option<HandleTable>,
        }
        impl Drop for Reset<'_> {
            fn drop(&mut self) {
                *self.home = CURRENT.replace(self.outer.take()).unwrap_or_default();
            }
        }
        let outer = CURRENT.replace(Some(std::mem::take(self)));
        let _reset = Reset { home: self, outer };
        work()
    }

    /// Like [`scope`](Self::scope), but every handle goes through the table, whatever its space.
    pub(crate) fn scope_for_all<R>(&mut self, work: impl FnOnce() -> R) -> R {
        self.scope(|| SpaceId::UNUSED.scope(work))
    }

    /// Runs `work` with every handle written as dangling.
    pub(crate) fn erasing_handles<R>(work: impl FnOnce() -> R) -> R {
        Self::default().scope_for_all(|| {
            CURRENT.take();
            work()
        })
    }

    /// Whether the table in scope has written an outsider as dangling since the last call.
    pub(crate) fn take_met_outsider() -> bool {
        with_current(|table| std::mem::take(&mut table.met_outsider)).unwrap_or(false)
    }

    /// Makes the table in scope take outsiders too, until the result is dropped.
    pub(crate) fn list_outsiders() -> ListingOutsiders {
        with_current(|table| table.lists_outsiders = true);
        ListingOutsiders(())
    }

    fn number(&mut self, handle: Entity) -> u64 {
        // A handle with the generation 0 is of no space. It exists only to keep the keys of a map distinct after their
        // entities are gone.
        let is_outsider = handle.generation != 0
            && self.spaces.as_ref().is_some_and(|all| !all.contains(&handle.space));
        if is_outsider && !self.lists_outsiders {
            self.met_outsider = true;
            return 0;
        }
        // A table that is only read from never needs its positions, so they are filled in here.
        if self.positions.is_empty() {
            self.positions.extend(self.handles.iter().copied().map(key).zip(0..));
        }
        let position = *self.positions.entry(key(handle)).or_insert_with(|| {
            self.handles.push(handle);
            self.handles.len() - 1
        });
        (position as u64 + 1) << 16
    }
}

/// The guard of [`HandleTable::list_outsiders`].
#[must_use]
pub(crate) struct ListingOutsiders(());

impl Drop for ListingOutsiders {
    fn drop(&mut self) {
        with_current(|table| table.lists_outsiders = false);
    }
}

fn key(handle: Entity) -> (u32, u16, SpaceId) {
    (handle.index, handle.generation, handle.space)
}

fn with_current<R>(work: impl FnOnce(&mut HandleTable) -> R) -> Option<R> {
    CURRENT.with_borrow_mut(|table| table.as_mut().map(work))
}

/// The number of a handle that is not of the space in scope. It is 0 unless a table takes the handle.
#[cold]
pub(super) fn number_of(handle: Entity) -> u64 {
    with_current(|table| table.number(handle)).unwrap_or(0)
}

/// Undoes [`number_of`], for any number but 0.
#[cold]
pub(super) fn handle_of(number: u64) -> Entity {
    let position = usize::try_from((number >> 16) - 1).unwrap_or(usize::MAX);
    with_current(|table| table.handles.get(position).copied()).flatten().unwrap_or_default()
}
