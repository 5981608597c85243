//! Random numbers that belong to a space.

use std::convert::Infallible;

use rand::{SeedableRng, TryRng};
use rand_pcg::Pcg32;
use serde::{Deserialize, Serialize};
use spaces_derive::Component;

/// A seeded generator that gives the same numbers on every platform. As a resource, it forks and
/// saves with its space. Its methods are those of [`rand::RngExt`], which the prelude brings in.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// let mut dice = Random::new(7);
/// let mut same = dice.clone();
/// assert_eq!(dice.random_range(1..=6), same.random_range(1..=6));
/// ```
#[derive(Component, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Random(Pcg32);

impl Random {
    /// A generator whose numbers follow from `seed` alone.
    pub fn new(seed: u64) -> Self {
        Self(Pcg32::seed_from_u64(seed))
    }
}

impl Default for Random {
    fn default() -> Self {
        Self::new(0)
    }
}

impl TryRng for Random {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.0.try_next_u32()
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0.try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.try_fill_bytes(bytes)
    }
}
