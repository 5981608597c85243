//! The random numbers that belong to a space.

use std::mem::MaybeUninit;

use spaces_ecs::Random;
use spaces_ecs::rand::RngExt;

use crate::lease::sp_space;
use crate::pointers::given;
use crate::status::{Result, SP_INVALID, call, fail, sp_status};

fn draw<T>(
    space: sp_space,
    out: Option<&mut MaybeUninit<T>>,
    number: impl FnOnce(&mut Random) -> T,
) -> Result {
    let (out, mut space) = (given(out, "out")?, space.write()?);
    if space.resource::<Random>().is_none() {
        space.insert_resource(Random::default());
    }
    out.write(number(space.resource_mut().expect("the space has a generator")));
    Ok(())
}

/// Seeds a space's random number generator. Its numbers are the same on every platform and in Rust's `Random`, and its
/// state is forked and saved with the space. All spaces that were never seeded draw the same numbers.
#[unsafe(no_mangle)]
pub extern "C" fn sp_random_seed(space: sp_space, seed: u64) -> sp_status {
    call(|| {
        space.write()?.insert_resource(Random::new(seed));
        Ok(())
    })
}

/// Draws 64 bits.
#[unsafe(no_mangle)]
pub extern "C" fn sp_random_bits(space: sp_space, out: Option<&mut MaybeUninit<u64>>) -> sp_status {
    call(|| draw(space, out, |random| random.random()))
}

/// Draws an integer from `low` to `high`, both included.
#[unsafe(no_mangle)]
pub extern "C" fn sp_random_int(
    space: sp_space,
    low: i64,
    high: i64,
    out: Option<&mut MaybeUninit<i64>>,
) -> sp_status {
    call(|| {
        if low > high {
            return fail(SP_INVALID, format_args!("there is no number from {low} to {high}"));
        }
        draw(space, out, |random| random.random_range(low..=high))
    })
}

/// Draws a number that is at least 0 and less than 1.
#[unsafe(no_mangle)]
pub extern "C" fn sp_random_float(
    space: sp_space,
    out: Option<&mut MaybeUninit<f32>>,
) -> sp_status {
    call(|| draw(space, out, |random| random.random()))
}
