//! Compares culling with brute force. `FlatScene` and `Octree` are compared with a plain loop over the objects, for any
//! floats, including NaN and infinity. Culling through portals is compared with ray casting.
#![no_main]

#[path = "../../spatial/tests/suite/portals/building.rs"]
mod building;

use building::{Building, HALF, point};
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_spatial::glam::Vec3;
use spaces_spatial::{
    Aabb, Eye, FlatScene, Found, Frustum, ObjectHandle, Octree, OctreeConfig, Plane, Ray, Scene,
    Sphere,
};

/// A coordinate. Most are multiples of 0.25, so that shapes often touch exactly.
fn number(input: &mut Unstructured) -> Result<f32> {
    Ok(match input.arbitrary::<i8>()? {
        i8::MIN => input.arbitrary()?,
        i8::MAX => f32::from(input.arbitrary::<i16>()?) * 1000.1,
        small => f32::from(small) / 4.0,
    })
}

fn vector(input: &mut Unstructured) -> Result<Vec3> {
    Ok(Vec3::new(number(input)?, number(input)?, number(input)?))
}

fn aabb(input: &mut Unstructured) -> Result<Aabb> {
    let (center, half) = (vector(input)?, vector(input)?.abs() / 16.0);
    Ok(Aabb::new(center - half, center + half))
}

fn frustum(input: &mut Unstructured, eye: Eye) -> Result<Frustum> {
    let count = input.int_in_range(0..=6)?;
    let planes = (0..count).map(|_| Ok(Plane::new(vector(input)?, vector(input)?)));
    Ok(Frustum::new(eye, planes.collect::<Result<Vec<_>>>()?.into_iter().flatten()))
}

fn ids(query: impl FnOnce(&mut Found<usize>)) -> Vec<usize> {
    let mut found = Found::new();
    query(&mut found);
    found.ids.sort_unstable();
    found.ids
}

fn against_a_loop(scene: &mut dyn Scene<usize>, input: &mut Unstructured) -> Result<()> {
    let mut objects: Vec<(usize, ObjectHandle, Aabb)> = Vec::new();
    for id in 0.. {
        let expected = |test: &dyn Fn(&Aabb) -> bool| -> Vec<usize> {
            objects.iter().filter(|object| test(&object.2)).map(|object| object.0).collect()
        };
        match input.int_in_range(0..=11)? {
            _ if input.is_empty() => break,
            0..=4 => {
                let bounds = aabb(input)?;
                let handle = scene.insert(id, bounds);
                assert_eq!(handle.is_ok(), bounds.is_valid());
                objects.extend(handle.map(|handle| (id, handle, bounds)));
            }
            5 | 6 => {
                let (at, bounds) = (input.choose_index(objects.len())?, aabb(input)?);
                if scene.update(objects[at].1, bounds).is_ok() {
                    objects[at].2 = bounds;
                }
            }
            7 => {
                let (id, handle, _) = objects.remove(input.choose_index(objects.len())?);
                assert_eq!(scene.remove(handle), Ok(id));
            }
            8 => {
                let view = frustum(input, Eye::default())?;
                let (found, expected) =
                    (ids(|f| scene.cull(&view, f)), expected(&|b| view.intersects(b)));
                assert_eq!(found, expected, "{view:?} {objects:?}");
            }
            9 => {
                let region = aabb(input)?;
                let (found, expected) =
                    (ids(|f| scene.query_box(&region, f)), expected(&|b| region.intersects(b)));
                assert_eq!(found, expected, "{region:?} {objects:?}");
            }
            10 => {
                let ball = Sphere::new(vector(input)?, number(input)?);
                let (found, expected) =
                    (ids(|f| scene.query_sphere(&ball, f)), expected(&|b| ball.intersects(b)));
                assert_eq!(found, expected, "{ball:?} {objects:?}");
            }
            _ => {
                let ray = Ray {
                    origin: vector(input)?,
                    direction: vector(input)?,
                    reach: number(input)?,
                };
                let mut hits = Found::new();
                scene.query_ray(&ray, &mut hits);
                let found = ids(|found| found.ids.extend(hits.ids.iter().map(|hit| hit.id)));
                assert_eq!(found, expected(&|b| ray.hit(b).is_some()), "{ray:?} {objects:?}");
            }
        }
    }
    Ok(())
}

fn against_rays(input: &mut Unstructured) -> Result<()> {
    let rng = &mut Pcg32::seed_from_u64(input.arbitrary()?);
    let building = Building::new(rng, input.int_in_range(1..=8)?, input.arbitrary()?);
    let (mut scene, points) = (building.scene(), [(); 32].map(|()| point(rng, HALF)));
    for (id, &at) in points.iter().enumerate() {
        scene.insert(id, Aabb::from_center(at, Vec3::splat(0.05))).unwrap();
    }
    let eye = point(rng, HALF);
    let view = frustum(input, Eye::Point(eye))?;
    let kept = ids(|found| scene.cull(&view, found));
    assert!(kept.is_sorted_by(|a, b| a < b), "an object came twice");
    for (id, &at) in points.iter().enumerate() {
        let seen =
            view.contains(&Aabb::from_center(at, Vec3::splat(0.05))) && building.is_clear(eye, at);
        assert!(!seen || kept.contains(&id), "{at} is missing from {view:?}");
    }
    Ok(())
}

fn run(input: &mut Unstructured) -> Result<()> {
    let mut config = OctreeConfig::new().bucket_limit(input.int_in_range(1..=12)?);
    match input.int_in_range(0..=7)? {
        0 => return against_rays(input),
        1 => return against_a_loop(&mut FlatScene::new(), input),
        2 | 3 => config = config.root(aabb(input)?).unwrap_or(config),
        _ => {}
    }
    if input.arbitrary()? {
        config = config.depth(input.int_in_range(0..=3)?, input.arbitrary()?);
    }
    against_a_loop(&mut Octree::with_config(config), input)
}

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let mut rng = Pcg32::seed_from_u64(1);
    (1..=32).map(move |size| (0..size * 40).map(|_| rng.random()).collect())
}

libfuzzer_sys::fuzz_target!(init: spaces_fuzz::sow("cull", seeds()), |bytes: &[u8]| {
    // An error only says that the input has run out.
    let _ = run(&mut Unstructured::new(bytes));
});
