//! The index of a space, against boxes worked out afresh from its entities.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::{Component, ComponentType, Entity, Parent, Schedule, Space, Value};
use spaces_spatial::glam::{Affine3A, Quat, Vec3};
use spaces_spatial::{
    Aabb, Bounds, Collider, Contacts, Eye, Found, Frustum, Nested, Plane, Ray, Shape, SpatialIndex,
    Sphere, Transform, detect_collisions, update_index,
};

use crate::support::{bytes_allocated, frustum, point, rotation, sorted};

#[derive(Component, Clone, Copy)]
struct Mover;

fn index(space: &Space) -> &SpatialIndex {
    space.resource().unwrap()
}

fn at(x: f32) -> Transform {
    Transform::from_translation(Vec3::X * x)
}

fn anywhere(rng: &mut Pcg32) -> Transform {
    let scale = point(rng, 1.5);
    // Off the grid, so that a difference in rounding does not decide whether two shapes touch.
    let translation = point(rng, 64.0) + Vec3::from(rng.random::<[f32; 3]>());
    Transform { translation, rotation: rotation(rng), scale }
}

fn object(rng: &mut Pcg32) -> (Transform, Bounds) {
    (anywhere(rng), Bounds(Aabb::from_center(point(rng, 1.0), point(rng, 3.0).abs())))
}

fn found(query: impl FnOnce(&mut Found<Entity>)) -> Vec<Entity> {
    let mut found = Found::new();
    query(&mut found);
    found.ids
}

fn near(space: &Space, x: f32) -> Vec<Entity> {
    found(|found| index(space).query_sphere(&Sphere::new(Vec3::X * x, 0.1), found))
}

/// Whether any of the index is in a tree.
fn has_nodes(space: &Space) -> bool {
    let mut found = Found::new();
    found.outlines = Some(Vec::new());
    index(space).cull(&Frustum::default(), &mut found);
    found.outlines.is_some_and(|outlines| !outlines.is_empty())
}

fn world(space: &Space, entity: Entity) -> Affine3A {
    let local = space.get::<Transform>(entity).map_or(Affine3A::IDENTITY, |t| {
        Affine3A::from_scale_rotation_translation(t.scale, t.rotation, t.translation)
    });
    space.get::<Parent>(entity).map_or(local, |parent| world(space, parent.get()) * local)
}

fn compare(space: &mut Space, rng: &mut Pcg32) {
    let mut all = Vec::new();
    space
        .query::<(Entity, &Transform, &Bounds)>()
        .for_each(|(entity, _, bounds)| all.push((entity, bounds.0)));
    all.iter_mut()
        .for_each(|(entity, bounds)| *bounds = bounds.transformed(&world(space, *entity)));
    let expected = |test: &dyn Fn(&Aabb) -> bool| {
        sorted(all.iter().filter(|(_, b)| b.is_valid() && test(b)).map(|(entity, _)| *entity))
    };
    let index = index(space);
    let valid = expected(&|_| true);
    assert_eq!(
        sorted(index.invalid().chain(valid.iter().copied())),
        sorted(all.iter().map(|o| o.0))
    );
    assert_eq!(index.len(), valid.len());
    assert_eq!(found(|found| index.query_box(&index.bounds(), found)), valid);

    let view = frustum(rng);
    let visible = expected(&|bounds| view.intersects(bounds));
    assert_eq!(sorted(found(|found| index.cull(&view, found))), visible);
    let parts =
        |found: &mut _| (0..index.pieces()).for_each(|part| index.cull_piece(part, &view, found));
    assert_eq!(sorted(found(parts)), visible);

    let ball = Sphere::new(point(rng, 32.0), 30.0);
    assert_eq!(found(|found| index.query_sphere(&ball, found)), expected(&|b| ball.intersects(b)));
    let (ray, mut hits) = (Ray::new(point(rng, 8.0), rotation(rng) * Vec3::X), Found::new());
    index.query_ray(&ray, &mut hits);
    assert!(hits.ids.is_sorted_by_key(|hit| hit.distance));
    assert_eq!(sorted(hits.ids.iter().map(|hit| hit.id)), expected(&|b| ray.hit(b).is_some()));
}

