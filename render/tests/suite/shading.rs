//! Physical shading, lamps, and a depth buffer that is shared, measured in pictures.

use spaces_ecs::Space;
use spaces_render::{
    glam::{Affine3A, Vec2, Vec3, vec3},
    *,
};
use spaces_spatial::Transform;

use crate::studio::*;

/// A white sun, and no other light.
fn sunlit(to_sun: Vec3) -> Lighting {
    let mut lighting = Lighting::default();
    (lighting.shading, lighting.to_sun, lighting.sun) = (Shading::Physical, to_sun, Color::WHITE);
    (lighting.sky, lighting.ground) = (Color::BLACK, Color::BLACK);
    lighting
}

fn shoot(
    studio: &mut Studio,
    mesh: &str,
    material: Material,
    world: Affine3A,
    lighting: Lighting,
) -> Texture {
    let mut list = DrawList::new();
    list.push(&Model::new(mesh, studio.assets.insert("tested", material)), world);
    studio.shoot(&[View::new(FLAT, &list).with_lighting(lighting)])
}

fn plain(color: Color) -> Texture {
    Texture::new(1, 1, vec![color]).unwrap()
}

#[test]
fn a_smooth_sphere_has_a_small_bright_highlight_and_a_rough_one_a_broad_dim_one() {
    let Some(mut studio) = Studio::open() else { return };
    let [smooth, rough] = [0.2, 0.9].map(|roughness| {
        let mut metal = Material::new(Color::hex(0xc0c0c0));
        (metal.metallic, metal.roughness) = (1.0, roughness);
        let picture =
            shoot(&mut studio, "sphere", metal, place(0.0, 0.0, 0.0, 7.0), sunlit(Vec3::Z));
        [0.0, 2.0].map(|x| at(&picture, x, 0.0).0[0])
    });
    assert!(smooth[0] > 245 && smooth[1] < 50, "{smooth:?}");
    assert!(rough[0] < 160 && rough[1] > 80, "{rough:?}");
}

#[test]
fn metal_shows_the_sky_above_and_the_ground_below_and_simple_shading_ignores_it() {
    let Some(mut studio) = Studio::open() else { return };
    let (mut mirror, mut lighting) = (Material::default(), sunlit(Vec3::Z));
    (mirror.metallic, mirror.roughness) = (1.0, 0.0);
    (lighting.sun, lighting.sky, lighting.ground) = (Color::BLACK, BLUE, RED);
    let ball = place(0.0, 0.0, 0.0, 7.0);
    let picture = shoot(&mut studio, "sphere", mirror.clone(), ball, lighting);
    let [above, below] = [0.6, -0.6].map(|y| at(&picture, 0.0, y).0);
    assert!(
        above[2] > 230 && above[0] < 130 && below[0] > 230 && below[2] < 70,
        "{above:?} {below:?}"
    );

    lighting.shading = Shading::Simple;
    let [metal, matt] = [mirror, Material::default()]
        .map(|material| shoot(&mut studio, "sphere", material, ball, lighting));
    assert!(metal == matt);
}

#[test]
fn a_normal_map_lights_the_same_under_a_mirrored_transform_with_or_without_tangents() {
    let Some(mut studio) = Studio::open() else { return };
    let quad = Mesh::quad();
    let extras = vec![VertexExtra { second_uv: Vec2::ZERO, tangent: [1.0, 0.0, 0.0, 1.0] }; 4];
    studio.assets.insert(
        "tangents",
        Mesh::with_extras(quad.vertices().into(), extras, quad.indices().into()).unwrap(),
    );
    // It leans to the right and up.
    let mut bumped = Material::new(Color::hex(0xb0b0b0));
    bumped.maps.normal =
        Some(Map::new(studio.assets.insert("bumps", plain(Color([200, 190, 213, 255])))));
    for mesh in ["quad", "tangents"] {
        let mut lit = |scale: Vec3, to_sun| {
            at(
                &shoot(
                    &mut studio,
                    mesh,
                    bumped.clone(),
                    Affine3A::from_scale(scale * 6.0),
                    sunlit(to_sun),
                ),
                0.0,
                0.0,
            )
        };
        let facing = lit(Vec3::ONE, vec3(1.0, 1.0, 1.0));
        for mirror in [vec3(-1.0, 1.0, 1.0), vec3(1.0, -1.0, 1.0)] {
            assert_near(lit(mirror, mirror), facing);
            assert!(lit(Vec3::ONE, mirror).0[0] < facing.0[0] - 40, "{mesh}");
        }
    }
}

