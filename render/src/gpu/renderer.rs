//! Draws views into a target. A frame first uploads every asset that it needs, so one that fails
//! draws nothing; then each view is one submission, which lets all views share their buffers.

use std::fmt;

use wgpu::{BufferUsages, TextureUsages};

use super::{
    canvas::Canvases,
    error::GpuError,
    layer::Layer,
    make,
    pipelines::{Pipeline, Pipelines, ViewUniform, needs_encoding},
    stream::Stream,
    uploads::Uploads,
    view::View,
};
use crate::{
    assets::Assets,
    color::Color,
    draw_list::{Draw, Instance},
    lines::LineEnd,
    texture::Texture,
};

/// The wgpu back end: instanced, lit, depth-tested and multisampled.
///
/// ```no_run
/// # use spaces_render::{glam::{Affine3A, Vec3}, *};
/// let gpu = Gpu::headless()?;
/// let mut renderer = Renderer::new(&gpu.device, &gpu.queue);
/// let mut list = DrawList::new();
/// list.push(&Model::default(), Affine3A::IDENTITY);
/// let camera = Camera::new(Lens::default(), 1.0).looking_from(Vec3::splat(1.5), Vec3::ZERO);
/// renderer.picture(&Assets::new(), &[View::new(camera, &list)], [256, 256])?.save_png("cube.png")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Renderer {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipelines: Pipelines,
    uploads: Uploads,
    canvases: Canvases,
    /// Where views are blended in linear light, for a target that would blend its sRGB values.
    stack: Option<Layer>,
    view_uniform: wgpu::Buffer,
    view_group: wgpu::BindGroup,
    instances: Stream<Instance>,
    lines: Stream<[LineEnd; 2]>,
}

