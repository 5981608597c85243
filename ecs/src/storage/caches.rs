//! What a storage works out when a reader first asks for it: indexes of values, and the latest order of each sorted
//! query.
//!
//! None of it is simulated state. It is neither copied nor saved, and dropping any of it changes no result.

use std::any::TypeId;

use ahash::HashMap;
use parking_lot::Mutex;

use super::memory::LazyBox;
use super::store::Storage;
use super::value_index::IndexList;

#[derive(Default)]
pub(super) struct Caches {
    pub indexes: LazyBox<IndexList>,
    /// For each sort, the positions of its items in the order that it last gave. The key is a type that is unique to
    /// the sort.
    orders: Mutex<HashMap<TypeId, Vec<u32>>>,
}

impl Storage {
    #[inline]
    pub(super) fn caches(&self) -> &Caches {
        self.extras.get_or_init(Default::default).caches.get_or_init(Default::default)
    }

    #[inline(always)]
    pub(super) fn existing_caches(&self) -> Option<&Caches> {
        self.extras.as_ref()?.caches.as_ref()
    }

    pub(super) fn drop_caches(&mut self) {
        if let Some(extras) = self.extras.as_mut() {
            extras.caches = LazyBox::default();
        }
    }

    /// Takes the order that a sort last gave, which is empty if there was none.
    pub(crate) fn take_order(&self, sort: TypeId) -> Vec<u32> {
        self.caches().orders.lock().remove(&sort).unwrap_or_default()
    }

    pub(crate) fn keep_order(&self, sort: TypeId, order: Vec<u32>) {
        self.caches().orders.lock().insert(sort, order);
    }
}
