//! A spatial index uses other representations and shortcuts in small spaces and in runs of many spaces. None of them
//! may change a query's answer.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::{Component, Disabled, Entity, Query, Schedule, Space, With};
use spaces_spatial::glam::{Affine3A, Vec3};
use spaces_spatial::{
    Aabb, Bounds, Collider, Contacts, Found, Hit, Ray, SpatialIndex, Sphere, Transform,
    detect_collisions, update_index, world_transform,
};

use crate::support::{point, rotation, sorted};

#[derive(Component, Clone, Copy)]
struct Mover;

fn transform(rng: &mut Pcg32) -> Transform {
    Transform { translation: point(rng, 6.0), rotation: rotation(rng), scale: point(rng, 1.5) }
}

fn bounds(rng: &mut Pcg32) -> Bounds {
    Bounds(Aabb::from_center(point(rng, 1.0), point(rng, 1.0).abs()))
}

/// One change, which depends only on the seed and on the entities listed.
fn change(space: &mut Space, all: &mut Vec<Entity>, seed: u64, most: usize) {
    let rng = &mut Pcg32::seed_from_u64(seed);
    all.retain(|&entity| space.contains(entity));
    let [Some(&a), Some(&b)] = [all.choose(rng), all.choose(rng)] else {
        return all.push(space.spawn(transform(rng)));
    };
    match rng.random_range(0..16) {
        0..5 if all.len() < most => all.push(space.spawn((transform(rng), bounds(rng)))),
        0..5 => space.despawn(a).unwrap(),
        5 => _ = space.set_parent(a, b),
        6 => _ = space.remove_parent(a),
        7 => space.insert(a, Mover).unwrap(),
        8 => _ = space.get_mut(a).map(|placed| *placed = transform(rng)),
        9 => _ = space.get_mut(a).map(|extent| *extent = bounds(rng)),
        10 => _ = space.remove::<Transform>(a).map_err(|_| space.insert(a, transform(rng))),
        11 => _ = space.remove::<Disabled>(a).map_err(|_| space.insert(a, Disabled)),
        12 if rng.random_ratio(1, 9) => {
            _ = space.get_mut(a).map(|placed: &mut Transform| placed.scale.x = f32::NAN)
        }
        13 if rng.random_ratio(1, 9) => space.insert(a, Collider::default()).unwrap(),
        _ => space
            .query_filtered::<&mut Transform, With<Mover>>()
            .for_each(|placed| placed.translation.y += 0.1),
    }
}

/// Distances to boxes from all round, which differ if any bit of a box does.
fn distances(space: &Space) -> Vec<(u32, f32)> {
    let (index, mut hits) = (space.resource::<SpatialIndex>().unwrap(), Found::new());
    for from in [Vec3::splat(40.0), Vec3::splat(-40.0)] {
        index.query_nearest(&Sphere::new(from, 400.0), 5000, &mut hits);
        index.query_ray(&Ray { reach: 400.0, ..Ray::new(from, -from) }, &mut hits);
    }
    hits.ids.iter().map(|&Hit { id, distance, .. }| (id.index(), distance)).collect()
}

fn placements(space: &Space, all: &[Entity]) -> Vec<Affine3A> {
    let living = all.iter().filter(|&&entity| space.contains(entity));
    living
        .map(|&entity| world_transform(space, entity).unwrap())
        .filter(Affine3A::is_finite)
        .collect()
}

#[test]
fn a_small_space_answers_as_it_would_with_a_crowd_far_away() {
    for seed in 0..6 {
        let mut twins = [None, Some(Transform::from_translation(Vec3::X * 1e6))].map(|far| {
            let mut space = Space::new("glade");
            // The same number of entities either way, so that later ones get the same indices.
            for _ in 0..100 {
                let entity = space.spawn(());
                far.inspect(|&far| space.insert(entity, (far, Bounds::default())).unwrap());
            }
            (space, Vec::new())
        });
        for step in 0..700 {
            let most = [8, 30, 90, 5][step as usize / 175] * (1 + seed as usize % 2);
            let answers = twins.each_mut().map(|(space, all)| {
                change(space, all, seed << 32 | step, most);
                update_index(space);
                detect_collisions(space);
                let index = SpatialIndex::current(space).unwrap();
                let touching =
                    space.resource::<Contacts>().map_or(0, |contacts| contacts.touching().len());
                let invalid = sorted(index.invalid().map(Entity::index));
                (distances(space), placements(space, all), invalid, touching)
            });
            assert_eq!(answers[0], answers[1], "seed {seed}, step {step}");
        }
    }
}

