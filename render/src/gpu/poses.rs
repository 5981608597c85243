//! What the GPU needs to pose a mesh: the mesh's skin and morph targets, and the frame's joint matrices and morph
//! weights. `posed.wgsl` reads both as 32-bit words, in the layouts that are described here.

use wgpu::BufferUsages;

use super::error::GpuError;
use super::make;
use super::stream::is_oversized;
use crate::animation::JointMatrix;
use crate::deformation::Influences;
use crate::mesh::Mesh;

/// The size in words of the record for one vertex: its skin joints and weights, then where its morph offsets start and
/// end.
const VERTEX_WORDS: usize = size_of::<Influences>() / 4 + 2;

/// The size in words of a `MorphOffset`. On the GPU, its first word is the index of its morph target, in place of the
/// index of its vertex.
const OFFSET_WORDS: usize = 10;

/// The frame's buffer starts with a vector whose first word is where the morph weights start, in words.
const HEADER_BYTES: usize = 16;

/// Builds a mesh's deformation buffer: a record for each vertex, and then all morph offsets, grouped by vertex.
pub(super) fn deformation_words(mesh: &Mesh) -> Vec<u32> {
    let mut counts = vec![0; mesh.vertices().len()];
    mesh.morph_targets().iter().flatten().for_each(|offset| counts[offset.vertex as usize] += 1);
    let mut words = vec![0; counts.len() * VERTEX_WORDS];
    let mut end = words.len();
    for (vertex, record) in words.as_chunks_mut::<VERTEX_WORDS>().0.iter_mut().enumerate() {
        if let Some(influences) = mesh.influences().get(vertex) {
            record[..VERTEX_WORDS - 2]
                .copy_from_slice(bytemuck::cast_slice(std::slice::from_ref(influences)));
        }
        // The vertex's range of offsets starts out empty. The loop below advances its end as it adds each offset.
        record[VERTEX_WORDS - 2..].fill(end as u32);
        end += counts[vertex] * OFFSET_WORDS;
    }
    words.resize(end, 0);
    for (target, offsets) in (0..).zip(mesh.morph_targets()) {
        for offset in offsets {
            let own_end = (offset.vertex as usize + 1) * VERTEX_WORDS - 1;
            let first = words[own_end] as usize;
            words[first..][..OFFSET_WORDS]
                .copy_from_slice(&bytemuck::cast::<_, [u32; OFFSET_WORDS]>(*offset));
            words[first] = target;
            words[own_end] += OFFSET_WORDS as u32;
        }
    }
    words
}

/// The joint matrices and morph weights of a `DrawList` or a `Stage`, as pairs of slices to be concatenated.
pub(super) trait Pieces<'a>:
    Iterator<Item = (&'a [JointMatrix], &'a [f32])> + Clone
{
}

impl<'a, T: Iterator<Item = (&'a [JointMatrix], &'a [f32])> + Clone> Pieces<'a> for T {}

/// The GPU's copy of the joint matrices and morph weights. It takes no memory while nothing is posed.
#[derive(Default)]
pub(super) struct Poses {
    pub buffer: Option<wgpu::Buffer>,
}

impl Poses {
    pub fn check<'a>(device: &wgpu::Device, pieces: impl Pieces<'a>) -> Result<(), GpuError> {
        let Some(size) = size_of_all(pieces) else { return Ok(()) };
        GpuError::check(size.get(), largest_storage(device), "bytes in one buffer", || {
            "the poses of a view".into()
        })
    }

    /// Uploads the frame's matrices and weights, and returns the number of bytes uploaded.
    pub fn upload<'a>(
        &mut self,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        pieces: impl Pieces<'a>,
    ) -> u64 {
        let size = size_of_all(pieces.clone());
        let bytes = size.map_or(0, wgpu::BufferSize::get);
        self.buffer.take_if(|buffer| buffer.size() < bytes || is_oversized(buffer.size(), bytes));
        let Some(size) = size else { return 0 };
        let buffer = self.buffer.get_or_insert_with(|| {
            make::buffer(
                device,
                bytes.next_power_of_two().min(largest_storage(device)),
                BufferUsages::STORAGE,
            )
        });
        let matrices = pieces.clone().map(|piece| bytemuck::cast_slice::<_, u8>(piece.0));
        let first_weight = (HEADER_BYTES + matrices.clone().map(<[u8]>::len).sum::<usize>()) / 4;
        let header: [u8; HEADER_BYTES] = bytemuck::cast([first_weight as u32, 0, 0, 0]);
        // `None` needs no handling here, since wgpu has already reported the failure to the device's error scope.
        if let Some(mut staging) = queue.write_buffer_with(buffer, 0, size) {
            let mut start = 0;
            let mut write = |piece: &[u8]| {
                if !piece.is_empty() {
                    staging.slice(start..start + piece.len()).copy_from_slice(piece);
                    start += piece.len();
                }
            };
            write(&header);
            matrices.for_each(&mut write);
            pieces.for_each(|piece| write(bytemuck::cast_slice(piece.1)));
        }
        bytes
    }
}

/// The bytes that the pieces take on the GPU, or `None` if they are empty.
fn size_of_all<'a>(pieces: impl Pieces<'a>) -> Option<wgpu::BufferSize> {
    let bytes: usize =
        pieces.map(|(matrices, weights)| size_of_val(matrices) + size_of_val(weights)).sum();
    if bytes == 0 { None } else { wgpu::BufferSize::new((HEADER_BYTES + bytes) as u64) }
}

pub(super) fn largest_storage(device: &wgpu::Device) -> u64 {
    let limits = device.limits();
    limits.max_storage_buffer_binding_size.min(limits.max_buffer_size) & !15
}
