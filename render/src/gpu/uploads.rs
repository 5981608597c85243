//! The GPU's copies of assets. Each is made when a frame first needs it.

use std::borrow::Cow;
use std::sync::OnceLock;

use wgpu::{BindingResource, BufferUsages};

use super::{
    copies::Copies,
    error::GpuError,
    make,
    pipelines::{Look, Pipelines, Topology},
    poses::{deformation_words, largest_storage},
    textures::{Encoding, GpuTexture, TextureUploader},
    uniforms::MaterialUniform,
};
use crate::{
    assets::Assets, handle::Handle, lighting::Shading, material::Material, mesh::Mesh,
    texture::Texture,
};

pub(super) struct GpuMesh {
    pub vertices: wgpu::Buffer,
    pub extras: Option<wgpu::Buffer>,
    /// Its skin and morph targets, once it has been drawn in a pose.
    pub deformation: OnceLock<wgpu::Buffer>,
    pub indices: wgpu::Buffer,
    pub index_count: u32,
    pub topology: Topology,
}

pub(super) struct GpuMaterial {
    pub look: Look,
    pub group: wgpu::BindGroup,
    textures: Vec<(Handle<Texture>, Encoding)>,
}

/// Looking for idle copies visits them all, so only one call of the renderer in this many does it.
const SWEEP_PERIOD: u64 = 16;

pub(super) struct Uploads {
    device: wgpu::Device,
    queue: wgpu::Queue,
    material_layout: wgpu::BindGroupLayout,
    uploader: TextureUploader,
    /// Is bound in place of the textures that a material lacks. It is never sampled.
    blank: GpuTexture,
    /// The revision of the assets at the latest call of the renderer. It changes with each insertion or removal.
    revision: u64,
    /// The number of the latest call of the renderer.
    call: u64,
    meshes: Copies<Mesh, (), GpuMesh>,
    materials: Copies<Material, Shading, GpuMaterial>,
    textures: Copies<Texture, Encoding, GpuTexture>,
}

