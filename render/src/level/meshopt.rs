//! Buffer views that are compressed by meshoptimizer.

use bytemuck::cast_slice_mut as cast;
use gltf::json;
use optimesh::{indexcodec, vertexcodec, vertexfilter};
use serde::Deserialize;
use serde_json::Value;

use super::error::{Fault, refuse};
use super::source::{Source, slice};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Compressed {
    buffer: json::Index<json::Buffer>,
    #[serde(default)]
    byte_offset: u64,
    byte_length: u64,
    byte_stride: usize,
    count: usize,
    mode: String,
    filter: Option<String>,
}

/// Decompresses a buffer view, given the JSON of its meshopt extension.
pub(super) fn decode(source: &Source<'_>, extension: &Value) -> Result<Vec<u8>, Fault> {
    let Compressed { buffer, byte_offset, byte_length, byte_stride: stride, count, mode, filter } =
        Compressed::deserialize(extension).map_err(Fault::new)?;
    let Some(packed) = slice(source.buffer(buffer)?, byte_offset, byte_length) else {
        refuse!("its compressed data reaches past the end of its buffer");
    };
    source.budget.add_compressed(packed.len());
    source.budget.spend(count, stride)?;
    // Allocate `u32`s, so that the bytes are aligned for a cast to any of the number types below.
    let mut words = vec![0_u32; (count * stride).div_ceil(4)];
    let bytes = &mut cast::<_, u8>(&mut words)[..count * stride];
    let is_sound = match (&*mode, stride) {
        ("ATTRIBUTES", 4..=256) if stride % 4 == 0 => {
            vertexcodec::decode_vertex_buffer(bytes, count, stride, packed).is_ok()
        }
        ("TRIANGLES", 2) if count % 3 == 0 => {
            indexcodec::decode_index_buffer::<u16>(cast(bytes), packed).is_ok()
        }
        ("TRIANGLES", 4) if count % 3 == 0 => {
            indexcodec::decode_index_buffer::<u32>(cast(bytes), packed).is_ok()
        }
        ("INDICES", 2) => indexcodec::decode_index_sequence::<u16>(cast(bytes), packed).is_ok(),
        ("INDICES", 4) => indexcodec::decode_index_sequence::<u32>(cast(bytes), packed).is_ok(),
        _ => refuse!("meshopt has no mode {mode:?} for {count} elements of {stride} bytes"),
    };
    if !is_sound {
        refuse!("its compressed data is broken");
    }
    match (filter.as_deref().unwrap_or("NONE"), stride) {
        ("NONE", _) => {}
        ("OCTAHEDRAL", 4) => vertexfilter::decode_filter_oct8(cast(bytes)),
        ("OCTAHEDRAL", 8) => vertexfilter::decode_filter_oct16(cast(bytes)),
        ("QUATERNION", 8) => vertexfilter::decode_filter_quat(cast(bytes)),
        ("EXPONENTIAL", 4..) => vertexfilter::decode_filter_exp(cast(bytes)),
        ("COLOR", 4) => vertexfilter::decode_filter_color8(bytes),
        ("COLOR", 8) => vertexfilter::decode_filter_color16(cast(bytes)),
        (filter, _) => refuse!("meshopt has no filter {filter:?} for elements of {stride} bytes"),
    }
    Ok(bytes.to_vec())
}
