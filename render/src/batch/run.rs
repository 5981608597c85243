//! The result of a cull: *runs*, which are ranges of consecutive rows of one table. A run that is only partly visible
//! also has a bit for each row. The runs are then divided among parallel *jobs* to be batched.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use glam::{Affine3A, Mat3A, Vec3A, Vec4};
use spaces_ecs::{Component, Parent, Space, TableView};
use spaces_spatial::{SpatialIndex, Transform};

use crate::{draw_list::is_mirrored, lighting::PlacedLight, model::Model};

/// The most rows in a run, and so the unit in which a large table is divided among threads.
pub(super) const RUN_ROWS: usize = 4096;

/// The most rows in a run of characters. It is a multiple of 64, so that each run's bits start at a word boundary.
pub(super) const CHARACTER_RUN_ROWS: usize = 64;

/// Posing a character takes about as long as this many other rows.
const CHARACTER_EFFORT: usize = 32;

/// More jobs balance the load better, but each job's results must be merged.
const JOBS_PER_THREAD: usize = 8;

/// A job of less than this many rows is not worth handing to another thread.
const LEAST_JOB: usize = 2048;

/// The number of jobs into which to divide work on `rows` rows. With a single thread there is one job.
pub(super) fn job_count(rows: usize) -> usize {
    match rayon::current_num_threads() {
        1 => 1,
        threads => (rows / LEAST_JOB).clamp(1, threads * JOBS_PER_THREAD),
    }
}

/// Empties a vector and changes the lifetime in its element type, keeping its allocation. This works because `collect`
/// reuses the buffer of a vector's `into_iter`.
pub(super) fn recycle<T, U>(list: Vec<T>) -> Vec<U> {
    list.into_iter().filter_map(|_| None).collect()
}

pub(super) struct Placed<'a> {
    pub space: &'a mut Space,
    pub placement: Affine3A,
}

/// A subset of the rows of a run: those that are visible, or those that cast shadows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cover {
    None,
    All,
    /// The rows whose bit is set. The bits start at index `word` of the list `list` in [`Marks::bits`].
    Bits {
        list: usize,
        word: usize,
    },
}

/// Consecutive rows of a table that has models. At least one of them is visible or casts a shadow.
#[derive(Clone)]
pub(super) struct Run {
    pub space: usize,
    pub table: usize,
    pub rows: Range<usize>,
    pub seen: Cover,
    pub visible: usize,
    pub casts: Cover,
    pub casters: usize,
    /// Whether the rows are characters.
    pub is_animated: bool,
}

impl Run {
    fn effort(&self) -> usize {
        self.visible.max(self.casters) * if self.is_animated { CHARACTER_EFFORT } else { 1 }
    }
}

/// The result of a cull.
#[derive(Default)]
pub(super) struct Marks {
    pub runs: Vec<Run>,
    /// One list for each job of the cull.
    pub bits: Vec<Vec<AtomicU64>>,
    pub lights: Vec<PlacedLight>,
}

impl Marks {
    pub fn count(&self) -> usize {
        self.runs.iter().map(|run| run.visible).sum()
    }

    /// About how many rows there are to go through.
    pub fn work(&self) -> usize {
        self.runs.iter().map(|run| run.visible.max(run.casters)).sum()
    }

    /// Like [`work`](Self::work), but a character counts as several rows, since posing it is expensive.
    pub fn effort(&self) -> usize {
        self.runs.iter().map(Run::effort).sum()
    }

    /// Divides the runs into `count` consecutive ranges of about equal effort.
    pub fn shares(&self, count: usize) -> impl Iterator<Item = Range<usize>> {
        let (share, mut end, mut rows) = (self.effort().div_ceil(count), 0, 0);
        (1..=count).map(move |number| {
            let start = end;
            while rows < share * number
                && let Some(run) = self.runs.get(end)
            {
                (rows, end) = (rows + run.effort(), end + 1);
            }
            start..end
        })
    }

    /// The bits of `cover` for the 64 rows that start `64 * offset` rows into a run. Bits past the run's end may be
    /// set.
    #[inline(always)]
    fn word(&self, cover: Cover, offset: usize) -> u64 {
        match cover {
            Cover::None => 0,
            Cover::All => u64::MAX,
            Cover::Bits { list, word } => self.bits[list][word + offset].load(Relaxed),
        }
    }
}

/// A row that the cull found, and whether it is visible, may cast a shadow into view, or both.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub number: usize,
    pub is_seen: bool,
    pub casts: bool,
}

/// A row's world transform. Computing its matrix can cost more than all the rest of batching the row, so it is computed
/// only on demand.
#[derive(Clone, Copy)]
pub(super) struct Pose<'a> {
    pub origin: Vec3A,
    pub mirrored: bool,
    axes: Axes<'a>,
}

#[derive(Clone, Copy)]
enum Axes<'a> {
    Of(&'a Transform),
    Known(Mat3A),
}

impl<'a> Pose<'a> {
    #[inline(always)]
    pub fn of(world: Affine3A) -> Self {
        Self {
            origin: world.translation,
            mirrored: is_mirrored(&world),
            axes: Axes::Known(world.matrix3),
        }
    }

    #[inline(always)]
    fn shifted(local: &'a Transform, offset: Vec3A) -> Self {
        Self {
            origin: Vec3A::from(local.translation) + offset,
            mirrored: mirrors(local),
            axes: Axes::Of(local),
        }
    }