#[test]
fn maps_vary_emission_and_occlusion_and_strong_light_pales_and_is_not_cut_off() {
    let Some(mut studio) = Studio::open() else { return };
    let halves =
        Texture::new(2, 1, vec![Color::BLACK, Color::WHITE]).unwrap().with_filter(Filter::Nearest);
    let (halves, square) =
        (Map::new(studio.assets.insert("halves", halves)), place(0.0, 0.0, 0.0, 8.0));
    let mut sides = |material, lighting| {
        let picture = shoot(&mut studio, "quad", material, square, lighting);
        [-2.0, 2.0].map(|x| at(&picture, x, 0.0))
    };
    let mut glowing = Material::new(Color::BLACK);
    (glowing.maps.emissive, glowing.maps.emissive_tint) = (Some(halves), Color::hex(0x004080));
    let [dark, dim] = sides(glowing.clone(), sunlit(Vec3::NEG_Z));
    assert_near(dark, Color::BLACK);
    assert_near(dim, Color::hex(0x004080));
    let [bright, brighter] = [8.0, 40.0].map(|strength| {
        glowing.emissive_strength = strength;
        sides(glowing.clone(), sunlit(Vec3::NEG_Z))[1].0
    });
    assert!(
        dim.0[2] < bright[2] && bright[2] < brighter[2] && bright[0] + 30 < brighter[0],
        "{bright:?} {brighter:?}"
    );

    let (mut creased, mut overcast) = (Material::default(), sunlit(Vec3::NEG_Z));
    (creased.maps.occlusion, overcast.sky) = (Some(halves), Color::WHITE);
    let [hidden, open] = sides(creased, overcast);
    assert!(hidden.0[0] < 3 && open.0[0] > 150, "{hidden} {open}");
}

#[test]
fn glass_tints_what_is_behind_it() {
    let Some(mut studio) = Studio::open() else { return };
    let mut glass = Material::new(Color::hex(0x00ffff));
    (glass.transmission, glass.roughness) = (1.0, 0.0);
    let (mut space, mut list) = (Space::new("window"), DrawList::new());
    for (model, z) in [
        (Model::new("quad", studio.assets.insert("glass", glass)), 1.0),
        (Model::new("quad", "unlit").with_color(Color::hex(0xffff00)), 0.0),
    ] {
        space.spawn((model, Transform::from_translation(Vec3::Z * z)));
    }
    Batcher::new().cull(&FLAT, [(&mut space, Affine3A::IDENTITY)]).batch(&studio.assets, &mut list);
    let [red, green, blue, _] =
        at(&studio.shoot(&[View::new(FLAT, &list).with_lighting(sunlit(Vec3::NEG_Z))]), 0.0, 0.0).0;
    assert!(red < 5 && green > 240 && blue < 5, "{red} {green} {blue}");
}

#[test]
fn glass_that_passes_little_hides_the_glass_behind_it() {
    let Some(mut studio) = Studio::open() else { return };
    let mut murky = Material::default();
    murky.transmission = 0.01;
    let pane = Model::new("quad", studio.assets.insert("murky", murky));
    let (mut space, mut list) = (Space::new("window"), DrawList::new());
    for (color, z) in [(0xff0000, 1.0), (0x00ff00, 0.0)] {
        space.spawn((pane.with_color(Color::hex(color)), Transform::from_translation(Vec3::Z * z)));
    }
    Batcher::new().cull(&FLAT, [(&mut space, Affine3A::IDENTITY)]).batch(&studio.assets, &mut list);
    let [red, green, ..] =
        at(&studio.shoot(&[View::new(FLAT, &list).with_lighting(sunlit(Vec3::Z))]), 0.0, 0.0).0;
    assert!(red > 200 && green < 80, "{red} {green}");
}

