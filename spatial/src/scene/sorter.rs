//! Putting points in the order of a [`PackedTree`](super::packed::PackedTree), all at once or incrementally.
//!
//! The points are split at medians until they are in *blocks* of eight that lie close together, which keeps the tree
//! balanced wherever the points lie. The low side of every split has a power of two points, so that each aligned run of
//! 8, 64, 512… points, which becomes one node of the tree, is never divided by an earlier split.

use std::ops::Range;

use glam::Vec3;

use crate::geometry::Aabb;
use crate::scene::boxes::{BLOCK, WORD};

/// An amount of work, in units of about a nanosecond. It is estimated by counting operations, and never measured
/// with a clock.
pub(crate) type Effort = usize;

/// The cost for each point of one partitioning pass around a pivot.
const PARTITION: Effort = 3;
/// The cost for each point of a whole split at the median.
const SPLIT: Effort = 8;

/// A run is sorted on two threads only if its low half has at least this many points.
const PARALLEL_ABOVE: usize = 8192;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Point {
    at: [f32; 3],
    pub(crate) number: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Sorter {
    points: Vec<Point>,
    /// The runs that have yet to be split, each with a box around it. The last is next.
    unsorted: Vec<(Range<usize>, Aabb)>,
    /// The unfinished search for the median of the next run, if the budget did not allow sorting that run in one call.
    search: Option<Quickselect>,
}

impl Sorter {
    /// Forgets the points, and makes room for as many as are expected.
    pub(crate) fn clear(&mut self, expected: usize) {
        self.points.clear();
        self.points.reserve(expected);
        self.unsorted.clear();
        self.search = None;
    }

    /// Adds a point, before any sorting. No two may have the same number.
    #[inline]
    pub(crate) fn push(&mut self, number: u32, at: Vec3) {
        self.points.push(Point { at: at.into(), number });
        match &mut self.unsorted[..] {
            [(all, extent)] => (all.end, *extent) = (all.end + 1, extent.union(&Aabb::new(at, at))),
            _ => self.unsorted.push((0..1, Aabb::new(at, at))),
        }
    }

    #[inline]
    pub(crate) fn points(&self) -> &[Point] {
        &self.points
    }

    /// Sorts for as long as the budget lasts, and returns whether it is done. `parallel` allows waiting
    /// on the thread pool, which a caller that holds a lock must not do.
    pub(crate) fn sort(&mut self, budget: &mut Effort, parallel: bool) -> bool {
        while let Some((run, extent)) = self.unsorted.pop_if(|_| *budget > 0) {
            let points = &mut self.points[run.clone()];
            let cost = SPLIT * points.len() * (points.len() / BLOCK + 1).ilog2() as usize;
            if self.search.is_none() && (cost <= *budget || points.len() <= WORD) {
                *budget = budget.saturating_sub(cost);
                sort_at_once(points, extent, parallel);
                continue;
            }
            let (axis, middle) = cut(points, &extent);
            let search = self.search.get_or_insert_with(|| Quickselect::new(0..points.len()));
            if search.advance(points, axis, middle, budget) {
                let [low, high] = halves(extent, axis, &points[middle]);
                let middle = run.start + middle;
                self.unsorted.extend([(middle..run.end, high), (run.start..middle, low)]);
                self.search = None;
            } else {
                self.unsorted.push((run, extent));
            }
        }
        self.unsorted.is_empty()
    }
}

/// The axis along which to split some points, and how many go to the low side.
fn cut(points: &[Point], extent: &Aabb) -> (usize, usize) {
    (extent.half_size().max_position(), points.len().next_power_of_two() / 2)
}

fn halves(extent: Aabb, axis: usize, median: &Point) -> [Aabb; 2] {
    let [mut low, mut high] = [extent; 2];
    (low.max[axis], high.min[axis]) = (median.at[axis], median.at[axis]);
    [low, high]
}

/// Sorts the points without pausing. Each level of recursion at least halves the length, rounded up to a power of two,
/// so the recursion is at most 32 deep.
fn sort_at_once(points: &mut [Point], extent: Aabb, parallel: bool) {
    if points.len() <= BLOCK {
        return;
    }
    let (axis, middle) = cut(points, &extent);
    points.select_nth_unstable_by(middle, |a, b| a.at[axis].total_cmp(&b.at[axis]));
    let [low_extent, high_extent] = halves(extent, axis, &points[middle]);
    let (low, high) = points.split_at_mut(middle);
    if parallel && middle >= PARALLEL_ABOVE {
        rayon::join(
            || sort_at_once(low, low_extent, true),
            || sort_at_once(high, high_extent, true),
        );
    } else {
        sort_at_once(low, low_extent, false);
        sort_at_once(high, high_extent, false);
    }
}

/// Does what `select_nth_unstable` does, but can stop anywhere and go on later.
#[derive(Clone, Debug)]
struct Quickselect {
    /// The range of points that contains the median. Its last point is the pivot.
    candidates: Range<usize>,
    /// The candidates before `low` are below the pivot, and those from there to `next` are not.
    low: usize,
    next: usize,
}

impl Quickselect {
    fn new(candidates: Range<usize>) -> Self {
        Self { low: candidates.start, next: candidates.start, candidates }
    }

    fn advance(
        &mut self,
        points: &mut [Point],
        axis: usize,
        middle: usize,
        budget: &mut Effort,
    ) -> bool {
        while *budget > 0 {
            let Range { start, end } = self.candidates;
            if self.next == start {
                // Choose a pseudo-random pivot, since the points often arrive sorted, which is the worst case for a
                // fixed choice.
                let scrambled = (start + end).wrapping_mul(0x9e37_79b9) >> 5;
                points.swap(start + scrambled % (end - start), end - 1);
            }
            let stop = self.next.saturating_add(budget.div_ceil(PARTITION)).min(end - 1);
            // The numbers break ties, or many points at one position would take quadratic time.
            let pivot = (points[end - 1].at[axis], points[end - 1].number);
            for at in self.next..stop {
                let below = (points[at].at[axis], points[at].number) < pivot;
                points.swap(at, self.low);
                self.low += usize::from(below);
            }
            *budget = budget.saturating_sub(PARTITION * (stop - self.next));
            self.next = stop;
            if stop == end - 1 {
                points.swap(self.low, stop);
                *self = match middle.cmp(&self.low) {
                    std::cmp::Ordering::Equal => return true,
                    std::cmp::Ordering::Less => Self::new(start..self.low),
                    std::cmp::Ordering::Greater => Self::new(self.low + 1..end),
                };
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorting_in_small_steps_makes_each_block_compact() {
        for place in [|n| n, |n| 2047 - n, |n| n * 77 % 2048] {
            let mut sorter = Sorter::default();
            (0..2048_u32).for_each(|n| sorter.push(n, Vec3::X * place(n) as f32));
            let steps = (1..).find(|_| sorter.sort(&mut 200, false)).unwrap();
            assert!((100..2000).contains(&steps), "{steps} steps");
            for (position, point) in sorter.points().iter().enumerate() {
                assert_eq!(place(point.number) as usize / BLOCK, position / BLOCK);
            }
        }
    }
}
