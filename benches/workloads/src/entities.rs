//! The components of the ECS benchmarks, their initial values, and the operations on them.
//!
//! A *contender* is a library that is measured, and a `Trial` is one of its ways of doing a benchmark. A *digest* is a
//! hash of the outcome, on which all contenders must agree.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg32;

/// The length of a simulation step, in seconds.
pub const SECONDS: f32 = 1.0 / 64.0;
/// How many entities one run of [`Job::Transfer`](crate::Job::Transfer) moves.
pub const TRAVELLERS: usize = 1000;
/// The total size of the four components of a standard entity, which `components!` defines.
pub const STANDARD_BYTES: usize = 100;

/// Defines the components with a contender's own derive, and the functions on them.
///
/// The standard entity is a `Matrix`, a `Position`, a `Velocity` and a `Spin`.
#[macro_export]
macro_rules! components {
    ($($derive:path)?) => {
        $crate::components!(@types [$($derive)?]
            Matrix($crate::glam::Mat4) Position($crate::glam::Vec3) Velocity($crate::glam::Vec3)
            Spin($crate::glam::Vec3) Value(f32) A(f32) B(f32) C(f32) D(f32) E(f32)
        );

        #[allow(dead_code, reason = "not every contender names it")]
        type Standard = (Matrix, Position, Velocity, Spin);

        #[inline(always)]
        fn standard(i: usize) -> Standard {
            use $crate::glam::{Mat4, Vec3};
            let matrix = const { Mat4::from_cols_array(&$crate::entities::TURN) };
            let position = Vec3::new(i as i32 as f32, 1.0, 2.0);
            (Matrix(matrix), Position(position), Velocity(Vec3::new(1.0, 0.5, -2.0)), Spin(Vec3::ONE))
        }

        fn letters(i: usize) -> (A, B, C, D, E) {
            let i = i as f32;
            (A(i), B(i + 0.125), C(i + 0.25), D(i + 0.5), E(i + 0.75))
        }

        #[allow(dead_code, reason = "not every contender takes part in every job")]
        #[inline(always)]
        fn accelerate(velocity: &mut Velocity, spin: &Spin, seconds: f32) {
            velocity.0 += spin.0 * seconds;
        }

        #[allow(dead_code, reason = "as above")]
        #[inline(always)]
        fn advance(position: &mut Position, velocity: &Velocity, seconds: f32) {
            position.0 += velocity.0 * seconds;
        }

        #[allow(dead_code, reason = "as above")]
        #[inline(always)]
        fn place(matrix: &mut Matrix, position: &Position) {
            matrix.0.w_axis = position.0.extend(1.0);
        }

        #[inline(always)]
        fn invert(matrix: &mut Matrix) {
            for _ in 0..100 {
                matrix.0 = matrix.0.inverse();
            }
        }

        fn hash_standard((m, p, v, s): (&Matrix, &Position, &Velocity, &Spin)) -> u64 {
            let vectors = [p.0, v.0, s.0].map(|vector| vector.to_array());
            $crate::entities::hash(m.0.to_cols_array().iter().chain(vectors.as_flattened()))
        }
    };
    (@types $derive:tt $($Name:ident($Inner:ty))*) => {
        $($crate::components!(@type $derive $Name($Inner));)*
    };
    (@type [$($derive:path)?] $Name:ident($Inner:ty)) => {
        #[derive(Clone, Copy $(, $derive)?)]
        struct $Name($Inner);
    };
}

/// Runs a block once for each number below 4, or below 26. The number is a constant, so the block can use it as a const
/// generic argument to get a different type each time.
#[macro_export]
macro_rules! for_kinds {
    ($N:ident in 4 $body:block) => { $crate::for_kinds!(@ $N $body 0 1 2 3) };
    ($N:ident in 26 $body:block) => {
        $crate::for_kinds!(@ $N $body 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25)
    };
    (@ $N:ident $body:block $($n:literal)*) => {{ $({ const $N: usize = $n; $body })* }};
}

/// The matrix that every entity starts with.
pub const TURN: [f32; 16] =
    [0.6, 0.8, 0.0, 0.0, -0.8, 0.6, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 2.0, 3.0, 1.0];

/// Divides the numbers `0..entities` evenly among `kinds` archetypes, and returns those of archetype `kind`.
pub fn share(entities: usize, kind: usize, kinds: usize) -> std::ops::Range<usize> {
    entities * kind / kinds..entities * (kind + 1) / kinds
}