#[test]
fn a_lamp_lights_as_far_as_its_range_and_a_spot_only_its_cone() {
    let Some(mut studio) = Studio::open() else { return };
    let mut across = |light: Light| {
        let (mut space, mut stage) = (Space::new("cellar"), Stage::new());
        space.spawn((
            Model::new("quad", "default"),
            Transform { scale: Vec3::splat(8.0), ..Transform::IDENTITY },
        ));
        space.spawn((light, Transform::from_translation(Vec3::Z)));
        space.spawn((light, Transform::from_translation(Vec3::X * 9.0)));
        stage
            .cull(&FLAT, &sunlit(Vec3::NEG_Z), [(&mut space, Affine3A::IDENTITY)])
            .batch(&studio.assets);
        assert_eq!(stage.lights().len(), 1);
        let picture = studio.shoot(&[View::of_stage(FLAT, &stage)]);
        [0.0, 1.5, 3.2].map(|x| at(&picture, x, 0.0).0[1])
    };
    let lamp = Light::point(GREEN, 0.5, 3.0);
    let ([under, aside, beyond], spot) = (across(lamp), across(lamp.with_cone(0.3, 0.5)));
    // Half of white, a unit away, is 188 in sRGB.
    assert!(
        under.abs_diff(188) < 6 && (40..110).contains(&aside) && beyond == 0,
        "{under} {aside} {beyond}"
    );
    assert_eq!(spot, [under, 0, 0]);
}

#[test]
fn lines_and_points_of_a_mesh_are_drawn_unlit() {
    let Some(mut studio) = Studio::open() else { return };
    let ends = [vec3(-3.0, 0.0625, 0.0), vec3(3.0, 0.0625, 0.0)].map(Vertex::at).to_vec();
    studio.assets.insert("line", Mesh::of_lines(ends.clone(), vec![[0, 1]]).unwrap());
    studio.assets.insert("dots", Mesh::of_points(ends).unwrap());
    let [line, dots] = ["line", "dots"].map(|mesh| {
        let picture =
            shoot(&mut studio, mesh, Material::new(RED), Affine3A::IDENTITY, sunlit(Vec3::NEG_Z));
        [(0.0, 0.06), (2.95, 0.06), (0.0, 1.0)].map(|(x, y)| at(&picture, x, y).0[0] > 200)
    });
    assert_eq!([line, dots], [[true, true, false], [false, true, false]]);
}

#[test]
fn a_shared_depth_buffer_hides_and_is_hidden_across_passes() {
    let Some(mut studio) = Studio::open() else { return };
    let texture = |format, usage| {
        studio.gpu.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | usage,
            view_formats: &[],
        })
    };
    let [depth, unreadable] = [wgpu::TextureUsages::TEXTURE_BINDING, wgpu::TextureUsages::empty()]
        .map(|usage| texture(wgpu::TextureFormat::Depth32Float, usage));

    // The engine's own pass leaves a wall at z = 0.
    let (view, wall) = (
        depth.create_view(&Default::default()),
        FLAT.view_projection().project_point3(Vec3::ZERO).z,
    );
    let mut encoder = studio.gpu.device.create_command_encoder(&Default::default());
    let depth_ops =
        Some(wgpu::Operations { load: wgpu::LoadOp::Clear(wall), store: wgpu::StoreOp::Store });
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
            view: &view,
            depth_ops,
            stencil_ops: None,
        }),
        ..Default::default()
    });
    studio.gpu.queue.submit([encoder.finish()]);

    // The first view has the right half, where its square covers 1..3 across.
    let first =
        quads("unlit", &[(RED, place(0.0, 2.0, 5.0, 2.0)), (GREEN, place(0.0, -2.0, -5.0, 2.0))]);
    let (half, second) =
        (Camera::new(FLAT.lens, 0.5), quads("unlit", &[(BLUE, place(0.0, 4.0, 2.0, 8.0))]));
    let first =
        View::new(half, &first).with_viewport([SIDE / 2, 0], [SIDE / 2, SIDE]).with_depth(&depth);
    let picture = studio.shoot(&[first, View::new(FLAT, &second).with_depth(&depth)]);
    let seen = [(2.0, 2.0), (-2.0, 2.0), (2.0, -2.0)].map(|(x, y)| at(&picture, x, y));
    assert_eq!(seen, [RED, BLUE, Color::BLACK]);

    let refused =
        studio.renderer.picture(&studio.assets, &[first.with_depth(&unreadable)], [SIDE; 2]);
    assert!(matches!(refused, Err(GpuError::UnfitDepth)));
}
