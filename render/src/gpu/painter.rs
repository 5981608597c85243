//! Draws what one view holds: its shadow maps, then its models, lines and text.

use std::ops::Range;

use bytemuck::Pod;
use wgpu::BufferUsages;

use super::{
    IDLE_CALLS,
    error::GpuError,
    lights::Lights,
    make,
    pipelines::{MeshPipeline, Pipeline, Pipelines, Source},
    poses::Poses,
    stages::{GpuStage, Stages},
    stream::Stream,
    textures::Encoding,
    uniforms::ViewUniform,
    uploads::{GpuMesh, Uploads},
    view::{Models, View},
};
use crate::{
    animation::JointMatrix,
    assets::Assets,
    color::Color,
    draw_list::{Draw, DrawList, Instance, PoseStart},
    lighting::Shading,
    lines::LineEnd,
    material::Material,
    text::{Glyph, Glyphs},
};

/// Each instance of glass (a material with transmission) needs two draw calls: one tints what is behind it, and one
/// adds its own light. This is the most such pairs for one `Draw`. With more instances, neighbours in depth share a
/// pair.
const MOST_TURNS: usize = 512;

pub(super) struct Painter {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pub pipelines: Pipelines,
    pub uploads: Uploads,
    stages: Stages,
    lights: Option<Lights>,
    /// How many calls of the renderer have begun since one drew shadow maps.
    calls_without_shadows: u64,
    view_uniform: wgpu::Buffer,
    view_group: wgpu::BindGroup,
    instances: Stream<Instance>,
    /// The poses of the list that is being drawn.
    pose_starts: Stream<PoseStart>,
    poses: Poses,
    lines: Stream<[LineEnd; 2]>,
    glyphs: Stream<Glyph>,
    /// The bytes uploaded in the current call of the renderer.
    pub uploaded_bytes: u64,
}

/// What a view needs besides the uploads: the bind group of its text's atlas, if it has text.
pub(super) type Prepared = Option<wgpu::BindGroup>;

