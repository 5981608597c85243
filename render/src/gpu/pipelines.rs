//! Pipelines, each built when first needed, and their bind group layouts.

use ahash::HashMap;
use wgpu::{
    BindingType, BlendComponent, BlendFactor, BlendState, BufferBindingType, ShaderStages,
    TextureFormat, VertexAttribute, VertexStepMode, vertex_attr_array,
};

use super::{
    error::GpuError,
    make::{self, Recipe},
};
use crate::{
    draw_list::{Instance, PoseStart},
    lighting::Shading,
    lines::LineEnd,
    material::{AlphaMode, Material},
    mesh::{Vertex, VertexExtra},
    text::Glyph,
};

/// Every device supports 4× multisampling of this format and of `DEPTH_FORMAT`.
pub(super) const COLOR_FORMAT: TextureFormat = TextureFormat::Rgba8UnormSrgb;
pub(super) const DEPTH_FORMAT: TextureFormat = TextureFormat::Depth32Float;
pub(super) const SAMPLES: u32 = 4;

const SCENE: &str = concat!(
    include_str!("scene.wgsl"),
    include_str!("surface.wgsl"),
    include_str!("stage.wgsl"),
    include_str!("posed.wgsl"),
    include_str!("overlays.wgsl"),
);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Topology {
    Triangles,
    Lines,
    Points,
}

/// Where a pass takes its instances from, and what it is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    List,
    Stage { shadowed: bool },
    Casters,
}

/// How a surface is combined with what is behind it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Blending {
    Opaque,
    Over,
    /// Multiplies what is behind. Glass is drawn with this mode and then with `Add`.
    Filter,
    Add,
}

/// The properties of a material that decide its pipeline.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Look {
    pub blendings: &'static [Blending],
    masked: bool,
    textured: bool,
    double_sided: bool,
    physical: bool,
    /// A bit for each texture map that is in use, in the order of `Maps::all`.
    pub maps: u8,
}

impl Look {
    pub fn new(material: &Material, shading: Shading) -> Self {
        let physical = shading == Shading::Physical && !material.unlit;
        let maps = material
            .maps
            .all()
            .into_iter()
            .rfold(0, |bits, map| bits << 1 | u8::from(physical && map.is_some()));
        Self {
            blendings: match material.alpha_mode {
                _ if physical && material.transmission > 0.0 => &[Blending::Filter, Blending::Add],
                AlphaMode::Blend => &[Blending::Over],
                _ => &[Blending::Opaque],
            },
            masked: matches!(material.alpha_mode, AlphaMode::Mask(_)),
            textured: material.texture.is_some(),
            double_sided: material.double_sided,
            physical,
            maps,
        }
    }

