//! Shares a depth buffer with the host application's own renderer, here called the *engine*. The engine's buffer has
//! one sample for each pixel and a view's has four, so depth is copied in before the view is drawn, and back
//! afterwards.

use wgpu::{BindingResource, TextureUsages, TextureView};

use super::{
    error::GpuError,
    make,
    pipelines::{DEPTH_FORMAT, SAMPLES},
};

/// One direction of the copy.
struct Copier {
    pipeline: wgpu::RenderPipeline,
    layout: wgpu::BindGroupLayout,
    binding: u32,
}

pub(super) struct DepthSharing {
    device: wgpu::Device,
    take: Copier,
    give: Copier,
}

impl DepthSharing {
    pub fn new(device: &wgpu::Device) -> Self {
        let module = device.create_shader_module(wgpu::include_wgsl!("depth.wgsl"));
        let copier = |entry, binding, multisampled: bool| {
            let ty = make::texture_binding(
                wgpu::TextureSampleType::Float { filterable: false },
                multisampled,
            );
            let visibility = wgpu::ShaderStages::FRAGMENT;
            let entries = &[wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None }];
            let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries,
            });
            let pipeline = make::Recipe {
                groups: vec![&layout],
                fragment: Some(entry),
                depth: Some((true, wgpu::CompareFunction::Always)),
                samples: if multisampled { 1 } else { SAMPLES },
                ..make::Recipe::new(&module, "vertex")
            };
            Copier { pipeline: pipeline.build(device), layout, binding }
        };
        Self {
            device: device.clone(),
            take: copier("take", 0, false),
            give: copier("give", 1, true),
        }
    }

    pub fn check(
        device: &wgpu::Device,
        depth: &wgpu::Texture,
        size: [u32; 2],
    ) -> Result<(), GpuError> {
        if device.adapter_info().backend == wgpu::Backend::Gl {
            return Err(GpuError::device(
                "OpenGL cannot read multisampled depth, so a view cannot share it",
            ));
        }
        let fits = depth.format() == DEPTH_FORMAT
            && depth.sample_count() == 1
            && [depth.width(), depth.height(), depth.depth_or_array_layers()]
                == [size[0], size[1], 1]
            && depth
                .usage()
                .contains(TextureUsages::RENDER_ATTACHMENT | TextureUsages::TEXTURE_BINDING);
        if fits { Ok(()) } else { Err(GpuError::UnfitDepth) }
    }

    /// Copies depth into a view's multisampled buffer from the part of the engine's buffer that
    /// starts at `corner`.
    pub fn take(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        engine: &TextureView,
        samples: &TextureView,
        corner: [u32; 2],
    ) {
        self.copy(
            &self.take,
            make::depth_pass(encoder, samples, wgpu::LoadOp::Clear(0.0)),
            engine,
            corner,
        );
    }

    /// Copies a view's depth back into the engine's buffer: the reverse of `take`.
    pub fn give(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        engine: &TextureView,
        samples: &TextureView,
        [x, y]: [u32; 2],
    ) {
        let (whole, part) = (engine.texture(), samples.texture());
        if x < whole.width() && y < whole.height() {
            let mut pass = make::depth_pass(encoder, engine, wgpu::LoadOp::Load);
            pass.set_scissor_rect(
                x,
                y,
                part.width().min(whole.width() - x),
                part.height().min(whole.height() - y),
            );
            self.copy(&self.give, pass, samples, [x, y]);
        }
    }

    fn copy(
        &self,
        copier: &Copier,
        mut pass: wgpu::RenderPass<'_>,
        from: &TextureView,
        [x, y]: [u32; 2],
    ) {
        let entries = &[wgpu::BindGroupEntry {
            binding: copier.binding,
            resource: BindingResource::TextureView(from),
        }];
        let group = wgpu::BindGroupDescriptor { label: None, layout: &copier.layout, entries };
        pass.set_pipeline(&copier.pipeline);
        pass.set_bind_group(0, &self.device.create_bind_group(&group), &[]);
        let corner = x.min(0x7fff) | y.min(0x7fff) << 16;
        pass.draw(0..3, corner..corner + 1);
    }
}
