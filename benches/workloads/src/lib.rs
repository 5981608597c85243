//! The benchmark jobs on which Spaces and its *peers* (the libraries that it is compared with) are measured. This crate
//! depends on none of those libraries.
//!
//! A [`Work`] names a job and its size. Each [`Contender`] (a library) provides a [`Trial`] for every way that it has
//! of doing the job. All use the data and the arithmetic from here, so that their results can be compared bit for bit.

pub mod boxes;
pub mod crowd;
pub mod entities;
pub mod frame;
pub mod heap;
mod limit;
pub mod questions;
pub mod statuses;
pub mod suite;
pub mod targets;
mod trial;

pub use glam;
pub use limit::LIMIT;
pub use trial::{Contender, Job, Trial, Work};

/// The names of the peers that keep components in sparse sets, and not in archetype tables.
pub const SPARSE_SET_PEERS: [&str; 2] = ["shipyard", "EnTT"];
