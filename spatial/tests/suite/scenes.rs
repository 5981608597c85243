//! The flat scene and the octree, against a plain loop over a list.

use proptest::prelude::{ProptestConfig, proptest};
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_spatial::glam::Vec3;
use spaces_spatial::{
    Aabb, Eye, FlatScene, Found, Frustum, ObjectHandle, Octree, OctreeConfig, Plane, Ray, Scene,
    SceneError, Sphere,
};

use crate::support::{aabb, bytes_allocated, frustum, point, rotation, sorted};

type Model = Vec<(ObjectHandle, u32, Aabb)>;

fn scenes() -> [Box<dyn Scene<u32>>; 6] {
    let auto = OctreeConfig::new();
    let rooted = auto.root(Aabb::from_center(Vec3::ZERO, Vec3::splat(32.0))).unwrap();
    let tree = |config| Box::new(Octree::with_config(config));
    [
        Box::new(FlatScene::new()),
        tree(auto.bucket_limit(1)),
        tree(auto.bucket_limit(80).depth(1, 5)),
        tree(rooted.bucket_limit(6)),
        tree(rooted.depth(2, 2)),
        tree(auto),
    ]
}

fn ids(query: impl FnOnce(&mut Found<u32>)) -> Vec<u32> {
    let mut found = Found::new();
    query(&mut found);
    sorted(found.ids)
}

