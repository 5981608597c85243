//! An index whose updates are queued and applied in batches.
//!
//! An update of a large hash table waits for a cache miss. Updates that are applied together can prefetch, so their
//! misses overlap. The queue is applied when it is full, and before any read, so a reader never sees a stale index.

use std::sync::OnceLock;

use parking_lot::Mutex;

/// The queue is applied once it has this many updates.
pub(super) const BATCH: usize = 64;

/// An index `T`, and a queue of `Update`s for it. The index is in `current` or in `outdated`, and never in both.
pub(super) struct Batched<T, Update> {
    current: OnceLock<T>,
    /// The index while it lacks the updates in the queue. The lock lets the first of several readers take it.
    outdated: Mutex<Option<T>>,
    /// Once the index is current again, these updates have been applied and only wait to be cleared.
    queue: Vec<Update>,
}

impl<T: Default, Update> Default for Batched<T, Update> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T, Update> Batched<T, Update> {
    pub(super) fn new(index: T) -> Self {
        Self { current: OnceLock::from(index), outdated: Mutex::new(None), queue: Vec::new() }
    }

    /// The index, after `apply` has been called with the queued updates, if there are any. If an earlier `apply` has
    /// panicked, the index is lost, and `rebuild` makes a new one.
    #[inline]
    pub(super) fn get(
        &self,
        apply: impl FnOnce(&mut T, &[Update]),
        rebuild: impl FnOnce() -> T,
    ) -> &T {
        self.current.get_or_init(|| {
            let Some(mut index) = self.outdated.lock().take() else { return rebuild() };
            apply(&mut index, &self.queue);
            index
        })
    }

    /// The index, unless it is waiting for queued updates to be applied.
    #[inline]
    pub(super) fn current_mut(&mut self) -> Option<&mut T> {
        self.current.get_mut()
    }

    /// The queue, to add updates to. If it is full, `apply` is first called with its updates, and it is cleared.
    #[inline(always)]
    pub(super) fn queue(&mut self, apply: impl FnOnce(&mut T, &[Update])) -> &mut Vec<Update> {
        if self.current.get_mut().is_some() || self.queue.len() >= BATCH {
            self.begin_batch(apply);
        }
        &mut self.queue
    }

    #[inline(never)]
    fn begin_batch(&mut self, apply: impl FnOnce(&mut T, &[Update])) {
        let outdated = self.outdated.get_mut();
        if let Some(index) = self.current.take() {
            *outdated = Some(index);
        } else if let Some(index) = outdated {
            apply(index, &self.queue);
        }
        self.queue.clear();
    }
}
