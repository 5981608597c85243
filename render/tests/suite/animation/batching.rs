//! Which characters are posed, and how they are drawn together.

use spaces_ecs::Space;
use spaces_render::glam::{Affine3A, Vec3};
use spaces_render::*;
use spaces_spatial::Transform;

use super::{assert_near, figure, instances, list_all, playing, schedule, step};

/// A row of characters that goes away from the origin along -Z. The one at a distance has walked a hundredth of it.
fn row(distances: impl Iterator<Item = f32>, material: &str, assets: &Assets) -> Space {
    let mut space = Space::new("row");
    for distance in distances {
        let animator = playing([Layer::new("aside").at(distance.abs() / 400.0)]);
        let place = Transform::from_translation(Vec3::Z * -distance);
        space.spawn((
            animator,
            Model::new("figure", material),
            place,
            spaces_spatial::Bounds::default(),
        ));
    }
    step(&schedule(assets), &mut space, 0.0);
    space
}

#[test]
fn each_instance_has_its_own_pose_in_one_draw_at_any_thread_count() {
    let mut assets = figure();
    let mut glass = Material::default();
    glass.alpha_mode = AlphaMode::Blend;
    assets.insert("glass", glass);
    for material in ["default", "glass"] {
        let mut space = row((0..300).map(|number| (number * 7 % 300) as f32), material, &assets);
        let [list, other] = [1, 4].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| list_all(&mut space, &assets))
        });
        assert_eq!((list.draws().len(), list.joint_matrices().len()), (1, 600));
        assert!(list == other);
        for (instance, start) in list.instances().iter().zip(list.poses()) {
            let hips = list.joint_matrices()[start.joint_matrix as usize].to_affine();
            assert_near(hips.translation, [-instance.translation.z / 100.0, 1.0, 0.0]);
        }
    }
}

#[test]
fn only_those_in_view_or_with_a_shadow_in_view_are_posed() {
    let (assets, camera) = (figure(), Camera::new(Lens::default(), 1.0));
    let mut space = row([10.0, 12.0, -8.0, -300.0].into_iter(), "default", &assets);
    let (mut stage, mut list, mut lighting) = (Stage::new(), DrawList::new(), Lighting::default());
    lighting.to_sun = Vec3::new(0.0, 0.2, 1.0);
    for (shadow_distance, posed) in [(0.0, 2), (30.0, 3)] {
        lighting.shadow_distance = shadow_distance;
        stage.cull(&camera, &lighting, [(&mut space, Affine3A::IDENTITY)]).batch(&assets);
        stage.list(&mut list);
        assert_eq!((list.poses().len(), list.joint_matrices().len()), (2, 2 * posed));
    }
}

#[test]
fn levels_of_detail_are_posed_and_a_model_with_no_animator_is_not() {
    let mut assets = figure();
    let near: Mesh = assets.get("figure".into()).cloned().unwrap();
    let far = Mesh::cube();
    let rigid = vec![Influences::new([(0, 1.0)]); far.vertices().len()];
    let far = assets
        .insert("far", far.with_skin(vec![("leg".into(), Affine3A::IDENTITY)], rigid).unwrap());
    assets.insert("figure", near.with_level(0.05, far).with_level(0.01, "cone"));
    let mut space = row([5.0, 100.0, 390.0].into_iter(), "default", &assets);
    space.spawn((Model::new("figure", "default"), Transform::from_translation(Vec3::NEG_Z)));

    let list = list_all(&mut space, &assets);
    let draws =
        Vec::from_iter(list.draws().iter().map(|draw| (draw.mesh.name(), draw.poses.len())));
    assert_eq!(draws, [("cone", 0), ("far", 1), ("figure", 0), ("figure", 1)]);
    let cube = &instances(&list, &assets)[1].1;
    assert_near(
        cube.iter().map(|vertex| vertex.position).sum::<Vec3>() / cube.len() as f32,
        [1.0, 0.5, 0.0],
    );
}

#[test]
fn a_character_that_lacks_a_clip_is_left_out_and_the_clip_is_named() {
    let (mut space, mut list) = (Space::new("test"), DrawList::new());
    space.spawn((playing(["dance".into()]), Model::new("figure", "default")));
    let camera = Camera::new(Lens::default(), 1.0);
    Batcher::new()
        .keep_all(&camera, [(&mut space, Affine3A::IDENTITY)])
        .batch(&figure(), &mut list);
    assert_eq!((list.instances().len(), list.missing()[0].name()), (0, "dance"));
}
