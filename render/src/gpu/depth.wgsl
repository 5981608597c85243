// Copies depth between the buffer of the host application's renderer (the "engine") and a view's multisampled buffer.
// The instance index carries the corner of the viewport: X in its low 16 bits, and Y in its high 16 bits.

@group(0) @binding(0) var engine: texture_2d<f32>;
@group(0) @binding(1) var samples: texture_multisampled_2d<f32>;

struct Fragment {
    @builtin(position) pixel: vec4<f32>,
    @location(0) @interpolate(flat, either) corner: vec2<u32>,
}

@vertex
fn vertex(@builtin(vertex_index) number: u32, @builtin(instance_index) corner: u32) -> Fragment {
    let at = vec2(f32(number & 1u), f32(number >> 1u)) * 4.0 - 1.0;
    return Fragment(vec4(at, 0.0, 1.0), vec2(corner & 0xffffu, corner >> 16u));
}

@fragment
fn take(in: Fragment) -> @builtin(frag_depth) f32 {
    return textureLoad(engine, min(vec2<u32>(in.pixel.xy) + in.corner, textureDimensions(engine) - 1u), 0).r;
}

// Writes the furthest sample, so that what the engine later draws behind an object leaves no gap
// along the object's edge.
@fragment
fn give(in: Fragment) -> @builtin(frag_depth) f32 {
    var depth = 1.0;
    for (var number = 0; number < 4; number++) {
        depth = min(depth, textureLoad(samples, vec2<u32>(in.pixel.xy) - in.corner, number).r);
    }
    return depth;
}
