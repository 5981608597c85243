//! Swept colliders, against a loop over all pairs and cases worked out by hand.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{AnyComponent, Template, save};
use spaces_spatial::glam::{Vec3, vec3};
use spaces_spatial::{
    Aabb, Collider, CollisionBegan, Contacts, Shape, Swept, Transform, detect_collisions,
};

use crate::support::{place, point, shape, sorted};

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
struct Velocity(Vec3);

fn step(space: &mut Space) -> Contacts {
    space
        .query::<(&mut Transform, &Velocity)>()
        .for_each(|(place, velocity)| place.translation += velocity.0);
    detect_collisions(space);
    space.resource::<Contacts>().unwrap().clone()
}

fn at(x: f32) -> Transform {
    Transform::from_translation(Vec3::X * x)
}

fn bullet(x: f32, speed: f32) -> (Transform, Collider, Swept, Velocity) {
    (at(x), Collider::new(Shape::Sphere(0.5)), Swept::default(), Velocity(Vec3::X * speed))
}

fn sheet(x: f32) -> (Transform, Collider) {
    (at(x), Collider::new(Shape::Box(Aabb::from_center(Vec3::ZERO, vec3(0.0, 5.0, 5.0)))))
}

#[test]
fn swept_spheres_agree_with_a_loop_over_all_pairs() {
    // The larger crowd is searched on all threads.
    for (count, reach) in [(30, 3.0), (600, 14.0)] {
        let (mut rng, mut space) = (Pcg32::seed_from_u64(1), Space::new("range"));
        let mut all = Vec::new();
        for number in 0..count {
            let mut vector = || Vec3::from(rng.random::<[f32; 3]>()) * 2.0 - 1.0;
            let (start, velocity, radius) =
                (vector() * reach, vector() * 6.0, vector().x.abs() * 0.7);
            let collider = Collider::new(Shape::Sphere(radius))
                .with_layers(rng.random_range(1..4), rng.random_range(1..4));
            let entity = space.spawn((Transform::from_translation(start), collider));
            let velocity = if number % 3 == 0 { Vec3::ZERO } else { velocity };
            if number % 6 != 0 {
                space.insert(entity, (Swept::default(), Velocity(velocity))).unwrap();
            }
            all.push((entity, start, velocity, radius, collider));
        }
        let (mut before, mut passed) = (Vec::new(), 0);
        for _ in 0..3 {
            let (contacts, mut expected) = (step(&mut space), Vec::new());
            for (number, &(a, start, velocity, radius, ours)) in all.iter().enumerate() {
                for &(b, other_start, other_velocity, other_radius, theirs) in &all[number + 1..] {
                    let (apart, closing) = (start - other_start, velocity - other_velocity);
                    let nearest =
                        (-apart.dot(closing) / closing.length_squared().max(1e-9)).clamp(0.0, 1.0);
                    let gap = |time: f32| (apart + closing * time).length() - radius - other_radius;
                    let only_parts = nearest == 0.0 && gap(1.0) > 0.0 && before.contains(&(a, b));
                    let agree = ours.mask & theirs.layers != 0 && theirs.mask & ours.layers != 0;
                    if gap(nearest) > 0.0 || only_parts || !agree {
                        continue;
                    }
                    expected.push((a, b));
                    if gap(0.0) > 0.0 {
                        let (.., impact) = contacts
                            .impacts()
                            .iter()
                            .find(|impact| (impact.0, impact.1) == (a, b))
                            .unwrap();
                        assert!(gap(impact.time).abs() < 1e-4 && impact.time <= nearest);
                        assert!(
                            impact
                                .normal
                                .abs_diff_eq((apart + closing * impact.time).normalize(), 1e-3)
                        );
                        let surface = start + velocity * impact.time - impact.normal * radius;
                        assert!(impact.point.abs_diff_eq(surface, 1e-4));
                        passed += usize::from(gap(1.0) > 0.0);
                    }
                }
            }
            before = sorted(expected);
            assert_eq!(contacts.touching(), before);
            assert!(contacts.impacts().is_sorted_by_key(|(.., impact)| impact.time));
            all.iter_mut().for_each(|(_, start, velocity, ..)| *start += *velocity);
        }
        assert!(passed > count / 10, "{passed}");
    }
}

#[test]
fn a_bullet_hears_of_what_it_passes_in_the_order_of_its_path() {
    #[derive(Component, Default)]
    struct Heard(Vec<(Entity, Entity, f32, Vec3, Vec3)>);
    let mut space = Space::new("range");
    space.insert_resource(Heard::default());
    space.observe::<Collider, CollisionBegan>(|space, hit| {
        let impact = hit.impact.unwrap();
        let heard = (hit.entity(), hit.other, impact.time, impact.point, impact.normal);
        space.resource_mut::<Heard>().unwrap().0.push(heard);
        Ok(())
    });
    let (far, shot, near) =
        (space.spawn(sheet(48.5)), space.spawn(bullet(0.0, 64.0)), space.spawn(sheet(16.5)));
    step(&mut space);
    let expected = [
        (shot, near, 0.25, Vec3::X * 16.5, Vec3::NEG_X),
        (near, shot, 0.25, Vec3::X * 16.5, Vec3::X),
        (far, shot, 0.75, Vec3::X * 48.5, Vec3::X),
        (shot, far, 0.75, Vec3::X * 48.5, Vec3::NEG_X),
    ];
    assert_eq!(space.resource::<Heard>().unwrap().0, expected);
    let contacts = step(&mut space);
    assert_eq!(
        (contacts.ended().len(), contacts.touching(), contacts.impacts()),
        (2, &[][..], &[][..])
    );
}

