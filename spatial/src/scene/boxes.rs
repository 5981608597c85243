//! A list of boxes laid out for SIMD, which every kind of scene is built from.
//!
//! Eight boxes make a [`Block`], with a row of eight floats for each of their six coordinates.
//! Searches take a *word* of eight blocks at a time and answer with one bit a box. Lanes past the end
//! of the list hold stale numbers, and their bits are masked off.

use glam::{Vec3, Vec4};

use crate::geometry::Aabb;
use crate::util::simd::Real;

/// Boxes in a block.
pub(crate) const BLOCK: usize = 8;
/// Boxes in a word.
pub(crate) const WORD: usize = 64;

/// Rows 0 to 2 are the boxes' minima, and rows 3 to 5 their maxima.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub(crate) struct Block(pub(crate) [[f32; BLOCK]; 6]);

impl Block {
    /// Eight of [`Aabb::EMPTY`].
    pub(crate) const EMPTY: Self = {
        let (min, max) = ([f32::INFINITY; BLOCK], [f32::NEG_INFINITY; BLOCK]);
        Self([min, min, min, max, max, max])
    };

    /// Widens each box to hold the one in the same lane of another block.
    #[inline]
    pub(crate) fn enclose(&mut self, other: &Self) {
        for (row, (mine, theirs)) in self.0.iter_mut().zip(&other.0).enumerate() {
            let wider = if row < 3 { <f32 as Real>::min } else { <f32 as Real>::max };
            *mine = std::array::from_fn(|lane| wider(mine[lane], theirs[lane]));
        }
    }

    /// The box around all eight.
    #[inline]
    pub(crate) fn bounds(&self) -> Aabb {
        let halves = self.0.map(|row| (Vec4::from_slice(&row), Vec4::from_slice(&row[4..])));
        let min = [0, 1, 2].map(|row| halves[row].0.min(halves[row].1).min_element());
        let max = [3, 4, 5].map(|row| halves[row].0.max(halves[row].1).max_element());
        Aabb::new(min.into(), max.into())
    }

    #[inline]
    pub(crate) fn get(&self, lane: usize) -> Aabb {
        let [x, y, z, max_x, max_y, max_z] = &self.0;
        let max = Vec3::new(max_x[lane], max_y[lane], max_z[lane]);
        Aabb::new(Vec3::new(x[lane], y[lane], z[lane]), max)
    }

    #[inline]
    pub(crate) fn set(&mut self, lane: usize, bounds: &Aabb) {
        for axis in 0..3 {
            self.0[axis][lane] = bounds.min[axis];
            self.0[axis + 3][lane] = bounds.max[axis];
        }
    }
}

/// Boxes, and a value for each.
#[derive(Clone, Debug)]
pub(crate) struct Boxes<T> {
    /// The fewest blocks that have a box for each of `values`.
    blocks: Vec<Block>,
    values: Vec<T>,
}

impl<T> Default for Boxes<T> {
    fn default() -> Self {
        Self { blocks: Vec::new(), values: Vec::new() }
    }
}