    /// This look, reduced to what matters in a shadow map.
    pub fn of_caster(self) -> Self {
        let textured = self.masked && self.textured;
        Self {
            blendings: &[Blending::Opaque],
            textured,
            double_sided: true,
            physical: false,
            maps: 0,
            ..self
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct MeshPipeline {
    pub source: Source,
    pub look: Look,
    pub blending: Blending,
    pub topology: Topology,
    pub has_extras: bool,
    pub mirrored: bool,
    pub posed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Pipeline {
    Mesh(MeshPipeline),
    Lines,
    Glyphs,
    /// Composites a finished view over a target of this format.
    Layer(TextureFormat),
    Mipmap(TextureFormat),
}

pub(super) struct Pipelines {
    device: wgpu::Device,
    pub view_layout: wgpu::BindGroupLayout,
    pub material_layout: wgpu::BindGroupLayout,
    pub layer_layout: wgpu::BindGroupLayout,
    /// The layouts of a `Stage`'s instances and of its lights. They are made on first use, since a device that draws
    /// only `DrawList`s need not support storage buffers.
    stage_layouts: Option<[wgpu::BindGroupLayout; 2]>,
    /// The layout that a skinned or morphed draw uses in place of the first of `stage_layouts`. It too is made on first
    /// use.
    posed_layout: Option<wgpu::BindGroupLayout>,
    scene: wgpu::ShaderModule,
    layer: wgpu::ShaderModule,
    built: HashMap<Pipeline, wgpu::RenderPipeline>,
}

fn buffer<T>(
    step_mode: VertexStepMode,
    attributes: &[VertexAttribute],
) -> Option<wgpu::VertexBufferLayout<'_>> {
    Some(wgpu::VertexBufferLayout { array_stride: size_of::<T>() as u64, step_mode, attributes })
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let uniform = make::buffer_binding(BufferBindingType::Uniform);
        let texture =
            make::texture_binding(wgpu::TextureSampleType::Float { filterable: true }, false);
        let textures = [[texture, BindingType::Sampler(wgpu::SamplerBindingType::Filtering)]; 6];
        let scene = wgpu::ShaderModuleDescriptor {
            label: Some("scene"),
            source: wgpu::ShaderSource::Wgsl(SCENE.into()),
        };
        Self {
            device: device.clone(),
            view_layout: make::layout(device, ShaderStages::VERTEX_FRAGMENT, [uniform]),
            material_layout: make::layout(
                device,
                ShaderStages::FRAGMENT,
                [uniform].into_iter().chain(textures.concat()),
            ),
            layer_layout: make::layout(device, ShaderStages::FRAGMENT, [texture]),
            stage_layouts: None,
            posed_layout: None,
            scene: device.create_shader_module(scene),
            layer: device.create_shader_module(wgpu::include_wgsl!("layer.wgsl")),
            built: HashMap::default(),
        }
    }

    /// Drops the cached pipelines, since a failed frame may have left an invalid one among them.
    pub fn release(&mut self) {
        self.built.clear();
    }

    /// The layouts of a stage's instances and of its lights, after [`need_stage_layouts`](Self::need_stage_layouts).
    pub fn stage_layouts(&self) -> &[wgpu::BindGroupLayout; 2] {
        self.stage_layouts.as_ref().expect("the frame has prepared its stages")
    }

    /// Creates the layouts for stages, or fails if vertex shaders cannot read storage buffers. Some OpenGL ES devices
    /// have them in fragment shaders only. Only the adapter reports that, and the renderer has just the device, so the
    /// test is whether wgpu accepts the layout.
    pub fn need_stage_layouts(&mut self) -> Result<(), GpuError> {
        if self.stage_layouts.is_some() {
            return Ok(());
        }
        let layouts = GpuError::catch(&self.device, || {
            let instances =
                [make::buffer_binding(BufferBindingType::Storage { read_only: true }); 2];
            let maps = BindingType::Texture {
                sample_type: wgpu::TextureSampleType::Depth,
                view_dimension: wgpu::TextureViewDimension::D2Array,
                multisampled: false,
            };
            let sampler = BindingType::Sampler(wgpu::SamplerBindingType::Comparison);
            let lights = [make::buffer_binding(BufferBindingType::Uniform), maps, sampler];
            Ok([
                make::layout(&self.device, ShaderStages::VERTEX, instances),
                make::layout(&self.device, ShaderStages::FRAGMENT, lights),
            ])
        });
        self.stage_layouts = Some(layouts.map_err(|error| match error {
            GpuError::Device(_) => GpuError::NoVertexStorage,
            other => other,
        })?);
        Ok(())
    }

    /// The layout of a stage's instances, the poses and a mesh's deformation, after
    /// [`need_posed_layout`](Self::need_posed_layout).
    pub fn posed_layout(&self) -> &wgpu::BindGroupLayout {
        self.posed_layout.as_ref().expect("the frame has prepared its poses")
    }

    pub fn need_posed_layout(&mut self) -> Result<(), GpuError> {
        if self.posed_layout.is_none() {
            let buffers = [make::buffer_binding(BufferBindingType::Storage { read_only: true }); 4];
            let layout = GpuError::catch(&self.device, || {
                Ok(make::layout(&self.device, ShaderStages::VERTEX, buffers))
            });
            self.posed_layout = Some(layout.map_err(|error| match error {
                GpuError::Device(_) => GpuError::NoSkinning,
                other => other,
            })?);
        }
        Ok(())
    }

    pub fn get(&mut self, pipeline: Pipeline) -> &wgpu::RenderPipeline {
        if !self.built.contains_key(&pipeline) {
            self.built.insert(pipeline, self.recipe(pipeline).build(&self.device));
        }
        &self.built[&pipeline]
    }

    fn recipe(&self, pipeline: Pipeline) -> Recipe<'_> {
        const LINE_END: &[VertexAttribute] = &vertex_attr_array![0 => Float32x3, 1 => Unorm8x4];
        const GLYPH: &[VertexAttribute] = &vertex_attr_array![0 => Float32x3, 1 => Float32x3, 2 => Float32x3, 3 => Float32x4, 4 => Unorm8x4];
        let topology = |topology| wgpu::PrimitiveState { topology, ..Default::default() };
        let flat = |format, blend, fragment| Recipe {
            groups: vec![&self.layer_layout],
            fragment: Some(fragment),
            color: Some((format, blend)),
            ..Recipe::new(&self.layer, "vertex")
        };
        match pipeline {
            Pipeline::Mesh(mesh) => self.mesh_recipe(mesh),
            Pipeline::Lines => Recipe {
                groups: vec![&self.view_layout],
                buffers: vec![buffer::<LineEnd>(VertexStepMode::Vertex, LINE_END)],
                primitive: topology(wgpu::PrimitiveTopology::LineList),
                ..self.on_canvas("line_vertex", "line_fragment", Blending::Over)
            },
            Pipeline::Glyphs => Recipe {
                buffers: vec![buffer::<Glyph>(VertexStepMode::Instance, GLYPH)],
                primitive: topology(wgpu::PrimitiveTopology::TriangleStrip),
                ..self.on_canvas("glyph_vertex", "glyph_fragment", Blending::Over)
            },
            Pipeline::Layer(target) => {
                let fragment =
                    if needs_encoding(target) { "encoding_fragment" } else { "linear_fragment" };
                flat(target, Some(BlendState::PREMULTIPLIED_ALPHA_BLENDING), fragment)
            }
            Pipeline::Mipmap(format) => flat(format, None, "halving_fragment"),
        }
    }

    fn on_canvas(
        &self,
        vertex: &'static str,
        fragment: &'static str,
        blending: Blending,
    ) -> Recipe<'_> {
        use BlendFactor::{One, Src, Zero};
        let by = |src_factor, dst_factor| BlendComponent {
            src_factor,
            dst_factor,
            ..BlendComponent::OVER
        };
        let blend = match blending {
            Blending::Opaque => None,
            Blending::Over => Some(BlendState::PREMULTIPLIED_ALPHA_BLENDING),
            Blending::Filter => {
                Some(BlendState { color: by(Zero, Src), alpha: BlendComponent::OVER })
            }
            Blending::Add => Some(BlendState { color: by(One, One), alpha: by(Zero, One) }),
        };
        Recipe {
            groups: vec![&self.view_layout, &self.material_layout],
            fragment: Some(fragment),
            color: Some((COLOR_FORMAT, blend)),
            depth: Some((blend.is_none(), wgpu::CompareFunction::GreaterEqual)),
            samples: SAMPLES,
            ..Recipe::new(&self.scene, vertex)
        }
    }

