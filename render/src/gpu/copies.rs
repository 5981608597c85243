//! A cache of the GPU's copies of one kind of asset.
//!
//! A copy is freed when its asset is replaced or removed, or when it has not been drawn for a
//! while. An asset that is needed again after that is kept longer the next time, so that turning
//! the camera away and back does not upload it each time.

use std::hash::Hash;

use ahash::HashMap;

use super::IDLE_CALLS;
use crate::{
    assets::{Asset, Assets},
    handle::Handle,
};

/// However often an asset has been uploaded again, its copy is freed after this many render calls
/// that did not draw it.
const MOST_IDLE_CALLS: u64 = 64 * IDLE_CALLS;

/// The cache. `Form` distinguishes several copies of one asset, such as a texture's sRGB and linear
/// copies.
pub(super) struct Copies<T, Form, C> {
    entries: HashMap<(Handle<T>, Form), Entry<C>>,
}

struct Entry<C> {
    /// The stamp (version number) of the asset that the copy was made from.
    stamp: u64,
    /// `None` once it has been freed.
    copy: Option<C>,
    /// The last render call that drew the copy.
    last_call: u64,
    /// For how many calls after `last_call` the copy is kept.
    idle_calls: u64,
}

impl<T: Asset, Form: Copy + Eq + Hash, C> Copies<T, Form, C> {
    pub fn new() -> Self {
        Self { entries: HashMap::default() }
    }

    pub fn get(&self, key: (Handle<T>, Form)) -> Option<&C> {
        self.entries.get(&key)?.copy.as_ref()
    }

    /// Notes that this call of the renderer draws a copy, and returns the copy if there is one.
    pub fn touch(&mut self, key: (Handle<T>, Form), call: u64) -> Option<&C> {
        let entry = self.entries.get_mut(&key)?;
        entry.last_call = call;
        entry.copy.as_ref()
    }

    pub fn insert(&mut self, key: (Handle<T>, Form), stamp: u64, copy: C, call: u64) {
        let idle_calls = match self.entries.get(&key) {
            Some(freed) => MOST_IDLE_CALLS.min(4 * freed.idle_calls),
            None => IDLE_CALLS,
        };
        self.entries.insert(key, Entry { stamp, copy: Some(copy), last_call: call, idle_calls });
    }

    /// Frees the copies whose assets have been replaced or removed.
    pub fn free_stale(&mut self, assets: &Assets) {
        self.entries.retain(|&(handle, _), entry| {
            assets.stamped(handle).is_ok_and(|(stamp, _)| stamp == entry.stamp)
        });
    }

    /// Frees each copy for which `should_free` returns true. Its second argument says whether the
    /// copy has gone undrawn for too long, as of `call`.
    pub fn free_if(&mut self, call: u64, should_free: impl Fn(&C, bool) -> bool) {
        for entry in self.entries.values_mut() {
            let is_idle = call - entry.last_call > entry.idle_calls;
            entry.copy.take_if(|copy| should_free(copy, is_idle));
        }
    }
}
