//! A device that fails gives an error and no panic, and what is no longer drawn gives its memory back.

use spaces_ecs::Space;
use spaces_render::{glam::Affine3A, *};
use spaces_spatial::Transform;

use crate::studio::*;

fn green_card() -> Space {
    let mut space = Space::new("card");
    space.spawn(Model::new("quad", "unlit").with_color(GREEN));
    space
}

fn stage_of(space: &mut Space, assets: &Assets) -> Stage {
    let (mut stage, mut lighting) = (Stage::new(), Lighting::default());
    lighting.shadow_distance = 10.0;
    stage.cull(&FLAT, &lighting, [(space, Affine3A::IDENTITY)]).batch(assets);
    stage
}

/// A list with a textured quad. Uploading its texture takes a submission, for the mipmaps.
fn poster(assets: &mut Assets, side: u32) -> DrawList {
    assets.insert("poster", Texture::new(side, side, vec![RED; (side * side) as usize]).unwrap());
    assets.insert("poster", Material::default().unlit().with_texture("poster"));
    quads("poster", &[(Color::WHITE, place(0.0, 0.0, 0.0, 4.0))])
}

fn frame(gpu: &Gpu, usage: wgpu::TextureUsages) -> wgpu::Texture {
    gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: 4, height: 4, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8UnormSrgb,
        usage,
        view_formats: &[],
    })
}

#[test]
fn a_device_that_is_lost_in_the_middle_of_the_uploads_is_an_error() {
    for wants_picture in [false, true] {
        let Some(mut studio) = Studio::open() else { return };
        let mut list = poster(&mut studio.assets, 8);
        list.push(&Model::new("cone", "default"), Affine3A::IDENTITY);
        let stage = stage_of(&mut green_card(), &studio.assets);
        let views = [View::new(FLAT, &list), View::of_stage(FLAT, &stage)];
        let target = frame(&studio.gpu, wgpu::TextureUsages::RENDER_ATTACHMENT);
        // The next submission runs this, and the cone and the stage are uploaded after it.
        let device = studio.gpu.device.clone();
        studio.gpu.queue.on_submitted_work_done(move || device.destroy());
        let result = match wants_picture {
            true => studio.renderer.picture(&studio.assets, &views, [SIDE; 2]).map(drop),
            false => studio.renderer.render(&studio.assets, &views, &target),
        };
        assert!(matches!(result, Err(GpuError::DeviceLost)), "{result:?}");

        let mut late = Renderer::new(&studio.gpu.device, &studio.gpu.queue);
        assert!(matches!(late.render(&studio.assets, &views, &target), Err(GpuError::DeviceLost)));
    }
}

#[test]
fn a_device_without_vertex_storage_refuses_a_stage_and_draws_its_list() {
    let Some(studio) = Studio::open() else { return };
    let open = |required_limits| {
        let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
        let request = studio.gpu.adapter.request_device(&descriptor);
        let (device, queue) = pollster::block_on(request).unwrap();
        Renderer::new(&device, &queue)
    };
    let (stage, mut list) = (stage_of(&mut green_card(), &studio.assets), DrawList::new());
    stage.list(&mut list);
    let shoot =
        |renderer: &mut Renderer, view| renderer.picture(&studio.assets, &[view], [SIDE; 2]);

    let mut renderer = open(wgpu::Limits::downlevel_webgl2_defaults());
    let refused = shoot(&mut renderer, View::of_stage(FLAT, &stage));
    assert!(matches!(refused, Err(GpuError::NoVertexStorage)), "{refused:?}");
    assert_eq!(at(&shoot(&mut renderer, View::new(FLAT, &list)).unwrap(), 0.0, 0.0), GREEN);

    // The renderer has no check of its own for these limits.
    let usual = studio.gpu.adapter.limits();
    for limits in [
        wgpu::Limits { max_bind_groups: 2, ..usual.clone() },
        wgpu::Limits { max_samplers_per_shader_stage: 1, ..usual.clone() },
        wgpu::Limits { max_texture_dimension_2d: 1024, ..usual },
    ] {
        let refused = shoot(&mut open(limits), View::of_stage(FLAT, &stage));
        assert!(matches!(refused, Err(GpuError::Device(_))), "{refused:?}");
    }
}

