//! How a [`Walk`] goes through the standard containers.
//!
//! A walk visits each entity handle in a value. When it prunes a relation, it also removes the items whose handles
//! are *dead*, meaning that their entities are gone. [`Job`] lists what a walk can do.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasher, Hash};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::walk::{DanglingKeys, Job, Walk};
use crate::entity::Entity;

/// A container whose type argument number `POSITION` is `Part`.
pub trait Contains<Part: ?Sized, const POSITION: usize> {
    /// Calls `visit` on each `Part` in the container, and removes the items in which pruning finds a dead handle.
    fn each(&mut self, walk: &mut Walk<'_>, visit: impl Fn(&mut Part, &mut Walk<'_>));
}

macro_rules! contains {
    ($position:literal [$($generics:tt)*] $container:ty: $part:ty,
     |$this:ident, $walk:ident, $visit:ident| $body:expr) => {
        impl<$($generics)*> Contains<$part, $position> for $container {
            #[inline]
            fn each(&mut self, $walk: &mut Walk<'_>, $visit: impl Fn(&mut $part, &mut Walk<'_>)) {
                let $this = self;
                $body
            }
        }
    };
}

// These containers cannot be empty, so a dead handle in one is left for the enclosing container to
// drop.
contains!(0 [T: ?Sized] Box<T>: T, |this, walk, visit| visit(this, walk));
contains!(0 [T, E] Result<T, E>: T, |this, walk, visit| if let Ok(value) = this {
    visit(value, walk);
});
contains!(1 [T, E] Result<T, E>: E, |this, walk, visit| if let Err(error) = this {
    visit(error, walk);
});

contains!(0 [T] Option<T>: T, |this, walk, visit| {
    this.take_if(|item| !walk.keeps::<T>(|walk| visit(item, walk)));
});

macro_rules! lists {
    ($($list:ident),*) => {$(
        contains!(0 [T] $list<T>: T, |this, walk, visit| {
            if !matches!(walk.job, Job::Forget { .. }) {
                return this.retain_mut(|item| walk.keeps::<T>(|walk| visit(item, walk)));
            }
            match walk.items_to_forget(this.iter_mut(), visit)[..] {
                [] => {}
                [position] => drop(this.remove(position)),
                ref going => {
                    let mut goes = (0..this.len()).map(|position| going.binary_search(&position).is_ok());
                    this.retain(|_| goes.next() == Some(false));
                }
            }
        });
    )*};
}
lists!(Vec, VecDeque);

contains!(0 [T] Box<[T]>: T, |this, walk, visit| {
    if !matches!(walk.job, Job::Prune(_)) {
        return this.iter_mut().for_each(|item| visit(item, walk));
    }
    let mut items = std::mem::take(this).into_vec();
    items.each(walk, visit);
    *this = items.into();
});
contains!(0 [T] LinkedList<T>: T, |this, walk, visit| {
    this.extract_if(|item| !walk.keeps::<T>(|walk| visit(item, walk))).for_each(drop);
});
contains!(0 [T: Ord] BinaryHeap<T>: T, |this, walk, visit| {
    let mut items = std::mem::take(this).into_vec();
    items.each(walk, visit);
    *this = items.into();
});
contains!(1 [K: Ord, V] BTreeMap<K, V>: V, |this, walk, visit| {
    this.retain(|_, value| walk.keeps::<(K, V)>(|walk| visit(value, walk)));
});
contains!(1 [K, V, S] HashMap<K, V, S>: V, |this, walk, visit| {
    this.retain(|_, value| walk.keeps::<(K, V)>(|walk| visit(value, walk)));
});