impl Uploads {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, pipelines: &mut Pipelines) -> Self {
        let mut uploader = TextureUploader::new(device, queue, pipelines);
        Self {
            device: device.clone(),
            queue: queue.clone(),
            material_layout: pipelines.material_layout.clone(),
            blank: uploader.upload(&Texture::target(1, 1).expect("a valid size"), Encoding::Srgb),
            uploader,
            revision: 0,
            call: 0,
            meshes: Copies::new(),
            materials: Copies::new(),
            textures: Copies::new(),
        }
    }

    /// Frees the copies that are out of date or no longer drawn.
    pub fn begin_call(&mut self, assets: &Assets, call: u64) {
        self.call = call;
        if self.revision != assets.revision {
            self.revision = assets.revision;
            self.meshes.free_stale(assets);
            self.materials.free_stale(assets);
            self.textures.free_stale(assets);
        } else if !call.is_multiple_of(SWEEP_PERIOD) {
            return;
        }
        self.meshes.free_if(call, |_, is_idle| is_idle);
        self.textures.free_if(call, |texture, is_idle| is_idle && !texture.is_target);
        // Also free each material that uses a freed texture, or its bind group would keep that texture in GPU memory.
        self.materials.free_if(call, |material, is_idle| {
            is_idle || material.textures.iter().any(|&key| self.textures.get(key).is_none())
        });
    }

    /// Frees every copy but those of target textures, whose pixels exist nowhere else.
    pub fn release(&mut self) {
        (self.meshes, self.materials) = (Copies::new(), Copies::new());
        self.textures.free_if(self.call, |texture, _| !texture.is_target);
        self.uploader.release();
    }

    /// The copy that `need_mesh` has uploaded. `material` and `texture` likewise follow their own `need_` methods.
    pub fn mesh(&self, handle: Handle<Mesh>) -> &GpuMesh {
        self.meshes.get((handle, ())).expect("the frame has uploaded its meshes")
    }

    pub fn material(&self, handle: Handle<Material>, shading: Shading) -> &GpuMaterial {
        self.materials.get((handle, shading)).expect("the frame has uploaded its materials")
    }

    pub fn texture(&self, handle: Handle<Texture>) -> &GpuTexture {
        self.textures.get((handle, Encoding::Srgb)).expect("the frame has uploaded its textures")
    }

    pub fn need_mesh(&mut self, assets: &Assets, handle: Handle<Mesh>) -> Result<(), GpuError> {
        if self.meshes.touch((handle, ()), self.call).is_some() {
            return Ok(());
        }
        let (stamp, mesh) = assets.stamped(handle)?;
        let (topology, vertices, indices): (_, Cow<'_, _>, Cow<'_, _>) =
            match (mesh.lines(), mesh.points()) {
                ([], []) => (Topology::Triangles, mesh.vertices().into(), mesh.indices().into()),
                (lines, []) => {
                    (Topology::Lines, mesh.vertices().into(), lines.as_flattened().into())
                }
                // wgpu's points are one pixel, so each becomes a square that the shader spreads out.
                (_, points) => {
                    let squares = (0..points.len() as u32)
                        .flat_map(|n| [0, 1, 2, 2, 1, 3].map(|corner| n.wrapping_mul(4) | corner));
                    (
                        Topology::Points,
                        points.iter().flat_map(|&point| [point; 4]).collect(),
                        squares.collect(),
                    )
                }
            };
        let bytes = size_of_val::<[_]>(&vertices).max(size_of_val::<[u32]>(&indices));
        GpuError::check_bytes(&self.device, bytes as u64, || format!("the mesh {handle:?}"))?;
        let extras =
            Some(bytemuck::cast_slice(mesh.extras())).filter(|bytes: &&[u8]| !bytes.is_empty());
        let copy = GpuMesh {
            vertices: self.buffer(bytemuck::cast_slice(&vertices), BufferUsages::VERTEX),
            extras: extras.map(|bytes| self.buffer(bytes, BufferUsages::VERTEX)),
            indices: self.buffer(bytemuck::cast_slice(&indices), BufferUsages::INDEX),
            deformation: OnceLock::new(),
            index_count: indices.len() as u32,
            topology,
        };
        self.meshes.insert((handle, ()), stamp, copy, self.call);
        Ok(())
    }

    /// Uploads a mesh's skin and morph targets, if they are not on the GPU yet. `need_mesh` must have been called
    /// first.
    pub fn need_deformation(&self, assets: &Assets, handle: Handle<Mesh>) -> Result<(), GpuError> {
        let copy = &self.mesh(handle).deformation;
        if copy.get().is_none() {
            let words = deformation_words(assets.get(handle)?);
            let (bytes, most) = (size_of_val(&*words) as u64, largest_storage(&self.device));
            GpuError::check(bytes, most, "bytes in one buffer", || {
                format!("the skin of the mesh {handle:?}")
            })?;
            copy.get_or_init(|| self.buffer(bytemuck::cast_slice(&words), BufferUsages::STORAGE));
        }
        Ok(())
    }

    pub fn need_material(
        &mut self,
        assets: &Assets,
        handle: Handle<Material>,
        shading: Shading,
    ) -> Result<(), GpuError> {
        if let Some(material) = self.materials.touch((handle, shading), self.call) {
            for &key in &material.textures {
                self.textures.touch(key, self.call);
            }
        } else {
            let (stamp, material) = assets.stamped(handle)?;
            let copy = self.upload_material(assets, material, shading)?;
            self.materials.insert((handle, shading), stamp, copy, self.call);
        }
        Ok(())
    }

    pub fn upload_material(
        &mut self,
        assets: &Assets,
        material: &Material,
        shading: Shading,
    ) -> Result<GpuMaterial, GpuError> {
        use Encoding::{Linear, Srgb};
        let look = Look::new(material, shading);
        let maps = if look.maps == 0 { [None; 5] } else { material.maps.all() };
        let maps = maps.map(|map| Some(map?.texture));
        let (mut bound, mut textures) = (Vec::new(), Vec::new());
        for (handle, encoding) in [material.texture]
            .into_iter()
            .chain(maps)
            .zip([Srgb, Linear, Linear, Linear, Srgb, Linear])
        {
            let key =
                handle.map(|handle| self.need_texture(assets, handle, encoding)).transpose()?;
            bound.push(key.and_then(|key| self.textures.get(key)).unwrap_or(&self.blank).clone());
            textures.extend(key);
        }
        let premultiplied =
            material.texture.is_some_and(|handle| assets.get(handle).is_ok_and(Texture::is_target));
        let uniform = MaterialUniform::new(material, shading, premultiplied);
        let uniform = self.buffer(bytemuck::bytes_of(&uniform), BufferUsages::UNIFORM);
        let bound = bound.iter().flat_map(|GpuTexture { view, sampler, .. }| {
            [BindingResource::TextureView(view), BindingResource::Sampler(sampler)]
        });
        let group = make::bind_group(
            &self.device,
            &self.material_layout,
            [uniform.as_entire_binding()].into_iter().chain(bound),
        );
        Ok(GpuMaterial { look, group, textures })
    }

    /// Uploads a texture if it is not on the GPU yet, and returns its key in `textures`.
    pub fn need_texture(
        &mut self,
        assets: &Assets,
        handle: Handle<Texture>,
        encoding: Encoding,
    ) -> Result<(Handle<Texture>, Encoding), GpuError> {
        let (stamp, texture) = assets.stamped(handle)?;
        // A render target has only its sRGB copy, since it has no pixels on the CPU from which to make a linear one.
        let key = (handle, if texture.is_target() { Encoding::Srgb } else { encoding });
        if self.textures.touch(key, self.call).is_none() {
            GpuError::check_sides(&self.device, texture.size(), || {
                format!("the texture {handle:?}")
            })?;
            // `release` keeps targets, so an invalid one must never enter the cache.
            let copy = GpuError::catch(&self.device, || Ok(self.uploader.upload(texture, key.1)))?;
            self.textures.insert(key, stamp, copy, self.call);
        }
        Ok(key)
    }

    /// Creates a buffer with these contents. This avoids wgpu's `create_buffer_init`, which panics if the device is
    /// lost or out of memory.
    fn buffer(&self, contents: &[u8], usage: BufferUsages) -> wgpu::Buffer {
        let buffer = make::buffer(&self.device, contents.len() as u64, usage);
        self.queue.write_buffer(&buffer, 0, contents);
        buffer
    }
}
