// Composites a finished canvas, with premultiplied alpha, over the viewport; or generates a mipmap
// level.

@group(0) @binding(0) var canvas: texture_2d<f32>;

struct Fragment {
    @builtin(position) clip: vec4<f32>,
    @location(0) uv: vec2<f32>,
}

@vertex
fn vertex(@builtin(vertex_index) corner: u32) -> Fragment {
    let uv = vec2(f32(corner & 1u), f32(corner >> 1u)) * 2.0;
    return Fragment(vec4(uv.x * 2.0 - 1.0, 1.0 - uv.y * 2.0, 0.0, 1.0), uv);
}

fn texel(uv: vec2<f32>) -> vec4<f32> {
    // Clamp the position, because downsampling a texture that is one texel across reads past its
    // edge.
    let size = textureDimensions(canvas);
    return textureLoad(canvas, min(vec2<u32>(uv * vec2<f32>(size)), size - 1u), 0);
}

@fragment
fn linear_fragment(in: Fragment) -> @location(0) vec4<f32> {
    return texel(in.uv);
}

// For a target that holds sRGB values but whose format does not convert to them.
@fragment
fn encoding_fragment(in: Fragment) -> @location(0) vec4<f32> {
    let color = texel(in.uv);
    let straight = color.rgb / max(color.a, 1e-4);
    let curve = 1.055 * pow(straight, vec3(1.0 / 2.4)) - 0.055;
    return vec4(select(curve, straight * 12.92, straight <= vec3(0.0031308)), 1.0) * color.a;
}

// Averages four texels, to make a mipmap level from the previous level.
@fragment
fn halving_fragment(in: Fragment) -> @location(0) vec4<f32> {
    let step = 0.5 / vec2<f32>(textureDimensions(canvas));
    let across = vec2(step.x, -step.y);
    return (texel(in.uv - step) + texel(in.uv + step) + texel(in.uv - across) + texel(in.uv + across)) / 4.0;
}
