//! The result of batching one view (a `Stage`): the instances, and the passes that draw them.
//!
//! There is one *pass* for the camera and one for each shadow cascade. A pass draws a list of *slots*, which are
//! indices of instances. So in each frame, a static object uploads four bytes for each pass that it is in, and nothing
//! if that pass's list is unchanged.
//!
//! An instance is either *kept* on the GPU from frame to frame, or *moving*, which means uploaded for this frame only.
//! The rows are divided among parallel *jobs*. Each job collects slots in *buckets*, one for each kind of draw, and
//! this file joins the buckets. A *piece* is the moving instances of one bucket.

use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Zeroable;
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
    animation::JointMatrix,
    assets::{Assets, MissingAsset},
    camera::Camera,
    draw_list::{Draw, DrawList, Instance, PoseStart},
};

/// How many instances one thread copies into a draw list at a time.
const SLOTS_A_TASK: usize = 4096;

#[derive(Default)]
pub(crate) struct Pass {
    /// The draws, whose instance ranges index `slots`.
    pub draws: Vec<Draw>,
    pub slots: Vec<u32>,
    pub poses: Vec<PoseStart>,
    /// The frame in which `slots` last changed.
    pub changed_at: u64,
    /// The previous frame's slots, to detect a change.
    earlier: Vec<u32>,
    /// Scratch memory: for each bucket that is not empty, its sort key, its job and its index in that job.
    buckets: Vec<(BucketOrder, usize, usize)>,
    /// Scratch memory: for each translucent instance, its depth, its rank (which breaks ties in depth), its slot, its
    /// kind, and its index in this list before sorting.
    translucent: Vec<(f32, u64, u32, Kind, u32)>,
    /// Scratch memory: the pose of each posed instance in `translucent`, at that instance's index before sorting.
    translucent_poses: Vec<PoseStart>,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub frame: u64,
    pub passes: [Pass; PASSES],
    /// The kept instances. It is `None` for a `Batcher`, which keeps none.
    pub(super) kept: Option<Kept>,
    /// The jobs from index `busy` on are idle, and are kept to reuse their allocations.
    jobs: Vec<Job>,
    busy: usize,
    /// The buckets that have moving instances, in slot order. Each entry is the bucket's first slot, its job, and its
    /// index in that job.
    pieces: Vec<(u32, usize, usize)>,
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
        (self.frame, self.busy) = (self.frame + 1, job_count(marks.effort()));
        self.jobs.resize_with(self.jobs.len().max(self.busy), Job::default);
        let jobs = &mut self.jobs[..self.busy];
        jobs.iter_mut().zip(marks.shares(self.busy)).for_each(|(job, runs)| job.runs = runs);
        self.kept.iter_mut().for_each(|kept| kept.begin(spaces.len(), &marks.runs, work));
        let input = Input { spaces, marks, assets, camera, cascades, kept: self.kept.as_ref() };
        jobs.par_iter_mut().with_max_len(1).for_each(|job| job.sift(input));

        let (mut moving, mut fresh, mut matrices, mut weights) = (0, 0, 0, 0);
        self.missing.clear();
        self.pieces.clear();
        for (number, job) in jobs.iter_mut().enumerate() {
            job.styles.for_each_moving(|position, bucket| {
                bucket.first_moving = moving as u32;
                self.pieces.push((bucket.first_moving, number, position));
                moving += bucket.moving.len();
            });
            if let Some(kept) = &mut self.kept {
                (job.first_fresh, fresh) = (kept.instances.len() as u32, fresh + job.fresh.len());
                kept.instances.extend_from_slice(&job.fresh);
                kept.waste += job.waste;
                for (memo, &(run, row)) in (job.first_fresh + 1..).zip(&job.fresh_rows) {
                    kept.memos(&marks.runs[run])[row].store(memo, Relaxed);
                }
            }
            job.posed.start =
                PoseStart { joint_matrix: matrices as u32, morph_weight: weights as u32 };
            matrices += job.posed.joint_matrices.len();
            weights += job.posed.morph_weights.len();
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
        let starts: usize = self.passes.iter().map(|pass| size_of_val(&*pass.poses)).sum();
        let poses = starts + matrices * size_of::<JointMatrix>() + weights * size_of::<f32>();
        self.changed_bytes = (slots + (moving + fresh) * size_of::<Instance>() + poses) as u64;
    }

    /// The frame's joint matrices and morph weights, as one pair of slices for each job.
    pub fn poses(&self) -> impl Iterator<Item = (&[JointMatrix], &[f32])> + Clone {
        let jobs = self.jobs[..self.busy].iter();
        jobs.map(|job| (&job.posed.joint_matrices[..], &job.posed.morph_weights[..]))
    }

    /// The kept instances, and the number of times that their list has been cleared.
    pub fn kept(&self) -> (&[Instance], u64) {
        self.kept.as_ref().map_or((&[], 0), |kept| (&kept.instances, kept.generation))
    }