/// Does something at random. Many choices are refused, as when the entity is dead.
fn meddle(space: &mut Space, entities: &mut Vec<Entity>, rng: &mut Pcg32) {
    let [a, b] =
        [(); 2].map(|()| *entities[entities.len().saturating_sub(30)..].choose(rng).unwrap());
    let any = *entities.choose(rng).unwrap();
    match rng.random_range(0..14) {
        0 | 1 => entities.push(space.spawn(object(rng))),
        2 => _ = space.despawn(any),
        3 => _ = space.insert(any, object(rng)),
        4 => _ = space.insert(any, (Transform { scale: Vec3::NAN, ..anywhere(rng) },)),
        5 => _ = space.insert(a, (anywhere(rng),)),
        6 => _ = space.insert(a, (object(rng).1,)),
        7 => _ = space.remove::<(Transform,)>(a),
        8 => _ = space.remove::<(Bounds,)>(a),
        9 => _ = space.insert(a, (Mover,)),
        10 => _ = space.remove_parent(a),
        _ => _ = space.set_parent(a, b),
    }
}

#[test]
fn the_index_and_the_collisions_agree_while_tables_retire_between_updates() {
    let kinds = Vec::from_iter(
        (0..6).map(|kind| ComponentType::define(&format!("Kind{kind}"), &[]).unwrap()),
    );
    for seed in 0..10 {
        let (rng, mut space) = (&mut Pcg32::seed_from_u64(seed), Space::new("shifting"));
        let mut entities: Vec<_> = (0..8).map(|_| space.spawn(object(rng))).collect();
        let start = space.mark();
        for _ in 0..40 {
            for _ in 0..rng.random_range(0..12) {
                meddle(&mut space, &mut entities, rng);
                let (entity, kind) = (*entities.choose(rng).unwrap(), *kinds.choose(rng).unwrap());
                _ = space
                    .remove_type(entity, kind)
                    .or_else(|_| space.insert_value(entity, kind, &Value::None));
                match rng.random_range(0..4) {
                    0 => _ = space.insert(entity, Collider::new(Shape::Sphere(40.0))),
                    1 => _ = space.remove::<Collider>(entity),
                    _ => {}
                }
                (0..3).for_each(|_| _ = Schedule::new().run([&mut space], 0.1).unwrap());
            }
            // A fork works out afresh all that is derived.
            let mut fresh = space.fork().unwrap();
            let [kept, fresh] = [&mut space, &mut fresh].map(|space| {
                (0..20).for_each(|_| detect_collisions(space));
                space.resource::<Contacts>().map(|contacts| contacts.touching().to_vec())
            });
            assert_eq!(kept, fresh);
            update_index(&mut space);
            compare(&mut space, rng);
        }
        assert!(space.tables().any(|table| table.replaced_since(start)));
    }
}

#[test]
fn small_spaces_agree_with_a_plain_loop() {
    for seed in 0..20 {
        let (rng, mut space) = (&mut Pcg32::seed_from_u64(seed), Space::new("small"));
        let mut entities: Vec<_> = (0..12).map(|_| space.spawn(object(rng))).collect();
        for _ in 0..60 {
            (0..rng.random_range(0..5)).for_each(|_| meddle(&mut space, &mut entities, rng));
            update_index(&mut space);
            compare(&mut space, rng);
        }
    }
}

#[test]
fn a_large_space_agrees_while_its_scenery_enters_and_leaves_the_tree() {
    let (rng, mut space) = (&mut Pcg32::seed_from_u64(1), Space::new("large"));
    let mut entities: Vec<_> = (0..17_000).map(|_| space.spawn(object(rng))).collect();
    let movers: Vec<_> = (0..600).map(|_| space.spawn(object(rng))).collect();
    movers.iter().for_each(|&mover| space.insert(mover, (Mover,)).unwrap());
    for step in 0..32 {
        (0..10).for_each(|_| meddle(&mut space, &mut entities, rng));
        space.query::<(&mut Transform, &Mover)>().for_each(|(t, _)| t.translation.x += 0.5);
        match step {
            24 => entities[..700].iter().for_each(|&entity| _ = space.despawn(entity)),
            28 => space.query::<&mut Transform>().for_each(|t| t.translation.y += 3.0),
            _ => {}
        }
        update_index(&mut space);
        if step % 4 == 0 || step == 23 {
            compare(&mut space, rng);
            assert!(has_nodes(&space) || !(4..28).contains(&step), "step {step}");
        }
    }
    space.clear();
    update_index(&mut space);
    assert!(index(&space).is_empty());
}