impl<T: Copy> Boxes<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub(crate) fn get(&self, at: usize) -> (T, Aabb) {
        (self.values[at], self.blocks[at / BLOCK].get(at % BLOCK))
    }

    #[inline]
    pub(crate) fn set_bounds(&mut self, at: usize, bounds: &Aabb) {
        self.blocks[at / BLOCK].set(at % BLOCK, bounds);
    }

    pub(crate) fn set(&mut self, at: usize, value: T, bounds: &Aabb) {
        self.values[at] = value;
        self.set_bounds(at, bounds);
    }

    pub(crate) fn push(&mut self, value: T, bounds: &Aabb) {
        let at = self.len();
        if at.is_multiple_of(BLOCK) {
            if self.blocks.len() == self.blocks.capacity() {
                // Grow by half. Doubling would waste too much memory in tiny scenes, and across the many nodes of an
                // octree.
                let more = self.blocks.len() / 2 + 1;
                self.blocks.reserve_exact(more);
                self.values.reserve_exact(more * BLOCK);
            }
            self.blocks.push(Block::default());
        }
        self.values.push(value);
        self.set_bounds(at, bounds);
    }

    /// Removes a box by moving the last one into its place.
    pub(crate) fn swap_remove(&mut self, at: usize) -> T {
        let (_, last) = self.get(self.len() - 1);
        self.set_bounds(at, &last);
        let value = self.values.swap_remove(at);
        self.blocks.truncate(self.len().div_ceil(BLOCK));
        value
    }

    #[inline]
    pub(crate) fn values(&self) -> &[T] {
        &self.values
    }

    /// Prefetches the first values and, if `boxes` is set, the first word of boxes.
    #[inline]
    pub(crate) fn prefetch(&self, boxes: bool) {
        crate::util::simd::prefetch(&self.values[..self.len().min(4 * WORD)]);
        if boxes {
            crate::util::simd::prefetch(&self.blocks[..self.blocks.len().min(WORD / BLOCK)]);
        }
    }

    #[inline]
    pub(crate) fn words(&self) -> impl Iterator<Item = Word<'_, T>> {
        Word::split(&self.blocks, &self.values)
    }
}

/// From 1 to 64 boxes and their values.
#[derive(Clone, Copy)]
pub(crate) struct Word<'a, T> {
    pub(crate) blocks: &'a [Block],
    pub(crate) values: &'a [T],
    /// The blocks of the next word, to prefetch while this word is tested.
    pub(crate) ahead: &'a [Block],
}

impl<'a, T: Copy> Word<'a, T> {
    #[inline]
    pub(crate) fn split(blocks: &'a [Block], values: &'a [T]) -> impl Iterator<Item = Self> {
        let mut words = blocks.chunks(WORD / BLOCK);
        let mut ahead = words.next().unwrap_or_default();
        values.chunks(WORD).map(move |values| {
            let blocks = std::mem::replace(&mut ahead, words.next().unwrap_or_default());
            Self { blocks, values, ahead }
        })
    }

    #[inline]
    pub(crate) fn nth(blocks: &'a [Block], values: &'a [T], word: usize) -> Self {
        let mut words = blocks[word * (WORD / BLOCK)..].chunks(WORD / BLOCK);
        let (blocks, ahead) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        Self { blocks, values: &values[word * WORD..values.len().min((word + 1) * WORD)], ahead }
    }

    /// A bit for each box.
    #[inline]
    pub(crate) fn all(&self) -> u64 {
        u64::MAX >> (WORD - self.values.len())
    }

    #[inline]
    pub(crate) fn get(&self, at: usize) -> (T, Aabb) {
        (self.values[at], self.blocks[at / BLOCK].get(at % BLOCK))
    }

    /// Appends the values whose bits are set.
    #[inline]
    pub(crate) fn select(&self, mask: u64, out: &mut Vec<T>) {
        if mask == self.all() {
            out.extend_from_slice(self.values);
        } else {
            out.extend(bits(mask).map(|at| self.values[at]));
        }
    }
}

/// The positions of the set bits, lowest first. Counting them first gives the iterator an exact length, which lets
/// `Vec::extend` reserve once.
#[inline]
pub(crate) fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    (0..mask.count_ones()).map(move |_| {
        let at = mask.trailing_zeros();
        mask &= mask - 1;
        at as usize
    })
}

/// Packs up to 64 flags into a mask, with the first flag in the lowest bit.
#[inline(always)]
pub(crate) fn mask_of(flags: impl Iterator<Item = bool>) -> u64 {
    flags.enumerate().fold(0, |mask, (at, flag)| mask | u64::from(flag) << at)
}

/// Resizes a list with little spare capacity, as there may be very many short lists.
pub(crate) fn resize_snugly<T: Clone>(list: &mut Vec<T>, len: usize, value: T) {
    if len > list.capacity() {
        list.reserve_exact(len + list.capacity() / 4 - list.len());
    }
    list.resize(len, value);
}

/// A mask with the lowest `count` bits set. `count` may be from 0 to 64.
#[inline(always)]
pub(crate) fn all_of(count: usize) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}