#[test]
fn the_first_step_is_swept_however_and_whenever_a_bullet_is_spawned() {
    /// Ways to create a bullet at `x`, which is not the origin. The last moves it there after spawning it.
    const WAYS: [fn(&mut Space, f32) -> Entity; 7] = [
        |space, x| space.spawn(bullet(x, 30.0)),
        |space, x| space.spawn_batch([bullet(x, 30.0)]).next().unwrap(),
        |space, x| {
            let shot = space.spawn(at(-500.0));
            space.insert(shot, bullet(x, 30.0)).unwrap();
            shot
        },
        |space, x| {
            let (place, collider, swept, velocity) = bullet(x, 30.0);
            let shot = space.spawn((place, collider, velocity));
            space.insert_any(shot, AnyComponent::new(swept)).unwrap();
            shot
        },
        |space, x| {
            let (gun, shot) = (space.spawn(at(x - 1.0)), space.spawn(bullet(1.0, 30.0)));
            space.set_parent(shot, gun).unwrap();
            shot
        },
        from_template,
        |space, x| {
            let shot = from_template(space, 0.0);
            *space.get_mut::<Transform>(shot).unwrap() = at(x);
            shot
        },
    ];
    fn from_template(space: &mut Space, x: f32) -> Entity {
        let ((place, collider, swept, velocity), mut template) = (bullet(x, 30.0), Template::new());
        let parts =
            [AnyComponent::new(collider), AnyComponent::new(swept), AnyComponent::new(velocity)];
        template.add(None, None, parts.map(Into::into)).unwrap();
        space.spawn_template(&template, None, [place]).unwrap().next().unwrap()
    }
    fn fly(mut shots: Query<(&mut Transform, &Velocity)>) {
        shots.for_each(|(place, velocity)| place.translation += velocity.0);
    }

    let mut rng = Pcg32::seed_from_u64(3);
    for (way, moment) in (0..WAYS.len()).flat_map(|way| (0..3).map(move |moment| (way, moment))) {
        let (x, gap) = (rng.random_range(20.0..90.0), rng.random_range(2.0..25.0));
        let fire = move |space: &mut Space| _ = WAYS[way](space, x);
        let mut space = Space::new("range");
        // A path from the origin would cross the first of these.
        let [_, wall] = [10.0, x + gap].map(|x| space.spawn(sheet(x)));
        let schedule = match moment {
            0 => Schedule::new().with(fire),
            1 => Schedule::new().with(move |mut commands: Commands| {
                commands.push(move |space| Ok(_ = WAYS[way](space, x)));
            }),
            _ => {
                fire(&mut space);
                space = space.duplicate().unwrap();
                Schedule::new()
            }
        };
        schedule.with(fly).with(detect_collisions).run([&mut space], 0.1).unwrap();
        let impacts = space.resource::<Contacts>().unwrap().impacts();
        if (way, moment) == (WAYS.len() - 1, 2) {
            assert_eq!(impacts, []);
            continue;
        }
        let [(hit, _, impact)] = impacts else { panic!("{way}, {moment}: {impacts:?}") };
        assert_eq!(hit.index(), wall.index());
        assert!((impact.time - (gap - 0.5) / 30.0).abs() < 1e-4, "{way}, {moment}");
    }
}

#[test]
fn nothing_is_swept_across_a_jump_or_a_transfer() {
    let (mut home, mut away) = (Space::new("home"), Space::new("away"));
    let shot = home.spawn(bullet(0.0, 1.0));
    for space in [&mut home, &mut away] {
        space.spawn(sheet(50.0));
        step(space);
    }
    home.insert(shot, bullet(100.0, 1.0)).unwrap();
    assert_eq!(step(&mut home).touching(), []);

    away.attach(home.detach(&[shot]).unwrap(), None).unwrap();
    away.query::<(&mut Transform, &Swept)>().for_each(|(place, _)| *place = at(0.0));
    assert_eq!(step(&mut away).touching(), []);

    away.query::<&mut Swept>().for_each(|swept| *swept = Swept::starting_at(Vec3::NAN));
    step(&mut away);
    assert!(away.take_problems()[0].to_string().contains("its path is NaN"));
}

#[test]
fn paths_go_on_alike_after_a_fork_a_restore_and_a_load() {
    let (rng, mut space) = (&mut Pcg32::seed_from_u64(2), Space::new("range"));
    for number in 0..150 {
        let entity = space.spawn((place(rng, 5.0), Collider::new(shape(rng))));
        if number % 2 == 0 {
            space.insert(entity, (Swept::default(), Velocity(point(rng, 2.0)))).unwrap();
        }
    }
    step(&mut space);
    let (victim, ..) = step(&mut space).impacts()[0];
    space.despawn(victim).unwrap();

    let (snapshot, mut file) = (space.snapshot().unwrap(), Vec::new());
    save::write(&mut file, &space).unwrap();
    let play = |space: &mut Space| {
        let by_index = |&(a, b, impact): &(Entity, Entity, _)| (a.index(), b.index(), impact);
        [(); 2].map(|()| {
            (Vec::from_iter(step(space).impacts().iter().map(by_index)), space.checksum().unwrap())
        })
    };
    let expected = play(&mut space);
    assert!(expected[0].0.len() > 10);
    space.restore(&snapshot).unwrap();
    let loaded = save::Loader::new(&spaces_spatial::plugin().types().clone().with::<Velocity>())
        .load(&file)
        .unwrap();
    for mut copy in [
        space,
        snapshot.fork().unwrap(),
        snapshot.duplicate().unwrap(),
        loaded.into_space().unwrap(),
    ] {
        assert_eq!(play(&mut copy), expected);
    }
}
