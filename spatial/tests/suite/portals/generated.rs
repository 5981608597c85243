//! Generated scenes against ray casting.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_spatial::glam::{Affine3A, Quat, Vec3, camera::rh::proj::directx};
use spaces_spatial::{
    Aabb, FlatScene, Found, Frustum, NestedScene, Octree, Part, Ray, Scene, Sphere,
};

use super::building::{Building, HALF, point};
use super::{camera_with, kept};
use crate::support::bytes_allocated;

fn random_camera(rng: &mut Pcg32, eye: Vec3, near: f32) -> Frustum {
    let projection = match rng.random_range(0..3) {
        0 => directx::perspective(1.4, 1.5, near, 15.0),
        1 => directx::perspective_infinite(2.0, 1.0, near),
        _ => directx::perspective_infinite_reverse(1.7, 1.5, near),
    };
    camera_with(projection, eye, eye + point(rng, 1.0))
}

fn holds(frustum: &Frustum, at: Vec3) -> bool {
    frustum.contains(&Aabb::new(at, at))
}

#[test]
fn points_are_kept_exactly_when_a_ray_reaches_them() {
    let (mut seen, mut hidden) = (0, 0);
    for seed in 0..12 {
        let rng = &mut Pcg32::seed_from_u64(seed);
        let building = Building::new(rng, 24, false);
        let mut scene = building.scene();
        let points: Vec<_> = (0..300).map(|_| point(rng, HALF)).collect();
        for (id, &at) in points.iter().enumerate() {
            scene.insert(id, Aabb::new(at, at)).unwrap();
        }
        for view in 0..15 {
            let eye = point(rng, HALF);
            let frustum = random_camera(rng, eye, 1e-4);
            let in_view = (0..points.len()).filter(|&id| holds(&frustum, points[id]));
            let (visible, blocked): (Vec<_>, Vec<_>) =
                in_view.partition(|&id| building.is_clear(eye, points[id]));
            assert_eq!(kept(&scene, &frustum), visible, "seed {seed}, view {view}");
            seen += visible
                .iter()
                .filter(|&&id| building.place(points[id]) != building.place(eye))
                .count();
            hidden += blocked.len();
        }
    }
    assert!(seen > 300 && hidden > 3000, "{seen} seen through portals, {hidden} hidden");
}

/// Random parts inside each other, with boxes in them.
struct World {
    scene: NestedScene<usize>,
    /// Each part, with its transform to the root and its walls.
    parts: Vec<(Part, Affine3A, Option<Building>)>,
    /// The bounds of each object, and the index of its part.
    objects: Vec<(Aabb, usize)>,
}

impl World {
    fn new(rng: &mut Pcg32) -> Self {
        let root = rng.random_bool(0.5).then(|| Building::new(rng, 6, true));
        let mut scene = match &root {
            Some(building) => NestedScene::new(building.scene()),
            None => NestedScene::new(Octree::new()),
        };
        let mut parts = vec![(Part::ROOT, Affine3A::IDENTITY, root)];
        for _ in 0..7 {
            let (parent, parent_to_root, _) = parts[rng.random_range(0..parts.len())];
            let mirror = if rng.random_ratio(1, 4) { -1.0 } else { 1.0 };
            let scale = (point(rng, 0.1) + 0.4) * mirror;
            let rotation = Quat::from_scaled_axis(point(rng, 2.0));
            let placement =
                Affine3A::from_scale_rotation_translation(scale, rotation, point(rng, HALF));
            let windows = rng.random_ratio(4, 5);
            let building = rng.random_bool(0.6).then(|| Building::new(rng, 5, windows));
            let part = match &building {
                Some(building) => scene.add(parent, building.scene(), Affine3A::IDENTITY),
                None if rng.random_bool(0.5) => {
                    scene.add(parent, Octree::new(), Affine3A::IDENTITY)
                }
                None => scene.add(parent, FlatScene::new(), Affine3A::IDENTITY),
            };
            scene.place(part.unwrap(), placement).unwrap();
            parts.push((part.unwrap(), parent_to_root * placement, building));
        }
        let mut objects = Vec::new();
        for id in 0..400 {
            let part = rng.random_range(0..parts.len());
            let [first, last] =
                [(); 2].map(|()| Aabb::from_center(point(rng, HALF * 1.2), point(rng, 0.8).abs()));
            let handle = scene.insert_in(parts[part].0, id, first).unwrap();
            scene.update(handle, last).unwrap();
            objects.push((last, part));
        }
        Self { scene, parts, objects }
    }

