//! MikkTSpace tangents, which glTF prescribes for a normal-mapped primitive that has none.

use ahash::HashMap;
use glam::{Affine2, Vec2, Vec3, Vec4};

use super::budget::Budget;
use super::error::{Fault, refuse};
use crate::mesh::{Mesh, VertexExtra};

/// MikkTSpace recurses through the triangles around a vertex and compares every pair of them, so
/// their number is limited.
const MOST_TRIANGLES_AT_A_VERTEX: usize = 512;

/// Roughly the bytes that MikkTSpace needs for each corner of a triangle.
const CORNER_SIZE: usize = 128;

/// A copy of `mesh` with tangents for a normal map. The map uses the mesh's second set of texture coordinates if
/// `second` is true, and otherwise the first, transformed by `transform`. A vertex is split where its triangles get
/// different tangents.
pub(super) fn generate(
    mesh: &Mesh,
    (second, transform): (bool, Affine2),
    budget: &Budget,
) -> Result<Mesh, Fault> {
    let extra = |index: usize| mesh.extras().get(index).copied().unwrap_or_default();
    let points = Vec::from_iter(mesh.vertices().iter().enumerate().map(|(index, vertex)| {
        let uv =
            transform.transform_point2(if second { extra(index).second_uv } else { vertex.uv });
        Point::new(vertex.position, vertex.normal, uv)
    }));
    let triangles = mesh.indices().as_chunks::<3>().0;
    // Leave out each triangle with two corners in one place. It is invisible, and would make
    // MikkTSpace search all the other triangles.
    let faces = (0..triangles.len()).filter(|&triangle| {
        let [a, b, c] = triangles[triangle].map(|index| points[index as usize].position);
        a != b && b != c && c != a
    });
    let (faces, tangents) = (faces.collect(), Vec::new());
    let mut surface = Surface { points, triangles, faces, tangents };
    surface.pay(budget)?;
    surface.tangents.resize(mesh.indices().len(), Vec4::ZERO);
    bevy_mikktspace::generate_tangents(&mut surface).map_err(Fault::new)?;

    let (mut vertices, mut extras, mut copies) = (Vec::new(), Vec::new(), HashMap::default());
    let indices = mesh.indices().iter().zip(&surface.tangents).map(|(&index, tangent)| {
        let tangent = tangent.to_array();
        *copies.entry((index, tangent.map(f32::to_bits))).or_insert_with(|| {
            vertices.push(mesh.vertices()[index as usize]);
            extras.push(VertexExtra { tangent, ..extra(index as usize) });
            vertices.len() as u32 - 1
        })
    });
    let indices = indices.collect();
    Mesh::with_extras(vertices, extras, indices).map_err(Fault::new)
}

/// What MikkTSpace reads of a vertex. It treats two vertices as one if these fields are bit-identical.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Point {
    position: Vec3,
    normal: Vec3,
    uv: Vec2,
}

impl Point {
    fn new(position: Vec3, normal: Vec3, uv: Vec2) -> Self {
        // MikkTSpace has V point up, and glTF has it point down. Adding zero turns -0 into 0, so that equal values have
        // equal bits.
        let uv = Vec2::new(uv.x, -uv.y);
        Self { position: position + 0.0, normal: normal + 0.0, uv: uv + 0.0 }
    }
}

struct Surface<'a> {
    points: Vec<Point>,
    triangles: &'a [[u32; 3]],
    /// The indices in `triangles` of the triangles that are passed to MikkTSpace.
    faces: Vec<usize>,
    /// A tangent for each corner of `triangles`. Where a tangent stays zero, the shader computes
    /// it.
    tangents: Vec<Vec4>,
}

impl Surface<'_> {
    fn point(&self, face: usize, corner: usize) -> Point {
        self.points[self.triangles[self.faces[face]][corner] as usize]
    }

    /// Charges the budget for the memory and the time that MikkTSpace will take.
    fn pay(&self, budget: &Budget) -> Result<(), Fault> {
        budget.spend(self.triangles.len(), 3 * CORNER_SIZE)?;
        let mut triangles_at = HashMap::<[u32; 8], usize>::default();
        for face in 0..self.faces.len() {
            for corner in 0..3 {
                *triangles_at.entry(bytemuck::cast(self.point(face, corner))).or_default() += 1;
            }
        }
        if triangles_at.values().any(|&count| count > MOST_TRIANGLES_AT_A_VERTEX) {
            refuse!("over {MOST_TRIANGLES_AT_A_VERTEX} triangles meet at one vertex");
        }
        let comparisons = triangles_at.values().map(|count| count * count);
        budget.spend(comparisons.fold(0, usize::saturating_add), 1)
    }
}

impl bevy_mikktspace::Geometry for Surface<'_> {
    fn num_faces(&self) -> usize {
        self.faces.len()
    }

    fn num_vertices_of_face(&self, _: usize) -> usize {
        3
    }

    fn position(&self, face: usize, corner: usize) -> [f32; 3] {
        self.point(face, corner).position.into()
    }

    fn normal(&self, face: usize, corner: usize) -> [f32; 3] {
        self.point(face, corner).normal.into()
    }

    fn tex_coord(&self, face: usize, corner: usize) -> [f32; 2] {
        self.point(face, corner).uv.into()
    }

    fn set_tangent(
        &mut self,
        space: Option<bevy_mikktspace::TangentSpace>,
        face: usize,
        corner: usize,
    ) {
        let tangent = space.map_or(Vec4::ZERO, |space| space.tangent_encoded().into());
        if tangent.is_finite() {
            self.tangents[3 * self.faces[face] + corner] = tangent;
        }
    }
}
