//! Finds the visible rows of many spaces.
//!
//! A space that is plainly out of view costs one test of the bounding box of its spatial index. The other spaces are
//! divided among parallel jobs, in ranges of about equal *weight* (estimated cost). Only a space that straddles the
//! frustum queries its index, and sets a bit for each entity found. A huge space does that on all threads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use glam::Affine3A;
use rayon::prelude::*;
use spaces_ecs::{Disabled, Entity, Space};
use spaces_spatial::{Found, Frustum, SpatialIndex, update_index};

use super::lights;
use super::run::{CHARACTER_RUN_ROWS, Cover, Marks, Placed, RUN_ROWS, Run, job_count};
use super::sights::{Sights, is_indexed, may_show};
use crate::{
    animation::Animator,
    lighting::{Light, PlacedLight},
    model::Model,
};

/// The fixed cost of culling a space, even an empty one, expressed as a number of rows.
const BASE_WEIGHT: usize = 64;

/// Fewer spaces than this are not worth handing to another thread, if each takes one test.
const TESTS_A_TASK: usize = 2048;

/// The spatial indexes of this many spaces are looked up before any of them is read, so that their cache misses
/// overlap.
const GLANCES_AT_ONCE: usize = 32;

#[derive(Default)]
pub(super) struct Culler {
    jobs: Vec<Job>,
    /// One entry for each space.
    glances: Vec<Glance>,
    /// For each space that is not skipped, its position in the list of spaces and the cumulative weight up to and
    /// including it.
    wanted: Vec<(usize, usize)>,
    marks: Marks,
}

/// What a first look at a space has found.
#[derive(Clone, Default)]
struct Glance {
    /// The estimated cost of culling the space, or 0 if it is skipped.
    weight: usize,
    /// Caches the finding that nothing in the space can show outside its spatial index's bounds. It lasts from one cull
    /// to the next. See [`Sights::pass_over`].
    confined: Option<u64>,
}

/// One thread's share of a cull. It is aligned so that two threads never write to one cache line.
#[derive(Default)]
#[repr(align(128))]
struct Job {
    number: usize,
    /// The job's range of [`Culler::wanted`].
    wanted: std::ops::Range<usize>,
    runs: Vec<Run>,
    bits: Vec<AtomicU64>,
    /// The frustum in the current space's coordinates.
    frustum: Frustum,
    /// For each table of the current space, the index of its first word in `bits`. There is one list for the camera,
    /// and one for shadows.
    first_words: [Vec<usize>; 2],
    lights: Vec<PlacedLight>,
    /// A buffer of query results for each thread that helps to cull one large space.
    found: Vec<Found<Entity>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Camera,
    Shadows,
}

#[derive(Clone, Copy, PartialEq)]
enum Sight {
    All,
    Some,
    None,
}

impl Culler {
    pub fn marks(&self) -> &Marks {
        &self.marks
    }

