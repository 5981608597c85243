//! The device's copies of assets. One is made when a frame first needs it, and is dropped once the
//! stamp of its asset has changed or gone.

use ahash::HashMap;
use wgpu::{
    BindingResource, BufferUsages, TextureUsages,
    util::{BufferInitDescriptor, DeviceExt},
};

use super::{
    error::GpuError,
    make,
    pipelines::{MaterialUniform, Pipeline, Pipelines},
};
use crate::{
    assets::{Asset, Assets},
    handle::Handle,
    material::Material,
    mesh::Mesh,
    texture::{Filter, Texture, Wrap},
};

pub(super) struct GpuMesh {
    pub vertices: wgpu::Buffer,
    pub indices: wgpu::Buffer,
    pub index_count: u32,
}

pub(super) struct GpuMaterial {
    pub material: Material,
    pub group: wgpu::BindGroup,
}

#[derive(Clone)]
pub(super) struct GpuTexture {
    pub view: wgpu::TextureView,
    sampler: wgpu::Sampler,
}

/// Each copy, with the stamp of the asset that it was made from.
type Copies<T, C> = HashMap<Handle<T>, (u64, C)>;

pub(super) struct Uploads {
    device: wgpu::Device,
    queue: wgpu::Queue,
    material_layout: wgpu::BindGroupLayout,
    mipmapper: wgpu::RenderPipeline,
    /// Devices allow only a few thousand samplers, so textures share them.
    samplers: HashMap<(Filter, [Wrap; 2]), wgpu::Sampler>,
    blank: Option<GpuTexture>,
    revision: u64,
    pub meshes: Copies<Mesh, GpuMesh>,
    pub materials: Copies<Material, GpuMaterial>,
    pub textures: Copies<Texture, GpuTexture>,
}

