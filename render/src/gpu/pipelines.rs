//! Pipelines, each built when first needed, and the layouts of what the shaders read.

use ahash::HashMap;
use bytemuck::{Pod, Zeroable};
use glam::{Affine3A, Mat4, Vec4};
use wgpu::{BindingType, TextureFormat, VertexStepMode};

use super::view::View;
use crate::{
    camera::Lens,
    draw_list::Instance,
    lines::LineEnd,
    material::{AlphaMode, Material},
    mesh::Vertex,
};

/// Every device can multisample these formats four times.
pub(super) const COLOR_FORMAT: TextureFormat = TextureFormat::Rgba8UnormSrgb;
pub(super) const DEPTH_FORMAT: TextureFormat = TextureFormat::Depth32Float;
pub(super) const SAMPLES: u32 = 4;

/// `View` in `scene.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ViewUniform {
    clip_from_eye: Mat4,
    /// `w` is 1 for an orthographic camera, whose depth is linear.
    eye: Vec4,
    to_sun: Vec4,
    colors: [[f32; 4]; 4],
    fog_range: Vec4,
}

impl ViewUniform {
    pub fn new(View { camera, lighting, .. }: &View<'_>) -> Self {
        let rotation = Affine3A { matrix3: camera.placement.matrix3, ..Affine3A::IDENTITY };
        let [start, end] = lighting.fog_range;
        Self {
            clip_from_eye: camera.projection() * rotation.inverse(),
            eye: camera.eye().extend(matches!(camera.lens, Lens::Orthographic { .. }).into()),
            to_sun: lighting.to_sun.normalize_or_zero().extend(0.0),
            colors: [lighting.sun, lighting.sky, lighting.ground, lighting.fog]
                .map(|color| color.to_linear()),
            fog_range: Vec4::new(start, 1.0 / (end - start).max(1e-6), 0.0, 0.0),
        }
    }
}

/// `Material` in `scene.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct MaterialUniform {
    colors: [[f32; 4]; 2],
    cutoff: f32,
    flags: [u32; 3],
}

