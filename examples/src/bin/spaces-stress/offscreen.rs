//! Drawing every frame without a window, to time the graphics device.

use anyhow::Result;
use spaces_examples::PICTURE_SIZE;
use spaces_render::{Assets, Gpu, Renderer, View};

/// A device, and a texture that takes the place of a window.
pub struct Offscreen {
    gpu: Gpu,
    renderer: Renderer,
    target: wgpu::Texture,
}

impl Offscreen {
    pub fn new() -> Result<Self> {
        let (gpu, [width, height]) = (Gpu::headless()?, PICTURE_SIZE);
        let target = gpu.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: wgpu::TextureFormat::Rgba8UnormSrgb,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT,
            view_formats: &[],
        });
        Ok(Self { renderer: Renderer::new(&gpu.device, &gpu.queue), gpu, target })
    }

    /// The name of the adapter. A software adapter is opened where there is no other, so a time means little without it.
    pub fn adapter(&self) -> String {
        self.gpu.adapter.get_info().name
    }

    /// Draws a frame, and waits until the device has finished it.
    pub fn draw(&mut self, assets: &Assets, views: &[View<'_>]) -> Result<()> {
        self.renderer.render(assets, views, &self.target)?;
        self.gpu.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(())
    }
}
