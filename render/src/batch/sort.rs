//! A parallel, stable counting sort of the visible rows by draw.
//!
//! Each job takes a stretch of the runs. It first counts its rows by kind, reading only their
//! models. The counts of all jobs, in drawing order, then cut the list of instances into one slice
//! for each job and kind, and each job fills its slices.
//!
//! Whether a row is mirrored takes its transform, which counting otherwise has no need to read. So
//! counting looks only if the last frame had a mirrored row, and a frame that turns out to have the
//! first one is sorted again.

use std::{ops::Range, slice::IterMut};

use ahash::HashMap;
use bytemuck::Zeroable;
use rayon::prelude::*;
use spaces_spatial::prefetch_after;

use super::{
    kind::{Kind, Order},
    run::{Marks, Placed, ROWS_AHEAD, Rows, job_count, recycle},
};
use crate::{
    assets::Assets,
    draw_list::{Draw, DrawList, Instance},
    material::Material,
    model::Model,
};

/// Unused cursors after each job's own, so that two threads never write to one cache line.
const CURSOR_GAP: usize = 8;

/// One job's rows of one kind.
struct Share {
    order: Order,
    cursor: usize,
    kind: Kind,
    count: u32,
}

#[derive(Default)]
pub(super) struct Sorter {
    jobs: Vec<Job>,
    shares: Vec<Share>,
    /// Empty, and kept for its memory.
    cursors: Vec<IterMut<'static, Instance>>,
    expect_mirrors: bool,
}

#[derive(Clone, Copy)]
struct Input<'a> {
    spaces: &'a [Placed<'a>],
    marks: &'a Marks,
}

