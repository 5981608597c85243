// Materials and their shading. A light of intensity 1 renders a white matt surface that faces it as
// pure white.

// `MaterialUniform` in `uniforms.rs`.
struct Material {
    color: vec4<f32>,
    emissive: vec4<f32>,
    emissive_tint: vec4<f32>,
    cutoff: f32,
    unlit: u32,
    blend: u32,
    premultiplied: u32,
    metallic: f32,
    roughness: f32,
    normal_scale: f32,
    occlusion_strength: f32,
    transmission: vec4<f32>,
    // For each map, the two matrix rows that give its U and V. The first row's `w` is 1 if the map
    // uses the second set of texture coordinates.
    mappings: array<vec4<f32>, 10>,
}

// These are pipeline constants because a texture fetch or a `discard` is expensive on a software
// driver, even in a branch that is never taken.
override TEXTURED: bool = false;
override MASKED: bool = false;
override PHYSICAL: bool = false;
// A bit for each map that the material has, in the order below.
override MAPS: u32 = 0u;
// Glass is drawn twice: first to filter what is behind it, then to add its own light.
override FILTERING: bool = false;

@group(1) @binding(0) var<uniform> material: Material;
@group(1) @binding(1) var picture: texture_2d<f32>;
@group(1) @binding(2) var picture_sampler: sampler;
@group(1) @binding(3) var metal_map: texture_2d<f32>;
@group(1) @binding(4) var metal_sampler: sampler;
@group(1) @binding(5) var normal_map: texture_2d<f32>;
@group(1) @binding(6) var normal_sampler: sampler;
@group(1) @binding(7) var occlusion_map: texture_2d<f32>;
@group(1) @binding(8) var occlusion_sampler: sampler;
@group(1) @binding(9) var emissive_map: texture_2d<f32>;
@group(1) @binding(10) var emissive_sampler: sampler;
@group(1) @binding(11) var transmission_map: texture_2d<f32>;
@group(1) @binding(12) var transmission_sampler: sampler;

struct Surface {
    base: vec4<f32>,
    // The geometric normal. Unlike `normal`, it does not include the normal map.
    facing: vec3<f32>,
    normal: vec3<f32>,
    to_eye: vec3<f32>,
    metallic: f32,
    roughness: f32,
    occlusion: f32,
    transmission: f32,
    emission: vec3<f32>,
}

fn base_color(in: Fragment) -> vec4<f32> {
    // Clamp the vertex colour, because multisampling extrapolates it at the edges of triangles.
    var color = material.color * saturate(in.color);
    if TEXTURED {
        let texel = textureSample(picture, picture_sampler, in.uv.xy);
        color *= select(texel, vec4(texel.rgb / max(texel.a, 1e-4), texel.a), material.premultiplied != 0u);
    }
    return color;
}

fn map_uv(in: Fragment, map: u32) -> vec2<f32> {
    let u = material.mappings[2u * map];
    let given = vec3(select(in.uv.xy, in.uv.zw, u.w != 0.0), 1.0);
    return vec2(dot(u.xyz, given), dot(material.mappings[2u * map + 1u].xyz, given));
}

fn mapped_normal(in: Fragment, normal: vec3<f32>) -> vec3<f32> {
    let uv = map_uv(in, 1u);
    let texel = textureSample(normal_map, normal_sampler, uv).xyz * 2.0 - 1.0;
    // If the mesh has no tangents, screen-space derivatives give the directions in which U grows and V shrinks.
    let steps = mat2x3(dpdx(in.from_eye), dpdy(in.from_eye));
    let across = dpdx(uv);
    let down = dpdy(uv);
    let turn = sign(across.x * down.y - down.x * across.y);
    let has_tangent = in.tangent.w != 0.0;
    let along = select(unit(steps * vec2(down.y, -across.y)) * turn, in.tangent.xyz, has_tangent);
    let tangent = unit(along - normal * dot(normal, along));
    let side = cross(normal, tangent);
    let green = select(dot(side, unit(steps * vec2(down.x, -across.x))) * turn, in.tangent.w, has_tangent);
    return unit((tangent * texel.x + side * sign(green) * texel.y) * material.normal_scale + normal * texel.z);
}

fn surface_at(in: Fragment, front: bool) -> Surface {
    let normal = unit(in.normal);
    let to_eye = select(-unit(in.from_eye), -view.forward.xyz, view.eye.w != 0.0);
    var it = Surface(
        base_color(in), normal, normal, to_eye,
        material.metallic, material.roughness, 1.0, material.transmission.x, material.emissive.rgb,
    );
    if (MAPS & 1u) != 0u {
        let texel = textureSample(metal_map, metal_sampler, map_uv(in, 0u));
        it.metallic *= texel.b;
        it.roughness *= texel.g;
    }
    if (MAPS & 2u) != 0u {
        it.normal = mapped_normal(in, normal);
    }
    if (MAPS & 4u) != 0u {
        it.occlusion = mix(1.0, textureSample(occlusion_map, occlusion_sampler, map_uv(in, 2u)).r, material.occlusion_strength);
    }
    if (MAPS & 8u) != 0u {
        it.emission += material.emissive_tint.rgb * textureSample(emissive_map, emissive_sampler, map_uv(in, 3u)).rgb;
    }
    if (MAPS & 16u) != 0u {
        it.transmission *= textureSample(transmission_map, transmission_sampler, map_uv(in, 4u)).r;
    }
    // What is behind rough glass is not blurred. To make up for that, part of the transmitted light
    // is scattered as diffuse light.
    it.transmission *= 1.0 - 0.7 * it.roughness;
    it.facing = select(-it.facing, it.facing, front);
    it.normal = select(-it.normal, it.normal, front);
    return it;
}

