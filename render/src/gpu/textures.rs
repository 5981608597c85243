//! Uploads textures to the GPU, with their mipmaps and samplers.

use ahash::HashMap;
use wgpu::{BindingResource, TextureFormat, TextureUsages};

use super::{
    make,
    pipelines::{COLOR_FORMAT, Pipeline, Pipelines},
};
use crate::texture::{Filter, Texture, Wrap};

/// What a texture's bytes stand for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Encoding {
    Srgb,
    /// Plain numbers, such as normals.
    Linear,
}

#[derive(Clone)]
pub(super) struct GpuTexture {
    pub view: wgpu::TextureView,
    pub sampler: wgpu::Sampler,
    pub is_target: bool,
}

pub(super) struct TextureUploader {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// The pipelines that generate mipmaps, indexed by `Encoding`.
    mipmappers: [wgpu::RenderPipeline; 2],
    /// Devices allow only a few thousand samplers, so textures share them.
    samplers: HashMap<([Filter; 3], [Wrap; 2]), wgpu::Sampler>,
}

const FORMATS: [TextureFormat; 2] = [COLOR_FORMAT, TextureFormat::Rgba8Unorm];

impl TextureUploader {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, pipelines: &mut Pipelines) -> Self {
        let mipmappers = FORMATS.map(|format| pipelines.get(Pipeline::Mipmap(format)).clone());
        Self {
            device: device.clone(),
            queue: queue.clone(),
            mipmappers,
            samplers: HashMap::default(),
        }
    }

    /// Drops the cached samplers, since a failed frame may have left an invalid sampler among them.
    pub fn release(&mut self) {
        self.samplers.clear();
    }

    pub fn upload(&mut self, texture: &Texture, encoding: Encoding) -> GpuTexture {
        let mut descriptor =
            make::texture(texture.size(), TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST);
        descriptor.format = FORMATS[encoding as usize];
        let (_, mipmaps) = texture.minification();
        if mipmaps.is_some() && !texture.is_target() {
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
            self.fill_mipmaps(&copy, &self.mipmappers[encoding as usize]);
        }
        GpuTexture {
            view: copy.create_view(&Default::default()),
            sampler: self.sampler(texture),
            is_target: texture.is_target(),
        }
    }

    fn fill_mipmaps(&self, texture: &wgpu::Texture, mipmapper: &wgpu::RenderPipeline) {
        let layout = mipmapper.get_bind_group_layout(0);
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
            pass.set_pipeline(mipmapper);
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
        let mode = |filter| match filter {
            Filter::Linear => wgpu::FilterMode::Linear,
            Filter::Nearest => wgpu::FilterMode::Nearest,
        };
        let (min_filter, mipmaps) = texture.minification();
        // A texture without mipmaps is uploaded with one level, so either filter would do for it.
        let mipmap_filter = mipmaps.unwrap_or(Filter::Nearest);
        let descriptor = wgpu::SamplerDescriptor {
            address_mode_u,
            address_mode_v,
            mag_filter: mode(texture.filter()),
            min_filter: mode(min_filter),
            mipmap_filter: match mipmap_filter {
                Filter::Linear => wgpu::MipmapFilterMode::Linear,
                Filter::Nearest => wgpu::MipmapFilterMode::Nearest,
            },
            ..Default::default()
        };
        let key = ([texture.filter(), min_filter, mipmap_filter], texture.wrap());
        self.samplers.entry(key).or_insert_with(|| self.device.create_sampler(&descriptor)).clone()
    }
}
