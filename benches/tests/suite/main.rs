//! Guards for the benchmark results that need no clock.

#[cfg(feature = "peers")]
mod against_flecs;
mod allocations;
mod footprint;
mod results;

use spaces_benches::SPACES;
use spaces_workloads::{Job, Trial, Work, heap};

#[global_allocator]
static ALLOCATOR: heap::Counting = heap::Counting;

fn ours(job: Job, spaces: usize, entities: usize) -> Trial {
    (SPACES.trials)(Work { job, spaces, entities }).swap_remove(0)
}