impl Renderer {
    /// A renderer for this device, which needs no optional features.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let mut pipelines = Pipelines::new(device);
        let view_uniform =
            make::buffer(device, size_of::<ViewUniform>() as u64, BufferUsages::UNIFORM);
        Self {
            device: device.clone(),
            queue: queue.clone(),
            uploads: Uploads::new(device, queue, &mut pipelines),
            canvases: Canvases::default(),
            stack: None,
            view_group: make::bind_group(
                device,
                &pipelines.view_layout,
                [view_uniform.as_entire_binding()],
            ),
            view_uniform,
            instances: Stream::new(device),
            lines: Stream::new(device),
            pipelines,
        }
    }

    /// Lays `views`, in order, over what `target` holds, and submits the work to the queue.
    ///
    /// The target is a single-sampled 2D texture with `RENDER_ATTACHMENT` usage, in a format that
    /// can be blended. An 8- or 10-bit one gets sRGB values, and any other linear ones.
    ///
    /// # Errors
    /// An asset is missing, or something is past the device's limits. Nothing is drawn.
    /// If the device is lost, the error is [`GpuError::DeviceLost`].
    pub fn render(
        &mut self,
        assets: &Assets,
        views: &[View<'_>],
        target: &wgpu::Texture,
    ) -> Result<(), GpuError> {
        GpuError::check_alive(&self.device)?;
        self.uploads.drop_stale(assets);
        views.iter().try_for_each(|view| self.prepare(assets, view))?;
        self.canvases.begin_call();

        let frame = target.create_view(&wgpu::TextureViewDescriptor {
            mip_level_count: Some(1),
            ..Default::default()
        });
        let on_frame = views.iter().filter(|view| view.target.is_none()).count();
        if on_frame < 2 || !needs_encoding(target.format()) {
            self.draw_all(views, &frame, None);
            return Ok(());
        }

        let size = [target.width(), target.height()];
        let stack = self.stack.take().filter(|stack| stack.size == size);
        let stack = stack.unwrap_or_else(|| Layer::new(&self.device, &self.pipelines, size));
        self.draw_all(views, &stack.view, Some(wgpu::Color::TRANSPARENT));
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let pass = make::flat_pass(&mut encoder, &frame, None);
        stack.lay_over(pass, &mut self.pipelines, &frame, [0, 0]);
        self.queue.submit([encoder.finish()]);
        self.stack = Some(stack);
        Ok(())
    }

    /// Draws `views` over black, off screen, and waits for the picture.
    ///
    /// # Errors
    /// Those of [`render`](Self::render); or the size is zero or too large.
    pub fn picture(
        &mut self,
        assets: &Assets,
        views: &[View<'_>],
        size: [u32; 2],
    ) -> Result<Texture, GpuError> {
        let [width, height] = Texture::target(size[0], size[1])?.size();
        let row = (4 * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let bytes = u64::from(row) * u64::from(height);
        GpuError::check_sides(&self.device, size, || "the picture".into())?;
        GpuError::check_bytes(&self.device, bytes, || "the picture".into())?;
        let target = self.device.create_texture(&make::texture(size, TextureUsages::COPY_SRC));
        self.render(assets, views, &target)?;

        let buffer = make::buffer(&self.device, bytes, BufferUsages::MAP_READ);
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row), ..Default::default() };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_texture_to_buffer(
            target.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
            target.size(),
        );
        self.queue.submit([encoder.finish()]);

        // Another thread that polls this device may be the one to run the callback.
        let (sender, mapped) = std::sync::mpsc::channel();
        buffer.map_async(wgpu::MapMode::Read, .., move |result| _ = sender.send(result));
        self.device.poll(wgpu::PollType::wait_indefinitely()).map_err(GpuError::device)?;
        mapped.recv().map_err(GpuError::device)?.map_err(GpuError::device)?;
        let bytes = buffer.get_mapped_range(..).map_err(GpuError::device)?;
        let rows = bytemuck::cast_slice::<u8, Color>(&bytes).chunks(row as usize / 4);
        // The colours are premultiplied, so making them opaque lays them over black.
        let pixels = rows.flat_map(|row| &row[..width as usize]).map(|pixel| pixel.with_alpha(255));
        Ok(Texture::new(width, height, pixels.collect())?)
    }

    fn prepare(&mut self, assets: &Assets, view: &View<'_>) -> Result<(), GpuError> {
        if let Some((_, size)) = view.viewport {
            GpuError::check_sides(&self.device, size, || "a viewport".into())?;
        }
        if let Some(target) = view.target {
            if !assets.get(target)?.is_target() {
                return Err(GpuError::NotATarget(target.name()));
            }
            self.uploads.need_texture(assets, target)?;
        }
        view.list.draws().iter().try_for_each(|draw| {
            self.uploads.need_mesh(assets, draw.mesh)?;
            self.uploads.need_material(assets, draw.material)
        })
    }

    /// `clear` is for the frame. The first view that draws into a texture always clears that.
    fn draw_all(
        &mut self,
        views: &[View<'_>],
        frame: &wgpu::TextureView,
        clear: Option<wgpu::Color>,
    ) {
        for (i, view) in views.iter().enumerate() {
            let (target, clear) = match view.target {
                Some(texture) => {
                    (&self.uploads.textures[&texture].1.view, Some(wgpu::Color::TRANSPARENT))
                }
                None => (frame, clear),
            };
            let is_first = views[..i].iter().all(|other| other.target != view.target);
            self.draw(view, &target.clone(), clear.filter(|_| is_first));
        }
    }

    fn draw(&mut self, view: &View<'_>, target: &wgpu::TextureView, clear: Option<wgpu::Color>) {
        let (corner, size) = view
            .viewport
            .unwrap_or(([0, 0], [target.texture().width(), target.texture().height()]));
        let mut encoder = self.device.create_command_encoder(&Default::default());
        if size.contains(&0) {
            make::flat_pass(&mut encoder, target, clear);
        } else {
            let canvas = self.canvases.take(&self.device, &self.pipelines, size);
            self.paint(view, canvas.begin(&mut encoder, view.background));
            canvas.layer.lay_over(
                make::flat_pass(&mut encoder, target, clear),
                &mut self.pipelines,
                target,
                corner,
            );
            self.canvases.put_back(canvas);
        }
        self.queue.submit([encoder.finish()]);
    }

    fn paint(&mut self, view: &View<'_>, mut pass: wgpu::RenderPass<'_>) {
        self.queue.write_buffer(&self.view_uniform, 0, bytemuck::bytes_of(&ViewUniform::new(view)));
        pass.set_bind_group(0, &self.view_group, &[]);

        self.instances.upload(&self.device, &self.queue, view.list.instances());
        for Draw { mesh, material, mirrored, instances } in view.list.draws() {
            let (mesh, material) =
                (&self.uploads.meshes[mesh].1, &self.uploads.materials[material].1);
            if mesh.index_count == 0 {
                continue;
            }
            // wgpu drops a pipeline or bind group that is already set.
            pass.set_pipeline(self.pipelines.get(Pipeline::mesh(&material.material, *mirrored)));
            pass.set_bind_group(1, &material.group, &[]);
            pass.set_vertex_buffer(0, mesh.vertices.slice(..));
            pass.set_index_buffer(mesh.indices.slice(..), wgpu::IndexFormat::Uint32);
            for (slice, count) in
                self.instances.slices(instances.start as usize..instances.end as usize)
            {
                pass.set_vertex_buffer(1, slice);
                pass.draw_indexed(0..mesh.index_count, 0, 0..count);
            }
        }

        let lines = view.lines.map_or(&[][..], |lines| lines.ends());
        self.lines.upload(&self.device, &self.queue, lines);
        for (slice, count) in self.lines.slices(0..lines.len()) {
            pass.set_pipeline(self.pipelines.get(Pipeline::Lines));
            pass.set_vertex_buffer(0, slice);
            pass.draw(0..2 * count, 0..1);
        }
    }
}

impl fmt::Debug for Renderer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renderer").finish_non_exhaustive()
    }
}