fn head_on_reflectance(it: Surface) -> vec3<f32> {
    return mix(vec3(0.04), it.base.rgb, it.metallic);
}

fn diffuse_color(it: Surface) -> vec3<f32> {
    return it.base.rgb * (1.0 - it.metallic) * (1.0 - it.transmission);
}

// The light that a surface reflects towards the eye from one direction. This is glTF's microfacet
// model: the GGX distribution, Smith's correlated masking and Schlick's Fresnel term.
fn reflected(it: Surface, to_light: vec3<f32>, light: vec3<f32>) -> vec3<f32> {
    let lit = max(dot(it.normal, to_light), 0.0);
    if !PHYSICAL {
        return it.base.rgb * light * lit;
    }
    let seen = max(dot(it.normal, it.to_eye), 1e-4);
    let half_way = unit(to_light + it.to_eye);
    let aligned = saturate(dot(it.normal, half_way));
    // Roughness has a minimum, because a perfect mirror would show the sun as a point that no pixel
    // hits.
    let spread = pow(max(it.roughness, 0.07), 4.0);
    let facets = spread / pow(aligned * aligned * (spread - 1.0) + 1.0, 2.0);
    let masking = lit * sqrt(seen * seen * (1.0 - spread) + spread) + seen * sqrt(lit * lit * (1.0 - spread) + spread);
    let fresnel = mix(head_on_reflectance(it), vec3(1.0), pow(1.0 - saturate(dot(it.to_eye, half_way)), 5.0));
    return (diffuse_color(it) * (1.0 - fresnel) + fresnel * facets * 0.5 / max(masking, 1e-6)) * light * lit;
}

// The sky as reflected by a surface of this roughness: a horizon with a bright haze above it, and a
// glow around the sun.
fn sky_towards(direction: vec3<f32>, roughness: f32) -> vec3<f32> {
    let blur = 0.03 + roughness * roughness * 1.4;
    let sharp = pow(1.0 - roughness, 1.5);
    let haze = exp(-abs(direction.y - 0.12) / (0.16 + blur)) * 1.6 * sharp;
    let glow = pow(saturate(dot(direction, view.to_sun.xyz)), 2.0 + 10.0 * sharp) * sharp;
    return mix(view.ground.rgb, view.sky.rgb * (1.0 + haze), smoothstep(-blur, blur, direction.y)) + view.sun.rgb * glow * 0.6;
}

// The fraction of the sky's light that is reflected specularly. Roughness reduces the brightening
// at grazing angles.
fn mirrored_share(it: Surface) -> vec3<f32> {
    let head_on = head_on_reflectance(it);
    let rim = max(vec3(1.0 - it.roughness), head_on);
    return mix(head_on, rim, pow(1.0 - saturate(dot(it.normal, it.to_eye)), 5.0));
}

// Leaves a colour as it is until it nears white, then compresses and desaturates it. This is the
// shoulder of Khronos's PBR Neutral curve. The curve's toe is left out, because under a dim sky it
// would turn shaded areas black.
fn tone_mapped(color: vec3<f32>) -> vec3<f32> {
    let peak = max(color.r, max(color.g, color.b));
    if peak < 0.76 {
        return color;
    }
    let squeezed = 1.0 - 0.24 * 0.24 / (peak - 0.52);
    return mix(vec3(squeezed), color * squeezed / peak, 1.0 / (0.15 * (peak - squeezed) + 1.0));
}

// `direct` is what the surface reflects of the sun and the lamps.
fn finish(in: Fragment, it: Surface, direct: vec3<f32>) -> vec4<f32> {
    if MASKED && it.base.a < material.cutoff {
        discard;
    }
    let ambient = mix(view.ground.rgb, view.sky.rgb, it.normal.y * 0.5 + 0.5);
    let alpha = select(1.0, it.base.a, material.blend != 0u);
    var color = it.base.rgb * ambient + direct + it.emission;
    var passed = vec3(0.0);
    if PHYSICAL {
        let share = mirrored_share(it);
        let sky = sky_towards(reflect(-it.to_eye, it.normal), it.roughness);
        let indirect = diffuse_color(it) * ambient * (1.0 - share) + sky * share;
        color = tone_mapped((indirect * it.occlusion + direct + it.emission) * view.exposure.x);
        passed = it.base.rgb * it.transmission * (1.0 - it.metallic) * (1.0 - share);
    }
    // Lines and points may have no normal.
    if material.unlit != 0u || all(in.normal == vec3(0.0)) {
        color = it.base.rgb + it.emission;
    }
    let depth = saturate((length(in.from_eye) - view.fog_start) * view.fog_rate);
    let fog = depth * depth * (3.0 - 2.0 * depth) * view.fog.a;
    if FILTERING {
        let left = mix(vec3(1.0), passed * (1.0 - fog), alpha);
        return vec4(left, 1.0 - (left.r + left.g + left.b) / 3.0);
    }
    return vec4(mix(saturate(color), view.fog.rgb, fog), 1.0) * alpha;
}
