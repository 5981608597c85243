//! The device's copies of assets. One is made when a frame first needs it, and is dropped once the
//! stamp of its asset has changed or gone.

use std::borrow::Cow;

use ahash::HashMap;
use wgpu::{
    BindingResource, BufferUsages,
    util::{BufferInitDescriptor, DeviceExt},
};

use super::{
    error::GpuError,
    make,
    pipelines::{Look, Pipelines, Topology},
    textures::{Encoding, GpuTexture, TextureUploader},
    uniforms::MaterialUniform,
};
use crate::{
    assets::{Asset, Assets},
    handle::Handle,
    lighting::Shading,
    material::Material,
    mesh::Mesh,
    texture::Texture,
};

pub(super) struct GpuMesh {
    pub vertices: wgpu::Buffer,
    pub extras: Option<wgpu::Buffer>,
    pub indices: wgpu::Buffer,
    pub index_count: u32,
    pub topology: Topology,
}

pub(super) struct GpuMaterial {
    pub look: Look,
    pub group: wgpu::BindGroup,
    textures: Vec<(Handle<Texture>, Encoding)>,
}

/// Each copy, by its asset and the form that it is in, with the stamp of the asset that it was made from.
type Copies<T, Form, C> = HashMap<(Handle<T>, Form), (u64, C)>;

pub(super) struct Uploads {
    device: wgpu::Device,
    material_layout: wgpu::BindGroupLayout,
    uploader: TextureUploader,
    /// Fills the slots of the textures that a material lacks. It is never sampled.
    blank: GpuTexture,
    revision: u64,
    meshes: Copies<Mesh, (), GpuMesh>,
    materials: Copies<Material, Shading, GpuMaterial>,
    textures: Copies<Texture, Encoding, GpuTexture>,
}

impl Uploads {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, pipelines: &mut Pipelines) -> Self {
        let mut uploader = TextureUploader::new(device, queue, pipelines);
        Self {
            device: device.clone(),
            material_layout: pipelines.material_layout.clone(),
            blank: uploader.upload(&Texture::target(1, 1).expect("a valid size"), Encoding::Srgb),
            uploader,
            revision: 0,
            meshes: HashMap::default(),
            materials: HashMap::default(),
            textures: HashMap::default(),
        }
    }

    pub fn drop_stale(&mut self, assets: &Assets) {
        fn sweep<T: Asset, Form, C>(copies: &mut Copies<T, Form, C>, assets: &Assets) {
            copies.retain(|&(handle, _), (stamp, _)| {
                assets.stamped(handle).is_ok_and(|(now, _)| now == *stamp)
            });
        }
        if std::mem::replace(&mut self.revision, assets.revision) != assets.revision {
            sweep(&mut self.meshes, assets);
            sweep(&mut self.textures, assets);
            sweep(&mut self.materials, assets);
            self.materials.retain(|_, (_, copy)| {
                copy.textures.iter().all(|it| self.textures.contains_key(it))
            });
        }
    }

    /// This and the next two give what a `need_` method has uploaded.
    pub fn mesh(&self, handle: Handle<Mesh>) -> &GpuMesh {
        &self.meshes[&(handle, ())].1
    }

    pub fn material(&self, handle: Handle<Material>, shading: Shading) -> &GpuMaterial {
        &self.materials[&(handle, shading)].1
    }

    pub fn texture(&self, handle: Handle<Texture>) -> &GpuTexture {
        &self.textures[&(handle, Encoding::Srgb)].1
    }

    pub fn need_mesh(&mut self, assets: &Assets, handle: Handle<Mesh>) -> Result<(), GpuError> {
        if self.meshes.contains_key(&(handle, ())) {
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
                        .flat_map(|n| [0, 1, 2, 2, 1, 3].map(|it| n.wrapping_mul(4) | it));
                    (
                        Topology::Points,
                        points.iter().flat_map(|&it| [it; 4]).collect(),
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
            index_count: indices.len() as u32,
            topology,
        };
        self.meshes.insert((handle, ()), (stamp, copy));
        Ok(())
    }

    pub fn need_material(
        &mut self,
        assets: &Assets,
        handle: Handle<Material>,
        shading: Shading,
    ) -> Result<(), GpuError> {
        if !self.materials.contains_key(&(handle, shading)) {
            let (stamp, material) = assets.stamped(handle)?;
            let copy = self.upload_material(assets, material, shading)?;
            self.materials.insert((handle, shading), (stamp, copy));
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
        let maps = material.maps.all().map(|map| Some(map.filter(|_| look.maps != 0)?.texture));
        let (mut bound, mut textures) = (Vec::new(), Vec::new());
        for (handle, encoding) in [material.texture]
            .into_iter()
            .chain(maps)
            .zip([Srgb, Linear, Linear, Linear, Srgb, Linear])
        {
            let key =
                handle.map(|handle| self.need_texture(assets, handle, encoding)).transpose()?;
            bound.push(key.map_or(&self.blank, |key| &self.textures[&key].1).clone());
            textures.extend(key);
        }
        let premultiplied =
            material.texture.is_some_and(|it| assets.get(it).is_ok_and(Texture::is_target));
        let uniform = MaterialUniform::new(material, shading, premultiplied);
        let uniform = self.buffer(bytemuck::bytes_of(&uniform), BufferUsages::UNIFORM);
        let bound = bound.iter().flat_map(|it| {
            [BindingResource::TextureView(&it.view), BindingResource::Sampler(&it.sampler)]
        });
        let group = make::bind_group(
            &self.device,
            &self.material_layout,
            [uniform.as_entire_binding()].into_iter().chain(bound),
        );
        Ok(GpuMaterial { look, group, textures })
    }

    /// Returns the key of the copy.
    pub fn need_texture(
        &mut self,
        assets: &Assets,
        handle: Handle<Texture>,
        encoding: Encoding,
    ) -> Result<(Handle<Texture>, Encoding), GpuError> {
        let (stamp, texture) = assets.stamped(handle)?;
        // A target has no pixels from which to make a second copy.
        let key = (handle, if texture.is_target() { Encoding::Srgb } else { encoding });
        if !self.textures.contains_key(&key) {
            GpuError::check_sides(&self.device, texture.size(), || {
                format!("the texture {handle:?}")
            })?;
            self.textures.insert(key, (stamp, self.uploader.upload(texture, key.1)));
        }
        Ok(key)
    }

    fn buffer(&self, contents: &[u8], usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
    }
}
