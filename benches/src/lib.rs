//! The list of benchmarks, each a *row* of the comparison table, and Spaces' implementation of each.
//!
//! `cargo bench` runs that implementation under criterion, and the program `spaces-compare` runs it beside the *peers*,
//! the libraries that Spaces is compared with. The jobs themselves are defined in `spaces-workloads`, and the peers'
//! implementations in `spaces-peers`.

pub mod matrix;
mod ours;
mod rows;
mod shapes;

pub use ours::SPACES;
pub use rows::{Measure, ROWS, Row};
pub use shapes::{Gauge, SHAPES, Shape};

/// Starts rayon's global pool with the calling thread as one of its workers, so that handing work to the pool does not
/// put the caller to sleep. The pool has `threads` threads, or one for each core if that is 0.
///
/// # Errors
/// Rayon's global pool has already started, or its threads cannot be made.
pub fn join_pool(threads: usize) -> Result<(), rayon::ThreadPoolBuildError> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()
}
