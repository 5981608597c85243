//! Culling and batching change no pixel.

use spaces_ecs::{Random, Space};
use spaces_render::{
    glam::{Affine3A, Vec3},
    *,
};
use spaces_spatial::Transform;

use crate::{
    camera::LENSES,
    crowd::{Crowd, point},
    studio::*,
};

const SIZE: [u32; 2] = [160, 120];

fn shoot(renderer: &mut Renderer, crowd: &Crowd, camera: Camera, list: &DrawList) -> Texture {
    let picture = renderer.picture(&crowd.assets, &[View::new(camera, list)], SIZE).unwrap();
    let lit = picture.pixels().iter().filter(|&&pixel| pixel != Color::BLACK).count();
    assert!(lit > 1000, "only {lit} pixels show anything");
    picture
}

#[test]
fn culled_unculled_and_unbatched_pictures_are_the_same() {
    let Some(mut studio) = Studio::open() else { return };
    let (mut crowd, random) = (Crowd::new(4, &[120; 25]), &mut Random::new(5));
    // Models with no transform coincide, and then the order of draws would decide what shows.
    for (space, _) in &mut crowd.spaces {
        let unplaced = Vec::from_iter(
            space.view_filtered::<spaces_ecs::Entity, spaces_ecs::Without<Transform>>(),
        );
        unplaced.into_iter().for_each(|entity| _ = space.remove::<Model>(entity));
    }
    for lens in LENSES {
        let camera = Camera::new(lens, 4.0 / 3.0).looking_from(point(random, 45.0), Vec3::ZERO);
        let (culled, unculled) =
            (crowd.culled(&mut Batcher::new(), &camera), crowd.unculled(&camera));
        assert!(culled.instances().len() < unculled.instances().len() * 3 / 4);

        let (mut models, mut unbatched) = (crowd.one_by_one(&camera), DrawList::new());
        let order = |(model, world, _): &(Model, Affine3A, bool)| match model.material.name() {
            "glass" => -camera.forward().dot(world.translation.into()),
            _ => f32::NEG_INFINITY,
        };
        models.sort_by(|a, b| order(a).total_cmp(&order(b)));
        models.iter().for_each(|(model, world, _)| unbatched.push(model, *world));

        let [culled, unculled, unbatched] = [culled, unculled, unbatched]
            .map(|list| shoot(&mut studio.renderer, &crowd, camera, &list));
        assert!(culled == unculled, "{lens:?}");
        assert!(unculled == unbatched, "{lens:?}");
    }
}

#[test]
fn translucent_panes_blend_from_back_to_front_across_spaces_and_behind_walls() {
    let Some(mut studio) = Studio::open() else { return };
    studio.assets.insert(
        "pane",
        Material::new(Color::WHITE.with_alpha(128)).unlit().with_alpha_mode(AlphaMode::Blend),
    );
    let mut spaces = [("pane", RED), ("pane", Color::WHITE), ("pane", GREEN), ("unlit", BLUE)].map(
        |(material, color)| {
            let mut space = Space::new("layer");
            space.spawn(Model::new("quad", material).with_color(color));
            space
        },
    );
    let (placements, mut list) =
        ([3.0, 0.0, 2.0, 1.0].map(|z| place(0.0, 0.0, z, 4.0)), DrawList::new());
    Batcher::new().cull(&FLAT, spaces.iter_mut().zip(placements)).batch(&studio.assets, &mut list);
    assert_near(
        at(&studio.shoot_flat(&list), 0.0, 0.0),
        Color::from_linear([0.5, 0.25, 0.25, 1.0]),
    );
}

#[test]
fn instances_and_lines_past_the_devices_largest_buffer_still_draw() {
    let Some(mut studio) = Studio::open() else { return };
    // Just enough to read the picture back.
    let max_buffer_size = 768 * u64::from(SIZE[1]);
    let required_limits = wgpu::Limits { max_buffer_size, ..studio.gpu.adapter.limits() };
    let small = studio
        .gpu
        .adapter
        .request_device(&wgpu::DeviceDescriptor { required_limits, ..Default::default() });
    let (device, queue) = pollster::block_on(small).unwrap();
    let mut cramped = Renderer::new(&device, &queue);

    let (mut crowd, random, mut lines) =
        (Crowd::new(6, &[300; 20]), &mut Random::new(7), Lines::new());
    let camera =
        Camera::new(Lens::default(), 4.0 / 3.0).looking_from(Vec3::splat(50.0), Vec3::ZERO);
    let list = crowd.unculled(&camera);
    for from in (0..6000).map(|_| point(random, 40.0)) {
        lines.line(from, from + Vec3::Y, GREEN);
    }
    assert!(
        size_of_val(list.instances()).min(size_of_val(lines.ends())) as u64 > 2 * max_buffer_size
    );
    let views = [View::new(camera, &list).with_lines(&lines)];
    let [whole, split] = [&mut studio.renderer, &mut cramped]
        .map(|renderer| renderer.picture(&crowd.assets, &views, SIZE));
    assert!(whole.unwrap() == split.unwrap());

    crowd.assets.insert("cube", Mesh::sphere(200));
    assert!(
        cramped
            .picture(&crowd.assets, &views, SIZE)
            .unwrap_err()
            .to_string()
            .contains("the mesh \"cube\" needs")
    );
}
