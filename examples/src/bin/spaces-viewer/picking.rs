//! Finding the entity under the pointer.

use spaces_ecs::prelude::*;
use spaces_render::glam::{Affine3A, Vec3};
use spaces_render::{Assets, Model};
use spaces_spatial::{Ray, Transform};

/// The entity's transform in the world, or `None` if it has no `Transform` of its own.
pub fn world_transform(space: &Space, entity: Entity) -> Option<Affine3A> {
    space.get::<Transform>(entity).ok()?;
    spaces_spatial::world_transform(space, entity).ok()
}

/// The model whose triangles the ray hits first. Testing only bounding boxes would pick the room
/// around the eye.
pub fn pick(space: &Space, assets: &Assets, ray: &Ray) -> Option<Entity> {
    let models = space.view_filtered::<(Entity, &Model), With<Transform>>().into_iter();
    let hits = models.filter_map(|(entity, model)| {
        let (mesh, material) = (assets.get(model.mesh).ok()?, assets.get(model.material).ok()?);
        let ray = ray.transformed(&world_transform(space, entity)?.inverse());
        ray.hit(&mesh.bounds())?;
        let triangles = mesh.indices().as_chunks().0.iter();
        let corners = triangles
            .map(|corners| corners.map(|corner| mesh.vertices()[corner as usize].position));
        let nearest = corners
            .filter_map(|corners| distance(&ray, corners, material.double_sided))
            .reduce(f32::min)?;
        Some((nearest, entity))
    });
    hits.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, entity)| entity)
}

fn distance(ray: &Ray, [a, b, c]: [Vec3; 3], double_sided: bool) -> Option<f32> {
    let normal = (b - a).cross(c - a);
    let approach = normal.dot(ray.direction);
    let distance = normal.dot(a - ray.origin) / approach;
    let point = ray.at(distance);
    let inside = [(a, b), (b, c), (c, a)]
        .iter()
        .all(|&(from, to)| (to - from).cross(point - from).dot(normal) >= 0.0);
    (inside && distance >= 0.0 && (approach < 0.0 || double_sided)).then_some(distance)
}

#[cfg(test)]
mod tests {
    use spaces_spatial::update_index;

    use super::*;

    #[test]
    fn a_ray_picks_the_nearest_surface_that_faces_it() {
        let mut space = Space::new("yard");
        let at = |x, z| Transform::from_translation(Vec3::new(x, 0.0, z));
        space.spawn((Model::default(), Transform { scale: Vec3::splat(3.0), ..at(0.0, 0.0) }));
        space.spawn((Model::default(), at(0.0, -9.0)));
        let near = space.spawn((
            Model::default(),
            Transform { scale: Vec3::new(-1.0, 1.0, 1.0), ..at(0.0, -5.0) },
        ));
        update_index(&mut space);
        let picked = |direction| pick(&space, &Assets::new(), &Ray::new(Vec3::ZERO, direction));
        assert_eq!([picked(Vec3::new(0.01, 0.02, -1.0)), picked(Vec3::X)], [Some(near), None]);
    }
}
