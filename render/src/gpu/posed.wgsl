// Morphs and skins a vertex before its instance places it, as `Mesh::posed` does on the CPU.
// `poses.rs` describes both buffers.

@group(2) @binding(2) var<storage> poses: array<vec4<u32>>;
@group(2) @binding(3) var<storage> deformation: array<u32>;

fn deformation_vector(first: u32) -> vec3<f32> {
    return bitcast<vec3<f32>>(vec3(deformation[first], deformation[first + 1u], deformation[first + 2u]));
}

// `start` is the instance's `PoseStart`.
fn place_posed(bound: Vertex, instance: Instance, bound_extra: Extra, start: vec2<u32>) -> Fragment {
    var vertex = bound;
    var extra = bound_extra;
    var tangent = extra.tangent.xyz;
    let record = select(vertex.number, vertex.number / 4u, POINTS) * 14u;

    for (var offset = deformation[record + 12u]; offset < deformation[record + 13u]; offset += 10u) {
        let word = poses[0].x + start.y + deformation[offset];
        let weight = bitcast<f32>(poses[word / 4u][word % 4u]);
        vertex.position += deformation_vector(offset + 1u) * weight;
        vertex.normal += deformation_vector(offset + 4u) * weight;
        tangent += deformation_vector(offset + 7u) * weight;
    }

    // The weights are in descending order, so the loop can stop at the first zero. A mesh with no skin has only zeros.
    var rows = mat3x4<f32>();
    var count = 0u;
    for (; count < 8u && deformation[record + 4u + count] != 0u; count++) {
        let joint = (deformation[record + count / 2u] >> (16u * (count % 2u))) & 0xffffu;
        let first = 1u + 3u * (start.x + joint);
        let joint_rows = mat3x4(
            bitcast<vec4<f32>>(poses[first]),
            bitcast<vec4<f32>>(poses[first + 1u]),
            bitcast<vec4<f32>>(poses[first + 2u]),
        );
        rows += joint_rows * bitcast<f32>(deformation[record + 4u + count]);
    }
    var handedness = 1.0;
    if count > 0u {
        let axes = transpose(mat3x3(rows[0].xyz, rows[1].xyz, rows[2].xyz));
        let cofactors = mat3x3(cross(axes[1], axes[2]), cross(axes[2], axes[0]), cross(axes[0], axes[1]));
        handedness = select(1.0, -1.0, dot(axes[0], cofactors[0]) < 0.0);
        vertex.position = vec4(vertex.position, 1.0) * rows;
        vertex.normal = unit(cofactors * vertex.normal * handedness);
        tangent = axes * tangent;
    }
    extra.tangent = vec4(tangent, extra.tangent.w * handedness);
    return place(vertex, instance, extra);
}

@vertex
fn posed_list_vertex(vertex: Vertex, instance: Instance, @location(11) start: vec2<u32>) -> Fragment {
    return place_posed(vertex, instance, Extra(), start);
}

@vertex
fn posed_list_vertex_with_extra(
    vertex: Vertex, instance: Instance, extra: Extra, @location(11) start: vec2<u32>,
) -> Fragment {
    return place_posed(vertex, instance, extra, start);
}

@vertex
fn posed_stage_vertex(vertex: Vertex, @location(4) slot: u32, @location(11) start: vec2<u32>) -> Fragment {
    return place_posed(vertex, instance_in(slot), Extra(), start);
}

@vertex
fn posed_stage_vertex_with_extra(
    vertex: Vertex, @location(4) slot: u32, extra: Extra, @location(11) start: vec2<u32>,
) -> Fragment {
    return place_posed(vertex, instance_in(slot), extra, start);
}
