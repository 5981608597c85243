//! One of the parallel *jobs* that batch a view. It goes through its share of the culled rows once, chooses each row's
//! level of detail, and adds the row's *slot* (the index of its instance) to each *pass* that draws it. There is a pass
//! for the camera and one for each shadow cascade.
//!
//! A *style* is what the job caches about a pair of mesh and material, and its *buckets* collect the slots; see
//! `styles.rs`. An instance is either *kept* on the GPU between frames, or *moving* and uploaded for this frame only;
//! see `kept.rs`.

use std::ops::Range;

use glam::Vec3A;

use super::{
    cascades::Cascades,
    characters::Posed,
    kept::{FRESH, Home, Kept, MOVING},
    run::{Marks, Placed, Rows},
    styles::{Bucket, BucketOrder, PASSES, Styles},
};
use crate::{
    animation::Poser,
    assets::{Assets, MissingAsset},
    camera::{Camera, Lens},
    draw_list::Instance,
};

/// What all the jobs of a frame read.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub spaces: &'a [Placed<'a>],
    pub marks: &'a Marks,
    pub assets: &'a Assets,
    pub camera: &'a Camera,
    /// The shadow cascades, and whether to cull by them.
    pub cascades: Option<(&'a Cascades, bool)>,
    /// The instances that stay on the GPU. If it is `None`, every instance counts as moving.
    pub kept: Option<&'a Kept>,
}

/// Computes depth and size on screen in the camera's view.
#[derive(Clone, Copy)]
pub(super) struct Screen {
    eye: Vec3A,
    forward: Vec3A,
    /// The squared half-height of the view is `spread` times the squared distance, plus `fixed`.
    spread: f32,
    fixed: f32,
}

impl Screen {
    fn new(camera: &Camera) -> Self {
        let (spread, fixed) = match camera.lens {
            Lens::Perspective { fov_y, .. } => ((fov_y / 2.0).tan().powi(2), 0.0),
            Lens::Orthographic { height, .. } => (0.0, (height / 2.0).powi(2)),
        };
        Self { eye: camera.placement.translation, forward: camera.forward().into(), spread, fixed }
    }

    /// The square of half the view's height at a point.
    #[inline(always)]
    pub fn half_view(&self, point: Vec3A) -> f32 {
        self.spread * point.distance_squared(self.eye) + self.fixed
    }

    #[inline(always)]
    pub fn depth(&self, point: Vec3A) -> f32 {
        // Adding zero turns -0 into 0, which `total_cmp` would tell apart.
        (point - self.eye).dot(self.forward) + 0.0
    }
}

/// One thread's share of a batch. It is aligned so that two threads never write to one cache line.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Job {
    pub runs: Range<usize>,
    pub styles: Styles,
    /// The instances to be kept from now on.
    pub fresh: Vec<Instance>,
    /// For each instance in `fresh`, the index of its run in `Marks::runs`, and its row.
    pub fresh_rows: Vec<(usize, usize)>,
    /// How many kept instances have started to move.
    pub waste: usize,
    /// The number of triangles in the camera's pass.
    pub triangles: u64,
    /// For each pass, the sort key and the index of each bucket that is not empty.
    pub filled: [Vec<(BucketOrder, usize)>; PASSES],
    pub missing: Vec<MissingAsset>,
    /// The index of this job's first `fresh` instance, once all jobs' lists are concatenated.
    pub first_fresh: u32,
    pub posed: Posed,
    pub poser: Poser,
}

