//! Recomputing the world-space bounding boxes of a small space. Rows from several tables are gathered into *blocks* of
//! eight, which are computed together with SIMD.

use std::ops::Range;

use glam::{Affine3A, Vec3A};

use crate::components::lanes;
use crate::components::transform::{Bounds, Transform};
use crate::geometry::Aabb;
use crate::geometry::placement::{enclose, is_finite, is_valid};
use crate::scene::boxes::BLOCK;
use crate::util::simd::{self, Kernel, Lanes};

/// Recomputes a list of boxes. Each position in the list must be passed exactly once to `keep`, `push` or `place`.
pub(super) struct Batch<'a> {
    boxes: &'a mut [Aabb],
    /// The transforms of the rows that are queued until they fill a block. In this array and the next two, the entries
    /// from `len` on are left over from earlier rows, or are defaults.
    transforms: [&'a Transform; BLOCK],
    /// The local bounds of the queued rows.
    bounds: [&'a Bounds; BLOCK],
    /// Where in `boxes` each queued row's result goes.
    positions: [usize; BLOCK],
    len: usize,
    /// The minimum corner of the box around all boxes seen so far.
    low: Vec3A,
    /// The maximum corner of that box.
    high: Vec3A,
    is_valid: bool,
}

impl<'a> Batch<'a> {
    #[inline(always)]
    pub(super) fn new(boxes: &'a mut [Aabb]) -> Self {
        const POINT: Bounds = Bounds(Aabb::new(glam::Vec3::ZERO, glam::Vec3::ZERO));
        let (transforms, bounds, positions) =
            ([&Transform::IDENTITY; BLOCK], [&POINT; BLOCK], [0; BLOCK]);
        let (low, high) = (Vec3A::INFINITY, Vec3A::NEG_INFINITY);
        Self { boxes, transforms, bounds, positions, len: 0, low, high, is_valid: true }
    }

    /// Leaves the boxes at these positions as they are, and only includes them in the box around all boxes.
    #[inline(always)]
    pub(super) fn keep(&mut self, positions: Range<usize>) {
        for &Aabb { min, max } in &self.boxes[positions] {
            (self.low, self.high) = (self.low.min(min.into()), self.high.max(max.into()));
        }
    }

    /// Queues a row that has no parent.
    #[inline(always)]
    pub(super) fn push(&mut self, position: usize, transform: &'a Transform, bounds: &'a Bounds) {
        let lane = self.len % BLOCK;
        (self.transforms[lane], self.bounds[lane], self.positions[lane]) =
            (transform, bounds, position);
        self.len += 1;
        if self.len == BLOCK {
            simd::run(&mut *self);
        }
    }

    /// Computes the box of a row whose world transform is already known.
    pub(super) fn place(&mut self, position: usize, world: &Affine3A, Bounds(local): &Bounds) {
        let columns =
            [world.x_axis, world.y_axis, world.z_axis, world.translation].map(Vec3A::into);
        let [min, max] =
            bytemuck::cast(enclose::<f32>(&columns, bytemuck::cast([local.min, local.max])));
        self.boxes[position] = Aabb::new(min, max);
        self.is_valid &= local.is_valid() && self.boxes[position].is_valid();
        self.keep(position..position + 1);
    }

    /// Returns the box around all the boxes, or `None` if any of them may be invalid.
    #[inline(always)]
    pub(super) fn finish(&mut self) -> Option<Aabb> {
        if self.len > 0 {
            simd::run(&mut *self);
        }
        self.is_valid.then(|| Aabb::new(self.low.into(), self.high.into()))
    }
}

/// Computes the boxes of the queued rows.
impl Kernel for &mut Batch<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Batch { transforms, bounds, .. } = &*self;
        let local = lanes::faces::<L>(bounds);
        let world @ [x, y, z, max_x, max_y, max_z] =
            enclose(&lanes::columns(transforms, lanes::turns(transforms)), local);
        self.is_valid &= is_valid(&local) & is_finite(&world) == u8::MAX;

        let (mins, maxes) =
            (L::untranspose([x, y, z, z]), L::untranspose([max_x, max_y, max_z, max_z]));
        for lane in 0..std::mem::take(&mut self.len).min(BLOCK) {
            let (min, max) = (Vec3A::from_vec4(mins[lane]), Vec3A::from_vec4(maxes[lane]));
            self.boxes[self.positions[lane]] = Aabb::new(min.into(), max.into());
            (self.low, self.high) = (self.low.min(min), self.high.max(max));
        }
    }
}
