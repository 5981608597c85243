// Draws one view onto its canvas. Colours are linear, and come out with premultiplied alpha.

struct View {
    // The world is moved to put the eye at the origin first, to stay precise far from it.
    clip_from_eye: mat4x4<f32>,
    eye: vec4<f32>,
    to_sun: vec4<f32>,
    sun: vec4<f32>,
    sky: vec4<f32>,
    ground: vec4<f32>,
    fog: vec4<f32>,
    // Where the fog starts, and one over its depth.
    fog_range: vec4<f32>,
}

struct Material {
    color: vec4<f32>,
    emissive: vec4<f32>,
    cutoff: f32,
    unlit: u32,
    blend: u32,
    premultiplied: u32,
}

// A software driver pays dearly for a texture fetch or a `discard`, even one that is never taken.
override TEXTURED: bool;

@group(0) @binding(0) var<uniform> view: View;
@group(1) @binding(0) var<uniform> material: Material;
@group(1) @binding(1) var picture: texture_2d<f32>;
@group(1) @binding(2) var picture_sampler: sampler;

struct Fragment {
    @builtin(position) clip: vec4<f32>,
    @location(0) from_eye: vec3<f32>,
    @location(1) normal: vec3<f32>,
    @location(2) uv: vec2<f32>,
    @location(3) color: vec4<f32>,
}

fn to_linear(srgb: vec4<f32>) -> vec4<f32> {
    let curve = pow((srgb.rgb + 0.055) / 1.055, vec3(2.4));
    return vec4(select(curve, srgb.rgb / 12.92, srgb.rgb <= vec3(0.04045)), srgb.a);
}

@vertex
fn mesh_vertex(
    @location(0) position: vec3<f32>,
    @location(1) normal: vec3<f32>,
    @location(2) uv: vec2<f32>,
    @location(3) color: vec4<f32>,
    @location(4) x: vec3<f32>,
    @location(5) y: vec3<f32>,
    @location(6) z: vec3<f32>,
    @location(7) translation: vec3<f32>,
    @location(8) tint: vec4<f32>,
) -> Fragment {
    let from_eye = mat3x3(x, y, z) * position + (translation - view.eye.xyz);
    // The cofactors are the inverse transpose times the determinant, and exist at zero scale too.
    let cofactors = mat3x3(cross(y, z), cross(z, x), cross(x, y));
    let handedness = select(1.0, -1.0, dot(x, cofactors[0]) < 0.0);
    let world_normal = unit(cofactors * normal * handedness);
    return Fragment(view.clip_from_eye * vec4(from_eye, 1.0), from_eye, world_normal, uv, to_linear(color) * to_linear(tint));
}

fn unit(v: vec3<f32>) -> vec3<f32> {
    return v * inverseSqrt(max(dot(v, v), 1e-36));
}

fn base_color(in: Fragment) -> vec4<f32> {
    // Multisampling extrapolates at the edges of triangles.
    var color = material.color * saturate(in.color);
    if TEXTURED {
        let texel = textureSample(picture, picture_sampler, in.uv);
        color *= select(texel, vec4(texel.rgb / max(texel.a, 1e-4), texel.a), material.premultiplied != 0u);
    }
    return color;
}

fn shade(in: Fragment, base: vec4<f32>, front: bool) -> vec4<f32> {
    let normal = unit(select(-in.normal, in.normal, front));
    let ambient = mix(view.ground.rgb, view.sky.rgb, normal.y * 0.5 + 0.5);
    let light = ambient + view.sun.rgb * max(dot(normal, view.to_sun.xyz), 0.0);
    let color = base.rgb * select(light, vec3(1.0), material.unlit != 0u) + material.emissive.rgb;
    let depth = saturate((length(in.from_eye) - view.fog_range.x) * view.fog_range.y);
    let fogged = mix(saturate(color), view.fog.rgb, depth * depth * (3.0 - 2.0 * depth) * view.fog.a);
    return vec4(fogged, 1.0) * select(1.0, base.a, material.blend != 0u);
}

@fragment
fn mesh_fragment(in: Fragment, @builtin(front_facing) front: bool) -> @location(0) vec4<f32> {
    return shade(in, base_color(in), front);
}

@fragment
fn masked_fragment(in: Fragment, @builtin(front_facing) front: bool) -> @location(0) vec4<f32> {
    let base = base_color(in);
    if base.a < material.cutoff {
        discard;
    }
    return shade(in, base, front);
}

struct LineFragment {
    @builtin(position) clip: vec4<f32>,
    @location(0) color: vec4<f32>,
}

@vertex
fn line_vertex(@location(0) position: vec3<f32>, @location(1) color: vec4<f32>) -> LineFragment {
    var clip = view.clip_from_eye * vec4(position - view.eye.xyz, 1.0);
    // A little nearer, so that an outline shows on the surface that it traces.
    clip.z *= select(1.002, 1.000002, view.eye.w != 0.0);
    return LineFragment(clip, to_linear(color));
}

@fragment
fn line_fragment(in: LineFragment) -> @location(0) vec4<f32> {
    return vec4(in.color.rgb, 1.0) * in.color.a;
}