    fn mesh_recipe(
        &self,
        MeshPipeline { source, look, blending, topology, has_extras, mirrored, posed }: MeshPipeline,
    ) -> Recipe<'_> {
        const VERTEX: &[VertexAttribute] =
            &vertex_attr_array![0 => Float32x3, 1 => Float32x3, 2 => Float32x2, 3 => Unorm8x4];
        const INSTANCE: &[VertexAttribute] = &vertex_attr_array![4 => Float32x3, 5 => Float32x3, 6 => Float32x3, 7 => Float32x3, 8 => Unorm8x4];
        const SLOT: &[VertexAttribute] = &vertex_attr_array![4 => Uint32];
        const EXTRA: &[VertexAttribute] = &vertex_attr_array![9 => Float32x2, 10 => Float32x4];
        const POSE_START: &[VertexAttribute] = &vertex_attr_array![11 => Uint32x2];

        let (vertices, fragment, instances) = match source {
            Source::List => (
                [
                    ["list_vertex", "list_vertex_with_extra"],
                    ["posed_list_vertex", "posed_list_vertex_with_extra"],
                ],
                "list_fragment",
                buffer::<Instance>(VertexStepMode::Instance, INSTANCE),
            ),
            _ => (
                [
                    ["stage_vertex", "stage_vertex_with_extra"],
                    ["posed_stage_vertex", "posed_stage_vertex_with_extra"],
                ],
                "stage_fragment",
                buffer::<u32>(VertexStepMode::Instance, SLOT),
            ),
        };
        let vertex = vertices[usize::from(posed)][usize::from(has_extras)];
        let mut recipe = self.on_canvas(vertex, fragment, blending);
        recipe.buffers = vec![buffer::<Vertex>(VertexStepMode::Vertex, VERTEX), instances];
        recipe
            .buffers
            .extend(has_extras.then(|| buffer::<VertexExtra>(VertexStepMode::Vertex, EXTRA)));
        recipe
            .buffers
            .extend(posed.then(|| buffer::<PoseStart>(VertexStepMode::Instance, POSE_START)));
        let switches = [
            ("TEXTURED", look.textured),
            ("MASKED", look.masked),
            ("PHYSICAL", look.physical),
            ("FILTERING", blending == Blending::Filter),
            ("POINTS", topology == Topology::Points),
            ("SHADOWED", source == Source::Stage { shadowed: true }),
        ];
        recipe.constants = switches.map(|(name, on)| (name, on.into())).into();
        recipe.constants.push(("MAPS", look.maps.into()));
        match topology {
            Topology::Triangles => {
                recipe.primitive.cull_mode = (!look.double_sided).then_some(wgpu::Face::Back);
                recipe.primitive.front_face =
                    if mirrored { wgpu::FrontFace::Cw } else { wgpu::FrontFace::Ccw };
            }
            Topology::Lines => recipe.primitive.topology = wgpu::PrimitiveTopology::LineList,
            Topology::Points => {}
        }
        match source {
            Source::List => {}
            Source::Stage { .. } => recipe.groups.extend(self.stage_layouts()),
            Source::Casters => {
                recipe.groups.push(&self.stage_layouts()[0]);
                (recipe.fragment, recipe.color, recipe.samples) =
                    (look.masked.then_some("caster_fragment"), None, 1);
            }
        }
        if posed {
            recipe.groups.resize(recipe.groups.len().max(3), self.posed_layout());
            recipe.groups[2] = self.posed_layout();
        }
        recipe
    }
}

/// Whether a target holds sRGB values, though its format does not convert to them.
pub(super) fn needs_encoding(format: TextureFormat) -> bool {
    use TextureFormat::{Bgra8Unorm, Rgb10a2Unorm, Rgba8Unorm};
    matches!(format, Rgba8Unorm | Bgra8Unorm | Rgb10a2Unorm)
}
