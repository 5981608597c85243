// What a `Stage` needs beyond a plain draw list: lamps, the sun's shadows, and instances looked up by slot. A slot is
// an index into `moving` (this frame's instances) if its top bit is set, and otherwise into `kept` (those that stay on
// the GPU).

// An `Instance` is 13 words, a size that WGSL's alignment rules do not allow for its struct, so
// these arrays hold raw words.
@group(2) @binding(0) var<storage> kept: array<u32>;
@group(2) @binding(1) var<storage> moving: array<u32>;

// `LampUniform` and `LightsUniform` in `uniforms.rs`.
struct Lamp {
    // The position relative to the eye, with the lamp's range in `w`.
    position: vec4<f32>,
    // A spot's brightness is the cosine of the angle from its direction times `direction.w`, plus `light.w`.
    direction: vec4<f32>,
    light: vec4<f32>,
}

struct Lights {
    // Transforms a position relative to the eye into sun space, in which Z is the depth that the shadow maps hold.
    to_sun: mat4x4<f32>,
    // The centre of each cascade in sun space (`xy`), and its half-width (`z`).
    cascades: array<vec4<f32>, 3>,
    // A plane, relative to the eye, whose value is 0 where shadows have faded out and over 1 where
    // they have full strength.
    fade: vec4<f32>,
    count: vec4<u32>,
    lamps: array<Lamp, 256>,
}

@group(3) @binding(0) var<uniform> lights: Lights;
@group(3) @binding(1) var shadow_maps: texture_depth_2d_array;
@group(3) @binding(2) var shadow_sampler: sampler_comparison;

override SHADOWED: bool = false;

fn instance_in(slot: u32) -> Instance {
    let first = (slot & 0x7fffffffu) * 13u;
    var words: array<u32, 13>;
    if (slot >> 31u) != 0u {
        for (var i = 0u; i < 13u; i++) {
            words[i] = moving[first + i];
        }
    } else {
        for (var i = 0u; i < 13u; i++) {
            words[i] = kept[first + i];
        }
    }
    return Instance(
        bitcast<vec3<f32>>(vec3(words[0], words[1], words[2])),
        bitcast<vec3<f32>>(vec3(words[3], words[4], words[5])),
        bitcast<vec3<f32>>(vec3(words[6], words[7], words[8])),
        bitcast<vec3<f32>>(vec3(words[9], words[10], words[11])),
        unpack4x8unorm(words[12]),
    );
}

@vertex
fn stage_vertex(vertex: Vertex, @location(4) slot: u32) -> Fragment {
    return place(vertex, instance_in(slot), Extra());
}

@vertex
fn stage_vertex_with_extra(vertex: Vertex, @location(4) slot: u32, extra: Extra) -> Fragment {
    return place(vertex, instance_in(slot), extra);
}

// The fraction of the sun's light that reaches a point. It samples no further from the point than
// `MARGIN` in `cascades.rs`.
fn shadow(from_eye: vec3<f32>, normal: vec3<f32>) -> f32 {
    let strength = saturate(dot(lights.fade, vec4(from_eye, 1.0)));
    let texel = 2.0 / f32(textureDimensions(shadow_maps).x);
    let slant = sqrt(1.0 - pow(saturate(dot(normal, view.to_sun.xyz)), 2.0));
    for (var number = 0; number < 3 && strength > 0.0; number++) {
        let cascade = lights.cascades[number];
        // Offset the point from the surface, which would otherwise shadow itself in stripes (shadow
        // acne).
        let lifted = from_eye + (normal * 2.2 * slant + view.to_sun.xyz) * texel * cascade.z;
        let point = (lights.to_sun * vec4(lifted, 1.0)).xyz;
        let at = (point.xy - cascade.xy) / cascade.z;
        if max(abs(at.x), abs(at.y)) < 1.0 - 3.0 * texel {
            var sum = 0.0;
            for (var tap = 0u; tap < 4u; tap++) {
                let aside = (vec2(f32(tap & 1u), f32(tap >> 1u)) - 0.5) * texel;
                let uv = (at + aside) * vec2(0.5, -0.5) + 0.5;
                sum += textureSampleCompareLevel(shadow_maps, shadow_sampler, uv, number, max(point.z, 0.0));
            }
            return mix(1.0, sum / 4.0, strength);
        }
    }
    return 1.0;
}

@fragment
fn stage_fragment(in: Fragment, @builtin(front_facing) front: bool) -> @location(0) vec4<f32> {
    let surface = surface_at(in, front);
    var direct = reflected(surface, view.to_sun.xyz, view.sun.rgb);
    if SHADOWED {
        direct *= shadow(in.from_eye, surface.facing);
    }
    for (var number = 0u; number < lights.count.x; number++) {
        let lamp = lights.lamps[number];
        let offset = lamp.position.xyz - in.from_eye;
        let squared = dot(offset, offset);
        let along = squared / (lamp.position.w * lamp.position.w);
        if along < 1.0 {
            let to_lamp = unit(offset);
            let cone = saturate(dot(-to_lamp, lamp.direction.xyz) * lamp.direction.w + lamp.light.w);
            let falloff = (1.0 - along * along) / max(squared, 1e-4);
            direct += reflected(surface, to_lamp, lamp.light.rgb * falloff * cone * cone);
        }
    }
    return finish(in, surface, direct);
}

// Cuts the holes of a masked material out of a shadow map.
@fragment
fn caster_fragment(in: Fragment) {
    if base_color(in).a < material.cutoff {
        discard;
    }
}
