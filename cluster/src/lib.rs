//! Spaces over many machines, with results that are bit-identical to those of one process.
//!
//! Every *rank*, or process, of an MPI job runs the same program, and owns some of the spaces. A [`Cluster`] steps them
//! with an ordinary `Schedule`, and then exchanges the *parcels* that they have posted: entities that a system has sent
//! to another space with `Space::post`. Without the feature `mpi`, or without a launcher such as `mpirun`, the job is
//! this one process.
//!
//! ```
//! use spaces_cluster::{Cluster, Job};
//! use spaces_ecs::prelude::*;
//!
//! fn send_one_on(space: &mut Space) -> Result<(), spaces_ecs::Error> {
//!     let first = space.view::<Entity>().iter().next();
//!     first.map_or(Ok(()), |entity| space.post(entity, "town 0"))
//! }
//!
//! let setup = Cluster::setup(&Job::join()?, Schedule::new().with(send_one_on), &Types::new());
//! let mut cluster = setup.build(10, |number| {
//!     let mut town = Space::new(format!("town {number}"));
//!     town.spawn_batch([(); 5]);
//!     Ok::<_, spaces_ecs::Error>(town)
//! })?;
//! cluster.step(0.1)?;
//! assert_eq!(cluster.gather(Space::len)?[..2], [14, 4]);
//! # Ok::<(), spaces_cluster::Error>(())
//! ```
//!
//! A method that is *collective* must be called by all ranks, in the same order. If it fails, it fails on all
//! ranks.

// Each module uses only the modules listed above it.
mod error;

mod launcher;
#[cfg(feature = "mpi")]
mod transport;

mod job;

mod cluster;

mod balance;
mod checkpoint;
mod setup;
mod step;

pub use cluster::Cluster;
pub use error::Error;
pub use job::Job;
pub use setup::Setup;
pub use step::{Problem, Report};