    /// The frame's moving instances, in pieces.
    #[cfg(feature = "gpu")]
    pub fn moving(&self) -> impl Iterator<Item = &[Instance]> + Clone {
        (0..self.pieces.len()).map(|number| self.piece(number).1)
    }

    /// The index of a piece's first instance, and the piece's instances.
    fn piece(&self, number: usize) -> (u32, &[Instance]) {
        let (first, job, position) = self.pieces[number];
        (first, &self.jobs[job].styles.buckets[position].moving)
    }

    pub(super) fn list(&self, list: &mut DrawList) {
        let Pass { draws, slots, poses, .. } = &self.passes[0];
        // Every element is overwritten below, so the list is not cleared first. Only added elements are zeroed.
        list.instances.resize(slots.len(), Instance::zeroed());
        let tasks = list.instances.par_chunks_mut(SLOTS_A_TASK).zip(slots.par_chunks(SLOTS_A_TASK));
        tasks.for_each(|(instances, slots)| self.look_up(slots, instances));
        list.draws.clone_from(draws);
        list.missing.clone_from(&self.missing);
        list.poses.clone_from(poses);
        list.joint_matrices.clear();
        list.morph_weights.clear();
        for (matrices, weights) in self.poses() {
            list.joint_matrices.extend_from_slice(matrices);
            list.morph_weights.extend_from_slice(weights);
        }
    }

    /// Copies into `instances` the instance that each of `slots` refers to.
    fn look_up(&self, slots: &[u32], instances: &mut [Instance]) {
        // Neighbouring slots mostly come from one piece, so the last one found is tried first.
        let (mut first, mut piece) = (0, &[][..]);
        for (instance, &slot) in instances.iter_mut().zip(slots) {
            let Some(number) = slot.checked_sub(MOVING) else {
                *instance = self.kept().0[slot as usize];
                continue;
            };
            if number.wrapping_sub(first) as usize >= piece.len() {
                (first, piece) =
                    self.piece(self.pieces.partition_point(|piece| piece.0 <= number) - 1);
            }
            *instance = piece[(number - first) as usize];
        }
    }
}

impl Pass {
    /// Joins the jobs' slots for this pass, in drawing order.
    fn gather(&mut self, jobs: &[Job], number: usize, frame: u64) {
        std::mem::swap(&mut self.slots, &mut self.earlier);
        self.slots.clear();
        self.draws.clear();
        self.poses.clear();
        self.translucent_poses.clear();
        self.buckets.clear();
        for (at, job) in jobs.iter().enumerate() {
            self.buckets
                .extend(job.filled[number].iter().map(|&(order, position)| (order, at, position)));
        }
        self.buckets.sort_unstable();

        let Self { draws, slots, poses, translucent, translucent_poses, .. } = self;
        // Each draw takes the slots that were added since the previous draw, and also the poses if it is posed.
        let mut close = |Kind { mesh, material, mirrored, posed },
                         slots_end: usize,
                         poses_end: usize| {
            let is_open = draws.last().is_some_and(|last| {
                (last.mesh, last.material, last.mirrored, !last.poses.is_empty())
                    == (mesh, material, mirrored, posed)
            });
            if !is_open {
                let start = draws.last().map_or(0, |last| last.instances.end);
                draws.push(Draw { mesh, material, mirrored, instances: start..start, poses: 0..0 });
            }
            let draw = draws.last_mut().expect("one is open");
            draw.instances.end = slots_end as u32;
            if posed {
                draw.poses = (poses_end - draw.instances.len()) as u32..poses_end as u32;
            }
        };
        for &(_, job, position) in &self.buckets {
            let (job, bucket) = (&jobs[job], &jobs[job].styles.buckets[position]);
            let joined = bucket.slots[number].iter().map(|&slot| job.joined(bucket, slot));
            let joined_poses = bucket.poses[number].iter().map(|own| PoseStart {
                joint_matrix: job.posed.start.joint_matrix + own.joint_matrix,
                morph_weight: job.posed.start.morph_weight + own.morph_weight,
            });
            if number == 0 && !bucket.depths.is_empty() {
                if bucket.kind.posed {
                    translucent_poses.resize(translucent.len(), PoseStart::default());
                    translucent_poses.extend(joined_poses);
                }
                for (&(depth, rank), slot) in bucket.depths.iter().zip(joined) {
                    translucent.push((depth, rank, slot, bucket.kind, translucent.len() as u32));
                }
            } else {
                slots.extend(joined);
                poses.extend(joined_poses);
                close(bucket.kind, slots.len(), poses.len());
            }
        }
        // Sort from back to front, then by rank. The meshes of one character share a rank, so the last key keeps them
        // in the order of their buckets.
        translucent
            .par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then((a.1, a.4).cmp(&(b.1, b.4))));
        for (_, _, slot, kind, order) in translucent.drain(..) {
            slots.push(slot);
            if kind.posed {
                poses.push(translucent_poses[order as usize]);
            }
            close(kind, slots.len(), poses.len());
        }
        if self.slots != self.earlier {
            self.changed_at = frame;
        }
    }
}
