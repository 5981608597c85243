//! The instances that stay on the device from one frame to the next.
//!
//! They lie in one list that only grows, so what a frame adds is one upload. Each row of each table remembers
//! where in the list its instance is. That is only a guess, which is checked against the row whenever it is
//! drawn. So nothing needs to be told of an edit, a restore or another order of spaces.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use glam::{Affine3A, Vec3A, Vec4};

use super::run::Run;
use crate::{color::Color, draw_list::Instance};

/// A *slot* with this bit counts among the frame's moving instances, and one without among the kept ones.
/// The shader knows it too.
pub(super) const MOVING: u32 = 1 << 31;

/// Until the jobs' lists are joined, a slot with this bit counts among those that its job adds to the kept ones.
pub(super) const FRESH: u32 = 1 << 30;

/// As many as a storage buffer of every device holds. The list starts afresh before a frame could take it past
/// this, unless frames are so large that it would do so all the time.
const MOST_KEPT: usize = (128 << 20) / size_of::<Instance>();

/// So little waste is not worth starting afresh for.
const LITTLE_WASTE: usize = 1 << 14;

/// Nothing tells the list that a row has been despawned or will stay out of view. So after each period of this
/// many frames it starts afresh if it is [`MOST_UNDRAWN`] times as long as the largest of them.
const REVIEW_PERIOD: u32 = 64;

/// This leaves room for a camera that turns all the way round.
const MOST_UNDRAWN: usize = 8;

/// What a row remembers: 0 if it has not been drawn; its slot plus 1; or [`MOVING`] and a hash of where it was.
pub(super) type Memo = AtomicU32;

#[derive(Default)]
pub(super) struct Kept {
    pub instances: Vec<Instance>,
    /// Counts the times that the list has started afresh.
    pub generation: u64,
    /// How many of the instances no row has any more.
    pub waste: usize,
    /// The number of frames in this review period, and the most rows that one of them had.
    frames: u32,
    peak: usize,
    /// By space, table and row.
    memos: Vec<Vec<Vec<Memo>>>,
}

/// Where a row's instance is to be drawn from.
pub(super) enum Home {
    Kept(u32),
    /// It is to be added to the kept ones.
    Fresh,
    /// It is uploaded for this frame alone. The flag says whether it was kept until now.
    Moving(bool),
}

impl Kept {
    /// Forgets what is no longer drawn, and makes room for the rows of a frame, of which there are about `count`.
    pub fn begin(&mut self, spaces: usize, runs: &[Run], count: usize) {
        let gone = self.memos.drain(spaces.min(self.memos.len())..).flatten().flatten();
        self.waste += gone.filter(|memo| (1..MOVING).contains(&memo.load(Relaxed))).count();

        let len = self.instances.len();
        (self.frames, self.peak) = (self.frames + 1, self.peak.max(count));
        let mut is_mostly_undrawn = false;
        if self.frames == REVIEW_PERIOD {
            is_mostly_undrawn = len > LITTLE_WASTE.max(MOST_UNDRAWN * self.peak);
            (self.frames, self.peak) = (0, 0);
        }
        if is_mostly_undrawn
            || self.waste > LITTLE_WASTE.max(len / 2)
            || len + count > MOST_KEPT.max(2 * count + count / 4)
        {
            *self = Self { generation: self.generation + 1, ..Self::default() };
        }
        fn grown<T: Default>(list: &mut Vec<T>, position: usize) -> &mut T {
            list.resize_with(list.len().max(position + 1), T::default);
            &mut list[position]
        }
        for run in runs {
            grown(grown(grown(&mut self.memos, run.space), run.table), run.rows.end - 1);
        }
    }

    /// Those of a run's table.
    #[inline]
    pub fn memos(&self, run: &Run) -> &[Memo] {
        &self.memos[run.space][run.table]
    }

    /// A row that has changed counts as moving until it is found where it was when last drawn.
    #[inline(always)]
    pub fn home(&self, memo: &Memo, world: &Affine3A, color: Color) -> Home {
        let before = memo.load(Relaxed);
        let was_kept = before & MOVING == 0;
        if was_kept {
            match self.instances.get(before.wrapping_sub(1) as usize) {
                Some(kept) if is_same(kept, world, color) => return Home::Kept(before - 1),
                Some(_) => {}
                None => return Home::Fresh,
            }
        }
        let mixed =
            (world.x_axis + world.y_axis * 1.7) + (world.z_axis * 2.9 + world.translation * 0.13);
        let hash =
            MOVING | (mixed.dot([1.0, 1.3, 2.3].into()).to_bits() ^ u32::from_ne_bytes(color.0));
        memo.store(hash, Relaxed);
        if hash == before { Home::Fresh } else { Home::Moving(was_kept) }
    }
}

/// Compares whole axes at a time, which `==` on instances does not.
#[inline(always)]
fn is_same(kept: &Instance, world: &Affine3A, color: Color) -> bool {
    let numbers: &[f32; 13] = bytemuck::cast_ref(kept);
    let has =
        |at: usize, axis: Vec3A| Vec3A::from_vec4(Vec4::from_slice(&numbers[at..])).cmpeq(axis);
    let same = has(0, world.x_axis)
        & has(3, world.y_axis)
        & has(6, world.z_axis)
        & has(9, world.translation);
    same.all() && kept.color == color
}