    /// The square of half the longest diagonal that a box of this half size has in the world.
    #[inline(always)]
    pub fn radius_squared(&self, half_size: Vec3A) -> f32 {
        match self.axes {
            Axes::Of(local) => (Vec3A::from(local.scale) * half_size).length_squared(),
            Axes::Known(axes) => {
                // Below a parent the axes may be sheared, and then the four diagonals differ.
                let (x, y) = (axes.x_axis * half_size.x, axes.y_axis * half_size.y);
                let z = axes.z_axis * half_size.z;
                let longer = |base: Vec3A| base.length_squared() + 2.0 * base.dot(z).abs();
                longer(x + y).max(longer(x - y)) + z.length_squared()
            }
        }
    }

    /// Where a point of the row's mesh is in the world.
    #[inline(always)]
    pub fn place(&self, point: Vec3A) -> Vec3A {
        match self.axes {
            Axes::Of(local) => {
                // This formula rotates by a quaternion of any length.
                let (rotation, scaled) =
                    (Vec4::from(local.rotation), Vec3A::from(local.scale) * point);
                let axis = Vec3A::from_vec4(rotation);
                let across = axis.cross(scaled);
                let turn = across * rotation.w + axis.cross(across);
                self.origin + scaled + turn * (2.0 / rotation.length_squared())
            }
            Axes::Known(axes) => self.origin + axes * point,
        }
    }

    #[inline(always)]
    pub fn world(&self) -> Affine3A {
        let matrix3 = match self.axes {
            Axes::Of(local) => local.to_affine().matrix3,
            Axes::Known(axes) => axes,
        };
        Affine3A { matrix3, translation: self.origin }
    }
}

/// Whether a transform mirrors. A rotation never does, so this needs no matrix.
#[inline(always)]
fn mirrors(local: &Transform) -> bool {
    local.scale.element_product() < 0.0
}

/// A run with its columns looked up.
pub(super) struct Rows<'a> {
    run: &'a Run,
    placed: &'a Placed<'a>,
    table: TableView<'a>,
    models: &'a [Model],
    transforms: &'a [Transform],
    marks: &'a Marks,
}

impl<'a> Rows<'a> {
    #[inline]
    pub fn new(run: &'a Run, spaces: &'a [Placed<'a>], marks: &'a Marks) -> Self {
        let placed = &spaces[run.space];
        let table =
            placed.space.table(run.table).expect("the space has not changed since the cull");
        let (models, transforms) =
            (table.column().unwrap_or_default(), table.column().unwrap_or_default());
        Self { run, placed, table, models, transforms, marks }
    }

    /// The table's column of `T`, or an empty slice if it has none.
    pub fn column<T: Component>(&self) -> &'a [T] {
        self.table.column().unwrap_or_default()
    }

    /// The key that orders translucent rows of equal depth: the position of its space in the frame's list, and then its
    /// entity's index. Unlike its table and row, that stays the same for as long as the entity lives.
    #[inline]
    pub fn rank(&self, row: Row) -> u64 {
        (self.run.space as u64) << 32 | u64::from(self.table.entities().indices()[row.number])
    }

    /// Visits each row that was found, in order.
    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(Row, &Model)) {
        let Run { ref rows, seen, casts, .. } = *self.run;
        if (seen, casts) == (Cover::All, Cover::None) {
            let row = |number| Row { number, is_seen: true, casts: false };
            return rows
                .clone()
                .zip(&self.models[rows.clone()])
                .for_each(|(at, model)| visit(row(at), model));
        }
        for (offset, first) in rows.clone().step_by(64).enumerate() {
            let (seen, casts) = (self.marks.word(seen, offset), self.marks.word(casts, offset));
            let mut word = (seen | casts) & u64::MAX >> 64usize.saturating_sub(rows.end - first);
            while word != 0 {
                let bit = word.trailing_zeros();
                let (number, has) = (first + bit as usize, |word: u64| word >> bit & 1 != 0);
                visit(Row { number, is_seen: has(seen), casts: has(casts) }, &self.models[number]);
                word &= word - 1;
            }
        }
    }

    /// Visits each row that was found, in order, with its world transform.
    #[inline(always)]
    pub fn for_each_placed(&self, mut visit: impl FnMut(Row, &Model, Pose<'_>)) {
        let Placed { space, placement } = self.placed;
        let Self { table, transforms, .. } = *self;
        let local = |row: Row| transforms.get(row.number).unwrap_or(&Transform::IDENTITY);
        if table.column::<Parent>().is_some() {
            let index = space.resource::<SpatialIndex>().expect("culling updated the index");
            self.for_each(|row, model| {
                let entity = table.entities().get(row.number).expect("the row is in the table");
                let world = index.last_world_transform(entity).expect("the entity has a parent");
                visit(row, model, Pose::of(*placement * world));
            });
        } else if placement.matrix3 == Mat3A::IDENTITY {
            let offset = placement.translation;
            self.for_each(
                #[inline(always)]
                |row, model| visit(row, model, Pose::shifted(local(row), offset)),
            );
        } else {
            let (placement, flipped) = (*placement, is_mirrored(placement));
            self.for_each(
                #[inline(always)]
                |row, model| {
                    let pose = Pose::of(placement * local(row).to_affine());
                    visit(row, model, Pose { mirrored: mirrors(local(row)) != flipped, ..pose });
                },
            );
        }
    }
}