fn compare(scene: &dyn Scene<u32>, model: &Model, rng: &mut Pcg32) {
    let expected = |test: &dyn Fn(&Aabb) -> bool| {
        sorted(model.iter().filter(|object| test(&object.2)).map(|object| object.1))
    };
    assert_eq!(scene.len(), model.len());
    assert!(model.iter().all(|object| scene.bounds().contains(&object.2)));

    // More planes than the search has bits for, or none at all.
    let facet = |_| {
        let normal = rotation(rng) * Vec3::X;
        Plane::new(normal * -50.0, normal).unwrap()
    };
    let ball = Frustum::new(Eye::default(), (0..70).map(facet));
    for view in [frustum(rng), ball, Frustum::default()] {
        assert_eq!(ids(|found| scene.cull(&view, found)), expected(&|b| view.intersects(b)));
    }
    let region = Aabb::from_center(point(rng, 32.0), point(rng, 64.0).abs());
    assert_eq!(ids(|found| scene.query_box(&region, found)), expected(&|b| region.intersects(b)));
    let ball = Sphere::new(point(rng, 32.0), point(rng, 64.0).x);
    assert_eq!(ids(|found| scene.query_sphere(&ball, found)), expected(&|b| ball.intersects(b)));

    for direction in [point(rng, 1.0), Vec3::NEG_Y] {
        let reach = [f32::INFINITY, 16.0][rng.random_range(0..2)];
        let ray = Ray { origin: point(rng, 4.0), direction, reach };
        let mut hits = Found::new();
        scene.query_ray(&ray, &mut hits);
        let expected = model.iter().filter_map(|(_, id, b)| Some((*id, ray.hit(b)?.to_bits())));
        assert_eq!(
            sorted(hits.ids.iter().map(|hit| (hit.id, hit.distance.to_bits()))),
            sorted(expected)
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 8,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn scenes_agree_with_a_plain_loop(seed: u64, steps in 1..1_200u32) {
        for mut scene in scenes() {
            let (rng, mut model) = (&mut Pcg32::seed_from_u64(seed), Model::new());
            for step in 0..steps {
                // The scene fills up for two thirds of the time, and then drains.
                let inserts = if step < steps * 2 / 3 { 6 } else { 0 };
                let at = rng.random_range(0..model.len().max(1));
                match rng.random_range(0..10) {
                    roll if roll < inserts || model.is_empty() => {
                        let bounds = aabb(rng);
                        model.push((scene.insert(step, bounds).unwrap(), step, bounds));
                    }
                    roll @ 7.. => {
                        let (handle, _, bounds) = &mut model[at];
                        let nudged = Aabb::from_center(bounds.center() + point(rng, 2.0), bounds.half_size());
                        *bounds = if roll == 9 { aabb(rng) } else { nudged };
                        scene.update(*handle, *bounds).unwrap();
                    }
                    _ => {
                        let (handle, id, _) = model.swap_remove(at);
                        assert_eq!(scene.remove(handle), Ok(id));
                        assert_eq!(scene.remove(handle), Err(SceneError::NoSuchObject(handle)));
                    }
                }
                if step % 100 == 0 || step + 1 == steps {
                    compare(&*scene, &model, rng);
                }
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn narrower_instructions_pass_the_same_comparisons() {
    // The later ones compare boxes made several at a time with those made singly, bit for bit.
    let tests = ["agree_with_a_plain_loop", "survive_a_rebuild", "forms::"];
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let output = again.args(tests).env("SPACES_SIMD", "off").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !report.contains(" 0 passed"), "{report}");
}

#[test]
fn bad_bounds_and_handles_are_refused_and_harm_nothing() {
    let rng = &mut Pcg32::seed_from_u64(1);
    for mut scene in scenes() {
        let mut model = Model::new();
        for (id, bounds) in (0..20).map(|id| (id, aabb(rng))) {
            model.push((scene.insert(id, bounds).unwrap(), id, bounds));
        }
        for bad in [
            Aabb::new(Vec3::new(0.0, f32::NAN, 0.0), Vec3::ONE),
            Aabb::new(Vec3::ZERO, Vec3::new(1.0, 1.0, f32::NAN)),
            Aabb::new(Vec3::ZERO, Vec3::INFINITY),
            Aabb::new(Vec3::ONE, Vec3::ZERO),
            Aabb::EMPTY,
        ] {
            assert!(matches!(scene.insert(99, bad), Err(SceneError::InvalidBounds(_))));
            assert!(matches!(scene.update(model[3].0, bad), Err(SceneError::InvalidBounds(_))));
            assert!(!bad.is_valid());
        }
        let unknown = ObjectHandle::new(20);
        assert_eq!(scene.update(unknown, Aabb::default()), Err(SceneError::NoSuchObject(unknown)));
        assert_eq!(ids(|found| scene.query_box(&Aabb::new(Vec3::NAN, Vec3::NAN), found)), [0; 0]);
        assert_eq!(ids(|found| scene.query_sphere(&Sphere::new(Vec3::NAN, 1e9), found)), [0; 0]);
        compare(&*scene, &model, rng);
    }
}

#[test]
fn a_crowd_at_one_point_and_distant_objects_are_all_found() {
    let crowd = Aabb::from_center(Vec3::ONE, Vec3::splat(0.5));
    let distant = [100.0, 1e6, f32::MAX].map(|x| Aabb::new(Vec3::splat(x), Vec3::splat(x)));
    for mut scene in scenes().into_iter().skip(3) {
        for (id, bounds) in (0..).zip(distant.into_iter().chain([crowd].repeat(100_000))) {
            scene.insert(id, bounds).unwrap();
        }
        assert!(ids(|found| scene.query_box(&crowd, found)).into_iter().eq(3..100_003));
        for (id, bounds) in (0..).zip(distant) {
            assert_eq!(ids(|found| scene.query_box(&bounds, found)), [id]);
        }
    }
}

#[test]
fn warm_culling_allocates_nothing_and_small_scenes_little() {
    let rng = &mut Pcg32::seed_from_u64(2);
    for mut scene in scenes() {
        (0..500).for_each(|id| _ = scene.insert(id, aabb(rng)).unwrap());
        let (view, mut found) = (frustum(rng), Found::new());
        scene.cull(&Frustum::default(), &mut found);
        found.clear();
        assert_eq!(bytes_allocated(|| scene.cull(&view, &mut found)), 0);
    }
    assert_eq!(bytes_allocated(|| drop((FlatScene::<u32>::new(), Octree::<u32>::new()))), 0);
    let mut small = FlatScene::new();
    assert!(bytes_allocated(|| (0..10).for_each(|id| _ = small.insert(id, aabb(rng)))) < 800);
}

#[test]
fn an_octree_outlines_the_nodes_that_it_keeps() {
    let root = Aabb::from_center(Vec3::ZERO, Vec3::splat(8.0));
    let mut tree = Octree::with_config(OctreeConfig::new().root(root).unwrap().depth(1, 1));
    for x in [-4.0, 4.0] {
        tree.insert((), Aabb::from_center(Vec3::new(x, 4.0, 4.0), Vec3::ONE)).unwrap();
    }
    let mut found = Found::new();
    found.outlines = Some(Vec::new());
    tree.cull(&Frustum::new(Eye::default(), Plane::new(Vec3::ZERO, Vec3::X)), &mut found);
    let outlines = found.outlines.unwrap();
    let cubes = outlines.chunks(12).map(|cube| Aabb::from_points(cube.iter().map(|edge| edge.to)));
    assert_eq!(cubes.collect::<Vec<_>>(), [root, Aabb::new(Vec3::ZERO, Vec3::splat(8.0))]);
}