    pub fn cull(&mut self, spaces: &mut [Placed<'_>], sights: Sights<'_>) {
        self.glances.resize(spaces.len(), Glance::default());
        let stretches = spaces.par_chunks(GLANCES_AT_ONCE);
        stretches
            .zip(self.glances.par_chunks_mut(GLANCES_AT_ONCE))
            .with_min_len(TESTS_A_TASK / GLANCES_AT_ONCE)
            .for_each(|(spaces, glances)| glance_at(spaces, glances, sights));
        let mut total = 0;
        self.wanted.clear();
        let weights = self.glances.iter().map(|glance| glance.weight);
        for (number, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0) {
            total += weight;
            self.wanted.push((number, total));
        }
        let count = job_count(total).min(self.wanted.len().max(1));
        if self.jobs.len() < count {
            self.jobs.resize_with(count, Job::default);
            self.marks.bits.resize_with(count, Vec::new);
        }

        let (jobs, mut start) = (&mut self.jobs[..count], 0);
        for (number, job) in jobs.iter_mut().enumerate() {
            let end = self
                .wanted
                .partition_point(|&(_, weight)| weight <= total.div_ceil(count) * (number + 1));
            (job.number, job.wanted) = (number, start..end);
            job.bits = std::mem::take(&mut self.marks.bits[number]);
            start = end;
        }
        divide(jobs, (spaces, 0), &self.wanted, sights);

        self.marks.runs.clear();
        self.marks.lights.clear();
        for job in jobs {
            self.marks.runs.append(&mut job.runs);
            self.marks.lights.append(&mut job.lights);
            self.marks.bits[job.number] = std::mem::take(&mut job.bits);
        }
    }
}

/// Estimates the cost of culling each of a few spaces.
fn glance_at(spaces: &[Placed<'_>], glances: &mut [Glance], sights: Sights<'_>) {
    let mut indexes = [None; GLANCES_AT_ONCE];
    for (index, placed) in indexes.iter_mut().zip(spaces) {
        *index = SpatialIndex::current(placed.space);
    }
    for ((placed, index), Glance { weight, confined }) in spaces.iter().zip(indexes).zip(glances) {
        let is_passed = index.is_some_and(|index| sights.pass_over(placed, index, confined));
        *weight = if is_passed { 0 } else { BASE_WEIGHT + placed.space.len() };
    }
}

/// Runs the jobs in parallel, by halving them and `spaces` recursively. `spaces` includes every space of these jobs,
/// and starts at position `first` in the full list.
fn divide(
    jobs: &mut [Job],
    (spaces, first): (&mut [Placed<'_>], usize),
    wanted: &[(usize, usize)],
    sights: Sights<'_>,
) {
    if let [job] = jobs {
        job.runs.clear();
        job.bits.clear();
        for &(number, _) in &wanted[job.wanted.clone()] {
            job.cull(number, &mut spaces[number - first], sights);
        }
        return;
    }
    let (earlier, later) = jobs.split_at_mut(jobs.len() / 2);
    let end = first + spaces.len();
    let middle = wanted.get(later[0].wanted.start).map_or(end, |&(number, _)| number.min(end));
    let (before, after) = spaces.split_at_mut(middle - first);
    rayon::join(
        || divide(earlier, (before, first), wanted, sights),
        || divide(later, (after, middle), wanted, sights),
    );
}

impl Job {
    fn cull(
        &mut self,
        number: usize,
        Placed { space, placement }: &mut Placed<'_>,
        sights: Sights<'_>,
    ) {
        update_index(space);
        let index = space.resource::<SpatialIndex>().expect("it was just updated");
        let mut look = |frustum, purpose| self.look((space, index, placement), frustum, purpose);
        let seen = sights.camera.map_or(Sight::All, |frustum| look(frustum, Purpose::Camera));
        let casts = sights.casters.map_or(Sight::None, |frustum| look(frustum, Purpose::Shadows));
        for (position, table) in space.tables().enumerate() {
            if sights.lights
                && table.column::<Light>().is_some()
                && table.column::<Disabled>().is_none()
            {
                let words =
                    (seen == Sight::Some).then(|| &self.bits[self.first_words[0][position]..]);
                let is_found = |row: usize| {
                    words.is_none_or(|words| words[row / 64].load(Relaxed) >> (row % 64) & 1 != 0)
                };
                lights::gather(
                    (&table, index, placement),
                    sights.camera,
                    is_found,
                    &mut self.lights,
                );
            }
            let sight = match is_indexed(&table) {
                true => [seen, casts],
                false => [Sight::All, sights.casters.map_or(Sight::None, |_| Sight::All)],
            };
            if sight != [Sight::None; 2]
                && let Some(models) = table.column::<Model>()
                && table.column::<Disabled>().is_none()
            {
                let is_animated = table.column::<Animator>().is_some();
                self.add_runs(number, position, models.len(), sight, is_animated);
            }
        }
    }

    /// How much of a space is in a frustum. If only part of it is, this also sets the bits of the rows that are inside.
    #[inline]
    fn look(
        &mut self,
        (space, index, placement): (&Space, &SpatialIndex, &Affine3A),
        frustum: &Frustum,
        purpose: Purpose,
    ) -> Sight {
        let bounds = index.bounds();
        // For most spaces, this test avoids transforming the frustum into the space's coordinates.
        if !bounds.is_valid() || !may_show(frustum, &bounds.transformed(placement)) {
            return Sight::None;
        }
        self.frustum.set_local(frustum, placement);
        if !self.frustum.intersects(&bounds) {
            Sight::None
        } else if index.is_all_visible(&self.frustum) {
            Sight::All
        } else {
            self.mark(space, index, purpose);
            Sight::Some
        }
    }

    /// Gives each row of the space a bit, and sets those that the index finds.
    fn mark(&mut self, space: &Space, index: &SpatialIndex, purpose: Purpose) {
        let first_words = &mut self.first_words[purpose as usize];
        first_words.clear();
        for table in space.tables() {
            first_words.push(self.bits.len());
            self.bits.resize_with(
                self.bits.len() + table.entities().len().div_ceil(64),
                AtomicU64::default,
            );
        }
        let lanes = job_count(space.len()).min(index.pieces());
        if self.found.len() < lanes {
            self.found.resize_with(lanes, Found::new);
        }
        let lane = |(lane, found): (usize, &mut Found<Entity>)| {
            for piece in (lane..index.pieces()).step_by(lanes) {
                found.clear();
                match purpose {
                    Purpose::Camera => index.cull_piece(piece, &self.frustum, found),
                    Purpose::Shadows => index.cull_piece_through_walls(piece, &self.frustum, found),
                }
                set_bits(&found.ids, space, first_words, &self.bits);
            }
        };
        match &mut self.found[..lanes] {
            [found] => lane((0, found)),
            found => found.par_iter_mut().with_max_len(1).enumerate().for_each(lane),
        }
    }

    fn add_runs(
        &mut self,
        space: usize,
        table: usize,
        len: usize,
        sight: [Sight; 2],
        is_animated: bool,
    ) {
        let most = if is_animated { CHARACTER_RUN_ROWS } else { RUN_ROWS };
        for start in (0..len).step_by(most) {
            let rows = start..len.min(start + most);
            let [(seen, visible), (casts, casters)] = [0, 1].map(|purpose| match sight[purpose] {
                Sight::None => (Cover::None, 0),
                Sight::All => (Cover::All, rows.len()),
                Sight::Some => {
                    let word = self.first_words[purpose][table] + start / 64;
                    let count = count_bits(&mut self.bits[word..][..rows.len().div_ceil(64)]);
                    (
                        if count == rows.len() {
                            Cover::All
                        } else {
                            Cover::Bits { list: self.number, word }
                        },
                        count,
                    )
                }
            });
            if visible + casters > 0 {
                self.runs.push(Run {
                    space,
                    table,
                    rows,
                    seen,
                    visible,
                    casts,
                    casters,
                    is_animated,
                });
            }
        }
    }
}

/// Counts the set bits. In a large space most ranges of rows have none, which is much quicker to detect than to count.
fn count_bits(words: &mut [AtomicU64]) -> usize {
    if words.iter_mut().fold(0, |any, word| any | *word.get_mut()) == 0 {
        return 0;
    }
    words.iter_mut().map(|word| word.get_mut().count_ones() as usize).sum()
}

/// Sets the bit of each entity's row. The spatial index tends to find neighbouring rows together, so consecutive bits
/// of one word are collected and set with one atomic write.
fn set_bits(entities: &[Entity], space: &Space, first_words: &[usize], bits: &[AtomicU64]) {
    let (mut current, mut pending) = (0, 0);
    let flush = |word: usize, pending: u64| {
        if pending != 0 {
            bits[word].fetch_or(pending, Relaxed);
        }
    };
    for &entity in entities {
        let (table, row) = space.locate(entity).expect("a current index holds only the living");
        let word = first_words[table] + row / 64;
        if word != current {
            flush(std::mem::replace(&mut current, word), std::mem::take(&mut pending));
        }
        pending |= 1 << (row % 64);
    }
    flush(current, pending);
}
