//! Skinning on the GPU gives the same poses as on the CPU.

use rand::SeedableRng;
use rand_pcg::Pcg32;
use spaces_ecs::Space;
use spaces_render::glam::{Affine3A, Vec3};
use spaces_render::*;
use spaces_spatial::{Aabb, Transform};

use super::generated::{Sample, random_layers};
use super::{corners, instances, list_all};
use crate::studio::Studio;

const SIZE: [u32; 2] = [128; 2];

/// A space with a mesh that stands still for each instance of another, as the CPU poses it.
fn statues(space: &mut Space, assets: &mut Assets) -> Space {
    let (list, mut still) = (list_all(space, assets), Space::new("statues"));
    for (number, (draw, mut vertices, world)) in instances(&list, assets).into_iter().enumerate() {
        for vertex in &mut vertices {
            vertex.position = world.transform_point3(vertex.position);
            vertex.normal = world.matrix3.inverse().transpose() * vertex.normal;
        }
        let mut indices = assets.get(draw.mesh).unwrap().indices().to_vec();
        if draw.mirrored {
            indices.reverse();
        }
        let mesh = assets.insert(format!("statue {number}"), Mesh::new(vertices, indices).unwrap());
        still.spawn(Model::new(mesh, draw.material));
    }
    still
}

fn differing(a: &Texture, b: &Texture) -> usize {
    let differs = |(a, b): &(&Color, &Color)| a.0.iter().zip(b.0).any(|(a, b)| a.abs_diff(b) > 8);
    a.pixels().iter().zip(b.pixels()).filter(differs).count()
}

#[test]
fn the_device_morphs_and_skins_as_the_cpu_does_in_lists_stages_and_shadows() {
    let Some(mut studio) = Studio::open() else { return };
    let (mut posed_draws, mut shadowed) = (0, 0);
    for seed in 0..6 {
        let (level, mut assets) = Sample::new(seed).open();
        let mut material: Material = assets.get("sample.glb#material0".into()).cloned().unwrap();
        material.alpha_mode = if seed == 5 { AlphaMode::Mask(0.5) } else { AlphaMode::Opaque };
        assets.insert("sample.glb#material0", material);
        let (mut space, mut random) = (Space::new("test"), Pcg32::seed_from_u64(seed));
        for x in [-1.0, 0.0, 1.0] {
            let (mut animator, model, _) = level.character().unwrap();
            animator.layers = random_layers(&mut random, assets.get(animator.skeleton).unwrap());
            space.spawn((animator, model, Transform::from_translation(Vec3::X * x)));
        }
        let all = Aabb::from_points(corners(&mut space, &assets));
        let (center, radius) = (all.center(), all.half_size().length());
        let floor = Transform {
            scale: Vec3::splat(4.0 * radius),
            ..Transform::from_translation(center.with_y(all.min.y))
        };
        space.spawn((Model::new("plane", "default"), floor));
        let camera = Camera::new(Lens::default(), 1.0)
            .looking_from(center + Vec3::new(0.0, 1.0, 1.0) * radius, center);
        let mut lighting = Lighting::default();
        lighting.shadow_distance = 5.0 * radius;

        let mut still = statues(&mut space, &mut assets);
        let [posed, expected] = [&mut space, &mut still].map(|space| {
            let (list, mut stage) = (list_all(space, &assets), Stage::new());
            posed_draws += list.draws().iter().filter(|draw| !draw.poses.is_empty()).count();
            stage.cull(&camera, &lighting, [(space, Affine3A::IDENTITY)]).batch(&assets);
            let views =
                [View::new(camera, &list).with_lighting(lighting), View::of_stage(camera, &stage)];
            views.map(|view| studio.renderer.picture(&assets, &[view], SIZE).unwrap())
        });
        shadowed += differing(&expected[0], &expected[1]);
        for (posed, expected) in posed.iter().zip(&expected) {
            assert!(
                differing(posed, expected) <= 6,
                "seed {seed}: {} pixels differ",
                differing(posed, expected)
            );
        }
    }
    assert!(posed_draws > 10 && shadowed > 500, "{posed_draws} draws, {shadowed} pixels of shadow");
}

#[test]
fn a_skin_turns_the_tangents_of_a_normal_map() {
    let Some(mut studio) = Studio::open() else { return };
    let mut assets = super::figure();
    let bumps = assets.insert("bumps", Texture::new(1, 1, vec![Color::hex(0xf080c0)]).unwrap());
    let mut material = Material::default().double_sided();
    material.maps.normal = Some(Map::new(bumps));
    assets.insert("bumpy", material);
    let quad = Mesh::quad();
    let extras = vec![VertexExtra { tangent: [1.0, 0.0, 0.0, 1.0], ..VertexExtra::default() }; 4];
    let quad =
        Mesh::with_extras(quad.vertices().to_vec(), extras, quad.indices().to_vec()).unwrap();
    let rigid = vec![Influences::new([(0, 1.0)]); 4];
    assets
        .insert("sheet", quad.with_skin(vec![("arm".into(), Affine3A::IDENTITY)], rigid).unwrap());

    let (model, place) = (Model::new("sheet", "bumpy"), Transform::from_translation(Vec3::Y * 1.5));
    let (mut posed, mut turned, mut unturned) = (Space::new("a"), Space::new("b"), Space::new("c"));
    posed.spawn((model, super::playing([Layer::new("raise").at(1.0)])));
    turned.spawn((model, Transform { rotation: glam::Quat::from_rotation_z(1.5), ..place }));
    unturned.spawn((model, place));
    let camera =
        Camera::new(Lens::default(), 1.0).looking_from(Vec3::new(0.0, 1.5, 0.5), Vec3::Y * 1.5);
    let [posed, turned, unturned] = [posed, turned, unturned].map(|mut space| {
        let mut stage = Stage::new();
        stage
            .cull(&camera, &Lighting::default(), [(&mut space, Affine3A::IDENTITY)])
            .batch(&assets);
        studio.renderer.picture(&assets, &[View::of_stage(camera, &stage)], SIZE).unwrap()
    });
    assert_eq!(differing(&posed, &turned), 0);
    assert!(differing(&posed, &unturned) > 5000);
}
