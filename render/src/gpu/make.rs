//! Helpers that fill in wgpu's descriptors with the settings that this back end uses.

use wgpu::{TextureUsages, TextureView};

use super::pipelines::{COLOR_FORMAT, DEPTH_FORMAT};

/// A single-sampled sRGB texture with no mipmaps.
pub(super) fn texture(
    [width, height]: [u32; 2],
    usage: TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: COLOR_FORMAT,
        usage: usage | TextureUsages::RENDER_ATTACHMENT,
        view_formats: &[],
    }
}

pub(super) fn view(device: &wgpu::Device, texture: &wgpu::TextureDescriptor<'_>) -> TextureView {
    device.create_texture(texture).create_view(&Default::default())
}

pub(super) fn buffer(device: &wgpu::Device, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    let usage = usage | wgpu::BufferUsages::COPY_DST;
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    })
}

pub(super) fn bind_group<'a>(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    resources: impl IntoIterator<Item = wgpu::BindingResource<'a>>,
) -> wgpu::BindGroup {
    let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
    let entries: Vec<_> = (0..).zip(resources).map(entry).collect();
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
}

/// A pass with no depth buffer, which first clears `view` if given a colour.
pub(super) fn flat_pass<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    view: &TextureView,
    clear: Option<wgpu::Color>,
) -> wgpu::RenderPass<'a> {
    let ops = wgpu::Operations {
        load: clear.map_or(wgpu::LoadOp::Load, wgpu::LoadOp::Clear),
        store: wgpu::StoreOp::Store,
    };
    let color =
        wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops };
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(color)],
        ..Default::default()
    })
}

/// A pass with only a depth buffer.
pub(super) fn depth_pass<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    view: &TextureView,
    load: wgpu::LoadOp<f32>,
) -> wgpu::RenderPass<'a> {
    let depth_ops = Some(wgpu::Operations { load, store: wgpu::StoreOp::Store });
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
            view,
            depth_ops,
            stencil_ops: None,
        }),
        ..Default::default()
    })
}

pub(super) fn texture_binding(
    sample_type: wgpu::TextureSampleType,
    multisampled: bool,
) -> wgpu::BindingType {
    wgpu::BindingType::Texture {
        sample_type,
        view_dimension: wgpu::TextureViewDimension::D2,
        multisampled,
    }
}

pub(super) fn buffer_binding(ty: wgpu::BufferBindingType) -> wgpu::BindingType {
    wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None }
}

pub(super) fn layout(
    device: &wgpu::Device,
    visibility: wgpu::ShaderStages,
    types: impl IntoIterator<Item = wgpu::BindingType>,
) -> wgpu::BindGroupLayout {
    let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None };
    let entries: Vec<_> = (0..).zip(types).map(entry).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    })
}

/// What differs from one render pipeline to another.
pub(super) struct Recipe<'a> {
    pub module: &'a wgpu::ShaderModule,
    pub vertex: &'a str,
    pub fragment: Option<&'a str>,
    pub constants: Vec<(&'a str, f64)>,
    pub groups: Vec<&'a wgpu::BindGroupLayout>,
    pub buffers: Vec<Option<wgpu::VertexBufferLayout<'a>>>,
    pub primitive: wgpu::PrimitiveState,
    pub color: Option<(wgpu::TextureFormat, Option<wgpu::BlendState>)>,
    /// Whether the pipeline writes depth, and its depth test.
    pub depth: Option<(bool, wgpu::CompareFunction)>,
    pub samples: u32,
}

impl<'a> Recipe<'a> {
    pub fn new(module: &'a wgpu::ShaderModule, vertex: &'a str) -> Self {
        let (fragment, constants, groups, buffers, primitive, color, depth) = Default::default();
        Self {
            module,
            vertex,
            fragment,
            constants,
            groups,
            buffers,
            primitive,
            color,
            depth,
            samples: 1,
        }
    }

    pub fn build(self, device: &wgpu::Device) -> wgpu::RenderPipeline {
        let module = self.module;
        let options = || wgpu::PipelineCompilationOptions {
            constants: &self.constants,
            ..Default::default()
        };
        let groups = Vec::from_iter(self.groups.iter().copied().map(Some));
        let layout =
            wgpu::PipelineLayoutDescriptor { bind_group_layouts: &groups, ..Default::default() };
        let target = |(format, blend)| {
            Some(wgpu::ColorTargetState { format, blend, write_mask: wgpu::ColorWrites::ALL })
        };
        let targets = Vec::from_iter(self.color.map(target));
        device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: Some(self.vertex),
            layout: Some(&device.create_pipeline_layout(&layout)),
            vertex: wgpu::VertexState {
                module,
                entry_point: Some(self.vertex),
                buffers: &self.buffers,
                compilation_options: options(),
            },
            fragment: self.fragment.map(|entry| wgpu::FragmentState {
                module,
                entry_point: Some(entry),
                targets: &targets,
                compilation_options: options(),
            }),
            primitive: self.primitive,
            depth_stencil: self.depth.map(|(write, compare)| wgpu::DepthStencilState {
                format: DEPTH_FORMAT,
                depth_write_enabled: Some(write),
                depth_compare: Some(compare),
                stencil: wgpu::StencilState::default(),
                bias: wgpu::DepthBiasState::default(),
            }),
            multisample: wgpu::MultisampleState { count: self.samples, ..Default::default() },
            multiview_mask: None,
            cache: None,
        })
    }
}
