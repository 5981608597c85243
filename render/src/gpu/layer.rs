//! An sRGB picture with premultiplied alpha, which can be drawn into and then laid over a target.

use wgpu::{TextureUsages, TextureView};

use super::{
    make,
    pipelines::{Pipeline, Pipelines},
};

pub(super) struct Layer {
    pub size: [u32; 2],
    pub view: TextureView,
    group: wgpu::BindGroup,
}

impl Layer {
    pub fn new(device: &wgpu::Device, pipelines: &Pipelines, size: [u32; 2]) -> Self {
        let view = make::view(device, &make::texture(size, TextureUsages::TEXTURE_BINDING));
        let resources = [wgpu::BindingResource::TextureView(&view)];
        Self { size, group: make::bind_group(device, &pipelines.layer_layout, resources), view }
    }

    /// Draws the layer in `pass`, whose target is `target`, with its top left corner at `[x, y]`.
    pub fn lay_over(
        &self,
        mut pass: wgpu::RenderPass<'_>,
        pipelines: &mut Pipelines,
        target: &TextureView,
        [x, y]: [u32; 2],
    ) {
        let ([width, height], target) = (self.size, target.texture());
        if x < target.width() && y < target.height() {
            pass.set_viewport(x as f32, y as f32, width as f32, height as f32, 0.0, 1.0);
            pass.set_scissor_rect(
                x,
                y,
                width.min(target.width() - x),
                height.min(target.height() - y),
            );
            pass.set_pipeline(pipelines.get(Pipeline::Layer(target.format())));
            pass.set_bind_group(0, &self.group, &[]);
            pass.draw(0..3, 0..1);
        }
    }
}
