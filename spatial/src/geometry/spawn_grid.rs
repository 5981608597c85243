//! A game level's bounding box cut into equal cells, called *chunks*, for picking random places away from the players.
//! A chunk is *open* unless it is too near a player.
//!
//! The chunks are equal, so a uniform choice of chunk and then of a point in it is uniform over all
//! open ground.

use glam::{UVec3, Vec3};
use rand::{Rng, RngExt};

use crate::geometry::{Aabb, Outline, Segment};

/// Why a [`SpawnGrid`] could not be made, or could not pick a point.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SpawnError {
    /// The bounds are NaN or infinite, or their minimum is above their maximum on some axis.
    #[error("the spawn area from {} to {} is NaN, infinite or inside out", .0.min, .0.max)]
    InvalidBounds(Aabb),
    /// The size of a chunk is zero, negative or NaN.
    #[error("the chunk size is {0}, but must be above zero")]
    InvalidChunkSize(f32),
    /// The grid would have more than [`SpawnGrid::MAX_CHUNKS`].
    #[error("chunks of size {0} would number more than {max}: make them larger", max = SpawnGrid::MAX_CHUNKS)]
    TooManyChunks(f32),
    /// Every chunk is too near a player, or no point that was tried was accepted.
    #[error("no room to spawn")]
    NoPlace,
}

/// Picks uniform random points in a box, in the chunks that are far enough from every player.
///
/// ```
/// use rand::SeedableRng;
/// use spaces_spatial::{Aabb, SpawnGrid, glam::Vec3};
///
/// let floor = Aabb::from_points([Vec3::new(50.0, 0.0, -50.0), Vec3::new(-50.0, 0.0, 50.0)]);
/// let mut grid = SpawnGrid::new(floor, 10.0)?;
/// let player = Vec3::ZERO;
/// grid.block(player, 25.0);
///
/// let mut rng = rand_pcg::Pcg32::seed_from_u64(7);
/// let place = grid.pick(&mut rng, |point| point.x > 0.0)?;
/// assert!(place.distance(player) >= 25.0 && place.x > 0.0);
/// # Ok::<(), spaces_spatial::SpawnError>(())
/// ```
#[derive(Clone, Debug)]
pub struct SpawnGrid {
    bounds: Aabb,
    counts: UVec3,
    /// The numbers of the open chunks, ascending.
    open: Vec<u32>,
}

impl SpawnGrid {
    /// The most chunks that a grid may have.
    pub const MAX_CHUNKS: u32 = 1 << 20;

    /// How many points [`pick`](Self::pick) tries before it gives up.
    pub const MAX_TRIES: u32 = 256;

    /// Cuts a box into the fewest equal chunks that are at most `chunk_size` along each axis. The
    /// box may be flat. All chunks are open.
    ///
    /// # Errors
    /// The bounds or the size are not valid, or there would be too many chunks.
    pub fn new(bounds: Aabb, chunk_size: f32) -> Result<Self, SpawnError> {
        let size = bounds.max - bounds.min;
        if !bounds.is_valid() || !size.is_finite() {
            return Err(SpawnError::InvalidBounds(bounds));
        }
        if chunk_size.is_nan() || chunk_size <= 0.0 {
            return Err(SpawnError::InvalidChunkSize(chunk_size));
        }
        let counts = (size / chunk_size).ceil().max(Vec3::ONE);
        if counts.element_product() > Self::MAX_CHUNKS as f32 {
            return Err(SpawnError::TooManyChunks(chunk_size));
        }
        let counts = counts.as_uvec3();
        Ok(Self { bounds, counts, open: (0..counts.element_product()).collect() })
    }

    /// Closes every chunk of which any part is nearer to `player` than `distance`. If `player` has a NaN coordinate, no
    /// chunk is closed.
    pub fn block(&mut self, player: Vec3, distance: f32) {
        let mut open = std::mem::take(&mut self.open);
        let near = |chunk: Aabb| chunk.distance_squared(player).sqrt() < distance;
        open.retain(|&chunk| player.is_nan() || !near(self.chunk(chunk)));
        self.open = open;
    }

    /// A uniform random point among those in open chunks that pass `accept`: a point that is inside a room, say, or
    /// out of sight.
    ///
    /// # Errors
    /// [`SpawnError::NoPlace`]: at once if no chunk is open, or else after
    /// [`MAX_TRIES`](Self::MAX_TRIES) points were refused.
    pub fn pick(
        &self,
        rng: &mut (impl Rng + ?Sized),
        mut accept: impl FnMut(Vec3) -> bool,
    ) -> Result<Vec3, SpawnError> {
        let tries = if self.open.is_empty() { 0 } else { Self::MAX_TRIES };
        let mut points = (0..tries).map(|_| {
            let Aabb { min, max } = self.chunk(self.open[rng.random_range(0..self.open.len())]);
            (min + (max - min) * Vec3::from(rng.random::<[f32; 3]>())).min(max)
        });
        points.find(|&point| accept(point)).ok_or(SpawnError::NoPlace)
    }

    /// The edges of every chunk, marked as open or blocked, for a debug view.
    pub fn outlines(&self) -> impl Iterator<Item = Segment> {
        (0..self.counts.element_product()).flat_map(|chunk| {
            let open = self.open.binary_search(&chunk).is_ok();
            let outline = if open { Outline::OpenChunk } else { Outline::BlockedChunk };
            Segment::edges(&self.chunk(chunk), outline)
        })
    }

    fn chunk(&self, number: u32) -> Aabb {
        let UVec3 { x, y, .. } = self.counts;
        let cell = UVec3::new(number % x, number / x % y, number / (x * y)).as_vec3();
        let Aabb { min, max } = self.bounds;
        let size = (max - min) / self.counts.as_vec3();
        Aabb::new((min + size * cell).min(max), (min + size * (cell + 1.0)).min(max))
    }
}