impl Painter {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let mut pipelines = Pipelines::new(device);
        let view_uniform =
            make::buffer(device, size_of::<ViewUniform>() as u64, BufferUsages::UNIFORM);
        Self {
            device: device.clone(),
            queue: queue.clone(),
            uploads: Uploads::new(device, queue, &mut pipelines),
            stages: Stages::default(),
            lights: None,
            calls_without_shadows: 0,
            view_group: make::bind_group(
                device,
                &pipelines.view_layout,
                [view_uniform.as_entire_binding()],
            ),
            view_uniform,
            instances: Stream::new(device),
            pose_starts: Stream::new(device),
            poses: Poses::default(),
            lines: Stream::new(device),
            glyphs: Stream::new(device),
            uploaded_bytes: 0,
            pipelines,
        }
    }

    /// Frees what is no longer drawn. `call` counts the calls of the renderer.
    pub fn begin_call(&mut self, assets: &Assets, call: u64) {
        self.uploads.begin_call(assets, call);
        self.stages.begin_call();
        self.calls_without_shadows += 1;
        self.lights.take_if(|lights| lights.has_shadows && self.calls_without_shadows > IDLE_CALLS);
        if call.is_multiple_of(IDLE_CALLS) {
            self.instances.trim();
            self.pose_starts.trim();
            self.poses = Poses::default();
            self.lines.trim();
            self.glyphs.trim();
        }
        self.uploaded_bytes = 0;
    }

    /// Drops whatever was created on demand and can be created again.
    pub fn release(&mut self) {
        self.pipelines.release();
        self.uploads.release();
        (self.stages, self.lights, self.poses) = Default::default();
        self.pose_starts = Stream::new(&self.device);
        self.instances = Stream::new(&self.device);
        self.lines = Stream::new(&self.device);
        self.glyphs = Stream::new(&self.device);
    }

    /// Checks a view against the device's limits, and uploads its assets.
    pub fn prepare(&mut self, assets: &Assets, view: &View<'_>) -> Result<Prepared, GpuError> {
        if let Some(target) = view.target {
            if !assets.get(target)?.is_target() {
                return Err(GpuError::NotATarget(target.name()));
            }
            self.uploads.need_texture(assets, target, Encoding::Srgb)?;
        }
        if let Models::Stage(_) = view.models {
            self.pipelines.need_stage_layouts()?;
        }
        let mut need = |draw: &Draw| {
            self.uploads.need_mesh(assets, draw.mesh)?;
            if !draw.poses.is_empty() {
                self.pipelines.need_posed_layout()?;
                self.uploads.need_deformation(assets, draw.mesh)?;
            }
            self.uploads.need_material(assets, draw.material, view.lighting.shading)
        };
        match view.models {
            Models::List(list) => {
                list.draws().iter().try_for_each(need)?;
                Poses::check(&self.device, poses_of(list))?;
            }
            Models::Stage(stage) => {
                stage
                    .contents
                    .passes
                    .iter()
                    .flat_map(|pass| &pass.draws)
                    .try_for_each(&mut need)?;
                Stages::check(&self.device, stage)?;
            }
        }
        let Some(atlas) = view.text.and_then(Glyphs::atlas) else { return Ok(None) };
        let material = Material::new(Color::WHITE).with_texture(atlas);
        Ok(Some(self.uploads.upload_material(assets, &material, Shading::Simple)?.group))
    }

    /// Uploads a stage, and draws its shadow maps.
    pub fn set_up(&mut self, encoder: &mut wgpu::CommandEncoder, view: &View<'_>) {
        let Models::Stage(stage) = view.models else { return };
        let (device, queue, has_shadows) = (&self.device, &self.queue, stage.cascades.is_some());
        self.uploaded_bytes +=
            self.stages.update((device, queue), &self.pipelines.stage_layouts()[0], stage);
        self.lights.take_if(|lights| has_shadows && !lights.has_shadows);
        let lights =
            self.lights.get_or_insert_with(|| Lights::new(device, &self.pipelines, has_shadows));
        lights.update(queue, stage, view.camera.eye());
        if !has_shadows {
            return;
        }

        self.calls_without_shadows = 0;
        let copy = self.stages.get(stage);
        for (cascade, number) in lights.cascades.iter().zip(1..) {
            let mut pass = make::depth_pass(encoder, &cascade.map, wgpu::LoadOp::Clear(0.0));
            pass.set_bind_group(0, &cascade.group, &[]);
            pass.set_bind_group(2, &copy.group, &[]);
            let mut drawer = Drawer {
                pass: &mut pass,
                pipelines: &mut self.pipelines,
                uploads: &self.uploads,
                view,
                device,
            };
            let draws = &stage.contents.passes[number].draws;
            drawer.draw(
                Source::Casters,
                draws,
                &copy.slots[number],
                Posing::of_stage(copy, number),
            );
        }
    }

    pub fn paint(
        &mut self,
        view: &View<'_>,
        atlas: &Prepared,
        size: [u32; 2],
        mut pass: wgpu::RenderPass<'_>,
    ) {
        let (device, queue) = (&self.device, &self.queue);
        let uniform = ViewUniform::new(&view.camera, &view.lighting, size);
        queue.write_buffer(&self.view_uniform, 0, bytemuck::bytes_of(&uniform));
        pass.set_bind_group(0, &self.view_group, &[]);

        let mut drawer = Drawer {
            pass: &mut pass,
            pipelines: &mut self.pipelines,
            uploads: &self.uploads,
            view,
            device,
        };
        match view.models {
            Models::List(list) => {
                self.uploaded_bytes +=
                    self.instances.upload(device, queue, list.instances()) as u64;
                if !list.poses().is_empty() {
                    self.uploaded_bytes +=
                        self.pose_starts.upload(device, queue, list.poses()) as u64;
                    self.uploaded_bytes += self.poses.upload(device, queue, poses_of(list));
                }
                let posing = Posing { starts: &self.pose_starts, poses: &self.poses, stage: None };
                drawer.draw(Source::List, list.draws(), &self.instances, posing);
            }
            Models::Stage(stage) => {
                let copy = self.stages.get(stage);
                drawer.pass.set_bind_group(2, &copy.group, &[]);
                drawer.pass.set_bind_group(
                    3,
                    self.lights.as_ref().map(|lights| &lights.group),
                    &[],
                );
                drawer.draw(
                    Source::Stage { shadowed: stage.cascades.is_some() },
                    stage.draws(),
                    &copy.slots[0],
                    Posing::of_stage(copy, 0),
                );
            }
        }

        let lines = view.lines.map_or(&[][..], |lines| lines.ends());
        self.uploaded_bytes += self.lines.upload(device, queue, lines) as u64;
        for (slice, count) in self.lines.slices(0..lines.len()) {
            pass.set_pipeline(self.pipelines.get(Pipeline::Lines));
            pass.set_vertex_buffer(0, slice);
            pass.draw(0..2 * count, 0..1);
        }

        let glyphs = view.text.map_or(&[][..], Glyphs::all);
        self.uploaded_bytes += self.glyphs.upload(device, queue, glyphs) as u64;
        for (slice, count) in self.glyphs.slices(0..glyphs.len()) {
            pass.set_pipeline(self.pipelines.get(Pipeline::Glyphs));
            pass.set_bind_group(1, atlas.as_ref(), &[]);
            pass.set_vertex_buffer(0, slice);
            pass.draw(0..4, 0..count);
        }
    }
}