impl Uploads {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, pipelines: &mut Pipelines) -> Self {
        Self {
            device: device.clone(),
            queue: queue.clone(),
            material_layout: pipelines.material_layout.clone(),
            mipmapper: pipelines.get(Pipeline::Mipmap).clone(),
            samplers: HashMap::default(),
            blank: None,
            revision: 0,
            meshes: HashMap::default(),
            materials: HashMap::default(),
            textures: HashMap::default(),
        }
    }

    pub fn drop_stale(&mut self, assets: &Assets) {
        fn sweep<T: Asset, C>(copies: &mut Copies<T, C>, assets: &Assets) {
            copies.retain(|&handle, (stamp, _)| {
                assets.stamped(handle).is_ok_and(|(now, _)| now == *stamp)
            });
        }
        if std::mem::replace(&mut self.revision, assets.revision) != assets.revision {
            sweep(&mut self.meshes, assets);
            sweep(&mut self.textures, assets);
            sweep(&mut self.materials, assets);
            self.materials.retain(|_, (_, copy)| {
                copy.material.texture.is_none_or(|t| self.textures.contains_key(&t))
            });
        }
    }

    pub fn need_mesh(&mut self, assets: &Assets, handle: Handle<Mesh>) -> Result<(), GpuError> {
        if !self.meshes.contains_key(&handle) {
            let (stamp, mesh) = assets.stamped(handle)?;
            let bytes = size_of_val(mesh.vertices()).max(size_of_val(mesh.indices()));
            GpuError::check_bytes(&self.device, bytes as u64, || format!("the mesh {handle:?}"))?;
            let copy = GpuMesh {
                vertices: self.buffer(bytemuck::cast_slice(mesh.vertices()), BufferUsages::VERTEX),
                indices: self.buffer(bytemuck::cast_slice(mesh.indices()), BufferUsages::INDEX),
                index_count: mesh.indices().len() as u32,
            };
            self.meshes.insert(handle, (stamp, copy));
        }
        Ok(())
    }

    pub fn need_material(
        &mut self,
        assets: &Assets,
        handle: Handle<Material>,
    ) -> Result<(), GpuError> {
        if !self.materials.contains_key(&handle) {
            let (stamp, material) = assets.stamped(handle)?;
            let (texture, premultiplied) = match material.texture {
                Some(texture) => {
                    self.need_texture(assets, texture)?;
                    (&self.textures[&texture].1, assets.get(texture)?.is_target())
                }
                None => (&self.blank(), false),
            };
            let uniform = MaterialUniform::new(material, premultiplied);
            let uniform = self.buffer(bytemuck::bytes_of(&uniform), BufferUsages::UNIFORM);
            let (view, sampler) = (
                BindingResource::TextureView(&texture.view),
                BindingResource::Sampler(&texture.sampler),
            );
            let group = make::bind_group(
                &self.device,
                &self.material_layout,
                [uniform.as_entire_binding(), view, sampler],
            );
            self.materials
                .insert(handle, (stamp, GpuMaterial { material: material.clone(), group }));
        }
        Ok(())
    }

    pub fn need_texture(
        &mut self,
        assets: &Assets,
        handle: Handle<Texture>,
    ) -> Result<(), GpuError> {
        if !self.textures.contains_key(&handle) {
            let (stamp, texture) = assets.stamped(handle)?;
            GpuError::check_sides(&self.device, texture.size(), || {
                format!("the texture {handle:?}")
            })?;
            let copy = self.upload(texture);
            self.textures.insert(handle, (stamp, copy));
        }
        Ok(())
    }

    /// Fills the texture slot of a material that has none. It is never sampled.
    fn blank(&mut self) -> GpuTexture {
        let blank = self
            .blank
            .take()
            .unwrap_or_else(|| self.upload(&Texture::target(1, 1).expect("a valid size")));
        self.blank.insert(blank).clone()
    }

    fn buffer(&self, contents: &[u8], usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
    }

    fn upload(&mut self, texture: &Texture) -> GpuTexture {
        let mut descriptor =
            make::texture(texture.size(), TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST);
        if !texture.is_target() {
            descriptor.mip_level_count = descriptor.size.max_mips(descriptor.dimension);
        }
        let copy = self.device.create_texture(&descriptor);
        if !texture.is_target() {
            let layout = wgpu::TexelCopyBufferLayout {
                bytes_per_row: Some(4 * copy.width()),
                ..Default::default()
            };
            self.queue.write_texture(
                copy.as_image_copy(),
                bytemuck::cast_slice(texture.pixels()),
                layout,
                copy.size(),
            );
        }
        if copy.mip_level_count() > 1 {
            self.fill_mipmaps(&copy);
        }
        GpuTexture { view: copy.create_view(&Default::default()), sampler: self.sampler(texture) }
    }

    fn fill_mipmaps(&self, texture: &wgpu::Texture) {
        let layout = self.mipmapper.get_bind_group_layout(0);
        let level = |base_mip_level| {
            texture.create_view(&wgpu::TextureViewDescriptor {
                base_mip_level,
                mip_level_count: Some(1),
                ..Default::default()
            })
        };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        for smaller in 1..texture.mip_level_count() {
            let larger = make::bind_group(
                &self.device,
                &layout,
                [BindingResource::TextureView(&level(smaller - 1))],
            );
            let mut pass =
                make::flat_pass(&mut encoder, &level(smaller), Some(wgpu::Color::TRANSPARENT));
            pass.set_pipeline(&self.mipmapper);
            pass.set_bind_group(0, &larger, &[]);
            pass.draw(0..3, 0..1);
        }
        self.queue.submit([encoder.finish()]);
    }

    fn sampler(&mut self, texture: &Texture) -> wgpu::Sampler {
        let [address_mode_u, address_mode_v] = texture.wrap().map(|wrap| match wrap {
            Wrap::Repeat => wgpu::AddressMode::Repeat,
            Wrap::Mirror => wgpu::AddressMode::MirrorRepeat,
            Wrap::Clamp => wgpu::AddressMode::ClampToEdge,
        });
        let descriptor = wgpu::SamplerDescriptor {
            address_mode_u,
            address_mode_v,
            mag_filter: match texture.filter() {
                Filter::Linear => wgpu::FilterMode::Linear,
                Filter::Nearest => wgpu::FilterMode::Nearest,
            },
            min_filter: wgpu::FilterMode::Linear,
            mipmap_filter: wgpu::MipmapFilterMode::Linear,
            ..Default::default()
        };
        let key = (texture.filter(), texture.wrap());
        self.samplers.entry(key).or_insert_with(|| self.device.create_sampler(&descriptor)).clone()
    }
}
