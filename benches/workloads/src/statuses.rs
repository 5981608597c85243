//! The status effects benchmark: marker components are added to and removed from single entities, in ever new
//! combinations. Each addition or removal is a *flip*.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

/// How many markers there are.
pub const MARKERS: usize = 15;
/// How many systems a step has. Number `n` adds 1 to the `Value` of each entity with marker `n % 15`.
pub const SYSTEMS: usize = 64;
/// How many flips are made for each entity before timing starts, so that each library has already created and cached
/// the archetypes.
const WARM_FLIPS: usize = 180;

/// Calls a macro with the names of the markers' types.
#[macro_export]
macro_rules! with_markers {
    ($then:ident) => {
        $then! { M0 M1 M2 M3 M4 M5 M6 M7 M8 M9 M10 M11 M12 M13 M14 }
    };
}

/// One marker going on or off one entity.
#[derive(Clone, Copy)]
pub struct Flip {
    /// The entity's position among those of the world.
    pub entity: usize,
    /// Which marker it is.
    pub marker: usize,
    /// Whether the entity gains it.
    pub on: bool,
}

/// A random sequence of flips, which is the same for every library.
pub struct Flips {
    /// A bit for each marker of each entity.
    worn: Vec<u16>,
    markers: usize,
    random: Pcg32,
}

impl Flips {
    /// Starts with no entity having any of the first `markers` markers.
    pub fn new(entities: usize, markers: usize, seed: u64) -> Self {
        Self { worn: vec![0; entities], markers, random: Pcg32::seed_from_u64(seed) }
    }

    /// The flips of one step. Their number is a tenth of the number of entities.
    #[inline]
    pub fn step(&mut self) -> impl Iterator<Item = Flip> {
        (0..self.worn.len().div_ceil(10)).map(|_| {
            let entity = self.random.random_range(0..self.worn.len());
            let marker = self.random.random_range(0..self.markers);
            self.worn[entity] ^= 1 << marker;
            Flip { entity, marker, on: self.worn[entity] >> marker & 1 != 0 }
        })
    }
}

/// A trial in which each timed step makes some flips and then calls `systems`. It first runs many untimed steps to warm
/// up, of which only the last eight call `systems`.
pub fn trial<World: 'static>(
    entities: usize,
    mut world: World,
    flip: impl Fn(&mut World, Flip) + 'static,
    mut systems: impl FnMut(&mut World) + 'static,
    digest: impl FnMut(&mut World) -> u64 + 'static,
) -> crate::Trial {
    let mut flips = Flips::new(entities, MARKERS, 1);
    for steps_left in (0..10 * WARM_FLIPS).rev() {
        flips.step().for_each(|one| flip(&mut world, one));
        if steps_left < 8 {
            systems(&mut world);
        }
    }
    let step = move |world: &mut World| {
        flips.step().for_each(|one| flip(world, one));
        systems(world);
    };
    crate::Trial::new(world, step, digest)
}
