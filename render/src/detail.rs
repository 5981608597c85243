//! Levels of detail: the simpler meshes that stand in for one as it gets smaller on the screen.

use crate::{handle::Handle, mesh::Mesh};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Details {
    /// The simpler meshes, each with the size on screen below which it is drawn, largest first.
    pub levels: Vec<(f32, Handle<Mesh>)>,
    pub least_size: f32,
}

impl Mesh {
    /// This mesh, with another drawn in its place where its size on screen is below `size`.
    ///
    /// That size is the diagonal of its scaled [bounds](Self::bounds), as a fraction of the view's height. Any levels
    /// of detail that the other mesh has are ignored.
    ///
    /// ```
    /// # use spaces_render::{Assets, Mesh};
    /// let mut assets = Assets::new();
    /// let far = assets.insert("far ball", Mesh::sphere(6));
    /// assets.insert("ball", Mesh::sphere(32).with_level(0.02, far).dropped_below(0.001));
    /// ```
    #[must_use]
    pub fn with_level(mut self, size: f32, mesh: impl Into<Handle<Mesh>>) -> Self {
        let levels = &mut self.details.levels;
        levels.insert(levels.partition_point(|&(other, _)| other >= size), (size, mesh.into()));
        self
    }

    /// This mesh, not drawn at all where its [size on screen](Self::with_level) is below `size`.
    #[must_use]
    pub fn dropped_below(mut self, size: f32) -> Self {
        self.details.least_size = size;
        self
    }

    /// Its levels of detail, each with the size below which it is drawn, largest first.
    pub fn levels(&self) -> &[(f32, Handle<Mesh>)] {
        &self.details.levels
    }
}

#[cfg(feature = "meshopt")]
mod generate {
    use optimesh::simplifier::{self, Attributes, SimplifyTarget, VertexData};

    use super::*;
    use crate::assets::{Assets, MissingAsset};

    /// A level is drawn once its error is below this fraction of the view's height: a pixel in 1,080.
    const TOLERANCE: f32 = 1.0 / 1080.0;

    /// A level with fewer triangles would save less time than its extra draw call costs.
    const FEWEST_TRIANGLES: usize = 12;

    /// The weights of errors in the normal, texture coordinates and colour, relative to an error in position.
    const WEIGHTS: [f32; 8] = [0.1, 0.1, 0.1, 0.5, 0.5, 0.3, 0.3, 0.3];

    impl Assets {
        /// Generates a mesh's levels of detail, replacing any that it has. Each has about half the triangles of the one
        /// before. They are named `NAME#level1` and so on. They keep its skin and its morph targets. For a character
        /// from a glTF file, each of the meshes that make it up gets levels. It needs the feature `meshopt`.
        pub fn generate_levels(&mut self, handle: Handle<Mesh>) -> Result<(), MissingAsset> {
            let parts = self.get(handle)?.deformation.parts.clone();
            let mut done = ahash::HashSet::default();
            for part in parts.iter().filter(|part| done.insert(part.mesh)) {
                self.generate_own_levels(part.mesh)?;
            }
            self.generate_own_levels(handle)
        }

        fn generate_own_levels(&mut self, handle: Handle<Mesh>) -> Result<(), MissingAsset> {
            let mut mesh = self.get(handle)?.clone();
            mesh.details.levels.clear();
            let (mut triangles, mut size) = (mesh.indices().len() / 3, f32::INFINITY);
            while triangles >= 2 * FEWEST_TRIANGLES {
                let (simpler, error) = simplify(&mesh, triangles / 2);
                if !(1..triangles * 7 / 8).contains(&(simpler.indices().len() / 3)) {
                    break;
                }
                triangles = simpler.indices().len() / 3;
                size = size.min(TOLERANCE * 2.0 * mesh.bounds().half_size().length() / error);
                let name = format!("{}#level{}", handle.name(), mesh.levels().len() + 1);
                mesh = mesh.with_level(size, self.insert(name, simpler));
            }
            self.insert(handle, mesh);
            Ok(())
        }
    }

    /// Simplifies a mesh to about `triangles` triangles. Also returns the error, in the mesh's own units.
    fn simplify(mesh: &Mesh, triangles: usize) -> (Mesh, f32) {
        let vertices = mesh.vertices();
        let positions =
            Vec::from_iter(vertices.iter().flat_map(|vertex| vertex.position.to_array()));
        let looks = Vec::from_iter(vertices.iter().flat_map(|vertex| {
            let ([x, y, z], [r, g, b, _]) =
                (vertex.normal.normalize_or_zero().to_array(), vertex.color.to_linear());
            [x, y, z, vertex.uv.x, vertex.uv.y, r, g, b]
                .map(|number| if number.is_finite() { number } else { 0.0 })
        }));
        let mut indices = vec![0; mesh.indices().len()];
        let (count, error) = simplifier::simplify_with_attributes(
            &mut indices,
            mesh.indices(),
            &VertexData {
                positions: &positions,
                count: vertices.len(),
                stride: size_of::<[f32; 3]>(),
            },
            &Attributes {
                data: &looks,
                stride: size_of_val(&WEIGHTS),
                weights: &WEIGHTS,
                count: WEIGHTS.len(),
            },
            None,
            &SimplifyTarget {
                target_index_count: 3 * triangles,
                target_error: f32::MAX,
                // Allow edges to collapse across seams. In a flat-shaded mesh every edge is a seam, so otherwise no
                // triangle could be removed.
                options: simplifier::SIMPLIFY_ERROR_ABSOLUTE | simplifier::SIMPLIFY_PERMISSIVE,
            },
        );
        indices.truncate(count);
        let used = crate::mesh::compact(&mut indices);
        let extras = used.iter().filter_map(|&index| mesh.extras().get(index as usize).copied());
        let vertices = used.iter().map(|&index| vertices[index as usize]);
        let simpler = Mesh::with_extras(vertices.collect(), extras.collect(), indices.clone());
        let simpler = simpler.expect("a part of a mesh is a mesh");
        // Flat shading may have split vertices, but the index list keeps its order. So comparing the two index lists
        // tells which original vertex each new one copies.
        let mut origins = vec![0; simpler.vertices().len()];
        for (&vertex, &index) in simpler.indices().iter().zip(&indices) {
            origins[vertex as usize] = used[index as usize];
        }
        (simpler.deformed_like(mesh, &origins), error)
    }
}
