//! Collisions, against a loop over all pairs and shapes worked out by hand.

use std::f32::consts::FRAC_PI_4;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use serde::Serialize;
use spaces_ecs::{
    Component, Entity, EventReader, IntoSystem, Plugin, Query, ResMut, Schedule, Space,
};
use spaces_spatial::glam::{Quat, Vec3};
use spaces_spatial::{
    Aabb, Collider, CollisionBegan, CollisionEnded, ContactEvent, Contacts, Nested, Shape,
    Transform, detect_collisions, outline_colliders, update_index, world_transform,
};

use crate::support::{bytes_allocated, sorted};

#[derive(Component, Clone, Copy, Serialize)]
struct Velocity(Vec3);

/// Every event heard: whether it was a beginning, by whom, and of whom.
#[derive(Component, Clone, Default, Serialize)]
struct Heard(Vec<(bool, Entity, Entity)>);

fn listening() -> Space {
    let mut space = Space::new("arena");
    space.insert_resource(Heard::default());
    let note = |space: &mut Space, event| {
        space.resource_mut::<Heard>().unwrap().0.push(event);
        Ok(())
    };
    space.observe::<Transform, CollisionBegan>(move |s, e| note(s, (true, e.entity(), e.other)));
    space.observe::<Transform, CollisionEnded>(move |s, e| note(s, (false, e.entity(), e.other)));
    space
}

fn step(space: &mut Space) -> Vec<(bool, Entity, Entity)> {
    space.query::<(&mut Transform, &Velocity)>().for_each(|(t, v)| t.translation += v.0);
    detect_collisions(space);
    std::mem::take(&mut space.resource_mut::<Heard>().unwrap().0)
}

fn at(x: f32, y: f32, z: f32) -> Transform {
    Transform::from_translation(Vec3::new(x, y, z))
}

fn ball(radius: f32) -> Collider {
    Collider::new(Shape::Sphere(radius))
}

/// Spheres on random layers. Every third stands still.
fn crowd(count: usize, size: f32) -> Space {
    let (mut rng, mut space) = (Pcg32::seed_from_u64(1), listening());
    for number in 0..count {
        let place = Transform::from_translation(Vec3::from(rng.random::<[f32; 3]>()) * size);
        let (layers, mask) = (rng.random_range(1..4), rng.random_range(1..4));
        let entity = space.spawn((place, ball(rng.random()).with_layers(layers, mask)));
        if number % 3 != 0 {
            space.insert(entity, Velocity(Vec3::from(rng.random::<[f32; 3]>()) - 0.5)).unwrap();
        }
    }
    space
}

fn all_pairs(space: &Space) -> Vec<(Entity, Entity)> {
    let mut all = Vec::new();
    space.view::<(Entity, &Transform, &Collider)>().for_each(|(entity, _, collider)| {
        let Shape::Sphere(radius) = collider.shape else { unreachable!() };
        all.push((
            entity,
            Vec3::from(world_transform(space, entity).unwrap().translation),
            radius,
            *collider,
        ));
    });
    all.sort_by(|a, b| a.1.x.total_cmp(&b.1.x));
    let mut pairs = Vec::new();
    for (i, a) in all.iter().enumerate() {
        for b in all[i + 1..].iter().take_while(|b| b.1.x - a.1.x <= 2.0) {
            if a.1.distance(b.1) <= a.2 + b.2
                && a.3.mask & b.3.layers != 0
                && b.3.mask & a.3.layers != 0
            {
                pairs.push((a.0.min(b.0), a.0.max(b.0)));
            }
        }
    }
    sorted(pairs)
}