contains!(0 [K: Ord + Any, V] BTreeMap<K, V>: K, |this, walk, visit| {
    if let Some(dead) = keys_to_forget::<K, V>(walk, this.len()) {
        return dead.for_each(|key| _ = this.remove(key));
    }
    if keys_stay_in_place::<K>(walk) {
        return this.retain(|key, _| keeps_key::<(K, V)>(key, walk));
    }
    *this = rekeyed(std::mem::take(this), walk, visit).collect();
});
contains!(0 [K: Ord + Any] BTreeSet<K>: K, |this, walk, visit| {
    if let Some(dead) = keys_to_forget::<K, ()>(walk, this.len()) {
        return dead.for_each(|key| _ = this.remove(key));
    }
    if keys_stay_in_place::<K>(walk) {
        return this.retain(|key| keeps_key::<K>(key, walk));
    }
    let entries = std::mem::take(this).into_iter().map(|key| (key, ()));
    *this = rekeyed(entries, walk, visit).map(|(key, ())| key).collect();
});
contains!(0 [K: Eq + Hash + Any, V, S: BuildHasher] HashMap<K, V, S>: K, |this, walk, visit| {
    if let Some(dead) = keys_to_forget::<K, V>(walk, this.len()) {
        return dead.for_each(|key| _ = this.remove(key));
    }
    if keys_stay_in_place::<K>(walk) {
        return this.retain(|key, _| keeps_key::<(K, V)>(key, walk));
    }
    let entries = rekeyed(this.drain(), walk, visit);
    this.extend(entries);
});
contains!(0 [K: Eq + Hash + Any, S: BuildHasher] HashSet<K, S>: K, |this, walk, visit| {
    if let Some(dead) = keys_to_forget::<K, ()>(walk, this.len()) {
        return dead.for_each(|key| _ = this.remove(key));
    }
    if keys_stay_in_place::<K>(walk) {
        return this.retain(|key| keeps_key::<K>(key, walk));
    }
    let entries = rekeyed(this.drain().map(|key| (key, ())), walk, visit);
    this.extend(entries.map(|(key, ())| key));
});

/// The dead keys to remove from a map or set of `len` entries, if that can be done without visiting
/// the other entries.
fn keys_to_forget<'a, K: Any, V>(
    walk: &mut Walk<'a>,
    len: usize,
) -> Option<impl Iterator<Item = &'a K> + use<'a, K, V>> {
    // A map's value that could hold a handle might point at a living target, which removing the
    // entry would lose.
    if !keys_stay_in_place::<K>(walk)
        || std::mem::needs_drop::<V>()
        || size_of::<V>() >= size_of::<Entity>()
    {
        return None;
    }
    Some(walk.keys_to_forget(len)?.iter().filter_map(|handle| (handle as &dyn Any).downcast_ref()))
}

/// Whether the key type is `Entity` itself and the walk will not replace any handle, so that no entry needs to be
/// reinserted.
fn keys_stay_in_place<K: Any>(walk: &Walk<'_>) -> bool {
    std::any::TypeId::of::<K>() == std::any::TypeId::of::<Entity>()
        && !matches!(walk.job, Job::Replace(_))
}

fn keeps_key<Entry>(key: &dyn Any, walk: &mut Walk<'_>) -> bool {
    let mut handle: Entity = *key.downcast_ref().expect("the keys are handles");
    walk.keeps::<Entry>(|walk| walk.handle(&mut handle))
}

/// Walks the keys of some entries. A key decides its entry's position in the container, so entries
/// are taken out before their keys are changed.
fn rekeyed<K, V, E: IntoIterator<Item = (K, V)>, F: Fn(&mut K, &mut Walk<'_>)>(
    entries: E,
    walk: &mut Walk<'_>,
    visit: F,
) -> std::vec::IntoIter<(K, V)> {
    let mut dangling = DanglingKeys::new();
    let ranked = entries.into_iter().map(|(mut key, value)| {
        let mut rank = 0;
        let mut note = |handle: Entity| {
            dangling.avoid(handle);
            rank = xxh3_64_with_seed(&handle.local().to_le_bytes(), rank);
        };
        visit(&mut key, &mut Walk::new(Job::Visit(&mut note)));
        (rank, key, value)
    });
    let mut ranked = Vec::from_iter(ranked);
    // A key whose entity is not transferred is given the next unused dangling handle. The entries are sorted so
    // that which key gets which does not depend on the order of a hash map.
    ranked.sort_by_key(|&(rank, ..)| rank);

    let outer = walk.keys.replace(dangling);
    ranked.retain_mut(|(_, key, _)| walk.keeps::<(K, V)>(|walk| visit(key, walk)));
    walk.keys = outer;
    Vec::from_iter(ranked.into_iter().map(|(_, key, value)| (key, value))).into_iter()
}