#[test]
fn answers_and_their_order_survive_a_rebuild_and_any_number_of_queries() {
    let (rng, mut space) = (&mut Pcg32::seed_from_u64(2), Space::new("origin"));
    (0..5_000).for_each(|_| _ = space.spawn(object(rng)));
    space.spawn((at(f32::NAN), Bounds::default()));
    (0..200).for_each(|_| update_index(&mut space));
    let mut fork = space.fork().unwrap();
    update_index(&mut fork);
    assert!(has_nodes(&space) && !has_nodes(&fork));
    // Enough for the fork to build its own tree half way through.
    for _ in 0..100 {
        let (ball, ray) =
            (Sphere::new(point(rng, 64.0), 9.0), Ray::new(point(rng, 9.0), point(rng, 1.0)));
        let [old, new] = [&space, &fork].map(|space| {
            let mut hits = Found::new();
            index(space).query_ray(&ray, &mut hits);
            let in_box = found(|found| index(space).query_box(&ball.bounds(), found));
            (found(|found| index(space).query_sphere(&ball, found)), in_box, hits.ids)
        });
        assert_eq!(old, new);
    }

    space.query::<&mut Transform>().for_each(|t| t.translation.y += 30.0);
    update_index(&mut space);
    space.restore(&fork).unwrap();
    update_index(&mut space);
    compare(&mut space, rng);
}

#[test]
fn bad_bounds_are_reported_until_they_are_put_right() {
    let mut space = Space::new("broken");
    let good = space.spawn((at(5.0), Bounds::default()));
    let turned = Transform { rotation: Quat::from_rotation_y(0.8), ..at(5.0) };
    for bad in [
        (at(f32::NAN), Bounds::default()),
        (at(f32::INFINITY), Bounds::default()),
        (Transform { rotation: Quat::from_array([0.0; 4]), ..at(5.0) }, Bounds::default()),
        (at(5.0), Bounds(Aabb::new(Vec3::ZERO, Vec3::INFINITY))),
        (turned, Bounds(Aabb::new(Vec3::ZERO, Vec3::new(-0.1, 9.0, 9.0)))),
    ] {
        let entity = space.spawn(bad);
        update_index(&mut space);
        assert_eq!(sorted(index(&space).invalid()), [entity]);
        space.get_mut::<Transform>(good).unwrap();
        update_index(&mut space);
        let [problem] = &space.take_problems()[..] else { panic!("it is reported once") };
        assert!(problem.to_string().starts_with(&format!("entity {entity} is left out")));
        assert_eq!(found(|found| index(&space).cull(&Frustum::default(), found)), [good]);
        space.insert(entity, (at(9.0), Bounds::default())).unwrap();
        update_index(&mut space);
        assert_eq!((index(&space).invalid().count(), near(&space, 9.0)), (0, vec![entity]));
        space.despawn(entity).unwrap();
    }
}