#[test]
fn contacts_and_events_agree_with_a_loop_over_all_pairs() {
    for (count, size, steps) in
        [(1, 1.0, 2), (8, 1.0, 3), (65, 4.0, 3), (400, 9.0, 40), (4_000, 25.0, 2)]
    {
        let (mut space, mut before) = (crowd(count, size), Vec::new());
        for number in 0..steps {
            if number == 12 {
                // By now the still ones are resting. This wakes them.
                space.query::<&mut Transform>().for_each(|t| t.translation *= 0.8);
            }
            let (heard, now) = (step(&mut space), all_pairs(&space));
            assert_eq!(space.resource::<Contacts>().unwrap().touching(), now);
            assert!(count == 1 || number > 0 || !now.is_empty());
            let events = |began, pairs: &[(Entity, Entity)], except: &[_]| -> Vec<_> {
                let fresh = pairs.iter().filter(|pair| except.binary_search(*pair).is_err());
                fresh.flat_map(|&(a, b)| [(began, a, b), (began, b, a)]).collect()
            };
            assert_eq!(heard, [events(false, &before, &now), events(true, &now, &before)].concat());
            before = now;
        }
    }
}

#[test]
fn contacts_stay_right_while_a_few_colliders_of_many_change() {
    let (mut rng, mut space) = (Pcg32::seed_from_u64(2), listening());
    // Ships within ships, so that a collider also moves with the frames around it.
    let ships = [(); 6].map(|()| space.spawn((Transform::IDENTITY, Nested)));
    (3..6).for_each(|inner| space.set_parent(ships[inner], ships[inner - 1]).unwrap());
    let place = |rng: &mut Pcg32, size: f32| {
        Transform::from_translation(Vec3::from(rng.random::<[f32; 3]>()) * size)
    };
    let spawn = |space: &mut Space, rng: &mut Pcg32| {
        let collider =
            ball(rng.random()).with_layers(1 << rng.random_range(0..3), rng.random_range(1..8));
        let entity = space.spawn((place(rng, 12.0), collider));
        if rng.random_ratio(1, 10) {
            space.set_parent(entity, ships[rng.random_range(0..6)]).unwrap();
        }
        entity
    };
    let mut all = Vec::from_iter((0..1200).map(|_| spawn(&mut space, &mut rng)));
    let (mut before, mut saved) =
        (Vec::new(), (space.snapshot().unwrap(), all.clone(), Vec::new()));
    for number in 0..120 {
        for _ in 0..if number % 30 == 29 { 700 } else { rng.random_range(0..3) } {
            let which = rng.random_range(0..all.len());
            let (entity, ship) = (all[which], ships[rng.random_range(0..6)]);
            match rng.random_range(0..7) {
                0 => space.despawn(all.swap_remove(which)).unwrap(),
                1 => all.push(spawn(&mut space, &mut rng)),
                2 => space.get_mut::<Collider>(entity).unwrap().mask = rng.random_range(0..8),
                3 => *space.get_mut(ship).unwrap() = place(&mut rng, 1.0),
                4 => space.set_parent(entity, ship).unwrap(),
                _ => *space.get_mut(entity).unwrap() = place(&mut rng, 12.0),
            }
            // The index may be updated more often than the collisions are.
            if rng.random_ratio(1, 20) {
                update_index(&mut space);
            }
        }
        match number % 25 {
            10 => saved = (space.snapshot().unwrap(), all.clone(), before.clone()),
            14 => {
                space.restore(&saved.0).unwrap();
                (all, before) = (saved.1.clone(), saved.2.clone());
            }
            _ => {}
        }
        detect_collisions(&mut space);
        let (contacts, now) = (space.resource::<Contacts>().unwrap(), all_pairs(&space));
        let only_in = |pairs: &[(Entity, Entity)], except: &[_]| {
            Vec::from_iter(pairs.iter().copied().filter(|pair| except.binary_search(pair).is_err()))
        };
        assert_eq!(contacts.touching(), now, "step {number}");
        assert_eq!(
            (contacts.began(), contacts.ended()),
            (&*only_in(&now, &before), &*only_in(&before, &now))
        );
        before = now;
    }
    assert!(before.len() > 200);
}