/// Like `share` with four archetypes, except that a space of up to 16 entities has them all in the first. Returns
/// `None` for an archetype that is not used.
pub fn step_share(entities: usize, kind: usize) -> Option<std::ops::Range<usize>> {
    let kinds = if entities <= 16 { 1 } else { 4 };
    (kind < kinds).then(|| share(entities, kind, kinds))
}

/// The trial of [`Job::Gather`](crate::Job::Gather). `gather` appends a world's positions to an array, and `scatter`
/// takes them from the front of one.
pub fn gathering<World: 'static, Position: 'static>(
    worlds: Vec<World>,
    mut gather: impl FnMut(&mut World, &mut Vec<Position>) + 'static,
    mut scatter: impl FnMut(&mut World, &mut std::slice::Iter<'_, Position>) + 'static,
    digest: impl Fn(&mut World) -> u64 + 'static,
) -> crate::Trial {
    let mut array = Vec::new();
    let run = move |worlds: &mut Vec<World>| {
        array.clear();
        worlds.iter_mut().for_each(|world| gather(world, &mut array));
        array.reverse();
        let mut positions = array.iter();
        worlds.iter_mut().for_each(|world| scatter(world, &mut positions));
    };
    crate::Trial::new(worlds, run, move |worlds| worlds.iter_mut().map(&digest).fold(0, mix))
}

/// Shuffles `items` with a fixed seed, so that every contender gets the same order.
pub fn shuffled<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.shuffle(&mut Pcg32::seed_from_u64(1));
    items
}

/// The state of the transfer benchmark: two worlds, and the handles of all entities. The next to be moved are the
/// `TRAVELLERS` handles from `first` on.
pub struct Journey<World, Handle> {
    home: World,
    away: World,
    handles: Vec<Handle>,
    first: usize,
}

impl<World: Default + 'static, Handle: 'static> Journey<World, Handle> {
    /// Times `travel`, which moves entities between two worlds and updates their handles.
    pub fn trial(
        (home, handles): (World, Vec<Handle>),
        travel: impl Fn(&mut World, &mut World, &mut [Handle]) + Copy + 'static,
        digest: fn(&mut World) -> u64,
    ) -> crate::Trial {
        crate::Trial::one_way(
            Self { home, away: World::default(), handles: shuffled(handles), first: 0 },
            move |journey| {
                travel(
                    &mut journey.home,
                    &mut journey.away,
                    &mut journey.handles[journey.first..][..TRAVELLERS],
                )
            },
            move |journey| {
                travel(
                    &mut journey.away,
                    &mut journey.home,
                    &mut journey.handles[journey.first..][..TRAVELLERS],
                );
                // Returning entities are appended to their table, so reusing the same order would soon move only
                // adjacent rows. Go on to the next handles, and reshuffle once all have been used.
                journey.first = (journey.first + TRAVELLERS) % journey.handles.len();
                if journey.first == 0 {
                    journey.handles = shuffled(journey.handles.drain(..));
                }
            },
            move |journey| mix(digest(&mut journey.home), digest(&mut journey.away)),
        )
    }
}

/// Combines two digests. The result depends on their order.
#[inline]
pub fn mix(earlier: u64, later: u64) -> u64 {
    (earlier.rotate_left(23) ^ later).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A digest of the bits of some floats, in order.
pub fn hash<'a>(floats: impl IntoIterator<Item = &'a f32>) -> u64 {
    let sum = floats.into_iter().fold(0, |sum, float| mix(sum, float.to_bits().into()));
    mix(sum, sum >> 32)
}

/// Combines digests. The result does not depend on their order.
pub fn total(digests: impl IntoIterator<Item = u64>) -> u64 {
    digests.into_iter().fold(0, u64::wrapping_add)
}

/// The trial of [`Job::Relations`](crate::Job::Relations). `run` is given the world, the sources and the targets. It
/// must link each source to a target, list each target's sources, despawn the targets, and return how many sources it
/// listed. `linked` counts the sources that still have a target.
pub fn relating<World: 'static, Handle: 'static>(
    (mut world, sources): (World, Vec<Handle>),
    spawn: fn(&mut World) -> Handle,
    mut run: impl FnMut(&mut World, &[Handle], &[Handle]) -> usize + 'static,
    linked: fn(&mut World) -> usize,
) -> crate::Trial {
    let targets = Vec::from_iter((0..sources.len().div_ceil(100)).map(|_| spawn(&mut world)));
    crate::Trial::one_way(
        (world, targets, 0),
        move |(world, targets, listed)| *listed = run(world, &sources, targets),
        move |(world, targets, _)| targets.fill_with(|| spawn(world)),
        move |(world, _, listed)| mix(*listed as u64, linked(world) as u64),
    )
}
