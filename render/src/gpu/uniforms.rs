//! The uniform structs that the shaders read. Each has the memory layout of its WGSL counterpart.

use bytemuck::{Pod, Zeroable};
use glam::{Affine3A, Mat3, Mat4, Vec2, Vec3, Vec4};

use crate::{
    batch::{CASCADES, Cascades},
    camera::{Camera, Lens},
    color::Color,
    lighting::{Lighting, PlacedLight, Shading},
    material::{AlphaMode, Material},
};

/// The most point and spot lights in one view. If there are more, the nearest are used.
const MOST_LAMPS: usize = 256;

/// How far towards the sun a shadow caster can be, as a multiple of the shadow distance. With a
/// larger value, OpenGL's depth is too coarse and the ground shadows itself.
const CASTER_REACH: f32 = 100.0;

/// `View` in `scene.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ViewUniform {
    clip_from_eye: Mat4,
    eye: Vec4,
    forward: Vec4,
    to_sun: Vec4,
    colors: [[f32; 4]; 4],
    fog_range: Vec2,
    pixel: Vec2,
    exposure: Vec4,
}

impl ViewUniform {
    pub fn new(camera: &Camera, lighting: &Lighting, size: [u32; 2]) -> Self {
        let rotation = Affine3A { matrix3: camera.placement.matrix3, ..Affine3A::IDENTITY };
        let [start, end] = lighting.fog_range;
        Self {
            clip_from_eye: camera.projection() * rotation.inverse(),
            eye: camera.eye().extend(matches!(camera.lens, Lens::Orthographic { .. }).into()),
            forward: camera.forward().extend(0.0),
            to_sun: lighting.to_sun.normalize_or_zero().extend(0.0),
            colors: [lighting.sun, lighting.sky, lighting.ground, lighting.fog]
                .map(Color::to_linear),
            fog_range: Vec2::new(start, 1.0 / (end - start).max(1e-6)),
            pixel: Vec2::from(size.map(|side| 2.0 / side as f32)),
            exposure: Vec4::splat(lighting.exposure),
        }
    }

    /// The view of one cascade from the sun.
    pub fn of_cascade(cascades: &Cascades, number: usize, eye: Vec3) -> Self {
        let [x, y, half, _] = square(cascades, number, eye).to_array();
        let to_clip = Mat4::from_scale(Vec3::new(half.recip(), half.recip(), 1.0))
            * Mat4::from_translation(Vec3::new(-x, -y, 0.0));
        Self {
            clip_from_eye: to_clip * to_sun(cascades, eye),
            eye: eye.extend(1.0),
            ..Self::zeroed()
        }
    }
}

/// The matrix from positions relative to the eye to sun space, whose +Z points at the sun, with Z scaled to the depth
/// that the shadow maps hold.
fn to_sun(cascades: &Cascades, eye: Vec3) -> Mat4 {
    let height = (cascades.to_sun * eye).z - cascades.floor;
    Mat4::from_scale(Vec3::new(1.0, 1.0, (CASTER_REACH * cascades.distance).recip()))
        * Mat4::from_translation(Vec3::Z * height)
        * Mat4::from_mat3(Mat3::from(cascades.to_sun))
}

/// A cascade's centre in the coordinates that `to_sun` produces, and its half-width.
fn square(cascades: &Cascades, number: usize, eye: Vec3) -> Vec4 {
    let eye = cascades.to_sun * eye;
    Vec4::new(cascades.x[number] - eye.x, cascades.y[number] - eye.y, cascades.half[number], 0.0)
}

/// `Lamp` in `stage.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct LampUniform([Vec4; 3]);

impl LampUniform {
    pub fn nearest(lights: &[PlacedLight], eye: Vec3) -> Vec<Self> {
        let mut lights = Vec::from_iter(lights);
        if lights.len() > MOST_LAMPS {
            let gap = |lamp: &PlacedLight| lamp.position.distance(eye) - lamp.light.range;
            lights.sort_by(|a, b| gap(a).total_cmp(&gap(b)));
        }
        let lamp = |&PlacedLight { light, position, direction }: &PlacedLight| {
            let (rate, offset) = light.cone.map_or((0.0, 1.0), |angles| {
                let [inner, outer] = angles.map(f32::cos);
                let rate = (inner - outer).max(1e-3).recip();
                (rate, -outer * rate)
            });
            let color = Vec4::from(light.color.to_linear()) * light.intensity;
            Self([
                (position - eye).extend(light.range),
                direction.extend(rate),
                color.with_w(offset),
            ])
        };
        lights.into_iter().take(MOST_LAMPS).map(lamp).collect()
    }
}

/// The fields of `Lights` in `stage.wgsl` that come before its array of lamps.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct LightsUniform {
    to_sun: Mat4,
    cascades: [Vec4; CASCADES],
    fade: Vec4,
    count: [u32; 4],
}

impl LightsUniform {
    pub const SIZE_WITH_LAMPS: usize = size_of::<Self>() + MOST_LAMPS * size_of::<LampUniform>();

    pub fn new(cascades: Option<&Cascades>, lamps: usize, eye: Vec3) -> Self {
        let count = [lamps as u32; 4];
        let Some(cascades @ Cascades { camera, distance, .. }) = cascades else {
            return Self { count, ..Self::zeroed() };
        };
        // Shadows fade out over the last fifth of their distance, measured from the camera that the
        // cascades were fitted to.
        let end = distance + camera.forward().dot(camera.eye() - eye);
        Self {
            to_sun: to_sun(cascades, eye),
            cascades: std::array::from_fn(|number| square(cascades, number, eye)),
            fade: (-camera.forward()).extend(end) * 5.0 / *distance,
            count,
        }
    }
}

/// `Material` in `surface.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct MaterialUniform {
    colors: [Vec4; 3],
    cutoff: f32,
    flags: [u32; 3],
    factors: [f32; 4],
    transmission: Vec4,
    mappings: [[Vec4; 2]; 5],
}

impl MaterialUniform {
    pub fn new(material: &Material, shading: Shading, premultiplied_texture: bool) -> Self {
        let Material { maps, metallic, roughness, transmission, .. } = material;
        let strength = if shading == Shading::Physical { material.emissive_strength } else { 1.0 };
        let [color, emissive, tint] = [material.color, material.emissive, maps.emissive_tint]
            .map(|color| Vec4::from(color.to_linear()));
        Self {
            colors: [color, emissive * strength, tint * strength],
            cutoff: if let AlphaMode::Mask(cutoff) = material.alpha_mode { cutoff } else { 0.0 },
            flags: [material.unlit, material.alpha_mode == AlphaMode::Blend, premultiplied_texture]
                .map(u32::from),
            factors: [
                metallic.clamp(0.0, 1.0),
                roughness.clamp(0.0, 1.0),
                maps.normal_scale,
                maps.occlusion_strength,
            ],
            transmission: Vec4::splat(transmission.clamp(0.0, 1.0)),
            mappings: maps.all().map(|map| {
                map.map_or_else(Default::default, |map| {
                    [0, 1]
                        .map(|row| Mat3::from(map.transform).row(row).extend(map.second_uv.into()))
                })
            }),
        }
    }
}
