//! From spaces to draws, on all threads of the current rayon pool.
//!
//! A `Stage` (in `stage`) does the work for one view, in three steps. A `Batcher` (in `batcher`) is a stage that has no
//! lights and keeps nothing between frames.
//!
//! 1. `cull` finds the rows of each table that are visible or may cast a shadow into view, and the `lights` that reach
//!    the view. `sights` has the regions that it searches, `cascades` fits the shadow maps, and `run` has the result.
//! 2. `sift` goes through those rows once, in parallel jobs. It chooses each row's level of detail from what `styles`
//!    caches about the mesh and material. `kept` holds the instances that stay on the GPU because they have not moved,
//!    and `characters` poses the animated rows.
//! 3. `contents` joins the jobs' results in drawing order.
//!
//! Rows are always processed in the order of spaces, tables and rows, whatever order a spatial index found them in. So
//! the draws are the same at any thread count, and a culled list is the unculled one with instances left out. Even
//! coplanar surfaces, where drawing order decides which one shows, look the same either way.

mod batcher;
mod cascades;
mod characters;
mod contents;
mod cull;
mod kept;
mod kind;
mod lights;
mod run;
mod sift;
mod sights;
mod stage;
mod styles;

pub use self::batcher::{Batcher, Visible};
#[cfg(feature = "gpu")]
pub(crate) use self::cascades::{CASCADES, Cascades, MAP_SIDE};
pub use self::stage::{Stage, Staging};
