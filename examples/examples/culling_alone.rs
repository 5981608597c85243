//! `spaces-spatial` with no ECS: an octree over the engine's own objects, by its own ids.

use spaces_spatial::glam::camera::rh::proj::directx;
use spaces_spatial::glam::{Affine3A, Vec3};
use spaces_spatial::{Aabb, Found, Frustum, Octree, Ray, Scene, Sphere};

/// The engine's own kind of id: any `Copy` type will do.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Object {
    Tree { row: i16, column: i16 },
    Deer,
}

fn main() -> anyhow::Result<()> {
    let mut forest = Octree::new();
    for (row, column) in (-100..100).flat_map(|row| (-100..100).map(move |column| (row, column))) {
        let foot = Vec3::new(f32::from(column) + 0.5, 0.0, f32::from(row) + 0.5) * 10.0;
        forest.insert(
            Object::Tree { row, column },
            Aabb::from_center(foot + Vec3::Y * 4.0, Vec3::new(0.5, 4.0, 0.5)),
        )?;
    }
    let deer_at = |z| Aabb::from_center(Vec3::new(0.0, 1.0, z), Vec3::ONE);
    let deer = forest.insert(Object::Deer, deer_at(50.0))?;

    // A hunter looks along -Z, and sees 200 units far.
    let eye = Vec3::Y * 1.5;
    let frustum = Frustum::from_camera(
        &directx::perspective(1.0, 1.5, 0.1, 200.0),
        &Affine3A::from_translation(eye),
    );
    let mut found = Found::new();
    for z in [50.0, -50.0] {
        forest.update(deer, deer_at(z))?;
        found.clear();
        forest.cull(&frustum, &mut found);
        let seen = found.ids.contains(&Object::Deer);
        println!(
            "{} of {} objects are in view; the deer at z = {z}: {seen}",
            found.ids.len(),
            forest.len()
        );
        anyhow::ensure!(seen == (z < 0.0), "the deer shows only ahead");
    }

    let mut hits = Found::new();
    forest.query_ray(&Ray::new(eye, Vec3::NEG_Z), &mut hits);
    println!("an arrow would hit the {:?} after {} units", hits.ids[0].id, hits.ids[0].distance);

    found.clear();
    forest.query_sphere(&Sphere::new(eye, 10.0), &mut found);
    println!("within earshot: {:?}", found.ids);
    Ok(())
}