impl Sorter {
    /// Returns false, and leaves the list unfinished, if any row is translucent.
    pub fn sort(
        &mut self,
        spaces: &[Placed<'_>],
        marks: &Marks,
        assets: &Assets,
        list: &mut DrawList,
    ) -> bool {
        let input = Input { spaces, marks };
        let jobs = self.assign(marks);
        loop {
            let expected = self.expect_mirrors;
            self.jobs[..jobs]
                .par_iter_mut()
                .with_max_len(1)
                .for_each(|job| job.count(input, expected));
            self.lay_out(jobs, assets, list);
            let last_material = list.draws.last().and_then(|draw| assets.get(draw.material).ok());
            if last_material.is_some_and(Material::is_see_through) {
                return false;
            }
            self.fill(jobs, input, &mut list.instances);
            self.expect_mirrors = self.jobs[..jobs].iter().any(|job| job.saw_mirror);
            if expected || !self.expect_mirrors {
                return true;
            }
        }
    }

    /// Shares the runs out, and returns the number of jobs.
    fn assign(&mut self, marks: &Marks) -> usize {
        let total = marks.count();
        assert!(u32::try_from(total).is_ok(), "{total} models are too many for one draw list");
        let count = job_count(total);
        if self.jobs.len() < count {
            self.jobs.resize_with(count, Job::default);
        }
        self.jobs.iter_mut().zip(marks.shares(count)).for_each(|(job, runs)| job.runs = runs);
        count
    }

    /// Puts the shares in drawing order, and makes the draws.
    fn lay_out(&mut self, jobs: usize, assets: &Assets, list: &mut DrawList) {
        self.shares.clear();
        list.draws.clear();
        list.missing.clear();
        let mut first = 0;
        for job in &mut self.jobs[..jobs] {
            for (cursor, &(kind, count)) in (first..).zip(&job.counts) {
                match kind.order(assets) {
                    Ok(order) => self.shares.push(Share { order, cursor, kind, count }),
                    Err(missing) => list.missing.push(missing),
                }
            }
            job.cursors = first..first + job.counts.len() + CURSOR_GAP;
            first = job.cursors.end;
        }
        list.missing.sort_unstable();
        list.missing.dedup();

        self.shares.sort_unstable_by_key(|share| (share.order, share.cursor));
        let mut end = 0;
        for shares in self.shares.chunk_by(|a, b| a.kind == b.kind) {
            let (Kind { mesh, material, mirrored }, start) = (shares[0].kind, end);
            end += shares.iter().map(|share| share.count).sum::<u32>();
            list.draws.push(Draw { mesh, material, mirrored, instances: start..end });
        }
        // What the last frame left is overwritten, so only growth is zeroed.
        list.instances.resize(end as usize, Instance::zeroed());
    }

    fn fill(&mut self, jobs: usize, input: Input<'_>, mut instances: &mut [Instance]) {
        let jobs = &mut self.jobs[..jobs];
        let mut cursors: Vec<IterMut<'_, Instance>> = recycle(std::mem::take(&mut self.cursors));
        cursors.resize_with(jobs[jobs.len() - 1].cursors.end, IterMut::default);
        for share in &self.shares {
            let slice = instances.split_off_mut(..share.count as usize);
            cursors[share.cursor] = slice.expect("the shares add up to the list").iter_mut();
        }
        divide(jobs, &mut cursors, input);
        self.cursors = recycle(cursors);
    }
}

/// Has the jobs fill their slices; between them they have exactly these cursors.
fn divide(jobs: &mut [Job], cursors: &mut [IterMut<'_, Instance>], input: Input<'_>) {
    if let [job] = jobs {
        return job.fill(input, cursors);
    }
    let (earlier, later) = jobs.split_at_mut(jobs.len() / 2);
    let (first, rest) = cursors.split_at_mut(later[0].cursors.start - earlier[0].cursors.start);
    rayon::join(|| divide(earlier, first, input), || divide(later, rest, input));
}

/// Aligned, so that two threads never write to one cache line.
#[derive(Default)]
#[repr(align(128))]
struct Job {
    runs: Range<usize>,
    cursors: Range<usize>,
    /// The kinds that this job has met, each with its number of rows. A *tag* is a position here.
    counts: Vec<(Kind, u32)>,
    tags: HashMap<Kind, u32>,
    /// A few tags by a cheap hash of their kind, in front of the map. Any may be wrong.
    guesses: Vec<u32>,
    /// The tag of each visible row.
    rows: Vec<u32>,
    saw_mirror: bool,
}

const GUESS_BITS: u32 = 10;

impl Job {
    fn count(&mut self, Input { spaces, marks }: Input<'_>, look_for_mirrors: bool) {
        self.counts.clear();
        self.tags.clear();
        self.rows.clear();
        self.guesses.resize(1 << GUESS_BITS, 0);
        for rows in Rows::of_runs(self.runs.clone(), spaces, marks) {
            if look_for_mirrors {
                rows.for_each_placed(|_, model, pose| self.add(model, pose.mirrored));
            } else {
                rows.for_each(|_, model| {
                    prefetch_after(model, 4 * ROWS_AHEAD);
                    self.add(model, false);
                });
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, &Model { mesh, material, .. }: &Model, mirrored: bool) {
        let kind = Kind { mesh, material, mirrored };
        let mixed = (mesh.number() ^ material.number().rotate_left(16) ^ u32::from(mirrored) << 31)
            .wrapping_mul(0x9e37_79b9);
        let guess = &mut self.guesses[(mixed >> (32 - GUESS_BITS)) as usize];
        match self.counts.get_mut(*guess as usize) {
            Some((guessed, count)) if *guessed == kind => *count += 1,
            _ => *guess = count_by_map(kind, &mut self.tags, &mut self.counts),
        }
        self.rows.push(*guess);
    }

    fn fill(&mut self, Input { spaces, marks }: Input<'_>, cursors: &mut [IterMut<'_, Instance>]) {
        let (mut tags, mut saw_mirror) = (self.rows.iter(), false);
        for rows in Rows::of_runs(self.runs.clone(), spaces, marks) {
            rows.for_each_placed(
                #[inline(always)]
                |_, model, pose| {
                    // A kind that lacks an asset has an empty slice.
                    if let Some(slot) = tags.next().and_then(|&tag| cursors[tag as usize].next()) {
                        prefetch_after(slot, 8);
                        *slot = Instance::new(&pose.world(), model.color);
                        saw_mirror |= pose.mirrored;
                    }
                },
            );
        }
        self.saw_mirror = saw_mirror;
    }
}

/// Counts a row and returns its tag.
#[inline(never)]
fn count_by_map(kind: Kind, tags: &mut HashMap<Kind, u32>, counts: &mut Vec<(Kind, u32)>) -> u32 {
    let tag = *tags.entry(kind).or_insert_with(|| {
        counts.push((kind, 0));
        counts.len() as u32 - 1
    });
    counts[tag as usize].1 += 1;
    tag
}