    fn corners(&self, id: usize) -> [Vec3; 8] {
        let (bounds, part) = self.objects[id];
        bounds.corners().map(|corner| self.parts[part].1.transform_point3(corner))
    }

    fn is_clear(&self, from: Vec3, to: Vec3) -> bool {
        self.parts.iter().all(|(_, to_root, building)| {
            building.as_ref().is_none_or(|building| {
                let inverse = to_root.inverse();
                building.is_clear(inverse.transform_point3(from), inverse.transform_point3(to))
            })
        })
    }
}

#[test]
fn nested_scenes_miss_nothing_that_a_ray_reaches() {
    let (mut seen, mut in_view, mut drawn) = (0, 0, 0);
    for seed in 0..16 {
        let rng = &mut Pcg32::seed_from_u64(seed);
        let world = World::new(rng);
        for (view, (_, to_root, _)) in world.parts.iter().cycle().take(16).enumerate() {
            let eye = to_root.transform_point3(point(rng, HALF * 1.2));
            let frustum = random_camera(rng, eye, 0.01);
            let kept = kept(&world.scene, &frustum);
            assert!(kept.is_sorted_by(|a, b| a < b), "an object came twice");
            for id in 0..world.objects.len() {
                let mut corners =
                    world.corners(id).into_iter().filter(|&at| holds(&frustum, at)).peekable();
                in_view += usize::from(corners.peek().is_some());
                if corners.any(|at| world.is_clear(eye, at)) {
                    assert!(kept.contains(&id), "seed {seed}, view {view}: object {id} is missing");
                    seen += 1;
                }
            }
            drawn += kept.len();
        }
    }
    assert!(seen > 2000 && drawn * 3 < in_view * 2, "{seen} seen, {drawn} kept, {in_view} in view");
}

#[test]
fn nested_queries_agree_with_a_plain_loop() {
    for seed in 0..8 {
        let rng = &mut Pcg32::seed_from_u64(seed);
        let world = World::new(rng);
        for _ in 0..10 {
            let sphere = Sphere::new(point(rng, HALF), 4.0);
            let ray = Ray::between(
                point(rng, HALF * 2.0),
                world.corners(rng.random_range(0..400))[0] * 1.01,
            );
            let (mut in_box, mut in_sphere, mut hits) = (Found::new(), Found::new(), Found::new());
            world.scene.query_box(&sphere.bounds(), &mut in_box);
            world.scene.query_sphere(&sphere, &mut in_sphere);
            world.scene.query_ray(&ray, &mut hits);
            for (id, &(bounds, part)) in world.objects.iter().enumerate() {
                let (corners, to_root) = (world.corners(id), world.parts[part].1);
                let (boxed, rounded) = (in_box.ids.contains(&id), in_sphere.ids.contains(&id));
                assert!(boxed || !corners.iter().any(|&at| sphere.bounds().contains_point(at)));
                assert!(!boxed || sphere.bounds().intersects(&bounds.transformed(&to_root)));
                assert!(
                    rounded || corners.iter().all(|at| at.distance(sphere.center) > sphere.radius)
                );
                assert!(!rounded || sphere.intersects(&bounds.transformed(&to_root)));
                let expected = ray.transformed(&to_root.inverse()).hit(&bounds);
                match (expected, hits.ids.iter().find(|hit| hit.id == id)) {
                    (Some(distance), Some(hit)) => assert!((distance - hit.distance).abs() < 1e-3),
                    (expected, hit) => assert_eq!(expected.is_some(), hit.is_some()),
                }
            }
        }
    }
}

#[test]
fn a_warm_cull_allocates_nothing() {
    let rng = &mut Pcg32::seed_from_u64(3);
    let (world, mut building) = (World::new(rng), Building::new(rng, 24, true).scene());
    for id in 0..300 {
        building.insert(id, Aabb::from_center(point(rng, HALF), Vec3::ONE)).unwrap();
    }
    let eyes = world.parts.iter().map(|(_, to_root, _)| to_root.translation.into());
    let views: Vec<_> = eyes.map(|eye| random_camera(rng, eye, 0.1)).collect();
    for scene in [&world.scene as &dyn Scene<usize>, &building] {
        let mut found = Found::new();
        let mut cull_all = || {
            found.clear();
            views.iter().for_each(|view| scene.cull(view, &mut found));
        };
        assert!(bytes_allocated(&mut cull_all) > 0);
        assert_eq!(bytes_allocated(cull_all), 0);
    }
}
