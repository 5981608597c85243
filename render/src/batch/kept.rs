//! The instances that stay on the GPU from one frame to the next.
//!
//! They are stored in one append-only list, so a frame's additions take one upload. Each row of
//! each table remembers the position of its instance in the list. That position is only a hint: the
//! instance is compared with the row whenever the row is drawn. So an edit, a restore or a
//! different order of spaces needs no cache invalidation.
//!
//! Change ticks could not replace that comparison, since they would miss a move of the parent or of the whole space.
//!
//! An instance in that list is *kept*. One that is uploaded for a single frame is *moving*.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use glam::{Affine3A, Vec3A, Vec4};

use super::run::Run;
use crate::{color::Color, draw_list::Instance};

/// A *slot* is the index of an instance. With this bit set it indexes the frame's moving instances,
/// and otherwise the kept instances. The shader tests the same bit.
pub(super) const MOVING: u32 = 1 << 31;

/// Each parallel job collects the instances that it adds to the kept list in a list of its own. Until those lists are
/// joined, a slot with this bit indexes its job's list.
pub(super) const FRESH: u32 = 1 << 30;

/// The number of instances that fit in a storage buffer on every GPU. The list is cleared before a
/// frame could take it past this limit, unless frames are so large that it would then be cleared
/// all the time.
const MOST_KEPT: usize = (128 << 20) / size_of::<Instance>();

/// Up to this many unused instances are not worth clearing the list for.
const LITTLE_WASTE: usize = 1 << 14;

/// Nothing tells the list that a row has been despawned or will stay out of view. So after each period of this many
/// frames, the list is cleared if it holds over [`MOST_UNDRAWN`] times as many instances as any frame of the period
/// drew.
const REVIEW_PERIOD: u32 = 64;

/// The list may hold this many times as many instances as the busiest recent frame drew. The factor is large enough for
/// a camera that turns all the way round.
const MOST_UNDRAWN: usize = 8;

/// What is remembered about a row: 0 if it has not been drawn; its slot plus 1 if it is kept; or
/// else [`MOVING`] and a hash of the transform and colour that it was last drawn with.
pub(super) type Memo = AtomicU32;

#[derive(Default)]
pub(super) struct Kept {
    pub instances: Vec<Instance>,
    /// How many times the list has been cleared.
    pub generation: u64,
    /// How many of the instances no longer belong to any row.
    pub waste: usize,
    /// The number of frames so far in this [`REVIEW_PERIOD`].
    frames: u32,
    /// The most rows that one of those frames drew.
    peak: usize,
    /// Each row's memo, indexed by space, table and row.
    memos: Vec<Vec<Vec<Memo>>>,
}

/// Where a row's instance is to be drawn from.
pub(super) enum Home {
    Kept(u32),
    /// The instance must be added to the kept list.
    Fresh,
    /// The instance is uploaded for this frame only. The flag says whether it was kept until now.
    Moving(bool),
}

impl Kept {
    /// Starts a frame of about `count` rows: forgets what is no longer drawn, and makes sure that
    /// each row has a memo.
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

    /// The memos of the table that `run` belongs to.
    #[inline]
    pub fn memos(&self, run: &Run) -> &[Memo] {
        &self.memos[run.space][run.table]
    }

    /// Decides where a row's instance is drawn from. A row that has changed counts as moving until it is drawn in two
    /// successive frames with the same transform and colour.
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

/// Whether `kept` has this transform and colour. It compares a whole axis at a time with SIMD,
/// which `==` on instances does not.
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
