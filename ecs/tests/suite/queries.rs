//! Each way through a query, and what is refused.

use spaces_ecs::Error;
use spaces_ecs::prelude::*;

use crate::common::{A, B, Seen, Tracked, on_threads, panic_of, take_seen, watching};

/// `A(0)` to `A(29_999)`, in three tables with an empty one among them.
fn numbered() -> Space {
    let mut space = Space::new("numbers");
    space.spawn_batch((0..10_007).map(A));
    space.spawn_batch((0..0).map(|i| (A(i), Tracked(i))));
    space.spawn_batch((10_007..10_010).map(|i| (A(i), B(i), Tracked(i))));
    space.spawn_batch((10_010..30_000).map(|i| (B(i), A(i))));
    space
}

#[test]
fn every_form_visits_each_row_once() {
    let mut space = numbered();
    let entities: Vec<_> = space.view::<Entity>().into_iter().collect();
    on_threads(4, || {
        let mut query = space.query::<&mut A>();
        query.for_each(|a| a.0 += 1);
        query.par_for_each(|a| a.0 += 1);
        query.for_each_slice(|slice| slice.iter_mut().for_each(|a| a.0 += 1));
        query.get_each_mut(&entities, |a| a.unwrap().0 += 1);
        for a in &mut query {
            a.0 += 1;
        }
        let mut rest = query.iter_mut();
        rest.next().unwrap().0 += 1;
        assert_eq!(rest.size_hint(), (29_999, Some(29_999)));
        rest.for_each(|a| a.0 += 1);
    });
    assert!(space.view::<&A>().iter().map(|a| a.0).eq(6..30_006));
}

#[test]
fn slices_line_up() {
    let (mut space, mut lengths) = (numbered(), Vec::new());
    let first = space.view::<Entity>().iter().next();
    space.query::<(Entity, &A, Option<&mut B>)>().for_each_slice(|(entities, a, b)| {
        assert_eq!(entities.len(), a.len());
        assert_eq!(entities.get(0) == first, b.is_none());
        assert!(b.is_none_or(|b| b.iter().zip(a).all(|(b, a)| a.0 == b.0)));
        lengths.push(a.len());
    });
    assert_eq!(lengths, [10_007, 3, 19_990]);
}

#[test]
fn a_fold_is_the_same_at_any_thread_count() {
    let fold = |threads| {
        on_threads(threads, || {
            let mut space = numbered();
            let mut query = space.query::<&A>();
            let order = query.par_fold(Vec::new, |all, a| all.push(a.0), |a, b| [a, b].concat());
            assert!(order.into_iter().eq(0..30_000));
            query
                .par_fold(|| 0.0_f32, |sum, a| *sum += (a.0 as f32).sin() * 1e3, |a, b| a + b)
                .to_bits()
        })
    };
    assert_eq!([fold(2), fold(8)], [fold(1); 2]);
}

#[test]
fn a_lookup_tells_a_mismatch_from_a_dead_handle() {
    let mut space = Space::new("lookups");
    let (plain, both) = (space.spawn(A(1)), space.spawn((A(2), B(0))));
    let mut query = space.query_filtered::<&mut A, Without<B>>();
    assert_eq!((query.get(plain).unwrap(), query.count()), (&A(1), 1));
    assert!(matches!(query.get_mut(both), Err(spaces_ecs::GetError::Mismatch { .. })));
    assert!(matches!(query.get_many_mut([plain, plain]), Err(Error::Repeated { .. })));
}

#[test]
fn aliasing_is_refused() {
    let mut space = Space::new("aliases");
    assert!(panic_of(|| space.query::<(&mut A, &A)>().count()).contains("common::A"));
    assert!(
        panic_of(|| space.query::<(&B, Option<(Entity, &mut B)>)>().count()).contains("common::B")
    );
    assert!(panic_of(|| space.query::<(Mut<Tracked>, &mut Tracked)>().count()).contains("Tracked"));

    fn overlapping(_: Query<&mut A, With<B>>, _: Query<&A>) {}
    let message = panic_of(|| Schedule::new().with(overlapping));
    assert!(message.contains("overlapping") && message.contains("common::A"), "{message}");

    type Either = Or<(Without<B>, With<Tracked>)>;
    panic_of(|| Schedule::new().with(|_: Query<(&mut A, &A)>| {}));
    panic_of(|| Schedule::new().with(|_: Query<&mut A, With<B>>, _: Query<&A, Either>| {}));
    panic_of(|| {
        Schedule::new().with(|_: Query<(&mut A, Option<&B>)>, _: Query<&A, Without<B>>| {})
    });
    panic_of(|| Schedule::new().with(|_: Query<&mut Tracked>, _: Query<&A, Changed<Tracked>>| {}));
    panic_of(|| Schedule::new().with(|_: ResMut<A>, _: Option<Res<A>>| {}));
    panic_of(|| Schedule::new().with(|_: Commands, _: Commands| {}));
    panic_of(|| Schedule::new().with(|_: EventWriter<A>, _: EventReader<A>| {}));
}