/// Draws green into a target texture, runs `meanwhile`, and checks that the target and the renderer are unharmed.
fn check_survives(studio: &mut Studio, meanwhile: impl FnOnce(&mut Studio)) {
    studio.assets.insert("screen", Texture::target(4, 4).unwrap());
    studio.assets.insert("screen", Material::default().unlit().with_texture("screen"));
    studio.shoot(&[View::new(FLAT, &DrawList::new()).with_background(GREEN).with_target("screen")]);
    meanwhile(studio);
    let monitor = quads("screen", &[(Color::WHITE, place(0.0, 0.0, 0.0, 4.0))]);
    assert_eq!(at(&studio.shoot_flat(&monitor), 0.0, 0.0), GREEN);
}

#[test]
fn a_target_that_cannot_be_drawn_into_is_an_error() {
    let Some(mut studio) = Studio::open() else { return };
    check_survives(&mut studio, |studio| {
        let (list, unfit) = (DrawList::new(), frame(&studio.gpu, wgpu::TextureUsages::COPY_SRC));
        let result = studio.renderer.render(&studio.assets, &[View::new(FLAT, &list)], &unfit);
        assert!(matches!(result, Err(GpuError::Device(_))), "{result:?}");
    });
}

#[test]
fn running_out_of_memory_is_an_error() {
    let Some(mut studio) = Studio::open() else { return };
    // Only Mesa's software Vulkan is known to refuse the 4 GiB that this viewport's samples take.
    let info = studio.gpu.adapter.get_info();
    if (info.backend, &*info.driver) != (wgpu::Backend::Vulkan, "llvmpipe") {
        return;
    }
    check_survives(&mut studio, |studio| {
        let list = DrawList::new();
        let huge = View::new(FLAT, &list).with_viewport([0, 0], [Texture::MAX_SIDE; 2]);
        let result = studio.renderer.picture(&studio.assets, &[huge], [SIDE; 2]);
        assert!(matches!(result, Err(GpuError::OutOfMemory)), "{result:?}");
    });
}

/// The bytes that are allocated on the device, if its back end counts them.
fn allocated(gpu: &Gpu) -> Option<u64> {
    gpu.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    Some(gpu.device.generate_allocator_report()?.total_allocated_bytes)
}

#[test]
fn what_is_no_longer_drawn_is_freed_and_what_comes_back_is_kept_longer() {
    const SLACK: u64 = 200 << 10;
    let Some(mut studio) = Studio::open() else { return };
    check_survives(&mut studio, |studio| {
        let Studio { renderer, assets, gpu, .. } = studio;
        let Some(empty) = allocated(gpu) else { return };
        let target = frame(gpu, wgpu::TextureUsages::RENDER_ATTACHMENT);

        // The texture, the mesh, the list, the lines, the stage and the shadow maps are each larger than the slack.
        let (mut list, mut lines) = (poster(assets, 512), Lines::new());
        let (far_away, point) = (place(99.0, 0.0, 0.0, 1.0), glam::Vec3::X * 99.0);
        list.push(&Model::new(assets.insert("ball", Mesh::sphere(128)), "unlit"), far_away);
        let nothing =
            Model::new(assets.insert("nothing", Mesh::new(vec![], vec![]).unwrap()), "unlit");
        (0..6000).for_each(|_| list.push(&nothing, far_away));
        (0..10_000).for_each(|_| lines.line(point, point, RED));
        let (mut card, mut crowd) = (green_card(), Space::new("crowd"));
        crowd.spawn_batch((0..20_000).map(|_| (nothing, Transform::IDENTITY)));
        let mut stage = stage_of(&mut crowd, assets);
        let views = [View::new(FLAT, &list).with_lines(&lines), View::of_stage(FLAT, &stage)];
        renderer.render(assets, &views, &target).unwrap();
        assert!(allocated(gpu).unwrap() > empty + 6 * SLACK);

        // The same stage goes on with another space, and without shadows.
        let mut idle = |renderer: &mut Renderer, frames| {
            for _ in 0..frames {
                stage
                    .cull(&FLAT, &Lighting::default(), [(&mut card, Affine3A::IDENTITY)])
                    .batch(assets);
                renderer.render(assets, &[View::of_stage(FLAT, &stage)], &target).unwrap();
            }
            allocated(gpu).unwrap().saturating_sub(empty)
        };
        let left = idle(renderer, 140);
        assert!(left < SLACK, "{left} bytes are left");

        renderer.render(assets, &[View::new(FLAT, &list)], &target).unwrap();
        assert!(idle(renderer, 140) > 512 * 512 * 4);
        assert!(idle(renderer, 140) < SLACK);
    });
}
