//! Running many queries against a spatial index at once, on all threads.

use std::fmt;
use std::ops::Index;

use rayon::prelude::*;

use crate::scene::Found;

/// How many queries a thread takes at a time.
const BATCH: usize = 256;

/// What each query of a [`query_each`](crate::SpatialIndex::query_each) found: `answers[n]` is the slice
/// for the query at position `n`. Keep one between frames: once it has grown, it allocates nothing.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Answers, Bounds, SpatialIndex, Sphere, Transform, glam::Vec3, update_index};
///
/// let mut field = Space::new("field");
/// let sheep = field.spawn((Transform::from_translation(Vec3::X * 9.0), Bounds::default()));
/// update_index(&mut field);
///
/// let index = field.resource::<SpatialIndex>().unwrap();
/// let spheres = [Sphere::new(Vec3::ZERO, 1.0), Sphere::new(Vec3::ZERO, 20.0)];
/// let mut answers = Answers::new();
/// index.query_each(&spheres, &mut answers, SpatialIndex::query_sphere);
/// assert!(answers[0].is_empty());
/// assert_eq!(answers[1], [sheep]);
/// ```
pub struct Answers<Id> {
    /// One batch for every `BATCH` queries. Batches beyond those that hold the first `len` queries are unused, and are
    /// kept so that their allocations can be reused.
    batches: Vec<Batch<Id>>,
    len: usize,
}

/// The results of up to `BATCH` consecutive queries. It is aligned so that two threads never write to one cache line.
#[repr(align(128))]
struct Batch<Id> {
    found: Found<Id>,
    /// For each query, the position in `found.ids` at which its results end.
    ends: Vec<usize>,
}

impl<Id> Answers<Id> {
    /// No answers yet. Allocates nothing.
    pub const fn new() -> Self {
        Self { batches: Vec::new(), len: 0 }
    }

    /// What each query found, in the order of the queries.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Id]> {
        (0..self.len).map(|query| &self[query])
    }

    pub(super) fn fill<Q: Sync>(&mut self, queries: &[Q], ask: impl Fn(&Q, &mut Found<Id>) + Sync)
    where
        Id: Send,
    {
        let count = queries.len().div_ceil(BATCH).max(self.batches.len());
        self.batches.resize_with(count, || Batch { found: Found::new(), ends: Vec::new() });
        self.len = 0;
        self.batches.par_iter_mut().zip(queries.par_chunks(BATCH)).for_each(|(batch, queries)| {
            batch.found.clear();
            batch.ends.clear();
            for query in queries {
                ask(query, &mut batch.found);
                batch.ends.push(batch.found.ids.len());
            }
        });
        self.len = queries.len();
    }
}

impl<Id> Index<usize> for Answers<Id> {
    type Output = [Id];

    #[inline]
    #[track_caller]
    fn index(&self, query: usize) -> &[Id] {
        assert!(query < self.len, "there is no query {query} among {}", self.len);
        let (Batch { found, ends }, at) = (&self.batches[query / BATCH], query % BATCH);
        &found.ids[at.checked_sub(1).map_or(0, |before| ends[before])..ends[at]]
    }
}

impl<Id> Default for Answers<Id> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Id: fmt::Debug> fmt::Debug for Answers<Id> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