#[test]
fn a_long_chain_propagates_on_a_small_stack() {
    let chain = || {
        let mut space = Space::new("chain");
        let links: Vec<_> = (0..100_000).map(|_| space.spawn((at(1.0),))).collect();
        links.windows(2).for_each(|pair| space.set_parent(pair[0], pair[1]).unwrap());
        space.insert(links[0], (Bounds::default(),)).unwrap();
        update_index(&mut space);
        assert_eq!(near(&space, 100_000.0), [links[0]]);
        *space.get_mut(links[99_999]).unwrap() = at(11.0);
        update_index(&mut space);
        assert_eq!(near(&space, 100_010.0), [links[0]]);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(chain).unwrap().join().unwrap();
}

#[test]
fn a_warm_update_and_cull_allocate_nothing() {
    let (rng, mut space) = (&mut Pcg32::seed_from_u64(3), Space::new("warm"));
    let entities: Vec<_> = (0..100).map(|_| space.spawn(object(rng))).collect();
    entities.chunks(2).take(20).for_each(|pair| space.set_parent(pair[0], pair[1]).unwrap());
    let mut found = Found::new();
    let mut frame = || {
        space.query::<&mut Transform>().for_each(|t| t.translation.x += 1.0);
        update_index(&mut space);
        found.clear();
        index(&space).cull(&Frustum::default(), &mut found);
    };
    frame();
    assert_eq!(bytes_allocated(frame), 0);
}

#[test]
fn a_transform_takes_missing_fields_and_a_rotation_of_any_length() {
    let transform: Transform = serde_json::from_str(r#"{"rotation": [0, 1, 0, 1]}"#).unwrap();
    let quarter_turn = Affine3A::from_rotation_y(std::f32::consts::FRAC_PI_2);
    assert!(transform.to_affine().abs_diff_eq(quarter_turn, 1e-6));
    let straight_up = Transform::IDENTITY.looking_at(Vec3::Y, Vec3::Y);
    assert!(straight_up.forward().abs_diff_eq(Vec3::Y, 1e-6));
}

#[test]
fn no_ray_slips_between_boxes_that_share_a_face() {
    let rng = &mut Pcg32::seed_from_u64(9);
    let places = [Transform::IDENTITY, Transform { scale: Vec3::splat(0.37), ..at(-77.7) }];
    let rows = [(0.3, 0.0), (0.0007, -0.01), (13.1, 4000.7)];
    for ((width, start), place) in rows.into_iter().flat_map(|row| places.map(|place| (row, place)))
    {
        let edge = |i: u8| start + f32::from(i) * width;
        let plank = |i| Aabb::new(Vec3::new(edge(i), 0.0, -9.0), Vec3::new(edge(i + 1), 0.0, 9.0));
        let mut space = Space::new("deck");
        space.spawn_batch((0..50).map(|i| (place, Bounds(plank(i)))));
        update_index(&mut space);
        for seam in (1..50).cycle().take(1000) {
            let direction = point(rng, 1.0).with_y(-1.0);
            let ray = Ray::new(
                place.to_affine().transform_point3(Vec3::X * edge(seam)) - direction,
                direction,
            );
            let mut hits = Found::new();
            index(&space).query_ray(&ray, &mut hits);
            assert!(!hits.ids.is_empty(), "{ray:?} at a width of {width}");
        }
    }
}

#[test]
fn what_is_huge_tiny_flat_or_sheared_is_found_where_it_is() {
    let scales = [
        Vec3::splat(1e18),
        Vec3::splat(1e-18),
        Vec3::new(1.0, 0.0, 1.0),
        Vec3::new(50.0, 1.0, -0.02),
    ];
    for (scale, nested) in scales.into_iter().flat_map(|scale| [(scale, false), (scale, true)]) {
        let mut space = Space::new("odd");
        let turned = |angle| Transform { rotation: Quat::from_rotation_y(angle), ..at(0.0) };
        let parent = space.spawn(Transform { scale, ..turned(0.3) });
        let placed = Transform { translation: Vec3::X * 4.0, ..turned(0.8) };
        let [child, other] = [placed, at(-4.0)]
            .map(|transform| space.spawn((transform, Bounds::default(), Collider::default())));
        [child, other].into_iter().for_each(|entity| space.set_parent(entity, parent).unwrap());
        nested.then(|| space.insert(parent, Nested).unwrap());
        let corner = world(&space, child).transform_point3(Vec3::new(0.49, 0.0, 0.49));
        let size = scale.abs().max_element();
        let pebble = Collider::new(Shape::Sphere(size * 1e-5));
        let inside = space.spawn((Transform::from_translation(corner), pebble));
        let beside = world(&space, child).transform_point3(Vec3::new(0.7, 0.0, 0.0));
        space.spawn((Transform::from_translation(beside), pebble));
        detect_collisions(&mut space);

        let case = format!("{scale}, nested: {nested}");
        assert_eq!(space.resource::<Contacts>().unwrap().touching(), [(child, inside)], "{case}");
        let ball = Sphere::new(corner, size * 1e-5);
        assert_eq!(found(|found| index(&space).query_sphere(&ball, found)), [child], "{case}");
        let (ray, mut hits) = (Ray::new(corner + Vec3::Y * size, Vec3::NEG_Y), Found::new());
        index(&space).query_ray(&ray, &mut hits);
        assert_eq!(Vec::from_iter(hits.ids.iter().map(|hit| hit.id)), [child], "{case}");
        let beyond = Plane::new(Vec3::ZERO, world(&space, child).translation.to_vec3() / size);
        let view = Frustum::new(Eye::Point(Vec3::ZERO), beyond);
        assert_eq!(found(|found| index(&space).cull(&view, found)), [child], "{case}");
    }
}