#[test]
fn a_run_too_large_for_the_cache_indexes_as_a_fresh_update_does() {
    let rng = &mut Pcg32::seed_from_u64(1);
    let mut spaces = Vec::from_iter((0..6).map(|number| {
        let (mut space, common) = (Space::new("flock"), bounds(rng));
        let bird = |_| (transform(rng), if number % 3 == 0 { bounds(rng) } else { common }, Mover);
        space.spawn_batch((0..[301, 1030][number % 2]).map(bird));
        space
    }));
    spaces.push(Space::new("ballast"));
    spaces[6].spawn_batch([(); 270_000]);

    let fly = |mut birds: Query<&mut Transform>| birds.for_each(|bird| bird.translation *= 1.01);
    let schedule = Schedule::new().with(fly).with(update_index);
    for step in 0..12 {
        if step % 3 == 2 {
            for space in &mut spaces[..6] {
                let bird = space.entity_at(rng.random_range(0..300)).unwrap();
                match step {
                    2 => space.get_mut::<Transform>(bird).unwrap().translation.z = f32::NAN,
                    5 => *space.get_mut(bird).unwrap() = bounds(rng),
                    _ => _ = space.spawn((transform(rng), bounds(rng), Mover)),
                }
            }
        }
        schedule.run(&mut spaces, 0.1).unwrap();
        for space in &spaces[..6] {
            let mut fresh = space.fork().unwrap();
            update_index(&mut fresh);
            assert_eq!(distances(space), distances(&fresh), "step {step}");
        }
    }
}

#[test]
fn each_row_of_a_whole_column_gets_its_own_box_whichever_lane_it_is_in() {
    const ROWS: usize = 64 + 16 + 8 + 3;
    let rng = &mut Pcg32::seed_from_u64(2);
    for (broken, has_parent) in (0..ROWS).flat_map(|row| [(row, false), (row, true)]) {
        let mut space = Space::new("shelf");
        let parent = space.spawn(Transform::IDENTITY);
        let mut parts = Vec::from_iter((0..ROWS).map(|_| (transform(rng), bounds(rng))));
        parts[broken].0.scale.y = f32::NAN;
        let rows = Vec::from_iter(parts.iter().map(|&part| space.spawn(part)));
        if has_parent {
            for &row in &rows {
                space.set_parent(row, parent).unwrap();
            }
        }
        update_index(&mut space);

        let (index, mut hits) = (space.resource::<SpatialIndex>().unwrap(), Found::new());
        assert!(index.invalid().eq([rows[broken]]), "row {broken}");
        let from = point(rng, 1.0).normalize() * 40.0;
        index.query_nearest(&Sphere::new(from, 400.0), ROWS, &mut hits);
        assert_eq!(hits.ids.len(), ROWS - 1);
        for Hit { id, distance, .. } in hits.ids {
            let (transform, Bounds(local)) =
                parts[rows.iter().position(|&entity| entity == id).unwrap()];
            let Aabb { min, max } = local.transformed(&transform.to_affine());
            assert!((distance - from.clamp(min, max).distance(from)).abs() < 1e-4, "{id:?}");
        }
    }
}

#[test]
fn a_small_space_with_many_tables_follows_rows_in_any_of_them() {
    #[derive(Component, Clone, Copy)]
    struct Badge<const N: usize>;
    const PIN: [fn(&mut Space, Entity); 7] = [
        |space, entity| space.insert(entity, Badge::<0>).unwrap(),
        |space, entity| space.insert(entity, Badge::<1>).unwrap(),
        |space, entity| space.insert(entity, Badge::<2>).unwrap(),
        |space, entity| space.insert(entity, Badge::<3>).unwrap(),
        |space, entity| space.insert(entity, Badge::<4>).unwrap(),
        |space, entity| space.insert(entity, Badge::<5>).unwrap(),
        |space, entity| space.insert(entity, Badge::<6>).unwrap(),
    ];

    let (rng, mut space) = (&mut Pcg32::seed_from_u64(3), Space::new("parade"));
    let mut all = Vec::from_iter((0..128).map(|badges: usize| {
        let entity = space.spawn((transform(rng), bounds(rng)));
        (0..7).filter(|bit| badges >> bit & 1 != 0).for_each(|bit| PIN[bit](&mut space, entity));
        entity
    }));
    all.retain(|&entity| entity.index() % 5 == 0 || space.despawn(entity).is_err());
    assert!(space.locate(all[all.len() - 1]).unwrap().0 > 64);
    update_index(&mut space);
    for entity in all {
        *space.get_mut(entity).unwrap() = transform(rng);
        let mut fresh = space.fork().unwrap();
        [&mut space, &mut fresh].into_iter().for_each(update_index);
        assert_eq!(distances(&space), distances(&fresh));
    }
}
