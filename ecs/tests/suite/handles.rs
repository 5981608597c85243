//! Handles of dead entities, of other spaces, and of slots whose generations have run out.

use spaces_ecs::Error;
use spaces_ecs::prelude::*;

use crate::common::{A, B};

/// The result of every function that takes a handle.
fn every_use(space: &mut Space, bad: Entity, good: Entity) -> Vec<Error> {
    let mut elsewhere = Space::new("elsewhere");
    let results = [
        space.get::<A>(bad).err(),
        space.get_mut::<A>(bad).err(),
        space.get_many_mut::<A, 2>([good, bad]).err(),
        space.query::<&A>().get(bad).err().map(Error::from),
        space.query::<&mut A>().get_mut(bad).err().map(Error::from),
        space.insert(bad, B(1)).err(),
        space.remove::<A>(bad).err(),
        space.despawn(bad).err(),
        space.locate(bad).err(),
        space.parent(bad).err(),
        space.children(bad).err(),
        space.descendants(bad).err(),
        space.set_parent(bad, good).err(),
        space.set_parent(good, bad).err(),
        space.remove_parent(bad).err(),
        space.set_name(bad, "x").err(),
        space.remove_name(bad).err(),
        space.find_from(bad, "x").err(),
        space.emit(bad, ()).err(),
        space.emit_bubbling(bad, ()).err(),
        space.clone_entity(bad).err(),
        space.transfer(bad, &mut elsewhere).err(),
        space.transfer_batch(&[good, bad], &mut elsewhere).err(),
        space.detach(&[good, bad]).err(),
        space.post(bad, "elsewhere").err(),
    ];
    assert!(elsewhere.is_empty() && !space.contains(bad) && !space.has::<A>(bad));
    results.into_iter().map(|error| error.expect("a bad handle was accepted")).collect()
}

#[test]
fn a_bad_handle_says_what_is_wrong_and_changes_nothing() {
    let mut space = Space::new("here");
    let cleared = space.spawn(A(0));
    space.clear();
    let dead = space.spawn(A(1));
    space.despawn(dead).unwrap();
    let good = space.spawn(A(2));
    assert_eq!([cleared.index(), dead.index()], [good.index(); 2]);
    let foreign = Space::new("there").spawn(A(3));
    let before = space.checksum().unwrap();

    for bad in [cleared, dead] {
        assert!(
            every_use(&mut space, bad, good)
                .iter()
                .all(|error| matches!(error, Error::Dead { .. }))
        );
    }
    for bad in [foreign, Entity::DANGLING] {
        assert!(
            every_use(&mut space, bad, good)
                .iter()
                .all(|error| matches!(error, Error::WrongSpace { .. }))
        );
    }
    assert_eq!(space.checksum().unwrap(), before);
}

#[test]
fn a_worn_out_slot_never_revives_a_handle() {
    let mut space = Space::new("busy");
    let first = space.spawn(A(0));
    let mut current = first;
    for _ in 0..70_000 {
        space.despawn(current).unwrap();
        current = space.spawn(A(1));
        assert!(!space.contains(first));
    }
    assert_eq!(current.index(), 1);
    space.validate();
}

#[test]
fn a_forks_newer_handle_does_not_reach_a_free_slot() {
    let mut space = Space::new("past");
    let gone = space.spawn(A(0));
    space.despawn(gone).unwrap();
    let newer = space.fork().unwrap().spawn(A(1));
    assert!(matches!(space.get::<A>(newer), Err(Error::Dead { .. })));
}

#[test]
fn one_entity_twice_is_refused() {
    let (mut space, mut other) = (Space::new("a"), Space::new("b"));
    let [one, two] = [1, 2].map(|value| space.spawn(A(value)));
    assert!(matches!(space.get_many_mut::<A, 3>([one, two, one]), Err(Error::Repeated { .. })));
    assert!(matches!(
        space.transfer_batch(&[one, two, one], &mut other),
        Err(Error::Repeated { .. })
    ));
    let [a, b] = space.get_many_mut::<A, 2>([one, two]).unwrap();
    std::mem::swap(a, b);
    assert_eq!(space.get::<A>(one).unwrap(), &A(2));
}

#[test]
fn a_handle_is_sixteen_bytes_even_when_optional() {
    assert_eq!([size_of::<Entity>(), size_of::<Option<Entity>>()], [16, 16]);
}