#[test]
fn a_rollback_replays_the_same_events() {
    let mut space = crowd(300, 8.0);
    (0..10).for_each(|_| _ = step(&mut space));
    let fork = space.fork().unwrap();
    let play = |space: &mut Space| ([(); 4].map(|()| step(space)), space.checksum().unwrap());
    let first = play(&mut space);
    assert!(first.0.iter().all(|events| !events.is_empty()));
    space.restore(&fork).unwrap();
    assert_eq!(play(&mut space), first);
}

#[test]
fn a_contact_ends_when_one_side_dies_loses_its_collider_or_is_carried_off() {
    let mut space = listening();
    let (wall, cart) =
        (space.spawn((at(0.0, 0.0, 0.0), ball(1.0))), space.spawn(at(5.0, 0.0, 0.0)));
    let load = space.spawn((at(-5.0, 0.0, 0.0), Collider::default()));
    space.set_parent(load, cart).unwrap();
    let both = |began| [(began, wall, load), (began, load, wall)];
    assert_eq!(step(&mut space), both(true));
    (0..20).for_each(|_| assert_eq!(step(&mut space), []));
    assert_eq!(bytes_allocated(|| detect_collisions(&mut space)), 0);

    *space.get_mut(cart).unwrap() = at(9.0, 0.0, 0.0);
    assert_eq!(step(&mut space), both(false));
    *space.get_mut(cart).unwrap() = at(5.0, 0.0, 0.0);
    assert_eq!(step(&mut space), both(true));
    let collider = space.remove::<Collider>(load).unwrap();
    assert_eq!(step(&mut space), both(false));
    space.insert(load, collider).unwrap();
    assert_eq!(step(&mut space), both(true));

    // The newcomer takes the dead one's index, and must not inherit its contact.
    space.despawn(load).unwrap();
    let newcomer = space.spawn((at(0.0, 0.0, 0.0), collider));
    assert_eq!(
        step(&mut space),
        [(false, wall, load), (true, wall, newcomer), (true, newcomer, wall)]
    );
}

#[test]
fn shapes_touch_exactly_and_not_by_their_bounds() {
    let touch = |a: (Transform, Collider), b: (Transform, Collider)| {
        let [one, other] = [[a, b], [b, a]].map(|pair| {
            let mut space = listening();
            space.spawn_batch(pair);
            !step(&mut space).is_empty()
        });
        assert_eq!(one, other);
        one
    };
    let (cube, origin) = (Collider::default(), Transform::IDENTITY);
    let turned =
        |place, axis| Transform { rotation: Quat::from_axis_angle(axis, FRAC_PI_4), ..place };
    let sheet = Collider::new(Shape::Box(Aabb::from_center(Vec3::ZERO, Vec3::new(0.5, 0.0, 0.5))));
    let mirrored = Transform { scale: Vec3::new(-4.0, 1.0, 1.0), ..origin };
    // Each case with the distance at which the two just touch.
    let cases: [(f32, &dyn Fn(f32) -> bool); 7] = [
        (1.061, &|d| touch((origin, ball(1.0)), (at(d, d, 0.0), ball(0.5)))),
        (1.207, &|d| touch((origin, cube), (at(d, d, 0.0), ball(1.0)))),
        (0.854, &|d| touch((origin, cube), (turned(at(d, d, 0.0), Vec3::Z), cube))),
        (0.854, &|d| touch((origin, sheet), (turned(at(d, 0.0, d), Vec3::Y), sheet))),
        (0.354, &|d| touch((turned(origin, Vec3::Z), cube), (at(d, d, 0.0), ball(0.0)))),
        (2.5, &|d| touch((mirrored, cube), (at(d, 0.0, 0.0), cube))),
        (4.0, &|d| touch((mirrored, ball(0.5)), (at(0.0, d, 0.0), ball(2.0)))),
    ];
    for (case, (limit, touches)) in cases.into_iter().enumerate() {
        assert_eq!([touches(limit - 0.01), touches(limit + 0.01)], [true, false], "case {case}");
    }
    // Edge to edge: only the cross product of two edges tells these apart. All is tilted so that
    // their bounds overlap.
    let tilt = Quat::from_axis_angle(Vec3::new(1.0, 0.0, 1.0).normalize(), 0.9);
    let tilted = |t: Transform| Transform {
        translation: tilt * t.translation,
        rotation: tilt * t.rotation,
        ..t
    };
    let crossed = |d| {
        touch(
            (tilted(turned(origin, Vec3::X)), cube),
            (tilted(turned(at(0.0, d, 0.0), Vec3::Z)), cube),
        )
    };
    assert_eq!([crossed(1.40), crossed(1.43)], [true, false]);
}

