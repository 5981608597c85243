//! An array that is uploaded in full each time, split across several vertex buffers if it is too large for one.

use std::{marker::PhantomData, ops::Range};

use bytemuck::Pod;

use super::make;

/// The largest buffer to create, even where the GPU allows more. Drivers can allocate a few buffers
/// of this size more easily than a single huge buffer.
const MAX_BYTES: u64 = 64 << 20;

/// Whether buffers of this capacity waste enough memory, when they hold `used` bytes, to be replaced.
pub(super) fn is_oversized(capacity: u64, used: u64) -> bool {
    capacity > 8 * used + (64 << 10)
}

pub(super) struct Stream<T> {
    per_buffer: usize,
    buffers: Vec<wgpu::Buffer>,
    /// The size in bytes of the largest array since the last [`trim`](Self::trim).
    peak: u64,
    element: PhantomData<T>,
}

impl<T: Pod> Stream<T> {
    pub fn new(device: &wgpu::Device) -> Self {
        let per_buffer = device.limits().max_buffer_size.min(MAX_BYTES) as usize / size_of::<T>();
        Self { per_buffer, buffers: Vec::new(), peak: 0, element: PhantomData }
    }

    /// Frees the buffers, discarding their contents, if they are far larger than any array uploaded
    /// since the last trim.
    pub fn trim(&mut self) {
        let peak = std::mem::take(&mut self.peak);
        self.shrink_for(peak);
    }

    /// Frees the buffers, discarding their contents, if they are far larger than `bytes`.
    pub fn shrink_for(&mut self, bytes: u64) {
        if is_oversized(self.buffers.iter().map(wgpu::Buffer::size).sum(), bytes) {
            self.buffers.clear();
        }
    }

    /// Replaces the array, as of the queue's next submission, and returns its size in bytes.
    pub fn upload(&mut self, device: &wgpu::Device, queue: &wgpu::Queue, array: &[T]) -> usize {
        self.peak = self.peak.max(size_of_val(array) as u64);
        for (i, part) in array.chunks(self.per_buffer).enumerate() {
            if self.buffers.get(i).is_none_or(|buffer| buffer.size() < size_of_val(part) as u64) {
                let size = part.len().next_power_of_two().min(self.per_buffer) * size_of::<T>();
                // Only the last buffer can be smaller than the limit, so this drops no other
                // buffer.
                self.buffers.truncate(i);
                self.buffers.push(make::buffer(device, size as u64, wgpu::BufferUsages::VERTEX));
            }
            queue.write_buffer(&self.buffers[i], 0, bytemuck::cast_slice(part));
        }
        size_of_val(array)
    }

    /// The parts of buffers that hold a range of the array, each with its number of elements.
    pub fn slices(
        &self,
        mut range: Range<usize>,
    ) -> impl Iterator<Item = (wgpu::BufferSlice<'_>, u32)> {
        std::iter::from_fn(move || {
            let (buffer, start) = (range.start / self.per_buffer, range.start % self.per_buffer);
            let len = range.len().min(self.per_buffer - start);
            range.start += len;
            let [from, to] = [start, start + len].map(|i| (i * size_of::<T>()) as u64);
            (len > 0).then(|| (self.buffers[buffer].slice(from..to), len as u32))
        })
    }
}
