//! Several views in one frame: layers, viewports, textures as targets, and the caller's target.

use spaces_render::*;

use crate::studio::*;

#[test]
fn a_later_layer_covers_a_nearer_one_and_a_translucent_background_dims() {
    let Some(mut studio) = Studio::open() else { return };
    let level = quads("unlit", &[(RED, place(0.0, 0.0, 100.0, 8.0))]);
    let menu = quads("unlit", &[(GREEN, place(0.0, 0.0, -100.0, 2.0))]);
    let dim = Color::BLACK.with_alpha(128);
    let picture =
        studio.shoot(&[View::new(FLAT, &level), View::new(FLAT, &menu).with_background(dim)]);
    assert_eq!(at(&picture, 0.0, 0.0), GREEN);
    assert_near(at(&picture, 3.0, 3.0), Color::from_linear([0.5, 0.0, 0.0, 1.0]));
}

#[test]
fn a_viewport_holds_the_same_pixels_as_a_picture_of_its_size() {
    let Some(mut studio) = Studio::open() else { return };
    let mut list = DrawList::new();
    list.push(&Model::new("sphere", "default"), place(1.0, 1.0, 0.0, 7.0));
    let view = View::new(FLAT, &list).with_background(BLUE);
    let alone = studio.renderer.picture(&studio.assets, &[view], [30, 21]).unwrap();

    // Inside, over an edge, and outside altogether.
    for [left, top] in [[5, 9], [50, 55], [64, 0], [u32::MAX; 2]] {
        let backdrop = view.with_viewport([0, 0], [0, 0]);
        let picture = studio.shoot(&[backdrop, view.with_viewport([left, top], [30, 21])]);
        for (i, &pixel) in (0..).zip(picture.pixels()) {
            let expected = match ((i % SIDE).checked_sub(left), (i / SIDE).checked_sub(top)) {
                (Some(x @ ..30), Some(y @ ..21)) => alone.pixels()[(y * 30 + x) as usize],
                _ => Color::BLACK,
            };
            assert_eq!(pixel, expected, "pixel {i} with the viewport at {left}, {top}");
        }
    }
}

#[test]
fn split_screen_views_keep_their_own_cameras_and_lists() {
    let Some(mut studio) = Studio::open() else { return };
    let lists = [(RED, 0.0), (GREEN, 50.0)]
        .map(|(color, x)| quads("unlit", &[(color, place(x, 0.0, 0.0, 4.0))]));
    let picture = studio.shoot(&[
        View::new(FLAT, &lists[0]).with_viewport([0, 0], [32, 64]),
        View::new(FLAT.placed(place(50.0, 0.0, 0.0, 1.0)), &lists[1])
            .with_viewport([32, 0], [32, 64]),
    ]);
    assert_eq!([-2.0, 0.0, 2.0].map(|x| at(&picture, x, 0.0)), [RED, Color::BLACK, GREEN]);
}

#[test]
fn a_view_draws_into_a_texture_that_others_and_itself_can_show() {
    let Some(mut studio) = Studio::open() else { return };
    studio.assets.insert("screen", Texture::target(SIDE, SIDE).unwrap());
    studio.assets.insert("screen", Material::default().unlit().with_texture("screen"));
    let scene = quads("unlit", &[(RED, place(-2.0, 2.0, 0.0, 3.0))]);
    let monitor = quads("screen", &[(Color::WHITE, place(0.0, 0.0, 0.0, 8.0))]);
    let direct = studio.shoot_flat(&scene);
    let shown = View::new(FLAT, &monitor);
    assert_eq!(studio.shoot(&[View::new(FLAT, &scene).with_target("screen"), shown]), direct);
    assert_eq!(studio.shoot(&[shown]), direct, "the texture keeps its picture");

    let half_size = quads("screen", &[(Color::WHITE, place(0.0, 0.0, 0.0, 4.0))]);
    let picture = studio.shoot(&[View::new(FLAT, &half_size).with_target("screen"), shown]);
    assert_eq!([at(&picture, -1.0, 1.0), at(&picture, -3.0, 3.0)], [RED, Color::BLACK]);
}

const FORMATS: [wgpu::TextureFormat; 2] =
    [wgpu::TextureFormat::Rgba8Unorm, wgpu::TextureFormat::Rgba8UnormSrgb];

/// Renders over a row of blue pixels in a texture of the caller's own, and reads them back.
fn over_blue(studio: &mut Studio, format: wgpu::TextureFormat, views: &[View<'_>]) -> Vec<Color> {
    let (device, queue) = (&studio.gpu.device, &studio.gpu.queue);
    let descriptor = wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: SIDE, height: 1, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
    };
    let before = [BLUE; SIDE as usize];
    let before = bytemuck::cast_slice(&before);
    let target = wgpu::util::DeviceExt::create_texture_with_data(
        device,
        queue,
        &descriptor,
        Default::default(),
        before,
    );
    studio.renderer.render(&studio.assets, views, &target).unwrap();

    let usage = wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ;
    let buffer = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 256,
        usage,
        mapped_at_creation: false,
    });
    let mut encoder = device.create_command_encoder(&Default::default());
    let copy = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout: Default::default() };
    encoder.copy_texture_to_buffer(target.as_image_copy(), copy, target.size());
    queue.submit([encoder.finish()]);
    buffer.map_async(wgpu::MapMode::Read, .., Result::unwrap);
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    bytemuck::cast_slice(&buffer.get_mapped_range(..).unwrap()).to_vec()
}

#[test]
fn the_callers_target_keeps_its_pixels_around_what_is_drawn_in_either_format() {
    let Some(mut studio) = Studio::open() else { return };
    let brown = Color::hex(0x804020);
    let list = quads("unlit", &[(brown, place(-5.0, 0.0, 0.0, 10.0))]);
    let views = [View::new(FLAT, &list), View::new(FLAT, &list)];
    for format in FORMATS {
        for count in [1, 2] {
            let after = over_blue(&mut studio, format, &views[..count]);
            assert_near(after[10], brown);
            assert_eq!(after[50], BLUE);
        }
    }
}

#[test]
fn a_translucent_view_blends_in_linear_light_in_either_format() {
    let Some(mut studio) = Studio::open() else { return };
    let empty = DrawList::new();
    let views = [Color::WHITE, Color::BLACK.with_alpha(128)]
        .map(|color| View::new(FLAT, &empty).with_background(color));
    for format in FORMATS {
        let after = over_blue(&mut studio, format, &views);
        assert_near(after[10], Color::from_linear([0.5, 0.5, 0.5, 1.0]));
    }
}

#[test]
fn a_lost_device_is_an_error_and_a_new_one_draws_the_same_assets() {
    let Some(mut studio) = Studio::open() else { return };
    let list = quads("unlit", &[(RED, place(0.0, 0.0, 0.0, 4.0))]);
    studio.gpu.device.destroy();
    let lost = studio.renderer.picture(&studio.assets, &[View::new(FLAT, &list)], [SIDE; 2]);
    assert!(matches!(lost, Err(GpuError::DeviceLost)), "{lost:?}");

    let assets = std::mem::take(&mut studio.assets);
    drop(studio);
    let mut studio = Studio::open().unwrap();
    studio.assets = assets;
    assert_eq!(at(&studio.shoot_flat(&list), 0.0, 0.0), RED);
}