#[test]
fn queries_that_share_no_table_may_both_write() {
    fn swap(
        mut with: Query<(&mut A, &B)>,
        mut without: Query<&mut A, Without<B>>,
        _: Option<ResMut<A>>,
    ) {
        std::mem::swap(with.iter_mut().next().unwrap().0, without.iter_mut().next().unwrap());
    }
    let mut space = Space::new("disjoint");
    let plain = space.spawn(A(1));
    space.spawn((A(2), B(0)));
    Schedule::new().with(swap).run([&mut space], 0.0).unwrap();
    assert_eq!(space.get::<A>(plain).unwrap(), &A(2));
}

#[test]
fn one_type_twice_in_a_bundle_is_refused() {
    let mut space = Space::new("twins");
    let entity = space.spawn(A(0));
    assert!(panic_of(|| space.spawn((A(1), B(1), A(2)))).contains("common::A"));
    panic_of(|| space.spawn_batch([(A(1), (A(2),))]).len());
    panic_of(|| space.insert(entity, (B(1), B(2))));
    panic_of(|| space.remove::<(A, A)>(entity));
    panic_of(|| space.insert_all::<()>((B(1), B(2))));
    panic_of(|| space.remove_all::<(), (A, A)>());
    space.validate();
    assert_eq!(
        (space.len(), space.get::<A>(entity).unwrap(), space.has::<B>(entity)),
        (1, &A(0), false)
    );
}

#[test]
fn a_system_sees_each_change_once_but_not_its_own() {
    fn double(mut changed: Query<&mut Tracked, Changed<Tracked>>, mut seen: ResMut<Seen>) {
        changed.for_each(|value| {
            seen.0.push(value.0);
            value.0 *= 2;
        });
    }
    let mut space = watching("changes");
    let all: Vec<_> = space.spawn_batch((1..=4).map(Tracked)).collect();
    let schedule = Schedule::new().with(double.run_if(|space| space.time().step() != 3));
    let step = |space: &mut Space| {
        schedule.run([&mut *space], 1.0).unwrap();
        take_seen(space)
    };
    assert_eq!(step(&mut space), [1, 2, 3, 4]);
    space.insert(all[0], A(0)).unwrap();
    assert!(step(&mut space).is_empty(), "moving to another table is no change");
    space.get_mut::<Tracked>(all[1]).unwrap().0 = 10;
    assert!(step(&mut space).is_empty());
    space.query::<Mut<Tracked>>().for_each(|mut value| {
        if value.0 == 8 {
            value.0 = 50;
        }
    });
    assert_eq!(step(&mut space), [50, 10]);
}

#[test]
fn removals_are_seen_whatever_their_cause() {
    fn note(mut removed: Removed<Tracked>, mut seen: ResMut<Seen>) {
        seen.0.extend(removed.read().map(Entity::index));
    }
    let (mut space, schedule) = (watching("removals"), Schedule::new().with(note));
    let all: Vec<_> = space.spawn_batch((0..6).map(Tracked)).collect();
    schedule.run([&mut space], 1.0).unwrap();
    space.remove::<Tracked>(all[0]).unwrap();
    space.despawn(all[1]).unwrap();
    space.transfer(all[2], &mut Space::new("away")).unwrap();
    space.insert(all[3], A(0)).unwrap();
    space.remove_all::<With<A>, Tracked>();
    space.insert(all[4], B(0)).unwrap();
    space.despawn_all::<With<B>>();
    space.clear();
    schedule.run([&mut space], 1.0).unwrap();
    schedule.run([&mut space], 1.0).unwrap();
    assert_eq!(take_seen(&mut space), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_run_too_large_for_the_cache_visits_rows_in_order_and_stamps_them_all() {
    for last in [5002, 2500] {
        let mut spaces = [5003, 270_000].map(|len| {
            let mut space = Space::new("crowd");
            space.spawn_batch((0..len).map(A));
            space
        });
        spaces[0].insert_all::<()>(Tracked(0));
        let before = spaces[0].mark();
        let schedule = Schedule::new().with(move |mut all: Query<(&A, &mut Tracked)>| {
            let mut next = 0..=last;
            all.for_each(|(a, tracked)| {
                assert_eq!(Some(a.0), next.next());
                tracked.0 += 1;
            });
        });
        assert_eq!(schedule.run(&mut spaces, 0.0).is_ok(), last == 5002);
        let changed = spaces[0].view_filtered::<&Tracked, Changed<Tracked>>().since(before);
        assert_eq!((changed.count(), changed.iter().map(|value| value.0).sum()), (5003, last + 1));
    }
}
