//! The public API of the back end, which turns every failure of the device into a [`GpuError`].

use std::{
    fmt,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use wgpu::{BufferUsages, TextureUsages};

use super::{compositor::Compositor, error::GpuError, make, view::View};
use crate::{assets::Assets, color::Color, texture::Texture};

/// The wgpu back end: instanced, lit, depth-tested and multisampled.
///
/// An asset is uploaded when first drawn. Its GPU copy is freed when it is replaced or removed, or goes undrawn for
/// about 64 calls of the renderer. Each time that it must be uploaded again, that period is multiplied by four, up to
/// 4,096 calls. Stages, shadow maps and buffers that have become too large are freed likewise. A render target is not
/// freed for going undrawn, since its pixels exist only on the GPU.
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
    /// Created by the first frame and not by `new`, because creating it can fail.
    compositor: Option<Compositor>,
}

impl Renderer {
    /// A renderer for this device, which needs no optional features.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self { device: device.clone(), queue: queue.clone(), compositor: None }
    }

    /// The bytes of instances, instance indices, poses, lines and glyphs that the last frame uploaded. Assets are not
    /// counted.
    pub fn uploaded_bytes(&self) -> u64 {
        self.compositor.as_ref().map_or(0, |compositor| compositor.painter.uploaded_bytes)
    }

    /// Lays `views`, in order, over what `target` holds, and submits the work to the queue.
    ///
    /// The target is a single-sampled 2D texture with `RENDER_ATTACHMENT` usage, in a format that can be blended. A
    /// target with 8 or 10 bits a channel receives sRGB values, and any other receives linear values.
    ///
    /// Views are blended with each other in linear light. If the target's format is not an sRGB one, the result is
    /// blended with the target's pixels as they are stored, so prefer an sRGB format under a translucent view.
    ///
    /// # Errors
    /// If an asset is missing, or something is past the device's limits, nothing is drawn. If the device runs out
    /// of memory, is lost or refuses the target, some of the views may have been drawn.
    pub fn render(
        &mut self,
        assets: &Assets,
        views: &[View<'_>],
        target: &wgpu::Texture,
    ) -> Result<(), GpuError> {
        self.guarded(|compositor| compositor.render(assets, views, target))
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
        let (device, queue) = (self.device.clone(), self.queue.clone());
        let buffer = self.guarded(|compositor| {
            let (target, buffer) = GpuError::catch(&device, || {
                let target = device.create_texture(&make::texture(size, TextureUsages::COPY_SRC));
                Ok((target, make::buffer(&device, bytes, BufferUsages::MAP_READ)))
            })?;
            compositor.render(assets, views, &target)?;

            let layout =
                wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row), ..Default::default() };
            let mut encoder = device.create_command_encoder(&Default::default());
            encoder.copy_texture_to_buffer(
                target.as_image_copy(),
                wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
                target.size(),
            );
            queue.submit([encoder.finish()]);
            map_for_reading(&device, &queue, &buffer)?;
            Ok(buffer)
        })?;
        // Nothing but the loss of the device unmaps the buffer.
        let bytes = buffer.get_mapped_range(..).map_err(|_| GpuError::DeviceLost)?;
        let rows = bytemuck::cast_slice::<u8, Color>(&bytes).chunks(row as usize / 4);
        // The colours are premultiplied, so making them opaque lays them over black.
        let pixels = rows.flat_map(|row| &row[..width as usize]).map(|pixel| pixel.with_alpha(255));
        Ok(Texture::new(width, height, pixels.collect())?)
    }

    /// Runs `work` so that a failure of the device is an error, and leaves the renderer fit for the next frame.
    fn guarded<T>(
        &mut self,
        work: impl FnOnce(&mut Compositor) -> Result<T, GpuError>,
    ) -> Result<T, GpuError> {
        let Self { device, queue, compositor } = self;
        let result = GpuError::catch(device, || {
            GpuError::check_alive(device)?;
            let compositor = match compositor {
                Some(compositor) => compositor,
                None => {
                    let created = GpuError::catch(device, || Ok(Compositor::new(device, queue)))?;
                    compositor.insert(created)
                }
            };
            work(compositor)
        });
        // wgpu ignores work on a lost device without an error, so a loss during the frame shows only here.
        let result = GpuError::check_alive(device).and(result);
        if let Err(GpuError::OutOfMemory | GpuError::Device(_) | GpuError::DeviceLost) = result {
            // Any resource that this frame created may be invalid.
            compositor.iter_mut().for_each(Compositor::release);
        }
        if result.is_err() {
            // wgpu holds staging buffers and dropped resources until the next submission. So submit nothing, to free
            // them. If that fails too, the first error is the one to report.
            _ = GpuError::catch(device, || Ok(queue.submit([])));
        }
        result
    }
}

/// Waits until `buffer` is mapped. `Device::poll` panics if the device is lost while it waits, so this polls with empty
/// submissions. Such a submission runs the same callbacks, and does not panic.
fn map_for_reading(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    buffer: &wgpu::Buffer,
) -> Result<(), GpuError> {
    const LONGEST_PAUSE: Duration = Duration::from_millis(4);

    // Another thread that polls this device may be the one to run the callback.
    let (sender, mapped) = mpsc::channel();
    buffer.map_async(wgpu::MapMode::Read, .., move |result| _ = sender.send(result));
    let mut pause = Duration::from_micros(100);
    loop {
        GpuError::catch(device, || Ok(queue.submit([])))?;
        match mapped.recv_timeout(pause) {
            Ok(result) => return result.map_err(GpuError::device),
            Err(RecvTimeoutError::Timeout) => GpuError::check_alive(device)?,
            Err(RecvTimeoutError::Disconnected) => return Err(GpuError::DeviceLost),
        }
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

impl fmt::Debug for Renderer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renderer").finish_non_exhaustive()
    }
}
