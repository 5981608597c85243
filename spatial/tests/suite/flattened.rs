//! Nested scenes under placements that are singular, or nearly.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::{Entity, Space};
use spaces_spatial::glam::{Affine3A, Quat, Vec3};
use spaces_spatial::{
    Aabb, Bounds, Collider, Contacts, FlatScene, Found, Frustum, Hit, Nested, NestedScene, Octree,
    Part, Ray, Room, Scene, SceneError, SpatialIndex, Sphere, Transform, detect_collisions,
    update_index, world_transform,
};

use crate::support::{point, projections, rotation, sorted};

fn squashed(rng: &mut Pcg32) -> Transform {
    let scales = [0.0, 0.0, 1e-42, 1e-30, 1e-12, -1e-7, 1e-5, 1e-3, 0.02];
    let scale = [(); 3].map(|()| if rng.random() { 1.0 } else { *scales.choose(rng).unwrap() });
    let rotation = if rng.random_ratio(1, 4) { Quat::IDENTITY } else { rotation(rng) };
    Transform { translation: point(rng, 4.0), rotation, scale: scale.into() }
}

fn found<Id>(query: impl FnOnce(&mut Found<Id>)) -> Vec<Id> {
    let mut found = Found::new();
    query(&mut found);
    found.ids
}

/// Small shapes around a point, each of which must find what is there.
struct Probes {
    view: Frustum,
    region: Aabb,
    ball: Sphere,
}

impl Probes {
    fn at(target: Vec3, rng: &mut Pcg32) -> Self {
        let eye = target + rotation(rng) * Vec3::X * 9.0;
        let camera = Transform::from_translation(eye).looking_at(target, Vec3::Y);
        Self {
            view: Frustum::from_camera(&projections()[0], &camera.to_affine()),
            region: Aabb::from_center(target, Vec3::splat(0.01)),
            ball: Sphere::new(target, 0.01),
        }
    }
}

/// A ray through the middle of a placed box, if that is broad enough to be hit in spite of rounding.
fn ray_through(world: &Affine3A) -> Option<Ray> {
    let [x, y, z] = [world.x_axis, world.y_axis, world.z_axis].map(Vec3::from);
    let faces = [x.cross(y), y.cross(z), z.cross(x)];
    let normal = faces.into_iter().find(|normal| normal.length() > 0.01)?.normalize();
    Some(Ray::new(Vec3::from(world.translation) + normal * 9.0, -normal))
}

#[test]
fn everything_is_found_where_it_is_and_nothing_far_from_there() {
    let (rng, mut rays) = (&mut Pcg32::seed_from_u64(1), 0);
    for case in 0..300 {
        let (mut space, mut scene) = (Space::new("sea"), NestedScene::new(Octree::new()));
        let (mut parent, mut part) = (None, Some(Part::ROOT));
        let mut cargo = Vec::new();
        for _ in 0..rng.random_range(1..5) {
            let placement = squashed(rng);
            let ship = space.spawn((Transform::IDENTITY, Nested));
            let at = point(rng, 3.0);
            let item = space.spawn((Transform::from_translation(at), Bounds::default()));
            space.set_parent(item, ship).unwrap();
            if let Some(parent) = parent.replace(ship) {
                space.set_parent(ship, parent).unwrap();
            }
            // So that a nested scene is sometimes indexed first and flattened later, and is not always flat from the
            // start.
            if rng.random() {
                update_index(&mut space);
            }
            *space.get_mut(ship).unwrap() = placement;

            // A `NestedScene` refuses a placement that has no inverse at all.
            part = part.and_then(|outer| {
                let added = scene.add(outer, FlatScene::new(), placement.to_affine());
                assert!(matches!(added, Ok(_) | Err(SceneError::InvalidPlacement)));
                added.ok()
            });
            if let Some(part) = part {
                scene.insert_in(part, item, Aabb::from_center(at, Vec3::splat(0.5))).unwrap();
            }
            cargo.push((item, part.is_some()));
        }
        update_index(&mut space);
        assert!(space.take_problems().is_empty());
        let index = space.resource::<SpatialIndex>().unwrap();
        assert_eq!(index.len(), cargo.len());

        for &(item, is_in_scene) in &cargo {
            let world = world_transform(&space, item).unwrap();
            for (offset, is_there) in [(Vec3::ZERO, true), (Vec3::splat(200.0), false)] {
                let Probes { view, region, ball } =
                    Probes::at(Vec3::from(world.translation) + offset, rng);
                let ids = |hits: Vec<Hit<Entity>>| hits.into_iter().map(|hit| hit.id).collect();
                let mut answers = vec![
                    ("cull", found(|out| index.cull(&view, out))),
                    ("shadows", found(|out| index.cull_piece_through_walls(0, &view, out))),
                    ("box", found(|out| index.query_box(&region, out))),
                    ("sphere", found(|out| index.query_sphere(&ball, out))),
                    ("nearest", ids(found(|out| index.query_nearest(&ball, 9, out)))),
                ];
                if is_in_scene {
                    answers.push(("scene's cull", found(|out| scene.cull(&view, out))));
                    answers.push(("scene's box", found(|out| scene.query_box(&region, out))));
                    answers.push(("scene's ball", found(|out| scene.query_sphere(&ball, out))));
                }
                if let Some(ray) = ray_through(&world) {
                    let ray = Ray { origin: ray.origin + offset, reach: 20.0, ..ray };
                    rays += 1;
                    answers.push(("ray", ids(found(|out| index.query_ray(&ray, out)))));
                    if is_in_scene {
                        answers.push(("scene's ray", ids(found(|out| scene.query_ray(&ray, out)))));
                    }
                }
                for (query, answer) in answers {
                    assert_eq!(answer.contains(&item), is_there, "case {case}, {query}: {world}");
                }
            }
        }

        let (item, _) = *cargo.last().unwrap();
        space.insert(item, Collider::default()).unwrap();
        let at = world_transform(&space, item).unwrap().translation.into();
        let visitor = space.spawn((Transform::from_translation(at), Collider::default()));
        detect_collisions(&mut space);
        assert_eq!(space.resource::<Contacts>().unwrap().touching(), [(item, visitor)]);
    }
    assert!(rays > 200, "only {rays} rays were cast");
}

#[test]
fn the_walls_of_a_flat_scene_hide_nothing_from_an_eye_in_its_plane() {
    for height in [0.0, 1e-20, 1e-6] {
        let mut space = Space::new("sea");
        let scale = Vec3::new(1.0, height, 1.0);
        let hold = Room(Aabb::from_center(Vec3::ZERO, Vec3::splat(5.0)).into());
        let ship = space.spawn((Transform { scale, ..Transform::IDENTITY }, Nested, hold));
        let [cargo, island] = [-3.0, -30.0]
            .map(|z| space.spawn((Transform::from_translation(Vec3::Z * z), Bounds::default())));
        space.set_parent(cargo, ship).unwrap();
        update_index(&mut space);
        let view = Frustum::from_camera(&projections()[0], &Transform::IDENTITY.to_affine());
        let index = space.resource::<SpatialIndex>().unwrap();
        assert_eq!(sorted(found(|out| index.cull(&view, out))), [cargo, island], "{height}");
    }
}
