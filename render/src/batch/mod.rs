//! From spaces to draws, on all threads of the current rayon pool.
//!
//! A `stage` is the one pipeline. Its `cull` marks the rows of each table that are in its `sights`, as `run`s, and
//! finds the `lights` and the casters of each of the `cascades`. Then `sift` goes through those rows once, chooses a
//! level of detail by `styles`, and leaves still instances where they are `kept`. It poses the `characters` among them.
//! `contents` joins the threads' results in drawing order. A `batcher` is a stage that has no lights and keeps nothing.
//!
//! Rows are always taken in the order of spaces, tables and rows, whatever order an index found them
//! in. So the draws are the same at any thread count, and a culled list is the unculled one with
//! instances left out: even surfaces that coincide come out alike.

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
