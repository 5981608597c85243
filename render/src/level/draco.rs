//! Primitives that are compressed by Draco.

use draco_core::{DecodeLimits, DecoderBuffer, Mesh, MeshDecoder};
use serde_json::Value;

use super::error::{Fault, refuse};
use super::extensions::index;
use super::source::Source;

/// Roughly the bytes that the decoder needs for each face and each point, besides the attribute
/// values.
const WORKING_BYTES: usize = 64;

pub(super) struct Decoded<'a> {
    mesh: Mesh,
    /// Each attribute's id in the Draco mesh, keyed by its name in glTF.
    numbers: &'a Value,
}

impl<'a> Decoded<'a> {
    pub fn new(source: &Source<'_>, extension: &'a Value) -> Result<Self, Fault> {
        let Some(view) = index(&extension["bufferView"]) else {
            refuse!("its Draco data has no buffer view")
        };
        let (packed, _) = source.view(view)?;
        source.budget.add_compressed(packed.len());
        source.budget.spend(packed.len(), 1)?;
        let (bytes, mut mesh) = (source.budget.bytes_left() as u64, Mesh::new());
        let most = bytes / WORKING_BYTES as u64;
        let limits = DecodeLimits::default()
            .with_max_decoded_bytes(bytes)
            .with_max_faces(most)
            .with_max_points(most);
        let decoded = MeshDecoder::new()
            .decode(&mut DecoderBuffer::new(packed).with_limits(limits), &mut mesh);
        decoded.map_err(|error| Fault::new(error).within("its Draco data"))?;
        source.budget.spend(mesh.num_faces().saturating_add(mesh.num_points()), WORKING_BYTES)?;
        Ok(Self { mesh, numbers: &extension["attributes"] })
    }

    pub fn indices(&self) -> Vec<u32> {
        self.mesh.faces().iter().flatten().map(|point| point.0).collect()
    }

    /// The values of an attribute, `width` for each vertex, or `None` if the Draco data does not
    /// have that attribute.
    pub fn attribute(&self, name: &str, width: usize) -> Option<Vec<f32>> {
        let attribute =
            self.mesh.attribute_by_unique_id(self.numbers[name].as_u64()?.try_into().ok()?)?;
        Some(attribute.read_f32s(self.mesh.num_points(), width))
    }
}
