//! The point lights, spot lights and shadow maps of the stage that is being drawn. A `Stage` is the batched contents of
//! one view, and all stages reuse the same buffers and maps, one after another.

use glam::Vec3;
use wgpu::{BindingResource, BufferUsages, TextureUsages};

use super::{
    make,
    pipelines::{DEPTH_FORMAT, Pipelines},
    uniforms::{LampUniform, LightsUniform, ViewUniform},
};
use crate::batch::{CASCADES, MAP_SIDE, Stage};

/// One shadow map, and the view from the sun that draws it.
pub(super) struct Cascade {
    pub map: wgpu::TextureView,
    uniform: wgpu::Buffer,
    pub group: wgpu::BindGroup,
}

pub(super) struct Lights {
    uniform: wgpu::Buffer,
    pub group: wgpu::BindGroup,
    pub cascades: [Cascade; CASCADES],
    /// Whether the shadow maps have their full size. Until a stage has shadows, they are one texel each.
    pub has_shadows: bool,
}

impl Lights {
    pub fn new(device: &wgpu::Device, pipelines: &Pipelines, has_shadows: bool) -> Self {
        let mut maps = make::texture(
            [if has_shadows { MAP_SIDE } else { 1 }; 2],
            TextureUsages::TEXTURE_BINDING,
        );
        (maps.format, maps.size.depth_or_array_layers) = (DEPTH_FORMAT, CASCADES as u32);
        let maps = device.create_texture(&maps);
        let cascades = std::array::from_fn(|number| {
            let map = maps.create_view(&wgpu::TextureViewDescriptor {
                dimension: Some(wgpu::TextureViewDimension::D2),
                base_array_layer: number as u32,
                array_layer_count: Some(1),
                ..Default::default()
            });
            let uniform =
                make::buffer(device, size_of::<ViewUniform>() as u64, BufferUsages::UNIFORM);
            Cascade {
                map,
                group: make::bind_group(
                    device,
                    &pipelines.view_layout,
                    [uniform.as_entire_binding()],
                ),
                uniform,
            }
        });
        let sampler = device.create_sampler(&wgpu::SamplerDescriptor {
            mag_filter: wgpu::FilterMode::Linear,
            min_filter: wgpu::FilterMode::Linear,
            compare: Some(wgpu::CompareFunction::GreaterEqual),
            ..Default::default()
        });
        let uniform =
            make::buffer(device, LightsUniform::SIZE_WITH_LAMPS as u64, BufferUsages::UNIFORM);
        let all = maps.create_view(&Default::default());
        let resources = [
            uniform.as_entire_binding(),
            BindingResource::TextureView(&all),
            BindingResource::Sampler(&sampler),
        ];
        Self {
            group: make::bind_group(device, &pipelines.stage_layouts()[1], resources),
            uniform,
            cascades,
            has_shadows,
        }
    }

    /// Uploads the lights and shadow cascades of a stage, relative to `eye`. The writes take effect
    /// at the queue's next submission.
    pub fn update(&self, queue: &wgpu::Queue, stage: &Stage, eye: Vec3) {
        let lamps = LampUniform::nearest(stage.lights(), eye);
        let head = LightsUniform::new(stage.cascades.as_ref(), lamps.len(), eye);
        queue.write_buffer(
            &self.uniform,
            0,
            &[bytemuck::bytes_of(&head), bytemuck::cast_slice(&lamps)].concat(),
        );
        let Some(cascades) = &stage.cascades else { return };
        for (number, cascade) in self.cascades.iter().enumerate() {
            queue.write_buffer(
                &cascade.uniform,
                0,
                bytemuck::bytes_of(&ViewUniform::of_cascade(cascades, number, eye)),
            );
        }
    }
}
