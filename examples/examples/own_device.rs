//! Drawing a space with the engine's own wgpu device, into its own texture, over its own pass.
//!
//! Give a file name to keep the picture.

use spaces_ecs::Space;
use spaces_render::glam::{Affine3A, Vec3};
use spaces_render::{
    Assets, Batcher, Camera, Color, DrawList, Gpu, Lens, Model, Renderer, View, wgpu,
};
use spaces_spatial::{Bounds, Transform};

const SIDE: u32 = 512;

fn main() -> anyhow::Result<()> {
    // What the engine has already: a device, a target texture, and something drawn into that.
    let adapter = Gpu::headless()?.adapter;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let frame = device.create_texture(&wgpu::TextureDescriptor {
        label: Some("the engine's frame"),
        size: wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8UnormSrgb,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
    });
    draw_sky(&device, &queue, &frame);

    let mut garden = Space::new("garden");
    garden.spawn_batch((0..12).map(|i| {
        let (sin, cos) = (i as f32 * std::f32::consts::TAU / 12.0).sin_cos();
        let model =
            Model::new(["cube", "sphere"][i % 2], "default").with_color(Color::hex(0xe08030));
        (model, Transform::from_translation(Vec3::new(cos, 0.0, sin) * 3.0), Bounds::default())
    }));

    // Each frame: cull, batch, and draw the view over what the target already holds.
    let mut renderer = Renderer::new(&device, &queue);
    let (assets, mut batcher, mut list) = (Assets::new(), Batcher::new(), DrawList::new());
    let camera =
        Camera::new(Lens::default(), 1.0).looking_from(Vec3::new(0.0, 5.0, 7.0), Vec3::ZERO);
    batcher.cull(&camera, [(&mut garden, Affine3A::IDENTITY)]).batch(&assets, &mut list);
    renderer.render(&assets, &[View::new(camera, &list)], &frame)?;

    let picture = read_back(&device, &queue, &frame)?;
    let sky = picture.pixels().filter(|pixel| pixel.0 == [0, 0, 255, 255]).count();
    println!(
        "{} objects in {} draws, over {sky} pixels of the engine's sky",
        list.instances().len(),
        list.draws().len()
    );
    anyhow::ensure!(0 < sky && sky < picture.pixels().len(), "both layers should show");
    std::env::args_os().nth(1).map(|path| picture.save(path)).transpose()?;
    Ok(())
}

fn draw_sky(device: &wgpu::Device, queue: &wgpu::Queue, frame: &wgpu::Texture) {
    let mut encoder = device.create_command_encoder(&Default::default());
    let attachment = wgpu::RenderPassColorAttachment {
        view: &frame.create_view(&Default::default()),
        depth_slice: None,
        resolve_target: None,
        ops: wgpu::Operations {
            load: wgpu::LoadOp::Clear(wgpu::Color::BLUE),
            store: wgpu::StoreOp::Store,
        },
    };
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(attachment)],
        ..Default::default()
    });
    queue.submit([encoder.finish()]);
}

fn read_back(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    frame: &wgpu::Texture,
) -> anyhow::Result<image::RgbaImage> {
    let buffer = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: u64::from(4 * SIDE * SIDE),
        usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    });
    let layout =
        wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * SIDE), ..Default::default() };
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_texture_to_buffer(
        frame.as_image_copy(),
        wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
        frame.size(),
    );
    queue.submit([encoder.finish()]);
    buffer.map_async(wgpu::MapMode::Read, .., |_| {});
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let pixels = buffer.get_mapped_range(..)?.to_vec();
    Ok(image::RgbaImage::from_raw(SIDE, SIDE, pixels).expect("the buffer has that size"))
}