#[test]
fn bad_colliders_are_reported_and_the_rest_collide() {
    let mut space = listening();
    space.spawn_batch([(at(0.0, 0.0, 0.0), ball(1.0)), (at(1.0, 0.0, 0.0), Collider::default())]);
    space.spawn_batch([(at(f32::NAN, 0.0, 0.0), ball(1.0)), (at(0.0, 0.0, 0.0), ball(-1.0))]);
    assert_eq!(step(&mut space).len(), 2);
    let [problem] = &space.take_problems()[..] else { panic!("one problem covers both") };
    assert!(problem.to_string().contains("with 1 more like it: its Transform or Collider is NaN"));
    let mut segments = Vec::new();
    outline_colliders(&space, &mut segments);
    assert_eq!(segments.len(), 3 * 16 + 12);
}

#[test]
fn too_many_contacts_are_refused() {
    let mut space = listening();
    space.spawn_batch((0..20_000).map(|_| (Transform::IDENTITY, ball(1.0))));
    assert_eq!(step(&mut space), []);
    assert!(space.take_problems()[0].to_string().contains(&Contacts::MAX.to_string()));

    // As many may overlap on a layer that does not collide with itself.
    space.query::<&mut Collider>().for_each(|collider| *collider = collider.with_layers(2, 1));
    space.spawn((Transform::IDENTITY, ball(1.0)));
    assert_eq!((step(&mut space).len(), space.take_problems().len()), (2 * 20_000, 0));
}

#[test]
fn a_space_without_colliders_pays_nothing() {
    let mut space = Space::new("menu");
    space.spawn(Transform::IDENTITY);
    detect_collisions(&mut space);
    assert!(space.resource::<Contacts>().is_none());
}

#[test]
fn a_reader_at_any_rate_gets_each_beginning_and_end_once() {
    #[derive(Component)]
    struct Read(Vec<ContactEvent>);
    fn slide(mut movers: Query<(&mut Transform, &Velocity)>) {
        movers.for_each(|(transform, velocity)| transform.translation += velocity.0);
    }
    fn read(mut events: EventReader<ContactEvent>, mut read: ResMut<Read>) {
        read.0.extend(events.read());
    }
    let physics = Plugin::new("physics").with(slide).with(detect_collisions).every(0.25);
    for frames in [1, 8, 64] {
        for reader in [read.label("each frame"), read.every(4.0), read.every(0.1)] {
            let schedule = Schedule::new().with_plugins([&physics]).unwrap().with(reader);
            let mut space = Space::new("rink");
            space.insert_resource(Read(Vec::new()));
            let post = space.spawn((Transform::IDENTITY, Collider::default()));
            let puck = space.spawn((at(1.5, 0.0, 0.0), ball(0.5), Velocity(Vec3::X * -0.75)));
            for _ in 0..frames {
                assert!(
                    schedule.run([&mut space], 4.0 / frames as f32).unwrap().problems().is_empty()
                );
            }
            let expected = [ContactEvent::Began(post, puck), ContactEvent::Ended(post, puck)];
            assert_eq!(space.resource::<Read>().unwrap().0, expected);
        }
    }
}

#[test]
fn contact_events_do_not_pile_up_where_nobody_reads_them() {
    let mut space = Space::new("rink");
    space.spawn_batch([(Transform::IDENTITY, ball(1.0)), (Transform::IDENTITY, ball(1.0))]);
    detect_collisions(&mut space);
    assert_eq!(space.resource::<Contacts>().unwrap().began().len(), 1);
    assert_eq!(space.read_events::<ContactEvent>("late"), []);
}