fn poses_of(list: &DrawList) -> std::iter::Once<(&[JointMatrix], &[f32])> {
    std::iter::once((list.joint_matrices(), list.morph_weights()))
}

/// What the posed draws of a pass read.
struct Posing<'a> {
    starts: &'a Stream<PoseStart>,
    poses: &'a Poses,
    stage: Option<&'a GpuStage>,
}

impl<'a> Posing<'a> {
    fn of_stage(stage: &'a GpuStage, pass: usize) -> Self {
        Self { starts: &stage.pose_starts[pass], poses: &stage.poses, stage: Some(stage) }
    }

    /// The bind group of one draw.
    fn group(
        &self,
        device: &wgpu::Device,
        pipelines: &Pipelines,
        mesh: &GpuMesh,
    ) -> wgpu::BindGroup {
        let poses = self.poses.buffer.as_ref().expect("a posed draw has a pose");
        let deformation = mesh.deformation.get().expect("the frame has uploaded its skins");
        // The shaders for a draw list do not read a stage's buffers, so any buffer can fill those bindings.
        let [kept, moving] = self.stage.map_or([poses; 2], GpuStage::instances);
        let buffers = [kept, moving, poses, deformation].map(wgpu::Buffer::as_entire_binding);
        make::bind_group(device, pipelines.posed_layout(), buffers)
    }
}

struct Drawer<'a, 'pass> {
    device: &'a wgpu::Device,
    pass: &'a mut wgpu::RenderPass<'pass>,
    pipelines: &'a mut Pipelines,
    uploads: &'a Uploads,
    view: &'a View<'a>,
}

impl Drawer<'_, '_> {
    /// Issues the draws. Their ranges index `instances`, which holds a draw list's instances or a stage's slots
    /// (indices of instances).
    fn draw<T: Pod>(
        &mut self,
        source: Source,
        draws: &[Draw],
        instances: &Stream<T>,
        posing: Posing<'_>,
    ) {
        let Self { device, pass, pipelines, uploads, view } = self;
        for &Draw { mesh, material, mirrored, instances: Range { start, end }, ref poses } in draws
        {
            let (mesh, material) =
                (uploads.mesh(mesh), uploads.material(material, view.lighting.shading));
            if mesh.index_count == 0 {
                continue;
            }
            let look =
                if source == Source::Casters { material.look.of_caster() } else { material.look };
            let extras = if look.maps == 0 { None } else { mesh.extras.as_ref() };
            // wgpu skips setting a pipeline or bind group that is already set, so there is no need to check here.
            pass.set_bind_group(1, &material.group, &[]);
            pass.set_vertex_buffer(0, mesh.vertices.slice(..));
            extras.inspect(|extras| pass.set_vertex_buffer(2, extras.slice(..)));
            pass.set_index_buffer(mesh.indices.slice(..), wgpu::IndexFormat::Uint32);
            let posed = !poses.is_empty();
            if posed {
                pass.set_bind_group(2, &posing.group(device, pipelines, mesh), &[]);
            }
            // Glass in front must tint the light that glass behind it has added. So each instance of glass gets both of
            // its draw calls before the next instance is drawn.
            let turns = if look.blendings.len() > 1 { MOST_TURNS } else { 1 };
            let (start, end, topology, has_extras) =
                (start as usize, end as usize, mesh.topology, extras.is_some());
            let share = (end - start).div_ceil(turns).max(1);
            for first in (start..end).step_by(share) {
                for &blending in look.blendings {
                    let pipeline = MeshPipeline {
                        source,
                        look,
                        blending,
                        topology,
                        has_extras,
                        mirrored,
                        posed,
                    };
                    pass.set_pipeline(pipelines.get(Pipeline::Mesh(pipeline)));
                    let mut next_pose = poses.start as usize + (first - start);
                    for (slice, count) in instances.slices(first..end.min(first + share)) {
                        if !posed {
                            pass.set_vertex_buffer(1, slice);
                            pass.draw_indexed(0..mesh.index_count, 0, 0..count);
                            continue;
                        }
                        // The instances and the pose starts may be split across GPU buffers at different indices, so
                        // one slice of instances may need several draw calls.
                        let mut done = 0;
                        for (starts, count) in
                            posing.starts.slices(next_pose..next_pose + count as usize)
                        {
                            pass.set_vertex_buffer(
                                1,
                                slice.slice((done * size_of::<T>()) as u64..),
                            );
                            pass.set_vertex_buffer(2 + u32::from(has_extras), starts);
                            pass.draw_indexed(0..mesh.index_count, 0, 0..count);
                            done += count as usize;
                        }
                        next_pose += done;
                    }
                }
            }
            if posed && let Some(stage) = posing.stage {
                pass.set_bind_group(2, &stage.group, &[]);
            }
        }
    }
}
