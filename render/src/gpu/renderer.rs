//! Draws views into a target. A frame first uploads every asset that it needs, so one that fails
//! draws nothing; then each view is one submission, which lets all views share their buffers.

use std::fmt;

use wgpu::{BufferUsages, TextureUsages};

use super::{
    canvas::Canvases,
    depth::DepthSharing,
    error::GpuError,
    layer::Layer,
    make,
    painter::{Painter, Prepared},
    pipelines::needs_encoding,
    view::View,
};
use crate::{assets::Assets, color::Color, texture::Texture};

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
    painter: Painter,
    canvases: Canvases,
    /// Where views are blended in linear light, for a target that would blend its sRGB values.
    stack: Option<Layer>,
    depth_sharing: Option<DepthSharing>,
}

impl Renderer {
    /// A renderer for this device, which needs no optional features.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self {
            device: device.clone(),
            queue: queue.clone(),
            painter: Painter::new(device, queue),
            canvases: Canvases::default(),
            stack: None,
            depth_sharing: None,
        }
    }

    /// The bytes of instances, slots, lines and glyphs that the last frame uploaded. Assets are not counted.
    pub fn uploaded_bytes(&self) -> u64 {
        self.painter.uploaded_bytes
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
        self.painter.begin_call(assets);
        let prepared = views.iter().map(|view| self.prepare(assets, view, target));
        let prepared = prepared.collect::<Result<Vec<_>, _>>()?;
        self.canvases.begin_call();

        let frame = target.create_view(&wgpu::TextureViewDescriptor {
            mip_level_count: Some(1),
            ..Default::default()
        });
        let on_frame = views.iter().filter(|view| view.target.is_none()).count();
        if on_frame < 2 || !needs_encoding(target.format()) {
            self.draw_all(views, &prepared, &frame, None);
            return Ok(());
        }

        let size = [target.width(), target.height()];
        let stack = self.stack.take().filter(|stack| stack.size == size);
        let stack =
            stack.unwrap_or_else(|| Layer::new(&self.device, &self.painter.pipelines, size));
        self.draw_all(views, &prepared, &stack.view, Some(wgpu::Color::TRANSPARENT));
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let pass = make::flat_pass(&mut encoder, &frame, None);
        stack.lay_over(pass, &mut self.painter.pipelines, &frame, [0, 0]);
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

    fn prepare(
        &mut self,
        assets: &Assets,
        view: &View<'_>,
        frame: &wgpu::Texture,
    ) -> Result<Prepared, GpuError> {
        if let Some((_, size)) = view.viewport {
            GpuError::check_sides(&self.device, size, || "a viewport".into())?;
        }
        if let Some(depth) = view.depth {
            let size =
                view.target.map(|target| assets.get(target).map(Texture::size)).transpose()?;
            DepthSharing::check(
                &self.device,
                depth,
                size.unwrap_or([frame.width(), frame.height()]),
            )?;
        }
        self.painter.prepare(assets, view)
    }

    /// `clear` is for the frame. The first view that draws into a texture always clears that.
    fn draw_all(
        &mut self,
        views: &[View<'_>],
        prepared: &[Prepared],
        frame: &wgpu::TextureView,
        clear: Option<wgpu::Color>,
    ) {
        for (i, view) in views.iter().enumerate() {
            let (target, clear) = match view.target {
                Some(texture) => {
                    (&self.painter.uploads.texture(texture).view, Some(wgpu::Color::TRANSPARENT))
                }
                None => (frame, clear),
            };
            let is_first = views[..i].iter().all(|other| other.target != view.target);
            self.draw(view, &prepared[i], &target.clone(), clear.filter(|_| is_first));
        }
    }

    fn draw(
        &mut self,
        view: &View<'_>,
        prepared: &Prepared,
        target: &wgpu::TextureView,
        clear: Option<wgpu::Color>,
    ) {
        let (corner, size) = view
            .viewport
            .unwrap_or(([0, 0], [target.texture().width(), target.texture().height()]));
        let mut encoder = self.device.create_command_encoder(&Default::default());
        if size.contains(&0) {
            make::flat_pass(&mut encoder, target, clear);
        } else {
            let mut canvas = self.canvases.take(&self.device, &self.painter.pipelines, size);
            self.painter.set_up(&mut encoder, view);
            if let Some(depth) = view.depth {
                let sharing =
                    self.depth_sharing.get_or_insert_with(|| DepthSharing::new(&self.device));
                let one_level =
                    wgpu::TextureViewDescriptor { mip_level_count: Some(1), ..Default::default() };
                let (engine, samples) =
                    (depth.create_view(&one_level), canvas.readable_depth(&self.device));
                sharing.take(&mut encoder, &engine, &samples, corner);
                self.painter.paint(
                    view,
                    prepared,
                    size,
                    canvas.begin(&mut encoder, view.background, Some(&samples)),
                );
                sharing.give(&mut encoder, &engine, &samples, corner);
            } else {
                self.painter.paint(
                    view,
                    prepared,
                    size,
                    canvas.begin(&mut encoder, view.background, None),
                );
            }
            canvas.layer.lay_over(
                make::flat_pass(&mut encoder, target, clear),
                &mut self.painter.pipelines,
                target,
                corner,
            );
            self.canvases.put_back(canvas);
        }
        self.queue.submit([encoder.finish()]);
    }
}

impl fmt::Debug for Renderer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renderer").finish_non_exhaustive()
    }
}
