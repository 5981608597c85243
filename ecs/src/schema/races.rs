//! Tests in which loom explores every interleaving of threads that create and look up archetypes at once. An *edge*
//! is a cached pointer from one archetype to the one with a component added or removed.
//!
//! loom checks only accesses that go through its own types, so each test reads a loom value that the other thread
//! created: the edges of a new archetype, or the entries of a newly grown hash table of edges.

use std::ptr;
use std::sync::LazyLock;

use loom::thread;

use super::{Archetype, ComponentType};
use crate::component::descriptor::Description;

/// Three types, of which the first and the last collide in the hash table of edges.
fn types() -> [ComponentType; 3] {
    static TYPES: LazyLock<[ComponentType; 3]> = LazyLock::new(|| {
        let new = |_| ComponentType::new(Description::<u32>::new("Number", &[], 0).0);
        let all: [_; 5] = std::array::from_fn(new);
        assert_eq!(all[0].id(), 0, "other tests have made types");
        [all[0], all[1], all[4]]
    });
    *TYPES
}

#[test]
fn two_threads_that_want_one_set_get_one_archetype() {
    let [a, b, _] = types();
    loom::model(move || {
        let empty = Archetype::new_catalogue();
        let other = thread::spawn(move || empty.with(a).with(b));
        let mine = empty.with(b).with(a);
        assert!(ptr::eq(mine, other.join().unwrap()));
        assert!(mine.types().eq([a, b]));
        let mut ids = [empty, empty.with(a), empty.with(b), mine].map(|archetype| archetype.id);
        ids.sort_unstable();
        assert_eq!(ids, [0, 1, 2, 3]);
    });
}

#[test]
fn an_archetype_is_whole_when_an_edge_leads_to_it() {
    let [a, ..] = types();
    loom::model(move || {
        let empty = Archetype::new_catalogue();
        let there_and_back = move || assert!(ptr::eq(empty.with(a).without(a), empty));
        let other = thread::spawn(there_and_back);
        there_and_back();
        other.join().unwrap();
    });
}

#[test]
fn a_reader_races_the_growth_of_an_array_of_edges() {
    let [a, b, c] = types();
    loom::model(move || {
        let empty = Archetype::new_catalogue();
        let known = empty.with(a);
        let grower = thread::spawn(move || [b, c].map(|ty| empty.with(ty)));
        assert!(ptr::eq(empty.with(a), known));
        let far = empty.with(c);
        let [near, their_far] = grower.join().unwrap();
        assert!(ptr::eq(far, their_far) && far.types().eq([c]));
        assert!(ptr::eq(empty.with(b), near) && ptr::eq(empty.with(a), known));
    });
}
