//! The benchmark rows, and Spaces' side of each.
//!
//! `cargo bench` runs that side under criterion, and the program `spaces-compare` runs it beside
//! the peers. The jobs themselves are in `spaces-workloads`, and the peers in `spaces-peers`.

pub mod matrix;
mod ours;
mod rows;
mod shapes;

pub use ours::SPACES;
pub use rows::{Measure, ROWS, Row};
pub use shapes::{Gauge, SHAPES, Shape};

/// Makes this thread one of rayon's, so that handing work to the pool does not put it to sleep. The pool has
/// this many threads, or with 0 one for each core.
///
/// # Errors
/// Rayon's global pool has already started, or its threads cannot be made.
pub fn join_pool(threads: usize) -> Result<(), rayon::ThreadPoolBuildError> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()
}
