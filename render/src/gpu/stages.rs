//! The GPU's copies of `Stage`s, each of which is the batched contents of one view. Only what has changed since a stage
//! was last drawn is uploaded.
//!
//! A stage's *kept* instances stay on the GPU, in a list that grows until the stage clears it. Its *moving* instances
//! are uploaded for each frame. Each pass (the camera's, or a shadow cascade's) draws a list of *slots*, which are
//! indices of instances.

use ahash::HashMap;
use wgpu::BufferUsages;

use super::{
    IDLE_CALLS,
    error::GpuError,
    make,
    poses::{Poses, largest_storage},
    stream::{Stream, is_oversized},
};
use crate::{
    batch::{CASCADES, Stage},
    draw_list::{Instance, PoseStart},
};

#[derive(Default)]
pub(super) struct Stages {
    copies: HashMap<u64, GpuStage>,
    calls: u64,
}

pub(super) struct GpuStage {
    kept: Growing,
    moving: Growing,
    pub group: wgpu::BindGroup,
    /// The slots of each pass.
    pub slots: [Stream<u32>; 1 + CASCADES],
    pub pose_starts: [Stream<PoseStart>; 1 + CASCADES],
    pub poses: Poses,
    /// The stage's frame number when it was last uploaded.
    frame: u64,
    /// How many times the stage had cleared its kept instances when it was last uploaded.
    generation: u64,
    last_call: u64,
}

impl GpuStage {
    /// Its kept and its moving instances.
    pub fn instances(&self) -> [&wgpu::Buffer; 2] {
        [&self.kept.buffer, &self.moving.buffer]
    }
}

/// A growable storage buffer, whose first `used` bytes are valid.
struct Growing {
    buffer: wgpu::Buffer,
    used: u64,
}

impl Stages {
    pub fn begin_call(&mut self) {
        self.calls += 1;
        self.copies.retain(|_, copy| self.calls - copy.last_call <= IDLE_CALLS);
    }

    pub fn get(&self, stage: &Stage) -> &GpuStage {
        &self.copies[&stage.id]
    }

    pub fn check(device: &wgpu::Device, stage: &Stage) -> Result<(), GpuError> {
        let contents = &stage.contents;
        Poses::check(device, contents.poses())?;
        let bytes = size_of_val(contents.kept().0).max(contents.moving().map(size_of_val).sum());
        GpuError::check(bytes as u64, largest_storage(device), "bytes in one buffer", || {
            "a stage".into()
        })
    }

    /// Brings the GPU's copy of a stage up to date, and returns the number of bytes uploaded.
    pub fn update(
        &mut self,
        (device, queue): (&wgpu::Device, &wgpu::Queue),
        layout: &wgpu::BindGroupLayout,
        stage: &Stage,
    ) -> u64 {
        let bind = |kept: &Growing, moving: &Growing| {
            make::bind_group(
                device,
                layout,
                [&kept.buffer, &moving.buffer].map(wgpu::Buffer::as_entire_binding),
            )
        };
        let copy = self.copies.entry(stage.id).or_insert_with(|| {
            let [kept, moving] =
                [(); 2].map(|()| Growing::new(device, size_of::<Instance>() as u64));
            let slots = std::array::from_fn(|_| Stream::new(device));
            GpuStage {
                group: bind(&kept, &moving),
                kept,
                moving,
                slots,
                pose_starts: std::array::from_fn(|_| Stream::new(device)),
                poses: Poses::default(),
                frame: 0,
                generation: 0,
                last_call: 0,
            }
        });
        copy.last_call = self.calls;
        let (contents, (kept, generation)) = (&stage.contents, stage.contents.kept());
        if copy.frame == contents.frame {
            return 0;
        }
        if std::mem::replace(&mut copy.generation, generation) != generation {
            copy.kept.used = 0;
        }
        copy.moving.used = 0;
        let fresh = &kept[copy.kept.used as usize / size_of::<Instance>()..];
        let moving: usize = contents.moving().map(size_of_val).sum();
        if copy.kept.fit(device, queue, size_of_val(fresh)) | copy.moving.fit(device, queue, moving)
        {
            copy.group = bind(&copy.kept, &copy.moving);
        }
        copy.kept.append(queue, std::iter::once(fresh));
        copy.moving.append(queue, contents.moving());

        let mut bytes = size_of_val(fresh) + moving;
        for (pass, slots) in contents
            .passes
            .iter()
            .zip(&mut copy.slots)
            .filter(|(pass, _)| pass.changed_at > copy.frame)
        {
            slots.shrink_for(size_of_val(&*pass.slots) as u64);
            bytes += slots.upload(device, queue, &pass.slots);
        }
        for (pass, starts) in contents.passes.iter().zip(&mut copy.pose_starts) {
            starts.shrink_for(size_of_val(&*pass.poses) as u64);
            bytes += starts.upload(device, queue, &pass.poses);
        }
        copy.frame = contents.frame;
        bytes as u64 + copy.poses.upload(device, queue, contents.poses())
    }
}

impl Growing {
    fn new(device: &wgpu::Device, size: u64) -> Self {
        Self {
            buffer: make::buffer(device, size, BufferUsages::STORAGE | BufferUsages::COPY_SRC),
            used: 0,
        }
    }

    /// Grows or shrinks to fit `more` bytes after the used ones, and returns whether that took a new buffer.
    fn fit(&mut self, device: &wgpu::Device, queue: &wgpu::Queue, more: usize) -> bool {
        let needed = (self.used + more as u64).max(size_of::<Instance>() as u64);
        if needed <= self.buffer.size() && !is_oversized(self.buffer.size(), needed) {
            return false;
        }
        let resized =
            Self::new(device, needed.next_power_of_two().min(largest_storage(device))).buffer;
        if self.used > 0 {
            let mut encoder = device.create_command_encoder(&Default::default());
            encoder.copy_buffer_to_buffer(&self.buffer, 0, &resized, 0, self.used);
            queue.submit([encoder.finish()]);
        }
        self.buffer = resized;
        true
    }

    /// Appends several slices of instances to the buffer, in one write.
    fn append<'a>(
        &mut self,
        queue: &wgpu::Queue,
        pieces: impl Iterator<Item = &'a [Instance]> + Clone,
    ) {
        let bytes: usize = pieces.clone().map(size_of_val).sum();
        let Some(size) = wgpu::BufferSize::new(bytes as u64) else { return };
        // `None` needs no handling here, since wgpu has already reported the failure to the device's error scope.
        if let Some(mut staging) = queue.write_buffer_with(&self.buffer, self.used, size) {
            let mut start = 0;
            for piece in pieces.map(bytemuck::cast_slice::<Instance, u8>) {
                staging.slice(start..start + piece.len()).copy_from_slice(piece);
                start += piece.len();
            }
        }
        self.used += size.get();
    }
}