impl Job {
    pub fn sift(&mut self, input: Input<'_>) {
        let Input { spaces, marks, assets, camera, cascades, kept } = input;
        self.styles.begin(assets);
        self.fresh.clear();
        self.fresh_rows.clear();
        self.waste = 0;
        self.posed.clear();
        let screen = Screen::new(camera);
        for (number, run) in self.runs.clone().zip(&marks.runs[self.runs.clone()]) {
            let rows = Rows::new(run, spaces, marks);
            if run.is_animated {
                self.sift_characters(&rows, input, screen);
                continue;
            }
            let kept = kept.map(|kept| (kept, kept.memos(run)));
            rows.for_each_placed(
                #[inline(always)]
                |row, model, pose| {
                    let (style, buckets) = self.styles.of(model, assets);
                    if style.is_simple && kept.is_none() && cascades.is_none() {
                        // A simple style (opaque, with no levels of detail) needs no size on screen and no depth. With
                        // no shadow passes, the row must be visible to the camera.
                        let bucket = &mut buckets[style.buckets.start + usize::from(pose.mirrored)];
                        bucket.slots[0].push(MOVING | bucket.moving.len() as u32);
                        return bucket.moving.push(Instance::new(&pose.world(), model.color));
                    }
                    let squared = pose.radius_squared(style.half_size);
                    let center =
                        if style.is_centered { pose.origin } else { pose.place(style.center) };
                    let half_view = screen.half_view(center);
                    if squared < style.least * half_view || !style.is_whole() {
                        return;
                    }
                    let mut shadows = match cascades {
                        Some((cascades, cull)) if row.casts && style.casts => {
                            let radius = squared.sqrt();
                            let reached =
                                if cull { cascades.reached_by(center, radius) } else { !0 };
                            cascades.showing(radius) & reached
                        }
                        _ => 0,
                    };
                    if shadows == 0 && !row.is_seen {
                        return;
                    }

                    let level = style.level(squared, half_view);
                    let bucket =
                        &mut buckets[style.buckets.start + 2 * level + usize::from(pose.mirrored)];
                    let world = pose.world();
                    let instance = || Instance::new(&world, model.color);
                    let home = kept
                        .map(|(kept, memos)| kept.home(&memos[row.number], &world, model.color));
                    let slot = match home.unwrap_or(Home::Moving(false)) {
                        Home::Kept(slot) => slot,
                        Home::Fresh => {
                            self.fresh.push(instance());
                            self.fresh_rows.push((number, row.number));
                            FRESH | (self.fresh.len() as u32 - 1)
                        }
                        Home::Moving(was_kept) => {
                            self.waste += usize::from(was_kept);
                            bucket.moving.push(instance());
                            MOVING | (bucket.moving.len() as u32 - 1)
                        }
                    };
                    if row.is_seen {
                        bucket.slots[0].push(slot);
                        if style.blends {
                            bucket.depths.push((screen.depth(center), rows.rank(row)));
                        }
                    }
                    while shadows != 0 {
                        bucket.slots[1 + shadows.trailing_zeros() as usize].push(slot);
                        shadows &= shadows - 1;
                    }
                },
            );
        }
        self.take_stock();
    }

    /// Counts the triangles, and lists the non-empty buckets and the missing assets, while the buckets are still in
    /// this thread's CPU cache.
    fn take_stock(&mut self) {
        self.triangles = 0;
        self.filled.iter_mut().for_each(Vec::clear);
        for (position, bucket) in self.styles.used_buckets() {
            self.triangles += bucket.triangles as u64 * bucket.slots[0].len() as u64;
            for (filled, slots) in self.filled.iter_mut().zip(&bucket.slots) {
                filled.extend((!slots.is_empty()).then_some((bucket.order, position)));
            }
        }
        self.missing.clear();
        self.missing.extend(self.styles.missing());
        self.missing.extend(&self.posed.missing);
    }

    /// Converts a slot from the job's own numbering to that of the whole stage.
    #[inline(always)]
    pub fn joined(&self, bucket: &Bucket, slot: u32) -> u32 {
        let moving = if slot & MOVING != 0 { bucket.first_moving } else { 0 };
        let fresh = if slot & FRESH != 0 { self.first_fresh } else { 0 };
        (slot & !FRESH) + moving + fresh
    }
}
