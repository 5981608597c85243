//! What culling hands to sorting: runs of rows, with a bit for each row where not all are visible.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use glam::{Affine3A, Mat3A};
use spaces_ecs::{Parent, Space};
use spaces_spatial::{SpatialIndex, Transform};

use crate::{draw_list::is_mirrored, model::Model};

/// The most rows in a run, and so the grain at which threads share a large table.
pub(super) const RUN_ROWS: usize = 4096;

/// More jobs balance better, and each costs a join.
const JOBS_PER_THREAD: usize = 8;

/// A job of less than this many rows is not worth handing to another thread.
const LEAST_JOB: usize = 2048;

/// How many jobs to cut work on this many rows into. Only one thread would have no use for several.
pub(super) fn job_count(rows: usize) -> usize {
    match rayon::current_num_threads() {
        1 => 1,
        threads => (rows / LEAST_JOB).clamp(1, threads * JOBS_PER_THREAD),
    }
}

/// Empties a list and changes its lifetime. Collecting a vector's own iterator keeps its memory.
pub(super) fn recycle<T, U>(list: Vec<T>) -> Vec<U> {
    list.into_iter().filter_map(|_| None).collect()
}

pub(super) struct Placed<'a> {
    pub space: &'a mut Space,
    pub placement: Affine3A,
}

/// Consecutive rows of a table that has models. At least one of them is visible.
#[derive(Clone)]
pub(super) struct Run {
    pub space: usize,
    pub table: usize,
    pub rows: Range<usize>,
    pub visible: usize,
    /// The list in [`Marks::bits`] and the word in it at which the rows' bits start, unless all
    /// rows are visible.
    pub bits: Option<(usize, usize)>,
}

/// The result of a cull.
#[derive(Default)]
pub(super) struct Marks {
    pub runs: Vec<Run>,
    /// One list for each job of the cull.
    pub bits: Vec<Vec<AtomicU64>>,
}

impl Marks {
    pub fn count(&self) -> usize {
        self.runs.iter().map(|run| run.visible).sum()
    }
}

/// A run with its columns looked up.
pub(super) struct Rows<'a> {
    run: &'a Run,
    placed: &'a Placed<'a>,
    models: &'a [Model],
    bits: Option<&'a [AtomicU64]>,
}

impl<'a> Rows<'a> {
    #[inline]
    pub fn new(run: &'a Run, spaces: &'a [Placed<'a>], marks: &'a Marks) -> Self {
        let placed = &spaces[run.space];
        let models = placed.space.table(run.table).and_then(|table| table.column());
        let bits =
            run.bits.map(|(list, word)| &marks.bits[list][word..][..run.rows.len().div_ceil(64)]);
        Self {
            run,
            placed,
            models: models.expect("the space has not changed since the cull"),
            bits,
        }
    }

    /// Visits each visible row, in order.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, &Model)) {
        let rows = self.run.rows.clone();
        let Some(bits) = self.bits else {
            return rows.clone().zip(&self.models[rows]).for_each(|(row, model)| visit(row, model));
        };
        for (first, word) in rows.step_by(64).zip(bits) {
            let mut word = word.load(Relaxed);
            while word != 0 {
                let row = first + word.trailing_zeros() as usize;
                visit(row, &self.models[row]);
                word &= word - 1;
            }
        }
    }

    /// Visits each visible row, in order, with its place in the world and whether that mirrors it.
    #[inline(always)]
    pub fn for_each_placed(&self, mut visit: impl FnMut(&Model, Affine3A, bool)) {
        let Placed { space, placement } = self.placed;
        let table = space.table(self.run.table).expect("the run's table was found before");
        let transforms = table.column::<Transform>().unwrap_or_default();
        let local = |row: usize| transforms.get(row).unwrap_or(&Transform::IDENTITY);
        // A rotation never mirrors, so this need not wait for the matrix.
        let mirrors = |row: usize| local(row).scale.element_product() < 0.0;
        if table.column::<Parent>().is_some() {
            let index = space.resource::<SpatialIndex>().expect("culling updated the index");
            self.for_each(|row, model| {
                let entity = table.entities().get(row).expect("the row is in the table");
                let world = *placement * index.world_transform(entity, local(row));
                visit(model, world, is_mirrored(&world));
            });
        } else if placement.matrix3 == Mat3A::IDENTITY {
            let offset = placement.translation;
            self.for_each(
                #[inline(always)]
                |row, model| {
                    let mut world = local(row).to_affine();
                    world.translation += offset;
                    visit(model, world, mirrors(row));
                },
            );
        } else {
            let (placement, flipped) = (*placement, is_mirrored(placement));
            self.for_each(
                #[inline(always)]
                |row, model| {
                    visit(model, placement * local(row).to_affine(), mirrors(row) != flipped)
                },
            );
        }
    }
}
