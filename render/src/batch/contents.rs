//! What is on a stage: the instances, and the passes that draw them.
//!
//! A *pass* draws slots, each of which is the number of an instance. So an object that stands still costs a
//! frame four bytes for each pass that it is in, and nothing if the pass is as it was.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::{
    cascades::Cascades,
    kept::{FRESH, Kept, MOVING},
    kind::Kind,
    run::{Marks, Placed, job_count},
    sift::{Input, Job},
    styles::{BucketOrder, PASSES},
};
use crate::{
    assets::{Assets, MissingAsset},
    camera::Camera,
    draw_list::{Draw, DrawList, Instance},
};

#[derive(Default)]
pub(crate) struct Pass {
    /// Their ranges are of `slots`.
    pub draws: Vec<Draw>,
    pub slots: Vec<u32>,
    /// The frame in which `slots` last changed.
    pub changed_at: u64,
    /// Working memory: the slots of the frame before, each bucket that has any as its order, job and position,
    /// and the translucent instances as their depth, rank, slot and kind.
    earlier: Vec<u32>,
    buckets: Vec<(BucketOrder, usize, usize)>,
    translucent: Vec<(f32, u64, u32, Kind)>,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub frame: u64,
    pub passes: [Pass; PASSES],
    /// `None` for a batcher, which keeps nothing.
    pub(super) kept: Option<Kept>,
    /// Those from `busy` on are kept for their memory.
    jobs: Vec<Job>,
    busy: usize,
    pub(super) missing: Vec<MissingAsset>,
    pub(super) triangles: u64,
    pub(super) changed_bytes: u64,
}

impl Contents {
    pub(super) fn fill(
        &mut self,
        spaces: &[Placed<'_>],
        marks: &Marks,
        assets: &Assets,
        camera: &Camera,
        cascades: Option<(&Cascades, bool)>,
    ) {
        let work = marks.work();
        assert!(work < FRESH as usize / 4, "{work} models are too many for one view");
        (self.frame, self.busy) = (self.frame + 1, job_count(work));
        self.jobs.resize_with(self.jobs.len().max(self.busy), Job::default);
        let jobs = &mut self.jobs[..self.busy];
        jobs.iter_mut().zip(marks.shares(self.busy)).for_each(|(job, runs)| job.runs = runs);
        self.kept.iter_mut().for_each(|kept| kept.begin(spaces.len(), &marks.runs, work));
        let input = Input { spaces, marks, assets, camera, cascades, kept: self.kept.as_ref() };
        jobs.par_iter_mut().with_max_len(1).for_each(|job| job.sift(input));

        let (mut moving, mut fresh) = (0, 0);
        self.missing.clear();
        for job in jobs.iter_mut() {
            (job.first_moving, moving) = (moving as u32, moving + job.moving.len());
            if let Some(kept) = &mut self.kept {
                (job.first_fresh, fresh) = (kept.instances.len() as u32, fresh + job.fresh.len());
                kept.instances.extend_from_slice(&job.fresh);
                kept.waste += job.waste;
                for (memo, &(run, row)) in (job.first_fresh + 1..).zip(&job.fresh_rows) {
                    kept.memos(&marks.runs[run])[row].store(memo, Relaxed);
                }
            }
            self.missing.extend(&job.missing);
        }
        self.missing.sort_unstable();
        self.missing.dedup();

        let (jobs, frame) = (&*jobs, self.frame);
        let gather = |(number, pass): (usize, &mut Pass)| pass.gather(jobs, number, frame);
        match jobs {
            [_] => self.passes.iter_mut().enumerate().for_each(gather),
            _ => self.passes.par_iter_mut().enumerate().with_max_len(1).for_each(gather),
        }
        self.triangles = jobs.iter().map(|job| job.triangles).sum();
        let changed = self.passes.iter().filter(|pass| pass.changed_at == frame);
        let slots: usize = changed.map(|pass| size_of_val(&*pass.slots)).sum();
        self.changed_bytes = (slots + (moving + fresh) * size_of::<Instance>()) as u64;
    }

    /// The kept instances, and the number of times that they have started afresh.
    pub fn kept(&self) -> (&[Instance], u64) {
        self.kept.as_ref().map_or((&[], 0), |kept| (&kept.instances, kept.generation))
    }

    /// The frame's moving instances, in pieces.
    #[cfg(feature = "gpu")]
    pub fn moving(&self) -> impl Iterator<Item = &[Instance]> {
        self.jobs[..self.busy].iter().map(|job| &*job.moving)
    }

    pub(super) fn list(&self, list: &mut DrawList) {
        let (Pass { draws, slots, .. }, jobs) = (&self.passes[0], &self.jobs[..self.busy]);
        // Neighbouring slots mostly come from one job, so each thread tries the last job that it found.
        let instance = |last_job: &mut usize, &slot: &u32| {
            let Some(number) = slot.checked_sub(MOVING) else {
                return self.kept().0[slot as usize];
            };
            let of_job =
                |job: &Job| job.moving.get(number.wrapping_sub(job.first_moving) as usize).copied();
            of_job(&jobs[*last_job]).unwrap_or_else(|| {
                *last_job = jobs.partition_point(|job| job.first_moving <= number) - 1;
                of_job(&jobs[*last_job]).expect("each slot has an instance")
            })
        };
        let instances = slots.par_iter().with_min_len(4096).map_with(0, instance);
        instances.collect_into_vec(&mut list.instances);
        list.draws.clone_from(draws);
        list.missing.clone_from(&self.missing);
    }
}

impl Pass {
    /// Joins the jobs' slots for this pass, in drawing order.
    fn gather(&mut self, jobs: &[Job], number: usize, frame: u64) {
        std::mem::swap(&mut self.slots, &mut self.earlier);
        self.slots.clear();
        self.draws.clear();
        self.buckets.clear();
        for (at, job) in jobs.iter().enumerate() {
            self.buckets
                .extend(job.filled[number].iter().map(|&(order, position)| (order, at, position)));
        }
        self.buckets.sort_unstable();

        let Self { draws, slots, translucent, .. } = self;
        let mut close = |Kind { mesh, material, mirrored }, end: usize| match draws.last_mut() {
            Some(last)
                if (last.mesh, last.material, last.mirrored) == (mesh, material, mirrored) =>
            {
                last.instances.end = end as u32;
            }
            last => {
                let start = last.map_or(0, |last| last.instances.end);
                draws.push(Draw { mesh, material, mirrored, instances: start..end as u32 });
            }
        };
        for &(_, job, position) in &self.buckets {
            let (job, bucket) = (&jobs[job], &jobs[job].styles.buckets[position]);
            let joined = bucket.slots[number].iter().map(|&slot| job.joined(slot));
            if number == 0 && !bucket.depths.is_empty() {
                for (&(depth, rank), slot) in bucket.depths.iter().zip(joined) {
                    translucent.push((depth, rank, slot, bucket.kind));
                }
            } else {
                slots.extend(joined);
                close(bucket.kind, slots.len());
            }
        }
        translucent.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        for (_, _, slot, kind) in translucent.drain(..) {
            slots.push(slot);
            close(kind, slots.len());
        }
        if self.slots != self.earlier {
            self.changed_at = frame;
        }
    }
}
