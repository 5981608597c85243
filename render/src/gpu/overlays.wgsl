// Debug lines and text, which are unlit and drawn after the models.

struct Overlay {
    @builtin(position) clip: vec4<f32>,
    @location(0) color: vec4<f32>,
    @location(1) texel: vec2<f32>,
}

// Moves the vertex slightly towards the camera, so that an overlay shows on top of a surface that
// it lies on.
fn overlay(from_eye: vec3<f32>, color: vec4<f32>, texel: vec2<f32>) -> Overlay {
    var clip = view.clip_from_eye * vec4(from_eye, 1.0);
    clip.z *= select(1.002, 1.000002, view.eye.w != 0.0);
    return Overlay(clip, to_linear(color), texel);
}

@vertex
fn line_vertex(@location(0) position: vec3<f32>, @location(1) color: vec4<f32>) -> Overlay {
    return overlay(position - view.eye.xyz, color, vec2(0.0));
}

@fragment
fn line_fragment(in: Overlay) -> @location(0) vec4<f32> {
    return vec4(in.color.rgb, 1.0) * in.color.a;
}

@vertex
fn glyph_vertex(
    @builtin(vertex_index) number: u32,
    @location(0) corner: vec3<f32>,
    @location(1) right: vec3<f32>,
    @location(2) down: vec3<f32>,
    @location(3) texels: vec4<f32>,
    @location(4) color: vec4<f32>,
) -> Overlay {
    let at = vec2(f32(number & 1u), f32(number >> 1u));
    return overlay(corner - view.eye.xyz + right * at.x + down * at.y, color, mix(texels.xy, texels.zw, at));
}

@fragment
fn glyph_fragment(in: Overlay) -> @location(0) vec4<f32> {
    // The negative mipmap bias keeps small letters crisp.
    let color = in.color * textureSampleBias(picture, picture_sampler, in.texel / vec2<f32>(textureDimensions(picture)), -0.5);
    return vec4(color.rgb, 1.0) * color.a;
}
