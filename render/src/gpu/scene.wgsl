// Draws one view into its off-screen buffers. Colours are linear, and come out with premultiplied alpha.
// `surface.wgsl`, `stage.wgsl`, `posed.wgsl` and `overlays.wgsl` follow this file in one module.

struct View {
    // Transforms a position relative to the eye to clip space. Working relative to the eye keeps precision far from the
    // world's origin.
    clip_from_eye: mat4x4<f32>,
    // `w` is 1 for an orthographic camera.
    eye: vec4<f32>,
    forward: vec4<f32>,
    to_sun: vec4<f32>,
    sun: vec4<f32>,
    sky: vec4<f32>,
    ground: vec4<f32>,
    fog: vec4<f32>,
    fog_start: f32,
    // The reciprocal of the distance from the fog's start to its end.
    fog_rate: f32,
    // The size of a pixel in clip space.
    pixel: vec2<f32>,
    exposure: vec4<f32>,
}

@group(0) @binding(0) var<uniform> view: View;

// Whether the mesh is made of points. Each point comes as four equal vertices, which `place` spreads into a square.
override POINTS: bool = false;

struct Vertex {
    @builtin(vertex_index) number: u32,
    @location(0) position: vec3<f32>,
    @location(1) normal: vec3<f32>,
    @location(2) uv: vec2<f32>,
    @location(3) color: vec4<f32>,
}

struct Instance {
    @location(4) x: vec3<f32>,
    @location(5) y: vec3<f32>,
    @location(6) z: vec3<f32>,
    @location(7) translation: vec3<f32>,
    @location(8) tint: vec4<f32>,
}

struct Extra {
    @location(9) second_uv: vec2<f32>,
    @location(10) tangent: vec4<f32>,
}

struct Fragment {
    @builtin(position) clip: vec4<f32>,
    @location(0) from_eye: vec3<f32>,
    @location(1) normal: vec3<f32>,
    // The first set of texture coordinates in `xy`, and the second in `zw`.
    @location(2) uv: vec4<f32>,
    @location(3) color: vec4<f32>,
    @location(4) tangent: vec4<f32>,
}

fn to_linear(srgb: vec4<f32>) -> vec4<f32> {
    let curve = pow((srgb.rgb + 0.055) / 1.055, vec3(2.4));
    return vec4(select(curve, srgb.rgb / 12.92, srgb.rgb <= vec3(0.04045)), srgb.a);
}

fn unit(v: vec3<f32>) -> vec3<f32> {
    return v * inverseSqrt(max(dot(v, v), 1e-36));
}

fn place(vertex: Vertex, it: Instance, extra: Extra) -> Fragment {
    let axes = mat3x3(it.x, it.y, it.z);
    let from_eye = axes * vertex.position + (it.translation - view.eye.xyz);
    // Normals are transformed by the cofactor matrix. It is the inverse transpose times the determinant, but unlike the
    // inverse it exists at zero scale too.
    let cofactors = mat3x3(cross(it.y, it.z), cross(it.z, it.x), cross(it.x, it.y));
    let handedness = select(1.0, -1.0, dot(it.x, cofactors[0]) < 0.0);
    let normal = unit(cofactors * vertex.normal * handedness);
    let tangent = vec4(unit(axes * extra.tangent.xyz), extra.tangent.w * handedness);
    var clip = view.clip_from_eye * vec4(from_eye, 1.0);
    if POINTS {
        let corner = vec2(f32(vertex.number & 1u), f32((vertex.number >> 1u) & 1u)) - 0.5;
        clip += vec4(corner * view.pixel * 3.0 * clip.w, 0.0, 0.0);
    }
    let color = to_linear(vertex.color) * to_linear(it.tint);
    return Fragment(clip, from_eye, normal, vec4(vertex.uv, extra.second_uv), color, tangent);
}

@vertex
fn list_vertex(vertex: Vertex, instance: Instance) -> Fragment {
    return place(vertex, instance, Extra());
}

@vertex
fn list_vertex_with_extra(vertex: Vertex, instance: Instance, extra: Extra) -> Fragment {
    return place(vertex, instance, extra);
}

@fragment
fn list_fragment(in: Fragment, @builtin(front_facing) front: bool) -> @location(0) vec4<f32> {
    let surface = surface_at(in, front);
    return finish(in, surface, reflected(surface, view.to_sun.xyz, view.sun.rgb));
}