impl MaterialUniform {
    pub fn new(material: &Material, premultiplied_texture: bool) -> Self {
        Self {
            colors: [material.color.to_linear(), material.emissive.to_linear()],
            cutoff: if let AlphaMode::Mask(cutoff) = material.alpha_mode { cutoff } else { 0.0 },
            flags: [material.unlit, material.alpha_mode == AlphaMode::Blend, premultiplied_texture]
                .map(u32::from),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Pipeline {
    Mesh {
        blend: bool,
        masked: bool,
        textured: bool,
        double_sided: bool,
        mirrored: bool,
    },
    Lines,
    /// Lays a canvas over a target of this format.
    Layer(TextureFormat),
    Mipmap,
}

impl Pipeline {
    pub fn mesh(material: &Material, mirrored: bool) -> Self {
        let (blend, masked, textured, double_sided) = material.pipeline();
        Self::Mesh { blend, masked, textured, double_sided, mirrored }
    }
}

pub(super) struct Pipelines {
    device: wgpu::Device,
    pub view_layout: wgpu::BindGroupLayout,
    pub material_layout: wgpu::BindGroupLayout,
    pub layer_layout: wgpu::BindGroupLayout,
    scene: wgpu::ShaderModule,
    layer: wgpu::ShaderModule,
    built: HashMap<Pipeline, wgpu::RenderPipeline>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let layout = |types: &[BindingType]| {
            let visibility = wgpu::ShaderStages::VERTEX_FRAGMENT;
            let entry = |(binding, &ty)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility,
                ty,
                count: None,
            };
            let entries: Vec<_> = (0..).zip(types).map(entry).collect();
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries: &entries,
            })
        };
        let uniform = BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset: false,
            min_binding_size: None,
        };
        let texture = BindingType::Texture {
            sample_type: wgpu::TextureSampleType::Float { filterable: true },
            view_dimension: wgpu::TextureViewDimension::D2,
            multisampled: false,
        };
        Self {
            device: device.clone(),
            view_layout: layout(&[uniform]),
            material_layout: layout(&[
                uniform,
                texture,
                BindingType::Sampler(wgpu::SamplerBindingType::Filtering),
            ]),
            layer_layout: layout(&[texture]),
            scene: device.create_shader_module(wgpu::include_wgsl!("scene.wgsl")),
            layer: device.create_shader_module(wgpu::include_wgsl!("layer.wgsl")),
            built: HashMap::default(),
        }
    }

    pub fn get(&mut self, pipeline: Pipeline) -> &wgpu::RenderPipeline {
        if !self.built.contains_key(&pipeline) {
            self.built.insert(pipeline, self.build(pipeline));
        }
        &self.built[&pipeline]
    }

    fn build(&self, pipeline: Pipeline) -> wgpu::RenderPipeline {
        const VERTEX: &[wgpu::VertexAttribute] = &wgpu::vertex_attr_array![0 => Float32x3, 1 => Float32x3, 2 => Float32x2, 3 => Unorm8x4];
        const INSTANCE: &[wgpu::VertexAttribute] = &wgpu::vertex_attr_array![4 => Float32x3, 5 => Float32x3, 6 => Float32x3, 7 => Float32x3, 8 => Unorm8x4];
        const LINE_END: &[wgpu::VertexAttribute] =
            &wgpu::vertex_attr_array![0 => Float32x3, 1 => Unorm8x4];

        let buffer = |size: usize, step_mode, attributes| {
            Some(wgpu::VertexBufferLayout { array_stride: size as u64, step_mode, attributes })
        };
        let mut primitive = wgpu::PrimitiveState::default();
        let (mut module, mut format, mut opaque, mut texturing) =
            (&self.scene, COLOR_FORMAT, false, false);
        let (groups, buffers, vertex, fragment) = match pipeline {
            Pipeline::Mesh { blend, masked, textured, double_sided, mirrored } => {
                primitive.cull_mode = (!double_sided).then_some(wgpu::Face::Back);
                primitive.front_face =
                    if mirrored { wgpu::FrontFace::Cw } else { wgpu::FrontFace::Ccw };
                (opaque, texturing) = (!blend, textured);
                let buffers = vec![
                    buffer(size_of::<Vertex>(), VertexStepMode::Vertex, VERTEX),
                    buffer(size_of::<Instance>(), VertexStepMode::Instance, INSTANCE),
                ];
                let fragment = if masked { "masked_fragment" } else { "mesh_fragment" };
                (
                    vec![Some(&self.view_layout), Some(&self.material_layout)],
                    buffers,
                    "mesh_vertex",
                    fragment,
                )
            }
            Pipeline::Lines => {
                primitive.topology = wgpu::PrimitiveTopology::LineList;
                let buffers = vec![buffer(size_of::<LineEnd>(), VertexStepMode::Vertex, LINE_END)];
                (vec![Some(&self.view_layout)], buffers, "line_vertex", "line_fragment")
            }
            Pipeline::Layer(target) => {
                (module, format) = (&self.layer, target);
                let fragment =
                    if needs_encoding(target) { "encoding_fragment" } else { "linear_fragment" };
                (vec![Some(&self.layer_layout)], vec![], "vertex", fragment)
            }
            Pipeline::Mipmap => {
                (module, opaque) = (&self.layer, true);
                (vec![Some(&self.layer_layout)], vec![], "vertex", "halving_fragment")
            }
        };
        let on_canvas = !matches!(pipeline, Pipeline::Layer(_) | Pipeline::Mipmap);
        let constants = [("TEXTURED", f64::from(texturing))];
        let constants = if on_canvas { &constants[..] } else { &[] };
        let compilation_options =
            wgpu::PipelineCompilationOptions { constants, ..Default::default() };
        let layout =
            wgpu::PipelineLayoutDescriptor { bind_group_layouts: &groups, ..Default::default() };
        let blend = (!opaque).then_some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING);
        self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: Some(fragment),
            layout: Some(&self.device.create_pipeline_layout(&layout)),
            vertex: wgpu::VertexState {
                module,
                entry_point: Some(vertex),
                buffers: &buffers,
                compilation_options: compilation_options.clone(),
            },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: Some(fragment),
                targets: &[Some(wgpu::ColorTargetState {
                    format,
                    blend,
                    write_mask: wgpu::ColorWrites::ALL,
                })],
                compilation_options,
            }),
            primitive,
            depth_stencil: on_canvas.then(|| wgpu::DepthStencilState {
                format: DEPTH_FORMAT,
                depth_write_enabled: Some(opaque),
                depth_compare: Some(wgpu::CompareFunction::GreaterEqual),
                stencil: wgpu::StencilState::default(),
                bias: wgpu::DepthBiasState::default(),
            }),
            multisample: wgpu::MultisampleState {
                count: if on_canvas { SAMPLES } else { 1 },
                ..Default::default()
            },
            multiview_mask: None,
            cache: None,
        })
    }
}

/// Whether a target holds sRGB values, though its format does not convert to them.
pub(super) fn needs_encoding(format: TextureFormat) -> bool {
    use TextureFormat::{Bgra8Unorm, Rgb10a2Unorm, Rgba8Unorm};
    matches!(format, Rgba8Unorm | Bgra8Unorm | Rgb10a2Unorm)
}
